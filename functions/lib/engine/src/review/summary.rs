//! Sums up a change that was read in several batches, and finds the defects that two of them report.

use crate::answer::SummaryAnswer;
use crate::ledger::{Harvest, NewEntry};
use crate::llm::Engine;
use crate::review::batch_review::{Gist, Reader};

impl Engine<'_> {
    /// What the change does, unless a summary is `standing`. Marks the findings that have one cause.
    /// `harvests` has those of each shift's batches. Only a review with several batches planned a call.
    pub(super) async fn summarise(
        &self,
        parts: &[Gist],
        standing: Option<String>,
        harvests: &mut [Vec<Harvest>],
        reader: &Reader<'_>,
    ) -> Gist {
        let parts: Vec<_> = parts.iter().filter_map(|part| part.summary.clone()).collect();
        let is_planned = harvests[0].len() > 1;
        let wants_summary = standing.is_none() && parts.len() > 1;
        let may_repeat = harvests.iter().flatten().filter(|it| !it.findings.is_empty()).count() > 1;
        let unasked = Gist {
            summary: standing.or_else(|| (!parts.is_empty()).then(|| parts.join(" "))),
            mismatch: None,
        };
        if !is_planned || !(wants_summary || may_repeat) {
            return unasked;
        }
        let found = harvests.iter_mut().flatten().flat_map(|it| &mut it.findings);
        let mut found: Vec<_> = found.filter(|_| may_repeat).collect();
        // If the list has to be cut, it loses the least serious.
        found.sort_by_key(|new| std::cmp::Reverse(new.entry.finding.risk));
        let findings: Vec<_> = found.iter().map(|new| &new.entry.finding).collect();
        let prompt = reader.prompts.summary(&parts, &findings, self.model.profile());
        match reader.calls.ask_whole(&prompt, None).await {
            Ok(SummaryAnswer { summary, mismatch, same_cause }) => {
                for (group, numbers) in same_cause.into_iter().enumerate() {
                    mark_cause(&mut found, &numbers, group);
                }
                if wants_summary { Gist { summary: Some(summary), mismatch } } else { unasked }
            }
            Err(why) if wants_summary => {
                reader.calls.note(format!("The change could not be summed up: {why}."));
                Gist::default()
            }
            Err(why) => {
                reader
                    .calls
                    .note(format!("The findings of different batches were not compared: {why}."));
                unasked
            }
        }
    }
}

/// Gives one cause to the findings with some numbers, and to all that already share one with them.
fn mark_cause(found: &mut [&mut NewEntry], numbers: &[usize], cause: usize) {
    let members = (1..).zip(found.iter()).filter(|(number, _)| numbers.contains(number));
    let earlier: Vec<_> = members.filter_map(|(_, new)| new.cause).collect();
    for (number, new) in (1..).zip(found) {
        if numbers.contains(&number) || new.cause.is_some_and(|it| earlier.contains(&it)) {
            new.cause = Some(cause);
        }
    }
}
