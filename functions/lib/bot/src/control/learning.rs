//! Turns the findings that writers have turned down into lessons for later reviews.

use jiff::ToSpan;
use nitless_engine::config::suppressions::{EVERYWHERE, Feedback, MAX_RATIONALE, Suppression};
use nitless_engine::report::Finding;
use nitless_forge::Login;

use super::act::{ActionError, Actor};
use crate::clock::day_of;
use crate::error::Error;
use crate::records::ledger::Record;
use crate::records::suppressions::{self, Lesson};
use crate::render::Marker;

/// Nobody asked for such a lesson in so many words, so it does not last for good.
const DAYS: i32 = 180;
/// How many of those who gave one comment a thumbs-down are asked about.
const MAX_DISLIKERS: usize = 10;

impl Actor<'_> {
    /// Remembers that a finding was not wanted in its file, unless that is known or was forgotten.
    pub(super) async fn learn(
        &self,
        finding: &Finding,
        reason: &str,
        teacher: &Login,
    ) -> Result<(), Error> {
        let at = self.control.platform.now();
        let mut rule = Suppression {
            scope: finding.path.to_string(),
            expires: Some(day_of(at) + DAYS.days()),
            ..Suppression::new(Feedback::WontFix, reason.chars().take(MAX_RATIONALE).collect())
        };
        rule.name(finding);
        // A file's name may be no valid glob. The finding's id is still tied to it.
        let anywhere = Suppression { scope: EVERYWHERE.into(), ..rule.clone() };
        let Ok(rule) = rule.checked().or_else(|_| anywhere.checked()) else { return Ok(()) };
        let (store, pull) = (self.store(), &self.state.pull);
        if rule.feedback.may_hide(finding.risk)
            && suppressions::one(store, pull, &rule.id).await?.is_none()
        {
            let lesson = Lesson { rule, teacher: teacher.clone(), at, forgotten_in: None };
            suppressions::save(store, pull, &lesson).await?;
        }
        Ok(())
    }

    /// No webhook tells of a reaction, so they are looked at after each later round and at the close.
    pub(super) async fn learn_from_dislikes(&self, records: &[Record]) -> Result<(), ActionError> {
        let forge = self.posts.forge;
        let mut disliked = forge.line_comments(self.posts.number).await?;
        disliked.retain(|said| said.dislikes > 0 && Marker::read(&said.body).is_some());
        if disliked.is_empty() {
            return Ok(());
        }
        let roots = self.posts.roots().await?;
        for finding in records.iter().map(Record::finding) {
            let root = roots.get(&finding.id).map(|root| root.id);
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
