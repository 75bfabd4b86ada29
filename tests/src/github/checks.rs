//! The endpoints for check runs and commit statuses.

use nitless_forge::Sha;
use serde_json::{Value, json};

use super::APP_ID;
use super::auth::{Actor, not_accessible};
use super::http::{Answer, Reply};
use super::server::RepoRequest;
use super::world::{CheckRun, RepoView};

/// The App that runs the tests' CI.
pub(super) const CI_APP: u64 = 15368;

const MAX_SUMMARY_BYTES: usize = 65_535;

impl CheckRun {
    pub(super) fn queued(id: u64, app: u64, suite: u64, commit: Sha, name: &str) -> Self {
        let (external_id, title, summary, details_url) = Default::default();
        let (name, status, conclusion) = (name.into(), "queued".into(), None);
        Self {
            id,
            app,
            commit,
            name,
            external_id,
            status,
            conclusion,
            title,
            summary,
            details_url,
            suite,
            errors: Vec::new(),
        }
    }

    /// Applies the body of a create or an update. A conclusion completes the run, and a completed run never starts
    /// again.
    fn apply(&mut self, body: &Value) -> Result<(), Reply> {
        let text = |pointer| body.pointer(pointer).and_then(Value::as_str).map(String::from);
        let (status, conclusion) = (text("/status"), text("/conclusion"));
        let summary = text("/output/summary");
        if summary.as_ref().is_some_and(|summary| summary.len() > MAX_SUMMARY_BYTES) {
            return Err(Reply::error(422, "summary exceeds a maximum bytesize of 65535"));
        }
        if conclusion.as_deref() == Some("stale") {
            return Err(Reply::error(422, "Only GitHub can mark a check run as stale"));
        }
        if conclusion.is_some() {
            (self.status, self.conclusion) = ("completed".into(), conclusion);
        } else if status.as_deref() == Some("completed") {
            return Err(Reply::error(422, "\"conclusion\" wasn't supplied."));
        } else if let (Some(status), None) = (status, &self.conclusion) {
            self.status = status;
        }
        for (field, value) in [
            (&mut self.external_id, text("/external_id")),
            (&mut self.details_url, text("/details_url")),
            (&mut self.title, text("/output/title")),
            (&mut self.summary, summary),
        ] {
            if let Some(value) = value {
                *field = value;
            }
        }
        Ok(())
    }
}

fn commit(view: &RepoView, hash: &str, status: u16) -> Result<Sha, Reply> {
    let missing = || Reply::error(status, &format!("No commit found for SHA: {hash}"));
    view.repo.history.find(hash).ok_or_else(missing)
}

fn calling_app(request: &RepoRequest) -> Result<u64, Reply> {
    match request.actor {
        Actor::App => Ok(APP_ID),
        Actor::Job => Ok(CI_APP),
        Actor::User(_) => Err(Reply::error(403, "You must authenticate via a GitHub App.")),
    }
}

pub(super) fn list(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (commit, query) = (commit(view, request.text("ref"), 422)?, request.call.query());
    let allows = |name: &str, value: &str| query.get(name).is_none_or(|wanted| wanted == value);
    let mut runs = Vec::<&CheckRun>::new();
    for run in view.repo.checks.iter().rev().filter(|run| run.commit == commit) {
        let replaced = runs.iter().any(|newer| newer.suite == run.suite && newer.name == run.name);
        if !(replaced && allows("filter", "latest"))
            && allows("app_id", &run.app.to_string())
            && allows("check_name", &run.name)
            && allows("status", &run.status)
        {
            runs.push(run);
        }
    }
    let wrap = |page| json!({"total_count": runs.len(), "check_runs": page});
    Ok(request.call.page(&runs, |run| view.check_run(run), wrap))
}

pub(super) fn create(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let (app, commit) = (calling_app(request)?, commit(view, request.call.text("head_sha"), 422)?);
    let mut run = CheckRun::queued(view.ids.next(), app, app, commit, request.call.text("name"));
    run.apply(&request.call.body)?;
    let reply = Reply::json(201, view.check_run(&run));
    view.repo.checks.push(run);
    Ok(reply)
}

pub(super) fn update(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let id = request.number("check_run_id");
    let at = view.repo.checks.iter().position(|run| run.id == id).ok_or_else(Reply::not_found)?;
    if view.repo.checks[at].app != calling_app(request)? {
        return Err(not_accessible());
    }
    view.repo.checks[at].apply(&request.call.body)?;
    Ok(Reply::json(200, view.check_run(&view.repo.checks[at])))
}

pub(super) fn combined_status(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let commit = commit(view, request.text("ref"), 404)?;
    let statuses: Vec<_> = view.repo.statuses.iter().filter(|s| s.commit == commit).collect();
    let any = |states: &[&str]| statuses.iter().any(|status| states.contains(&&*status.state));
    let state = if any(&["failure", "error"]) {
        "failure"
    } else if statuses.is_empty() || any(&["pending"]) {
        "pending"
    } else {
        "success"
    };
    let wrap = |page| {
        json!({
            "state": state, "statuses": page, "total_count": statuses.len(), "sha": commit,
            "repository": view.repository(),
            "url": view.api("status"), "commit_url": view.api("commits"),
        })
    };
    Ok(request.call.page(&statuses, |status| view.status(status), wrap))
}
