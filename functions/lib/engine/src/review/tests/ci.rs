//! What CI has found, in the prompts.

use nitless_core::evidence::{Evidence, Kind};

use super::*;

#[test]
fn a_prompt_has_the_fenced_evidence_of_only_its_own_files() {
    let mut case = Case::payment().finds([finding(json!({}))]);
    let said = |path: &str, text: &str| (path.into(), vec![text.to_owned()]);
    case.change.evidence = Evidence {
        by_file: [
            said(PAY, "No test ran these added lines: 2"),
            said("src/other.rs", "Line 1: unused"),
        ]
        .into(),
        failures: vec!["The test `charges` failed: 80 is not 120".into()],
        documents: vec![(Kind::Plan, "Charge the gross amount.".into())],
        notes: vec!["A note.".into()],
    };
    assert_eq!(case.run().notes, ["A note."]);
    insta::assert_snapshot!("evidence", case.asked(Stage::Review)[0].user);
    assert!(case.asked(Stage::Verify)[0].user.contains("No test ran"));
}

#[test]
fn large_evidence_is_cut_to_its_share_of_the_prompt() {
    let mut case = Case::payment().budget(4_000).add("src/a.rs", &lines("a", 300));
    let flood = || vec![lines("said", 900)];
    case.change.evidence = Evidence {
        by_file: [("src/a.rs".into(), flood())].into(),
        failures: flood(),
        documents: vec![(Kind::Plan, lines("plan", 900))],
        notes: Vec::new(),
    };
    let report = case.run();
    let cuts = report.notes.iter().filter(|it| it.contains("read only the start of")).count();
    assert_eq!((statuses(&report), cuts), (vec![FileStatus::Reviewed; 2], 2));
    assert!(case.asked(Stage::Review).iter().all(|it| it.estimate("").input_tokens <= 4_000));
}
