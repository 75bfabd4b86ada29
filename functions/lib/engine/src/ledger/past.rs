//! What a round knows of the rounds before it, and what it leaves for the next.

use nitless_core::{RepoPath, Side};
use serde::{Deserialize, Serialize};

use crate::config::suppressions::Suppression;
use crate::ledger::Entry;
use crate::report::{Finding, Report};
use crate::scope::baseline::Baseline;

/// The most lines between a finding and another person's line comment that may be about the same defect.
const NEARBY: u32 = 3;

/// What a review round starts from: earlier findings, lines already read, people's comments and suppressions. The
/// default value is for a change that has had no review.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Past {
    /// Hashes of the changed lines that earlier rounds have read.
    #[serde(skip)]
    pub baseline: Baseline,
    /// Every finding of earlier rounds, open or not.
    pub ledger: Vec<Entry>,
    /// The line comments that people and other bots have left on the change.
    pub remarks: Vec<Remark>,
    /// The suppressions that people with write access have added through comments, newest first.
    pub lessons: Vec<Suppression>,
    /// The text after the command, such as `/review`, that asked for this round: paths, or a topic to focus on.
    pub request: Option<String>,
}

/// A comment of a person or another bot on some lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub author: String,
    pub path: RepoPath,
    /// The version of the file that the line number refers to.
    pub side: Side,
    /// The last line that the comment is on.
    pub line: u32,
    /// The comment's text, redacted.
    pub text: String,
}

impl Remark {
    pub(crate) fn is_beside(&self, finding: &Finding) -> bool {
        let lines = finding.start_line.saturating_sub(NEARBY)..=finding.line.saturating_add(NEARBY);
        (&self.path, self.side) == (&finding.path, finding.side) && lines.contains(&self.line)
    }
}

#[derive(Debug, Clone)]
pub struct Round {
    /// The round's report. It has all open findings, from any round.
    pub report: Report,
    pub ledger: Vec<Entry>,
    /// Hashes of the changed lines that this round and the earlier ones have read.
    pub baseline: Baseline,
}
