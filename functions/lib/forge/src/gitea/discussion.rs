//! Comments, threads and labels on Gitea. A thread there is all the comments of one review on one line.

use std::collections::HashMap;

use async_trait::async_trait;
use nitless_core::Side;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::repository::Repository;
use super::wire::{Comment, Label, LineComment, User, is_by};
use crate::error::if_found;
use crate::rest::{Request, endpoint};
use crate::{
    CommentId, CommentKind, CommentRef, Discussion, Forge, ForgeError, Login, PostedReview,
    PullNumber, Result, Thread, ThreadPosition, UserComment,
};

fn unsupported<T>(what: &str) -> Result<T> {
    Err(ForgeError::Unsupported(format!("Gitea's API cannot {what}")))
}

fn user_comment(Comment { id, user, body, created_at, .. }: Comment, is_ours: bool) -> UserComment {
    let author = user.and_then(User::real_login);
    UserComment {
        id,
        is_by_bot: is_ours || author.is_none(),
        author,
        at: created_at,
        body,
        dislikes: 0,
        place: None,
    }
}

impl Repository {
    /// All line comments, each with the id of the first comment in its thread.
    async fn comments_with_threads(
        &self,
        number: PullNumber,
    ) -> Result<Vec<(CommentId, LineComment)>> {
        let mut first_comments = HashMap::new();
        let mut comments = Vec::new();
        for it in self.comments_of(number, &self.reviews(number).await?).await? {
            let thread =
                (it.pull_request_review_id, it.path.clone(), it.position, it.original_position);
            comments.push((*first_comments.entry(thread).or_insert(it.comment.id), it));
        }
        Ok(comments)
    }

    /// The repository's labels, and those of the organisation that owns it if the token may read them.
    async fn all_labels(&self) -> Result<Vec<Label>> {
        let mut labels = self.api.list(endpoint!(self, "labels")).await?;
        match self.api.list::<Label>(self.api.url(["orgs", self.name.parts().0, "labels"])).await {
            Ok(shared) => labels.extend(shared),
            // The owner is a person, or the token has no `read:organization`.
            Err(ForgeError::NotFound(_) | ForgeError::Forbidden(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(labels)
    }
}

#[async_trait]
impl Discussion for Repository {
    async fn comment(
        &self,
        number: PullNumber,
        comment: CommentRef,
    ) -> Result<Option<UserComment>> {
        if comment.kind == CommentKind::Review {
            return Ok(self.review_texts(number).await?.into_iter().find(|it| it.id == comment.id));
        }
        let request = Request::get(endpoint!(self, "issues", "comments", comment.id));
        let reply = if_found(self.api.send(&request).await)?;
        // Gitea answers 204 for a line comment.
        let Some(reply) = reply.filter(|it| it.status != StatusCode::NO_CONTENT) else {
            return Ok(None);
        };
        let comment: Comment = request.parse(&reply)?;
        let is_ours = is_by(comment.user.as_ref(), self.login().await?);
        Ok(Some(user_comment(comment, is_ours)))
    }

    /// Reads the reviews' texts from the timeline. There each has the id of a comment, so it cannot be confused with one.
    async fn review_texts(&self, number: PullNumber) -> Result<Vec<UserComment>> {
        #[derive(Deserialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum Entry {
            Review(Box<Comment>),
            #[serde(other)]
            Other,
        }
        let timeline: Vec<Entry> =
            self.api.list(endpoint!(self, "issues", number, "timeline")).await?;
        let login = self.login().await?;
        let text = |entry| {
            let Entry::Review(comment) = entry else { return None };
            let is_ours = is_by(comment.user.as_ref(), login);
            Some(user_comment(*comment, is_ours))
        };
        Ok(timeline.into_iter().filter_map(text).collect())
    }

    async fn edit_description(&self, number: PullNumber, body: &str) -> Result<()> {
        let url = endpoint!(self, "issues", number);
        self.api.edit(Method::PATCH, url, json!({"body": body})).await.map(drop)
    }

    /// Everybody's line comments on a Gitea pull request. Ours are not marked as a bot's, because a read-only token
    /// cannot ask for its own login. Only the hidden markers in their text identify them.
    async fn line_comments(&self, number: PullNumber) -> Result<Vec<UserComment>> {
        let with_position = |(thread, it): (CommentId, LineComment)| {
            let (side, line) = if it.position > 0 {
                (Side::New, it.position)
            } else {
                (Side::Old, it.original_position)
            };
            let place = Some(ThreadPosition {
                thread,
                path: it.path,
                side,
                start_line: None,
                line: Some(line),
            });
            UserComment { place, ..user_comment(it.comment, false) }
        };
        Ok(self.comments_with_threads(number).await?.into_iter().map(with_position).collect())
    }

    async fn dislikers(&self, comment: CommentId) -> Result<Vec<Login>> {
        #[derive(Deserialize)]
        struct Reaction {
            user: User,
            content: String,
        }
        let url = endpoint!(self, "issues", "comments", comment, "reactions");
        let all: Vec<Reaction> = self.api.list(url).await?;
        let dislikes = all.into_iter().filter(|it| it.content == "-1");
        Ok(dislikes.filter_map(|it| it.user.real_login()).collect())
    }

    /// Returns each line comment as a thread of its own, because Gitea puts two findings on one line in one thread.
    async fn threads(&self, number: PullNumber) -> Result<Vec<Thread>> {
        let mut resolutions = HashMap::new();
        let thread = |(first, LineComment { comment, resolver, .. })| {
            let resolver =
                resolutions.entry(first).or_insert_with(|| resolver.map(User::real_login));
            Thread {
                handle: String::new(),
                first: comment.id,
                is_resolved: resolver.is_some(),
                resolved_by: resolver.clone().flatten(),
            }
        };
        Ok(self.comments_with_threads(number).await?.into_iter().map(thread).collect())
    }

    async fn acknowledge(&self, comment: CommentRef) -> Result<()> {
        if comment.kind == CommentKind::Review {
            return Ok(());
        }
        let url = endpoint!(self, "issues", "comments", comment.id, "reactions");
        self.api.edit(Method::POST, url, json!({"content": "eyes"})).await.map(drop)
    }

    async fn create_reply(&self, _: PullNumber, _: CommentId, _: &str) -> Result<()> {
        unsupported("reply in a thread")
    }

    async fn edit_line_comment(&self, comment: CommentId, body: &str) -> Result<()> {
        self.edit_comment(comment, body).await.map(drop)
    }

    async fn resolve_thread(&self, _: &Thread) -> Result<()> {
        unsupported("resolve a thread")
    }

    async fn hide_review(&self, _: &PostedReview) -> Result<()> {
        unsupported("fold a review away")
    }

    async fn labels(&self) -> Result<Vec<String>> {
        Ok(self.all_labels().await?.into_iter().map(|label| label.name).collect())
    }

    async fn add_labels(&self, number: PullNumber, labels: &[String]) -> Result<()> {
        let known = self.all_labels().await?;
        let mut ids = Vec::new();
        for name in labels {
            ids.push(if let Some(label) = known.iter().find(|it| it.name == *name) {
                label.id
            } else {
                let new = json!({"name": name, "color": "#ededed"});
                self.api.create::<Label>(endpoint!(self, "labels"), new).await?.id
            });
        }
        let url = endpoint!(self, "issues", number, "labels");
        self.api.edit(Method::POST, url, json!({"labels": ids})).await.map(drop)
    }

    async fn remove_label(&self, number: PullNumber, label: &str) -> Result<()> {
        let own: Vec<Label> = self.api.list(endpoint!(self, "issues", number, "labels")).await?;
        let Some(label) = own.iter().find(|it| it.name == label) else { return Ok(()) };
        let url = endpoint!(self, "issues", number, "labels", label.id);
        self.api.edit(Method::DELETE, url, ()).await.map(drop)
    }
}
