//! The tasks whose result is suggested edits.

use nitless_core::{Language, edit};
use nitless_syntax::is_same_code;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskRun;
use super::table::Output;
use crate::answer::{Answer, BatchAnswer, Fields, MAX_PROSE, MAX_TITLE, Quotation};
use crate::context::Codebase;
use crate::ground::{self, Placed, syntax};
use crate::report::Finding;
use crate::report::proposal::Suggestion;
use crate::scope::Scope;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SuggestionsAnswer {
    suggestions: Vec<RawSuggestion>,
    #[schemars(skip)]
    unreadable: usize,
}

/// A suggestion as the model states it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct RawSuggestion {
    #[serde(flatten)]
    place: Quotation,
    replacement: String,
    title: String,
    body: String,
}

impl Answer for SuggestionsAnswer {
    const KEY: &'static str = "suggestions";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let items = fields.list(Self::KEY)?;
        let suggestions: Vec<_> = items.iter().filter_map(RawSuggestion::read).collect();
        Some(Self { unreadable: items.len() - suggestions.len(), suggestions })
    }

    fn is_empty(&self) -> bool {
        self.suggestions.is_empty() && self.unreadable == 0
    }

    fn merge(&mut self, later: Self) {
        let place = |it: &RawSuggestion| (it.place.path.clone(), it.place.quote.clone());
        self.suggestions
            .retain(|draft| later.suggestions.iter().all(|it| place(it) != place(draft)));
        self.suggestions.extend(later.suggestions);
        self.unreadable += later.unreadable;
    }
}

impl BatchAnswer for SuggestionsAnswer {
    fn unreadable(&self) -> usize {
        self.unreadable
    }

    fn has_items(&self) -> bool {
        !self.suggestions.is_empty()
    }
}

/// Why an edit that the model suggested is not shown to the user.
#[derive(Debug, thiserror::Error)]
pub(super) enum Rejection {
    #[error("the code that it quotes was not found exactly once in a changed file")]
    Unplaced,
    #[error("it is unclear which lines it would replace, or with what")]
    Inexact,
    #[error("it would cause a syntax error")]
    Breaks,
    #[error("it changes more than comments")]
    ChangesCode,
    #[error("the file could not be parsed to confirm that only comments change")]
    Unconfirmed,
    #[error("a finding already covers its lines")]
    Raised,
    #[error("another suggestion is for the same lines")]
    Overlaps,
}

impl TaskRun<'_> {
    /// Asks the model for suggested edits, and keeps the valid ones. `raised` has the findings of earlier reviews, and
    /// an edit on their lines is dropped.
    pub(super) async fn propose_edits(&mut self, raised: &[&Finding]) {
        let answers: Vec<SuggestionsAnswer> = self.answers().await;
        let (scope, codebase) = (self.runner.prompts.scope, self.runner.session.codebase());
        let mut kept = Vec::<Suggestion>::new();
        for raw in answers.into_iter().flat_map(|it| it.suggestions) {
            let rejection = match raw.check(self.output, scope, codebase).await {
                // After a cut answer the batch is read again in halves, which may repeat a suggestion.
                Ok(new) if kept.iter().any(|it| it.path == new.path && it.edit() == new.edit()) => {
                    continue;
                }
                Ok(new)
                    if kept.iter().any(|it| it.touches(&new.path, new.start_line, new.line)) =>
                {
                    Rejection::Overlaps
                }
                Ok(new) if raised.iter().any(|finding| new.meets(finding)) => Rejection::Raised,
                Ok(new) => {
                    kept.push(new);
                    continue;
                }
                Err(rejection) => rejection,
            };
            self.leave_out(&format!("{} (`{}`).", raw.title, raw.place.path), rejection);
        }
        let max_comments = self.runner.session.engine.rules.max_comments();
        kept.iter_mut().filter(|it| it.inline).skip(max_comments).for_each(|it| it.inline = false);
        kept.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        self.proposal.suggestions = kept;
    }
}

impl RawSuggestion {
    pub(super) fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self {
            place: Quotation::read(fields)?,
            replacement: fields.code("replacement")?,
            title: fields.line("title", MAX_TITLE)?,
            body: fields.text("body", MAX_PROSE).unwrap_or_default(),
        })
    }

    /// Checks an edit that the model suggested: finds its lines, and rejects it if it adds a syntax error, or changes
    /// code where `output` allows only comments.
    pub(super) async fn check(
        &self,
        output: Output,
        scope: &Scope,
        codebase: &Codebase<'_>,
    ) -> Result<Suggestion, Rejection> {
        let file = &scope.files[scope.find(&self.place.path).ok_or(Rejection::Unplaced)?].change;
        let placed = ground::place(&self.place, &self.replacement, file, codebase).await;
        let Placed { lines, inline, original, replacement } = placed.ok_or(Rejection::Unplaced)?;
        let mut suggestion = Suggestion {
            path: file.path.clone(),
            start_line: *lines.start(),
            line: *lines.end(),
            inline,
            title: self.title.clone(),
            body: self.body.clone(),
            original,
            replacement: replacement.ok_or(Rejection::Inexact)?,
            parsed: false,
        };

        let before = syntax::text_of(&file.path, scope, codebase).await;
        let after = before.as_ref().and_then(|it| edit::apply(it, vec![suggestion.edit()]).ok());
        let versions = before.as_deref().zip(after.as_deref());
        let breaks = versions.and_then(|(old, new)| syntax::breaks(&file.path, old, new, &lines));
        if breaks == Some(true) {
            return Err(Rejection::Breaks);
        }
        if output == Output::CommentEdits {
            let known = Language::of(file.path.as_str()).zip(versions);
            let is_same = known.and_then(|(language, (old, new))| is_same_code(language, old, new));
            if !is_same.ok_or(Rejection::Unconfirmed)? {
                return Err(Rejection::ChangesCode);
            }
        }
        suggestion.parsed = breaks.is_some();
        Ok(suggestion)
    }
}
