//! A pull request's life through the real `nitless serve`: the same stories on the fake GitHub and on
//! a real Gitea.

mod gitea;
mod github;

use nitless_engine::Task;
use nitless_tests::cli::Nitless;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};
use nitless_tests::serve::Server;
use nitless_tests::wait::eventually;
use serde_json::json;

const PAY: &str = "shop/pay.py";
const BUG: &str = "    total = price - fee(price) - fee(price)";
const FIX: &str = "    total = price + fee(price)";
const FILES: [(&str, &str); 4] = [
    (
        PAY,
        "from shop.fees import fee\n\n\ndef charge(price):\n    total = price\n    return total\n",
    ),
    ("shop/fees.py", "def fee(cents):\n    return cents // 50\n"),
    ("README.md", "A shop.\n"),
    ("AGENTS.md", "Money is in cents.\n"),
];

/// The file with another fifth line.
fn pay(line: &str) -> String {
    FILES[0].1.replace("    total = price", line)
}

/// What the bot has put on the pull request.
#[derive(Debug, Default)]
struct Seen {
    /// The state of each review, in GitHub's words.
    reviews: Vec<String>,
    /// The file, the line and the text of each comment on lines.
    inline: Vec<(String, u64, String)>,
    comments: Vec<String>,
    /// Whether the head's check lets a merge through, once it has ended.
    passes: Option<bool>,
}

impl Seen {
    fn says(&self, words: &str) -> bool {
        self.comments.iter().any(|comment| comment.contains(words))
    }
}

/// A forge with one pull request, whose events reach a server.
trait Venue {
    /// Opens it with this version of the file.
    async fn open(model: &ScriptedModel, text: &str) -> Self;
    async fn push(&self, text: &str);
    /// A writer comments in the conversation, or else somebody who can only read.
    async fn say(&self, is_writer: bool, body: &str);
    /// CI reports `pending` or `success` on the head.
    async fn report(&self, state: &'static str);
    async fn seen(&self) -> Seen;

    async fn until(&self, what: &str, holds: impl Fn(&Seen) -> bool) -> Seen {
        eventually(what, async || Some(self.seen().await).filter(&holds)).await
    }
}

fn careful_model() -> ScriptedModel {
    let model = ScriptedModel::start();
    model.always(Stage::Verify, Reply::confirm(1)).script(Stage::Review, |call| {
        let bug = finding(PAY, 5, BUG)
            .title("The fee is taken off twice, and not added")
            .replacement(FIX);
        let bug = bug.body(
            "For any `price` of 50 cents or more, the customer is charged less than the price.",
        );
        let found = call
            .diff()
            .contains(&format!("+5|{BUG}"))
            .then_some(bug.citing("shop/fees.py", "return cents // 50"));
        Reply::fixing(call, (PAY, FIX), found)
    });
    model
}

async fn serve(model: &ScriptedModel, forge: Vec<(&'static str, String)>) -> (Nitless, Server) {
    let user = Nitless::default().envs(forge).envs(model.env());
    let user = user.env("REVIEW_APPROVE", "writers").env("REVIEW_DEBOUNCE", "2s");
    let server = Server::start(&user).await;
    (user, server)
}

async fn a_fix_closes_the_finding_and_green_ci_releases_the_approval<V: Venue>() {
    let model = careful_model();
    let pull = V::open(&model, &pay(BUG)).await;
    let seen = pull.until("the check fails", |it| it.passes == Some(false)).await;
    assert_eq!(seen.reviews, ["CHANGES_REQUESTED"]);
    let [(path, line, body)] = &seen.inline[..] else { panic!("{seen:#?}") };
    assert!((&**path, *line) == (PAY, 5) && body.contains(FIX), "{seen:#?}");
    let prompt = model.calls().remove(0);
    assert!(prompt.context().contains("cents // 50") && prompt.user.contains("Money is in cents."));

    pull.push(&pay(FIX)).await;
    pull.report("pending").await;
    let is_held = |it: &Seen| it.passes == Some(true) && it.inline[0].2.contains("Closed");
    assert_eq!(pull.until("the finding is closed", is_held).await.reviews, ["DISMISSED"]);

    pull.report("success").await;
    let seen = pull.until("it approves", |it| it.reviews.len() == 2).await;
    assert_eq!((&*seen.reviews[1], seen.inline.len(), seen.comments.len()), ("APPROVED", 1, 1));
    assert_eq!(model.calls_to(Stage::Review).len(), 2);

    pull.push(&pay(BUG)).await;
    let seen = pull.until("the finding is back", |it| it.passes == Some(false)).await;
    assert_eq!(seen.reviews, ["DISMISSED", "DISMISSED", "CHANGES_REQUESTED"]);
    assert_eq!(seen.inline.len(), 1);
}

async fn only_a_writer_settles_a_finding_and_pauses<V: Venue>() {
    let model = careful_model();
    let pull = V::open(&model, &pay(BUG)).await;
    let seen = pull.until("the check fails", |it| it.passes == Some(false)).await;
    let resolved =
        format!("@nitless resolved {}", seen.inline[0].2.split(' ').nth(2).expect("an id"));
    pull.say(false, &resolved).await;
    pull.say(true, "/help").await;
    let seen = pull.until("it helps", |it| it.says("| Write | To |")).await;
    assert_eq!((seen.passes, seen.comments.len()), (Some(false), 2));

    pull.say(true, &resolved).await;
    let seen = pull
        .until("the check passes", |it| it.passes == Some(true) && it.says("**Resolved:**"))
        .await;
    assert_eq!(seen.reviews[0], "DISMISSED");

    pull.say(true, "/pause").await;
    pull.until("it pauses", |it| it.says("are paused")).await;
    pull.push(&pay(FIX)).await;
    pull.until("the push is skipped", |it| it.passes == Some(true)).await;
    assert_eq!(model.calls_to(Stage::Review).len(), 1);
}

async fn asking_again_replaces_an_answer<V: Venue>() {
    let model = careful_model();
    let pull = V::open(&model, &pay(FIX)).await;
    for title in ["Add the fee", "Charge the fee"] {
        model.once(
            Stage::Task(Task::Describe),
            Reply::json(&json!({"title": title, "body": "It was lost."})),
        );
        pull.say(true, "/describe").await;
        pull.until("it describes", |it| it.says(title)).await;
    }
    pull.until("the first answer is gone", |it| !it.says("Add the fee")).await;
}

macro_rules! on_both_forges {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            #[tokio::test]
            async fn on_github() {
                Box::pin(super::$story::<super::github::OnGitHub>()).await;
            }

            #[tokio::test]
            async fn on_gitea() {
                Box::pin(super::$story::<super::gitea::OnGitea>()).await;
            }
        }
    )+};
}

on_both_forges!(
    a_fix_closes_the_finding_and_green_ci_releases_the_approval,
    only_a_writer_settles_a_finding_and_pauses,
    asking_again_replaces_an_answer,
);
