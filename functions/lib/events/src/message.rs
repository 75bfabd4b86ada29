//! The messages on the queues. They hold identifiers and never content, and have a format version.

use nitless_settings::Secret;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The format version of the queue messages that this build writes, and the newest that it can read.
const VERSION: u32 = 1;

/// Names a pull request, and the GitHub App installation through which we reach it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(derive_more::Display)]
#[display("{owner}/{name}#{number}")]
pub struct PullRef {
    /// The ID of the GitHub App's installation on the repository's owner. It is 0 on Gitea.
    pub installation_id: u64,
    /// The base repository's id, which outlives renames and transfers.
    pub repository_id: u64,
    /// The base repository's owner, when the message was made.
    pub owner: String,
    /// The base repository's name, when the message was made.
    pub name: String,
    pub number: u64,
}

impl PullRef {
    /// The base repository, as `owner/name`.
    pub fn repository(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }
}

/// A message that asks control to look again at something, such as a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// The id by which a duplicate of this event is detected: a webhook's delivery id, or any text that the sender
    /// chooses.
    pub id: String,
    pub about: About,
    /// The push to the pull request's branch, if this event comes from a webhook that reports one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub push: Option<Push>,
}

/// A push to a pull request's branch, as a signed webhook reports it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Push {
    /// The login of the pusher.
    pub by: String,
    pub before: OldHead,
    /// The hash of the pull request's head commit after the push.
    pub after: String,
}

/// What a webhook says about the commit that was a pull request's head before a push: its hash, that there was none, or
/// nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldHead {
    /// There was no earlier head, because the pull request has just been opened.
    None,
    /// The hash of the head commit before the push, as the webhook gives it.
    Known(String),
    /// The webhook does not say which commit was the head before the push. Gitea's webhooks never do.
    Unknown,
}

/// What an event asks control to look at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum About {
    Pull {
        pull: PullRef,
        /// Why the event was sent. It is only a hint, because events come late, twice and out of order.
        cause: Cause,
    },
    /// A commit that CI has reported on, or whose checks somebody wants to run again. It may be the head of any number
    /// of pull requests.
    Commit {
        installation_id: u64,
        repository_id: u64,
        commit: String,
        /// The id of the GitHub App whose checks somebody wants to run again. `None` if the event is a CI result.
        rerun_of: Option<u64>,
    },
    /// GitHub's merge queue has made a temporary commit for a pull request, and wants it checked. `commit` is its hash.
    MergeGroup { pull: PullRef, commit: String },
    /// A branch that was pushed to, which may be the base of any number of pull requests.
    Branch {
        installation_id: u64,
        repository_id: u64,
        branch: String,
        /// Whether the forge says that the push was forced. Gitea does not say.
        is_forced: bool,
    },
    /// The forge has reported that a GitHub App installation has lost access to repositories.
    Removal {
        installation_id: u64,
        /// The ids of the repositories that the installation can no longer access. An empty list means that it may have
        /// lost any of them.
        repository_ids: Vec<u64>,
    },
    /// A repository that the GitHub App's installation may have lost access to.
    Repository { installation_id: u64, repository_id: u64 },
    /// It is time to look through the App's webhook deliveries, and have the failed ones sent again.
    Deliveries,
    /// A test message from `nitless doctor`, which passes through every Lambda function.
    Probe {
        id: u64,
        /// Whether a worker sent this `nitless doctor` test event. If false, the webhook endpoint sent it.
        is_returning: bool,
    },
}

impl Event {
    pub fn new(id: impl Into<String>, about: About) -> Self {
        Self { id: id.into(), about, push: None }
    }

    pub fn pull(id: impl Into<String>, pull: PullRef, cause: Cause) -> Self {
        Self::new(id, About::Pull { pull, cause })
    }

    /// The id of the event's group in the queue. Events of one group are delivered in order. Each pull request, commit
    /// or other subject has its own group.
    pub fn group_id(&self) -> String {
        match &self.about {
            About::Pull { pull, .. } | About::MergeGroup { pull, .. } => {
                format!("{}#{}", pull.repository_id, pull.number)
            }
            About::Commit { repository_id, commit, .. } => format!("{repository_id}@{commit:.64}"),
            About::Branch { repository_id, .. } => format!("{repository_id}#branches"),
            About::Removal { installation_id, .. } => format!("installation#{installation_id}"),
            About::Repository { repository_id, .. } => repository_id.to_string(),
            About::Deliveries => "deliveries".into(),
            About::Probe { id, .. } => format!("probe#{id}"),
        }
    }

    /// The id by which a queue detects a duplicate. It is a hash, because SQS takes only short ASCII ids.
    pub fn dedup_id(&self) -> String {
        hex::encode(Sha256::digest(format!("{} {}", self.group_id(), self.id)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The forge said that something happened to the pull request.
    Webhook(Action),
    /// The pull request's labels have changed.
    Labels,
    /// The pull request's title or description has changed. On Gitea, the title can mark a draft.
    Edited,
    /// A new comment may be meant for the bot. On Gitea, its author may itself be a bot.
    Comment {
        id: u64,
        /// Whether the comment is on lines of code, and not in the conversation.
        is_on_lines: bool,
    },
    /// Somebody has submitted a review whose text may be meant for the bot.
    Review(ReviewDigest),
    /// A thread of the pull request was resolved or reopened.
    Thread,
    /// CI has reported on the pull request's head.
    Ci,
    /// The pull request's base branch was pushed to.
    Base {
        /// Whether the push is known to have been forced.
        is_forced: bool,
    },
    /// Somebody has pressed the forge's button that re-runs Nitless's check on the pull request.
    Button,
    /// Somebody has asked on the dashboard for an action on the pull request.
    Dashboard,
    /// A worker tells control that its attempt has ended, or has started after a long wait.
    Worker,
    /// The time that control set to look at the pull request again (`due_at` in the store) has passed.
    Timer,
}

/// A hash of a review's author and of its text as it was submitted. It identifies the review, since Gitea's webhook has
/// no id. It also fails to match a text that somebody has edited since, which must not count as its author's command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewDigest([u8; 16]);

impl ReviewDigest {
    pub fn of(author: &str, text: &str) -> Self {
        let hash = Sha256::digest(format!("{} {}", author.to_lowercase(), text.trim()));
        Self(hash[..16].try_into().expect("SHA-256 has 32 bytes"))
    }
}

/// What the forge says happened to a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Opened,
    Reopened,
    /// The pull request's head moved.
    Synchronize,
    /// The pull request is no longer a draft.
    ReadyForReview,
    /// The pull request became a draft.
    ConvertedToDraft,
    /// The pull request got another base branch.
    Retargeted,
    /// The pull request was merged or closed.
    Closed,
    /// `nitless rerun` asks to repeat the pull request's review if it was incomplete. No forge sends this.
    Rerun,
}

/// A queue message that asks a worker to review a pull request, to reply to a comment on it, or to run the task that a
/// comment asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    pub pull: PullRef,
    /// The generation that the work is for. Once the pull request has a later one, the work is stale.
    pub generation: u64,
    /// The id of a person's comment that needs a reply or asks for a task, or `None` if the work is a review. Work on a
    /// comment does not belong to a generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<u64>,
    pub attempt: u32,
    /// The id of the event that began the generation, for the log.
    pub delivery: String,
    /// The Unix time after which a worker must not start this work, because `token` could expire during the attempt. By
    /// that time, control has sent a new message for the same work.
    pub stale_at: i64,
    /// A read-only token for the pull request's repository. On GitHub it is limited to that repository.
    #[serde(with = "exposed")]
    pub token: Secret,
    /// A token for each other private repository that the review may take rules from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<RepoToken>,
}

/// Asks a worker to test that it can reach the forge and the models, for `nitless doctor`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProbeWork {
    pub probe: u64,
    /// A token with which the worker reads one repository, to test its access to the forge. `None` if control could not
    /// make a token.
    pub pass: Option<RepoToken>,
}

/// Any message on the work queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Job {
    Work(Work),
    /// A test of the forge and the models, for `nitless doctor`.
    Probe(ProbeWork),
}

/// A token that can read the code of one repository.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RepoToken {
    /// The repository's `owner/name`, in lower case.
    pub repository: String,
    #[serde(with = "exposed")]
    pub token: Secret,
}

/// Lets serde write and read a `Secret` as plain text, which it otherwise cannot. Use it only for messages on an
/// encrypted or private queue.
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

/// A queue message, which is sent as JSON with a `version`.
pub trait Message: Serialize + DeserializeOwned {
    /// Encodes the message as the text to send.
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

    /// Parses a queue message from its JSON text. Fails if its format version is newer than this build's.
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
impl Message for ProbeWork {}
impl Message for Job {}

/// Why a message could not be read.
#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    /// The message has this format version, which is too new to read. A later release of Nitless wrote it, as happens
    /// briefly during an upgrade and after a rollback.
    #[error("the message has format {0}, and this release of Nitless reads up to {VERSION}")]
    Newer(u32),
    /// The text is not one of our messages.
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
        Event::pull(id, pull, Cause::Webhook(Action::ReadyForReview))
    }

    // Messages outlive the release that wrote them, so this file is never edited.
    #[test]
    fn every_message_of_format_1_round_trips() {
        for text in include_str!("../fixtures/v1.jsonl").lines() {
            if text.contains("generation") {
                let Job::Work(work) = Job::decode(text).unwrap() else { panic!("{text}") };
                assert_eq!(work.encode(), text);
                assert!(!format!("{work:?}").contains(work.token.expose()));
            } else {
                assert_eq!(Event::decode(text).unwrap().encode(), text);
            }
        }
    }

    #[test]
    fn a_newer_message_fails_with_a_version_error() {
        assert_eq!(
            Event::decode(r#"{"version":2,"commit":"abc"}"#).unwrap_err().to_string(),
            "the message has format 2, and this release of Nitless reads up to 1"
        );
        assert!(matches!(Event::decode(r#"{"version":1}"#), Err(MessageError::Malformed(_))));
    }

    #[test]
    fn a_dedup_id_is_valid_for_sqs_for_any_event_id() {
        let id = event(&"é ".repeat(200), 7).dedup_id();
        assert!(id.len() <= 128 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    }

    #[test]
    fn the_same_id_on_another_pull_request_is_not_a_duplicate() {
        assert_ne!(event("timer", 7).group_id(), event("timer", 8).group_id());
        assert_ne!(event("timer", 7).dedup_id(), event("timer", 8).dedup_id());
    }
}
