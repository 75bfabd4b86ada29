//! Shares one review's calls between the general reviewer and its specialists.

use std::iter;
use std::sync::{Arc, OnceLock};

use nitless_core::model::{CallOptions, TimeLimit};
use nitless_settings::Cap;

use super::Pipeline;
use crate::config::rules::{Reviewer, Rules, list_names, quote};
use crate::llm::{Plan, Prompts};
use crate::scope::{Gap, Piece, Scope, UnreadReason};

/// One reviewer's batches in one round.
pub(super) struct ReviewPass<'a> {
    /// The specialist reviewer that reads these batches. `None` for the general reviewer.
    pub(super) specialist: Option<&'a Reviewer>,
    pub(super) prompts: Prompts<'a>,
    pub(super) batches: Vec<Vec<Piece>>,
    /// The changed lines that this reviewer will not read because they are in none of its batches, with the reasons.
    pub(super) gaps: Vec<Gap>,
}

/// The batches of every reviewer in one round.
pub(super) struct Passes<'a> {
    pub(super) general: ReviewPass<'a>,
    specialists: Vec<ReviewPass<'a>>,
}

impl<'a> Passes<'a> {
    /// The general reviewer's batches, and then those of each specialist reviewer.
    pub(super) fn all(&self) -> impl Iterator<Item = &ReviewPass<'a>> {
        iter::once(&self.general).chain(&self.specialists)
    }

    pub(super) fn batch_count(&self) -> usize {
        self.all().map(|pass| pass.batches.len()).sum()
    }

    /// Whether a model call is planned that joins the summaries of the batches.
    pub(super) fn has_summary_call(&self) -> bool {
        self.general.batches.len() > 1
    }

    /// How many steps the progress display counts: each batch's review and verification, and the summary.
    pub(super) fn steps(&self) -> usize {
        2 * self.batch_count() + usize::from(self.has_summary_call())
    }
}

/// For each specialist reviewer, the change with only the hunks of the files that it applies to.
pub(super) fn specialist_scopes(rules: &Rules, scope: &Scope) -> Vec<Scope> {
    let narrow = |reviewer: &Reviewer| {
        scope.with_hunks(|at, hunks| {
            let is_own = reviewer.applies_to.has(&scope.files[at].change.path);
            if is_own { hunks.to_vec() } else { Vec::new() }
        })
    };
    rules.reviewers().iter().map(narrow).collect()
}

impl Pipeline<'_> {
    /// Cuts each reviewer's part of the change into batches. The general reviewer is served first from the limit on
    /// model calls, and the specialist reviewers get the rest.
    pub(super) async fn plan_passes(&self) -> Passes<'_> {
        let mut passes = Passes { general: self.general_pass(), specialists: Vec::new() };
        if passes.general.batches.is_empty() {
            return passes;
        }
        let used = passes.batch_count() + usize::from(passes.has_summary_call());
        let mut calls_left = self.engine.settings.max_calls.or_max().saturating_sub(used);
        for (reviewer, scope) in self.engine.rules.reviewers().iter().zip(&self.specialist_scopes) {
            if scope.changed_lines() > 0 {
                let pass = self.specialist_pass(reviewer, scope, calls_left);
                calls_left -= pass.batches.len();
                passes.specialists.push(pass);
            }
        }
        self.session.context.prepare(self.scope, &passes.general.batches).await;
        passes
    }

    fn general_pass(&self) -> ReviewPass<'_> {
        let mut prompts = self.prompts(self.scope, None);
        let is_repair = self.engine.rules.broken().is_some()
            && self.checks.sound_repository_files == self.scope.files.len();
        // A change that only repairs the repository file needs validation and no model. Nothing else
        // could ever pass while that file is broken.
        let Plan { batches, gaps } = if is_repair {
            Plan::default()
        } else {
            let (lines, max_calls) = (self.whole.changed_lines(), self.engine.settings.max_calls);
            self.session.plan_if_allowed(&prompts, lines, max_calls)
        };
        prompts.omits_commits = batches.len() > 1;
        ReviewPass { specialist: None, prompts, batches, gaps }
    }

    fn specialist_pass<'p>(
        &'p self,
        reviewer: &'p Reviewer,
        scope: &'p Scope,
        calls: usize,
    ) -> ReviewPass<'p> {
        let mut prompts = self.prompts(scope, Some(reviewer));
        // A specialist is not shown the commits: with them, every push would change all its prompts.
        prompts.omits_commits = true;
        // A plan keeps one call for a summary, which a specialist does not write.
        let Plan { batches, gaps } = match calls {
            0 => Plan::all_unread(scope, &UnreadReason::CallCap),
            _ => self.session.plan(&prompts, Cap::at(calls.saturating_add(1))),
        };
        ReviewPass { specialist: Some(reviewer), prompts, batches, gaps }
    }

    /// Creates the prompt builder of one reviewer, set up with the earlier findings and the reviewer's model and time
    /// limit.
    fn prompts<'p>(&'p self, scope: &'p Scope, specialist: Option<&'p Reviewer>) -> Prompts<'p> {
        let profile = self.engine.model.profile();
        let mut prompts = self.session.prompts(scope, specialist);
        prompts.add_history(&self.ledger, self.delta);
        let wanted =
            specialist.and_then(|it| it.model.as_ref()).filter(|name| **name != profile.name);
        let choice =
            wanted.and_then(|name| profile.choices.iter().find(|choice| choice.name == *name));
        if let (Some(name), None) = (wanted, choice) {
            let (name, reviewer) = (quote(name), prompts.display_name());
            self.session.calls.note_for_admin(format!(
                "The reviewer `{reviewer}` used the default model. Ask the person who runs Nitless \
                 to add {name} to `AI_SPECIALIST_MODELS`."
            ));
        }
        let time_limit = specialist
            .and_then(|it| it.timeout)
            .map(|length| Arc::new(TimeLimit { length, start: OnceLock::new() }));
        prompts.call_options = CallOptions { choice: choice.cloned(), time_limit };
        prompts
    }
}

impl ReviewPass<'_> {
    /// Whether the review is incomplete if this reviewer leaves lines unread for the given reason.
    pub(super) fn is_missed(&self, why: &UnreadReason) -> bool {
        !(self.specialist.is_some_and(|it| it.is_optional) && *why == UnreadReason::CallCap)
    }

    /// One message for each reason why a specialist reviewer left lines unread. The `bool` says whether that reason
    /// makes the review incomplete.
    pub(super) fn warnings(&self, gaps: &[Gap]) -> Vec<(String, bool)> {
        let mut files = std::collections::BTreeMap::<_, Vec<&str>>::new();
        for Gap { piece, why } in gaps {
            let path = &self.prompts.scope.files[piece.file].change.path;
            files.entry(why).or_default().push(path.as_str());
        }
        let warning = |(why, mut paths): (&UnreadReason, Vec<&str>)| {
            paths.sort_unstable();
            paths.dedup();
            let (reviewer, paths) = (self.prompts.display_name(), list_names(&paths));
            let clause = format!("the reviewer `{reviewer}` did not read all of {paths}: {why}");
            (clause, self.is_missed(why))
        };
        files.into_iter().map(warning).collect()
    }
}
