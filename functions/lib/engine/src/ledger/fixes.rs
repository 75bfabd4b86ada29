//! Decides whether the code confirms the model's statement that a finding is fixed, or that a fix was tried.

use std::collections::BTreeSet;

use nitless_core::text::without_whitespace;
use nitless_core::{Line, Side};

use super::Entry;
use crate::answer::Fix;
use crate::ground::{quote, quote_variants};
use crate::report::{Finding, excerpted};
use crate::scope::{Delta, Scope};

/// Checks the model's claim that an earlier finding is fixed, and returns a quoted line that confirms it, as its diff
/// marker and its text without white space. The line must be in the change, be newer than the finding, and do more than
/// rename something. `was` is the ledger's record before this round, and `now` has the current lines.
pub(super) fn fix_line(
    fix: &Fix,
    was: &Entry,
    now: &Finding,
    scope: &Scope,
    delta: &Delta<'_>,
) -> Option<String> {
    let file = scope.find(&fix.path)?;
    let excerpt = was.finding.excerpt.iter().flat_map(|excerpt| &excerpt.lines);
    let known: Vec<_> = excerpt.map(|line| without_whitespace(line)).collect();
    let original_lines: Vec<_> = was.original_lines.iter().map(String::as_str).collect();
    let mut renamed_words = renamed_words(&original_lines, now, scope, delta);
    let is_edited = renamed_words.is_empty()
        && without_whitespace(&original_lines.concat()) != without_whitespace(&now.code().concat());
    let own_file = scope.find(now.path.as_str());
    let is_own = |line: &Line| line.place.on(now.side).is_some_and(|number| now.covers(number));
    // Once a round has read the new name, it is like any other name.
    let is_unread = |at: usize| {
        scope.files[at].change.lines().any(|line| is_own(line) && delta.is_fresh(at, line.place))
    };
    if !own_file.is_some_and(is_unread) {
        renamed_words.clear();
    }
    let is_new = |side, line: &Line| {
        let is_known = side == was.finding.side && known.contains(&without_whitespace(&line.text));
        let is_fresh = delta.is_fresh(file, line.place);
        // Known lines that have moved can be a fix, as when a check comes to precede its use.
        let has_moved = is_fresh && delta.knows(file);
        let is_rewritten = is_edited && own_file == Some(file) && is_own(line);
        (is_fresh || (was.has_newer_revision && delta.needs_review(file, line.place)))
            && (!is_known || has_moved || is_rewritten)
            && !words(&line.text).any(|word| renamed_words.contains(word))
    };
    let longest_new_line = |lines: &[&Line], side| {
        let texts: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
        let spans = quote_variants(&fix.quote).flat_map(|quote| quote::occurrences(&quote, &texts));
        let quoted = spans.flat_map(|span| &lines[span.start.line..=span.end.line]);
        quoted
            .filter(|line| is_new(side, line))
            .map(|line| normalised_line(line))
            .max_by_key(String::len)
    };
    scope.files[file].change.hunks().iter().find_map(|hunk| {
        [Side::New, Side::Old].into_iter().find_map(|side| {
            let lines = hunk.lines.iter().filter(|line| line.place.on(side).is_some());
            longest_new_line(&lines.collect::<Vec<_>>(), side)
        })
    })
}

/// Whether the newest push has tried to fix a finding. Either it edited the finding's lines by more than a rename, or
/// the model's `statement` says why a new line fails to fix it. `was` is the ledger's record before this round, and
/// `now` has the current lines.
pub(super) fn is_attempt(
    statement: Option<&Fix>,
    was: &Entry,
    now: &Finding,
    scope: &Scope,
    delta: &Delta<'_>,
) -> bool {
    let before = was.finding.code();
    let is_edited = without_whitespace(&before.concat())
        != without_whitespace(&now.code().concat())
        && renamed_words(&before, now, scope, delta).is_empty();
    // A line that an earlier round has read belongs to an earlier attempt, even if somebody asked to read it again.
    let is_fresh = |fix: &Fix, text: String| {
        let Some(file) = scope.find(&fix.path) else { return false };
        let mut lines = scope.files[file].change.lines();
        lines.any(|line| delta.is_fresh(file, line.place) && normalised_line(line) == text)
    };
    is_edited
        || statement.filter(|fix| fix.reason.is_some()).is_some_and(|fix| {
            fix_line(fix, was, now, scope, delta).is_some_and(|text| is_fresh(fix, text))
        })
}

/// Whether the line that fixed a finding, as [`fix_line`] returned it, is still an added or deleted line.
pub(crate) fn is_fix_present(fix_line: &str, scope: &Scope) -> bool {
    let lines = scope.readable().flat_map(|(_, file)| file.lines());
    lines.filter(|line| line.place.is_changed()).any(|line| normalised_line(line) == fix_line)
}

fn normalised_line(line: &Line) -> String {
    format!("{}{}", line.place.marker(), without_whitespace(&excerpted(&line.text)))
}

/// The old and new names, if a finding's lines `was` were edited only by a rename throughout the file. Otherwise empty:
/// a name that is swapped on one line alone, such as `min` for `max`, may be a fix.
fn renamed_words<'a>(
    was: &[&'a str],
    now: &'a Finding,
    scope: &Scope,
    delta: &Delta<'_>,
) -> BTreeSet<&'a str> {
    let Some(file) = scope.find(now.path.as_str()) else { return BTreeSet::new() };
    let using = |name: &'a str| {
        scope.files[file].change.lines().filter(move |it| {
            it.place.on(Side::New).is_some() && words(&it.text).any(|it| it == name)
        })
    };
    let is_throughout = |(old, new): &(&'a str, &'a str)| {
        using(old).next().is_none()
            && using(new).filter(|it| delta.needs_review(file, it.place)).count() > 1
    };
    let renames = renames(was, &now.code()).filter(|it| it.iter().all(is_throughout));
    renames.into_iter().flatten().flat_map(<[_; 2]>::from).collect()
}

/// The (old, new) words that differ between the code `was` and `now`. Any word that does not start with a digit counts
/// as a name. `None` if anything but names and white space differs.
pub(super) fn renames<'a>(
    was: &[&'a str],
    now: &[&'a str],
) -> Option<BTreeSet<(&'a str, &'a str)>> {
    let signs = |code: &[&str]| without_whitespace(&code.concat().replace(is_in_word, ""));
    let all = |code: &[&'a str]| code.iter().flat_map(|line| words(line)).collect::<Vec<_>>();
    let (old, new) = (all(was), all(now));
    let is_name = |word: &str| !word.starts_with(|c: char| c.is_ascii_digit());
    let is_alike = old.len() == new.len() && signs(was) == signs(now);
    let pairs: BTreeSet<_> = old.into_iter().zip(new).filter(|(old, new)| old != new).collect();
    (is_alike && pairs.iter().all(|(old, new)| is_name(old) && is_name(new))).then_some(pairs)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}
