//! Comments and CI on the simulated forge.

use std::sync::Arc;

use async_trait::async_trait;
use nitless_engine::change::Side;
use nitless_forge::{
    ArtifactId, CommentId, CommentRef, Discussion, FailedCheck, ForgeError, InlineComment, Login,
    PostedReview, PullNumber, Result, ReviewId, Said, Sha, Thread, ThreadPlace, Uploads, Workflows,
};
use serde_json::json;

use super::forge::{IDS, PAY, SimForge, index, url};
use super::{Pull, Sim};
use crate::webhook::bare_payload;

/// Within a pull request's ids, where those of people's comments and of our replies begin.
const PEOPLE: u64 = IDS / 2;
const REPLIES: u64 = IDS / 4;

/// Where a writer comments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Venue {
    Conversation,
    /// The newest finding's thread, or the conversation while there is none.
    Thread,
}

impl Sim {
    /// A writer other than the author comments.
    pub fn comment(self: &Arc<Self>, number: u64, venue: Venue, body: &str) {
        let (at, thread) = self.edit(number, |pull| {
            let thread = roots(pull).last().map(|it| it.id).filter(|_| venue == Venue::Thread);
            pull.said.push((body.to_owned(), thread));
            (pull.said.len() as u64 - 1, thread)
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

    /// That writer declines the newest finding, and gives a reason that the model has to check.
    pub fn decline(self: &Arc<Self>, number: u64, venue: Venue) {
        let root = self.edit(number, |pull| {
            pull.is_waived = true;
            roots(pull).last().expect("a finding")
        });
        let id = root.body.split(' ').nth(2).expect("a finding's marker");
        let directive = if venue == Venue::Thread {
            String::new()
        } else {
            format!("@nitless declined {id}\n")
        };
        self.comment(number, venue, &format!("{directive}It is meant that way."));
    }

    /// CI turns green, and says so.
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

/// A review here has one comment at most.
fn roots(pull: &Pull) -> impl Iterator<Item = InlineComment> {
    let reviews = (0..).zip(&pull.reviews);
    reviews.filter_map(|(at, it)| Some(inline(pull, at, Some(ReviewId(at)), it.comments.first()?)))
}

pub(super) fn own_inline_comments(pull: &Pull) -> Vec<InlineComment> {
    let replies = (REPLIES..).zip(&pull.replies);
    roots(pull).chain(replies.map(|(at, (_, body))| inline(pull, at, None, body))).collect()
}

impl SimForge {
    fn said(&self, pull: &Pull, at: usize) -> Said {
        let (body, thread) = pull.said[at].clone();
        let place =
            |thread| ThreadPlace { thread, path: PAY.into(), side: Side::New, line: Some(1) };
        Said {
            id: CommentId(pull.number * IDS + PEOPLE + at as u64),
            author: Some("maintainer".into()),
            is_by_bot: false,
            at: self.sim.now(),
            body,
            dislikes: 0,
            place: thread.map(place),
        }
    }
}

#[async_trait]
impl Discussion for SimForge {
    async fn comment(&self, CommentRef { id, .. }: CommentRef) -> Result<Option<Said>> {
        self.read(PullNumber(id.0 / IDS), |pull| Some(self.said(pull, index(id.0 % IDS - PEOPLE))))
            .await
    }

    async fn line_comments(&self, number: PullNumber) -> Result<Vec<Said>> {
        self.read(number, |pull| {
            let all = (0..pull.said.len()).map(|at| self.said(pull, at));
            all.filter(|said| said.place.is_some()).collect()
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
        self.write(PullNumber(comment.id.0 / IDS), ForgeError::Unavailable, |_| ()).await
    }

    async fn create_reply(&self, number: PullNumber, thread: CommentId, body: &str) -> Result<()> {
        let reply = (thread, body.to_owned());
        self.write(number, ForgeError::MaybeApplied, |pull| pull.replies.push(reply)).await
    }

    async fn edit_line_comment(&self, CommentId(id): CommentId, body: &str) -> Result<()> {
        let body = body.to_owned();
        self.write(PullNumber(id / IDS), ForgeError::Unavailable, move |pull| {
            pull.reviews[index(id % IDS)].comments[0] = body;
        })
        .await
    }

    async fn resolve_thread(&self, _: &Thread) -> Result<()> {
        unreachable!("no thread here can be read")
    }

    async fn fold_review(&self, _: &PostedReview) -> Result<()> {
        Err(ForgeError::Forbidden("403".into()))
    }

    async fn labels(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn add_labels(&self, _: PullNumber, _: &[String]) -> Result<()> {
        unreachable!("no review here picks labels")
    }

    async fn remove_label(&self, _: PullNumber, _: &str) -> Result<()> {
        unreachable!("nothing here has a label")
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
