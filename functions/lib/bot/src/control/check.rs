//! Writes the check run.
//!
//! A check belongs to a commit, and the newest of a name counts for every pull request with that head. So where several
//! share one, all their checks show the worst of their verdicts. Otherwise a second pull request with a harmless base
//! would clear the first one's blocker, and one that was closed would leave the first one cancelled.

use std::time::Duration;

use nitless_engine::Standing;
use nitless_events::CHECK_NAME;
use nitless_forge::{
    CheckId, CheckReport, CheckStatus, Conclusion, Forge, ForgeError, NewCheck, Sha,
};
use url::Url;

use super::act::{ActionError, Executor};
use crate::error::{Error, redacted_message};
use crate::plan;
use crate::publish::ignore_refusal;
use crate::records::{self, keys};
use crate::render::{self, CheckText};
use crate::state::{CheckState, HeadIndexEntry, Override, RunResult, Skip, State};

/// How long control waits before it tries again to pass a check run, while another pull request with the same head
/// commit has no verdict yet.
const SIBLING_POLL: Duration = Duration::from_mins(1);

/// A pull request that has, or had, the same head commit as the one whose check run is being written.
struct Sibling {
    number: u64,
    check: Option<CheckId>,
    /// The check run status that this other pull request's own verdict gives. `None` if the shared commit is no longer
    /// its head.
    status: Option<CheckStatus>,
}

impl Sibling {
    fn conclusion(&self) -> Option<Conclusion> {
        match self.status? {
            CheckStatus::Completed(conclusion) => Some(conclusion),
            CheckStatus::Queued | CheckStatus::InProgress => None,
        }
    }
}

impl Executor<'_> {
    /// The external ID of a generation's check run, which tells it from other check runs on the same commit.
    pub(super) fn check_key(&self, generation: u64) -> String {
        format!("{}/{generation}", self.posts.number)
    }

    pub(super) async fn create_check(
        &self,
        check_state: &CheckState,
    ) -> Result<CheckId, ActionError> {
        let check = NewCheck {
            name: CHECK_NAME.to_owned(),
            commit: self.pull.head.clone(),
            external_id: self.check_key(self.state.generation),
            report: CheckReport {
                details: self.details(),
                ..self.shared_report(&self.pull.head, check_state).await?
            },
        };
        self.show_reviewing(check_state).await?;
        Ok(self.posts.forge.create_check(&check).await?.id)
    }

    /// Shows or hides the forge's indicator that a review is running. It is optional, so a refusal is ignored. It stays
    /// on when a newer review replaces the running one.
    async fn show_reviewing(&self, check_state: &CheckState) -> Result<(), ForgeError> {
        let is_reviewing = check_state.is_pending() || *check_state == CheckState::Superseded;
        ignore_refusal(self.posts.forge.show_reviewing(self.posts.number, is_reviewing).await)
    }

    /// The URL of the current review's page on the dashboard. `None` if there is no dashboard or no current review.
    fn details(&self) -> Option<Url> {
        let root = self.control.platform.history.url.as_ref()?;
        root.url().join(&self.state.id()?.page(&self.repo.name)).ok()
    }

    pub(super) async fn update_check(
        &self,
        id: CheckId,
        check_state: &CheckState,
    ) -> Result<(), ActionError> {
        let head = self.state.check.as_ref().map_or(&self.pull.head, |check| &check.head);
        let report = self.shared_report(head, check_state).await?;
        self.show_reviewing(check_state).await?;
        Ok(self.posts.forge.update_check(id, head, &report).await?)
    }

    pub(super) async fn has_group_check(&self, commit: &Sha) -> Result<bool, ForgeError> {
        Ok(self.posts.forge.find_check(commit, None).await?.is_some())
    }

    /// Creates a check run on a merge queue's commit, with the status of the pull request's own check. Does nothing if
    /// the commit has one already, or the pull request has none.
    pub(super) async fn check_group(&self, commit: &Sha) -> Result<(), ActionError> {
        let Some(own) = &self.state.check else { return Ok(()) };
        if !self.has_group_check(commit).await? {
            let text = render::Check::MergeGroup(self.posts.number.0).text();
            let check = NewCheck {
                name: CHECK_NAME.to_owned(),
                commit: commit.clone(),
                external_id: self.check_key(own.generation),
                report: report(own.check_state.status(&self.settings.verdicts), text),
            };
            self.posts.forge.create_check(&check).await?;
        }
        Ok(())
    }

    /// What this pull request's check run shows: once it has a verdict, the worst one of all pull requests with this
    /// head. If its own is worst, it is copied to theirs. A passing verdict waits until all have one.
    async fn shared_report(
        &self,
        head: &Sha,
        check_state: &CheckState,
    ) -> Result<CheckReport, ActionError> {
        let own =
            report(check_state.status(&self.settings.verdicts), self.text(check_state).await?);
        let CheckStatus::Completed(conclusion) = own.status else { return Ok(own) };
        let siblings = self.siblings(head).await?;
        if conclusion.passes()
            && siblings.iter().any(|it| it.status.is_some() && it.conclusion().is_none())
        {
            return Err(ActionError::Postponed(SIBLING_POLL));
        }
        let shared = |number, conclusion| {
            report(CheckStatus::Completed(conclusion), render::Check::SharedHead(number).text())
        };
        let verdicts = siblings.iter().filter_map(|it| Some((it.number, it.conclusion()?)));
        if let Some((number, worst)) = verdicts.max_by_key(|(_, it)| weight(*it))
            && weight(worst) > weight(conclusion)
        {
            return Ok(shared(number, worst));
        }
        let is_overruled = |sibling: &&Sibling| match (sibling.status, sibling.conclusion()) {
            (None, _) => conclusion != Conclusion::Cancelled,
            (_, theirs) => theirs.is_some_and(|theirs| weight(theirs) < weight(conclusion)),
        };
        let ours = shared(self.posts.number.0, conclusion);
        for id in siblings.iter().filter(is_overruled).filter_map(|sibling| sibling.check) {
            self.posts.forge.update_check(id, head, &ours).await?;
        }
        Ok(own)
    }

    /// Reads the other pull requests that have, or had, the commit `head` as their head.
    async fn siblings(&self, head: &Sha) -> Result<Vec<Sibling>, Error> {
        let (store, settings) = (self.store(), &self.settings.verdicts);
        let prefix = keys::head_entries(&self.state.pull, head);
        let own = keys::head_entry(&self.state.pull, head);
        let entries = store.query(&prefix.partition, &prefix.sort).await?;
        let mut siblings = Vec::new();
        for item in entries.iter().filter(|item| item.key != own) {
            let HeadIndexEntry { pull, check, .. } = records::decode(item)?;
            let state = records::state(store, &pull).await?.filter(|state| state.has_head(head));
            let check_state = state.and_then(|state| match state.publication() {
                Some(publication) => Some(CheckState::Verdict(publication.facts)),
                None => plan::check_state(&state, state.current.as_ref()?, settings, self.now()),
            });
            let status = check_state.map(|check_state| check_state.status(settings));
            siblings.push(Sibling { number: pull.number, check, status });
        }
        Ok(siblings)
    }

    async fn text(&self, check_state: &CheckState) -> Result<CheckText, Error> {
        let check = match check_state {
            CheckState::Queued => render::Check::Queued,
            CheckState::AwaitingCi => render::Check::AwaitingCi,
            CheckState::InProgress => render::Check::InProgress,
            CheckState::Waiting => render::Check::Waiting,
            CheckState::Drafted => render::Check::Drafted,
            CheckState::Superseded => render::Check::Superseded,
            CheckState::Closed => render::Check::Closed,
            CheckState::Skipped(skip) => render::Check::Skipped(skip),
            CheckState::Paused => render::Check::Skipped(&Skip::PausedHere),
            CheckState::PauseOverridden => {
                let given = self.state.current.as_ref().and_then(|it| it.pause_override.as_ref());
                let Override { by, reason } = given.expect("the plan has seen this override");
                render::Check::PauseOverridden { by: by.as_str(), reason }
            }
            CheckState::StillBlocked(skip) => render::Check::StillBlocked(skip),
            CheckState::StillIncomplete(skip) => render::Check::StillIncomplete(skip),
            CheckState::StillDrafted(skip) => render::Check::StillDrafted(skip),
            CheckState::Verdict(facts) => match &self.publication().result {
                RunResult::GaveUp(cause)
                    if facts.standing == Standing::Failed && !facts.is_overridden =>
                {
                    render::Check::GaveUp(cause, self.publication().retry.map(|it| it.at))
                }
                _ => return self.verdict_text().await,
            },
        };
        Ok(check.text_at(check_state.status(&self.settings.verdicts)))
    }

    async fn verdict_text(&self) -> Result<CheckText, Error> {
        let (report, records) = self.report().await?;
        let publisher = self.publisher(&report, &records);
        let mut round = publisher.round(&self.publication().warnings);
        round.links.summary.clone_from(&self.publication().summary);
        // A finding with no link is printed in full, which is better than a check that never concludes.
        round.links.comments = publisher.posted_findings().await.unwrap_or_default();
        Ok(round.check())
    }
}

/// Gives up on a pull request that can no longer be read from the forge: marks its state as closed, and tries once to
/// conclude its pending check run as a failure.
pub(super) async fn abandon(forge: &dyn Forge, state: &mut State) {
    state.close();
    let Some(check) = state.check.as_mut().filter(|it| it.check_state.is_pending()) else { return };
    let Some(id) = check.id else { return };
    let text = render::Check::GaveUp("the pull request could not be read for a day", None).text();
    let failure = report(CheckStatus::Completed(Conclusion::Failure), text);
    match forge.update_check(id, &check.head, &failure).await {
        Ok(()) => check.check_state = CheckState::Closed,
        Err(error) => {
            tracing::warn!(error = redacted_message(&error), "a check could not be ended");
        }
    }
}

fn report(status: CheckStatus, CheckText { title, summary }: CheckText) -> CheckReport {
    CheckReport { status, title, summary, details: None }
}

/// Ranks a check run's conclusion: the highest is shown when pull requests share a head commit. Those that allow a
/// merge rank the same, so a temporary wait for CI is never copied to another pull request's check and left there.
fn weight(conclusion: Conclusion) -> u8 {
    match conclusion {
        Conclusion::Cancelled => 0,
        _ if conclusion.passes() => 1,
        Conclusion::Failure => 3,
        _ => 2,
    }
}
