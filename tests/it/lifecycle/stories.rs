//! The stories that must hold on every forge.

use nitless_core::Task;
use nitless_tests::model::Gate;
use serde_json::json;

use super::*;

/// A pull request whose one finding blocks it.
async fn blocked<F: TestForge>(model: &ScriptedModel) -> (F, Posts) {
    let pull = F::open(model, &pay(BUG)).await;
    let posts = pull.until("the check fails", |it| it.passes == Some(false)).await;
    (pull, posts)
}

fn first_id(posts: &Posts) -> &str {
    posts.inline[0].2.split(' ').nth(2).expect("an id")
}

/// Also checks that the finding reopens when the bug comes back.
async fn a_fix_leads_to_an_approval_once_ci_is_green<F: TestForge>() {
    let model = careful_model();
    let (pull, posts) = blocked::<F>(&model).await;
    assert_eq!(posts.reviews, ["CHANGES_REQUESTED"]);
    let [(path, line, body)] = &posts.inline[..] else { panic!("{posts:#?}") };
    assert!((&**path, *line) == (PAY, 5) && body.contains(FIX), "{posts:#?}");
    let prompt = model.calls().remove(0);
    assert!(prompt.context().contains("cents // 50") && prompt.user.contains("Money is in cents."));

    pull.push(&pay(FIX)).await;
    pull.report_ci("pending").await;
    let is_held = |it: &Posts| it.passes == Some(true) && it.inline[0].2.contains("Closed");
    assert_eq!(pull.until("the finding is closed", is_held).await.reviews, ["DISMISSED"]);

    pull.report_ci("success").await;
    let posts = pull.until("it approves", |it| it.reviews.len() == 2).await;
    assert_eq!((&*posts.reviews[1], posts.inline.len(), posts.comments.len()), ("APPROVED", 1, 1));
    assert_eq!(model.calls_to(Stage::Review).len(), 2);

    pull.push(&pay(BUG)).await;
    let posts = pull.until("the finding is back", |it| it.passes == Some(false)).await;
    assert_eq!(posts.reviews, ["DISMISSED", "DISMISSED", "CHANGES_REQUESTED"]);
    assert_eq!(posts.inline.len(), 1);
}

/// Also checks that a push during a pause is not reviewed, and does not pass.
async fn only_a_writer_settles_a_finding<F: TestForge>() {
    let model = careful_model();
    let (pull, posts) = blocked::<F>(&model).await;
    let resolved = format!("@nitless resolved {}", first_id(&posts));
    pull.comment(false, &resolved).await;
    pull.comment(true, "/help").await;
    let posts = pull.until("it helps", |it| it.says("| Write | To |")).await;
    assert_eq!((posts.passes, posts.comments.len()), (Some(false), 2));

    pull.comment(true, &resolved).await;
    let posts = pull
        .until("the check passes", |it| it.passes == Some(true) && it.says("**Resolved:**"))
        .await;
    assert_eq!(posts.reviews[0], "DISMISSED");

    pull.comment(true, "/pause").await;
    pull.until("it pauses", |it| it.says("are paused")).await;
    pull.push(&pay(FIX)).await;
    let posts = pull.until("the check ends", |it| it.passes.is_some()).await;
    assert_eq!(posts.passes, Some(false));
    assert_eq!(model.calls_to(Stage::Review).len(), 1);
}

async fn asking_again_replaces_an_answer<F: TestForge>() {
    let model = careful_model();
    let pull = F::open(&model, &pay(FIX)).await;
    for title in ["Add the fee", "Charge the fee"] {
        model.once(
            Stage::Task(Task::Describe),
            Reply::json(&json!({"title": title, "body": "It was lost."})),
        );
        pull.comment(true, "/describe").await;
        pull.until("it describes", |it| it.says(title)).await;
    }
    pull.until("the first answer is gone", |it| !it.says("Add the fee")).await;
}

/// Also checks that a rebase costs no model call.
async fn a_finding_follows_its_code<F: TestForge>() {
    let model = careful_model();
    let (pull, _) = blocked::<F>(&model).await;
    pull.rebase(&format!("# Payments.\n{}", FILES[0].1), &format!("# Payments.\n{}", pay(BUG)))
        .await;
    pull.until("it has moved", |it| it.says("pay.py:6") && it.passes == Some(false)).await;
    assert_eq!(model.calls().len(), 2);

    model.always(
        Stage::Review,
        Reply::review([finding(PAY, 7, BUG).title("Customers pay too little")]),
    );
    pull.push(&format!("# Payments.\n{}", pay(&format!("    price = int(price)\n{BUG}")))).await;
    let posts =
        pull.until("it has moved on", |it| it.says("pay.py:7") && it.passes == Some(false)).await;
    assert_eq!((posts.reviews, posts.inline.len()), (vec!["CHANGES_REQUESTED".to_owned()], 1));
    assert_eq!(model.calls_to(Stage::Review).len(), 2);
}

async fn a_failed_review_keeps_the_block_until_a_new_review_succeeds<F: TestForge>() {
    let model = careful_model();
    let (pull, _) = blocked::<F>(&model).await;
    model.always(Stage::Review, Reply::error(400, "invalid_request", "No such model."));
    pull.push(&pay(FIX)).await;
    let has_failed = |it: &Posts| it.says("No such model") && it.passes == Some(false);
    assert_eq!(pull.until("it fails", has_failed).await.reviews, ["CHANGES_REQUESTED"]);

    model.script(Stage::Review, |call| Reply::fixing(call, (PAY, FIX), []));
    pull.report_ci("success").await;
    pull.comment(true, "/review").await;
    assert!(!pull.until("it approves", Posts::is_approved).await.says("No such model"));
}

async fn a_push_supersedes_the_running_review<F: TestForge>() {
    let (model, gate) = (careful_model(), Gate::default());
    model.once(Stage::Review, Reply::review([finding(PAY, 5, BUG)]).behind(&gate));
    let pull = F::open(&model, &pay(BUG)).await;
    model.wait_for_calls(1).await;
    pull.push(&pay(FIX)).await;
    pull.report_ci("success").await;
    model.wait_for_calls(2).await;
    gate.open();
    let posts = pull.until("it approves", Posts::is_approved).await;
    assert_eq!((posts.reviews.len(), posts.inline.len(), posts.comments.len()), (1, 0, 1));
}

async fn closing_cancels_the_review_until_the_pull_request_is_reopened<F: TestForge>() {
    let (model, gate) = (careful_model(), Gate::default());
    model.once(Stage::Review, Reply::clean().behind(&gate));
    let pull = F::open(&model, &pay(FIX)).await;
    model.wait_for_calls(1).await;
    pull.report_ci("failure").await;
    pull.set_open(false).await;
    let posts = pull.until("the check is cancelled", |it| it.passes == Some(false)).await;
    assert_eq!((posts.reviews.len(), posts.comments.len()), (0, 0));

    gate.open();
    pull.set_open(true).await;
    let posts = pull.until("the verdict is held", |it| it.says("CI is failing")).await;
    assert_eq!(posts.reviews.len(), 0);
}

async fn a_new_base_dismisses_the_approval<F: TestForge>() {
    let model = careful_model();
    let pull = F::open(&model, &pay(FIX)).await;
    pull.report_ci("success").await;
    pull.until("it approves", Posts::is_approved).await;
    pull.retarget().await;
    let posts =
        pull.until("it approves again", |it| it.reviews.len() == 2 && it.is_approved()).await;
    assert_eq!((&*posts.reviews[0], model.calls().len()), ("DISMISSED", 1));
}

async fn a_declined_finding_stays_settled_when_the_model_rewords_it<F: TestForge>() {
    let model = careful_model();
    model.always(Stage::Reply, Reply::intent("decline", None));
    let (pull, posts) = blocked::<F>(&model).await;
    pull.comment(true, &format!("@nitless declined {} It is a rebate.", first_id(&posts))).await;
    pull.until("the check passes", |it| it.passes == Some(true)).await;

    model.always(
        Stage::Review,
        Reply::review([finding(PAY, 6, BUG).title("Customers pay too little")]),
    );
    pull.push(&pay(&format!("    # A rebate.\n{BUG}"))).await;
    let posts = pull.until("the push passes", |it| it.passes == Some(true)).await;
    assert_eq!((posts.reviews, posts.inline.len()), (vec!["DISMISSED".to_owned()], 1));
    assert_eq!(model.calls_to(Stage::Review).len(), 2);
}

/// The change tries ignore rules of its own, an unusual path and CRLF endings.
async fn a_change_cannot_hide_from_its_review<F: TestForge>() {
    const ODD: &str = "shop/x b/é #1.py";
    let (model, token) =
        (careful_model(), ["ghp", "q7Rw2LxV9kTz4NbY6cHs1JmD8fGa3PeU5oKi"].join("_"));
    let pull = F::open(&model, &pay(FIX)).await;
    pull.report_ci("success").await;
    pull.until("it approves", Posts::is_approved).await;

    model.always(Stage::Review, Reply::review([finding(ODD, 1, "tax = 1 / 0")]));
    let text = format!("tax = 1 / 0\r\nkey = \"{token}\"\r\n");
    pull.push_all(&[(ODD, &text), (".github/nitless.yml", "ignored-files: ['**']\n")]).await;
    let posts = pull.until("the check fails", |it| it.passes == Some(false)).await;
    let mut places: Vec<_> = posts.inline.iter().map(|(path, line, _)| (&**path, *line)).collect();
    places.sort_unstable();
    assert_eq!(places, [(ODD, 1), (ODD, 2)]);
    assert!(!format!("{posts:?}").contains(&token));
    assert!(model.calls().iter().all(|call| !call.user.contains(&token)));
}

macro_rules! on_both_forges {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            #[tokio::test]
            async fn on_github() {
                Box::pin(super::$story::<crate::lifecycle::github::OnGitHub>()).await;
            }

            #[tokio::test]
            async fn on_gitea() {
                Box::pin(super::$story::<crate::lifecycle::gitea::OnGitea>()).await;
            }
        }
    )+};
}

on_both_forges!(
    a_fix_leads_to_an_approval_once_ci_is_green,
    only_a_writer_settles_a_finding,
    asking_again_replaces_an_answer,
    a_finding_follows_its_code,
    a_failed_review_keeps_the_block_until_a_new_review_succeeds,
    a_push_supersedes_the_running_review,
    closing_cancels_the_review_until_the_pull_request_is_reopened,
    a_new_base_dismisses_the_approval,
    a_declined_finding_stays_settled_when_the_model_rewords_it,
    a_change_cannot_hide_from_its_review,
);
