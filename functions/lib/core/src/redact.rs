//! Takes secrets out of text before it leaves the process.
//!
//! Each detector reads the whole text once and marks where secrets are. This module resolves overlaps between
//! the marks and writes the placeholders.

mod armor;
mod blocks;
mod calls;
mod candidate;
mod category;
mod configuration;
mod encoded;
mod entries;
mod entropy;
mod escaped;
mod extra_patterns;
mod kubernetes;
mod literals;
mod long_words;
mod looks;
mod names;
mod nearby;
mod prefixes;
mod randomness;
mod roles;
mod scanner;
mod shapes;
mod syntax;
mod tables;
#[cfg(test)]
mod tests;
mod urls;
mod value_files;
mod words;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

pub use self::category::Category;
pub use self::entropy::Entropy;
pub use self::extra_patterns::{ExtraPattern, PatternError};
use self::long_words::LongWords;
pub use self::syntax::Syntax;
pub use self::tables::SEPARATORS;
use crate::RepoPath;
use crate::journal::Key;

/// How many times at most a text is searched for secrets. Redacting one secret can uncover another that touched it,
/// so text that changed is searched again.
const MAX_PASSES: usize = 4;

/// How many hexadecimal digits a secret's [`Hit::fingerprint`] has: far too few to work out the secret from.
pub const FINGERPRINT_DIGITS: usize = 6;
/// How many hexadecimal digits [`Hit::fingerprint`] has for a generated password in a URL. One wrong guess in 256 gives
/// the same digits, so they cannot confirm a guess.
const PASSWORD_FINGERPRINT_DIGITS: usize = 2;

/// The length of the shortest access token in a known format, such as GitHub's.
const MIN_TOKEN_BYTES: usize = 20;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"<REDACTED:[\w.-]{1,40}>"));

/// Finds secrets and puts `<REDACTED:category>` in their place. The default has the built-in patterns only.
#[derive(Debug, Clone, Default)]
pub struct Redactor {
    /// The categories of secrets that are not redacted. Only those guessed from context or randomness can be switched
    /// off, and not those in a known format.
    pub switched_off: HashSet<Category>,
    pub extra_patterns: Vec<ExtraPattern>,
    /// Whole values that are never redacted, such as test fixtures.
    pub allowlist: HashSet<String>,
    pub entropy: Entropy,
}

/// A secret that was redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    /// The index, among the lines given to the redactor, of the secret's first line. A private key that spans many
    /// lines is one hit.
    pub index: usize,
    /// The index, among the lines given to the redactor, of the secret's last line.
    pub last_index: usize,
    /// The kind of secret, as a noun phrase without an article, such as `GitHub token`.
    pub label: String,
    /// Whether the secret has the shape of a known credential, and so is more than a guess. It is false for a shape
    /// that may be a test value or a chance match.
    pub certain: bool,
    /// A short hash that distinguishes the secret from others. Only a secret of a known shape has one, because
    /// those are random and long. A password could be guessed from its hash.
    pub fingerprint: Option<String>,
}

/// The result of redacting some lines: the lines that changed, and the secrets that were found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Redacted {
    /// The index and new text of each line that changed.
    pub lines: Vec<(usize, String)>,
    pub hits: Vec<Hit>,
}

/// A part of one line that has been found to be a secret, and is to be redacted.
#[derive(Debug, Clone)]
struct Mark {
    range: Range<usize>,
    kind: Kind,
    certain: bool,
    /// Whether this mark is a further part of the previous mark's secret, such as a private key's next line.
    continues: bool,
    /// A hash of the secret, if it has a known format and is `certain`. It stays the same when this mark is merged with
    /// an overlapping one that is not `certain`.
    shape_hash: Option<Key>,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    BuiltIn(Category),
    /// A match of one of the repository's own patterns for secrets, by its index in `Redactor::extra_patterns`.
    Extra(usize),
}

impl Mark {
    fn new(range: Range<usize>, category: Category, certain: bool) -> Self {
        Self { range, kind: Kind::BuiltIn(category), certain, continues: false, shape_hash: None }
    }
}

impl Redactor {
    /// Redacts any text. The number of lines stays the same.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.redact(text, Syntax::Unknown).0
    }

    /// Redacts the text of a file. `path` tells the file's syntax, such as configuration or a table, which helps to
    /// find secrets.
    pub fn file<'t>(&self, path: &RepoPath, text: &'t str) -> Cow<'t, str> {
        self.redact(text, Syntax::of(path)).0
    }

    /// Redacts consecutive lines of any text.
    pub fn lines(&self, lines: &[&str]) -> Redacted {
        self.redact_lines(lines, Syntax::Unknown)
    }

    /// Redacts consecutive lines of one version of a file.
    pub fn file_lines(&self, path: &RepoPath, lines: &[&str]) -> Redacted {
        self.redact_lines(lines, Syntax::of(path))
    }

    fn redact_lines(&self, lines: &[&str], syntax: Syntax) -> Redacted {
        let joined = lines.join("\n");
        let (text, hits) = self.redact(&joined, syntax);
        let changed = text.split('\n').zip(lines).enumerate().filter(|(_, (new, old))| new != *old);
        Redacted { lines: changed.map(|(index, (new, _))| (index, new.into())).collect(), hits }
    }

    /// Whether text contains `<REDACTED:`, or the text that replaces the secrets of one of the repository's own
    /// patterns.
    pub fn has_placeholder(&self, text: &str) -> bool {
        text.contains("<REDACTED:")
            || self.extra_patterns.iter().any(|pattern| text.contains(&pattern.placeholder))
    }

    fn redact<'t>(&self, text: &'t str, syntax: Syntax) -> (Cow<'t, str>, Vec<Hit>) {
        let mut text = Cow::Borrowed(text);
        let mut hits = Vec::new();
        for _ in 0..MAX_PASSES {
            let marks = self.marks(&text, syntax);
            if marks.is_empty() {
                break;
            }
            text = self.replace(&text, &marks, &mut hits).into();
        }
        hits.sort_by_key(|hit| hit.index);
        (text, hits)
    }

    /// Finds the secrets in `text`. Returns their ranges in order, without overlaps.
    fn marks(&self, text: &str, syntax: Syntax) -> Vec<Mark> {
        let armor = armor::scan(text);
        let keys: Vec<_> = armor.private.iter().map(|mark| mark.range.clone()).collect();
        let words = LongWords::of(text, MIN_TOKEN_BYTES);
        let tokens = words.search(shapes::find).chain(words.search(prefixes::find));
        let tokens = tokens.map(|mark| encoded::uncertain_if_in_data(mark, text));
        let known = armor.private.into_iter().chain(tokens).chain(urls::find(text));
        let known = known.map(|mark| Mark {
            shape_hash: mark.certain.then(|| Key::of([&text[mark.range.clone()]])),
            ..mark
        });
        let known: Vec<_> = known.collect();

        let extras = self.extra_patterns.iter().enumerate().flat_map(|(index, pattern)| {
            let mark = move |range| Mark {
                range,
                kind: Kind::Extra(index),
                certain: false,
                continues: false,
                shape_hash: None,
            };
            pattern.find(text).into_iter().map(mark)
        });
        let placeholders = LazyCell::new(|| self.placeholders(text));
        let in_placeholder =
            |range: &Range<usize>| placeholders.iter().any(|places| overlaps(places, range));
        let nearby::Found { marks: near_names, mut whole_values } =
            nearby::find(text, syntax, in_placeholder);
        if matches!(syntax, Syntax::Table | Syntax::Values(_)) {
            whole_values.extend(tables::find(text));
        }
        if let Syntax::Values(role) = syntax {
            whole_values.extend(value_files::find(text, role));
        }
        // A secret of a known shape keeps its own range, because the allowlist matches that exact text.
        let shaped: Vec<_> = merge(known.iter().cloned()).into_iter().map(|it| it.range).collect();
        let whole_values = whole_values.into_iter().filter(|range| !overlaps(&shaped, range));
        let inferred = words
            .search(shapes::find_bearers)
            .chain(near_names)
            .chain(whole_values.map(|range| Mark::new(range, Category::EnvAssignment, false)))
            .chain(self.entropy.find(text))
            .filter(|mark| !overlaps(&armor.public, &mark.range) && !overlaps(&keys, &mark.range));
        let guesses = extras
            .chain(inferred)
            .filter(
                |mark| !matches!(mark.kind, Kind::BuiltIn(it) if self.switched_off.contains(&it)),
            )
            .filter(|mark| !in_placeholder(&mark.range));

        // Marks are merged first, so that a fixture is exempt only where it is the whole secret,
        // and so that a guess at part of a fixture is exempt with it.
        let mut marks = merge(known.into_iter().chain(guesses));
        marks.retain(|mark| !self.allowlist.contains(&text[mark.range.clone()]));
        marks.into_iter().flat_map(|mark| calls::leave_out(mark, text)).collect()
    }

    fn replace(&self, text: &str, marks: &[Mark], hits: &mut Vec<Hit>) -> String {
        let mut redacted = String::with_capacity(text.len());
        let (mut copied, mut index) = (0, 0);
        for mark in marks {
            let (placeholder, label) = self.describe(mark.kind);
            let kept = &text[copied..mark.range.start];
            index += kept.matches('\n').count();
            redacted.push_str(kept);
            redacted.push_str(&placeholder);
            copied = mark.range.end;
            let fingerprint = |earlier: &str| {
                let is_password = matches!(mark.kind, Kind::BuiltIn(Category::DatabaseUrl));
                let digits =
                    if is_password { PASSWORD_FINGERPRINT_DIGITS } else { FINGERPRINT_DIGITS };
                Some(Key::of([earlier, &mark.shape_hash?.to_string()]).short(digits))
            };
            match hits.last_mut() {
                Some(hit) if mark.continues && hit.label == label => {
                    hit.last_index = index;
                    hit.fingerprint = hit.fingerprint.as_deref().and_then(fingerprint);
                }
                _ => {
                    let (certain, fingerprint) = (mark.certain, fingerprint(""));
                    hits.push(Hit { index, last_index: index, label, certain, fingerprint });
                }
            }
        }
        redacted + &text[copied..]
    }

    /// For a kind of secret, the placeholder that replaces it in text, and the words that name it in a finding.
    fn describe(&self, kind: Kind) -> (String, String) {
        match kind {
            Kind::BuiltIn(category) => (placeholder(category.into()), category.label().into()),
            Kind::Extra(index) => {
                let ExtraPattern { id, placeholder, .. } = &self.extra_patterns[index];
                (placeholder.clone(), format!("match for the repository's pattern {id}"))
            }
        }
    }

    /// The byte ranges of the placeholders that `text` already has: one sorted list for each of the repository's own
    /// patterns for secrets, and then one for `<REDACTED:…>`.
    fn placeholders(&self, text: &str) -> Vec<Vec<Range<usize>>> {
        let standard = PLACEHOLDER.find_iter(text.as_bytes()).map(|found| found.range()).collect();
        let custom = self.extra_patterns.iter().map(|pattern| {
            text.match_indices(&pattern.placeholder).map(|(at, it)| at..at + it.len()).collect()
        });
        custom.chain([standard]).collect()
    }
}

/// Joins the ranges marked as secret that overlap. A joined mark takes its kind from a mark that is `certain`, or else
/// from the first in `marks`.
fn merge(marks: impl Iterator<Item = Mark>) -> Vec<Mark> {
    let mut ranked: Vec<_> = marks.enumerate().collect();
    ranked.sort_by_key(|(_, mark)| mark.range.start);
    let mut merged: Vec<(usize, Mark)> = Vec::new();
    for (rank, mark) in ranked {
        match merged.last_mut() {
            Some((best, last)) if mark.range.start < last.range.end => {
                let range = last.range.start..last.range.end.max(mark.range.end);
                if (!mark.certain, rank) < (!last.certain, *best) {
                    (*best, *last) = (rank, mark);
                }
                last.range = range;
            }
            _ => merged.push((rank, mark)),
        }
    }
    merged.into_iter().map(|(_, mark)| mark).collect()
}

fn placeholder(name: &str) -> String {
    format!("<REDACTED:{name}>")
}

/// Whether `range` overlaps any of the ranges in `ordered`, which must be sorted and not overlap each other.
fn overlaps(ordered: &[Range<usize>], range: &Range<usize>) -> bool {
    let next = ordered.partition_point(|other| other.end <= range.start);
    ordered.get(next).is_some_and(|other| other.start < range.end)
}

/// Up to `length` bytes of `text` before `end`, in whole characters.
fn window_before(text: &str, end: usize, length: usize) -> &str {
    &text[text.ceil_char_boundary(end.saturating_sub(length))..end]
}

/// Compiles a built-in pattern for secrets, with Unicode off, which builds many times faster. A match must start and
/// end at ASCII characters, so that its range can slice a `str`.
fn ascii_regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a built-in pattern is valid")
}
