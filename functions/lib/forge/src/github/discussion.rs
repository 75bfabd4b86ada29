//! One repository on GitHub, as a [`Discussion`].

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_core::{RepoPath, Side};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::graphql;
use super::repository::Repository;
use super::wire::User;
use crate::error::if_found;
use crate::rest::{Effect, Request, endpoint};
use crate::{
    CommentId, CommentKind, CommentRef, Discussion, Login, PostedReview, PullNumber, Result,
    Thread, ThreadPosition, UserComment,
};

/// A comment of any kind, or a review, as GitHub's API returns it.
#[derive(Deserialize)]
struct Comment {
    id: CommentId,
    user: Option<Author>,
    /// `None` for a review that has not been submitted.
    #[serde(alias = "submitted_at")]
    created_at: Option<Timestamp>,
    body: Option<String>,
    #[serde(default)]
    reactions: Reactions,
    path: Option<RepoPath>,
    side: Option<String>,
    start_line: Option<u32>,
    line: Option<u32>,
    in_reply_to_id: Option<CommentId>,
}

#[derive(Deserialize)]
struct Author {
    login: Login,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Default, Deserialize)]
struct Reactions {
    #[serde(rename = "-1")]
    dislikes: u64,
}

impl Comment {
    /// Converts the comment. `None` for a review that has not been submitted.
    fn submitted(self) -> Option<UserComment> {
        let Self {
            id,
            user,
            created_at,
            body,
            reactions,
            path,
            side,
            start_line,
            line,
            in_reply_to_id,
        } = self;
        let side = if side.as_deref() == Some("LEFT") { Side::Old } else { Side::New };
        let thread = in_reply_to_id.unwrap_or(id);
        Some(UserComment {
            id,
            is_by_bot: user.as_ref().is_some_and(|user| user.kind == "Bot"),
            author: user.map(|user| user.login),
            at: created_at?,
            body: body.unwrap_or_default(),
            dislikes: reactions.dislikes,
            place: path.map(|path| ThreadPosition { thread, path, side, start_line, line }),
        })
    }
}

#[async_trait]
impl Discussion for Repository {
    async fn comment(
        &self,
        number: PullNumber,
        CommentRef { id, kind }: CommentRef,
    ) -> Result<Option<UserComment>> {
        let url = match kind {
            CommentKind::Conversation => endpoint!(self.api, "issues", "comments", id),
            CommentKind::Lines => endpoint!(self.api, "pulls", "comments", id),
            CommentKind::Review => endpoint!(self.api, "pulls", number, "reviews", id),
        };
        Ok(if_found(self.api.get::<Comment>(url).await)?.and_then(Comment::submitted))
    }

    async fn review_texts(&self, number: PullNumber) -> Result<Vec<UserComment>> {
        let reviews = self.api.list::<Comment>(endpoint!(self.api, "pulls", number, "reviews"));
        Ok(reviews.await?.into_iter().filter_map(Comment::submitted).collect())
    }

    async fn edit_description(&self, number: PullNumber, body: &str) -> Result<()> {
        let url = endpoint!(self.api, "pulls", number);
        self.api.edit(Method::PATCH, url, json!({"body": body})).await
    }

    async fn line_comments(&self, number: PullNumber) -> Result<Vec<UserComment>> {
        let comments = self.api.list::<Comment>(endpoint!(self.api, "pulls", number, "comments"));
        Ok(comments.await?.into_iter().filter_map(Comment::submitted).collect())
    }

    async fn dislikers(&self, comment: CommentId) -> Result<Vec<Login>> {
        #[derive(Deserialize)]
        struct Reaction {
            user: Option<User>,
        }
        let mut url = endpoint!(self.api, "pulls", "comments", comment, "reactions");
        url.set_query(Some("content=-1"));
        let reactions = self.api.list::<Reaction>(url).await?;
        Ok(reactions.into_iter().filter_map(|it| Some(it.user?.login)).collect())
    }

    async fn threads(&self, number: PullNumber) -> Result<Vec<Thread>> {
        graphql::threads(&self.api, number).await
    }

    async fn acknowledge(&self, comment: CommentRef) -> Result<()> {
        let parent = match comment.kind {
            CommentKind::Conversation => "issues",
            CommentKind::Lines => "pulls",
            CommentKind::Review => return Ok(()),
        };
        let url = endpoint!(self.api, parent, "comments", comment.id, "reactions");
        self.api.edit(Method::POST, url, json!({"content": "eyes"})).await
    }

    async fn create_reply(&self, number: PullNumber, thread: CommentId, body: &str) -> Result<()> {
        let url = endpoint!(self.api, "pulls", number, "comments", thread, "replies");
        let request = Request::new(Method::POST, url, Effect::Post).json(&json!({"body": body}));
        self.api.send(&request).await.map(drop)
    }

    async fn edit_line_comment(&self, comment: CommentId, body: &str) -> Result<()> {
        let url = endpoint!(self.api, "pulls", "comments", comment);
        self.api.edit(Method::PATCH, url, json!({"body": body})).await
    }

    async fn resolve_thread(&self, thread: &Thread) -> Result<()> {
        graphql::mutate(&self.api, graphql::RESOLVE, &thread.handle).await
    }

    async fn hide_review(&self, review: &PostedReview) -> Result<()> {
        graphql::mutate(&self.api, graphql::MINIMIZE, &review.handle).await
    }

    async fn labels(&self) -> Result<Vec<String>> {
        let labels: Vec<super::wire::Label> = self.api.list(endpoint!(self.api, "labels")).await?;
        Ok(labels.into_iter().map(|label| label.name).collect())
    }

    async fn add_labels(&self, number: PullNumber, labels: &[String]) -> Result<()> {
        let url = endpoint!(self.api, "issues", number, "labels");
        self.api.edit(Method::POST, url, json!({"labels": labels})).await
    }

    async fn remove_label(&self, number: PullNumber, label: &str) -> Result<()> {
        let url = endpoint!(self.api, "issues", number, "labels", label);
        if_found(self.api.send(&Request::new(Method::DELETE, url, Effect::Edit)).await).map(drop)
    }
}
