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

pub(crate) use self::batch::Plan;
pub(crate) use self::batch_runner::{Answers, BatchRunner, Part};
pub(crate) use self::calls::{Calls, Completeness, Reply};
pub use self::engine::{Engine, Progress};
pub use self::history::Message;
pub(crate) use self::history::Precedents;
pub(crate) use self::prompt::{Material, Prompt, Prompts};
pub(crate) use self::session::Session;
pub(crate) use self::tool_loop::{Search, ToolLoop};
