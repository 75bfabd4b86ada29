//! What calling one forge's HTTP API has in common with calling another's.

pub(crate) mod archive;
mod failure;
pub(crate) mod interval;
pub(crate) mod snapshot;
pub(crate) mod transport;
pub(crate) mod tree;
