//! Waits for another process to reach some state.

use std::time::{Duration, Instant};

use tokio::time::sleep;

/// Ends a test that would hang. Even a busy machine stays far below this time.
const TIMEOUT: Duration = Duration::from_mins(6);

/// Calls `check` until it returns a value. `what` completes the sentence "gave up waiting until …".
pub async fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    poll(what, Duration::from_millis(25), async || check()).await
}

/// Like [`until`], for a check that makes requests and so is called less often.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    poll(what, Duration::from_millis(500), check).await
}

async fn poll<T>(what: &str, pause: Duration, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        sleep(pause).await;
    }
}
