//! Scores the findings of one run against its case's labels.

use nitless_core::Spend;
use nitless_engine::tasks::judge::{Grade, Graded, KnownDefect};
use nitless_engine::{Finding, Outcome, Risk};
use serde::Serialize;

use super::cases::{Case, Label};
use super::matching;
use super::repeats::Repeats;
use super::run::{ConnectedModel, Run};

/// The review of one test case, scored against the case's known defects.
#[derive(Serialize)]
pub(super) struct Trial {
    pub(super) id: String,
    pub(super) outcome: Outcome,
    /// Why the review, or the judge model that scores it, failed or did only part of its work.
    pub(super) trouble: Option<String>,
    /// False if the judge model failed. The test case is then left out of proportions such as recall and precision.
    pub(super) is_scored: bool,
    /// How many known defects the test case has.
    pub(super) defects: usize,
    /// How many of the evaluation case's known defects the review found.
    pub(super) found: usize,
    /// The severity of each known defect, if the case gives one.
    pub(super) severities: Vec<Option<Risk>>,
    /// How many findings match a comment that is known to be wrong. In a case with no defect, every finding that is not
    /// minor counts too.
    pub(super) false_alarms: usize,
    pub(super) findings: Vec<Scored>,
    pub(super) usage: Spend,
    pub(super) repeats: Option<Repeats>,
    pub(super) seconds: f64,
}

/// A finding, with the known defect that it matches or the judge model's grade of it.
#[derive(Serialize)]
pub(super) struct Scored {
    #[serde(flatten)]
    pub(super) finding: Finding,
    /// The index, among the evaluation case's known defects, of the one that the finding matches, if any.
    pub(super) defect: Option<usize>,
    /// The judge model's grade, if the finding matches no known defect.
    graded: Option<Graded>,
}

impl Scored {
    /// Whether the finding matches a known defect, or the judge model graded it as right.
    pub(super) fn is_right(&self) -> bool {
        self.defect.is_some() || self.graded.as_ref().is_some_and(|it| it.grade == Grade::Right)
    }
}

impl Trial {
    pub(super) async fn of(run: Run, case: &Case, judge: Option<&ConnectedModel>) -> Self {
        let Run { id, outcome, mut trouble, findings, usage, repeats, seconds } = run;
        let judged = judge_all(&findings, case, judge).await;
        let is_scored = judged.is_ok();
        let judged = judged.unwrap_or_else(|why| {
            trouble = Some(format!("The judge failed: {why}."));
            vec![(None, None); findings.len()]
        });
        let (mut scored, mut false_alarms) = (Vec::new(), 0);
        for (finding, (label, graded)) in findings.into_iter().zip(judged) {
            let defect = label.filter(|at| *at < case.defects.len());
            let is_rejected = label.is_some() && defect.is_none();
            false_alarms += usize::from(is_rejected || case.defects.is_empty() && !finding.minor);
            scored.push(Scored { finding, defect, graded });
        }
        Self {
            id,
            outcome,
            trouble,
            is_scored,
            defects: case.defects.len(),
            found: scored.iter().filter(|it| it.defect.is_some()).count(),
            severities: case.defects.iter().map(Label::severity).collect(),
            false_alarms,
            findings: scored,
            usage,
            repeats,
            seconds,
        }
    }

    /// Whether the review, or the judge model that scores it, failed completely.
    pub(super) fn measured_nothing(&self) -> bool {
        self.outcome == Outcome::Failed || !self.is_scored
    }
}

/// Matches each finding with an index into the test case's known defects followed by its known wrong comments; a defect
/// wins. If there is a `judge` model, a finding that matches no defect also gets its grade.
async fn judge_all(
    findings: &[Finding],
    case: &Case,
    judge: Option<&ConnectedModel>,
) -> Result<Vec<(Option<usize>, Option<Graded>)>, String> {
    let labels: Vec<_> = case.defects.iter().chain(&case.false_alarms).collect();
    let change = &case.subject.change;
    let Some(judge) = judge else {
        let pairs = matching::by_place(&labels, findings, change);
        let matched = matching::one_to_one(&pairs, findings.len());
        return Ok(matched.into_iter().map(|label| (label, None)).collect());
    };
    let rules = judge.rules(case).await;
    let judge = judge.engine(&rules, case);
    let known = labels.iter().map(|Label { path, line, description, .. }| KnownDefect {
        path,
        line: *line,
        description,
    });
    let pairs = judge.judge(&known.collect::<Vec<_>>(), findings).await?;
    let matched = matching::one_to_one(&pairs, findings.len());

    let is_defect = |label: &Option<usize>| label.is_some_and(|at| at < case.defects.len());
    let unmatched = findings.iter().zip(&matched).filter(|(_, label)| !is_defect(label));
    let unmatched: Vec<_> = unmatched.map(|(finding, _)| finding).collect();
    let mut grades = judge.grade(change.clone(), &unmatched).await?.into_iter();
    let with_grade = |label| (label, if is_defect(&label) { None } else { grades.next() });
    Ok(matched.into_iter().map(with_grade).collect())
}
