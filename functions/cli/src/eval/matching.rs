//! Pairs findings with labels, one with one.

use nitless_engine::change;
use nitless_engine::report::Finding;

use super::cases::{Label, Side};

/// How many lines from a label a finding may be.
pub(super) const MARGIN: u32 = 3;

/// The indices of each label and finding that are in the same place.
pub(super) fn by_place(labels: &[&Label], findings: &[Finding]) -> Vec<(usize, usize)> {
    let is_at = |label: &Label, finding: &Finding| {
        let end = label.end_line.unwrap_or(label.line);
        finding.grounded
            && finding.path == label.path
            && (finding.side == change::Side::Old) == (label.side == Side::Left)
            && finding.start_line <= end.max(label.line).saturating_add(MARGIN)
            && finding.line >= end.min(label.line).saturating_sub(MARGIN)
    };
    let pairs = (0..labels.len()).flat_map(|label| (0..findings.len()).map(move |it| (label, it)));
    pairs.filter(|(label, finding)| is_at(labels[*label], &findings[*finding])).collect()
}

/// The label of each of so many findings, in the largest choice of the pairs that uses none twice.
/// Otherwise one wide finding would score for every label under it.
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
    fn nothing_is_used_twice_and_no_pair_is_lost_to_an_early_choice() {
        assert_eq!(one_to_one(&[(0, 0), (1, 0)], 1), [Some(0)]);
        assert_eq!(one_to_one(&[(0, 0), (0, 1)], 2), [Some(0), None]);
        assert_eq!(one_to_one(&[(0, 0), (0, 1), (1, 0)], 2), [Some(1), Some(0)]);
    }
}
