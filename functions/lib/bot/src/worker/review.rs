//! One attempt at a review, from fetching the change to storing the report.

use nitless_core::Model;
use nitless_engine::{Engine, Report};

use super::attempt::AttemptContext;
use super::inputs::{self, EngineInputs};
use super::past;
use crate::error::{Error, redacted_message};
use crate::state::run::RunStatus;
use crate::verdict::Facts;

/// Runs the review, stores its report, and returns how the attempt ended.
pub(super) async fn run(context: &AttemptContext<'_>) -> Result<RunStatus, Error> {
    let (mut report, has_news) = match inputs::gather(context).await? {
        Ok(inputs) => Box::pin(review(context, inputs)).await?,
        Err(error) => (Report::failed(&context.profile().name, &redacted_message(&error)), false),
    };
    if let Some(status) = context.stopped() {
        return Ok(status);
    }
    report.usage += context.accounting.earlier_totals.receipt_spend();
    let facts = Facts { has_news, ..Facts::of(&report) };
    let at = context.now();
    context.accounting.call_log.save_report(report, context.work.attempt).await?;
    let retry_reason = if facts.is_incomplete() { context.retry_reason() } else { None };
    Ok(RunStatus::Finished { facts, at, retry_reason })
}

/// Runs the review engine. Returns the report, and whether it has something that is not posted yet: a finding, or a
/// note that the change differs from its description.
async fn review(
    context: &AttemptContext<'_>,
    inputs: EngineInputs,
) -> Result<(Report, bool), Error> {
    let EngineInputs { change, rules, past, today } = inputs;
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
        has_news |= past::save_round(context, &past, round.ledger, &round.baseline).await?;
    }
    Ok((round.report, has_news))
}
