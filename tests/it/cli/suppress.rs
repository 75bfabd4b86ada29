//! `nitless suppress`, and the file that it edits.

use std::fs;

use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};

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
