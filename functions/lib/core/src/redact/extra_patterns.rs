//! Patterns for a repository's own kinds of secret.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use super::placeholder;

const MAX_PATTERN_BYTES: usize = 1000;
const MAX_COMPILED_BYTES: usize = 4 << 20;
const MAX_ID_CHARS: usize = 40;

/// After a repository's pattern for secrets has matched this often in one line, its next match redacts the rest of the
/// line. This limits the time, since each match starts a new search that may read to the end of the line.
const MAX_MATCHES_IN_A_LINE: usize = 100;

/// A sample of code with no secret. A repository's pattern for secrets is refused if it matches this, since it would
/// hide the code under review.
const ORDINARY_CODE: &str =
    "    if (count > 0) { return total_price(items, \"EUR\") / count; } // Average";

/// A repository's own regular expression for secrets. Its group named `secret` is redacted, or else the whole match.
#[derive(Debug, Clone)]
pub struct ExtraPattern {
    pub(super) id: String,
    pub(super) placeholder: String,
    regex: Regex,
}

/// Why a repository's pattern for secrets is refused. Each message is a phrase to put after the pattern's name in a
/// sentence.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    /// The pattern for secrets is too long or does not compile, so the secrets that it was meant to hide cannot be
    /// found.
    #[error("is not a usable regular expression ({0})")]
    Invalid(String),
    #[error("is empty")]
    Empty,
    #[error("matches ordinary code, which it would hide from the review")]
    TooBroad,
}

impl ExtraPattern {
    pub fn new(id: &str, pattern: &str) -> Result<Self, PatternError> {
        if pattern.is_empty() {
            return Err(PatternError::Empty);
        }
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(PatternError::Invalid(format!("longer than {MAX_PATTERN_BYTES} bytes")));
        }
        let regex = RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build();
        let regex = regex.map_err(|error| {
            // The lines before the last quote the pattern, which may contain a secret.
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default();
            PatternError::Invalid(cause.trim_start_matches("error: ").trim_end_matches('.').into())
        })?;
        let sanitise =
            |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' };
        let id: String = id.chars().take(MAX_ID_CHARS).map(sanitise).collect();
        let pattern = Self { placeholder: placeholder(&id), id, regex };
        if pattern.find(ORDINARY_CODE).is_empty() {
            Ok(pattern)
        } else {
            Err(PatternError::TooBroad)
        }
    }

    /// Sets the text that replaces this pattern's secrets, and returns whether it was accepted. It must have 3 to 100
    /// bytes and no control characters, and must not be part of a built-in sample of ordinary code.
    pub fn replace_with(&mut self, replacement: &str) -> bool {
        let fits = (3..=100).contains(&replacement.trim().len())
            && !replacement.contains(char::is_control)
            && !ORDINARY_CODE.contains(replacement);
        if fits {
            self.placeholder = replacement.into();
        }
        fits
    }

    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let (mut ranges, mut offset) = (Vec::new(), 0);
        for whole_line in text.split_inclusive('\n') {
            let line = whole_line.trim_end_matches(['\r', '\n']);
            let secrets = self.regex.captures_iter(line).filter_map(|groups| {
                groups.name("secret").or(groups.get(0)).filter(|found| !found.is_empty())
            });
            for (count, secret) in secrets.take(MAX_MATCHES_IN_A_LINE + 1).enumerate() {
                let end = if count < MAX_MATCHES_IN_A_LINE { secret.end() } else { line.len() };
                ranges.push(offset + secret.start()..offset + end);
            }
            offset += whole_line.len();
        }
        ranges
    }
}
