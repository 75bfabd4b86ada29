//! A pull request's life: state, plan, review and publishing.
//!
//! [`Control`] handles events: it alone changes a pull request's state and writes to the forge.
//! [`Worker`] handles the work that control sends: it runs the review and stores the report.
//! [`sweep`] turns timers into events. [`StatelessPublisher`] publishes a report with none of that machinery,
//! and keeps a [`EmbeddedState`] in place of a store.
//! The dashboard reads the [`history`], and leaves what people ask for at the [`desk`].

pub mod ci_evidence;
pub mod desk;
pub mod history;
pub mod probe;
pub mod render;

mod clock;
mod command;
mod control;
mod errand;
mod error;
mod memo;
mod plan;
mod platform;
mod post;
mod publish;
mod records;
mod remarks;
mod run;
mod screening;
mod settings;
mod state;
mod sweep;
mod verdict;
mod worker;

pub use clock::Clock;
pub use control::{Control, pull_ref};
pub use error::Error;
pub use memo::EmbeddedState;
pub use nitless_engine::config::policy::{Branches, CiGating, Trigger};
pub use platform::Platform;
pub use post::{Posted, StatelessPublisher};
pub use screening::Screening;
pub use settings::{
    Approve, CommandSettings, ControlSettings, HistorySettings, LimitSettings, Mode,
    TriggerSettings, Usd, VerdictSettings,
};
pub use sweep::{OVERDUE, sweep, wake_due};
pub use worker::Worker;
