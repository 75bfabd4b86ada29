//! What differs between the kinds of forge: what each can do, and how to connect to it.

use std::sync::Arc;

use nitless_settings::{Problems, Sources};

use crate::gitea::{BotUser, Gitea};
use crate::github::{App, GitHub};
use crate::{Account, ForgeKind, Host};

/// What a kind of forge can do, where a caller must know that in advance.
///
/// Any other call that a forge cannot serve fails with [`Unsupported`](crate::ForgeError::Unsupported).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a capability of its own")]
pub struct Capabilities {
    /// Whether the bot acts as a GitHub App, which `nitless setup` creates. Otherwise it acts as a forge user.
    pub has_app: bool,
    /// Whether people can sign in to the dashboard through the forge.
    pub has_sign_in: bool,
    /// Whether a comment can hold a suggested change, which the forge offers to commit.
    pub commits_suggestions: bool,
    /// Whether the bot learns of replies in a thread on the lines, and can reply there.
    pub talks_in_threads: bool,
}

impl Capabilities {
    pub fn of(kind: ForgeKind) -> Self {
        match kind {
            ForgeKind::GitHub => Self {
                has_app: true,
                has_sign_in: true,
                commits_suggestions: true,
                talks_in_threads: true,
            },
            ForgeKind::Gitea => Self {
                has_app: false,
                has_sign_in: false,
                commits_suggestions: false,
                talks_in_threads: false,
            },
        }
    }
}

/// Builds the client of the forge that the settings select. It needs no credential.
pub fn host(sources: &Sources, problems: &mut Problems) -> Option<Arc<dyn Host>> {
    Some(match ForgeKind::from_settings(sources) {
        ForgeKind::GitHub => Arc::new(GitHub::from_settings(sources, problems)?),
        ForgeKind::Gitea => Arc::new(Gitea::from_settings(sources, problems)?),
    })
}

/// Builds the account that the service acts as, on the forge that the settings select.
pub fn account(sources: &Sources, problems: &mut Problems) -> Option<Arc<dyn Account>> {
    Connection::from_settings(sources, problems).map(|connection| connection.account)
}

/// Whether `GITHUB_APP_ID` or `GITEA_URL` is set. The operator has then begun to set up the bot's forge account, so a
/// missing setting for it is an error.
pub fn has_account_settings(sources: &Sources) -> bool {
    match ForgeKind::from_settings(sources) {
        ForgeKind::GitHub => sources.get("GITHUB_APP_ID").is_some(),
        ForgeKind::Gitea => true,
    }
}

/// A client for the forge, and the account that the service acts as there. The two share their network connections and
/// their cache.
pub struct Connection {
    /// The client that opens repositories for a caller that holds only a token.
    pub host: Arc<dyn Host>,
    /// The account that the service acts as.
    pub account: Arc<dyn Account>,
    /// The same account as `account`, if it is a GitHub App.
    pub app: Option<App>,
}

impl Connection {
    /// Builds the connection to the forge that the settings select. Makes no request.
    pub fn from_settings(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        Some(match ForgeKind::from_settings(sources) {
            ForgeKind::GitHub => {
                let app = App::from_settings(sources, problems)?;
                let host = Arc::new(app.github().clone());
                Self { host, account: Arc::new(app.clone()), app: Some(app) }
            }
            ForgeKind::Gitea => {
                let user = BotUser::from_settings(sources, problems)?;
                Self { host: Arc::new(user.gitea().clone()), account: Arc::new(user), app: None }
            }
        })
    }
}
