//! The one integration-test binary.

mod layout;
mod models;
mod release;
