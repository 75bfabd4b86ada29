//! Confirms the code that a finding cites from elsewhere in the repository.

use nitless_core::Side;

use super::Run;
use crate::answer::Quotation;
use crate::context::Codebase;
use crate::report::{Citation, Confidence, Finding};
use crate::scope::Scope;

/// Adds to a finding the places of the quotes that the model gave as evidence, if they are really in the repository. A
/// quote that is neither there nor in the diff limits the finding's confidence to medium.
pub(super) async fn confirm(
    quotations: &[Quotation],
    finding: &mut Finding,
    scope: &Scope,
    codebase: &Codebase<'_>,
) {
    for Quotation { path, line, quote } in quotations {
        let changed = scope.find(path).map(|at| &scope.files[at].change);
        let cite = async |path: &str| {
            let document = codebase.named(path).await.ok()?;
            let quote = Some(quote).filter(|it| it.contains(char::is_alphanumeric))?;
            let (start_line, line) = Run::of_text(document.text()).find(quote, *line)?.into_inner();
            let commit = codebase.commit().map(str::to_owned);
            Some(Citation { path: document.path.clone(), start_line, line, commit })
        };
        // A path may name an untouched file, and also be the end of a changed one's.
        let found = match (cite(path).await, changed) {
            (None, Some(file)) => cite(file.path.as_str()).await,
            (found, _) => found,
        };
        if let Some(citation) = found {
            let is_own = (&citation.path, Side::New) == (&finding.path, finding.side)
                && finding.covers(citation.start_line);
            if !is_own && !finding.evidence.contains(&citation) {
                finding.evidence.push(citation);
            }
            continue;
        }
        // Deleted lines, and those of a bare diff, are real and have nothing to link to.
        let mut runs = changed
            .into_iter()
            .flat_map(|it| Run::all(it, Side::Old).chain(Run::all(it, Side::New)));
        if !runs.any(|run| run.find(quote, None).is_some()) {
            finding.confidence = finding.confidence.min(Confidence::Medium);
        }
    }
}
