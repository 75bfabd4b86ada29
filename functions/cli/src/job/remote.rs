//! Reads a pull request from the forge, and posts its review.

use std::sync::Arc;

use nitless_bot::{Post, VerdictSettings};
use nitless_engine::evidence::Collector;
use nitless_engine::{Change, Rules};
use nitless_events::CHECK_NAME;
use nitless_forge::gitea::{Gitea, GiteaSettings};
use nitless_forge::github::{GitHub, TokenSettings};
use nitless_forge::{Forge, ForgeError, Host, Neighbourhood, PullNumber, PullRequest, evidence};
use nitless_service::sources_by_repository;
use nitless_settings::{Group, Problems, Sources};
use url::Url;

use crate::format::Reviewed;
use crate::subject::Subject;

/// A pull request on the configured forge.
pub(crate) struct Remote {
    forge: Arc<dyn Forge>,
    repository: String,
    number: PullNumber,
    verdict: VerdictSettings,
}

impl Remote {
    /// Makes no request, so an address on another host never gets the token. `sources` becomes the
    /// settings of the pull request's repository, with its overrides.
    pub(crate) fn from_settings(
        url: &str,
        sources: &mut Sources,
        problems: &mut Problems,
    ) -> Option<Self> {
        let (host, token, address): (Arc<dyn Host>, _, _) = if Gitea::is_chosen(sources) {
            let token = GiteaSettings::read(sources, problems).token;
            let (token, gitea) =
                (problems.require("GITEA_TOKEN", token), Gitea::from_settings(sources, problems)?);
            (Arc::new(gitea.clone()), token, gitea.parse_pull_url(url))
        } else {
            let token = TokenSettings::read(sources, problems).token;
            let (token, github) = (
                problems.require("GITHUB_TOKEN", token),
                GitHub::from_settings(sources, problems)?,
            );
            (
                Arc::new(github.clone()),
                token,
                github.parse_pull_url(url).map_err(|why| why.to_string()),
            )
        };
        let (repo, number) = address.map_err(|why| problems.add("--pr", why)).ok()?;
        *sources = sources_by_repository(sources, problems).of(&repo.to_string()).clone();
        let verdict = VerdictSettings::read(sources, problems);
        Some(Self {
            repository: repo.to_string(),
            forge: host.forge(repo, token?),
            number,
            verdict,
        })
    }

    pub(crate) async fn pull_request(&self) -> Result<PullRequest, ForgeError> {
        self.forge.pull_request(self.number).await
    }

    pub(crate) async fn subject(&self, pull: &PullRequest) -> Result<Subject, ForgeError> {
        let (change, default_head) = tokio::try_join!(
            self.forge.change(self.number, &pull.head, &pull.base_ref),
            self.forge.default_head()
        )?;
        Ok(Subject {
            change: Change { background: self.forge.background(self.number).await, ..change },
            repository: format!("{} {}", pull.url.authority(), pull.repo_id),
            default_branch: Some(self.forge.source(&default_head)),
            head: Some(self.forge.source(&pull.head)),
            commit: Some(pull.head.to_string()),
        })
    }

    pub(crate) fn neighbourhood(&self) -> Neighbourhood<'_> {
        Neighbourhood::new(&*self.forge, self.repository.clone())
    }

    /// With none, the review picks none.
    pub(crate) async fn labels(&self) -> Vec<String> {
        self.forge.labels().await.unwrap_or_default()
    }

    /// Takes what CI has by now. The collector is told what could not be had.
    pub(crate) async fn gather(&self, pull: &PullRequest, rules: &Rules, into: &mut Collector<'_>) {
        evidence::gather(&*self.forge, &pull.head, &rules.policy().evidence, CHECK_NAME, into)
            .await
            .ok();
    }

    /// Gives the summary's address, if the review called for one.
    pub(crate) async fn post(
        &self,
        pull: &PullRequest,
        reviewed: &Reviewed,
        rules: &Rules,
    ) -> Result<Option<Url>, ForgeError> {
        let post = Post {
            forge: self.forge.as_ref(),
            number: self.number,
            pull,
            report: &reviewed.report,
            elapsed: reviewed.elapsed,
            settings: &self.verdict.under(rules.policy()),
            redactor: rules.redactor(),
        };
        post.publish().await
    }
}
