//! The service on virtual time: crashes, random faults, limits and outages.

mod crashes;
mod limits;
mod operations;
mod seeds;

use std::sync::Arc;
use std::time::Duration;

use nitless_tests::sim::{self, Commit, Pull, Setup, Sim};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

const ALWAYS: (&str, &str) = ("REVIEW_APPROVE", "always");

/// Plays a story with no random faults.
fn story<T>(settings: &[(&str, &str)], story: impl AsyncFnOnce(&Arc<Sim>) -> T) -> T {
    sim::run(Setup { settings: &[settings, &[ALWAYS]].concat(), ..Setup::default() }, story)
}

/// A pull request with a bug, and so many further batches.
fn buggy(parts: usize) -> Pull {
    Pull { heads: vec![Commit::new(true)], parts, ..Pull::default() }
}

/// A pull request that takes one call.
fn clean() -> Pull {
    Pull { heads: vec![Commit::new(false)], ..Pull::default() }
}

fn title(sim: &Sim, number: u64) -> String {
    sim.pull(number).check().map(|check| check.title.clone()).unwrap_or_default()
}
