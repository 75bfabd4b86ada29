//! The table of commands, and what each one does.

use nitless_core::model::Task;
use nitless_engine::config::suppressions::EVERYWHERE;
use nitless_engine::ledger::{Resolution, Status};
use nitless_engine::report::Standing;
use nitless_forge::PullState;
use strum::IntoEnumIterator;

use super::parser::{self};
use super::{CommentHandler, IGNORE};
use crate::clock::day_of;
use crate::control::act::{ActionError, Actor};
use crate::control::threads::{thread_of, unless_forbidden};
use crate::records::suppressions::{self, Lesson, Retraction};
use crate::render::{Fate, Reply};
use crate::state::{
    Attempt, CommentEffect, CommentOutcome, MAX_ARGUMENT_CHARS, Override, Request, Stage,
};

const MAX_LISTED_LESSONS: usize = 30;

/// A command that a comment can give. Where a comment has several, the first in this order counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub(crate) enum Command {
    Remember,
    Override,
    Review,
    Help,
    Summary,
    Resolve,
    Pause,
    Resume,
    Learnings,
    Forget,
    #[strum(disabled)]
    Task(Task),
}

/// How a command is written, and who may give it.
pub(super) struct Spec {
    pub name: &'static str,
    pub argument: Argument,
    /// Whether only a writer can give it, and only at the start of a line. This is for commands that
    /// close, pass or suppress something, or that have the model write something.
    pub needs_writer: bool,
}

/// The text that a command takes after its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Argument {
    None,
    /// The rest of its line.
    Line,
    /// The rest of the comment.
    Lines,
}

impl Command {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::iter().chain(Task::iter().map(Self::Task))
    }

    pub(super) fn spec(self) -> Spec {
        let (name, argument, needs_writer) = match self {
            Self::Remember => ("remember", Argument::Lines, true),
            Self::Override => ("override", Argument::Line, true),
            Self::Review => ("review", Argument::Line, false),
            Self::Help => ("help", Argument::None, false),
            Self::Summary => ("summary", Argument::None, false),
            Self::Resolve => ("resolve", Argument::None, true),
            Self::Pause => ("pause", Argument::None, false),
            Self::Resume => ("resume", Argument::None, false),
            Self::Learnings => ("learnings", Argument::None, false),
            Self::Forget => ("forget", Argument::Line, true),
            Self::Task(task) => (task.into(), Argument::None, true),
        };
        Spec { name, argument, needs_writer }
    }
}

impl CommentHandler<'_> {
    pub(super) async fn command(
        &self,
        command: Command,
        words: &str,
    ) -> Result<CommentOutcome, ActionError> {
        let Actor { state, pull, .. } = self.actor;
        let brief = || words.chars().take(MAX_ARGUMENT_CHARS).collect::<String>();
        Ok(match command {
            Command::Help => self.reply(&Reply::Help, None),
            Command::Learnings => self.learnings().await?,
            Command::Remember => self.remember(words).await?,
            Command::Forget => self.forget(words.trim_matches('`')).await?,
            _ if pull.state != PullState::Open => self.reply(&Reply::Closed, None),
            // Webhooks come out of order, and the newest comment wins.
            Command::Pause | Command::Resume
                if state.requests.pause > Some((self.said.at, self.said.id, true)) =>
            {
                IGNORE
            }
            Command::Pause => {
                self.reply(&Reply::Paused, Some(CommentEffect::Pause(self.said.at, true)))
            }
            Command::Resume => {
                self.reply(&Reply::Resumed, Some(CommentEffect::Pause(self.said.at, false)))
            }
            Command::Resolve => self.resolve().await?,
            Command::Override => self.override_check(brief()).await?,
            Command::Review | Command::Summary if state.requests.is_paused() => {
                self.reply(&Reply::IsPaused, None)
            }
            Command::Review => {
                let request =
                    Request { focus: Some(brief()), ..Request::afresh(&self.said.id.to_string()) };
                CommentOutcome { effect: Some(CommentEffect::Review(request)), ..IGNORE }
            }
            Command::Summary => self.summary().await?,
            Command::Task(task) => self.start_task(task),
        })
    }

    /// Hands a task to a worker, unless the task is disabled or reviews are paused.
    fn start_task(&self, task: Task) -> CommentOutcome {
        let Actor { state, settings, control, .. } = self.actor;
        if !settings.talk.allows(task) {
            self.reply(&Reply::SwitchedOff(task), None)
        } else if state.requests.is_paused() {
            self.reply(&Reply::IsPaused, None)
        } else {
            let stage = Stage::Asking(Attempt::first(control.platform.now()));
            CommentOutcome { stage, effect: Some(CommentEffect::Task(task)), ..IGNORE }
        }
    }

    /// Replies with a link to the summary. If there is none, this has it posted again or starts a review.
    async fn summary(&self) -> Result<CommentOutcome, ActionError> {
        let Actor { state, posts, .. } = self.actor;
        let effect = match (posts.summary().await?, state.publication()) {
            (Some(summary), _) => return Ok(self.reply(&Reply::Summary(&summary.url), None)),
            (None, Some(it)) if it.facts.standing == Standing::NothingToReview => {
                return Ok(self.reply(&Reply::NothingToSummarise, None));
            }
            (None, Some(_)) => Some(CommentEffect::Summary),
            (None, None) if state.attempt().is_some() || state.draft().is_some() => None,
            (None, None) => {
                Some(CommentEffect::Review(Request { focus: None, ..Request::afresh("") }))
            }
        };
        Ok(CommentOutcome { effect, ..IGNORE })
    }

    /// Resolves the thread of every open finding, which settles it.
    async fn resolve(&self) -> Result<CommentOutcome, ActionError> {
        let (actor, forge) = (self.actor, self.actor.posts.forge);
        let (mut ledger, roots) = (actor.ledger().await?, actor.posts.roots().await?);
        if let Some(record) = ledger.records.iter().find(|it| self.predates_raise(it)) {
            return Ok(self.reply(&Reply::Fates(&[Fate::Graver(record.finding().clone())]), None));
        }
        let threads = forge.threads(actor.posts.number).await?;
        let mut count = 0;
        for record in &mut ledger.records {
            let Some(thread) = thread_of(record, &roots, &threads) else { continue };
            if !thread.is_resolved
                && unless_forbidden(forge.resolve_thread(thread).await)?.is_none()
            {
                return Ok(self.reply(&Reply::CannotResolve, None));
            }
            if record.is_open() {
                actor.settle(
                    record,
                    Status::Resolved(Resolution::Declared(self.author.to_string())),
                    self.author,
                );
                record.decided_in = Some(self.said.id);
            }
            count += usize::from(record.decided_in == Some(self.said.id));
        }
        ledger.save(None).await?;
        let left = ledger.records.iter().filter(|record| record.is_open()).count();
        Ok(self.reply(&Reply::Resolved { count, left }, None))
    }

    /// Passes the check of a paused or incomplete review, or replies with the reason why not.
    async fn override_check(&self, reason: String) -> Result<CommentOutcome, ActionError> {
        let Actor { state, pull, posts, .. } = self.actor;
        let standing = match state.publication() {
            Some(publication) => Some(publication.facts.standing),
            None if !state.is_skipped_for_pause() => None,
            None if state.blocked => Some(Standing::Blocked),
            None => Some(Standing::Incomplete),
        };
        let is_older = state
            .current
            .as_ref()
            .is_some_and(|it| self.said.at.as_second() < it.since.as_second());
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
        let Actor { state, control, .. } = self.actor;
        let all =
            suppressions::all(self.actor.store(), &state.pull, control.platform.now()).await?;
        let listed = all.iter().take(MAX_LISTED_LESSONS).map(|it| (&it.rule, it.teacher.as_str()));
        Ok(self.reply(&Reply::Learnings { listed: listed.collect(), total: all.len() }, None))
    }

    async fn remember(&self, words: &str) -> Result<CommentOutcome, ActionError> {
        let refuse = |why: &str| Ok(self.reply(&Reply::NotRemembered(why), None));
        let (actor, at) = (self.actor, self.actor.control.platform.now());
        let mut ledger = actor.ledger().await?;
        let mut rule = match parser::parse_lesson(words) {
            Ok(rule) => rule,
            Err(why) => return refuse(&why),
        };
        let record = match rule.finding.as_deref().map(|id| ledger.get(id)) {
            Some(None) => return refuse("no finding on this pull request has that id"),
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
            Ok(rule) if rule.has_expired(day_of(at)) => {
                return refuse("that date has passed");
            }
            Ok(rule) => rule,
            Err(why) => return refuse(&why),
        };
        let lesson = Lesson { rule, teacher: self.author.clone(), at, forgotten_in: None };
        suppressions::save(actor.store(), &actor.state.pull, &lesson).await?;
        if let Some(record) =
            record.filter(|record| record.is_open() && actor.state.current.is_some())
        {
            actor.settle(record, Status::Suppressed(lesson.rule.id.clone()), self.author);
            ledger.save(None).await?;
        }
        Ok(self.reply(&Reply::Remembered(&lesson.rule), None))
    }

    async fn forget(&self, id: &str) -> Result<CommentOutcome, ActionError> {
        let (actor, store) = (self.actor, self.actor.store());
        let is_id = id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let lesson =
            if is_id { suppressions::one(store, &actor.state.pull, id).await? } else { None };
        let forgotten_in = Some(Retraction::Comment(self.said.id));
        let Some(lesson) =
            lesson.filter(|it| it.forgotten_in.is_none() || it.forgotten_in == forgotten_in)
        else {
            return Ok(self.reply(&Reply::NoSuchLesson, None));
        };
        let at = actor.control.platform.now();
        suppressions::save(store, &actor.state.pull, &Lesson { at, forgotten_in, ..lesson })
            .await?;
        if actor.state.current.is_some() {
            let (mut ledger, hidden) = (actor.ledger().await?, Status::Suppressed(id.to_owned()));
            for record in ledger.records.iter_mut().filter(|it| it.entry.status == hidden) {
                record.set(Status::Open, &actor.moment());
            }
            ledger.save(None).await?;
        }
        Ok(self.reply(&Reply::Forgotten(id), None))
    }
}
