//! Submits a review whole or not at all. Gitea does not guarantee that itself.
//!
//! Gitea first stores each comment in a pending review. What a failure leaves there is published with the next
//! review. Gitea also accepts a comment on any line of any file.

use nitless_core::{FileChange, Side};
use reqwest::Method;
use serde_json::json;

use super::repository::Repository;
use super::wire::{LineComment, Review, is_by};
use crate::rest::endpoint;
use crate::{
    Forge, ForgeError, NewInlineComment, NewReview, PostedReview, PullNumber, Refusal, Result,
    ReviewEvent, ReviewId, ReviewState,
};

impl Repository {
    /// All reviews and review requests of a pull request, oldest first.
    pub(super) async fn reviews(&self, number: PullNumber) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> =
            self.api.list(endpoint!(self, "pulls", number, "reviews")).await?;
        reviews.sort_by_key(|review| review.id);
        Ok(reviews)
    }

    pub(super) async fn reviews_by_us(&self, number: PullNumber) -> Result<Vec<Review>> {
        let login = self.login().await?;
        let mut reviews = self.reviews(number).await?;
        reviews.retain(|review| is_by(review.user.as_ref(), login));
        Ok(reviews)
    }

    pub(super) async fn comments_in(
        &self,
        number: PullNumber,
        review: ReviewId,
    ) -> Result<Vec<LineComment>> {
        self.api.get(endpoint!(self, "pulls", number, "reviews", review, "comments")).await
    }

    /// Fetches the line comments of each submitted review in `reviews`, oldest first.
    pub(super) async fn comments_of(
        &self,
        number: PullNumber,
        reviews: &[Review],
    ) -> Result<Vec<LineComment>> {
        let mut comments = Vec::<LineComment>::new();
        for review in reviews {
            if review.comments_count > 0 && review.state() != Some(ReviewState::Pending) {
                comments.extend(self.comments_in(number, review.id).await?);
            }
        }
        comments.sort_by_key(|it| it.comment.id);
        Ok(comments)
    }

    pub(super) async fn submit(
        &self,
        number: PullNumber,
        review: &NewReview,
    ) -> Result<PostedReview> {
        let NewReview { commit, event, body, comments } = review;
        let own = self.reviews_by_us(number).await?;
        if own.iter().any(|it| it.state() == Some(ReviewState::Pending)) {
            let message =
                "this account has a pending review of the pull request; submit or delete it first"
                    .into();
            return Err(ForgeError::Refused { why: Refusal::PendingReview, message });
        }
        if !comments.is_empty() {
            self.check_anchors(number, review).await?;
            // A review with comments leaves our review request in place, and nothing can remove it afterwards.
            match self.request_own_review(number, &own, false).await {
                Err(error) if error.is_transient() => return Err(error),
                _ => {}
            }
        }
        let comment = |NewInlineComment { path, side, line, body, .. }: &NewInlineComment| {
            let position = if *side == Side::Old { "old_position" } else { "new_position" };
            json!({"path": path, position: line, "body": body})
        };
        let event = match event {
            ReviewEvent::Approve => "APPROVED",
            ReviewEvent::RequestChanges => "REQUEST_CHANGES",
            ReviewEvent::Comment => "COMMENT",
        };
        let comments: Vec<_> = comments.iter().map(comment).collect();
        let review =
            json!({"commit_id": commit, "event": event, "body": body, "comments": comments});
        let url = endpoint!(self, "pulls", number, "reviews");
        let refusal = match self.api.create::<Review>(url, review).await {
            Ok(review) => match review.posted().filter(|it| it.state != ReviewState::Pending) {
                Some(posted) => return Ok(posted),
                None => ForgeError::Refused {
                    why: Refusal::Other,
                    message: "Gitea left the review pending".into(),
                },
            },
            Err(refusal @ ForgeError::Refused { .. }) => refusal,
            Err(error) => return Err(error),
        };
        // No review was pending before, so a pending one is from this attempt.
        for leftover in self.reviews_by_us(number).await? {
            if leftover.state() == Some(ReviewState::Pending) {
                self.delete_pending_review(number, leftover.id).await?;
            }
        }
        Err(refusal)
    }

    async fn check_anchors(&self, number: PullNumber, review: &NewReview) -> Result<()> {
        let refused = |message| Err(ForgeError::Refused { why: Refusal::BadAnchor, message });
        let files = match self.diff(number, &review.commit).await {
            // Gitea would put the comments on the lines of the new head.
            Err(moved @ ForgeError::HeadMoved { .. }) => return refused(moved.to_string()),
            files => files?,
        };
        match review.comments.iter().find(|comment| !is_in_diff(comment, &files)) {
            Some(it) => refused(format!("line {} of {} is not in the diff", it.line, it.path)),
            None => Ok(()),
        }
    }

    /// Adds the bot to a Gitea pull request's requested reviewers if `is_wanted`, or else removes it. `own` has the
    /// bot's reviews and review requests. The bot is only added before its first review, because a request would
    /// replace that review, even one that requests changes.
    pub(super) async fn request_own_review(
        &self,
        number: PullNumber,
        own: &[Review],
        is_wanted: bool,
    ) -> Result<()> {
        let is_requested = own.iter().any(|review| review.state().is_none());
        let is_needed = if is_wanted { own.is_empty() } else { is_requested };
        if !is_needed {
            return Ok(());
        }
        let method = if is_wanted { Method::POST } else { Method::DELETE };
        let url = endpoint!(self, "pulls", number, "requested_reviewers");
        self.api.edit(method, url, json!({"reviewers": [self.login().await?]})).await.map(drop)
    }
}

fn is_in_diff(comment: &NewInlineComment, files: &[FileChange]) -> bool {
    let mut lines =
        files.iter().filter(|file| file.path == comment.path).flat_map(FileChange::lines);
    lines.any(|line| line.place.on(comment.side) == Some(comment.line))
}
