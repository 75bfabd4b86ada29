//! Decides whether the override of an earlier review also applies to the current one.

use std::collections::HashSet;

use nitless_engine::{FileReport, Report};
use nitless_forge::{ForgeError, Sha};

use super::act::{ActionError, Executor};
use crate::error::Error;
use crate::records::{Repo, reports};

impl Executor<'_> {
    /// Whether an earlier `/override`, which made an incomplete review's check pass, also covers this review. It does
    /// if this review is incomplete only for files that were unread then too, and whose diffs are unchanged.
    pub(super) async fn is_covered_by_override(&self) -> Result<bool, ActionError> {
        let (Some(earlier), Some(base_commit)) =
            (&self.state.last_override, &self.pull.base_commit)
        else {
            return Ok(false);
        };
        let key = Repo::from(&self.state.pull).report(earlier.review, earlier.attempt);
        let overridden = match reports::load(self.store(), &key).await {
            // The report has expired.
            Err(Error::BadRecord(_)) => return Ok(false),
            report => report?,
        };
        let (report, _) = self.report().await?;
        let accepted: HashSet<_> = unread(&overridden).map(|it| (&it.path, &it.old_path)).collect();
        let is_accepted = |file: &FileReport| accepted.contains(&(&file.path, &file.old_path));
        if !report.lacks_only_files || !unread(&report).all(is_accepted) {
            return Ok(false);
        }
        let files: Vec<_> = unread(&report).collect();
        let then = self.versions(&files, &earlier.base_commit, &earlier.head).await?;
        Ok(then == self.versions(&files, base_commit, &self.pull.head).await?)
    }

    /// The git blob IDs of `files` at the merge base of `base_commit` and `head`, and then at `head`. `None` for a file
    /// that is not there.
    async fn versions(
        &self,
        files: &[&FileReport],
        base_commit: &Sha,
        head: &Sha,
    ) -> Result<[Vec<Option<Sha>>; 2], ForgeError> {
        let forge = self.posts.forge;
        let old: Vec<_> =
            files.iter().map(|file| file.old_path.as_ref().unwrap_or(&file.path)).collect();
        let new: Vec<_> = files.iter().map(|file| &file.path).collect();
        let start = forge.merge_base(base_commit, head).await?;
        Ok([forge.blob_ids(&start, &old).await?, forge.blob_ids(head, &new).await?])
    }
}

fn unread(report: &Report) -> impl Iterator<Item = &FileReport> {
    report.files.iter().filter(|file| file.status.is_unread())
}
