//! The one integration-test binary.

mod cli;
mod diffs;
mod ingress;
mod layout;
mod forge;
mod config;
mod models;
mod release;
mod store;
