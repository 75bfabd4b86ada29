//! Decides whether a report may close a known finding.

use std::collections::HashSet;

use nitless_core::{ChangeKind, Side};

use super::{changed, lines_of};
use crate::context::codebase::{Codebase, ReadError};
use crate::ground::is_outside_patch;
use crate::ledger::{Entry, ObsoleteReason, Origin, Rating, Resolution, Status, is_fix_present};
use crate::report::Finding;
use crate::scope::Scope;

/// Checks an untrusted report's claim that an earlier finding is closed, against the code and the reported findings.
pub(super) struct ClosingCheck<'a> {
    pub(super) scope: &'a Scope,
    pub(super) codebase: &'a Codebase<'a>,
    /// The report's findings, after they were checked against the code.
    pub(super) reported: &'a [Finding],
    /// The ids of the findings that the ledger had before the report's findings were added.
    pub(super) known_ids: HashSet<String>,
}

impl ClosingCheck<'_> {
    /// Gives an open finding the closed status that a report claims for it, if there is evidence for that status.
    /// Without a model we cannot tell whether another line is a fix, so for a fix the finding's own lines must have
    /// changed.
    pub(super) async fn close(&self, known: &mut Entry, claim: &Entry) {
        let is_confirmed = match (&claim.status, known.origin) {
            (_, Origin::Code) => false,
            (Status::Superseded(ObsoleteReason::Refuted), origin) => {
                matches!(origin, Origin::Unverified(_)) && !known.finding.blocking
            }
            (Status::Superseded(ObsoleteReason::Replaced), _) => self.is_replaced(&known.finding),
            (Status::Resolved(Resolution::Fixed) | Status::Superseded(_), _) => {
                known.has_newer_revision && self.has_changed(known).await
            }
            _ => false,
        };
        if is_confirmed {
            known.status = claim.status.clone();
            known.fix_line =
                claim.fix_line.clone().filter(|fix_line| is_fix_present(fix_line, self.scope));
        }
    }

    /// Whether the report has a new finding within the lines of a known finding, with at least the same rating.
    fn is_replaced(&self, known: &Finding) -> bool {
        let rating = |finding| Rating::of(finding, self.codebase.rules);
        self.reported.iter().any(|new| {
            (&new.path, new.side) == (&known.path, known.side)
                && !self.known_ids.contains(&new.id)
                && new.grounded
                && known.covers(new.start_line)
                && known.covers(new.line)
                && rating(new).is_at_least(rating(known))
        })
    }

    /// Whether the lines that a finding was first made on are known to have changed. True if the ledger did not record
    /// those lines, and false if their file cannot be read.
    async fn has_changed(&self, known: &Entry) -> bool {
        let Self { scope, codebase, .. } = self;
        let finding = &known.finding;
        let (path, file) = (&finding.path, changed(&finding.path, scope));
        if known.original_lines.is_empty() {
            return true;
        }
        if finding.side == Side::Old {
            return file.is_some_and(|file| is_outside_patch(finding, file));
        }
        let is_in_view = (known.is_outside
            || file.is_some_and(|it| it.kind != ChangeKind::Deleted))
            && codebase.is_available()
            && matches!(codebase.document(path).await, Ok(_) | Err(ReadError::Missing));
        let original_lines: Vec<_> =
            known.original_lines.iter().map(|line| line.trim_start_matches('\u{feff}')).collect();
        let lines = lines_of(path, Side::New, scope, codebase).await;
        let is_still_there = lines
            .windows(original_lines.len())
            .any(|it| it.iter().map(|(_, line)| line).eq(&original_lines));
        // An edited line may have an unchanged copy elsewhere in its file.
        let is_edited = !finding
            .code()
            .starts_with(&known.original_lines.iter().map(String::as_str).collect::<Vec<_>>());
        is_in_view && (is_edited || !is_still_there)
    }
}
