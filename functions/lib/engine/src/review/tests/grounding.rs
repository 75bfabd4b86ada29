//! Where findings land, which get a suggestion, and which are one.

use nitless_core::Side;

use super::*;
use crate::report::{Confidence, Finding, Risk};

fn only(case: Case, changes: Value) -> Finding {
    let [finding] = case.finds([finding(changes)]).run().findings.try_into().unwrap();
    finding
}

fn place(finding: &Finding) -> (Side, u32, u32, bool) {
    (finding.side, finding.start_line, finding.line, finding.inline)
}

/// Thirty lines, of which the 5th and the 20th change.
fn two_hunks() -> Case {
    let before = lines("v", 30);
    Case::new().edit(PAY, &before, &before.replace("= 5;", "= 0;").replace("= 20;", "= 0;"))
}

#[test]
fn the_quote_decides_the_place_however_it_was_copied() {
    for quote in [
        "let total = order.net() - order.tax();",
        "+2|    let total = order.net() - order.tax();",
        "+    let total = order.net() - order.tax();",
        "`order.net()-order.tax()`",
    ] {
        let finding = only(Case::payment(), json!({"line": 400, "quote": quote}));
        assert_eq!(place(&finding), (Side::New, 2, 2, true), "{quote}");
    }
}

#[test]
fn a_path_is_recognised_with_a_prefix_or_without_its_folder() {
    for path in ["b/src/pay.rs", "./src/pay.rs", "pay.rs"] {
        assert_eq!(only(Case::payment(), json!({"path": path})).path.as_str(), PAY);
    }
    let twins = Case::payment().edit("lib/pay.rs", PAY_BEFORE, PAY_AFTER);
    assert!(!only(twins, json!({"path": "pay.rs"})).grounded);
}

#[test]
fn only_a_finding_inside_a_hunk_goes_inline() {
    let claims = [
        finding(json!({"quote": "let v_5 = 0;", "title": "Inside"})),
        finding(json!({"quote": "let v_12 = 12;", "title": "Outside", "replacement": "x"})),
        finding(json!({"quote": "let v_5 = 0;", "title": "Elsewhere", "path": "src/none.rs"})),
        finding(json!({"quote": "made_up()", "title": "Invented", "line": 6, "replacement": "x"})),
    ];
    let findings = two_hunks().finds(claims).run().findings;
    let seen: Vec<_> =
        findings.iter().map(|f| (&*f.title, f.line, f.inline, f.confidence)).collect();
    assert_eq!(
        seen,
        [
            ("Inside", 5, true, Confidence::High),
            ("Outside", 12, false, Confidence::High),
            ("Elsewhere", 2, false, Confidence::Low),
            ("Invented", 6, false, Confidence::Low),
        ]
    );
    assert!(findings.iter().all(|finding| finding.suggestion.is_none()));
}

#[test]
fn the_range_comes_from_the_quote() {
    let quote = "let v_4 = 4;\nlet v_5 = 0;\nlet v_6 = 6;";
    let finding = only(two_hunks(), json!({"line": 5, "quote": quote, "replacement": "f();"}));
    assert_eq!(place(&finding), (Side::New, 4, 6, true));
    assert_eq!(finding.suggestion.as_deref(), Some("f();"));
}

#[test]
fn a_range_over_two_hunks_is_narrowed_and_loses_its_suggestion() {
    let case = two_hunks();
    let quote: Vec<_> = case.head.0[&PAY.into()].lines().skip(4).take(16).collect();
    let claim = json!({"line": 20, "quote": quote.join("\n"), "replacement": "f();"});
    let finding = only(case, claim);
    assert_eq!((place(&finding), finding.suggestion), ((Side::New, 17, 20, true), None));
}

#[test]
fn a_deleted_line_takes_a_finding_but_no_suggestion() {
    let claim = json!({"quote": "Result<Receipt> {\nauthorise(order)?;", "replacement": "f();"});
    let finding = only(Case::payment(), claim);
    assert_eq!((place(&finding), finding.suggestion), ((Side::Old, 2, 2, true), None));
}

#[test]
fn a_repeated_quote_follows_the_line_number_and_is_not_edited_on_a_guess() {
    let at = |line| {
        let case = Case::new().add(PAY, "a();\nclose(f);\nb();\nc();\nd();\nclose(f);\n");
        let finding =
            only(case, json!({"line": line, "quote": "close(f);", "replacement": "e();"}));
        (finding.line, finding.suggestion.is_some())
    };
    assert_eq!([at(2), at(6), at(5)], [(2, true), (6, true), (6, false)]);
}

#[test]
fn a_crlf_file_matches_a_quote_with_lf() {
    let case = Case::new().add(PAY, &PAY_AFTER.replace('\n', "\r\n"));
    let quote = "order.tax();\n    bank::debit(order.account, total)";
    assert_eq!(place(&only(case, json!({"quote": quote}))), (Side::New, 2, 3, true));
}

#[test]
fn a_patch_that_the_forge_does_not_show_takes_no_inline_comment() {
    let mut case = Case::payment();
    case.change.files[0].commentable = false;
    let finding = only(case, json!({}));
    assert!(finding.grounded && !finding.inline);
}

#[test]
fn a_suggestion_that_contains_a_secret_is_dropped() {
    let text = format!("login(\"{}\");", github_token());
    let case =
        Case::payment().finds([finding(json!({"title": text, "body": text, "replacement": text}))]);
    let report = case.run();
    assert_eq!(report.findings[0].suggestion, None);
    assert!(!format!("{report:?}{}", case.disclosed()).contains(&github_token()));
}

#[test]
fn a_suggestion_never_rewrites_a_line_that_was_altered_for_the_model() {
    for line in [format!("login(\"{}\", 1);", github_token()), "login(\"\u{fffd}\", 1);".into()] {
        let claim = finding(json!({"quote": ", 1)", "replacement": ", 2)"}));
        let findings = Case::new().add(PAY, &line).finds([claim]).run().findings;
        assert!(findings.iter().all(|finding| finding.grounded && finding.suggestion.is_none()));
    }
}

#[test]
fn duplicates_merge_at_the_higher_risk_and_neighbours_stay_apart() {
    let debit = "bank::debit(order.account, total)";
    let claims = [
        finding(json!({"title": "`tax` subtracted from the total.", "risk": "medium"})),
        finding(json!({"title": "Tax subtracted from the total", "risk": "critical"})),
        finding(json!({"title": "Tax can overflow the total"})),
        finding(json!({"title": "Tax is subtracted from the debit total", "quote": debit})),
    ];
    let findings = Case::payment().finds(claims).run().findings;
    let risks: Vec<_> = findings.iter().map(|finding| finding.risk).collect();
    assert_eq!(risks, [Risk::Critical, Risk::High, Risk::High]);
    assert_ne!(findings[0].id, findings[1].id);
}

#[test]
fn an_id_follows_the_code_through_shifts_and_rewording() {
    let shifted = Case::new().edit(PAY, PAY_BEFORE, &format!("// Billing.\n\n{PAY_AFTER}"));
    let (first, second) =
        (only(Case::payment(), json!({})), only(shifted, json!({"title": "Sign"})));
    assert_eq!((first.line, second.line), (2, 4));
    assert_eq!(first.id, second.id);
}

#[test]
fn the_comment_cap_keeps_the_most_serious_inline() {
    let claims = [
        finding(json!({"quote": "let v_5 = 0;", "risk": "low"})),
        finding(json!({"quote": "let v_20 = 0;"})),
    ];
    let report = two_hunks().set("REVIEW_MAX_REVIEW_COMMENTS", "1").finds(claims).run();
    let seen: Vec<_> = report.findings.iter().map(|f| (f.line, f.inline)).collect();
    assert_eq!(seen, [(20, true), (5, false)]);
}

#[test]
fn a_low_confidence_finding_is_inline_only_if_it_is_serious() {
    let inline = |risk| only(Case::payment(), json!({"risk": risk, "confidence": "low"})).inline;
    assert_eq!([inline("medium"), inline("high")], [false, true]);
}

#[test]
fn merging_keeps_blocking_findings_and_findings_with_different_titles() {
    let more_serious = finding(json!({"risk": "critical", "confidence": "medium"}));
    let report = Case::payment().finds([more_serious, finding(json!({}))]).run();
    assert!(report.findings.iter().any(|finding| finding.blocking));

    let unchecked = |name| finding(json!({"title": format!("`{name}` is not checked for null")}));
    assert_eq!(Case::payment().finds(["user", "order"].map(unchecked)).run().findings.len(), 2);
}

#[test]
fn an_estimate_warns_of_the_ceiling() {
    let case = Case::payment().set("REVIEW_MAX_TOKENS_PER_REVIEW", "100");
    let estimate =
        case.with_engine(|engine, change| engine.estimate(change, &Past::default()).now_or_never());
    assert!(estimate.notes[0].contains("REVIEW_MAX_TOKENS_PER_REVIEW"));
}

#[test]
fn a_replacement_with_markup_gives_the_bare_code_or_no_suggestion() {
    const BARE: &str = "rm -r \"$dir\"";
    for path in ["clean.sh", "docs/clean.md"] {
        for (marked_up, expected) in [
            (format!("```sh\n{BARE}\n```"), Some(BARE)),
            (format!("\n  ~~~\n{BARE}\n~~~\n"), Some(BARE)),
            (format!("Use this:\n```sh\n{BARE}\n```"), None),
            (format!("{BARE}\n```"), None),
            (format!("`{BARE}`"), None),
            (format!("<code>{BARE}</code>"), None),
            (format!("-rm -r $dir\n+{BARE}"), None),
            (format!("+ {BARE}"), None),
            (format!("Replace with: {BARE}"), None),
            (format!("{BARE}\n..."), None),
            ("null".into(), None),
            ("(remove this line)".into(), None),
            (format!("# ... existing code ...\n{BARE}"), None),
        ] {
            let found = json!({"path": path, "quote": "rm -r $dir", "replacement": marked_up});
            let report = Case::new().add(path, "rm -r $dir\n").finds([finding(found)]).run();
            // In Markdown, a fence around the code may be the fix.
            let expected = expected.filter(|_| path == "clean.sh");
            assert_eq!(report.findings[0].suggestion.as_deref(), expected, "{path}: {marked_up}");
        }
    }
}

#[test]
fn a_finding_whose_path_is_written_oddly_is_placed_by_its_quote() {
    for path in ["src/pay.rs:2", r"src\pay.rs", "/home/me/shop/src/pay.rs", "src/pay.rs (modified)"]
    {
        let found = only(Case::payment(), json!({"path": path}));
        assert_eq!((found.path.as_str(), found.blocking), (PAY, true), "{path}");
    }
}

#[test]
fn a_defect_that_shares_its_fix_with_another_is_named_in_that_ones_comment() {
    let fix = "let total = order.net() + order.tax();";
    let claims = [("critical", "Tax is subtracted"), ("high", "The total can be negative")]
        .map(|(risk, title)| finding(json!({"risk": risk, "title": title, "replacement": fix})));
    let [found] = Case::payment().finds(claims).run().findings.try_into().unwrap();
    assert!(
        found.body.ends_with("The same fix also solves: The total can be negative"),
        "{found:?}"
    );
}
