//! What a round knows of the rounds before it, and what it leaves for the next.

use nitless_core::RepoPath;
use nitless_core::change::Side;
use serde::{Deserialize, Serialize};

use crate::config::suppressions::Suppression;
use crate::ledger::Entry;
use crate::report::{Finding, Report};
use crate::scope::baseline::Baseline;

/// How many lines from a finding a remark may be and still be about it.
const NEARBY: u32 = 3;

/// All that came before a round. The default is a change that nobody has seen.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Past {
    /// What earlier rounds have read.
    #[serde(skip)]
    pub baseline: Baseline,
    /// Every finding that they made, open or not.
    pub ledger: Vec<Entry>,
    /// What others have said on the change's lines.
    pub remarks: Vec<Remark>,
    /// What the repository's writers have taught, newest first.
    pub lessons: Vec<Suppression>,
    /// What somebody wrote after asking for this round: paths, a focus, or nothing.
    pub request: Option<String>,
}

/// What a person or another bot has said on some lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// Who said it.
    pub author: String,
    /// The file.
    pub path: RepoPath,
    /// The version of the file that the line counts in.
    pub side: Side,
    /// The last of its lines.
    pub line: u32,
    /// Its text, redacted.
    pub text: String,
}

impl Remark {
    pub(crate) fn is_beside(&self, finding: &Finding) -> bool {
        let lines = finding.start_line.saturating_sub(NEARBY)..=finding.line.saturating_add(NEARBY);
        (&self.path, self.side) == (&finding.path, finding.side) && lines.contains(&self.line)
    }
}

/// What a round comes to.
#[derive(Debug, Clone)]
pub struct Round {
    /// Its report, whose findings are all that are open, from whichever round.
    pub report: Report,
    /// The ledger after it.
    pub ledger: Vec<Entry>,
    /// What has now been read.
    pub baseline: Baseline,
}
