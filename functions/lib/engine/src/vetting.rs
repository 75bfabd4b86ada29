//! Checks a report that comes from somewhere else against the change, and against what is known.

use crate::change::{FileChange, Hunk, Side};
use crate::codebase::Codebase;
use crate::ground::{excerpted, hides_something, syntax};
use crate::ledger::{Entry, Maker, Resolution, Status};
use crate::report::{Confidence, Finding, Verdict};
use crate::scope::Scope;
use crate::{Change, Report, Rules, Source, conclude};

/// All that a report is checked against.
pub struct Vetting<'a> {
    /// The repository's rules.
    pub rules: &'a Rules,
    /// The revision that the report says it is of.
    pub head: &'a dyn Source,
    /// The findings from before, as somebody trusted has kept them.
    pub known: &'a [Entry],
    /// Whether they are of another revision. If not, nothing can have fixed one.
    pub has_changed: bool,
}

impl Vetting<'_> {
    /// Makes a report true to the change, and gives the ledger to go on with. The report can close a
    /// known finding only as a review could, and cannot open one that a person has settled.
    pub async fn vet(
        &self,
        change: Change,
        report: &mut Report,
        claimed: Vec<Entry>,
    ) -> Vec<Entry> {
        let scope = Scope::new(change, self.rules);
        let codebase = Codebase::new(Some(self.head), self.rules, &scope);
        let (mut ledger, mut doubted) = (Vec::<Entry>::new(), 0);
        let known = |id: &str| self.known.iter().find(|it| it.finding.id == id);
        for mut finding in std::mem::take(&mut report.findings) {
            finding.id.retain(|c| c.is_ascii_alphanumeric());
            let known = known(&finding.id);
            if known.is_some_and(|it| it.status.is_settled()) || has(&ledger, &finding.id) {
                continue;
            }
            let is_borne_out = confirm(&mut finding, &scope, &codebase).await;
            if !is_borne_out && known.is_some() {
                continue;
            }
            doubted += usize::from(!is_borne_out);
            finding.blocking |=
                known.is_some_and(|it| it.status == Status::Open && it.finding.blocking);
            let entry = claimed.iter().find(|it| it.finding.id == finding.id).cloned();
            ledger.push(match entry {
                Some(entry) => Entry { finding, status: Status::Open, ..entry },
                None => fresh(finding),
            });
        }
        for entry in self.known {
            let is_closed = |it: &&Entry| {
                it.finding.id == entry.finding.id
                    && matches!(
                        it.status,
                        Status::Resolved(Resolution::Fixed)
                            | Status::Superseded(_)
                            | Status::Suppressed(_)
                    )
            };
            let closed = claimed
                .iter()
                .find(is_closed)
                .filter(|_| self.has_changed && entry.status == Status::Open);
            if !has(&ledger, &entry.finding.id) {
                let (status, cure) =
                    closed.map_or((&entry.status, &entry.cure), |it| (&it.status, &it.cure));
                ledger.push(Entry { status: status.clone(), cure: cure.clone(), ..entry.clone() });
            }
        }
        report.findings = ledger
            .iter()
            .filter(|it| it.status == Status::Open)
            .map(|it| it.finding.clone())
            .collect();
        report.verdict = Verdict::of(report.outcome, &report.findings);
        report.notes.extend((doubted > 0).then(|| {
            format!(
                "The code does not bear out the place of {} in the report.",
                conclude::count(doubted, "finding")
            )
        }));
        ledger
    }
}

fn has(ledger: &[Entry], id: &str) -> bool {
    ledger.iter().any(|entry| entry.finding.id == id)
}

fn fresh(finding: Finding) -> Entry {
    Entry {
        made_on: finding.code().into_iter().map(str::to_owned).collect(),
        finding,
        status: Status::Open,
        old_path: None,
        is_outside: false,
        maker: Maker::Model,
        has_aged: false,
        cure: None,
    }
}

/// Takes from a finding all that the code does not bear out. False if it said that its quote is
/// there, and it is not.
async fn confirm(finding: &mut Finding, scope: &Scope, codebase: &Codebase<'_>) -> bool {
    let file = scope
        .find(finding.path.as_str())
        .map(|at| &scope.files[at].change)
        .filter(|it| it.path == finding.path);
    let document = codebase.document(&finding.path).await;
    let lines: Vec<_> = match (finding.side, &document) {
        (Side::New, Ok(document)) => (1..).zip(document.text().lines()).collect(),
        (side, _) => {
            let lines = file.into_iter().flat_map(FileChange::hunks).flat_map(|hunk| &hunk.lines);
            lines.filter_map(|line| Some((line.place.on(side)?, line.text.as_str()))).collect()
        }
    };
    let own = lines.iter().filter(|(number, _)| finding.covers(*number));
    let own: Vec<_> = own.map(|(_, text)| excerpted(text)).collect();
    let quoted = finding.code();
    let is_there = finding.start_line > 0
        && !quoted.is_empty()
        && quoted.len() <= own.len()
        && own
            .iter()
            .zip(&quoted)
            .all(|(own, quoted)| own == quoted.trim_start_matches('\u{feff}'));
    let is_as_said = is_there || !finding.grounded;

    let holds =
        |hunk: &Hunk, number| hunk.lines.iter().any(|it| it.place.on(finding.side) == Some(number));
    let mut hunks = file.filter(|it| it.commentable).into_iter().flat_map(FileChange::hunks);
    let is_anchored =
        hunks.any(|hunk| holds(hunk, finding.start_line) && holds(hunk, finding.line));
    finding.inline &= is_there && is_anchored;
    finding.grounded &= is_there;
    if !finding.grounded {
        (finding.excerpt, finding.suggestion) = (None, None);
    }
    if !is_as_said {
        (finding.confidence, finding.verified, finding.blocking) = (Confidence::Low, false, false);
    }
    let is_unfit =
        |text: &String| hides_something(text) || codebase.rules.redactor().has_placeholder(text);
    if finding.suggestion.as_ref().is_some_and(is_unfit)
        || syntax::is_broken_by(finding, scope, codebase).await
    {
        finding.suggestion = None;
    }
    for mut citation in std::mem::take(&mut finding.evidence) {
        if codebase.document(&citation.path).await.is_ok_and(|it| citation.line <= it.line_count())
        {
            citation.commit = codebase.commit().map(str::to_owned);
            finding.evidence.push(citation);
        }
    }
    is_as_said
}
