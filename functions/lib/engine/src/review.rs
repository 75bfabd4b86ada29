//! One review, from a change to its report.

use jiff::civil::Date;
use serde::Serialize;

use crate::report::FileReport;
use crate::{Change, Journal, Model, Report, ReviewSettings, Rules, Source};

/// Everything that a review needs besides the change.
pub struct Review<'a> {
    /// The operator's settings.
    pub settings: &'a ReviewSettings,
    /// The repository's rules, from its default branch.
    pub rules: &'a Rules,
    /// The revision under review, where there is one to read.
    pub head: Option<&'a dyn Source>,
    /// The model to ask.
    pub model: &'a dyn Model,
    /// The repository's journal.
    pub journal: &'a dyn Journal,
    /// Part of every journal key. A fresh one makes the review ask everything again.
    pub salt: &'a str,
    /// The date that the model is told.
    pub today: Date,
    /// Told whenever a step ends.
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// How far a review has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// Steps ended: a batch's review, its verification, the summary.
    pub done: usize,
    /// Steps planned.
    pub total: usize,
}

/// What a review would take, found without calling the model.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Estimate {
    /// The model that would be asked.
    pub model: String,
    /// How many batches would be reviewed.
    pub batches: usize,
    /// The calls that are certain: the batches and any summary.
    pub calls: usize,
    /// The calls if every batch also needs verifying.
    pub max_calls: usize,
    /// The input of the batches.
    pub input_tokens: usize,
    /// The cost of that input, if the price is known.
    pub min_cost_usd: Option<f64>,
    /// The cost if every batch is verified and every answer fills its limit.
    pub max_cost_usd: Option<f64>,
    /// The fate that each file would have.
    pub files: Vec<FileReport>,
}

impl Review<'_> {
    /// Reviews a change.
    pub async fn run(&self, _change: Change) -> Report {
        todo!()
    }

    /// Plans the review of a change, and calls no model.
    pub async fn estimate(&self, _change: Change) -> Estimate {
        todo!()
    }
}

impl Report {
    /// The report of a review that could not even fetch its change.
    pub fn failed(model: &str, cause: &str) -> Self {
        Self {
            version: crate::report::VERSION,
            outcome: crate::report::Outcome::Failed,
            verdict: crate::report::Verdict::Comment,
            cause: Some(cause.to_owned()),
            summary: String::new(),
            findings: Vec::new(),
            rejected: Vec::new(),
            below_min_risk: 0,
            files: Vec::new(),
            notes: Vec::new(),
            model: model.to_owned(),
            usage: crate::report::Usage::default(),
        }
    }
}
