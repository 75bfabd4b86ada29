//! The tasks that come to suggestions: improvements, and documentation.

use nitless_core::edit;
use nitless_core::language::Language;
use nitless_core::model::Task;
use nitless_core::redact::Redactor;
use nitless_syntax::is_same_code;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TaskRun;
use crate::answer::{Answer, BatchAnswer, Fields, MAX_PROSE, MAX_TITLE, Quotation};
use crate::ground::{self, Placed, syntax};
use crate::report::Finding;
use crate::report::proposal::Suggestion;

#[derive(Default, Serialize, Deserialize)]
struct Ideas {
    ideas: Vec<RawSuggestion>,
    unreadable: usize,
}

/// A suggestion as the model states it.
#[derive(Serialize, Deserialize)]
struct RawSuggestion {
    place: Quotation,
    title: String,
    body: String,
    replacement: String,
}

impl RawSuggestion {
    fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self {
            place: fields.quotation()?,
            title: fields.line("title", MAX_TITLE)?,
            body: fields.text("body", MAX_PROSE).unwrap_or_default(),
            replacement: fields.code("replacement")?,
        })
    }
}

impl Answer for Ideas {
    const SCHEMA: &'static str = include_str!("../../schemas/suggestions.json");
    const KEY: &'static str = "suggestions";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let items = Fields { object, redactor }.list(Self::KEY)?;
        let ideas: Vec<_> = items.iter().filter_map(RawSuggestion::read).collect();
        Some(Self { unreadable: items.len() - ideas.len(), ideas })
    }

    fn is_empty(&self) -> bool {
        self.tally() == (0, 0)
    }

    fn absorb(&mut self, later: Self) {
        let place = |idea: &RawSuggestion| (idea.place.path.clone(), idea.place.quote.clone());
        self.ideas.retain(|draft| later.ideas.iter().all(|idea| place(idea) != place(draft)));
        self.ideas.extend(later.ideas);
        self.unreadable += later.unreadable;
    }
}

impl BatchAnswer for Ideas {
    fn tally(&self) -> (usize, usize) {
        (self.unreadable, self.ideas.len())
    }
}

/// Why an idea is not passed on.
#[derive(Debug, thiserror::Error)]
enum Objection {
    #[error("the code that it quotes is at no one place in a changed file")]
    Unplaced,
    #[error("it is in doubt what its lines would become")]
    Inexact,
    #[error("the file would not parse with it")]
    Breaks,
    #[error("it changes more than comments")]
    ChangesCode,
    #[error("the file could not be parsed to confirm that only comments change")]
    Unconfirmed,
    #[error("a finding has been made on its lines")]
    Raised,
    #[error("another suggestion is for the same lines")]
    Overlaps,
}

impl TaskRun<'_> {
    pub(super) async fn suggest(&mut self, raised: &[&Finding]) {
        let answers: Vec<Ideas> = self.answers().await;
        let ideas: Vec<_> = answers.into_iter().flat_map(|it| it.ideas).collect();
        let mut kept = Vec::<Suggestion>::new();
        for idea in ideas {
            let objection = match self.check(&idea).await {
                // Both halves of a batch whose answer was cut may say again what that had said.
                Ok(new) if kept.iter().any(|it| it.path == new.path && it.edit() == new.edit()) => {
                    continue;
                }
                Ok(new)
                    if kept.iter().any(|it| it.touches(&new.path, new.start_line, new.line)) =>
                {
                    Objection::Overlaps
                }
                Ok(new) if raised.iter().any(|finding| new.meets(finding)) => Objection::Raised,
                Ok(new) => {
                    kept.push(new);
                    continue;
                }
                Err(objection) => objection,
            };
            self.leave_out(&format!("{} (`{}`).", idea.title, idea.place.path), objection);
        }
        let inline = kept.iter_mut().filter(|it| it.inline);
        inline
            .skip(self.runner.session.engine.settings.max_comments.or_max())
            .for_each(|it| it.inline = false);
        kept.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        self.proposal.suggestions = kept;
    }

    /// Places an idea, and parses its file with it applied.
    async fn check(&self, idea: &RawSuggestion) -> Result<Suggestion, Objection> {
        let (scope, codebase) = (self.runner.prompts.scope, self.runner.session.codebase());
        let file = &scope.files[scope.find(&idea.place.path).ok_or(Objection::Unplaced)?].change;
        let placed = ground::place(&idea.place, &idea.replacement, file, codebase).await;
        let Placed { lines, inline, original, replacement } = placed.ok_or(Objection::Unplaced)?;
        let mut suggestion = Suggestion {
            path: file.path.clone(),
            start_line: *lines.start(),
            line: *lines.end(),
            inline,
            title: idea.title.clone(),
            body: idea.body.clone(),
            original,
            replacement: replacement.ok_or(Objection::Inexact)?,
            parsed: false,
        };

        let before = syntax::text_of(&file.path, scope, codebase).await;
        let after = before.as_ref().and_then(|it| edit::apply(it, vec![suggestion.edit()]).ok());
        let versions = before.as_deref().zip(after.as_deref());
        let breaks = versions.and_then(|(old, new)| syntax::breaks(&file.path, old, new, &lines));
        if breaks == Some(true) {
            return Err(Objection::Breaks);
        }
        if self.proposal.task == Task::AddDocs {
            let known = Language::of(file.path.as_str()).zip(versions);
            let is_same = known.and_then(|(language, (old, new))| is_same_code(language, old, new));
            is_same.ok_or(Objection::Unconfirmed)?.then_some(()).ok_or(Objection::ChangesCode)?;
        }
        suggestion.parsed = breaks.is_some();
        Ok(suggestion)
    }
}
