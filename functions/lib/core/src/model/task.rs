//! The tasks that a model is given besides a review.

use serde::{Deserialize, Serialize};

/// Something that the model writes for a change, other than a review. Each task has a row in the engine's
/// `tasks/table.rs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Task {
    /// Writes a title and a description for the change.
    Describe,
    /// Writes a changelog entry for the change.
    Changelog,
    /// Proposes edits that make the code better.
    Improve,
    /// Proposes edits that only add or correct comments in the code.
    AddDocs,
    /// Proposes tests for the changed code.
    GenerateTests,
}
