//! Summarises a change that was read in several batches, and finds the defects that several batches report.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pipeline;
use super::batch_review::{Reviewed, Summary};
use super::passes::Passes;
use crate::answer::{Answer, Fields, MAX_PROSE, MAX_REMARK};
use crate::ledger::NewEntry;

/// The model's summary of a change that was read in several batches.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SummaryAnswer {
    summary: String,
    mismatch: Option<String>,
    /// Groups of findings that are one defect, by their numbers.
    same_cause: Vec<Vec<usize>>,
}

impl Answer for SummaryAnswer {
    const KEY: &'static str = "summary";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self {
            summary: fields.text(Self::KEY, MAX_PROSE)?,
            mismatch: fields.text("mismatch", MAX_REMARK),
            same_cause: Vec::deserialize(&fields.object["same_cause"]).unwrap_or_default(),
        })
    }
}

impl Pipeline<'_> {
    /// Returns the summary of what this round has read, and marks the findings that share a cause. It calls the model only if
    /// the general reviewer had several batches, and more than one batch gave a summary to merge or findings to
    /// compare.
    pub(super) async fn summarise(&self, passes: &Passes<'_>, reviewed: &mut Reviewed) -> Summary {
        let Reviewed { results, summaries } = reviewed;
        let parts: Vec<_> = summaries.iter().filter_map(|part| part.summary.clone()).collect();
        // After a round that reads only a part, `rewrite_summary` joins several summaries.
        let wants_summary = !self.delta.is_partial() && parts.len() > 1;
        let may_repeat = results.iter().flatten().filter(|it| !it.findings.is_empty()).count() > 1;
        let without_call =
            Summary { summary: (!parts.is_empty()).then(|| parts.join(" ")), mismatch: None };
        if !passes.has_summary_call() || !(wants_summary || may_repeat) {
            return without_call;
        }
        let mut found = Vec::new();
        if may_repeat {
            found.extend(results.iter_mut().flatten().flat_map(|it| &mut it.findings));
        }
        // If the list is cut to fit, the least serious findings are dropped.
        found.sort_by_key(|new| Reverse(new.entry.finding.risk));
        let findings: Vec<_> = found.iter().map(|new| &new.entry.finding).collect();
        let prompt = passes.general.prompts.summary(&parts, &findings, self.engine.model.profile());
        let calls = &self.session.calls;
        match calls.ask_whole(&prompt, None).await {
            Ok(SummaryAnswer { summary, mismatch, same_cause }) => {
                for (group, numbers) in same_cause.into_iter().enumerate() {
                    mark_cause(&mut found, &numbers, group);
                }
                if wants_summary {
                    Summary { summary: Some(summary), mismatch }
                } else {
                    without_call
                }
            }
            Err(why) if wants_summary => {
                calls.note(format!("The summary could not be written: {why}."));
                Summary::default()
            }
            Err(why) => {
                calls.note(format!("The findings of different batches were not compared: {why}."));
                without_call
            }
        }
    }
}

/// Gives the group number `cause` to the findings at the positions `numbers` in `found`, counted from 1, and to every
/// finding that is already in a group with one of them.
fn mark_cause(found: &mut [&mut NewEntry], numbers: &[usize], cause: usize) {
    let members = (1..).zip(found.iter()).filter(|(number, _)| numbers.contains(number));
    let earlier: Vec<_> = members.filter_map(|(_, new)| new.cause).collect();
    for (number, new) in (1..).zip(found) {
        if numbers.contains(&number) || new.cause.is_some_and(|it| earlier.contains(&it)) {
            new.cause = Some(cause);
        }
    }
}
