//! What a process keeps of the repository that it read last, so that the next review of it starts
//! warm. Reading another repository clears it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::rest::archive::Archive;
use crate::rest::tree::Listing;
use crate::{RepoName, Sha};

/// Enough for the default branch, a head and a merge base.
const MAX_LISTINGS: usize = 3;

pub(super) struct Shelf {
    /// The most bytes of files in a repository that is downloaded.
    pub(super) max_bytes: u64,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    repo: Option<RepoName>,
    /// By commit, the last one used first.
    listings: VecDeque<(Sha, Arc<Listing>)>,
    archive: Option<Arc<Archive>>,
}

impl std::fmt::Debug for Shelf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shelf").finish_non_exhaustive()
    }
}

impl Shelf {
    pub(super) fn new(max_bytes: u64) -> Self {
        Self { max_bytes, kept: Mutex::default() }
    }

    fn of<T>(&self, repo: &RepoName, act: impl FnOnce(&mut Kept) -> T) -> T {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.repo.as_ref() != Some(repo) {
            *kept = Kept { repo: Some(repo.clone()), ..Kept::default() };
        }
        act(&mut kept)
    }

    pub(super) fn listing(&self, repo: &RepoName, commit: &Sha) -> Option<Arc<Listing>> {
        self.of(repo, |Kept { listings, .. }| {
            let found = listings.remove(listings.iter().position(|(of, _)| of == commit)?)?;
            listings.push_front(found.clone());
            Some(found.1)
        })
    }

    pub(super) fn keep_listing(&self, repo: &RepoName, commit: &Sha, listing: &Arc<Listing>) {
        self.of(repo, |Kept { listings, .. }| {
            listings.push_front((commit.clone(), Arc::clone(listing)));
            listings.truncate(MAX_LISTINGS);
        });
    }

    /// The archive, if it `serves`. One that does not is let go, to make room for the next.
    pub(super) fn archive(
        &self,
        repo: &RepoName,
        serves: impl FnOnce(&Archive) -> bool,
    ) -> Option<Arc<Archive>> {
        self.of(repo, |Kept { archive, .. }| {
            archive.take_if(|it| !serves(it));
            archive.clone()
        })
    }

    pub(super) fn keep_archive(&self, repo: &RepoName, archive: &Arc<Archive>) {
        self.of(repo, |kept| kept.archive = Some(Arc::clone(archive)));
    }
}
