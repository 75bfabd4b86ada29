//! Writes the check run.
//!
//! A check belongs to a commit, and the newest of a name counts for every pull request with that
//! head. So where several share one, all their checks show the worst of their verdicts: otherwise
//! a second pull request with a harmless base would clear the first one's blocker.

use nitless_events::PullRef;
use nitless_forge::{CheckId, CheckReport, CheckStatus, Conclusion, NewCheck};

use super::act::{Actor, Fault};
use crate::render::{self, CheckText};
use crate::state::{Ending, Face, Skip, State};
use crate::{Error, plan, records};

/// The name that branch rules require.
const NAME: &str = "Nitless";

/// Another open pull request with the same head, whose check has concluded or is about to.
struct Sibling {
    number: u64,
    check: Option<CheckId>,
    conclusion: Conclusion,
}

impl Actor<'_> {
    /// What tells a generation's check from any other on the same commit.
    pub(super) fn check_key(&self, generation: u64) -> String {
        format!("{}/{generation}", self.posts.number)
    }

    pub(super) async fn create_check(&self, face: &Face) -> Result<CheckId, Fault> {
        let check = NewCheck {
            name: NAME.to_owned(),
            commit: self.pull.head.clone(),
            external_id: self.check_key(self.state.generation),
            report: self.agreed_report(face).await?,
        };
        Ok(self.posts.forge.create_check(&check).await?.id)
    }

    pub(super) async fn update_check(&self, id: CheckId, face: &Face) -> Result<(), Fault> {
        let report = self.agreed_report(face).await?;
        Ok(self.posts.forge.update_check(id, &report).await?)
    }

    /// What our check should show, after bringing the checks of any siblings into line with it.
    async fn agreed_report(&self, face: &Face) -> Result<CheckReport, Fault> {
        let own = report(face.status(&self.control.verdicts), self.text(face).await?);
        let CheckStatus::Completed(conclusion) = own.status else { return Ok(own) };
        if conclusion == Conclusion::Cancelled {
            return Ok(own);
        }
        let siblings = self.siblings().await?;
        let worse = siblings
            .iter()
            .filter(|sibling| badness(sibling.conclusion) > badness(conclusion))
            .max_by_key(|sibling| badness(sibling.conclusion));
        let shared = |number, conclusion| {
            report(CheckStatus::Completed(conclusion), render::Check::SharedHead(number).text())
        };
        if let Some(sibling) = worse {
            return Ok(shared(sibling.number, sibling.conclusion));
        }
        for sibling in siblings.iter().filter(|s| badness(s.conclusion) < badness(conclusion)) {
            if let Some(id) = sibling.check {
                self.posts.forge.update_check(id, &shared(self.posts.number.0, conclusion)).await?;
            }
        }
        Ok(own)
    }

    async fn siblings(&self) -> Result<Vec<Sibling>, Error> {
        let (store, settings) = (&*self.control.store, &self.control.verdicts);
        let own = records::head_key(&self.state.pull, &self.pull.head);
        let mut siblings = Vec::new();
        for item in store.query(&own.partition, "").await?.iter().filter(|item| item.key != own) {
            let pull: PullRef = records::decode(item)?;
            let state: Option<State> = records::get(store, &records::state_key(&pull)).await?;
            if let Some(state) = &state
                && let Some(open) = &state.open
                && open.subject.head == self.pull.head
                && let Some(face) = plan::face(state, open, settings, self.control.clock.now())
                && let CheckStatus::Completed(conclusion) = face.status(settings)
            {
                let check = state.check.as_ref().filter(|c| c.generation == state.generation);
                let check = check.and_then(|check| check.id);
                siblings.push(Sibling { number: pull.number, check, conclusion });
            }
        }
        Ok(siblings)
    }

    async fn text(&self, face: &Face) -> Result<CheckText, Error> {
        let check = match face {
            Face::Queued => render::Check::Queued,
            Face::InProgress => render::Check::InProgress,
            Face::Superseded => render::Check::Superseded,
            Face::Closed => render::Check::Closed,
            Face::Skipped(skip) => render::Check::Skipped(reason(skip)),
            Face::StillBlocked(skip) => render::Check::StillBlocked(reason(skip)),
            Face::Verdict(_) => match &self.publication().ending {
                Ending::GaveUp(cause) => render::Check::GaveUp(cause),
                Ending::Reported { .. } => return self.verdict_text().await,
            },
        };
        Ok(check.text())
    }

    async fn verdict_text(&self) -> Result<CheckText, Error> {
        let report = self.report().await?;
        let publisher = self.publisher(&report);
        let mut round = publisher.round(&self.publication().mishaps);
        round.links.summary.clone_from(&self.publication().summary);
        // Without its link a finding is printed in full, which beats a check that never concludes.
        round.links.comments = publisher.posted_findings().await.unwrap_or_default();
        Ok(round.check())
    }
}

fn report(status: CheckStatus, CheckText { title, summary }: CheckText) -> CheckReport {
    CheckReport { status, title, summary }
}

fn reason(skip: &Skip) -> render::Skip<'_> {
    match skip {
        Skip::Draft => render::Skip::Draft,
        Skip::IgnoredAuthor(login) => render::Skip::IgnoredAuthor(login.as_str()),
    }
}

/// Conclusions that let a merge through rank alike, so a hold that lifts later leaves no trace.
fn badness(conclusion: Conclusion) -> u8 {
    match conclusion {
        _ if conclusion.passes() => 0,
        Conclusion::Failure => 2,
        _ => 1,
    }
}
