//! A cache of the trees and the archive of the last repository that was read, which makes the next review of it
//! faster. Reading another repository clears the cache.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::rest::Archive;
use crate::rest::tree::Listing;
use crate::{RepoName, Sha};

/// The most git trees that are cached: enough for the default branch, a head and a merge base.
const MAX_LISTINGS: usize = 3;

pub(super) struct Cache {
    /// The size limit for downloading a repository, as the total bytes of its files.
    pub(super) max_bytes: u64,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    repo: Option<RepoName>,
    /// The cached git tree of each commit, most recently used first.
    listings: VecDeque<(Sha, Arc<Listing>)>,
    archive: Option<Arc<Archive>>,
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cache").finish_non_exhaustive()
    }
}

impl Cache {
    pub(super) fn new(max_bytes: u64) -> Self {
        Self { max_bytes, contents: Mutex::default() }
    }

    fn with_contents<T>(&self, repo: &RepoName, act: impl FnOnce(&mut Contents) -> T) -> T {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        if contents.repo.as_ref() != Some(repo) {
            *contents = Contents { repo: Some(repo.clone()), ..Contents::default() };
        }
        act(&mut contents)
    }

    pub(super) fn listing(&self, repo: &RepoName, commit: &Sha) -> Option<Arc<Listing>> {
        self.with_contents(repo, |Contents { listings, .. }| {
            let found =
                listings.remove(listings.iter().position(|(cached, _)| cached == commit)?)?;
            listings.push_front(found.clone());
            Some(found.1)
        })
    }

    pub(super) fn put_listing(&self, repo: &RepoName, commit: &Sha, listing: &Arc<Listing>) {
        self.with_contents(repo, |Contents { listings, .. }| {
            listings.push_front((commit.clone(), Arc::clone(listing)));
            listings.truncate(MAX_LISTINGS);
        });
    }

    /// The repository's cached archive, if `is_usable` accepts it. A rejected archive is removed from the cache, to
    /// make room for a new one.
    pub(super) fn archive(
        &self,
        repo: &RepoName,
        is_usable: impl FnOnce(&Archive) -> bool,
    ) -> Option<Arc<Archive>> {
        self.with_contents(repo, |Contents { archive, .. }| {
            archive.take_if(|it| !is_usable(it));
            archive.clone()
        })
    }

    pub(super) fn put_archive(&self, repo: &RepoName, archive: &Arc<Archive>) {
        self.with_contents(repo, |contents| contents.archive = Some(Arc::clone(archive)));
    }
}
