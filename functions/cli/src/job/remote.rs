//! Reads a pull request from the forge, and posts its review.

use std::sync::Arc;

use anyhow::ensure;
use nitless_bot::{
    EmbeddedState, Posted, PullReader, SkipCheck, StatelessPublisher, TriggerSettings,
    VerdictSettings,
};
use nitless_core::Change;
use nitless_engine::{Report, Rules};
use nitless_forge::gitea::{Gitea, GiteaSettings};
use nitless_forge::github::{GitHub, TokenSettings};
use nitless_forge::{
    ExternalRepos, Forge, ForgeError, ForgeKind, Host, PullNumber, PullRequest, Refusal,
};
use nitless_service::sources_by_repository;
use nitless_settings::{Group, Problems, Sources};

use crate::git::Subject;
use crate::job::ci::{Event, RunStatus, Stage};
use crate::output::{Exit, Reviewed, terminal};

/// A pull request on the forge, with the client and the settings to read it and to post its review.
pub(crate) struct Remote {
    forge: Arc<dyn Forge>,
    repository: String,
    number: PullNumber,
    /// The event that started this CI job. Empty outside CI.
    event: Event,
    verdict: VerdictSettings,
    triggers: TriggerSettings,
}

pub(crate) struct Posting<'a> {
    pub(crate) pull: &'a PullRequest,
    pub(crate) rules: &'a Rules,
    /// The state that earlier reviews left in the summary comment.
    pub(crate) embedded: &'a EmbeddedState,
    pub(crate) name: Option<&'a str>,
    pub(crate) may_approve: bool,
}

impl Remote {
    /// Creates the forge client for the pull request at `url`, and applies that repository's overrides to `sources`. It
    /// makes no request, so the forge token is never sent to a `url` on another host.
    pub(crate) fn from_settings(
        url: &str,
        event: Event,
        sources: &mut Sources,
        problems: &mut Problems,
    ) -> Option<Self> {
        let (forge, repo, number) = match ForgeKind::from_settings(sources) {
            ForgeKind::Gitea => {
                let token = GiteaSettings::read(sources, problems).token;
                let token = problems.require("GITEA_TOKEN", token);
                let gitea = Gitea::from_settings(sources, problems)?;
                let (repo, number) =
                    gitea.parse_pull_url(url).map_err(|why| problems.add("--pr", why)).ok()?;
                (token.map(|token| gitea.forge(repo.clone(), token)), repo, number)
            }
            ForgeKind::GitHub => {
                let token = TokenSettings::read(sources, problems).token;
                let token = problems.require("GITHUB_TOKEN", token);
                let github = GitHub::from_settings(sources, problems)?;
                let (repo, number) =
                    github.parse_pull_url(url).map_err(|why| problems.add("--pr", why)).ok()?;
                (token.map(|token| github.user_forge(repo.clone(), token)), repo, number)
            }
        };
        let repository = repo.to_string();
        *sources = sources_by_repository(sources, problems).of(&repository).clone();
        let verdict = VerdictSettings::read(sources, problems);
        let forge = forge?;
        let triggers = TriggerSettings::read(sources, problems);
        Some(Self { forge, repository, number, event, verdict, triggers })
    }

    /// Fails if `REVIEW_HOLD` is set. It keeps reviews as drafts, which only the service's dashboard can publish.
    pub(crate) fn check_posting(&self) -> anyhow::Result<()> {
        ensure!(
            !self.verdict.hold,
            "REVIEW_HOLD needs the service, whose dashboard keeps the drafts; unset it, or review \
             without posting"
        );
        Ok(())
    }

    /// The report of a skipped review, if `REVIEW_PAUSED` is set or the trigger settings skip this pull request. With
    /// `is_requested` (the flag `--no-cache`), only `REVIEW_PAUSED` skips it.
    pub(crate) async fn skip_report(
        &self,
        pull: &PullRequest,
        rules: &Rules,
        embedded: &EmbeddedState,
        is_requested: bool,
    ) -> Result<Option<Report>, ForgeError> {
        let forge = &*self.forge;
        let triggers = &self.triggers.with_policy(rules.policy());
        let ignored_titles = &rules.policy().triggers.ignored_titles;
        SkipCheck {
            forge,
            number: self.number,
            pull,
            triggers,
            ignored_titles,
            embedded,
            is_requested,
        }
        .skipped()
        .await
    }

    /// If a minimum time between reviews is set, a note that the CLI ignores it. The CLI cannot postpone a review,
    /// since nothing would start it later.
    pub(crate) fn ignored_trigger_note(&self, rules: &Rules) -> Option<String> {
        let note = "AUTO_REVIEW_MIN_INTERVAL and the trigger min-interval need the service, so this \
                    review did not wait.";
        (!self.triggers.with_policy(rules.policy()).min_interval.is_zero()).then(|| note.to_owned())
    }

    pub(crate) async fn pull_request(&self) -> Result<PullRequest, ForgeError> {
        self.event.read_pull(|| self.forge.pull_request(self.number)).await
    }

    /// A reader of the pull request's diff and files, at the commits in `pull`.
    pub(crate) fn reader<'a>(&'a self, pull: &'a PullRequest) -> PullReader<'a> {
        PullReader {
            forge: &*self.forge,
            number: self.number,
            head: &pull.head,
            base_ref: &pull.base_ref,
        }
    }

    pub(crate) async fn subject(&self, pull: &PullRequest) -> Result<Subject, ForgeError> {
        let (change, default_head) = self.reader(pull).change(None).await?;
        Ok(Subject {
            change: Change { background: self.forge.background(self.number).await, ..change },
            repository: format!("{} {}", pull.url.authority(), pull.repo_id),
            default_branch: Some(self.forge.source(&default_head)),
            head: Some(self.forge.source(&pull.head)),
            commit: Some(pull.head.to_string()),
            base: None,
            branch: None,
        })
    }

    pub(crate) fn external_repos(&self) -> ExternalRepos<'_> {
        ExternalRepos::new(&*self.forge, self.repository.clone())
    }

    /// Reads the findings and other state that this account's earlier reviews left in the summary comment. `name`
    /// separates several CI reviews of one pull request.
    pub(crate) async fn read_state(
        &self,
        pull: &PullRequest,
        name: Option<&str>,
    ) -> Result<EmbeddedState, ForgeError> {
        EmbeddedState::load(&*self.forge, self.number, pull, name).await
    }

    /// Withdraws an earlier approval, and warns the user if that fails. `name` tells apart several CI reviews of one
    /// pull request.
    pub(crate) async fn withdraw_approval(&self, name: Option<&str>) {
        if let Err(error) =
            StatelessPublisher::withdraw(&*self.forge, self.number, name, &self.verdict).await
        {
            terminal::warn(&format!("an earlier approval could not be withdrawn: {error}"));
        }
    }

    /// Ends a run whose review was skipped. It posts nothing, but withdraws an approval of an earlier head commit.
    pub(crate) async fn skip(&self, posting: &Posting<'_>) -> RunStatus {
        if !posting.embedded.is_of(posting.pull) {
            self.withdraw_approval(posting.name).await;
        }
        RunStatus::Done(None)
    }

    /// Posts a review, and returns how that ended. If it fails, this tells the user and, unless the head has moved,
    /// withdraws an earlier approval.
    pub(crate) async fn post(&self, posting: &Posting<'_>, reviewed: &Reviewed) -> RunStatus {
        let Posting { pull, rules, embedded, name, may_approve } = *posting;
        let round = reviewed.posting_data.clone().expect("the review is of a pull request");
        let post = StatelessPublisher {
            forge: self.forge.as_ref(),
            number: self.number,
            pull,
            report: &reviewed.report,
            elapsed: reviewed.elapsed,
            settings: &self.verdict.with_policy(rules.policy()),
            redactor: rules.redactor(),
            embedded: &embedded.after(
                (&pull.head, &pull.base_ref),
                round.ledger,
                round.baseline,
                !may_approve,
            ),
            name,
            may_approve,
        };
        let error = tokio::select! {
            posted = post.publish() => match posted {
                Ok(Posted { summary, refusal: None }) => return RunStatus::Done(summary),
                Ok(Posted { refusal: Some(message), .. }) => ForgeError::Refused { why: Refusal::Other, message },
                Err(error) => error,
            },
            Ok(()) = tokio::signal::ctrl_c() => return RunStatus::Cancelled(Exit::Interrupted),
        };
        terminal::print_note(
            &rules.redactor().text(&format!("error: posting the review failed: {error}")),
        );
        if let ForgeError::HeadMoved { .. } = error {
            RunStatus::Cancelled(Exit::Incomplete)
        } else {
            self.withdraw_approval(name).await;
            RunStatus::Failed(Stage::Post)
        }
    }
}
