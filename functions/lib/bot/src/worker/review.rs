//! One attempt at a review, from fetching the change to storing the report.

use nitless_core::Model;
use nitless_engine::{Engine, Report};

use super::books::Books;
use super::files::Files;
use super::guard::Guard;
use super::inputs::{self, Material};
use super::past;
use crate::Error;
use crate::error::words;
use crate::run::RunStatus;
use crate::verdict::Facts;

/// Makes the attempt, and says how it ended.
pub(super) async fn run(guard: &Guard<'_>) -> Result<RunStatus, Error> {
    let Books { worker, work, opening, .. } = guard.books;
    let (mut report, has_news) = match inputs::gather(guard).await? {
        Ok(material) => review(guard, material).await?,
        Err(error) => (Report::failed(&guard.profile().name, &words(&error)), false),
    };
    if let Some(status) = guard.stopped() {
        return Ok(status);
    }
    report.usage += opening.shown();
    let (facts, at) = (Facts { has_news, ..Facts::of(&report) }, worker.platform.now());
    guard.books.meter.file(report, work.attempt).await?;
    Ok(RunStatus::Finished { facts, at, setback: guard.setback().filter(|_| facts.fell_short()) })
}

/// The report, and whether it has a finding or a mismatch that the pull request has not been shown.
async fn review(guard: &Guard<'_>, material: Material) -> Result<(Report, bool), Error> {
    let Books { worker, name, opening, .. } = guard.books;
    let Material { change, rules, past, today } = material;
    let review = Engine {
        settings: &worker.settings,
        rules: &rules,
        head: Some(&Files::of(&guard.open.subject.head, guard)),
        model: guard,
        journal: guard,
        salt: guard.open.request.as_ref().map_or("", |request| &request.salt),
        run: Some(name),
        tokens_used: opening.tokens().saturating_add(guard.open.tokens_used),
        today,
        progress: &|step| guard.books.set_progress(step),
    };
    let round = review.round(change, &past).await;
    let mismatch = &round.report.mismatch;
    let mut has_news = mismatch.is_some() && *mismatch != past.baseline.mismatch;
    if guard.stopped().is_none() {
        has_news |= past::leave(guard, &past, round.ledger, &round.baseline).await?;
    }
    Ok((round.report, has_news))
}
