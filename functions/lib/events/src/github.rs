//! Reads the identifiers that matter from a webhook payload of GitHub.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::payload::{Numbered, Origin, Parsed, PayloadError, Repository, json_of, may_address_us};
use crate::{About, Action, CHECK_NAME, Cause, ReviewDigest};

/// The most repositories that an [`About::Removal`] names. With more it names none, and control checks them all.
const MAX_REPOSITORIES: usize = 100;

pub(crate) fn parse(event: &str, body: &[u8]) -> Parsed {
    let json = json_of(body);
    match event {
        "pull_request" | "pull_request_review_thread" => pull_request(&json),
        "issue_comment" | "pull_request_review_comment" => comment(&json),
        "pull_request_review" => review(&json),
        "check_run" | "check_suite" => check(&json),
        "push" => force_push(&json),
        "status" => status(&json),
        "merge_group" => merge_group(&json),
        "installation" | "installation_repositories" => removal(&json),
        _ => Ok(serde_json::from_slice::<IgnoredAny>(&json).map(|_| None)?),
    }
}

fn removal(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Removal {
        action: String,
        installation: Identified,
        #[serde(default)]
        repositories_removed: Vec<Identified>,
    }
    let Removal { action, installation, repositories_removed } = serde_json::from_slice(json)?;
    let mut repository_ids: Vec<_> = repositories_removed.iter().map(|it| it.id).collect();
    if repository_ids.len() > MAX_REPOSITORIES {
        repository_ids.clear();
    }
    let about = About::Removal { installation_id: installation.id, repository_ids };
    Ok(matches!(action.as_str(), "deleted" | "removed").then_some(about))
}

fn pull_request(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Payload {
        action: String,
        changes: Option<Changes>,
    }
    #[derive(Deserialize)]
    struct Changes {
        base: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Subject {
        pull_request: Numbered,
    }
    let Payload { action, changes } = serde_json::from_slice(json)?;
    let cause = match action.as_str() {
        "opened" => Cause::Webhook(Action::Opened),
        "reopened" => Cause::Webhook(Action::Reopened),
        "synchronize" => Cause::Webhook(Action::Synchronize),
        "ready_for_review" => Cause::Webhook(Action::ReadyForReview),
        "converted_to_draft" => Cause::Webhook(Action::ConvertedToDraft),
        "edited" if changes.is_some_and(|it| it.base.is_some()) => {
            Cause::Webhook(Action::Retargeted)
        }
        "edited" => Cause::Edited,
        "closed" => Cause::Webhook(Action::Closed),
        "rerun" => Cause::Webhook(Action::Rerun),
        "labeled" | "unlabeled" => Cause::Labels,
        "resolved" | "unresolved" => Cause::Thread,
        _ => return Ok(None),
    };
    let Subject { pull_request } = serde_json::from_slice(json)?;
    Ok(Some(About::Pull { pull: origin(json)?.pull(pull_request.number), cause }))
}

fn comment(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Payload {
        action: String,
        comment: Comment,
        issue: Option<Issue>,
        pull_request: Option<Numbered>,
    }
    #[derive(Deserialize)]
    struct Comment {
        id: u64,
        body: String,
        user: Option<Author>,
        in_reply_to_id: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Issue {
        number: u64,
        pull_request: Option<IgnoredAny>,
    }
    let Payload { action, comment, issue, pull_request } = serde_json::from_slice(json)?;
    let is_on_lines = pull_request.is_some();
    let in_conversation = issue.and_then(|it| it.pull_request.map(|_| it.number));
    let may_be_for_us = comment.in_reply_to_id.is_some() || may_address_us(&comment.body);
    let is_by_person = comment.user.is_some_and(|user| user.is_person());
    match pull_request.map(|it| it.number).or(in_conversation) {
        Some(number) if action == "created" && is_by_person && may_be_for_us => {
            let cause = Cause::Comment { id: comment.id, is_on_lines };
            Ok(Some(About::Pull { pull: origin(json)?.pull(number), cause }))
        }
        _ => Ok(None),
    }
}

fn review(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Payload {
        action: String,
        review: Review,
        pull_request: Numbered,
    }
    #[derive(Deserialize)]
    struct Review {
        body: Option<String>,
        user: Option<Author>,
    }
    let Payload { action, review, pull_request } = serde_json::from_slice(json)?;
    match review {
        Review { body: Some(body), user: Some(user) }
            if action == "submitted" && user.is_person() && may_address_us(&body) =>
        {
            let cause = Cause::Review(ReviewDigest::of(&user.login, &body));
            Ok(Some(About::Pull { pull: origin(json)?.pull(pull_request.number), cause }))
        }
        _ => Ok(None),
    }
}

fn check(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Payload {
        action: String,
        #[serde(alias = "check_suite")]
        check_run: Check,
    }
    #[derive(Deserialize)]
    struct Check {
        /// The check run's name. `None` for a check suite, whose runs each send their own webhook.
        name: Option<String>,
        head_sha: String,
        app: Option<Identified>,
    }
    let Payload { action, check_run: Check { name, head_sha, app } } =
        serde_json::from_slice(json)?;
    let rerun_of = match (action.as_str(), name, app) {
        ("completed", Some(name), _) if name != CHECK_NAME => None,
        ("rerequested", _, Some(app)) => Some(app.id),
        _ => return Ok(None),
    };
    Ok(Some(origin(json)?.commit(head_sha, rerun_of)))
}

/// Parses GitHub's `push` webhook, and ignores it unless the push was forced. A normal push to a base branch removes no
/// commit, so the diffs of its pull requests stay valid.
fn force_push(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Payload {
        r#ref: String,
        forced: bool,
    }
    let Payload { r#ref, forced } = serde_json::from_slice(json)?;
    if forced { Ok(origin(json)?.branch(&r#ref, true)) } else { Ok(None) }
}

fn status(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Status {
        sha: String,
        state: String,
    }
    let Status { sha, state } = serde_json::from_slice(json)?;
    if state == "pending" { Ok(None) } else { Ok(Some(origin(json)?.commit(sha, None))) }
}

fn merge_group(json: &[u8]) -> Parsed {
    #[derive(Deserialize)]
    struct Payload {
        action: String,
        merge_group: Group,
    }
    #[derive(Deserialize)]
    struct Group {
        head_sha: String,
        /// The merge queue's git ref, such as `refs/heads/gh-readonly-queue/main/pr-7-HASH`. No other field of the
        /// payload has the pull request's number.
        head_ref: String,
    }
    let Payload { action, merge_group: Group { head_sha, head_ref } } =
        serde_json::from_slice(json)?;
    let number =
        head_ref.rsplit_once("/pr-").and_then(|(_, it)| it.split('-').next()?.parse().ok());
    match number {
        Some(number) if action == "checks_requested" => {
            Ok(Some(About::MergeGroup { pull: origin(json)?.pull(number), commit: head_sha }))
        }
        _ => Ok(None),
    }
}

fn origin(json: &[u8]) -> Result<Origin, PayloadError> {
    #[derive(Deserialize)]
    struct Payload {
        installation: Option<Identified>,
        repository: Repository,
    }
    let Payload { installation, repository } = serde_json::from_slice(json)?;
    Ok(Origin { installation_id: installation.ok_or(PayloadError::NoInstallation)?.id, repository })
}

#[derive(Deserialize)]
struct Identified {
    id: u64,
}

#[derive(Deserialize)]
struct Author {
    #[serde(default)]
    login: String,
    r#type: String,
}

impl Author {
    fn is_person(&self) -> bool {
        self.r#type != "Bot"
    }
}
