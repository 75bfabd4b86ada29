//! One pull request with a bug, for tests that run the real binaries against both fakes.

use crate::github::{FakeGitHub, Pull};
use crate::model::{Reply, ScriptedModel, Stage, finding};
use crate::scenario::posts;
use crate::wait::until;

/// The line that the pull request gets wrong.
pub const BUG: &str = "total = price - fee";
/// What [`posts`] says of the pull request once it has been reviewed.
pub const REVIEWED: &str = "CHANGES_REQUESTED+1, summary, check failure";

/// A GitHub with the pull request, and a model that finds its bug.
pub struct Shop {
    pub github: FakeGitHub,
    pub model: ScriptedModel,
    pub pull: Pull,
}

impl Shop {
    /// Opens the pull request. No webhook is sent.
    pub fn open() -> Self {
        let (github, model) = (FakeGitHub::start(), ScriptedModel::start());
        let repo = github.repo("acme/shop", [("pay.py", "total = price\n")]);
        let pull = repo.open([("pay.py", "total = price - fee\n")]);
        model.always(Stage::Review, Self::review()).always(Stage::Verify, Reply::confirm(1));
        Self { github, model, pull }
    }

    /// The model's review.
    pub fn review() -> Reply {
        Reply::review([finding("pay.py", 1, BUG).replacement("total = price + fee")])
    }

    /// The settings that connect Nitless to both fakes.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        self.github.settings().into_iter().chain(self.model.env()).collect()
    }

    /// Waits for the check on the head to conclude, and returns the bot's [`posts`].
    pub async fn concluded(&self) -> String {
        until("the check concludes", || self.pull.checks().pop()?.conclusion).await;
        posts(&self.pull)
    }

    /// How many reviews and verifications the model was asked for.
    pub fn call_counts(&self) -> [usize; 2] {
        [Stage::Review, Stage::Verify].map(|stage| self.model.calls_to(stage).len())
    }
}
