//! The table of commands, and what each one does.

use nitless_core::Task;
use nitless_engine::config::suppressions::EVERYWHERE;
use nitless_engine::{Standing, Status};
use nitless_forge::PullState;
use strum::{IntoEnumIterator, VariantArray};

use super::{Address, CommentHandler, IGNORE, parser};
use crate::clock::day_of;
use crate::control::act::{ActionError, Executor};
use crate::control::threads::{thread_of, unless_forbidden};
use crate::records::suppressions::{self, Retraction, StoredSuppression};
use crate::render::{DirectiveResult, Reply, SuppressionRow};
use crate::state::{
    Attempt, CommentEffect, CommentOutcome, CommentStage, MAX_ARGUMENT_CHARS, Override,
    PauseCommand, Phase, ReviewRequest, Skip,
};

const MAX_LISTED_SUPPRESSIONS: usize = 30;

/// A command in a pull request comment, such as `/review`. If a comment has several, the earliest variant counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub(crate) enum Command {
    Remember,
    Ask,
    Override,
    Review,
    Help,
    Summary,
    Resolve,
    Pause,
    Resume,
    Learnings,
    Forget,
    ApplyDescription,
    #[strum(disabled)]
    Task(Task),
}

/// How a command is written, and who may give it.
pub(super) struct Spec {
    pub name: &'static str,
    pub argument: Argument,
    /// Whether the command needs write access and, in its `/name` form, must start a line. True for commands that close
    /// or suppress findings, pass the check, or have the model write text or code.
    pub needs_writer: bool,
}

/// The text that a command takes after its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Argument {
    None,
    /// The command's argument is the rest of its line. A `/name` in the middle of a line gets no argument.
    Line,
    /// The command's argument is all of the comment after the command's name. Its `/name` must start a line.
    Lines,
}

impl Command {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::iter().chain(Task::VARIANTS.iter().copied().map(Self::Task))
    }

    pub(super) fn spec(self) -> Spec {
        let (name, argument, needs_writer) = match self {
            Self::Remember => ("remember", Argument::Lines, true),
            Self::Ask => ("ask", Argument::Lines, false),
            Self::Override => ("override", Argument::Line, true),
            Self::Review => ("review", Argument::Line, false),
            Self::Help => ("help", Argument::None, false),
            Self::Summary => ("summary", Argument::None, false),
            Self::Resolve => ("resolve", Argument::None, true),
            Self::Pause => ("pause", Argument::None, false),
            Self::Resume => ("resume", Argument::None, false),
            Self::Learnings => ("learnings", Argument::None, false),
            Self::Forget => ("forget", Argument::Line, true),
            Self::ApplyDescription => ("describe apply", Argument::None, true),
            Self::Task(task) => (task.into(), Argument::None, true),
        };
        Spec { name, argument, needs_writer }
    }
}

impl CommentHandler<'_> {
    pub(super) async fn command(
        &self,
        command: Command,
        text: &str,
    ) -> Result<CommentOutcome, ActionError> {
        let Executor { state, pull, settings, .. } = self.executor;
        let pause = |pauses| PauseCommand { at: self.comment.at, comment: self.comment.id, pauses };
        let short_text = || text.chars().take(MAX_ARGUMENT_CHARS).collect::<String>();
        Ok(match command {
            Command::Help => self.reply(&Reply::Help, None),
            Command::Learnings => self.learnings().await?,
            Command::Remember => self.remember(text).await?,
            Command::Forget => self.forget(text.trim_matches('`')).await?,
            _ if pull.state != PullState::Open => self.reply(&Reply::Closed, None),
            // Webhooks come out of order, and the newest comment wins.
            Command::Pause | Command::Resume if state.requests.pause > Some(pause(true)) => IGNORE,
            Command::Pause => self.reply(&Reply::Paused, Some(CommentEffect::Pause(pause(true)))),
            Command::Resume => {
                self.reply(&Reply::Resumed, Some(CommentEffect::Pause(pause(false))))
            }
            Command::Resolve => self.resolve().await?,
            Command::Override => self.override_check(short_text()).await?,
            Command::Ask if self.analysis.is_some() => self.converse(Address::Ask).await?,
            Command::Ask | Command::Review | Command::Summary if state.requests.is_paused() => {
                self.reply(&Reply::IsPaused(command.spec().name), None)
            }
            Command::Ask if !settings.commands.replies_enabled => {
                self.reply(&Reply::NoAnswers, None)
            }
            Command::Ask if text.is_empty() => self.reply(&Reply::NeedsQuestion, None),
            Command::Ask => self.converse(Address::Ask).await?,
            Command::Review => {
                let salt = self.comment.id.to_string();
                let request = ReviewRequest { salt, focus: Some(short_text()), is_draft: false };
                CommentOutcome { effect: Some(CommentEffect::Review(request)), ..IGNORE }
            }
            Command::Summary => self.summary().await?,
            Command::ApplyDescription => self.start_task(Task::Describe, true),
            Command::Task(task) => self.start_task(task, false),
        })
    }

    /// Hands a task, such as `/describe`, to a worker, unless the task is disabled or reviews are paused. With
    /// `applies`, the result is written into the pull request's description.
    fn start_task(&self, task: Task, applies: bool) -> CommentOutcome {
        let Executor { state, settings, .. } = self.executor;
        if !settings.commands.allows(task) {
            self.reply(&Reply::SwitchedOff(task), None)
        } else if state.requests.is_paused() {
            self.reply(&Reply::IsPaused(task.into()), None)
        } else {
            let stage = CommentStage::Running(Attempt::first(self.executor.now()));
            CommentOutcome { stage, effect: Some(CommentEffect::Task { task, applies }), ..IGNORE }
        }
    }

    /// Replies to `/summary` with a link to the summary comment. If there is none, control posts it, or starts a review
    /// if none has finished. Neither happens if a review is running, is a draft, or had nothing to read.
    async fn summary(&self) -> Result<CommentOutcome, ActionError> {
        let Executor { state, posts, .. } = self.executor;
        let effect = match (posts.summary().await?, state.publication()) {
            (Some(summary), _) => return Ok(self.reply(&Reply::Summary(&summary.url), None)),
            (None, Some(it)) if it.facts.standing == Standing::NothingToReview => {
                return Ok(self.reply(&Reply::NothingToSummarise, None));
            }
            (None, Some(_)) => Some(CommentEffect::Summary),
            (None, None) if state.attempt().is_some() || state.draft().is_some() => None,
            (None, None) => Some(CommentEffect::Review(ReviewRequest {
                focus: None,
                ..ReviewRequest::full("")
            })),
        };
        Ok(CommentOutcome { effect, ..IGNORE })
    }

    /// Handles `/resolve`: resolves the findings' comment threads, and closes the findings that have one. It refuses if
    /// an open finding's severity was raised after the command was written.
    async fn resolve(&self) -> Result<CommentOutcome, ActionError> {
        let (executor, forge) = (self.executor, self.executor.posts.forge);
        let mut ledger = executor.ledger().await?;
        let root_comments = executor.posts.root_comments().await?;
        if let Some(record) = ledger.records.iter().find(|it| self.predates_raise(it)) {
            let result = DirectiveResult::RiskRaised(record.finding().clone());
            return Ok(self.reply(&Reply::Results(&[result]), None));
        }
        let threads = forge.threads(executor.posts.number).await?;
        let mut count = 0;
        for record in &mut ledger.records {
            let Some(thread) = thread_of(record, &root_comments, &threads) else { continue };
            if !thread.is_resolved
                && unless_forbidden(forge.resolve_thread(thread).await)?.is_none()
            {
                return Ok(self.reply(&Reply::CannotResolve, None));
            }
            if record.is_open() {
                self.mark_resolved(record);
            }
            count += usize::from(record.decided_in == Some(self.comment.id));
        }
        ledger.save(None).await?;
        let left = ledger.records.iter().filter(|record| record.is_open()).count();
        Ok(self.reply(&Reply::Resolved { count, left }, None))
    }

    /// Handles `/override`: makes the check run of a paused, failed or incomplete review pass, or replies why not.
    async fn override_check(&self, reason: String) -> Result<CommentOutcome, ActionError> {
        let Executor { state, pull, posts, .. } = self.executor;
        let standing = match state.current.as_ref().map(|current| &current.phase) {
            Some(Phase::Reviewed(publication)) => Some(publication.facts.standing),
            Some(Phase::Skipped(Skip::PausedHere)) if state.blocked => Some(Standing::Blocked),
            Some(Phase::Skipped(Skip::PausedHere)) => Some(Standing::Incomplete),
            _ => None,
        };
        let since = state.current.as_ref().map(|current| current.since);
        let is_older = since.is_some_and(|since| self.comment.at.as_second() < since.as_second());
        let is_own = pull.author.as_ref() == Some(self.author)
            || state.pushers.logins.contains(self.author)
            || posts.forge.pushers(posts.number).await?.logins.contains(self.author);
        let refusal = match standing {
            _ if is_own => Reply::OwnOverride,
            _ if reason.is_empty() => Reply::NeedsReason,
            Some(Standing::Blocked) => Reply::BlockerIsOpen,
            Some(Standing::Failed | Standing::Incomplete) if is_older => Reply::OverrideIsStale,
            Some(Standing::Failed | Standing::Incomplete) => {
                let effect = CommentEffect::Override(Override { by: self.author.clone(), reason });
                return Ok(self.reply(&Reply::Overridden(pull.head.short()), Some(effect)));
            }
            _ => Reply::NothingToOverride,
        };
        Ok(self.reply(&refusal, None))
    }

    async fn learnings(&self) -> Result<CommentOutcome, ActionError> {
        let executor = self.executor;
        let all =
            suppressions::active(executor.store(), &executor.state.pull, executor.now()).await?;
        let rows =
            all.iter().map(|it| SuppressionRow { rule: &it.rule, added_by: it.added_by.as_str() });
        let listed = rows.take(MAX_LISTED_SUPPRESSIONS).collect();
        Ok(self.reply(&Reply::Learnings { listed, total: all.len() }, None))
    }

    async fn remember(&self, text: &str) -> Result<CommentOutcome, ActionError> {
        let refuse = |why: &str| Ok(self.reply(&Reply::NotRemembered(why), None));
        let (executor, at) = (self.executor, self.executor.now());
        let mut ledger = executor.ledger().await?;
        let mut rule = match parser::parse_suppression(text) {
            Ok(rule) => rule,
            Err(why) => return refuse(&why),
        };
        let record = match rule.finding.as_deref().map(|id| ledger.get(id)) {
            Some(None) => return refuse("no finding on this pull request has that ID"),
            Some(Some(record)) if self.predates_raise(record) => {
                return refuse("that finding's risk was raised after this comment was written");
            }
            found => found.flatten(),
        };
        if let Some(finding) = record.as_ref().map(|record| record.finding()) {
            if !rule.feedback.may_hide(finding.risk) {
                return refuse("only `type:accepted_risk` hides a high or critical finding");
            }
            rule.name(finding);
            if rule.scope == EVERYWHERE {
                rule.scope = finding.path.to_string();
            }
        }
        let rule = match rule.checked() {
            Ok(rule) if rule.has_expired(day_of(at)) => return refuse("that date has passed"),
            Ok(rule) => rule,
            Err(why) => return refuse(&why),
        };
        let suppression =
            StoredSuppression { rule, added_by: self.author.clone(), at, forgotten_in: None };
        suppressions::save(executor.store(), &executor.state.pull, &suppression).await?;
        if let Some(record) = record
            && record.is_open()
            && executor.state.current.is_some()
        {
            executor.settle(record, Status::Suppressed(suppression.rule.id.clone()), self.author);
            ledger.save(None).await?;
        }
        Ok(self.reply(&Reply::Remembered(&suppression.rule), None))
    }

    async fn forget(&self, id: &str) -> Result<CommentOutcome, ActionError> {
        let (executor, store) = (self.executor, self.executor.store());
        let is_id = id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let suppression =
            if is_id { suppressions::find(store, &executor.state.pull, id).await? } else { None };
        let forgotten_in = Some(Retraction::Comment(self.comment.id));
        let Some(suppression) =
            suppression.filter(|it| it.forgotten_in.is_none() || it.forgotten_in == forgotten_in)
        else {
            return Ok(self.reply(&Reply::NoSuchSuppression, None));
        };
        let removed = StoredSuppression { at: executor.now(), forgotten_in, ..suppression };
        suppressions::save(store, &executor.state.pull, &removed).await?;
        if executor.state.current.is_some() {
            let mut ledger = executor.ledger().await?;
            let hidden = Status::Suppressed(id.to_owned());
            for record in ledger.records.iter_mut().filter(|it| it.entry.status == hidden) {
                record.set(Status::Open, &executor.moment());
            }
            ledger.save(None).await?;
        }
        Ok(self.reply(&Reply::Forgotten(id), None))
    }
}
