//! The one integration-test binary.

mod cli;
mod config;
mod diffs;
mod forge;
mod ingress;
mod layout;
mod make_run;
mod models;
mod release;
mod rerun;
mod scenarios;
mod serve;
mod simulation;
mod stack;
mod store;
