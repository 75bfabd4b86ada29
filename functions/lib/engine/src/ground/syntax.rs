//! Parses a file with a suggestion applied to it.

use nitless_syntax::{Language, syntax_errors};
use serde::de::IgnoredAny;

use crate::change::ChangeKind;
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
            .flat_map(|it| it.hunks());
        hunks.flat_map(|hunk| &hunk.lines).map(|line| line.text.as_str()).collect()
    };
    let (Some(above), Some(below)) =
        (lines.get(..finding.start_line as usize - 1), lines.get(finding.line as usize..))
    else {
        return false;
    };
    let errors = |lines: &[&str]| errors(finding.path.as_str(), &(lines.join("\n") + "\n"));
    let before = errors(&lines);
    before.is_some()
        && errors(&[above, &[suggestion], below].concat()).is_none_or(|it| Some(it) > before)
}

fn errors(path: &str, text: &str) -> Option<usize> {
    let is_sound = match path.rsplit_once('.')?.1 {
        "json" => serde_json::from_str::<IgnoredAny>(text).is_ok(),
        "yaml" | "yml" => serde_saphyr::from_multiple::<IgnoredAny>(text).is_ok(),
        _ => return syntax_errors(Language::of(path)?, text),
    };
    Some(usize::from(!is_sound))
}
