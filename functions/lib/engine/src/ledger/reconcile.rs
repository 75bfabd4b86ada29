//! Sets what a round finds against what earlier rounds found. A finding that the model leaves out
//! stays as it was: only evidence closes one.

use std::cmp::Reverse;

use super::trail::{self, Trail};
use super::{Entry, Loss, Maker, Resolution, Status, evidence};
use crate::answer::Fix;
use crate::baseline::Delta;
use crate::checks::Checks;
use crate::journal::Key;
use crate::memory::Memory;
use crate::merge::{self, ID_LENGTH, Wording};
use crate::reading::Harvest;
use crate::report::Finding;
use crate::scope::Scope;
use crate::{Past, Review};

/// The earlier findings, each at the place that its code now has.
pub(crate) struct Ledger<'a> {
    before: &'a [Entry],
    entries: Vec<(Entry, Trail)>,
    scope: &'a Scope,
    delta: &'a Delta<'a>,
}

/// What a round has seen of an earlier finding.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Sighting {
    /// The model has quoted a fix, and this line of it bears that out.
    Fixed(String),
    /// The model says that it stands, and so knows it from whatever else it claims.
    Open,
    Repeated,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(past: &'a Past, scope: &'a Scope, delta: &'a Delta<'a>) -> Self {
        let has_changed = delta.has_changed(scope);
        let follow = |entry: &Entry| {
            let mut moved = Entry { has_aged: entry.has_aged || has_changed, ..entry.clone() };
            let trail = trail::follow(&mut moved, scope, delta);
            if matches!(trail, Trail::Edited | Trail::Replaced) && is_over(entry) {
                // It keeps its faulty code, by which it is known if that comes back.
                return (entry.clone(), Trail::Unknown);
            }
            let is_undone =
                |cure: &mut String| trail == Trail::Same && !evidence::still_holds(cure, scope);
            if moved.cure.take_if(is_undone).is_some() {
                moved.status = Status::Open;
            }
            (moved, trail)
        };
        Self {
            before: &past.ledger,
            entries: past.ledger.iter().map(follow).collect(),
            scope,
            delta,
        }
    }

    /// The model's findings that still have code and are not over: what a reviewer has to know of.
    pub(crate) fn live(&self) -> impl Iterator<Item = &Entry> {
        self.tracked().map(|(entry, _)| entry)
    }

    fn tracked(&self) -> impl Iterator<Item = &(Entry, Trail)> {
        self.entries.iter().filter(|(entry, trail)| {
            entry.maker != Maker::Code && !is_over(entry) && !matches!(trail, Trail::Gone(_))
        })
    }

    /// The serious findings that still want a verdict, as the reviewer rated them.
    pub(crate) fn unverified(&self) -> Vec<Finding> {
        let open =
            self.live().filter(|it| it.status == Status::Open && it.finding.risk.is_serious());
        let claimed = |entry: &Entry| match entry.maker {
            Maker::Unverified(confidence) => Some(Finding { confidence, ..entry.finding.clone() }),
            Maker::Model | Maker::Code => None,
        };
        open.filter_map(claimed).collect()
    }

    /// The fixes that the code bears out.
    pub(crate) fn confirm(&self, fixes: &[Fix]) -> Vec<(String, Sighting)> {
        let confirm = |fix: &Fix| {
            let mut pairs = self.before.iter().zip(&self.entries);
            let (was, (now, _)) = pairs.find(|(was, _)| was.finding.id == fix.id)?;
            let cure = evidence::cure(fix, was, &now.finding, self.scope, self.delta)?;
            Some((fix.id.clone(), Sighting::Fixed(cure)))
        };
        fixes.iter().filter_map(confirm).collect()
    }

    /// The id of the earlier finding that a claim repeats. On the same code other words are no other
    /// defect, unless they tell of a graver harm, or the model has told the two apart.
    pub(crate) fn repeated_by(
        &self,
        claim: &Finding,
        seen: &[(String, Sighting)],
    ) -> Option<String> {
        let is_repeated = |(entry, trail): &&(Entry, Trail)| {
            let known = &entry.finding;
            if (&known.path, known.side) != (&claim.path, claim.side) {
                return false;
            }
            let is_placed = claim.grounded && *trail != Trail::Unknown;
            let (gap, is_graver) = (merge::gap(known, claim), is_graver(claim, known));
            match merge::compare_titles(&known.title, &claim.title) {
                // What was settled on this very code stays settled, however it is rated now.
                Wording::Alike
                    if is_graver
                        && !(entry.status.is_settled() && *trail == Trail::Same && gap == 0) =>
                {
                    false
                }
                Wording::Alike => !is_placed || gap == 0 || merge::is_same_defect(known, claim),
                // An edit may have changed the very names, and a rewording may pick others.
                Wording::OtherNames
                    if *trail == Trail::Same && merge::are_parallel(&known.title, &claim.title) =>
                {
                    false
                }
                Wording::OtherNames | Wording::Other => {
                    let is_rewritten = *trail == Trail::Replaced
                        || (*trail == Trail::Edited && entry.status.is_settled());
                    let is_told_apart =
                        seen.iter().any(|(id, it)| *id == known.id && *it != Sighting::Repeated);
                    is_placed && gap == 0 && !is_graver && !is_rewritten && !is_told_apart
                }
            }
        };
        self.tracked().find(is_repeated).map(|(entry, _)| entry.finding.id.clone())
    }

    /// Whether a claim is too slight to be raised on lines that have had their review.
    pub(crate) fn is_too_late(&self, claim: &Finding) -> bool {
        !claim.risk.is_serious() && self.delta.has_reviewed(self.scope, claim)
    }

    /// The ledger after the round, most serious first. `harvest` gives up its findings.
    pub(crate) fn close(
        &self,
        harvest: &mut Harvest,
        checks: &Checks,
        memory: &Memory,
        review: &Review<'_>,
    ) -> Vec<Entry> {
        let mut entries = self.entries.clone();
        for ((entry, trail), was) in entries.iter_mut().zip(self.before) {
            if matches!(&entry.status, Status::Suppressed(id) if memory.has_dropped(id)) {
                entry.status = Status::Open;
            }
            if entry.status == Status::Open {
                (entry.status, entry.cure) = self.fate(entry, *trail, harvest, checks);
            }
            if entry.cure.is_some() && *trail != Trail::Same {
                // What it has moved to is the fix, and it is known by the fault.
                (entry.finding, *trail) = (was.finding.clone(), Trail::Unknown);
            }
        }

        // Only a finding that was verified again has an id already.
        let hidden = std::mem::take(&mut harvest.hidden);
        let all = harvest.findings.drain(..).chain(hidden.iter().map(|(it, _)| it.clone()));
        let (again, mut new): (Vec<_>, Vec<_>) = all.partition(|it| !it.id.is_empty());
        new.extend(checks.findings.iter().cloned());
        let found = new.len();
        new.retain(|finding| finding.risk >= review.settings.min_risk);
        harvest.below_min_risk += found - new.len();

        let enter = |finding: Finding| {
            let is_it = |it: &Finding| {
                (&it.path, it.line, &it.title) == (&finding.path, finding.line, &finding.title)
            };
            let unverified = harvest.unverified.iter().find(|it| is_it(it));
            let by_model = unverified.map_or(Maker::Model, |it| Maker::Unverified(it.confidence));
            let hider = hidden.iter().find(|(it, _)| is_it(it));
            Entry {
                status: hider.map_or(Status::Open, |(_, id)| Status::Suppressed(id.clone())),
                maker: if checks.findings.iter().any(is_it) { Maker::Code } else { by_model },
                ..Entry::new(finding, self.scope)
            }
        };
        for update in again.into_iter().map(enter) {
            let is_it =
                |it: &&mut Entry| it.finding.id == update.finding.id && it.status == Status::Open;
            if let Some(entry) = entries.iter_mut().map(|(entry, _)| entry).find(is_it) {
                let made_on = std::mem::take(&mut entry.made_on);
                *entry = Entry { has_aged: entry.has_aged, made_on, ..update };
            }
        }
        for new in merge::settle(new, review).into_iter().map(enter) {
            admit(&mut entries, new);
        }

        let mut entries: Vec<_> = entries.into_iter().map(|(entry, _)| entry).collect();
        for Entry { finding, status, .. } in &mut entries {
            finding.blocking = merge::blocks(finding, review.rules);
            if let Some(id) = memory.naming(finding).filter(|_| *status == Status::Open) {
                *status = Status::Suppressed(id.to_owned());
            }
        }
        entries.sort_by_key(|entry| Reverse((entry.finding.risk, entry.finding.confidence)));
        entries
    }

    /// What becomes of an open finding, and what cured it. One that code made is taken for fixed
    /// until it is made again.
    fn fate(
        &self,
        entry: &Entry,
        trail: Trail,
        harvest: &Harvest,
        checks: &Checks,
    ) -> (Status, Option<String>) {
        let Finding { id, path, .. } = &entry.finding;
        let seen = || harvest.sightings.iter().filter(|(of, _)| of == id).map(|(_, it)| it);
        let cure =
            seen().find_map(|it| if let Sighting::Fixed(cure) = it { Some(cure) } else { None });
        let cure = cure
            .filter(|_| entry.maker != Maker::Code && !seen().any(|it| *it == Sighting::Repeated));
        let status = match trail {
            Trail::Gone(loss) => Status::Superseded(loss),
            _ if cure.is_some() => return (Status::Resolved(Resolution::Fixed), cure.cloned()),
            _ if entry.maker == Maker::Code && checks.have_covered(path, self.scope) => {
                Status::Resolved(Resolution::Fixed)
            }
            _ if harvest.refuted.contains(id) => Status::Superseded(Loss::Refuted),
            _ => Status::Open,
        };
        (status, None)
    }
}

fn is_graver(claim: &Finding, known: &Finding) -> bool {
    claim.risk.is_serious() && !known.risk.is_serious()
}

/// Whether the code has closed it.
fn is_over(entry: &Entry) -> bool {
    entry.status != Status::Open && !entry.status.is_settled()
}

/// Adds a new finding. One that has come back or grown graver, or that code has made again, takes
/// its old entry.
fn admit(entries: &mut Vec<(Entry, Trail)>, mut new: Entry) {
    let was_it = |(old, trail): &&mut (Entry, Trail)| {
        let (known, found) = (&old.finding, &new.finding);
        let overlaps =
            (&known.path, known.side) == (&found.path, found.side) && merge::gap(known, found) == 0;
        let is_there = overlaps && *trail == Trail::Same;
        match (old.maker, new.maker) {
            (Maker::Code, Maker::Code) => {
                known.title == found.title && (is_there || known.id == found.id)
            }
            (Maker::Code, _) | (_, Maker::Code) => false,
            _ if is_over(old) => {
                is_there && old.cure.as_ref().is_none_or(|_| merge::is_same_defect(known, found))
            }
            _ => overlaps && merge::compare_titles(&known.title, &found.title) == Wording::Alike,
        }
    };
    if let Some((old, _)) = entries.iter_mut().find(was_it) {
        new.finding.id.clone_from(&old.finding.id);
        if old.status.is_settled() && !is_graver(&new.finding, &old.finding) {
            new.status = old.status.clone();
        }
        *old = new;
        return;
    }
    while entries.iter().any(|(old, _)| old.finding.id == new.finding.id) {
        new.finding.id = Key::of([new.finding.id.as_str()]).short(ID_LENGTH);
    }
    entries.push((new, Trail::Unknown));
}
