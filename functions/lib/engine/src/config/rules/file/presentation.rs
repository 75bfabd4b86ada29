//! The `presentation` section of the repository file, and the style that it gives a review.

use nitless_core::Redactor;

use super::Reader;
use crate::config::ReviewSettings;
use crate::config::rules::yaml::Node;
use crate::report::presentation::{Phrase, Tone};

/// A repository's settings for the style of a review. The operator's settings apply to whatever is absent.
#[derive(Debug, Default, PartialEq)]
pub(in crate::config::rules) struct PresentationConfig {
    language: Option<Phrase>,
    tone: Option<Tone>,
    header: Option<Phrase>,
    reading_order: Option<bool>,
    hand_off: Option<bool>,
    diagram: Option<bool>,
    nudge: Option<bool>,
    /// The only pull request labels that a review may pick.
    labels: Option<Vec<String>>,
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

/// The language, tone and optional parts of a review's text, as the repository or else the operator sets them.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own")]
pub(crate) struct OutputStyle {
    pub(crate) language: Option<String>,
    pub(crate) tone: Tone,
    pub(crate) header: Option<String>,
    pub(crate) has_reading_order: bool,
    pub(crate) has_hand_off: bool,
    pub(crate) has_diagram: bool,
    pub(crate) has_nudge: bool,
    pub(crate) has_labels: bool,
    /// The only pull request labels that a review may pick, if the repository lists some.
    pub(crate) labels: Option<Vec<String>>,
}

impl OutputStyle {
    pub(in crate::config::rules) fn new(
        own: &PresentationConfig,
        settings: &ReviewSettings,
        redactor: &Redactor,
    ) -> Self {
        let phrase = |own: Option<&Phrase>, usual: Option<&Phrase>| {
            own.or(usual).map(|it| redactor.text(&it.0).into_owned())
        };
        Self {
            language: phrase(own.language.as_ref(), settings.language.as_ref()),
            tone: own.tone.unwrap_or(settings.tone),
            header: phrase(own.header.as_ref(), settings.header.as_ref()),
            has_reading_order: own.reading_order.unwrap_or(false),
            has_hand_off: own.hand_off.unwrap_or(false),
            has_diagram: own.diagram.unwrap_or(settings.diagram_enabled),
            has_nudge: own.nudge.unwrap_or(settings.nudge_enabled),
            has_labels: own.labels.as_ref().map_or(settings.labels_enabled, |it| !it.is_empty()),
            labels: own.labels.clone(),
        }
    }
}
