//! Fakes, scenarios, stack tests and benchmarks.

pub mod cli;
pub mod git;
pub mod model;
pub mod workspace;
