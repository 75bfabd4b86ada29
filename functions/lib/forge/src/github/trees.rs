//! Git's trees and blobs of one commit.
//!
//! The contents endpoint would follow links, and cost a request for each file that is not there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use nitless_core::RepoPath;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::api::Api;
use crate::rest::tree::{Entry, Listing, Mode};
use crate::rest::{Request, endpoint};
use crate::{ForgeError, Result, Sha};

const TOO_MANY: &str = "a folder has more files than GitHub can list";

type Listed = OnceCell<Result<Arc<Listing>>>;

pub(super) struct Trees {
    api: Arc<Api>,
    commit: Sha,
    /// The git trees read so far. Failures are kept too, so that a hundred reads do not each wait for the same outage.
    listings: Mutex<HashMap<Sha, Arc<Listed>>>,
}

impl Trees {
    pub(super) fn new(api: Arc<Api>, commit: Sha) -> Self {
        Self { api, commit, listings: Mutex::default() }
    }

    pub(super) async fn entry(&self, path: &RepoPath) -> Result<Option<Entry>> {
        let mut tree = self.commit.clone();
        let mut path = path.as_str();
        loop {
            let listing = self.listing(&tree).await?;
            let Listing { entries, recursive } = &*listing;
            let (folder, rest) = match path.split_once('/') {
                Some(parts) if !recursive => parts,
                _ => return Ok(entries.get(path).cloned()),
            };
            match entries.get(folder) {
                Some(Entry { mode: Mode::Folder, sha, .. }) => (tree, path) = (sha.clone(), rest),
                _ => return Ok(None),
            }
        }
    }

    /// The regular files and the links at any depth in a folder.
    pub(super) async fn files_in(&self, folder: &RepoPath) -> Result<Vec<RepoPath>> {
        let mut listing = self.listing(&self.commit).await?;
        let mut prefix = String::new();
        if !listing.recursive && !folder.as_str().is_empty() {
            let Some(Entry { mode: Mode::Folder, sha, .. }) = self.entry(folder).await? else {
                return Ok(Vec::new());
            };
            (listing, prefix) = (self.listing(&sha).await?, format!("{folder}/"));
        }
        if !listing.recursive {
            return Err(ForgeError::Unavailable(TOO_MANY.into()));
        }
        let files = listing.entries.iter().filter(|(path, entry)| {
            matches!(entry.mode, Mode::File | Mode::Link)
                && (!prefix.is_empty() || path.starts_with(folder.as_str()))
        });
        Ok(files
            .map(|(path, _)| RepoPath::from(format!("{prefix}{path}")))
            .filter(|path| path.is_under(folder))
            .collect())
    }

    pub(super) async fn listing(&self, tree: &Sha) -> Result<Arc<Listing>> {
        let cell = {
            let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
            listings.entry(tree.clone()).or_default().clone()
        };
        let (cache, repo) = (&self.api.github.cache, &self.api.repo);
        let fetch = async || {
            if let Some(listing) = cache.listing(repo, tree) {
                return Ok(listing);
            }
            let listing = Arc::new(self.list(tree).await?);
            if listing.recursive && *tree == self.commit {
                cache.put_listing(repo, tree, &listing);
            }
            Ok(listing)
        };
        cell.get_or_init(fetch).await.clone()
    }

    /// Lists a git tree with all its subfolders, in one request. If the tree is so large that GitHub truncates it or
    /// times out, only its direct children are listed.
    async fn list(&self, tree: &Sha) -> Result<Listing> {
        match self.fetch(tree, true).await {
            Err(ForgeError::Unavailable(_)) => self.fetch(tree, false).await,
            listing => listing,
        }
    }

    async fn fetch(&self, tree: &Sha, recursive: bool) -> Result<Listing> {
        #[derive(Deserialize)]
        struct Tree {
            truncated: bool,
            tree: Vec<Named>,
        }
        #[derive(Deserialize)]
        struct Named {
            path: String,
            #[serde(flatten)]
            entry: Entry,
        }
        let mut url = endpoint!(self.api, "git", "trees", tree);
        url.set_query(recursive.then_some("recursive=1"));
        let listed: Tree = self.api.get(url).await?;
        if listed.truncated {
            return Err(ForgeError::Unavailable(TOO_MANY.into()));
        }
        let entries = listed.tree.into_iter().map(|named| (named.path, named.entry)).collect();
        Ok(Listing { entries, recursive })
    }
}

impl Entry {
    /// Downloads the first `limit` bytes of the file that this git tree entry names.
    pub(super) async fn bytes(&self, api: &Api, limit: usize) -> Result<Vec<u8>> {
        let length = self.size.min(limit);
        if length == 0 {
            return Ok(Vec::new());
        }
        // One byte more lets a whole file be read to its end, which keeps the connection alive.
        let request = Request::raw(endpoint!(api, "git", "blobs", self.sha), length + 1);
        let mut bytes = api.send(&request).await?.body;
        if bytes.len() != self.size.min(length + 1) {
            return Err(request.unanswered(format!("GitHub's answer to {request} is not the file")));
        }
        bytes.truncate(length);
        Ok(bytes)
    }
}
