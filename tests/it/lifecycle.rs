//! A pull request's life through the real `nitless serve`: the same stories on the fake GitHub and on
//! a real Gitea.

mod gitea;
mod github;
mod stories;

use nitless_tests::cli::Nitless;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};
use nitless_tests::serve::Server;
use nitless_tests::wait::eventually;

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

/// The text of [`PAY`] with another fifth line.
fn pay(line: &str) -> String {
    FILES[0].1.replace("    total = price", line)
}

/// What the bot has put on the pull request.
#[derive(Debug, Default)]
struct Posts {
    /// The state of each review, in GitHub's words.
    reviews: Vec<String>,
    /// The file, the line and the text of each comment on lines.
    inline: Vec<(String, u64, String)>,
    comments: Vec<String>,
    /// Whether the head's check lets a merge through, once it has ended.
    passes: Option<bool>,
}

impl Posts {
    fn says(&self, phrase: &str) -> bool {
        self.comments.iter().any(|comment| comment.contains(phrase))
    }

    fn is_approved(&self) -> bool {
        self.reviews.last().is_some_and(|state| state == "APPROVED") && self.passes == Some(true)
    }
}

/// A forge with one pull request, whose events reach a server.
trait TestForge {
    /// Opens the pull request with this text in [`PAY`].
    async fn open(model: &ScriptedModel, text: &str) -> Self;
    /// The author pushes these files.
    async fn push_all(&self, files: &[(&str, &str)]);
    /// The base branch gets one version of the file, and the author force-pushes another on top.
    async fn rebase(&self, base: &str, text: &str);
    /// Changes the base to a new branch, which has the same content as the old base.
    async fn retarget(&self);
    async fn set_open(&self, is_open: bool);
    /// A writer, or else a user who can only read, comments in the conversation.
    async fn comment(&self, is_writer: bool, body: &str);
    /// CI reports `pending`, `failure` or `success` on the head.
    async fn report_ci(&self, state: &'static str);
    async fn posts(&self) -> Posts;

    async fn push(&self, text: &str) {
        self.push_all(&[(PAY, text)]).await;
    }

    async fn until(&self, what: &str, holds: impl Fn(&Posts) -> bool) -> Posts {
        eventually(what, async || Some(self.posts().await).filter(&holds)).await
    }
}

fn careful_model() -> ScriptedModel {
    let model = ScriptedModel::start();
    model.script(Stage::Verify, |call| Reply::matching_earlier(call, "Customers pay too little"));
    model.script(Stage::Review, |call| {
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
