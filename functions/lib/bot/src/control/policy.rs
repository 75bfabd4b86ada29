//! Reads a repository's own settings, makes tokens for its rule sources, and checks for the CI results it wants.

use nitless_core::SourceError;
use nitless_engine::Policy;
use nitless_engine::config::rules::{
    DEFAULTS_FILES, Lookup, REPOSITORY_FILES, defaults_repository,
};
use nitless_events::{CHECK_NAME, PullRef, RepoToken};
use nitless_forge::{Ci, Forge, ForgeError, InstalledRepo, PullRequest, RepoName};
use nitless_settings::Secret;

use super::Control;
use super::act::Executor;
use crate::error::Error;
use crate::plan::EvidenceStatus;
use crate::records;

impl Control {
    /// Makes a token for reading rules from the repository `other`. The review of a public repository gets none, so it
    /// cannot quote private text.
    async fn external_token(
        &self,
        repo: &InstalledRepo,
        pull: &PullRequest,
        other: &RepoName,
    ) -> Result<Option<Secret>, ForgeError> {
        if pull.is_public { Ok(None) } else { self.account.external_repo_token(repo, other).await }
    }

    /// Reads the policy in the repository file and its owner's defaults. If a file cannot be read, its last valid copy
    /// is used. The inner error means that the forge failed temporarily and there is no such copy.
    pub(super) async fn policy(
        &self,
        forge: &dyn Forge,
        repo: &InstalledRepo,
        at: &PullRef,
        pull: &PullRequest,
    ) -> Result<Result<Policy, ForgeError>, Error> {
        if !self.settings.review.repo_config_enabled {
            return Ok(Ok(Policy::default()));
        }
        let defaults = async {
            let Some(name) = defaults_repository(repo.name.as_str()).and_then(|it| it.parse().ok())
            else {
                return Ok(Lookup::Absent);
            };
            let token = self.external_token(repo, pull, &name).await?;
            let other = forge.external_repo(name, token);
            match look_up(&*other, &DEFAULTS_FILES).await {
                Ok(Lookup::Absent) | Err(ForgeError::NotFound(_)) => Ok(Lookup::Absent),
                // Not every forge can narrow a token, and the review will not read a private one.
                Ok(_) if pull.is_public && !other.is_public().await? => Ok(Lookup::Absent),
                found => found,
            }
        };
        let (own, defaults) = futures::join!(look_up(forge, &REPOSITORY_FILES), defaults);
        let failure = own.as_ref().and(defaults.as_ref()).err().cloned();
        let [own, defaults] = [own, defaults].map(|read| {
            read.unwrap_or_else(|error| {
                Lookup::Failed(String::new(), SourceError::unavailable(error))
            })
        });
        let last_valid = records::last_valid(&*self.platform.store, at).await?;
        let policy = last_valid.policy(&self.settings.review, own, defaults);
        Ok(match (policy, failure) {
            (None, Some(error)) if error.is_transient() => Err(error),
            // The review itself will say what is wrong.
            (policy, _) => Ok(policy.unwrap_or_default()),
        })
    }
}

/// Reads the first settings file in `names` that exists on the default branch. If its text is invalid, it may be a
/// symbolic link's target path, so the file is read again by a slower method that follows links.
async fn look_up(forge: &dyn Forge, names: &[&str]) -> Result<Lookup, ForgeError> {
    let Some((name, text)) = forge.first_file(names).await? else { return Ok(Lookup::Absent) };
    let found = Lookup::Found(name, text);
    if !found.is_invalid() {
        return Ok(found);
    }
    Ok(Lookup::among(names, &*forge.source(&forge.default_head().await?), "").await)
}

impl Executor<'_> {
    /// Makes a read token for each other repository that this review may take rules from, if the forge can make one.
    /// The review of a public repository gets no tokens.
    pub(super) async fn external_tokens(&self) -> Result<Vec<RepoToken>, ForgeError> {
        let settings = &self.settings.review;
        if !settings.repo_config_enabled {
            return Ok(Vec::new());
        }
        let defaults = defaults_repository(self.repo.name.as_str());
        let names = defaults.iter().chain(&settings.pattern_repos);
        let names: Vec<RepoName> = names.filter_map(|name| name.parse().ok()).collect();
        let mut tokens = Vec::new();
        for name in names {
            if let Some(token) = self.control.external_token(self.repo, self.pull, &name).await? {
                tokens.push(RepoToken { repository: name.as_str().to_lowercase(), token });
            }
        }
        Ok(tokens)
    }

    /// Checks whether CI has produced all the results that the review waits for.
    pub(super) async fn look_for_evidence(&self) -> Result<EvidenceStatus, ForgeError> {
        let Some(Policy { evidence: wanted, .. }) = &self.state.policy else {
            return Ok(EvidenceStatus::Complete);
        };
        let (forge, head) = (self.posts.forge, &self.pull.head);
        let mut found = EvidenceStatus::Complete;
        if wanted.failing_checks {
            match forge.ci(head, &self.pull.base_ref, CHECK_NAME).await? {
                Ci::Pending(_) => return Ok(EvidenceStatus::Pending),
                Ci::None => found = EvidenceStatus::Missing,
                Ci::Failing(_) | Ci::Green => {}
            }
        }
        let needed: Vec<_> = wanted.artifacts.iter().filter(|it| !it.is_optional).collect();
        if needed.is_empty() {
            return Ok(found);
        }
        let uploads = forge.uploads(head).await?;
        // A glob matches no name exactly, and so waits until nothing more can come.
        let is_uploaded = |name: &str| uploads.artifacts.iter().any(|upload| upload.name == name);
        if needed.iter().all(|it| is_uploaded(&it.name)) {
            return Ok(found);
        }
        Ok(if uploads.may_grow { EvidenceStatus::Pending } else { EvidenceStatus::Missing })
    }
}
