//! Leaves out of the prompts the text of deleted files and the middle of code that only moved. The model can still read
//! both with its tools.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use nitless_core::{ChangeKind, Family, FileChange, Hunk, Line, Place, Role, content};
use nitless_syntax::{Likelihood, is_comment, mentions};

use crate::scope::{Kind, Scope};

/// A prompt shows a deleted file whole if it has at most this many lines.
const MAX_WHOLE_LINES: usize = 20;
/// The most definition lines, such as `fn pay(`, that a prompt shows of one long deleted file.
const MAX_DEFINITIONS: usize = 30;
/// The fewest consecutive lines that count as moved code, whose middle is left out of the prompts.
const MIN_MOVED_LINES: usize = 20;
/// How many lines a prompt shows at each end of moved code, since moving code can cause a bug.
const MOVED_MARGIN: usize = 3;
/// In the search for moved code, the most deleted lines with equal text that are tried as the first line of a moved
/// block.
const MAX_STARTS: usize = 4;

/// The diff lines of one file that are left out of the prompts, because the code only moved.
#[derive(Default)]
struct Moved {
    places: HashSet<Place>,
    /// A note for each block of moved lines that the prompts leave out, with its line count and where it moved to or
    /// from. The key is the first line that is shown after the block.
    notes: HashMap<Place, String>,
    /// The added lines that the prompts leave out as moved code, as sorted ranges of line numbers.
    added: Vec<Range<u32>>,
}

impl Moved {
    fn add(&mut self, lines: &[Line], what_happened: &str) {
        let end = lines.len() - MOVED_MARGIN;
        self.places.extend(lines[MOVED_MARGIN..end].iter().map(|line| line.place));
        let count = end - MOVED_MARGIN;
        let note = format!("({count} lines are left out here: they {what_happened})");
        self.notes.insert(lines[end].place, note);
        if let Place::Added(first) = lines[MOVED_MARGIN].place {
            self.added.push(first..lines[end].place.number());
        }
    }

    fn cut(&self, hunk: &Hunk) -> Vec<Hunk> {
        let parts = hunk.lines.split(|line| self.places.contains(&line.place));
        let part = |lines: &[Line]| Hunk {
            heading: self.notes.get(&lines[0].place).unwrap_or(&hunk.heading).clone(),
            lines: lines.to_vec(),
        };
        parts.filter(|lines| !lines.is_empty()).map(part).collect()
    }
}

impl Scope {
    /// The change as prompts show it: without most lines of long deleted files, and without the middle of moved code.
    /// `None` if there is nothing to leave out.
    pub(crate) fn shortened(&self) -> Option<Self> {
        let moved = moved_code(self);
        let is_long_deletion = |at: usize| {
            let file = &self.files[at];
            file.change.kind == ChangeKind::Deleted
                && file.kind == Kind::Text
                && file.change.lines().nth(MAX_WHOLE_LINES).is_some()
        };
        if moved.is_empty() && !(0..self.files.len()).any(is_long_deletion) {
            return None;
        }
        let mut shortened = self.with_hunks(|at, hunks| match moved.get(&at) {
            // Of a deleted file that was split up, the lines that did not move are the ones to look at.
            Some(moved) => hunks.iter().flat_map(|hunk| moved.cut(hunk)).collect(),
            None if is_long_deletion(at) => definitions(&self.files[at].change),
            None => hunks.to_vec(),
        });
        for (at, Moved { added, .. }) in moved {
            shortened.files[at].moved_here = added;
        }
        Some(shortened)
    }
}

/// The lines that a prompt shows of a long deleted file: its definitions, preferring the least indented, or else its
/// first line. The search for related code looks for code that still uses the defined names.
fn definitions(file: &FileChange) -> Vec<Hunk> {
    let is_code = Family::of(file.path.as_str()).is_some();
    let defines = |line: &&Line| {
        is_code
            && !is_comment(&line.text)
            && mentions(&line.text).any(|it| it.likelihood() == Some(Likelihood::Likely))
    };
    let mut lines: Vec<_> = file.lines().filter(defines).collect();
    lines.sort_by_key(|line| line.text.len() - line.text.trim_start().len());
    lines.truncate(MAX_DEFINITIONS);
    lines.sort_by_key(|line| line.place.number());
    if lines.is_empty() {
        lines.extend(file.lines().next());
    }
    let count = file.lines().count();
    let heading = format!("(most of the {count} deleted lines are left out: `read_diff` has them)");
    lines.into_iter().map(|it| Hunk { heading: heading.clone(), lines: vec![it.clone()] }).collect()
}

/// Finds moved code: long runs of lines that are deleted in one place and added in another, in files of the same
/// language and [`Role`]. The map's key is the file's index in `scope`.
fn moved_code(scope: &Scope) -> HashMap<usize, Moved> {
    let (mut deleted, mut added) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for (at, file) in scope.readable().filter(|(at, _)| scope.files[*at].kind == Kind::Text) {
        let Some(family) = Family::of(file.path.as_str()) else { continue };
        let kind = (family, Role::of(&file.path));
        let same_marker = |a: &Line, b: &Line| a.place.marker() == b.place.marker();
        let runs = file.hunks().iter().flat_map(|hunk| hunk.lines.chunk_by(same_marker));
        for run in runs.filter(|run| run.len() >= MIN_MOVED_LINES) {
            match run[0].place {
                Place::Added(_) => added.push((at, kind, run)),
                Place::Deleted(_) => {
                    for start in 0..=run.len() - MIN_MOVED_LINES {
                        let starts = deleted.entry((kind, run[start].text.as_str())).or_default();
                        starts.extend((starts.len() < MAX_STARTS).then_some((at, &run[start..])));
                    }
                }
                Place::Context { .. } => {}
            }
        }
    }

    let mut moved = HashMap::<usize, Moved>::new();
    // The deleted lines that have moved. A second copy of them is new code.
    let mut taken = HashSet::new();
    for (at, kind, mut rest) in added {
        while rest.len() >= MIN_MOVED_LINES {
            let common = |&(from, old): &(usize, &'_ [Line])| {
                // A placeholder may stand for different text in the two places.
                let is_same = |(old, new): &(&Line, &Line)| {
                    old.text == new.text
                        && !content::is_altered(&new.text)
                        && !taken.contains(&(from, old.place))
                };
                old.iter().zip(rest).take_while(is_same).count()
            };
            let starts = deleted.get(&(kind, rest[0].text.as_str())).into_iter().flatten();
            let longest = starts.map(|it| (common(it), *it)).max_by_key(|(length, _)| *length);
            let Some((length, (from, old))) = longest.filter(|it| it.0 >= MIN_MOVED_LINES) else {
                rest = &rest[1..];
                continue;
            };
            let (old, new) = (&old[..length], &rest[..length]);
            taken.extend(old.iter().map(|line| (from, line.place)));
            let name = |file: usize, lines: &[Line]| {
                let path = scope.files[file].change.path.as_str().replace(char::is_control, " ");
                format!("line {} of {path}", lines[MOVED_MARGIN].place.number())
            };
            moved.entry(from).or_default().add(old, &format!("moved to {}", name(at, new)));
            let origin = format!("came unchanged from old {}", name(from, old));
            moved.entry(at).or_default().add(new, &origin);
            rest = &rest[length..];
        }
    }
    moved
}
