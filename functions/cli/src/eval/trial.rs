//! One configuration's review of one case.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use async_trait::async_trait;
use nitless_engine::journal::{JournalError, Key};
use nitless_engine::judge::Known;
use nitless_engine::model::Spend;
use nitless_engine::report::{Finding, Outcome};
use nitless_engine::rules::LastValid;
use nitless_engine::{Journal, Model, Review, ReviewSettings, Rules};
use nitless_models::{ModelConfig, Waiting};
use nitless_settings::{Group, Problems, Sources};
use serde::Serialize;

use super::cases::{Case, Label};
use super::matching;
use crate::calendar::today;
use crate::{format, sources};

/// A model with its settings.
pub(super) struct Configuration {
    pub(super) name: String,
    pub(super) model: Arc<dyn Model>,
    settings: ReviewSettings,
}

#[derive(Serialize)]
pub(super) struct Trial {
    pub(super) id: String,
    pub(super) outcome: Outcome,
    /// Why the review or the judge fell short.
    pub(super) trouble: Option<String>,
    /// False where the judge failed. The case then counts toward neither recall nor precision.
    pub(super) is_scored: bool,
    /// How many defects the case is known to have, and how many of them were found.
    pub(super) defects: usize,
    pub(super) found: usize,
    /// How many findings are what the case lists as rejected, or all of them if it has no defect.
    pub(super) false_alarms: usize,
    pub(super) findings: Vec<Scored>,
    pub(super) usage: Spend,
    pub(super) seconds: f64,
}

#[derive(Serialize)]
pub(super) struct Scored {
    #[serde(flatten)]
    finding: Finding,
    /// The index of the case's defect that it is.
    defect: Option<usize>,
}

/// An answer from a cache would take no tokens and no time, and both are being measured.
struct Forgetful;

#[async_trait]
impl Journal for Forgetful {
    async fn get(&self, _: Key) -> Result<Option<String>, JournalError> {
        Ok(None)
    }

    async fn put(&self, _: Key, _: &str) -> Result<(), JournalError> {
        Ok(())
    }
}

impl Trial {
    /// Whether it has measured nothing.
    pub(super) fn is_void(&self) -> bool {
        self.outcome == Outcome::Failed || !self.is_scored
    }
}

impl Configuration {
    pub(super) async fn connect(name: String, sources: &Sources) -> Result<Self> {
        let mut problems = Problems::default();
        let settings = ReviewSettings::read(sources, &mut problems);
        let model = ModelConfig::read(sources, &mut problems);
        let model = problems.finish(model)?.connect(Waiting::InCall).await?;
        Ok(Self { name, model, settings })
    }

    pub(super) async fn laid_over(base: &Sources, file: &Path) -> Result<Self> {
        let (name, sources) = (file.display().to_string(), sources::overlay(base, file)?);
        Self::connect(name.clone(), &sources).await.with_context(|| format!("with `{name}`"))
    }

    fn review<'a>(&'a self, rules: &'a Rules, case: &'a Case) -> Review<'a> {
        Review {
            settings: &self.settings,
            rules,
            head: case.subject.head.as_deref(),
            model: self.model.as_ref(),
            journal: &Forgetful,
            salt: "",
            run: None,
            tokens_used: 0,
            today: today(),
            progress: &|_| {},
        }
    }

    pub(super) async fn try_on(&self, case: &Case, judge: Option<&Self>) -> Trial {
        let (started, change) = (Instant::now(), &case.subject.change);
        let rules = Rules::load(
            &self.settings,
            case.subject.default_branch.as_deref().into(),
            change,
            &LastValid::default(),
        )
        .await;
        let report = self.review(&rules, case).run(change.clone()).await;
        let seconds = started.elapsed().as_secs_f64();
        let mut trouble =
            report.cause.clone().filter(|_| format::is_incomplete(report.outcome, &report.files));

        let labels: Vec<&Label> = case.defects.iter().chain(&case.false_alarms).collect();
        let pairs = if let Some(judge) = judge {
            let known = labels.iter().map(|Label { path, line, description, .. }| Known {
                path,
                line: *line,
                description,
            });
            let known: Vec<_> = known.collect();
            let judged = judge.review(&rules, case).judge(&known, &report.findings).await;
            judged.map_err(|why| trouble = Some(format!("The judge failed: {why}."))).ok()
        } else {
            Some(matching::by_place(&labels, &report.findings, change))
        };
        let (is_scored, pairs) = (pairs.is_some(), pairs.unwrap_or_default());
        // The defects come first, and a label that has been given a finding always keeps one.
        let matched = matching::one_to_one(&pairs, report.findings.len());
        let defect = |label: Option<usize>| label.filter(|label| *label < case.defects.len());
        let found = matched.iter().filter_map(|label| defect(*label)).count();
        let scored = |(finding, label): (Finding, &Option<usize>)| Scored {
            finding,
            defect: defect(*label),
        };
        Trial {
            id: case.id.clone(),
            outcome: report.outcome,
            trouble,
            is_scored,
            defects: case.defects.len(),
            found,
            false_alarms: if case.defects.is_empty() {
                matched.len()
            } else {
                matched.iter().flatten().count() - found
            },
            findings: report.findings.into_iter().zip(&matched).map(scored).collect(),
            usage: report.usage,
            seconds,
        }
    }
}
