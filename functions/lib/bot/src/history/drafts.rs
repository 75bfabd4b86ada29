//! Reads a draft review and its edits. A draft that nobody has edited gets the edits of the draft that it replaced.

use nitless_engine::{Entry, Report};
use nitless_events::PullRef;
use nitless_store::{Condition, Item, Revision};

use super::review::count_by_risk;
use super::{Carried, History, Id, Review, carry_over};
use crate::error::Error;
use crate::records::{self, Edits, RETENTION, Repo, Update, decode, keys, pages};
use crate::state::RoundRef;

/// A draft review as the model wrote it.
pub(crate) struct DraftContent {
    pub id: Id,
    pub report: Report,
    /// What publishing the draft would change in the ledger. Empty once the draft is over 30 days old.
    pub updates: Vec<Update>,
}

impl DraftContent {
    /// The draft's findings that are not yet posted on the pull request. Only these can be edited.
    pub(crate) fn new_entries(&self) -> impl Iterator<Item = &Entry> {
        self.updates.iter().filter(|update| update.is_new()).map(|update| &update.entry)
    }
}

/// The edits that apply to a draft: its own, or those that are copied from the draft that it replaced.
#[derive(Default)]
pub(crate) struct DraftEdits {
    pub edits: Edits,
    /// Where the edits were copied from. `None` if they are the draft's own.
    pub carried: Option<Carried>,
    /// The version tag of the stored record from which the edits were read, if there is one.
    pub revision: Option<Revision>,
}

impl DraftEdits {
    /// The condition that nobody has saved edits for this draft since these were read.
    pub(crate) fn unchanged(&self) -> Condition {
        Condition::unchanged(self.revision.clone().filter(|_| self.carried.is_none()))
    }
}

impl History<'_> {
    /// Reads the report and the findings of a review that is or was a draft. `None` if the report has expired.
    pub(crate) async fn draft_content(
        self,
        pull: &PullRef,
        review: &Review,
    ) -> Result<Option<DraftContent>, Error> {
        let Some(report) = self.report(pull.into(), review).await? else { return Ok(None) };
        let updates = match review.attempt.zip(review.ended_at) {
            // Generations count from 1 again after a state has expired, so an older key may name another round.
            Some((attempt, ended_at)) if ended_at + RETENTION > self.0.now() => {
                let round = RoundRef { generation: review.id.generation, attempt };
                pages::get(&*self.0.store, &keys::updates(pull, round)).await?
            }
            _ => None,
        };
        Ok(Some(DraftContent { id: review.id, report, updates: updates.unwrap_or_default() }))
    }

    /// Reads the edits that apply to a draft. If it has none of its own, those of the pull request's last edited draft
    /// are copied, unless that draft was published or discarded.
    pub(crate) async fn draft_edits(
        self,
        pull: &PullRef,
        review: &Review,
    ) -> Result<DraftEdits, Error> {
        let repo = Repo::from(pull);
        let Some(item) = self.newest_edits(pull, Some(review.id)).await? else {
            return Ok(DraftEdits::default());
        };
        let edits: Edits = decode(&item)?;
        let revision = Some(item.revision);
        if item.key == repo.edits(review.id) {
            return Ok(DraftEdits { edits, carried: None, revision });
        }
        if !edits.is_discarded
            && edits.has_changes()
            && let Some(earlier) =
                records::get::<Review>(&*self.0.store, &repo.review_of_edits(&item.key)).await?
            && earlier.is_private()
            && earlier.skip.is_none()
            && let Some(from) = self.draft_content(pull, &earlier).await?
            && let Some(to) = self.draft_content(pull, review).await?
        {
            let (edits, carried) = carry_over(&edits, &from, &to);
            return Ok(DraftEdits { edits, carried: Some(carried), revision });
        }
        Ok(DraftEdits::default())
    }

    /// Whether somebody has edited, published or discarded a later draft of the pull request than `id`.
    pub(crate) async fn has_later_edits(self, pull: &PullRef, id: Id) -> Result<bool, Error> {
        let own = Repo::from(pull).edits(id);
        Ok(self.newest_edits(pull, None).await?.is_some_and(|newest| newest.key.sort < own.sort))
    }

    /// The stored edits of the pull request's newest draft that has any. Drafts after `up_to` are left out.
    async fn newest_edits(self, pull: &PullRef, up_to: Option<Id>) -> Result<Option<Item>, Error> {
        let repo = Repo::from(pull);
        let all = repo.edits_of(pull.number);
        let first = up_to.map(|id| repo.edits(id).sort).unwrap_or_default();
        let from = first.strip_prefix(&all.sort).unwrap_or_default();
        Ok(self.0.store.range(&all.partition, &all.sort, from, 1).await?.pop())
    }

    /// Leaves the findings that people have discarded out of an unpublished draft's counts. The stored counts change
    /// only when the draft is published.
    pub(super) async fn without_discarded(
        self,
        pull: &PullRef,
        mut review: Review,
    ) -> Result<Review, Error> {
        if review.is_private() && !review.findings.is_empty() {
            let edits = self.draft_edits(pull, &review).await?.edits;
            if !edits.findings.is_empty()
                && let Some(report) = self.report(pull.into(), &review).await?
            {
                review.findings = count_by_risk(edits.kept_findings(&report));
            }
        }
        Ok(review)
    }
}
