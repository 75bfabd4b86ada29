//! The `security.redact` section of the repository file.

use nitless_core::redact::{Category, Entropy, ExtraPattern, PatternError};
use strum::VariantNames;

use super::{Reader, last};
use crate::config::rules::quote;
use crate::config::rules::yaml::{Node, RawMistake};

const MAX_PATTERNS: usize = 50;

impl Reader {
    pub(super) fn redact(&mut self, section: &Node) -> Result<(), RawMistake> {
        let keys = [
            "enabled",
            "categories",
            "extra-patterns",
            "allowlist",
            "deny-files",
            "entropy-threshold",
            "entropy-min-length",
        ];
        self.camel_case = true;
        for (key, value) in self.keys(section, "`redact`", &keys)? {
            let entropy = self.file.redactor.entropy;
            match key {
                "enabled" => {
                    if self.scalar(value, key) == Some(false) {
                        self.note(value, "a repository cannot switch redaction off");
                    }
                }
                "categories" => self.categories(value),
                "extra-patterns" => {
                    value.items().into_iter().try_for_each(|it| self.pattern(it))?;
                }
                "allowlist" => self.allowlist(value),
                "deny-files" => {
                    for glob in self.globs(value, key)? {
                        self.denied.push(glob?);
                    }
                }
                "entropy-threshold" => {
                    let threshold = self.number(value, key, &Entropy::THRESHOLDS);
                    self.file.redactor.entropy.threshold = threshold.unwrap_or(entropy.threshold);
                }
                _ => {
                    let length = self.number(value, key, &Entropy::MIN_LENGTHS);
                    self.file.redactor.entropy.min_length = length.unwrap_or(entropy.min_length);
                }
            }
        }
        self.camel_case = false;
        Ok(())
    }

    fn categories(&mut self, section: &Node) {
        for (name, value) in self.entries(section, "`categories`", Category::VARIANTS) {
            let (Ok(category), Some(false)) = (name.parse::<Category>(), self.scalar(value, name))
            else {
                continue;
            };
            if category.is_guess() {
                self.file.redactor.switched_off.insert(category);
            } else {
                self.note(
                    value,
                    format!(
                        "`{name}` cannot be switched off, because these secrets have a known format"
                    ),
                );
            }
        }
    }

    fn pattern(&mut self, entry: &Node) -> Result<(), RawMistake> {
        if self.file.redactor.extra_patterns.len() == MAX_PATTERNS {
            return Err(entry.mistake(format!("there are more than {MAX_PATTERNS} extra patterns")));
        }
        let keys = ["id", "pattern", "replacement"];
        let fields = self.keys_or_shorthand(entry, "an extra pattern", &keys, "pattern")?;
        let text = |name| last(&fields, name).and_then(Node::text);
        let id = text("id").filter(|id| !id.is_empty()).unwrap_or("custom");
        let source =
            text("pattern").ok_or_else(|| entry.mistake("`pattern` must be text in quotes"))?;
        let subject = format!("the pattern {}", quote(id));
        // A block scalar ends in a newline, which no line holds.
        match ExtraPattern::new(id, source.trim_end_matches('\n')) {
            Ok(mut pattern) => {
                if text("replacement").is_some_and(|it| !pattern.replace_with(it)) {
                    let why = "`replacement` must be one line of 3 to 100 bytes that does not look like code";
                    self.note(entry, why);
                }
                self.file.redactor.extra_patterns.push(pattern);
            }
            Err(why @ PatternError::Invalid(_)) => {
                return Err(entry.mistake(format!("{subject} {why}")));
            }
            Err(why) => self.note_dropped("it was", entry.mistake(format!("{subject} {why}"))),
        }
        Ok(())
    }

    fn allowlist(&mut self, list: &Node) {
        for entry in list.items() {
            match entry.text() {
                // A private key is hidden line by line, and so is exempted line by line.
                Some(text) => {
                    self.file.redactor.allowlist.extend(text.lines().map(|it| it.trim().into()));
                }
                None => self.note(entry, "an entry of `allowlist` must be text"),
            }
        }
    }
}
