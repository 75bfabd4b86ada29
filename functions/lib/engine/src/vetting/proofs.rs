//! Decides whether a report may close a finding that is known.

use super::{changed, lines_of};
use crate::change::Side;
use crate::checks::Checks;
use crate::codebase::{Closed, Codebase};
use crate::ledger::{Entry, Loss, Maker, Resolution, Status, has_left, is_own, still_holds};
use crate::memory::Memory;
use crate::report::{Excerpt, Finding};
use crate::scope::Scope;

/// What can bear out that a finding is over.
pub(super) struct Proofs<'a> {
    pub(super) scope: &'a Scope,
    pub(super) codebase: &'a Codebase<'a>,
    pub(super) checks: Checks,
    pub(super) memory: Memory,
}

impl Proofs<'_> {
    /// Gives an open finding the status that is claimed for it, if the code or the rules bear that out.
    pub(super) async fn close(&self, known: &mut Entry, claim: &Entry) {
        let finding = &known.finding;
        let is_borne_out = match (&claim.status, known.maker) {
            (Status::Suppressed(id), _) => self.memory.naming(finding) == Some(id),
            (Status::Superseded(Loss::Refuted), maker) => {
                matches!(maker, Maker::Unverified(_)) && !finding.blocking
            }
            (Status::Resolved(Resolution::Fixed) | Status::Superseded(_), maker)
                if known.has_aged =>
            {
                if maker == Maker::Code && self.checks.have_covered(&finding.path, self.scope) {
                    let is_it =
                        |it: &Finding| (&it.path, &it.title) == (&finding.path, &finding.title);
                    !self.checks.findings.iter().any(is_it) || self.has_gone(known).await
                } else {
                    // A fix may do no more than indent or reorder the faulty lines.
                    let is_untouched = self.stands(finding).await;
                    known.cure = claim.cure.clone().filter(|cure| {
                        maker != Maker::Code
                            && still_holds(cure, self.scope)
                            && !(is_untouched && is_own(cure, known))
                    });
                    known.cure.is_some() || self.has_gone(known).await
                }
            }
            _ => false,
        };
        if is_borne_out {
            known.status = claim.status.clone();
        }
    }

    /// Whether the file still has a finding's lines and those around them, to the letter.
    async fn stands(&self, finding: &Finding) -> bool {
        let Some(Excerpt { lines: around, .. }) = &finding.excerpt else { return true };
        let lines = lines_of(&finding.path, finding.side, self.scope, self.codebase).await;
        around.is_empty()
            || lines.windows(around.len()).any(|it| it.iter().map(|(_, line)| line).eq(around))
    }

    /// Whether a finding's code is seen to have left the change. What cannot be read proves nothing.
    async fn has_gone(&self, known: &Entry) -> bool {
        let (Self { scope, codebase, .. }, finding) = (self, &known.finding);
        let (path, side, file) = (&finding.path, finding.side, changed(&finding.path, scope));
        if !known.is_outside && !scope.has(path) {
            return scope.unlisted_files == 0;
        }
        let is_in_view = match side {
            Side::New => {
                codebase.is_at_hand()
                    && matches!(codebase.document(path).await, Ok(_) | Err(Closed::Missing))
            }
            Side::Old => file.is_some(),
        };
        let lines = lines_of(path, side, scope, codebase).await;
        let lines: Vec<_> = lines.iter().map(|(_, line)| line.trim()).collect();
        // A line that has been taken back may have a twin elsewhere in its file.
        let is_reverted =
            file.is_some_and(|file| has_left(finding, file)) && !self.stands(finding).await;
        is_in_view && (is_reverted || !finding.code().iter().all(|own| lines.contains(&own.trim())))
    }
}
