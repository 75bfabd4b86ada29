//! Connects the engine to language models.
//!
//! [`ModelConfig::read`] checks the settings without touching the network, and
//! [`ModelConfig::connect`] turns them into a [`Model`](nitless_core::Model).
//!
//! That model is a `router`, with one `client` for each configured model. A client speaks a `protocol` to a `server`.
//! It guesses the server's `dialect` from the `provider` and the model's `family`, and corrects the guess when a
//! request is refused. Token limits are in `budget`, retries and the cap on concurrent calls in `runner`, limits on
//! time and size in `transport`, and the meaning of errors in `failure`.

mod budget;
mod client;
mod config;
mod dialect;
mod endpoint;
mod failure;
mod family;
mod headers;
mod known;
mod options;
mod protocol;
mod provider;
mod router;
mod runner;
mod server;
mod settings;
mod transport;

pub use config::{ConnectError, ModelConfig, PreviewModel, inherit_settings};
pub use provider::PROVIDERS;
pub use runner::Waiting;
pub use server::aicore::AiCoreSettings;
pub use settings::{BudgetSettings, ExtraModelSettings, ModelSettings};
