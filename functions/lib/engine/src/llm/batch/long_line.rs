//! Chooses the parts in which a line that is too long to show whole is read.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use imara_diff::{Algorithm, Diff, InternedInput};
use nitless_core::content::MAX_LINE_BYTES;
use nitless_core::{Hunk, Place};

/// When a diff line is too long to show whole: the bytes shown on each side of an edit in it, and the bytes by which
/// its parts overlap.
pub(super) const MARGIN: usize = 200;
/// The old and new versions of a long line are not compared if together they have more bytes than this, since that
/// could take long.
const MAX_COMPARED_BYTES: usize = 8 << 20;
/// About the most pieces into which a long line is cut to compare its old and new versions. The time grows with the
/// square of their number.
const MAX_PIECES: usize = 2_000;
const WORD_ENDS: [char; 4] = [' ', ',', ';', '>'];

/// The byte ranges that differ, with their margins, for each long deleted line and the long added line that replaces
/// it. The key is the line's index in the hunk.
pub(super) fn differences(hunk: &Hunk) -> HashMap<usize, Vec<Range<usize>>> {
    let mut differences = HashMap::new();
    let mut start = 0;
    for run in hunk.lines.chunk_by(|a, b| a.place.is_changed() && b.place.is_changed()) {
        let long = (start..).zip(run).filter(|(_, line)| line.text.len() > MAX_LINE_BYTES);
        let (deleted, added): (Vec<_>, Vec<_>) = long
            .filter(|(_, line)| line.place.is_changed())
            .partition(|(_, line)| matches!(line.place, Place::Deleted(_)));
        for ((old_index, old), (new_index, new)) in deleted.into_iter().zip(added) {
            if old.text.len() + new.text.len() <= MAX_COMPARED_BYTES {
                let [old, new] = compare([&old.text, &new.text]);
                differences.extend([(old_index, old), (new_index, new)]);
            }
        }
        start += run.len();
    }
    differences
}

/// Compares the old and new versions of a long line, and returns for each the byte ranges that differ, with margins.
/// For equal lines, the range is their start.
fn compare(lines: [&str; 2]) -> [Vec<Range<usize>>; 2] {
    let most = lines.iter().map(|line| line.matches(WORD_ENDS).count()).max().unwrap_or(0);
    let pieces = lines.map(|line| cut(line, (most / MAX_PIECES + 1) as u64));
    let mut input = InternedInput::<&str>::default();
    input.update_before(pieces[0].iter().copied());
    input.update_after(pieces[1].iter().copied());
    let diff = Diff::compute(Algorithm::Myers, &input);
    let edits: Vec<_> = diff.hunks().map(|edit| [edit.before, edit.after]).collect();
    [0, 1].map(|side| {
        let mut offsets = vec![0];
        for piece in &pieces[side] {
            offsets.push(offsets[offsets.len() - 1] + piece.len());
        }
        let bytes = |edit: &Range<u32>| offsets[edit.start as usize]..offsets[edit.end as usize];
        let changed = edits.iter().map(|edit| bytes(&edit[side]));
        with_margins(lines[side], changed.chain(edits.is_empty().then_some(0..0)))
    })
}

/// Cuts a long line into pieces of about `words` words, to compare its old and new versions. Where to cut depends only
/// on the text just before the cut, so both versions are cut alike where they are equal.
fn cut(line: &str, words: u64) -> Vec<&str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in line.match_indices(WORD_ENDS) {
        let before = &line.as_bytes()[at.saturating_sub(32)..at];
        if FixedState::default().hash_one(before).is_multiple_of(words) {
            pieces.push(&line[start..=at]);
            start = at + 1;
        }
    }
    pieces.push(&line[start..]);
    pieces
}

fn with_margins(line: &str, ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        let start = line.floor_char_boundary(range.start.saturating_sub(MARGIN));
        let end = line.ceil_char_boundary(range.end + MARGIN);
        match joined.last_mut() {
            Some(last) if start <= last.end => last.end = end,
            _ => joined.push(start..end),
        }
    }
    joined
}

/// Cuts a range of a line into parts of at most `size` bytes, which must be at least twice [`MARGIN`].
/// Neighbours overlap, so that no short statement is seen only in halves.
pub(super) fn parts(line: &str, range: Range<usize>, size: usize) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), range.start);
    while range.end - start > size {
        let end = line.floor_char_boundary(start + size);
        parts.push(start..end);
        start = line.ceil_char_boundary(end - MARGIN);
    }
    parts.push(start..range.end);
    parts
}
