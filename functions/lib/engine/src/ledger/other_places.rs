//! Follows the other places of a finding, so that it does not close while one of them still has the defect.

use super::Entry;
use super::line_index::LineIndex;
use super::location::{self, LocationMatch};
use crate::report::OtherPlace;

/// Updates each of a finding's further locations on changed lines to where its code now is, and drops those whose code
/// has gone or was replaced.
pub(super) fn follow(entry: &mut Entry, index: &LineIndex<'_>) {
    let LineIndex { scope, delta, .. } = index;
    for mut place in std::mem::take(&mut entry.finding.other_places) {
        if place.is_changed {
            let mut there = moved_to(entry, &place);
            let location = location::follow(&mut there, index);
            if matches!(location, LocationMatch::Gone(_) | LocationMatch::Replaced) {
                continue;
            }
            let (is_changed, title) = (place.is_changed, place.title);
            place = OtherPlace { is_changed, title, ..OtherPlace::of(&there.finding, scope) };
        } else if scope.has(&place.path) && delta.has_changed(scope) {
            // Lines outside the diff cannot be followed, and may have moved.
            place.suggestion = None;
        }
        entry.finding.other_places.push(place);
    }
}

/// A copy of a ledger entry in which one of the finding's further locations becomes the main one: the first that is on
/// changed lines and that `is_open` accepts. `None` if there is no such location.
pub(super) fn move_to_open_place(
    entry: &Entry,
    is_open: impl Fn(&OtherPlace) -> bool,
) -> Option<Entry> {
    let mut places = entry.finding.other_places.clone();
    let place = places.remove(places.iter().position(|it| it.is_changed && is_open(it))?);
    let mut next = moved_to(entry, &place);
    next.finding.other_places = places;
    Some(next)
}

fn moved_to(entry: &Entry, place: &OtherPlace) -> Entry {
    let finding = entry.finding.at(place);
    Entry {
        original_lines: finding.code().into_iter().map(str::to_owned).collect(),
        finding,
        old_path: None,
        is_outside: false,
        is_on_changed_lines: true,
        ..entry.clone()
    }
}
