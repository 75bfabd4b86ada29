//! How a review handles odd, broken or missing replies, and which answers the journal reuses.

use nitless_core::model::Price;

use super::*;
use crate::report::{Outcome, Verdict};

#[test]
fn a_wrapped_or_slightly_broken_answer_needs_no_second_call() {
    let plain = answer([finding(json!({"body": "Use\n```rust\nnet + tax\n```"}))]);
    for reply in [
        format!("```json\n{plain}\n```"),
        format!("Here is my review {{of the diff}}:\n{plain}\nHope that helps!"),
        plain.replace("\\n", "\n"),
    ] {
        let case = Case::payment().says(Stage::Review, reply);
        assert_eq!(case.run().findings[0].body, "Use\n```rust\nnet + tax\n```");
        assert_eq!(case.asked(Stage::Review).len(), 1);
    }
}

#[test]
fn no_findings_is_an_approval() {
    let report = Case::payment().run();
    assert_eq!((report.outcome, report.verdict), (Outcome::Reviewed, Verdict::Approve));
    assert_eq!((&*report.summary, report.cause, report.usage.calls), ("A part.", None, 1));
}

#[test]
fn an_answer_that_says_nothing_is_never_clean_and_never_journalled() {
    let malformed = r#"{"findings": [{"title": "Something"}]}"#;
    for reply in [r#"{"findings": null}"#, "{}", "Looks good to me!", "", "[]", malformed] {
        let case = Case::payment().says(Stage::Review, reply);
        let report = case.run();
        assert_eq!(
            (report.outcome, report.verdict),
            (Outcome::Failed, Verdict::Comment),
            "{reply}"
        );
        assert!(case.journal.lock().unwrap().is_empty(), "{reply}");
    }
}

#[test]
fn an_unreadable_reply_gets_one_reminder() {
    let case = Case::payment().on(Stage::Review, |request| {
        let reminded = request.user.contains("could not be read");
        ends(Finish::Complete, &if reminded { answer([]) } else { "Fine.".into() })
    });
    let report = case.run();
    assert_eq!((report.outcome, report.usage.calls), (Outcome::Reviewed, 2));
}

#[test]
fn a_refusal_fails_the_review_even_if_it_contains_an_answer() {
    let refusal = |_: &Request| ends(Finish::Refused, r#"No. {"findings": []}"#);
    let report = Case::payment().on(Stage::Review, refusal).run();
    assert_eq!((report.outcome, report.usage.calls), (Outcome::Failed, 1));
    assert!(report.cause.unwrap().starts_with("The model refused: \"No."));
}

#[test]
fn a_malformed_finding_is_disclosed_and_cannot_leave_a_review_clean() {
    let case = Case::payment().finds([json!({"title": 3}), finding(json!({}))]);
    let report = case.run();
    assert_eq!((report.outcome, report.findings.len()), (Outcome::Reviewed, 1));
    assert_eq!(report.notes, ["The model wrote 1 finding in an unreadable format."]);

    let rejection = json!({"verdicts": [{"id": 1, "verdict": "rejected", "reason": "No."}]});
    let case = Case { salt: "again", ..case.says(Stage::Verify, rejection) };
    assert_eq!(case.run().outcome, Outcome::Partial);
}

#[test]
fn a_cut_answer_keeps_its_complete_findings_and_is_not_repeated() {
    let whole = answer([finding(json!({})), finding(json!({"title": "Half said"}))]);
    let cut = whole[..whole.find("Half").unwrap()].to_owned();
    for finish in [Finish::Cut, Finish::Complete] {
        let cut = cut.clone();
        let case = Case::payment().on(Stage::Review, move |_| ends(finish, &cut));
        let report = case.run();
        assert_eq!((report.outcome, report.findings.len()), (Outcome::Partial, 1));
        let why = if finish == Finish::Cut { "output limit" } else { "stopped in the middle" };
        assert!(report.files[0].reason.as_ref().unwrap().contains(why));
        assert_eq!(case.asked(Stage::Review).len(), 1);
    }
}

#[test]
fn a_batch_that_is_cut_or_overflows_is_read_in_halves_only_once() {
    let cut = answer([finding(json!({}))]).replace("]}", ",{");
    // A prompt that overflows is first tried without its tools.
    for (too_much, calls) in
        [(ends(Finish::Cut, &cut), 3), (fails(ErrorKind::ContextOverflow, "too long"), 4)]
    {
        let case = Case::payment().add("src/z.rs", &lines("z", 5)).on(
            Stage::Review,
            move |asked| match (asked.user.contains("order.tax"), asked.user.contains("z_1")) {
                (true, true) => too_much.clone(),
                (true, false) => ends(Finish::Complete, &answer([finding(json!({}))])),
                _ => ends(Finish::Complete, &answer([])),
            },
        );
        let report = case.run();
        assert_eq!((report.outcome, report.findings.len()), (Outcome::Reviewed, 1));
        assert_eq!(case.asked(Stage::Review).len(), calls);
        assert_eq!(case.run().usage.calls, 0);
    }
}

#[test]
fn splitting_ends_when_nothing_fits() {
    let overflow = |_: &Request| fails(ErrorKind::ContextOverflow, "prompt is too long");
    let report = Case::new().add("a.rs", &lines("a", 2_000)).on(Stage::Review, overflow).run();
    assert_eq!((report.outcome, report.usage.calls), (Outcome::Failed, 2 * 63));
    assert_eq!(report.cause.unwrap(), "Prompt is too long.");
}

#[test]
fn a_call_that_only_reasoned_is_repeated_once_with_a_higher_limit() {
    for start in ["", r#"{"summary": "Adds a"#, r#"{"summary": "A.", "findings": [{"pa"#] {
        let report = Case::payment()
            .on(Stage::Review, move |request| match request.output_limit {
                Some(2_000) => ends(Finish::Complete, &answer([])),
                _ => ends(Finish::Cut, start),
            })
            .run();
        assert_eq!((report.outcome, report.usage.calls), (Outcome::Reviewed, 2), "{start}");
        assert!(report.admin_notes[0].ends_with("repeated with a higher limit."));
    }
}

#[test]
fn a_model_that_only_reasons_leaves_the_review_partial() {
    for second in [ends(Finish::Cut, ""), fails(ErrorKind::ContextOverflow, "too long")] {
        let script = move |request: &Request| match request.output_limit {
            Some(_) => second.clone(),
            None => ends(Finish::Cut, ""),
        };
        let report = Case::new().add("a.rs", &lines("a", 200)).on(Stage::Review, script).run();
        assert_eq!((report.outcome, report.usage.calls), (Outcome::Partial, 2 * 7));
        assert!(report.cause.unwrap().contains("max-output-tokens"));
    }
}

#[test]
fn a_note_names_the_output_limit_if_the_verifier_only_reasons() {
    let report = Case::payment()
        .on(Stage::Review, |_| ends(Finish::Complete, &answer([finding(json!({}))])))
        .on(Stage::Verify, |_| ends(Finish::Cut, ""))
        .run();
    assert!(!report.findings[0].verified);
    assert!(report.notes.concat().contains("raise `REVIEW_CONCISE_MAX_OUTPUT_TOKENS`"));
}

#[test]
fn a_provider_error_is_quoted_without_its_secrets() {
    let error = |_: &Request| fails(ErrorKind::SpendLimit, &format!("402 for {}", github_token()));
    let report = Case::payment().on(Stage::Review, error).run();
    assert_eq!((report.outcome, statuses(&report)), (Outcome::Failed, vec![FileStatus::Failed]));
    assert!(report.cause.as_ref().unwrap().starts_with("402 for <REDACTED:"));
    assert!(!format!("{report:?}").contains(&github_token()));
}

#[test]
fn a_repeated_review_is_free_on_any_day_unless_salted_or_for_another_model() {
    let mut case = Case::payment().finds([finding(json!({}))]);
    let first = case.run();
    case.today = case.today.tomorrow().unwrap();
    let second = case.run();
    assert_eq!((first.usage.calls, second.usage.calls), (2, 0));
    assert_eq!(first.findings, second.findings);

    case.salt = "fresh";
    assert_eq!(case.run().usage.calls, 2);
    case.profile.fingerprint = "another".into();
    assert_eq!(case.run().usage.calls, 2);
}

#[test]
fn cost_is_known_only_from_a_price_and_reported_usage() {
    assert_eq!(Case::payment().run().usage.cost_usd, None);

    let mut case = Case::payment();
    case.profile.price = Some(Price { input: 1_000.0, cached_input: 500.0, output: 10_000.0 });
    case.spend.cached_input_tokens = 500;
    assert_eq!(case.run().usage.cost_usd, Some(1.75));

    let case = Case { salt: "again", spend: Spend { calls: 1, ..Spend::default() }, ..case };
    let report = case.run();
    assert_eq!(report.usage.cost_usd, None);
    assert!(report.usage.input_tokens > 500 && report.admin_notes[0].contains("estimated"));
}

#[test]
fn an_unusable_answer_is_paid_for_once_in_a_run_and_asked_again_in_the_next() {
    let mut case = Case::payment().on(Stage::Review, |_| ends(Finish::Refused, "No."));
    for (run, calls) in [("first", 1), ("first", 1), ("second", 2)] {
        case.run = Some(run);
        assert_eq!(statuses(&case.run()), [FileStatus::Failed]);
        assert_eq!(case.asked(Stage::Review).len(), calls);
    }
}

/// An answer with a sound finding, and one whose body is written into the JSON as it is.
fn with_raw_body(body: &str) -> String {
    let other = finding(json!({"title": "Other", "body": "BODY"}));
    answer([other, finding(json!({}))]).replace("BODY", body)
}

#[test]
fn a_finding_with_unescaped_quotes_or_backslashes_is_repaired_without_a_second_call() {
    for body in [
        r#"It runs echo "x" first."#,
        r#"It runs echo "x""#,
        r#"It calls f("a", "b") and ["c"] on {"d": "e", "f": "g"}."#,
        r#"It needs a 5" disk."#,
        r"It opens C:\users.",
        r"It opens C:\users\bob\temp\new.",
    ] {
        let case = Case::payment().says(Stage::Review, with_raw_body(body));
        let report = case.run();
        assert_eq!(titles(&report), ["Other", "Tax is subtracted"], "{body}");
        assert_eq!((report.outcome, report.findings[0].body.as_str()), (Outcome::Reviewed, body));
        assert_eq!(case.asked(Stage::Review).len(), 1);
    }
}

#[test]
fn a_finding_that_cannot_be_repaired_is_asked_for_again() {
    let broken = with_raw_body("B.").replacen("\"line\":2", "\"line\":two", 1);
    let case = Case::payment().on(Stage::Review, move |request| {
        let again = answer([finding(json!({"title": "Other"}))]);
        ends(
            Finish::Complete,
            if request.user.contains("could not be read") { &again } else { &broken },
        )
    });
    let report = case.run();
    assert_eq!(titles(&report), ["Tax is subtracted", "Other"]);
    assert_eq!((report.outcome, report.notes.len()), (Outcome::Reviewed, 0));
}

#[test]
fn a_serious_finding_that_stays_unreadable_needs_action_until_it_is_read_again() {
    let unrated = json!({"title": "Keys leak", "risk": "blocker"});
    let report = Case::payment().finds([unrated, finding(json!({"risk": "low"}))]).run();
    assert_eq!(report.outcome, Outcome::Partial);

    let lost = json!({"title": "Keys leak", "risk": "critical"});
    let mut case = Case::payment().finds([lost, finding(json!({"risk": "low"}))]);
    let report = case.round();
    assert_eq!((report.outcome, report.findings.len()), (Outcome::Partial, 1));
    assert!(report.cause.unwrap().contains("in an unreadable format. To try again"));

    case.past.request = Some(String::new());
    let report = case.finds([finding(json!({"title": "Keys leak"}))]).round();
    assert_eq!(report.verdict, Verdict::RequestChanges);
}

#[test]
fn an_answer_that_just_stops_is_not_blamed_on_the_output_limit() {
    let whole = answer([finding(json!({})), finding(json!({"title": "Half said"}))]);
    let report =
        Case::payment().says(Stage::Review, whole[..whole.find("Half").unwrap()].to_owned()).run();
    assert_eq!((report.outcome, report.findings.len()), (Outcome::Partial, 1));
    assert!(!report.cause.unwrap().contains("max-output-tokens"));
}

#[test]
fn a_quote_whose_backslashes_were_not_escaped_still_finds_its_code() {
    for code in
        [r#"print("a\n")"#, r#"x.split("\t")"#, r#"find(r"\bfoo\s+")"#, "a()\nprint('b\\n')"]
    {
        let found = finding(json!({"path": "a.py", "quote": "CODE", "replacement": "CODE # b"}));
        let reply = answer([found]).replace("CODE", &code.replace('\n', "\\n"));
        let report = Case::new().add("a.py", &format!("{code}\n")).says(Stage::Review, reply).run();
        assert!(report.findings[0].blocking && report.findings[0].suggestion.is_none(), "{code}");
    }
}

#[test]
fn a_replacement_whose_backslashes_were_not_escaped_is_not_offered() {
    let found = finding(json!({"path": "a.bat", "quote": "OLD", "replacement": "NEW"}));
    let reply =
        answer([found]).replace("OLD", r"cd C:\users\new").replace("NEW", r"cd C:\temp\new");
    let report = Case::new().add("a.bat", "cd C:\\users\\new\n").says(Stage::Review, reply).run();
    assert!(report.findings[0].blocking && report.findings[0].suggestion.is_none());
}

#[test]
fn a_finding_outside_its_list_makes_the_review_incomplete() {
    let (low, serious) = (finding(json!({"risk": "low"})), finding(json!({"title": "Keys leak"})));
    for reply in [
        format!(r#"{{"findings": [{low}]}},{serious}]}}"#),
        answer([serious.clone(), low.clone()]).replace("},{", ","),
        format!("{}\n{serious}", answer([])),
    ] {
        let report = Case::payment().says(Stage::Review, reply.clone()).run();
        assert!(matches!(report.outcome, Outcome::Partial | Outcome::Failed), "{reply}");
    }
}

#[test]
fn a_serious_finding_with_no_title_needs_action() {
    for (risk, outcome) in [("critical", Outcome::Partial), ("low", Outcome::Reviewed)] {
        let untitled = finding(json!({"title": null, "risk": risk}));
        let report = Case::payment().finds([untitled, finding(json!({"risk": "medium"}))]).run();
        assert_eq!(report.outcome, outcome, "{risk}");
    }
}
