//! Copies people's edits from a draft that was replaced to the same findings in the next draft.
//!
//! A draft's findings are not in the ledger, so the model words them anew in each draft. They are matched here by their
//! code and title. A match that is in doubt is not made, and the editor shows the edit as unmatched.

use std::collections::BTreeMap;

use nitless_core::text::without_whitespace;
use nitless_engine::ledger::Origin;
use nitless_engine::{Entry, Finding};

use super::{DraftContent, Id};
use crate::records::edits::{Edit, Edits};

/// Says where a draft's copied edits came from, and which edits could not be copied.
#[derive(Debug, Clone)]
pub struct Carried {
    /// The replaced draft in which the edits were made.
    pub from: Id,
    /// The title that each finding with a copied edit had in the replaced draft, by the finding's new ID.
    pub earlier_titles: BTreeMap<String, String>,
    pub unmatched: Vec<UnmatchedEdit>,
}

/// An edit to a finding of a replaced draft, which the next draft does not have or rates as more serious.
#[derive(Debug, Clone)]
pub struct UnmatchedEdit {
    /// The title that the model gave the finding.
    pub title: String,
    pub edit: Edit,
}

/// Translates the `edits` that people made in the draft `from` into edits of the draft `to`.
pub(crate) fn carry_over(
    edits: &Edits,
    from: &DraftContent,
    to: &DraftContent,
) -> (Edits, Carried) {
    let mut copied = Edits {
        summary: edits.summary.clone(),
        mismatch: edits.mismatch.clone().filter(|_| to.report.mismatch.is_some()),
        ..Edits::default()
    };
    let mut carried =
        Carried { from: from.id, earlier_titles: BTreeMap::new(), unmatched: Vec::new() };
    let matches = match_findings(from.new_entries().collect(), to.new_entries().collect());
    for old in &from.report.findings {
        let Some(edit) = edits.findings.get(&old.id).cloned() else { continue };
        match matches.get(old.id.as_str()).filter(|new| !is_more_serious(new, old)) {
            Some(new) => {
                carried.earlier_titles.insert(new.id.clone(), old.title.clone());
                copied.findings.insert(new.id.clone(), edit);
            }
            None => carried.unmatched.push(UnmatchedEdit { title: old.title.clone(), edit }),
        }
    }
    (copied, carried)
}

fn is_more_serious(new: &Finding, old: &Finding) -> bool {
    new.risk > old.risk || (new.blocking && !old.blocking)
}

/// Finds the finding in `new` that each finding in `old` has become, by the old finding's ID. The most certain rule is
/// tried first. A rule matches two findings only if neither has another candidate.
fn match_findings<'a>(
    mut old: Vec<&'a Entry>,
    mut new: Vec<&'a Entry>,
) -> BTreeMap<&'a str, &'a Finding> {
    let rules: [fn(&Entry, &Entry) -> bool; 3] = [
        |a, b| a.finding.id == b.finding.id && a.finding.title == b.finding.title,
        |a, b| are_comparable(a, b) && a.finding.title == b.finding.title,
        |a, b| are_comparable(a, b) && are_on_same_code(&a.finding, &b.finding),
    ];
    let mut matches = BTreeMap::new();
    for is_same in rules {
        for &earlier in &old {
            let candidates: Vec<_> =
                new.iter().copied().filter(|it| is_same(earlier, it)).collect();
            if let [later] = candidates[..]
                && old.iter().filter(|it| is_same(it, later)).count() == 1
            {
                matches.insert(earlier.finding.id.as_str(), &later.finding);
            }
        }
        old.retain(|it| !matches.contains_key(it.finding.id.as_str()));
        new.retain(|it| matches.values().all(|taken| taken.id != it.finding.id));
    }
    matches
}

/// Whether the model made both findings, in the same file. A built-in check's findings share their titles and their
/// redacted code, so only the ID tells two of those apart.
fn are_comparable(a: &Entry, b: &Entry) -> bool {
    a.origin != Origin::Code
        && b.origin != Origin::Code
        && (&a.finding.path, a.finding.side) == (&b.finding.path, b.finding.side)
}

/// Whether two findings quote the same lines, or one quotes a part of the other's lines.
fn are_on_same_code(a: &Finding, b: &Finding) -> bool {
    let [a, b] = [a, b].map(|it| it.code().into_iter().map(without_whitespace).collect::<Vec<_>>());
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    !short.is_empty() && long.windows(short.len()).any(|lines| lines == short)
}
