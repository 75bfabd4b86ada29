//! Decides where a finding is shown: with the main ones, folded away, or apart as unconfirmed.

use std::cmp::Reverse;

use nitless_core::Role;

use super::{Finding, Report};

/// Whether a report shows a finding in full, or only lists it because it is minor or its quote was not found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prominence {
    /// The finding is shown with its code, and the author is asked to act on it.
    Main,
    /// The risk is below `REVIEW_INLINE_MIN_RISK`, so the finding is only listed.
    Minor,
    /// The quoted code was not found and the finding does not block, so it is only listed.
    Unconfirmed,
}

impl Finding {
    /// How prominently the finding is shown. A finding that blocks the merge is always [`Prominence::Main`].
    pub fn prominence(&self) -> Prominence {
        if !self.grounded && !self.blocking {
            Prominence::Unconfirmed
        } else if self.minor {
            Prominence::Minor
        } else {
            Prominence::Main
        }
    }
}

impl Report {
    /// The open findings with the given prominence. Minor findings are sorted by usefulness: higher risk and confidence
    /// first, then source before tests and docs, then those with a fix.
    pub fn shown_as(&self, prominence: Prominence) -> Vec<&Finding> {
        let mut findings: Vec<_> =
            self.findings.iter().filter(|it| it.prominence() == prominence).collect();
        if prominence == Prominence::Minor {
            findings.sort_by_key(|it| {
                let rating = Reverse((it.risk, it.confidence, it.verified));
                (rating, Role::of(&it.path), it.suggestion.is_none())
            });
        }
        findings
    }
}
