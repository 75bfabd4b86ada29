//! A pull request's ledger and baseline in CI mode. With no store, they are in the last line of our summary.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use nitless_core::Redactor;
use nitless_engine::{Baseline, Entry, Finding, Past, Status};
use nitless_forge::{Forge, ForgeError, PullNumber, PullRequest, Sha};
use serde::{Deserialize, Serialize};

use crate::inputs::PullReader;
use crate::publish::{OwnPosts, ignore_refusal};
use crate::records::{Record, Since};

/// The start of the hidden line in which a CI job keeps its ledger in the summary comment. The 1 is the format version.
const OPEN: &str = "<!-- nitless:ledger 1 ";
const CLOSE: &str = " -->";
/// The most bytes that the hidden line with the ledger and baseline may take in a summary comment.
const MAX_BYTES: usize = 30_000;
const MAX_UNPACKED_BYTES: u64 = 4 << 20;
/// If the ledger does not fit in the summary comment, non-blocking findings over this many bytes are dropped before
/// smaller ones. A shortened finding is this large only if it has very long lines or a made-up path.
const BULKY_BYTES: usize = 4_000;

/// What one reviewer's earlier rounds have found and read. A CI job has no store, so it hides this in the summary
/// comment. The default is the state before the first round.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct EmbeddedState {
    /// The head commit that the last round reviewed.
    head: Option<Sha>,
    /// The base branch of the last round.
    base: String,
    pub(crate) records: Vec<Record>,
    baseline: Baseline,
    /// Whether the baseline comes from a CI job that is not trusted to approve.
    #[serde(rename = "is_hearsay")]
    is_untrusted: bool,
    /// The IDs of the findings that were closed by a CI job that is not trusted to approve.
    #[serde(rename = "closed_on_hearsay")]
    closed_by_untrusted: BTreeSet<String>,
}

impl EmbeddedState {
    /// Loads the ledger and baseline from the summary comment that the token's account posted as the reviewer `name`,
    /// and from no other comment. Then closes the findings whose threads a person with write access has since resolved.
    pub async fn load(
        forge: &dyn Forge,
        number: PullNumber,
        pull: &PullRequest,
        name: Option<&str>,
    ) -> Result<Self, ForgeError> {
        let posts = OwnPosts { forge, number, name };
        let mut embedded =
            posts.summary().await?.and_then(|it| Self::read(&it.body)).unwrap_or_default();
        embedded.read_threads(posts, pull, |_| true).await?;
        Ok(embedded)
    }

    /// For the findings that `is_wanted` accepts, reads whether their comment threads are resolved, and updates their
    /// status.
    pub(crate) async fn read_threads(
        &mut self,
        posts: OwnPosts<'_>,
        pull: &PullRequest,
        is_wanted: fn(&Record) -> bool,
    ) -> Result<(), ForgeError> {
        let records = self.records.iter_mut().filter(|record| is_wanted(record)).collect();
        let since = Since { generation: 0, head: pull.head.clone() };
        // If the token may not ask who can push, no resolved thread settles a finding.
        ignore_refusal(posts.read_threads(records, pull, &since).await)
    }

    /// Every finding that the pull request has had, except those that did not fit in the summary comment.
    pub fn ledger(&self) -> Vec<Entry> {
        self.records.iter().map(|record| record.entry.clone()).collect()
    }

    /// Whether the last round covered the pull request's current head and base.
    pub fn is_of(&self, pull: &PullRequest) -> bool {
        self.head.as_ref() == Some(&pull.head) && self.base == pull.base_ref
    }

    /// Whether the last round read everything that it was meant to.
    pub(crate) fn is_complete(&self) -> bool {
        self.head.is_some() && !self.baseline.is_partial()
    }

    /// The input of the next round: the ledger, the baseline and other people's inline comments.
    pub async fn past(&self, reader: PullReader<'_>, redactor: &Redactor) -> Past {
        Past { baseline: self.baseline.clone(), ..reader.past(self.ledger(), redactor).await }
    }

    /// The state to hide in the summary comment after a round of `head` against `base` has produced `ledger` and
    /// `baseline`. `is_untrusted` says that the round ran in a CI job that is not trusted to approve.
    #[must_use]
    pub fn after(
        &self,
        (head, base): (&Sha, &str),
        ledger: Vec<Entry>,
        baseline: Baseline,
        is_untrusted: bool,
    ) -> Self {
        let since = Since { generation: 0, head: head.clone() };
        let record = |entry: Entry| {
            let earlier =
                self.records.iter().find(|it| it.finding().id == entry.finding.id).cloned();
            let mut record = earlier.unwrap_or_else(|| Record::new(entry.clone(), since.clone()));
            let was = record.entry.status.clone();
            record.update(Some(&was), entry, &since);
            record
        };
        let is_closed_by_untrusted = |entry: &&Entry| {
            let id = &entry.finding.id;
            is_untrusted
                && entry.status != Status::Open
                && (self.closed_by_untrusted.contains(id)
                    || self.records.iter().any(|it| it.is_open() && it.finding().id == *id))
        };
        let closed = ledger.iter().filter(is_closed_by_untrusted).map(|it| it.finding.id.clone());
        Self {
            head: Some(head.clone()),
            base: base.to_owned(),
            closed_by_untrusted: closed.collect(),
            records: ledger.into_iter().map(record).collect(),
            baseline,
            is_untrusted,
        }
    }

    /// Clears a baseline that an untrusted CI job made, and reopens the findings that such jobs closed, unless a person
    /// or a suppression decided that. A round that may approve has to check that code itself.
    #[must_use]
    pub fn without_untrusted(mut self) -> Self {
        if self.is_untrusted {
            self.baseline = Baseline::default();
        }
        for Record { entry, .. } in &mut self.records {
            if self.closed_by_untrusted.remove(&entry.finding.id) && !entry.status.is_settled() {
                (entry.status, entry.fix_line) = (Status::Open, None);
            }
        }
        self
    }

    /// The IDs of the blocking findings that are open, or that only the pull request's author has closed.
    pub(crate) fn blockers(&self) -> BTreeSet<&str> {
        let counts = |it: &&Record| (it.is_open() || it.is_self_settled) && it.finding().blocking;
        self.records.iter().filter(counts).map(|it| it.finding().id.as_str()).collect()
    }

    pub(crate) fn is_blocked(&self) -> bool {
        !self.blockers().is_empty()
    }

    /// Decodes the ledger and baseline hidden in a summary comment's last line. `None` if they are missing or damaged.
    pub(crate) fn read(summary: &str) -> Option<Self> {
        let packed =
            summary.trim_end().lines().next_back()?.strip_prefix(OPEN)?.strip_suffix(CLOSE)?;
        let (packed, mut json) = (BASE64_STANDARD.decode(packed).ok()?, Vec::new());
        DeflateDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Encodes the state as one line, and returns that with the number of findings that did not fit. To make room, the
    /// baseline is dropped first, which only makes the next round longer. Then findings are abridged, and only then
    /// dropped: first fixed and obsolete ones, then bulky ones, then the least serious, and blocking ones last. A
    /// dropped finding gets no second comment if it is found again.
    pub(crate) fn write(&self) -> (String, usize) {
        let mut embedded = self.clone();
        if let Some(line) = embedded.line() {
            return (line, 0);
        }
        embedded.baseline = Baseline::default();
        if let Some(line) = embedded.line() {
            return (line, 0);
        }
        embedded.records.iter_mut().for_each(|record| record.entry.abridge());
        // Blockers keep their order, so that no new one can push out one that is known.
        embedded.records.sort_by_cached_key(|record| {
            let Finding { blocking, risk, .. } = *record.finding();
            let is_live = record.is_open() || record.entry.status.is_settled();
            let is_slim = json(record).len() <= BULKY_BYTES;
            Reverse((is_live, blocking, (!blocking).then_some((is_slim, risk))))
        });
        loop {
            if let Some(line) = embedded.line() {
                return (line, self.records.len() - embedded.records.len());
            }
            let count = embedded.records.len();
            for lost in embedded.records.drain(count - (count / 20).max(1)..) {
                embedded.closed_by_untrusted.remove(&lost.finding().id);
            }
        }
    }

    /// Compresses the ledger and baseline into one hidden line for the summary comment. `None` if that is too large to
    /// post, or to unpack again.
    fn line(&self) -> Option<String> {
        let json = json(self);
        if json.len() as u64 > MAX_UNPACKED_BYTES {
            return None;
        }
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::best());
        let packed = encoder.write_all(&json).and_then(|()| encoder.finish());
        let packed = packed.expect("writing to memory cannot fail");
        let line = format!("{OPEN}{}{CLOSE}", BASE64_STANDARD.encode(packed));
        (line.len() <= MAX_BYTES).then_some(line)
    }
}

fn json(part: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(part).expect("a ledger is plain data")
}

#[cfg(test)]
mod tests {
    use nitless_core::journal::Key;
    use serde_json::json;

    use super::*;

    fn entry(number: usize) -> Entry {
        let noise: Vec<_> =
            (0..8).map(|at| Key::of([&*format!("{number} {at}")]).to_string()).collect();
        let finding = json!({
            "id": number.to_string(), "path": "a.rs", "start_line": 1, "line": 1, "side": "new", "inline": true,
            "grounded": true, "title": "-->", "body": noise.concat(), "risk": "high", "confidence": "high",
            "verified": true, "blocking": number == 499,
        });
        let entry = json!({
            "finding": finding, "status": "open", "is_outside": false, "maker": "model", "has_aged": false,
            "made_on": [],
        });
        serde_json::from_value(entry).unwrap()
    }

    fn embedded(findings: usize) -> EmbeddedState {
        EmbeddedState::default().after(
            (&"a".repeat(40).parse().unwrap(), "main"),
            (0..findings).map(entry).collect(),
            Baseline::default(),
            false,
        )
    }

    #[test]
    fn a_state_of_format_1_is_read_without_loss() {
        let embedded = EmbeddedState::read(include_str!("../../fixtures/memo-v1.txt")).unwrap();
        let [entry] = embedded.ledger().try_into().unwrap();
        assert_eq!(entry.finding.code(), ["total = price - fee"]);
        assert!(
            embedded.is_blocked()
                && embedded.head.is_some()
                && embedded.baseline != Baseline::default()
        );
    }

    #[test]
    fn only_the_last_line_is_read() {
        let (line, lost) = embedded(2).write();
        assert_eq!(
            (EmbeddedState::read(&format!("A summary.\r\n{line}\r\n")).unwrap().ledger(), lost),
            (embedded(2).ledger(), 0)
        );
        for other in [
            format!("{line}\nIt was quoted."),
            line.replace(" 1 ", " 2 "),
            format!("{OPEN}AAAA{CLOSE}"),
        ] {
            assert!(EmbeddedState::read(&other).is_none());
        }
    }

    #[test]
    fn a_huge_blocker_is_abridged_so_that_no_finding_is_dropped() {
        let (mut embedded, huge) = (embedded(3), "a".repeat(5 << 20));
        let first = &mut embedded.records[0].entry.finding;
        (first.blocking, first.body, first.suggestion) = (true, huge.clone(), Some(huge));
        let (line, lost) = embedded.write();
        let kept = EmbeddedState::read(&line).unwrap();
        assert_eq!((kept.records.len(), lost, kept.is_blocked()), (3, 0, true));
    }

    #[test]
    fn only_the_finding_that_stays_huge_is_dropped() {
        let mut embedded = embedded(3);
        embedded.records[0].entry.finding.path = "a".repeat(5 << 20).into();
        let (line, lost) = embedded.write();
        assert_eq!((EmbeddedState::read(&line).unwrap().records.len(), lost), (2, 1));
    }

    #[test]
    fn a_state_over_the_size_limit_keeps_its_blockers() {
        let (line, lost) = embedded(500).write();
        let kept = EmbeddedState::read(&line).unwrap();
        assert!(line.len() <= MAX_BYTES && kept.is_blocked() && lost > 0);
        assert_eq!(kept.records.len() + lost, 500);
    }
}
