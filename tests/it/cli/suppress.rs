//! `nitless suppress`, and the file that it edits.

use std::fs;

use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};

use super::{Project, assert_contains, assert_lacks, bug};

const FILE: &str = ".github/nitless-suppressions.json";

/// Also checks `suppress list` and `suppress remove`, and that another defect on the same code is not hidden.
#[tokio::test]
async fn a_suppression_applies_once_it_is_on_the_default_branch() {
    let (repo, model) =
        (Repo::branched_from(&[("src/pay.py", "total = price\n")]), ScriptedModel::start());
    model.always(Stage::Review, Reply::review([finding("src/pay.py", 1, "total = price - fee")]));
    model.always(Stage::Verify, Reply::confirm(1));
    repo.write("src/pay.py", "total = price - fee\n");
    let user = Nitless::default().in_folder(repo.path().join("src")).envs(model.env());
    let review = async || user.run(&["review", "--format", "json"]).await.report();
    let found = review().await.findings.remove(0).id;

    let add = [
        "suppress",
        "add",
        "--feedback",
        "accepted_risk",
        "--rationale",
        "A rebate.",
        "--finding",
        &found,
    ];
    let added = user.run(&add).await.stdout;
    user.run(&add).await;
    assert_eq!(user.run(&["suppress", "list"]).await.stdout, added);
    assert_eq!(review().await.findings.len(), 1, "it is not on the default branch yet");

    repo.git(&["add", FILE]);
    repo.git(&["commit", "--quiet", "--message", "Accept the rebate"]);
    repo.git(&["branch", "--force", "main"]);
    let report = review().await;
    assert_eq!((report.findings.len(), report.suppressed), (0, 1));

    let other = finding("src/pay.py", 1, "total = price - fee").title("The total can be negative");
    model.always(Stage::Review, Reply::review([other]));
    let again = user.run(&["review", "--format", "json", "--no-cache"]).await.report();
    assert_eq!((again.findings.len(), again.suppressed), (1, 0), "another defect on that code");

    assert_eq!(user.run(&["suppress", "remove", &added[..8]]).await.status, 0);
    assert!(
        user.run(&["suppress", "remove", &added[..8]])
            .await
            .refusal()
            .contains("no suppression has the id")
    );
}

#[tokio::test]
async fn bad_input_is_refused_without_changing_the_file() {
    let repo = Repo::branched_from(&[]);
    let user = Nitless::default().in_folder(repo.path());
    let add = async |more: &[&str]| {
        user.run(&[&["suppress", "add", "--feedback", "wont_fix"], more].concat()).await
    };
    assert!(add(&["--rationale", " "]).await.refusal().contains("rationale is empty"));
    assert!(
        add(&["--rationale", "x", "--scope", "a["]).await.refusal().contains("not a valid glob")
    );
    assert!(
        add(&["--rationale", "x", "--expires", "2020-01-01"])
            .await
            .refusal()
            .contains("has passed")
    );

    let misspelt = "\u{feff}{\r\n\"supressions\": []}";
    repo.write(FILE, misspelt);
    assert!(add(&["--rationale", "x"]).await.refusal().contains("unknown field `supressions`"));
    assert_eq!(fs::read_to_string(repo.path().join(FILE)).unwrap(), misspelt);
}

#[tokio::test]
async fn a_bad_date_is_refused_with_the_expected_form() {
    let repo = Repo::branched_from(&[]);
    let user = Nitless::default().in_folder(repo.path());
    let add = ["suppress", "add", "--feedback=wont_fix", "--rationale=x", "--expires=31.01.2030"];
    assert!(user.run(&add).await.refusal().contains("YYYY-MM-DD"));
    for date in [r#""31.01.2030""#, r#""2030-02-30""#, r#""""#, "20300131"] {
        let rule = format!(r#"{{"feedback": "wont_fix", "rationale": "x", "expires": {date}}}"#);
        repo.write(FILE, format!("{{\"suppressions\": [\n{rule}]}}"));
        let run = user.run(&["suppress", "list"]).await;
        for phrase in ["`expires`", "YYYY-MM-DD", "line 2"] {
            assert!(run.refusal().contains(phrase), "{run:#?}");
        }
    }
}

/// A project whose last review had one finding of high risk, and that finding's id.
async fn reviewed_project() -> (Project, String) {
    let project = Project::with_bug();
    project.repo.write("Cargo.lock", "locked\n").write("src/other.rs", "fn other() {}\n");
    project.finds([bug()]);
    let id = project.report(&[]).await.findings.remove(0).id;
    (project, id)
}

/// Adds a suppression with these flags, which spaces separate, and returns what was printed to standard error.
async fn added(user: &Nitless, flags: &str) -> String {
    let args = ["suppress", "add", "--rationale=Known."].into_iter().chain(flags.split(' '));
    let run = user.run(&args.collect::<Vec<_>>()).await;
    assert_eq!(run.status, 0, "{run:#?}");
    run.stderr
}

#[tokio::test]
async fn a_suppression_that_can_hide_something_gets_no_warning() {
    let (project, id) = reviewed_project().await;
    project.repo.write(".env", "A=1\n");
    for flags in [
        format!("--feedback=accepted_risk --finding={id} --scope=src/pay.rs:2"),
        "--feedback=wont_fix --scope=src/**".into(),
        "--feedback=wont_fix --scope=src/other.rs:1".into(),
        "--feedback=wont_fix --scope=.env".into(),
        "--feedback=wont_fix --expires=2999-01-01".into(),
        "--feedback=accepted_risk".into(),
    ] {
        assert_lacks(&added(&project.user, &flags).await, "warning");
    }
}

#[tokio::test]
async fn a_suppression_that_matches_nothing_gets_a_warning_with_the_cause() {
    let (project, id) = reviewed_project().await;
    for (flags, cause) in [
        ("--feedback=accepted_risk --finding=12345678", "has a finding with the id 12345678"),
        ("--feedback=accepted_risk --finding=#12", "`#12` is not a finding's id"),
        ("--feedback=wont_fix --finding=ID", "risk is high, which wont_fix cannot hide"),
        ("--feedback=accepted_risk --finding=ID --scope=src/other.rs", "outside the scope"),
        ("--feedback=accepted_risk --finding=ID --scope=src/pay.rs:4", "outside the scope"),
        ("--feedback=accepted_risk --finding=ID --title=Other", "the finding's title is"),
        ("--feedback=wont_fix --scope=scr/**", "no file matches the scope `scr/**`"),
        ("--feedback=wont_fix --scope=src/pay.rs:1-3", "no file matches the scope"),
        ("--feedback=wont_fix --scope=src/pay.rs:99", "the line `src/pay.rs:99` does not exist"),
        ("--feedback=wont_fix --scope=Cargo.lock", "reviews ignore every file"),
    ] {
        let warnings = added(&project.user, &flags.replace("ID", &id)).await;
        assert_contains(&warnings, cause);
        assert_eq!(warnings.matches("warning: ").count(), 1, "{warnings}");
        project.repo.remove(FILE);
    }
}

#[tokio::test]
async fn a_finding_of_another_repository_gets_a_warning() {
    let ((project, id), other) = (reviewed_project().await, Repo::branched_from(&[]));
    let user = project.user.in_folder(other.path());
    let warnings = added(&user, &format!("--feedback=accepted_risk --finding={id}")).await;
    assert_contains(&warnings, "src/pay.rs is not in this work tree");
}

#[tokio::test]
async fn a_duplicate_gets_a_warning() {
    let (project, id) = reviewed_project().await;
    let flags = format!("--feedback=accepted_risk --finding={id}");
    added(&project.user, &flags).await;
    for (more, warning) in [
        ("", "exists already, so nothing was changed"),
        (" --scope=src/pay.rs", "hides nothing new"),
        (" --expires=2999-01-01", "existed already, and was replaced"),
    ] {
        assert_contains(&added(&project.user, &format!("{flags}{more}")).await, warning);
    }
}

#[tokio::test]
async fn a_setting_that_switches_the_suppression_off_is_named() {
    let project = Project::with_bug();
    for name in ["REVIEW_MEMORY_ENABLED", "REVIEW_REPO_CONFIG_ENABLED", "REVIEW_VERIFIER_ENABLED"] {
        let warnings = added(&project.other_user().env(name, "false"), "--feedback=wont_fix").await;
        assert_contains(&warnings, &format!("hides nothing, because {name} is false"));
    }
    project.repo.write(FILE, r#"{"enabled": false}"#);
    let warnings = added(&project.user, "--feedback=wont_fix").await;
    assert_contains(&warnings, &format!("`enabled` in {FILE} is false"));
}

#[tokio::test]
async fn a_file_of_suppressions_that_git_ignores_gets_a_warning() {
    let project = Project::with(&[(".gitignore", "*.json\n")]);
    assert_contains(&added(&project.user, "--feedback=wont_fix").await, "git add --force");
}
