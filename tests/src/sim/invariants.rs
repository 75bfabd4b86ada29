//! What must be true once a simulation has settled, whatever befell it.

use std::collections::HashSet;

use nitless_bot::render::Marker;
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
        self.verify_history().await?;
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
    let (summaries, mut replies): (Vec<_>, Vec<_>) =
        pull.summaries.iter().partition(|it| Marker::Summary.is_on(it));
    replies.extend(pull.replies.iter().map(|(_, reply)| reply));
    let is_answered_there =
        |(thread, _): &(_, _)| pull.said.iter().any(|(_, asked_in)| *asked_in == Some(*thread));
    require(pull.replies.iter().all(is_answered_there), "a reply is in the wrong thread")?;
    require(summaries.len() <= 1, "the summary was posted twice")?;
    require(are_distinct(replies.iter().copied()), "a reply was posted twice")?;
    let helps = replies.iter().filter(|reply| reply.contains("| Write | To |")).count();
    require(
        helps == pull.said.iter().filter(|(it, _)| it == "/help").count(),
        "a command was lost",
    )?;
    require(are_distinct(pull.reviews.iter().map(|it| &it.body)), "a review was posted twice")?;
    let comments = pull.reviews.iter().flat_map(|review| &review.comments);
    require(are_distinct(comments), "a finding was posted twice")?;
    if pull.is_closed {
        return Ok(());
    }

    let (head, is_blocked) = (pull.head(), pull.is_faulty() && !pull.is_waived);
    let (state, conclusion) = if is_blocked {
        (ReviewState::ChangesRequested, Conclusion::Failure)
    } else {
        (ReviewState::Approved, Conclusion::Success)
    };
    require(pull.conclusion() == Some(conclusion), "the head's check has the wrong conclusion")?;
    let summary = summaries.first().ok_or("there is no summary")?;
    require(summary.contains(head.short()), "the summary is of an older head")?;
    require(!summary.contains("try again"), "the summary is of a review that fell short")?;

    let mut approvals = pull.reviews.iter().filter(|review| review.state == ReviewState::Approved);
    let is_earned = approvals.all(|review| review.commit == head && !is_blocked);
    require(is_earned, "an approval stands for a head that did not earn it")?;
    let stance = pull.reviews.iter().rfind(|review| review.state != ReviewState::Commented);
    require(stance.is_some_and(|review| review.state == state), "the wrong verdict stands")?;
    require(summary.contains("· 1 blocking finding") == is_blocked, "a finding was lost")?;
    let mut posted =
        pull.reviews.iter().flat_map(|review| &review.comments).filter_map(|it| Marker::read(it));
    let is_listed =
        |marker| matches!(marker, Marker::Finding(id) if summary.contains(&format!("`{id}`\n")));
    require(!is_blocked || posted.any(is_listed), "a finding's comment was lost")?;

    // Only another round, or a decision, has more to say of the same head.
    let rounds = pull.checks.iter().filter(|check| check.commit == head).count();
    let is_of_a_round = |body| matches!(Marker::read(body), Some(Marker::Review { .. }));
    let reviews =
        pull.reviews.iter().filter(|it| it.commit == head && is_of_a_round(&it.body)).count();
    require(reviews <= rounds + usize::from(pull.is_waived), "the head has a review too many")
}
