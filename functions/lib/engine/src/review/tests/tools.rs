//! A model that reads the repository, well or badly.

use nitless_core::model::{Lookup, ToolCall, Tools};

use super::*;
use crate::report::Outcome;

fn calls(calls: impl IntoIterator<Item = (&'static str, String)>) -> ModelResult {
    let call =
        |(name, arguments): (&str, _)| ToolCall { id: "1".into(), name: name.into(), arguments };
    let lookup = Some(Lookup { calls: calls.into_iter().map(call).collect(), ..Lookup::default() });
    ends(Finish::Complete, "").map(|completion| Completion { lookup, ..completion })
}

fn read(path: &str, line: usize) -> (&'static str, String) {
    ("read_file", json!({"path": path, "start_line": line}).to_string())
}

fn shop() -> Case {
    let bank = format!(
        "/// Takes cents.\npub fn debit(cents: u64) {{\n    send(\"{}\");\n}}\n",
        github_token()
    );
    Case::payment()
        .on_default_branch(".github/nitless.yml", "ignored-files: [private/]")
        .beside("src/bank.rs", &bank)
        .beside("src/long.rs", &lines("long", 5_000))
        .beside("Cargo.lock", "name = \"debit-card\"\n")
        .beside(".env", "DEBIT=kept_out\n")
        .beside("private/plan.rs", "fn debit() { kept_out() }\n")
        .beside("logo.png", "\0debit")
}

/// A model that calls what `next` gives for as long as it may, and then finds nothing.
fn looping(
    case: Case,
    next: impl Fn(usize) -> (&'static str, String) + Send + Sync + 'static,
) -> Case {
    let count = std::sync::atomic::AtomicUsize::new(0);
    case.on(Stage::Review, move |request| match request.tools {
        Tools::Offered => calls([next(count.fetch_add(1, std::sync::atomic::Ordering::Relaxed))]),
        Tools::Spent | Tools::None => ends(Finish::Complete, &answer([])),
    })
}

fn last_results(case: &Case) -> Vec<String> {
    case.asked(Stage::Review)
        .pop()
        .unwrap()
        .turns
        .into_iter()
        .flat_map(|turn| turn.results)
        .collect()
}

/// Each call with what the model is told of it.
fn transcript(asked: &'static [(&'static str, &'static str)]) -> String {
    let case =
        shop().on(Stage::Review, move |request| match asked.chunks(8).nth(request.turns.len()) {
            Some(turn) => {
                calls(turn.iter().map(|(name, arguments)| (*name, (*arguments).to_owned())))
            }
            None => ends(Finish::Complete, &answer([])),
        });
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    assert!(!case.disclosed().contains("kept_out") && !case.disclosed().contains(&github_token()));
    let shown = asked
        .iter()
        .zip(last_results(&case))
        .map(|((name, it), tool_result)| format!("> {name} {it}\n{tool_result}\n"));
    shown.collect::<Vec<_>>().join("\n")
}

#[test]
fn each_tool_answers_in_a_fence_with_secrets_and_excluded_files_left_out() {
    insta::assert_snapshot!(transcript(&[
        ("read_file", r#"{"path": "./src/bank.rs", "start_line": 2, "end_line": 99}"#),
        ("read_file", r#"{"path": "Cargo.lock"}"#),
        ("list_folder", ""),
        ("list_folder", r#"{"path": "src/"}"#),
        ("search", r#"{"text": "DEBIT"}"#),
        ("search", r#"{"text": "long_", "path": "src/long.rs"}"#),
        ("find_definition", r#"{"name": "bank::debit()"}"#),
        ("find_references", r#"{"name": "debit", "path": "src"}"#),
        ("search", r#"{"text": "q7Rw"}"#),
        ("search", r#"{"text": "REDACTED"}"#),
    ]));
}

#[test]
fn a_bad_call_gets_a_clear_error_and_the_review_ends() {
    insta::assert_snapshot!(transcript(&[
        ("run_shell", r#"{"command": "ls"}"#),
        ("read_file", r#"{"path": "#),
        ("read_file", r#"{"file": "src/bank.rs"}"#),
        ("read_file", r#"{"path": "src/bank.rs", "start_line": -1}"#),
        ("read_file", r#"{"path": "src/bank.rs", "start_line": 5}"#),
        ("read_file", r#"{"path": "src/../../outside"}"#),
        ("read_file", r#"{"path": "/src/bank.rs"}"#),
        ("read_file", r#"{"path": "src/./../.env"}"#),
        ("read_file", r#"{"path": ".env/"}"#),
        ("read_file", r#"{"path": "private//plan.rs"}"#),
        ("read_file", r#"{"path": "src"}"#),
        ("read_file", r#"{"path": "logo.png"}"#),
        ("list_folder", r#"{"path": "private"}"#),
        ("list_folder", r#"{"path": ".."}"#),
        ("search", r#"{"text": "a\nb"}"#),
        ("find_references", r#"{"name": "two words"}"#),
    ]));
}

#[test]
fn a_file_that_the_change_moves_out_of_a_denied_path_cannot_be_opened() {
    let mut case = looping(shop().add("notes.txt", "DEBIT=kept_out\n"), |_| read("notes.txt", 1));
    case.change.files[1].old_path = Some(".env".into());
    case.run();
    assert!(
        last_results(&case)[0].contains("kept from reviews")
            && !case.disclosed().contains("kept_out")
    );
}

#[test]
fn a_review_has_eight_rounds_of_tools_and_a_verification_has_three() {
    let search = |request: &Request| {
        ("search", json!({"text": request.turns.len().to_string()}).to_string())
    };
    let verdicts = json!({"verdicts": [{"id": 1, "verdict": "confirmed"}]}).to_string();
    let case = [(Stage::Review, answer([finding(json!({}))])), (Stage::Verify, verdicts)]
        .into_iter()
        .fold(shop(), |case, (stage, text)| {
            case.on(stage, move |it| {
                if it.tools == Tools::Offered {
                    calls([search(it)])
                } else {
                    ends(Finish::Complete, &text)
                }
            })
        });
    let report = case.run();
    assert_eq!((case.asked(Stage::Review).len(), case.asked(Stage::Verify).len()), (9, 4));
    assert_eq!((report.usage.calls, report.findings[0].verified), (13, true));
    assert!(last_results(&case)[7].ends_with("Give your answer from what you have seen."));
    assert_eq!(case.run().usage.calls, 0);
}

#[test]
fn an_answer_is_not_reused_once_what_its_tools_read_has_changed() {
    let case = looping(shop(), |_| read("Cargo.lock", 1)).set("REVIEW_TOOL_ROUNDS", "1");
    assert_eq!(case.run().usage.calls, 2);
    assert_eq!(case.beside("Cargo.lock", "name = \"other\"\n").run().usage.calls, 1);
}

#[test]
fn a_repeated_call_is_pointed_to_its_result_and_three_repeats_close_the_tools() {
    let case = looping(shop(), |_| read("src/bank.rs", 1));
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    let results = last_results(&case);
    assert_eq!(results.len(), 4);
    assert!(results[1..].iter().all(|result| result.starts_with("You have made this very call")));
}

#[test]
fn a_model_that_keeps_opening_one_file_is_warned_and_then_loses_the_tools() {
    let case =
        looping(shop(), |turn| read("src/long.rs", 4_999 - turn)).set("REVIEW_TOOL_ROUNDS", "0");
    let case = case.set("REVIEW_MAX_TOKENS_PER_REVIEW", "0");
    case.run();
    let results = last_results(&case);
    assert_eq!(results.iter().position(|it| it.contains("opened this path 4 times")), Some(3));
    assert_eq!(results.len(), 41);
}

#[test]
fn a_model_that_never_stops_calling_fails_the_review() {
    let case = shop().on(Stage::Review, |_| calls([read("src/bank.rs", 1)]));
    let report = case.run();
    assert_eq!(report.outcome, Outcome::Failed);
    assert!(report.cause.unwrap().contains("kept calling tools"));
    assert_eq!(case.asked(Stage::Review).pop().unwrap().tools, Tools::None);
}

#[test]
fn old_results_make_room_for_new_ones_and_no_request_outgrows_its_budget() {
    let case = looping(shop().budget(10_000), |turn| read("src/long.rs", 400 * turn + 1));
    case.run();
    let last = case.asked(Stage::Review).pop().unwrap().without_tools().user;
    assert!(last.contains("dropped to make room") && last.contains("2801|let long_2801"));
    assert!(case.asked(Stage::Review).iter().all(|it| it.estimate("").input_tokens <= 10_000));
}

#[test]
fn a_turn_is_sent_again_only_after_exactly_what_came_before_it() {
    let case = looping(shop().budget(12_000), |turn| read("src/long.rs", 400 * turn + 1));
    case.run();
    let asked = case.asked(Stage::Review);
    assert!(asked.iter().any(|it| it.tools == Tools::Offered && !it.earlier_results.is_empty()));
    for (before, after) in asked.iter().zip(&asked[1..]) {
        let Some((_, older)) = after.turns.split_last() else { continue };
        assert_eq!((&after.earlier_results, older), (&before.earlier_results, &before.turns[..]));
    }
}

#[test]
fn calls_beyond_the_eighth_of_a_turn_are_refused() {
    let case =
        shop().set("REVIEW_TOOL_ROUNDS", "1").on(Stage::Review, |request| match request.tools {
            Tools::Offered => calls((1..=9).map(|line| read("src/long.rs", line))),
            _ => ends(Finish::Complete, &answer([])),
        });
    case.run();
    assert!(last_results(&case)[8].starts_with("Error: only the first 8 calls"));
}

#[test]
fn tools_close_early_rather_than_use_up_the_ceiling() {
    let case = looping(shop(), |turn| read("src/long.rs", 400 * turn + 1));
    let case = case.set("REVIEW_MAX_TOKENS_PER_REVIEW", "40000");
    assert!(case.run().admin_notes.concat().contains("fewer rounds of tools"));
    let sent: Vec<_> =
        case.asked(Stage::Review).iter().map(|it| it.estimate("").input_tokens).collect();
    assert!(sent.len() > 1 && sent.iter().sum::<usize>() <= 20_000, "{sent:?}");
}

#[test]
fn what_a_model_spends_on_reasoning_counts_against_its_rounds() {
    let mut case =
        looping(shop(), |turn| ("search", json!({"text": turn.to_string()}).to_string()));
    case.spend.output_tokens = 9_000;
    assert_eq!(case.set("REVIEW_MAX_TOKENS_PER_REVIEW", "50000").run().outcome, Outcome::Reviewed);
}

#[test]
fn reasoning_too_long_to_send_back_does_not_cost_a_turn_its_results() {
    for (billed, tools) in [(100, Tools::Offered), (9_000, Tools::None)] {
        let mut case = shop().budget(6_000).on(Stage::Review, |request| {
            if request.turns.is_empty() && request.tools == Tools::Offered {
                let mut said = calls([read("Cargo.lock", 1)])?;
                said.lookup.as_mut().unwrap().opaque = Some("c2ln ".repeat(9_000));
                Ok(said)
            } else {
                ends(Finish::Complete, &answer([]))
            }
        });
        case.spend.output_tokens = billed;
        case.run();
        let last = case.asked(Stage::Review).pop().unwrap();
        assert!(last.tools == tools && last.without_tools().user.contains("debit-card"));
    }
}

#[test]
fn a_transcript_that_overflows_is_given_up_and_the_batch_still_reviewed() {
    let case = shop().on(Stage::Review, |request| match (request.tools, request.turns.len()) {
        (Tools::None, _) => ends(Finish::Complete, &answer([])),
        (_, 0) => calls([read("src/long.rs", 1)]),
        _ => fails(ErrorKind::ContextOverflow, "too long"),
    });
    assert_eq!(case.run().outcome, Outcome::Reviewed);
}

#[test]
fn a_prompt_that_overflows_loses_its_context_and_tools_before_any_of_its_diff() {
    let verdicts = json!({"verdicts": [{"id": 1, "verdict": "confirmed"}]}).to_string();
    let stages = [(Stage::Review, answer([finding(json!({}))])), (Stage::Verify, verdicts)];
    let case = stages.into_iter().fold(shop(), |case, (stage, text)| {
        case.on(stage, move |it| {
            if it.tools == Tools::None && !it.user.contains("# Related code") {
                ends(Finish::Complete, &text)
            } else {
                fails(ErrorKind::ContextOverflow, "too long")
            }
        })
    });
    let report = case.run();
    assert_eq!((report.outcome, report.findings[0].verified), (Outcome::Reviewed, true));
    assert_eq!((case.asked(Stage::Review).len(), case.asked(Stage::Verify).len()), (2, 2));
    assert!(report.admin_notes.concat().contains("less of the code"));
}

#[test]
fn a_cut_reply_without_json_is_retried_without_tools() {
    let case = shop().on(Stage::Review, |request| match request.tools {
        Tools::Offered => ends(Finish::Cut, &"This change, ".repeat(300)),
        _ => ends(Finish::Complete, &answer([])),
    });
    assert_eq!((case.run().outcome, case.asked(Stage::Review).len()), (Outcome::Reviewed, 2));
}

#[test]
fn the_same_bad_call_is_a_repeat_too() {
    let case = looping(shop(), |_| ("run_shell", "{}".into()));
    case.run();
    assert_eq!(last_results(&case).len(), 4);
}

#[test]
fn a_long_definition_and_a_long_line_are_not_shown_as_if_whole() {
    let wide = format!("{} needle\n", "hay ".repeat(200));
    let case = shop()
        .beside("a.txt", &wide)
        .beside("b.rs", &format!("fn tall() {{\n{}}}\n", lines("a", 99)));
    let asked =
        [("search", r#"{"text": "needle"}"#), ("find_definition", r#"{"name": "tall(a, b)"}"#)];
    let case = looping(case, move |turn| (asked[turn].0, asked[turn].1.into()))
        .set("REVIEW_TOOL_ROUNDS", "2");
    case.run();
    let results = last_results(&case);
    assert!(results[0].contains("1|…") && results[0].contains("needle"), "{results:?}");
    assert!(results[1].contains("1|fn tall") && results[1].contains("b.rs: 61-101"), "{results:?}");
}

#[test]
fn tools_can_be_switched_off() {
    let case = shop().set("REVIEW_TOOLS_ENABLED", "false");
    case.run();
    assert_eq!(case.asked(Stage::Review)[0].tools, Tools::None);
}

#[test]
fn a_tool_shows_no_plain_password_of_a_configuration_file() {
    for call in [read("db.ini", 1), ("search", json!({"text": "password"}).to_string())] {
        let case = Case::payment().beside("db.ini", "password = mountain\n");
        let case = looping(case, move |_| call.clone());
        case.run();
        assert!(last_results(&case)[0].contains("password = <REDACTED:"));
    }
}

/// What the model is told of one call.
fn tool_result(case: Case, name: &'static str, arguments: Value) -> String {
    let case = looping(case, move |_| (name, arguments.to_string())).set("REVIEW_TOOL_ROUNDS", "1");
    case.run();
    last_results(&case).remove(0)
}

#[test]
fn the_instructions_state_how_many_calls_a_turn_may_have() {
    let case = shop();
    case.run();
    assert!(case.asked(Stage::Review)[0].system.contains("A turn may have up to 8 calls."));
}

#[test]
fn a_cut_read_names_the_first_line_that_it_lacks() {
    let tool_result =
        tool_result(shop(), "read_file", json!({"path": "src/long.rs", "end_line": 900}));
    let shown = tool_result.lines().filter(|line| line.contains("|let long_")).count();
    assert!(
        shown > 100 && tool_result.contains(&format!("src/long.rs: {}-900", shown + 1)),
        "{tool_result}"
    );
}

#[test]
fn a_cut_search_names_the_lines_that_it_lacks() {
    let case = shop().beside("a.txt", &"needle\nhay\n".repeat(10)).beside("b.txt", "needle\n");
    let tool_result = tool_result(case, "search", json!({"text": "needle"}));
    assert!(
        tool_result.contains("--- b.txt") && tool_result.contains("a.txt: 17, 19\n"),
        "{tool_result}"
    );
}

#[test]
fn a_long_folder_is_listed_in_pages() {
    let case = || (100..350).fold(shop(), |case, n| case.beside(&format!("d/{n}"), "x"));
    let first = tool_result(case(), "list_folder", json!({"path": "d"}));
    assert!(first.contains("50 more lines were cut") && first.contains("`skip` of 200"), "{first}");
    let second = tool_result(case(), "list_folder", json!({"path": "d", "skip": 200}));
    assert!(second.contains(">>>\n300\n") && !second.contains("cut"), "{second}");
}

#[test]
fn a_file_is_read_as_it_was_before_the_change() {
    let before = |case, path| tool_result(case, "read_file", json!({"path": path, "before": true}));
    let tool_result = before(shop(), PAY);
    assert!(
        tool_result.contains("2|    authorise(order)?;\n3|    let total = order.net() +"),
        "{tool_result}"
    );
    assert!(before(shop(), "src/bank.rs").contains("2|pub fn debit"));

    let mut deleting = shop().edit("old.rs", "gone();\n", "");
    deleting.change.files[1].kind = ChangeKind::Deleted;
    deleting.head.0.remove(&"old.rs".into());
    assert!(before(deleting, "old.rs").contains("1|gone();"));
}

#[test]
fn the_earlier_text_and_the_diff_keep_secrets_and_excluded_files_out() {
    let old = format!("send(\"{}\");\nkeep();\n", github_token());
    for (path, shown) in [("a.rs", "<REDACTED:"), (".env", "Error"), ("private/a.rs", "Error")] {
        for (tool, arguments) in [
            ("read_file", json!({"path": path, "before": true})),
            ("read_diff", json!({"path": path})),
        ] {
            let tool_result = tool_result(shop().edit(path, &old, "keep();\n"), tool, arguments);
            assert!(
                tool_result.contains(shown) && !tool_result.contains(&github_token()),
                "{tool_result}"
            );
        }
    }
}

#[test]
fn the_diff_of_a_file_in_another_batch_is_read() {
    let case = Case::new().add("a.rs", &lines("a", 300)).edit("b.rs", "old();\n", &lines("b", 300));
    let case = looping(case.budget(9_000), |_| ("read_diff", json!({"path": "b.rs"}).to_string()));
    let case = case.set("REVIEW_TOOL_ROUNDS", "1");
    case.run();
    let other =
        case.asked(Stage::Review).into_iter().rfind(|it| !it.user.contains("=== b.rs")).unwrap();
    assert!(other.turns[0].results[0].contains("-1|old();\n+1|let b_1 = 1;"));
}

#[test]
fn a_definition_is_looked_for_within_a_path() {
    let define = |case: Case, n| case.beside(&format!("m{n}/a.rs"), "fn open() {}\n");
    let case = (0..10).fold(Case::payment(), define);
    let result = tool_result(case, "find_definition", json!({"name": "open", "path": "m9"}));
    assert!(result.contains("m9/a.rs") && !result.contains("m1/a.rs"), "{result}");
}

#[test]
fn a_long_line_that_is_cut_can_be_read_alone() {
    let case = || Case::payment().beside("a.txt", &format!("a\n{}tail\n", "word ".repeat(200)));
    let cut = tool_result(case(), "read_file", json!({"path": "a.txt"}));
    assert!(!cut.contains("tail") && cut.contains("Read such a line alone"), "{cut}");
    let alone =
        tool_result(case(), "read_file", json!({"path": "a.txt", "start_line": 2, "end_line": 2}));
    assert!(alone.contains("tail") && !alone.contains("Read such a line alone"), "{alone}");
}

#[test]
fn an_added_file_is_said_to_have_no_earlier_text() {
    let case = Case::new().add("a.rs", "a();\n");
    let result = tool_result(case, "read_file", json!({"path": "a.rs", "before": true}));
    assert!(result.starts_with("Error: the change adds that file"), "{result}");
}

#[test]
fn a_read_leaves_out_the_lines_that_the_prompt_has() {
    let case = shop().add("src/new.rs", &lines("new", 30));
    let case = looping(case, |count| read("src/new.rs", if count == 0 { 3 } else { 25 }));
    case.run();
    let results = last_results(&case);
    let has = |result: usize, line: usize| results[result].contains(&format!("\n{line}|"));
    assert!(has(0, 3) && !has(0, 4) && !has(0, 29) && has(0, 30), "{}", results[0]);
    assert!(results[0].contains("these lines are in the prompt"));
    assert!((25..=30).all(|line| has(1, line)), "a short range is whole: {}", results[1]);
}

#[test]
fn the_verifier_gets_the_searches_for_what_a_finding_names() {
    let search = |text| ("search", json!({"text": text}).to_string());
    let case = shop().on(Stage::Review, move |request| {
        if !request.turns.is_empty() {
            let claim = finding(json!({"body": "Nothing calls `debit` with the tax."}));
            return ends(Finish::Complete, &answer([claim]));
        }
        let mut reply = calls([search("debit("), search("long_4999"), search("() {")]).unwrap();
        reply.lookup.as_mut().unwrap().text = "I suspect the bank.".into();
        Ok(reply)
    });
    case.run();
    let prompt = &case.asked(Stage::Verify)[0].user;
    assert!(prompt.contains("2|pub fn debit(cents: u64) {"), "{prompt}");
    assert!(!prompt.contains("long_4999") && !prompt.contains("I suspect"));
    assert!(!prompt.contains("\"() {\""), "{prompt}");
}
