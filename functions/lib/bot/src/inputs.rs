//! Reads from the forge what a review works from. The service and CI mode both read through here.

mod evidence;

use nitless_core::content::visible_prose;
use nitless_core::{Change, Redactor};
use nitless_engine::ledger::past::Remark;
use nitless_engine::{Entry, Past, Rules};
use nitless_forge::{Forge, PullNumber, Result, Sha, UserComment};

use crate::error::redacted_message;
use crate::render::Marker;

/// The most inline comment threads by other people that a review reads. The newest are kept.
const MAX_REMARKS: usize = 500;
const MAX_REMARK_CHARS: usize = 1_000;

/// Reads a review's inputs from the forge, for one pull request at one head commit.
#[derive(Clone, Copy)]
pub struct PullReader<'a> {
    /// The forge's API for the pull request's repository.
    pub forge: &'a dyn Forge,
    pub number: PullNumber,
    /// The commit to review.
    pub head: &'a Sha,
    /// The branch that the commit is to be merged into.
    pub base_ref: &'a str,
}

impl PullReader<'_> {
    /// Reads the pull request's diff, and finds the commit to read rules from: `rules_at`, or else the default branch's
    /// head.
    pub async fn change(self, rules_at: Option<&Sha>) -> Result<(Change, Sha)> {
        let rules_at = async {
            match rules_at {
                Some(commit) => Ok(commit.clone()),
                None => self.forge.default_head().await,
            }
        };
        // Both are awaited, so that the error does not depend on which request is faster.
        let (change, rules_at) =
            futures::join!(self.forge.change(self.number, self.head, self.base_ref), rules_at);
        Ok((change?, rules_at?))
    }

    /// The repository's labels, from which a review may pick some for the pull request. Empty if the rules want no
    /// labels, or if they cannot be read.
    pub async fn labels(self, rules: &Rules) -> Vec<String> {
        if rules.wants_labels() {
            self.forge.labels().await.unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    /// Builds what a review must not repeat: the findings in `ledger`, and other people's inline comments.
    pub async fn past(self, ledger: Vec<Entry>, redactor: &Redactor) -> Past {
        // Without the comments a finding may repeat one of them, which is no reason to fail the review.
        let comments = self.forge.line_comments(self.number).await.unwrap_or_else(|error| {
            tracing::warn!(error = redacted_message(&error), "comments were not read");
            Vec::new()
        });
        let remarks = comments.into_iter().rev().filter_map(|comment| remark(comment, redactor));
        Past { ledger, remarks: remarks.take(MAX_REMARKS).collect(), ..Past::default() }
    }
}

/// Converts another person's inline comment into a redacted remark for the model. `None` if it is not a remark: for
/// example, it is a reply, is on no line, or has the bot's marker.
fn remark(comment: UserComment, redactor: &Redactor) -> Option<Remark> {
    let is_ours = Marker::read(&comment.body).is_some();
    let place = comment.place.filter(|it| it.thread == comment.id && !is_ours)?;
    let (author, line) = (comment.author?.to_string(), place.line?);
    let text =
        redactor.text(&visible_prose(&comment.body)).chars().take(MAX_REMARK_CHARS).collect();
    Some(Remark { author, path: place.path, side: place.side, line, text })
}
