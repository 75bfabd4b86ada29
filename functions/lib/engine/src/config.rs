//! How the operator and the repository want a review to be done.

pub(crate) mod context_budget;
pub mod policy;
pub mod rules;
pub mod settings;
pub mod suppressions;

pub(crate) use self::rules::{Reviewer, RuleSource, Rules};
pub(crate) use self::settings::{ReviewSettings, Strictness};
