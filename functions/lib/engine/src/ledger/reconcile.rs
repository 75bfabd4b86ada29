//! Compares the findings of a round with those of earlier rounds. A finding that the model does not mention stays as it
//! was: only evidence closes it.

use std::cell::LazyCell;
use std::cmp::Reverse;

use nitless_core::journal::Key;

use super::line_index::LineIndex;
use super::location::{self, LocationMatch};
use super::matching::{self, Match};
use super::{Entry, NewEntry, ObsoleteReason, Origin, Resolution, Status, fixes, other_places};
use crate::answer::Fix;
use crate::config::Rules;
use crate::ledger::{ActiveSuppressions, BatchResult, Checks, merge};
use crate::report::{FailedFix, Finding, ID_LENGTH};
use crate::scope::{Delta, Scope};

/// How many earlier findings the model is shown as possible duplicates when it verifies one claim.
const MAX_NEAR_FINDINGS: usize = 5;

/// The findings of earlier rounds, each updated to the lines where its code now is.
pub(crate) struct Ledger<'a> {
    before: &'a [Entry],
    entries: Vec<(Entry, LocationMatch)>,
    scope: &'a Scope,
    delta: &'a Delta<'a>,
    rules: &'a Rules,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(
        before: &'a [Entry],
        scope: &'a Scope,
        delta: &'a Delta<'a>,
        rules: &'a Rules,
    ) -> Self {
        let has_changed = delta.has_changed(scope);
        let index = LazyCell::new(|| LineIndex::new(scope, delta));
        let follow = |entry: &Entry| {
            let mut moved = entry.clone();
            moved.has_newer_revision |= has_changed;
            other_places::follow(&mut moved, &index);
            let mut location = location::follow(&mut moved, &index);
            if matches!(location, LocationMatch::Gone(_))
                && !entry.status.is_closed_by_engine()
                && let Some(next) = other_places::move_to_open_place(&moved, |_| true)
            {
                (moved, location) = (next, LocationMatch::Same);
            }
            if matches!(location, LocationMatch::Edited | LocationMatch::Replaced)
                && entry.status.is_closed_by_engine()
            {
                // The entry keeps its defective code, so that it is recognised if that code comes back.
                return (entry.clone(), LocationMatch::Unknown);
            }
            let is_undone = |fix_line: &mut String| {
                location == LocationMatch::Same && !fixes::is_fix_present(fix_line, scope)
            };
            if moved.fix_line.take_if(is_undone).is_some() {
                moved.status = Status::Open;
            }
            (moved, location)
        };
        let entries = before.iter().map(follow).collect();
        Self { before, entries, scope, delta, rules }
    }

    /// The earlier findings that the model made, except those that the engine closed or whose code has left the change.
    /// The review prompt lists some of these.
    pub(crate) fn live(&self) -> impl Iterator<Item = &Entry> {
        let is_live = |(entry, location): &&(Entry, LocationMatch)| {
            entry.origin != Origin::Code
                && !entry.status.is_closed_by_engine()
                && !matches!(location, LocationMatch::Gone(_))
        };
        self.entries.iter().filter(is_live).map(|(entry, _)| entry)
    }

    /// The open high-risk and critical findings whose verification gave no answer, each with the confidence that the
    /// model first gave it.
    pub(crate) fn unverified(&self) -> Vec<Finding> {
        let open =
            self.live().filter(|it| it.status == Status::Open && it.finding.risk.is_serious());
        let claimed = |entry: &Entry| match entry.origin {
            Origin::Unverified(confidence) => Some(Finding { confidence, ..entry.finding.clone() }),
            Origin::Model | Origin::Code => None,
        };
        open.filter_map(claimed).collect()
    }

    /// Checks the fixes that the model reports against the code. Returns the finding's id and the fixing line of each
    /// fix that is confirmed.
    pub(crate) fn confirm(&self, fixes: &[Fix]) -> Vec<(String, String)> {
        let confirm = |fix: &Fix| {
            let mut pairs = self.before.iter().zip(&self.entries);
            let (was, (now, _)) = pairs.find(|(was, _)| was.finding.id == fix.id)?;
            let fix_line = fixes::fix_line(fix, was, &now.finding, self.scope, self.delta)?;
            Some((fix.id.clone(), fix_line))
        };
        fixes.iter().filter_map(confirm).collect()
    }

    /// Whether the newest push has tried to fix the earlier finding with this `id`, and the model says in `result` that
    /// the defect is still there, or has reported it again.
    pub(crate) fn failed_fix(&self, id: &String, result: &BatchResult) -> Option<FailedFix> {
        // Several batches may judge one finding. A statement with a reason is preferred.
        let statements = result.still_open.iter().filter(|it| it.id == *id);
        let statement = statements.min_by_key(|it| it.reason.is_none());
        if statement.is_none() && !result.repeated.contains(id) {
            return None;
        }
        let mut pairs = self.before.iter().zip(&self.entries);
        let (was, (now, _)) = pairs.find(|(was, _)| was.finding.id == *id)?;
        let has_failed = was.status == Status::Open
            && fixes::is_attempt(statement, was, &now.finding, self.scope, self.delta);
        let reason = statement.and_then(|it| it.reason.clone());
        has_failed.then(|| FailedFix { id: id.clone(), reason })
    }

    /// The id of the earlier finding that a claim plainly repeats, so that it needs no verification.
    pub(crate) fn repeated_by(&self, claim: &Finding) -> Option<String> {
        let claim = Entry::new(claim.clone(), self.scope);
        match matching::match_claim(&claim, None, &self.entries, self.rules) {
            Match::Repeats(at) => Some(self.entries[at].0.finding.id.clone()),
            _ => None,
        }
    }

    /// Up to [`MAX_NEAR_FINDINGS`] earlier findings that may be the same defect as a claim, the nearest first. Minor
    /// findings come last, unless the claim is minor too.
    pub(crate) fn near(&self, claim: &Finding) -> Vec<&Finding> {
        let is_near = |(known, location): &&(Entry, LocationMatch)| {
            known.finding.id != claim.id && matching::is_near_enough(claim, known, *location)
        };
        let mut near: Vec<_> =
            self.entries.iter().filter(is_near).map(|(it, _)| &it.finding).collect();
        near.sort_by_key(|known| (known.minor && !claim.minor, matching::gap(claim, known)));
        near.truncate(MAX_NEAR_FINDINGS);
        near
    }

    /// Whether a claim is dropped because its risk is below high and an earlier round has reviewed its lines. A claim
    /// that overlaps an earlier finding is kept, since those lines are still under discussion.
    pub(crate) fn is_too_late(&self, claim: &Finding) -> bool {
        !claim.risk.is_serious()
            && self.delta.has_reviewed(self.scope, claim)
            && self.near(claim).iter().all(|known| matching::gap(claim, known) > 0)
    }

    /// Merges this round's findings with the earlier ones, and returns the new ledger, most serious first. The new
    /// findings are moved out of `result`.
    pub(crate) fn end_round(
        &self,
        result: &mut BatchResult,
        checks: &Checks,
        suppressions: &ActiveSuppressions,
    ) -> Vec<Entry> {
        // Only a finding that was verified again has an id already.
        let (verified_again, mut found): (Vec<_>, Vec<_>) =
            result.findings.drain(..).partition(|new| !new.entry.finding.id.is_empty());
        found.extend(checks.findings.iter().cloned().map(NewEntry::from));
        let is_below_min_risk =
            |new: &mut NewEntry| self.rules.is_below_min_risk(new.entry.finding.risk);
        result.below_min_risk += found.extract_if(.., is_below_min_risk).count();
        found.retain(|new| {
            let Match::Repeats(at) = self.match_of(new) else { return true };
            result.repeated.push(self.entries[at].0.finding.id.clone());
            false
        });

        let mut entries = self.with_new_statuses(result, checks, suppressions);
        for NewEntry { entry: update, .. } in verified_again {
            let is_it =
                |it: &&mut Entry| it.finding.id == update.finding.id && it.status == Status::Open;
            if let Some(entry) = entries.iter_mut().find(is_it) {
                entry.finding = update.finding;
                entry.origin = update.origin;
                entry.status = update.status;
            }
        }
        let mut is_taken = vec![false; entries.len()];
        for new in merge::merge_findings(found, self.scope, self.rules) {
            self.insert(new, &mut entries, &mut is_taken, suppressions);
        }
        for Entry { finding, status, .. } in &mut entries {
            matching::apply_rating(finding, self.rules);
            if *status == Status::Open
                && let Some(id) = suppressions.hiding(finding)
            {
                *status = Status::Suppressed(id.to_owned());
            }
        }
        entries.sort_by_key(|entry| Reverse((entry.finding.risk, entry.finding.confidence)));
        entries
    }

    fn match_of(&self, NewEntry { entry, same_as, .. }: &NewEntry) -> Match {
        match entry.origin {
            Origin::Code => Match::New,
            _ => matching::match_claim(entry, same_as.as_deref(), &self.entries, self.rules),
        }
    }

    /// The ledger's earlier findings, each with the status that this round has found for it.
    fn with_new_statuses(
        &self,
        result: &BatchResult,
        checks: &Checks,
        suppressions: &ActiveSuppressions,
    ) -> Vec<Entry> {
        let update = |((entry, location), was): (&(Entry, LocationMatch), &Entry)| {
            let mut entry = entry.clone();
            if matches!(&entry.status, Status::Suppressed(id) if suppressions.has_dropped(id)) {
                entry.status = Status::Open;
            }
            if entry.status == Status::Open {
                let (status, fix_line) = self.new_status(&entry, *location, result, checks);
                // A place keeps its suggestion for as long as its code is unchanged, and so unfixed.
                if fix_line.is_some()
                    && let Some(next) =
                        other_places::move_to_open_place(&entry, |it| it.suggestion.is_some())
                {
                    return next;
                }
                (entry.status, entry.fix_line) = (status, fix_line);
            }
            if entry.fix_line.is_some() && *location != LocationMatch::Same {
                // The new code is the fix. The entry keeps the defective code, by which it is recognised.
                entry.finding = was.finding.clone();
            }
            entry
        };
        self.entries.iter().zip(self.before).map(update).collect()
    }

    /// Adds a finding to `entries`, or lets it replace the earlier finding of the same defect. `is_taken` marks the
    /// earlier findings that are already matched, so that none is replaced twice.
    fn insert(
        &self,
        new: NewEntry,
        entries: &mut Vec<Entry>,
        is_taken: &mut [bool],
        suppressions: &ActiveSuppressions,
    ) {
        let made_again = self.entries.iter().enumerate().position(|(at, (known, location))| {
            new.entry.origin == Origin::Code
                && !is_taken[at]
                && matching::is_made_again(&new.entry, known, *location)
        });
        let found = made_again.map_or_else(|| self.match_of(&new), Match::Updates);
        let mut new = new.entry;
        match found {
            Match::Updates(at) if !is_taken[at] => {
                let old = &entries[at];
                new.finding.id.clone_from(&old.finding.id);
                if old.status.is_settled() {
                    new.status = old.status.clone();
                }
                entries[at] = new;
                is_taken[at] = true;
                return;
            }
            Match::Replaces(at) if !is_taken[at] && entries[at].status == Status::Open => {
                entries[at].status = Status::Superseded(ObsoleteReason::Replaced);
                is_taken[at] = true;
            }
            _ => {}
        }
        // An id names one finding, in the ledger and in a suppression.
        while entries.iter().any(|old| old.finding.id == new.finding.id)
            || suppressions.names_another(&new)
        {
            new.finding.id = Key::of([new.finding.id.as_str()]).short(ID_LENGTH);
        }
        entries.push(new);
    }

    /// An open earlier finding's status in this round, and the line of code that fixed it, if any. A built-in check's
    /// finding counts as fixed if the check ran on its file, unless the check then reports it again.
    fn new_status(
        &self,
        entry: &Entry,
        location: LocationMatch,
        result: &BatchResult,
        checks: &Checks,
    ) -> (Status, Option<String>) {
        let Finding { id, path, .. } = &entry.finding;
        let fix_line = result.fixed.iter().find(|(of, _)| of == id).map(|(_, line)| line);
        let may_be_fixed = entry.origin != Origin::Code && !result.repeated.contains(id);
        let status = match location {
            LocationMatch::Gone(reason) => Status::Superseded(reason),
            _ if fix_line.is_some() && may_be_fixed => {
                return (Status::Resolved(Resolution::Fixed), fix_line.cloned());
            }
            _ if entry.origin == Origin::Code && checks.have_covered(path, self.scope) => {
                Status::Resolved(Resolution::Fixed)
            }
            _ if result.refuted.contains(id) => Status::Superseded(ObsoleteReason::Refuted),
            _ => Status::Open,
        };
        (status, None)
    }
}
