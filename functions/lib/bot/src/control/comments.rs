//! Handles one comment: who wrote it, what it asks for, and whether they may ask for that. Every step can be repeated
//! with the same result.

mod commands;
mod conversation;
mod findings;
pub(super) mod inbox;
mod parser;

use nitless_core::Redactor;
use nitless_engine::Message;
use nitless_forge::{CommentId, CommentRef, ForgeError, Login, PullState, UserComment};
use nitless_store::StoreError;

use self::commands::Command;
use self::conversation::Address;
use self::parser::Intent;
use super::act::{ActionError, Executor};
use crate::error::Error;
use crate::publish::{ignore_refusal, is_permanent};
use crate::records::{self, RETENTION, keys, pages};
use crate::render::{Marker, Reply};
use crate::state::{
    Attempt, CommentAnalysis, CommentEffect, CommentJob, CommentOutcome, CommentStage,
};

/// The most replies that people with no permission get on one pull request.
const MAX_HELPS: usize = 3;
/// The most hints about unknown commands on one pull request.
const MAX_HINTS: usize = 10;

/// What the author of a comment may ask the bot to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Permission {
    None,
    /// The author is in `REVIEW_MANUAL_TRIGGER_ALLOWED_LOGINS`, and may ask for reviews and answers but decide nothing.
    Listed,
    Writer,
}

struct CommentHandler<'a> {
    executor: &'a Executor<'a>,
    comment: &'a UserComment,
    author: &'a Login,
    permission: Permission,
    /// The name by which a comment mentions the bot, without the `@`.
    name: String,
    redactor: Redactor,
    /// The model's analysis of the comment. `None` until a worker has asked the model.
    analysis: Option<&'a CommentAnalysis>,
}

impl Executor<'_> {
    pub(super) fn comment_job(&self) -> &CommentJob {
        self.state.comment_job.as_ref().expect("the plan acts only on a comment job that it has")
    }

    /// Reads a comment and its author's permission from the forge, and acts on the comment.
    pub(super) async fn handle_comment(
        &self,
        reference: CommentRef,
    ) -> Result<CommentOutcome, ActionError> {
        let comment = self.posts.forge.comment(self.posts.number, reference).await?;
        let Some(comment @ UserComment { is_by_bot: false, author: Some(author), .. }) = &comment
        else {
            return Ok(IGNORE);
        };
        let name = self.mention_name().await?;
        let intent = parser::parse(&comment.body, &name);
        if intent.is_none() && comment.place.as_ref().is_none_or(|place| place.thread == comment.id)
        {
            return Ok(IGNORE);
        }
        let permission = self.permission_of(author).await?;
        let stage = &self.comment_job().stage;
        let analysis =
            if let CommentStage::Handle(analysis) = stage { analysis.as_ref() } else { None };
        let redactor = records::last_valid(self.store(), &self.state.pull).await?.redactor();
        let executor = self;
        let handler =
            CommentHandler { executor, comment, author, permission, name, redactor, analysis };
        handler.handle(intent).await
    }

    /// The name by which a comment mentions the bot, without the `@`.
    async fn mention_name(&self) -> Result<String, ForgeError> {
        match &self.settings.commands.mention {
            Some(name) => Ok(name.trim_start_matches('@').to_owned()),
            None => self.control.account.name().await,
        }
    }

    async fn permission_of(&self, author: &Login) -> Result<Permission, ForgeError> {
        let listed = &self.settings.commands.allowed_logins;
        match self.posts.forge.can_push(author).await {
            Ok(true) => Ok(Permission::Writer),
            Err(error) if !is_permanent(&error) => Err(error),
            _ if listed.iter().any(|login| *author == login.into()) => Ok(Permission::Listed),
            _ => Ok(Permission::None),
        }
    }
}

/// The outcome that ignores a comment: it is not meant for the bot, or its author has no permission.
const IGNORE: CommentOutcome =
    CommentOutcome { stage: CommentStage::Close, effect: None, may_have_decided: false };

impl CommentHandler<'_> {
    async fn handle(&self, intent: Option<Intent>) -> Result<CommentOutcome, ActionError> {
        let pull = self.executor.pull;
        if let Some((task, analysis)) = self.executor.comment_job().task.zip(self.analysis) {
            let cause = analysis.failure.as_deref().unwrap_or_default();
            return Ok(self.reply(&Reply::TaskFailed(task, cause), None));
        }
        if self.permission == Permission::None {
            return self.handle_without_permission(intent.as_ref()).await;
        }
        let needs_writer = match &intent {
            Some(Intent::Command(command, _)) => command.spec().needs_writer,
            Some(Intent::Directives(_)) => true,
            Some(Intent::Mention | Intent::UnknownCommand(_)) | None => false,
        };
        let is_open = pull.state == PullState::Open;
        if let Some(Intent::Command(..) | Intent::Directives(_)) = intent {
            self.acknowledge().await?;
        }
        let outcome = match intent {
            _ if needs_writer && self.permission < Permission::Writer => {
                Ok(self.reply(&Reply::NeedsWrite, None))
            }
            Some(Intent::Command(command, argument)) => {
                self.command(command, &self.redactor.text(&argument)).await
            }
            Some(Intent::Directives(directives)) if is_open => self.directives(&directives).await,
            Some(Intent::Directives(_)) => Ok(self.reply(&Reply::Closed, None)),
            Some(Intent::UnknownCommand(name)) if is_open => Ok(self.hint(name)),
            Some(Intent::Mention) if is_open => self.converse(Address::Mention).await,
            None if is_open => self.converse(Address::Thread).await,
            _ => Ok(IGNORE),
        };
        Ok(CommentOutcome {
            may_have_decided: is_open && (needs_writer || self.analysis.is_some()),
            ..outcome?
        })
    }

    /// Handles the comment of a person who may not give commands. Such a person gets the help, and the pull request's
    /// author is told why nothing happens, a few times on each pull request.
    async fn handle_without_permission(
        &self,
        intent: Option<&Intent>,
    ) -> Result<CommentOutcome, ActionError> {
        let Executor { state, pull, .. } = self.executor;
        tracing::info!("a comment's author has no write access");
        let reply = match intent {
            _ if state.requests.helps >= MAX_HELPS => return Ok(IGNORE),
            Some(Intent::Command(Command::Help, _)) => {
                self.acknowledge().await?;
                Reply::Help
            }
            Some(Intent::Command(..) | Intent::Directives(_) | Intent::Mention)
                if pull.author.as_ref() == Some(self.author) =>
            {
                Reply::NeedsWrite
            }
            _ => return Ok(IGNORE),
        };
        Ok(self.reply(&reply, Some(CommentEffect::Help)))
    }

    /// Replies that there is no command with this `name`, once for each name on a pull request.
    fn hint(&self, name: String) -> CommentOutcome {
        let hinted = &self.executor.state.requests.hinted;
        if hinted.contains(&name) || hinted.len() >= MAX_HINTS {
            return IGNORE;
        }
        let reply = Reply::UnknownCommand { written: &name, meant: parser::closest_command(&name) };
        let outcome = self.reply(&reply, None);
        CommentOutcome { effect: Some(CommentEffect::Hint(name)), ..outcome }
    }

    /// Reacts to the comment with eyes, when it is first handled. The reaction is optional, so a refusal is ignored.
    async fn acknowledge(&self) -> Result<(), ActionError> {
        if self.analysis.is_some() {
            return Ok(());
        }
        let comment = self.executor.comment_job().comment;
        Ok(ignore_refusal(self.executor.posts.forge.acknowledge(comment).await)?)
    }

    fn thread(&self) -> Option<CommentId> {
        self.comment.place.as_ref().map(|place| place.thread)
    }

    fn reply(&self, reply: &Reply<'_>, effect: Option<CommentEffect>) -> CommentOutcome {
        let body = reply.text(&self.name, Marker::Reply(self.comment.id.0));
        let stage = CommentStage::Reply { thread: self.thread(), body, fix: None };
        CommentOutcome { stage, effect, ..IGNORE }
    }

    /// Stores the `messages` that a worker will send to the model about this pull request comment. The returned outcome
    /// makes control wait for the model's answer.
    async fn ask(&self, messages: &[Message]) -> Result<CommentOutcome, ActionError> {
        let now = self.executor.now();
        let key = keys::question(&self.executor.state.pull, self.comment.id);
        let writes = pages::split(&key, &messages, now + RETENTION);
        match pages::write(self.executor.store(), &writes).await {
            Ok(()) | Err(Error::Store(StoreError::Conflict(_))) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(CommentOutcome { stage: CommentStage::Running(Attempt::first(now)), ..IGNORE })
    }
}
