//! Checks a report that comes from somewhere else against the change, and against what is known.

mod proofs;

use jiff::civil::Date;

use self::proofs::Proofs;
use crate::change::{FileChange, Hunk, Side};
use crate::checks::Checks;
use crate::codebase::Codebase;
use crate::ground::{excerpted, hides_something, syntax};
use crate::ledger::{Entry, Maker, Status};
use crate::memory::Memory;
use crate::merge::ID_LENGTH;
use crate::report::{Confidence, Finding, Verdict};
use crate::scope::Scope;
use crate::{Change, RepoPath, Report, ReviewSettings, Rules, Source, conclude};

/// All that a report is checked against.
pub struct Vetting<'a> {
    /// The operator's settings.
    pub settings: &'a ReviewSettings,
    /// The repository's rules.
    pub rules: &'a Rules,
    /// The revision that the report says it is of.
    pub head: &'a dyn Source,
    /// The findings from before, as somebody trusted has kept them.
    pub known: &'a [Entry],
    /// Whether they are of another revision. Until there has been one, nothing can have fixed a finding.
    pub has_changed: bool,
    /// The date, by which a suppression expires.
    pub today: Date,
}

impl Vetting<'_> {
    /// Makes a report true to the change, and gives the ledger to go on with, the known findings first.
    /// The report can move a known finding and make it graver or surer, and close it only on evidence.
    pub async fn vet(
        &self,
        change: Change,
        report: &mut Report,
        claimed: Vec<Entry>,
    ) -> Vec<Entry> {
        let scope = Scope::new(change, self.rules);
        let codebase = Codebase::new(Some(self.head), self.rules, &scope);
        let (mut ledger, mut doubted) = (self.known.to_vec(), 0);
        let proofs = Proofs {
            scope: &scope,
            codebase: &codebase,
            checks: Checks::run(self.settings, Some(self.head), &scope).await,
            memory: Memory::of(self.settings, self.rules, &[], self.today),
        };
        for entry in &mut ledger {
            entry.has_aged |= self.has_changed;
            let claim = claimed.iter().find(|it| it.finding.id == entry.finding.id);
            if let Some(claim) = claim.filter(|_| entry.status == Status::Open) {
                proofs.close(entry, claim).await;
            }
        }
        for mut finding in std::mem::take(&mut report.findings) {
            finding.id =
                finding.id.chars().filter(char::is_ascii_alphanumeric).take(ID_LENGTH).collect();
            let is_borne_out = confirm(&mut finding, &scope, &codebase).await;
            match ledger.iter_mut().find(|it| it.finding.id == finding.id) {
                Some(known) if finding.grounded => renew(known, finding),
                Some(_) => {}
                None => {
                    doubted += usize::from(!is_borne_out);
                    let claim = claimed.iter().find(|it| it.finding.id == finding.id);
                    let maker = claim.map_or(Maker::Model, |it| it.maker);
                    ledger.push(Entry { maker, ..Entry::new(finding, &scope) });
                }
            }
        }
        let inline = ledger.iter_mut().filter(|it| it.status == Status::Open && it.finding.inline);
        inline.skip(self.settings.max_comments.or_max()).for_each(|it| it.finding.inline = false);
        let open = ledger.iter().filter(|it| it.status == Status::Open);
        report.findings = open.map(|it| it.finding.clone()).collect();
        report.findings.sort_by_key(|it| std::cmp::Reverse((it.blocking, it.risk)));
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

/// Takes in that a known finding has been made again. Only one that is graver reopens what a person
/// has settled, or brings other words.
fn renew(known: &mut Entry, found: Finding) {
    if found.risk > known.finding.risk {
        known.finding = Finding { blocking: found.blocking || known.finding.blocking, ..found };
    } else if !known.status.is_settled() || matches!(known.status, Status::Suppressed(_)) {
        let Finding { path, start_line, line, side, inline, suggestion, excerpt, .. } = found;
        let own = known.finding.clone();
        known.finding = Finding {
            confidence: own.confidence.max(found.confidence),
            verified: own.verified || found.verified,
            blocking: own.blocking || found.blocking,
            path,
            start_line,
            line,
            side,
            inline,
            suggestion,
            excerpt,
            ..own
        };
    } else {
        return;
    }
    if known.finding.verified && matches!(known.maker, Maker::Unverified(_)) {
        known.maker = Maker::Model;
    }
    (known.status, known.cure) = (Status::Open, None);
}

/// The lines that can be had of one version of a file, each with its number and as an excerpt has it.
async fn lines_of(
    path: &RepoPath,
    side: Side,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> Vec<(u32, String)> {
    if let (Side::New, Ok(document)) = (side, codebase.document(path).await) {
        return (1..).zip(document.text().lines().map(excerpted)).collect();
    }
    let hunks = changed(path, scope).into_iter().flat_map(FileChange::hunks);
    hunks
        .flat_map(|hunk| &hunk.lines)
        .filter_map(|line| Some((line.place.on(side)?, excerpted(&line.text))))
        .collect()
}

fn changed<'s>(path: &RepoPath, scope: &'s Scope) -> Option<&'s FileChange> {
    scope.find(path.as_str()).map(|at| &scope.files[at].change).filter(|it| it.path == *path)
}

/// Takes from a finding all that the code does not bear out. False if it said that its quote is
/// there, and it is not.
async fn confirm(finding: &mut Finding, scope: &Scope, codebase: &Codebase<'_>) -> bool {
    let file = changed(&finding.path, scope);
    let lines = lines_of(&finding.path, finding.side, scope, codebase).await.into_iter();
    let own: Vec<_> =
        lines.filter(|(number, _)| finding.covers(*number)).map(|(_, text)| text).collect();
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
    finding.grounded &= is_there;
    finding.inline &= finding.grounded && is_anchored;
    if !finding.grounded {
        (finding.excerpt, finding.suggestion) = (None, None);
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
