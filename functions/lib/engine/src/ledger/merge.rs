//! Merges the findings of all batches into one sorted list, with each defect in it once.

mod causes;

use std::cmp::Reverse;
use std::collections::HashMap;

use nitless_core::journal::Key;
use nitless_core::text::without_whitespace;

use crate::config::Rules;
use crate::ledger::{Entry, NewEntry, Origin, Rating, apply_rating, is_duplicate};
use crate::report::{Confidence, Finding, ID_LENGTH, MAX_OTHER_PLACES, is_same_title};
use crate::scope::Scope;

/// Merges duplicate findings, and returns the rest most serious first. Sets each one's id, whether it blocks the merge,
/// and whether it gets an inline comment. Removes the suggested fix from a finding of low confidence.
pub(crate) fn merge_findings(found: Vec<NewEntry>, scope: &Scope, rules: &Rules) -> Vec<NewEntry> {
    let (by_code, by_model) = found.into_iter().partition(|new| new.entry.origin == Origin::Code);
    let mut found = causes::join(without_duplicates(by_model, rules), scope, rules);
    found.extend::<Vec<_>>(by_code);
    found.sort_by_cached_key(|NewEntry { entry: Entry { finding, .. }, .. }| {
        (finding.path.clone(), finding.side, finding.line)
    });
    let mut seen = HashMap::<Key, usize>::new();
    for NewEntry { entry, .. } in &mut found {
        let identity = identity(&entry.finding, entry.fingerprint.as_deref());
        let earlier = seen.entry(identity).and_modify(|count| *count += 1).or_default();
        entry.finding.id = id(identity, *earlier);
    }
    found.sort_by_key(|new| Reverse((new.entry.finding.risk, new.entry.finding.confidence)));
    let mut comments_left = rules.max_comments();
    for finding in found.iter_mut().map(|new| &mut new.entry.finding) {
        let is_doubtful = finding.confidence == Confidence::Low;
        if is_doubtful {
            finding.withhold_fix();
        }
        apply_rating(finding, rules);
        finding.inline &= comments_left > 0 && (!is_doubtful || finding.risk.is_serious());
        comments_left -= usize::from(finding.inline);
    }
    found
}

/// The id that a model's finding will get, unless another finding on the same code already has that id.
pub(crate) fn first_id(finding: &Finding) -> String {
    id(identity(finding, None), 0)
}

fn id(identity: Key, earlier: usize) -> String {
    Key::of([&*identity.to_string(), &earlier.to_string()]).short(ID_LENGTH)
}

/// The hash from which a finding's id is made. It covers the path and the first of these that exists: the `fingerprint`
/// of a secret, the finding's code, or its title.
fn identity(finding: &Finding, fingerprint: Option<&str>) -> Key {
    let code: String = finding.code().into_iter().map(without_whitespace).collect();
    let subject = fingerprint.unwrap_or(if code.is_empty() { &finding.title } else { &code });
    Key::of([finding.path.as_str(), subject])
}

/// Keeps the most serious of each set of duplicates, so that merging never lowers a risk. A blocking finding is never
/// merged into one that does not block, nor a shown finding into a suppressed one.
///
/// Two reviewers that report exactly the same lines usually mean one defect, in words that cannot be matched. They
/// share one comment: the less serious finding joins the other's text. If it blocks, it stays apart, in the summary.
fn without_duplicates(mut found: Vec<NewEntry>, rules: &Rules) -> Vec<NewEntry> {
    found.sort_by_key(|NewEntry { entry: Entry { finding: it, .. }, .. }| {
        Reverse((it.risk, it.confidence, it.verified, it.suggestion.is_some()))
    });
    let mut kept: Vec<NewEntry> = Vec::new();
    let mut by_path = HashMap::<_, Vec<usize>>::new();
    for mut new in found {
        let (next, status) = (&mut new.entry.finding, &new.entry.status);
        let neighbours = by_path.entry((next.path.clone(), next.side)).or_default();
        let rating = Rating::of(next, rules);
        let can_merge_into = |at: &usize| {
            let target = &kept[*at].entry;
            Rating::of(&target.finding, rules).is_at_least(rating) && target.status == *status
        };
        let targets = || neighbours.iter().copied().filter(can_merge_into);
        let is_on_same_lines = |at: &usize| {
            let target = &kept[*at].entry.finding;
            target.reviewer != next.reviewer
                && target.grounded
                && next.grounded
                && target.verified == next.verified
                && (target.start_line, target.line) == (next.start_line, next.line)
        };
        if let Some(at) = targets().find(|at| is_duplicate(&kept[*at].entry.finding, next)) {
            let target = &mut kept[at].entry.finding;
            target.rule = target.rule.take().or(next.rule.take());
            for mut place in next.other_places.drain(..) {
                place.suggestion = None;
                if !target.overlaps(&place) && target.other_places.len() < MAX_OTHER_PLACES {
                    target.other_places.push(place);
                }
            }
            if !is_same_title(&target.title, &next.title) && !target.body.contains(&next.title) {
                target.body =
                    format!("{}\n\nThe same fix also solves: {}", target.body, next.title);
            }
            continue;
        }
        let on_same_lines = targets().find(is_on_same_lines);
        if let Some(at) = on_same_lines
            && !rating.blocks
        {
            let Finding { reviewer, title, body, rule, .. } = new.entry.finding;
            let target = &mut kept[at].entry.finding;
            target.body = format!("{}\n\n**{title}** (`{reviewer}`): {body}", target.body);
            target.rule = target.rule.take().or(rule);
        } else {
            next.inline &= on_same_lines.is_none_or(|at| !kept[at].entry.finding.inline);
            neighbours.push(kept.len());
            kept.push(new);
        }
    }
    kept
}
