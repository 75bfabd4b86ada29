//! What each format prints.

use std::fs;

use cargo_metadata::MetadataCommand;
use nitless_tests::workspace;
use serde_json::Value;

use super::*;

/// A review with a finding of every kind, a rejected candidate and files that were not read.
fn with_every_kind_of_finding() -> Project {
    let guard = "fn open(user: &User) {\n    check(user);\n    unlock();\n}\n";
    let project = Project::with(&[("src/pay.rs", PAY), ("src/my door.rs", guard)]);
    project.repo.write(
        "src/pay.rs",
        PAY.replace('+', "-").replace("    sum\n", "    dbg!(sum);\n    sum\n"),
    );
    project.repo.write("src/my door.rs", guard.replace("    check(user);\n", ""));
    project.repo.write("Cargo.lock", "locked\n").write("logo.png", b"\0").commit("Charge the fee");

    let findings = [
        bug()
            .title("The fee is subtracted")
            .body("With a `fee` above `price`, the sum underflows.\nOtherwise it is too low.")
            .replacement("let sum = price + fee;")
            .also_at("src/my door.rs", "unlock();", "unlock(fee);"),
        finding("src/my door.rs", 2, "check(user);").title("Anybody can unlock").risk("medium"),
        finding("src/pay.rs", 3, "dbg!(sum);").title("Prints {sum}").risk("low").replacement(""),
        finding("src/pay.rs", 9, "refund();").title("Refunds twice").risk("medium"),
        finding("src/pay.rs", 1, "pub fn total(").title("Nobody calls this").risk("low"),
    ];
    project.finds(findings);
    project.model.script(Stage::Verify, |call| {
        let titles = ["is subtracted", "can unlock", "Prints {", "Refunds twice", "Nobody calls"];
        let mut asked: Vec<_> =
            titles.iter().filter_map(|it| call.user.find(it).zip(Some(it))).collect();
        asked.sort_unstable();
        let verdict = |title: &str| if title == "Nobody calls" { "rejected" } else { "confirmed" };
        Reply::verdicts(asked.into_iter().map(|(_, title)| verdict(title))).usage(500, 0, 50)
    });
    project
}

async fn printed(project: &Project, format: &str) -> String {
    let run = project.review(&["--head", "HEAD", "--format", format]).await;
    assert_eq!(run.status, 1, "{run:#?}");
    run.stdout
}

/// Compares output with its snapshot, without times and token counts. Those vary by run and by the prompts' wording.
fn assert_snapshot(name: &str, output: &str) {
    let filters = vec![
        (r"[\d.]+ ?m?s\b", "[time]"),
        (r"[\d,.]+k? (tokens|in|out)\b", "[count] $1"),
        (r#"(put_tokens": )\d+"#, "$1[count]"),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, {
        insta::assert_snapshot!(name, output);
    });
}

#[tokio::test]
async fn text_draws_findings_over_the_source() {
    assert_snapshot("text", &printed(&with_every_kind_of_finding(), "text").await);
}

#[tokio::test]
async fn text_labels_the_id_of_every_finding() {
    let project = with_every_kind_of_finding();
    let text = printed(&project, "text").await;
    let findings = project.report(&["--head", "HEAD"]).await.findings;
    assert_eq!(findings.len(), 4);
    for finding in findings {
        assert_contains(&text, &format!("id: {}", finding.id));
    }
}

#[tokio::test]
async fn text_says_why_a_review_failed() {
    let project = Project::with_bug();
    project.model.always(Stage::Review, Reply::spend_limit());
    let output = project
        .review(&[])
        .await
        .stdout
        .replace(project.model.url().trim_end_matches("/v1"), "[model]");
    assert_snapshot("text_failed", &output);
}

#[tokio::test]
async fn text_gives_one_cause_for_all_the_files_that_share_it() {
    let project = Project::with_bug();
    project.repo.write("src/cart.rs", numbered("item", 3)).write("Cargo.lock", "locked\n");
    project.model.always(Stage::Review, Reply::spend_limit());
    let output = project.review(&[]).await.stdout;
    let list = output.split("\n\n").find(|block| block.starts_with("Not read:")).unwrap();
    assert_eq!(list.matches("used up its quota").count(), 1, "{list}");
    assert_contains(list, "\n  2 files (failed: ");
    assert_contains(list, ")\n    src/cart.rs\n    src/pay.rs");
    assert_contains(list, "\n  Cargo.lock (ignored: ");
}

#[tokio::test]
async fn json_is_the_whole_report() {
    assert_snapshot("json", &printed(&with_every_kind_of_finding(), "json").await);
}

#[tokio::test]
async fn markdown_has_every_finding_without_markers() {
    let markdown = printed(&with_every_kind_of_finding(), "markdown").await;
    for phrase in ["The fee is subtracted", "let sum = price + fee;", "Refunds twice", "logo.png"] {
        assert_contains(&markdown, phrase);
    }
    assert_lacks(&markdown, "<!--");
}

fn sarif_validator() -> jsonschema::Validator {
    let metadata = MetadataCommand::new().current_dir(workspace::root()).exec();
    let packages = metadata.expect("cargo describes the workspace").packages;
    let carrier = packages.iter().find(|package| *package.name == "serde-sarif");
    let path = carrier.expect("a dependency").manifest_path.with_file_name("src/schema.json");
    // The schema's pattern for a language tag has a stray bracket, which a strict reader refuses.
    let schema = fs::read_to_string(path).expect("a schema").replace("{2}]?$", "{2}$");
    let schema = serde_json::from_str(&schema).expect("JSON");
    jsonschema::options().should_validate_formats(true).build(&schema).expect("a valid schema")
}

#[tokio::test]
async fn sarif_follows_the_official_schema() {
    let validator = sarif_validator();
    let validated = |output: &str| {
        let log: Value = serde_json::from_str(output).unwrap();
        validator.validate(&log).unwrap();
        log
    };
    let output = printed(&with_every_kind_of_finding(), "sarif").await;
    let mut log = validated(&output);
    assert_snapshot("sarif", &output.replace(env!("CARGO_PKG_VERSION"), "[version]"));
    log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"] =
        0.into();
    assert!(!validator.is_valid(&log));

    let project = Project::with_bug();
    for (reply, successful) in [(Reply::outage(), false), (Reply::clean(), true)] {
        project.model.always(Stage::Review, reply);
        let log = validated(&project.review(&["--format", "sarif"]).await.stdout);
        assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], successful);
    }
}

#[tokio::test]
async fn control_characters_never_reach_the_terminal() {
    const CLEAR: &str = "\x1b[2J\x07\u{9b}";
    let project = Project::with_bug();
    let line = format!("let hidden = 1; // {CLEAR}");
    project.repo.write("src/new.rs", format!("{line}\n")).write(&format!("{CLEAR}.png"), b"\0");
    project.finds([finding("src/new.rs", 1, &line).title(CLEAR).body(CLEAR).replacement(CLEAR)]);
    let runs = [
        project.review(&[]).await,
        project.review(&["--format", "markdown"]).await,
        project.review(&["--estimate"]).await,
        project.review(&["--base", CLEAR]).await,
    ];
    assert_contains(&runs[0].stdout, "let hidden = 1; // <U+001B>[2J");
    for Run { stdout, stderr, .. } in runs {
        let output = stdout + &stderr;
        assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output:?}");
    }
}

#[tokio::test]
async fn colour_follows_the_environment_variables() {
    let project = Project::with_bug().env("CLICOLOR_FORCE", "1");
    assert_contains(&project.review(&[]).await.stdout, "\x1b[");
    assert_lacks(&project.env("NO_COLOR", "1").review(&[]).await.stdout, "\x1b");
}
