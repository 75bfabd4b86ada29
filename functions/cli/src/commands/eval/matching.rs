//! Matches findings with labels, one to one.

use nitless_core::{Change, Line, RepoPath, change};
use nitless_engine::Finding;

use super::cases::{Label, Side};

/// How many lines away from a known defect or wrong comment a finding may be, and still match it.
pub(super) const MARGIN: u32 = 3;

/// The index pairs (label, finding) that are within [`MARGIN`] lines of each other. A label is a known defect or wrong
/// comment. A finding that is not grounded has no lines, so only the judge model can match it.
pub(super) fn by_place(
    labels: &[&Label],
    findings: &[Finding],
    change: &Change,
) -> Vec<(usize, usize)> {
    let is_near = |(first, last): (u32, u32), line: u32, end: u32| {
        first <= end.max(line).saturating_add(MARGIN)
            && last >= end.min(line).saturating_sub(MARGIN)
    };
    let is_at = |label: &Label, finding: &Finding| {
        let side = if label.side == Side::Left { change::Side::Old } else { change::Side::New };
        let is_on = |path: &RepoPath, line, end: Option<u32>| {
            finding.path == *path
                && lines_on(side, finding, change)
                    .is_some_and(|lines| is_near(lines, line, end.unwrap_or(line)))
        };
        finding.grounded
            && (is_on(&label.path, label.line, label.end_line)
                || label.other_sites.iter().any(|it| is_on(&it.path, it.line, it.end_line)))
    };
    let pairs = (0..labels.len()).flat_map(|label| (0..findings.len()).map(move |it| (label, it)));
    pairs
        .filter(|(label, finding)| {
            findings[*finding].at_each_place().any(|it| is_at(labels[*label], &it))
        })
        .collect()
}

/// A finding's first and last line number on `side` (old or new) of the diff. For a finding on the other side, both are
/// the nearest line of its hunk that exists on `side`.
fn lines_on(side: change::Side, finding: &Finding, change: &Change) -> Option<(u32, u32)> {
    if side == finding.side {
        return Some((finding.start_line, finding.line));
    }
    let file = change.files.iter().find(|file| file.path == finding.path)?;
    file.hunks().iter().find_map(|hunk| {
        let is_start = |it: &Line| it.place.on(finding.side) == Some(finding.start_line);
        let (above, below) = hunk.lines.split_at(hunk.lines.iter().position(is_start)?);
        let line = below.iter().chain(above.iter().rev()).find_map(|it| it.place.on(side))?;
        Some((line, line))
    })
}

/// Gives each of the `findings` (a count) the index of its label: a known defect or wrong comment. It picks as many
/// `pairs` (label, finding) as it can without using either twice, so that a wide finding scores only once.
pub(super) fn one_to_one(pairs: &[(usize, usize)], findings: usize) -> Vec<Option<usize>> {
    fn place(
        label: usize,
        pairs: &[(usize, usize)],
        labels: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        for &(_, finding) in pairs.iter().filter(|(of, _)| *of == label) {
            if !std::mem::replace(&mut tried[finding], true)
                && labels[finding].is_none_or(|other| place(other, pairs, labels, tried))
            {
                labels[finding] = Some(label);
                return true;
            }
        }
        false
    }
    let mut labels = vec![None; findings];
    for label in 0..pairs.iter().map(|(label, _)| label + 1).max().unwrap_or(0) {
        place(label, pairs, &mut labels, &mut vec![false; findings]);
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_label_or_finding_is_used_twice() {
        assert_eq!(one_to_one(&[(0, 0), (1, 0)], 1), [Some(0)]);
        assert_eq!(one_to_one(&[(0, 0), (0, 1)], 2), [Some(0), None]);
    }

    #[test]
    fn no_pair_is_lost_to_an_early_choice() {
        assert_eq!(one_to_one(&[(0, 0), (0, 1), (1, 0)], 2), [Some(1), Some(0)]);
    }
}
