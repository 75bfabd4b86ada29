//! The second pass, and what blocks a merge.

use super::*;
use crate::report::{Confidence, Outcome, Risk, Verdict};

fn judged(verdict_json: &Value) -> Report {
    let claim = finding(json!({"replacement": "let total = order.net() + order.tax();"}));
    Case::payment().finds([claim]).says(Stage::Verify, json!({"verdicts": [verdict_json]})).run()
}

#[test]
fn a_confirmed_finding_blocks_and_carries_its_fix() {
    let report = judged(&json!({"id": 1, "verdict": "confirmed", "reason": "It does."}));
    assert_eq!((report.outcome, report.verdict), (Outcome::Reviewed, Verdict::RequestChanges));
    let fix = "    let total = order.net() + order.tax();";
    assert!(report.findings[0].verified);
    assert_eq!(report.findings[0].suggestion.as_deref(), Some(fix));
}

#[test]
fn a_rejected_finding_stays_in_the_report_with_the_reason() {
    let report = judged(&json!({"id": 1, "verdict": "rejected", "reason": "Tax is negative."}));
    assert_eq!((report.verdict, report.findings.len()), (Verdict::Approve, 0));
    assert_eq!(report.rejected[0].reason, "Tax is negative.");
}

#[test]
fn the_verifier_can_only_lower() {
    let rating = |verdict_json| {
        let finding = &judged(&verdict_json).findings[0];
        (finding.risk, finding.confidence)
    };
    let verdict_json =
        |verdict, risk: Option<&str>| json!({"id": 1, "verdict": verdict, "risk": risk});
    assert_eq!(rating(verdict_json("downgraded", None)), (Risk::High, Confidence::Medium));
    assert_eq!(rating(verdict_json("downgraded", Some("low"))), (Risk::Low, Confidence::High));
    assert_eq!(rating(verdict_json("confirmed", Some("critical"))), (Risk::High, Confidence::High));
}

#[test]
fn a_fix_that_the_verifier_doubts_is_withheld() {
    let report = judged(&json!({"id": 1, "verdict": "confirmed", "fix_is_sound": false}));
    assert_eq!(report.findings[0].suggestion, None);
}

#[test]
fn without_a_verdict_a_finding_stays_capped_and_a_serious_one_makes_the_review_partial() {
    let silences = [
        fails(ErrorKind::Transient, "overloaded"),
        ends(Finish::Complete, "I agree."),
        ends(Finish::Complete, r#"{"verdicts": [{"id": 2, "verdict": "rejected"}]}"#),
        ends(Finish::Complete, r#"{"verdicts": [{"id": 1, "verdict": "maybe"}]}"#),
    ];
    for silence in silences {
        for (risk, outcome) in [("high", Outcome::Partial), ("medium", Outcome::Reviewed)] {
            let silence = silence.clone();
            let case = Case::payment().finds([finding(json!({"risk": risk}))]);
            let case = case.on(Stage::Verify, move |_| silence.clone());
            let report = case.run();
            let finding = &report.findings[0];
            assert_eq!((finding.verified, finding.confidence), (false, Confidence::Medium));
            assert_eq!((report.outcome, report.verdict), (outcome, Verdict::Comment));
            assert!(report.notes[0].contains("unverified"));
            assert_eq!(case.journal.lock().unwrap().len(), 1, "only the review is journalled");
        }
    }
}

#[test]
fn candidates_are_numbered_from_one_in_each_call() {
    let claim =
        |n| finding(json!({"quote": format!("let v_{n} = {n};"), "title": format!("Bug {n}")}));
    let case = Case::new().add(PAY, &lines("v", 30)).finds((1..=25).map(claim));
    assert_eq!(case.run().findings.iter().filter(|finding| finding.verified).count(), 25);
    assert!(case.asked(Stage::Verify)[1].user.contains("## Candidate 1: Bug 21"));
}

#[test]
fn a_verifier_with_less_room_sees_the_lines_around_its_candidates() {
    let claim = finding(json!({"quote": "let v_500 = 500;"}));
    let mut case = Case::new().add(PAY, &lines("v", 900)).finds([claim]);
    case.profile.concise.prompt_tokens = Cap::at(3_000);
    assert!(case.run().findings[0].verified);
    let prompt = &case.asked(Stage::Verify)[0].user;
    assert!(prompt.contains("+460|") && prompt.contains("+540|") && !prompt.contains("+541|"));
}

#[test]
fn hedging_lowers_confidence_only_when_the_verifier_is_off() {
    let confidence = |enabled, body| {
        let case = Case::payment().set("REVIEW_VERIFIER_ENABLED", enabled);
        let case = case.finds([finding(json!({"body": body}))]);
        let report = case.run();
        assert_eq!(report.outcome, Outcome::Reviewed);
        assert_eq!(case.asked(Stage::Verify).len(), usize::from(enabled == "true"));
        report.findings[0].confidence
    };
    assert_eq!(confidence("false", "This might undercharge."), Confidence::Medium);
    assert_eq!(confidence("false", "It undercharges. Verify what may be owed."), Confidence::High);
    assert_eq!(confidence("true", "This might undercharge."), Confidence::High);
}

#[test]
fn strictness_decides_what_blocks() {
    let blocks = |strictness| {
        [("critical", "high"), ("high", "high"), ("high", "medium"), ("medium", "high")].map(
            |(risk, confidence)| {
                let claim = finding(json!({"risk": risk, "confidence": confidence}));
                let case = Case::payment().set("REVIEW_BLOCKING_STRICTNESS", strictness);
                case.finds([claim]).run().verdict == Verdict::RequestChanges
            },
        )
    };
    assert_eq!(blocks("lenient"), [true, false, false, false]);
    assert_eq!(blocks("balanced"), [true, true, false, false]);
    assert_eq!(blocks("strict"), [true, true, true, false]);
}

#[test]
fn findings_below_the_minimum_risk_are_only_counted() {
    let claims = [finding(json!({"risk": "low"})), finding(json!({"title": "Other"}))];
    let lowered = json!({"verdicts": [{"id": 1, "verdict": "downgraded", "risk": "low"}]});
    let case = Case::payment().set("REVIEW_MIN_RISK", "medium").finds(claims);
    let report = case.says(Stage::Verify, lowered).run();
    assert_eq!((report.verdict, report.below_min_risk), (Verdict::Approve, 2));
}
