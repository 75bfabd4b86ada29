//! Waits for another process to get somewhere.

use std::time::{Duration, Instant};

use tokio::time::sleep;

/// Only there to end a test that would hang; a busy machine stays far below it.
const PATIENCE: Duration = Duration::from_mins(6);

/// Asks `look` until it finds something. `what` completes the sentence "gave up waiting until …".
pub async fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    poll(what, Duration::from_millis(25), async || look()).await
}

/// The same for a look that makes requests, and so is taken less often.
pub async fn eventually<T>(what: &str, look: impl AsyncFnMut() -> Option<T>) -> T {
    poll(what, Duration::from_millis(500), look).await
}

async fn poll<T>(what: &str, pause: Duration, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(pause).await;
    }
}
