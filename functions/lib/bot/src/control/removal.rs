//! Deletes all the stored data of a repository once the App has lost access to it.
//!
//! A webhook or a refused read only schedules a check. Nothing is deleted until the forge confirms the loss.

use std::time::Duration;

use jiff::Timestamp;
use nitless_events::PullRef;
use nitless_forge::{InstallationId, RepoId};
use nitless_store::{Action, Condition, Content, Item, MAX_ACTIONS, Store};

use super::Control;
use crate::error::{Error, redacted_message};
use crate::history::note_new_repo;
use crate::platform::Platform;
use crate::records::{self, Repo, keys, pages};
use crate::state::RepoIndexEntry;

/// The most pull requests of a removed repository whose data one event deletes, so that control ends well within its
/// time limit.
const MAX_PULLS: usize = 100;
/// The most stored items of a removed repository, besides its pull requests, that one event deletes.
const MAX_OTHER_ITEMS: usize = 2000;
/// The wait before a removed repository's data is deleted a second time. It is longer than a worker can run, so the
/// second deletion removes whatever the last worker wrote.
const SECOND_ROUND: Duration = Duration::from_mins(20);
const ASK_AGAIN: Duration = Duration::from_hours(1);

/// Adds a pull request's repository to the stored list of its App installation's repositories, unless it is there.
pub(super) async fn add_to_index(platform: &Platform, pull: &PullRef) -> Result<(), Error> {
    let store = &*platform.store;
    let PullRef { installation_id, repository_id, .. } = *pull;
    let key = keys::listed_repo(pull.into());
    if store.get(&key).await?.is_some() {
        return Ok(());
    }
    note_new_repo(platform).await?;
    let content =
        index_content(RepoIndexEntry { installation_id, repository_id, emptied: false }, None);
    records::create(store, key, content).await.map(drop)
}

/// Schedules a check of the App's access to these repositories, or to all of the installation's if none is named.
pub(super) async fn schedule_check(
    platform: &Platform,
    installation_id: u64,
    repository_ids: &[u64],
) -> Result<(), Error> {
    let store = &*platform.store;
    let mut writes = Vec::new();
    for item in store.query(&keys::installation_partition(installation_id), keys::REPOS).await? {
        let entry: RepoIndexEntry = records::decode(&item)?;
        if repository_ids.is_empty() || repository_ids.contains(&entry.repository_id) {
            let content =
                index_content(RepoIndexEntry { emptied: false, ..entry }, Some(platform.now()));
            writes.push(Action::put(item.key, content, Condition::Any));
        }
    }
    write(store, &writes).await
}

/// Asks the forge whether the App still has a repository, and deletes the next part of its data if not.
pub(super) async fn check_access(control: &Control, repo: Repo) -> Result<(), Error> {
    let Repo { installation_id, repository_id } = repo;
    let (store, now) = (&*control.platform.store, control.platform.now());
    let key = keys::listed_repo(repo);
    let is_due = |item: &Item| item.content.due_at.is_some_and(|at| at <= now);
    let Some(item) = store.get(&key).await?.filter(is_due) else { return Ok(()) };
    let entry: RepoIndexEntry = records::decode(&item)?;

    let covered = control.account.covers(InstallationId(installation_id), RepoId(repository_id));
    let content = match covered.await {
        Ok(true) => Some(index_content(RepoIndexEntry { emptied: false, ..entry }, None)),
        Ok(false) if !delete_some(store, repo).await? => Some(index_content(entry, Some(now))),
        Ok(false) if entry.emptied => None,
        Ok(false) => {
            tracing::info!(installation_id, repository_id, "deleted a repository's data");
            Some(index_content(RepoIndexEntry { emptied: true, ..entry }, Some(now + SECOND_ROUND)))
        }
        Err(error) => {
            let error = redacted_message(&error);
            tracing::warn!(error, repository_id, "cannot tell whether it was removed");
            Some(index_content(entry, Some(now + ASK_AGAIN)))
        }
    };
    let unchanged = Condition::Revision(item.revision);
    let Some(content) = content else {
        let mut writes = vec![Action::delete(key, unchanged)];
        if store.query(&item.key.partition, keys::REPOS).await?.len() == 1 {
            writes.push(Action::delete(keys::writes(installation_id), Condition::Any));
        }
        return write(store, &writes).await;
    };
    write(store, &[Action::put(key, content, unchanged)]).await
}

/// Deletes some of a removed repository's stored data, and returns whether nothing is left. A pull request leaves the
/// repository's stored list only after its own data is deleted.
async fn delete_some(store: &dyn Store, repo: Repo) -> Result<bool, Error> {
    let partition = keys::repo_partition(repo);
    let pulls = store.query(&partition, keys::PULLS).await?;
    for entry in pulls.iter().take(MAX_PULLS) {
        let items = store.query(&keys::pull_partition(&records::decode(entry)?), "").await?;
        delete(store, items.iter().chain([entry])).await?;
    }
    if pulls.len() > MAX_PULLS {
        return Ok(false);
    }
    for partition in [repo.history(), partition] {
        let rest = store.range(&partition, "", "", MAX_OTHER_ITEMS).await?;
        delete(store, rest.iter()).await?;
        if rest.len() == MAX_OTHER_ITEMS {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn delete(store: &dyn Store, items: impl Iterator<Item = &Item>) -> Result<(), Error> {
    let deletes: Vec<_> =
        items.map(|item| Action::delete(item.key.clone(), Condition::Any)).collect();
    // A transaction's limit of 4 MB counts the items that it deletes.
    pages::write(store, &deletes).await
}

async fn write(store: &dyn Store, actions: &[Action]) -> Result<(), Error> {
    for chunk in actions.chunks(MAX_ACTIONS) {
        store.write(chunk.to_vec()).await?;
    }
    Ok(())
}

fn index_content(entry: RepoIndexEntry, due_at: Option<Timestamp>) -> Content {
    Content { due_at, ..records::encode(&entry, None) }
}
