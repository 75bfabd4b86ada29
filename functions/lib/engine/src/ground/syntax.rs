//! Parses a file with a suggestion applied to it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use nitless_core::{ChangeKind, Edit, Language, RepoPath, edit};
use nitless_syntax::{Definition, Kind, syntax_errors};
use serde::de::IgnoredAny;

use crate::context::{Codebase, Document};
use crate::report::Finding;
use crate::scope::Scope;

/// A file of up to this many lines is always parsed whole.
const MAX_LINES_PARSED_WHOLE: u32 = 200;

/// Whether a finding's fix is known to add a syntax error to any of its files.
pub(crate) async fn is_broken_by(
    finding: &Finding,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> bool {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (path, edit) in finding.edits() {
        files.entry(path).or_default().push(edit);
    }
    for (path, edits) in files {
        let first = edits.iter().map(|edit| *edit.lines.start()).min().unwrap_or(1);
        let lines = first..=edits.iter().map(|edit| *edit.lines.end()).max().unwrap_or(first);
        if codebase.document(path).await.is_ok_and(|it| parses_alone(&it, &edits, &lines)) {
            continue;
        }
        let Some(before) = text_of(path, scope, codebase).await else { continue };
        let after = edit::apply(&before, edits);
        if after.is_ok_and(|after| breaks(path, &before, &after, &lines) == Some(true)) {
            return true;
        }
    }
    false
}

/// A quick syntax check for a long file: whether it parses after the `edits`, without the functions outside `lines`.
/// This saves parsing the whole file for each suggestion. If false, the caller must parse the whole file.
fn parses_alone(document: &Document, edits: &[Edit<'_>], lines: &RangeInclusive<u32>) -> bool {
    let language = Language::of(document.path.as_str());
    let Some(language) = language.filter(|_| document.line_count() > MAX_LINES_PARSED_WHOLE) else {
        return false;
    };
    let is_other_function = |it: &&Definition| {
        let is_apart = it.lines.end() < lines.start() || it.lines.start() > lines.end();
        it.kind == Kind::Function && !it.is_local && is_apart
    };
    let (mut kept, mut next) = (Vec::new(), 1);
    for other in document.outline().definitions.iter().filter(is_other_function) {
        kept.extend(next..*other.lines.start());
        next = next.max(other.lines.end() + 1);
    }
    kept.extend(next..=document.line_count());
    let text: String = kept.iter().flat_map(|it| [document.unredacted_line(*it), "\n"]).collect();
    let renumber = |line: &u32| (1..).zip(&kept).find(|(_, it)| *it == line).map_or(0, |it| it.0);
    let edits = edits.iter().map(|edit| Edit {
        lines: renumber(edit.lines.start())..=renumber(edit.lines.end()),
        text: edit.text,
    });
    let after = edit::apply(&text, edits.collect());
    after.is_ok_and(|after| syntax_errors(language, &after).is_some_and(|it| it.is_empty()))
}

/// The whole new text of a file, with LF after every line, or `None` if it cannot be read. It is not redacted, so it
/// must only be parsed.
pub(crate) async fn text_of(
    path: &RepoPath,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> Option<String> {
    let document = codebase.document(path).await;
    let lines: Vec<_> = if let Ok(document) = &document {
        document.unredacted().lines().collect()
    } else {
        // Of a new file, even a bare diff has every line.
        let file = &scope.files[scope.find(path.as_str())?].change;
        if file.kind != ChangeKind::Added {
            return None;
        }
        file.lines().map(|line| line.text.as_str()).collect()
    };
    Some(lines.join("\n") + "\n")
}

/// Whether editing `lines` adds a syntax error to a file, given its text `before` and `after`. `None` if that is
/// unknown. A grammar may not know all of its language, so only errors beyond those in `before` count.
pub(crate) fn breaks(
    path: &RepoPath,
    before: &str,
    after: &str,
    lines: &RangeInclusive<u32>,
) -> Option<bool> {
    let breaks = |is_sound: fn(&str) -> bool| {
        if is_sound(after) { Some(false) } else { is_sound(before).then_some(true) }
    };
    let breaks_in = |language| {
        // Counting the errors and not their lines would miss one that runs into another.
        let count = |errors: &[RangeInclusive<u32>]| errors.iter().cloned().flatten().count();
        let errors = syntax_errors(language, after);
        if errors.as_ref().is_some_and(Vec::is_empty) {
            return Some(false);
        }
        let known = syntax_errors(language, before)?;
        // The grammar can say nothing about lines that are already inside a syntax error.
        let is_lost = known.iter().any(|it| it.contains(lines.start()) && it.contains(lines.end()));
        (!is_lost).then(|| errors.is_none_or(|it| count(&it) > count(&known)))
    };
    match path.as_str().rsplit_once('.').map(|(_, extension)| extension) {
        Some("json") => breaks(|text| serde_json::from_str::<IgnoredAny>(text).is_ok()),
        Some("yaml" | "yml") => {
            breaks(|text| serde_saphyr::from_multiple::<IgnoredAny>(text).is_ok())
        }
        Some("h") if breaks_in(Language::C) == Some(false) => Some(false),
        Some("h") => breaks_in(Language::C).and(breaks_in(Language::Cpp)),
        _ => breaks_in(Language::of(path.as_str())?),
    }
}
