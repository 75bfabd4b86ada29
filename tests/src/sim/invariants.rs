//! The invariants that must hold once a simulation has settled, whatever faults it had.

use std::collections::HashSet;

use nitless_bot::render::Marker;
use nitless_forge::{CheckStatus, Conclusion, ReviewState};

use super::code::PayFile;
use super::service::EXCLUDED_LABEL;
use super::talk::{finding_comments, open_finding_comments};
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
        self.chaos.set_failure_rate(0.0);
        self.settle().await?;
        self.verify_history().await?;
        require(self.model().paid_twice == 0, "a journalled call was made again")?;
        require(self.queues.dead_letters() == 0, "a message became a dead letter")?;
        let world = self.world();
        require(world.refused_writes == 0, "the forge's write limits were exceeded")?;
        for pull in &world.pulls {
            let result = pull.verify_passes(&self.model().shown).and_then(|()| verify(pull));
            result.map_err(|why| format!("{why}: {pull:?}"))?;
        }
        Ok(())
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
        pull.own_comments.iter().partition(|it| Marker::Summary.is_on(it));
    replies.extend(pull.replies.iter().map(|(_, reply)| reply));
    let is_answered_there = |(thread, reply): &(_, String)| {
        let is_its_own = |id| {
            finding_comments(pull).any(|it| it.id == *thread && Marker::Finding(id).is_on(&it.body))
        };
        if let Some(Marker::FailedFix { finding, .. }) = Marker::read(reply) {
            return is_its_own(finding);
        }
        pull.user_comments.iter().any(|comment| comment.thread == Some(*thread))
    };
    require(pull.replies.iter().all(is_answered_there), "a reply is in the wrong thread")?;
    require(summaries.len() <= 1, "the summary was posted twice")?;
    require(are_distinct(replies.iter().copied()), "a reply was posted twice")?;
    let helps = replies.iter().filter(|reply| reply.contains("| Write | To |")).count();
    require(
        helps == pull.user_comments.iter().filter(|comment| comment.body == "/help").count(),
        "a command was lost",
    )?;
    require(are_distinct(pull.reviews.iter().map(|it| &it.body)), "a review was posted twice")?;
    let comments = pull.reviews.iter().flat_map(|review| &review.comments);
    require(are_distinct(comments), "a finding was posted twice")?;
    if pull.is_closed { Ok(()) } else { verify_head(pull, summaries.first().copied()) }
}

/// Checks that an open pull request's newest head has the verdict that its code calls for.
fn verify_head(pull: &Pull, summary: Option<&String>) -> Result<(), String> {
    let (head, commit) = (pull.head(), pull.heads.last().expect("a head"));
    let is_blocked = !pull.is_waived && !pull.blockers(commit).is_empty();
    let mut approvals = pull.reviews.iter().filter(|review| review.state == ReviewState::Approved);
    let is_earned = approvals.all(|review| review.commit == head && !is_blocked);
    require(is_earned, "an approval stands for a head that did not earn it")?;
    let conclusion = pull.conclusion().ok_or("the head has no check")?;
    let may_be_unread = pull.may_be_paused
        || pull.labels.iter().any(|label| label == EXCLUDED_LABEL)
        || pull.heads.iter().any(|commit| commit.was_overridden);
    if may_be_unread {
        return Ok(());
    }

    // A defect that was declined, or that a push has made milder, may or may not still be open.
    let is_clean = pull.is_waived || commit.claim().is_none() && commit.tokens.is_empty();
    let has_source = commit.pay != PayFile::Removed || pull.parts > 0 || !commit.tokens.is_empty();
    if is_blocked {
        require(conclusion == Conclusion::Failure, "a blocker does not fail the check")?;
    } else if is_clean && commit.separator.is_some() {
        require(conclusion != Conclusion::Failure, "a blocker that is gone fails the check")?;
    } else if is_clean {
        let expected = if has_source { Conclusion::Success } else { Conclusion::Skipped };
        require(conclusion == expected, "a head with nothing wrong does not pass")?;
    }
    if !has_source {
        return Ok(());
    }
    let summary = summary.ok_or("there is no summary")?;
    require(summary.contains(head.short()), "the summary is of an older head")?;
    require(!summary.contains("try again"), "the summary is of a review that fell short")?;

    let verdict = pull.reviews.iter().rfind(|review| review.state != ReviewState::Commented);
    let verdict = verdict.map(|review| review.state).filter(|it| *it != ReviewState::Dismissed);
    let is_all_seen = !commit.has_picture && commit.separator.is_none();
    let is_right = match verdict {
        _ if conclusion == Conclusion::Failure => verdict == Some(ReviewState::ChangesRequested),
        Some(ReviewState::Approved) => conclusion == Conclusion::Success && !commit.has_picture,
        None => conclusion != Conclusion::Success || !is_all_seen,
        Some(_) => false,
    };
    require(is_right, "the wrong verdict stands")?;
    let headline = summary.lines().find(|line| line.starts_with("### ")).unwrap_or_default();
    let names_a_blocker = headline.replace("not blocking", "").contains("blocking");
    require(names_a_blocker == (conclusion == Conclusion::Failure), "a finding was lost")?;
    require(
        !is_blocked || open_finding_comments(pull).next().is_some(),
        "a finding's comment was lost",
    )?;

    // Only another round or a decline may add a review to the same head.
    let rounds = pull.checks.iter().filter(|check| check.commit == head).count();
    let is_of_a_round = |body| matches!(Marker::read(body), Some(Marker::Review { .. }));
    let reviews =
        pull.reviews.iter().filter(|it| it.commit == head && is_of_a_round(&it.body)).count();
    require(reviews <= rounds + pull.declined.len(), "the head has a review too many")
}
