//! GitHub Actions as [`Workflows`].

use async_trait::async_trait;
use futures::future::try_join_all;
use nitless_core::evidence::MAX_ARCHIVE_BYTES;
use serde::Deserialize;

use super::checks;
use super::repository::Repository;
use crate::rest::endpoint;
use crate::rest::transport::{Reply, Site, root_cause};
use crate::{ArtifactId, FailedCheck, ForgeError, Result, Sha, Upload, Uploads, Workflows};

/// The most GitHub Actions runs of one commit that are searched for artifacts, newest first.
const MAX_RUNS: &str = "30";

#[derive(Deserialize)]
struct Runs {
    workflow_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    status: Option<String>,
}

#[derive(Deserialize)]
struct Artifacts {
    artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
struct Artifact {
    id: ArtifactId,
    name: String,
    size_in_bytes: usize,
    expired: bool,
}

#[async_trait]
impl Workflows for Repository {
    async fn uploads(&self, commit: &Sha) -> Result<Uploads> {
        let mut url = endpoint!(self.api, "actions", "runs");
        url.query_pairs_mut().extend_pairs([("head_sha", commit.as_str()), ("per_page", MAX_RUNS)]);
        let Runs { workflow_runs: runs } = self.api.get(url).await?;
        let lists = runs.iter().map(|run| {
            self.api.pages::<Artifacts>(endpoint!(self.api, "actions", "runs", run.id, "artifacts"))
        });
        let all = try_join_all(lists).await?.into_iter().flatten().flat_map(|page| page.artifacts);
        let mut artifacts: Vec<_> = all
            .filter(|it| !it.expired)
            .map(|it| Upload { id: it.id, name: it.name, bytes: it.size_in_bytes })
            .collect();
        artifacts.sort_by(|a, b| (&a.name, b.id).cmp(&(&b.name, a.id)));
        artifacts.dedup_by(|later, kept| later.name == kept.name);
        Ok(Uploads {
            artifacts,
            may_grow: runs.iter().any(|run| run.status.as_deref() != Some("completed")),
        })
    }

    async fn download(&self, artifact: ArtifactId) -> Result<Vec<u8>> {
        let url = endpoint!(self.api, "actions", "artifacts", artifact, "zip");
        let response = self.api.download(url, Site::Storage).await?;
        let reply =
            Reply::read("GitHub", response, MAX_ARCHIVE_BYTES + 1).await.map_err(|error| {
                let cause = root_cause(&error.without_url());
                ForgeError::Unavailable(format!("the download was interrupted: {cause}"))
            })?;
        Ok(reply.body)
    }

    async fn failed_checks(&self, commit: &Sha, own: &str) -> Result<Vec<FailedCheck>> {
        checks::failed(&self.api, commit, own).await
    }
}
