//! Handles one piece of work.

use std::sync::Arc;

use jiff::Timestamp;
use nitless_engine::redact::Redactor;
use nitless_engine::{Model, ReviewSettings};
use nitless_events::{Queue, Work};
use nitless_forge::github::GitHub;
use nitless_store::Store;

use crate::{Clock, Error};

/// Runs reviews and stores their reports. It holds the model, and cannot write to the forge.
pub struct Worker {
    /// What is read, and how much may be spent on it.
    pub settings: ReviewSettings,
    /// The forge, which is read with the token that comes with the work.
    pub github: GitHub,
    /// The model to ask.
    pub model: Arc<dyn Model>,
    /// Where leases, journals and reports are kept.
    pub store: Arc<dyn Store>,
    /// Where control is woken.
    pub queue: Arc<dyn Queue>,
    /// Covers every error text that is stored or logged.
    pub redactor: Redactor,
    /// The time.
    pub clock: Clock,
}

impl Worker {
    /// Runs one attempt at a review. What is not done by `deadline` is handed back to control.
    pub async fn handle(&self, _work: &Work, _deadline: Option<Timestamp>) -> Result<(), Error> {
        todo!()
    }
}
