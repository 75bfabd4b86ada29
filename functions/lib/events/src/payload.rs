//! Reduces one of GitHub's webhook payloads to the few identifiers that matter.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{About, Action, CHECK_NAME, Cause, OldHead, PullRef, Push};

/// Why a signed body is of no use.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PayloadError {
    #[error("the body is not a webhook payload: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the payload names no installation: webhooks must come from a GitHub App")]
    NoInstallation,
}

/// What to look at, or `None` for an event that changes nothing for us.
pub(crate) type Reduced = Result<Option<About>, PayloadError>;

/// A message names no more repositories than this. Naming none has control look at all.
const MAX_REPOSITORIES: usize = 100;

pub(crate) fn reduce(event: &str, body: &[u8]) -> Reduced {
    let json = json_of(body);
    match event {
        "pull_request" | "pull_request_review_thread" => pull_request(&json),
        "issue_comment" | "pull_request_review_comment" => comment(&json),
        "check_run" | "check_suite" => check(&json),
        "push" => force_push(&json),
        "status" => status(&json),
        "merge_group" => merge_group(&json),
        "installation" | "installation_repositories" => removal(&json),
        _ => Ok(serde_json::from_slice::<IgnoredAny>(&json).map(|_| None)?),
    }
}

/// The push behind an event that opened a pull request or moved its head, if the payload names all of it.
pub(crate) fn push_behind(about: &About, body: &[u8]) -> Option<Push> {
    #[derive(Deserialize)]
    struct Pushed {
        sender: Owner,
        before: Option<String>,
        pull_request: Subject,
    }
    #[derive(Deserialize)]
    struct Subject {
        head: Head,
    }
    #[derive(Deserialize)]
    struct Head {
        sha: String,
    }
    let About::Pull {
        cause: Cause::Webhook(action @ (Action::Opened | Action::Synchronize)), ..
    } = about
    else {
        return None;
    };
    let Pushed { sender, before, pull_request } = serde_json::from_slice(&json_of(body)).ok()?;
    let before = match action {
        Action::Opened => OldHead::None,
        _ => before.map_or(OldHead::Unknown, OldHead::Known),
    };
    Some(Push { by: sender.login, before, after: pull_request.head.sha })
}

/// The name of the event that carries a probe. No forge has an event of this name.
pub(crate) const PROBE_EVENT: &str = "nitless_probe";

/// The payload of a probe. The event's name is not signed, so this has a field that no forge sends.
#[derive(Serialize, Deserialize)]
pub(crate) struct Probe {
    pub nitless_probe: u64,
}

pub(crate) fn probe(body: &[u8]) -> Reduced {
    let Probe { nitless_probe: id } = serde_json::from_slice(body)?;
    Ok(Some(About::Probe { id, is_returning: false }))
}

/// The payload by which `nitless rerun` asks for a review. It has an action that GitHub has not.
pub(crate) fn rerun(pull: &PullRef) -> String {
    let payload = json!({
        "action": "rerun",
        "installation": {"id": pull.installation_id},
        "repository": {"id": pull.repository_id, "name": pull.name, "owner": {"login": pull.owner}},
        "pull_request": {"number": pull.number},
    });
    payload.to_string()
}

/// A hook sends its JSON bare, or as the one field of a form. The body says which, and unlike
/// `Content-Type` it is signed.
pub(crate) fn json_of(body: &[u8]) -> Cow<'_, [u8]> {
    if body.starts_with(b"payload=")
        && let Some((_, json)) = form_urlencoded::parse(body).next()
    {
        return Cow::Owned(json.into_owned().into_bytes());
    }
    Cow::Borrowed(body)
}

fn removal(json: &[u8]) -> Reduced {
    #[derive(Deserialize)]
    struct Removal {
        action: String,
        installation: Identified,
        #[serde(default)]
        repositories_removed: Vec<Identified>,
    }
    let Removal { action, installation, repositories_removed } = serde_json::from_slice(json)?;
    let are_few = repositories_removed.len() <= MAX_REPOSITORIES;
    let repository_ids = repositories_removed.iter().filter(|_| are_few).map(|it| it.id).collect();
    let about = About::Removal { installation_id: installation.id, repository_ids };
    Ok(matches!(action.as_str(), "deleted" | "removed").then_some(about))
}

fn pull_request(json: &[u8]) -> Reduced {
    #[derive(Deserialize)]
    struct Happening {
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
    let Happening { action, changes } = serde_json::from_slice(json)?;
    let cause = match action.as_str() {
        "opened" => Cause::Webhook(Action::Opened),
        "reopened" => Cause::Webhook(Action::Reopened),
        "synchronize" => Cause::Webhook(Action::Synchronize),
        "ready_for_review" => Cause::Webhook(Action::ReadyForReview),
        "converted_to_draft" => Cause::Webhook(Action::ConvertedToDraft),
        "edited" if changes.is_some_and(|it| it.base.is_some()) => {
            Cause::Webhook(Action::Retargeted)
        }
        "closed" => Cause::Webhook(Action::Closed),
        "rerun" => Cause::Webhook(Action::Rerun),
        "labeled" | "unlabeled" => Cause::Labels,
        "resolved" | "unresolved" => Cause::Thread,
        _ => return Ok(None),
    };
    let Subject { pull_request } = serde_json::from_slice(json)?;
    Ok(Some(About::Pull { pull: Origin::of(json)?.pull(pull_request.number), cause }))
}

fn comment(json: &[u8]) -> Reduced {
    #[derive(Deserialize)]
    struct Commented {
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
    struct Author {
        r#type: String,
    }
    #[derive(Deserialize)]
    struct Issue {
        number: u64,
        pull_request: Option<IgnoredAny>,
    }
    let Commented { action, comment, issue, pull_request } = serde_json::from_slice(json)?;
    let is_on_lines = pull_request.is_some();
    let in_conversation = issue.and_then(|it| it.pull_request.map(|_| it.number));
    let may_be_for_us = comment.in_reply_to_id.is_some() || comment.body.contains(['/', '@']);
    let is_by_person = comment.user.is_some_and(|user| user.r#type != "Bot");
    match pull_request.map(|it| it.number).or(in_conversation) {
        Some(number) if action == "created" && is_by_person && may_be_for_us => {
            let cause = Cause::Comment { id: comment.id, is_on_lines };
            Ok(Some(About::Pull { pull: Origin::of(json)?.pull(number), cause }))
        }
        _ => Ok(None),
    }
}

fn check(json: &[u8]) -> Reduced {
    #[derive(Deserialize)]
    struct Checked {
        action: String,
        #[serde(alias = "check_suite")]
        check_run: Check,
    }
    #[derive(Deserialize)]
    struct Check {
        /// A suite has none, and each of its runs reports by itself.
        name: Option<String>,
        head_sha: String,
        app: Option<Identified>,
    }
    let Checked { action, check_run: Check { name, head_sha, app } } =
        serde_json::from_slice(json)?;
    let rerun_of = match (action.as_str(), name, app) {
        ("completed", Some(name), _) if name != CHECK_NAME => None,
        ("rerequested", _, Some(app)) => Some(app.id),
        _ => return Ok(None),
    };
    Ok(Some(Origin::of(json)?.commit(head_sha, rerun_of)))
}

/// Any other push to a base branch keeps the commits that its pull requests were compared with.
fn force_push(json: &[u8]) -> Reduced {
    #[derive(Deserialize)]
    struct Pushed {
        r#ref: String,
        forced: bool,
    }
    let Pushed { r#ref, forced } = serde_json::from_slice(json)?;
    if forced { Ok(Origin::of(json)?.branch(&r#ref, true)) } else { Ok(None) }
}

fn status(json: &[u8]) -> Reduced {
    #[derive(Deserialize)]
    struct Status {
        sha: String,
        state: String,
    }
    let Status { sha, state } = serde_json::from_slice(json)?;
    (state != "pending").then(|| Ok(Origin::of(json)?.commit(sha, None))).transpose()
}

fn merge_group(json: &[u8]) -> Reduced {
    #[derive(Deserialize)]
    struct Queued {
        action: String,
        merge_group: Group,
    }
    #[derive(Deserialize)]
    struct Group {
        head_sha: String,
        /// Such as `refs/heads/gh-readonly-queue/main/pr-7-HASH`. Nothing else names the number.
        head_ref: String,
    }
    let Queued { action, merge_group: Group { head_sha, head_ref } } =
        serde_json::from_slice(json)?;
    let number =
        head_ref.rsplit_once("/pr-").and_then(|(_, it)| it.split('-').next()?.parse().ok());
    let Some(number) = number.filter(|_| action == "checks_requested") else { return Ok(None) };
    Ok(Some(About::MergeGroup { pull: Origin::of(json)?.pull(number), commit: head_sha }))
}

/// Where an event happened.
pub(crate) struct Origin {
    pub(crate) installation_id: u64,
    pub(crate) repository: Repository,
}

impl Origin {
    fn of(json: &[u8]) -> Result<Self, PayloadError> {
        #[derive(Deserialize)]
        struct Named {
            installation: Option<Identified>,
            repository: Repository,
        }
        let Named { installation, repository } = serde_json::from_slice(json)?;
        Ok(Self {
            installation_id: installation.ok_or(PayloadError::NoInstallation)?.id,
            repository,
        })
    }

    pub(crate) fn pull(self, number: u64) -> PullRef {
        let Self { installation_id, repository: Repository { id, name, owner } } = self;
        PullRef { installation_id, repository_id: id, owner: owner.login, name, number }
    }

    /// None for a reference that is no branch.
    pub(crate) fn branch(self, reference: &str, is_forced: bool) -> Option<About> {
        let Self { installation_id, repository } = self;
        let branch = reference.strip_prefix("refs/heads/")?.to_owned();
        Some(About::Branch { installation_id, repository_id: repository.id, branch, is_forced })
    }

    pub(crate) fn commit(self, commit: String, rerun_of: Option<u64>) -> About {
        let Self { installation_id, repository } = self;
        About::Commit { installation_id, repository_id: repository.id, commit, rerun_of }
    }
}

#[derive(Deserialize)]
struct Identified {
    id: u64,
}

#[derive(Deserialize)]
pub(crate) struct Repository {
    id: u64,
    name: String,
    owner: Owner,
}

#[derive(Deserialize)]
struct Owner {
    login: String,
}

#[derive(Deserialize)]
pub(crate) struct Numbered {
    pub(crate) number: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_names_its_sender_and_what_the_payload_says_of_the_old_head() {
        let push = |action, before: Option<&str>| {
            let body = json!({
                "sender": {"login": "ana"}, "before": before, "pull_request": {"head": {"sha": "b"}},
            });
            let (owner, name) = ("acme".into(), "shop".into());
            let pull = PullRef { installation_id: 1, repository_id: 2, owner, name, number: 3 };
            let about = About::Pull { pull, cause: Cause::Webhook(action) };
            push_behind(&about, body.to_string().as_bytes())
        };
        let by_ana = |before| Some(Push { by: "ana".into(), before, after: "b".into() });
        assert_eq!(push(Action::Opened, None), by_ana(OldHead::None));
        assert_eq!(push(Action::Synchronize, Some("a")), by_ana(OldHead::Known("a".into())));
        assert_eq!(push(Action::Synchronize, None), by_ana(OldHead::Unknown));
        assert_eq!(push(Action::Closed, None), None);
    }
}
