//! Turns a change into a review report.
//!
//! The engine knows no forge, no AWS, no environment and no clock. It reaches the world through
//! three traits, `Model`, `Source` and `Journal` of `nitless_core`, and [`Review::run`] always ends in a
//! [`Report`]: whatever goes wrong is part of the result.

pub mod evidence;
pub mod judge;
pub mod ledger;
pub mod memory;
pub mod past;
pub mod policy;
pub mod presentation;
pub mod probe;
pub mod proposal;
pub mod reply;
pub mod report;
pub mod rules;
pub mod settings;
pub mod vetting;

mod answer;
mod asking;
mod baseline;
mod batch;
mod calls;
mod checks;
mod codebase;
mod conclude;
mod context;
mod coverage;
mod ground;
mod history;
mod index;
mod inquiry;
mod listing;
mod merge;
mod meter;
mod overview;
mod prompt;
mod reading;
mod research;
mod review;
mod rulebook;
mod scope;
mod secrets;
mod task;
mod tools;
mod truncation;
mod verify;

pub use baseline::Baseline;
pub use past::Past;
pub use proposal::Proposal;
pub use report::Report;
pub use review::{Estimate, Explanation, Progress, Review, Sent, Treatment};
pub use rules::Rules;
pub use settings::ReviewSettings;
