//! Does what Lambda does for the stack: feeds each queue to its handler, and runs the sweep.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::FutureExt;
use nitless_events::{Event, Job, Message, retry_pause};
use nitless_sqlite::{Database, DatabaseError, Delivery, QueueKind};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::error;

use super::service::LatestService;

/// How many messages of each queue `nitless serve` handles at the same time.
const RECEIVERS: usize = 4;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// How long a background loop of `nitless serve` waits before it tries again after a database error.
const PAUSE: Duration = Duration::from_secs(5);

/// Starts the loops that handle queue messages and timers. After a request to stop, each finishes its current work and
/// ends.
pub(super) fn spawn(
    database: &Database,
    latest: &LatestService,
    shutdown: &CancellationToken,
) -> JoinSet<()> {
    let mut loops = JoinSet::new();
    for _ in 0..RECEIVERS {
        for queue in [QueueKind::Events, QueueKind::Work] {
            loops.spawn(receive(database.clone(), queue, latest.clone(), shutdown.clone()));
        }
    }
    loops.spawn(sweep(database.clone(), latest.clone(), shutdown.clone()));
    loops
}

/// How long `nitless serve` hides a received queue message from other receivers. A failure or a restart puts the
/// message back at once, so this matters only for a receiver that hangs or cannot reach the database.
fn visibility(queue: QueueKind) -> Duration {
    match queue {
        QueueKind::Events => Duration::from_mins(15),
        QueueKind::Work => Duration::from_hours(12),
    }
}

async fn receive(
    database: Database,
    queue: QueueKind,
    latest: LatestService,
    shutdown: CancellationToken,
) {
    while let Some(received) =
        shutdown.run_until_cancelled(database.receive(queue, visibility(queue))).await
    {
        if let Err(cause) = async { deliver(&database, queue, received?, &latest).await }.await {
            error!(lane = ?queue, "the queue failed: {cause}");
            shutdown.run_until_cancelled(sleep(PAUSE)).await;
        }
    }
}

async fn deliver(
    database: &Database,
    queue: QueueKind,
    delivery: Delivery,
    latest: &LatestService,
) -> Result<(), DatabaseError> {
    // A panic only fails this try of the message, as on Lambda. That is safe, since handlers keep state in the store.
    let outcome = AssertUnwindSafe(handle(queue, &delivery.body, latest));
    match outcome.catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("its handler panicked"))) {
        Ok(()) => database.acknowledge(delivery).await,
        Err(cause) => {
            let pause = retry_pause(delivery.receives);
            error!("a message will be delivered again in {} s: {cause:#}", pause.as_secs());
            database.retry(delivery, pause).await
        }
    }
}

async fn handle(queue: QueueKind, body: &str, latest: &LatestService) -> anyhow::Result<()> {
    let service = Arc::clone(&latest.borrow());
    match queue {
        QueueKind::Events => Ok(service.control.handle(&Event::decode(body)?).await?),
        // No deadline: nothing here ends the process, and a local model can be very slow.
        QueueKind::Work => Ok(service.worker.handle_job(&Job::decode(body)?, None).await?),
    }
}

async fn sweep(database: Database, latest: LatestService, shutdown: CancellationToken) {
    let mut pause = Duration::ZERO;
    while shutdown.run_until_cancelled(sleep(pause)).await.is_some() {
        let service = Arc::clone(&latest.borrow());
        let swept = async {
            database.purge().await?;
            anyhow::Ok(nitless_bot::sweep(&service.control.general().platform).await?)
        };
        pause = SWEEP_INTERVAL;
        if let Err(cause) = swept.await {
            error!("the sweep failed: {cause:#}");
            pause = PAUSE;
        }
    }
}
