//! Takes the secrets out of a file's hunks. The name that marks a value as secret may lie outside them.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use nitless_core::content::Format;
use nitless_core::redact::{Hit, Redactor, SEPARATORS, Syntax};
use nitless_core::{Hunk, Place, RepoPath, Side};

/// The lengths at which a hunk's heading may have been cut. Git keeps 80 bytes, less any half of a character, and the
/// command `diff -p` keeps 40.
const MAYBE_CUT_HEADING_BYTES: [RangeInclusive<usize>; 2] = [37..=40, 77..=80];
/// For redaction: how many lines above a hunk are searched for a name, such as `password`, that marks a value in the
/// hunk as secret.
const ABOVE: usize = 8;
/// For redaction: how many lines below a hunk are searched for a name that marks a value in the hunk as secret.
const BELOW: usize = 1;

/// Whether finding the secrets in a hunk needs the rest of its file, because a name outside the hunk, such as
/// `password:`, could mark a value in it as secret. In a data file, that name may be any distance away. In code this is
/// rare, so few code files have to be read.
pub(super) fn depends_on_surroundings(hunk: &Hunk, path: &RepoPath, redactor: &Redactor) -> bool {
    let texts: Vec<_> = hunk.lines.iter().map(|line| line.text.as_str()).collect();
    let starts_file = hunk.lines.first().is_none_or(|line| line.place.number() == 1);
    match Syntax::of(path) {
        Syntax::Configuration | Syntax::Json | Syntax::Values(_) => return true,
        Syntax::Table if !starts_file && texts.iter().any(|it| it.contains(SEPARATORS)) => {
            return true;
        }
        Syntax::Table | Syntax::Translation | Syntax::Unknown => {}
    }
    let (first, last) =
        (&texts[..texts.len().min(ABOVE)], &texts[texts.len().saturating_sub(BELOW)..]);
    let count = |lines: &[&[&str]]| redactor.lines(&lines.concat()).hits.len();
    let has_secret_under = |name| count(&[&[name], first]) > count(&[first]);
    let may_be_in_list = first.iter().any(|line| line.trim_start().starts_with(['"', '\'']));
    let has_default =
        texts.iter().any(|it| it.trim_start().starts_with("default") && it.contains('"'));
    !starts_file
        && (has_default
            || has_secret_under("password:")
            || may_be_in_list && has_secret_under("passwords = ["))
        || count(&[last, &["name: password"]]) > count(&[last])
}

/// Redacts a file's hunks in place, and returns the secrets on added lines, with their line numbers. `file` is the
/// whole file after the change. If it is `None`, a hunk's heading is used as the text above the hunk.
pub(super) fn redact(
    hunks: &mut [Hunk],
    path: &RepoPath,
    file: Option<&[&str]>,
    redactor: &Redactor,
) -> Vec<(u32, Hit)> {
    for hunk in hunks.iter_mut() {
        // Git may cut a long heading inside a secret, and half of a secret cannot be recognised.
        if MAYBE_CUT_HEADING_BYTES.iter().any(|range| range.contains(&hunk.heading.len())) {
            hunk.heading.truncate(hunk.heading.rfind(' ').unwrap_or(0));
        }
        if let Cow::Owned(heading) = redactor.file(path, &hunk.heading) {
            hunk.heading = heading;
        }
    }
    // Most of a notebook is output, so only the lines near a hunk are read.
    if let Some(file) = file
        && Format::of(path) != Format::Notebook
    {
        return redact_between(hunks, &gaps(hunks, file), path, redactor);
    }
    let secrets = hunks.chunks_mut(1).flat_map(|hunk| {
        let heading = hunk[0].heading.clone();
        let heading = [heading.as_str()];
        let around = file.map_or([&heading[..], &[]], |file| surroundings(&hunk[0], file));
        redact_between(hunk, &around, path, redactor)
    });
    secrets.collect()
}

/// Redacts a file's hunks as one text, and returns the secrets on added lines, with their line numbers. `gaps` has the
/// unchanged lines before each hunk, and after the last. The old and new versions are scanned separately, since only
/// then is a multi-line private key in one piece.
fn redact_between(
    hunks: &mut [Hunk],
    gaps: &[&[&str]],
    path: &RepoPath,
    redactor: &Redactor,
) -> Vec<(u32, Hit)> {
    let (mut added, mut new_texts, mut with_secrets) = (Vec::new(), Vec::new(), Vec::new());
    for side in [Side::Old, Side::New] {
        // The text of each line, and its hunk and its index there if it is in one.
        let (mut texts, mut places) = (Vec::new(), Vec::new());
        for (number, gap) in gaps.iter().enumerate() {
            texts.extend_from_slice(gap);
            places.resize(texts.len(), None);
            let lines =
                hunks.get(number).into_iter().flat_map(|hunk| hunk.lines.iter().enumerate());
            for (at, line) in lines.filter(|(_, line)| line.place.on(side).is_some()) {
                texts.push(line.text.as_str());
                places.push(Some((number, at)));
            }
        }
        let redacted = redactor.file_lines(path, &texts);
        for hit in redacted.hits {
            if let Some((hunk, at)) = places[hit.index]
                && let Place::Added(number) = hunks[hunk].lines[at].place
            {
                added.push((number, hit));
            }
        }
        for (index, text) in redacted.lines {
            with_secrets.push(texts[index].to_owned());
            new_texts.extend(places[index].map(|place| (place, text)));
        }
    }
    for ((hunk, at), text) in new_texts {
        hunks[hunk].lines[at].text = text;
    }
    // A heading is the start of an earlier line, such as a row of a table. Alone, it may show no secret.
    with_secrets.sort_unstable();
    for Hunk { heading, .. } in hunks {
        let next = with_secrets.partition_point(|line| line < heading);
        if with_secrets.get(next).is_some_and(|line| line.starts_with(heading.as_str())) {
            heading.clear();
        }
    }
    added
}

/// The lines of a file before each of its hunks, and after the last.
fn gaps<'f>(hunks: &[Hunk], file: &'f [&'f str]) -> Vec<&'f [&'f str]> {
    let (mut gaps, mut at, mut old_at) = (Vec::new(), 0, 0);
    for hunk in hunks {
        let (old, new) = (span(hunk, Side::Old), span(hunk, Side::New));
        // A hunk that only deletes has no line in the file. The gap before it is the same in both versions.
        let new = new.unwrap_or_else(|| {
            let start = at + old.as_ref().map_or(0, |old| old.start.saturating_sub(old_at));
            start..start
        });
        let start = new.start.clamp(at, file.len());
        gaps.push(&file[at..start]);
        old_at = old.map_or(old_at + start - at, |old| old.end);
        at = new.end.clamp(start, file.len());
    }
    gaps.push(&file[at..]);
    gaps
}

/// The lines of a file just above a hunk and just below it.
fn surroundings<'f>(hunk: &Hunk, file: &'f [&'f str]) -> [&'f [&'f str]; 2] {
    let lines = span(hunk, Side::New).unwrap_or(0..0);
    let (start, end) = (lines.start.min(file.len()), lines.end.min(file.len()));
    [&file[start.saturating_sub(ABOVE)..start], &file[end..file.len().min(end + BELOW)]]
}

/// The range of lines, counted from 0, that a hunk covers in the old or new file. `None` if it has no line there.
fn span(hunk: &Hunk, side: Side) -> Option<Range<usize>> {
    let numbers = || hunk.lines.iter().filter_map(|line| line.place.on(side));
    Some((numbers().next()? as usize).saturating_sub(1)..numbers().next_back()? as usize)
}
