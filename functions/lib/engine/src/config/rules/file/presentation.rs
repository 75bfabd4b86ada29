//! The `presentation` section of the repository file.

use super::Reader;
use crate::config::rules::yaml::Node;
use crate::report::presentation::{Phrase, Tone};

/// A repository's settings for the style of a review. The operator's settings apply to whatever is absent.
#[derive(Debug, Default, PartialEq)]
pub(in crate::config::rules) struct PresentationConfig {
    pub(in crate::config::rules) language: Option<Phrase>,
    pub(in crate::config::rules) tone: Option<Tone>,
    pub(in crate::config::rules) header: Option<Phrase>,
    pub(in crate::config::rules) reading_order: Option<bool>,
    pub(in crate::config::rules) hand_off: Option<bool>,
    pub(in crate::config::rules) diagram: Option<bool>,
    pub(in crate::config::rules) nudge: Option<bool>,
    /// The only labels that may be picked.
    pub(in crate::config::rules) labels: Option<Vec<String>>,
}

impl Reader {
    pub(super) fn presentation(&mut self, section: &Node) {
        let keys = [
            "language",
            "tone",
            "header",
            "reading-order",
            "agent-handoff",
            "diagram",
            "large-change-nudge",
            "labels",
        ];
        for (key, value) in self.entries(section, "`presentation`", &keys) {
            match key {
                "language" => self.file.presentation.language = self.scalar(value, key),
                "tone" => self.file.presentation.tone = self.scalar(value, key),
                "header" => self.file.presentation.header = self.scalar(value, key),
                "reading-order" => self.file.presentation.reading_order = self.scalar(value, key),
                "agent-handoff" => self.file.presentation.hand_off = self.scalar(value, key),
                "diagram" => self.file.presentation.diagram = self.scalar(value, key),
                "large-change-nudge" => self.file.presentation.nudge = self.scalar(value, key),
                _ if matches!(value.text(), Some("true" | "false")) => {
                    self.note(value, "`labels` must be a list of the labels that may be picked");
                }
                _ => self.file.presentation.labels = Some(self.short_list(value, key)),
            }
        }
    }
}
