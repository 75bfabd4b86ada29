//! The endpoints that read a repository, its git objects and its pull requests.

use std::convert::identity;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::http::{Answer, Reply};
use super::server::RepoRequest;
use super::shapes::{TIME, merge};
use super::world::{Origin, Push, RepoView};

const MAX_LISTED_FILES: usize = 3000;
const MAX_COMPARED_FILES: usize = 300;

#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn repository(view: &mut RepoView, _: &RepoRequest) -> Answer {
    let counts = json!({"subscribers_count": 0, "network_count": 0});
    Ok(Reply::json(200, merge(view.repository(), counts)))
}

pub(super) fn permission(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let login = request.text("username");
    if login.ends_with("[bot]") {
        return Err(Reply::error(404, &format!("{login} is not a user")));
    }
    let role = view.repo.roles.get(&login.to_lowercase()).map_or("read", String::as_str);
    let permission = match role {
        "maintain" => "write",
        "triage" => "read",
        role => role,
    };
    let user = merge(view.site.user(login), json!({"role_name": role}));
    Ok(Reply::json(200, json!({"permission": permission, "role_name": role, "user": user})))
}

pub(super) fn reference(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let name = request.text("ref");
    let sha = name.strip_prefix("heads/").and_then(|branch| view.repo.branches.get(branch));
    let url = view.api("git");
    let object = json!({"type": "commit", "sha": sha.ok_or_else(Reply::not_found)?, "url": url});
    let reference =
        json!({"ref": format!("refs/{name}"), "node_id": "", "url": url, "object": object});
    Ok(Reply::json(200, reference))
}

/// The first page of the pushes to one branch, newest first. A fork's branch is not in this repository.
#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn activity(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let query = request.call.query();
    let (name, size) = (&query["ref"], query.get("per_page").and_then(|it| it.parse().ok()));
    let mut pulls = (1..).zip(&view.repo.pulls).filter(|(_, pull)| pull.origin == Origin::Branch);
    let pull = pulls.find(|(number, _)| *name == format!("refs/heads/change-{number}"));
    let pushes = pull.into_iter().flat_map(|(_, pull)| pull.pushes.iter().enumerate().rev());
    let shape = |(id, push): (usize, &Push)| {
        let kind = match push {
            Push { before: None, .. } => "branch_creation",
            Push { is_forced: true, .. } => "force_push",
            _ => "push",
        };
        json!({
            "id": id, "node_id": "", "ref": name, "timestamp": TIME, "activity_type": kind,
            "before": push.before.as_ref().map_or("0".repeat(40), ToString::to_string),
            "after": push.after, "actor": push.by.as_ref().map(|it| view.site.user(it.as_str())),
        })
    };
    Ok(Reply::json(200, pushes.take(size.unwrap_or(30).min(100)).map(shape).collect()))
}

/// Lists a pull request's events. The fake has only the event for a change of base.
pub(super) fn events(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let number: usize = request.text("issue_number").parse().map_err(|_| Reply::not_found())?;
    let pull = view.repo.pulls.get(number.wrapping_sub(1)).ok_or_else(Reply::not_found)?;
    let shape = |_| {
        json!({
            "id": 1, "node_id": "", "url": "", "actor": view.site.user("maintainer"),
            "event": "base_ref_changed", "commit_id": null, "commit_url": null, "created_at": TIME,
            "performed_via_github_app": null,
        })
    };
    Ok(Reply::json(200, pull.previous_base.iter().map(shape).collect()))
}

pub(super) fn tree(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let sha = request.text("tree_sha");
    let depth: &[&str] =
        if request.call.query().contains_key("recursive") { &["-rt"] } else { &[] };
    let args = [&["ls-tree", "-lz"], depth, &["--end-of-options", sha]].concat();
    let listing = view.repo.history.run_git_text(&args).ok_or_else(Reply::not_found)?;
    let mut records = listing.split_terminator('\0');
    let entry = |record: &str| {
        let (fields, path) = record.split_once('\t').expect("an entry has a path");
        let fields: Vec<_> = fields.split_whitespace().collect();
        let mut entry =
            json!({"path": path, "mode": fields[0], "type": fields[1], "sha": fields[2]});
        if let Ok(size) = fields[3].parse::<u64>() {
            entry["size"] = size.into();
        }
        entry
    };
    let tree: Value = records.by_ref().take(view.tree_limit).map(entry).collect();
    Ok(Reply::json(200, json!({"sha": sha, "tree": tree, "truncated": records.next().is_some()})))
}

pub(super) fn blob(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let sha = request.text("file_sha");
    let bytes = view.repo.history.run_git(&["cat-file", "blob", "--end-of-options", sha]);
    let bytes = bytes.ok_or_else(Reply::not_found)?;
    if request.call.header("accept") == Some("application/vnd.github.raw+json") {
        return Ok(Reply::raw(200, bytes));
    }
    let blob = json!({
        "sha": sha, "size": bytes.len(), "node_id": "", "url": view.api("git/blobs"),
        "encoding": "base64", "content": BASE64_STANDARD.encode(bytes),
    });
    Ok(Reply::json(200, blob))
}

pub(super) fn compare(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let find =
        |name: &str| view.repo.branches.get(name).cloned().or_else(|| view.repo.history.find(name));
    let ends = request.text("basehead").split_once("...");
    let ends = ends.and_then(|(base, head)| find(base).zip(find(head)));
    let (base, head) = ends.ok_or_else(Reply::not_found)?;
    let diff = view.repo.history.diff(&base, &head);
    let history = &view.repo.history;
    let commits = |range: String| history.run_git_text(&["rev-list", "--reverse", &range]);
    let ahead = commits(format!("{base}..{head}")).unwrap_or_default();
    let ahead: Vec<_> = ahead.lines().collect();
    let behind = commits(format!("{head}..{base}")).unwrap_or_default().lines().count();
    let first_page = request.call.query().get("page").is_none_or(|page| page == "1");
    let files = diff.iter().take(if first_page { MAX_COMPARED_FILES } else { 0 });
    let comparison = json!({
        "base_commit": view.commit(base.as_str()),
        "merge_base_commit": view.commit(history.merge_base(&base, &head).as_str()),
        "status": match (ahead.len(), behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        },
        "ahead_by": ahead.len(), "behind_by": behind, "total_commits": ahead.len(),
        "files": files.map(|file| view.file(file)).collect::<Value>(),
    });
    let comparison = merge(comparison, view.links("compare", "html permalink diff patch"));
    let wrap = |commits| merge(comparison, json!({"commits": commits}));
    Ok(request.call.page(&ahead, |sha| view.commit(sha), wrap))
}

pub(super) fn pull(view: &mut RepoView, request: &RepoRequest) -> Answer {
    Ok(Reply::json(200, view.pull(request.pull(view)?)))
}

#[expect(clippy::unnecessary_wraps, reason = "every endpoint has this signature")]
pub(super) fn open_pulls(view: &mut RepoView, request: &RepoRequest) -> Answer {
    const DETAILS: &str = "additions changed_files comments commits deletions maintainer_can_modify \
                           mergeable mergeable_state merged merged_by review_comments";
    let mut pulls: Vec<_> = (0..view.repo.pulls.len()).rev().map(|at| view.pull(at)).collect();
    pulls.retain(|pull| pull["state"] == "open");
    for fields in pulls.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|name, _| DETAILS.split(' ').all(|detail| detail != name));
    }
    Ok(request.call.page(&pulls, Value::clone, identity))
}

pub(super) fn files(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let diff = view.diff(request.pull(view)?);
    let listed = &diff[..diff.len().min(MAX_LISTED_FILES)];
    Ok(request.call.page(listed, |file| view.file(file), identity))
}
