//! How a review reads, and its overview.

use super::*;
use crate::report::Outcome;

#[test]
fn the_language_and_the_tone_reach_every_prompt_whose_answer_people_read() {
    let case = Case::payment()
        .set("REVIEW_LANGUAGE", "de")
        .configured("presentation: {language: ja, tone: strict}");
    let case = case.budget(3_000).add("src/a.rs", &lines("a", 200)).finds([finding(json!({}))]);
    case.run();
    for stage in [Stage::Review, Stage::Verify, Stage::Summary] {
        let prompt = &case.asked(stage)[0].user;
        assert!(
            prompt.contains("in this language: ja.") && prompt.contains("Be blunt"),
            "{prompt}"
        );
    }
}

#[test]
fn an_overview_is_one_call_that_is_made_only_when_it_is_wanted() {
    let case = Case::payment();
    case.run();
    assert_eq!(case.asked(Stage::Overview).len(), 0);

    let answer = json!({"labels": ["Bug", "bug", "made-up", "docs", "api"], "order": ["README.md"], "flow": []});
    let case = Case::payment()
        .add("README.md", "A shop.\n")
        .configured("presentation: {reading-order: true, diagram: true}");
    let mut case = case
        .set("REVIEW_LABELS_ENABLED", "true")
        .set("REVIEW_LABELS_MAX", "2")
        .says(Stage::Overview, answer);
    case.change.known_labels = ["api", "bug", "docs"].map(String::from).into();
    let overview = case.run().presentation.overview;
    assert_eq!(
        (overview.labels, overview.reading_order),
        (vec!["bug".into(), "docs".into()], vec!["README.md".into(), PAY.into()])
    );
    let [request] = case.asked(Stage::Overview).try_into().unwrap();
    insta::assert_snapshot!(
        "overview",
        format!("{}\n\n-------- user --------\n{}", request.system, request.user)
    );
}

#[test]
fn a_broken_diagram_is_dropped_without_failing_the_review() {
    let arrow = json!({"from": "a", "to": "b", "label": null});
    for answer in [
        json!({"flow": [arrow, {"from": "a"}]}),
        json!({"flow": vec![&arrow; 31]}),
        json!("graph TD; a-->b"),
    ] {
        let report = Case::payment()
            .set("REVIEW_DIAGRAM_ENABLED", "true")
            .says(Stage::Overview, answer)
            .run();
        assert_eq!(
            (report.outcome, report.presentation.overview.mermaid(), report.notes.len()),
            (Outcome::Reviewed, None, 1)
        );
    }
}

#[test]
fn only_a_large_change_with_no_comment_is_nudged() {
    for (files, lines, findings, is_nudged) in [
        ("1", "0", 0, true),
        ("0", "3", 0, true),
        ("2", "4", 0, false),
        ("0", "0", 0, false),
        ("1", "1", 1, false),
    ] {
        let case = Case::payment()
            .set("REVIEW_LARGE_PR_NUDGE_ENABLED", "true")
            .set("REVIEW_LARGE_PR_NUDGE_MIN_FILES", files);
        let case = case.set("REVIEW_LARGE_PR_NUDGE_MIN_CHANGED_LINES", lines).finds(vec![
            finding(
                json!({})
            );
            findings
        ]);
        assert_eq!(
            case.run().notes.concat().contains("This change is large"),
            is_nudged,
            "{files} {lines}"
        );
    }
}
