//! Findings that are only listed: minor ones, and claims whose code is not there.

use super::*;
use crate::report::{Outcome, Prominence, Standing, Verdict};

fn low_risk(changes: Value) -> Value {
    let mut low_risk = finding(changes);
    low_risk["risk"] = "low".into();
    low_risk
}

#[test]
fn a_minor_finding_gets_no_comment_and_allows_an_approval() {
    let report = Case::payment().finds([low_risk(json!({}))]).run();
    let [found] = &report.findings[..] else { panic!("{report:?}") };
    assert_eq!((found.minor, found.inline, found.verified), (true, false, true));
    assert_eq!((report.verdict, report.standing()), (Verdict::Approve, Standing::Clean));
}

#[test]
fn the_operator_chooses_which_findings_are_minor() {
    for (least, risk, expected) in [
        ("low", "low", Standing::Findings),
        ("medium", "medium", Standing::Findings),
        ("high", "medium", Standing::Clean),
        ("high", "high", Standing::Blocked),
        ("critical", "high", Standing::Clean),
    ] {
        let case = Case::payment().set("REVIEW_INLINE_MIN_RISK", least);
        let report = case.finds([finding(json!({"risk": risk}))]).run();
        assert_eq!(report.standing(), expected, "{risk} under {least}");
        assert_eq!(report.findings[0].inline, expected != Standing::Clean);
    }
}

#[test]
fn a_finding_that_the_verifier_lowers_becomes_minor() {
    let verdict = json!({"verdicts": [{"id": 1, "verdict": "downgraded", "risk": "low"}]});
    let report = Case::payment().finds([finding(json!({}))]).says(Stage::Verify, verdict).run();
    assert_eq!((report.findings[0].minor, report.findings[0].inline), (true, false));
}

#[test]
fn a_minor_finding_that_proves_serious_gets_its_comment() {
    let mut case = Case::payment().finds([low_risk(json!({}))]);
    case.round();
    case.past.request = Some(String::new());
    let mut case = case.finds([finding(json!({}))]);
    let [found] = case.round().findings.try_into().unwrap();
    assert_eq!((found.minor, found.inline, found.blocking), (false, true, true));
}

#[test]
fn an_unreadable_finding_beside_only_minor_ones_makes_the_review_partial() {
    let report = Case::payment().finds([low_risk(json!({})), json!({"risk": "medium"})]).run();
    assert_eq!(report.outcome, Outcome::Partial);
}

#[test]
fn minor_findings_are_listed_with_the_most_useful_first() {
    let at = |path: &str, confidence: &str| {
        low_risk(json!({"path": path, "quote": "x();", "title": path, "confidence": confidence}))
    };
    let paths = ["README.md", "src/a.rs", "src/b.rs", "tests/c.rs"];
    let case = paths.into_iter().fold(Case::new(), |case, path| case.add(path, "x();\n"));
    let claims = paths.map(|path| at(path, if path == "src/a.rs" { "medium" } else { "high" }));
    let report = case.finds(claims).run();
    let listed = report.shown_as(Prominence::Minor).into_iter().map(|it| it.title.as_str());
    assert_eq!(listed.collect::<Vec<_>>(), ["src/b.rs", "tests/c.rs", "README.md", "src/a.rs"]);
}

#[test]
fn minor_findings_take_no_room_from_others_in_a_later_prompt() {
    let title = |n| format!("Slip {n} {}", "of no great weight ".repeat(9));
    let claims = (1..=20).map(|n| {
        low_risk(json!({"path": "a.rs", "quote": format!("let a_{n} = {n};"), "title": title(n)}))
    });
    let claims = claims.chain([finding(json!({"risk": "medium"}))]);
    let mut case = Case::payment().add("a.rs", &lines("a", 20)).finds(claims);
    assert_eq!(case.round().findings.len(), 21);
    let mut case = case.add("a.rs", &lines("a", 21)).finds([]).budget(4_500);
    let report = case.round();
    let prompt = case.asked(Stage::Review).pop().unwrap().user;
    assert!(prompt.contains("Tax is subtracted") && prompt.matches("Slip ").count() < 20);
    assert_eq!(report.notes, [""; 0]);
}

/// A reviewer that misquotes, and says this when it is asked again.
fn misquoting(again: Value) -> Case {
    Case::payment().on(Stage::Review, move |request| {
        let is_again = request.user.contains("is not in the files that they name");
        let claim = if is_again { again.clone() } else { json!({"quote": "total -= tax;"}) };
        ends(Finish::Complete, &answer([finding(claim)]))
    })
}

#[test]
fn a_claim_whose_quote_is_not_found_is_asked_for_once_more() {
    let case = misquoting(json!({"risk": "critical", "body": "Other words."}));
    let [found] = case.run().findings.try_into().unwrap();
    assert_eq!((found.line, found.inline, found.blocking), (2, true, true));
    assert_eq!(
        (found.risk.to_string(), &*found.body),
        ("high".into(), "Every taxed order is undercharged.")
    );
    assert_eq!(case.asked(Stage::Review).len(), 2);
}

#[test]
fn a_claim_with_no_true_quote_is_unconfirmed_and_prevents_an_approval() {
    for again in
        [json!({"quote": "sum -= tax;"}), json!({"title": "Another defect", "path": "pay.rs:2"})]
    {
        let case = misquoting(again);
        let report = case.run();
        assert_eq!(titles(&report), ["Tax is subtracted"]);
        assert_eq!(report.findings[0].prominence(), Prominence::Unconfirmed);
        assert_eq!((report.verdict, case.asked(Stage::Review).len()), (Verdict::Comment, 2));
    }
}

#[test]
fn the_only_misquoted_claim_of_a_file_takes_a_true_quote_under_another_title() {
    let [found] = misquoting(json!({"title": "Wrong sign"})).run().findings.try_into().unwrap();
    assert_eq!((&*found.title, found.inline), ("Tax is subtracted", true));
}
