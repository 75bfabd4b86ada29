//! Merges findings that have one cause and are in different places.

use std::collections::HashMap;

use crate::config::Rules;
use crate::ledger::{NewEntry, Rating};
use crate::report::{MAX_OTHER_PLACES, OtherPlace, is_same_title};
use crate::scope::Scope;

/// The key by which findings with one cause are grouped.
#[derive(PartialEq, Eq, Hash)]
enum CauseKey {
    /// The model, when it summarised the change, put the findings in the group with this number.
    Group(usize),
    /// The model did not group these findings by cause, but they all have this title and this body.
    Words(String, String),
}

/// Merges findings with the same cause, where possible, into the first, which lists the others in `other_places`.
/// `found` must have the most serious first, so that merging never lowers a risk or unblocks the merge.
pub(super) fn join(found: Vec<NewEntry>, scope: &Scope, rules: &Rules) -> Vec<NewEntry> {
    let (mut kept, mut targets) = (Vec::<NewEntry>::new(), HashMap::<_, usize>::new());
    for new in found {
        let finding = &new.entry.finding;
        let key = match new.cause {
            Some(group) => CauseKey::Group(group),
            None => CauseKey::Words(finding.title.clone(), finding.body.clone()),
        };
        match targets.get(&key).map(|at| &mut kept[*at]) {
            Some(target) if can_merge_into(target, &new, rules) => {
                let target = &mut target.entry.finding;
                let title =
                    Some(finding.title.clone()).filter(|it| !is_same_title(it, &target.title));
                let own = OtherPlace { title, ..OtherPlace::of(finding, scope) };
                let had_fix = target.edits().next().is_some() && finding.edits().next().is_some();
                let mut is_fix_whole = had_fix;
                for place in [own].into_iter().chain(new.entry.finding.other_places) {
                    if target.overlaps(&place) {
                        is_fix_whole &= place.suggestion.is_none();
                    } else {
                        target.other_places.push(place);
                    }
                }
                if !is_fix_whole {
                    target.withhold_fix();
                }
            }
            _ => {
                targets.insert(key, kept.len());
                kept.push(new);
            }
        }
    }
    kept
}

fn can_merge_into(target: &NewEntry, new: &NewEntry, rules: &Rules) -> bool {
    let (first, next) = (&target.entry.finding, &new.entry.finding);
    // Within one file, the same text often describes two separate defects.
    let is_elsewhere = new.cause.is_some() || first.path != next.path;
    is_elsewhere
        && first.grounded
        && next.grounded
        && (first.inline || !next.inline)
        && first.verified == next.verified
        && target.entry.status == new.entry.status
        && new.same_as.is_none()
        && Rating::of(first, rules).is_at_least(Rating::of(next, rules))
        && first.other_places.len() + next.other_places.len() < MAX_OTHER_PLACES
}
