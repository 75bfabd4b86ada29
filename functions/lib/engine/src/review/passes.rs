//! Shares one review's calls between the general reviewer and its specialists.

use std::sync::{Arc, OnceLock};

use nitless_core::model::{CallOptions, TimeLimit};
use nitless_settings::Cap;

use crate::config::rules::Reviewer;
use crate::context::codebase::Codebase;
use crate::ledger::Ledger;
use crate::ledger::checks::Checks;
use crate::llm::Engine;
use crate::llm::batch::Plan;
use crate::llm::context_builder::Research;
use crate::llm::prompt::Prompts;
use crate::scope::Scope;
use crate::scope::baseline::Delta;
use crate::scope::coverage::{Gap, Why};
use crate::scope::listing::Piece;

/// What one reviewer is to read.
pub(super) struct Shift<'a> {
    /// None for the general reviewer.
    pub(super) specialist: Option<&'a Reviewer>,
    pub(super) prompts: Prompts<'a>,
    pub(super) batches: Vec<Vec<Piece>>,
    pub(super) gaps: Vec<Gap>,
}

/// All that the shifts of one round are planned from.
pub(super) struct Rota<'a> {
    /// How many lines the whole change has.
    pub(super) lines: usize,
    /// What the round reads.
    pub(super) scope: &'a Scope,
    /// The same for each specialist, from [`Engine::parts`].
    pub(super) parts: &'a [Scope],
    pub(super) checks: &'a Checks,
    pub(super) research: &'a Research<'a>,
    pub(super) past: Option<(&'a Ledger<'a>, &'a Delta<'a>)>,
}

impl Engine<'_> {
    /// Plans a first round as a review would, and has `look` at it.
    pub(super) async fn rehearse<T>(
        &self,
        scope: &Scope,
        look: impl AsyncFnOnce(&[Shift<'_>], &Research<'_>) -> T,
    ) -> T {
        let codebase = Codebase::new(self.head, self.rules, scope);
        let research = &Research::new(self, &codebase, scope);
        let (checks, parts) =
            (&Checks::run(self.settings, self.head, scope).await, &self.parts(scope));
        let lines = scope.changed_lines();
        let shifts = self.shifts(&Rota { lines, scope, parts, checks, research, past: None });
        research.prepare(scope, &shifts[0].batches).await;
        look(&shifts, research).await
    }

    /// For each specialist, the scope with only its files' hunks.
    pub(super) fn parts(&self, scope: &Scope) -> Vec<Scope> {
        let part = |reviewer: &Reviewer| {
            scope.with_hunks(|at, hunks| {
                if reviewer.reach.has(&scope.files[at].change.path) {
                    hunks.to_vec()
                } else {
                    Vec::new()
                }
            })
        };
        self.rules.reviewers().iter().map(part).collect()
    }

    /// The general reviewer's shift, and then those of the specialists, which get the calls that it leaves.
    pub(super) fn shifts<'a>(&'a self, rota: &Rota<'a>) -> Vec<Shift<'a>> {
        let mut general = self.shift(rota, rota.scope, None);
        let is_repair = self.rules.broken().is_some()
            && rota.checks.sound_repository_files == rota.scope.files.len();
        // Validation is all the review that a repair needs, and the only way out of that state.
        let plan = if is_repair {
            Plan::default()
        } else {
            self.plan_if_allowed(
                &general.prompts,
                rota.research,
                rota.lines,
                self.settings.max_calls,
            )
        };
        general.prompts.plan_for(plan.batches.len());
        let batches = plan.batches.len();
        let mut left =
            self.settings.max_calls.or_max().saturating_sub(batches + usize::from(batches > 1));
        let mut shifts = vec![Shift { batches: plan.batches, gaps: plan.gaps, ..general }];

        for (reviewer, part) in self
            .rules
            .reviewers()
            .iter()
            .zip(rota.parts)
            .filter(|(_, part)| batches > 0 && part.changed_lines() > 0)
        {
            let mut shift = self.shift(rota, part, Some(reviewer));
            // The commits are not its concern, and would have every push ask it all again.
            shift.prompts.plan_for(usize::MAX);
            // A plan keeps one call for a summary, which a specialist does not write.
            let Plan { batches, gaps } = match left {
                0 => Plan::refusal(part, &Why::CallCap),
                _ => self.plan(&shift.prompts, rota.research, Cap::at(left.saturating_add(1))),
            };
            left -= batches.len();
            shifts.push(Shift { batches, gaps, ..shift });
        }
        shifts
    }

    fn shift<'a>(
        &'a self,
        rota: &Rota<'a>,
        scope: &'a Scope,
        specialist: Option<&'a Reviewer>,
    ) -> Shift<'a> {
        let profile = self.model.profile();
        let mut prompts = Prompts::new(scope, self.rules, specialist, profile);
        if let Some((ledger, delta)) = rota.past {
            prompts.recall(ledger, delta);
        }
        let wanted =
            specialist.and_then(|it| it.model.as_ref()).filter(|name| **name != profile.name);
        let choice =
            wanted.and_then(|name| profile.choices.iter().find(|choice| choice.name == *name));
        if let (Some(name), None) = (wanted, choice) {
            let (name, reviewer) = (crate::config::rules::quote(name), prompts.signature());
            prompts.notes.push(format!("AI_SPECIALIST_MODELS does not list {name}, so the reviewer `{reviewer}` had the usual model."));
        }
        let time_limit = specialist
            .and_then(|it| it.timeout)
            .map(|length| Arc::new(TimeLimit { length, start: OnceLock::new() }));
        prompts.terms = CallOptions { choice: choice.cloned(), time_limit };
        Shift { specialist, prompts, batches: Vec::new(), gaps: Vec::new() }
    }

    /// The plan for a change of so many `lines`, unless the rules are broken or it is too large.
    pub(crate) fn plan_if_allowed(
        &self,
        prompts: &Prompts<'_>,
        research: &Research<'_>,
        lines: usize,
        max_calls: Cap,
    ) -> Plan {
        let cap = self.settings.max_changed_lines.or_max();
        match self.rules.broken() {
            Some(why) => Plan::refusal(prompts.scope, &Why::Failed(why.to_owned())),
            None if lines > cap => Plan::refusal(prompts.scope, &Why::TooLarge { lines, cap }),
            None => self.plan(prompts, research, max_calls),
        }
    }

    fn plan(&self, prompts: &Prompts<'_>, research: &Research<'_>, max_calls: Cap) -> Plan {
        let budget = self.model.profile().main.prompt_tokens.or_max();
        let room = budget.saturating_sub(prompts.frame_tokens());
        Plan::new(prompts.scope, &prompts.rulebook, &research.batch_sizes(room), max_calls)
    }
}

impl Shift<'_> {
    /// Whether lines that it leaves unread for a reason make the review fall short.
    pub(super) fn is_missed(&self, why: &Why) -> bool {
        !(self.specialist.is_some_and(|it| it.is_optional) && *why == Why::CallCap)
    }

    /// What a specialist has left unread, as a clause for each reason, with whether that is a shortfall.
    pub(super) fn lapses(&self, gaps: &[Gap]) -> Vec<(String, bool)> {
        let mut files = std::collections::BTreeMap::<_, Vec<&str>>::new();
        for Gap { piece, why } in gaps {
            files
                .entry(why)
                .or_default()
                .push(self.prompts.scope.files[piece.file].change.path.as_str());
        }
        let lapse = |(why, mut paths): (&Why, Vec<&str>)| {
            paths.sort_unstable();
            paths.dedup();
            let (reviewer, paths) =
                (self.prompts.signature(), crate::config::rules::name_some(&paths));
            (
                format!("the reviewer `{reviewer}` did not read all of {paths}: {why}"),
                self.is_missed(why),
            )
        };
        files.into_iter().map(lapse).collect()
    }
}
