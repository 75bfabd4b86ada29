//! Makes one ordered list of all the batches' findings, with each defect in it once.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::ground::quote::squeeze;
use crate::journal::Key;
use crate::report::{Confidence, Finding};
use crate::{Review, Rules};

/// How many lines apart two findings may be and still be one.
const NEARBY: u32 = 3;
pub(crate) const ID_LENGTH: usize = 8;

/// Merges duplicates, puts the most serious first, and settles each finding's id, whether it
/// blocks and whether it is posted inline.
pub(crate) fn settle(
    findings: Vec<Finding>,
    Review { settings, rules, .. }: &Review<'_>,
) -> Vec<Finding> {
    let mut findings = without_duplicates(findings, rules);
    findings.sort_by(|a, b| (&a.path, a.side, a.line).cmp(&(&b.path, b.side, b.line)));
    let mut seen = HashMap::<Key, usize>::new();
    for finding in &mut findings {
        let identity = identity(finding);
        let earlier = seen.entry(identity).and_modify(|count| *count += 1).or_default();
        finding.id = Key::of([&*identity.to_string(), &earlier.to_string()]).short(ID_LENGTH);
    }
    findings.sort_by_key(|finding| Reverse((finding.risk, finding.confidence)));
    let mut comments_left = settings.max_comments.or_max();
    for finding in &mut findings {
        finding.blocking = blocks(finding, rules);
        let is_doubtful = finding.confidence == Confidence::Low;
        finding.suggestion.take_if(|_| is_doubtful);
        finding.inline &= comments_left > 0 && (!is_doubtful || finding.risk.is_serious());
        comments_left -= usize::from(finding.inline);
    }
    findings
}

/// What a finding is about: its code, or for want of any, its title.
fn identity(finding: &Finding) -> Key {
    let code: String = finding.code().into_iter().map(squeeze).collect();
    Key::of([finding.path.as_str(), if code.is_empty() { &finding.title } else { &code }])
}

/// Whether a finding blocks, as strictly as its file is held.
pub(crate) fn blocks(finding: &Finding, rules: &Rules) -> bool {
    rules.strictness(&finding.path).blocks(finding.risk, finding.confidence)
}

/// Of each set of duplicates, keeps the most serious, so that merging never lowers a risk. One that
/// blocks is not given up for one that does not.
///
/// Two reviewers that fault the very same lines mostly mean one defect, in words that code cannot
/// match. They share one comment: the lesser joins the other's text, or if it blocks, stays a finding of
/// its own in the summary.
fn without_duplicates(mut findings: Vec<Finding>, rules: &Rules) -> Vec<Finding> {
    findings.sort_by_key(|f| Reverse((f.risk, f.confidence, f.verified, f.suggestion.is_some())));
    let mut kept: Vec<Finding> = Vec::new();
    let mut by_path = HashMap::<_, Vec<usize>>::new();
    for mut next in findings {
        let neighbours = by_path.entry((next.path.clone(), next.side)).or_default();
        let outweighs = |at: &usize| blocks(&kept[*at], rules) || !blocks(&next, rules);
        let hosts = || neighbours.iter().copied().filter(outweighs);
        let is_seconded = |at: &usize| {
            let host = &kept[*at];
            host.reviewer != next.reviewer
                && host.grounded
                && next.grounded
                && host.verified == next.verified
                && (host.start_line, host.line) == (next.start_line, next.line)
        };
        if let Some(at) = hosts().find(|at| is_same_defect(&kept[*at], &next)) {
            kept[at].rule = kept[at].rule.take().or(next.rule);
            continue;
        }
        let seconded = hosts().find(is_seconded);
        if let Some(at) = seconded.filter(|_| !blocks(&next, rules)) {
            let Finding { reviewer, title, body, rule, .. } = next;
            let host = &mut kept[at];
            host.body = format!("{}\n\n**{title}** (`{reviewer}`): {body}", host.body);
            host.rule = host.rule.take().or(rule);
        } else {
            next.inline &= seconded.is_none_or(|at| !kept[at].inline);
            neighbours.push(kept.len());
            kept.push(next);
        }
    }
    kept
}

/// On the same code, the same fix is enough, and so are similar titles. On neighbouring code the
/// titles must agree in every word.
pub(crate) fn is_same_defect(a: &Finding, b: &Finding) -> bool {
    match gap(a, b) {
        0 => {
            compare_titles(&a.title, &b.title) == Wording::Alike
                || (a.suggestion.is_some() && a.suggestion == b.suggestion)
        }
        1..=NEARBY => {
            words(&a.title) == words(&b.title) && are_alike(&words(&a.body), &words(&b.body))
        }
        _ => false,
    }
}

/// How many lines apart two findings are; none if they overlap.
pub(crate) fn gap(a: &Finding, b: &Finding) -> u32 {
    a.start_line.max(b.start_line).saturating_sub(a.line.min(b.line))
}

/// How one title stands to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wording {
    /// Similar words about the same names.
    Alike,
    /// About other names, as "`user` is not checked" and "`order` is not checked" are.
    OtherNames,
    Other,
}

pub(crate) fn compare_titles(a: &str, b: &str) -> Wording {
    let (ours, theirs) = (names(a), names(b));
    if !ours.is_subset(&theirs) && !theirs.is_subset(&ours) {
        Wording::OtherNames
    } else if are_alike(&words(a), &words(b)) {
        Wording::Alike
    } else {
        Wording::Other
    }
}

/// Whether two titles say the same but for their names, and so say it of different things.
pub(crate) fn are_parallel(a: &str, b: &str) -> bool {
    let plain = |title: &str| words(&title.split('`').step_by(2).collect::<Vec<_>>().join(" "));
    are_alike(&plain(a), &plain(b))
}

/// What a text puts in backticks.
fn names(text: &str) -> BTreeSet<&str> {
    text.split('`').skip(1).step_by(2).collect()
}

fn words(text: &str) -> BTreeSet<String> {
    const FILLER: &[&str] = &["", "a", "an", "the", "is", "are", "of", "in", "on", "to", "for"];
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_lowercase);
    words.filter(|word| !FILLER.contains(&word.as_str())).collect()
}

/// Whether the two share at least three fifths of all their words.
fn are_alike(a: &BTreeSet<String>, b: &BTreeSet<String>) -> bool {
    a.intersection(b).count() * 5 >= a.union(b).count() * 3
}
