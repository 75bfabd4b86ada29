//! What a prompt holds from beyond the diff.

use nitless_core::tokens;

use super::*;

const ORDER: &str = "\
pub struct Order {
    cents: u64,
}

impl Order {
    /// Tax is negative for a refund.
    pub fn tax(&self) -> i64 {
        self.rate() * self.cents
    }

    pub fn unrelated(&self) {}
}
";

/// A change that calls `count` functions, each of so many lines and in a file of its own.
fn calling(count: usize, length: usize) -> Case {
    let calls = (0..count).map(|n| format!("    step_{n}();\n")).collect::<Vec<_>>().concat();
    let case =
        Case::new().edit("src/run.rs", "fn run() {\n}\n", &format!("fn run() {{\n{calls}}}\n"));
    (0..count).fold(case, |case, n| {
        case.beside(
            &format!("src/s{n}.rs"),
            &format!("fn step_{n}() {{\n{}}}\n", lines("x", length)),
        )
    })
}

fn context_of(case: &Case) -> String {
    case.run();
    case.context(Stage::Review)
}

#[test]
fn context_has_the_code_that_is_related_to_a_change() {
    let text = |display_name: &str, sign: &str| {
        let filler = "    audit();\n".repeat(9);
        format!(
            "fn charge({display_name}) {{\n{filler}    debit(order.net() {sign} order.tax());\n}}\n"
        )
    };
    let case = Case::new()
        .edit(PAY, &text("order: &Order", "+"), &text("order: &Order, at: Date", "-"))
        .beside("src/order.rs", ORDER)
        .beside(
            "src/web/checkout.rs",
            "use crate::pay::charge;\n\nfn submit() {\n    charge(&cart);\n}\n",
        )
        .beside("tests/pay_test.rs", "fn adds_tax() {\n    check(1);\n}\n")
        .beside("tools/tax.py", "def tax():\n    pass\n")
        .beside("src/other.rs", "// charge(order) is slow.\nfn other() { log(\"tax()\"); }\n");
    insta::assert_snapshot!(context_of(&case));
}

#[test]
fn of_several_definitions_the_one_that_the_file_names_is_taken() {
    let case = Case::new()
        .edit(
            "app/main.py",
            "from billing import rates\n",
            "from billing import rates\nrates.load()\n",
        )
        .beside("app/config.py", "def load():\n    return 'config'\n")
        .beside("billing/rates.py", "def load():\n    return 'rates'\n");
    assert_eq!(context_of(&case), "--- billing/rates.py\n1|def load():\n2|    return 'rates'");
}

#[test]
fn the_callers_of_a_function_in_a_deleted_file_are_shown() {
    let mut case = Case::new()
        .edit("lib/fees.rb", "def fee(x)\n  x\nend\n", "")
        .beside("app/cart.rb", "def total\n  fee(3)\nend\n");
    case.change.files[0].kind = ChangeKind::Deleted;
    case.head.0.remove(&"lib/fees.rb".into());
    assert!(context_of(&case).contains("2|  fee(3)"));
}

#[test]
fn a_language_with_no_grammar_is_searched_as_text() {
    let case = Case::new()
        .edit("A.groovy", "def main() {\n}\n", "def main() {\n    settle(1)\n}\n")
        .beside("B.groovy", "def settle(int cents) {\n    println(cents)\n}\n\ndef other() {}\n");
    assert_eq!(
        context_of(&case),
        "--- B.groovy\n1|def settle(int cents) {\n2|    println(cents)\n3|}"
    );
}

#[test]
fn every_signature_comes_before_any_body_and_the_budget_follows_the_diff() {
    for (count, least, most) in [(40, 1_700, 2_000), (600, 2_050, 3_000)] {
        let context = context_of(&calling(count, 15));
        assert!((least..=most).contains(&tokens::count(&context)), "{}", tokens::count(&context));
        assert_eq!(context.matches("|fn step_").count() == count, count == 40);
    }
}

#[test]
fn a_repository_can_set_the_budget_or_a_preset() {
    let under = |yaml: &str| {
        let case = calling(60, 15).on_default_branch(".github/nitless.yml", yaml);
        (case.run().notes, case.context(Stage::Review))
    };
    for (yaml, range) in [
        ("context: {reviewMode: Tiny}", 800..=1_024),
        ("context: {review-mode: medium}", 3_600..=4_000),
        ("context: {reviewMode: large, budget: {maxTokens: 300}}", 200..=300),
        ("context: {budget: {max-chars: 1024}}", 200..=600),
    ] {
        let (notes, context) = under(yaml);
        assert!(notes.is_empty() && range.contains(&tokens::count(&context)), "{yaml}: {notes:?}");
    }
    let (notes, context) = under("context:\n  budget: {maxTokens: 9}\n  reviewMode: huge\n");
    assert!(
        notes[0].contains("`max-tokens` must be from 256 to 64000") && notes[1].contains("tiny")
    );
    assert!(tokens::count(&context) > 1_700);
}

#[test]
fn a_section_can_be_capped() {
    let case = Case::payment().beside("src/cart.rs", "fn buy() {\n    charge(cart);\n}\n");
    assert!(context_of(&case).contains("charge(cart)"));
    let case = Case { requests: Mutex::default(), ..case }.on_default_branch(
        ".github/nitless.yml",
        "context: {budget: {perSectionCaps: {usages: 0}}}",
    );
    assert_eq!(context_of(&case), "");
}

#[test]
fn context_is_redacted_and_never_comes_from_an_excluded_file() {
    let body = |word: &str| format!("trait Order {{ fn tax() {{\n    {word}\n}} }}\n");
    let case = Case::payment()
        .on_default_branch(
            ".github/nitless.yml",
            "ignored-files: [src/a.rs]\nsecurity: {redact: {deny-files: [src/b.rs]}}",
        )
        .set("REVIEW_IGNORED_FILES", "src/c.rs")
        .beside("src/a.rs", &body("kept_out"))
        .beside("src/b.rs", &body("kept_out"))
        .beside("src/c.rs", &body("kept_out"))
        .beside("src/d.rs", &body(&format!("login(\"{}\")", github_token())));
    assert!(context_of(&case).contains("2|    login(\"<REDACTED:"));
    assert!(!case.disclosed().contains("kept_out") && !case.disclosed().contains(&github_token()));
}

#[test]
fn context_is_reduced_before_a_line_is_left_unread() {
    let case =
        || Case::new().add("a.rs", &lines("a", 450)).add("b.rs", &lines("b", 450)).budget(16_000);
    let (roomy, capped) = (case(), case().set("REVIEW_MAX_AI_CALLS", "1"));
    assert!(
        [&roomy, &capped].iter().all(|case| statuses(&case.run()) == [FileStatus::Reviewed; 2])
    );
    assert_eq!((roomy.asked(Stage::Review).len(), capped.asked(Stage::Review).len()), (2, 1));
}

#[test]
fn no_file_is_split_to_make_room_for_context() {
    let case = Case::new().add("a.rs", &lines("a", 900)).budget(16_000);
    assert_eq!(
        (statuses(&case.run()), case.asked(Stage::Review).len()),
        (vec![FileStatus::Reviewed], 1)
    );
}

#[test]
fn a_prompt_that_overflows_with_its_context_is_asked_without() {
    let case = calling(1, 1).on(Stage::Review, |request| {
        if request.user.contains("# Related code") {
            return fails(ErrorKind::ContextOverflow, "too long");
        }
        ends(Finish::Complete, &answer([]))
    });
    assert_eq!(
        (statuses(&case.run()), case.asked(Stage::Review).len()),
        (vec![FileStatus::Reviewed], 2)
    );
}

#[test]
fn a_finding_that_is_verified_in_a_later_round_gets_its_own_context() {
    let evidence = json!([{"path": "docs/tax.md", "line": 1, "quote": "Tax is added."}]);
    let case = Case::payment()
        .beside("src/order.rs", ORDER)
        .beside("src/refund.rs", "fn refund() {\n    pay_back();\n}\n")
        .beside("src/cart.rs", "fn buy() {\n    charge(cart);\n}\n")
        .beside("docs/tax.md", "Tax is added.\n")
        .finds([finding(json!({"body": "Then `refund` pays too much.", "evidence": evidence}))]);
    let mut case = case.says(Stage::Verify, json!({"verdicts": []}));
    case.round();
    assert!(!case.context(Stage::Review).contains("pay_back"));
    case.requests.lock().unwrap().clear();
    case.round();
    for line in ["self.rate() * self.cents", "pay_back();", "charge(cart);", "1|Tax is added."] {
        assert!(case.context(Stage::Verify).contains(line), "{line}");
    }
}

#[test]
fn context_can_be_switched_off() {
    assert_eq!(context_of(&calling(1, 1).set("REVIEW_CONTEXT_ENABLED", "false")), "");
}
