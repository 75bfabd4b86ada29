//! What is on the simulated forge: one repository, its pull requests, and the webhooks about them.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use nitless_forge::{
    CheckStatus, CommentId, Conclusion, DeliveryAttempt, ForgeError, ReviewState, Sha, WriteKind,
};

use super::Commit;
use super::truth::Decline;
use crate::webhook::Delivery;

/// The forge's state.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "a story sets each by itself")]
pub struct World {
    /// The pull requests, in order of their numbers, which count from 1.
    pub pulls: Vec<Pull>,
    /// When each write of the last hour arrived.
    pub writes: VecDeque<Timestamp>,
    /// When each new comment or review of the last hour arrived. Only these count toward the hourly limit.
    pub posts: VecDeque<Timestamp>,
    /// How many writes came too fast, and were refused.
    pub refused_writes: usize,
    /// Every attempt at a delivery, oldest first.
    pub attempts: Vec<DeliveryAttempt>,
    /// Whether webhooks fail to reach the service.
    pub drops_webhooks: bool,
    /// Whether the operator has paused the service.
    pub(super) is_paused: bool,
    /// Whether the App has been uninstalled.
    pub is_uninstalled: bool,
    /// Whether lists of our own posts come back empty, as if the bot never looked for its markers.
    pub hides_posts: bool,
    /// The webhooks that have yet to be answered with a 2xx.
    pub(super) undelivered: Vec<Delivery>,
    /// Creates that were answered with an error, and are yet to be stored.
    pub(super) late_writes: usize,
}

/// A pull request.
#[derive(Debug, Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "a story sets each by itself")]
pub struct Pull {
    pub number: u64,
    /// Each head that the pull request has had.
    pub heads: Vec<Commit>,
    /// Until when the API still gives the head before the newest.
    pub lags_until: Option<Timestamp>,
    /// How many further files the pull request has. Each fills a batch, and no push changes it.
    pub parts: usize,
    pub is_closed: bool,
    /// Whether the author lacks write access.
    pub is_from_outsider: bool,
    pub is_ci_running: bool,
    pub labels: Vec<String>,
    pub description: String,
    /// Whether a comment or the label has ever asked for the model to be called again.
    pub was_asked_again: bool,
    /// Whether somebody has written `/pause`, and no `/resume` is sure to have been obeyed since.
    pub may_be_paused: bool,
    pub user_comments: Vec<SimComment>,
    /// Our replies in threads.
    pub replies: Vec<(CommentId, String)>,
    /// The findings that writers have declined.
    pub declined: Vec<Decline>,
    /// Whether a writer has declined the only open finding, with no push to follow.
    pub is_waived: bool,
    pub reviews: Vec<Review>,
    /// Our comments in the conversation: the summary, and replies.
    pub own_comments: Vec<String>,
    pub checks: Vec<Check>,
}

/// A person's comment.
#[derive(Debug, Clone)]
pub struct SimComment {
    pub by: &'static str,
    pub at: Timestamp,
    pub body: String,
    pub thread: Option<CommentId>,
    /// Whether the text was submitted with a review.
    pub is_review: bool,
}

/// A review of ours.
#[derive(Debug, Clone)]
pub struct Review {
    pub state: ReviewState,
    pub commit: Sha,
    pub body: String,
    pub comments: Vec<String>,
    /// The file and the line of each comment.
    pub places: Vec<(String, u32)>,
}

/// A check run of ours.
#[derive(Debug, Clone)]
pub struct Check {
    pub commit: Sha,
    pub external_id: String,
    pub status: CheckStatus,
    pub title: String,
}

impl World {
    pub(super) fn is_idle(&self) -> bool {
        self.undelivered.is_empty() && self.late_writes == 0
    }

    /// Counts a write, or refuses it if it exceeds GitHub's limit for a minute or an hour.
    pub(super) fn admit_write(
        &mut self,
        kind: WriteKind,
        now: Timestamp,
    ) -> Result<(), ForgeError> {
        for times in [&mut self.writes, &mut self.posts] {
            while times.pop_front_if(|at| *at + Duration::from_hours(1) <= now).is_some() {}
        }
        let is_post = kind == WriteKind::Post;
        let minute = self.writes.iter().rev().take_while(|at| **at + Duration::from_mins(1) > now);
        if minute.count() >= 80 || (is_post && self.posts.len() >= 500) {
            self.refused_writes += 1;
            return Err(ForgeError::RateLimited { wait: Duration::from_mins(1) });
        }
        self.writes.push_back(now);
        self.posts.extend(is_post.then_some(now));
        Ok(())
    }
}

/// The index of a commit among its pull request's heads.
pub(super) fn version_of(commit: &Sha) -> usize {
    usize::from_str_radix(&commit.as_str()[..3], 16).expect("a head of ours") - 1
}

impl Pull {
    pub fn head(&self) -> Sha {
        self.hash(self.heads.len())
    }

    /// The head that the API gives.
    pub(super) fn shown_head(&self, now: Timestamp) -> Sha {
        self.hash(self.heads.len() - usize::from(self.lags_until > Some(now)))
    }

    fn hash(&self, version: usize) -> Sha {
        format!("{version:03x}{:04x}{:033x}", self.number, 0).parse().expect("a hash")
    }

    /// The contents of the newest commit.
    pub(super) fn commit(&mut self) -> &mut Commit {
        self.heads.last_mut().expect("a pull request has a head")
    }

    /// The check that counts: the newest on the head.
    pub fn check(&self) -> Option<&Check> {
        self.checks.iter().rfind(|check| check.commit == self.head())
    }

    /// The conclusion of [`Self::check`], if it has one.
    pub fn conclusion(&self) -> Option<Conclusion> {
        match self.check()?.status {
            CheckStatus::Completed(conclusion) => Some(conclusion),
            CheckStatus::Queued | CheckStatus::InProgress => None,
        }
    }
}
