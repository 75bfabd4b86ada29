//! Reads what a pull request changes. Gitea's diff cannot be pinned to commits, and after a push each
//! of its two ends catches up in its own time.

use std::time::Duration;

use nitless_core::diff::{self, MAX_DIFF_BYTES};
use nitless_core::source::MAX_FILE_BYTES;
use nitless_core::{ChangeKind, FileChange, RepoPath, content};
use serde::Deserialize;

use super::repository::Repository;
use crate::error::if_found;
use crate::rest::{Request, endpoint};
use crate::{ForgeError, PullNumber, Refusal, Result, Sha};

/// The most binary files whose versions are compared as text. Each costs up to two requests.
const MAX_COMPARED_FILES: usize = 100;
const MAX_POLLS: usize = 15;
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Deserialize, PartialEq)]
struct Object {
    sha: Sha,
}

impl Repository {
    /// Reads a pull request's diff from Gitea. Gitea always uses the pull request's newest commit, so this checks
    /// before and after the read that this commit is `head`, and fails if it is not.
    pub(super) async fn diff(&self, number: PullNumber, head: &Sha) -> Result<Vec<FileChange>> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        let check_unmoved = async || {
            let [it]: [Reference; 1] =
                self.api.get(endpoint!(self, "git", "refs", "pull", number, "head")).await?;
            if it.object.sha != *head {
                return Err(ForgeError::HeadMoved { now: it.object.sha });
            }
            Ok(())
        };
        check_unmoved().await?;
        let url = endpoint!(self, "pulls", format!("{number}.diff"));
        let text = self.api.send(&Request::raw(url, MAX_DIFF_BYTES + 1)).await?.body;
        check_unmoved().await?;
        let mut files = diff::parse(&text).map_err(|error| ForgeError::Refused {
            why: Refusal::Other,
            message: format!("Gitea's diff cannot be read: {error}"),
        })?;
        self.compare_binaries(number, head, &mut files).await?;
        Ok(files)
    }

    /// Computes a diff for each changed file that git calls binary but that may be text, such as source in UTF-16. A
    /// file over the count or size limit stays binary. If that file is source code, the review cannot pass.
    async fn compare_binaries(
        &self,
        number: PullNumber,
        head: &Sha,
        files: &mut [FileChange],
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Pull {
            merge_base: Sha,
        }
        if !files.iter().any(content::may_be_text) {
            return Ok(());
        }
        let Pull { merge_base } = self.api.get(endpoint!(self, "pulls", number)).await?;
        let read = async |commit: &Sha, path: &RepoPath| {
            if_found(self.raw(commit, path.as_str(), MAX_FILE_BYTES + 1).await)
        };
        for file in
            files.iter_mut().filter(|file| content::may_be_text(file)).take(MAX_COMPARED_FILES)
        {
            let mut versions = [Some(Vec::new()), Some(Vec::new())];
            if file.kind != ChangeKind::Deleted {
                versions[1] = read(head, &file.path).await?;
            }
            if file.kind != ChangeKind::Added {
                let path = file.old_path.as_ref().unwrap_or(&file.path);
                versions[0] = read(&merge_base, path).await?;
            }
            if let [Some(old), Some(new)] = versions
                && old.len().max(new.len()) <= MAX_FILE_BYTES
            {
                file.content = diff::between_versions(&file.path, &old, &new);
                file.commentable = false;
            }
        }
        Ok(())
    }

    /// Waits until Gitea has updated a pull request's merge base. Until then, the diff after a rebase includes the base
    /// branch's commits. The wait is limited, because Gitea may delay the update for an idle pull request.
    pub(super) async fn wait_for_merge_base(&self, number: PullNumber, head: &Sha) -> Result<()> {
        #[derive(Deserialize)]
        struct Pull {
            merge_base: String,
            base: Base,
        }
        #[derive(Deserialize)]
        struct Base {
            sha: String,
        }
        let commits_since = async |base: &str| {
            let mut url = endpoint!(self, "commits");
            url.set_query(Some("stat=false&verification=false&files=false"));
            url.query_pairs_mut().extend_pairs([("sha", head.as_str()), ("not", base)]);
            self.api.list::<Object>(url).await
        };
        for _ in 0..MAX_POLLS {
            let Pull { merge_base, base } = self.api.get(endpoint!(self, "pulls", number)).await?;
            if merge_base == base.sha {
                break;
            }
            // A fork's commit is not in this repository until the ref has followed it.
            if let Some(own) = if_found(commits_since(&merge_base).await)?
                && own == commits_since(&base.sha).await?
            {
                break;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}
