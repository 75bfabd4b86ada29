//! Takes a pull request from a webhook to a published review: its state, the plan, the review and the posts.
//!
//! [`Control`] handles events. It alone changes a pull request's state and writes to the forge. [`Worker`] handles the
//! work that control sends: it runs the review and stores the report. [`sweep`] turns timers into events. In CI there
//! is no store, so [`StatelessPublisher`] publishes a report and keeps an [`EmbeddedState`] in the summary. The
//! dashboard reads the [`history`], and stores people's requests through [`dashboard`].

pub mod dashboard;
pub mod history;
pub mod probe;
pub mod render;

mod clock;
mod control;
mod error;
mod inputs;
mod plan;
mod platform;
mod publish;
mod records;
mod settings;
mod state;
mod verdict;
mod worker;

pub use clock::Clock;
pub use control::Control;
pub use control::sweep::{OVERDUE, sweep, wake_due};
pub use error::Error;
pub use inputs::PullReader;
pub use platform::Platform;
pub use publish::{EmbeddedState, Posted, SkipCheck, StatelessPublisher};
pub use settings::{
    Approve, CommandSettings, ControlSettings, HistorySettings, LimitSettings, Mode,
    TriggerSettings, Usd, VerdictSettings,
};
pub use state::pull_ref;
pub use worker::Worker;
