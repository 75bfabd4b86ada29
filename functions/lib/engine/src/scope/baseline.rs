//! What has been read of a change, and how a newer version of that change differs from it.
//!
//! It compares patch with patch, by content. Commits and line numbers play no part, so a rebase or a
//! force-push differs only where the change itself does.

mod needs;
mod patch;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};
use nitless_core::content::notebook::TEXT_CELL;
use nitless_core::journal::Key;
use nitless_core::{FileChange, Glob, Globs, Hunk, Line, Place, RepoPath, Side};
use serde::{Deserialize, Serialize};

use self::needs::NewNames;
pub use self::patch::BaselinePatch;
use crate::report::presentation::Overview;
use crate::report::{Finding, Outcome, Report};
use crate::scope::Scope;

/// The hexadecimal digits of a line's hash in the baseline. It must be long: an author who found two lines with one
/// hash could swap them without a review.
const HASH_DIGITS: usize = 32;
/// How many lines of the patch a later round shows on either side of what has changed since the last round.
const MARGIN: usize = 12;

/// The lines that earlier rounds have read, as hashes, and the summaries that those rounds wrote.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    files: BTreeMap<RepoPath, Read>,
    /// The model's latest summary of the change, which the next round updates. Empty if the model gave none.
    pub summary: String,
    /// The model's text on how the change differs from its description. Later rounds reuse it until one writes a new
    /// text.
    pub mismatch: Option<String>,
    /// A hash of the description that `mismatch` is about. `None` if there is no mismatch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// The change's labels, reading order and diagram. Later rounds reuse them until one makes new ones.
    #[serde(default)]
    pub(crate) overview: Overview,
    /// Whether the round that made the baseline was incomplete.
    is_partial: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Read {
    /// The baseline's hashes of those of a file's [`significant_lines`] that were read, joined into one string.
    lines: String,
    /// Hashes of the identifiers that this file depends on and that the change adds, from [`NewNames::needed_by`].
    #[serde(default, skip_serializing_if = "String::is_empty")]
    needs: String,
    summary: Option<String>,
}

impl Baseline {
    /// The baseline of every reviewed file, except the `unread` lines, which are given with their file's index.
    /// `summary` is the model's summary of the change, if it gave one.
    pub(crate) fn of(
        scope: &Scope,
        unread: &HashSet<(usize, Place)>,
        report: &Report,
        summary: Option<String>,
    ) -> Self {
        let new_names = NewNames::of(scope);
        let files = scope.readable().map(|(at, file)| {
            let read = significant_lines(file).filter(|it| !unread.contains(&(at, it.line.place)));
            let lines = read.map(|it| it.hash()).collect();
            let (needs, summary) = (new_names.needed_by(file), report.files[at].summary.clone());
            (file.path.clone(), Read { lines, needs, summary })
        });
        let files = files.filter(|(_, read): &(_, Read)| !read.lines.is_empty()).collect();
        Self {
            files,
            summary: summary.filter(|_| report.outcome != Outcome::Failed).unwrap_or_default(),
            mismatch: report.mismatch.clone(),
            description: report.mismatch.is_some().then(|| description_hash(scope)),
            overview: report.presentation.overview.clone(),
            is_partial: report.outcome != Outcome::Reviewed,
        }
    }

    /// Whether the round that made the baseline was incomplete.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The files of which any line has been read.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.files.keys()
    }

    pub(crate) fn summary_of(&self, path: &RepoPath) -> Option<&String> {
        self.files.get(path)?.summary.as_ref()
    }
}

/// A line of a file's diff, with the index of its hunk and its index in that hunk.
struct PatchLine<'a> {
    hunk: usize,
    index: usize,
    line: &'a Line,
    is_in_text_cell: bool,
}

impl PatchLine<'_> {
    fn hash(&self) -> String {
        hash(self.line.place.marker(), &self.line.text, self.is_in_text_cell)
    }
}

/// The hash by which the baseline remembers a diff line. A line in a notebook's text cell gets a different hash, so
/// that it is read again if it becomes code.
fn hash(marker: char, text: &str, is_in_text_cell: bool) -> String {
    let kind = if is_in_text_cell { TEXT_CELL } else { "" };
    Key::of([&format!("{marker}{kind}"), text]).short(HASH_DIGITS)
}

fn description_hash(scope: &Scope) -> String {
    Key::of([scope.intent.description.as_str()]).short(HASH_DIGITS)
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

/// The diff lines that the baseline stores: the changed lines, and on each side the unchanged lines up to the first
/// that contains a word. Lines further away are left out, because they change with the base branch.
fn significant_lines(file: &FileChange) -> impl Iterator<Item = PatchLine<'_>> {
    fn near_changes<'a>(lines: impl Iterator<Item = &'a Line>) -> Vec<bool> {
        let step = |continues: &mut bool, line: &Line| {
            let is_near = *continues || line.place.is_changed();
            *continues = line.place.is_changed() || (*continues && !has_words(&line.text));
            Some(is_near)
        };
        lines.scan(false, step).collect()
    }
    file.hunks().iter().enumerate().flat_map(|(hunk, Hunk { heading, lines })| {
        let is_in_text_cell = heading == TEXT_CELL;
        let (after, before) = (near_changes(lines.iter()), near_changes(lines.iter().rev()));
        let located = move |(index, line)| PatchLine { hunk, index, line, is_in_text_cell };
        let all = lines.iter().enumerate().map(located);
        all.filter(move |it| after[it.index] || before[lines.len() - 1 - it.index])
    })
}

/// How a change differs from the baseline, and so what a round reads.
pub(crate) struct Delta<'a> {
    baseline: &'a Baseline,
    /// How each changed file differs from the baseline. `None` for a file that the baseline does not have.
    files: Vec<Option<Difference<'a>>>,
    /// For each file, whether somebody has asked to have it read again.
    asked_for: Vec<bool>,
    /// The topic that somebody asked the review to focus on, if the request named no files.
    pub(crate) focus: Option<&'a str>,
}

#[derive(Default)]
struct Difference<'a> {
    /// The file's added and deleted lines that no earlier round has read.
    fresh: HashSet<Place>,
    /// The diff lines that this round must read: those that are new, that have new neighbouring lines, or that depend
    /// on an identifier in `lost_names`.
    touched: HashSet<Place>,
    /// The hash of each line that has left the file's diff since the last round. The `bool` is true if new changed
    /// lines replaced it.
    left: HashMap<&'a str, bool>,
    /// The parts of the file's diff that this round shows the model, in order: each is a hunk's index and a range of
    /// its lines.
    windows: Vec<(usize, Range<usize>)>,
    /// The identifiers that this file depends on, and whose definitions in the change have moved to another file or
    /// gone since the last round.
    lost_names: BTreeSet<String>,
}

impl<'a> Difference<'a> {
    fn between(read: &'a Read, file: &FileChange, new_names: &NewNames<'_>) -> Self {
        let digits = (0..read.lines.len()).step_by(HASH_DIGITS);
        let before: Vec<_> = digits.filter_map(|at| read.lines.get(at..at + HASH_DIGITS)).collect();
        let patch_lines: Vec<_> = significant_lines(file).collect();
        let after: Vec<_> = patch_lines.iter().map(PatchLine::hash).collect();
        let mut input = InternedInput::<&str>::default();
        input.update_before(before.iter().copied());
        input.update_after(after.iter().map(String::as_str));
        let diff = Diff::compute(Algorithm::Myers, &input);
        let indices = |range: Range<u32>| range.start as usize..range.end as usize;
        let edits: Vec<_> =
            diff.hunks().map(|it| (indices(it.before), indices(it.after))).collect();
        let widened = |range: &Range<usize>, by: usize| {
            &patch_lines[range.start.saturating_sub(by)..patch_lines.len().min(range.end + by)]
        };

        let mut this = Self { lost_names: new_names.lost_by(file, &read.needs), ..Self::default() };
        let inserted = edits.iter().flat_map(|(_, inserted)| &patch_lines[inserted.clone()]);
        this.fresh = inserted.map(|it| it.line.place).filter(|it| it.is_changed()).collect();
        for (removed, inserted) in edits {
            let is_fresh = |it: &PatchLine<'_>| this.fresh.contains(&it.line.place);
            let is_replaced = widened(&inserted, 1).iter().any(is_fresh);
            let margin = usize::from(!patch_lines[inserted.clone()].iter().any(is_fresh));
            for hash in &before[removed] {
                *this.left.entry(hash).or_default() |= is_replaced;
            }
            this.touched.extend(widened(&inserted, margin).iter().map(|it| it.line.place));
        }
        for PatchLine { hunk, index, line, .. } in &patch_lines {
            if this.lost_names_on(line).next().is_some() {
                this.touched.insert(line.place);
            }
            if this.touched.contains(&line.place) {
                let end = file.hunks()[*hunk].lines.len().min(index + MARGIN + 1);
                match (this.windows.last_mut(), index.saturating_sub(MARGIN)) {
                    (Some((last, lines)), start) if last == hunk && start <= lines.end => {
                        lines.end = end;
                    }
                    (_, start) => this.windows.push((*hunk, start..end)),
                }
            }
        }
        this
    }

    fn lost_names_on<'l>(&self, line: &'l Line) -> impl Iterator<Item = &'l str> {
        let uses = (!self.lost_names.is_empty()).then(|| needs::needs_of_line(line));
        uses.into_iter().flatten().filter(|name| self.lost_names.contains(*name))
    }

    /// A note for a hunk's heading that tells the model which identifiers in these `lines` have had their definition
    /// moved or removed since the last round. `None` if there are none.
    fn lost_names_note(&self, lines: &[Line]) -> Option<String> {
        let names: BTreeSet<_> = lines.iter().flat_map(|line| self.lost_names_on(line)).collect();
        let names = Vec::from_iter(names).join(", ");
        (!names.is_empty()).then(|| {
            format!("(since the last review, the change's own definition has moved or gone for: {names})")
        })
    }
}

impl<'a> Delta<'a> {
    pub(crate) fn new(scope: &Scope, baseline: &'a Baseline, request: Option<&'a str>) -> Self {
        let new_names =
            if baseline.files.is_empty() { NewNames::default() } else { NewNames::of(scope) };
        let changes = || scope.files.iter().map(|file| &file.change);
        let compare = |file: &FileChange| {
            baseline.files.get(&file.path).map(|read| Difference::between(read, file, &new_names))
        };
        let words = request.map(str::trim).filter(|words| !words.is_empty());
        let named = words.and_then(|words| named_files(words, scope));
        // After an incomplete round, a request reads what was left unread and not everything.
        let wants_all = request.is_some() && !baseline.is_partial;
        Self {
            baseline,
            files: changes().map(compare).collect(),
            focus: if named.is_none() { words } else { None },
            asked_for: named.unwrap_or_else(|| vec![wants_all; scope.files.len()]),
        }
    }

    /// How a file differs from the baseline. `None` if this round reads the file's whole diff.
    fn part(&self, file: usize) -> Option<&Difference<'a>> {
        if self.asked_for[file] { None } else { self.files[file].as_ref() }
    }

    /// Whether this round reads only what is new in a file, and not its whole diff, because an earlier round has read
    /// it.
    pub(crate) fn is_part(&self, file: usize) -> bool {
        self.part(file).is_some()
    }

    /// Whether any part of the change is left out, because an earlier round has read it.
    pub(crate) fn is_partial(&self) -> bool {
        (0..self.files.len()).any(|file| self.is_part(file))
    }

    /// The part of the change that this round reads. `None` if it reads everything.
    pub(crate) fn narrow(&self, scope: &Scope) -> Option<Scope> {
        let cut = |file: usize, hunks: &[Hunk]| {
            let Some(part) = self.part(file) else { return hunks.to_vec() };
            let window = |(hunk, range): &(usize, Range<usize>)| {
                let Hunk { heading, lines } = &hunks[*hunk];
                let heading = if range.start == 0 { heading.clone() } else { String::new() };
                let lines = lines[range.clone()].to_vec();
                Hunk { heading: part.lost_names_note(&lines).unwrap_or(heading), lines }
            };
            part.windows.iter().map(window).collect()
        };
        self.is_partial().then(|| scope.with_hunks(cut))
    }

    /// The earlier round's summary of the whole change, if there is one and this round reads only a part.
    pub(crate) fn earlier_summary(&self) -> Option<&'a str> {
        Some(self.baseline.summary.as_str()).filter(|it| self.is_partial() && !it.is_empty())
    }

    /// The earlier round's description of each file of which this round reads some lines, but not all.
    pub(crate) fn earlier_descriptions<'s>(
        &'s self,
        scope: &'s Scope,
    ) -> impl Iterator<Item = (&'s RepoPath, &'s String)> {
        let partly_read = scope.readable().filter(|(at, _)| self.is_part(*at) && !self.skips(*at));
        partly_read
            .filter_map(|(_, file)| Some((&file.path, self.baseline.summary_of(&file.path)?)))
    }

    /// Whether this round reads no line of a file, because the file is as an earlier round read it.
    pub(crate) fn skips(&self, file: usize) -> bool {
        self.part(file).is_some_and(|part| part.windows.is_empty())
    }

    /// Whether the author has taken back lines of a file that this round reads only in part. The part does not show
    /// those lines, so it is not enough to correct the file's description.
    pub(crate) fn has_undone_lines(&self, file: usize) -> bool {
        self.part(file).is_some_and(|Difference { left, fresh, .. }| {
            left.values().any(|is_replaced| !is_replaced) || left.len() > 2 * fresh.len()
        })
    }

    /// Whether the author has taken back a file or some lines, and this round reads only a part of the `whole` change.
    pub(crate) fn has_undone_work(&self, whole: &Scope) -> bool {
        let has_left = |path: &RepoPath| whole.file(path).is_none_or(|it| it.skip_reason.is_some());
        self.is_partial()
            && (self.baseline.paths().any(has_left)
                || (0..self.files.len()).any(|file| self.has_undone_lines(file)))
    }

    /// Whether an earlier round found that the change differs from its description, and that text has changed since.
    pub(crate) fn has_new_description(&self, scope: &Scope) -> bool {
        self.kept_mismatch().is_some() && self.baseline.description != Some(description_hash(scope))
    }

    /// Whether the earlier round's labels, reading order and diagram still serve: that round was complete, nothing was
    /// taken back, and `read`, the part that this round reads, is at most half of the `whole` change.
    pub(crate) fn keeps_overview(&self, whole: &Scope, read: &Scope) -> bool {
        self.is_partial()
            && !self.baseline.is_partial
            && !self.has_undone_work(whole)
            && read.changed_lines() * 2 <= whole.changed_lines()
    }

    /// An earlier round's text on how the change differs from its description, unless all of the change is read again.
    pub(crate) fn kept_mismatch(&self) -> Option<&str> {
        if self.is_partial() { self.baseline.mismatch.as_deref() } else { None }
    }

    /// Whether a line is a changed one that no round has read.
    pub(crate) fn is_fresh(&self, file: usize, place: Place) -> bool {
        place.is_changed() && self.files[file].as_ref().is_none_or(|it| it.fresh.contains(&place))
    }

    /// Whether an earlier round has read the line at `place` as it now is: with the same neighbouring lines, and with
    /// no definition that it depends on moved or removed since.
    pub(crate) fn has_read(&self, file: usize, place: Place) -> bool {
        self.files[file].as_ref().is_some_and(|it| !it.touched.contains(&place))
    }

    /// Whether any readable file of the change is new to the baseline or differs from it. A file that has left the
    /// change does not count.
    pub(crate) fn has_changed(&self, scope: &Scope) -> bool {
        let differs =
            |file: usize| self.files[file].as_ref().is_none_or(|it| !it.windows.is_empty());
        scope.readable().any(|(file, _)| differs(file))
    }

    /// Whether an earlier round has read any of the file.
    pub(crate) fn knows(&self, file: usize) -> bool {
        self.files[file].is_some()
    }

    /// Whether a line is a changed one that no round has read, or that somebody has asked to have read again.
    pub(crate) fn needs_review(&self, file: usize, place: Place) -> bool {
        self.is_fresh(file, place) || (place.is_changed() && self.asked_for[file])
    }

    /// Whether a finding lies only on lines that an earlier round has reviewed, and that this round has no reason to
    /// read again.
    pub(crate) fn has_reviewed(&self, scope: &Scope, finding: &Finding) -> bool {
        let is_own = |place: &Place| place.on(finding.side).is_some_and(|it| finding.covers(it));
        let part = scope.find(finding.path.as_str()).and_then(|file| self.part(file));
        part.is_some_and(|part| !part.touched.iter().any(is_own))
    }

    /// Whether any of these `lines` have left a file's diff since the last round, and if so, whether they were
    /// rewritten or reverted. `None` if none has left.
    pub(crate) fn removal(&self, file: usize, side: Side, lines: &[&str]) -> Option<Removal> {
        let markers = [if side == Side::New { '+' } else { '-' }, ' '];
        let lines = lines.iter().filter(|line| has_words(line));
        let hashes_of = |line| markers.map(|it| [hash(it, line, false), hash(it, line, true)]);
        let hashes: Vec<_> = lines.copied().flat_map(hashes_of).flatten().collect();
        let left = &self.files[file].as_ref()?.left;
        let is_replaced = *hashes.iter().filter_map(|hash| left.get(hash.as_str())).max()?;
        Some(if is_replaced { Removal::Rewritten } else { Removal::Reverted })
    }
}

/// How lines that an earlier round read have left the patch: replaced by new changed lines, or undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Removal {
    Rewritten,
    Reverted,
}

/// For each file, whether the words of a review request name it. Returns `None` unless every word is a path or a glob
/// that matches a changed file.
fn named_files(words: &str, scope: &Scope) -> Option<Vec<bool>> {
    let mut named = vec![false; scope.files.len()];
    for word in words.split_whitespace().map(|word| word.trim_matches(['`', ','])) {
        let globs = Glob::new(word).and_then(|glob| Globs::new(&[glob])).unwrap_or_default();
        let is_named = |path: &RepoPath| path.as_str() == word || globs.first_match(path).is_some();
        let mut files =
            (0..named.len()).filter(|at| is_named(&scope.files[*at].change.path)).peekable();
        files.peek()?;
        files.for_each(|at| named[at] = true);
    }
    Some(named)
}
