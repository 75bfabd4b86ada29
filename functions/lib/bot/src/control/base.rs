//! Notices when a change to the base branch gives the same head another diff.

use nitless_events::{Cause, Event, PullRef};
use nitless_forge::{Forge, ForgeError, PullRequest, Sha};

use super::Control;
use crate::error::Error;
use crate::publish::is_permanent;
use crate::records::{self, Repo, keys};
use crate::state::{Phase, Skip, State};

/// After this many failed reads of a pull request in a row, control stops comparing merge bases, and assumes that a
/// base branch which has moved was force-pushed.
const COMPARISON_TRIES: u32 = 4;

/// Sends an event to each open pull request whose base is `branch`, after a push to that branch. `is_forced` is true
/// for a force-push.
pub(super) async fn fan_out(
    control: &Control,
    event: &Event,
    repo: Repo,
    branch: &str,
    is_forced: bool,
) -> Result<(), Error> {
    let (store, queue) = (&*control.platform.store, &control.platform.queue);
    let listed = store.query(&keys::repo_partition(repo), keys::PULLS).await?;
    // Only the entry of a closed pull request expires.
    for item in listed.iter().filter(|item| item.content.expires_at.is_none()) {
        let pull: PullRef = records::decode(item)?;
        let state = records::state(store, &pull).await?;
        if let Some(State { pull, current: Some(current), .. }) = state
            && current.subject.base_ref == branch
            && current.phase != Phase::Skipped(Skip::Unannounced)
        {
            queue.send_event(&Event::pull(&event.id, pull, Cause::Base { is_forced })).await?;
        }
    }
    Ok(())
}

/// Records that the base branch was rewritten, if the pull request has the same head but its diff has more files or
/// another merge base. This covers a webhook that was lost, or that came before the forge had updated the diff.
pub(super) async fn detect_rewrite(
    forge: &dyn Forge,
    pull: &PullRequest,
    state: &mut State,
) -> Result<(), ForgeError> {
    let Some(commit) = &pull.base_commit else { return Ok(()) };
    if state.subject().is_some_and(|it| it.head == pull.head && it.base_ref == pull.base_ref) {
        // GitHub may still report an older commit of the base, so the number of files is compared too.
        let has_grown = state.base.files.is_some_and(|files| files < pull.totals.files);
        let has_moved = match state.base.commit.as_ref().filter(|before| *before != commit) {
            // GitHub can fail on a large comparison every time, and that must not stop all other work.
            Some(_) if state.failed_reads >= COMPARISON_TRIES => true,
            Some(before) => starts_differ(forge, [before, commit], &pull.head).await?,
            None => false,
        };
        state.base.rewrites += u32::from(has_grown || has_moved);
    }
    state.base.commit = Some(commit.clone());
    state.base.files = Some(pull.totals.files);
    Ok(())
}

/// Whether `head` has a different merge base with each of the two `bases`. Also true if the forge's search for a merge
/// base fails with a permanent error.
async fn starts_differ(
    forge: &dyn Forge,
    bases: [&Sha; 2],
    head: &Sha,
) -> Result<bool, ForgeError> {
    match futures::try_join!(forge.merge_base(bases[0], head), forge.merge_base(bases[1], head)) {
        Ok((before, now)) => Ok(before != now),
        Err(error) if is_permanent(&error) => Ok(true),
        Err(error) => Err(error),
    }
}
