//! Handles one event.

use std::sync::Arc;

use nitless_engine::redact::Redactor;
use nitless_events::{Event, Queue};
use nitless_forge::github::App;
use nitless_store::Store;

use crate::{Clock, Error, TriggerSettings, VerdictSettings};

/// The only writer of a pull request and of its state. It holds the App's key, and no model.
pub struct Control {
    /// Which pull requests are reviewed, and when.
    pub triggers: TriggerSettings,
    /// What a review may do.
    pub verdicts: VerdictSettings,
    /// The App that the bot acts as.
    pub app: App,
    /// Where the state is kept.
    pub store: Arc<dyn Store>,
    /// Where work is sent.
    pub queue: Arc<dyn Queue>,
    /// Covers every error text that is stored, posted or logged.
    pub redactor: Redactor,
    /// The time.
    pub clock: Clock,
}

impl Control {
    /// Looks at a pull request again, and does all that can be done for it now.
    pub async fn handle(&self, _event: &Event) -> Result<(), Error> {
        todo!()
    }
}
