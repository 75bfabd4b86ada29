//! The style of a review: the repository's settings, or else the operator's.

use nitless_core::redact::Redactor;

use super::file::PresentationConfig;
use crate::config::settings::ReviewSettings;
use crate::report::presentation::{Phrase, Tone};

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
    /// The only labels that may be picked, if the repository lists some.
    pub(crate) labels: Option<Vec<String>>,
}

impl OutputStyle {
    pub(super) fn new(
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
