//! Commit statuses. Ours takes the place of a check, and the others are the result of CI.

use async_trait::async_trait;
use globset::Glob;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::repository::Repository;
use crate::rest::{Request, endpoint};
use crate::{
    ArtifactId, CheckId, CheckReport, CheckStatus, Ci, Conclusion, FailedCheck, ForgeError, Result,
    Sha, Uploads, Workflows,
};

const MAX_DESCRIPTION_CHARS: usize = 250;

#[derive(Deserialize)]
pub(super) struct Status {
    id: CheckId,
    context: String,
    #[serde(rename = "status")]
    state: String,
    description: String,
    target_url: String,
}

impl Status {
    fn has_failed(&self) -> bool {
        !matches!(self.state.as_str(), "success" | "skipped" | "pending")
    }
}

/// The state of a Gitea commit status that stands for our check's status. `warning` and `skipped` are not used, because
/// Gitea's versions differ on whether they pass a required status.
fn state(status: CheckStatus) -> &'static str {
    match status {
        CheckStatus::Queued | CheckStatus::InProgress => "pending",
        CheckStatus::Completed(Conclusion::Success | Conclusion::Neutral | Conclusion::Skipped) => {
            "success"
        }
        CheckStatus::Completed(Conclusion::ActionRequired | Conclusion::Cancelled) => "error",
        CheckStatus::Completed(Conclusion::Failure) => "failure",
    }
}

/// Combines a commit's Gitea statuses into one CI result. `required` has the globs of the statuses that the branch
/// requires. `own` is the name of our status, which is not waited for.
pub(super) fn combine(statuses: &[Status], required: &[String], own: &str) -> Ci {
    let matches = |glob: &str, name: &str| {
        glob == name || Glob::new(glob).is_ok_and(|it| it.compile_matcher().is_match(name))
    };
    let required: Vec<_> = required.iter().filter(|glob| *glob != own).collect();
    let (mut failing, mut pending) = (Vec::new(), Vec::new());
    for status in statuses {
        let counts =
            required.is_empty() || required.iter().any(|glob| matches(glob, &status.context));
        if counts && status.has_failed() {
            failing.push(status.context.clone());
        } else if counts && status.state == "pending" {
            pending.push(status.context.clone());
        }
    }
    let is_missing = |glob: &&&String| {
        !matches(glob, own) && !statuses.iter().any(|it| matches(glob, &it.context))
    };
    pending.extend(required.iter().filter(is_missing).map(|glob| (*glob).clone()));
    if !failing.is_empty() {
        Ci::Failing(failing)
    } else if !pending.is_empty() {
        Ci::Pending(pending)
    } else if statuses.is_empty() {
        Ci::None
    } else {
        Ci::Green
    }
}

impl Repository {
    /// A commit's newest Gitea status of each name, except ours, which has the name `own`.
    pub(super) async fn statuses(&self, commit: &Sha, own: &str) -> Result<Vec<Status>> {
        #[derive(Deserialize)]
        struct Combined {
            statuses: Option<Vec<Status>>,
        }
        let url = endpoint!(self, "commits", commit, "status");
        let mut all = self.api.list_in(url, |page: Combined| page.statuses).await?;
        all.retain(|status| status.context != own);
        Ok(all)
    }

    /// Posts a commit status, which shows only the title of `report`, and returns its id. It links to `default_url` if
    /// `report` has no link.
    pub(super) async fn post_status(
        &self,
        commit: &Sha,
        name: &str,
        report: &CheckReport,
        default_url: &str,
    ) -> Result<CheckId> {
        let status = json!({
            "context": name,
            "state": state(report.status),
            "description": report.title.chars().take(MAX_DESCRIPTION_CHARS).collect::<String>(),
            "target_url": report.details.as_ref().map_or(default_url, Url::as_str),
        });
        let url = endpoint!(self, "statuses", commit);
        let reply = self.api.edit(Method::POST, url.clone(), status).await?;
        Ok(Request::get(url).parse::<Status>(&reply)?.id)
    }

    /// Replaces the Gitea commit status `id` by posting a new one with its name, because a status cannot be edited.
    pub(super) async fn replace_status(
        &self,
        id: CheckId,
        commit: &Sha,
        report: &CheckReport,
    ) -> Result<()> {
        let all: Vec<Status> = self.api.list(endpoint!(self, "statuses", commit)).await?;
        let first = all.iter().find(|status| status.id == id);
        let first = first.ok_or_else(|| {
            ForgeError::NotFound(format!("{} has no status {id}", commit.short()))
        })?;
        self.post_status(commit, &first.context, report, &first.target_url).await.map(drop)
    }
}

#[async_trait]
impl Workflows for Repository {
    async fn uploads(&self, _: &Sha) -> Result<Uploads> {
        Err(no_artifacts())
    }

    async fn download(&self, _: ArtifactId) -> Result<Vec<u8>> {
        Err(no_artifacts())
    }

    async fn failed_checks(&self, commit: &Sha, own: &str) -> Result<Vec<FailedCheck>> {
        let failed = self.statuses(commit, own).await?.into_iter().filter(Status::has_failed);
        Ok(failed
            .map(|it| FailedCheck { name: it.context, output: it.description, errors: Vec::new() })
            .collect())
    }
}

fn no_artifacts() -> ForgeError {
    ForgeError::Unsupported("Nitless cannot read CI artifacts from Gitea or Forgejo".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_required_statuses_decide_the_result_of_ci() {
        let names = |name: &str| vec![name.to_owned()];
        for (statuses, required, expected) in [
            ("", "", Ci::None),
            ("", "Nitless", Ci::None),
            ("a=success,b=skipped", "", Ci::Green),
            ("a=pending,b=warning", "", Ci::Failing(names("b"))),
            ("ci / test=success,docs=failure", "ci / *,Nitless", Ci::Green),
            ("docs=success", "ci / *", Ci::Pending(names("ci / *"))),
            ("a=pending", "*", Ci::Pending(names("a"))),
        ] {
            let status = |(context, state): (&str, &str)| Status {
                id: CheckId(1),
                context: context.into(),
                state: state.into(),
                description: String::new(),
                target_url: String::new(),
            };
            let all: Vec<_> =
                statuses.split(',').filter_map(|it| it.split_once('=')).map(status).collect();
            let required: Vec<_> = required.split_terminator(',').map(String::from).collect();
            assert_eq!(combine(&all, &required, "Nitless"), expected, "{statuses}");
        }
    }
}
