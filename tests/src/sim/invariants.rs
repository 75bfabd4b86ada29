//! What must be true once a simulation has settled, whatever befell it.

use std::collections::HashSet;

use nitless_forge::{CheckStatus, Conclusion, ReviewState};

use super::{Pull, Sim};

fn require(holds: bool, what: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(what.to_owned()) }
}

/// Whether no two posts open with the same marker.
fn are_distinct<'a>(mut bodies: impl Iterator<Item = &'a String>) -> bool {
    let mut markers = HashSet::new();
    bodies.all(|body| markers.insert(body.lines().next()))
}

impl Sim {
    /// Ends all faults, lets the service settle, and names the first promise that it has broken.
    /// `REVIEW_APPROVE` must be `always`, so that every head calls for a review.
    pub async fn verify(&self) -> Result<(), String> {
        self.chaos.fail(0.0);
        self.settle().await?;
        require(self.bill().paid_twice == 0, "a journalled call was made again")?;
        require(self.queues.dead_letters() == 0, "a message became a dead letter")?;
        let world = self.world();
        require(world.refused_writes == 0, "the forge's write limits were exceeded")?;
        world
            .pulls
            .iter()
            .try_for_each(|pull| verify(pull).map_err(|why| format!("{why}: {pull:?}")))
    }
}

fn verify(pull: &Pull) -> Result<(), String> {
    let is_concluded = |status| matches!(status, CheckStatus::Completed(_));
    require(pull.checks.iter().all(|it| is_concluded(it.status)), "a check is left spinning")?;
    let mut rounds = HashSet::new();
    require(
        pull.checks.iter().all(|it| rounds.insert(&it.external_id)),
        "a check was posted twice",
    )?;
    require(pull.summaries.len() <= 1, "the summary was posted twice")?;
    require(are_distinct(pull.reviews.iter().map(|it| &it.body)), "a review was posted twice")?;
    let comments = pull.reviews.iter().flat_map(|review| &review.comments);
    require(are_distinct(comments), "a finding was posted twice")?;
    if pull.is_closed {
        return Ok(());
    }

    let head = pull.head();
    let (state, conclusion) = if pull.is_faulty() {
        (ReviewState::ChangesRequested, Conclusion::Failure)
    } else {
        (ReviewState::Approved, Conclusion::Success)
    };
    require(pull.conclusion() == Some(conclusion), "the head's check has the wrong conclusion")?;
    let summary = pull.summaries.first().ok_or("there is no summary")?;
    require(summary.contains(head.short()), "the summary is of an older head")?;
    require(!summary.contains("try again"), "the summary is of a review that fell short")?;

    let mut approvals = pull.reviews.iter().filter(|review| review.state == ReviewState::Approved);
    let is_earned = approvals.all(|review| review.commit == head && !pull.is_faulty());
    require(is_earned, "an approval stands for a head that did not earn it")?;
    let stance = pull.reviews.iter().rfind(|review| review.state != ReviewState::Commented);
    require(stance.is_some_and(|review| review.state == state), "the wrong verdict stands")?;
    let found = format!("bug_{}_{}", pull.number, pull.heads.len());
    let mut comments = pull.reviews.iter().flat_map(|review| &review.comments);
    require(comments.any(|it| it.contains(&found)) == pull.is_faulty(), "a finding was lost")?;

    // Only a round that fell short, or was held, leaves a later one of the same head more to say.
    let rounds = pull.checks.iter().filter(|check| check.commit == head).count();
    let reviews = pull.reviews.iter().filter(|review| review.commit == head).count();
    require((1..=rounds).contains(&reviews), "the head has not exactly one review")
}
