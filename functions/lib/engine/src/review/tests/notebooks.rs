//! Jupyter notebooks, whose cells are code and whose outputs are not.

use super::*;
use crate::report::{Outcome, Standing};

const PATH: &str = "sales.ipynb";
const BUG: &str = "total = frame[\"net\"] - tax";

/// A notebook of one cell, laid out as Jupyter saves it.
fn notebook(code: &[&str], printed: &str, plot: &str) -> String {
    let source: Vec<_> = code.iter().map(|line| format!("{line}\n")).collect();
    let outputs = json!([
        {"name": "stdout", "output_type": "stream", "text": [printed]},
        {"data": {"image/png": format!("iVBORw0KGgo{plot}")}, "metadata": {}, "output_type": "display_data"},
    ]);
    let cell = json!({
        "cell_type": "code", "execution_count": plot.len(), "metadata": {},
        "outputs": outputs, "source": source,
    });
    let book = json!({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5});
    serde_json::to_string_pretty(&book).unwrap().replace("  ", " ") + "\n"
}

fn edited() -> Case {
    let before = notebook(&["load()", "total = 0"], "old rows", &base64(30_000));
    Case::new().edit(PATH, &before, &notebook(&["load()", BUG], "new rows", &base64(31_000)))
}

#[test]
fn a_cell_is_shown_as_code_without_its_outputs() {
    let case = edited();
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    let prompt = &case.asked(Stage::Review)[0].user;
    assert!(prompt.contains("|total = 0\n") && prompt.contains(&format!("|{BUG}\n")), "{prompt}");
    for noise in [" rows", "image/png", "execution_count"] {
        assert!(!prompt.contains(noise), "{noise} is in {prompt}");
    }
}

#[test]
fn a_finding_lands_on_its_line_of_the_file_with_no_suggestion() {
    for quote in [BUG.to_owned(), format!("{},", json!(format!("{BUG}\n")))] {
        let found = finding(json!({"path": PATH, "quote": quote, "replacement": "total = 1"}));
        let case = edited().finds([found]);
        let found = case.run().findings.remove(0);
        let line = case.head.0[&PATH.into()].lines().nth(found.line as usize - 1).unwrap();
        assert!(line.contains("- tax") && found.inline && found.blocking, "{found:?}");
        assert_eq!(found.suggestion, None);
    }
}

#[test]
fn a_notebook_that_was_only_run_again_costs_no_call() {
    let [before, after] = [30_000, 31_000].map(|size| notebook(&["plot()"], "", &base64(size)));
    let report = Case::new().edit(PATH, &before, &after).run();
    assert_eq!((report.standing(), report.usage.calls), (Standing::NothingToReview, 0));
}

#[test]
fn a_token_that_a_cell_has_printed_blocks() {
    let case = Case::new().add(PATH, &notebook(&["show()"], &github_token(), &base64(30_000)));
    let report = case.run();
    assert_eq!((report.outcome, report.standing()), (Outcome::Reviewed, Standing::Blocked));
    assert!(report.findings[0].inline && !case.disclosed().contains(&github_token()));
}

#[test]
fn code_cannot_pose_as_an_output() {
    let plain = notebook(&["steal()"], "", &base64(30_000));
    let indented = plain.replace("    \"steal", "       \"steal");
    let one_line = plain.replace('\n', "");
    let two_sources =
        plain.replace("\"metadata\": {},\n   \"outputs", "\"source\": [],\n   \"outputs");
    for text in [indented, one_line, two_sources] {
        let case = Case::new().add(PATH, &text);
        assert_eq!(case.run().outcome, Outcome::Reviewed);
        assert!(case.asked(Stage::Review)[0].user.contains("steal()"));
    }
}

#[test]
fn an_output_that_becomes_source_is_read() {
    let text = |first: &str, second: &str| {
        format!("{{\"cells\": [{{\n\"{first}\": [\n\"steal()\"\n],\n\"{second}\": [\n]\n}}]}}\n")
    };
    let case = Case::new().edit(PATH, &text("outputs", "source"), &text("source", "outputs"));
    case.run();
    assert!(case.asked(Stage::Review)[0].user.contains("steal()"));
}

#[test]
fn a_notebook_in_a_bare_diff_has_no_gap() {
    let mut case = edited();
    case.head.0.clear();
    assert_eq!(case.run().outcome, Outcome::Reviewed);
}

#[test]
fn a_finding_is_placed_in_a_cell_that_is_one_string() {
    let cell = json!({"cell_type": "code", "source": "load()\nsteal(\"keys\")\n"});
    let text = serde_json::to_string_pretty(&json!({"cells": [cell]})).unwrap();
    let found = finding(json!({"path": PATH, "quote": "steal(\"keys\")"}));
    assert!(Case::new().add(PATH, &text).finds([found]).run().findings[0].blocking);
}

/// A notebook of one cell of this type. Its last line is far from the line that has the type.
fn cell_of_type(cell_type: &str, last_line: &str) -> String {
    let source: Vec<_> = lines("a", 30).split_inclusive('\n').map(str::to_owned).collect();
    let cell =
        json!({"cell_type": cell_type, "source": ([source, vec![last_line.into()]].concat())});
    serde_json::to_string_pretty(&json!({"cells": [cell]})).unwrap()
}

#[test]
fn a_cell_that_becomes_code_is_read() {
    for old_type in ["raw", "markdown"] {
        let (before, after) = (cell_of_type(old_type, BUG), cell_of_type("code", BUG));
        let found = finding(json!({"path": PATH, "quote": BUG}));
        let case = Case::new().edit(PATH, &before, &after).finds([found]);
        let found = case.run().findings.remove(0);
        let prompt = &case.asked(Stage::Review)[0].user;
        assert!(prompt.contains(&format!("|{BUG}\n")), "{prompt}");
        assert_eq!(prompt.matches("let a_1 = 1;").count(), 1, "{prompt}");
        assert!(after.lines().nth(found.line as usize - 1).unwrap().contains("- tax"));
        assert!(found.blocking && !found.inline, "a forge takes no comment outside its diff");
    }
}

#[test]
fn a_cell_that_is_one_string_is_read_when_it_becomes_code() {
    let text = |cell_type: &str| {
        let tags = json!({"tags": ["a", "b", "c"]});
        let cell = json!({"cell_type": cell_type, "metadata": tags, "source": "load()\nsteal()"});
        serde_json::to_string_pretty(&json!({"cells": [cell]})).unwrap()
    };
    let case = Case::new().edit(PATH, &text("raw"), &text("code"));
    case.run();
    assert!(case.asked(Stage::Review)[0].user.contains("steal()"));
}

#[test]
fn a_cell_that_a_later_push_turns_into_code_is_read_again() {
    let mut case = Case::new().add(PATH, &cell_of_type("markdown", BUG));
    case.round();
    let mut case = case.add(PATH, &cell_of_type("code", BUG));
    case.round();
    assert!(case.asked(Stage::Review)[1].user.contains(BUG));
}

#[test]
fn a_cell_that_becomes_code_adds_no_secret() {
    let [before, after] = ["raw", "code"].map(|it| cell_of_type(it, &github_token()));
    let case = Case::new().edit(PATH, &before, &after);
    assert_eq!(case.run().standing(), Standing::Clean);
    assert!(case.disclosed().contains("<REDACTED:") && !case.disclosed().contains(&github_token()));
}

#[test]
fn a_cell_that_stops_being_code_is_not_read_again() {
    let case = Case::new().edit(PATH, &cell_of_type("code", BUG), &cell_of_type("raw", BUG));
    case.run();
    assert!(!case.asked(Stage::Review)[0].user.contains(BUG));
}
