//! Reads, edits, previews and decides on a review that waits as a draft.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::ledger::Origin;
use nitless_engine::{Finding, Report};
use nitless_forge::Login;
use nitless_store::{Action, Revision};
use url::Url;

use super::{DashboardActions, DashboardCommand, Edits, Refusal};
use crate::history::{Carried, DraftContent, DraftEdits, History, Kind, Review, carry_over};
use crate::publish::drafted;
use crate::records::{self, Ledger, RETENTION, Repo, Since, ledger};
use crate::render::{self, Round};
use crate::state::{DraftDecision, Generation, Id, Phase, Publication, RunResult};

/// A draft can be published for this long. Control then has two days to post it before its stored records expire.
const DRAFT_LIFETIME: Duration = Duration::from_hours(28 * 24);

/// A pull request's finished review that was held as a draft. While it waits, a person may edit it, and then publish or
/// discard it.
pub struct Draft<'a> {
    actions: DashboardActions<'a>,
    pub status: DraftStatus,
    /// Whether edits can be saved. A replaced or expired draft accepts them as long as the next draft would get them.
    pub accepts_edits: bool,
    /// The pull request's current generation, if its review is this draft and control has had no decision on it.
    current: Option<Generation>,
    content: DraftContent,
    saved: DraftEdits,
}

/// Whether a draft can still be published, or why not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DraftStatus {
    Waiting,
    /// The draft is so old that its stored records will soon expire.
    Expired,
    /// A newer generation began, or the pull request closed, before the draft was published.
    Replaced,
    /// Somebody has chosen to publish the draft. It may not be posted yet.
    Published,
    Discarded,
}

/// What publishing a draft would post, as Markdown.
#[derive(Debug)]
pub struct Preview {
    /// The Markdown of the summary comment that publishing the draft would post.
    pub summary: String,
    /// Each new inline comment, with its finding.
    pub comments: Vec<(Finding, String)>,
}

/// Whether a draft whose review ended at `ended_at` is too old to be published.
pub(super) fn has_expired(ended_at: Timestamp, now: Timestamp) -> bool {
    ended_at + DRAFT_LIFETIME < now
}

impl DraftStatus {
    fn of(review: &Review, edits: &Edits, is_current: bool, now: Timestamp) -> Self {
        if review.kind == Kind::Discarded || edits.is_discarded {
            Self::Discarded
        } else if review.decided.is_some() || (is_current && edits.is_final) {
            Self::Published
        } else if !is_current {
            Self::Replaced
        } else if review.ended_at.is_some_and(|at| has_expired(at, now)) {
            Self::Expired
        } else {
            Self::Waiting
        }
    }

    /// Fails, with the reason, unless the draft waits for a decision.
    pub fn require_waiting(self) -> Result<(), Refusal> {
        match self {
            Self::Waiting => Ok(()),
            Self::Expired => Err(Refusal::Expired),
            Self::Replaced => Err(Refusal::Replaced),
            Self::Published => Err(Refusal::Published),
            Self::Discarded => Err(Refusal::Discarded),
        }
    }
}

impl<'a> DashboardActions<'a> {
    /// Loads a review that is or was a draft, whatever its status.
    pub async fn draft(&self, id: Id) -> Result<Draft<'a>, Refusal> {
        let (history, pull) = (History(self.platform), &self.pull);
        // The state is read first. So a decision that control accepts in between shows in the review's record.
        let state = records::state(self.store(), pull).await?;
        let state = state.filter(|state| state.id() == Some(id) && state.draft().is_some());
        let current = state.and_then(|state| state.current);
        let review = history.review(pull.into(), id).await?;
        let review = review.filter(|review| review.was_draft).ok_or(Refusal::NotFound)?;
        let content = history.draft_content(pull, &review).await?.ok_or(Refusal::NotFound)?;
        let saved = history.draft_edits(pull, &review).await?;
        let status = DraftStatus::of(&review, &saved.edits, current.is_some(), self.platform.now());
        let accepts_edits = match status {
            DraftStatus::Waiting | DraftStatus::Expired => true,
            DraftStatus::Replaced => !history.has_later_edits(pull, id).await?,
            DraftStatus::Published | DraftStatus::Discarded => false,
        };
        Ok(Draft { actions: self.clone(), status, accepts_edits, current, content, saved })
    }
}

impl Draft<'_> {
    pub fn id(&self) -> Id {
        self.content.id
    }

    /// The draft review's report, without the edits that people have made to it.
    pub fn report(&self) -> &Report {
        &self.content.report
    }

    /// The changes that people have made to this draft, or that are copied from the draft that it replaced.
    pub fn edits(&self) -> &Edits {
        &self.saved.edits
    }

    /// Where the draft's edits were copied from. `None` once somebody has saved this draft.
    pub fn carried(&self) -> Option<&Carried> {
        self.saved.carried.as_ref()
    }

    /// The version tag of the draft's stored edits. Saving, publishing and discarding need it, so that nobody
    /// overwrites another person's edits.
    pub fn revision(&self) -> &str {
        self.saved.revision.as_ref().map_or("", Revision::as_str)
    }

    /// The findings that can be edited, which are those not yet posted on the pull request.
    pub fn new_findings(&self) -> impl Iterator<Item = &Finding> {
        let new: HashSet<_> = self.content.new_entries().map(|entry| &entry.finding.id).collect();
        self.report().findings.iter().filter(move |finding| new.contains(&finding.id))
    }

    /// Whether the title of the finding `id` is read-only in a draft. It is if one of Nitless's own checks, not the
    /// model, made the finding, because that check recognises the finding by its title.
    pub fn has_fixed_title(&self, id: &str) -> bool {
        self.content.new_entries().any(|it| it.finding.id == id && it.origin == Origin::Code)
    }

    /// This draft's edits, together with `edits` that were typed in the `earlier` draft. Where both change the same
    /// text or finding, `edits` wins. Nothing is stored.
    pub fn with_edits_from(&self, earlier: &Draft<'_>, edits: &Edits) -> (Edits, Carried) {
        let (mut merged, carried) = carry_over(edits, &earlier.content, &self.content);
        let own = self.edits().clone();
        merged.summary = merged.summary.or(own.summary);
        merged.mismatch = merged.mismatch.or(own.mismatch);
        merged.findings = own.findings.into_iter().chain(merged.findings).collect();
        (merged, carried)
    }

    /// Renders what would be posted if `by` published the draft now. Links to comments point to `page`.
    pub async fn preview(&self, by: &Login, page: &Url) -> Result<Preview, Refusal> {
        self.status.require_waiting()?;
        let Some(Generation { subject, author, phase, .. }) = &self.current else {
            return Err(Refusal::Replaced);
        };
        let Phase::Drafted {
            publication: Publication { result: RunResult::Reported { elapsed, .. }, .. },
            is_advisory,
        } = *phase
        else {
            return Err(Refusal::NotFound);
        };
        let (edits, generation) = (self.edits(), self.id().generation);
        let mut ledger = Ledger::load(self.actions.store(), &self.actions.pull).await?;
        let since = Since { generation, head: subject.head.clone() };
        let (updates, at) = (self.content.updates.clone(), self.actions.platform.now());
        edits.apply_round(updates, &mut ledger, &since, at, by, author.as_ref());
        let mut report = ledger::report_with(self.report().clone(), &ledger.records);
        edits.apply_to(&mut report);

        let style = render::CommentStyle::on_github(is_advisory);
        let mut round = Round {
            commit: Some(subject.head.as_str()),
            channel: style.channel,
            advisory: is_advisory,
            notices: vec![drafted(by, &ledger.records, generation)],
            closed: ledger::closed(&ledger.records),
            ..Round::new(&report, elapsed)
        };
        let inline = || report.findings.iter().filter(|finding| finding.inline);
        round.links.comments = inline().map(|finding| (finding.id.clone(), page.clone())).collect();
        let new: HashSet<_> = self.new_findings().map(|finding| &finding.id).collect();
        let comments = inline().filter(|finding| new.contains(&finding.id));
        let comments = comments.map(|finding| {
            (finding.clone(), render::inline_comment(finding, &finding.id, None, style))
        });
        Ok(Preview { summary: round.summary(), comments: comments.collect() })
    }

    /// Replaces the draft's stored edits. Fails if they have changed since their version tag was `revision`, unless
    /// they now equal `edits`, as after a double click.
    pub async fn save(&self, revision: &str, mut edits: Edits) -> Result<(), Refusal> {
        let actions = &self.actions;
        if !self.accepts_edits {
            return self.status.require_waiting();
        }
        for (id, edit) in &mut edits.findings {
            if self.has_fixed_title(id) {
                edit.title = None;
            }
        }
        edits.check(&actions.redactor().await?).map_err(Refusal::Invalid)?;
        let saved = async { actions.write(vec![self.replace(revision, &edits)?]).await };
        match saved.await {
            Err(Refusal::Changed) if *actions.draft(self.id()).await?.edits() == edits => Ok(()),
            other => other.map(drop),
        }
    }

    /// Asks control to publish the draft, or to discard it if `publishes` is false. Fails if the version tag of its
    /// edits is no longer `revision`, unless the same decision is already made, as after a double click. Control
    /// publishes nothing if the pull request's head commit has changed.
    pub async fn decide(&self, revision: &str, by: &Login, publishes: bool) -> Result<(), Refusal> {
        let sent = async {
            self.status.require_waiting()?;
            let edits = Edits { is_final: true, is_discarded: !publishes, ..self.edits().clone() };
            let decision =
                DraftDecision { generation: self.id().generation, by: by.clone(), publishes };
            let write = self.replace(revision, &edits)?;
            self.actions.send(DashboardCommand::Decide(decision), Some(write)).await
        };
        let Err(refusal) = sent.await else { return Ok(()) };
        let wanted = if publishes { DraftStatus::Published } else { DraftStatus::Discarded };
        match self.actions.draft(self.id()).await?.status {
            DraftStatus::Waiting => Err(refusal),
            status if status == wanted => Ok(()),
            status => status.require_waiting(),
        }
    }

    fn replace(&self, revision: &str, edits: &Edits) -> Result<Action, Refusal> {
        if revision != self.revision() {
            return Err(Refusal::Changed);
        }
        let key = Repo::from(&self.actions.pull).edits(self.id());
        let content = records::encode(edits, self.actions.platform.history_expiry(RETENTION));
        Ok(Action::put(key, content, self.saved.unchanged()))
    }
}
