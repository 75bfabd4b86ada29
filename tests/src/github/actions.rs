//! Workflow runs, their artifacts, and the annotations of their jobs.

use std::convert::identity;
use std::io::{Cursor, Write};

use nitless_forge::Sha;
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::Pull;
use super::http::{Answer, Reply};
use super::server::RepoRequest;
use super::shapes::{TIME, merge};
use super::world::{RepoState, RepoView};

pub(super) struct WorkflowRun {
    id: u64,
    commit: Sha,
    is_running: bool,
    /// The id, name and archive of each artifact.
    artifacts: Vec<(u64, String, Vec<u8>)>,
}

impl Pull {
    /// A workflow starts on the head.
    pub fn start_workflow(&self) {
        let commit = self.head();
        self.repo().with(|view| {
            view.repo.workflows.push(WorkflowRun {
                id: view.ids.next(),
                commit,
                is_running: true,
                artifacts: Vec::new(),
            });
        });
    }

    /// The newest workflow uploads these files.
    pub fn upload(&self, name: &str, files: &[(&str, &str)]) {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, text) in files {
            archive.start_file(path, SimpleFileOptions::default()).expect("a new name");
            archive.write_all(text.as_bytes()).expect("memory takes anything");
        }
        let archive = archive.finish().expect("an archive").into_inner();
        self.repo().with(|view| {
            view.repo.workflows.last_mut().expect("a workflow").artifacts.push((
                view.ids.next(),
                name.into(),
                archive,
            ));
        });
    }

    /// The newest workflow ends.
    pub fn end_workflow(&self) {
        self.repo()
            .with(|view| view.repo.workflows.last_mut().expect("a workflow").is_running = false);
    }

    /// A job fails on the head, and says why in an annotation.
    pub fn fail_job(&self, name: &str, error: &str) {
        self.set_check(name, "failure");
        self.repo().with(|view| {
            view.repo.checks.last_mut().expect("the job's check").errors.push(error.into());
        });
    }
}

impl RepoState {
    pub(super) fn archive(&self, artifact: u64) -> Option<Vec<u8>> {
        self.workflows
            .iter()
            .flat_map(|run| &run.artifacts)
            .find(|(id, ..)| *id == artifact)
            .map(|(.., archive)| archive.clone())
    }
}

#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn runs(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let query = request.call.query();
    let is_wanted =
        |run: &&WorkflowRun| query.get("head_sha").is_none_or(|it| it == run.commit.as_str());
    let runs: Vec<_> = view.repo.workflows.iter().rev().filter(is_wanted).collect();
    let shape = |run: &&WorkflowRun| {
        let fields = json!({
            "id": run.id, "node_id": "", "head_branch": null, "head_sha": run.commit, "head_commit": null,
            "run_number": 1, "display_title": "", "event": "pull_request", "path": "", "workflow_id": 1,
            "status": if run.is_running { "in_progress" } else { "completed" }, "conclusion": null,
            "created_at": TIME, "updated_at": TIME, "pull_requests": [],
            "repository": view.repository(), "head_repository": view.repository(),
        });
        merge(
            fields,
            view.links(
                "actions/runs",
                "html jobs logs check_suite cancel rerun artifacts workflow",
            ),
        )
    };
    Ok(request.call.page(
        &runs,
        shape,
        |page| json!({"total_count": runs.len(), "workflow_runs": page}),
    ))
}

pub(super) fn artifacts(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let run = view
        .repo
        .workflows
        .iter()
        .find(|run| run.id == request.number("run_id"))
        .ok_or_else(Reply::not_found)?;
    let shape = |(id, name, archive): &(u64, String, Vec<u8>)| {
        let fields = json!({
            "id": id, "node_id": "", "name": name, "size_in_bytes": archive.len(), "expired": false,
            "created_at": TIME, "updated_at": TIME, "expires_at": null,
        });
        merge(fields, view.links("actions/artifacts", "archive_download"))
    };
    Ok(request.call.page(
        &run.artifacts,
        shape,
        |page| json!({"total_count": run.artifacts.len(), "artifacts": page}),
    ))
}

pub(super) fn link(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let id = request.number("artifact_id");
    view.repo
        .archive(id)
        .filter(|_| request.text("archive_format") == "zip")
        .ok_or_else(Reply::not_found)?;
    Ok(super::codeload::redirect(view, &id.to_string(), "zip"))
}

pub(super) fn annotations(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let run = view
        .repo
        .checks
        .iter()
        .find(|run| run.id == request.number("check_run_id"))
        .ok_or_else(Reply::not_found)?;
    let shape = |message: &String| -> Value {
        json!({
            "path": ".github", "blob_href": "", "start_line": 1, "end_line": 1, "start_column": null, "end_column": null,
            "annotation_level": "failure", "title": null, "message": message, "raw_details": null,
        })
    };
    Ok(request.call.page(&run.errors, shape, identity))
}
