//! The commands that write for a change, and `--apply`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use nitless_core::Task;
use nitless_engine::Proposal;
use nitless_tests::model::Gate;
use serde_json::{Value, json};

use super::*;

const FILE: &str = "src/pay.rs";
const SUM: &str = "    let sum = price - fee;";

impl Project {
    fn answers(&self, task: Task, answer: &Value) {
        self.model.always(Stage::Task(task), Reply::json(answer));
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.path().join(path)).expect("a file")
    }
}

fn suggesting(quote: &str, replacement: &str) -> Value {
    let suggestion = json!({"path": FILE, "line": 2, "quote": quote, "replacement": replacement, "title": "Saturate", "body": "No panic."});
    json!({"suggestions": [suggestion]})
}

/// Also checks that the repository's pull request template and changelog reach the model.
#[tokio::test]
async fn a_text_task_prints_only_its_text_to_standard_output() {
    let project = Project::with(&[
        (FILE, PAY),
        (".github/PULL_REQUEST_TEMPLATE.md", "## Rollback\n"),
        ("CHANGES.rst", "* Paid.\n"),
    ]);
    project.repo.write(FILE, PAY.replace('+', "-")).commit("Charge the fee");
    project.answers(
        Task::Describe,
        &json!({"title": "Take the fee", "body": "It is\u{1b}[2J taken."}),
    );
    project.answers(Task::Changelog, &json!({"entry": "* The fee is taken."}));
    for (command, output, form) in [
        ("describe", "Take the fee\n\nIt is␛[2J taken.\n", "## Rollback"),
        ("changelog", "* The fee is taken.\n", "* Paid."),
    ] {
        let run = project.user.run(&[command]).await;
        assert_eq!((run.status, &*run.stdout), (0, output));
        assert_contains(&run.stderr, "1 of 1 file read · scripted-model · 1 call");
        assert_contains(&project.model.calls().pop().unwrap().user, form);
    }
    assert_eq!(project.repo.git(&["status", "--porcelain"]), "");
    let markdown = project.user.run(&["describe", "--format", "markdown"]).await.stdout;
    assert_contains(&markdown, "no model calls");
    assert_contains(project.user.run(&["describe", "--apply"]).await.refusal(), "--apply");
}

#[tokio::test]
async fn a_failed_task_reports_its_cause_even_when_quiet() {
    let project = Project::with_bug();
    project.model.always(Stage::Task(Task::Improve), Reply::spend_limit());
    let run = project.user.run(&["improve", "--quiet"]).await;
    assert_eq!((run.status, &*run.stdout), (3, ""));
    assert_contains(&run.stderr, "src/pay.rs (failed");
    let json = project.user.run(&["improve", "--format", "json"]).await.stdout;
    assert!(serde_json::from_str::<Proposal>(&json).unwrap().cause.is_some());
}

#[tokio::test]
async fn apply_changes_only_the_suggested_lines() {
    let project = Project::with(&[(FILE, PAY)]);
    let before = format!("\u{feff}{}", PAY.replace('+', "-").replace('\n', "\r\n").trim_end());
    let file = project.repo.write(FILE, &before).path().join(FILE);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
    project.answers(
        Task::Improve,
        &suggesting(SUM, "    let sum = price\n        .saturating_sub(fee);"),
    );

    insta::assert_snapshot!("improve", project.user.run(&["improve"]).await.stdout);
    assert_eq!(project.read(FILE), before);
    let run = project.user.run(&["improve", "--apply"]).await;
    assert_contains(&run.stderr, "Made 1 edit in src/pay.rs");
    assert_eq!(
        (run.status, project.read(FILE)),
        (0, before.replace(" - fee;", "\r\n        .saturating_sub(fee);"))
    );
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn apply_takes_the_more_serious_of_two_overlapping_fixes() {
    let project = Project::with_bug();
    let fix = bug().replacement("let sum = price + fee;");
    let wider = finding(FILE, 1, &format!("pub fn total(price: u32, fee: u32) -> u32 {{\n{SUM}"));
    let wider = wider.title("Nobody may call it").body("It is private.").risk("low");
    project.finds([
        fix.clone(),
        wider.replacement("fn total(price: u32, fee: u32) -> u32 {\n    let sum = 0;"),
    ]);
    project.model.always(Stage::Verify, Reply::confirm(2));
    let run = project.review(&["--apply", "--fail-on", "never"]).await;
    assert_contains(
        &run.stderr,
        "the fix for src/pay.rs:2 was not applied: src/pay.rs: two edits overlap",
    );
    assert_eq!((run.status, &*project.read(FILE)), (3, PAY));

    project.repo.write(FILE, PAY.replace('+', "-"));
    project.finds([fix]);
    assert_eq!(
        (project.review(&["--apply", "--no-cache"]).await.status, &*project.read(FILE)),
        (1, PAY)
    );
    assert_contains(
        project.review(&["--apply", "--diff", "-"]).await.refusal(),
        "cannot be used with",
    );
}

#[tokio::test]
async fn a_fix_is_not_applied_in_part() {
    let other = "fn other() {\n    old();\n}\n";
    let project = Project::with(&[(FILE, PAY), ("src/outside.rs", other)]);
    let bug = PAY.replace('+', "-");
    project.repo.write(FILE, &bug).write("src/taken.rs", other);
    let first = json!({"path": "src/taken.rs", "quote": "old();", "replacement": "first();",
        "title": "First", "body": "It is old.", "risk": "high", "confidence": "high"});
    project.model.always(Stage::Verify, Reply::confirm(2));
    for (path, cause) in [("src/outside.rs", "outside the change"), ("src/taken.rs", "overlap")] {
        let place = json!({"path": path, "quote": "old();", "replacement": "second();"});
        let second = json!({"path": FILE, "quote": SUM, "replacement": "    let sum = price;",
            "title": "Second", "body": "It is low.", "risk": "medium", "confidence": "high",
            "other_places": [place]});
        let answer = json!({"summary": "Two.", "findings": [first, second]});
        project.model.always(Stage::Review, Reply::json(&answer));
        project.repo.write("src/taken.rs", other);
        let run = project.review(&["--apply", "--quiet", "--no-cache", "--fail-on", "never"]).await;
        assert_contains(&run.stderr, cause);
        assert_eq!((run.status, &project.read(FILE)), (3, &bug), "{path}");
        assert_eq!(project.read("src/taken.rs"), other.replace("old", "first"));
    }
}

#[tokio::test]
async fn apply_refuses_a_file_that_has_changed_since_it_was_read() {
    let (project, gate) = (Project::with_bug(), Gate::default());
    let answer = Reply::json(&suggesting(SUM, &format!("    // Less the fee.\n{SUM}")));
    project.model.always(Stage::Task(Task::AddDocs), answer.behind(&gate));
    let edited = format!("// Mine.\n{}", project.read(FILE));
    let edit = async {
        project.model.wait_for_calls(1).await;
        project.repo.write(FILE, &edited);
        gate.open();
    };
    let (meanwhile, ()) = tokio::join!(project.user.run(&["add-docs", "--apply"]), edit);
    let of_a_commit = project.user.run(&["add-docs", "--apply", "--head", "HEAD"]).await;
    for run in [meanwhile, of_a_commit] {
        assert_contains(&run.stderr, "differs from the version that was read");
        assert_eq!((run.status, &project.read(FILE)), (3, &edited));
    }
}

/// Also checks that nothing is written through a link.
#[tokio::test]
async fn apply_writes_tests_only_to_new_files() {
    let (project, outside) = (Project::with_bug(), tempfile::tempdir().unwrap());
    symlink(outside.path(), project.repo.path().join("spec")).unwrap();
    let file = |path| json!({"path": path, "imports": [], "tests": [{"name": "a", "code": "#[test]\nfn a() {}"}]});
    let files = ["tests/it/pay.rs", FILE, "spec/pay.rs"].map(file);
    project.answers(Task::GenerateTests, &json!({"files": files}));
    let run = project.user.run(&["generate-tests", "--apply"]).await;
    for phrase in [
        "have not been run",
        "Wrote tests/it/pay.rs",
        "src/pay.rs: the file exists",
        "spec is a link",
    ] {
        assert_contains(&run.stderr, phrase);
    }
    assert_eq!((run.status, &*project.read("tests/it/pay.rs")), (3, "#[test]\nfn a() {}\n"));
    assert_eq!(
        (project.read(FILE), outside.path().read_dir().unwrap().count()),
        (PAY.replace('+', "-"), 0)
    );
}
