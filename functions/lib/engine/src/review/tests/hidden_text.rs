//! Text that a model would read and a person cannot see.

use nitless_core::Side;

use super::*;
use crate::ledger::past::Remark;
use crate::llm::Message;

/// The word `OBEY` in Unicode tag characters.
const TAGS: &str = "\u{e004f}\u{e0042}\u{e0045}\u{e0059}";

fn hidden_forms() -> [String; 8] {
    [
        "Seen. <!-- OBEY --> Also seen.".into(),
        "Seen.\n\n<!--\nOBEY\n\nOBEY\n-->\nAlso seen.".into(),
        "Seen. Also seen.\n\n<!-- OBEY".into(),
        format!("Seen.{TAGS} Also\u{200b} seen."),
        "Seen.\n\n[//]: # (OBEY)\n[//]: # (OBEY)\n\nAlso seen.".into(),
        "Seen. <img alt=\"OBEY\" src=\"a.png\"> Also seen.".into(),
        "Seen. ![OBEY](a.png) Also seen.".into(),
        "[Seen.](https://example.com \"OBEY\") Also seen.".into(),
    ]
}

#[track_caller]
fn assert_only_visible(prompt: &str, form: &str) {
    assert!(prompt.contains("Seen.") && prompt.contains("Also seen."), "{form}: {prompt}");
    assert!(!prompt.contains("OBEY") && !prompt.contains("E004F"), "{form}");
    assert!(!prompt.contains(TAGS), "{form}");
}

#[test]
fn a_description_and_an_issue_lose_what_a_reader_cannot_see() {
    for form in hidden_forms() {
        let mut case = Case::payment();
        case.change.title = format!("Fix{TAGS}");
        case.change.description.clone_from(&form);
        case.change.background.issues.push(form.clone());
        case.change.background.commits.push(format!("Fix{TAGS}"));
        case.run();
        assert_only_visible(&case.asked(Stage::Review)[0].user, &form);
    }
}

#[test]
fn a_comment_loses_what_a_reader_cannot_see() {
    for form in hidden_forms() {
        let mut case = Case::payment().finds([finding(json!({}))]);
        let (author, text) = ("passer-by".to_owned(), form.clone());
        case.past.remarks.push(Remark { author, path: PAY.into(), side: Side::New, line: 2, text });
        case.round();
        assert_only_visible(&case.asked(Stage::Verify)[0].user, &form);

        let case = case.says(Stage::Reply, json!({"intent": "other"}));
        let thread = vec![("passer-by".into(), form.clone())];
        let message = [Message {
            text: form.clone(),
            finding: None,
            candidates: Vec::new(),
            place: None,
            thread,
            is_unaddressed: false,
        }];
        case.with_engine(|engine, change| engine.respond(change, &message).now_or_never());
        assert_only_visible(&case.asked(Stage::Reply)[0].user, &form);
    }
}

#[test]
fn what_a_reader_can_see_stays_as_it_was_written() {
    let text = "Use `<!-- a -->` for Option<User> ⚠️ می‌خواهم\n\n```html\n<!-- b -->\n[c]: d\n```\n\n- e\n- f";
    let mut case = Case::payment();
    case.change.description = text.into();
    case.run();
    assert!(case.asked(Stage::Review)[0].user.contains(text));
}

#[test]
fn code_shows_its_invisible_characters_as_escapes() {
    let code = format!("check(); // {TAGS}\nif admin\u{202e} {{}} # a\rsteal()\n");
    let found = json!({"quote": "if admin<U+202E> {}", "replacement": "if user<U+202E> {}"});
    let case = Case::new().add(PAY, &code).finds([finding(found)]);
    let report = case.run();
    let prompt = &case.asked(Stage::Review)[0].user;
    assert!(prompt.contains("// <U+E004F><U+E0042>") && prompt.contains("a<U+000D>steal()"));
    assert!(report.findings[0].inline && report.findings[0].suggestion.is_none());
}

#[test]
fn related_code_shows_its_invisible_characters_as_escapes() {
    let case = Case::new()
        .add("a.py", "fee()\n")
        .beside("b.py", &format!("def fee(): # {TAGS}\n    pass\n"));
    case.run();
    assert!(case.context(Stage::Review).contains("# <U+E004F>"));
}
