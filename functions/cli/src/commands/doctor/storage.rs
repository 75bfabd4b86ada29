//! Checks that the store and the queues answer, and that nothing is stuck in them.

use std::path::PathBuf;

use jiff::Timestamp;
use nitless_aws::Stack;
use nitless_bot::OVERDUE;
use nitless_sqlite::Database;
use nitless_store::Store;

use super::{Diagnosis, DoctorReport, fail, warn};
use crate::commands::serve::data;
use crate::output::counted;

/// The number of waiting queue events at which `nitless doctor` warns. Normally control takes an event within seconds,
/// and a timer adds one a minute.
const BACKLOG: usize = 10;

/// Checks an AWS stack's DynamoDB table and SQS queues. Returns whether the table and both queues answer.
pub(super) async fn check_stack(stack: &Stack, report: &mut DoctorReport) -> anyhow::Result<bool> {
    let logs = |function| format!("the log group {}", stack.path(function));
    let stalled = format!("read {} and {}", logs("control"), logs("sweep"));
    let table = timers(&stack.store(), stalled).await;
    let has_table = table.is_ok();
    report.add("Table", table.unwrap_or_else(|error| unreadable(&error)))?;

    let parts = &stack.parts;
    let counts = async |queues: [&str; 2]| {
        anyhow::Ok([stack.waiting(queues[0]).await?, stack.waiting(queues[1]).await?])
    };
    let queues = match counts([&parts.events_queue, &parts.work_queue]).await {
        Ok([events, _]) if events >= BACKLOG => warn(
            format!("{events} events are waiting"),
            format!(
                "if that number does not fall, read {}, and check that its trigger is enabled",
                logs("control")
            ),
        ),
        Ok([events, work]) => Diagnosis::Pass(format!(
            "are reachable, with {} and {} waiting",
            counted(events, "event"),
            counted(work, "review")
        )),
        Err(error) => unreadable(&error),
    };
    let has_queues = !matches!(queues, Diagnosis::Fail(_));
    report.add("Queues", queues)?;

    let dead = match counts([&parts.events_dead_letters, &parts.work_dead_letters]).await {
        Ok([0, 0]) => Diagnosis::Pass("there are none".into()),
        Ok([0, work]) => fail(
            format!("the review function failed on {}", counted(work, "message")),
            format!("fix the error in {}, and purge {}", logs("review"), parts.work_dead_letters),
        ),
        Ok([events, _]) => fail(
            format!("the control function failed on {}", counted(events, "event")),
            format!(
                "fix the error in {}, and redrive {}",
                logs("control"),
                parts.events_dead_letters
            ),
        ),
        Err(error) => unreadable(&error),
    };
    report.add("Dead letters", dead)?;
    Ok(has_table && has_queues)
}

fn unreadable(error: &anyhow::Error) -> Diagnosis {
    // The causes between the first and the last, which the SDK adds, say nothing useful.
    let cause = format!("{error}: {}", error.root_cause());
    if ["ResourceNotFound", "QueueDoesNotExist"].iter().any(|code| cause.contains(code)) {
        fail(cause, "it has been deleted; delete the stack, deploy again, and run `nitless setup`")
    } else {
        fail(cause, "check that your AWS credentials allow reading it, and try again")
    }
}

pub(super) async fn check_file(
    folder: Option<PathBuf>,
    report: &mut DoctorReport,
) -> anyhow::Result<()> {
    let path = data::folder(folder)?.join(data::FILE);
    if path.try_exists().is_ok_and(|exists| !exists) {
        let fix = "start `nitless serve`, or name its folder with --data";
        return report.add("Database", warn(format!("there is no {}", path.display()), fix));
    }
    let read = async {
        let database = Database::open(&path)?;
        let stalled = "start `nitless serve`, or read its log".into();
        anyhow::Ok((timers(&database, stalled).await?, database.dead_letters().await?))
    };
    let (database, dead) = match read.await {
        Ok((timers, 0)) => (timers, Diagnosis::Pass("there are none".into())),
        Ok((timers, dead)) => {
            let cause = format!("the server failed on {}", counted(dead as usize, "message"));
            (timers, warn(cause, "fix the error in its log, and run `nitless rerun`"))
        }
        Err(error) => {
            let fix = "run doctor as the same user and with the same release as the server, or restore the file";
            (fail(format!("{}: {error:#}", path.display()), fix), Diagnosis::Unchecked)
        }
    };
    report.add("Database", database)?;
    report.add("Dead letters", dead)
}

/// Checks the store for `nitless doctor`. The check fails, with the advice `fix`, if a stored timer ran out long ago,
/// which shows that nothing handles timers.
async fn timers(store: &dyn Store, fix: String) -> anyhow::Result<Diagnosis> {
    let overdue = store.due(Timestamp::now() - OVERDUE, 1).await?;
    Ok(match overdue.first().and_then(|item| item.content.due_at) {
        None => Diagnosis::Pass("is reachable, and no work is overdue".into()),
        Some(since) => fail(format!("work has been waiting since {since:.0}"), fix),
    })
}
