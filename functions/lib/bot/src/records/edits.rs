//! The changes that people have made to a draft. The model's original text stays in the report.

use std::collections::BTreeMap;

use jiff::Timestamp;
use nitless_core::Redactor;
use nitless_engine::{Finding, Report, Status};
use nitless_forge::Login;
use serde::{Deserialize, Serialize};

use crate::records::{Ledger, Since, Update};

const MAX_TITLE_CHARS: usize = 300;
const MAX_PROSE_CHARS: usize = 10_000;

/// What people changed in a review before publishing it. A field that is `None` keeps the model's text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    pub summary: Option<String>,
    /// A person's replacement for the review's note on how the change differs from the pull request's description. An
    /// empty text removes the note.
    pub mismatch: Option<String>,
    /// People's edits to the draft review's findings, by finding ID.
    pub findings: BTreeMap<String, Edit>,
    /// Whether somebody has chosen to publish or discard the review, after which it cannot be edited.
    pub is_final: bool,
    /// Whether the choice that made these edits final was to discard the whole review.
    #[serde(default)]
    pub is_discarded: bool,
}

/// What people changed in one finding of a draft review.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub title: Option<String>,
    pub body: Option<String>,
    /// Whether the finding's suggested fix is left out.
    pub drops_suggestion: bool,
    /// Who has discarded the finding from the draft review, if anybody has.
    pub discarded_by: Option<Login>,
}

impl Edit {
    pub fn apply_to(&self, finding: &mut Finding) {
        if let Some(title) = &self.title {
            finding.title.clone_from(title);
        }
        if let Some(body) = &self.body {
            finding.body.clone_from(body);
        }
        if self.drops_suggestion {
            finding.withhold_fix();
        }
    }
}

impl Edits {
    /// Whether anything in the review is reworded or left out.
    pub fn has_changes(&self) -> bool {
        self.summary.is_some() || self.mismatch.is_some() || !self.findings.is_empty()
    }

    /// Every text that people have written in the review, except in findings that they then discarded.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let kept = self.findings.values().filter(|edit| edit.discarded_by.is_none());
        let of_findings = kept.flat_map(|edit| [&edit.title, &edit.body]);
        [&self.summary, &self.mismatch].into_iter().chain(of_findings).flatten().map(String::as_str)
    }

    /// The findings of a report that nobody has discarded.
    pub fn kept_findings<'a>(&self, report: &'a Report) -> impl Iterator<Item = &'a Finding> {
        let is_kept = |id| self.findings.get(id).is_none_or(|edit| edit.discarded_by.is_none());
        report.findings.iter().filter(move |finding| is_kept(&finding.id))
    }

    /// Applies the edits to a report's summary and to its note on how the change differs from its description. The
    /// findings stay unchanged.
    pub fn apply_to(&self, report: &mut Report) {
        self.apply_to_summary(&mut report.summary, &mut report.mismatch);
    }

    pub(crate) fn apply_to_summary(&self, summary: &mut String, mismatch: &mut Option<String>) {
        if let Some(text) = &self.summary {
            summary.clone_from(text);
        }
        if let Some(text) = &self.mismatch {
            *mismatch = Some(text.clone()).filter(|text| !text.is_empty());
        }
    }

    /// Adds a draft review's findings to the ledger, with people's edits. A discarded finding is declined, so that no
    /// later round reports it again. `publisher` published the draft, and `author` opened the pull request.
    pub(crate) fn apply_round(
        &self,
        mut updates: Vec<Update>,
        ledger: &mut Ledger<'_>,
        since: &Since,
        at: Timestamp,
        publisher: &Login,
        author: Option<&Login>,
    ) {
        let mut discarded = Vec::new();
        for update in updates.iter_mut().filter(|update| update.is_new()) {
            let finding = &mut update.entry.finding;
            let Some(edit) = self.findings.get(&finding.id) else { continue };
            match &edit.discarded_by {
                Some(by) => discarded.push((finding.id.clone(), by)),
                None => edit.apply_to(finding),
            }
        }
        ledger.apply_round(updates, since, at);
        for (id, by) in discarded {
            let Some(record) = ledger.get(&id) else { continue };
            record.set(Status::Declined(by.to_string()), since);
            record.is_self_settled = [by, publisher].into_iter().any(|it| Some(it) == author);
            record.is_withheld = true;
        }
    }

    /// Redacts each text in these edits to a draft. Fails, with a message for the editor, if a text is too long, or if
    /// a finding that is not discarded has an empty title or body.
    pub(crate) fn check(&mut self, redactor: &Redactor) -> Result<(), String> {
        let check = |text: &mut Option<String>,
                     name: &str,
                     max_chars: usize,
                     may_be_empty: bool| {
            let Some(text) = text else { return Ok(()) };
            if text.chars().count() > max_chars {
                return Err(format!("{name} is longer than {max_chars} characters. Shorten it."));
            } else if text.is_empty() && !may_be_empty {
                return Err(format!("{name} is empty. Fill it in, or discard the finding."));
            }
            *text = redactor.text(text).into_owned();
            Ok(())
        };
        check(&mut self.summary, "The summary", MAX_PROSE_CHARS, true)?;
        check(&mut self.mismatch, "The note on the description", MAX_PROSE_CHARS, true)?;
        for (id, Edit { title, body, discarded_by, .. }) in &mut self.findings {
            let is_discarded = discarded_by.is_some();
            check(title, &format!("The title of finding {id}"), MAX_TITLE_CHARS, is_discarded)?;
            check(body, &format!("The text of finding {id}"), MAX_PROSE_CHARS, is_discarded)?;
        }
        Ok(())
    }
}
