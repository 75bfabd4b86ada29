//! Finds the code of a claim's other places, each with its part of the fix.

use nitless_core::FileChange;
use nitless_core::text::without_whitespace;

use super::{in_file, outside, place, untouched};
use crate::answer::{Claim, StatedPlace};
use crate::context::Codebase;
use crate::report::{Finding, MAX_OTHER_PLACES, OtherPlace, excerpted};
use crate::scope::Scope;

/// Adds to a finding the further locations that its claim names, if their quotes are found in the code. A fix is
/// offered whole or not at all, so if one edit is not found or cannot be kept, all edits are dropped.
pub(super) async fn add(
    claim: &Claim,
    finding: &mut Finding,
    scope: &Scope,
    codebase: &Codebase<'_>,
) {
    let mut is_fix_whole =
        !is_edit(&claim.quote, claim.replacement.as_deref()) || finding.suggestion.is_some();
    for stated in &claim.other_places {
        let found = locate(stated, claim, scope, codebase).await;
        let found = found.filter(|place| !finding.overlaps(place));
        is_fix_whole &= !is_edit(&stated.quotation.quote, stated.replacement.as_deref())
            || found.as_ref().is_some_and(|place| place.suggestion.is_some());
        finding.other_places.extend(found);
    }
    // A record has no room for more places, so the body names the rest.
    let rest = finding.other_places.split_off(finding.other_places.len().min(MAX_OTHER_PLACES));
    if !rest.is_empty() {
        let names: Vec<_> =
            rest.iter().map(|it| format!("`{}:{}`", it.path, it.start_line)).collect();
        finding.body = format!("{}\n\nFurther places: {}.", finding.body, names.join(", "));
    }
    if !is_fix_whole || rest.iter().any(|place| place.suggestion.is_some()) {
        finding.withhold_fix();
    }
}

/// Whether the model's replacement differs from the code that it quotes. Models repeat the quoted code as the
/// replacement to say that the fix is at another location.
fn is_edit(quote: &str, replacement: Option<&str>) -> bool {
    replacement.is_some_and(|text| text.trim_matches('\n') != quote.trim_matches('\n'))
}

async fn locate(
    stated: &StatedPlace,
    claim: &Claim,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> Option<OtherPlace> {
    let claim = claim.at(stated);
    let changed = scope.find(&claim.path).map(|at| &scope.files[at].change);
    let mut location = match changed {
        Some(file) => in_file(&claim, file, codebase).await?,
        None => outside(&claim, scope, codebase).await?,
    };
    // Unlike a finding's own edit, this one may lie outside the hunks.
    if let (Some(replacement), None) = (&stated.replacement, &location.suggestion) {
        let file = untouched(&location.path);
        let placed = place(&stated.quotation, replacement, &file, codebase).await;
        location.suggestion =
            placed.filter(|it| it.lines == location.lines).and_then(|it| it.replacement);
    }
    let finding = location.into_finding(claim.title, claim.body, claim.risk, claim.confidence);
    Some(OtherPlace::of(&finding, scope))
}

/// The most lines of code that are stored with an [`OtherPlace`], so that the stored finding stays small.
const MAX_EXCERPT_LINES: usize = 12;

impl OtherPlace {
    /// Copies a finding's main location into an [`OtherPlace`], the type of a finding's further locations.
    pub(crate) fn of(finding: &Finding, scope: &Scope) -> Self {
        Self {
            path: finding.path.clone(),
            start_line: finding.start_line,
            line: finding.line,
            side: finding.side,
            is_changed: is_in_patch(finding, scope),
            title: None,
            suggestion: finding.suggestion.clone(),
            excerpt: finding.excerpt.clone().map(|mut excerpt| {
                excerpt.lines.truncate(MAX_EXCERPT_LINES);
                excerpt
            }),
        }
    }
}

/// Whether an added or deleted line of the finding's file has the text of one of the finding's lines. Line numbers are
/// not compared, and lines with no letter or digit do not count.
pub(crate) fn is_in_patch(finding: &Finding, scope: &Scope) -> bool {
    let file = scope.file(&finding.path).map(|file| &file.change);
    file.is_some_and(|file| !file.hunks().is_empty() && !is_outside_patch(finding, file))
}

/// Whether `file` has hunks, and no changed line on the finding's side has the text of one of the finding's lines.
/// Lines with no letter or digit do not count.
pub(crate) fn is_outside_patch(finding: &Finding, file: &FileChange) -> bool {
    let own = finding.code().into_iter().filter(|line| line.contains(char::is_alphanumeric));
    let own: Vec<_> = own.map(without_whitespace).collect();
    let lines = file.lines();
    let mut changed =
        lines.filter(|it| it.place.is_changed() && it.place.on(finding.side).is_some());
    !file.hunks().is_empty()
        && !changed.any(|line| own.contains(&without_whitespace(&excerpted(&line.text))))
}
