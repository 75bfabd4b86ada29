//! The parts of webhook payloads that all forges share, and the payloads that Nitless sends to itself.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{About, Action, Cause, OldHead, PullRef, Push};

/// Why a webhook's body cannot be used, although its signature is right.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PayloadError {
    #[error("the body is not a webhook payload: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the payload names no installation: webhooks must come from a GitHub App")]
    NoInstallation,
}

/// The result of parsing a webhook: what it is about, or `Ok(None)` if Nitless ignores this webhook.
pub(crate) type Parsed = Result<Option<About>, PayloadError>;

/// Reads from a webhook the push that opened a pull request or moved its head. `None` for any other webhook, or if the
/// payload lacks the pusher or the new head.
pub(crate) fn parse_push(about: &About, body: &[u8]) -> Option<Push> {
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

/// The name of the webhook event that starts a `nitless doctor` test. No forge has an event of this name.
pub(crate) const PROBE_EVENT: &str = "nitless_probe";

/// The payload of the test webhook that `nitless doctor` sends. It has a field that no forge sends, because the event's
/// name is not signed, and so cannot prove that a webhook is this test.
#[derive(Serialize, Deserialize)]
pub(crate) struct Probe {
    pub nitless_probe: u64,
}

pub(crate) fn probe(body: &[u8]) -> Parsed {
    let Probe { nitless_probe: id } = serde_json::from_slice(body)?;
    Ok(Some(About::Probe { id, is_returning: false }))
}

/// The payload by which `nitless rerun` asks for a review. Its `action` has a value that GitHub never sends.
pub(crate) fn rerun(pull: &PullRef) -> String {
    let payload = json!({
        "action": "rerun",
        "installation": {"id": pull.installation_id},
        "repository": {"id": pull.repository_id, "name": pull.name, "owner": {"login": pull.owner}},
        "pull_request": {"number": pull.number},
    });
    payload.to_string()
}

/// The JSON in a webhook's body, which is either bare JSON or a form with the one field `payload`. The form is detected
/// from the body, because the signature does not cover `Content-Type`.
pub(crate) fn json_of(body: &[u8]) -> Cow<'_, [u8]> {
    if body.starts_with(b"payload=")
        && let Some((_, json)) = form_urlencoded::parse(body).next()
    {
        return Cow::Owned(json.into_owned().into_bytes());
    }
    Cow::Borrowed(body)
}

/// Whether a person's text may hold a command or a mention of the bot.
pub(crate) fn may_address_us(text: &str) -> bool {
    text.contains(['/', '@'])
}

/// The installation and the repository that a webhook comes from.
pub(crate) struct Origin {
    pub(crate) installation_id: u64,
    pub(crate) repository: Repository,
}

impl Origin {
    pub(crate) fn pull(self, number: u64) -> PullRef {
        let Self { installation_id, repository: Repository { id, name, owner } } = self;
        PullRef { installation_id, repository_id: id, owner: owner.login, name, number }
    }

    /// Builds the [`About::Branch`] for a push to the git ref `reference`. `None` if the ref is not a branch.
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
pub(crate) struct Repository {
    id: u64,
    name: String,
    owner: Owner,
}

#[derive(Deserialize)]
pub(crate) struct Owner {
    pub(crate) login: String,
}

#[derive(Deserialize)]
pub(crate) struct Numbered {
    pub(crate) number: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_is_read_from_an_opened_or_synchronize_payload() {
        let push = |action, before: Option<&str>| {
            let body = json!({
                "sender": {"login": "ana"}, "before": before, "pull_request": {"head": {"sha": "b"}},
            });
            let (owner, name) = ("acme".into(), "shop".into());
            let pull = PullRef { installation_id: 1, repository_id: 2, owner, name, number: 3 };
            let about = About::Pull { pull, cause: Cause::Webhook(action) };
            parse_push(&about, body.to_string().as_bytes())
        };
        let by_ana = |before| Some(Push { by: "ana".into(), before, after: "b".into() });
        assert_eq!(push(Action::Opened, None), by_ana(OldHead::None));
        assert_eq!(push(Action::Synchronize, Some("a")), by_ana(OldHead::Known("a".into())));
        assert_eq!(push(Action::Synchronize, None), by_ana(OldHead::Unknown));
        assert_eq!(push(Action::Closed, None), None);
    }
}
