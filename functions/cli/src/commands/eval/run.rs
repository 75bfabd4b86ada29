//! One configuration's review of one case.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use async_trait::async_trait;
use nitless_core::journal::{JournalError, Key};
use nitless_core::{Journal, Model, Spend};
use nitless_engine::{Engine, Finding, LastValid, Outcome, ReviewSettings, Rules};
use nitless_models::{ModelConfig, Waiting};
use nitless_settings::{Group, Problems, Sources};
use serde::Deserialize;

use super::cases::Case;
use super::repeats::{Recording, Repeats};
use crate::settings::hints::settings_error;
use crate::settings::sources;
use crate::system::today;

/// One of the things that `nitless eval` scores: a model with its settings, or an earlier run's results.
pub(super) struct Configuration {
    pub(super) name: String,
    pub(super) model: String,
    pub(super) reviewer: Reviewer,
}

pub(super) enum Reviewer {
    Connected(Box<ConnectedModel>),
    /// The results that an earlier `nitless eval` wrote, by the id of the test case.
    Recorded(HashMap<String, Run>),
}

/// A model that is ready for calls, with the review settings to evaluate it under.
pub(super) struct ConnectedModel {
    pub(super) model: Arc<dyn Model>,
    settings: ReviewSettings,
}

/// The findings and the cost of the review of one test case.
#[derive(Clone, Deserialize)]
pub(super) struct Run {
    pub(super) id: String,
    pub(super) outcome: Outcome,
    /// Why the review of this `nitless eval` test case failed, or did only part of its work.
    pub(super) trouble: Option<String>,
    pub(super) findings: Vec<Finding>,
    pub(super) usage: Spend,
    pub(super) repeats: Option<Repeats>,
    pub(super) seconds: f64,
}

/// A journal that keeps nothing. `nitless eval` measures tokens and time, and a stored answer would take neither.
struct NoJournal;

#[async_trait]
impl Journal for NoJournal {
    async fn get(&self, _: Key) -> Result<Option<String>, JournalError> {
        Ok(None)
    }

    async fn put(&self, _: Key, _: &str) -> Result<(), JournalError> {
        Ok(())
    }
}

impl Configuration {
    pub(super) fn new(name: String, connected: ConnectedModel) -> Self {
        let model = connected.model.profile().name.clone();
        Self { name, model, reviewer: Reviewer::Connected(Box::new(connected)) }
    }

    pub(super) fn can_run(&self, id: &str) -> bool {
        match &self.reviewer {
            Reviewer::Connected(_) => true,
            Reviewer::Recorded(runs) => runs.contains_key(id),
        }
    }

    /// Reviews a test case, or returns its result from an earlier `nitless eval`. [`Self::can_run`] must be true of the
    /// case.
    pub(super) async fn run(&self, case: &Case) -> Run {
        match &self.reviewer {
            Reviewer::Connected(connected) => connected.run(case).await,
            Reviewer::Recorded(runs) => {
                let mut run = runs[&case.id].clone();
                // If the review was complete, the trouble was an earlier judge's, and no longer applies.
                if run.outcome == Outcome::Reviewed {
                    run.trouble = None;
                }
                run
            }
        }
    }
}

impl ConnectedModel {
    pub(super) async fn new(sources: &Sources) -> Result<Self> {
        let mut problems = Problems::default();
        let settings = ReviewSettings::read(sources, &mut problems);
        let model = ModelConfig::read(sources, &mut problems);
        let config = problems.finish(model).map_err(|it| settings_error(&it, sources))?;
        let model = config.connect(Waiting::InCall).await?;
        Ok(Self { model, settings })
    }

    pub(super) async fn with_overlay(base: &Sources, file: &Path) -> Result<Self> {
        let sources = sources::overlay(base, file)?;
        Self::new(&sources).await.with_context(|| format!("with `{}`", file.display()))
    }

    pub(super) async fn rules(&self, case: &Case) -> Rules {
        let origins = case.subject.default_branch.as_deref().into();
        Rules::load(&self.settings, origins, &case.subject.change, &LastValid::default()).await
    }

    pub(super) fn engine<'a>(&'a self, rules: &'a Rules, case: &'a Case) -> Engine<'a> {
        Engine {
            settings: &self.settings,
            rules,
            head: case.subject.head.as_deref(),
            model: self.model.as_ref(),
            journal: &NoJournal,
            salt: "",
            run: None,
            tokens_used: 0,
            today: today(),
            progress: &|_| {},
        }
    }

    async fn run(&self, case: &Case) -> Run {
        let started = Instant::now();
        let model = Recording::new(self.model.as_ref());
        let rules = self.rules(case).await;
        let engine = Engine { model: &model, ..self.engine(&rules, case) };
        let report = engine.run(case.subject.change.clone()).await;
        Run {
            id: case.id.clone(),
            outcome: report.outcome,
            trouble: if report.outcome == Outcome::Reviewed { None } else { report.cause },
            findings: report.findings,
            usage: report.usage,
            repeats: Some(model.repeats()),
            seconds: started.elapsed().as_secs_f64(),
        }
    }
}
