//! The set-up that a review, a task and a reply share.

use nitless_settings::Cap;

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

    /// The notes for the report, redacted: those on the repository's rules, the caller's `own`, and those on the search
    /// for related code and on the model calls.
    pub(crate) fn notes(&self, own: impl IntoIterator<Item = String>) -> Vec<String> {
        let rules = self.engine.rules;
        let notes = rules.notes().iter().cloned().chain(own);
        let shortfall = self.codebase().shortfall().map(|why| why.trim_end_matches('.'));
        let shortfall =
            shortfall.map(|why| format!("Not all of the repository was searched: {why}."));
        let notes =
            notes.chain(shortfall).chain(self.context.room_note()).chain(self.calls.notes());
        notes.map(|note| rules.redactor().text(&note).into_owned()).collect()
    }
}
