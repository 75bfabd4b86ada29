//! The one integration-test binary.

mod action;
mod browser;
mod certificates;
mod cli;
mod config;
mod diffs;
mod doctor;
mod forge;
mod ingress;
mod layout;
mod lifecycle;
mod make_run;
mod models;
mod redaction;
mod release;
mod rerun;
mod scenarios;
mod serve;
mod setup;
mod simulation;
mod stack;
mod store;
