//! 95% intervals. Cases are resampled whole, since the defects of one change are found or missed together.

use serde::Serialize;

const RESAMPLES: usize = 2_000;
/// The fixed seed for resampling, so that the same results always get the same confidence interval.
const SEED: u64 = 1;
const Z: f64 = 1.96;
const ROUNDING: f64 = 1e-12;

/// What one `nitless eval` test case adds to the numerator and the denominator of a ratio, such as recall.
pub(super) type Part = (f64, f64);

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Figure {
    pub(super) value: f64,
    /// The figure's 95% confidence interval. `None` if it has no width, as for a mean of equal values.
    pub(super) interval: Option<(f64, f64)>,
}

fn ratio(parts: &[Part], cases: &[usize]) -> Option<f64> {
    let sum = |side: fn(&Part) -> f64| cases.iter().map(|case| side(&parts[*case])).sum::<f64>();
    let bottom = sum(|part| part.1);
    (bottom > 0.0).then(|| sum(|part| part.0) / bottom)
}

fn bootstrap(cases: usize, measure: impl Fn(&[usize]) -> Option<f64>) -> Option<Figure> {
    let value = measure(&(0..cases).collect::<Vec<_>>())?;
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut draw = || measure(&(0..cases).map(|_| random.usize(0..cases)).collect::<Vec<_>>());
    let mut draws: Vec<_> = (0..RESAMPLES).filter_map(|_| draw()).collect();
    draws.sort_by(f64::total_cmp);
    let tail = draws.len() / 40;
    let ends = draws.get(tail).copied().zip(draws.iter().nth_back(tail).copied());
    Some(Figure { value, interval: ends.filter(|(low, high)| high - low > ROUNDING) })
}

/// The sum of the `nitless eval` test cases' numerators divided by that of their denominators, with its confidence
/// interval. `None` if there is nothing to divide by.
pub(super) fn mean(parts: &[Part]) -> Option<Figure> {
    bootstrap(parts.len(), |cases| ratio(parts, cases))
}

/// A proportion over the test cases, such as recall. Its confidence interval is widened to cover the Wilson score
/// interval, since resampling alone gives a result such as 3 of 3 no uncertainty.
pub(super) fn share(parts: &[Part]) -> Option<Figure> {
    let Figure { value, interval } = mean(parts)?;
    let n: f64 = parts.iter().map(|part| part.1).sum();
    let centre = (value + Z * Z / (2.0 * n)) / (1.0 + Z * Z / n);
    let reach = Z * (value * (1.0 - value) / n + Z * Z / (4.0 * n * n)).sqrt() / (1.0 + Z * Z / n);
    let (low, high) = interval.unwrap_or((value, value));
    Some(Figure {
        value,
        interval: Some((low.min(centre - reach).max(0.0), high.max(centre + reach).min(1.0))),
    })
}

/// For `nitless eval`, the mean over the test cases in `second` minus that in `first`. Its confidence interval
/// resamples the same test cases for both. `None` if there is nothing to divide by.
pub(super) fn difference(first: &[Part], second: &[Part]) -> Option<Figure> {
    bootstrap(first.len(), |cases| Some(ratio(second, cases)? - ratio(first, cases)?))
}

/// The proportion in `second` minus that in `first`. Resampling a few similar test cases gives too narrow a confidence
/// interval, so it is widened to cover Newcombe's interval for a difference of proportions.
pub(super) fn difference_of_shares(first: &[Part], second: &[Part]) -> Option<Figure> {
    let Figure { value, interval } = difference(first, second)?;
    let reach = |parts| {
        let Figure { value, interval } = share(parts)?;
        interval.map(|(low, high)| (value - low, high - value))
    };
    let ((first_down, first_up), (second_down, second_up)) = (reach(first)?, reach(second)?);
    let (low, high) = interval.unwrap_or((value, value));
    let low = low.min(value - second_down.hypot(first_up));
    Some(Figure { value, interval: Some((low, high.max(value + second_up.hypot(first_down)))) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percent(figure: Option<Figure>) -> String {
        let Figure { value, interval } = figure.unwrap();
        let (low, high) = interval.unwrap();
        format!("{:.0} {:.0} {:.0}", value * 100.0, low * 100.0, high * 100.0)
    }

    #[test]
    fn a_few_successes_give_a_wide_interval() {
        assert_eq!(percent(share(&[(1.0, 1.0); 3])), "100 44 100");
        assert_eq!(percent(share(&[(0.0, 1.0); 10])), "0 0 28");
        assert_eq!(share(&[(0.0, 0.0); 3]), None);
    }

    #[test]
    fn many_defects_in_two_changes_are_two_observations() {
        assert_eq!(percent(share(&[(100.0, 100.0), (0.0, 100.0)])), "50 0 100");
    }

    #[test]
    fn a_difference_is_paired() {
        let first: Vec<_> = (0..20).map(|case| (f64::from(case), 1.0)).collect();
        let second: Vec<_> = first.iter().map(|(top, _)| (top + 1.0 + top % 2.0, 1.0)).collect();
        assert_eq!(percent(difference(&first, &second)), "150 130 170");
        assert_eq!(difference(&first, &first).unwrap().interval, None);
    }

    #[test]
    fn neither_one_case_nor_a_dozen_that_agree_settle_a_comparison() {
        assert_eq!(percent(difference_of_shares(&[(0.0, 1.0)], &[(1.0, 1.0)])), "100 -12 100");
        assert_eq!(percent(difference_of_shares(&[(1.0, 1.0); 12], &[(1.0, 1.0); 12])), "0 -24 24");
    }
}
