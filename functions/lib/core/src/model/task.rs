//! The tasks that a model is given besides a review.

use serde::{Deserialize, Serialize};

/// Something that the model writes for a change, other than a review. Each task has a row in the engine's
/// `tasks/table.rs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Task {
    /// A title and a description.
    Describe,
    /// An entry for the changelog.
    Changelog,
    /// Edits that make the code better.
    Improve,
    /// Edits that only add or correct comments.
    AddDocs,
    /// Tests for the changed code.
    GenerateTests,
}
