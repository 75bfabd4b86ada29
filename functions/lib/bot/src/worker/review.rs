//! One attempt at a review, from fetching the change to storing the report.

use nitless_core::Model;
use nitless_engine::{Engine, Report};

use super::accounting::Accounting;
use super::attempt::AttemptContext;
use super::inputs::{self, Material};
use super::past;
use crate::error::{Error, redacted_message};
use crate::state::run::RunStatus;
use crate::verdict::Facts;

/// Runs the review, stores its report, and returns how the attempt ended.
pub(super) async fn run(context: &AttemptContext<'_>) -> Result<RunStatus, Error> {
    let Accounting { worker, work, opening, .. } = context.accounting;
    let (mut report, has_news) = match inputs::gather(context).await? {
        Ok(material) => review(context, material).await?,
        Err(error) => (Report::failed(&context.profile().name, &redacted_message(&error)), false),
    };
    if let Some(status) = context.stopped() {
        return Ok(status);
    }
    report.usage += opening.shown();
    let (facts, at) = (Facts { has_news, ..Facts::of(&report) }, worker.platform.now());
    context.accounting.call_log.file(report, work.attempt).await?;
    Ok(RunStatus::Finished {
        facts,
        at,
        retry_reason: context.retry_reason().filter(|_| facts.fell_short()),
    })
}

/// Runs the engine. Returns the report, and whether it has a finding or a mismatch that is not posted yet.
async fn review(context: &AttemptContext<'_>, material: Material) -> Result<(Report, bool), Error> {
    let Material { change, rules, past, today } = material;
    let head = context.head();
    let engine = context.engine(&rules, &head, today);
    let engine = Engine {
        salt: context.current.request.as_ref().map_or("", |request| &request.salt),
        tokens_used: engine.tokens_used.saturating_add(context.current.tokens_used),
        progress: &|step| context.accounting.set_progress(step),
        ..engine
    };
    let round = engine.round(change, &past).await;
    let mismatch = &round.report.mismatch;
    let mut has_news = mismatch.is_some() && *mismatch != past.baseline.mismatch;
    if context.stopped().is_none() {
        has_news |= past::leave(context, &past, round.ledger, &round.baseline).await?;
    }
    Ok((round.report, has_news))
}
