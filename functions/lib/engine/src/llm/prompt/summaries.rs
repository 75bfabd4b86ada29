//! The prompts that ask for a summary of the whole change.

use nitless_core::model::{Profile, Stage, UntrustedText};
use nitless_core::{RepoPath, tokens};
use nitless_settings::Cap;

use super::templates::{RewriteSystem, RewriteUser, SummarySystem, SummaryUser};
use super::{FILE_LIST_SHARE, HISTORY_SHARE, Prompt, Prompts};
use crate::llm::{Plan, history};
use crate::report::Finding;
use crate::scope::{Delta, PromptRules, listing};

/// The most tokens of diff, and of notes on files, in the prompt that rewrites a summary. A push that takes back one
/// line of a large change must stay cheap.
const MAX_REWRITE_TOKENS: usize = 3_000;

impl Prompts<'_> {
    /// The prompt that asks the model to merge the batches' `summaries`, and to say which `findings` share a cause.
    pub(crate) fn summary(
        &self,
        summaries: &[String],
        findings: &[&Finding],
        profile: &Profile,
    ) -> Prompt {
        let share = profile.limits(Stage::Summary).prompt_tokens.or_max() / 3;
        let each = share / summaries.len().max(1);
        let notes: Vec<_> = summaries.iter().map(|summary| tokens::clip(summary, each)).collect();
        let findings =
            (1..).zip(findings).map(|(number, Finding { path, line, title, body, .. })| {
                format!("{number}. {path}:{line}: {title}\n{}", history::one_line(body))
            });
        let findings = findings.collect::<Vec<_>>().join("\n\n");
        let user = SummaryUser {
            style: &self.style,
            intent: &self.intent,
            commits: &self.commits,
            notes: UntrustedText(notes.join("\n\n")),
            findings: UntrustedText(tokens::clip(&findings, share).to_owned()),
        };
        Prompt::new(Stage::Summary, &SummarySystem, &user)
    }

    /// The prompt that asks the model to bring the earlier summary up to date. It shows the hunks of this builder's
    /// change as far as they fit, and the `notes` on files.
    pub(crate) fn rewrite<'n>(
        &self,
        delta: &Delta<'_>,
        notes: impl Iterator<Item = (&'n RepoPath, &'n String)>,
    ) -> Prompt {
        let (room, no_rules) = (MAX_REWRITE_TOKENS.min(self.room / 4), PromptRules::default());
        let pieces = Plan::new(self.scope, &no_rules, &[room], Cap::at(1)).batches.concat();
        let earlier = |text: Option<&str>| {
            UntrustedText(tokens::clip(text.unwrap_or_default(), self.room / HISTORY_SHARE).into())
        };
        let user = RewriteUser {
            style: &self.style,
            intent: &self.intent,
            commits: &self.commits,
            summary: earlier(delta.earlier_summary()),
            mismatch: earlier(delta.kept_mismatch()),
            files: UntrustedText(self.files.clone()),
            notes: UntrustedText(tokens::clip(&list(notes), room).to_owned()),
            lines: UntrustedText(listing::list(&pieces, self.scope, &no_rules)),
        };
        Prompt::new(Stage::Summary, &RewriteSystem, &user)
    }

    /// The earlier texts that the general reviewer updates: the summary, and the descriptions of the files that it
    /// reads in part. Empty for a specialist reviewer, who writes neither.
    pub(super) fn texts_to_update(&self, delta: &Delta<'_>) -> String {
        let Some(summary) = delta.earlier_summary().filter(|_| self.specialist.is_none()) else {
            return String::new();
        };
        let texts = format!("{summary}\n\n{}", list(delta.earlier_descriptions(self.scope)));
        tokens::clip(texts.trim_end(), self.room / FILE_LIST_SHARE).to_owned()
    }
}

/// One line for each file, with its path and its description.
fn list<'n>(descriptions: impl Iterator<Item = (&'n RepoPath, &'n String)>) -> String {
    let lines = descriptions.map(|(path, text)| format!("{path}: {}", history::one_line(text)));
    lines.collect::<Vec<_>>().join("\n")
}
