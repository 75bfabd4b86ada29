//! The `context` section of the repository file. It hides nothing from the model, so a mistake in it is only noted.

use strum::VariantNames;

use super::Reader;
use crate::config::context_budget::{Budget, Preset, Section};
use crate::config::rules::yaml::Node;

impl Reader {
    pub(super) fn context(&mut self, section: &Node) {
        self.camel_case = true;
        for (key, value) in self.entries(section, "`context`", &["review-mode", "budget"]) {
            if key == "budget" {
                self.budget(value);
            } else {
                self.file.context.preset = self.scalar::<Preset>(value, key);
            }
        }
        self.camel_case = false;
    }

    fn budget(&mut self, section: &Node) {
        let keys = ["max-tokens", "max-chars", "per-section-caps"];
        for (key, value) in self.entries(section, "`budget`", &keys) {
            match key {
                "max-tokens" => self.file.context.tokens = self.number(value, key, &Budget::TOKENS),
                "max-chars" => self.file.context.chars = self.number(value, key, &Budget::CHARS),
                _ => {
                    for (name, cap) in self.entries(value, "`per-section-caps`", Section::VARIANTS)
                    {
                        let cap = self.number(cap, name, &(0..=*Budget::CHARS.end()));
                        self.file.context.sections.extend(name.parse().ok().zip(cap));
                    }
                }
            }
        }
    }
}
