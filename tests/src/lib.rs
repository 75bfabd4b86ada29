//! Fakes, scenarios, stack tests and benchmarks.

pub mod aws;
pub mod browser;
pub mod cli;
pub mod git;
pub mod gitea;
pub mod github;
pub mod model;
pub mod operator;
pub mod scenario;
pub mod serve;
pub mod shop;
pub mod sim;
pub mod tls;
pub mod visitor;
pub mod wait;
pub mod webhook;
pub mod workspace;
