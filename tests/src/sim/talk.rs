//! Comments and CI on the simulated forge.

use std::sync::Arc;

use async_trait::async_trait;
use nitless_bot::render::Marker;
use nitless_core::Side;
use nitless_forge::{
    ArtifactId, CommentId, CommentRef, Discussion, FailedCheck, ForgeError, InlineComment, Login,
    PostedReview, PullNumber, Result, ReviewId, Sha, Thread, ThreadPosition, Uploads, UserComment,
    Workflows, WriteKind,
};
use serde_json::json;

use super::code::PAY;
use super::forge::{IDS, SimForge, index, url};
use super::truth::Decline;
use super::world::SimComment;
use super::{Pull, Sim};
use crate::webhook::bare_payload;

/// Where the ids of people's comments and of the bot's replies begin, within a pull request's ids.
const PEOPLE: u64 = IDS / 2;
const REPLIES: u64 = IDS / 4;

/// The most comments in a review. Their ids start at the review's index times this.
pub(super) const COMMENTS_PER_REVIEW: u64 = 5;

/// A writer who opens the pull requests.
pub(super) const AUTHOR: &str = "writer";
/// A writer who opens no pull request.
pub(super) const MAINTAINER: &str = "maintainer";
/// Somebody who cannot push.
pub(super) const STRANGER: &str = "stranger";

/// Where a writer comments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommentPlace {
    Conversation,
    /// The newest finding's thread, or the conversation while there is none.
    Thread,
}

impl Sim {
    /// A writer other than the author comments.
    pub fn comment(self: &Arc<Self>, number: u64, place: CommentPlace, body: &str) {
        self.comment_as(MAINTAINER, number, place, body);
    }

    /// A writer other than the author submits a review with this text.
    pub fn submit_review(self: &Arc<Self>, number: u64, body: &str) {
        let (by, at) = (MAINTAINER, self.now());
        let text = SimComment { by, at, body: body.to_owned(), thread: None, is_review: true };
        self.edit(number, |pull| pull.user_comments.push(text));
        let mut payload = bare_payload("submitted");
        payload["review"] = json!({"body": body, "user": {"type": "User", "login": by}});
        payload["pull_request"] = json!({"number": number});
        self.send("pull_request_review", &payload.to_string());
    }

    /// Somebody comments.
    pub(super) fn comment_as(
        self: &Arc<Self>,
        by: &'static str,
        number: u64,
        place: CommentPlace,
        body: &str,
    ) {
        let newest = self.edit(number, |pull| finding_comments(pull).last()).map(|root| root.id);
        self.send_comment(by, number, newest.filter(|_| place == CommentPlace::Thread), body);
    }

    fn send_comment(
        self: &Arc<Self>,
        by: &'static str,
        number: u64,
        thread: Option<CommentId>,
        body: &str,
    ) {
        let comment =
            SimComment { by, at: self.now(), body: body.to_owned(), thread, is_review: false };
        let at = self.edit(number, |pull| {
            pull.was_asked_again |= matches!(body, "/review" | "/improve");
            pull.may_be_paused |= body == "/pause";
            pull.commit().was_overridden |= by == MAINTAINER && body.starts_with("/override");
            pull.user_comments.push(comment);
            pull.user_comments.len() as u64 - 1
        });
        let mut payload = bare_payload("created");
        payload["comment"] =
            json!({"id": number * IDS + PEOPLE + at, "body": body, "user": {"type": "User"}});
        let event = if let Some(thread) = thread {
            payload["comment"]["in_reply_to_id"] = json!(thread);
            payload["pull_request"] = json!({"number": number});
            "pull_request_review_comment"
        } else {
            payload.as_object_mut().expect("an object").remove("pull_request");
            payload["issue"] = json!({"number": number, "pull_request": {}});
            "issue_comment"
        };
        self.send(event, &payload.to_string());
    }

    /// A writer declines the only open finding, and gives a reason that the model has to check.
    pub fn decline(self: &Arc<Self>, number: u64, place: CommentPlace) {
        assert!(self.decline_newest(number, place), "no open finding has a comment");
        self.edit(number, |pull| pull.is_waived = true);
    }

    /// A writer declines the newest finding that the summary shows as open. Says whether there is one.
    pub(super) fn decline_newest(self: &Arc<Self>, number: u64, place: CommentPlace) -> bool {
        let root = self.edit(number, |pull| {
            let root = open_finding_comments(pull).last()?;
            let review = &pull.reviews[index(root.review?.0)];
            let defects = pull.declined_at(&review.commit, root.path.as_str(), root.line?);
            pull.declined.push(Decline { defects });
            Some(root)
        });
        let Some(root) = root else { return false };
        let reason = "It is meant that way.";
        if place == CommentPlace::Thread {
            self.send_comment(MAINTAINER, number, Some(root.id), reason);
        } else {
            let id = root.body.split(' ').nth(2).expect("a finding's marker");
            self.send_comment(
                MAINTAINER,
                number,
                None,
                &format!("@nitless declined {id}\n{reason}"),
            );
        }
        true
    }

    /// CI turns green, and sends its webhook.
    pub fn pass_ci(self: &Arc<Self>, number: u64) {
        self.edit(number, |pull| pull.is_ci_running = false);
        let mut payload = bare_payload("");
        (payload["sha"], payload["state"]) = (json!(self.pull(number).head()), json!("success"));
        self.send("status", &payload.to_string());
    }
}

fn inline(pull: &Pull, at: u64, review: Option<ReviewId>, body: &str) -> InlineComment {
    let (id, body) = (CommentId(pull.number * IDS + at), body.to_owned());
    InlineComment { id, review, path: PAY.into(), line: Some(1), body, url: url() }
}

pub(super) fn finding_comments(pull: &Pull) -> impl Iterator<Item = InlineComment> {
    (0..).zip(&pull.reviews).flat_map(move |(number, review)| {
        let comments = review.comments.iter().zip(&review.places);
        (number * COMMENTS_PER_REVIEW..).zip(comments).map(move |(at, (body, (path, line)))| {
            let comment = inline(pull, at, Some(ReviewId(number)), body);
            InlineComment { path: path.into(), line: Some(*line), ..comment }
        })
    })
}

/// The comments of the findings that the summary lists as open.
pub(super) fn open_finding_comments(pull: &Pull) -> impl Iterator<Item = InlineComment> {
    let summary = pull.own_comments.iter().find(|it| Marker::Summary.is_on(it));
    let open = summary.and_then(|it| it.split("<summary>Closed findings").next()).unwrap_or("");
    finding_comments(pull).filter(move |root| match Marker::read(&root.body) {
        Some(Marker::Finding(id)) => open.contains(&format!("`{id}`")),
        _ => false,
    })
}

pub(super) fn own_inline_comments(pull: &Pull) -> Vec<InlineComment> {
    let replies = (REPLIES..).zip(&pull.replies);
    finding_comments(pull)
        .chain(replies.map(|(at, (_, body))| inline(pull, at, None, body)))
        .collect()
}

fn user_comment(pull: &Pull, position: usize) -> UserComment {
    let SimComment { by, at, body, thread, .. } = pull.user_comments[position].clone();
    let place = |thread| ThreadPosition {
        thread,
        path: PAY.into(),
        side: Side::New,
        start_line: None,
        line: Some(1),
    };
    UserComment {
        id: CommentId(pull.number * IDS + PEOPLE + position as u64),
        author: Some(by.into()),
        is_by_bot: false,
        at,
        body,
        dislikes: 0,
        place: thread.map(place),
    }
}

#[async_trait]
impl Discussion for SimForge {
    async fn comment(
        &self,
        number: PullNumber,
        comment: CommentRef,
    ) -> Result<Option<UserComment>> {
        self.read(number, |pull| Some(user_comment(pull, index(comment.id.0 % IDS - PEOPLE)))).await
    }

    async fn review_texts(&self, number: PullNumber) -> Result<Vec<UserComment>> {
        self.read(number, |pull| {
            let reviews = (0..).zip(&pull.user_comments).filter(|(_, it)| it.is_review);
            reviews.map(|(at, _)| user_comment(pull, at)).collect()
        })
        .await
    }

    async fn edit_description(&self, number: PullNumber, body: &str) -> Result<()> {
        let body = body.to_owned();
        let edit = move |pull: &mut Pull| pull.description = body;
        self.write(number, WriteKind::Other, ForgeError::Unavailable, edit).await
    }

    async fn line_comments(&self, number: PullNumber) -> Result<Vec<UserComment>> {
        self.read(number, |pull| {
            let all = (0..pull.user_comments.len()).map(|at| user_comment(pull, at));
            all.filter(|comment| comment.place.is_some()).collect()
        })
        .await
    }

    async fn dislikers(&self, _: CommentId) -> Result<Vec<Login>> {
        unreachable!("nobody here reacts")
    }

    async fn threads(&self, _: PullNumber) -> Result<Vec<Thread>> {
        Err(ForgeError::Forbidden("403".into()))
    }

    async fn acknowledge(&self, comment: CommentRef) -> Result<()> {
        self.write(
            PullNumber(comment.id.0 / IDS),
            WriteKind::Other,
            ForgeError::Unavailable,
            |_| (),
        )
        .await
    }

    async fn create_reply(&self, number: PullNumber, thread: CommentId, body: &str) -> Result<()> {
        let reply = (thread, body.to_owned());
        self.write(number, WriteKind::Post, ForgeError::MaybeApplied, |pull| {
            pull.replies.push(reply);
        })
        .await
    }

    async fn edit_line_comment(&self, CommentId(id): CommentId, body: &str) -> Result<()> {
        let body = body.to_owned();
        self.write(PullNumber(id / IDS), WriteKind::Other, ForgeError::Unavailable, move |pull| {
            let review = &mut pull.reviews[index(id % IDS / COMMENTS_PER_REVIEW)];
            review.comments[index(id % IDS % COMMENTS_PER_REVIEW)] = body;
        })
        .await
    }

    async fn resolve_thread(&self, _: &Thread) -> Result<()> {
        unreachable!("no thread here can be read")
    }

    async fn hide_review(&self, _: &PostedReview) -> Result<()> {
        Err(ForgeError::Forbidden("403".into()))
    }

    async fn labels(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn add_labels(&self, _: PullNumber, _: &[String]) -> Result<()> {
        unreachable!("no review here picks labels")
    }

    async fn remove_label(&self, number: PullNumber, label: &str) -> Result<()> {
        let label = label.to_owned();
        let remove = move |pull: &mut Pull| pull.labels.retain(|own| *own != label);
        self.write(number, WriteKind::Other, ForgeError::Unavailable, remove).await
    }
}

#[async_trait]
impl Workflows for SimForge {
    async fn uploads(&self, _: &Sha) -> Result<Uploads> {
        unreachable!("no repository here names an artifact")
    }

    async fn download(&self, _: ArtifactId) -> Result<Vec<u8>> {
        unreachable!("no repository here names an artifact")
    }

    async fn failed_checks(&self, _: &Sha, _: &str) -> Result<Vec<FailedCheck>> {
        unreachable!("no repository here asks for them")
    }
}
