//! The set-up that a review, a task and a reply share.

use nitless_settings::Cap;

use crate::config::Reviewer;
use crate::context::Codebase;
use crate::llm::context_builder::ContextBuilder;
use crate::llm::{Calls, Engine, Plan, Prompts};
use crate::scope::{Scope, UnreadReason};

/// Everything that one run of the engine needs to ask the model about one change.
pub(crate) struct Session<'a> {
    pub(crate) engine: &'a Engine<'a>,
    pub(crate) context: ContextBuilder<'a>,
    pub(crate) calls: Calls<'a>,
}

impl<'a> Session<'a> {
    /// Starts the model calls and the code search of one review, task or reply. `whole` is the whole change, even if
    /// only a part of it will be read.
    pub(crate) fn new(engine: &'a Engine<'a>, whole: &'a Scope) -> Self {
        Self { engine, context: ContextBuilder::new(engine, whole), calls: Calls::new(engine) }
    }

    pub(crate) fn codebase(&self) -> &Codebase<'a> {
        self.context.codebase()
    }

    /// Creates the prompt builder of a task or of one reviewer, and records a note for the repository's admin if rules
    /// do not fit in its prompts.
    pub(crate) fn prompts<'p>(
        &'p self,
        scope: &'p Scope,
        specialist: Option<&'p Reviewer>,
    ) -> Prompts<'p> {
        let prompts = Prompts::new(self.engine, scope, specialist);
        for note in &prompts.admin_notes {
            self.calls.note_for_admin(note);
        }
        prompts
    }

    /// Cuts a change into batches. Marks all of it unread instead if `lines`, its count of changed lines, is over the
    /// limit, or if the repository's rules are unusable.
    pub(crate) fn plan_if_allowed(
        &self,
        prompts: &Prompts<'_>,
        lines: usize,
        max_calls: Cap,
    ) -> Plan {
        let cap = self.engine.settings.max_changed_lines.or_max();
        let refusal = match self.engine.rules.broken() {
            Some(why) => UnreadReason::Failed(why.to_owned()),
            None if lines > cap => UnreadReason::TooLarge { lines, cap },
            None => return self.plan(prompts, max_calls),
        };
        Plan::all_unread(prompts.scope, &refusal)
    }

    /// Cuts the part of the change that `prompts` is about into batches that fit the model.
    pub(crate) fn plan(&self, prompts: &Prompts<'_>, max_calls: Cap) -> Plan {
        let budget = self.engine.model.profile().main.prompt_tokens.or_max();
        let sizes = self.context.batch_sizes(budget.saturating_sub(prompts.frame_tokens()));
        Plan::new(prompts.scope, &prompts.prompt_rules, &sizes, max_calls)
    }

    /// The notes for the report, redacted: those on the repository file, the caller's `own`, and those on the search
    /// for related code and on the model calls.
    pub(crate) fn notes(&self, own: impl IntoIterator<Item = String>) -> Vec<String> {
        let rules = self.engine.rules;
        let notes = rules.notes().iter().cloned().chain(own);
        let shortfall = self.codebase().shortfall().map(|why| why.trim_end_matches('.'));
        let shortfall = shortfall
            .map(|why| format!("The search for related code covered only some files: {why}."));
        self.redacted(notes.chain(shortfall).chain(self.calls.notes()))
    }

    /// The notes for the repository's admin and the operator, redacted: those on the rules, and on the model's limits.
    pub(crate) fn admin_notes(&self) -> Vec<String> {
        let of_rules = self.engine.rules.admin_notes().iter().cloned();
        self.redacted(of_rules.chain(self.context.room_note()).chain(self.calls.admin_notes()))
    }

    /// Both the report's notes and the admin's, for a preview of a review, which is never posted.
    pub(crate) fn all_notes(&self, own: impl IntoIterator<Item = String>) -> Vec<String> {
        [self.notes(own), self.admin_notes()].concat()
    }

    fn redacted(&self, notes: impl Iterator<Item = String>) -> Vec<String> {
        notes.map(|note| self.engine.rules.redactor().text(&note).into_owned()).collect()
    }
}
