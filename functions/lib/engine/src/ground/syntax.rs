//! Parses a file with a suggestion applied to it.

use std::ops::RangeInclusive;

use nitless_syntax::{Language, syntax_errors};
use serde::de::IgnoredAny;

use crate::change::{ChangeKind, FileChange};
use crate::codebase::Codebase;
use crate::report::Finding;
use crate::scope::Scope;

/// Whether a finding's suggestion would add a syntax error to its file. A grammar may not know all
/// of its language, so only errors beyond those that the file seems to have already count.
pub(crate) async fn is_broken_by(
    finding: &Finding,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> bool {
    let Some(suggestion) = &finding.suggestion else { return false };
    let document = codebase.document(&finding.path).await;
    let lines: Vec<_> = if let Ok(document) = &document {
        document.unredacted().lines().collect()
    } else {
        // Of a new file, even a bare diff has every line.
        let file = scope.find(finding.path.as_str()).map(|at| &scope.files[at].change);
        let hunks = file
            .filter(|file| file.kind == ChangeKind::Added)
            .into_iter()
            .flat_map(FileChange::hunks);
        hunks.flat_map(|hunk| &hunk.lines).map(|line| line.text.as_str()).collect()
    };
    let (Some(above), Some(below)) =
        (lines.get(..finding.start_line as usize - 1), lines.get(finding.line as usize..))
    else {
        return false;
    };
    let (path, text) = (finding.path.as_str(), |lines: &[&str]| lines.join("\n") + "\n");
    let (before, after) = (text(&lines), text(&[above, &[suggestion], below].concat()));
    let breaks = |is_sound: fn(&str) -> bool| is_sound(&before) && !is_sound(&after);
    let breaks_in = |language| {
        // Counting the errors and not their lines would miss one that runs into another.
        let count = |errors: &[RangeInclusive<u32>]| errors.iter().cloned().flatten().count();
        let errors = syntax_errors(language, &after);
        if errors.as_ref().is_some_and(Vec::is_empty) {
            return false;
        }
        let Some(known) = syntax_errors(language, &before) else { return false };
        // Of lines that the grammar has already lost its way in, it can say nothing.
        !known.iter().any(|it| it.contains(&finding.start_line) && it.contains(&finding.line))
            && errors.is_none_or(|it| count(&it) > count(&known))
    };
    match path.rsplit_once('.').map(|(_, extension)| extension) {
        Some("json") => breaks(|text| serde_json::from_str::<IgnoredAny>(text).is_ok()),
        Some("yaml" | "yml") => {
            breaks(|text| serde_saphyr::from_multiple::<IgnoredAny>(text).is_ok())
        }
        Some("h") => breaks_in(Language::C) && breaks_in(Language::Cpp),
        _ => Language::of(path).is_some_and(breaks_in),
    }
}
