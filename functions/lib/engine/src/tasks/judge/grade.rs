//! Asks a model to grade findings against the code, because a finding that matches no label may still be right.

use askama::Template;
use nitless_core::{Change, Stage, UntrustedText};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use crate::answer::{Answer, Fields, MAX_PROSE};
use crate::llm::{Engine, Prompt, Prompts, Session};
use crate::report::Finding;
use crate::review::verify::{LineRange, MARGINS, around};
use crate::scope::Scope;

const MAX_FINDINGS_IN_CALL: usize = 12;

/// The judge's opinion of a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Grade {
    /// The finding is a real defect of the change.
    Right,
    /// The finding is true, but it is not a defect of the change.
    Taste,
    /// The finding is false.
    Wrong,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Graded {
    pub grade: Grade,
    pub reason: String,
}

#[derive(Template)]
#[template(path = "grade.system.md")]
struct System;

#[derive(Template)]
#[template(path = "grade.user.md")]
struct User {
    material: String,
    findings: UntrustedText,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct GradeAnswer {
    grades: Vec<RawGrade>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct RawGrade {
    /// The finding's number in the prompt.
    finding: u32,
    reason: String,
    grade: Grade,
}

impl Answer for GradeAnswer {
    const KEY: &'static str = "grades";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let read = |it: &Fields<'_>| {
            let reason = it.text("reason", MAX_PROSE).unwrap_or_default();
            Some(RawGrade { finding: it.number("finding")?, reason, grade: it.word("grade")? })
        };
        Some(Self { grades: fields.list(Self::KEY)?.iter().filter_map(read).collect() })
    }

    fn is_empty(&self) -> bool {
        self.grades.is_empty()
    }

    fn merge(&mut self, later: Self) {
        self.grades.extend(later.grades);
    }
}

impl Engine<'_> {
    /// Has the model grade each finding for `nitless eval`, and returns the grades in order or the reason why there are
    /// none. The model gets the tools and the diff around the findings. It sees no finding's risk, confidence or
    /// expected grade.
    pub async fn grade(
        &self,
        change: Change,
        findings: &[&Finding],
    ) -> Result<Vec<Graded>, String> {
        let scope = Scope::new(change, self.rules, self.head).await;
        let Session { context, calls, .. } = Session::new(self, &scope);
        let prompts = Prompts::new(self, &scope, None);
        let room = self.model.profile().limits(Stage::Judge).prompt_tokens.or_max();
        let room = context.room_without_tools(Stage::Judge, room);
        let mut grades = Vec::new();
        for group in findings.chunks(MAX_FINDINGS_IN_CALL) {
            let ranges: Vec<_> = group.iter().map(|finding| LineRange::of(finding)).collect();
            let [wide, narrow] = MARGINS.map(|margin| {
                let material = prompts.material(&around(&ranges, margin, &scope), "");
                let findings = self.list_findings(group.iter().copied());
                Prompt::new(Stage::Judge, &System, &User { material, findings })
            });
            let prompt = if wide.tokens() <= room { wide } else { narrow };
            let answer: GradeAnswer =
                calls.ask_whole(&prompt, Some(context.tool_loop(&prompt, 1))).await?;
            for (number, _) in (1..).zip(group) {
                let last = answer.grades.iter().rfind(|it| it.finding == number);
                let last = last.ok_or("it left a finding without a grade")?;
                grades.push(Graded { grade: last.grade, reason: last.reason.clone() });
            }
        }
        Ok(grades)
    }
}
