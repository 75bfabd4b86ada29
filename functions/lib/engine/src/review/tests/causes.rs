//! One defect that shows in several places.

use super::*;
use crate::report::{Finding, Standing};

const BUG: &str = "let fee = base - extra;";
const FIX: &str = "let fee = base + extra;";

fn file(name: &str, line: &str) -> String {
    format!("fn {name}() {{\n{line}\n}}\n")
}

fn bug_in(path: &str, changes: &Value) -> Value {
    let mut claim = finding(json!({"path": path, "quote": BUG}));
    claim.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claim
}

/// A defect in `a.rs`, which the reviewer says is at another place too.
fn also_at(place: &Value) -> Case {
    let case = Case::new().add("a.rs", &file("a", BUG)).add("b.rs", &file("b", BUG));
    case.finds([bug_in("a.rs", &json!({"replacement": FIX, "other_places": [place]}))])
}

fn in_both_files() -> Case {
    also_at(&json!({"path": "b.rs", "line": 2, "quote": BUG, "replacement": FIX}))
}

fn places(finding: &Finding) -> Vec<String> {
    finding.at_each_place().map(|it| format!("{}:{}", it.path, it.line)).collect()
}

fn edits(finding: &Finding) -> Vec<(&str, &str)> {
    finding.edits().map(|(path, edit)| (path.as_str(), edit.text)).collect()
}

#[test]
fn a_finding_lists_its_other_places_each_with_its_edit() {
    let [found] = in_both_files().run().findings.try_into().unwrap();
    assert_eq!(places(&found), ["a.rs:2", "b.rs:2"]);
    assert_eq!(edits(&found), [("a.rs", FIX), ("b.rs", FIX)]);
}

#[test]
fn a_replacement_that_repeats_its_quote_costs_no_other_edit() {
    for (own, other, edited) in [(BUG, FIX, "b.rs"), (FIX, BUG, "a.rs")] {
        let place = json!({"path": "b.rs", "quote": BUG, "replacement": other});
        let claim = bug_in("a.rs", &json!({"replacement": own, "other_places": [place]}));
        assert_eq!(edits(&in_both_files().finds([claim]).run().findings[0]), [(edited, FIX)]);
    }
}

#[test]
fn a_fix_may_edit_a_file_that_the_change_leaves_alone() {
    let case = also_at(&json!({"path": "c.rs", "quote": BUG, "replacement": FIX}));
    let case = case.beside("c.rs", &file("c", BUG));
    assert_eq!(edits(&case.run().findings[0]), [("a.rs", FIX), ("c.rs", FIX)]);
    assert!(case.asked(Stage::Verify)[0].user.contains("1|fn c() {"));
}

#[test]
fn a_fix_is_withheld_whole_if_one_of_its_edits_is_unsound() {
    for place in [
        json!({"path": "b.rs", "quote": "nowhere();", "replacement": FIX}),
        json!({"path": "b.rs", "quote": BUG, "replacement": "let fee = (base;"}),
        json!({"path": ".env", "quote": BUG, "replacement": FIX}),
        json!({"path": "b.rs", "replacement": FIX}),
    ] {
        let report = also_at(&place).beside(".env", BUG).run();
        assert_eq!(edits(&report.findings[0]), [], "{place}");
    }
}

/// Two files that are read in two batches, each with a claim in its own words.
fn in_two_batches(same_cause: &Value) -> Case {
    let text = |name| format!("{BUG}\n{}", lines(name, 150));
    let case = Case::new().add("a.rs", &text("a")).add("b.rs", &text("b")).budget(5_000);
    let summary = json!({"summary": "The whole.", "same_cause": same_cause});
    case.says(Stage::Summary, summary).on(Stage::Review, |request| {
        let claim = if request.user.contains("=== a.rs") {
            bug_in("a.rs", &json!({"risk": "medium", "title": "The fee is too low"}))
        } else {
            bug_in("b.rs", &json!({}))
        };
        ends(Finish::Complete, &answer([claim]))
    })
}

#[test]
fn a_defect_that_two_batches_report_is_one_finding_at_its_highest_risk() {
    let [found] = in_two_batches(&json!([[1, 2]])).run().findings.try_into().unwrap();
    assert_eq!((places(&found), found.blocking), (vec!["b.rs:1".into(), "a.rs:1".into()], true));
    assert_eq!(found.other_places[0].title.as_deref(), Some("The fee is too low"));
}

#[test]
fn findings_stay_apart_unless_they_are_plainly_grouped() {
    for same_cause in [json!([]), json!([[1], [2]]), json!([[0, 1, 3]]), json!("both")] {
        assert_eq!(in_two_batches(&same_cause).run().findings.len(), 2, "{same_cause}");
    }
}

#[test]
fn claims_with_identical_text_about_two_files_are_one_finding() {
    let case = in_both_files().finds(["a.rs", "b.rs"].map(|path| bug_in(path, &json!({}))));
    let [found] = case.run().findings.try_into().unwrap();
    assert_eq!(places(&found), ["a.rs:2", "b.rs:2"]);
}

#[test]
fn a_finding_whose_own_file_leaves_the_change_stays_open_at_its_other_place() {
    let mut case = in_both_files();
    let id = case.round().findings[0].id.clone();
    let mut case = case.without("a.rs").finds([]);
    let [found] = case.round().findings.try_into().unwrap();
    assert_eq!((places(&found), found.id, found.blocking), (vec!["b.rs:2".into()], id, true));
    assert_eq!(case.without("b.rs").add("c.rs", "c();\n").round().standing(), Standing::Clean);
}

#[test]
fn a_finding_is_fixed_only_once_every_edit_of_its_fix_is_made() {
    let mut case = in_both_files();
    let id = case.round().findings[0].id.clone();
    let mut open = Vec::new();
    for name in ["a", "b"] {
        let path = format!("{name}.rs");
        let previous = json!([{"id": id, "status": "fixed", "path": path, "quote": FIX}]);
        case = case.add(&path, &file(name, FIX));
        case =
            case.says(Stage::Review, json!({"summary": "s", "findings": [], "previous": previous}));
        open.push(case.round().findings.iter().flat_map(places).collect::<Vec<_>>());
    }
    assert_eq!(open, [vec!["b.rs:2".to_owned()], vec![]]);
}

#[test]
fn a_later_claim_at_an_other_place_is_no_new_finding() {
    let mut case = in_both_files();
    case.round();
    case.past.request = Some(String::new());
    let mut case = case.finds([bug_in("b.rs", &json!({"body": "In other words."}))]);
    assert_eq!(places(&case.round().findings[0]), ["a.rs:2", "b.rs:2"]);
    assert_eq!(case.past.ledger.len(), 1);
}

#[test]
fn places_past_the_limit_are_named_in_the_body() {
    let paths: Vec<_> = (1..=10).map(|n| format!("f{n}.rs")).collect();
    let place = |path| json!({"path": path, "quote": BUG, "replacement": FIX});
    let stated: Vec<_> = paths.iter().map(place).collect();
    let case = paths.iter().fold(in_both_files(), |case, path| case.add(path, &file("f", BUG)));
    let claim = bug_in("a.rs", &json!({"replacement": FIX, "other_places": stated}));
    let [found] = case.finds([claim]).run().findings.try_into().unwrap();
    assert_eq!((found.other_places.len(), edits(&found)), (8, vec![]));
    assert!(found.body.ends_with("Further places: `f9.rs:2`, `f10.rs:2`."), "{}", found.body);
}

#[test]
fn a_claim_whose_own_quote_is_nowhere_moves_to_its_other_place() {
    let place = json!({"path": "b.rs", "quote": BUG, "replacement": FIX});
    let claim = json!({"quote": "nowhere();", "replacement": FIX, "other_places": [place]});
    let report = in_both_files().finds([bug_in("a.rs", &claim)]).run();
    let [found] = report.findings.try_into().unwrap();
    assert_eq!((places(&found), found.inline), (vec!["b.rs:2".to_owned()], true));
    assert_eq!(edits(&found), []);
}

#[test]
fn groups_that_share_a_finding_are_one_cause() {
    assert_eq!(in_two_batches(&json!([[1], [1, 2]])).run().findings.len(), 1);
}
