//! One attempt at a review, from fetching the change to storing the report.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use nitless_engine::report::Usage;
use nitless_engine::{Change, Model, Report, Review, Rules};
use nitless_forge::{ForgeError, PullNumber, Sha};
use serde::{Deserialize, Serialize};

use super::guard::Guard;
use crate::Error;
use crate::error::cause;
use crate::records::journal::StoredJournal;
use crate::records::{self, RETENTION, pages, reports};
use crate::run::RunStatus;
use crate::state::Subject;
use crate::verdict::Facts;

/// What could change between two attempts while the head stays. The first attempt freezes it, so
/// that a later one asks the same questions and finds them answered in the journal.
#[derive(Serialize, Deserialize)]
struct Inputs {
    default_head: Sha,
    title: String,
    description: String,
    today: Date,
}

/// Makes the attempt, and says how it ended.
pub(super) async fn run(guard: &Guard<'_>, subject: &Subject) -> Result<RunStatus, Error> {
    let Guard { worker, work, .. } = guard;
    let frozen = records::inputs_key(&work.pull, work.generation);
    let frozen: Option<Inputs> = pages::read(&*worker.store, &frozen).await?.pop();
    let mut report = match fetch(guard, subject, frozen.as_ref()).await {
        Ok((change, default_head)) => review(guard, subject, change, default_head, frozen).await?,
        Err(error) => {
            guard.stop_if_curable(&error);
            Report::failed(&guard.profile().name, &cause(&worker.redactor, &error))
        }
    };
    if let Some(status) = guard.stopped() {
        return Ok(status);
    }
    let spend = guard.spend();
    if spend != report.usage.spend {
        let price = guard.profile().price.filter(|_| spend.tokens() > 0);
        report.usage = Usage { spend, cost_usd: price.map(|price| price.of(spend)) };
    }
    let (facts, at) = (Facts::of(&report), worker.clock.now());
    let key = records::report_key(&work.pull, work.generation, work.attempt);
    reports::save(&*worker.store, &key, report, at).await?;
    Ok(RunStatus::Finished { facts, at })
}

/// The change, and the commit that its rules are read from.
async fn fetch(
    guard: &Guard<'_>,
    subject: &Subject,
    frozen: Option<&Inputs>,
) -> Result<(Change, Sha), ForgeError> {
    let change = guard
        .forge
        .change(PullNumber(guard.work.pull.number), &subject.head, &subject.base_ref)
        .await?;
    let default_head = match frozen {
        Some(inputs) => inputs.default_head.clone(),
        None => guard.forge.default_head().await?,
    };
    Ok((change, default_head))
}

async fn review(
    guard: &Guard<'_>,
    subject: &Subject,
    change: Change,
    default_head: Sha,
    frozen: Option<Inputs>,
) -> Result<Report, Error> {
    let Guard { worker, work, .. } = guard;
    let (store, now) = (&*worker.store, worker.clock.now());

    let rules_key = records::rules_key(&work.pull);
    let last_valid: Option<String> = records::get(store, &rules_key).await?;
    let default_branch = guard.source(&default_head);
    let rules =
        Rules::load(&worker.settings, Some(&default_branch), &change, last_valid.as_deref()).await;
    // A later attempt reads an older commit, and must not put an older file back.
    let is_new = |text: &&str| frozen.is_none() && Some(*text) != last_valid.as_deref();
    if let Some(text) = rules.last_valid().filter(is_new) {
        records::put(store, rules_key, records::encode(&text, None)).await?;
    }

    let inputs = if let Some(inputs) = frozen {
        inputs
    } else {
        let inputs = Inputs {
            default_head: default_head.clone(),
            title: rules.redactor().text(&change.title).into_owned(),
            description: rules.redactor().text(&change.description).into_owned(),
            today: TimeZone::UTC.to_datetime(now).date(),
        };
        // Without the repository's own patterns the text may not be fully redacted.
        if rules.broken().is_none() {
            let key = records::inputs_key(&work.pull, work.generation);
            pages::write(store, &pages::split(&key, &inputs, now + RETENTION)).await?;
        }
        inputs
    };

    let (repository_id, clock) = (work.pull.repository_id, &worker.clock);
    let review = Review {
        settings: &worker.settings,
        rules: &rules,
        head: Some(&guard.source(&subject.head)),
        model: guard,
        journal: &StoredJournal { store, repository_id, clock },
        salt: "",
        today: inputs.today,
        progress: &|step| tracing::debug!(step.done, step.total, "a step has ended"),
    };
    Ok(review.run(Change { title: inputs.title, description: inputs.description, ..change }).await)
}
