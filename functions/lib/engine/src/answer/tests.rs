//! How a reply is turned into an answer.

use serde_json::Value;

use super::*;
use crate::report::{Confidence, Risk};

const FINDING: &str = r#"{"path": "a.rs", "line": "7", "quote": "  x", "title": " Two\nlines ",
    "body": "b", "risk": "HIGH", "confidence": "Low", "replacement": ""}"#;

fn review(reply: &str) -> Option<ReviewAnswer> {
    parse(reply, Finish::Complete, &Redactor::default()).map(|(answer, _)| answer)
}

#[test]
fn case_white_space_and_quoted_numbers_are_accepted() {
    let answer = review(&format!(r#"{{"findings": [{FINDING}]}}"#)).unwrap();
    let claim = Claim {
        path: "a.rs".into(),
        side: None,
        line: Some(7),
        quote: "  x".into(),
        title: "Two lines".into(),
        body: "b".into(),
        risk: Risk::High,
        confidence: Confidence::Low,
        replacement: None,
        other_places: Vec::new(),
        evidence: Vec::new(),
        rule: None,
    };
    assert_eq!(answer.claims, [claim]);
}

#[test]
fn a_rating_is_never_guessed() {
    let unknown = FINDING.replace("HIGH", "severe");
    let answer = review(&format!(r#"{{"findings": [{unknown}, 3, {FINDING}]}}"#)).unwrap();
    assert_eq!((answer.claims.len(), answer.unreadable), (1, 2));
}

#[test]
fn an_empty_example_does_not_hide_the_real_answer() {
    let (empty, real) = (r#"{"findings": []}"#, format!(r#"{{"findings": [{FINDING}]}}"#));
    for reply in [format!("Not {empty} but {real}"), format!("{real}, not {empty}")] {
        assert_eq!(review(&reply).unwrap().claims.len(), 1);
    }
}

#[test]
fn an_empty_answer_that_is_only_quoted_is_ignored() {
    let broken = r#"{"findings": [{"quote": "print("x")"}]}"#;
    let answer = review(&format!("Clean is {{\"findings\": []}}. But:\n{broken}"));
    assert_eq!(answer.unwrap().unreadable, 1);
    assert_eq!(review(r#"I cannot return {"findings": []} honestly."#), None);
    assert!(review(r#"Here it is: {"findings": []} Hope that helps."#).is_some());

    let cut = |reply| parse::<ReviewAnswer>(reply, Finish::Cut, &Redactor::default());
    assert_eq!(cut(r#"If it is clean I say {"findings": []}. But line 2"#), None);
    assert!(cut("```json\n{\"findings\": []}\n``").is_some());
}

#[test]
fn the_findings_of_two_bare_lists_are_all_kept() {
    let one = format!(r#"{{"findings": [{FINDING}]}}"#);
    assert_eq!(review(&format!("{one}\n{one}")).unwrap().claims.len(), 2);
}

/// An answer about some files, with a finding in the first of them if it has a title.
fn about(paths: &[&str], title: Option<&str>) -> String {
    let finding = |title| FINDING.replace("a.rs", paths[0]).replace(r" Two\nlines ", title);
    let file = |path| serde_json::json!({"path": path, "summary": "Changed."});
    let files: Value = paths.iter().map(file).collect();
    let findings = title.map(finding).unwrap_or_default();
    format!(r#"{{"summary": "s", "findings": [{findings}], "files": {files}}}"#)
}

/// The titles in an answer that has lost no finding.
fn titles(reply: &str) -> Vec<String> {
    let answer = review(reply).unwrap();
    assert_eq!(answer.unreadable, 0);
    answer.claims.into_iter().map(|claim| claim.title).collect()
}

#[test]
fn a_final_answer_replaces_its_draft() {
    let draft = about(&["a.rs"], Some("Draft"));
    for (last, expected) in [
        (about(&["a.rs"], Some("Final")), &["Final"][..]),
        (about(&["b.rs", "a.rs"], Some("Final")), &["Final"]),
        (about(&["a.rs"], Some("Final")).replace("files", "other"), &["Final"]),
        (about(&["a.rs"], None), &[]),
    ] {
        assert_eq!(titles(&format!("{draft}\nThat is wrong. Again:\n{last}")), expected);
        assert_eq!(titles(&format!("```json\n{draft}\n```\n```json\n{last}\n```")), expected);
    }
}

#[test]
fn answers_about_different_files_are_all_kept() {
    let [a, b] = [about(&["a.rs"], Some("A")), about(&["b.rs"], Some("B"))];
    let clean = about(&["c.rs"], None);
    assert_eq!(titles(&format!("First:\n{a}\nSecond:\n{b}\nThird:\n{clean}")), ["A", "B"]);
}

#[test]
fn findings_followed_by_an_empty_answer_that_names_no_file_are_no_answer() {
    let draft = about(&["a.rs"], Some("Draft"));
    assert_eq!(review(&format!("{draft}\nAnd now:\n{}", about(&[], None))), None);
}

#[test]
fn a_final_verdict_replaces_its_draft() {
    let verdict = |id, word| serde_json::json!({"verdicts": [{"id": id, "verdict": word}]});
    let (draft, other, last) =
        (verdict(1, "rejected"), verdict(2, "rejected"), verdict(1, "confirmed"));
    let reply = format!("{draft} Next: {other} No, the first is real: {last}");
    let (answer, _) =
        parse::<VerifyAnswer>(&reply, Finish::Complete, &Redactor::default()).unwrap();
    let decisions = [0, 1].map(|index| answer.verdict_on(index).map(|verdict| verdict.decision));
    assert_eq!(decisions, [Some(Decision::Confirmed), Some(Decision::Rejected)]);
}

#[test]
fn verdicts_that_conflict_or_count_from_zero_are_no_verdicts() {
    for (ids, expected) in [([1, 2], true), ([1, 1], false), ([0, 1], false)] {
        let reply = serde_json::json!({"verdicts": [
            {"id": ids[0], "verdict": "confirmed"},
            {"id": ids[1], "verdict": "rejected"},
        ]});
        let answer =
            VerifyAnswer::read(&Fields { object: &reply, redactor: &Redactor::default() }).unwrap();
        assert_eq!(answer.verdict_on(0).is_some(), expected);
    }
}

#[test]
fn an_overlong_title_is_shortened() {
    let finding = FINDING.replace("Two", &"é".repeat(300));
    let answer = review(&format!(r#"{{"findings": [{finding}]}}"#)).unwrap();
    assert_eq!(answer.claims[0].title, "é".repeat(MAX_TITLE) + "…");
}
