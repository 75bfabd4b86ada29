//! Shortens the long lines of a finding's excerpt.

use nitless_core::text::shorten;

/// The most characters that an excerpt keeps of a line.
const MAX_EXCERPT_WIDTH: usize = 500;

/// A line of code, shortened to the width at which it is stored with a finding.
pub(crate) fn excerpted(line: &str) -> String {
    shorten(line, MAX_EXCERPT_WIDTH)
}

/// Whether a line of an excerpt is only the start of its line in the file.
pub(crate) fn is_shortened(line: &str) -> bool {
    line.chars().count() > MAX_EXCERPT_WIDTH
}
