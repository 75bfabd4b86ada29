//! Types the deploy steps of the docs into a shell, as they stand there.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use nitless_tests::aws::MiniStack;
use nitless_tests::cli::Nitless;
use nitless_tests::model::{KEY, MODEL};
use nitless_tests::operator::{ON_TERMINAL, Process, create_and_install, pass_probes};
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::workspace;
use tempfile::TempDir;

/// The lines of the first block of shell below a heading.
fn steps(page: &str, heading: &str) -> Vec<String> {
    let page = fs::read_to_string(workspace::root().join(page)).expect("a page");
    let section = page.split_once(heading).expect("the heading").1;
    let block = section.split_once("```sh\n").and_then(|(_, rest)| rest.split_once("```"));
    block.expect("a block of shell").0.lines().map(Into::into).collect()
}

/// The variables of a shell that finds the toolchain, though its home folder is new.
fn toolchain() -> Vec<(&'static str, OsString)> {
    let home = env::home_dir().expect("a home folder");
    let place = |name, usual| (name, env::var_os(name).unwrap_or_else(|| home.join(usual).into()));
    vec![
        place("CARGO_HOME", ".cargo"),
        place("RUSTUP_HOME", ".rustup"),
        place("XDG_CACHE_HOME", ".cache"),
    ]
}

/// Follows some steps in a new account, opens a pull request, and expects its review.
async fn follow(steps: &[String], folder: &Path, variables: Vec<(&str, OsString)>) {
    let (shop, account) = (Shop::open(), MiniStack::start().await);
    shop.github.change_app(|app| app.exists = false);
    pass_probes(&shop.model);
    let [python, script @ ..] = ON_TERMINAL;
    let credentials = account.operator().into_iter().filter(|(name, _)| !name.ends_with("REGION"));
    let user = Nitless::default().program(python).in_folder(folder).env("BROWSER", "true");
    let user = user.envs(credentials).envs(variables);

    let (exports, commands): (Vec<_>, Vec<_>) =
        steps.iter().map(String::as_str).partition(|step| step.starts_with("export "));
    for command in &commands {
        let lines = [&exports[..], &[command]].concat().join("\n");
        let mut process =
            Process::start(user.command(&[&script[..], &["sh", "-ec", &lines]].concat()));
        if command.contains("nitless setup") {
            answer(&mut process, &shop).await;
        }
        let (status, output) = process.end().await;
        assert_eq!(status, 0, "{command}\n{output}");
    }
    assert!(commands.last().is_some_and(|last| last.contains("nitless doctor")), "{commands:?}");

    assert_eq!(shop.github.deliver(shop.pull.webhook("opened"), &account.client()).await, 202);
    assert_eq!(shop.concluded().await, REVIEWED);
}

async fn answer(process: &mut Process, shop: &Shop) {
    for (question, keys) in [
        ("The model's provider", "k"),
        ("The base URL of its API", shop.model.url()),
        ("The model's name", MODEL),
        ("Its API key", KEY),
        ("may it approve", ""),
        ("May it resolve", ""),
        ("Switch on the dashboard", ""),
        ("GitHub's API", &shop.github.api_url()),
        ("The organisation", "acme"),
    ] {
        process.answer(question, &format!("{keys}\n")).await;
    }
    create_and_install(&process.page().await).await;
}

#[tokio::test]
#[ignore = "needs `make test-release`"]
async fn the_readmes_steps_lead_from_an_empty_account_to_a_review() {
    follow(&steps("README.md", "## Review every pull request"), workspace::root(), toolchain())
        .await;
}

#[tokio::test]
#[ignore = "needs `make test-release`"]
async fn the_archives_lead_from_an_empty_account_to_a_review_without_rust() {
    let elsewhere = TempDir::new().unwrap();
    let cli = super::unpack(|name| !name.contains("lambda"), elsewhere.path());
    let stack = super::unpack(|name| name.contains("lambda-x86_64"), elsewhere.path());
    let folders = [cli, workspace::root().join(".tools/bin")].into_iter();
    let usual = env::var_os("PATH").unwrap();
    let path = folders.chain(env::split_paths(&usual).filter(|it| !it.join("cargo").exists()));
    let variables = vec![("PATH", env::join_paths(path).unwrap())];
    follow(&steps("docs/getting-started.md", "### From a release"), &stack, variables).await;
}
