//! The file in which a repository commits its suppressions.

use serde::{Deserialize, Serialize};

use super::Suppression;

/// The path of the file of suppressions. It is JSON, which has no comments that a rewrite by a program could lose.
pub const SUPPRESSIONS_FILE: &str = ".github/nitless-suppressions.json";

const MAX_SUPPRESSIONS: usize = 1_000;

/// The content of the file of suppressions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SuppressionsFile {
    /// Whether any suppression applies in this repository, from this file or from a writer's comment.
    pub enabled: bool,
    /// The committed suppressions.
    pub suppressions: Vec<Suppression>,
}

impl Default for SuppressionsFile {
    fn default() -> Self {
        Self { enabled: true, suppressions: Vec::new() }
    }
}

impl SuppressionsFile {
    /// Parses the file's text. The error says what is wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let Self { enabled, suppressions } =
            serde_json::from_str(text).map_err(|it| it.to_string())?;
        if suppressions.len() > MAX_SUPPRESSIONS {
            return Err(format!("it has over {MAX_SUPPRESSIONS} suppressions"));
        }
        let check = |(number, rule): (usize, Suppression)| {
            rule.checked().map_err(|why| format!("in suppression {number}, {why}"))
        };
        Ok(Self {
            enabled,
            suppressions: (1..).zip(suppressions).map(check).collect::<Result<_, _>>()?,
        })
    }

    /// The file's text, as JSON.
    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).expect("the file is plain data") + "\n"
    }
}
