//! The tasks that a model is given besides a review.

use serde::{Deserialize, Serialize};

/// Something that the model is asked to write for a change, other than its review.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Task {
    /// A title and a description.
    Describe,
    /// An entry for the changelog.
    Changelog,
    /// Edits that make the code better.
    Improve,
    /// Edits that only document it.
    AddDocs,
    /// Tests of it.
    GenerateTests,
}

impl Task {
    /// Whether it comes to one text, so that the answers to several batches take a call to merge.
    pub fn is_prose(self) -> bool {
        matches!(self, Self::Describe | Self::Changelog)
    }
}
