//! The prompts of the tasks, and the checks of their answers.

use nitless_core::Task;
use strum::VariantArray;

use super::*;
use crate::ledger::Past;
use crate::report::Outcome;
use crate::report::proposal::Proposal;

const TOTAL: &str = "    let total = order.net() - order.tax();";

impl Case {
    fn perform(&self, task: Task) -> Proposal {
        self.with_engine(|engine, change| {
            engine.perform(task, change, &Past::default()).now_or_never()
        })
    }

    fn proposes(self, task: Task, answer: Value) -> Proposal {
        self.says(Stage::Task(task), answer).perform(task)
    }

    fn in_parts() -> Self {
        let add = |case: Self, name| case.add(&format!("{name}.rs"), &lines(name, 150));
        ["a", "b", "c"].into_iter().fold(Self::new().budget(3_000), add)
    }
}

fn suggestion(path: &str, line: u32, quote: &str, replacement: &str) -> Value {
    json!({"path": path, "line": line, "quote": quote, "replacement": replacement, "title": "Edit"})
}

fn test_file(path: &str, import: &str, name: &str) -> Value {
    let tests = [json!({"name": name, "code": format!("    @Test void {name}() {{}}")})];
    json!({
        "path": path, "covers": "Paying.", "imports": ["package shop;", import],
        "opening": "class PayTest {", "tests": tests, "closing": "}",
    })
}

#[test]
fn each_task_takes_one_call_for_one_batch_and_its_prompt_reads_as_intended() {
    let answer = json!({"title": "T", "body": "B", "entry": "E", "suggestions": [], "files": []});
    for &task in Task::VARIANTS {
        let mut case = Case::payment()
            .beside(".github/pull_request_template.md", "## Why\n\n## Risk\n")
            .beside("CHANGELOG.md", "# Next\n\n* pay: Refunds work.\n")
            .beside("tests/pay.rs", "#[test]\nfn refunds() {}\n")
            .on_default_branch("AGENTS.md", "Every debit is authorised first.\n")
            .says(Stage::Task(task), answer.clone());
        case.change.background.commits = vec!["pay: Simplify charging".into()];
        let proposal = case.perform(task);
        assert_eq!((proposal.outcome, proposal.usage.calls), (Outcome::Reviewed, 1));
        let [Request { system, user, .. }] = case.asked(Stage::Task(task)).try_into().unwrap();
        insta::assert_snapshot!(
            task.to_string(),
            format!("{system}\n\n-------- user --------\n{user}")
        );
        assert_eq!(case.perform(task).usage.calls, 0, "the journal has it");
    }
}

#[test]
fn only_prose_keeps_a_call_of_the_cap_for_merging() {
    let answer = json!({"entry": "- A part.", "suggestions": []});
    for (task, read) in [(Task::Changelog, 2), (Task::Improve, 3)] {
        let proposal =
            Case::in_parts().set("REVIEW_MAX_AI_CALLS", "3").proposes(task, answer.clone());
        let files = proposal.files.iter().filter(|it| it.status == FileStatus::Reviewed);
        assert_eq!((files.count(), proposal.usage.calls), (read, 3));
    }
}

#[test]
fn drafts_that_cannot_be_merged_are_kept_and_said_to_be_parts() {
    let stage = Stage::Task(Task::Changelog);
    let case = Case::in_parts().on(stage, |request| match request.user.contains("# The drafts") {
        true => fails(ErrorKind::Transient, "overloaded"),
        false if request.user.contains("=== c.rs") => ends(Finish::Complete, r#"{"entry": null}"#),
        false => ends(Finish::Complete, r#"{"entry": "- A part."}"#),
    });
    let Proposal { outcome, text, cause, .. } = case.perform(Task::Changelog);
    assert_eq!((outcome, text.as_deref()), (Outcome::Partial, Some("- A part.\n\n- A part.")));
    assert!(cause.unwrap().ends_with("could not be merged: overloaded."));
    insta::assert_snapshot!("merging", case.asked(stage).pop().unwrap().user);
}

#[test]
fn a_suggestion_is_exact_parses_and_is_inline_only_inside_a_hunk() {
    let tail = format!("{}fn far() {{ a(); }}\nfn twice() {{}}\nfn twice() {{}}\n", "\n".repeat(9));
    let case = Case::new().edit(PAY, &format!("{PAY_BEFORE}{tail}"), &format!("{PAY_AFTER}{tail}"));
    let proposed = [
        suggestion(PAY, 2, TOTAL, "    let total = order.gross();"),
        suggestion(PAY, 2, TOTAL, "    let total = order.gross();"),
        suggestion(PAY, 2, TOTAL, "    let total = 0;"),
        suggestion(PAY, 1, "fn far() { a(); }", "fn far() {}"),
        suggestion(PAY, 3, "bank::debit(order.account, total)", "bank::debit(order.account, total"),
        suggestion(PAY, 1, "fn twice() {}", "fn once() {}"),
        suggestion(PAY, 2, "authorise(order)?;", "check(order)?;"),
        suggestion(
            PAY,
            4,
            "fn charge(order: &Order) -> Result<Receipt> {",
            &format!("// {}", github_token()),
        ),
        json!({"path": PAY}),
    ];
    let Proposal { suggestions, notes, .. } =
        case.proposes(Task::Improve, json!({"suggestions": proposed}));
    let kept: Vec<_> =
        suggestions.iter().map(|it| (it.line, it.inline, it.parsed, &*it.replacement)).collect();
    assert_eq!(
        kept,
        [(2, true, true, "    let total = order.gross();"), (14, false, true, "fn far() {}")]
    );
    insta::assert_snapshot!("left_out", notes.join("\n"));
}

#[test]
fn suggestions_beyond_the_repositorys_cap_on_comments_are_not_inline() {
    let proposed =
        [suggestion("a.py", 1, "a = 1", "a = 2"), suggestion("a.py", 2, "b = 1", "b = 2")];
    let case = Case::new().configured("review: {max-comments: 1}").add("a.py", "a = 1\nb = 1\n");
    let proposal = case.proposes(Task::Improve, json!({"suggestions": proposed}));
    assert_eq!(proposal.suggestions.iter().map(|it| it.inline).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_task_keeps_notes_for_the_admin_apart_from_those_that_are_posted() {
    let case = Case::payment().configured("review: {ignored-files: [typo/]}");
    let proposal = case.proposes(Task::Improve, json!({"suggestions": []}));
    assert_eq!(proposal.notes, [""; 0]);
    assert!(proposal.admin_notes.concat().contains("`typo/`"));
}

#[test]
fn documentation_changes_no_code_and_is_not_asked_for_where_that_cannot_be_checked() {
    let case = Case::new()
        .add("a.py", "def a(b):\n    pass\ndef c(d):\n    pass\n")
        .add("b.groovy", "def b() {}\n");
    let proposed = [
        suggestion("a.py", 1, "def a(b):", "def a(b):\n    \"\"\"Does nothing.\"\"\""),
        suggestion("a.py", 3, "def c(d):", "def c(d=1):\n    \"\"\"Nor does this.\"\"\""),
        suggestion("b.groovy", 1, "def b() {}", "// B.\ndef b() {}"),
    ];
    let case = case.says(Stage::Task(Task::AddDocs), json!({"suggestions": proposed}));
    let proposal = case.perform(Task::AddDocs);
    assert_eq!(proposal.suggestions.iter().map(|it| it.line).collect::<Vec<_>>(), [1]);
    assert!(proposal.notes[0].contains("it changes more than comments"), "{:?}", proposal.notes);
    assert_eq!(proposal.files[1].status, FileStatus::Skipped);
    assert!(!case.asked(Stage::Task(Task::AddDocs))[0].user.contains("def b()"));
}

#[test]
fn the_valid_tests_for_one_path_are_merged_into_one_file() {
    const PATH: &str = "src/test/PayTest.java";
    let mut files = vec![
        test_file(PATH, "import a.A;", "pays"),
        test_file(&format!("./{PATH}"), "import b.B;", "refunds"),
        test_file(PATH, "import a.A;", "pays"),
        test_file(PATH, "import c.C;", "does not parse"),
    ];
    let misplaced =
        ["../ATest.java", ".git/hooks/test.sh", "src/Main.java", "tests/a.yml", "/tmp/ATest.java"];
    files.extend(misplaced.map(|path| test_file(path, "", "pays")));
    let Proposal { tests, notes, .. } =
        Case::payment().proposes(Task::GenerateTests, json!({"files": files}));
    let [file] = tests.try_into().unwrap();
    assert!(file.is_new && file.parsed);
    assert_eq!(
        file.code,
        "package shop;\nimport a.A;\nimport b.B;\n\nclass PayTest {\n    @Test void pays() {}\n\n    @Test void refunds() {}\n}\n"
    );
    assert!(notes[0].contains("they have a syntax error"), "{notes:?}");
    assert_eq!(
        notes.iter().filter(|it| it.contains("is not a test file")).count(),
        misplaced.len()
    );
}

#[test]
fn two_classes_stay_apart_and_a_name_that_clashes_is_noted() {
    let file = |class: &str, body: &str| {
        let tests = [json!({"name": "test_a", "code": format!("    def test_a(self): {body}")})];
        json!({"path": "test_pay.py", "opening": format!("class {class}:"), "tests": tests})
    };
    let files = [file("A", "one()"), file("B", "two()"), file("A", "three()")];
    let Proposal { tests, notes, .. } =
        Case::payment().proposes(Task::GenerateTests, json!({"files": files}));
    assert_eq!(
        tests[0].code,
        "class A:\n    def test_a(self): one()\n\nclass B:\n    def test_a(self): two()\n"
    );
    assert_eq!(
        notes,
        ["Left out, because that name is already used: a second `test_a` in `test_pay.py`."]
    );
}

#[test]
fn a_change_with_no_file_for_a_task_is_answered_with_each_files_reason() {
    let proposal = Case::new().add("README.md", "Hello.\n").perform(Task::GenerateTests);
    assert!(proposal.is_an_answer() && proposal.usage.calls == 0);
    assert_eq!(proposal.files[0].reason.as_deref(), Some("not code"));
    assert_eq!(
        proposal.cause.unwrap(),
        "This change has no file of a kind that `generate-tests` works on."
    );
}

#[test]
fn an_answer_that_cannot_be_read_is_a_failure_and_not_an_empty_proposal() {
    for (task, answer) in [
        (Task::Describe, json!({"title": "T", "body": ""})),
        (Task::Changelog, json!({"entries": []})),
        (Task::Improve, json!({"suggestions": [{"path": PAY}]})),
        (Task::GenerateTests, json!({"files": [{"path": "tests/a.rs", "tests": []}]})),
    ] {
        let proposal = Case::payment().proposes(task, answer);
        assert_eq!((proposal.outcome, proposal.is_an_answer()), (Outcome::Failed, false), "{task}");
    }
}

#[test]
fn secrets_are_redacted_in_example_files_and_in_answers() {
    let token = github_token();
    let case = Case::payment()
        .beside("CHANGELOG.md", &format!("- Use {token}.\n"))
        .says(Stage::Task(Task::Changelog), json!({"entry": format!("- Drop {token}.")}));
    let text = case.perform(Task::Changelog).text.unwrap();
    assert!(case.disclosed().contains("- Use <REDACTED") && text.contains("<REDACTED"));
    assert!(!case.disclosed().contains(&token));
}
