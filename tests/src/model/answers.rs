//! Builds the answers that the engine expects of each stage.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Call, Reply};

/// A finding as a model states it.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    path: String,
    line: u32,
    quote: String,
    title: String,
    body: String,
    risk: String,
    confidence: String,
    replacement: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_places: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<Value>,
}

/// A finding of high risk and high confidence, with no replacement.
pub fn finding(path: &str, line: u32, quote: &str) -> Finding {
    Finding {
        path: path.into(),
        line,
        quote: quote.into(),
        title: format!("Wrong result at {path}:{line}"),
        body: "An empty input reaches this line and gives the wrong result.".into(),
        risk: "high".into(),
        confidence: "high".into(),
        replacement: None,
        other_places: Vec::new(),
        evidence: Vec::new(),
        rule: None,
    }
}

impl Finding {
    #[must_use]
    pub fn title(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    #[must_use]
    pub fn body(self, body: &str) -> Self {
        Self { body: body.into(), ..self }
    }

    #[must_use]
    pub fn risk(self, risk: &str) -> Self {
        Self { risk: risk.into(), ..self }
    }

    #[must_use]
    pub fn confidence(self, confidence: &str) -> Self {
        Self { confidence: confidence.into(), ..self }
    }

    #[must_use]
    pub fn replacement(self, replacement: &str) -> Self {
        Self { replacement: Some(replacement.into()), ..self }
    }

    #[must_use]
    pub fn breaking(self, source: &str, quote: &str) -> Self {
        Self { rule: Some(json!({"source": source, "quote": quote})), ..self }
    }

    #[must_use]
    pub fn also_at(mut self, path: &str, quote: &str, replacement: &str) -> Self {
        self.other_places
            .push(json!({"path": path, "line": 1, "quote": quote, "replacement": replacement}));
        self
    }

    #[must_use]
    pub fn citing(mut self, path: &str, quote: &str) -> Self {
        self.evidence.push(json!({"path": path, "line": 1, "quote": quote}));
        self
    }
}

impl Reply {
    /// A review with these findings.
    pub fn review(findings: impl IntoIterator<Item = Finding>) -> Self {
        let findings: Vec<_> = findings.into_iter().collect();
        Self::json(&json!({"summary": "Changes the code.", "findings": findings}))
    }

    /// A review with these findings, which says that some code fixes each open finding in the call.
    pub fn fixing(
        call: &Call,
        fix: (&str, &str),
        findings: impl IntoIterator<Item = Finding>,
    ) -> Self {
        let open = call.user.lines().filter_map(|line| line.split_once(", open, "));
        let fixed = |(id, _)| json!({"id": id, "status": "fixed", "path": fix.0, "quote": fix.1});
        let (findings, previous): (Vec<_>, Vec<_>) =
            (findings.into_iter().collect(), open.map(fixed).collect());
        Self::json(
            &json!({"summary": "Changes the code.", "findings": findings, "previous": previous}),
        )
    }

    /// The model's analysis of a comment: its intent (`decline` or `other`), and any path and quote that contradict it.
    pub fn intent(intent: &str, against: Option<(&str, &str)>) -> Self {
        let against = against
            .map(|(path, quote)| json!({"path": path, "quote": quote, "why": "This doubles it."}));
        Self::json(
            &json!({"intent": intent, "contradiction": against, "answer": "Because of line 2, @all."}),
        )
    }

    /// A review that found nothing.
    pub fn clean() -> Self {
        Self::review([])
    }

    /// A verdict (`confirmed`, `downgraded` or `rejected`) for each candidate in turn.
    pub fn verdicts<'a>(verdicts: impl IntoIterator<Item = &'a str>) -> Self {
        let verdicts: Vec<_> = (1..)
            .zip(verdicts)
            .map(|(id, verdict)| {
                json!({"id": id, "verdict": verdict, "reason": format!("The claim is {verdict}.")})
            })
            .collect();
        Self::json(&json!({"verdicts": verdicts}))
    }

    /// Confirms the first `count` candidates.
    pub fn confirm(count: usize) -> Self {
        Self::verdicts(std::iter::repeat_n("confirmed", count))
    }

    /// Confirms every candidate of a call. A candidate whose title contains `title` is matched to the nearest earlier
    /// finding.
    pub fn matching_earlier(call: &Call, title: &str) -> Self {
        let verdict = |(id, candidate): (u32, &str)| {
            let is_reworded = candidate.lines().next().is_some_and(|line| line.contains(title));
            let mut precedents = candidate.lines().filter_map(|it| it.strip_prefix("Precedent "));
            let known = precedents.find_map(|it| Some(it.split_once(": an earlier finding")?.0));
            let known = known.filter(|_| is_reworded);
            json!({"id": id, "verdict": "confirmed", "reason": "It is so.", "covered_by": known})
        };
        let candidates = (1..).zip(call.user.split("## Candidate ").skip(1));
        Self::json(&json!({"verdicts": candidates.map(verdict).collect::<Vec<_>>()}))
    }

    /// The summary of several batches.
    pub fn summary(summary: &str) -> Self {
        Self::json(&json!({"summary": summary}))
    }
}
