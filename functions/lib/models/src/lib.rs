//! Connects the engine to language models.
//!
//! [`ModelConfig::read`] checks the settings without touching the network, and
//! [`ModelConfig::connect`] turns them into a [`Model`](nitless_core::Model).
//!
//! That is a `team` of one `client` for each model. A client speaks a `protocol` to a `server`, in the
//! `dialect` that it guesses from the model's `family` and then learns from refusals. Token limits are
//! in `budget`, retries and the cap on concurrent calls in `calls`, bounded reading in `transport`,
//! and the meaning of errors in `failure`.

mod budget;
mod calls;
mod client;
mod config;
mod dialect;
mod failure;
mod family;
mod headers;
mod known;
mod protocol;
mod provider;
mod server;
mod settings;
mod team;
mod transport;
mod tuning;

pub use calls::Waiting;
pub use config::{ConnectError, ModelConfig, lay_over};
pub use provider::PROVIDERS;
pub use server::aicore::AiCoreSettings;
pub use settings::{BudgetSettings, ChoiceSettings, ModelSettings};
