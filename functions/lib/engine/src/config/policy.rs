//! A repository's settings for when it is reviewed and what a review may do. The engine only parses them, for the bot.

use std::time::Duration;

use nitless_core::evidence::EvidenceConfig;
use nitless_core::{Glob, Globs};
use nitless_settings::{Value, choice};
use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

/// A repository's settings for when it is reviewed, and what a review may do. The operator's settings apply to whatever
/// is absent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// Which pull requests are reviewed without a request.
    pub triggers: Triggers,
    /// Whether a review may approve and block, only comments, or is not posted.
    pub event: Option<Mode>,
    /// How failing or pending CI affects a review that found nothing wrong.
    pub ci_gating: Option<CiGating>,
    /// The CI results that a review uses, and so waits for.
    pub evidence: EvidenceConfig,
}

/// A repository's settings for which pull requests are reviewed without a request. Each optional field replaces the
/// operator's setting of the same name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triggers {
    pub when: Option<Trigger>,
    pub min_interval: Option<Duration>,
    pub skip_drafts: Option<bool>,
    pub skip_forks: Option<bool>,
    pub ignored_authors: Option<Vec<String>>,
    pub required_labels: Option<Vec<String>>,
    pub excluded_labels: Option<Vec<String>>,
    pub base_branches: Option<Vec<Branches>>,
    pub ignored_base_branches: Option<Vec<Branches>>,
    /// A pull request whose title has one of these phrases is skipped. The operator has no such setting.
    pub ignored_titles: Vec<TitlePhrase>,
}

/// What starts a review that nobody asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trigger {
    /// Every new head commit starts a review.
    Push,
    /// Only the pull request's first head commit starts a review.
    Open,
    /// Only a request starts a review.
    Request,
}

/// How failing or pending CI affects a review that found nothing wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CiGating {
    /// The verdict waits for CI to pass.
    Strict,
    /// The verdict does not wait for CI, but the review warns if CI is failing or pending.
    Warn,
    /// CI is ignored.
    Off,
}

/// Whether the bot may approve and block pull requests, only comments on them, or posts nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// The bot can block a merge, and approve one.
    Verdict,
    /// The bot posts its findings, but never approves or blocks a pull request.
    Comment,
    /// The bot records the review and posts nothing.
    Shadow,
}

choice!(Mode);
choice!(Trigger);
choice!(CiGating);

/// A glob that must match the whole name of a branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Branches(String);

impl Branches {
    /// Whether this glob matches the whole branch name `branch`.
    pub fn include(&self, branch: &str) -> bool {
        self.compile().is_ok_and(|globs| globs.first_match(&branch.into()).is_some())
    }

    fn compile(&self) -> Result<Globs, nitless_core::globs::GlobError> {
        let root = if self.0.starts_with('!') { "" } else { "/" };
        Globs::of_files(&[Glob::new(&format!("{root}{}", self.0))?])
    }
}

impl Value for Branches {
    fn kind() -> String {
        "a glob in which only ** crosses a slash".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let branches = Self(text.to_owned());
        branches.compile().map(|_| branches).map_err(|error| format!("`{text}` {error}"))
    }
}

/// Plain text to look for in a pull request's title, such as `[skip review]`. It is not a glob or a regular expression,
/// because there those brackets would match almost every title.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TitlePhrase(String);

impl TitlePhrase {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `title` has this phrase, ignoring case. A part of a word does not count: `wip` is not in `swipe`.
    pub fn is_in(&self, title: &str) -> bool {
        let (phrase, title) = (self.0.to_lowercase(), title.to_lowercase());
        // Only ASCII letters and digits form words here, because some languages have no spaces between words.
        let is_word = |c: char| c.is_ascii_alphanumeric();
        let splits_word =
            |at: usize| title[..at].ends_with(is_word) && title[at..].starts_with(is_word);
        title
            .match_indices(&phrase)
            .any(|(at, _)| !splits_word(at) && !splits_word(at + phrase.len()))
    }
}

impl Value for TitlePhrase {
    fn kind() -> String {
        "plain text (without `*` or `^`)".into()
    }

    /// Refuses a text that looks like a glob or a regular expression, since it would silently match nothing.
    fn parse(text: &str) -> Result<Self, String> {
        if text.contains(['*', '^']) {
            Err(format!("`{text}` is not {}", Self::kind()))
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_phrase_matches_whole_words_in_any_case() {
        for (phrase, title, expected) in [
            ("[skip review]", "Bump the version [Skip Review]", true),
            ("[skip review]", "Fix the review of skips", false),
            ("wip", "WIP: add the fee", true),
            ("wip", "Swipe to wipe", false),
            ("wip", "Swipe left (wip)", true),
            ("chore:", "chore:bump", true),
            ("wip", "WIP対応", true),
            ("リリース", "v2のリリース準備", true),
            ("ÉBAUCHE", "İ ébauche", true),
            ("wip", "", false),
        ] {
            assert_eq!(TitlePhrase::parse(phrase).unwrap().is_in(title), expected, "{title}");
        }
    }
}
