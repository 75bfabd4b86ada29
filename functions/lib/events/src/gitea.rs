//! Reads the identifiers that matter from a webhook payload of Gitea or Forgejo.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::payload::{Numbered, Origin, Owner, Parsed, Repository, json_of, may_address_us};
use crate::{About, Action, CHECK_NAME, Cause, ReviewDigest};

/// Gitea has nothing like a GitHub App's installations, so all its repositories get this installation id.
const INSTALLATION_ID: u64 = 0;

/// The payload of any Gitea webhook about a pull request or a commit status. Each kind of event uses different fields,
/// so one type can read them all.
#[derive(Deserialize)]
struct Payload {
    repository: Repository,
    #[serde(default)]
    action: String,
    pull_request: Option<Numbered>,
    changes: Option<Changes>,
    issue: Option<Numbered>,
    comment: Option<Comment>,
    review: Option<Review>,
    sender: Option<Owner>,
    sha: Option<String>,
    #[serde(default)]
    context: String,
    #[serde(default)]
    state: String,
}

#[derive(Deserialize)]
struct Pushed {
    repository: Repository,
    r#ref: String,
}

#[derive(Deserialize)]
struct Changes {
    #[serde(rename = "ref")]
    base: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: String,
}

#[derive(Deserialize)]
struct Review {
    content: String,
}

/// Parses the payload of a Gitea webhook. `event` is Gitea's detailed event type. Gitea's event name is not used,
/// because it is the same for a line comment and a comment in the conversation.
pub(crate) fn parse(event: &str, body: &[u8]) -> Parsed {
    let json = json_of(body);
    if event == "push" {
        let Pushed { repository, r#ref } = serde_json::from_slice(&json)?;
        return Ok(Origin { installation_id: INSTALLATION_ID, repository }.branch(&r#ref, false));
    }
    if !event.starts_with("pull_request") && event != "status" {
        return Ok(serde_json::from_slice::<IgnoredAny>(&json).map(|_| None)?);
    }
    let Payload {
        repository,
        action,
        pull_request,
        changes,
        issue,
        comment,
        review,
        sender,
        sha,
        context,
        state,
    } = serde_json::from_slice(&json)?;
    let origin = Origin { installation_id: INSTALLATION_ID, repository };
    let cause = match (event, action.as_str(), changes, comment) {
        ("status", ..) if state != "pending" && context != CHECK_NAME => {
            return Ok(sha.map(|sha| origin.commit(sha, None)));
        }
        ("pull_request", "opened", ..) => Cause::Webhook(Action::Opened),
        ("pull_request", "reopened", ..) => Cause::Webhook(Action::Reopened),
        ("pull_request", "closed", ..) => Cause::Webhook(Action::Closed),
        ("pull_request", "edited", Some(Changes { base: Some(_), .. }), _) => {
            Cause::Webhook(Action::Retargeted)
        }
        ("pull_request", "edited", ..) => Cause::Edited,
        ("pull_request_label", ..) => Cause::Labels,
        (_, "reviewed", ..)
            if let Some((Review { content }, sender)) = review.as_ref().zip(sender.as_ref())
                && may_address_us(content) =>
        {
            Cause::Review(ReviewDigest::of(&sender.login, content))
        }
        ("pull_request_sync", ..) => Cause::Webhook(Action::Synchronize),
        ("pull_request_comment", "created", _, Some(Comment { id, body }))
            if may_address_us(&body) =>
        {
            Cause::Comment { id, is_on_lines: false }
        }
        _ => return Ok(None),
    };
    Ok(pull_request.or(issue).map(|it| About::Pull { pull: origin.pull(it.number), cause }))
}
