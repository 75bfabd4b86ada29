//! Joins the results of all passes and batches into one.

use std::collections::{BTreeSet, HashSet};

use nitless_core::Place;

use super::batch_review::{Reviewed, Summary};
use super::passes::{Passes, ReviewPass};
use super::{Pipeline, add_missing, conclude};
use crate::ledger::BatchResult;
use crate::scope::{Gap, Piece, UnreadReason};

/// The combined results of the model calls of one round.
#[derive(Default)]
pub(super) struct Combined {
    /// The merged results of all reviewers' batches. Its `gaps` has only the lines that the general reviewer left
    /// unread.
    pub(super) result: BatchResult,
    pub(super) summary: Summary,
    /// How many of the general reviewer's answers `summary` was joined from.
    pub(super) summary_count: usize,
    /// The reviewers that had something to read.
    pub(super) reviewers: Vec<String>,
    /// The names of the sets of review rules, usually files, that were in this round's prompts.
    pub(super) rules: Vec<String>,
    /// The problems of specialist reviewers that make the review incomplete, such as lines that they did not read. Each
    /// is a phrase that the report turns into a sentence.
    pub(super) warnings: Vec<String>,
    /// Notes for the report about the reviewers. Other stages add theirs with `Calls::note`.
    pub(super) notes: Vec<String>,
    /// The lines that specialist reviewers should have read and did not.
    specialist_gaps: Vec<Gap>,
}

impl Pipeline<'_> {
    /// Joins the results of all reviewers, the `summary`, and the result of verifying earlier findings.
    pub(super) fn combine(
        &self,
        passes: &Passes<'_>,
        Reviewed { results, summaries }: Reviewed,
        summary: Summary,
        verified_again: BatchResult,
    ) -> Combined {
        let mut combined = Combined::default();
        let results = passes.all().zip(results);
        let mut not_read_again = BTreeSet::new();
        let results = results.map(|(pass, batches)| {
            let mut result: BatchResult = batches.into_iter().collect();
            result.gaps.extend(pass.gaps.iter().cloned());
            let read_before = result.gaps.extract_if(.., |gap| {
                let lines = gap.piece.lines(pass.prompts.scope);
                lines.iter().all(|line| self.stays_read(gap, line.place))
            });
            not_read_again.extend(read_before.map(|gap| gap.piece.file));
            combined.record(pass, result)
        });
        combined.result = results.chain([verified_again]).collect();
        self.record_absent_specialists(&passes.general, &mut combined);
        if !not_read_again.is_empty() {
            let files = conclude::count(not_read_again.len(), "file");
            combined.notes.push(format!(
                "This review reached its limit before it could read {files} again. The results of the earlier review still apply there."
            ));
        }

        // The first description of a file counts. An earlier one gives way only if this round has read the file.
        let mut kept_descriptions = Vec::new();
        for (at, file) in self.scope.files.iter().enumerate() {
            let Some(earlier) = self.past.baseline.summary_of(&file.change.path) else { continue };
            let description = (at, earlier.clone());
            if self.delta.skips(at) || not_read_again.contains(&at) {
                kept_descriptions.push(description);
            } else if self.delta.is_part(at) {
                combined.result.walkthrough.push(description);
            }
        }
        combined.result.walkthrough.splice(..0, kept_descriptions);

        combined.summary_count = summaries.len();
        let mismatch = self.mismatch(summary.mismatch, summaries, &combined.result);
        Combined { summary: Summary { mismatch, ..summary }, ..combined }
    }

    /// Records the specialist reviewers whose definitions could not be read. It is unknown which lines such a reviewer
    /// would have read, so all lines count as missed.
    fn record_absent_specialists(&self, general: &ReviewPass<'_>, combined: &mut Combined) {
        if general.batches.is_empty() {
            return;
        }
        let rules = self.engine.rules;
        for warning in &rules.missing_personas {
            let gap = |piece| Gap { piece, why: UnreadReason::Failed(warning.clone()) };
            combined.specialist_gaps.extend(general.batches.iter().flatten().cloned().map(gap));
            combined.warnings.push(rules.redactor().text(warning).into_owned());
        }
    }

    /// The model's text on how the change differs from its description, if it does. The text comes from the summary
    /// call, a batch or an earlier round.
    fn mismatch(
        &self,
        of_summary: Option<String>,
        of_batches: Vec<Summary>,
        result: &BatchResult,
    ) -> Option<String> {
        if !self.whole.intent.is_stated() {
            return None;
        }
        // The summary call may say that something is missing only if the round has read everything.
        let has_read_all = result.gaps.is_empty() && !self.delta.is_partial();
        if of_summary.is_some() && has_read_all {
            of_summary
        } else if of_batches.iter().all(|it| it.summary.is_none()) {
            self.delta.kept_mismatch().map(str::to_owned)
        } else {
            of_batches.into_iter().find_map(|it| it.mismatch)
        }
    }

    /// Whether a line that this round left unread (`place`, in `gap`) still counts as read. It does if only the limit
    /// on calls or tokens kept this round from reading it, and an earlier round has read it.
    fn stays_read(&self, gap: &Gap, place: Place) -> bool {
        gap.why.is_review_limit() && self.delta.has_read(gap.piece.file, place)
    }

    /// The lines that the next round has to read, each with the index of its file.
    pub(super) fn unread_lines(&self, combined: &Combined) -> HashSet<(usize, Place)> {
        let places = |piece: &Piece| piece.lines(self.scope).iter().map(|line| line.place);
        let mut unread = HashSet::new();
        for gap in combined.result.gaps.iter().chain(&combined.specialist_gaps) {
            let lost = places(&gap.piece).filter(|place| !self.stays_read(gap, *place));
            unread.extend(lost.map(|place| (gap.piece.file, place)));
        }
        for piece in &combined.result.to_read_again {
            unread.extend(places(piece).map(|place| (piece.file, place)));
        }
        unread
    }
}

impl Combined {
    /// Adds one reviewer's name, rules, notes and warnings to the combined results. Returns its `result`, from which a
    /// specialist's unread lines and file summaries are removed.
    fn record(&mut self, pass: &ReviewPass<'_>, mut result: BatchResult) -> BatchResult {
        add_missing(&mut self.notes, pass.prompts.notes.iter().cloned());
        if !pass.batches.is_empty() {
            self.reviewers.push(pass.prompts.display_name());
            add_missing(
                &mut self.rules,
                pass.prompts.prompt_rules.all().iter().map(|it| it.name.clone()),
            );
        }
        if pass.specialist.is_some() {
            for (clause, is_incomplete) in pass.warnings(&result.gaps) {
                if is_incomplete {
                    self.warnings.push(clause);
                } else {
                    self.notes.push(conclude::sentence(&clause));
                }
            }
            let missed = result.gaps.drain(..).filter(|gap| pass.is_missed(&gap.why));
            self.specialist_gaps.extend(missed);
            result.walkthrough.clear();
        }
        result
    }
}
