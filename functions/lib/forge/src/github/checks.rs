//! Check runs and commit statuses, the two ways in which CI reports to GitHub.

use std::collections::{BTreeSet, HashMap};

use futures::future::{try_join, try_join3};
use reqwest::Method;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_json::{Value, json};

use super::api::Api;
use super::required;
use crate::rest::{Effect, Request, endpoint};
use crate::{
    Check, CheckId, CheckReport, CheckStatus, Ci, Conclusion, FailedCheck, NewCheck, Result, Sha,
};

#[derive(Deserialize)]
struct RunsPage {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: CheckId,
    name: String,
    external_id: Option<String>,
    status: String,
    conclusion: Option<String>,
    app: Option<Owner>,
    #[serde(default)]
    output: CheckOutput,
}

#[derive(Default, Deserialize)]
struct CheckOutput {
    title: Option<String>,
    summary: Option<String>,
    #[serde(default)]
    annotations_count: usize,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: u32,
    #[serde(rename = "annotation_level")]
    level: Option<String>,
    message: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
struct Owner {
    id: u64,
}

impl Run {
    fn is_ours(&self, api: &Api) -> bool {
        self.app.is_some_and(|app| Some(app.id) == api.app_id())
    }

    fn status(&self) -> CheckStatus {
        match self.status.as_str() {
            "completed" => {
                let word = StrDeserializer::<Error>::new(self.conclusion.as_deref().unwrap_or(""));
                // A conclusion that we have no name for, such as `timed_out`, counts as a failure.
                CheckStatus::Completed(Conclusion::deserialize(word).unwrap_or(Conclusion::Failure))
            }
            "in_progress" => CheckStatus::InProgress,
            _ => CheckStatus::Queued,
        }
    }
}

#[derive(Deserialize)]
struct StatusPage {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

impl Status {
    fn status(&self) -> CheckStatus {
        match self.state.as_str() {
            "success" => CheckStatus::Completed(Conclusion::Success),
            "pending" => CheckStatus::InProgress,
            _ => CheckStatus::Completed(Conclusion::Failure),
        }
    }
}

/// Adds a check's status, conclusion, text and link to the JSON body of a request about a check run.
pub(super) fn with_report(mut body: Value, report: &CheckReport) -> Value {
    body["status"] = json!(match report.status {
        CheckStatus::Queued => "queued",
        CheckStatus::InProgress => "in_progress",
        CheckStatus::Completed(_) => "completed",
    });
    if let CheckStatus::Completed(conclusion) = report.status {
        body["conclusion"] = json!(conclusion);
    }
    body["output"] = json!({"title": report.title, "summary": report.summary});
    if let Some(url) = &report.details {
        body["details_url"] = json!(url);
    }
    body
}

async fn runs(api: &Api, commit: &Sha, query: &[(&str, &str)]) -> Result<Vec<Run>> {
    let mut url = endpoint!(api, "commits", commit, "check-runs");
    url.query_pairs_mut().extend_pairs(query);
    Ok(api.pages::<RunsPage>(url).await?.into_iter().flat_map(|page| page.check_runs).collect())
}

/// A commit's statuses. GitHub's combined state is ignored, because it is `pending` for a commit with no status.
async fn statuses(api: &Api, commit: &Sha) -> Result<Vec<Status>> {
    let pages = api.pages::<StatusPage>(endpoint!(api, "commits", commit, "status")).await?;
    Ok(pages.into_iter().flat_map(|page| page.statuses).collect())
}

pub(super) async fn ci(api: &Api, commit: &Sha, base: &str, own: &str) -> Result<Ci> {
    let (mut runs, statuses, mut required) = try_join3(
        runs(api, commit, &[("filter", "latest")]),
        statuses(api, commit),
        required::of_branch(api, base),
    )
    .await?;
    required.retain(|check| check.context != own);
    runs.retain(|run| !run.is_ours(api));
    runs.sort_by_key(|run| run.id);

    // A workflow that starts again cancels its first start, whose runs stay on the commit. All other runs with
    // the same name count, because two workflows may each have a job called `test`.
    let newest: HashMap<_, _> = runs.iter().map(|run| ((run.app, &run.name), run.id)).collect();
    let counts = |run: &&Run| {
        run.status() != CheckStatus::Completed(Conclusion::Cancelled)
            || newest.get(&(run.app, &run.name)) == Some(&run.id)
    };
    let statuses = statuses.iter().map(|it| (&it.context, None, it.status()));
    let runs =
        runs.iter().filter(counts).map(|run| (&run.name, run.app.map(|it| it.id), run.status()));
    let reports: Vec<_> = runs.chain(statuses).collect();
    if required.is_empty() {
        return Ok(combine(reports.into_iter().map(|(name, _, status)| (name, status))));
    }
    Ok(combine(required.iter().flat_map(|check| {
        let matching =
            reports.iter().filter(|(name, app, _)| **name == check.context && check.accepts(*app));
        let matching: Vec<_> = matching.map(|(.., status)| *status).collect();
        let missing = matching.is_empty().then_some(CheckStatus::Queued);
        matching.into_iter().chain(missing).map(|status| (&check.context, status))
    })))
}

/// A commit's failed checks and statuses, except ours, which has the name `own`. It also reads the annotations of the
/// first ten, because a GitHub Actions job reports its errors only there.
pub(super) async fn failed(api: &Api, commit: &Sha, own: &str) -> Result<Vec<FailedCheck>> {
    const MAX_ANNOTATED: usize = 10;
    let (runs, statuses) =
        try_join(runs(api, commit, &[("filter", "latest")]), statuses(api, commit)).await?;
    let failure = CheckStatus::Completed(Conclusion::Failure);
    let mut failed = Vec::new();
    for Run { id, name, output, .. } in
        runs.into_iter().filter(|run| run.status() == failure && run.name != own)
    {
        let texts: Vec<_> = output.title.into_iter().chain(output.summary).collect();
        let mut errors = Vec::new();
        if output.annotations_count > 0 && failed.len() < MAX_ANNOTATED {
            let annotations: Vec<Annotation> =
                api.get(endpoint!(api, "check-runs", id, "annotations")).await?;
            errors.extend(
                annotations
                    .into_iter()
                    .filter(|it| it.level.as_deref() == Some("failure"))
                    .filter_map(|it| Some((it.path.into(), it.start_line, it.message?))),
            );
        }
        failed.push(FailedCheck { name, output: texts.join("\n"), errors });
    }
    let statuses = statuses.into_iter().filter(|it| it.status() == failure && it.context != own);
    failed.extend(statuses.map(|it| FailedCheck {
        name: it.context,
        output: it.description.unwrap_or_default(),
        errors: Vec::new(),
    }));
    Ok(failed)
}

fn combine<'a>(reports: impl Iterator<Item = (&'a String, CheckStatus)>) -> Ci {
    let (mut failing, mut pending, mut passed) = Default::default();
    for (name, status) in reports {
        let names: &mut BTreeSet<String> = match status {
            CheckStatus::Completed(conclusion) if conclusion.passes() => &mut passed,
            CheckStatus::Completed(_) => &mut failing,
            CheckStatus::Queued | CheckStatus::InProgress => &mut pending,
        };
        names.insert(name.clone());
    }
    if !failing.is_empty() {
        Ci::Failing(failing.into_iter().collect())
    } else if !pending.is_empty() {
        Ci::Pending(pending.into_iter().collect())
    } else if passed.is_empty() {
        Ci::None
    } else {
        Ci::Green
    }
}

pub(super) async fn find(
    api: &Api,
    commit: &Sha,
    external_id: Option<&str>,
) -> Result<Option<Check>> {
    let Some(app) = api.app_id() else { return Ok(None) };
    let runs = runs(api, commit, &[("filter", "all"), ("app_id", &app.to_string())]).await?;
    let matching = runs.iter().filter(|run| {
        run.is_ours(api) && (external_id.is_none() || run.external_id.as_deref() == external_id)
    });
    Ok(matching.max_by_key(|run| run.id).map(|run| Check { id: run.id, status: run.status() }))
}

pub(super) async fn create(api: &Api, check: &NewCheck) -> Result<Check> {
    let NewCheck { name, commit, external_id, report } = check;
    let identity = json!({"name": name, "head_sha": commit, "external_id": external_id});
    let body = with_report(identity, report);
    let request = Request::new(Method::POST, api.url(["check-runs"]), Effect::Create).json(&body);
    let run: Run = api.call(request).await?;
    Ok(Check { id: run.id, status: run.status() })
}
