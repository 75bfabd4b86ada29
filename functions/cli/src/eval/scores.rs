//! What the trials add up to. Its JSON form is the output of `nitless eval --format json`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::interval::{self, Figure, Part};
use super::trial::{Configuration, Trial};

#[derive(Serialize)]
pub(super) struct Evaluation {
    version: u32,
    /// Where the labels come from.
    pub(super) labels: Origin,
    /// The model that matched findings with defects, unless their places did.
    pub(super) judge: Option<String>,
    pub(super) configurations: Vec<Scores>,
    /// The second configuration's figures less the first's.
    pub(super) difference: Option<Figures>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    ModelWritten,
    History,
    File,
}

#[derive(Serialize)]
pub(super) struct Scores {
    pub(super) name: String,
    pub(super) model: String,
    pub(super) figures: Figures,
    pub(super) cases: Vec<Trial>,
}

/// A figure is none where there is nothing to divide by, or no price.
pub(super) type Figures = BTreeMap<Measure, Option<Figure>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Measure {
    Recall,
    Precision,
    FindingsPerChange,
    FalseAlarmsPerChange,
    TokensPerChange,
    CostUsdPerChange,
    SecondsPerChange,
}

impl Measure {
    pub(super) const ALL: [Self; 7] = [
        Self::Recall,
        Self::Precision,
        Self::FindingsPerChange,
        Self::FalseAlarmsPerChange,
        Self::TokensPerChange,
        Self::CostUsdPerChange,
        Self::SecondsPerChange,
    ];

    pub(super) fn is_share(self) -> bool {
        matches!(self, Self::Recall | Self::Precision)
    }

    #[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
    fn parts(self, trials: &[Trial]) -> Option<Vec<Part>> {
        let part = |trial: &Trial| {
            let (found, findings) = (trial.found as f64, trial.findings.len() as f64);
            Some(match self {
                Self::Recall | Self::Precision if !trial.is_scored => (0.0, 0.0),
                Self::Recall => (found, trial.defects as f64),
                Self::Precision => (found, findings),
                Self::FindingsPerChange => (findings, 1.0),
                Self::FalseAlarmsPerChange => (trial.false_alarms as f64, 1.0),
                Self::TokensPerChange => (trial.usage.tokens() as f64, 1.0),
                Self::CostUsdPerChange => (trial.usage.cost_usd?, 1.0),
                Self::SecondsPerChange => (trial.seconds, 1.0),
            })
        };
        trials.iter().map(part).collect()
    }

    fn of(self, trials: &[Trial]) -> Option<Figure> {
        let parts = self.parts(trials)?;
        if self.is_share() { interval::share(&parts) } else { interval::mean(&parts) }
    }
}

impl Evaluation {
    /// `trials` has, for each case, one of each configuration.
    pub(super) fn of(
        labels: Origin,
        configurations: &[Configuration],
        judge: Option<&Configuration>,
        trials: Vec<Vec<Trial>>,
    ) -> Self {
        let model = |configuration: &Configuration| configuration.model.profile().name.clone();
        let mut rows: Vec<_> = trials.into_iter().map(Vec::into_iter).collect();
        let scores = |configuration: &Configuration| {
            let cases: Vec<_> = rows.iter_mut().filter_map(Iterator::next).collect();
            let figures = Measure::ALL.map(|measure| (measure, measure.of(&cases))).into();
            Scores { name: configuration.name.clone(), model: model(configuration), figures, cases }
        };
        let configurations: Vec<_> = configurations.iter().map(scores).collect();
        let difference = configurations.first_chunk().map(|[first, second]| {
            let of = |it: Measure| {
                let between = if it.is_share() {
                    interval::difference_of_shares
                } else {
                    interval::difference
                };
                between(&it.parts(&first.cases)?, &it.parts(&second.cases)?)
            };
            Measure::ALL.map(|measure| (measure, of(measure))).into()
        });
        Self { version: 1, labels, judge: judge.map(model), configurations, difference }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.configurations.iter().flat_map(|it| &it.cases).all(|trial| trial.trouble.is_none())
    }
}
