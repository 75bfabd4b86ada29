//! Gathers what a round has to know of earlier ones, and stores what it leaves for the next.

use nitless_core::Redactor;
use nitless_engine::{Baseline, Entry, Past};

use super::attempt::AttemptContext;
use crate::error::Error;
use crate::records::{
    self, Edits, Ledger, RETENTION, Update, baselines, keys, pages, suppressions,
};
use crate::state::RoundRef;

/// Reads the ledger, the suppressions and other people's comments for a review. The baseline is left out: it is the
/// same for every attempt, so it need not be stored with the review's inputs.
pub(super) async fn gather(
    context: &AttemptContext<'_>,
    redactor: &Redactor,
) -> Result<Past, Error> {
    let (store, pull) = (context.store(), &context.work.pull);
    let ledger = Ledger::load(store, pull).await?.records.into_iter().map(|it| it.entry).collect();
    let past = context.reader().past(ledger, redactor).await;
    let suppressions = suppressions::active(store, pull, context.now()).await?;
    Ok(Past {
        lessons: suppressions.into_iter().map(|it| it.rule).collect(),
        request: context.current.request.as_ref().and_then(|request| request.focus.clone()),
        ..past
    })
}

/// Loads the baseline: the hashes of the lines that earlier rounds have read. It expires after 23 to 30 days without a
/// round.
pub(super) async fn baseline(context: &AttemptContext<'_>) -> Result<Baseline, Error> {
    let Some(round) = context.state.baseline else { return Ok(Baseline::default()) };
    let (store, pull) = (context.store(), &context.work.pull);
    let mut baseline = baselines::load(store, pull, round).await?;
    if let Some(edits) = records::get::<Edits>(store, &keys::baseline_edits(pull, round)).await? {
        edits.apply_to_summary(&mut baseline.summary, &mut baseline.mismatch);
    }
    Ok(baseline)
}

/// Stores a round's baseline and its new or changed ledger entries, which the `control` module applies later. Returns
/// whether any finding is new.
pub(super) async fn save_round(
    context: &AttemptContext<'_>,
    past: &Past,
    ledger: Vec<Entry>,
    baseline: &Baseline,
) -> Result<bool, Error> {
    let (work, expires_at) = (context.work, context.now() + RETENTION);
    let round = RoundRef { generation: work.generation, attempt: work.attempt };
    let update = |entry: Entry| {
        let was = past.ledger.iter().find(|was| was.finding.id == entry.finding.id);
        (was != Some(&entry)).then(|| Update { was: was.map(|it| it.status.clone()), entry })
    };
    let updates: Vec<_> = ledger.into_iter().filter_map(update).collect();
    let rounds = (context.state.baseline, round);
    let mut writes =
        baselines::writes(context.store(), &work.pull, rounds, baseline, context.now()).await?;
    writes.extend(pages::split(&keys::updates(&work.pull, round), &updates, expires_at));
    pages::write(context.store(), &writes).await?;
    Ok(updates.iter().any(Update::is_new))
}
