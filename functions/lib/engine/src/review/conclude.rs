//! Decides a review's outcome and verdict from what was read and found.

use crate::config::rules::list_names;
use crate::ledger::{Entry, Status};
use crate::llm::Engine;
use crate::report::presentation::{Overview, Presentation};
use crate::report::{self, FileReport, FileStatus, Finding, Outcome, Report, Verdict};
use crate::review::Pipeline;
use crate::review::batch_review::Summary;
use crate::review::combine::Combined;
use crate::scope::{Scope, UnreadReason, coverage};

/// The most reasons that the report lists for an incomplete review. `serious_warnings` are listed in addition, and each
/// unread file still shows its own reason.
const MAX_CAUSES: usize = 3;
/// The advice after a problem that another review may not have. It suits both a pull request and a terminal.
const TRY_AGAIN: &str = "To try again, start another review, for example with `/review`";

impl Pipeline<'_> {
    /// Writes the report of a round. `ledger` is the ledger after that round. If the model gave no summary, the summary
    /// is a count of files and findings.
    pub(super) fn conclude(
        &self,
        combined: Combined,
        overview: Overview,
        ledger: &[Entry],
    ) -> Report {
        let Self { engine, session, whole, scope, checks, .. } = self;
        let Combined { result, summary, reviewers, rules, warnings, notes, .. } = combined;
        let unlinked = whole.intent.failure.as_ref().map(|why| {
            let why = why.trim_end_matches('.');
            format!("Some commit messages or linked issues could not be read: {why}.")
        });
        let notes = [&whole.evidence.notes[..], &checks.notes, &notes].concat();
        let mut notes =
            session.notes(notes.into_iter().chain(whole.encoding_note()).chain(unlinked));

        let Summary { summary, mismatch } = summary;
        let (mut files, unread_reasons) = coverage::file_reports(scope, &result.gaps);
        let open = ledger.iter().filter(|entry| entry.status == Status::Open);
        let findings: Vec<_> = open.map(|entry| entry.finding.clone()).collect();
        let failed_fixes =
            findings.iter().filter_map(|it| self.ledger.failed_fix(&it.id, &result)).collect();
        for (file, summary) in result.walkthrough {
            files[file].summary.get_or_insert(summary);
        }
        notes.extend(too_late_note(&result.too_late));
        let mut serious_warnings = Vec::new();
        let needs_verifying = |it: &Finding| !it.verified && it.risk.is_serious() && !it.minor;
        if engine.settings.verifier_enabled && findings.iter().any(needs_verifying) {
            serious_warnings.push(format!("a serious finding could not be verified. {TRY_AGAIN}"));
        }
        if result.unreadable > 0 {
            let unreadable = count(result.unreadable, "finding");
            let clause = format!("the model wrote {unreadable} in an unreadable format");
            notes.push(sentence(&clause));
            // An unreadable finding must not be the reason why a review looks clean or passes.
            if findings.iter().all(|it| it.minor) || result.has_lost_serious {
                serious_warnings.push(format!("{clause}. {TRY_AGAIN}"));
            }
        }
        let lacks_only_files = files.iter().any(|file| file.status.is_unread())
            && warnings.is_empty()
            && serious_warnings.is_empty()
            && scope.unlisted_files == 0;
        if unread_reasons.iter().any(UnreadReason::is_review_limit) {
            serious_warnings.push(
                "to review the remaining files, start another review, for example with `/review`"
                    .into(),
            );
        }
        let incompleteness = Incompleteness { unread_reasons, warnings, serious_warnings };
        let (outcome, cause) = incompleteness.outcome(scope, &files, !findings.is_empty());
        let reviewed = with_status(&files, FileStatus::Reviewed);
        let verdict = Verdict::of(outcome, &findings, &files);
        // A failed review has read no file in full, so the model's summary describes only a fragment.
        let summary = if outcome == Outcome::Failed { None } else { summary };
        let summary = summary.unwrap_or_else(|| {
            let changed = count(files.len() + scope.unlisted_files, "changed file");
            format!("{reviewed} of {changed} reviewed, with {}.", count(findings.len(), "finding"))
        });
        let suppressed = ledger.iter().filter(|it| matches!(it.status, Status::Suppressed(_)));
        let style = engine.rules.style();
        let mut report = Report {
            version: report::VERSION,
            outcome,
            verdict,
            cause,
            lacks_only_files,
            summary,
            mismatch,
            findings,
            failed_fixes,
            rejected: result.rejected,
            below_min_risk: result.below_min_risk,
            suppressed: suppressed.count(),
            files,
            notes,
            admin_notes: session.admin_notes(),
            reviewers,
            rules,
            presentation: Presentation {
                header: style.header.clone(),
                hand_off: style.has_hand_off,
                overview,
            },
            model: session.calls.model_names(),
            usage: session.calls.spent(),
        };
        report.notes.extend(advice(engine, &report, ledger, whole.changed_lines()));
        report
    }
}

/// The note on claims that were dropped, because their risk is below high and an earlier round had read their lines.
fn too_late_note(claims: &[Finding]) -> Option<String> {
    let name = |claim: &Finding| format!("{}:{}: {}", claim.path, claim.line, claim.title);
    let names: Vec<_> = claims.iter().map(name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Left out: {} of low or medium risk, not verified, on lines that an earlier review had already read: {}. To have those lines reviewed again, comment `/review`.",
            count(names.len(), "finding"),
            list_names(&names)
        )
    })
}

/// Everything that makes a review or a task incomplete.
pub(crate) struct Incompleteness {
    /// The reasons why the model did not read some changed lines.
    pub(crate) unread_reasons: Vec<UnreadReason>,
    /// Problems besides unread lines that make the run incomplete, each a phrase that becomes a sentence of the report.
    /// Only the first few problems are listed.
    pub(crate) warnings: Vec<String>,
    /// Problems that make the run incomplete and that the report always lists, each a phrase that becomes a sentence.
    pub(crate) serious_warnings: Vec<String>,
}

impl Incompleteness {
    /// The outcome of a review or task, and the reason if it is not complete. `has_results` says that the run has
    /// produced something, so that reaching a spending limit does not give [`Outcome::Declined`].
    pub(crate) fn outcome(
        self,
        scope: &Scope,
        files: &[FileReport],
        has_results: bool,
    ) -> (Outcome, Option<String>) {
        let mut causes: Vec<_> = self.unread_reasons.iter().map(UnreadReason::to_string).collect();
        causes.extend(scope.files.iter().filter_map(|file| match &file.skip_reason {
            Some((status, why)) if status.is_unread() => {
                Some(format!("{}: {why}", file.change.path))
            }
            _ => None,
        }));
        causes.extend(self.warnings);
        causes.truncate(MAX_CAUSES);
        if scope.unlisted_files > 0 {
            let unlisted = count(scope.unlisted_files, "changed file");
            causes.push(format!("the change has too many files, so {unlisted} could not be listed. Split it into smaller pull requests"));
        }
        causes.extend(self.serious_warnings);

        let reviewed = with_status(files, FileStatus::Reviewed);
        let was_refused = match self.unread_reasons[..] {
            [UnreadReason::TooLarge { .. }] => true,
            [UnreadReason::Allowance(_)] => reviewed == 0 && !has_results,
            _ => false,
        };
        let outcome = if was_refused {
            Outcome::Declined
        } else if reviewed == 0 && with_status(files, FileStatus::Failed) > 0 {
            Outcome::Failed
        } else if !causes.is_empty() {
            Outcome::Partial
        } else if reviewed == 0 {
            let why = if files.is_empty() {
                "nothing changed"
            } else {
                "every changed file is ignored or has no lines to read"
            };
            causes.push(format!("nothing to review: {why}"));
            Outcome::Declined
        } else {
            Outcome::Reviewed
        };
        let causes: Vec<_> = causes.iter().map(|cause| sentence(cause)).collect();
        (outcome, (!causes.is_empty()).then(|| causes.join(" ")))
    }
}

fn with_status(files: &[FileReport], status: FileStatus) -> usize {
    files.iter().filter(|file| file.status == status).count()
}

/// The optional notes for the report: advice on a large change with no comments, and a notice of a staging deployment.
/// `lines` is the number of changed lines.
fn advice(engine: &Engine<'_>, report: &Report, ledger: &[Entry], lines: usize) -> Vec<String> {
    let settings = engine.settings;
    let is_large = report.files.len() >= settings.nudge_files.or_max()
        || lines >= settings.nudge_lines.or_max();
    let is_quiet =
        report.outcome == Outcome::Reviewed && !ledger.iter().any(|entry| entry.finding.inline);
    let mut notes = Vec::new();
    if engine.rules.style().has_nudge && is_large && is_quiet {
        notes.push(
        "This change is large, and the review has no comment on any line. Problems are easier to miss in a large \
         change. To review one part in more detail, comment `/review` with a path or a topic.".into());
    }
    if settings.staging {
        notes.push("This review comes from a staging deployment.".into());
    }
    notes
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Gives a phrase a capital letter and a full stop. A first word that may be a path or a name keeps its spelling.
pub(crate) fn sentence(clause: &str) -> String {
    let mut sentence = format!("{}.", clause.trim_end_matches('.'));
    let first_word = clause.split(' ').next().unwrap_or_default();
    if !first_word.is_empty() && first_word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        sentence[..1].make_ascii_uppercase();
    }
    sentence
}
