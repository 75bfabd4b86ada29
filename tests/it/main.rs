//! The one integration-test binary.

mod cli;
mod diffs;
mod ingress;
mod layout;
mod forge;
mod models;
mod release;
mod store;
