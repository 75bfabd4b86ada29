//! Turns a change into a review report.
//!
//! The engine knows no forge, no AWS, no environment and no clock. It reaches the world through
//! three traits, `Model`, `Source` and `Journal` of `nitless_core`, and [`Engine::run`] always ends in a
//! [`Report`]: whatever goes wrong is part of the result.
//!
//! Start at `Pipeline::run` in `review.rs`, which names the stages of a review in order.

pub mod ci_reports;
pub mod config;
pub mod ledger;
pub mod report;
pub mod review;
pub mod tasks;

mod answer;
mod context;
mod ground;
mod llm;
mod scope;

pub use config::policy::{Branches, CiGating, Mode, Policy, TitlePhrase, Trigger};
pub use config::rules::{LastValid, Origins, Rules};
pub use config::settings::ReviewSettings;
pub use config::suppressions::{Feedback, Suppression};
pub use ledger::past::Past;
pub use ledger::{Entry, ObsoleteReason, Resolution, Status};
pub use llm::{Engine, Message, Progress};
pub use report::proposal::Proposal;
pub use report::{
    Confidence, FileReport, FileStatus, Finding, Outcome, Prominence, Report, Risk, Standing,
};
pub use review::{Estimate, ExplainedFile, ExplainedPrompt, Explanation};
pub use scope::baseline::{Baseline, BaselinePatch};
