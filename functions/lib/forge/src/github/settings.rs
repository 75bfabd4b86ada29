//! The settings for GitHub, in groups so that each program reads only the credential it needs.

use std::path::PathBuf;
use std::time::Duration;

use nitless_settings::{BaseUrl, Cap, Secret, declare};

declare! {
    /// The address of GitHub's API, and the timeouts and limits for requests to it.
    pub struct GitHubSettings: "GitHub" {
        /// The root of the REST API: `https://HOST/api/v3` for Enterprise Server, and
        /// `https://api.NAME.ghe.com` for Enterprise Cloud with data residency.
        pub api_url: BaseUrl = "GITHUB_API_URL" or "https://api.github.com";
        /// More logins whose reviews and comments Nitless treats as its own. Nitless finds the login of an App or of a
        /// user's token by itself. With the token of a GitHub Actions job it cannot, so set `github-actions[bot]`.
        pub bot_logins: Vec<String> = "GITHUB_BOT_LOGINS";
        /// The least time between two writes to GitHub, for each installation of the App. Even at 0, Nitless stays
        /// within GitHub's limits on writes per minute and per hour.
        pub write_interval: Duration = "GITHUB_WRITE_MIN_INTERVAL" or "1s";
        /// How long connecting to the forge may take. 0 for no limit.
        pub connect_timeout: Duration = "HTTP_CONNECT_TIMEOUT" or "10s";
        /// How long one request to the forge may take, its answer included. 0 for no limit. The
        /// download of a repository has two minutes.
        pub request_timeout: Duration = "HTTP_REQUEST_TIMEOUT" or "10s";
        /// The largest repository that Nitless downloads from GitHub or Gitea, in MiB of files. It has to fit in the
        /// temporary folder. In a larger repository, Nitless searches only the changed files.
        pub snapshot_mebibytes: Cap = "GITHUB_SNAPSHOT_MAX_MIB" or "450";
    }
}

impl GitHubSettings {
    /// The size limit for downloading a repository from any forge, as the total bytes of its files.
    pub(crate) fn snapshot_bytes(&self) -> u64 {
        (self.snapshot_mebibytes.or_max() as u64).saturating_mul(1 << 20)
    }
}

declare! {
    /// The GitHub App that reviews are posted as.
    pub struct AppSettings: "GitHub App" {
        /// The App ID, from the App's settings page.
        pub id: Option<u64> = "GITHUB_APP_ID";
        /// The App's private key as PEM text. Line breaks may be written as `\n`.
        pub private_key: Option<Secret> = "GITHUB_PRIVATE_KEY";
        /// A file that holds the App's private key, in place of `GITHUB_PRIVATE_KEY`.
        pub private_key_path: Option<PathBuf> = "GITHUB_PRIVATE_KEY_PATH";
    }
}

declare! {
    /// The GitHub token for reviewing a pull request from the terminal or in CI.
    pub struct TokenSettings: "GitHub token" {
        /// The token that `nitless review --pr` reads with, and that `--post` and `nitless publish` post with.
        pub token: Option<Secret> = "GITHUB_TOKEN";
    }
}
