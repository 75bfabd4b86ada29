//! What each format prints.

use std::fs;

use cargo_metadata::MetadataCommand;
use nitless_tests::workspace;
use serde_json::Value;

use super::*;

/// A review with a finding of every kind, a rejected candidate and files that were not read.
fn eventful() -> Desk {
    let guard = "fn open(user: &User) {\n    check(user);\n    unlock();\n}\n";
    let desk = Desk::with(&[("src/pay.rs", PAY), ("src/my door.rs", guard)]);
    desk.repo.write(
        "src/pay.rs",
        PAY.replace('+', "-").replace("    sum\n", "    dbg!(sum);\n    sum\n"),
    );
    desk.repo.write("src/my door.rs", guard.replace("    check(user);\n", ""));
    desk.repo.write("Cargo.lock", "locked\n").write("logo.png", b"\0").commit("Charge the fee");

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
    desk.finds(findings);
    desk.model.script(Stage::Verify, |call| {
        let titles = ["is subtracted", "can unlock", "Prints {", "Refunds twice", "Nobody calls"];
        let mut asked: Vec<_> =
            titles.iter().filter_map(|it| call.user.find(it).zip(Some(it))).collect();
        asked.sort_unstable();
        let verdict = |title: &str| if title == "Nobody calls" { "rejected" } else { "confirmed" };
        Reply::verdicts(asked.into_iter().map(|(_, title)| verdict(title))).usage(500, 0, 50)
    });
    desk
}

async fn printed(desk: &Desk, format: &str) -> String {
    let run = desk.review(&["--head", "HEAD", "--format", format]).await;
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
    assert_snapshot("text", &printed(&eventful(), "text").await);
}

#[tokio::test]
async fn text_says_why_a_review_failed() {
    let desk = Desk::with_bug();
    desk.model.always(Stage::Review, Reply::spend_limit());
    let output =
        desk.review(&[]).await.stdout.replace(desk.model.url().trim_end_matches("/v1"), "[model]");
    assert_snapshot("text_failed", &output);
}

#[tokio::test]
async fn json_is_the_whole_report() {
    assert_snapshot("json", &printed(&eventful(), "json").await);
}

#[tokio::test]
async fn markdown_has_every_finding_without_markers() {
    let markdown = printed(&eventful(), "markdown").await;
    for words in ["The fee is subtracted", "let sum = price + fee;", "Refunds twice", "logo.png"] {
        assert_says(&markdown, words);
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
    let output = printed(&eventful(), "sarif").await;
    let mut log = validated(&output);
    assert_snapshot("sarif", &output.replace(env!("CARGO_PKG_VERSION"), "[version]"));
    log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"] =
        0.into();
    assert!(!validator.is_valid(&log));

    let desk = Desk::with_bug();
    for (reply, successful) in [(Reply::outage(), false), (Reply::clean(), true)] {
        desk.model.always(Stage::Review, reply);
        let log = validated(&desk.review(&["--format", "sarif"]).await.stdout);
        assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], successful);
    }
}

#[tokio::test]
async fn control_characters_never_reach_the_terminal() {
    const CLEAR: &str = "\x1b[2J\x07\u{9b}";
    let desk = Desk::with_bug();
    let line = format!("let hidden = 1; // {CLEAR}");
    desk.repo.write("src/new.rs", format!("{line}\n")).write(&format!("{CLEAR}.png"), b"\0");
    desk.finds([finding("src/new.rs", 1, &line).title(CLEAR).body(CLEAR).replacement(CLEAR)]);
    let runs = [
        desk.review(&[]).await,
        desk.review(&["--format", "markdown"]).await,
        desk.review(&["--estimate"]).await,
        desk.review(&["--base", CLEAR]).await,
    ];
    assert_says(&runs[0].stdout, "let hidden = 1; // <U+001B>[2J");
    for Run { stdout, stderr, .. } in runs {
        let output = stdout + &stderr;
        assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output:?}");
    }
}

#[tokio::test]
async fn colour_follows_the_environment_variables() {
    let desk = Desk::with_bug().env("CLICOLOR_FORCE", "1");
    assert_says(&desk.review(&[]).await.stdout, "\x1b[");
    assert_lacks(&desk.env("NO_COLOR", "1").review(&[]).await.stdout, "\x1b");
}
