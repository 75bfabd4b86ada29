//! Follows an earlier finding's code into a newer version of the change.

use std::ops::RangeInclusive;

use nitless_core::text::without_whitespace;
use nitless_core::{ChangeKind, FileChange, Side};

use super::line_index::{Indexed, LineIndex, Window, comparable};
use super::{Entry, ObsoleteReason};
use crate::ground::{Location, is_outside_patch};
use crate::report::{Excerpt, Finding, is_shortened};
use crate::scope::baseline::Removal;
use crate::scope::{Scope, ScopedFile};

/// Edited lines still count as a finding's code if their similarity to it, from 0 to 1, is at least this.
const SAME_CODE: f64 = 0.6;
/// The least similarity, from 0 to 1, between the lines around some code and those that were around an earlier finding,
/// for that code to count as being at the finding's location.
const SAME_PLACE: f64 = 0.8;
/// A finding's code with fewer characters than this, not counting white space, is too common to be recognised if it
/// moves to another file.
const DISTINCTIVE: usize = 12;
/// How many lines on either side of a finding are compared to recognise its place in a newer revision.
const AROUND: usize = 2;

/// Whether an earlier finding's code is now unchanged, edited, replaced or gone, or this is unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LocationMatch {
    /// The finding's code is still in the change, unchanged.
    Same,
    /// The finding's code is still in the change, but was edited.
    Edited,
    /// The finding's code has been replaced by different code, between the same surrounding lines.
    Replaced,
    /// This round did not find the earlier finding's code, and cannot tell whether that code still exists.
    Unknown,
    Gone(ObsoleteReason),
}

/// Updates an earlier finding's path and lines to where its code now is, and says what has happened to that code.
pub(super) fn follow(entry: &mut Entry, index: &LineIndex<'_>) -> LocationMatch {
    let scope = index.scope;
    let own_file = own_file(entry, scope);
    if entry.is_outside && own_file.is_none() {
        return LocationMatch::Unknown;
    }
    let search = Search::new(entry, index);
    let (location, found) = search.run(own_file);
    let finding = &mut entry.finding;
    if location != LocationMatch::Same {
        finding.suggestion = None;
    }
    if let Some(Found { file, lines, .. }) = found {
        let file = &scope.files[file].change;
        let before = finding.code().join("\n");
        Location::of_lines(file, finding.side, lines).move_finding(finding);
        // The same code may have been indented anew, and the suggestion has the old indentation.
        if finding.code().join("\n") != before {
            finding.suggestion = None;
        }
        entry.old_path.clone_from(&file.old_path);
    } else {
        finding.inline = false;
        if let Some(file) = own_file.map(|at| &scope.files[at].change) {
            finding.path = file.path.clone();
            entry.old_path.clone_from(&file.old_path);
        }
    }
    location
}

/// The index in `scope.files` of the finding's file, also after a rename. `None` if the change lacks that file.
fn own_file(entry: &Entry, scope: &Scope) -> Option<usize> {
    let origin = entry.old_path.as_ref().unwrap_or(&entry.finding.path);
    let is_renamed = |file: &FileChange| {
        file.kind != ChangeKind::Copied && file.old_path.as_ref().unwrap_or(&file.path) == origin
    };
    let files = || scope.files.iter().map(|file| &file.change);
    files()
        .position(|file| file.path == entry.finding.path)
        .or_else(|| files().position(is_renamed))
}

struct Search<'a> {
    finding: &'a Finding,
    is_on_changed_lines: bool,
    scope: &'a Scope,
    index: &'a LineIndex<'a>,
    own: Vec<&'a str>,
    code: String,
    /// The lines that were above and below the earlier finding's code, with all white space removed.
    neighbours: Vec<String>,
}

struct Found {
    file: usize,
    lines: RangeInclusive<u32>,
    location: LocationMatch,
    score: f64,
}

impl<'a> Search<'a> {
    fn new(entry: &'a Entry, index: &'a LineIndex<'a>) -> Self {
        let Entry { ref finding, is_on_changed_lines, .. } = *entry;
        let own = finding.code();
        let others = finding.excerpt.iter().flat_map(Excerpt::numbered);
        let others = others.filter(|(number, _)| !finding.covers(*number));
        let neighbours = others.map(|(_, line)| without_whitespace(line)).collect();
        let code = own.iter().copied().map(without_whitespace).collect();
        Self { finding, is_on_changed_lines, scope: index.scope, index, own, code, neighbours }
    }

    fn run(&self, own_file: Option<usize>) -> (LocationMatch, Option<Found>) {
        let side = self.finding.side;
        let removal = own_file.and_then(|file| {
            // Without a baseline, the whole file is read again. Code that replaces lines which have left the patch is
            // then reviewed like any new code.
            let has_gone = || {
                self.is_on_changed_lines
                    && is_outside_patch(self.finding, &self.scope.files[file].change)
            };
            // The baseline cannot be searched for a line of which the excerpt has only the start.
            if self.index.delta.knows(file) && !self.own.iter().any(|line| is_shortened(line)) {
                self.index.delta.removal(file, side, &self.own)
            } else {
                has_gone().then_some(Removal::Reverted)
            }
        });
        let elsewhere = || {
            if self.code.len() < DISTINCTIVE {
                return None;
            }
            let windows = self.index.elsewhere(self.finding, own_file, AROUND);
            self.best(windows.filter_map(|it| self.candidate(&it, false, false)))
        };
        let in_own_file = own_file.and_then(|file| {
            let windows = self.index.in_file(self.finding, file, AROUND);
            self.best(windows.filter_map(|it| self.candidate(&it, true, removal.is_none())))
        });
        if let Some(found) = in_own_file.or_else(elsewhere) {
            return (found.location, Some(found));
        }
        // Added code may have moved to a file that is not read. A deletion cannot move.
        let longest = self.own.iter().max_by_key(|line| line.trim().len());
        let hides = |file: &ScopedFile| {
            side == Side::New && longest.is_some_and(|line| file.may_hide(line, &self.finding.path))
        };
        let is_all_seen = self.scope.unlisted_files == 0 && !self.scope.files.iter().any(hides);
        let location = match own_file.map(|file| &self.scope.files[file]) {
            _ if !is_all_seen => LocationMatch::Unknown,
            None => LocationMatch::Gone(ObsoleteReason::File),
            Some(file) if file.has_no_changed_code() => LocationMatch::Gone(ObsoleteReason::Lines),
            Some(file) if file.change.kind == ChangeKind::Deleted && side == Side::New => {
                LocationMatch::Gone(ObsoleteReason::File)
            }
            Some(file)
                if removal == Some(Removal::Reverted)
                    && is_outside_patch(self.finding, &file.change) =>
            {
                LocationMatch::Gone(ObsoleteReason::Lines)
            }
            Some(_) => LocationMatch::Unknown,
        };
        (location, None)
    }

    fn best(&self, candidates: impl IntoIterator<Item = Found>) -> Option<Found> {
        let distance = |found: &Found| found.lines.start().abs_diff(self.finding.start_line);
        let order =
            |a: &Found, b: &Found| a.score.total_cmp(&b.score).then(distance(b).cmp(&distance(a)));
        candidates.into_iter().max_by(order)
    }

    /// Scores `window` as the new location of an earlier finding's code, or returns `None` if it cannot be that. Lines
    /// that an earlier round has read must be identical to that code. Unless the code `has_stayed` in the patch, the
    /// lines around them must be similar too, or they are only a copy.
    fn candidate(
        &self,
        window: &Window<'_, '_>,
        is_own_file: bool,
        has_stayed: bool,
    ) -> Option<Found> {
        let Window { lines, before, after } = window;
        let is_fresh = lines.iter().any(|it| self.index.delta.is_fresh(it.file, it.line.place));
        let code = text_of(lines);
        let is_same = code == self.code;
        // A line that was next to the finding has only moved into the gap.
        let is_neighbour = !is_same && self.neighbours.contains(&code);
        if is_neighbour || !(is_fresh || (is_own_file && is_same)) {
            return None;
        }
        let around = text_of(before) + &text_of(after);
        let place = strsim::sorensen_dice(&around, &self.neighbours.concat());
        let similarity = strsim::sorensen_dice(&code, &self.code);
        let is_in_place = place >= SAME_PLACE && (is_own_file || !around.is_empty());
        let location = if is_same {
            LocationMatch::Same
        } else if similarity >= SAME_CODE || self.has_shape_of(lines) {
            LocationMatch::Edited
        } else {
            LocationMatch::Replaced
        };
        let is_candidate = match (is_fresh, is_own_file) {
            (false, _) => has_stayed || is_in_place,
            (true, true) => location != LocationMatch::Replaced || is_in_place,
            (true, false) => is_same || (similarity >= SAME_CODE && is_in_place),
        };
        let number = |it: &Indexed<'_>| it.line.place.on(self.finding.side);
        let (file, lines) = (lines[0].file, number(&lines[0])?..=number(lines.last()?)?);
        is_candidate.then_some(Found { file, lines, location, score: similarity + place })
    }

    fn has_shape_of(&self, lines: &[Indexed<'_>]) -> bool {
        let now: Vec<_> = lines.iter().map(|it| it.line.text.as_str()).collect();
        let renames = super::fixes::renames(&self.own, &now);
        renames.is_some_and(|renames| renames.len() == 1)
    }
}

fn text_of(lines: &[Indexed<'_>]) -> String {
    lines.iter().map(|it| comparable(&it.line.text)).collect()
}
