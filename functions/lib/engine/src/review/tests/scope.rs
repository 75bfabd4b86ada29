//! Files that are not read, and what code finds without a model.

use super::*;
use crate::report::{Confidence, Outcome, Risk, Standing, Verdict};

const CONFIG: &str = ".github/nitless.yml";
const BROKEN: &str = "review:\n  ignored-files: [unclosed\n";
const SOUND: &str = "review:\n  ignored-files: [closed]\n";

fn beside_payment(kind: ChangeKind, content: Content) -> Report {
    let mut case = Case::payment();
    let old_path = (kind == ChangeKind::Renamed).then(|| "old".into());
    case.change.files.push(FileChange {
        path: "x".into(),
        old_path,
        kind,
        content,
        commentable: true,
    });
    case.run()
}

#[test]
fn a_file_with_nothing_to_read_is_skipped_with_the_reason() {
    for (kind, content, reason, unseen) in [
        (ChangeKind::Renamed, Content::Unchanged, "renamed without an edit", false),
        (ChangeKind::Modified, Content::Unchanged, "only its mode or its encoding changed", false),
        (ChangeKind::Added, Content::Unchanged, "empty file", false),
        (ChangeKind::Modified, Content::Binary, "binary file", true),
        (ChangeKind::Added, Content::Symlink, "symbolic link", true),
        (ChangeKind::Modified, Content::Submodule, "submodule", true),
    ] {
        let report = beside_payment(kind, content);
        let file = &report.files[1];
        assert_eq!((file.status, file.reason.as_deref()), (FileStatus::Skipped, Some(reason)));
        assert_eq!((report.outcome, report.has_unseen_content()), (Outcome::Reviewed, unseen));
    }
}

#[test]
fn what_the_forge_would_not_give_makes_the_review_partial() {
    let report = beside_payment(ChangeKind::Modified, Content::Unavailable("502".into()));
    assert_eq!((report.outcome, report.cause.as_deref()), (Outcome::Partial, Some("x: 502.")));

    let mut case = Case::payment();
    case.change.unlisted_files = 7;
    let report = case.run();
    assert_eq!(report.standing(), Standing::Incomplete);
    assert!(report.cause.unwrap().contains("7 changed files"));
}

#[test]
fn nothing_to_review_is_neither_a_failure_nor_an_approval() {
    for case in [Case::new(), Case::new().add("Cargo.lock", "x\n")] {
        let report = case.run();
        assert_eq!((report.outcome, report.verdict), (Outcome::Declined, Verdict::Comment));
        assert_eq!((report.standing(), report.usage.calls), (Standing::NothingToReview, 0));
    }
}

#[test]
fn a_denied_file_is_not_disclosed_even_when_renamed_or_quoted() {
    let mut case =
        Case::payment().add(".env", "PIN=4417\n").edit("notes.txt", "PIN=1\n", "PIN=9921\n");
    case.change.files[2].old_path = Some(".env.production".into());
    let case = case.finds([finding(json!({"path": ".env", "quote": "PIN="}))]);
    let report = case.run();
    assert_eq!(statuses(&report), [FileStatus::Reviewed, FileStatus::Ignored, FileStatus::Ignored]);
    let everything = format!("{report:?}{}", case.disclosed());
    assert!(!everything.contains("PIN=4417") && !everything.contains("PIN=9921"));
}

#[test]
fn an_added_secret_is_hidden_from_the_model_and_reported_by_code() {
    let login = format!("login(\"{}\");\n", github_token());
    let mut case = Case::new().add(PAY, &format!("a();\n{login}b();\n{login}"));
    case.change.description = login;
    let report = case.run();
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert_eq!((finding.line, finding.risk, finding.confidence), (2, Risk::High, Confidence::High));
    assert!(finding.inline && finding.blocking && finding.body.ends_with("another on line 4."));
    assert!(case.asked(Stage::Review)[0].user.contains("+3|b();"));
    assert!(case.asked(Stage::Verify).is_empty());
    assert!(!format!("{report:?}{}", case.disclosed()).contains(&github_token()));
}

#[test]
fn a_secret_that_was_there_before_is_hidden_but_not_reported() {
    let login = format!("login(\"{}\");\n", github_token());
    let before = format!("{login}{}{login}{login}a();\n", lines("v", 9));
    let case = Case::new().edit(PAY, &before, &format!("{login}{}{login}b();\n", lines("v", 9)));
    assert_eq!(case.run().verdict, Verdict::Approve);
    assert!(!case.disclosed().contains(&github_token()));
}

#[test]
fn a_guessed_secret_is_only_mentioned_in_the_summary() {
    let guess = ["Zx8Qp2Lm7Vt4Rk9Wc1Hn", "6Bj3Fy5Gd0SaUeIo"].concat();
    let report = Case::new().add(PAY, &format!("connect(\"{guess}\");\n")).run();
    assert_eq!((report.outcome, report.verdict), (Outcome::Reviewed, Verdict::Comment));
    assert!(!report.findings[0].inline);
}

#[test]
fn a_change_that_breaks_the_repository_file_is_blocked() {
    let report = Case::new().on_default_branch(CONFIG, SOUND).edit(CONFIG, SOUND, BROKEN).run();
    assert_eq!(report.verdict, Verdict::RequestChanges);
    assert_eq!(report.findings[0].path.as_str(), CONFIG);
}

#[test]
fn with_a_broken_repository_file_only_its_repair_passes_and_no_model_is_called() {
    let run = |case: Case| {
        let report = case.on_default_branch(CONFIG, BROKEN).run();
        assert_eq!(report.usage.calls, 0);
        report.standing()
    };
    assert_eq!(run(Case::payment()), Standing::Failed);
    assert_eq!(run(Case::payment().edit(CONFIG, BROKEN, SOUND)), Standing::Failed);
    assert_eq!(run(Case::new().edit(CONFIG, BROKEN, "review: [\n")), Standing::Blocked);
    assert_eq!(run(Case::new().edit(CONFIG, BROKEN, SOUND)), Standing::Clean);
}

#[test]
fn the_walkthrough_takes_only_files_of_the_change() {
    let files =
        json!([{"path": PAY, "summary": "Changes the total."}, {"path": "x", "summary": "?"}]);
    let report = Case::payment().says(Stage::Review, json!({"findings": [], "files": files})).run();
    let summaries: Vec<_> = report.files.iter().map(|file| file.summary.as_deref()).collect();
    assert_eq!(summaries, [Some("Changes the total.")]);
}

#[test]
fn a_cut_secret_in_a_heading_and_a_backup_of_a_denied_file_are_not_disclosed() {
    let mut case = Case::payment().add("secrets.yml.bak", "plan: merger\n");
    let Content::Text(hunks) = &mut case.change.files[0].content else { panic!() };
    hunks[0].heading = format!("{:<56}password=\"Sup3rS3cretPw9", "client = Client(");
    assert_eq!(statuses(&case.run()), [FileStatus::Reviewed, FileStatus::Ignored]);
    assert!(!case.disclosed().contains("Sup3r") && case.disclosed().contains("Client("));
}
