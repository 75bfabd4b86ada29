//! What the review of some batches gives the ledger and the report.

use crate::answer::Fix;
use crate::ledger::NewEntry;
use crate::report::{Finding, Rejected};
use crate::scope::{Gap, Piece};

/// The result of reviewing some batches.
#[derive(Default)]
pub(crate) struct BatchResult {
    pub(crate) findings: Vec<NewEntry>,
    pub(crate) rejected: Vec<Rejected>,
    /// The id of each earlier finding that the model says is fixed, with the line of the change that confirms the fix.
    pub(crate) fixed: Vec<(String, String)>,
    /// The model's statements that earlier findings are still open.
    pub(crate) still_open: Vec<Fix>,
    /// The ids of earlier findings that the model has reported again.
    pub(crate) repeated: Vec<String>,
    /// The ids of earlier findings that were posted unverified, and that this round's verification has rejected.
    pub(crate) refuted: Vec<String>,
    pub(crate) below_min_risk: usize,
    /// The claims that were dropped, because their risk is below high and an earlier round had reviewed their lines.
    pub(crate) too_late: Vec<Finding>,
    /// How many findings the model gave in malformed JSON, so that they could not be read.
    pub(crate) unreadable: usize,
    /// Whether an unreadable finding may be of high or critical risk.
    pub(crate) has_lost_serious: bool,
    /// The lines that the unreadable findings may be about. A later round reads them again.
    pub(crate) to_read_again: Vec<Piece>,
    pub(crate) gaps: Vec<Gap>,
    /// For each file, its index in the change and the model's summary of what changed in it.
    pub(crate) walkthrough: Vec<(usize, String)>,
}

impl FromIterator<Self> for BatchResult {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.findings.extend(part.findings);
            all.rejected.extend(part.rejected);
            all.fixed.extend(part.fixed);
            all.still_open.extend(part.still_open);
            all.repeated.extend(part.repeated);
            all.refuted.extend(part.refuted);
            all.too_late.extend(part.too_late);
            all.below_min_risk += part.below_min_risk;
            all.unreadable += part.unreadable;
            all.has_lost_serious |= part.has_lost_serious;
            all.to_read_again.extend(part.to_read_again);
            all.gaps.extend(part.gaps);
            all.walkthrough.extend(part.walkthrough);
        }
        all
    }
}
