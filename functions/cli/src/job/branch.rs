//! Keeps a local branch's open findings and the lines that were read, so that its next review pays only for what changed.

use std::collections::HashSet;

use nitless_core::Change;
use nitless_core::journal::Key;
use nitless_engine::ledger::past::Round;
use nitless_engine::{Baseline, Entry, Past, Status};
use serde::{Deserialize, Serialize};

use super::cache::FileJournal;
use crate::git::Branch;
use crate::output::json;

/// The cached result of a local branch's last review, from which its next review continues.
#[derive(Serialize, Deserialize)]
struct LastReview {
    /// A hash of the model, the settings and the rules that the branch's last review used.
    conditions: String,
    /// The commit that the branch was compared with in its last review, such as its merge base.
    start: String,
    /// The branch's newest commit at the time of its last review.
    tip: String,
    /// A hash of the commit messages that described the change at the branch's last review.
    description: String,
    /// The names of the models that answered in the branch's last review.
    model: String,
    ledger: Vec<Entry>,
    baseline: Baseline,
}

/// The file in the cache that carries one branch's findings from a review to the next.
pub(crate) struct BranchMemory {
    journal: FileJournal,
    branch: Branch,
    conditions: String,
    description: String,
    /// The ledger and the baseline from the branch's last review. Empty if this review starts afresh.
    pub(crate) past: Past,
    /// The names of the models that answered in the branch's last review. `None` if this review starts afresh.
    last_model: Option<String>,
}

impl BranchMemory {
    /// Creates a branch's review cache, with no earlier review loaded yet. `conditions` is a hash of everything besides
    /// the change that can alter a review's result.
    pub(super) fn new(
        journal: FileJournal,
        branch: Branch,
        change: &Change,
        conditions: Key,
    ) -> Self {
        let description = Key::of([change.title.as_str(), &change.description]).to_string();
        let (conditions, past) = (conditions.to_string(), Past::default());
        Self { journal, branch, conditions, description, past, last_model: None }
    }

    fn file_name(&self) -> String {
        Key::of(["branch", &self.branch.name]).to_string()
    }

    /// Whether this review reads only what has changed since the last one.
    pub(crate) fn is_incremental(&self) -> bool {
        self.last_model.is_some() && self.past.request.is_none()
    }

    /// Loads the ledger and the baseline of the branch's last review. Loads nothing if the model, settings or rules
    /// differ, if the reviewed work is now part of the base, or if `change` shares no file with that review.
    pub(super) fn load(&mut self, change: &Change) {
        let stored = self.journal.read(&self.file_name()).ok().flatten();
        let Some(mut last) = stored.and_then(|it| serde_json::from_str::<LastReview>(&it).ok())
        else {
            return;
        };
        let Branch { start, tip, .. } = &self.branch;
        // The reviewed work has become part of the base, as after a commit on the default branch.
        let was_merged = *start != last.start && (start == tip || *start == last.tip);
        let changed: HashSet<_> = change.files.iter().map(|file| &file.path).collect();
        let (kept, removed): (Vec<_>, Vec<_>) =
            last.baseline.paths().partition(|it| changed.contains(it));
        // Code that was read may have used a file that has left the change, so all of it is read again.
        let request = (!removed.is_empty()).then(String::new);
        if last.conditions != self.conditions || was_merged || kept.is_empty() {
            return;
        }
        if last.description != self.description {
            last.baseline.mismatch = None;
        }
        self.past =
            Past { ledger: last.ledger, baseline: last.baseline, request, ..Past::default() };
        self.last_model = Some(last.model);
    }

    /// Adds to a round's report what it takes from the last review: which findings have closed since, and the names of
    /// the models if there was nothing new to ask them.
    pub(crate) fn complete(&self, round: &mut Round) {
        let closed = closed_findings(&self.past, round);
        round.report.notes.extend(closed);
        let is_repeat = round.baseline == self.past.baseline && round.report.usage.calls == 0;
        if is_repeat && let Some(model) = &self.last_model {
            round.report.model.clone_from(model);
        }
    }

    /// Caches a round's ledger and baseline for the branch's next review. A fixed finding is kept, so that it opens
    /// again if its fix is undone.
    pub(crate) fn keep(&self, round: &Round) -> anyhow::Result<()> {
        let is_live = |it: &&Entry| {
            matches!(it.status, Status::Open | Status::Suppressed(_)) || it.fix_line.is_some()
        };
        let last = LastReview {
            conditions: self.conditions.clone(),
            start: self.branch.start.clone(),
            tip: self.branch.tip.clone(),
            description: self.description.clone(),
            model: round.report.model.clone(),
            ledger: round.ledger.iter().filter(is_live).cloned().collect(),
            baseline: round.baseline.clone(),
        };
        Ok(self.journal.write(&self.file_name(), &json(&last))?)
    }
}

/// A sentence for each finding that was open before a round, and that the round has closed.
fn closed_findings(past: &Past, round: &Round) -> Vec<String> {
    let was_open = |now: &&Entry| {
        past.ledger.iter().any(|it| it.finding.id == now.finding.id && it.status == Status::Open)
    };
    let sentence = |Entry { finding, status, .. }: &Entry| {
        let what = match status {
            Status::Resolved(_) => "Fixed",
            Status::Superseded(_) => "No longer applies",
            _ => return None,
        };
        Some(format!("{what} since the last review: {}: {}", finding.path, finding.title))
    };
    round.ledger.iter().filter(was_open).filter_map(sentence).collect()
}
