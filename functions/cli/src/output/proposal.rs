//! Formats a task's proposal. The text to copy goes to standard output, and remarks go to standard error.

use nitless_bot::render::Answer;
use nitless_engine::report::proposal::{Suggestion, TestFile};

use super::json;
use super::text::{advice_on_failure, list, not_read, paragraphs, usage_line};
use crate::output::terminal::{sanitize, sanitize_line};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ProposalFormat {
    /// Only the proposed text or code; everything else goes to standard error
    Text,
    /// The whole result, for scripts
    Json,
    /// The answer that a pull request would get
    Markdown,
}

impl ProposalFormat {
    /// Formats the result of a model task, such as a description or suggested edits, for standard output.
    pub(crate) fn proposal(self, answer: Answer<'_>) -> String {
        let proposal = answer.proposal;
        match self {
            Self::Json => json(proposal),
            Self::Markdown => sanitize(&answer.markdown()),
            Self::Text if proposal.is_empty() => String::new(),
            Self::Text => {
                let prose = proposal.title.iter().chain(&proposal.text).map(|text| sanitize(text));
                let edits = proposal.suggestions.iter().map(draw);
                paragraphs(prose.chain(edits).chain(proposal.tests.iter().map(draw_test)).collect())
            }
        }
    }

    /// The text that a task such as `nitless improve` prints to standard error: unread files, notes and token usage.
    /// `None` if the output format already includes them.
    pub(crate) fn remarks(
        self,
        Answer { proposal, commit, elapsed, .. }: Answer<'_>,
    ) -> Option<String> {
        let remark = match &proposal.tests[..] {
            _ if proposal.is_empty() && proposal.is_an_answer() => "There is nothing to propose.",
            [] => "",
            _ => "These tests have not been run.",
        };
        let cause = proposal.cause.as_ref().map(|cause| format!("{}: {cause}", proposal.outcome));
        let blocks = vec![
            not_read(&proposal.files),
            list("Notes", proposal.notes.iter().cloned()),
            list("Notes on the configuration", proposal.admin_notes.iter().cloned()),
            remark.to_owned(),
            cause.unwrap_or_default(),
            advice_on_failure(&proposal.files).unwrap_or_default().to_owned(),
            usage_line(commit, &proposal.files, &proposal.model, proposal.usage, elapsed),
        ];
        (self == Self::Text).then(|| format!("\n{}", paragraphs(blocks).trim_end()))
    }
}

/// Draws a suggested edit as a diff.
fn draw(suggestion: &Suggestion) -> String {
    let Suggestion { path, start_line, title, body, original, replacement, parsed, .. } =
        suggestion;
    let (old, new): (Vec<_>, Vec<_>) = (original.lines().collect(), replacement.lines().collect());
    let above = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let from_end = old[above..].iter().rev().zip(new[above..].iter().rev());
    let below = from_end.take_while(|(a, b)| a == b).count();
    let runs = [
        (' ', &old[..above]),
        ('-', &old[above..old.len() - below]),
        ('+', &new[above..new.len() - below]),
        (' ', &old[old.len() - below..]),
    ];
    let lines = runs
        .into_iter()
        .flat_map(|(mark, lines)| lines.iter().map(move |line| format!("{mark} {line}")));
    let remarks = [Some(&**body).filter(|it| !it.is_empty()), syntax_note(*parsed)];
    let heading = sanitize_line(&format!("{path}:{start_line}: {title}"));
    let all =
        [heading].into_iter().chain(remarks.into_iter().flatten().map(str::to_owned)).chain(lines);
    sanitize(&all.collect::<Vec<_>>().join("\n"))
}

fn draw_test(TestFile { path, is_new, covers, code, parsed }: &TestFile) -> String {
    let how = if *is_new { "New file" } else { "To add to" };
    let heading =
        format!("==== {how} {path}. {covers} {}", syntax_note(*parsed).unwrap_or_default());
    format!("{}\n\n{}", sanitize_line(heading.trim_end()), sanitize(code.trim_end()))
}

fn syntax_note(parsed: bool) -> Option<&'static str> {
    (!parsed).then_some("Its syntax could not be checked.")
}
