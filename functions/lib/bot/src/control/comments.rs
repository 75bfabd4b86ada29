//! Handles one comment: who wrote it, what it asks for, and whether they may ask for that. Every step can be repeated
//! with the same result.

mod commands;
mod findings;
mod parser;

use nitless_core::redact::Redactor;
use nitless_engine::Message;
use nitless_forge::{CommentId, CommentRef, Login, PullState, UserComment};
use nitless_store::{Action, Condition, StoreError};

use self::commands::Command;
use self::parser::Order;
use super::act::{ActionError, Actor};
use crate::error::Error;
use crate::publish::is_permanent;
use crate::records::{self, RETENTION, keys, pages};
use crate::render::{Marker, Reply};
use crate::state::{Attempt, CommentAnalysis, CommentEffect, CommentJob, CommentOutcome, Stage};

/// How often the help is sent on one pull request to people with no permission.
const MAX_HELPS: usize = 3;

/// What the author of a comment may ask the bot to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Authority {
    None,
    /// The author is on the operator's list, and may ask for reviews and answers but decide nothing.
    Listed,
    Writer,
}

/// Handles one comment that a person wrote.
struct CommentHandler<'a> {
    actor: &'a Actor<'a>,
    said: &'a UserComment,
    author: &'a Login,
    authority: Authority,
    /// The name that mentions the bot, without the `@`.
    name: String,
    redactor: Redactor,
    /// The model's analysis of the comment, if the job has been to a worker.
    analysis: Option<&'a CommentAnalysis>,
}

impl Actor<'_> {
    pub(super) fn comment_job(&self) -> &CommentJob {
        self.state.comment_job.as_ref().expect("the plan acts only on an errand that it has")
    }

    /// The oldest comment in the inbox.
    pub(super) async fn pick_comment(&self) -> Result<Option<CommentRef>, Error> {
        let all = keys::inbox(&self.state.pull, None);
        self.store()
            .query(&all.partition, &all.sort)
            .await?
            .first()
            .map(records::decode)
            .transpose()
    }

    /// Takes a comment out of the inbox, and records that it has been handled.
    pub(super) async fn close_comment(&self, comment: CommentRef) -> Result<(), Error> {
        let pull = &self.state.pull;
        let content = records::encode(&(), Some(self.control.platform.now() + RETENTION));
        let heard = records::replacing(self.store(), keys::heard(pull, comment), content).await?;
        self.store()
            .write(vec![heard, Action::delete(keys::inbox(pull, Some(comment)), Condition::Any)])
            .await?;
        Ok(())
    }

    /// Reads a comment and its author's permission from the forge, and acts on the comment.
    pub(super) async fn handle_comment(
        &self,
        comment: CommentRef,
    ) -> Result<CommentOutcome, ActionError> {
        let (stage, forge) = (&self.comment_job().stage, self.posts.forge);
        let talk = &self.settings.talk;
        let said = forge.comment(comment).await?.filter(|said| !said.is_by_bot);
        let Some((said, author)) = said.as_ref().and_then(|it| Some((it, it.author.as_ref()?)))
        else {
            return Ok(IGNORE);
        };
        let name = match &talk.mention {
            Some(name) => name.trim_start_matches('@').to_owned(),
            None => self.control.account.name().await?,
        };
        let order = parser::parse(&said.body, &name);
        if order.is_none() && said.place.as_ref().is_none_or(|place| place.thread == said.id) {
            return Ok(IGNORE);
        }
        let is_listed = talk.allowed_logins.iter().any(|login| *author == login.into());
        let authority = match forge.can_push(author).await {
            Ok(true) => Authority::Writer,
            Err(error) if !is_permanent(&error) => return Err(error.into()),
            _ if is_listed => Authority::Listed,
            _ => Authority::None,
        };
        let analysis = if let Stage::Handle(analysis) = stage { analysis.as_ref() } else { None };
        let redactor = records::last_valid(self.store(), &self.state.pull).await?.redactor();
        CommentHandler { actor: self, said, author, authority, name, redactor, analysis }
            .handle(order)
            .await
    }
}

/// The outcome of a comment that is not for us, or whose author has no permission.
const IGNORE: CommentOutcome =
    CommentOutcome { stage: Stage::Close, effect: None, may_have_decided: false };

impl CommentHandler<'_> {
    async fn handle(&self, order: Option<Order>) -> Result<CommentOutcome, ActionError> {
        let Actor { state, pull, .. } = self.actor;
        if let Some((task, analysis)) = self.actor.comment_job().task.zip(self.analysis) {
            return Ok(self.reply(
                &Reply::Undone(task, analysis.failure.as_deref().unwrap_or_default()),
                None,
            ));
        }
        let needs_writer = match &order {
            Some(Order::Command(Command::Help, _)) if self.authority == Authority::None => {
                if state.requests.helps >= MAX_HELPS {
                    return Ok(IGNORE);
                }
                self.acknowledge().await?;
                return Ok(self.reply(&Reply::Help, Some(CommentEffect::Help)));
            }
            Some(Order::Command(command, _)) => command.spec().needs_writer,
            Some(Order::Directives(_)) => true,
            Some(Order::Mention) | None => false,
        };
        if self.authority == Authority::None {
            tracing::info!("a comment's author has no authority");
            return Ok(IGNORE);
        }
        let is_open = pull.state == PullState::Open;
        if let Some(Order::Command(..) | Order::Directives(_)) = order {
            self.acknowledge().await?;
        }
        let outcome = match order {
            _ if needs_writer && self.authority < Authority::Writer => {
                Ok(self.reply(&Reply::NeedsWrite, None))
            }
            Some(Order::Command(command, words)) => {
                self.command(command, &self.redactor.text(&words)).await
            }
            Some(Order::Directives(directives)) if is_open => self.directives(&directives).await,
            Some(Order::Directives(_)) => Ok(self.reply(&Reply::Closed, None)),
            mention if is_open => self.talk(mention.is_some()).await,
            _ => Ok(IGNORE),
        };
        Ok(CommentOutcome {
            may_have_decided: is_open && (needs_writer || self.analysis.is_some()),
            ..outcome?
        })
    }

    /// Reacts to the comment with eyes, the first time that it is handled. The reaction is optional, so a refusal is
    /// ignored.
    async fn acknowledge(&self) -> Result<(), ActionError> {
        if self.analysis.is_some() {
            return Ok(());
        }
        match self.actor.posts.forge.acknowledge(self.actor.comment_job().comment).await {
            Err(error) if !is_permanent(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn thread(&self) -> Option<CommentId> {
        self.said.place.as_ref().map(|place| place.thread)
    }

    fn reply(&self, reply: &Reply<'_>, effect: Option<CommentEffect>) -> CommentOutcome {
        let body = reply.text(&self.name, Marker::Reply(self.said.id.0));
        CommentOutcome { stage: Stage::Reply { thread: self.thread(), body }, effect, ..IGNORE }
    }

    /// Stores messages for a worker to send to the model, and moves the job to that stage.
    async fn ask(
        &self,
        messages: &[Message],
        effect: Option<CommentEffect>,
    ) -> Result<CommentOutcome, ActionError> {
        let now = self.actor.control.platform.now();
        let key = keys::question(&self.actor.state.pull, self.said.id);
        match pages::write(self.actor.store(), &pages::split(&key, &messages, now + RETENTION))
            .await
        {
            Ok(()) | Err(Error::Store(StoreError::Conflict(_))) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(CommentOutcome { stage: Stage::Asking(Attempt::first(now)), effect, ..IGNORE })
    }
}
