//! Whether a claim is an earlier finding, and when an earlier finding has left the change.

use super::*;
use crate::config::suppressions::SUPPRESSIONS_FILE;
use crate::report::{Outcome, Risk, Standing};

const EDITED: &str = "let total = order.net() - order.tax() - 1;";
const OTHER: &str = "The sum can be negative";

/// The payment after a push that edits the faulty line.
fn edit_line(case: Case) -> Case {
    case.edit(PAY, PAY_BEFORE, &PAY_AFTER.replace("order.tax();", "order.tax() - 1;"))
}

/// The payment after a push that adds a line at the end.
fn add_line(case: Case) -> Case {
    case.edit(PAY, PAY_BEFORE, &format!("{PAY_AFTER}audit();\n"))
}

fn after_first_round(rating: Value) -> Case {
    let mut case = Case::payment().finds([finding(rating)]);
    assert_eq!(case.round().findings.len(), 1);
    case
}

/// Has the verifier say that the first precedent covers the candidate.
fn covered(case: Case) -> Case {
    case.on(Stage::Verify, |request| {
        let precedent = request.user.lines().find_map(|line| line.strip_prefix("Precedent "));
        let id = precedent.and_then(|text| text.split(':').next());
        let verdict = json!({"id": 1, "verdict": "confirmed", "covered_by": id});
        ends(Finish::Complete, &json!({"verdicts": [verdict]}).to_string())
    })
}

fn suppressing(case: Case, rule: &Value) -> Case {
    case.on_default_branch(SUPPRESSIONS_FILE, &json!({"suppressions": [rule]}).to_string())
}

#[test]
fn a_more_serious_claim_on_an_edited_line_is_a_new_blocking_finding() {
    for title in ["Tax is subtracted", OTHER] {
        let case = after_first_round(json!({"confidence": "medium"}));
        let old = case.past.ledger[0].finding.id.clone();
        let more_serious = finding(json!({"title": title, "quote": EDITED, "risk": "critical"}));
        let report = edit_line(case).finds([more_serious]).round();
        let new = &report.findings[0];
        assert!(new.verified && new.blocking && new.inline && new.id != old, "{new:?}");
        assert_eq!(report.findings.len(), if title == OTHER { 2 } else { 1 });
    }
}

#[test]
fn a_claim_with_higher_confidence_makes_its_finding_block() {
    let case = after_first_round(json!({"confidence": "medium"}));
    let old = case.past.ledger[0].finding.id.clone();
    let report = add_line(case).finds([finding(json!({}))]).round();
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert_eq!((&finding.id, finding.blocking), (&old, true));
}

#[test]
fn a_more_serious_claim_blocks_even_if_the_verifier_calls_it_the_same_defect() {
    let more_serious = finding(json!({"title": OTHER, "risk": "critical"}));
    let open = after_first_round(json!({"confidence": "medium"}));
    let declined = Case::payment().finds([finding(json!({"confidence": "medium"}))]).declined();
    for case in [open, declined] {
        let report = covered(add_line(case)).finds([more_serious.clone()]).round();
        assert_eq!((titles(&report), report.standing()), (vec![OTHER], Standing::Blocked));
    }
}

#[test]
fn a_more_serious_claim_that_cannot_be_verified_leaves_the_review_partial() {
    let case = after_first_round(json!({"confidence": "medium"}));
    let case = add_line(case).finds([finding(json!({}))]).says(Stage::Verify, "Hm.");
    assert_eq!({ case }.round().outcome, Outcome::Partial);
}

#[test]
fn an_unverified_claim_never_takes_the_place_of_a_blocker() {
    let case = add_line(after_first_round(json!({})));
    let mut case = case.finds([finding(json!({"risk": "critical"}))]).says(Stage::Verify, "Hm.");
    let report = case.round();
    assert_eq!((report.standing(), report.findings[0].risk), (Standing::Blocked, Risk::Critical));
}

#[test]
fn another_defect_on_a_findings_line_is_new() {
    for risk in ["high", "medium"] {
        let first = || Case::payment().finds([finding(json!({"risk": risk}))]);
        let (mut open, other) = (first(), finding(json!({"title": OTHER, "risk": risk})));
        open.round();
        assert_eq!(titles(&add_line(open).finds([other.clone()]).round()).len(), 2);
        assert_eq!(titles(&add_line(first().declined()).finds([other]).round()), [OTHER]);
    }
}

#[test]
fn titles_that_share_most_words_are_not_one_defect() {
    let titled = |name| finding(json!({"title": format!("Missing check for a negative {name}")}));
    assert_eq!(Case::payment().finds([titled("tax"), titled("price")]).run().findings.len(), 2);
}

#[test]
fn a_plain_repeat_costs_no_verification() {
    let repeat = finding(json!({"title": "tax is  `subtracted`.", "confidence": "medium"}));
    let mut case = add_line(after_first_round(json!({}))).finds([repeat]);
    assert_eq!(titles(&case.round()), ["Tax is subtracted"]);
    assert_eq!(case.asked(Stage::Verify).len(), 1);
}

#[test]
fn a_rewording_is_a_repeat_if_the_verifier_says_so() {
    let reworded = || [finding(json!({"title": "Customers pay too little"}))];
    let mut open = covered(add_line(after_first_round(json!({})))).finds(reworded());
    assert_eq!(titles(&open.round()), ["Tax is subtracted"]);
    assert_eq!(open.asked(Stage::Verify).len(), 2);

    let declined = Case::payment().finds([finding(json!({}))]).declined();
    assert!(covered(add_line(declined)).finds(reworded()).round().findings.is_empty());
}

#[test]
fn a_claim_that_the_verifier_lowers_again_is_a_repeat() {
    let lowered = json!({"verdicts": [{"id": 1, "verdict": "downgraded", "risk": "low"}]});
    let case = Case::payment().finds([finding(json!({}))]).says(Stage::Verify, lowered);
    assert!(add_line(case.declined()).round().findings.is_empty());
}

#[test]
fn a_suppression_of_an_id_hides_no_other_defect_on_that_code() {
    let id = Case::payment().finds([finding(json!({}))]).run().findings.remove(0).id;
    let by_id = json!({"feedback": "accepted_risk", "rationale": "A rebate.", "finding": id});
    let mut with_title = by_id.clone();
    with_title["title"] = json!("Tax is subtracted");
    for rule in [&by_id, &with_title] {
        let mut case = suppressing(Case::payment(), rule).finds([finding(json!({"title": OTHER}))]);
        assert_eq!(titles(&case.round()), [OTHER]);
        assert_eq!(titles(&add_line(case).round()), [OTHER], "nor in a later round");
    }
    let same = || Case::payment().finds([finding(json!({}))]);
    assert_eq!(suppressing(same(), &with_title).run().suppressed, 1);
    assert_eq!(covered(suppressing(same(), &by_id)).run().suppressed, 1);
    assert_eq!(add_line(suppressing(after_first_round(json!({})), &by_id)).round().suppressed, 1);
}

#[test]
fn a_suppression_of_a_finding_hides_none_of_that_title_on_other_code() {
    let rule = json!({
        "feedback": "accepted_risk", "rationale": "A rebate.",
        "finding": "00000000", "title": "Tax is subtracted",
    });
    let report = suppressing(Case::payment(), &rule).finds([finding(json!({}))]).run();
    assert_eq!(report.standing(), Standing::Blocked);
}

#[test]
fn a_finding_closes_with_its_file_beside_files_that_do_not_hold_its_code() {
    let others = Case::new().add_binary("logo.png").add("Cargo.lock", "x\n").add(".env", "A=1\n");
    let mut case = others.add("a.rs", "a();\n").add(PAY, PAY_AFTER).finds([finding(json!({}))]);
    assert_eq!(case.round().standing(), Standing::Blocked);
    assert_eq!(case.without(PAY).round().standing(), Standing::Clean);
}

#[test]
fn a_finding_stays_open_while_an_unread_file_may_hold_its_code() {
    let moves: [fn(Case) -> Case; 2] = [
        |case| case.edit("vendor/pay.rs", "// Empty.\n", PAY_AFTER),
        |case| case.add_binary("src/till.rs"),
    ];
    for hide in moves {
        let mut case = Case::new().add(PAY, PAY_AFTER).finds([finding(json!({}))]);
        case.round();
        assert_eq!(hide(case.without(PAY)).round().standing(), Standing::Blocked);
    }
}

#[test]
fn a_finding_closes_beside_an_unreadable_file_that_cannot_hold_its_code() {
    let unavailable = |path: &str, kind| {
        let mut case = Case::new().add(path, "x\n");
        case.change.files[0].content = Content::Unavailable("it is too large".into());
        case.change.files[0].kind = kind;
        case
    };
    for case in [
        Case::new().add_binary("web/key.ts"),
        Case::new().add_binary("data/rates.json"),
        unavailable("logo.png", ChangeKind::Added),
        unavailable("src/old.rs", ChangeKind::Deleted),
    ] {
        let mut case = case.add(PAY, PAY_AFTER).finds([finding(json!({}))]);
        assert_eq!(case.round().standing(), Standing::Blocked);
        let report = case.without(PAY).round();
        assert!(report.findings.is_empty(), "{}", report.files[0].path);
        assert_ne!(report.outcome, Outcome::Reviewed);
    }
}

#[test]
fn a_finding_on_a_deleted_line_closes_beside_an_unreadable_file_when_the_line_is_back() {
    let found = finding(json!({"quote": "authorise(order)?;", "side": "old"}));
    let mut case = Case::payment().add_binary("src/till.rs").finds([found]);
    assert_eq!(case.round().standing(), Standing::Blocked);
    assert_eq!(titles(&case.without(PAY).round()), [""; 0]);
}

#[test]
fn a_finding_on_a_deleted_line_stays_open_when_its_own_file_becomes_unreadable() {
    let found = finding(json!({"quote": "authorise(order)?;", "side": "old"}));
    let mut case = Case::payment().finds([found]);
    case.round();
    assert_eq!(case.add_binary(PAY).round().standing(), Standing::Blocked);
}

#[test]
fn a_finding_closes_when_its_line_is_deleted_near_another_edit() {
    let text = |faulty: &str, last: &str| {
        format!(
            "open(till);\nlock(account);\n{faulty}debit(total);\nprint(receipt);\nunlock();\n{last}"
        )
    };
    for has_baseline in [true, false] {
        let faulty = "let total = order.net() - order.tax();\n";
        let mut case = Case::new().add(PAY, &text(faulty, "")).finds([finding(json!({}))]);
        case.round();
        if !has_baseline {
            case.past.baseline = crate::scope::baseline::Baseline::default();
        }
        let report = case.add(PAY, &text("", "done();\n")).finds([]).round();
        assert_eq!(report.standing(), Standing::Clean, "{has_baseline}");
    }
}

#[test]
fn a_finding_closes_when_its_file_has_no_changed_line_left() {
    for text in [PAY_AFTER.to_owned(), format!("login(\"{}\");\n", github_token())] {
        let found = (text == PAY_AFTER).then(|| finding(json!({})));
        let mut case = Case::new().add(PAY, &text).finds(found);
        assert_eq!(case.round().standing(), Standing::Blocked);
        assert_eq!(case.add(PAY, "").round().standing(), Standing::NothingToReview);
    }
}

#[test]
fn a_finding_on_a_long_line_closes_when_that_is_taken_back() {
    let long = format!("let total = order.net() - order.tax(); // {}\n", "why ".repeat(200));
    let text = |faulty: &str| format!("open(till);\n{faulty}unlock();\n");
    let mut case = Case::new().add(PAY, &text(&long)).finds([finding(json!({}))]);
    case.round();
    assert_eq!(case.add(PAY, &text("")).finds([]).round().standing(), Standing::Clean);
}

#[test]
fn a_claim_with_higher_confidence_but_lower_risk_gets_no_second_comment() {
    let case = add_line(after_first_round(json!({"confidence": "medium"})));
    let report = case.finds([finding(json!({"risk": "medium"}))]).round();
    assert_eq!((report.findings.len(), report.findings[0].risk), (1, Risk::High));
}
