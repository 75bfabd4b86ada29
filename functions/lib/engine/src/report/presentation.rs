//! The style of a review, and what it shows beside its findings. None of this affects the verdict.

use std::fmt::Write;

use nitless_core::RepoPath;
use nitless_settings::{Value, choice};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_PHRASE_CHARS: usize = 200;

/// The optional parts of a review's summary: a header, instructions for a coding agent, and the change's overview.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Presentation {
    /// A line to show above the summary.
    pub header: Option<String>,
    /// Whether to show instructions with which a coding agent can fix the findings.
    pub hand_off: bool,
    #[serde(flatten)]
    pub overview: Overview,
}

/// The labels, the reading order and the diagram of a change. Each is empty unless it was asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overview {
    /// The pull request labels that the model chose for the change.
    pub labels: Vec<String>,
    /// The changed files, in the best order for reading.
    pub reading_order: Vec<RepoPath>,
    /// The arrows of a diagram of the flow that the change affects.
    pub diagram: Vec<Arrow>,
}

/// An arrow from one step of a flow to another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Arrow {
    /// The earlier step, in a few words.
    pub from: String,
    /// The later step.
    pub to: String,
    /// The condition under which the flow follows the arrow, if there is one.
    pub label: Option<String>,
}

impl Overview {
    /// The diagram in Mermaid's language, if there is one. The model gives only words, which are
    /// escaped, so the result is well-formed and holds no link, style or script.
    pub fn mermaid(&self) -> Option<String> {
        let (mut steps, mut text) = (Vec::new(), String::from("flowchart TD"));
        let mut node = |words: &String| {
            if let Some(at) = steps.iter().position(|it| it == words) {
                return format!("n{at}");
            }
            steps.push(words.clone());
            format!("n{}[{}]", steps.len() - 1, quoted(words))
        };
        for Arrow { from, to, label } in &self.diagram {
            let label = label.as_ref().map(|it| format!("|{}|", quoted(it))).unwrap_or_default();
            write!(text, "\n    {} -->{label} {}", node(from), node(to)).ok()?;
        }
        (!self.diagram.is_empty()).then_some(text)
    }
}

/// Text in quotes for Mermaid. Every character that could be syntax is written as its numeric code.
fn quoted(text: &str) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || c == ' ' { c.to_string() } else { format!("#{};", u32::from(c)) }
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The value of a setting that is one short, non-empty line of text, such as `REVIEW_LANGUAGE` or `REVIEW_HEADER`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phrase(pub(crate) String);

impl Value for Phrase {
    fn kind() -> String {
        format!("one line of up to {MAX_PHRASE_CHARS} characters")
    }

    fn parse(text: &str) -> Result<Self, String> {
        let fits = (1..=MAX_PHRASE_CHARS).contains(&text.chars().count())
            && !text.contains(char::is_control);
        fits.then(|| Self(text.to_owned())).ok_or_else(|| format!("is not {}", Self::kind()))
    }
}

/// How directly findings are worded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    /// Findings are worded without blame.
    Relaxed,
    /// The prompt gives no instruction on tone, so the model words findings in its own way.
    #[default]
    Normal,
    /// Findings are worded as facts and instructions.
    Strict,
}

choice!(Tone);
