//! The values that each prompt template is filled with.

use askama::Template;
use nitless_core::{Side, UntrustedText};

use crate::config::rules::{Persona, RuleSource};
use crate::llm::history::Precedent;
use crate::report::Finding;
use crate::report::presentation::Tone;

#[derive(Template)]
#[template(path = "preamble.md")]
pub(super) struct Preamble<'a> {
    pub(super) rules: Vec<&'a RuleSource>,
    pub(super) style: &'a str,
    pub(super) intent: &'a str,
    pub(super) reported: String,
    pub(super) files: UntrustedText,
    /// Whether the diff in the prompt shows any line differently from the file, such as with characters escaped.
    pub(super) has_altered_lines: bool,
}

#[derive(Template)]
#[template(path = "purpose.md")]
pub(super) struct Purpose {
    pub(super) description: UntrustedText,
    pub(super) issues: UntrustedText,
}

#[derive(Template)]
#[template(path = "commits.md")]
pub(super) struct Commits {
    pub(super) commits: UntrustedText,
}

#[derive(Default, Template)]
#[template(path = "diff.md")]
pub(super) struct Diff<'a> {
    /// The review rules that apply to only some files, each with the number by which those files' headers in the diff
    /// refer to it.
    pub(super) rules: Vec<(usize, &'a RuleSource)>,
    pub(super) context: UntrustedText,
    pub(super) observed: UntrustedText,
    pub(super) lines: UntrustedText,
}

#[derive(Template)]
#[template(path = "batch.system.md")]
pub(super) struct BatchSystem {
    /// Whether the prompt has the step-by-step instructions for reviewing and verifying.
    pub(super) has_steps: bool,
}

#[derive(Template)]
#[template(path = "review.user.md")]
pub(super) struct ReviewUser<'a> {
    pub(super) commits: &'a str,
    pub(super) history: &'a str,
    pub(super) brief: &'a str,
}

#[derive(Template)]
#[template(path = "history.md")]
pub(super) struct EarlierRounds {
    pub(super) findings: UntrustedText,
    pub(super) focus: UntrustedText,
    pub(super) mismatch: UntrustedText,
    pub(super) is_partial: bool,
    /// The earlier summary of the change, and then a line for each file that the diff shows in part.
    pub(super) summary: UntrustedText,
}

#[derive(Template)]
#[template(path = "rewrite.system.md")]
pub(super) struct RewriteSystem;

#[derive(Template)]
#[template(path = "rewrite.user.md")]
pub(super) struct RewriteUser<'a> {
    pub(super) style: &'a str,
    pub(super) intent: &'a str,
    pub(super) commits: &'a str,
    pub(super) summary: UntrustedText,
    pub(super) mismatch: UntrustedText,
    pub(super) files: UntrustedText,
    pub(super) notes: UntrustedText,
    pub(super) lines: UntrustedText,
}

#[derive(Template)]
#[template(path = "reply.system.md")]
pub(super) struct ReplySystem;

#[derive(Template)]
#[template(path = "reply.user.md")]
pub(super) struct ReplyUser<'a> {
    pub(super) preamble: &'a str,
    pub(super) diff: String,
    pub(super) finding: UntrustedText,
    pub(super) candidates: UntrustedText,
    pub(super) thread: UntrustedText,
    pub(super) message: UntrustedText,
    pub(super) is_addressed: bool,
}

#[derive(Template)]
#[template(path = "verify.user.md")]
pub(super) struct VerifyUser<'a> {
    pub(super) cited: UntrustedText,
    pub(super) searches: &'a [&'a str],
    pub(super) has_precedents: bool,
    /// Whether the system prompt says how to verify findings. If not, this prompt says it: a small model's system
    /// prompt omits it, to leave more room for the review.
    pub(super) has_steps: bool,
    pub(super) brief: &'a str,
    pub(super) candidates: UntrustedText,
    pub(super) count: usize,
}

#[derive(Template)]
#[template(path = "candidate.md")]
pub(super) struct Candidate<'a> {
    pub(super) id: Option<usize>,
    pub(super) finding: &'a Finding,
    /// Whether the diff in the verification prompt shows this finding's lines, so they need not be shown again.
    pub(super) is_in_diff: bool,
    pub(super) precedents: Vec<Precedent<'a>>,
}

#[derive(Template)]
#[template(path = "summary.system.md")]
pub(super) struct SummarySystem;

#[derive(Template)]
#[template(path = "summary.user.md")]
pub(super) struct SummaryUser<'a> {
    pub(super) style: &'a str,
    pub(super) intent: &'a str,
    pub(super) commits: &'a str,
    pub(super) notes: UntrustedText,
    pub(super) findings: UntrustedText,
}

#[derive(Template)]
#[template(path = "style.md")]
pub(super) struct OutputStyle<'a> {
    pub(super) language: Option<&'a str>,
    pub(super) tone: Tone,
}

#[derive(Template)]
#[template(path = "reported.md")]
pub(super) struct Reported {
    pub(super) failures: UntrustedText,
    pub(super) documents: UntrustedText,
}

#[derive(Template)]
#[template(path = "specialist.md")]
pub(super) struct Specialist<'a> {
    pub(super) persona: &'a Persona,
}

#[derive(Template)]
#[template(path = "specialist-brief.md")]
pub(super) struct Brief<'a> {
    pub(super) persona: String,
    pub(super) rules: Vec<&'a RuleSource>,
    pub(super) own_rules: String,
}

#[derive(Template)]
#[template(path = "overview.system.md")]
pub(super) struct OverviewSystem;

#[derive(Template)]
#[template(path = "overview.user.md")]
pub(super) struct OverviewUser<'a> {
    pub(super) preamble: &'a str,
    pub(super) diff: String,
    pub(super) labels: UntrustedText,
    pub(super) wanted: String,
    pub(super) may_invent: bool,
}

#[derive(Template)]
#[template(path = "lost-findings.md")]
pub(super) struct LostFindings {
    pub(super) kept: UntrustedText,
}

#[derive(Template)]
#[template(path = "misquoted.md")]
pub(super) struct Misquoted {
    pub(super) findings: UntrustedText,
}
