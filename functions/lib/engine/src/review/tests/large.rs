//! Large changes: what is read, in which batch, and what costs next to nothing.

use super::*;
use crate::report::{Outcome, Verdict};

impl Case {
    fn delete(mut self, path: &str, text: &str) -> Self {
        self = self.edit(path, text, "");
        self.head.0.remove(&path.into());
        self.change.files.last_mut().unwrap().kind = ChangeKind::Deleted;
        self
    }

    /// The diff of each review prompt.
    fn diffs(&self) -> Vec<String> {
        let diff = |it: &Request| it.user.split_once("# The diff\n").unwrap().1.to_owned();
        self.asked(Stage::Review).iter().map(diff).collect()
    }
}

fn function(name: &str, body: &str) -> String {
    format!("fn {name}() {{\n{body}}}\n")
}

fn indented(text: &str) -> String {
    text.lines().flat_map(|line| ["    ", line, "\n"]).collect()
}

fn many_files(count: usize) -> Case {
    (0..count).fold(Case::new().budget(6_000), |case, n| {
        case.add(&format!("src/part_{n:02}.rs"), &lines(&format!("part_{n}"), 100))
    })
}

#[test]
fn by_default_no_number_of_batches_is_too_many() {
    let case = many_files(20);
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    assert!(case.diffs().len() > 6);
}

#[test]
fn cached_input_counts_a_tenth_against_the_limit_on_tokens() {
    for (cached_input_tokens, outcome) in [(0, Outcome::Partial), (9_000, Outcome::Reviewed)] {
        let mut case = many_files(20).set("REVIEW_MAX_TOKENS_PER_REVIEW", "60000");
        case.spend = Spend { input_tokens: 9_000, cached_input_tokens, ..case.spend };
        assert_eq!(case.run().outcome, outcome);
    }
}

#[test]
fn a_limit_is_explained_once() {
    let report = many_files(20).set("REVIEW_MAX_AI_CALLS", "3").run();
    assert_eq!(json!(report).to_string().matches("REVIEW_MAX_AI_CALLS").count(), 1);
    assert!(report.cause.unwrap().contains("To review the remaining files, start another review"));
}

#[test]
fn a_review_that_reaches_its_limit_does_not_undo_what_earlier_ones_read() {
    let mut case = many_files(8).set("REVIEW_MAX_AI_CALLS", "4");
    case.past.request = Some(String::new());
    let outcomes: Vec<_> = (0..6).map(|_| case.round().outcome).collect();
    assert_eq!(outcomes[0], Outcome::Partial);
    let mut from_complete = outcomes.iter().skip_while(|it| **it == Outcome::Partial);
    assert!(from_complete.clone().count() > 1, "{outcomes:?}");
    assert!(from_complete.all(|it| *it == Outcome::Reviewed), "{outcomes:?}");
    assert!(case.round().notes.iter().any(|it| it.contains("the earlier review still apply")));
}

#[test]
fn a_call_is_read_again_when_a_push_removes_the_function_that_the_change_had_added() {
    let caller = function("bill", &format!("{}late_fee();\n", lines("step", 60)));
    let with_fees = |fees: &str| Case::new().add("a/fees.rs", fees).add("z/bill.rs", &caller);
    let mut first = with_fees("fn late_fee() {}\nfn tip() {}\n");
    first.round();
    let claim = finding(json!({"path": "z/bill.rs", "line": 62, "quote": "late_fee();"}));
    let mut second = with_fees("fn tip() {}\n").finds([claim]);
    second.past = first.past;
    assert_eq!(second.round().findings.len(), 1);
    let diff = &second.diffs()[0];
    assert!(diff.contains("moved or gone for: late_fee)") && !diff.contains("step_20 "));
}

/// The diff of the round after a push that turns the change `before` into `after`.
fn diff_of_push(mut before: Case, mut after: Case) -> String {
    before.round();
    after.past = before.past;
    after.round();
    after.diffs().concat()
}

#[test]
fn a_use_of_a_type_is_read_again_when_a_push_renames_the_type() {
    let with = |name: &str| {
        let user = Case::new().add("b.ts", "export const own: Fee = {};\n");
        user.add("a.ts", &format!("export interface {name} {{}}\n"))
    };
    assert!(diff_of_push(with("Fee"), with("Tip")).contains("own: Fee"));
}

#[test]
fn an_import_is_read_again_when_a_push_moves_its_file() {
    for (import, from, to) in [
        ("import './util/age';\n", "util/age.ts", "age.ts"),
        ("import './age';\n", "age/index.ts", "era/index.ts"),
        ("import \"shop/age\"\n", "age/a.go", "era/a.go"),
    ] {
        let with = |path| Case::new().add("user.ts", import).add(path, "run()\n");
        assert!(diff_of_push(with(from), with(to)).contains(import), "{from}");
    }
}

#[test]
fn a_call_that_looks_like_a_definition_is_read_again_when_its_function_goes() {
    let caller = || Case::new().add("a.ts", "withRetry(async () => {\n})\n");
    let before = caller().add("z.ts", "export function withRetry() {}\n");
    assert!(diff_of_push(before, caller()).contains("+1|withRetry("));
}

#[test]
fn a_deletion_is_read_again_when_a_push_removes_the_place_that_it_moved_to() {
    let deletion = || Case::new().edit("a.py", "import os\ndef levy(): pass\n", "import os\n");
    let moved = deletion().add("b.py", "def levy(): pass\n");
    assert!(diff_of_push(moved, deletion()).contains("-2|def levy()"));
}

#[test]
fn an_import_of_a_function_from_the_file_that_it_has_left_is_shown() {
    let case = Case::new()
        .edit("shop/a.py", "import os\ndef levy(): pass\n", "import os\n")
        .add("shop/b.py", "def levy(): pass\n")
        .beside("shop/stale.py", "from .a import levy\nlevy()\n")
        .beside("shop/right.py", "from .b import levy\nlevy()\n");
    case.run();
    let context = case.context(Stage::Review);
    assert!(context.contains("from .a import levy") && !context.contains("right.py"), "{context}");
}

#[test]
fn a_prompt_without_room_for_its_related_code_is_noted() {
    let notes = |budget| Case::payment().budget(budget).run().admin_notes.concat();
    assert!(notes(2_700).contains("less than half of its related code"));
    assert!(notes(2_700).contains("no room for tools"));
    assert_eq!(notes(35_000), "");
}

#[test]
fn files_that_use_each_others_names_share_a_batch() {
    let case = many_files(12).budget(9_000);
    let case = case.add("a/fees.rs", &function("late_fee", &lines("fee", 30)));
    let case = case.add("z/bill.rs", &function("bill", "late_fee();\n"));
    case.run();
    let diffs = case.diffs();
    assert!(diffs.len() > 2);
    assert!(diffs.iter().any(|it| it.contains("=== a/fees.rs") && it.contains("=== z/bill.rs")));
}

#[test]
fn a_new_file_is_read_before_deleted_ones() {
    let case = Case::new().budget(4_000).set("REVIEW_MAX_AI_CALLS", "1");
    let delete = |case: Case, n| case.delete(&format!("a/old_{n}.rs"), &lines("old", 15));
    let report = (0..30).fold(case, delete).add("z/new.rs", &lines("new", 50)).run();
    assert_eq!(report.outcome, Outcome::Partial);
    assert_eq!(statuses(&report).last(), Some(&FileStatus::Reviewed));
}

#[test]
fn a_deleted_file_is_shown_as_its_names_and_who_still_uses_it() {
    let old = format!("export function lateFee() {{\n{}}}\n", indented(&lines("step", 200)));
    let case = Case::new()
        .delete("src/late-fees.ts", &old)
        .beside("src/bill.ts", "import * as all from './late-fees'\n\nall.lateFee()\n")
        .beside("src/start.ts", "import start from './late-fees'\n")
        .beside("src/fine.ts", "import fees from './fees'\n")
        .beside("src/fees.ts", "export {}\n");
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    let diff = &case.diffs()[0];
    assert!(diff.contains("-1|export function lateFee() {") && !diff.contains("step_"), "{diff}");
    let context = case.context(Stage::Review);
    assert!(context.contains("--- src/bill.ts") && context.contains("--- src/start.ts"));
    assert!(!context.contains("src/fine.ts"), "{context}");
}

#[test]
fn of_moved_code_only_the_ends_and_the_edits_are_shown() {
    let code = function("pay", &lines("step", 100));
    let edited = code.replace("step_50 = 50", "step_50 = 51");
    let case =
        Case::new().edit("a.rs", &format!("use x;\n{code}"), "use x;\n").add("b.rs", &edited);
    case.run();
    let diff = &case.diffs()[0];
    for shown in ["+1|fn pay() {", "-52|let step_50 = 50;", "+51|let step_50 = 51;", "+102|}"] {
        assert!(diff.contains(shown), "{shown} in {diff}");
    }
    assert!(diff.contains("came unchanged from old line 5 of a.rs") && !diff.contains("step_20 "));
}

#[test]
fn what_moved_code_calls_in_its_new_place_is_shown() {
    let code = function("pay", &lines("step", 100).replace("step_50 = 50", "step_50 = levy()"));
    let case = Case::new()
        .edit("src/a.rs", &format!("use crate::tax::levy;\n{code}"), "use crate::tax::levy;\n")
        .add("src/b.rs", &format!("use crate::fees::*;\n{code}"))
        .beside("src/fees.rs", "pub fn levy() -> Fee {}\n");
    case.run();
    assert!(!case.diffs()[0].contains("levy()"));
    assert!(case.context(Stage::Review).contains("pub fn levy() -> Fee"));
}

#[test]
fn a_second_copy_of_moved_code_is_read() {
    let code = function("pay", &lines("step", 100));
    let case = Case::new().edit("a.rs", &format!("use x;\n{code}"), "use x;\n");
    let case = case.add("b.rs", &code).add("c.rs", &code);
    case.run();
    assert_eq!(case.diffs()[0].matches("step_20 ").count(), 1);
}

#[test]
fn a_change_of_line_ends_or_indentation_alone_costs_no_call() {
    let body = lines("step", 100);
    let code = function("pay", &body);
    let case = Case::new().edit("a.py", &"pay()\r\n".repeat(9), &"pay()\n".repeat(9)).edit(
        "b.rs",
        &code,
        &function("pay", &indented(&body)),
    );
    let report = case.run();
    assert_eq!(statuses(&report), [FileStatus::Skipped; 2]);
    assert_eq!(report.usage.calls, 0);
}

#[test]
fn a_file_whose_white_space_changed_does_not_prevent_an_approval() {
    let report = Case::payment().edit("a.py", "pay()\r\n", "pay()\n").run();
    assert_eq!(report.verdict, Verdict::Approve);
}

#[test]
fn an_edit_among_changed_line_ends_is_shown_alone_and_takes_a_comment() {
    let before = lines("step", 100).replace('\n', "\r\n");
    let after = lines("step", 100).replace("step_50 = 50", "step_50 = 51");
    let claim = finding(json!({"path": "a.rs", "line": 50, "quote": "let step_50 = 51;"}));
    let case = Case::new().edit("a.rs", &before, &after).finds([claim]);
    let report = case.run();
    assert_eq!((report.findings[0].line, report.findings[0].inline), (50, true));
    let diff = &case.diffs()[0];
    let shown = " 49|let step_49 = 49;\n-50|let step_50 = 50;\n+50|let step_50 = 51;\n 51|";
    assert!(diff.contains(shown) && !diff.contains("step_20 "), "{diff}");
}

#[test]
fn white_space_that_has_meaning_is_read() {
    for (path, before, after) in [
        ("a.py", "if x:\n    a()\nb()\n", "if x:\n    a()\n    b()\n"),
        ("a.yml", "a:\n  b: 1\nc: 2\n", "a:\n  b: 1\n  c: 2\n"),
        ("a.sh", "set -e\n", "set -e\r\n"),
        ("a.py", "#!/usr/bin/env python\n", "#!/usr/bin/env python\r\n"),
        ("Makefile", "a:\n\tb\n", "a:\n    b\n"),
        ("a.js", "let a = `\nb\n`\n", "let a = `\n  b\n`\n"),
        ("a.go", "package a\nvar a = `\nb\n`\n", "package a\nvar a = `\n\tb\n`\n"),
        ("a.php", "<?php\n$a = <<<X\nb\nX;\n", "<?php\n$a = <<<X\n  b\nX;\n"),
        ("a.php", "<?php\nnamespace A;\n", " <?php\nnamespace A;\n"),
        ("a.cs", "var a = @\"\nb\n\";\n", "var a = @\"\nb\r\n\";\n"),
        ("testdata/a.json", "{}\n", "{}\r\n"),
    ] {
        let report = Case::new().edit(path, before, after).run();
        assert_eq!(statuses(&report), [FileStatus::Reviewed], "{path}: {after:?}");
    }
}

#[test]
fn many_rule_files_are_sent_once_for_a_batch() {
    let add_rule = |case: Case, n| {
        let rule = format!("---\nglobs: src/**\n---\nRule number {n}: count in cents.\n");
        case.on_default_branch(&format!(".cursor/rules/rule-number-{n}.mdc"), &rule)
    };
    let case = (0..50).fold(Case::new(), add_rule);
    let case = (0..300).fold(case, |case, n| case.add(&format!("src/f{n}.rs"), "let a = 1;\n"));
    assert_eq!(case.run().outcome, Outcome::Reviewed);
    let [request] = &case.asked(Stage::Review)[..] else { panic!("more than one batch") };
    assert_eq!(request.user.matches("rule-number-7.mdc").count(), 1);
}

#[test]
fn a_finding_follows_its_code_past_thousands_of_new_lines() {
    let mut case = Case::payment().finds([finding(json!({}))]);
    case.round();
    let moved = lines("new", 3_000) + &PAY_AFTER.replace("total =", "sum =");
    let mut case = case.edit(PAY, PAY_BEFORE, &moved).finds([]);
    assert_eq!(case.round().findings[0].line, 3_002);
}

#[test]
fn a_fix_in_a_long_file_is_checked_for_its_syntax() {
    let functions = (0..100).map(|n| function(&format!("f{n}"), &format!("let a{n} = 1;\n")));
    let text = functions.collect::<Vec<_>>().concat();
    for (replacement, is_offered) in [("let a50 = 2;", true), ("let a50 = (2;", false)] {
        let claim = json!({"path": "a.rs", "quote": "let a50 = 1;", "replacement": replacement});
        let report = Case::new().add("a.rs", &text).finds([finding(claim)]).run();
        assert_eq!(report.findings[0].suggestion.is_some(), is_offered);
    }
}

#[test]
fn attribute_files_past_the_limit_on_patterns_are_refused() {
    let patterns = (0..4_500).map(|n| format!("f{n} linguist-generated\n")).collect::<Vec<_>>();
    let add =
        |case: Case, n| case.on_default_branch(&format!("d{n}/.gitattributes"), &patterns.concat());
    let notes = (0..6).fold(Case::payment(), add).run().admin_notes;
    assert!(notes[0].starts_with("`d5/.gitattributes` and the `.gitattributes` files after it"));
}

#[test]
fn an_edit_of_bytes_that_are_not_utf8_is_no_change_of_white_space() {
    let mut case = Case::new().edit("a.py", "a = 1\n", "a = 2\n");
    case.change.files[0].content = diff::between(b"a = '\xe9'\n", b"a = '\xe8'\n");
    assert_eq!(statuses(&case.run()), [FileStatus::Reviewed]);
}

#[test]
fn the_model_is_told_that_a_script_has_got_carriage_returns() {
    let case = Case::new().edit("a.sh", "set -e\n", "set -e\r\n");
    case.run();
    assert!(case.diffs()[0].contains("the file now has CRLF"));
}

#[test]
fn a_finding_stays_open_when_its_line_comes_to_count_as_unchanged() {
    let (first, second) = (lines("first", 40), lines("second", 20));
    let text = |first: &str, second: &str| function("a", first) + &function("b", second);
    let wrapped = format!("if x {{\n{}}}\n", indented(&first));
    let claim = finding(json!({"path": "a.rs", "quote": "let first_20 = 20;"}));
    let before = text(&first, &second);
    let mut case = Case::new().edit("a.rs", &before, &text(&wrapped, &second)).finds([claim]);
    case.round();
    let mut case = case.edit("a.rs", &before, &text(&wrapped, &indented(&second))).finds([]);
    assert_eq!(case.round().findings.len(), 1);
}

#[test]
fn a_line_that_is_lost_while_a_file_is_split_up_is_shown() {
    let (first, second) = (lines("first", 40), lines("second", 40));
    let old = format!("{first}    check_access();\n{second}");
    let case = Case::new().delete("a.rs", &old).add("b.rs", &first).add("c.rs", &second);
    case.run();
    assert!(case.diffs()[0].contains("-41|    check_access();"));
}

#[test]
fn a_finding_may_quote_a_deleted_line_that_the_prompt_left_out() {
    let claim = finding(json!({"path": "a.rs", "side": "old", "quote": "let step_50 = 50;"}));
    let old = function("pay", &indented(&lines("step", 100)));
    let case = Case::new().delete("a.rs", &old).finds([claim]);
    assert!(case.run().findings[0].inline);
    assert!(case.asked(Stage::Verify)[0].user.contains("51|    let step_50 = 50;"));
}

#[test]
fn a_suggestion_goes_when_its_lines_are_indented_anew() {
    let claim = finding(json!({"replacement": "let total = order.net() + order.tax();"}));
    let mut case = Case::payment().finds([claim]);
    assert!(case.round().findings[0].suggestion.is_some());
    let mut case = case.edit(PAY, PAY_BEFORE, &PAY_AFTER.replace("    ", "\t")).finds([]);
    assert_eq!(case.round().findings[0].suggestion, None);
}
