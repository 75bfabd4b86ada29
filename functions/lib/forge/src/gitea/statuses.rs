//! Commit statuses: ours in place of a check, and everybody else's as CI.

use async_trait::async_trait;
use globset::Glob;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::api::{endpoint, if_there};
use super::repository::Repository;
use crate::rest::transport::Request;
use crate::{
    ArtifactId, CheckId, CheckReport, CheckStatus, Ci, Conclusion, FailedCheck, ForgeError, Result,
    Sha, Uploads, Workflows,
};

const MAX_DESCRIPTION_CHARS: usize = 250;

#[derive(Deserialize)]
struct Status {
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

/// Whether `warning` and `skipped` pass a required status differs by version, so neither is used.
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

/// What some statuses add up to. A branch names those that it requires by globs.
fn sum_up(statuses: &[Status], required: &[String], own: &str) -> Ci {
    let matches = |glob: &str, name: &str| {
        glob == name || Glob::new(glob).is_ok_and(|it| it.compile_matcher().is_match(name))
    };
    let required: Vec<_> = required.iter().filter(|glob| *glob != own).collect();
    let counts = |it: &&Status| {
        required.is_empty() || required.iter().any(|glob| matches(glob, &it.context))
    };
    let named = |is_so: fn(&Status) -> bool| {
        statuses
            .iter()
            .filter(counts)
            .filter(|it| is_so(it))
            .map(|it| it.context.clone())
            .collect::<Vec<_>>()
    };
    let (failing, mut pending) = (named(Status::has_failed), named(|it| it.state == "pending"));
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
    /// The newest status of each name but ours.
    async fn statuses(&self, commit: &Sha, own: &str) -> Result<Vec<Status>> {
        #[derive(Deserialize)]
        struct Combined {
            statuses: Option<Vec<Status>>,
        }
        let url = endpoint!(self, "commits", commit, "status");
        let mut all = self.api.list_in(url, |page: Combined| page.statuses).await?;
        all.retain(|status| status.context != own);
        Ok(all)
    }

    pub(super) async fn sum_up_statuses(&self, commit: &Sha, base: &str, own: &str) -> Result<Ci> {
        let branch = if_there(self.branch(base).await)?.filter(|it| it.enable_status_check);
        let required = branch.and_then(|it| it.status_check_contexts).unwrap_or_default();
        Ok(sum_up(&self.statuses(commit, own).await?, &required, own))
    }

    /// A status has one line, and leads to `otherwise` unless the report says where.
    pub(super) async fn post_status(
        &self,
        commit: &Sha,
        name: &str,
        report: &CheckReport,
        otherwise: &str,
    ) -> Result<CheckId> {
        let status = json!({
            "context": name,
            "state": state(report.status),
            "description": report.title.chars().take(MAX_DESCRIPTION_CHARS).collect::<String>(),
            "target_url": report.details.as_ref().map_or(otherwise, Url::as_str),
        });
        let url = endpoint!(self, "statuses", commit);
        let reply = self.api.edit(Method::POST, url.clone(), status).await?;
        Ok(Request::get(url).parse::<Status>(&reply)?.id)
    }

    /// A status cannot be changed, only followed by another of its name.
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
    ForgeError::Unsupported("Nitless reads no artifacts from Gitea".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn required_statuses_decide_and_one_that_has_not_come_is_pending() {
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
            assert_eq!(sum_up(&all, &required, "Nitless"), expected, "{statuses}");
        }
    }
}
