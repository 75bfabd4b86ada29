//! How much context a repository wants.

use std::ops::RangeInclusive;

/// What a repository has set. The default follows the size of the diff.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Budget {
    pub(crate) preset: Option<Preset>,
    pub(crate) tokens: Option<usize>,
    pub(crate) chars: Option<usize>,
    /// The most characters of some sections.
    pub(crate) sections: Vec<(Section, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Preset {
    Tiny,
    Medium,
    Large,
}

nitless_settings::choice!(Preset);

/// A kind of context that can have a cap of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Section {
    /// The rest of the definitions that the change lies in.
    FullFile,
    /// Callers.
    Usages,
    Tests,
}

impl Budget {
    pub(crate) const TOKENS: RangeInclusive<usize> = 256..=64_000;
    pub(crate) const CHARS: RangeInclusive<usize> = 1_024..=200_000;

    /// The tokens of context for a diff of so many `tokens`. By default the context grows more slowly than
    /// the diff, since a large diff holds more of the code that it uses.
    pub(crate) fn for_diff(&self, tokens: usize) -> usize {
        self.tokens.unwrap_or(match self.preset {
            None => (1_500 + tokens / 3).clamp(2_000, 8_000),
            Some(Preset::Tiny) => 1_024,
            Some(Preset::Medium) => 4_000,
            Some(Preset::Large) => 16_000,
        })
    }
}
