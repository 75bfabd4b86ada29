//! Budgets, caps and the summary call.

use FileStatus::{Failed, Omitted, Reviewed};

use super::*;
use crate::report::{Outcome, Standing};

/// Three files that each need a batch of their own.
fn three_batches() -> Case {
    let case = Case::new().budget(3_000);
    ["a", "b", "c"]
        .iter()
        .fold(case, |case, name| case.add(&format!("{name}.rs"), &lines(name, 110)))
}

#[test]
fn several_batches_share_a_prefix_and_get_a_summary_call() {
    let case = three_batches().on_default_branch("AGENTS.md", "Money is in cents.");
    let report = case.run();
    assert_eq!((&*report.summary, report.usage.calls), ("The whole.", 4));
    let prefixes: Vec<_> = (case.asked(Stage::Review).into_iter())
        .map(|request| request.system + request.user.split("# The diff").next().unwrap())
        .collect();
    assert!(prefixes[0].contains("Money is in cents."));
    assert_eq!(prefixes, vec![prefixes[0].clone(); 3]);
}

#[test]
fn the_call_cap_counts_the_summary_and_names_what_it_left_out() {
    let report = three_batches().set("REVIEW_MAX_AI_CALLS", "3").run();
    assert_eq!(statuses(&report), [Reviewed, Reviewed, Omitted]);
    assert_eq!((report.outcome, report.usage.calls), (Outcome::Partial, 3));
    assert!(report.cause.unwrap().contains("REVIEW_MAX_AI_CALLS"));
}

#[test]
fn source_is_read_before_tests_and_docs() {
    let case = Case::new()
        .budget(3_000)
        .add("docs/a.md", &lines("doc", 170))
        .add("a/tests/b.rs", &lines("test", 170))
        .add("src/z.rs", &lines("z", 60));
    let report = case.set("REVIEW_MAX_AI_CALLS", "1").run();
    assert_eq!(statuses(&report), [Omitted, Omitted, Reviewed]);
}

#[test]
fn a_huge_file_is_cut_before_a_small_file_is_omitted() {
    let case = Case::new().budget(3_000).add("a.rs", &lines("a", 2_000)).add("b.rs", "fn b() {}\n");
    let report = case.set("REVIEW_MAX_AI_CALLS", "6").run();
    assert_eq!(statuses(&report), [Omitted, Reviewed]);
    let reason = report.files[0].reason.as_ref().unwrap();
    assert!(reason.starts_with("lines ") && reason.matches('-').count() == 1, "{reason}");
}

#[test]
fn an_overlong_line_that_did_not_change_costs_nothing() {
    let blob = "x;".repeat(70_000);
    let case = Case::new().edit("a.js", &format!("{blob}\na();\n"), &format!("{blob}\nb();\n"));
    assert_eq!(case.run().outcome, Outcome::Reviewed);
}

#[test]
fn a_budget_with_no_room_for_code_sends_nothing_and_says_so() {
    let report = Case::payment().budget(200).run();
    assert_eq!((report.outcome, report.usage.calls), (Outcome::Partial, 0));
    assert!(report.cause.unwrap().contains("REVIEW_MAX_INPUT_TOKENS"));
}

#[test]
fn the_token_ceiling_is_never_passed_and_keeps_what_was_paid_for() {
    let mut case = three_batches().set("REVIEW_MAX_TOKENS_PER_REVIEW", "7000");
    case.spend.input_tokens = 2_900;
    let report = case.run();
    assert_eq!(statuses(&report), [Reviewed, Reviewed, Omitted]);
    assert_eq!(report.usage.tokens(), 6_000);
    assert_eq!(report.summary, "2 of 3 changed files reviewed, with 0 findings.");
    assert!(report.cause.unwrap().contains("REVIEW_MAX_TOKENS_PER_REVIEW"));
}

#[test]
fn a_failed_summary_call_is_replaced_by_counts() {
    let report = three_batches()
        .finds([finding(json!({"path": "a.rs", "quote": "let a_2 = 2;"}))])
        .on(Stage::Summary, |_| fails(ErrorKind::Transient, "overloaded"))
        .run();
    assert_eq!(report.outcome, Outcome::Reviewed);
    assert_eq!(report.summary, "3 of 3 changed files reviewed, with 1 finding.");
    assert_eq!(report.notes.last().unwrap(), "The summary could not be written: overloaded.");
}

#[test]
fn only_the_failed_batch_of_a_partial_review_is_asked_again() {
    let case = three_batches().on(Stage::Review, |request| {
        if request.user.contains("b_1") {
            fails(ErrorKind::Transient, "overloaded")
        } else {
            ends(Finish::Complete, &answer([]))
        }
    });
    let report = case.run();
    assert_eq!(
        (report.outcome, statuses(&report)),
        (Outcome::Partial, vec![Reviewed, Failed, Reviewed])
    );
    let case = case.finds([]);
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    assert_eq!(case.asked(Stage::Review).len(), 4);
}

#[test]
fn a_change_over_the_line_cap_is_declined_with_its_count() {
    let case = || Case::payment().add("Cargo.lock", &lines("pin", 50));
    assert_eq!(case().set("REVIEW_MAX_CHANGED_LINES", "3").run().outcome, Outcome::Reviewed);
    let report = case().set("REVIEW_MAX_CHANGED_LINES", "2").run();
    assert_eq!((report.outcome, report.standing()), (Outcome::Declined, Standing::Incomplete));
    assert_eq!(report.usage.calls, 0);
    assert!(report.cause.unwrap().contains("3 changed lines"));
}

#[test]
fn an_estimate_predicts_the_calls_without_making_them() {
    let case = three_batches().set("REVIEW_MAX_AI_CALLS", "3");
    let estimate =
        case.with_engine(|engine, change| engine.estimate(change, &Past::default()).now_or_never());
    assert!(case.asked(Stage::Review).is_empty());
    let report = case.run();
    let with_tools = 5 + 2 * (8 + 3);
    assert_eq!((estimate.calls, estimate.max_calls), (report.usage.calls, with_tools));
    assert_eq!((estimate.files, estimate.max_cost_usd), (report.files, None));
}
