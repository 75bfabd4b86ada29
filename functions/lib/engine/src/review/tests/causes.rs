//! One defect that shows in several places.

use super::*;
use crate::report::{Finding, Standing};

const SLIP: &str = "let fee = base - extra;";
const CURE: &str = "let fee = base + extra;";

fn file(name: &str, line: &str) -> String {
    format!("fn {name}() {{\n{line}\n}}\n")
}

fn slip_in(path: &str, changes: &Value) -> Value {
    let mut claim = finding(json!({"path": path, "quote": SLIP}));
    claim.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claim
}

/// A defect in `a.rs`, which the reviewer says is at another place too.
fn also_at(place: &Value) -> Case {
    let case = Case::new().add("a.rs", &file("a", SLIP)).add("b.rs", &file("b", SLIP));
    case.finds([slip_in("a.rs", &json!({"replacement": CURE, "other_places": [place]}))])
}

fn in_both_files() -> Case {
    also_at(&json!({"path": "b.rs", "line": 2, "quote": SLIP, "replacement": CURE}))
}

fn places(finding: &Finding) -> Vec<String> {
    finding.everywhere().map(|it| format!("{}:{}", it.path, it.line)).collect()
}

fn edits(finding: &Finding) -> Vec<(&str, &str)> {
    finding.edits().map(|(path, edit)| (path.as_str(), edit.text)).collect()
}

#[test]
fn a_finding_lists_its_other_places_each_with_its_edit() {
    let [found] = in_both_files().run().findings.try_into().unwrap();
    assert_eq!(places(&found), ["a.rs:2", "b.rs:2"]);
    assert_eq!(edits(&found), [("a.rs", CURE), ("b.rs", CURE)]);
}

#[test]
fn a_fix_may_edit_a_file_that_the_change_leaves_alone() {
    let case = also_at(&json!({"path": "c.rs", "quote": SLIP, "replacement": CURE}));
    let case = case.beside("c.rs", &file("c", SLIP));
    assert_eq!(edits(&case.run().findings[0]), [("a.rs", CURE), ("c.rs", CURE)]);
    assert!(case.asked(Stage::Verify)[0].user.contains("1|fn c() {"));
}

#[test]
fn a_fix_is_withheld_whole_if_one_of_its_edits_is_unsound() {
    for place in [
        json!({"path": "b.rs", "quote": "nowhere();", "replacement": CURE}),
        json!({"path": "b.rs", "quote": SLIP, "replacement": "let fee = (base;"}),
        json!({"path": ".env", "quote": SLIP, "replacement": CURE}),
        json!({"path": "b.rs", "replacement": CURE}),
    ] {
        let report = also_at(&place).beside(".env", SLIP).run();
        assert_eq!(edits(&report.findings[0]), [], "{place}");
    }
}

/// Two files that are read in two batches, each with a claim in its own words.
fn in_two_batches(same_cause: &Value) -> Case {
    let text = |name| format!("{SLIP}\n{}", lines(name, 150));
    let case = Case::new().add("a.rs", &text("a")).add("b.rs", &text("b")).budget(5_000);
    let summary = json!({"summary": "The whole.", "same_cause": same_cause});
    case.says(Stage::Summary, summary).on(Stage::Review, |request| {
        let claim = if request.user.contains("=== a.rs") {
            slip_in("a.rs", &json!({"risk": "medium", "title": "The fee is too low"}))
        } else {
            slip_in("b.rs", &json!({}))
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
fn the_very_same_words_about_two_files_are_one_finding() {
    let case = in_both_files().finds(["a.rs", "b.rs"].map(|path| slip_in(path, &json!({}))));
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
        let previous = json!([{"id": id, "status": "fixed", "path": path, "quote": CURE}]);
        case = case.add(&path, &file(name, CURE));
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
    let mut case = case.finds([slip_in("b.rs", &json!({"body": "In other words."}))]);
    assert_eq!(places(&case.round().findings[0]), ["a.rs:2", "b.rs:2"]);
    assert_eq!(case.past.ledger.len(), 1);
}

#[test]
fn places_past_the_limit_are_named_in_the_body() {
    let paths: Vec<_> = (1..=10).map(|n| format!("f{n}.rs")).collect();
    let place = |path| json!({"path": path, "quote": SLIP, "replacement": CURE});
    let stated: Vec<_> = paths.iter().map(place).collect();
    let case = paths.iter().fold(in_both_files(), |case, path| case.add(path, &file("f", SLIP)));
    let claim = slip_in("a.rs", &json!({"replacement": CURE, "other_places": stated}));
    let [found] = case.finds([claim]).run().findings.try_into().unwrap();
    assert_eq!((found.other_places.len(), edits(&found)), (8, vec![]));
    assert!(found.body.ends_with("Further places: `f9.rs:2`, `f10.rs:2`."), "{}", found.body);
}

#[test]
fn a_claim_whose_own_quote_is_nowhere_moves_to_its_other_place() {
    let place = json!({"path": "b.rs", "quote": SLIP, "replacement": CURE});
    let claim = json!({"quote": "nowhere();", "replacement": CURE, "other_places": [place]});
    let report = in_both_files().finds([slip_in("a.rs", &claim)]).run();
    let [found] = report.findings.try_into().unwrap();
    assert_eq!((places(&found), found.inline), (vec!["b.rs:2".to_owned()], true));
    assert_eq!(edits(&found), []);
}

#[test]
fn groups_that_share_a_finding_are_one_cause() {
    assert_eq!(in_two_batches(&json!([[1], [1, 2]])).run().findings.len(), 1);
}
