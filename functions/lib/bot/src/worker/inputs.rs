//! Gathers the inputs of a review or a task, so that each of its attempts gets the same ones.

use std::collections::BTreeMap;

use jiff::civil::Date;
use nitless_core::evidence::Evidence;
use nitless_core::{Background, Change};
use nitless_engine::ci_reports::Collector;
use nitless_engine::{LastValid, Origins, Past, Rules};
use nitless_forge::{CommentId, ExternalRepos, ForgeError, Sha};
use serde::{Deserialize, Serialize};

use super::attempt::AttemptContext;
use super::files::{STRICT_ATTEMPTS, WatchedFiles, WatchedRepos};
use super::past;
use crate::clock::day_of;
use crate::error::{Error, redacted_message};
use crate::records::{self, RETENTION, keys, pages};
use crate::state::run::RunStatus;

/// The commit at which to read each external repository that holds review rules, by repository name.
type Pins = BTreeMap<String, Sha>;

/// The inputs that could change between two attempts on the same head. The first attempt stores them, so that a later
/// one sends the same prompts and finds their answers in the journal.
#[derive(Serialize, Deserialize)]
pub(crate) struct FrozenInputs {
    default_head: Sha,
    /// The commit of each other repository that rules were read from.
    #[serde(default)]
    pins: Pins,
    #[serde(default)]
    evidence: Evidence,
    #[serde(default)]
    known_labels: Vec<String>,
    title: String,
    description: String,
    background: Background,
    today: Date,
    past: Past,
}

/// The inputs that the engine needs for a review or a task.
pub(super) struct EngineInputs {
    pub change: Change,
    pub rules: Rules,
    pub past: Past,
    pub today: Date,
}

/// Collects the engine's inputs for a review or a task. The inner error means that the change could not be read from
/// the forge; `context` has already handled that failure.
pub(super) async fn gather(
    context: &AttemptContext<'_>,
) -> Result<Result<EngineInputs, ForgeError>, Error> {
    let (store, work, now) = (context.store(), context.work, context.now());
    let key = match work.comment {
        Some(comment) => keys::task_inputs(&work.pull, CommentId(comment)),
        None => keys::inputs(&work.pull, work.generation),
    };
    let frozen: Option<FrozenInputs> = pages::get(store, &key).await?;
    let reader = context.reader();
    let (change, default_head) =
        match context.change(frozen.as_ref().map(|it| &it.default_head)).await {
            Ok(fetched) => fetched,
            Err(error) => return Ok(Err(error)),
        };

    let pins = frozen.as_ref().map(|it| it.pins.clone()).unwrap_or_default();
    let (rules, pins, last_valid) = rules(context, &default_head, pins, &change).await?;
    // A later attempt reads an older commit, and must not put an older file back.
    if frozen.is_none() && *rules.last_valid() != last_valid {
        let copies = records::encode(rules.last_valid(), None);
        records::put(store, keys::rules(&work.pull), copies).await?;
    }

    let inputs = if let Some(inputs) = frozen {
        inputs
    } else {
        let is_review = work.comment.is_none();
        let inputs = FrozenInputs {
            default_head,
            pins,
            evidence: ci_results(context, &change, &rules).await,
            known_labels: if is_review { reader.labels(&rules).await } else { Vec::new() },
            title: rules.redactor().text(&change.title).into_owned(),
            description: rules.redactor().text(&change.description).into_owned(),
            background: context.forge.background(reader.number).await.redacted(rules.redactor()),
            today: day_of(now),
            past: past::gather(context, rules.redactor()).await?,
        };
        // Without the repository's own patterns the text may not be fully redacted.
        if rules.broken().is_none() && context.stopped().is_none() {
            pages::write(store, &pages::split(&key, &inputs, now + RETENTION)).await?;
        }
        inputs
    };

    let past = Past { baseline: past::baseline(context).await?, ..inputs.past };
    let FrozenInputs { title, description, background, evidence, known_labels, today, .. } = inputs;
    let change = Change { title, description, background, evidence, known_labels, ..change };
    Ok(Ok(EngineInputs { change, rules, past, today }))
}

/// Loads the review rules at `commit`, and other repositories' rules at the commits in `pins`. Also returns the commit
/// that it read in each other repository, and the stored copies of the last valid settings files.
pub(super) async fn rules(
    context: &AttemptContext<'_>,
    commit: &Sha,
    pins: Pins,
    change: &Change,
) -> Result<(Rules, Pins, LastValid), Error> {
    let AttemptContext { worker, work, .. } = context;
    let last_valid = records::last_valid(context.store(), &work.pull).await?;
    let tokens =
        work.passes.iter().map(|pass| (pass.repository.clone(), pass.token.clone())).collect();
    let others = WatchedRepos {
        repos: ExternalRepos::new(context.forge, work.pull.repository()).with(tokens, pins),
        context,
    };
    let origins = Origins {
        default_branch: Some(&WatchedFiles::of(commit, context)),
        neighbours: Some(&others),
    };
    let rules = Rules::load(&worker.settings, origins, change, &last_valid).await;
    Ok((rules, others.repos.pins(), last_valid))
}

/// Collects CI's results for a review. A transient failure stops the attempt, until `STRICT_ATTEMPTS` attempts have
/// failed, because later attempts reuse what is collected here.
async fn ci_results(context: &AttemptContext<'_>, change: &Change, rules: &Rules) -> Evidence {
    let is_task = context.work.comment.is_some();
    if is_task || rules.policy().evidence.is_empty() || rules.broken().is_some() {
        return Evidence::default();
    }
    let reads_coverage = context.worker.settings.patch_coverage_enabled;
    let mut collector = Collector::new(change, rules, Some(&context.head()), reads_coverage).await;
    if let Err(error) = context.reader().evidence(rules, &mut collector).await
        && context.failures < STRICT_ATTEMPTS
    {
        context.note_failure(&error);
        context.stop(RunStatus::outage(redacted_message(&error)));
    }
    collector.finish()
}
