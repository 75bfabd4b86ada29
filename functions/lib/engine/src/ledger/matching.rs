//! Decides whether a claim is an earlier finding.
//!
//! A claim counts as a repeat without the verifier only if it is clearly the same and not rated higher. Any other claim
//! goes to the verifier, which sees the earlier findings near it. Without a verdict the claim is new: a repeat costs a
//! comment, but a lost finding costs a bug.

use nitless_core::text::without_whitespace;

use super::location::LocationMatch;
use super::{Entry, ObsoleteReason, Origin, Status};
use crate::config::Rules;
use crate::report::{Confidence, Finding, Risk, is_same_title};

/// How many lines apart two claims of one round may be and still be duplicates.
const NEARBY: u32 = 3;
/// How many lines from a claim an earlier finding may be and still be shown to the model as a possible duplicate.
const VERIFIER_DISTANCE: u32 = 10;

/// Whether a model's claim is a new defect, or repeats, updates or replaces an earlier finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Match {
    /// The model's claim repeats the earlier finding with this index, and adds nothing to it.
    Repeats(usize),
    /// The claim is the same defect as the earlier finding with this index, which has come back or is now rated higher.
    /// It gets no new comment.
    Updates(usize),
    /// The claim is a more serious form of the earlier finding with this index, and needs its own comment.
    Replaces(usize),
    New,
}

/// A finding's risk and confidence, and whether it blocks the merge.
#[derive(Clone, Copy)]
pub(crate) struct Rating {
    risk: Risk,
    confidence: Confidence,
    pub(super) blocks: bool,
}

impl Rating {
    pub(crate) fn of(finding: &Finding, rules: &Rules) -> Self {
        Self::at(finding.confidence, finding, rules)
    }

    /// The rating that the model first gave the finding, before its confidence was capped for lack of verification.
    fn claimed(entry: &Entry, rules: &Rules) -> Self {
        match entry.origin {
            Origin::Unverified(confidence) => Self::at(confidence, &entry.finding, rules),
            Origin::Model | Origin::Code => Self::of(&entry.finding, rules),
        }
    }

    fn at(confidence: Confidence, finding: &Finding, rules: &Rules) -> Self {
        let blocks = !rules.is_minor(finding.risk)
            && rules.strictness(&finding.path).blocks(finding.risk, confidence);
        Self { risk: finding.risk, confidence, blocks }
    }

    /// Whether this rating has a higher risk or confidence than the other, or blocks where the other does not.
    pub(crate) fn is_higher_than(self, other: Self) -> bool {
        !other.is_at_least(self) || self.confidence > other.confidence
    }

    /// Whether this rating has at least the other's risk, and blocks the merge if the other does.
    pub(crate) fn is_at_least(self, other: Self) -> bool {
        self.risk >= other.risk && (self.blocks || !other.blocks)
    }
}

/// Sets whether a finding blocks the merge, and whether its risk is too low for a comment (`minor`). A minor finding
/// also stops being `inline`.
pub(crate) fn apply_rating(finding: &mut Finding, rules: &Rules) {
    finding.blocking = Rating::of(finding, rules).blocks;
    finding.minor = rules.is_minor(finding.risk);
    finding.inline &= !finding.minor;
}

/// Decides how a model's claim relates to the earlier findings. `named` is the id of the earlier finding that the
/// verifying model says is the same defect, if any.
pub(super) fn match_claim(
    claim: &Entry,
    named: Option<&str>,
    earlier: &[(Entry, LocationMatch)],
    rules: &Rules,
) -> Match {
    let decide = |(at, (known, location)): (usize, &(Entry, LocationMatch))| {
        let is_named = named == Some(&known.finding.id);
        if !can_match(known, *location)
            || !(is_named || is_clearly_same(&claim.finding, known, *location))
        {
            return None;
        }
        let (actual, claimed) = (Rating::of(&claim.finding, rules), Rating::claimed(claim, rules));
        let old = Rating::of(&known.finding, rules);
        // Two claims that both lack a verdict are compared as the reviewer rated them.
        let compared = if claim.finding.verified { old } else { Rating::claimed(known, rules) };
        let is_unchanged = *location == LocationMatch::Same
            && is_same_title(&claim.finding.title, &known.finding.title);
        Some(if known.status.is_closed_by_engine() {
            if is_unchanged || old.is_at_least(actual) { Match::Updates(at) } else { Match::New }
        } else if !claimed.is_higher_than(compared) {
            Match::Repeats(at)
        } else if known.status.is_settled() {
            // A writer's decision covers the same defect, unless that has turned out to do more harm.
            let does_more_harm = claimed.risk > old.risk && claimed.risk.is_serious();
            let is_covered = is_named || claim.status == known.status;
            if is_covered && !does_more_harm { Match::Repeats(at) } else { Match::New }
        } else if !actual.is_at_least(old) {
            // Each may be rated higher in one respect, and then both stay.
            if old.is_at_least(claimed) { Match::Repeats(at) } else { Match::New }
        } else if is_unchanged || old.is_at_least(actual) {
            Match::Updates(at)
        } else {
            Match::Replaces(at)
        })
    };
    let matches = earlier.iter().enumerate().filter_map(decide);
    let best = matches.min_by_key(|found| match found {
        Match::Repeats(_) => 0,
        Match::Updates(_) | Match::Replaces(_) => 1,
        Match::New => 2,
    });
    best.unwrap_or(Match::New)
}

/// Whether a new finding of a built-in check, such as the secret scan, is the same as a known one. Path and title must
/// match, and then a secret's hash if both have one, or else the lines or the id.
pub(super) fn is_made_again(made: &Entry, known: &Entry, location: LocationMatch) -> bool {
    let (new, old) = (&made.finding, &known.finding);
    if known.origin != Origin::Code || (&new.path, &new.title) != (&old.path, &old.title) {
        return false;
    }
    match (&made.fingerprint, &known.fingerprint) {
        (Some(new), Some(old)) => new == old,
        _ if matches!(location, LocationMatch::Same | LocationMatch::Edited) => gap(new, old) == 0,
        _ => new.id == old.id,
    }
}

/// Whether the model should be asked if a claim and an earlier finding are the same defect: they are near each other,
/// or are in the same file and the lines of either are uncertain.
pub(super) fn is_near_enough(claim: &Finding, known: &Entry, location: LocationMatch) -> bool {
    let is_placed = claim.grounded && location != LocationMatch::Unknown;
    let is_near = |old: Finding| {
        old.path == claim.path && (!is_placed || gap(claim, &old) <= VERIFIER_DISTANCE)
    };
    can_match(known, location) && known.finding.at_each_place().any(is_near)
}

/// Whether a model's claim may count as the same defect as the earlier finding `known`, whose code is in the state
/// `location`. For example, a finding that the engine closed matches only if its code is in the change, unchanged.
fn can_match(known: &Entry, location: LocationMatch) -> bool {
    known.origin != Origin::Code
        && known.status != Status::Superseded(ObsoleteReason::Replaced)
        && !matches!(location, LocationMatch::Gone(_))
        && (!known.status.is_closed_by_engine() || location == LocationMatch::Same)
}

/// Whether a claim clearly repeats the earlier finding `known`: same title or fix, and on the same code. If the quote
/// of either was not found, the same file is enough in place of the same code.
fn is_clearly_same(claim: &Finding, known: &Entry, location: LocationMatch) -> bool {
    let old = &known.finding;
    let code = |finding: &Finding| without_whitespace(&finding.code().concat());
    let is_on_its_code = match location {
        _ if !claim.grounded || !old.grounded => true,
        LocationMatch::Same | LocationMatch::Edited => gap(claim, old) == 0,
        LocationMatch::Replaced => gap(claim, old) == 0 && known.status == Status::Open,
        LocationMatch::Unknown | LocationMatch::Gone(_) => code(claim) == code(old),
    };
    let is_at_other_place = || {
        let mut others = old.other_places.iter().map(|place| old.at(place));
        others.any(|there| is_duplicate(claim, &there) && code(claim) == code(&there))
    };
    (&claim.path, claim.side) == (&old.path, old.side)
        && is_on_its_code
        && says_the_same(claim, old)
        || is_at_other_place()
}

/// Whether two claims of one round are clearly the same defect.
pub(crate) fn is_duplicate(a: &Finding, b: &Finding) -> bool {
    (&a.path, a.side) == (&b.path, b.side)
        && match gap(a, b) {
            0 => says_the_same(a, b),
            1..=NEARBY => is_same_title(&a.title, &b.title) && a.body == b.body,
            _ => false,
        }
}

fn says_the_same(a: &Finding, b: &Finding) -> bool {
    is_same_title(&a.title, &b.title) || (a.edit().is_some() && a.edit() == b.edit())
}

/// How many lines apart two findings are, or 0 if their line numbers overlap. Their files are not compared.
pub(crate) fn gap(a: &Finding, b: &Finding) -> u32 {
    a.start_line.max(b.start_line).saturating_sub(a.line.min(b.line))
}
