//! The other repositories that one review may read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use nitless_core::Source;
use nitless_core::source::{Neighbours, SourceError};
use nitless_settings::Secret;

use crate::{Forge, ForgeError, RepoName, Result, Sha};

/// The repositories that a review reads besides the one under review. Each is read at one fixed commit, even if its
/// default branch moves during the review.
pub struct ExternalRepos<'a> {
    forge: &'a dyn Forge,
    home: String,
    tokens: BTreeMap<String, Secret>,
    pins: Mutex<BTreeMap<String, Sha>>,
}

impl<'a> ExternalRepos<'a> {
    /// Creates the reader of other repositories for a review of the repository named `home`. It reads them with the
    /// credential of `forge`, unless [`Self::with`] gives one its own token.
    pub fn new(forge: &'a dyn Forge, home: String) -> Self {
        Self { forge, home, tokens: BTreeMap::new(), pins: Mutex::default() }
    }

    /// Sets the tokens for reading other repositories, and the commits at which an earlier attempt of the review read
    /// them. The keys of both maps are repository names in lower case.
    #[must_use]
    pub fn with(self, tokens: BTreeMap<String, Secret>, pins: BTreeMap<String, Sha>) -> Self {
        Self { tokens, pins: Mutex::new(pins), ..self }
    }

    /// The commit at which the review has read each other repository, by the repository's name in lower case.
    pub fn pins(&self) -> BTreeMap<String, Sha> {
        self.pins.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The files of another repository's default branch. `None` if that repository cannot be seen, has no commit, or is
    /// private while the one under review is public.
    pub async fn files_of(&self, name: &str) -> Result<Option<Arc<dyn Source>>> {
        let Ok(repo) = name.parse::<RepoName>() else { return Ok(None) };
        let name = name.to_lowercase();
        let other = self.forge.external_repo(repo, self.tokens.get(&name).cloned());
        match other.is_public().await {
            Err(ForgeError::NotFound(_)) => return Ok(None),
            // A review may quote what it reads, so a public repository must not read a private one.
            Ok(false) if self.forge.is_public().await? => return Ok(None),
            other => other?,
        };
        let head = match self.pins().remove(&name) {
            Some(head) => head,
            None => match other.default_head().await {
                // The repository has no commit yet.
                Err(ForgeError::NotFound(_) | ForgeError::Refused { .. }) => return Ok(None),
                head => head?,
            },
        };
        let mut pins = self.pins.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Some(other.source(pins.entry(name).or_insert(head))))
    }
}

#[async_trait]
impl Neighbours for ExternalRepos<'_> {
    fn home(&self) -> &str {
        &self.home
    }

    async fn visit<'a>(&'a self, name: &str) -> Result<Option<Arc<dyn Source + 'a>>, SourceError> {
        let files = self.files_of(name).await.map_err(SourceError::unavailable)?;
        Ok(files.map(|files| files as Arc<dyn Source + 'a>))
    }
}
