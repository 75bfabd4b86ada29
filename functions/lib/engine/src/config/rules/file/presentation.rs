//! The `presentation` section of the repository file.

use super::Reader;
use crate::config::rules::yaml::Node;
use crate::report::presentation::{Phrase, Tone};

/// A repository's settings for the style of a review. The operator's settings apply to whatever is absent.
#[derive(Debug, Default, PartialEq)]
pub(in crate::config::rules) struct Wishes {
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
                "language" => self.wishes.language = self.scalar(value, key),
                "tone" => self.wishes.tone = self.scalar(value, key),
                "header" => self.wishes.header = self.scalar(value, key),
                "reading-order" => self.wishes.reading_order = self.scalar(value, key),
                "agent-handoff" => self.wishes.hand_off = self.scalar(value, key),
                "diagram" => self.wishes.diagram = self.scalar(value, key),
                "large-change-nudge" => self.wishes.nudge = self.scalar(value, key),
                _ if matches!(value.text(), Some("true" | "false")) => {
                    self.note(value, "`labels` must be a list of the labels that may be picked");
                }
                _ => self.wishes.labels = Some(self.short_list(value, key)),
            }
        }
    }
}
