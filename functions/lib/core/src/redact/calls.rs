//! Keeps the calls within a string visible when the rest of it is hidden as a possible secret. Otherwise a name
//! such as `password` would hide code from the reviewer.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Kind, Mark, ascii_regex, looks};

/// Matches a function call or command inside a string, as in `${run(x)}`, `{run(x)}` or a shell's `$(run x)`.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(r"[$#]?\{[a-zA-Z_][\w.]*\([\w., ]*\)\}|\$\([a-z]+ [\w ./:|$-]+\)")
});

/// Splits a guessed secret around calls in it such as `$(run x)`, so that they are not redacted. A mark that is
/// `certain`, or comes from a repository's own pattern, stays whole.
pub(super) fn leave_out(mark: Mark, text: &str) -> Vec<Mark> {
    if mark.certain || matches!(mark.kind, Kind::Extra(_)) {
        return vec![mark];
    }
    let parts = around(text, mark.range.clone()).into_iter().enumerate();
    parts.map(|(at, range)| Mark { range, continues: mark.continues || at > 0, ..mark }).collect()
}

/// The parts of a range of `text` that are outside embedded calls and commands such as `$(run x)`.
pub(super) fn around(text: &str, Range { start, end }: Range<usize>) -> Vec<Range<usize>> {
    let calls = CALL.find_iter(&text.as_bytes()[start..end]);
    let calls = calls.map(|call| start + call.start()..start + call.end());
    let calls = calls.filter(|call| looks::is_readable(&text[call.clone()]));
    let (mut parts, mut at) = (Vec::new(), start);
    for call in calls.chain(std::iter::once(end..end)) {
        if at < call.start {
            parts.push(at..call.start);
        }
        at = call.end;
    }
    parts
}
