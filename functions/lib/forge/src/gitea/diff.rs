//! Reads what a pull request changes. Gitea's diff cannot be pinned to commits, and after a push each
//! of its two ends catches up in its own time.

use std::time::Duration;

use nitless_engine::change::FileChange;
use nitless_engine::diff::{self, MAX_DIFF_BYTES};
use serde::Deserialize;

use super::api::{endpoint, if_there};
use super::repository::Repository;
use crate::rest::transport::Request;
use crate::{ForgeError, PullNumber, Refusal, Result, Sha};

const LOOKS: usize = 15;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Deserialize, PartialEq)]
struct Object {
    sha: Sha,
}

impl Repository {
    /// The diff ends at a ref that follows the branch, so that ref is read on both sides of it.
    pub(super) async fn diff(&self, number: PullNumber, head: &Sha) -> Result<Vec<FileChange>> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        let unmoved = async || {
            let [it]: [Reference; 1] =
                self.api.get(endpoint!(self, "git", "refs", "pull", number, "head")).await?;
            if it.object.sha == *head {
                Ok(())
            } else {
                Err(ForgeError::HeadMoved { now: it.object.sha })
            }
        };
        unmoved().await?;
        let url = endpoint!(self, "pulls", format!("{number}.diff"));
        let text = self.api.send(&Request::raw(url, MAX_DIFF_BYTES + 1)).await?.body;
        unmoved().await?;
        diff::parse(&text).map_err(|error| ForgeError::Refused {
            why: Refusal::Other,
            message: format!("Gitea's diff cannot be read: {error}"),
        })
    }

    /// The diff starts at a stored merge base. Until a queue has renewed that, a rebase shows the base's
    /// commits as the author's. Gitea may put that off for an idle pull request, so the wait has an end.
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
        for _ in 0..LOOKS {
            let Pull { merge_base, base } = self.api.get(endpoint!(self, "pulls", number)).await?;
            if merge_base == base.sha {
                break;
            }
            // A fork's commit is not in this repository until the ref has followed it.
            if let Some(own) = if_there(commits_since(&merge_base).await)?
                && own == commits_since(&base.sha).await?
            {
                break;
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }
}
