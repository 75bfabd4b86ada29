//! Has a model say which findings are the known defects of a labelled change.

mod grade;

use askama::Template;
use nitless_core::RepoPath;
use nitless_core::model::{Data, Stage};
use nitless_core::redact::Redactor;
use nitless_core::text::shorten;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::grade::{Grade, Graded};
use crate::answer::{Answer, Fields};
use crate::llm::Engine;
use crate::llm::calls::Calls;
use crate::llm::prompt::Prompt;
use crate::report::Finding;

const MAX_DESCRIPTION_CHARS: usize = 1_500;

/// A defect that a change is known to have.
#[derive(Debug, Clone, Copy)]
pub struct Known<'a> {
    /// Its file.
    pub path: &'a RepoPath,
    /// Its first line.
    pub line: u32,
    /// What is wrong.
    pub description: &'a str,
}

#[derive(Template)]
#[template(path = "judge.system.md")]
struct System;

#[derive(Template)]
#[template(path = "judge.user.md")]
struct User {
    defects: Data,
    findings: Data,
}

#[derive(Default, Serialize, Deserialize)]
struct JudgeAnswer {
    /// The number of a defect and of a finding, or none for an entry that could not be read.
    pairs: Vec<Option<(u32, u32)>>,
}

impl Answer for JudgeAnswer {
    const SCHEMA: &'static str = include_str!("../../schemas/judge.json");
    const KEY: &'static str = "matches";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let matches = Fields { object, redactor }.list(Self::KEY)?;
        Some(Self {
            pairs: matches.iter().map(|it| it.number("defect").zip(it.number("finding"))).collect(),
        })
    }

    fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    fn absorb(&mut self, later: Self) {
        let defect = |pair: &Option<(u32, u32)>| pair.map(|(defect, _)| defect);
        self.pairs.retain(|draft| later.pairs.iter().all(|pair| defect(pair) != defect(draft)));
        self.pairs.extend(later.pairs);
    }
}

impl Engine<'_> {
    /// The pairs of a defect's and a finding's index that tell of the same fault, or why the model
    /// gave no such list.
    pub async fn judge(
        &self,
        defects: &[Known<'_>],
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
        let indices = |pair: Option<(u32, u32)>| {
            index(pair?.0, defects.len()).zip(index(pair?.1, findings.len()))
        };
        (answer.pairs.into_iter().map(indices).collect::<Option<_>>())
            .ok_or_else(|| "it named a defect or a finding that there is not".into())
    }

    fn list_findings<'f>(&self, findings: impl Iterator<Item = &'f Finding>) -> Data {
        self.list(findings.map(|finding| {
            let places: Vec<_> =
                finding.everywhere().map(|it| format!("{}:{}", it.path, it.start_line)).collect();
            (places.join(", "), format!("{}\n{}", finding.title, finding.body))
        }))
    }

    /// Numbers some texts, each under its place.
    fn list(&self, entries: impl Iterator<Item = (String, String)>) -> Data {
        let entries = (1..).zip(entries).map(|(number, (place, text))| {
            let text = self.rules.redactor().text(&text);
            format!("{number}. {place}\n{}\n\n", shorten(&text, MAX_DESCRIPTION_CHARS))
        });
        Data(entries.collect::<Vec<_>>().concat())
    }
}
