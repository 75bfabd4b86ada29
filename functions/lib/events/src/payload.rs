//! Reduces one of GitHub's webhook payloads to the few identifiers that matter.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{About, Action, Cause, PullRef};

/// Why a signed body is of no use.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PayloadError {
    #[error("the body is not a webhook payload: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the payload names no installation: webhooks must come from a GitHub App")]
    NoInstallation,
}

/// A message names no more repositories than this. Naming none has control look at all.
const MAX_REPOSITORIES: usize = 100;

/// What to look at, or `None` for an event that changes nothing for us.
pub(crate) fn reduce(event: &str, body: &[u8]) -> Result<Option<About>, PayloadError> {
    let json = json_of(body);
    match event {
        "pull_request" => pull_request(&json),
        "installation" | "installation_repositories" => removal(&json),
        _ => Ok(serde_json::from_slice::<IgnoredAny>(&json).map(|_| None)?),
    }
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

fn removal(json: &[u8]) -> Result<Option<About>, PayloadError> {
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

fn pull_request(json: &[u8]) -> Result<Option<About>, PayloadError> {
    let Some(action) = serde_json::from_slice::<Happening>(json)?.action() else {
        return Ok(None);
    };
    let Subject { installation, repository, pull_request } = serde_json::from_slice(json)?;
    let pull = PullRef {
        installation_id: installation.ok_or(PayloadError::NoInstallation)?.id,
        repository_id: repository.id,
        owner: repository.owner.login,
        name: repository.name,
        number: pull_request.number,
    };
    Ok(Some(About::Pull { pull, cause: Cause::Webhook(action) }))
}

/// A hook sends its JSON bare, or as the one field of a form. The body says which, and unlike
/// `Content-Type` it is signed.
fn json_of(body: &[u8]) -> Cow<'_, [u8]> {
    if body.starts_with(b"payload=")
        && let Some((_, json)) = form_urlencoded::parse(body).next()
    {
        return Cow::Owned(json.into_owned().into_bytes());
    }
    Cow::Borrowed(body)
}

#[derive(Deserialize)]
struct Happening {
    action: String,
    changes: Option<Changes>,
}

#[derive(Deserialize)]
struct Changes {
    base: Option<IgnoredAny>,
}

impl Happening {
    fn action(self) -> Option<Action> {
        match self.action.as_str() {
            "opened" => Some(Action::Opened),
            "reopened" => Some(Action::Reopened),
            "synchronize" => Some(Action::Synchronize),
            "ready_for_review" => Some(Action::ReadyForReview),
            "converted_to_draft" => Some(Action::ConvertedToDraft),
            "edited" => self.changes?.base.map(|_| Action::Retargeted),
            "closed" => Some(Action::Closed),
            "rerun" => Some(Action::Rerun),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct Subject {
    installation: Option<Identified>,
    repository: Repository,
    pull_request: PullRequest,
}

#[derive(Deserialize)]
struct Identified {
    id: u64,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
    name: String,
    owner: Owner,
}

#[derive(Deserialize)]
struct Owner {
    login: String,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
}
