//! The stories' pull request on the fake GitHub.

use nitless_tests::github::{AUTHOR, BOT, FakeGitHub, Files, Pull};
use nitless_tests::webhook::Delivery;

use super::*;

pub(super) struct OnGitHub {
    pull: Pull,
    server: Server,
    _rest: (Nitless, FakeGitHub),
}

impl OnGitHub {
    async fn send(&self, webhook: Delivery) {
        assert!(webhook.post(&self.server.url("/webhook")).await.to_string().starts_with('2'));
    }
}

impl TestForge for OnGitHub {
    async fn open(model: &ScriptedModel, text: &str) -> Self {
        let github = FakeGitHub::start();
        let pull = github.repo("acme/shop", FILES).open([(PAY, text)]);
        let (user, server) = serve(model, github.settings().into_iter().collect()).await;
        let forge = Self { pull, server, _rest: (user, github) };
        forge.send(forge.pull.webhook("opened")).await;
        forge
    }

    async fn push_all(&self, files: &[(&str, &str)]) {
        self.pull.push(files.iter().fold(Files::new(), |all, (path, text)| all.write(path, text)));
        self.send(self.pull.webhook("synchronize")).await;
    }

    async fn rebase(&self, base: &str, text: &str) {
        self.pull.repo().commit([(PAY, base)]);
        self.pull.force_push([(PAY, text)]);
        self.send(self.pull.webhook("synchronize")).await;
    }

    async fn retarget(&self) {
        self.pull.repo().commit_to("release", Files::new());
        self.pull.retarget("release");
        self.send(self.pull.webhook("edited")).await;
    }

    async fn set_open(&self, is_open: bool) {
        if is_open {
            self.pull.reopen();
        } else {
            self.pull.close();
        }
        self.send(self.pull.webhook(if is_open { "reopened" } else { "closed" })).await;
    }

    async fn comment(&self, is_writer: bool, body: &str) {
        self.send(self.pull.comment(if is_writer { AUTHOR } else { "stranger" }, body)).await;
    }

    async fn report_ci(&self, state: &'static str) {
        self.send(
            self.pull.set_check("tests", if state == "pending" { "in_progress" } else { state }),
        )
        .await;
    }

    fn posts(&self) -> impl Future<Output = Posts> {
        let check = self.pull.checks().into_iter().rfind(|check| check.name == "Nitless");
        let ours = self.pull.comments().into_iter().filter(|it| it.author == Some(BOT.into()));
        std::future::ready(Posts {
            reviews: self.pull.reviews().iter().map(|review| review.state.into()).collect(),
            inline: self
                .pull
                .inline_comments()
                .into_iter()
                .map(|it| (it.path, it.line, it.body))
                .collect(),
            comments: ours.map(|comment| comment.body).collect(),
            passes: check
                .and_then(|it| it.conclusion)
                .map(|it| matches!(&*it, "success" | "neutral" | "skipped")),
        })
    }
}
