//! Connects the engine to a language model.
//!
//! [`ModelConfig::read`] checks the settings without touching the network, and
//! [`ModelConfig::connect`] turns them into a [`Model`](nitless_engine::Model).
//!
//! The one protocol is OpenAI's chat completions, in `chat`. What does not depend on a protocol is
//! kept outside it: token limits in `budget`, retries and the cap on concurrent calls in `calls`,
//! bounded reading in `transport`, and the meaning of errors in `failure`.

mod budget;
mod calls;
mod chat;
mod config;
mod failure;
mod provider;
mod settings;
mod transport;
mod tuning;

pub use calls::Waiting;
pub use config::{ConnectError, ModelConfig};
pub use settings::{BudgetSettings, ModelSettings};
