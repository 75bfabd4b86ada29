//! `--explain`, `--evidence`, and specialists with their own model and time.

use nitless_engine::Outcome;
use nitless_tests::model::{Gate, MODEL, Quirks, Reply, ScriptedModel, Stage};
use serde_json::Value;

use super::{PAY, Project, assert_contains, bug};

const FILE: &str = ".github/nitless.yml";

fn project(file: &str) -> Project {
    let caller = "fn bill() -> u32 {\n    crate::pay::total(1, 2)\n}\n";
    let project = Project::with(&[
        ("src/pay.rs", PAY),
        ("src/bill.rs", caller),
        ("src/AGENTS.md", "Cents only."),
        (FILE, file),
    ]);
    project
        .repo
        .write("src/pay.rs", PAY.replace('+', "-"))
        .write("notes.txt", "A note.\n")
        .write("Cargo.lock", "a\n");
    project
}

#[tokio::test]
async fn explain_shows_the_exact_prompts_without_sending_them() {
    let project = project(
        "review: {path-strictness: [{path: src/, strictness: strict}]}\nreviewers: [{persona: security, paths: src/}]",
    );
    let text = project.review(&["--explain"]).await.stdout;
    insta::assert_snapshot!(text.split("========").next().unwrap());
    let explained: Value =
        serde_json::from_str(&project.review(&["--explain", "--format", "json"]).await.stdout)
            .unwrap();
    assert_eq!(project.model.calls_to(Stage::Review).len(), 0);

    project.review(&[]).await;
    let (sent, prompts) =
        (project.model.calls_to(Stage::Review), explained["prompts"].as_array().unwrap());
    assert_eq!((sent.len(), prompts.len()), (2, 2));
    for prompt in prompts {
        assert!(
            sent.iter().any(|call| prompt["user"] == call.user && prompt["system"] == call.system)
        );
    }
}

/// Also checks that unreadable evidence is refused with the cause.
#[tokio::test]
async fn evidence_is_read_from_a_file_or_a_folder() {
    let project = project("");
    project
        .repo
        .write(".git/info/exclude", "out/\n")
        .write("out/lcov.info", "SF:src/pay.rs\nDA:2,0\n")
        .write("out/logo.png", [0_u8, 255]);
    project
        .repo
        .write("out/a/intent.md", "Fees are added.")
        .write("out/a/cut.xml", "<testsuite><testcase>");
    project.review(&["--evidence", "out", "--evidence", "plan=out/a/intent.md"]).await;
    assert_contains(&project.prompt(), "No test ran these added lines: 2");
    assert_contains(&project.prompt(), "=== plan\nFees are added.");
    project
        .repo
        .write("out/b/lint.txt", "<stdin>:1: no module\nsrc/pay.rs:2: unused fee\n")
        .write("out/b/junit.xml", "<testsuite><testcase>")
        .write("out/a/wide.txt", b"a\0b\0")
        .write("out/a/eslint.txt", "[\r\n  {\"filePath\": \"a.js\"}\r\n]");
    assert_contains(
        &project.report(&["--evidence", "out/b"]).await.notes.concat(),
        "junit.xml` was not read",
    );
    assert_contains(&project.prompt(), "unused fee");
    for (flag, cause) in [
        ("lint=out/a/wide.txt", "not UTF-8"),
        ("lint=out/a/eslint.txt", "not in a format"),
        ("out/a/cut.xml", "its XML is incomplete"),
        ("out/a/intent.md", "give its `kind`"),
        ("nowhere", "No such file"),
        ("plna=out/lcov.info", "`plna` is not one of"),
    ] {
        assert_contains(project.review(&["--evidence", flag]).await.refusal(), cause);
    }
}

#[tokio::test]
async fn a_specialist_gets_only_a_model_that_the_operator_has_listed() {
    let mut project = project(
        "reviewers: [{persona: security, model: large}, {persona: architect, model: dearest}]",
    );
    project.model = ScriptedModel::start_with(Quirks {
        models: &[MODEL, "large", "dearest"],
        ..Quirks::default()
    });
    project.model.always(Stage::Review, Reply::clean());
    project.user = project.other_user().env("AI_SPECIALIST_MODELS", "large");
    let report = project.report(&[]).await;
    for call in project.model.calls_to(Stage::Review) {
        assert_eq!(
            call.parameters["model"],
            if call.user.contains("brief: security") { "large" } else { MODEL }
        );
    }
    assert_eq!(report.reviewers, ["general", "security", "architect"]);
    assert_contains(&report.admin_notes.concat(), "add `dearest` to `AI_SPECIALIST_MODELS`");
}

#[tokio::test]
async fn a_specialist_that_runs_out_of_time_makes_the_review_partial() {
    let (project, gate) =
        (project("reviewers: [{persona: security, timeout: 1s}]"), Gate::default());
    project.model.script(Stage::Review, move |call| {
        if call.user.contains("brief: security") {
            Reply::clean().behind(&gate)
        } else {
            Reply::clean()
        }
    });
    let report = project.report(&[]).await;
    assert_eq!(report.outcome, Outcome::Partial);
    assert_contains(
        &report.cause.unwrap(),
        "The reviewer `security` did not read all of `notes.txt`, `src/pay.rs`: it did not finish in 1 s",
    );
}

#[tokio::test]
async fn the_examples_of_the_migration_page_take_effect() {
    let page = std::fs::read_to_string(nitless_tests::workspace::root().join("docs/migrating.md"))
        .unwrap();
    let files = page.split("```yaml\n").skip(1).filter_map(|it| it.split("```").next());
    let expected: [(&[&str], &[&str]); 3] = [
        (&["Amounts are whole cents", "The artifact `coverage-report`"], &["generated text"]),
        (
            &[
                "hardest at security",
                "Be blunt",
                "River rule.",
                "`pack:typescript`",
                "[REDACTED_MYAPP_KEY]",
            ],
            &["generated text", "vault text"],
        ),
        (
            &[
                "Convention.",
                "Mapped.",
                "brief: security",
                "brief: trading",
                "Slow loops.",
                "`acme/go-patterns`",
            ],
            &[],
        ),
    ];
    assert_eq!(files.clone().count(), expected.len());
    for (file, (shown, hidden)) in files.zip(expected) {
        let project = Project::with(&[
            (FILE, file),
            (".river/rules.md", "River rule."),
            ("CONVENTIONS.md", "Convention."),
            (
                ".review-bot/doc-map.yml",
                "mappings:\n  - paths: ['payments/**']\n    docs: [design/pay.md]\n",
            ),
            ("design/pay.md", "Mapped."),
            (".review/personas/trading.yaml", "name: trading\nidentity: A trader.\n"),
            (".review/PERFORMANCE.md", "Slow loops."),
        ]);
        project.repo.write("payments/a.ts", format!("use('MYAPP_{}');\n", "A".repeat(32)));
        project
            .repo
            .write("docs/generated/a.txt", "generated text\n")
            .write("payments/a.vault", "vault text\n");
        let text = project.review(&["--explain"]).await.stdout;
        assert!(
            shown.iter().all(|it| text.contains(it)) && !hidden.iter().any(|it| text.contains(it)),
            "{text}"
        );
        assert_eq!(
            project.user.run(&["validate", "--base", "main"]).await.status,
            i32::from(file.contains("doc-map"))
        );
    }
}

#[tokio::test]
async fn a_local_review_follows_the_repositorys_thresholds() {
    for (key, findings, below) in [("min-risk", 0, 1), ("inline-min-risk", 1, 0)] {
        let project = Project::with(&[(FILE, &format!("review: {{{key}: critical}}"))]);
        project.repo.write("src/pay.rs", PAY.replace('+', "-"));
        project.finds([bug()]);
        let run = project.review(&["--format", "json"]).await;
        let report = run.report();
        assert_eq!(
            (run.status, report.findings.len(), report.below_min_risk),
            (0, findings, below)
        );
    }
}
