//! The pages, each with the forms that it sends.

pub(crate) mod draft;
pub(crate) mod findings;
pub(crate) mod help;
pub(crate) mod overview;
pub(crate) mod pull;
pub(crate) mod review;
pub(crate) mod reviews;
mod scope;
mod timeline;
pub(crate) mod usage;
