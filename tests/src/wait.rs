//! Waits for another process to get somewhere.

use std::time::{Duration, Instant};

/// Only there to end a test that would hang; a busy machine stays far below it.
const PATIENCE: Duration = Duration::from_mins(4);

/// Asks `look` until it finds something. `what` completes the sentence "gave up waiting until …".
pub async fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
