//! Takes secrets out of text before it leaves the process.

use std::borrow::Cow;

/// Finds secrets and puts `<REDACTED:category>` in their place. The default has the built-in
/// patterns only.
#[derive(Debug, Clone, Default)]
pub struct Redactor {}

/// A secret that was taken out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    /// The index of the line where it starts. A key over many lines is one hit.
    pub index: usize,
    /// What it is, to follow the article in "a …": `GitHub token`.
    pub label: String,
    /// Whether it has the shape of a known credential, and so is no mere guess.
    pub certain: bool,
}

/// Lines with their secrets taken out.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Redacted {
    /// The index and new text of each line that changed.
    pub lines: Vec<(usize, String)>,
    /// The secrets.
    pub hits: Vec<Hit>,
}

impl Redactor {
    /// Redacts any text. The number of lines stays the same.
    pub fn text<'t>(&self, _text: &'t str) -> Cow<'t, str> {
        todo!()
    }

    /// Redacts consecutive lines of one version of a file.
    pub fn lines(&self, _lines: &[&str]) -> Redacted {
        todo!()
    }

    /// Whether text holds something that this redactor put in place of a secret.
    pub fn has_placeholder(&self, _text: &str) -> bool {
        todo!()
    }
}
