//! Merges findings that have one cause and are in different places.

use std::collections::HashMap;

use crate::config::rules::Rules;
use crate::ledger::NewEntry;
use crate::ledger::matching::Rating;
use crate::report::{MAX_OTHER_PLACES, OtherPlace, is_same_title};
use crate::scope::Scope;

/// The key by which findings with one cause are grouped.
#[derive(PartialEq, Eq, Hash)]
enum Sign {
    /// The summary call has put the findings in the group with this number.
    Group(usize),
    /// The findings have this title and this body.
    Words(String, String),
}

/// Turns each finding into another place of the first finding with the same cause. `found` has the most serious first,
/// so that no risk is lowered and no block is removed.
pub(super) fn join(found: Vec<NewEntry>, scope: &Scope, rules: &Rules) -> Vec<NewEntry> {
    let (mut kept, mut hosts) = (Vec::<NewEntry>::new(), HashMap::<_, usize>::new());
    for new in found {
        let finding = &new.entry.finding;
        let sign = match new.cause {
            Some(group) => Sign::Group(group),
            None => Sign::Words(finding.title.clone(), finding.body.clone()),
        };
        match hosts.get(&sign).map(|at| &mut kept[*at]) {
            Some(host) if can_host(host, &new, rules) => {
                let host = &mut host.entry.finding;
                let title =
                    Some(finding.title.clone()).filter(|it| !is_same_title(it, &host.title));
                let own = OtherPlace { title, ..OtherPlace::of(finding, scope) };
                let had_fix = host.edits().next().is_some() && finding.edits().next().is_some();
                let mut is_fix_whole = had_fix;
                for place in [own].into_iter().chain(new.entry.finding.other_places) {
                    if host.overlaps(&place) {
                        is_fix_whole &= place.suggestion.is_none();
                    } else {
                        host.other_places.push(place);
                    }
                }
                if !is_fix_whole {
                    host.withhold_fix();
                }
            }
            _ => {
                hosts.insert(sign, kept.len());
                kept.push(new);
            }
        }
    }
    kept
}

fn can_host(host: &NewEntry, new: &NewEntry, rules: &Rules) -> bool {
    let (first, next) = (&host.entry.finding, &new.entry.finding);
    // Within one file, the same text often describes two separate defects.
    let is_elsewhere = new.cause.is_some() || first.path != next.path;
    is_elsewhere
        && first.grounded
        && next.grounded
        && (first.inline || !next.inline)
        && first.verified == next.verified
        && host.entry.status == new.entry.status
        && new.same_as.is_none()
        && Rating::of(first, rules).outweighs(Rating::of(next, rules))
        && first.other_places.len() + next.other_places.len() < MAX_OTHER_PLACES
}
