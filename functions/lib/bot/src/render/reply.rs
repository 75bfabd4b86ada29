//! Renders the bot's replies to comments, and the follow-up comments after a round.

use askama::Template;
use nitless_core::Task;
use nitless_engine::report::proposal::Suggestion;
use nitless_engine::tasks::reply::Contradiction;
use nitless_engine::{Finding, Status, Suppression};
use url::Url;

use super::markdown::{self, Markdown};
use super::section::{self, Section};
use super::{Channel, Marker, answer, finding};
use crate::state::Delta;

/// The most bytes in the list inside a reply to a comment. It is limited because the pull request's stored state holds
/// the reply until it is posted.
const LIST_BYTES: usize = 40_000;
const MAX_QUOTED_CHARS: usize = 300;

/// The bot's reply to a person's comment. Its text is in `templates/reply.md`.
#[derive(Debug)]
pub(crate) enum Reply<'a> {
    Help,
    /// The hint for a command that does not exist, with the one that was probably `meant`.
    UnknownCommand {
        written: &'a str,
        meant: Option<&'a str>,
    },
    NeedsWrite,
    Closed,
    Paused,
    Resumed,
    /// The command with this name was not carried out, or was stopped, because reviews are paused.
    IsPaused(&'a str),
    Summary(&'a Url),
    NothingToSummarise,
    Resolved {
        count: usize,
        left: usize,
    },
    CannotResolve,
    /// Confirms that an `/override` has made the check run pass on this commit.
    Overridden(&'a str),
    OwnOverride,
    NeedsReason,
    BlockerIsOpen,
    OverrideIsStale,
    NothingToOverride,
    /// The reply to `/learnings`: the newest suppressions, and how many there are in all.
    Learnings {
        listed: Vec<SuppressionRow<'a>>,
        total: usize,
    },
    Remembered(&'a Suppression),
    NotRemembered(&'a str),
    Forgotten(&'a str),
    NoSuchSuppression,
    Results(&'a [DirectiveResult]),
    Answer {
        text: &'a str,
        fix: Option<OfferedFix<'a>>,
    },
    NeedsQuestion,
    /// The reply to `/ask` when the operator has switched answers off.
    NoAnswers,
    /// The reply when the model could not analyse a person's comment. The value is the cause.
    AnalysisFailed(&'a str),
    OutOfAnswers,
    SwitchedOff(Task),
    /// The reply when a task such as `/describe` has failed. The text is the cause.
    TaskFailed(Task, &'a str),
}

/// The fix that the model offers with an answer.
#[derive(Debug, Clone, Copy)]
pub(crate) enum OfferedFix<'a> {
    /// The fix is for the lines of the reply's own thread, so it can be committed from the reply.
    ToCommit(&'a Suggestion),
    ToCopy(&'a Suggestion),
    /// The fix failed the checks, for this reason.
    Rejected(&'a str),
}

/// The reply that says that a push has not fixed a finding.
#[derive(Template)]
#[template(path = "failed-fix.md")]
pub(crate) struct FailedFix<'a> {
    pub finding: &'a Finding,
    pub commit: &'a str,
    /// What is still wrong, in the model's words.
    pub reason: Option<&'a str>,
    /// Whether the reply goes in the finding's thread. If not, it has to name the finding.
    pub is_in_thread: bool,
    pub channel: Channel,
}

impl FailedFix<'_> {
    pub(crate) fn text(&self, marker: Marker<'_>) -> String {
        marker.stamp(&markdown::fill(self))
    }
}

/// The result, for one finding, of a comment that asks to resolve or decline it.
#[derive(Debug)]
pub(crate) enum DirectiveResult {
    Resolved(Finding),
    Declined(Finding),
    /// The finding was declined, but the person's reason could not be checked against the code. The text says why not.
    Unchecked(Finding, String),
    /// The finding stays open, because the code disproves the person's reason for declining it. The `String` is the
    /// person's reason, and the `Contradiction` quotes the code.
    Disputed(Finding, String, Contradiction),
    /// The finding stays open, because its risk was raised after the comment that tried to close it was written.
    RiskRaised(Finding),
    AlreadyClosed(Finding, Status),
    /// The comment refers to no finding that exists. Holds the ID that it gave, if any.
    Unknown(Option<String>),
    Ambiguous(Vec<String>),
}

impl Reply<'_> {
    /// Renders the reply to a comment, with `marker` as its first line. People mention the bot as `@name`.
    pub(crate) fn text(&self, name: &str, marker: Marker<'_>) -> String {
        let rows: Vec<_> = match self {
            Self::Results(results) => {
                results.iter().map(|result| markdown::fill(&ResultRow { result, name })).collect()
            }
            Self::Learnings { listed, .. } => listed.iter().map(markdown::fill).collect(),
            _ => Vec::new(),
        };
        let is_list = rows.len() > 1 || matches!(self, Self::Learnings { .. });
        let rows = rows.into_iter().map(|row| if is_list { markdown::item(&row) } else { row });
        let mut list = Section::new("line", rows);
        section::fit(&mut [&mut list], LIST_BYTES);
        marker.stamp(&markdown::fill(&Page { reply: self, name, list }))
    }
}

#[derive(Template)]
#[template(path = "reply.md")]
struct Page<'a> {
    reply: &'a Reply<'a>,
    name: &'a str,
    list: Section,
}

#[derive(Template)]
#[template(path = "directive-result.md")]
struct ResultRow<'a> {
    result: &'a DirectiveResult,
    name: &'a str,
}

/// One suppression in the reply to `/learnings`.
#[derive(Debug, Template)]
#[template(path = "suppression.md")]
pub(crate) struct SuppressionRow<'a> {
    pub rule: &'a Suppression,
    pub added_by: &'a str,
}

/// Renders `@name text` as a code span, so that a reply can show how to mention the bot without mentioning it.
fn mention(name: &str, text: &str) -> Markdown {
    markdown::code(format_args!("@{name} {text}"))
}

/// The name of the setting that enables a task's command, such as `REVIEW_DESCRIBE_ENABLED`, as a code span.
fn setting_name(task: Task) -> Markdown {
    let name = task.to_string().replace('-', "_").to_uppercase();
    markdown::code(format_args!("REVIEW_{name}_ENABLED"))
}

fn shortened(text: &str) -> Markdown {
    let start: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    markdown::line(format_args!("{start}{}", if start.len() < text.len() { "…" } else { "" }))
}

impl Delta {
    pub(crate) fn text(self, commit: &str, marker: Marker<'_>) -> String {
        #[derive(Template)]
        #[template(path = "delta.md")]
        struct Page<'a> {
            delta: Delta,
            commit: &'a str,
        }
        marker.stamp(&markdown::fill(&Page { delta: self, commit }))
    }
}
