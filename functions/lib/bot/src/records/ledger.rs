//! A pull request's findings in the store, one item for each. Only control writes them.

use std::cmp::Reverse;

use jiff::Timestamp;
use nitless_core::journal::Key as Digest;
use nitless_engine::report::{Finding, Verdict};
use nitless_engine::{Entry, Report, Status};
use nitless_events::PullRef;
use nitless_forge::{CommentId, Login, PullRequest, Sha};
use nitless_store::{Action, Condition, Item, Store};
use serde::{Deserialize, Serialize};

use super::{decode, encode, keys, pages};
use crate::error::Error;

/// The most bytes in a finding's suggested fix. A longer one cannot be posted, and might not fit in a stored item.
const MAX_SUGGESTION_BYTES: usize = 32_000;

/// The generation and the head commit of a pull request at which a finding got its status. It is stored as a pair.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, derive_more::From)]
#[serde(from = "(u64, Sha)", into = "(u64, Sha)")]
pub(crate) struct Since {
    pub generation: u64,
    pub head: Sha,
}

impl From<Since> for (u64, Sha) {
    fn from(since: Since) -> Self {
        (since.generation, since.head)
    }
}

/// One finding in the stored ledger, with when and how it got its status.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub entry: Entry,
    pub since: Since,
    /// The comment that set the finding's status, kept so that handling that comment twice gives the same result.
    pub decided_in: Option<CommentId>,
    /// Whether the pull request's own author resolved or declined the finding.
    pub is_self_settled: bool,
    /// The comment that declined the finding with a reason that the bot has objected to.
    pub disputed_in: Option<CommentId>,
    /// Whether the finding's comment thread may have been resolved before the finding reopened or its risk was raised.
    /// While this is set, a resolved thread does not close the finding. Seeing the thread unresolved clears it.
    pub has_stale_resolution: bool,
    /// Whether the finding was resolved, or its code had left the change, by the time of the merge. `None` until the
    /// pull request is merged.
    pub was_fixed: Option<bool>,
    /// Whether a person discarded the finding before publishing its review, so the pull request never shows it.
    #[serde(default)]
    pub is_withheld: bool,
    /// When a round last raised the finding's risk to high or critical. A comment written before then cannot close it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raised_at: Option<Timestamp>,
}

/// A finding after a round (`entry`), and its status when the round began (`was`, `None` for a new finding).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Update {
    pub was: Option<Status>,
    pub entry: Entry,
}

/// All of a pull request's findings, loaded from the store so that they can be changed and saved.
pub(crate) struct Ledger<'a> {
    store: &'a dyn Store,
    pull: &'a PullRef,
    /// The raw store items from which the ledger's `records` were decoded, in the same order. A finding that was added
    /// after loading has none.
    items: Vec<Item>,
    pub records: Vec<Record>,
}

impl Record {
    pub(crate) fn new(entry: Entry, since: Since) -> Self {
        Self {
            entry,
            since,
            decided_in: None,
            is_self_settled: false,
            disputed_in: None,
            has_stale_resolution: false,
            was_fixed: None,
            is_withheld: false,
            raised_at: None,
        }
    }

    pub(crate) fn finding(&self) -> &Finding {
        &self.entry.finding
    }

    pub(crate) fn is_open(&self) -> bool {
        self.entry.status == Status::Open
    }

    pub(crate) fn set(&mut self, status: Status, since: &Since) {
        self.is_withheld &= status != Status::Open;
        self.entry.status = status;
        self.since = since.clone();
        self.decided_in = None;
        self.is_self_settled = false;
    }

    /// Replaces the stored finding with `entry`, from a round. `was` is its status when the round began. A status that
    /// a person set during the round stays, unless the round has raised the risk to high or critical.
    pub(crate) fn update(&mut self, was: Option<&Status>, entry: Entry, since: &Since) {
        let (was_open, is_raised) = (self.is_open(), self.is_raised_by(&entry));
        let is_unchanged = was == Some(&self.entry.status);
        if (is_unchanged || is_raised) && self.entry.status != entry.status {
            self.set(entry.status.clone(), since);
        }
        self.has_stale_resolution |= self.is_open() && (is_raised || !was_open);
        self.entry = Entry { status: self.entry.status.clone(), ..entry };
    }

    /// Whether the finding is open, and its comment thread may still be marked resolved from before it reopened or its
    /// risk was raised. Control then has to read the thread.
    pub(crate) fn needs_thread_read(&self) -> bool {
        self.is_open() && self.has_stale_resolution
    }

    fn is_raised_by(&self, entry: &Entry) -> bool {
        entry.finding.risk.is_serious() && entry.finding.risk > self.finding().risk
    }

    /// Sets the status that the person `by` chose for the finding, and records whether `by` is the pull request's
    /// author.
    pub(crate) fn settle(&mut self, status: Status, since: &Since, by: &Login, pull: &PullRequest) {
        self.set(status, since);
        self.is_self_settled = pull.author.as_ref() == Some(by);
    }
}

impl Update {
    /// Whether the finding is open after the round, and was unknown or closed before it.
    pub(crate) fn is_new(&self) -> bool {
        self.was != Some(Status::Open) && self.entry.status == Status::Open
    }
}

/// Replaces a report's findings with those that are open now, and updates its verdict.
pub(crate) fn report_with(report: Report, records: &[Record]) -> Report {
    let open = records.iter().filter(|record| record.is_open());
    let mut findings: Vec<_> = open.map(|record| record.finding().clone()).collect();
    findings.sort_by_cached_key(|it| {
        (Reverse((it.risk, it.confidence)), it.path.clone(), it.side, it.line)
    });
    let is_hidden = |record: &&Record| matches!(record.entry.status, Status::Suppressed(_));
    let suppressed = records.iter().filter(is_hidden).count();
    let verdict = Verdict::of(report.outcome, &findings, &report.files);
    Report { verdict, findings, suppressed, ..report }
}

/// The findings that a summary lists as closed, each with the commit at which it closed.
pub(crate) fn closed(records: &[Record]) -> Vec<(&Entry, &str)> {
    let shown = records.iter().filter(|it| !it.is_open() && !it.is_withheld);
    shown.map(|it| (&it.entry, it.since.head.short())).collect()
}

/// The text that [`Ledger::digest`] hashes for a finding's status. The hash is stored, so this text must not change
/// when a variant is renamed.
pub(super) fn digest_text(status: &Status) -> String {
    match status {
        Status::Open => "Open".to_owned(),
        Status::Resolved(how) => format!("Resolved({how:?})"),
        Status::Declined(by) => format!("Justified({by:?})"),
        Status::Superseded(why) => format!("Superseded({why:?})"),
        Status::Suppressed(id) => format!("Suppressed({id:?})"),
    }
}

impl<'a> Ledger<'a> {
    pub(crate) async fn load(store: &'a dyn Store, pull: &'a PullRef) -> Result<Self, Error> {
        let all = keys::finding(pull, "");
        let items = store.query(&all.partition, &all.sort).await?;
        let records = items.iter().map(decode).collect::<Result<_, _>>()?;
        Ok(Self { store, pull, items, records })
    }

    pub(crate) fn get(&mut self, id: &str) -> Option<&mut Record> {
        self.records.iter_mut().find(|record| record.finding().id == id)
    }

    /// Adds a round's new findings to the ledger, and updates the known ones. `since` is the round's generation and
    /// head. `at` is recorded as the time of any rise in risk.
    pub(crate) fn apply_round(&mut self, updates: Vec<Update>, since: &Since, at: Timestamp) {
        for Update { was, mut entry } in updates {
            let bytes: usize = entry.finding.edits().map(|(_, edit)| edit.text.len()).sum();
            if bytes > MAX_SUGGESTION_BYTES {
                entry.finding.withhold_fix();
            }
            match self.get(&entry.finding.id) {
                Some(record) => {
                    if record.is_raised_by(&entry) {
                        record.raised_at = Some(at);
                    }
                    record.update(was.as_ref(), entry, since);
                }
                None => self.records.push(Record::new(entry, since.clone())),
            }
        }
    }

    /// A hash that changes whenever any finding's status changes. `None` for an empty ledger.
    pub(crate) fn digest(&self) -> Option<u64> {
        let line = |it: &Record| format!("{} {}", it.finding().id, digest_text(&it.entry.status));
        let mut statuses: Vec<_> = self.records.iter().map(line).collect();
        statuses.sort();
        (!statuses.is_empty()).then(|| Digest::of(statuses.iter().map(String::as_str)).number())
    }

    /// Writes the ledger's new and changed findings to the store.
    pub(crate) async fn save(&self, expires_at: Option<Timestamp>) -> Result<(), Error> {
        let mut writes = Vec::new();
        for (index, record) in self.records.iter().enumerate() {
            let item = self.items.get(index);
            let content = encode(record, expires_at);
            if item.is_none_or(|item| item.content != content) {
                let key = keys::finding(self.pull, &record.finding().id);
                let unchanged = Condition::unchanged(item.map(|item| item.revision.clone()));
                writes.push(Action::put(key, content, unchanged));
            }
        }
        pages::write(self.store, &writes).await
    }
}
