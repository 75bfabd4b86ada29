//! Turns the findings that writers have declined into suppressions for later reviews.

use jiff::ToSpan;
use nitless_engine::Finding;
use nitless_engine::config::suppressions::{EVERYWHERE, Feedback, MAX_RATIONALE, Suppression};
use nitless_forge::Login;

use super::act::{ActionError, Executor};
use crate::clock::day_of;
use crate::error::Error;
use crate::records::Record;
use crate::records::suppressions::{self, StoredSuppression};
use crate::render::Marker;

/// How many days a suppression made from a declined finding lasts. Nobody asked for it explicitly, so it expires.
const EXPIRY_DAYS: i32 = 180;
/// How many of the people who gave one comment a thumbs-down are checked for write access.
const MAX_DISLIKERS: usize = 10;

impl Executor<'_> {
    /// Adds a suppression that hides this finding in the file that it is about. Does nothing if, for example, the
    /// finding is high or critical, or that suppression exists or has been removed by somebody.
    pub(super) async fn learn(
        &self,
        finding: &Finding,
        reason: &str,
        added_by: &Login,
    ) -> Result<(), Error> {
        let at = self.now();
        let mut rule = Suppression {
            scope: finding.path.to_string(),
            expires: Some(day_of(at) + EXPIRY_DAYS.days()),
            ..Suppression::new(Feedback::WontFix, reason.chars().take(MAX_RATIONALE).collect())
        };
        rule.name(finding);
        // A file's name may not be a valid glob. The finding's ID still ties the suppression to that file.
        let anywhere = Suppression { scope: EVERYWHERE.into(), ..rule.clone() };
        let Ok(rule) = rule.checked().or_else(|_| anywhere.checked()) else { return Ok(()) };
        let (store, pull) = (self.store(), &self.state.pull);
        if rule.feedback.may_hide(finding.risk)
            && suppressions::find(store, pull, &rule.id).await?.is_none()
        {
            let suppression =
                StoredSuppression { rule, added_by: added_by.clone(), at, forgotten_in: None };
            suppressions::save(store, pull, &suppression).await?;
        }
        Ok(())
    }

    /// Suppresses each finding below high severity whose comment has a thumbs-down from a person with write access. No
    /// webhook reports a reaction, so this runs after each round but the first, and when the pull request closes.
    pub(super) async fn learn_from_dislikes(&self, records: &[Record]) -> Result<(), ActionError> {
        let forge = self.posts.forge;
        let mut disliked = forge.line_comments(self.posts.number).await?;
        disliked.retain(|comment| comment.dislikes > 0 && Marker::read(&comment.body).is_some());
        if disliked.is_empty() {
            return Ok(());
        }
        let root_comments = self.posts.root_comments().await?;
        for finding in records.iter().map(Record::finding) {
            let root = root_comments.get(&finding.id).map(|root| root.id);
            let Some(root) = root.filter(|id| disliked.iter().any(|it| it.id == *id)) else {
                continue;
            };
            for login in forge.dislikers(root).await?.iter().take(MAX_DISLIKERS) {
                if forge.can_push(login).await? {
                    self.learn(finding, "A writer gave it a thumbs-down.", login).await?;
                    break;
                }
            }
        }
        Ok(())
    }
}
