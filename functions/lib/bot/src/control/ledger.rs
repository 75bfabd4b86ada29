//! Maintains the ledger: adds each round to it, summarises it, and archives it when the pull request closes.

use nitless_engine::{Report, Status};
use nitless_forge::{Login, PullState};

use super::act::{ActionError, Executor};
use crate::error::Error;
use crate::plan::LedgerSummary;
use crate::publish::failed_fixes;
use crate::records::{
    self, Edits, Ledger, RETENTION, Record, Repo, Since, keys, ledger, pages, reports, suppressions,
};
use crate::state::{Delta, PendingWork, RoundRef, RunResult, Step};

impl Executor<'_> {
    pub(super) async fn ledger(&self) -> Result<Ledger<'_>, Error> {
        Ledger::load(self.store(), &self.state.pull).await
    }

    /// The current generation number and head commit, which are stored with a finding when its status changes.
    pub(super) fn moment(&self) -> Since {
        Since { generation: self.state.generation, head: self.pull.head.clone() }
    }

    /// The generation and attempt that identify the current review's report. `None` unless the review has a report that
    /// is being published, or has been.
    fn round(&self) -> Option<RoundRef> {
        let RunResult::Reported { attempt, .. } = self.state.publication()?.result else {
            return None;
        };
        Some(RoundRef { generation: self.state.generation, attempt })
    }

    /// What people changed in the current review while it was an unpublished draft, and who published it. `None` if no
    /// person has published it from a draft.
    async fn edits(&self) -> Result<Option<(Edits, &Login)>, Error> {
        let Some((editor, id)) = self.state.editor().zip(self.state.id()) else { return Ok(None) };
        let key = Repo::from(&self.state.pull).edits(id);
        Ok(Some((records::get(self.store(), &key).await?.ok_or(Error::BadRecord(key))?, editor)))
    }

    /// Applies a round's stored updates of findings to the ledger, with any edits that people made to its draft.
    /// Returns false if the store has no updates for the round.
    async fn add_round(&self, round: RoundRef, ledger: &mut Ledger<'_>) -> Result<bool, Error> {
        let (store, pull) = (self.store(), &self.state.pull);
        let Some(updates) = pages::get(store, &keys::updates(pull, round)).await? else {
            return Ok(false);
        };
        let (since, now) = (self.moment(), self.now());
        match self.edits().await? {
            Some((edits, editor)) => {
                // Later rounds reuse the summary, and must reuse the edited one.
                let copy = records::encode(&edits, Some(now + RETENTION));
                records::put(store, keys::baseline_edits(pull, round), copy).await?;
                edits.apply_round(updates, ledger, &since, now, editor, self.pull.author.as_ref());
            }
            None => ledger.apply_round(updates, &since, now),
        }
        ledger.save(None).await?;
        Ok(true)
    }

    /// Adds the findings of a round that has just ended to the ledger, and returns the summary of the ledger that the
    /// pull request's state keeps.
    pub(super) async fn update_ledger(&self) -> Result<LedgerSummary, Error> {
        let mut ledger = self.ledger().await?;
        let mut baseline = self.state.baseline;
        let is_new = self.state.publication().is_some_and(|it| it.step == Step::Ledger);
        if is_new
            && let Some(round) = self.round()
            && self.add_round(round, &mut ledger).await?
        {
            baseline = Some(round);
        }
        let records = &ledger.records;
        let report = match self.state.publication() {
            Some(_) => Some(self.report_with(records).await?),
            None => None,
        };
        // Only the first round adds labels, so that a label which a person removes stays off.
        let is_first = self.state.baseline.is_none() && baseline.is_some();
        let mut pending = Vec::new();
        if is_first && report.as_ref().is_some_and(|it| !self.labels_to_add(it).is_empty()) {
            pending.push(PendingWork::Labels);
        }
        if is_new && records.iter().any(Record::needs_thread_read) {
            pending.push(PendingWork::Threads);
        }
        let count = |is_it: fn(&Record) -> bool| {
            records
                .iter()
                .filter(|it| it.since.generation == self.state.generation && is_it(it))
                .count()
        };
        let delta = Delta {
            new: count(Record::is_open),
            fixed: count(|record| record.entry.status.is_fixed()),
            open: records.iter().filter(|record| record.is_open()).count(),
        };
        let blockers = || records.iter().filter(|record| record.finding().blocking);
        let mut is_self_cleared = blockers().any(|record| record.is_self_settled);
        for record in blockers() {
            if let Status::Suppressed(id) = &record.entry.status {
                let suppression = suppressions::find(self.store(), &self.state.pull, id).await?;
                is_self_cleared |=
                    suppression.is_some_and(|it| Some(it.added_by) == self.pull.author);
            }
        }
        let is_follow_up = self.state.baseline.is_some() && baseline != self.state.baseline;
        let wants_delta = is_follow_up && self.settings.commands.follow_up_summary;
        Ok(LedgerSummary {
            baseline,
            standing: report.as_ref().map(Report::standing),
            pending,
            digest: ledger.digest(),
            is_blocked: blockers().any(Record::is_open),
            is_self_cleared,
            failed_fixes: report.iter().flat_map(failed_fixes).map(str::to_owned).collect(),
            delta: (wants_delta && delta.new + delta.fixed > 0).then_some(delta),
        })
    }

    /// Loads the current round's report, and replaces its findings with the open ones in the ledger's `records`.
    pub(super) async fn report_with(&self, records: &[Record]) -> Result<Report, Error> {
        let report = match &self.publication().result {
            RunResult::GaveUp(cause) => Report::failed("", cause),
            RunResult::Reported { attempt, .. } => {
                let id = self.state.id().expect("only an open pull request has a publication");
                let key = Repo::from(&self.state.pull).report(id, *attempt);
                reports::load(self.store(), &key).await?
            }
        };
        let mut report = ledger::report_with(report, records);
        if let Some((edits, _)) = self.edits().await? {
            edits.apply_to(&mut report);
        }
        // A round that never saw the change has not updated the lines of earlier findings.
        if self.round() != self.state.baseline {
            for finding in &mut report.findings {
                finding.inline = false;
            }
        }
        Ok(report)
    }

    /// Sets an expiry on the stored findings when the pull request closes, and removes it when it reopens. On closing,
    /// it also turns thumbs-down reactions into suppressions and, if merged, records which findings were fixed by then.
    pub(super) async fn archive(&self) -> Result<(), ActionError> {
        let mut ledger = self.ledger().await?;
        let is_merged = self.pull.state == PullState::Merged;
        for record in &mut ledger.records {
            record.was_fixed = is_merged.then(|| record.entry.status.is_fixed());
        }
        let is_closed = self.state.current.is_none();
        ledger.save(is_closed.then(|| self.now() + RETENTION)).await?;
        if is_closed && !ledger.records.is_empty() {
            self.learn_from_dislikes(&ledger.records).await?;
        }
        Ok(())
    }
}
