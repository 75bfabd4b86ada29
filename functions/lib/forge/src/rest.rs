//! The code that the clients of all forges share: HTTP requests, archives, trees and snapshots.

pub(crate) mod archive;
mod error_reply;
pub(crate) mod interval;
pub(crate) mod snapshot;
pub(crate) mod transport;
pub(crate) mod tree;
