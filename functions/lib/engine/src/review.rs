//! One review, from a change to its report.

mod batch_review;
pub(crate) mod conclude;
mod estimate;
mod explanation;
mod overview;
mod passes;
mod summary;
pub(crate) mod verify;
pub mod vetting;

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::future::{join_all, join3};
use nitless_core::Change;
use nitless_core::change::Place;

pub use self::estimate::Estimate;
pub use self::explanation::{Explanation, Sent, Treatment};
use self::passes::{Rota, Shift};
use crate::answer::ReviewAnswer;
use crate::context::codebase::Codebase;
use crate::ledger::checks::Checks;
use crate::ledger::past::{Past, Round};
use crate::ledger::suppressions::Memory;
use crate::ledger::{Entry, Harvest, Ledger};
use crate::llm::calls::Calls;
use crate::llm::context_builder::Research;
use crate::llm::history::Precedents;
use crate::llm::prompt::Prompts;
use crate::llm::{Engine, Progress};
use crate::report::Report;
use crate::report::presentation::Overview;
use crate::review::batch_review::{Gist, Reader};
use crate::review::conclude::Telling;
use crate::scope::Scope;
use crate::scope::baseline::{Baseline, Delta};
use crate::scope::coverage::Gap;
use crate::scope::listing::Piece;

impl Engine<'_> {
    /// Reviews a change that has no past.
    pub async fn run(&self, change: Change) -> Report {
        let scope = Scope::new(change, self.rules, self.head).await;
        self.conduct(&scope, &Past::default()).await.0
    }

    /// Reviews what is new in a change, and says what has become of the earlier findings.
    pub async fn round(&self, change: Change, past: &Past) -> Round {
        let scope = Scope::new(change, self.rules, self.head).await;
        let (report, ledger, unread) = self.conduct(&scope, past).await;
        Round { baseline: Baseline::of(&scope, &unread, &report), report, ledger }
    }

    /// Gives the report, the ledger, and the lines that went unread with their files' indexes.
    async fn conduct(
        &self,
        whole: &Scope,
        past: &Past,
    ) -> (Report, Vec<Entry>, HashSet<(usize, Place)>) {
        let delta = Delta::new(whole, &past.baseline, past.request.as_deref());
        let narrowed = delta.narrow(whole);
        let scope = narrowed.as_ref().unwrap_or(whole);
        let ledger = Ledger::new(past, whole, &delta, self.rules);
        let memory = Memory::of(self.settings, self.rules, &past.lessons, self.today);
        let checks = Checks::run(self.settings, self.head, whole).await;
        let codebase = Codebase::new(self.head, self.rules, whole);
        let research = Research::new(self, &codebase, whole);
        let (lines, parts) = (whole.changed_lines(), self.parts(scope));
        let shifts = self.shifts(&Rota {
            lines,
            scope,
            parts: &parts,
            checks: &checks,
            research: &research,
            past: Some((&ledger, &delta)),
        });
        research.prepare(scope, &shifts[0].batches).await;

        let (calls, precedents) = (
            Calls::new(self),
            Precedents { remarks: &past.remarks, memory: &memory, ledger: &ledger },
        );
        let reader = Reader {
            review: self,
            scope,
            prompts: &shifts[0].prompts,
            calls: &calls,
            research: &research,
            peers: shifts.iter().map(|shift| shift.batches.len()).sum(),
            ledger: &ledger,
            precedents: &precedents,
        };
        let standing_summary = delta.standing_summary(whole, scope);
        let is_standing = standing_summary.is_some() || shifts[0].batches.is_empty();
        let overview = async {
            if is_standing {
                past.baseline.overview.clone()
            } else {
                self.overview(whole, &calls).await
            }
        };
        let ((harvests, overall, parts), again, overview) = join3(
            self.read(&reader, &shifts, standing_summary),
            self.verify_again(&reader, whole),
            overview,
        )
        .await;
        let (mut harvest, mut telling, missed) = self.combine(&shifts, harvests, overview);
        harvest = [harvest, again].into_iter().collect();

        // Only who has seen all of the change can say that something is missing from it.
        let has_seen_all = harvest.gaps.is_empty() && !delta.is_partial();
        let mismatch = match (overall.mismatch, parts.iter().all(|it| it.summary.is_none())) {
            (Some(mismatch), _) if has_seen_all => Some(mismatch),
            (_, true) => delta.standing_mismatch().map(str::to_owned),
            (_, false) => parts.into_iter().find_map(|part| part.mismatch),
        };
        telling.gist = Gist { mismatch: mismatch.filter(|_| whole.intent.is_stated()), ..overall };

        let entries = ledger.close(&mut harvest, &checks, &memory, self.settings);
        let places = |piece: &Piece| {
            piece.lines(scope).iter().map(|line| (piece.file, line.place)).collect::<Vec<_>>()
        };
        let unread = harvest.gaps.iter().chain(&missed).map(|gap| &gap.piece);
        let unread = unread.chain(&harvest.to_read_again).flat_map(places).collect();
        // A file's earlier description is of all of it, and this round may have seen only a part.
        let described = scope.files.iter().enumerate().filter(|(at, _)| delta.is_part(*at));
        let described = described.filter_map(|(at, file)| {
            Some((at, past.baseline.summary_of(&file.change.path)?.clone()))
        });
        harvest.walkthrough.splice(..0, described);

        let (receipt, call_notes) = calls.finish();
        let notes = [self.rules.notes(), &whole.evidence.notes, &checks.notes, &telling.notes]
            .concat()
            .into_iter();
        let unlinked = whole.intent.failure.as_ref().map(|why| {
            format!(
                "Not all of the commits and linked issues were read: {}.",
                why.trim_end_matches('.')
            )
        });
        let notes = notes
            .chain(whole.encoding_note())
            .chain(research.note())
            .chain(unlinked)
            .chain(call_notes);
        telling.notes = notes.map(|note| self.rules.redactor().text(&note).into()).collect();
        let mut report = conclude::report(self, scope, harvest, &entries, telling, &receipt);
        report.notes.extend(conclude::advice(self, &report, &entries, lines));
        (report, entries, unread)
    }

    /// Makes one harvest of the shifts', whose gaps are the general reviewer's. Those that a specialist
    /// owes come apart from it.
    fn combine(
        &self,
        shifts: &[Shift<'_>],
        harvests: Vec<Harvest>,
        overview: Overview,
    ) -> (Harvest, Telling, Vec<Gap>) {
        let (reviewers, rules, notes) = Default::default();
        let mut telling = Telling {
            gist: Gist::default(),
            overview,
            reviewers,
            rules,
            lapses: Vec::new(),
            notes,
        };
        let (mut all, mut missed) = (Vec::new(), Vec::new());
        for (shift, mut harvest) in shifts.iter().zip(harvests) {
            harvest.gaps.extend(shift.gaps.iter().cloned());
            add(&mut telling.notes, shift.prompts.notes.iter().cloned());
            if !shift.batches.is_empty() {
                telling.reviewers.push(shift.prompts.signature());
                add(
                    &mut telling.rules,
                    shift.prompts.rulebook.all().iter().map(|it| it.name.clone()),
                );
            }
            if shift.specialist.is_some() {
                for (clause, is_shortfall) in shift.lapses(&harvest.gaps) {
                    if is_shortfall {
                        telling.lapses.push(clause);
                    } else {
                        telling.notes.push(conclude::sentence(&clause));
                    }
                }
                missed.extend(harvest.gaps.drain(..).filter(|gap| shift.is_missed(&gap.why)));
                harvest.walkthrough.clear();
            }
            all.push(harvest);
        }
        // With no persona, it is unknown which lines were its to read.
        for absence in self.rules.absences().filter(|_| !shifts[0].batches.is_empty()) {
            let pieces = shifts[0].batches.iter().flatten().cloned();
            missed.extend(pieces.map(|piece| Gap {
                piece,
                why: crate::scope::coverage::Why::Failed(absence.clone()),
            }));
            telling.lapses.push(self.rules.redactor().text(&absence).into_owned());
        }
        (all.into_iter().collect(), telling, missed)
    }

    async fn verify_again(&self, reader: &Reader<'_>, whole: &Scope) -> Harvest {
        let findings = reader.ledger.unverified();
        if findings.is_empty() || self.rules.broken().is_some() {
            return Harvest::default();
        }
        let prompts = Prompts::new(whole, self.rules, None, self.model.profile());
        Reader { scope: whole, prompts: &prompts, ..*reader }.verify_again(findings).await
    }

    /// Has the shifts' batches reviewed and verified, side by side, and then the change summed up unless
    /// a `summary` stands. Gives each shift's harvest, what the whole comes to, and what each part does.
    async fn read(
        &self,
        reader: &Reader<'_>,
        shifts: &[Shift<'_>],
        summary: Option<String>,
    ) -> (Vec<Harvest>, Gist, Vec<Gist>) {
        let batches = shifts[0].batches.len();
        let (done, total) = (AtomicUsize::new(0), 2 * reader.peers + usize::from(batches > 1));
        let step = &|| (self.progress)(Progress { done: done.fetch_add(1, Relaxed) + 1, total });
        (self.progress)(Progress { done: 0, total });
        let mut reads = Vec::new();
        for shift in shifts {
            let mut batches = Vec::new();
            for batch in &shift.batches {
                let reader = Reader { prompts: &shift.prompts, ..*reader };
                batches.push(async move {
                    let answers = reader.asker().read::<ReviewAnswer>(batch).await;
                    let gists = answers.gists();
                    step();
                    (reader.harvest(answers).inspect(|_| step()).await, gists)
                });
            }
            reads.push(
                join_all(batches).map(|read| read.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()),
            );
        }
        let (mut harvests, gists): (Vec<_>, Vec<_>) = join_all(reads).await.into_iter().unzip();
        let parts: Vec<_> = gists.into_iter().take(1).flatten().flatten().collect();
        let overall = self.summarise(&parts, summary, &mut harvests, reader).await;
        (self.progress)(Progress { done: total, total });
        (harvests.into_iter().map(Harvest::from_iter).collect(), overall, parts)
    }
}

/// Adds the items that a list does not have yet.
fn add<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

#[cfg(test)]
mod tests;
