//! The pages, each with the forms that it sends.

mod confirm;
mod draft;
pub(crate) mod editor;
pub(crate) mod findings;
pub(crate) mod help;
pub(crate) mod lookup;
pub(crate) mod overview;
pub(crate) mod preview;
pub(crate) mod pull;
pub(crate) mod review;
pub(crate) mod reviews;
mod scope;
mod timeline;
pub(crate) mod usage;
