//! The script behind `make run`, for a user whose settings name a model.

use std::fs;

use nitless_tests::cli::{Nitless, Run};
use nitless_tests::git::Repo;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};
use nitless_tests::workspace;

const COUPON_BUG: &str = "    return amount - amount * percent_off";

/// A model that finds the bug in the sample's coupon.
fn model() -> ScriptedModel {
    let model = ScriptedModel::start();
    let bug = finding("shop/cart.py", 20, COUPON_BUG).title("The total is negative");
    model.always(Stage::Review, Reply::review([bug]));
    model.always(Stage::Verify, Reply::confirm(1));
    model
}

async fn make_run(user: Nitless, options: &[&str]) -> Run {
    let nitless = format!("--nitless={}", workspace::binary("nitless").display());
    let script = workspace::root().join("infra/run.py").display().to_string();
    let python = workspace::tool("uv/bin/python");
    let args = [&[&*script, &nitless, "--sample=sample"], options].concat();
    user.program(python).run(&args).await
}

fn settings_file(model: &ScriptedModel) -> String {
    model.env().iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_found_the_bug(run: &Run) {
    assert_eq!(run.status, 0, "{run:#?}");
    assert!(run.stdout.contains("The total is negative"), "{run:#?}");
}

#[tokio::test]
async fn reviewing_the_sample_succeeds_despite_its_blocking_finding() {
    let model = model();
    assert_found_the_bug(&make_run(Nitless::default().envs(model.env()), &[]).await);
    let prompt = &model.calls_to(Stage::Review)[0].user;
    assert!(prompt.contains(COUPON_BUG) && prompt.contains("LIKE '%{text}%'"), "{prompt}");
}

#[tokio::test]
async fn the_model_may_be_named_in_an_env_file() {
    let (model, user) = (model(), Nitless::default());
    fs::write(user.home().join("my.env"), settings_file(&model)).unwrap();
    assert_found_the_bug(&make_run(user, &["--env-file=my.env"]).await);
}

#[tokio::test]
async fn the_model_may_be_named_in_the_users_own_settings() {
    let (model, user) = (model(), Nitless::default());
    let folder = user.home().join(".config/nitless");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("settings.env"), settings_file(&model)).unwrap();
    assert_found_the_bug(&make_run(user, &[]).await);
}

#[tokio::test]
async fn the_options_can_choose_another_change() {
    let repo = Repo::branched_from(&[]);
    let base = repo.write("earlier.py", "earlier = 1\n").commit("Earlier");
    repo.write("later.py", "later = 2\n").commit("Later");
    let model = ScriptedModel::start();
    model.once(Stage::Review, Reply::clean());

    let options = ["--repo", repo.path().to_str().unwrap(), "--base", &base];
    let run = make_run(Nitless::default().envs(model.env()), &options).await;

    assert_eq!(run.status, 0, "{run:#?}");
    let prompt = &model.calls()[0].user;
    assert!(prompt.contains("later = 2") && !prompt.contains("earlier = 1"), "{prompt}");
}

#[tokio::test]
async fn a_failed_review_fails_the_script() {
    let model = ScriptedModel::start();
    model.always(Stage::Review, Reply::spend_limit());
    assert_eq!(make_run(Nitless::default().envs(model.env()), &[]).await.status, 3);
}

#[tokio::test]
async fn invalid_settings_do_not_start_the_local_model() {
    let run = make_run(Nitless::default().env("AI_MODEL", "some-model"), &[]).await;
    assert!(run.refusal().contains("AI_BASE_URL"), "{run:#?}");

    let run = make_run(Nitless::default(), &["--env-file=absent.env"]).await;
    assert!(run.refusal().contains("absent.env") && !run.stderr.contains("SmolLM"), "{run:#?}");
}
