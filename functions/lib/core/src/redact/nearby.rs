//! Finds the literals near a name that says they are secret.
//!
//! There is one rule for all languages. [`names`] finds the names. A [`Scanner`] reads the text around each,
//! and gives each literal's [`Proximity`] to the name. The more distant a [`Candidate`] is, the more it must
//! look like a secret by itself.

use std::ops::Range;

use super::candidate::{Candidate, Proximity};
use super::literals::{self, QUOTES};
use super::names::{self, Name};
use super::roles::Role;
use super::scanner::{ENTRY_WORDS, Scanner};
use super::syntax::Syntax;
use super::{Mark, blocks, configuration, escaped, looks, overlaps, window_before};

/// How far after a name such as `DB_PASSWORD`, or after its last secret, a secret may start.
const REACH_BYTES: usize = 400;
/// How many bytes after its name a secret may start in minified code, or if the name is a weak sign of a secret, such
/// as `key` ([`Role::Key`]). It replaces [`REACH_BYTES`] in those cases.
const SHORT_REACH_BYTES: usize = 24;
/// How far before a name such as `DB_PASSWORD` its secret may start.
const BACKWARD_REACH_BYTES: usize = 120;
/// The search for secrets after a name such as `password` stops at the next name that suggests a secret. It may first
/// pass up to this many names that suggest one less strongly (a lower [`Role`]).
const MAX_NAMES_PASSED: usize = 8;

/// The secrets that were found through names such as `DB_PASSWORD`.
pub(super) struct Found {
    /// The secret literals that were found near a name such as `DB_PASSWORD`.
    pub(super) marks: Vec<Mark>,
    /// The secret values under a heading such as `passwords:`, and the passwords that are set in a configuration file.
    pub(super) whole_values: Vec<Range<usize>>,
}

/// Finds the secrets near each name such as `DB_PASSWORD`. A name is skipped if `in_placeholder` says that its range is
/// inside a `<REDACTED:…>` placeholder.
pub(super) fn find(
    text: &str,
    syntax: Syntax,
    in_placeholder: impl Fn(&Range<usize>) -> bool,
) -> Found {
    let mut found = find_as_written(text, syntax, &in_placeholder);
    for decoded in escaped::decode(text) {
        let Found { marks, whole_values } =
            find_as_written(&decoded.text, Syntax::Unknown, |range| {
                in_placeholder(&decoded.original(range))
            });
        found.marks.extend(
            marks.into_iter().map(|mark| Mark { range: decoded.original(&mark.range), ..mark }),
        );
        found.whole_values.extend(whole_values.iter().map(|range| decoded.original(range)));
    }
    found
}

fn find_as_written(
    text: &str,
    syntax: Syntax,
    in_placeholder: impl Fn(&Range<usize>) -> bool,
) -> Found {
    let mut names = names::find(text);
    names.retain(|name| !in_placeholder(&name.range));
    let mut whole_values = blocks::find(text, &names, syntax);
    if syntax == Syntax::Configuration {
        whole_values.extend(names.iter().filter_map(|name| configuration::secret_of(text, name)));
    }
    Found { marks: near_names(text, &names), whole_values }
}

fn near_names(text: &str, names: &[Name<'_>]) -> Vec<Mark> {
    let (mut marks, mut hidden) = (Vec::new(), Vec::<Range<usize>>::new());
    for (index, name) in names.iter().enumerate() {
        if overlaps(&hidden, &name.range) {
            continue;
        }
        // The search stops at a later name that is at least as strong, so that no text is read many times.
        let later = &names[index + 1..];
        let next = later.iter().take(MAX_NAMES_PASSED).find(|next| next.role >= name.role);
        let limit = next.or(later.get(MAX_NAMES_PASSED)).map_or(text.len(), |it| it.range.start);
        let is_minified = is_minified(text, name.range.start);
        let before = if is_minified { None } else { secret_before(text, name) };
        for range in before.into_iter().chain(secrets_after(text, name, limit, is_minified)) {
            match hidden.last_mut() {
                Some(last) if range.start < last.end => last.end = last.end.max(range.end),
                _ => hidden.push(range.clone()),
            }
            marks.push(Mark::new(range, name.category(), false));
        }
    }
    marks
}

/// The ranges of the secrets that follow a name such as `DB_PASSWORD`, and start at or before offset `limit`. In
/// minified code (`is_minified`), only quoted values close to the name count.
fn secrets_after(
    text: &str,
    name: &Name<'_>,
    limit: usize,
    is_minified: bool,
) -> Vec<Range<usize>> {
    let is_short = is_minified || name.role == Role::Key;
    let reach = if is_short { SHORT_REACH_BYTES } else { REACH_BYTES };
    let mut scanner = Scanner::after(text, name);
    let mut secrets = Vec::new();
    let mut from = name.range.end;
    while let Some(candidate) = scanner.next_candidate(limit.min(from + reach)) {
        if is_minified && !candidate.literal.quoted {
            continue;
        }
        if let Some(literal) = candidate.into_secret() {
            // A list or a table may hold many secrets, so the reach starts again at each.
            let range = literals::whole(text, literal.range);
            from = if literal.quoted { literal.end.max(range.end) } else { range.end };
            scanner.resume(from);
            secrets.push(range);
        }
    }
    secrets
}

/// The range of a secret that comes before its name, as in `"…" == password` and `value="…" key="Password"`.
fn secret_before(text: &str, name: &Name<'_>) -> Option<Range<usize>> {
    let window = window_before(text, name.range.start, BACKWARD_REACH_BYTES);
    let two_lines = &window[window.rmatch_indices('\n').nth(1).map_or(0, |(at, _)| at + 1)..];
    let line = two_lines.rsplit('\n').next()?;
    if name.text.ends_with("stdin")
        && let Some(piped) = piped_word(line)
    {
        let start = name.range.start - line.len();
        return Some(start + piped.start..start + piped.end);
    }
    let has_string = line.trim_end_matches(QUOTES).contains(QUOTES);
    let has_value = || two_lines.contains("value") || two_lines.contains("Value");
    if name.role < Role::Credential || !has_string && !has_value() {
        return None;
    }

    let belongs_to_name = |Candidate { literal, proximity, .. }: &Candidate<'_>| {
        let Some(between) = text.get(literal.end..name.range.start) else { return false };
        let in_same_entry = ENTRY_WORDS.has_part_of(between) && !between.contains(['<', '{', '-']);
        let is_commented = between.contains(" # ") || between.contains(" // ");
        let is_beside = literal.quoted && !between.contains('\n');
        *proximity == Proximity::Assigned && in_same_entry
            || is_beside && (*proximity >= Proximity::Near || is_commented)
    };
    let mut scanner = Scanner::before(text, name, name.range.start - two_lines.len());
    let last = std::iter::from_fn(|| scanner.next_candidate(name.range.start))
        .filter(|it| it.literal.range.len() >= literals::MIN_BYTES && belongs_to_name(it))
        .last()?;
    let proximity =
        if last.proximity == Proximity::Assigned { Proximity::Beside } else { Proximity::Near };
    Some(Candidate { proximity, ..last }.into_secret()?.range)
}

/// The range of the unquoted password in a line such as `echo hunter22 | login --password-stdin`. `None` if there is no
/// such word, or if it is too short, a variable or an example.
fn piped_word(line: &str) -> Option<Range<usize>> {
    let command = &line[..line.rfind(" |")?];
    let (echo, word) = command.rsplit_once(' ')?;
    let is_literal = word.len() >= literals::MIN_BYTES
        && !word.starts_with(QUOTES)
        && !echo.rsplit("echo").next()?.contains(QUOTES)
        && !looks::like_a_template(word)
        && !looks::like_an_example(word);
    (is_literal && echo.contains("echo")).then_some(echo.len() + 1..command.len())
}

/// Whether the text around `at` is minified code. Secrets are guessed more strictly there, since short names look
/// random and unrelated code is near.
fn is_minified(text: &str, at: usize) -> bool {
    const SAMPLE_BYTES: usize = 200;
    let around = at.saturating_sub(SAMPLE_BYTES)..text.len().min(at + SAMPLE_BYTES);
    let around = &text.as_bytes()[around];
    let count = |class: fn(u8) -> bool| around.iter().filter(|it| class(**it)).count();
    around.len() > SAMPLE_BYTES
        && around.iter().filter(|it| **it == b'\n').nth(1).is_none()
        && count(|it| it <= b' ') * 14 < around.len()
        && count(|it| matches!(it, b'(' | b')' | b'{' | b'}' | b',')) * 25 > around.len()
        && count(|it| it == b'(') > 1
}
