//! Asks a model which findings are the known defects of a labelled change.

pub(crate) mod grade;

use askama::Template;
use nitless_core::text::shorten;
use nitless_core::{RepoPath, Stage, UntrustedText};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::grade::{Grade, Graded};
use crate::answer::{Answer, Fields, MAX_PROSE};
use crate::llm::{Calls, Engine, Prompt};
use crate::report::Finding;

const MAX_DESCRIPTION_CHARS: usize = 1_500;

/// A defect that a case of `nitless eval` is labelled with, and that a review should find.
#[derive(Debug, Clone, Copy)]
pub struct KnownDefect<'a> {
    pub path: &'a RepoPath,
    /// The number of the first line of the defective code.
    pub line: u32,
    pub description: &'a str,
}

#[derive(Template)]
#[template(path = "judge.system.md")]
struct System;

#[derive(Template)]
#[template(path = "judge.user.md")]
struct User {
    defects: UntrustedText,
    findings: UntrustedText,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct JudgeAnswer {
    /// An item that could not be read is `None`.
    #[schemars(with = "Vec<Match>")]
    matches: Vec<Option<Match>>,
}

/// A defect and a finding that are the same, by their numbers in the prompt.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Match {
    reason: String,
    defect: u32,
    finding: u32,
}

impl Answer for JudgeAnswer {
    const KEY: &'static str = "matches";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let read = |it: &Fields<'_>| {
            let reason = it.text("reason", MAX_PROSE).unwrap_or_default();
            Some(Match { reason, defect: it.number("defect")?, finding: it.number("finding")? })
        };
        Some(Self { matches: fields.list(Self::KEY)?.iter().map(read).collect() })
    }

    fn is_empty(&self) -> bool {
        self.matches.is_empty()
    }

    fn merge(&mut self, later: Self) {
        let defect = |item: &Option<Match>| item.as_ref().map(|it| it.defect);
        self.matches.retain(|draft| later.matches.iter().all(|item| defect(item) != defect(draft)));
        self.matches.extend(later.matches);
    }
}

impl Engine<'_> {
    /// Asks the model which findings report the known defects of a `nitless eval` case. Returns pairs of a defect's
    /// index and a finding's index, or the reason why the model gave no such list.
    pub async fn judge(
        &self,
        defects: &[KnownDefect<'_>],
        findings: &[Finding],
    ) -> Result<Vec<(usize, usize)>, String> {
        if defects.is_empty() || findings.is_empty() {
            return Ok(Vec::new());
        }
        let known = defects
            .iter()
            .map(|it| (format!("{}:{}", it.path, it.line), it.description.to_owned()));
        let user =
            User { defects: self.list(known), findings: self.list_findings(findings.iter()) };
        let prompt = Prompt::new(Stage::Judge, &System, &user);
        let answer: JudgeAnswer = Calls::new(self).ask_whole(&prompt, None).await?;
        let index =
            |number: u32, count: usize| (number as usize).checked_sub(1).filter(|at| *at < count);
        let indices = |item: Option<Match>| {
            let Match { defect, finding, .. } = item?;
            index(defect, defects.len()).zip(index(finding, findings.len()))
        };
        let pairs: Option<_> = answer.matches.into_iter().map(indices).collect();
        pairs.ok_or_else(|| "it named a defect or a finding that does not exist".into())
    }

    fn list_findings<'f>(&self, findings: impl Iterator<Item = &'f Finding>) -> UntrustedText {
        self.list(findings.map(|finding| {
            let place = |it: Finding| format!("{}:{}", it.path, it.start_line);
            let places: Vec<_> = finding.at_each_place().map(place).collect();
            (places.join(", "), format!("{}\n{}", finding.title, finding.body))
        }))
    }

    /// Writes a numbered list of defects or findings for the prompt of the `nitless eval` judge. Each item is a
    /// location, such as `src/pay.rs:42`, with a redacted description under it.
    fn list(&self, entries: impl Iterator<Item = (String, String)>) -> UntrustedText {
        let entries = (1..).zip(entries).map(|(number, (place, text))| {
            let text = self.rules.redactor().text(&text);
            format!("{number}. {place}\n{}\n\n", shorten(&text, MAX_DESCRIPTION_CHARS))
        });
        UntrustedText(entries.collect::<Vec<_>>().concat())
    }
}
