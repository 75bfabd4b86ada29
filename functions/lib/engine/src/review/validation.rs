//! Checks an untrusted report against the change and the known findings, without a model.

mod closing;
mod files;

use jiff::civil::Date;
use nitless_core::{Change, FileChange, Hunk, RepoPath, Side, Source, content};

use self::closing::ClosingCheck;
use crate::config::{ReviewSettings, Rules};
use crate::context::Codebase;
use crate::ground::{has_hidden_characters, syntax};
use crate::ledger::{
    ActiveSuppressions, BatchResult, Checks, Entry, Ledger, Origin, Rating, Status, apply_rating,
    is_duplicate,
};
use crate::report::{
    Confidence, Finding, ID_LENGTH, MAX_OTHER_PLACES, OtherPlace, Report, Verdict, excerpted,
};
use crate::review::conclude;
use crate::scope::Scope;
use crate::scope::baseline::{Baseline, Delta};

/// Everything that an untrusted report is checked against.
pub struct ReportValidator<'a> {
    /// The settings of whoever runs Nitless, as opposed to the repository's own rules.
    pub settings: &'a ReviewSettings,
    pub rules: &'a Rules,
    /// The revision that the report claims to be about.
    pub head: &'a dyn Source,
    /// The findings of earlier rounds, from a trusted source.
    pub known: &'a [Entry],
    /// Whether the change was edited since the `known` findings were recorded. If not, nothing can have fixed them.
    pub has_changed: bool,
    /// Today's date, which decides whether a suppression has expired.
    pub today: Date,
}

impl ReportValidator<'_> {
    /// Corrects a report so that it agrees with the change, and returns the new ledger, with the known findings first.
    /// `claimed` is the untrusted ledger that came with the report. The report can raise the risk or the confidence of
    /// a known finding, but can close it only with evidence. The engine itself decides where known findings now are,
    /// which secrets the change adds, and what blocks.
    pub async fn validate(
        &self,
        change: Change,
        report: &mut Report,
        claimed: Vec<Entry>,
    ) -> Vec<Entry> {
        let scope = Scope::new(change, self.rules, Some(self.head)).await;
        let codebase = Codebase::new(Some(self.head), self.rules, &scope);
        let mut ledger = self.ledger_by_code(&scope).await;
        let claim = |id: &str| claimed.iter().find(|it| it.finding.id == id);

        let (mut reported, mut misplaced) = (Vec::new(), 0);
        for mut finding in std::mem::take(&mut report.findings) {
            finding.id =
                finding.id.chars().filter(char::is_ascii_alphanumeric).take(ID_LENGTH).collect();
            let is_by_code = |it: &Entry| {
                it.origin == Origin::Code
                    && (it.finding.id == finding.id || is_duplicate(&it.finding, &finding))
            };
            let is_listed_twice = reported.iter().any(|it: &Finding| it.id == finding.id);
            if is_listed_twice
                || ledger.iter().any(is_by_code)
                || claim(&finding.id).is_some_and(is_by_code)
            {
                continue;
            }
            let is_known = ledger.iter().any(|it| it.finding.id == finding.id);
            let is_confirmed = confirm(&mut finding, &scope, &codebase).await;
            confirm_other_places(&mut finding, &scope, &codebase).await;
            misplaced += usize::from(!is_confirmed && !is_known);
            reported.push(finding);
        }
        let known_ids = ledger.iter().map(|it| it.finding.id.clone()).collect();
        let closing =
            ClosingCheck { known_ids, scope: &scope, codebase: &codebase, reported: &reported };
        let mut unproven = 0;
        for entry in ledger.iter_mut().filter(|it| it.status == Status::Open) {
            if let Some(claim) = claim(&entry.finding.id) {
                closing.close(entry, claim).await;
                unproven += usize::from(entry.status == Status::Open && claim.status.is_fixed());
            }
        }
        for finding in reported {
            match ledger.iter_mut().find(|it| it.finding.id == finding.id) {
                Some(known) if finding.grounded => update_known(known, finding, self.rules),
                Some(_) => {}
                None if self.rules.is_below_min_risk(finding.risk) => {
                    report.below_min_risk = report.below_min_risk.saturating_add(1);
                }
                None => {
                    let origin = claim(&finding.id).map_or(Origin::Model, |it| it.origin);
                    ledger.push(Entry { origin, ..Entry::new(finding, &scope) });
                }
            }
        }
        files::confirm(report, &scope);
        let inline = ledger.iter_mut().filter(|it| it.status == Status::Open && it.finding.inline);
        inline.skip(self.rules.max_comments()).for_each(|it| it.finding.inline = false);
        let open = ledger.iter().filter(|it| it.status == Status::Open);
        report.findings = open.map(|it| it.finding.clone()).collect();
        report.findings.sort_by_key(|it| std::cmp::Reverse((it.blocking, it.risk)));
        report.verdict = Verdict::of(report.outcome, &report.findings, &report.files);
        if unproven > 0 {
            report.notes.push(format!(
                "Still open: {} that the review reported as fixed, but whose lines have not changed. If the fix is elsewhere, ask a teammate with write access to resolve the thread.",
                conclude::count(unproven, "finding")
            ));
        }
        if misplaced > 0 {
            report.notes.push(format!(
                "Unconfirmed: {} whose quoted code is not at the reported lines.",
                conclude::count(misplaced, "finding")
            ));
        }
        ledger
    }

    /// Updates the ledger without a model. Returns the known findings, in their order and at their current lines, and
    /// then the new findings of the built-in checks, such as the secret scan.
    async fn ledger_by_code(&self, scope: &Scope) -> Vec<Entry> {
        let baseline = Baseline::default();
        let delta = Delta::new(scope, &baseline, None);
        let checks = Checks::run(self.settings, Some(self.head), scope).await;
        let suppressions = ActiveSuppressions::of(self.settings, self.rules, &[], self.today);
        let earlier = Ledger::new(self.known, scope, &delta, self.rules);
        let mut ledger = earlier.end_round(&mut BatchResult::default(), &checks, &suppressions);
        let position =
            |entry: &Entry| self.known.iter().position(|it| it.finding.id == entry.finding.id);
        for entry in &mut ledger {
            entry.has_newer_revision = position(entry)
                .is_some_and(|at| self.known[at].has_newer_revision || self.has_changed);
        }
        ledger.sort_by_cached_key(|entry| position(entry).unwrap_or(usize::MAX));
        ledger
    }
}

/// Updates a finding in the ledger from `found`, the same finding in an untrusted report, and reopens it. A finding
/// that a person or a suppression has closed is left alone, unless `found` has a higher risk.
fn update_known(known: &mut Entry, found: Finding, rules: &Rules) {
    let own = &mut known.finding;
    let (new, old) = (Rating::of(&found, rules), Rating::of(own, rules));
    if known.status.is_settled() && found.risk <= own.risk {
        return;
    }
    if known.status.is_closed_by_engine() && new.is_at_least(old) {
        *own = found;
    } else {
        if found.risk > own.risk {
            (own.risk, own.title, own.body) = (found.risk, found.title, found.body);
        }
        own.confidence = own.confidence.max(found.confidence);
        own.verified |= found.verified;
        own.inline |= own.minor && found.inline;
        apply_rating(own, rules);
    }
    if own.verified && matches!(known.origin, Origin::Unverified(_)) {
        known.origin = Origin::Model;
    }
    known.status = Status::Open;
    known.fix_line = None;
}

/// The numbered lines of one version of a file, shortened as in an excerpt: the whole file if it is the new version and
/// can be read, and otherwise the lines in the diff.
async fn lines_of(
    path: &RepoPath,
    side: Side,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> Vec<(u32, String)> {
    if let (Side::New, Ok(document)) = (side, codebase.document(path).await) {
        return (1..).zip(document.text().lines().map(excerpted)).collect();
    }
    let lines = changed(path, scope).into_iter().flat_map(FileChange::lines);
    lines.filter_map(|line| Some((line.place.on(side)?, excerpted(&line.text)))).collect()
}

fn changed<'s>(path: &RepoPath, scope: &'s Scope) -> Option<&'s FileChange> {
    scope.file(path).filter(|file| file.skip_reason.is_none()).map(|file| &file.change)
}

/// Keeps those further locations of an untrusted report's finding whose quoted code is in the file. Removes the
/// finding's whole fix if any of its edits is dropped.
async fn confirm_other_places(finding: &mut Finding, scope: &Scope, codebase: &Codebase<'_>) {
    let edits = finding.edits().count();
    for place in std::mem::take(&mut finding.other_places).into_iter().take(MAX_OTHER_PLACES) {
        let mut there = finding.at(&place);
        confirm(&mut there, scope, codebase).await;
        if there.grounded {
            finding
                .other_places
                .push(OtherPlace { title: place.title, ..OtherPlace::of(&there, scope) });
        }
    }
    if finding.edits().count() < edits {
        finding.withhold_fix();
    }
}

/// Checks an untrusted report's finding against the code, and removes what is not confirmed, such as a fix or a
/// citation. Returns false if the finding is marked as grounded, but its quote is not at its lines.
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
        finding.excerpt = None;
        finding.suggestion = None;
        finding.confidence = Confidence::Low;
        finding.verified = false;
    } else if file.is_none() {
        finding.confidence = finding.confidence.min(Confidence::Medium);
    }
    apply_rating(finding, codebase.rules);
    let is_unfit = |text: &String| {
        has_hidden_characters(text)
            || content::is_altered(text)
            || codebase.rules.redactor().has_placeholder(text)
    };
    if finding.suggestion.as_ref().is_some_and(is_unfit)
        || syntax::is_broken_by(finding, scope, codebase).await
    {
        finding.withhold_fix();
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
