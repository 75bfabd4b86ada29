//! What a finding cites, and whether its fix parses.

use super::*;
use crate::report::{Confidence, Finding};

const CART: &str = "fn buy() {\n    let a = 1;\n    charge(cart);\n}\n";

fn found(claim: Value) -> Finding {
    let case = Case::payment().beside("src/cart.rs", CART).beside(".env", "MODE=live\n");
    case.finds([finding(claim)]).run().findings.remove(0)
}

#[test]
fn a_citation_whose_quote_is_not_found_lowers_the_confidence() {
    for (path, quote, cited, confidence) in [
        ("./src/cart.rs", "let a = 1;\ncharge(cart);", Some((2, 3)), Confidence::High),
        (PAY, "authorise(order)?;", None, Confidence::High),
        (PAY, "order.net() - order.tax()", None, Confidence::High),
        ("src/cart.rs", "refund(cart);", None, Confidence::Medium),
        ("src/cart.rs", "}", None, Confidence::Medium),
        ("../src/cart.rs", "charge(cart);", None, Confidence::Medium),
        (".env", "MODE=live", None, Confidence::Medium),
    ] {
        let finding = found(json!({"evidence": [{"path": path, "line": 90, "quote": quote}]}));
        let lines = finding.evidence.first().map(|citation| (citation.start_line, citation.line));
        assert_eq!((lines, finding.confidence), (cited, confidence), "{path}: {quote}");
    }
}

#[test]
fn a_path_that_is_also_the_end_of_a_changed_one_still_names_its_own_file() {
    let cited = json!({"evidence": [{"path": "pay.rs", "quote": "charge(cart);"}]});
    let placed = json!({"path": "pay.rs", "quote": "let a = 1;", "title": "Another"});
    let case = Case::payment().beside("pay.rs", CART).finds([finding(cited), finding(placed)]);
    let [cited, placed] = case.run().findings.try_into().unwrap();
    assert_eq!((cited.evidence[0].path.as_str(), cited.blocking), ("pay.rs", true));
    assert_eq!((placed.path.as_str(), placed.grounded), ("pay.rs", true));
}

#[test]
fn a_finding_on_a_file_outside_the_change_is_grounded_and_does_not_block() {
    let finding = found(json!({"path": "src/cart.rs", "quote": "charge(cart);"}));
    assert_eq!(
        (finding.line, finding.grounded, finding.inline, finding.blocking),
        (3, true, false, false)
    );
}

#[test]
fn a_fix_that_adds_a_syntax_error_is_withheld_and_its_finding_stays() {
    for (path, text, quote, sound, broken) in [
        (PAY, "fn a() {\n    b(1);\n}\n", "b(1);", "b(2);", "b(2;"),
        ("old.rs", "fn a() {\n    b(1);\n}\nfn ??\n", "b(1);", "b(2);", "if c { b(2);"),
        ("a.py", "if a:\n    b(1)\n", "b(1)", "b(2)", "if c:\nb(2)"),
        ("a.h", "int a(void) {\n    b(1);\n}\n", "b(1);", "int new = b(2), class;", "b(2;"),
        ("a.json", "{\n  \"a\": 1\n}\n", "\"a\": 1", "\"a\": 2", "\"a\": 2,"),
        ("a.yml", "a:\n  b: 1\n", "b: 1", "b: 2", "b: [2"),
    ] {
        for (replacement, is_offered) in [(sound, true), (broken, false)] {
            for has_head in [true, false] {
                let mut case = Case::new().add(path, text);
                case.head.0.retain(|_, _| has_head);
                let claim =
                    finding(json!({"path": path, "quote": quote, "replacement": replacement}));
                let report = case.finds([claim]).run();
                assert_eq!(report.findings[0].suggestion.is_some(), is_offered, "{replacement}");
                assert_eq!(
                    report.notes.iter().any(|it| it.contains("has a syntax error")),
                    !is_offered
                );
            }
        }
    }
}
