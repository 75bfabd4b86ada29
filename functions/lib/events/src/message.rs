//! What travels on the queues: identifiers, never content, under a format version.

use std::fmt;

use nitless_settings::Secret;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The format of the messages that this build writes, and the newest that it reads.
const VERSION: u32 = 1;

/// Names a pull request, and the installation through which we reach it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PullRef {
    /// The App's installation on the repository's owner.
    pub installation_id: u64,
    /// The base repository's id, which outlives renames and transfers.
    pub repository_id: u64,
    /// The base repository's owner, when the message was made.
    pub owner: String,
    /// The base repository's name, when the message was made.
    pub name: String,
    /// The pull request's number.
    pub number: u64,
}

impl fmt::Display for PullRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}#{}", self.owner, self.name, self.number)
    }
}

/// Asks control to look at a pull request again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Tells a repeat from a new event: the delivery id of a webhook, or any text that the sender
    /// makes up.
    pub id: String,
    /// The pull request to look at.
    pub pull: PullRef,
    /// Why. It is a hint: events come late, twice and out of order.
    pub cause: Cause,
}

impl Event {
    /// The group within which events keep their order: one for each pull request.
    pub fn group_id(&self) -> String {
        format!("{}#{}", self.pull.repository_id, self.pull.number)
    }

    /// What a queue recognises a repeat by. A digest, since SQS takes only short ASCII ids.
    pub fn dedup_id(&self) -> String {
        hex::encode(Sha256::digest(format!("{} {}", self.group_id(), self.id)))
    }
}

/// What gave rise to an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The forge said that something happened to the pull request.
    Webhook(Action),
    /// A reviewer has saved its result.
    WorkFinished,
    /// The pull request's `due_at` has passed.
    Timer,
}

/// What the forge says happened to a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It was created.
    Opened,
    /// It was opened again.
    Reopened,
    /// Its head moved.
    Synchronize,
    /// It stopped being a draft.
    ReadyForReview,
    /// It became a draft.
    ConvertedToDraft,
    /// It was given another base branch.
    Retargeted,
    /// It was merged or closed.
    Closed,
}

/// Asks a reviewer to run one generation of a pull request's review.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    /// The pull request to review.
    pub pull: PullRef,
    /// The generation that the work is for. Once the state has a later one, the work is stale.
    pub generation: u64,
    /// Which try at that generation this is.
    pub attempt: u32,
    /// Reads this one repository, and can do nothing else.
    #[serde(with = "exposed")]
    pub token: Secret,
}

/// The one place where a secret is written out: into a message for an encrypted or private queue.
mod exposed {
    use nitless_settings::Secret;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(secret: &Secret, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(secret.expose())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Secret, D::Error> {
        String::deserialize(from).map(Secret::new)
    }
}

/// Something that travels on a queue, as JSON with a `version`.
pub trait Message: Serialize + DeserializeOwned {
    /// The text to send.
    fn encode(&self) -> String {
        #[derive(Serialize)]
        struct Versioned<'a, M> {
            version: u32,
            #[serde(flatten)]
            message: &'a M,
        }
        serde_json::to_string(&Versioned { version: VERSION, message: self })
            .expect("a message holds only text and numbers")
    }

    /// Reads the text that was received.
    fn decode(text: &str) -> Result<Self, MessageError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_str(text)? {
            Versioned { version } if version > VERSION => Err(MessageError::Newer(version)),
            Versioned { .. } => Ok(serde_json::from_str(text)?),
        }
    }
}

impl Message for Event {}
impl Message for Work {}

/// Why a message could not be read.
#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    /// A later release wrote it. That happens briefly during an upgrade, and after a rollback.
    #[error("the message has format {0}, and this release of Nitless reads up to {VERSION}")]
    Newer(u32),
    /// It is no message of ours.
    #[error("the message is malformed")]
    Malformed(#[from] serde_json::Error),
}

#[cfg(test)]
mod tests {
    use super::*;

    const PULL: &str =
        r#"{"installation_id":1,"repository_id":5000000000,"owner":"o","name":"r","number":7}"#;

    fn event(id: &str, number: u64) -> Event {
        let pull = PullRef { number, ..serde_json::from_str(PULL).unwrap() };
        Event { id: id.into(), pull, cause: Cause::Webhook(Action::ReadyForReview) }
    }

    // Messages outlive the release that wrote them, so these texts must stay readable.
    #[test]
    fn an_event_keeps_its_format() {
        let text = format!(
            r#"{{"version":1,"id":"a","pull":{PULL},"cause":{{"webhook":"ready_for_review"}}}}"#
        );
        assert_eq!(event("a", 7).encode(), text);
        assert_eq!(Event::decode(&text).unwrap(), event("a", 7));
    }

    #[test]
    fn work_keeps_its_format_and_hides_its_token_from_debug() {
        let text = format!(
            r#"{{"version":1,"pull":{PULL},"generation":2,"attempt":3,"token":"hunter2"}}"#
        );
        let work = Work::decode(&text).unwrap();
        assert_eq!(work.encode(), text);
        assert!(!format!("{work:?}").contains("hunter2"));
    }

    #[test]
    fn a_newer_message_is_refused_for_its_version_and_not_for_its_shape() {
        assert_eq!(
            Event::decode(r#"{"version":2,"commit":"abc"}"#).unwrap_err().to_string(),
            "the message has format 2, and this release of Nitless reads up to 1"
        );
        assert!(matches!(Event::decode(r#"{"version":1}"#), Err(MessageError::Malformed(_))));
    }

    #[test]
    fn a_dedup_id_suits_sqs_whatever_the_event_id() {
        let id = event(&"é ".repeat(200), 7).dedup_id();
        assert!(id.len() <= 128 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    }

    #[test]
    fn the_same_id_on_another_pull_request_is_no_repeat() {
        assert_ne!(event("timer", 7).group_id(), event("timer", 8).group_id());
        assert_ne!(event("timer", 7).dedup_id(), event("timer", 8).dedup_id());
    }
}
