//! Comments and CI on the simulated forge. Its people talk only in the conversation.

use std::sync::Arc;

use async_trait::async_trait;
use nitless_forge::{
    CommentId, CommentRef, Discussion, ForgeError, Login, PostedReview, PullNumber, Result, Said,
    Thread,
};
use serde_json::json;

use super::Sim;
use super::forge::{IDS, SimForge, index};
use crate::webhook::bare_payload;

impl Sim {
    /// A writer other than the author comments.
    pub fn comment(self: &Arc<Self>, number: u64, body: &str) {
        let at = self.edit(number, |pull| {
            pull.said.push(body.to_owned());
            pull.said.len() as u64 - 1
        });
        let mut payload = bare_payload("created");
        payload.as_object_mut().expect("an object").remove("pull_request");
        payload["issue"] = json!({"number": number, "pull_request": {}});
        payload["comment"] =
            json!({"id": number * IDS + at, "body": body, "user": {"type": "User"}});
        self.send("issue_comment", &payload.to_string());
    }

    /// That writer declines the newest finding, and gives a reason that the model has to check.
    pub fn decline(self: &Arc<Self>, number: u64) {
        let id = self.edit(number, |pull| {
            pull.is_waived = true;
            let comment = pull.reviews.iter().flat_map(|review| &review.comments).next_back();
            comment.and_then(|it| it.split(' ').nth(2)).expect("a finding's marker").to_owned()
        });
        self.comment(number, &format!("@nitless declined {id}\nIt is meant that way."));
    }

    /// CI turns green, and says so.
    pub fn pass_ci(self: &Arc<Self>, number: u64) {
        self.edit(number, |pull| pull.is_ci_running = false);
        let mut payload = bare_payload("");
        (payload["sha"], payload["state"]) = (json!(self.pull(number).head()), json!("success"));
        self.send("status", &payload.to_string());
    }
}

#[async_trait]
impl Discussion for SimForge {
    async fn comment(&self, CommentRef { id, .. }: CommentRef) -> Result<Option<Said>> {
        let body =
            self.read(PullNumber(id.0 / IDS), |pull| pull.said[index(id.0 % IDS)].clone()).await?;
        let (author, at) = (Some("maintainer".into()), self.sim.now());
        Ok(Some(Said { id, author, is_by_bot: false, at, body, dislikes: 0, place: None }))
    }

    async fn line_comments(&self, number: PullNumber) -> Result<Vec<Said>> {
        self.read(number, |_| Vec::new()).await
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

    async fn create_reply(&self, _: PullNumber, _: CommentId, _: &str) -> Result<()> {
        unreachable!("nobody here writes in a thread")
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

    async fn remove_label(&self, _: PullNumber, _: &str) -> Result<()> {
        unreachable!("nothing here has a label")
    }
}
