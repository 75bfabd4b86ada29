//! The operator's settings for the dashboard.

use nitless_bot::{CommandSettings, HistorySettings, LimitSettings, Platform};
use nitless_forge::Login;
use nitless_forge::github::{GitHub, OAuth};
use nitless_settings::{Group, Problems, Secret, Sources, declare};

use crate::auth::{GitHubSignIn, SignInMethod};
use crate::viewer::AccessCache;
use crate::{Dashboard, Operator, Site};

declare! {
    /// Who may sign in to the dashboard, and how.
    pub struct DashboardSettings: "Dashboard" {
        /// The GitHub App's client ID. With `GITHUB_CLIENT_SECRET` and `DASHBOARD_URL`, it lets people sign in to the
        /// dashboard through GitHub.
        client_id: Option<String> = "GITHUB_CLIENT_ID";
        /// One of the GitHub App's client secrets. Changing it signs everybody out of the dashboard.
        client_secret: Option<Secret> = "GITHUB_CLIENT_SECRET";
        /// The GitHub users who may sign in to the dashboard. If this or `DASHBOARD_ALLOWED_ORGS` is set, only these
        /// users and the members of those organisations may. Each still sees only their own repositories.
        users: Vec<String> = "DASHBOARD_ALLOWED_USERS";
        /// The GitHub organisations whose members may sign in to the dashboard. Grant the GitHub App permission to read
        /// their members.
        organisations: Vec<String> = "DASHBOARD_ALLOWED_ORGS";
    }
}

/// The dashboard's settings, once they have been checked.
pub struct DashboardConfig {
    github: GitHub,
    oauth: Option<GitHubSignIn>,
    budget: Option<f64>,
    mention: Option<String>,
}

impl DashboardConfig {
    /// Reads and checks the dashboard's settings, and records each mistake in `problems`. `None` if a mistake leaves a
    /// needed value missing. Other mistakes still give `Some`.
    pub fn read(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let DashboardSettings { client_id, client_secret, users, organisations } =
            Group::read(sources, problems);
        let url = HistorySettings::read(sources, problems).url;
        if url.as_ref().is_some_and(|url| url.url().path() != "/" || url.url().query().is_some()) {
            let why =
                "has a path; the dashboard needs a host of its own, since cookies go by the host";
            problems.add("DASHBOARD_URL", why);
        }
        let mut oauth = None;
        if client_id.is_some() || client_secret.is_some() {
            let id = problems.require("GITHUB_CLIENT_ID", client_id);
            let secret = problems.require("GITHUB_CLIENT_SECRET", client_secret);
            let redirect = problems.require("DASHBOARD_URL", url)?.join(OAuth::CALLBACK.split('/'));
            let users = users.into_iter().map(Login::from).collect();
            let organisations = organisations.into_iter().map(Login::from).collect();
            let client = OAuth { id: id?, secret: secret?, redirect };
            oauth = Some(GitHubSignIn { client, users, organisations });
        }
        Some(Self {
            github: GitHub::from_settings(sources, problems)?,
            oauth,
            budget: LimitSettings::read(sources, problems).monthly_budget.dollars(),
            mention: CommandSettings::read(sources, problems).mention,
        })
    }

    /// Whether people sign in through GitHub.
    pub fn has_oauth(&self) -> bool {
        self.oauth.is_some()
    }

    /// Builds the dashboard. With neither GitHub's sign-in nor an `operator`, it is off.
    pub fn start(self, platform: Platform, operator: Option<Operator>) -> Dashboard {
        let Self { github, oauth, budget, mention } = self;
        let sign_in = oauth.map(SignInMethod::GitHub).or(operator.map(SignInMethod::Link));
        let access_cache = AccessCache::default();
        let site = |sign_in| Site { platform, github, sign_in, budget, mention, access_cache };
        Dashboard::new(sign_in.map(site))
    }
}
