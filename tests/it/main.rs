//! The one integration-test binary.

mod ingress;
mod layout;
mod models;
mod release;
mod store;
