//! Webhook verification and queue messages.
//!
//! [`Ingress`] turns a signed webhook into an [`Event`] on a [`Queue`], whichever server received
//! it. This crate knows nothing of reviews, and stays small: it is most of the ingress Lambda.

mod forge_kind;
mod gitea;
mod github;
mod ingress;
mod message;
mod payload;
mod queue;
mod signature;

pub use forge_kind::ForgeKind;
pub use ingress::{Ingress, MAX_WEBHOOK_BYTES, OwnDelivery, Sender, WebhookSettings, unavailable};
pub use message::{
    About, Action, Cause, Event, Job, Message, MessageError, OldHead, ProbeWork, PullRef, Push,
    RepoToken, ReviewDigest, Work,
};
pub use queue::{MAX_DELAY, Queue, QueueError, retry_pause};

/// The name of the check that Nitless puts on a commit. A branch's rules can require it by this name.
pub const CHECK_NAME: &str = "Nitless";
