//! The fake's state in GitHub's JSON, with every field that the description requires.

use std::sync::Arc;

use nitless_forge::Login;
use serde_json::{Value, json};

use super::auth::app_permissions;
use super::diff::FileDiff;
use super::world::{CheckRun, Comment, InlineComment, Origin, RepoView, Review, Stage, Status};
use super::{APP_ID, BOT};

pub(super) const TIME: &str = "2026-01-01T00:00:00Z";
const USER_LINKS: &str = "avatar events followers following gists html organizations \
    received_events repos starred subscriptions";
const REPO_LINKS: &str = "archive assignees blobs branches clone collaborators comments commits \
    compare contents contributors deployments downloads events forks git git_commits git_refs \
    git_tags hooks issue_comment issue_events issues keys labels languages merges milestones \
    mirror notifications pulls releases ssh stargazers statuses subscribers subscription svn tags \
    teams trees";

/// The fields of two objects together.
pub(super) fn merge(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

/// An object that gives each of these space-separated fields the same value.
fn each(names: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    names.split(' ').map(|name| (name, value.clone())).collect()
}

fn all(parts: impl IntoIterator<Item = Value>) -> Value {
    parts.into_iter().fold(json!({}), merge)
}

/// `url`, and a `NAME_url` for each name.
fn links(url: &str, names: &str) -> Value {
    let fields = names.split(' ').map(|name| (format!("{name}_url"), format!("{url}/{name}")));
    fields.chain([("url".into(), url.into())]).collect()
}

fn record(id: u64) -> Value {
    json!({"id": id, "node_id": format!("N_{id}"), "created_at": TIME, "updated_at": TIME})
}

/// Where the fake is served.
pub(super) struct Site {
    pub(super) origin: String,
    pub(super) prefix: &'static str,
}

impl Site {
    pub(super) fn api(&self) -> String {
        format!("{}{}", self.origin, self.prefix)
    }

    pub(super) fn user(&self, login: &str) -> Value {
        let id =
            login.bytes().fold(1_u32, |id, byte| id.wrapping_mul(31).wrapping_add(byte.into()));
        let user = json!({
            "login": login, "id": u64::from(id) + (2 << 32), "node_id": "", "gravatar_id": "",
            "type": if login.ends_with("[bot]") { "Bot" } else { "User" }, "site_admin": false,
        });
        merge(user, links(&format!("{}/user/{id}", self.api()), USER_LINKS))
    }

    pub(super) fn organisation(&self, login: &str) -> Value {
        let links = links(&self.api(), "repos events hooks issues members public_members avatar");
        merge(json!({"login": login, "id": 1, "node_id": "", "description": null}), links)
    }

    fn author(&self, login: Option<&Login>) -> Value {
        login.map(|login| self.user(login.as_str())).into()
    }

    pub(super) fn profile(&self, login: &Login) -> Value {
        all([
            self.user(login.as_str()),
            each("name company blog location email hireable bio", Value::Null),
            each("public_repos public_gists followers following", 0),
            each("created_at updated_at", TIME),
        ])
    }

    pub(super) fn installation(&self) -> Value {
        all([
            each("access_tokens_url html_url repositories_url", self.api()),
            each("single_file_name suspended_by suspended_at", Value::Null),
            each("created_at updated_at", TIME),
            json!({
                "id": super::INSTALLATION_ID, "app_id": APP_ID, "app_slug": "nitless",
                "account": self.user("acme"), "target_id": 1, "target_type": "Organization",
                "repository_selection": "all", "events": [], "permissions": {},
            }),
        ])
    }

    pub(super) fn app(&self, id: u64) -> Value {
        let slug = if id == APP_ID { BOT.trim_end_matches("[bot]") } else { "github-actions" };
        let app = json!({
            "slug": slug, "name": slug, "description": null, "owner": self.user("operator"),
            "permissions": app_permissions(), "events": ["pull_request"],
        });
        all([
            record(id),
            app,
            each("external_url html_url", format!("{}/apps/{slug}", self.origin)),
        ])
    }
}

impl RepoView<'_> {
    pub(super) fn api(&self, path: &str) -> String {
        format!("{}/repos/{}/{path}", self.site.api(), self.repo.name)
    }

    pub(super) fn links(&self, path: &str, names: &str) -> Value {
        links(&self.api(path), names)
    }

    pub(super) fn page(&self, pull: usize) -> String {
        format!("{}/{}/pull/{}", self.site.origin, self.repo.name, pull + 1)
    }

    pub(super) fn diff(&mut self, pull: usize) -> Arc<[FileDiff]> {
        let pull = &self.repo.pulls[pull];
        self.repo.history.diff(&pull.base_sha, &pull.head)
    }

    pub(super) fn repository(&self) -> Value {
        self.repository_as(self.repo.id, &self.repo.name)
    }

    fn repository_as(&self, id: u64, full_name: &str) -> Value {
        let (owner, name) = full_name.split_once('/').expect("a repository is owner/name");
        all([
            record(id),
            links(&format!("{}/repos/{full_name}", self.site.api()), REPO_LINKS),
            each("description homepage language license", Value::Null),
            each("forks forks_count open_issues open_issues_count size", 0),
            each("stargazers_count watchers watchers_count", 0),
            each("has_issues has_projects has_wiki has_pages has_downloads has_discussions", false),
            json!({
                "name": name, "full_name": full_name, "owner": self.site.user(owner),
                "html_url": format!("{}/{full_name}", self.site.origin),
                "default_branch": self.repo.default_branch, "fork": id != self.repo.id,
                "private": !self.repo.is_public, "archived": false, "disabled": false, "pushed_at": TIME,
            }),
        ])
    }

    pub(super) fn pull(&mut self, at: usize) -> Value {
        let diff = self.diff(at);
        let count = |marker| diff.iter().map(|file| file.count(marker)).sum::<usize>();
        let pull = &self.repo.pulls[at];
        let end = |branch: &str, sha, repo: Value| {
            let user = &repo["owner"];
            json!({"label": branch, "ref": branch, "sha": sha, "user": user, "repo": repo})
        };
        let head_repo = match pull.origin {
            Origin::Branch => self.repository(),
            Origin::Fork => self.repository_as(pull.id, "contributor/fork"),
            Origin::DeletedFork => Value::Null,
        };
        let api = format!("pulls/{}", at + 1);
        let related = "self html issue comments review_comments review_comment commits statuses";
        all([
            record(pull.id),
            self.links(
                &api,
                "comments commits diff issue patch review_comment review_comments statuses",
            ),
            each("milestone merge_commit_sha assignee auto_merge mergeable merged_by", Value::Null),
            json!({
                "number": at + 1, "html_url": self.page(at), "title": pull.title, "body": pull.body,
                "user": self.site.author(pull.author.as_ref()), "author_association": "CONTRIBUTOR",
                "state": if pull.stage == Stage::Open { "open" } else { "closed" },
                "draft": pull.draft, "merged": pull.stage == Stage::Merged,
                "closed_at": (pull.stage != Stage::Open).then_some(TIME),
                "merged_at": (pull.stage == Stage::Merged).then_some(TIME),
                "head": end(&format!("change-{}", at + 1), &pull.head, head_repo),
                "base": end(&pull.base, pull.shown_base_sha.as_ref().unwrap_or(&pull.base_sha), self.repository()),
            }),
            json!({
                "changed_files": diff.len(), "additions": count('+'), "deletions": count('-'),
                "comments": pull.comments.len(), "review_comments": 0, "commits": 1,
                "labels": self.labels(at), "locked": false, "maintainer_can_modify": false,
                "mergeable_state": "unknown",
                "_links": each(related, json!({"href": self.api(&api)})),
            }),
        ])
    }

    pub(super) fn file(&self, file: &FileDiff) -> Value {
        let (additions, deletions) = (file.count('+'), file.count('-'));
        let optional = [("patch", &file.patch), ("previous_filename", &file.previous_path)];
        all([
            json!({
                "filename": file.path, "status": file.status, "sha": file.blob,
                "additions": additions, "deletions": deletions, "changes": additions + deletions,
            }),
            each("blob_url raw_url contents_url", self.api(&format!("git/blobs/{}", file.blob))),
            optional.into_iter().filter_map(|(name, text)| Some((name, text.clone()?))).collect(),
        ])
    }

    pub(super) fn commit(&self, sha: &str) -> Value {
        let url = self.api(&format!("commits/{sha}"));
        let shown = self.repo.history.run_git_text(&["show", "--no-patch", "--format=%T %P", sha]);
        let shown = shown.expect("the commit exists");
        let mut objects = shown.split(' ').map(|sha| json!({"sha": sha, "url": url}));
        let details = json!({
            "url": url, "message": "", "comment_count": 0, "tree": objects.next(),
            "author": null, "committer": null,
        });
        let commit = json!({
            "sha": sha, "node_id": "", "commit": details, "parents": objects.collect::<Value>(),
            "author": null, "committer": null,
        });
        merge(commit, links(&url, "html comments"))
    }

    /// The fields that a review and its comments have in common.
    fn reviewed(&self, pull: usize, review: &Review, page: &str) -> Value {
        let api = self.api(&format!("pulls/{}", pull + 1));
        json!({
            "user": self.site.author(Some(&review.author)), "author_association": "NONE",
            "commit_id": review.commit, "html_url": format!("{}#{page}", self.page(pull)),
            "_links": each("html pull_request", json!({"href": api})), "pull_request_url": api,
        })
    }

    pub(super) fn review(&self, pull: usize, review: &Review) -> Value {
        all([
            self.reviewed(pull, review, &format!("pullrequestreview-{}", review.id)),
            json!({"id": review.id, "node_id": format!("PRR_{}", review.id), "state": review.state, "body": review.body}),
            if review.state == "PENDING" { json!({}) } else { json!({"submitted_at": TIME}) },
        ])
    }

    pub(super) fn inline_comment(
        &self,
        pull: usize,
        review: &Review,
        comment: &InlineComment,
        line: Option<u64>,
    ) -> Value {
        let url = self.api(&format!("pulls/comments/{}", comment.id));
        all([
            record(comment.id),
            self.reviewed(pull, review, &format!("discussion_r{}", comment.id)),
            json!({
                "pull_request_review_id": review.id, "original_commit_id": review.commit,
                "path": comment.path, "side": comment.side, "diff_hunk": comment.code,
                "reactions": self.reactions(pull, comment.id),
                "start_line": line.zip(comment.start_line).map(|(line, start)| (line + start).saturating_sub(comment.line)),
                "line": line, "original_line": comment.line, "body": comment.body,
                "_links": each("self html pull_request", json!({"href": url})), "url": url,
            }),
        ])
    }

    fn reactions(&self, pull: usize, comment: u64) -> Value {
        let own =
            || self.repo.pulls[pull].details.reactions.iter().filter(|(id, ..)| *id == comment);
        let kinds = "+1 -1 laugh confused heart hooray eyes rocket".split(' ');
        let counts = kinds.map(|kind| (kind, own().filter(|(.., it)| it == kind).count()));
        merge(counts.collect(), json!({"url": self.api("reactions"), "total_count": own().count()}))
    }

    pub(super) fn comment(&self, pull: usize, comment: &Comment) -> Value {
        let written = self.repo.pulls[pull].details.times.get(&comment.id);
        let written = written.map_or(TIME.into(), |at| format!("{at:.0}"));
        all([
            record(comment.id),
            self.links(&format!("issues/comments/{}", comment.id), "issue"),
            json!({
                "user": self.site.author(comment.author.as_ref()), "body": comment.body,
                "created_at": written,
                "html_url": format!("{}#issuecomment-{}", self.page(pull), comment.id),
            }),
        ])
    }

    pub(super) fn check_run(&self, run: &CheckRun) -> Value {
        let api = format!("check-runs/{}", run.id);
        let output = json!({
            "title": run.title, "summary": run.summary, "text": null,
            "annotations_count": run.errors.len(), "annotations_url": self.api(&api),
        });
        let shape = json!({
            "id": run.id, "node_id": "", "name": run.name, "head_sha": run.commit,
            "external_id": run.external_id, "status": run.status, "conclusion": run.conclusion,
            "started_at": TIME, "completed_at": run.conclusion.as_ref().map(|_| TIME),
            "output": output, "check_suite": {"id": run.suite}, "app": self.site.app(run.app),
            // Empty, as for a fork, so that nothing comes to rely on this list.
            "pull_requests": [],
        });
        merge(shape, self.links(&api, "html details"))
    }

    pub(super) fn status(&self, status: &Status) -> Value {
        all([
            record(status.id),
            self.links("statuses", "target avatar"),
            json!({"context": status.context, "state": status.state, "description": null}),
        ])
    }
}
