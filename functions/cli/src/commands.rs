//! The subcommands. Each module has its flags (`Args`) and a function `run`, which `main.rs` calls.

pub(crate) mod config;
pub(crate) mod doctor;
pub(crate) mod eval;
pub(crate) mod publish;
pub(crate) mod rerun;
pub(crate) mod review;
pub(crate) mod serve;
pub(crate) mod setup;
pub(crate) mod suppress;
pub(crate) mod task;
pub(crate) mod validate;
