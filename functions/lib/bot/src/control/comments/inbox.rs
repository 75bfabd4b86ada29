//! The stored list of a pull request's comments that wait to be handled.

use nitless_events::{PullRef, ReviewDigest};
use nitless_forge::{CommentKind, CommentRef, UserComment};
use nitless_store::{Action, Condition};

use super::Permission;
use super::commands::Command;
use super::parser::{self, Intent};
use crate::control::act::{ActionError, Executor};
use crate::error::Error;
use crate::platform::Platform;
use crate::records::{self, RETENTION, keys};
use crate::state::PauseCommand;

/// How many of the newest waiting comments are read from the forge to look for a `/pause`.
const MAX_READ_AHEAD: usize = 10;

/// The write that adds a comment to those that wait. `None` if it waits already, or has been handled.
pub(crate) async fn add(
    platform: &Platform,
    pull: &PullRef,
    comment: CommentRef,
) -> Result<Option<Action>, Error> {
    let (store, key) = (&*platform.store, keys::inbox(pull, Some(comment)));
    if store.get(&key).await?.is_some()
        || store.get(&keys::handled_comment(pull, comment)).await?.is_some()
    {
        return Ok(None);
    }
    let content = records::encode(&comment, Some(platform.now() + RETENTION));
    Ok(Some(Action::put(key, content, Condition::Absent)))
}

impl Executor<'_> {
    /// The pull request's comments that wait to be handled, oldest first.
    pub(crate) async fn waiting_comments(&self) -> Result<Vec<CommentRef>, Error> {
        let all = keys::inbox(&self.state.pull, None);
        self.store().query(&all.partition, &all.sort).await?.iter().map(records::decode).collect()
    }

    /// Takes a comment off the list of those that wait, and records that it has been handled.
    pub(crate) async fn close_comment(&self, comment: CommentRef) -> Result<(), Error> {
        let pull = &self.state.pull;
        let content = records::encode(&(), Some(self.now() + RETENTION));
        let key = keys::handled_comment(pull, comment);
        let record = records::replace_action(self.store(), key, content).await?;
        let unqueue = Action::delete(keys::inbox(pull, Some(comment)), Condition::Any);
        self.store().write(vec![record, unqueue]).await?;
        Ok(())
    }

    /// Adds to the waiting comments each review that a person has just submitted, if its text is still the same and
    /// asks something of the bot.
    pub(crate) async fn read_reviews(&self) -> Result<(), ActionError> {
        let name = self.mention_name().await?;
        let reviews = self.posts.forge.review_texts(self.posts.number).await?;
        let digest =
            |it: &UserComment| Some(ReviewDigest::of(it.author.as_ref()?.as_str(), &it.body));
        for submitted in &self.state.requests.reviews {
            let newest = reviews.iter().rfind(|review| digest(review) == Some(*submitted));
            let asks =
                |it: &&UserComment| !it.is_by_bot && parser::parse(&it.body, &name).is_some();
            let Some(review) = newest.filter(asks) else { continue };
            let comment = CommentRef { id: review.id, kind: CommentKind::Review };
            if let Some(write) = add(&self.control.platform, &self.state.pull, comment).await? {
                self.store().write(vec![write]).await.map_err(Error::from)?;
            }
        }
        Ok(())
    }

    /// Looks for a `/pause` by a permitted person among the comments that wait behind the current one. `None` if there
    /// is none, or if a `/resume` follows it.
    pub(crate) async fn look_for_pause(&self) -> Result<Option<PauseCommand>, ActionError> {
        let mut waiting = self.waiting_comments().await?;
        waiting.retain(|comment| *comment != self.comment_job().comment);
        let mut newest = None;
        for reference in waiting.into_iter().rev().take(MAX_READ_AHEAD) {
            let comment = self.posts.forge.comment(self.posts.number, reference).await?;
            let Some(UserComment { id, author: Some(author), is_by_bot: false, at, body, .. }) =
                comment
            else {
                continue;
            };
            let pauses = match parser::parse(&body, &self.mention_name().await?) {
                Some(Intent::Command(Command::Pause, _)) => true,
                Some(Intent::Command(Command::Resume, _)) => false,
                _ => continue,
            };
            if self.permission_of(&author).await? != Permission::None {
                newest = newest.max(Some(PauseCommand { at, comment: id, pauses }));
            }
        }
        Ok(newest.filter(|command| command.pauses))
    }
}
