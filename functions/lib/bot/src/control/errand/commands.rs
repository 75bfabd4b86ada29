//! Carries out a command.

use nitless_core::model::Task;
use nitless_engine::config::suppressions::EVERYWHERE;
use nitless_engine::ledger::{Resolution, Status};
use nitless_engine::report::Standing;
use nitless_forge::PullState;

use super::{Hearing, SILENCE};
use crate::clock::day_of;
use crate::command::{self, Command};
use crate::control::act::{Actor, Fault};
use crate::control::threads::{thread_of, unless_forbidden};
use crate::errand::{MAX_WORDS_CHARS, Obeyed, Request, Stage, Wish};
use crate::records::lessons::{self, Lesson, Retraction};
use crate::render::{Fate, Reply};
use crate::state::{Attempt, Override};

const MAX_LISTED_LESSONS: usize = 30;

impl Hearing<'_> {
    pub(super) async fn command(&self, command: Command, words: &str) -> Result<Obeyed, Fault> {
        let Actor { state, pull, .. } = self.actor;
        let brief = || words.chars().take(MAX_WORDS_CHARS).collect::<String>();
        Ok(match command {
            Command::Help => self.reply(&Reply::Help, None),
            Command::Learnings => self.learnings().await?,
            Command::Remember => self.remember(words).await?,
            Command::Forget => self.forget(words.trim_matches('`')).await?,
            _ if pull.state != PullState::Open => self.reply(&Reply::Closed, None),
            // Webhooks come out of order, and the newest comment has the last word.
            Command::Pause | Command::Resume
                if state.wishes.pause > Some((self.said.at, self.said.id, true)) =>
            {
                SILENCE
            }
            Command::Pause => self.reply(&Reply::Paused, Some(Wish::Pause(self.said.at, true))),
            Command::Resume => self.reply(&Reply::Resumed, Some(Wish::Pause(self.said.at, false))),
            Command::Resolve => self.resolve().await?,
            Command::Override => self.override_check(brief()).await?,
            Command::Review | Command::Summary if state.wishes.is_paused() => {
                self.reply(&Reply::IsPaused, None)
            }
            Command::Review => {
                let request =
                    Request { words: Some(brief()), ..Request::afresh(&self.said.id.to_string()) };
                Obeyed { wish: Some(Wish::Review(request)), ..SILENCE }
            }
            Command::Summary => self.summary().await?,
            Command::Describe => self.commission(Task::Describe),
            Command::Changelog => self.commission(Task::Changelog),
            Command::Improve => self.commission(Task::Improve),
            Command::AddDocs => self.commission(Task::AddDocs),
            Command::GenerateTests => self.commission(Task::GenerateTests),
        })
    }

    /// Leaves a task to a worker.
    fn commission(&self, task: Task) -> Obeyed {
        let Actor { state, settings, control, .. } = self.actor;
        if !settings.talk.allows(task) {
            self.reply(&Reply::SwitchedOff(task), None)
        } else if state.wishes.is_paused() {
            self.reply(&Reply::IsPaused, None)
        } else {
            let stage = Stage::Asking(Attempt::first(control.platform.now()));
            Obeyed { stage, wish: Some(Wish::Task(task)), ..SILENCE }
        }
    }

    async fn summary(&self) -> Result<Obeyed, Fault> {
        let Actor { state, posts, .. } = self.actor;
        let wish = match (posts.summary().await?, state.publication()) {
            (Some(summary), _) => return Ok(self.reply(&Reply::Summary(&summary.url), None)),
            (None, Some(it)) if it.facts.standing == Standing::NothingToReview => {
                return Ok(self.reply(&Reply::NothingToSummarise, None));
            }
            (None, Some(_)) => Some(Wish::Summary),
            (None, None) if state.attempt().is_some() || state.draft().is_some() => None,
            (None, None) => Some(Wish::Review(Request { words: None, ..Request::afresh("") })),
        };
        Ok(Obeyed { wish, ..SILENCE })
    }

    /// Resolves the thread of every open finding, which settles it.
    async fn resolve(&self) -> Result<Obeyed, Fault> {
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

    async fn override_check(&self, reason: String) -> Result<Obeyed, Fault> {
        let Actor { state, pull, posts, .. } = self.actor;
        let standing = match state.publication() {
            Some(publication) => Some(publication.facts.standing),
            None if !state.is_skipped_for_pause() => None,
            None if state.blocked => Some(Standing::Blocked),
            None => Some(Standing::Incomplete),
        };
        let is_older =
            state.open.as_ref().is_some_and(|it| self.said.at.as_second() < it.since.as_second());
        let is_own = pull.author.as_ref() == Some(self.author)
            || state.pushers.logins.contains(self.author)
            || posts.forge.pushers(posts.number).await?.logins.contains(self.author);
        let refusal = match standing {
            _ if is_own => Reply::OwnOverride,
            _ if reason.is_empty() => Reply::NeedsReason,
            Some(Standing::Blocked) => Reply::BlockerIsOpen,
            Some(Standing::Failed | Standing::Incomplete) if is_older => Reply::OverrideIsStale,
            Some(Standing::Failed | Standing::Incomplete) => {
                let wish = Wish::Override(Override { by: self.author.clone(), reason });
                return Ok(self.reply(&Reply::Overridden(pull.head.short()), Some(wish)));
            }
            _ => Reply::NothingToOverride,
        };
        Ok(self.reply(&refusal, None))
    }

    async fn learnings(&self) -> Result<Obeyed, Fault> {
        let Actor { state, control, .. } = self.actor;
        let all = lessons::all(self.actor.store(), &state.pull, control.platform.now()).await?;
        let listed = all.iter().take(MAX_LISTED_LESSONS).map(|it| (&it.rule, it.teacher.as_str()));
        Ok(self.reply(&Reply::Learnings { listed: listed.collect(), total: all.len() }, None))
    }

    async fn remember(&self, words: &str) -> Result<Obeyed, Fault> {
        let refuse = |why: &str| Ok(self.reply(&Reply::NotRemembered(why), None));
        let (actor, at) = (self.actor, self.actor.control.platform.now());
        let mut ledger = actor.ledger().await?;
        let mut rule = match command::parse_lesson(words) {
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
        lessons::save(actor.store(), &actor.state.pull, &lesson).await?;
        if let Some(record) = record.filter(|record| record.is_open() && actor.state.open.is_some())
        {
            actor.settle(record, Status::Suppressed(lesson.rule.id.clone()), self.author);
            ledger.save(None).await?;
        }
        Ok(self.reply(&Reply::Remembered(&lesson.rule), None))
    }

    async fn forget(&self, id: &str) -> Result<Obeyed, Fault> {
        let (actor, store) = (self.actor, self.actor.store());
        let is_id = id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let lesson = if is_id { lessons::one(store, &actor.state.pull, id).await? } else { None };
        let forgotten_in = Some(Retraction::Comment(self.said.id));
        let Some(lesson) =
            lesson.filter(|it| it.forgotten_in.is_none() || it.forgotten_in == forgotten_in)
        else {
            return Ok(self.reply(&Reply::NoSuchLesson, None));
        };
        let at = actor.control.platform.now();
        lessons::save(store, &actor.state.pull, &Lesson { at, forgotten_in, ..lesson }).await?;
        if actor.state.open.is_some() {
            let (mut ledger, hidden) = (actor.ledger().await?, Status::Suppressed(id.to_owned()));
            for record in ledger.records.iter_mut().filter(|it| it.entry.status == hidden) {
                record.set(Status::Open, &actor.moment());
            }
            ledger.save(None).await?;
        }
        Ok(self.reply(&Reply::Forgotten(id), None))
    }
}
