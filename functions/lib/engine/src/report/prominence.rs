//! Decides where a finding is shown: with the main ones, folded away, or apart as unconfirmed.

use std::cmp::Reverse;

use nitless_core::content::Role;

use super::{Finding, Report};

/// Where a finding is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prominence {
    /// It is drawn on its code, and the author is asked to act on it.
    Main,
    /// Its risk is below `REVIEW_INLINE_MIN_RISK`, so it is only listed.
    Minor,
    /// The code that it quotes was not found, so it is only listed.
    Unconfirmed,
}

impl Finding {
    /// Where it is shown. One that blocks is always a main one.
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
    /// The open findings that are shown in one way. Minor ones come with the most useful first: the
    /// riskier and surer, then those in source before those in tests and docs, then those with a fix.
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
