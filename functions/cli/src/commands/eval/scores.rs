//! The figures of an evaluation. Their JSON form is the output of `nitless eval --format json`.

use std::collections::BTreeMap;

use nitless_engine::{Prominence, Risk};
use serde::Serialize;
use strum::VariantArray;

use super::interval::{self, Figure, Part};
use super::run::{Configuration, ConnectedModel};
use super::scoring::{Scored, Trial};

/// The version of the JSON output of `nitless eval`.
pub(super) const VERSION: u32 = 1;

#[derive(Serialize)]
pub(super) struct Evaluation {
    version: u32,
    /// Where the known defects of the evaluation's test cases come from.
    pub(super) labels: LabelSource,
    /// The name of the model that matched findings with known defects. None if they were matched by their lines.
    pub(super) judge: Option<String>,
    pub(super) configurations: Vec<Scores>,
    /// When two model configurations are compared, the second one's figures minus the first one's.
    pub(super) difference: Option<Figures>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum LabelSource {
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

/// The value of each measure, such as recall. It is `None` if there is nothing to divide by, or no price.
pub(super) type Figures = BTreeMap<Measure, Option<Figure>>;

/// A quantity that `nitless eval` reports. In a variant's name, `Inline` means the findings that are not minor and are
/// either grounded or blocking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub(super) enum Measure {
    Recall,
    RecallHigh,
    RecallMedium,
    RecallLow,
    RecallInline,
    Precision,
    InlineRight,
    MinorRight,
    FindingsPerChange,
    InlinePerChange,
    MinorPerChange,
    FalseAlarmsPerChange,
    CallsPerChange,
    TokensPerChange,
    InputTokensPerChange,
    RepeatedInput,
    CachedInput,
    CostUsdPerChange,
    SecondsPerChange,
}

impl Measure {
    pub(super) fn is_share(self) -> bool {
        self.is_share_of_cases() || matches!(self, Self::RepeatedInput | Self::CachedInput)
    }

    /// Whether the measure is a proportion of defects or of findings, such as recall or precision. Such a measure has a
    /// small sample, so it needs a wider confidence interval.
    fn is_share_of_cases(self) -> bool {
        self <= Self::MinorRight
    }

    /// What one scored review adds to the numerator and the denominator of this measure. `None` if that is unknown, as
    /// when the measure needs a judge model and none was used (`is_judged` is false).
    #[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
    fn part(self, trial: &Trial, is_judged: bool) -> Option<Part> {
        let shown = |prominence| {
            trial.findings.iter().filter(move |it| it.finding.prominence() == prominence)
        };
        let recall = |risks: &[Risk]| {
            let is_of = |at: &usize| trial.severities[*at].is_some_and(|it| risks.contains(&it));
            let found = trial.findings.iter().filter_map(|it| it.defect).filter(is_of);
            (found.count(), (0..trial.defects).filter(is_of).count())
        };
        let right = |prominence| {
            (shown(prominence).filter(|it| Scored::is_right(it)).count(), shown(prominence).count())
        };
        let (top, bottom) = match self {
            Self::InlineRight | Self::MinorRight if !is_judged => return None,
            _ if self.is_share_of_cases() && !trial.is_scored => (0, 0),
            Self::Recall => (trial.found, trial.defects),
            Self::RecallHigh => recall(&[Risk::Critical, Risk::High]),
            Self::RecallMedium => recall(&[Risk::Medium]),
            Self::RecallLow => recall(&[Risk::Low]),
            Self::RecallInline => {
                (shown(Prominence::Main).filter(|it| it.defect.is_some()).count(), trial.defects)
            }
            Self::Precision => (trial.found, trial.findings.len()),
            Self::InlineRight => right(Prominence::Main),
            Self::MinorRight => right(Prominence::Minor),
            Self::FindingsPerChange => (trial.findings.len(), 1),
            Self::InlinePerChange => (shown(Prominence::Main).count(), 1),
            Self::MinorPerChange => (shown(Prominence::Minor).count(), 1),
            Self::FalseAlarmsPerChange => (trial.false_alarms, 1),
            Self::CallsPerChange => (trial.usage.calls, 1),
            Self::TokensPerChange => (trial.usage.tokens(), 1),
            Self::InputTokensPerChange => (trial.usage.input_tokens, 1),
            Self::RepeatedInput => trial.repeats.map(|it| (it.repeated_bytes, it.sent_bytes))?,
            Self::CachedInput => (trial.usage.cached_input_tokens, trial.usage.input_tokens),
            Self::CostUsdPerChange => return Some((trial.usage.cost_usd?, 1.0)),
            Self::SecondsPerChange => return Some((trial.seconds, 1.0)),
        };
        Some((top as f64, bottom as f64))
    }

    fn parts(self, trials: &[Trial], is_judged: bool) -> Option<Vec<Part>> {
        trials.iter().map(|trial| self.part(trial, is_judged)).collect()
    }

    fn each(figure: impl Fn(Self) -> Option<Figure>) -> Figures {
        Self::VARIANTS.iter().map(|measure| (*measure, figure(*measure))).collect()
    }
}

impl Evaluation {
    /// Computes every measure. `trials` has a row for each case, with one scored review for each configuration.
    pub(super) fn of(
        labels: LabelSource,
        configurations: &[Configuration],
        judge: Option<&ConnectedModel>,
        trials: Vec<Vec<Trial>>,
    ) -> Self {
        let is_judged = judge.is_some();
        let mut rows: Vec<_> = trials.into_iter().map(Vec::into_iter).collect();
        let scores = |Configuration { name, model, .. }: &Configuration| {
            let cases: Vec<_> = rows.iter_mut().filter_map(Iterator::next).collect();
            let figures = Measure::each(|it| {
                let figure = if it.is_share_of_cases() { interval::share } else { interval::mean };
                figure(&it.parts(&cases, is_judged)?)
            });
            Scores { name: name.clone(), model: model.clone(), figures, cases }
        };
        let configurations: Vec<_> = configurations.iter().map(scores).collect();
        let difference = configurations.first_chunk().map(|[first, second]| {
            Measure::each(|it| {
                let between = if it.is_share_of_cases() {
                    interval::difference_of_shares
                } else {
                    interval::difference
                };
                between(&it.parts(&first.cases, is_judged)?, &it.parts(&second.cases, is_judged)?)
            })
        });
        Self {
            version: VERSION,
            labels,
            judge: judge.map(|it| it.model.profile().name.clone()),
            configurations,
            difference,
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.configurations.iter().flat_map(|it| &it.cases).all(|trial| trial.trouble.is_none())
    }
}
