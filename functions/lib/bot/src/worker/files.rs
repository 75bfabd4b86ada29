//! Wraps the files that the engine reads, to notice failed reads. The engine would go on and write a poorer review, but
//! the worker can start another attempt instead.

use std::sync::Arc;

use async_trait::async_trait;
use nitless_core::source::{Inventory, Neighbours, Shortfall, SourceError, Text, Visitor};
use nitless_core::{RepoPath, Source};
use nitless_forge::{ExternalRepos, ForgeError, Sha};

use super::attempt::AttemptContext;
use crate::state::run::{RetryReason, RunStatus};

/// Once this many attempts have failed, a review goes on even if the repository's files or CI's results cannot be read.
pub(super) const STRICT_ATTEMPTS: u32 = 2;

/// Reads the files of one commit, and tells the attempt when a read fails, so that it can stop or retry.
pub(super) struct WatchedFiles<'a> {
    files: Arc<dyn Source>,
    context: &'a AttemptContext<'a>,
}

impl<'a> WatchedFiles<'a> {
    pub(super) fn of(commit: &Sha, context: &'a AttemptContext<'a>) -> Self {
        Self { files: context.forge.source(commit), context }
    }

    /// Handles a failed file read. A rate limit stops the attempt. So does a refused token, until `STRICT_ATTEMPTS`
    /// attempts have failed, since the next attempt gets a new token. Otherwise the review goes on without the file.
    fn note_failure(&self, error: &SourceError) {
        let may_retry = self.context.failures < STRICT_ATTEMPTS;
        match error.cause() {
            Some(error @ ForgeError::RateLimited { .. }) => self.context.note_failure(error),
            Some(error @ (ForgeError::Unauthorized(_) | ForgeError::Forbidden(_))) if may_retry => {
                self.context.note_failure(error);
            }
            _ if matches!(error, SourceError::TooLarge) => {}
            _ => self.context.note_retry_reason(RetryReason::Outage),
        }
    }

    fn note_failures(&self, texts: Vec<Text>) -> Vec<Text> {
        for error in texts.iter().filter_map(|text| text.as_ref().err()) {
            self.note_failure(error);
        }
        texts
    }
}

#[async_trait]
impl Source for WatchedFiles<'_> {
    async fn read(&self, path: &RepoPath) -> Text {
        self.files.read(path).await.inspect_err(|error| self.note_failure(error))
    }

    async fn read_all(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.note_failures(self.files.read_all(paths).await)
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.note_failures(self.files.read_links(paths).await)
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        self.files.list(folder).await
    }

    /// Opens the repository's files. A transient failure stops the attempt, until `STRICT_ATTEMPTS` attempts have
    /// failed, because prompts with fewer files would differ from those that earlier attempts have paid for.
    async fn open(&self, changed: &[&RepoPath]) -> Result<Inventory, SourceError> {
        let result = self.files.open(changed).await;
        if let Err(why @ SourceError::Unavailable(_))
        | Ok(Inventory { shortfall: Some(Shortfall { why, is_transient: true }), .. }) = &result
        {
            self.note_failure(why);
            if self.context.failures < STRICT_ATTEMPTS {
                self.context.stop(RunStatus::outage(why.to_string()));
            }
        }
        result
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        self.files.scan(paths, visit).await
    }

    fn commit(&self) -> Option<&str> {
        self.files.commit()
    }
}

/// Reads review rules from other repositories, and tells the attempt when a read fails.
pub(super) struct WatchedRepos<'a> {
    pub repos: ExternalRepos<'a>,
    pub context: &'a AttemptContext<'a>,
}

#[async_trait]
impl Neighbours for WatchedRepos<'_> {
    fn home(&self) -> &str {
        self.repos.home()
    }

    async fn visit<'a>(&'a self, name: &str) -> Result<Option<Arc<dyn Source + 'a>>, SourceError> {
        let files = self.repos.files_of(name).await.map_err(|error| {
            self.context.note_failure(&error);
            SourceError::unavailable(error)
        })?;
        let Some(files) = files else { return Ok(None) };
        Ok(Some(Arc::new(WatchedFiles { files, context: self.context })))
    }
}
