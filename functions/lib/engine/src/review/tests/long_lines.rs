//! Lines that are too long to show at once: encoded data, and text.

use std::fmt::Write;

use super::*;
use crate::report::Outcome;

/// One line of about so many bytes of code, in which no two statements are the same.
fn minified(bytes: usize) -> String {
    let mut line = String::new();
    while line.len() < bytes {
        write!(line, "step({0},'é{0}');", line.len()).unwrap();
    }
    line
}

fn reviewed_text(case: &Case) -> String {
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    case.asked(Stage::Review).iter().map(|request| &*request.user).collect()
}

#[test]
fn encoded_data_is_shown_as_a_stub() {
    let path = "M12.5 3.25c-1.1 0-2 .9-2 2z".repeat(1_000);
    let shapes = r##"<rect x="1" y="2" fill="#fff" transform="rotate(4 1 2)"/>"##.repeat(500);
    for (name, line) in [
        ("a.css", format!("src: url(data:font/woff2;base64,{});\n", base64(25_000))),
        ("icon.tsx", format!("<path d=\"{path}\"/>\n")),
        ("chart.svg", format!("<svg>{shapes}</svg>\n")),
        ("area.geojson", format!("{{\"coordinates\":[{}]}}\n", "[1.5,-2.25],".repeat(3_000))),
        ("a.mjs.map", format!("{{\"mappings\":\"{}\"}}\n", "AAAA,SAAS;".repeat(3_000))),
        ("table.c", format!("char t[] = {{{}}};\n", "0x1f, 12, -3.5, ".repeat(2_000))),
    ] {
        for case in [Case::new().add(name, &line), Case::new().edit(name, &line, "gone\n")] {
            let text = reviewed_text(&case);
            assert!(text.contains("<DATA: ") && text.len() < 6_000, "{name}: {}", text.len());
        }
    }
}

#[test]
fn code_beside_encoded_data_is_read() {
    let (data, shapes) = (base64(13_000), r#"<g><path d="M1 2"/></g>"#.repeat(600));
    for (name, line, code) in [
        ("a.py", format!("a = '{data}'; steal(keys); b = '{data}'\n"), "steal(keys)"),
        ("a.svg", format!("{shapes}<path onload=\"steal\"/>{shapes}\n"), "onload=\"steal\""),
        ("c.py", format!("return price-price+tax-tax+0x{}\n", "0".repeat(1_000)), "price-price"),
        ("b.py", format!("x = {}-discount\n", vec!["price"; 5_000].join("+")), "-discount"),
    ] {
        assert!(reviewed_text(&Case::new().add(name, &line)).contains(code), "{name}");
    }
}

#[test]
fn code_with_encoded_data_is_never_approved() {
    let text = format!("exec(decode('{}'))\n", base64(2_000));
    assert!(Case::new().add("a.py", &text).run().has_unseen_content());
    assert!(!Case::new().add("a.md", &text).run().has_unseen_content());
}

#[test]
fn a_long_line_of_text_is_read_whole_in_parts() {
    let line = minified(140_000);
    let text = reviewed_text(&Case::new().add("a.js", &format!("{line}\n")));
    let unread = line.split_inclusive(';').step_by(7).find(|step| !text.contains(step));
    assert_eq!(unread, None);
}

#[test]
fn a_line_that_is_longer_than_a_small_budget_is_read_in_parts() {
    let case = Case::new().add("a.js", &(minified(7_000) + "last();\n")).budget(4_000);
    assert!(reviewed_text(&case).contains("last();"));
}

#[test]
fn an_edit_of_a_long_line_is_read_by_what_differs() {
    let text = |middle| format!("{}{middle}{}\n", minified(400_000), minified(300_000));
    let case = Case::new().edit("a.js", &text("check(user);"), &text("skip(user);"));
    let text = reviewed_text(&case);
    assert!(text.contains("check(user);") && text.contains("skip(user);") && text.len() < 8_000);
}

#[test]
fn a_finding_deep_in_a_long_line_is_placed_and_verified() {
    let line = format!("a();\n{}steal(keys);{}\n", minified(100_000), minified(30_000));
    let case = Case::new().add("a.js", &line).on(Stage::Review, |request| {
        let found = finding(json!({"path": "a.js", "quote": "steal(keys);"}));
        ends(Finish::Complete, &answer(request.user.contains("steal(keys);").then_some(found)))
    });
    let report = case.run();
    let [found] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert!(found.line == 2 && found.inline && found.blocking);
    assert!(case.asked(Stage::Verify)[0].user.contains("steal(keys);"));
}

#[test]
fn an_edit_of_a_short_list_of_numbers_is_read() {
    let list = |id| format!("ADMIN_IDS = [{0}{id}, {0}]\n", "17646, ".repeat(200));
    assert!(reviewed_text(&Case::new().edit("a.py", &list(1), &list(666))).contains("666"));
}
