//! `--estimate` and `--explain` without a model, and the preview of rules that are not merged.

use nitless_tests::model::{Ollama, Quirks};
use serde_json::Value;

use super::*;

const FILE: &str = ".github/nitless.yml";
const DOWN: (&str, &str) = ("AI_BASE_URL", "http://127.0.0.1:1/v1");
const PREVIEW: [&str; 2] = ["--explain", "--preview-rules"];

/// The JSON that a flag prints for a user who has only these settings.
async fn printed(project: &Project, flag: &str, settings: &[(&str, &str)]) -> Value {
    let user = Nitless::default().in_folder(project.repo.path()).envs(settings.iter().copied());
    let run = user.run(&["review", flag, "--format=json"]).await;
    assert_eq!(run.status, 0, "{run:#?}");
    serde_json::from_str(&run.stdout).expect("JSON")
}

#[tokio::test]
async fn a_preview_without_a_usable_model_says_what_it_assumes() {
    let project = Project::with_bug();
    let azure = ("AI_PROVIDER", "azure");
    let ollama = [
        DOWN,
        ("AI_PROVIDER", "ollama"),
        ("AI_MODEL", "small"),
        ("AI_MODELS", "{small: {context-tokens: 32768}}"),
    ];
    let unknown = "This assumes an unknown model, with prompts of up to 35827 tokens.";
    for (settings, cause, assumption) in [
        (&[][..], "No model provider is set up.", unknown),
        (&[azure], "you must set AI_BASE_URL", unknown),
        (&[DOWN], "cannot reach the model's server", unknown),
        (
            &[DOWN, ("AI_PROVIDER", "bedrock"), ("AI_MODEL", "m")],
            "you must set AI_REGION",
            "This assumes m,",
        ),
        (&ollama, "Ollama did not report", "assumes the context-tokens in AI_MODELS"),
    ] {
        let estimate = printed(&project, "--estimate", settings).await;
        let explanation = printed(&project, "--explain", settings).await;
        assert_eq!(estimate["batches"], 1, "{estimate}");
        assert_contains(&explanation["prompts"][0]["user"].to_string(), "price - fee");
        for notes in [&estimate["notes"], &explanation["notes"]] {
            assert_contains(&notes.to_string(), cause);
            assert_contains(&notes.to_string(), assumption);
        }
    }
}

#[tokio::test]
async fn the_name_of_a_known_model_is_enough_for_a_cost() {
    let settings = [("AI_MODEL", "claude-sonnet-5-6")];
    let estimate = printed(&Project::with_bug(), "--estimate", &settings).await;
    assert!(estimate["likely_cost_usd"].as_f64().unwrap() > 0.0);
    assert_contains(&estimate["notes"].to_string(), "at the list prices of anthropic");
}

#[tokio::test]
async fn a_preview_assumes_nothing_that_the_server_can_tell() {
    let mut project = Project::with_bug();
    let ollama = Some(Ollama::default());
    project.model =
        ScriptedModel::start_with(Quirks { ollama, window: 32_768, ..Quirks::default() });
    let user = project.other_user().envs([("AI_PROVIDER", "ollama"), ("AI_MODEL", "")]);
    let output = user.run(&["review", "--estimate"]).await.stdout;
    assert_contains(&output, "Model:    scripted-model");
    assert_lacks(&output, "assumes");
}

#[tokio::test]
async fn a_preview_refuses_a_wrong_model_setting() {
    let project = Project::with_bug().env("AI_BASE_URL", "").env("AI_PROVIDER", "nobody");
    assert_contains(project.review(&["--estimate"]).await.refusal(), "`nobody` is not one of");
}

/// A project whose change adds a rule, and excludes the file with the bug.
fn with_new_rules() -> Project {
    let project =
        Project::with(&[("src/pay.rs", PAY), (FILE, "review: {instructions: Old rule.}\n")]);
    project.repo.write(FILE, "review: {instructions: New rule., ignored-files: [src/pay.rs]}\n");
    project.repo.write("src/pay.rs", PAY.replace('+', "-"));
    project
}

#[tokio::test]
async fn rules_are_previewed_from_the_version_under_review() {
    let project = with_new_rules();
    project.repo.commit("Ignore the payments");
    project.repo.write(FILE, "review: {ignored-files: [src/]}\n");
    for (version, glob) in [(&[][..], "`src/`"), (&["--head=HEAD"], "`src/pay.rs`")] {
        let output = project.review(&[&PREVIEW, version].concat()).await.stdout;
        assert_contains(&output, &format!("src/pay.rs (ignored: matches {glob}"));
        assert_contains(&output, "This preview uses the rules from this change.");
    }
}

#[tokio::test]
async fn a_previewed_rule_replaces_the_merged_one_in_the_prompt() {
    let project = with_new_rules().env("REVIEW_IGNORED_FILES", FILE);
    project.repo.write("src/cart.rs", numbered("item", 3));
    for (flags, used, unused) in
        [(&["--explain"][..], "Old rule.", "New rule."), (&PREVIEW, "New rule.", "Old rule.")]
    {
        let output = project.review(flags).await.stdout;
        assert_contains(&output, used);
        assert_lacks(&output, unused);
    }
}

#[tokio::test]
async fn no_review_can_be_given_the_rules_of_the_change() {
    let project = with_new_rules();
    for flags in [&[][..], &["--apply"], &["--estimate"], &["--pr=x", "--post"]] {
        let run = project.review(&[&["--preview-rules"], flags].concat()).await;
        assert_contains(run.refusal(), "--preview-rules");
    }
    assert!(project.model.calls().is_empty());
}

#[tokio::test]
async fn previewed_rules_do_not_become_the_last_valid_copy() {
    let project = with_new_rules();
    project.repo.commit("Ignore the payments");
    project.review(&PREVIEW).await;

    project.repo.git(&["switch", "--quiet", "main"]);
    project.repo.write(FILE, "review: [\n").commit("Break the file");
    project.repo.git(&["switch", "--quiet", "change"]);
    assert_contains(&project.statuses(&[]).await.concat(), "src/pay.rs reviewed");
}

#[tokio::test]
async fn a_preview_of_an_invalid_repository_file_says_that_a_review_would_fail() {
    let project = with_new_rules();
    project.repo.write(FILE, "review: [\n");
    assert_contains(&project.review(&PREVIEW).await.stdout, "A review would fail");
}

#[tokio::test]
async fn explain_offers_the_preview_only_if_the_change_edits_rules() {
    let files = [
        ("src/pay.rs", PAY),
        (FILE, "rules: {files: [docs/style.md]}\n"),
        ("docs/style.md", "Cents only.\n"),
        (".claude/rules/old.md", "No floats.\n"),
    ];
    for (path, text, is_offered) in [
        (FILE, Some("{}\n"), true),
        ("docs/style.md", Some("Euros only.\n"), true),
        ("src/AGENTS.md", Some("Be brief.\n"), true),
        (".claude/rules/old.md", None, true),
        ("docs/other.md", Some("Not a rule.\n"), false),
    ] {
        let project = Project::with(&files);
        project.repo.write("src/pay.rs", PAY.replace('+', "-"));
        match text {
            Some(text) => project.repo.write(path, text),
            None => project.repo.remove(path),
        };
        let output = project.review(&["--explain"]).await.stdout;
        let offer = output.lines().find(|line| line.contains("add --preview-rules"));
        let names_only_it = offer.map(|line| line.contains(&format!("edits rules ({path})")));
        assert_eq!(names_only_it, is_offered.then_some(true), "{path}: {offer:?}");
    }
}
