//! How much context a repository wants.

use std::ops::RangeInclusive;

/// A repository's limits on context, which is the code from outside the diff that a prompt shows. The default depends
/// on the size of the diff.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Budget {
    pub(crate) preset: Option<Preset>,
    pub(crate) tokens: Option<usize>,
    pub(crate) chars: Option<usize>,
    /// The repository's limits, in characters, on single kinds of context in a prompt, such as callers or tests.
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

/// A kind of code from outside the diff, whose amount in a prompt a repository can limit separately.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Section {
    /// The whole functions or types that contain the changed lines. Despite the name, not the whole file.
    FullFile,
    /// The callers of the changed code.
    Usages,
    Tests,
}

impl Budget {
    pub(crate) const TOKENS: RangeInclusive<usize> = 256..=64_000;
    pub(crate) const CHARS: RangeInclusive<usize> = 1_024..=200_000;

    /// How many tokens of code from outside the diff a prompt may show, for a diff of `tokens` tokens. By default this
    /// grows more slowly than the diff, because a large diff contains more of the code that it uses.
    pub(crate) fn for_diff(&self, tokens: usize) -> usize {
        self.tokens.unwrap_or(match self.preset {
            None => (1_500 + tokens / 4).clamp(2_000, 8_000),
            Some(Preset::Tiny) => 1_024,
            Some(Preset::Medium) => 4_000,
            Some(Preset::Large) => 16_000,
        })
    }
}
