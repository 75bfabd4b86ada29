//! Stores what each round has read. After a small push, only the difference from the last whole baseline is stored.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::{Baseline, BaselinePatch};
use nitless_events::PullRef;
use nitless_store::{Action, Store};
use serde::{Deserialize, Serialize};

use super::{RETENTION, keys, pages};
use crate::error::Error;
use crate::state::RoundRef;

/// A baseline is stored as a difference from an earlier, whole one only until that one is this old, because a
/// difference is useless once the whole one has expired.
const MAX_WHOLE_AGE: Duration = Duration::from_hours(7 * 24);

/// A round's baseline in the store, as a `patch` to the full baseline of the earlier round `base`.
#[derive(Serialize, Deserialize)]
struct Patched {
    base: RoundRef,
    patch: BaselinePatch,
}

/// Loads a round's baseline. It is empty once it has expired, so the next round reads everything again.
pub(crate) async fn load(
    store: &dyn Store,
    pull: &PullRef,
    round: RoundRef,
) -> Result<Baseline, Error> {
    let patched: Option<Patched> = pages::get(store, &keys::baseline_patch(pull, round)).await?;
    let base = patched.as_ref().map_or(round, |it| it.base);
    let whole = pages::get(store, &keys::baseline(pull, base)).await?;
    let baseline = match patched {
        Some(Patched { patch, .. }) => whole.and_then(|whole| patch.apply(whole)),
        None => whole,
    };
    Ok(baseline.unwrap_or_default())
}

/// Builds the store writes that save the `baseline` of `round`: whole, or as a difference from an earlier baseline.
/// `previous` is the round before it, if there was one.
pub(crate) async fn writes(
    store: &dyn Store,
    pull: &PullRef,
    (previous, round): (Option<RoundRef>, RoundRef),
    baseline: &Baseline,
    now: Timestamp,
) -> Result<Vec<Action>, Error> {
    let expires_at = now + RETENTION;
    if let Some(previous) = previous {
        let patched: Option<Patched> =
            pages::get(store, &keys::baseline_patch(pull, previous)).await?;
        let base = patched.map_or(previous, |it| it.base);
        let key = keys::baseline(pull, base);
        if pages::expiry(store, &key).await?.is_some_and(|it| it + MAX_WHOLE_AGE > expires_at)
            && let Some(whole) = pages::get(store, &key).await?
        {
            let patch = BaselinePatch::between(&whole, baseline);
            if patch.is_small_beside(baseline) {
                let key = keys::baseline_patch(pull, round);
                return Ok(pages::split(&key, &Patched { base, patch }, expires_at));
            }
        }
    }
    Ok(pages::split(&keys::baseline(pull, round), baseline, expires_at))
}
