//! Compares two versions of a file.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Token};

use crate::RepoPath;
use crate::change::{Content, Hunk, Line, Place};
use crate::content::{decode, git_calls_binary, is_text_at};

/// How many unchanged lines a hunk shows before and after its changed lines, as in git and on the forges.
const CONTEXT: u32 = 3;

/// Compares two versions of the file at a path. An absent version is empty.
///
/// Where git would compare them too, this compares their bytes as git does. Text that git calls binary
/// is decoded first.
pub fn between_versions(path: &RepoPath, old: &[u8], new: &[u8]) -> Content {
    if old == new || !(git_calls_binary(old) || git_calls_binary(new)) {
        return between(old, new);
    }
    let text = |bytes| is_text_at(path, bytes).then(|| decode(bytes));
    match (text(old), text(new)) {
        (Some(old), Some(new)) => between(old.as_bytes(), new.as_bytes()),
        (None, Some(new)) if !new.is_empty() => between(b"", new.as_bytes()),
        (Some(old), None) if !old.is_empty() => Content::MadeBinary,
        _ => Content::Binary,
    }
}

/// Compares two versions of a text line by line. Returns the hunks of their diff, or `Unchanged` if they are equal.
pub fn between(old: &[u8], new: &[u8]) -> Content {
    if old == new {
        return Content::Unchanged;
    }
    let input = InternedInput::new(old, new);
    // The histogram algorithm takes quadratic time when edits are spread evenly over a long file.
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);

    let edits: Vec<_> = diff.hunks().collect();
    let groups = edits.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT);
    Content::Text(groups.map(|edits| hunk(&input, edits)).collect())
}

fn hunk(input: &InternedInput<&[u8]>, edits: &[imara_diff::Hunk]) -> Hunk {
    let line = |tokens: &[Token], index: u32, place| {
        let text = String::from_utf8_lossy(input.interner[*tokens.get(index as usize)?]);
        Some(Line { place, text: text.trim_end_matches(['\r', '\n']).to_owned() })
    };
    // Context is cut off where the file ends.
    let context = |old: Range<u32>, new_start: u32| {
        old.zip(new_start..).map_while(|(old, new)| {
            line(&input.before, old, Place::Context { old: old + 1, new: new + 1 })
        })
    };

    let mut lines = Vec::new();
    let mut shown: Option<(u32, u32)> = None;
    for imara_diff::Hunk { before, after } in edits.iter().cloned() {
        let from = shown.map_or(before.start.saturating_sub(CONTEXT), |(old, _)| old);
        shown = Some((before.end, after.end));
        lines.extend(context(from..before.start, after.start - (before.start - from)));
        lines.extend(before.filter_map(|old| line(&input.before, old, Place::Deleted(old + 1))));
        lines.extend(after.filter_map(|new| line(&input.after, new, Place::Added(new + 1))));
    }
    if let Some((old, new)) = shown {
        lines.extend(context(old..old + CONTEXT, new));
    }
    Hunk { heading: String::new(), lines }
}
