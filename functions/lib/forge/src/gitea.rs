//! The API of Gitea and Forgejo as a [`Forge`].

mod access;
mod api;
mod bot_user;
mod diff;
mod discussion;
mod files;
mod permissions;
mod repository;
mod reviews;
mod statuses;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use nitless_settings::{BaseUrl, Group, Problems, Secret, Sources, Value, declare};
use url::Url;

use self::api::Api;
pub use self::bot_user::BotUser;
pub use self::permissions::{ScopeMismatch, Token};
use self::repository::Repository;
use crate::github::GitHubSettings;
use crate::rest::{Interval, Transport};
use crate::{Forge, Host, PullNumber, RepoName};

declare! {
    /// The address of the Gitea or Forgejo server, and the tokens of the bot's user there.
    pub struct GiteaSettings: "Gitea and Forgejo" {
        /// The web address of your Gitea or Forgejo server. When it is set, Nitless uses that server and not GitHub.
        pub url: Option<BaseUrl> = "GITEA_URL";
        /// The bot user's access token, with `write:repository`, `write:issue`, `read:organization` and `read:user`.
        /// For `nitless review --pr`, set it to your own token.
        pub token: Option<Secret> = "GITEA_TOKEN";
        /// A second token of the bot user, with only `read:repository`, `read:issue` and `read:organization`. The
        /// review worker, which holds the model's key, gets no other Gitea token.
        pub read_token: Option<Secret> = "GITEA_READ_TOKEN";
    }
}

/// A connection to one Gitea. Clones share its sockets.
#[derive(Debug, Clone)]
pub struct Gitea {
    site: BaseUrl,
    transport: Arc<Transport>,
    /// The size limit for downloading a repository, as the total bytes of its files.
    max_bytes: u64,
}

impl Gitea {
    /// Builds the connection from `GITEA_URL` and the limits in [`GitHubSettings`], which apply to Gitea too. `None` if
    /// that fails, with the reason in `problems`.
    pub fn from_settings(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let url = GiteaSettings::read(sources, problems).url;
        let limits = GitHubSettings::read(sources, problems);
        let site = problems.require("GITEA_URL", url)?;
        if site.url().path().trim_end_matches('/').ends_with("/api/v1") {
            problems.add("GITEA_URL", "must be the site's address; remove /api/v1 from its end");
            return None;
        }
        let transport = BaseUrl::parse(site.join(["api", "v1"]).as_str())
            .and_then(|root| Transport::new("Gitea", root, &limits));
        let transport = Arc::new(transport.map_err(|why| problems.add("GITEA_URL", why)).ok()?);
        Some(Self { site, transport, max_bytes: limits.snapshot_bytes() })
    }

    /// Parses the address of a pull request's page on this Gitea. The error shows the expected form.
    pub fn parse_pull_url(&self, address: &str) -> Result<(RepoName, PullNumber), String> {
        let (site, url) = (self.site.url(), Url::parse(address).ok());
        let read = || {
            let path = url.as_ref().filter(|url| url.origin() == site.origin())?.path();
            let path: Vec<_> =
                path.strip_prefix(site.path().trim_end_matches('/'))?.split('/').collect();
            let ["", owner, name, "pulls", number, ..] = path[..] else { return None };
            Some((format!("{owner}/{name}").parse().ok()?, PullNumber(number.parse().ok()?)))
        };
        let form = self.site.join(["OWNER", "NAME", "pulls", "NUMBER"]);
        read().ok_or_else(|| {
            format!("with this GITEA_URL, a pull request's URL must look like {form}")
        })
    }

    /// A client whose writes never wait, because Gitea has no limit on writes.
    fn unpaced(&self, token: Secret) -> Api {
        Api { gitea: self.clone(), token, pace: Arc::new(Interval::new(Duration::ZERO)) }
    }
}

impl Host for Gitea {
    fn forge(&self, repo: RepoName, token: Secret) -> Arc<dyn Forge> {
        Arc::new(Repository::new(self.unpaced(token), repo))
    }
}

#[cfg(test)]
mod tests {
    use nitless_settings::Origin;

    use super::*;

    #[test]
    fn a_pull_request_url_must_be_under_the_configured_site() {
        let sources = Sources::default()
            .then(Origin::Environment, [("GITEA_URL", "https://git.example/code/")]);
        let gitea = Gitea::from_settings(&sources, &mut Problems::default()).unwrap();
        let read = gitea.parse_pull_url("https://git.example/code/acme/shop/pulls/7/files?a=b");
        assert_eq!(read, Ok(("acme/shop".parse().unwrap(), PullNumber(7))));
        for other in
            ["https://git.example/codex/a/b/pulls/7", "https://other.example/code/a/b/pulls/7", "7"]
        {
            assert!(
                gitea.parse_pull_url(other).unwrap_err().ends_with("/code/OWNER/NAME/pulls/NUMBER")
            );
        }
    }
}
