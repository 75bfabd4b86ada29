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
mod scenarios;
mod serve;
mod stack;
mod store;
