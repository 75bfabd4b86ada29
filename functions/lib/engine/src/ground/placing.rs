//! Finds the lines of a proposed edit. Unlike a finding, an edit is useless unless its place is certain.

use std::ops::RangeInclusive;

use nitless_core::{FileChange, Side};

use super::{Run, distance, quote, quote_variants, suggest};
use crate::answer::Quotation;
use crate::context::Codebase;

/// An edit that the model suggested, once it is located: the lines in the new file, and their replacement.
pub(crate) struct Placed {
    pub(crate) lines: RangeInclusive<u32>,
    /// Whether the forge would accept a review comment with a suggested edit on exactly these lines.
    pub(crate) inline: bool,
    pub(crate) original: String,
    /// The lines that replace `original`. `None` if the model's edit is unusable, for example unclear or no change.
    pub(crate) replacement: Option<String>,
}

/// Finds the lines of `file` that a model's suggested edit replaces. `None` unless the edit's quote occurs exactly once
/// in the file, or exactly once at the line number that the model gave.
pub(crate) async fn place(
    Quotation { line, quote: given, .. }: &Quotation,
    replacement: &str,
    file: &FileChange,
    codebase: &Codebase<'_>,
) -> Option<Placed> {
    let document = codebase.document(&file.path).await;
    let runs: Vec<_> = match &document {
        Ok(document) => vec![Run::of_text(document.text())],
        Err(_) => Run::all(file, Side::New).collect(),
    };
    quote_variants(given).find_map(|quote| {
        let mut places = Vec::new();
        for run in &runs {
            places
                .extend(quote::occurrences(&quote, &run.texts).into_iter().map(|span| (run, span)));
        }
        if places.len() > 1 {
            places.retain(|(run, span)| distance(*line, &run.lines_of(*span)) == Some(0));
        }
        let [(run, span)] = places[..] else { return None };
        let (lines, original) = (run.lines_of(span), &run.texts[span.start.line..=span.end.line]);
        let is_held_by = |hunk: Run<'_>| {
            let start = lines.start().checked_sub(hunk.first).map(|it| it as usize);
            start
                .and_then(|start| hunk.texts.get(start..))
                .is_some_and(|it| it.starts_with(original))
        };
        let redactor = codebase.rules.redactor();
        Some(Placed {
            inline: file.commentable && Run::all(file, Side::New).any(is_held_by),
            original: original.join("\n"),
            replacement: suggest([given, &quote], replacement, run, span, file, redactor),
            lines,
        })
    })
}
