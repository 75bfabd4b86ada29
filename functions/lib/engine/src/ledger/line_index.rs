//! An index of the lines of a change, so that following one finding does not read all of them.

use std::collections::{BTreeSet, HashMap};

use nitless_core::text::without_whitespace;
use nitless_core::{Line, Side};

use crate::report::{Excerpt, Finding, excerpted};
use crate::scope::{Delta, Scope};

/// How many newly changed lines on each side of an earlier finding are searched for its edited code.
const MAX_FRESH_LINES: usize = 50;
/// Limits the search for an earlier finding's code in its own file. For each line of its excerpt, this many equal diff
/// lines are tried before its old position, and this many after it.
const MAX_COPIES: usize = 4;
/// Limits the search for an earlier finding's code in other files. For each line of its excerpt, this many equal diff
/// lines are tried, and also this many that are equal and newly changed.
const MAX_COPIES_ELSEWHERE: usize = 16;
/// When an earlier finding's code is searched for by a nearby line of its excerpt, the distance between the two may
/// have changed by up to this many lines.
const MAX_SHIFT: usize = 2;

/// An index of the diff's old and new lines, used to find where the code of earlier findings now is.
pub(super) struct LineIndex<'a> {
    pub(super) scope: &'a Scope,
    pub(super) delta: &'a Delta<'a>,
    old: Version<'a>,
    new: Version<'a>,
}

/// An index of the diff's lines on one side, old or new, for all changed files.
#[derive(Default)]
struct Version<'a> {
    /// The diff's lines on this side, old or new, sorted by file and then by line number.
    lines: Vec<Indexed<'a>>,
    /// The indices in `lines` of the changed lines that no earlier round has read.
    fresh: Vec<usize>,
    /// For each line text, without its white space, the indices in `lines` of the lines that have it.
    by_text: HashMap<String, Vec<usize>>,
}

/// A line of the diff, with the indices of its file and its hunk.
#[derive(Clone, Copy)]
pub(super) struct Indexed<'a> {
    pub(super) file: usize,
    hunk: usize,
    pub(super) line: &'a Line,
}

/// Consecutive lines of one hunk that may be a finding's code.
pub(super) struct Window<'w, 'a> {
    pub(super) lines: &'w [Indexed<'a>],
    /// The lines just before the window's `lines`, in the same hunk.
    pub(super) before: &'w [Indexed<'a>],
    /// The lines just after the window's `lines`, in the same hunk.
    pub(super) after: &'w [Indexed<'a>],
}

/// A line's text, shortened as in an excerpt and without white space, to compare it with a finding's code.
pub(super) fn comparable(text: &str) -> String {
    without_whitespace(&excerpted(text))
}

impl<'a> LineIndex<'a> {
    pub(super) fn new(scope: &'a Scope, delta: &'a Delta<'a>) -> Self {
        let [old, new] = [Side::Old, Side::New].map(|side| {
            let mut version = Version::default();
            for (file, change) in scope.readable() {
                let hunks = change.hunks().iter().enumerate();
                let lines = hunks.flat_map(|(at, it)| it.lines.iter().map(move |line| (at, line)));
                for (hunk, line) in lines.filter(|(_, line)| line.place.on(side).is_some()) {
                    let position = version.lines.len();
                    version.lines.push(Indexed { file, hunk, line });
                    version.fresh.extend(delta.is_fresh(file, line.place).then_some(position));
                    version.by_text.entry(comparable(&line.text)).or_default().push(position);
                }
            }
            version
        });
        Self { scope, delta, old, new }
    }

    fn version(&self, side: Side) -> &Version<'a> {
        match side {
            Side::Old => &self.old,
            Side::New => &self.new,
        }
    }

    /// The line ranges to try when searching a finding's own `file` for its code: near its old position, at newly
    /// changed lines and at lines equal to one in its excerpt. Each range has up to `margin` more lines on each side.
    pub(super) fn in_file(
        &self,
        finding: &Finding,
        file: usize,
        margin: usize,
    ) -> impl Iterator<Item = Window<'_, 'a>> + use<'_, 'a> {
        let (version, length) = (self.version(finding.side), finding.code().len());
        let old_position = version.lines.partition_point(|it| {
            (it.file, it.line.place.on(finding.side)) < (file, Some(finding.start_line))
        });
        let fresh = nearest(&version.fresh, old_position, MAX_FRESH_LINES);
        let mut starts =
            version.starts(finding, |all| nearest(all, old_position, MAX_COPIES).into());
        starts.extend(fresh.iter().flat_map(|at| (at + 1).saturating_sub(length)..=*at));
        starts.retain(|start| version.lines.get(*start).is_some_and(|it| it.file == file));
        starts.into_iter().filter_map(move |start| version.window(start, length, margin))
    }

    /// The line ranges to try when searching files other than `own_file` for a finding's code: at lines equal to one in
    /// its excerpt. Each range has up to `margin` more lines on each side.
    pub(super) fn elsewhere(
        &self,
        finding: &Finding,
        own_file: Option<usize>,
        margin: usize,
    ) -> impl Iterator<Item = Window<'_, 'a>> + use<'_, 'a> {
        let (version, length) = (self.version(finding.side), finding.code().len());
        let is_elsewhere =
            |at: &usize| version.lines.get(*at).is_some_and(|it| Some(it.file) != own_file);
        let is_fresh = |at: &usize| version.fresh.binary_search(at).is_ok();
        let mut starts = version.starts(finding, |all| {
            let copies = || all.iter().copied().filter(is_elsewhere);
            let fresh = copies().filter(is_fresh).take(MAX_COPIES_ELSEWHERE);
            fresh.chain(copies().take(MAX_COPIES_ELSEWHERE)).collect()
        });
        starts.retain(is_elsewhere);
        starts.into_iter().filter_map(move |start| version.window(start, length, margin))
    }
}

impl<'a> Version<'a> {
    /// The indices in `lines` at which a finding's code may start, judging by the diff lines that equal a line of its
    /// excerpt. `choose` gets the indices of such equal lines, and picks those to try.
    fn starts(
        &self,
        finding: &Finding,
        choose: impl Fn(&[usize]) -> Vec<usize>,
    ) -> BTreeSet<usize> {
        let mut starts = BTreeSet::new();
        for (number, text) in finding.excerpt.iter().flat_map(Excerpt::numbered) {
            let copies = self.by_text.get(&without_whitespace(text)).map(|all| choose(all));
            let shift = if finding.covers(number) { 0 } else { MAX_SHIFT };
            for copy in copies.into_iter().flatten() {
                let start = (copy + finding.start_line as usize).saturating_sub(number as usize);
                starts.extend(start.saturating_sub(shift)..=start + shift);
            }
        }
        starts
    }

    /// The `length` diff lines from index `start`, with up to `margin` lines on each side. `None` unless the `length`
    /// lines are all in one hunk.
    fn window(&self, start: usize, length: usize, margin: usize) -> Option<Window<'_, 'a>> {
        let (before, rest) = self.lines.split_at_checked(start)?;
        let (lines, after) = rest.split_at_checked(length)?;
        let first = lines.first()?;
        let is_in_hunk = |it: &&Indexed<'_>| (it.file, it.hunk) == (first.file, first.hunk);
        lines.last().filter(is_in_hunk)?;
        let above = before.iter().rev().take(margin).take_while(is_in_hunk).count();
        let below = after.iter().take(margin).take_while(is_in_hunk).count();
        Some(Window { lines, before: &before[start - above..], after: &after[..below] })
    }
}

/// The values of the sorted `positions` that are nearest to `centre`: up to `count` on each side of it.
fn nearest(positions: &[usize], centre: usize, count: usize) -> &[usize] {
    let middle = positions.partition_point(|it| *it < centre);
    &positions[middle.saturating_sub(count)..positions.len().min(middle + count)]
}
