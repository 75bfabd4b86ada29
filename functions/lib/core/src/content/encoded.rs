//! Puts a stub in place of each long run of encoded data in a line.
//!
//! A run is made only of characters with which no statement can be written, and the rest of the line
//! stays. So code that decodes or runs the data is always shown.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Format, MAX_LINE_BYTES, escape_invisible, regex};
use crate::RepoPath;

pub(super) const STUB_START: &str = "<DATA: ";

/// The shortest encoded data that a `<DATA: …>` note replaces. Shorter data is cheap to show, and may be a secret that
/// has to be reported.
const MIN_BYTES: usize = 1_000;
/// The longest base64 text that may be a private key, and so must not be replaced before the scan for secrets.
const MAX_KEY_BYTES: usize = 16_000;

static BASE64: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:[[:alnum:]+/_-]|\\/){64,}=*"));
static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?:-?(?:0x[[:xdigit:]]+|[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?)[, \[\]]+){8,}")
});
/// Matches the coordinates in the `d` attribute of an SVG path, also in SVG that is embedded in code.
static OUTLINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"\b(d=\\?["'])([0-9 .,+\-MmLlHhVvCcSsQqTtAaZzEe]+)"#));
static MAPPINGS: LazyLock<Regex> = LazyLock::new(|| regex(r#"("mappings": ?")([[:alnum:]+/,;]+)"#));
/// Matches a sequence of SVG tags that only draw. A tag with an event handler, a link or a function call does not
/// match.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?:</?(?:g|path|rect|circle|ellipse|line|polyline|polygon|stop|defs|mask|clipPath",
        r"|linearGradient|radialGradient|filter|fe[A-Z][[:alpha:]]+)",
        r#"(?: +(?:[a-np-z][[:alnum:]-]*|offset|opacity|operator)="(?:[[:word:] .,#%:;+-]"#,
        r#"|(?:url|rgba?|translate|rotate|scale|matrix|skew[XY])\([[:word:] .,#%+-]*\))*")*"#,
        r" */?> *)+",
    ))
});

/// Prepares the lines of one file or hunk for the model, before redaction: it shortens encoded data and escapes
/// invisible characters.
pub struct View {
    is_svg: bool,
    is_code: bool,
    /// Whether any line contains `PRIVATE KEY`. If so, base64 that may be the key is kept, so that the scan for secrets
    /// sees it.
    has_key: bool,
}

impl View {
    pub fn new<'l>(path: &RepoPath, mut lines: impl Iterator<Item = &'l str>) -> Self {
        Self {
            is_svg: path.file_name().to_ascii_lowercase().ends_with(".svg"),
            is_code: Format::of(path).is_code(),
            has_key: lines.any(|line| line.contains("PRIVATE KEY")),
        }
    }

    /// The line as the model sees it. Long encoded data, such as base64, becomes a short `<DATA: …>` note, and each
    /// invisible character that could hide something becomes an escape such as `<U+202E>`.
    pub fn show<'l>(&self, line: &'l str) -> Cow<'l, str> {
        if line.len() < MIN_BYTES {
            return escape_invisible(line);
        }
        let shown =
            if self.is_svg { stub(line, &SHAPES, "shapes", |_, _| true) } else { line.into() };
        let shown = stub(&shown, &OUTLINE, "coordinates", |_, _| true);
        let shown = stub(&shown, &MAPPINGS, "a source map", |_, _| true);
        // People do edit a list of numbers, so it is shown while it fits a line.
        let shown = stub(&shown, &NUMBERS, "numbers", |_, run| run.len() > MAX_LINE_BYTES);
        let shown =
            stub(&shown, &BASE64, "base64 or hex", |before, run| self.is_base64(before, run));
        let shown = escape_invisible(&shown);
        if shown == line { line.into() } else { shown.into_owned().into() }
    }

    fn is_base64(&self, before: &str, run: &str) -> bool {
        // Only two of base64's 64 digits are punctuation. A run with much more of it is a sum or a path.
        let has_little_punctuation = run.matches(['+', '/', '_', '-']).count() * 8 <= run.len();
        // Outside a string, punctuation in code is an operator.
        let starts_string = before.ends_with(['"', '\'', '`']) && !run.starts_with(['+', '-']);
        let is_in_data = !self.is_code || starts_string || before.ends_with("base64,");
        has_little_punctuation && is_in_data && !(self.has_key && run.len() <= MAX_KEY_BYTES)
    }
}

/// Replaces each long match of `runs` (only its second group, if it has one) with `<DATA: N characters of {what}>`. A
/// match is replaced only if `is_data(text before the match, match)` is true.
fn stub(line: &str, runs: &Regex, what: &str, is_data: impl Fn(&str, &str) -> bool) -> String {
    let replace = |found: &Captures<'_>| {
        let (whole, run) = (found.get_match(), found.get(2).unwrap_or(found.get_match()));
        if run.len() >= MIN_BYTES && is_data(&line[..run.start()], run.as_str()) {
            let lead = &line[whole.start()..run.start()];
            format!("{lead}{STUB_START}{} characters of {what}>", run.len())
        } else {
            whole.as_str().to_owned()
        }
    };
    runs.replace_all(line, replace).into_owned()
}
