//! Passes an event about a commit on to the pull requests that have it as their head. The forge
//! names none for a fork, so they are looked up in our own list.

use nitless_events::{Cause, Event};

use super::Control;
use crate::error::Error;
use crate::records::{self, Repo, keys};
use crate::state::HeadIndexEntry;

pub(super) async fn fan_out(
    control: &Control,
    event: &Event,
    repo: Repo,
    commit: &str,
    rerun_of: Option<u64>,
) -> Result<(), Error> {
    let Control { settings, account, platform } = control;
    if rerun_of.is_some_and(|app| app != account.id()) {
        return Ok(());
    }
    let all = keys::head_entries(repo, &commit.parse()?);
    for item in platform.store.query(&all.partition, &all.sort).await? {
        let HeadIndexEntry { pull, head, .. } = records::decode(&item)?;
        let state = records::state(&*platform.store, &pull).await?;
        let Some(state) = state.filter(|state| state.has_head(&head)) else { continue };
        // A hold that begins after this read checks CI itself, and has a timer.
        let is_held =
            state.publication().is_some_and(|it| it.is_held(&state.verdicts(&settings.verdicts)));
        if rerun_of.is_some() || is_held {
            let cause = if rerun_of.is_some() { Cause::Button } else { Cause::Ci };
            platform.queue.send_event(&Event::pull(&event.id, state.pull, cause)).await?;
        }
    }
    Ok(())
}
