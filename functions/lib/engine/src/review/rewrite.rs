//! Keeps the summary true for the newest commit, after a round that read only a part of the change.
//!
//! Usually the reviewer updates the earlier summary in its own answer. This stage asks the model again only when that
//! answer cannot be enough, for example because the reviewer was not shown lines that the author took back.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pipeline;
use super::combine::Combined;
use super::passes::Passes;
use crate::answer::{Answer, Fields, FileSummary, MAX_PROSE, MAX_REMARK};
use crate::llm::Prompts;

/// The model's new summary of the whole change, and its new descriptions of the files whose diff it was shown.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct RewriteAnswer {
    summary: String,
    mismatch: Option<String>,
    files: Vec<FileSummary>,
}

impl Answer for RewriteAnswer {
    const KEY: &'static str = "summary";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self {
            summary: fields.text(Self::KEY, MAX_PROSE)?,
            mismatch: fields.text("mismatch", MAX_REMARK),
            files: fields.readable_items("files", FileSummary::read),
        })
    }
}

impl Pipeline<'_> {
    /// Whether the summary needs a model call of its own, after the general reviewer has given this many `summaries`.
    pub(super) fn needs_rewrite(&self, summaries: usize) -> bool {
        let Self { delta, whole, .. } = self;
        delta.has_undone_work(whole)
            || match summaries {
                0 => delta.has_new_description(whole),
                1 => delta.is_partial() && delta.earlier_summary().is_none(),
                _ => delta.is_partial(),
            }
    }

    /// Makes the summary, the descriptions of files and the mismatch in `combined` true for the whole change. If that
    /// fails, text that may be out of date is removed.
    pub(super) async fn rewrite_summary(&self, passes: &Passes<'_>, combined: &mut Combined) {
        let Self { delta, whole, .. } = self;
        combined.result.walkthrough.retain(|(file, _)| !delta.has_undone_lines(*file));
        let has_new_lines = !(passes.general.batches.is_empty() && passes.general.gaps.is_empty());
        let is_outdated = has_new_lines || delta.has_undone_work(whole);
        if !is_outdated {
            combined.summary.summary = delta.earlier_summary().map(str::to_owned);
        }
        // New lines with no summary mean that the model has failed, or must not be called.
        let may_call = self.engine.rules.broken().is_none()
            && (!has_new_lines || combined.summary.summary.is_some());
        if !may_call || !self.needs_rewrite(combined.summary_count) {
            return;
        }
        match self.ask_for_rewrite(combined).await {
            Ok(answer) => self.apply_rewrite(answer, is_outdated, combined),
            Err(why) if is_outdated => {
                self.session.calls.note(format!("The summary could not be updated: {why}."));
                combined.summary.summary = None;
            }
            Err(why) => {
                self.session.calls.note(format!("The new description was not checked: {why}."));
            }
        }
    }

    async fn ask_for_rewrite(&self, combined: &Combined) -> Result<RewriteAnswer, String> {
        let Self { delta, whole, .. } = self;
        // Collected in reverse, so that the first description of a file counts.
        let described: BTreeMap<_, _> =
            combined.result.walkthrough.iter().rev().map(|(at, text)| (*at, text)).collect();
        let notes = described.iter().map(|(at, text)| (&whole.files[*at].change.path, *text));
        let undone = whole.with_hunks(|file, hunks| {
            if delta.has_undone_lines(file) { hunks.to_vec() } else { Vec::new() }
        });
        let prompt = Prompts::new(self.engine, &undone, None).rewrite(delta, notes);
        self.session.calls.ask_whole(&prompt, None).await
    }

    /// Puts the model's new texts into `combined`. The summary is replaced only if it `is_outdated`.
    fn apply_rewrite(&self, answer: RewriteAnswer, is_outdated: bool, combined: &mut Combined) {
        let RewriteAnswer { summary, mismatch, files } = answer;
        if is_outdated {
            combined.summary.summary = Some(summary);
        }
        let described = files.into_iter().filter_map(|file| {
            let at = self.whole.find(&file.path).filter(|at| self.delta.has_undone_lines(*at))?;
            Some((at, file.summary))
        });
        combined.result.walkthrough.extend(described);
        // A mismatch that the reviewer has newly found in the lines stays. The answer decides about the earlier one.
        let earlier = self.delta.kept_mismatch();
        let found = combined.summary.mismatch.take().filter(|it| Some(it.as_str()) != earlier);
        combined.summary.mismatch = mismatch.filter(|_| self.whole.intent.is_stated()).or(found);
    }
}
