//! Asks the model: batches, prompts, tool calls, the journal and the token limit.

pub(crate) mod batch;
pub(crate) mod batch_runner;
pub(crate) mod calls;
pub(crate) mod context_builder;
mod engine;
pub(crate) mod history;
mod meter;
pub(crate) mod prompt;
mod session;
pub(crate) mod tool_loop;
mod truncation;

pub use self::engine::{Engine, Progress};
pub use self::history::Message;
pub(crate) use self::session::Session;
