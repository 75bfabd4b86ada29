//! Parses a file with a suggestion applied to it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use nitless_core::{ChangeKind, Language, RepoPath, edit};
use nitless_syntax::syntax_errors;
use serde::de::IgnoredAny;

use crate::context::Codebase;
use crate::report::Finding;
use crate::scope::Scope;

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
        let Some(before) = text_of(path, scope, codebase).await else { continue };
        let first = edits.iter().map(|edit| *edit.lines.start()).min().unwrap_or(1);
        let lines = first..=edits.iter().map(|edit| *edit.lines.end()).max().unwrap_or(first);
        let after = edit::apply(&before, edits);
        if after.is_ok_and(|after| breaks(path, &before, &after, &lines) == Some(true)) {
            return true;
        }
    }
    false
}

/// The whole text of a changed file, with LF after every line. It is not redacted, so it must only be parsed.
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

/// Whether an edit of some lines adds a syntax error. Returns `None` if that cannot be decided. A grammar may not know
/// all of its language, so only errors beyond those of the unedited file count.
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
