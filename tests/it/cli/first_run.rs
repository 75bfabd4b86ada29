//! What a user who has no working settings is told.

use nitless_tests::model::{KEY, MODEL};

use super::*;

/// The arguments of each `nitless` command that stands on a line of its own in a message.
fn commands(message: &str) -> Vec<Vec<&str>> {
    let lines = message.lines().filter_map(|line| line.strip_prefix("  nitless "));
    lines.map(|line| line.split(' ').collect()).collect()
}

#[tokio::test]
async fn each_command_that_needs_a_model_shows_how_to_set_one_up() {
    let project = Project::with_bug();
    let user = Nitless::default().in_folder(project.repo.path());
    let review = user.run(&["review"]).await;
    insta::assert_snapshot!(review.refusal());
    for command in ["describe", "eval"] {
        assert_eq!(user.run(&[command]).await.refusal(), review.refusal());
    }
}

#[tokio::test]
async fn each_example_works_as_it_is_shown() {
    let project = Project::with_bug();
    let newcomer = || Nitless::default().in_folder(project.repo.path());
    let message = newcomer().run(&["review"]).await.stderr;
    assert_eq!(commands(&message).len(), 4);
    for command in commands(&message) {
        let run = newcomer().run_with_input(&command, b"my-key\n").await;
        assert_eq!((run.status, run.stderr.as_str()), (0, ""), "{command:?}");
    }
}

#[tokio::test]
async fn the_example_for_an_own_server_leads_to_a_review() {
    let project = Project::with_bug();
    let user = Nitless::default().in_folder(project.repo.path()).env("AI_API_KEY", KEY);
    let message = user.run(&["review"]).await.stderr;
    let message = message.replace("http://127.0.0.1:8080/v1", project.model.url());
    let command = commands(&message).into_iter().find(|it| it.concat().contains("AI_BASE_URL"));
    user.run(&command.unwrap()).await;
    assert_eq!(statuses(&report_of(&user, &[]).await), ["src/pay.rs reviewed"]);
}

#[tokio::test]
async fn another_wrong_setting_is_named_beside_the_examples() {
    let run = Nitless::default().env("AI_TIMEOUT", "soon").run(&["review"]).await;
    assert_contains(run.refusal(), "nitless config set AI_PROVIDER=");
    assert_contains(run.refusal(), "AI_TIMEOUT: `soon` is not a duration");
}

#[tokio::test]
async fn a_server_that_refuses_the_key_leads_to_doctor() {
    for model in ["", MODEL] {
        let project = Project::with_bug().env("AI_API_KEY", "wrong").env("AI_MODEL", model);
        let run = project.review(&[]).await;
        assert_eq!(run.status, 3, "{run:#?}");
        assert_contains(&run.stdout, "run `nitless doctor`");
    }
}
