//! Keeps our threads and the ledger in step, in both directions.

use nitless_engine::{Resolution, Status};
use nitless_forge::{ForgeError, Login, PullRequest, ReviewState, Thread};

use super::act::{ActionError, Executor};
use crate::publish::{OwnPosts, RootComments, stale_comments};
use crate::records::{Record, Since};
use crate::render::{self, Dismissal};

impl Executor<'_> {
    /// Sets the status that a person with write access chose for a finding, at the current generation and head.
    pub(super) fn settle(&self, record: &mut Record, status: Status, by: &Login) {
        record.settle(status, &self.moment(), by, self.pull);
    }

    pub(super) async fn read_threads(&self) -> Result<(), ActionError> {
        let mut ledger = self.ledger().await?;
        let records = ledger.records.iter_mut().collect();
        self.posts.read_threads(records, self.pull, &self.moment()).await?;
        Ok(ledger.save(None).await?)
    }

    /// Edits the bot's earlier comments and reviews to show their findings' current status, and suppresses findings
    /// with a thumbs-down. A thread is resolved, or a review hidden, before its text is edited. So a retry can skip
    /// those that are already edited.
    pub(super) async fn refresh_comments(&self) -> Result<(), ActionError> {
        let (forge, number) = (self.posts.forge, self.posts.number);
        if self.state.publication().is_none() && !self.state.blocked {
            self.posts.dismiss_all(ReviewState::ChangesRequested, Dismissal::Unblocked).await?;
        }
        let ledger = self.ledger().await?;
        let root_comments = self.posts.root_comments().await?;
        let mut threads = None;
        for (record, root, body) in
            stale_comments(&ledger.records, &root_comments, self.channel(), &self.settings.verdicts)
        {
            if threads.is_none() && !record.is_open() {
                threads = Some(unless_forbidden(forge.threads(number).await)?.unwrap_or_default());
            }
            let thread = thread_of(record, &root_comments, threads.as_deref().unwrap_or_default());
            if let Some(thread) = thread.filter(|it| !it.is_resolved && !record.is_open())
                && unless_forbidden(forge.resolve_thread(thread).await)?.is_none()
            {
                threads = Some(Vec::new());
            }
            forge.edit_line_comment(root, &body).await?;
        }

        // Hiding a review hides its comments too, so one with an open finding stays visible.
        let open = ledger.records.iter().filter(|record| record.is_open());
        let needed: Vec<_> =
            open.filter_map(|it| root_comments.get(&it.finding().id)?.review).collect();
        for review in self.posts.reviews().await? {
            let counts =
                matches!(review.state, ReviewState::Approved | ReviewState::ChangesRequested);
            let body = render::outdated(&review.body);
            if !counts && !needed.contains(&review.id) && body != review.body {
                unless_forbidden(forge.hide_review(&review).await)?;
                forge.edit_review(number, review.id, &body).await?;
            }
        }
        self.learn_from_dislikes(&ledger.records).await
    }
}

impl OwnPosts<'_> {
    /// Closes the findings whose threads a person with write access has resolved, and reopens those whose threads are
    /// unresolved again. `since` is the generation and head commit to store with each new status.
    pub(crate) async fn read_threads(
        self,
        records: Vec<&mut Record>,
        pull: &PullRequest,
        since: &Since,
    ) -> Result<(), ForgeError> {
        if records.is_empty() {
            return Ok(());
        }
        let root_comments = self.root_comments().await?;
        let threads = self.forge.threads(self.number).await?;
        for record in records {
            let Some(thread) = thread_of(record, &root_comments, &threads) else {
                record.has_stale_resolution = false;
                continue;
            };
            match (&record.entry.status, &thread.resolved_by) {
                (Status::Open, Some(by))
                    if thread.is_resolved
                        && !record.has_stale_resolution
                        && self.forge.can_push(by).await? =>
                {
                    let status = Status::Resolved(Resolution::Thread(by.to_string()));
                    record.settle(status, since, by, pull);
                }
                (Status::Resolved(Resolution::Thread(_)), _) if !thread.is_resolved => {
                    record.set(Status::Open, since);
                }
                _ => {}
            }
            record.has_stale_resolution =
                thread.is_resolved && (record.has_stale_resolution || !record.is_open());
        }
        Ok(())
    }
}

pub(super) fn thread_of<'a>(
    record: &Record,
    root_comments: &RootComments,
    threads: &'a [Thread],
) -> Option<&'a Thread> {
    let root = root_comments.get(&record.finding().id)?;
    threads.iter().find(|thread| thread.first == root.id)
}

/// Turns a forge request's error into `None` if the App lacks the permission, or the forge lacks the feature.
pub(super) fn unless_forbidden<T>(result: Result<T, ForgeError>) -> Result<Option<T>, ForgeError> {
    match result {
        Err(ForgeError::Forbidden(_) | ForgeError::Unsupported(_)) => Ok(None),
        other => other.map(Some),
    }
}
