//! Reads, edits, previews and decides on a review that waits as a draft.

use std::collections::HashSet;
use std::time::Duration;

use nitless_engine::ledger::Origin;
use nitless_engine::{Finding, Report};
use nitless_forge::Login;
use nitless_store::{Action, Revision};
use url::Url;

use super::{DashboardActions, DashboardCommand, Edits, Refusal};
use crate::publish::drafted;
use crate::records::{
    self, Ledger, RETENTION, Repo, Since, Update, Versioned, keys, ledger, pages, reports,
};
use crate::render::{self, Round};
use crate::state::{DraftDecision, Generation, Id, Phase, Publication, RoundRef, RunResult};

/// A draft can be published for this long. Control then has two days to post it before its stored records expire.
const DRAFT_LIFETIME: Duration = Duration::from_hours(28 * 24);

/// A pull request's finished review that is not posted yet. A person may edit it, and then publish or discard it.
pub struct Draft<'a> {
    actions: &'a DashboardActions<'a>,
    id: Id,
    current: Generation,
    /// The draft review's report, without the edits that people have made to it.
    pub report: Report,
    /// The changes that people have made on the dashboard to this draft review's report.
    pub edits: Edits,
    versioned: Versioned<Edits>,
    updates: Vec<Update>,
    elapsed: Duration,
}

/// What publishing a draft would post, as Markdown.
#[derive(Debug)]
pub struct Preview {
    /// The Markdown of the summary comment that publishing the draft would post.
    pub summary: String,
    /// Each new inline comment, with its finding.
    pub comments: Vec<(Finding, String)>,
}

impl DashboardActions<'_> {
    /// Loads a draft review. Fails if it no longer waits for a decision, or is over four weeks old.
    pub async fn draft(&self, id: Id) -> Result<Draft<'_>, Refusal> {
        let state = records::state(self.store(), &self.pull).await?;
        let state = state.filter(|state| state.id() == Some(id)).ok_or(Refusal::Stale)?;
        let &Publication { ref result, ended_at, .. } = state.draft().ok_or(Refusal::Stale)?;
        let RunResult::Reported { attempt, elapsed } = *result else { return Err(Refusal::Stale) };
        let current = state.current.ok_or(Refusal::Stale)?;
        if ended_at + DRAFT_LIFETIME < self.platform.now() {
            return Err(Refusal::Old);
        }
        let (store, repo) = (self.store(), Repo::from(&self.pull));
        let mut versioned = Versioned::<Edits>::load(store, repo.edits(id)).await?;
        let round = RoundRef { generation: id.generation, attempt };
        let updates = pages::get(store, &keys::updates(&self.pull, round)).await?;
        let edits = versioned.value.take().unwrap_or_default();
        let updates = updates.ok_or(Refusal::Stale)?;
        if edits.is_final {
            return Err(Refusal::Stale);
        }
        let report = reports::load(store, &repo.report(id, attempt)).await?;
        Ok(Draft { actions: self, id, current, report, edits, versioned, updates, elapsed })
    }
}

impl Draft<'_> {
    /// The version tag of the draft's stored edits. Saving, publishing and discarding need it, so that nobody
    /// overwrites another person's edits.
    pub fn revision(&self) -> &str {
        self.versioned.revision.as_ref().map_or("", Revision::as_str)
    }

    /// The findings that can be edited, which are those not yet posted on the pull request.
    pub fn new_findings(&self) -> impl Iterator<Item = &Finding> {
        let new = self.updates.iter().filter(|update| update.is_new());
        let new: HashSet<_> = new.map(|update| &update.entry.finding.id).collect();
        self.report.findings.iter().filter(move |finding| new.contains(&finding.id))
    }

    /// Whether the title of the finding `id` is read-only in a draft. It is if one of Nitless's own checks, not the
    /// model, made the finding, because that check recognises the finding by its title.
    pub fn has_fixed_title(&self, id: &str) -> bool {
        self.updates.iter().any(|it| it.entry.finding.id == id && it.entry.origin == Origin::Code)
    }

    /// Renders what would be posted if `by` published the draft now. Links to comments point to `page`.
    pub async fn preview(&self, by: &Login, page: &Url) -> Result<Preview, Refusal> {
        let Generation { subject, author, phase, .. } = &self.current;
        let mut ledger = Ledger::load(self.actions.store(), &self.actions.pull).await?;
        let since = Since { generation: self.id.generation, head: subject.head.clone() };
        let at = self.actions.platform.now();
        self.edits.apply_round(self.updates.clone(), &mut ledger, &since, at, by, author.as_ref());
        let mut report = ledger::report_with(self.report.clone(), &ledger.records);
        self.edits.apply_to(&mut report);

        let style = render::CommentStyle::on_github(matches!(
            phase,
            Phase::Drafted { is_advisory: true, .. }
        ));
        let mut round = Round {
            commit: Some(subject.head.as_str()),
            channel: style.channel,
            advisory: style.advisory,
            notices: vec![drafted(by, &ledger.records, self.id.generation)],
            closed: ledger::closed(&ledger.records),
            ..Round::new(&report, self.elapsed)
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

    /// Replaces the draft's stored edits. Fails if their version tag is no longer `revision`.
    pub async fn save(self, revision: &str, mut edits: Edits) -> Result<(), Refusal> {
        let actions = self.actions;
        for (id, edit) in &mut edits.findings {
            if self.has_fixed_title(id) {
                edit.title = None;
            }
        }
        edits.check(&actions.redactor().await?).map_err(Refusal::Invalid)?;
        actions.write(vec![self.replace(revision, &edits)?]).await.map(drop)
    }

    /// Asks control to publish the draft, or to discard it if `publishes` is false. Fails if the version tag of its
    /// edits is no longer `revision`. Control publishes nothing if the pull request's head commit has changed.
    pub async fn decide(self, revision: &str, by: &Login, publishes: bool) -> Result<(), Refusal> {
        let actions = self.actions;
        let edits = Edits { is_final: true, ..self.edits.clone() };
        let decision = DraftDecision { generation: self.id.generation, by: by.clone(), publishes };
        let write = self.replace(revision, &edits)?;
        actions.send(DashboardCommand::Decide(decision), Some(write)).await
    }

    fn replace(self, revision: &str, edits: &Edits) -> Result<Action, Refusal> {
        if revision != self.revision() {
            return Err(Refusal::Changed);
        }
        Ok(self.versioned.put(edits, self.actions.platform.history_expiry(RETENTION)))
    }
}
