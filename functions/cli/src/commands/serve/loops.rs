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
use tracing::error;

use super::service::LatestService;
use super::shutdown::Shutdown;

/// How many messages of each queue are handled at once.
const RECEIVERS: usize = 4;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The wait after a failure of the database.
const PAUSE: Duration = Duration::from_secs(5);

/// Starts the loops. Each ends once a stop is requested and its message is done.
pub(super) fn spawn(
    database: &Database,
    latest: &LatestService,
    shutdown: &Shutdown,
) -> JoinSet<()> {
    let mut loops = JoinSet::new();
    for _ in 0..RECEIVERS {
        let (for_events, for_work) = (latest.clone(), latest.clone());
        loops.spawn(receive(
            database.clone(),
            QueueKind::Events,
            shutdown.clone(),
            move |event: Event| {
                let service = Arc::clone(&for_events.borrow());
                async move { service.control.handle(&event).await }
            },
        ));
        // No deadline: nothing here ends the process, and a local model can be very slow.
        loops.spawn(receive(
            database.clone(),
            QueueKind::Work,
            shutdown.clone(),
            move |job: Job| {
                let service = Arc::clone(&for_work.borrow());
                async move { service.worker.handle_job(&job, None).await }
            },
        ));
    }
    loops.spawn(sweep(database.clone(), latest.clone(), shutdown.clone()));
    loops
}

/// How long a received message is hidden from other receivers. A failure returns it at once, and so does a restart. So
/// this matters only for a receiver that hangs or cannot reach the database.
fn visibility(lane: QueueKind) -> Duration {
    match lane {
        QueueKind::Events => Duration::from_mins(15),
        QueueKind::Work => Duration::from_hours(12),
    }
}

async fn receive<M, F>(
    database: Database,
    lane: QueueKind,
    shutdown: Shutdown,
    handler: impl Fn(M) -> F,
) where
    M: Message,
    F: Future<Output = Result<(), nitless_bot::Error>>,
{
    while let Some(received) = shutdown.unless(database.receive(lane, visibility(lane))).await {
        if let Err(cause) = async { deliver(&database, received?, &handler).await }.await {
            error!(?lane, "the queue failed: {cause}");
            shutdown.unless(sleep(PAUSE)).await;
        }
    }
}

async fn deliver<M, F>(
    database: &Database,
    delivery: Delivery,
    handler: impl Fn(M) -> F,
) -> Result<(), DatabaseError>
where
    M: Message,
    F: Future<Output = Result<(), nitless_bot::Error>>,
{
    // A panic only fails this try of the message, as on Lambda. That is safe, since handlers keep state in the store.
    let outcome = AssertUnwindSafe(async { Ok(handler(M::decode(&delivery.body)?).await?) });
    match outcome.catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("its handler panicked"))) {
        Ok(()) => database.acknowledge(delivery).await,
        Err(cause) => {
            let pause = retry_pause(delivery.receives);
            error!("a message will be delivered again in {} s: {cause:#}", pause.as_secs());
            database.retry(delivery, pause).await
        }
    }
}

async fn sweep(database: Database, latest: LatestService, shutdown: Shutdown) {
    let mut pause = Duration::ZERO;
    while shutdown.unless(sleep(pause)).await.is_some() {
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
