//! GitHub's REST API as a [`Forge`]: github.com, Enterprise Cloud and Enterprise Server.

mod settings;

use std::sync::Arc;

use jiff::Timestamp;
use nitless_settings::{Problems, Secret, Sources};

pub use self::settings::{AppSettings, GitHubSettings, TokenSettings};
use crate::{Forge, InstallationId, Login, PullNumber, RepoId, RepoName, Result};

/// A connection to one GitHub. Clones share its sockets and its pacing of writes.
#[derive(Debug, Clone)]
pub struct GitHub {}

impl GitHub {
    /// Reads [`GitHubSettings`].
    pub fn from_settings(_sources: &Sources, _problems: &mut Problems) -> Option<Self> {
        todo!()
    }

    /// A repository as the holder of a token sees it.
    pub fn forge(&self, _repo: RepoName, _token: Secret) -> Arc<dyn Forge> {
        todo!()
    }

    /// Reads the address of a pull request's page, which must be on this GitHub.
    pub fn parse_pull_url(&self, _url: &str) -> Result<(RepoName, PullNumber), PullUrlError> {
        todo!()
    }
}

/// Why an address names no pull request on this GitHub.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PullUrlError {
    /// It is not the address of a pull request.
    #[error("a pull request's address looks like {site}/OWNER/NAME/pull/NUMBER")]
    Malformed {
        /// The configured site.
        site: String,
    },
    /// It is on a host that the operator did not name.
    #[error("the pull request is on {found}, but GITHUB_API_URL is set up for {site}")]
    OtherHost {
        /// The site in the address.
        found: String,
        /// The configured site.
        site: String,
    },
}

/// A GitHub App. Clones share its tokens.
#[derive(Debug, Clone)]
pub struct App {}

/// A repository that an App is installed on.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct InstalledRepo {
    /// The installation that covers it.
    pub installation: InstallationId,
    /// Its id, which tokens are narrowed to.
    pub id: RepoId,
    /// Its name. A former one still works.
    pub name: RepoName,
}

/// An installation token for one repository.
#[derive(Debug, Clone)]
pub struct Token {
    /// The token, for [`GitHub::forge`].
    pub secret: Secret,
    /// When GitHub stops accepting it: an hour after it was made.
    pub expires_at: Timestamp,
}

impl App {
    /// Reads [`AppSettings`] and [`GitHubSettings`], and checks the key. Makes no request.
    pub fn from_settings(_sources: &Sources, _problems: &mut Problems) -> Option<Self> {
        todo!()
    }

    /// The App ID.
    pub fn id(&self) -> u64 {
        todo!()
    }

    /// The GitHub that the App belongs to.
    pub fn github(&self) -> &GitHub {
        todo!()
    }

    /// The login that the App writes under, such as `nitless[bot]`. It is fetched once.
    pub async fn login(&self) -> Result<Login> {
        todo!()
    }

    /// A repository with all that the App may do there. Its token is made on first use, kept, and
    /// replaced when it runs out.
    pub fn forge(&self, _repo: &InstalledRepo) -> Arc<dyn Forge> {
        todo!()
    }

    /// A new token that can only read one repository's code and pull requests.
    pub async fn read_only_token(&self, _repo: &InstalledRepo) -> Result<Token> {
        todo!()
    }
}
