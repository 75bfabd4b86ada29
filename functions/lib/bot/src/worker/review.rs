//! One attempt at a review, from fetching the change to storing the report.

use jiff::civil::Date;
use nitless_engine::change::Background;
use nitless_engine::{Change, Model, Past, Report, Review, Rules};
use nitless_forge::{ForgeError, PullNumber, Sha};
use serde::{Deserialize, Serialize};

use super::books::Books;
use super::files::Files;
use super::guard::Guard;
use super::past;
use crate::Error;
use crate::clock::day_of;
use crate::error::words;
use crate::records::{self, RETENTION, keys, pages};
use crate::run::RunStatus;
use crate::state::Subject;
use crate::verdict::Facts;

/// What could change between two attempts while the head stays. The first attempt freezes it, so
/// that a later one asks the same questions and finds them answered in the journal.
#[derive(Serialize, Deserialize)]
pub(crate) struct Inputs {
    default_head: Sha,
    title: String,
    description: String,
    background: Background,
    today: Date,
    past: Past,
}

/// Makes the attempt, and says how it ended.
pub(super) async fn run(guard: &Guard<'_>) -> Result<RunStatus, Error> {
    let Books { worker, work, opening, .. } = guard.books;
    let frozen = keys::inputs(&work.pull, work.generation);
    let frozen: Option<Inputs> = pages::read(&*worker.platform.store, &frozen).await?.pop();
    let (mut report, has_news) = match fetch(guard, frozen.as_ref()).await {
        Ok((change, default_head)) => review(guard, change, default_head, frozen).await?,
        Err(error) => {
            guard.note_failure(&error);
            (Report::failed(&guard.profile().name, &words(&error)), false)
        }
    };
    if let Some(status) = guard.stopped() {
        return Ok(status);
    }
    report.usage += opening.spend;
    let (facts, at) = (Facts { has_news, ..Facts::of(&report) }, worker.platform.now());
    guard.books.meter.file(report, work.attempt).await?;
    Ok(RunStatus::Finished { facts, at, setback: guard.setback().filter(|_| facts.fell_short()) })
}

/// The change, and the commit that its rules are read from.
pub(super) async fn fetch(
    guard: &Guard<'_>,
    frozen: Option<&Inputs>,
) -> Result<(Change, Sha), ForgeError> {
    let Subject { head, base_ref } = &guard.open.subject;
    let change =
        guard.forge.change(PullNumber(guard.books.work.pull.number), head, base_ref).await?;
    let default_head = match frozen {
        Some(inputs) => inputs.default_head.clone(),
        None => guard.forge.default_head().await?,
    };
    Ok((change, default_head))
}

/// The rules at a commit, and the last valid repository file from before.
pub(super) async fn rules(
    guard: &Guard<'_>,
    commit: &Sha,
    change: &Change,
) -> Result<(Rules, Option<String>), Error> {
    let Books { worker, work, .. } = guard.books;
    let last_valid: Option<String> =
        records::get(&*worker.platform.store, &keys::rules(&work.pull)).await?;
    let files = Files::of(commit, guard);
    Ok((
        Rules::load(&worker.settings, Some(&files), change, last_valid.as_deref()).await,
        last_valid,
    ))
}

/// The report, and whether it has a finding or a mismatch that the pull request has not been shown.
async fn review(
    guard: &Guard<'_>,
    change: Change,
    default_head: Sha,
    frozen: Option<Inputs>,
) -> Result<(Report, bool), Error> {
    let Books { worker, work, name, opening, .. } = guard.books;
    let (store, now) = (&*worker.platform.store, worker.platform.now());

    let (rules, last_valid) = rules(guard, &default_head, &change).await?;
    // A later attempt reads an older commit, and must not put an older file back.
    let is_new = |text: &&str| frozen.is_none() && Some(*text) != last_valid.as_deref();
    if let Some(text) = rules.last_valid().filter(is_new) {
        records::put(store, keys::rules(&work.pull), records::encode(&text, None)).await?;
    }

    let inputs = if let Some(inputs) = frozen {
        inputs
    } else {
        let inputs = Inputs {
            default_head: default_head.clone(),
            title: rules.redactor().text(&change.title).into_owned(),
            description: rules.redactor().text(&change.description).into_owned(),
            background: guard
                .forge
                .background(PullNumber(work.pull.number))
                .await
                .redacted(rules.redactor()),
            today: day_of(now),
            past: past::gather(guard, rules.redactor()).await?,
        };
        // Without the repository's own patterns the text may not be fully redacted.
        if rules.broken().is_none() {
            let key = keys::inputs(&work.pull, work.generation);
            pages::write(store, &pages::split(&key, &inputs, now + RETENTION)).await?;
        }
        inputs
    };

    let review = Review {
        settings: &worker.settings,
        rules: &rules,
        head: Some(&Files::of(&guard.open.subject.head, guard)),
        model: guard,
        journal: guard,
        salt: guard.open.request.as_ref().map_or("", |request| &request.salt),
        run: Some(name),
        tokens_used: opening.tokens().saturating_add(guard.open.tokens_used),
        today: inputs.today,
        progress: &|step| guard.books.set_progress(step),
    };
    let past = Past { baseline: past::baseline(guard).await?, ..inputs.past };
    let Inputs { title, description, background, .. } = inputs;
    let change = Change { title, description, background, ..change };
    let round = review.round(change, &past).await;
    let mismatch = &round.report.mismatch;
    let mut has_news = mismatch.is_some() && *mismatch != past.baseline.mismatch;
    if guard.stopped().is_none() {
        has_news |= past::leave(guard, &past, round.ledger, &round.baseline).await?;
    }
    Ok((round.report, has_news))
}
