//! Reads a model's answers: leniently as to their wrapping, strictly as to their content.

mod fields;
mod json;

use std::collections::HashSet;
use std::sync::LazyLock;

use nitless_core::change::Side;
use nitless_core::model::Finish;
use nitless_core::redact::Redactor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::fields::Fields;
use crate::report::{Confidence, Risk, is_same_title};

/// The longest title, in characters. Longer text is shortened, as it is below.
pub(crate) const MAX_TITLE: usize = 200;
/// The longest body, reason or summary.
pub(crate) const MAX_PROSE: usize = 8_000;
/// The longest objection or mismatch.
const MAX_REMARK: usize = 600;
const MAX_CITATIONS: usize = 3;

/// The fields of a review's answer and of a verification's, in one schema.
pub(crate) static BATCH_SCHEMA: LazyLock<String> = LazyLock::new(|| {
    let [mut both, verify] = [ReviewAnswer::SCHEMA, VerifyAnswer::SCHEMA]
        .map(|schema| serde_json::from_str::<Value>(schema).expect("a schema is JSON"));
    both["properties"][VerifyAnswer::KEY] = verify["properties"][VerifyAnswer::KEY].clone();
    let required = both["required"].as_array_mut().expect("a strict schema requires its fields");
    required.push(VerifyAnswer::KEY.into());
    both.to_string()
});

/// A validated and redacted answer to one stage's question. The journal keeps it in this form.
pub(crate) trait Answer: Serialize + DeserializeOwned + Default + Send {
    const SCHEMA: &'static str;
    /// The field that makes an object an answer.
    const KEY: &'static str;

    /// Validates one object of a reply. `None` means that it is no answer to this question.
    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self>;

    /// Whether it says nothing.
    fn is_empty(&self) -> bool;

    /// Takes in a later answer from the same reply. A model may write a draft and then its final
    /// answer, so where both speak of the same thing, the later one stands. The rest of both is kept.
    fn absorb(&mut self, later: Self);

    /// Whether it denies an earlier answer so vaguely that neither of the two can be trusted.
    fn contradicts(&self, _earlier: &Self) -> bool {
        false
    }

    /// Takes note of items that the whole `reply` holds, and that none of its `answers` gave.
    fn count_stray_items(_answers: &mut [Self], _reply: &str) {}
}

/// The answer in a reply, and whether the reply ended in the middle of it.
pub(crate) fn parse<A: Answer>(
    reply: &str,
    finish: Finish,
    redactor: &Redactor,
) -> Option<(A, bool)> {
    let found = json::objects(reply, A::SCHEMA, |object| {
        A::from_json(&serde_json::from_str(&object.json).ok()?, redactor)
    });
    let is_all_read = reply.matches(&format!("\"{}\":", A::KEY)).count() <= found.len();
    let (last, cut) = found.last().map(|found| (found.rest, found.cut))?;
    let mut answers: Vec<_> = found.into_iter().map(|found| found.value).collect();
    if !cut {
        A::count_stray_items(&mut answers, reply);
    }
    let mut answers = answers.into_iter();
    let mut answer = answers.next()?;
    for later in answers {
        if !cut && later.contradicts(&answer) {
            return None;
        }
        answer.absorb(later);
    }

    // An empty answer is what a model quotes while it talks of something else, and would pass for a
    // clean review. So it counts only where it is the model's last word.
    let goes_on = match finish {
        Finish::Cut => last.contains(char::is_alphanumeric),
        _ => {
            last.trim_start_matches([' ', '`']).starts_with(|c: char| c == ',' || c.is_lowercase())
        }
    };
    (cut || !answer.is_empty() || is_all_read && !goes_on).then_some((answer, cut))
}

/// What the reviewer made of one batch.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReviewAnswer {
    pub(crate) summary: String,
    /// How the change differs from what its author says of it.
    pub(crate) mismatch: Option<String>,
    pub(crate) claims: Vec<Claim>,
    /// How many findings had the wrong shape.
    pub(crate) unreadable: usize,
    /// Whether any of those may be of high or critical risk.
    #[serde(default)]
    pub(crate) has_lost_serious: bool,
    /// A path and what changed there.
    pub(crate) files: Vec<(String, String)>,
    pub(crate) fixes: Vec<Fix>,
}

/// The model's word that some code fixes an earlier finding.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fix {
    pub(crate) id: String,
    pub(crate) path: String,
    pub(crate) quote: String,
}

/// An answer about a batch.
pub(crate) trait BatchAnswer: Answer {
    /// How many of its items had the wrong shape, and how many had not.
    fn tally(&self) -> (usize, usize) {
        (0, 0)
    }

    /// Drops what it says of the batch as a whole, since each half will say its own.
    fn divide(&mut self) {}

    /// The titles of the items that were read, if others were not and are worth asking for again.
    fn kept_titles(&self) -> Option<Vec<&str>> {
        None
    }

    /// Takes in the answer to that second question.
    fn recover(&mut self, _again: Self) {}
}

impl BatchAnswer for ReviewAnswer {
    fn tally(&self) -> (usize, usize) {
        (self.unreadable, self.claims.len())
    }

    fn divide(&mut self) {
        self.summary.clear();
    }

    fn kept_titles(&self) -> Option<Vec<&str>> {
        (self.unreadable > 0).then(|| self.claims.iter().map(|it| it.title.as_str()).collect())
    }

    fn recover(&mut self, mut again: Self) {
        let is_kept = |new: &Claim| {
            self.claims
                .iter()
                .any(|old| old.path == new.path && is_same_title(&old.title, &new.title))
        };
        again.claims.retain(|claim| !is_kept(claim));
        self.unreadable = self.unreadable.saturating_sub(again.claims.len()).max(again.unreadable);
        self.has_lost_serious =
            self.unreadable > 0 && (self.has_lost_serious || again.has_lost_serious);
        self.claims.extend(again.claims);
    }
}

/// A finding as the model states it, before any of it is checked against the code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) path: String,
    pub(crate) side: Option<Side>,
    pub(crate) line: Option<u32>,
    pub(crate) quote: String,
    pub(crate) title: String,
    pub(crate) body: String,
    pub(crate) risk: Risk,
    pub(crate) confidence: Confidence,
    pub(crate) replacement: Option<String>,
    pub(crate) other_places: Vec<StatedPlace>,
    pub(crate) evidence: Vec<Quotation>,
    /// The source and the words of a rule that it rests on.
    pub(crate) rule: Option<(String, String)>,
}

impl Claim {
    /// The same claim, made at one of its other places.
    pub(crate) fn at(&self, StatedPlace { quotation, replacement }: &StatedPlace) -> Self {
        Self {
            path: quotation.path.clone(),
            side: None,
            line: quotation.line,
            quote: quotation.quote.clone(),
            replacement: replacement.clone(),
            ..self.clone()
        }
    }
}

/// A further place of a claim, and what should stand there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StatedPlace {
    pub(crate) quotation: Quotation,
    pub(crate) replacement: Option<String>,
}

/// The model's word that some code is somewhere.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quotation {
    pub(crate) path: String,
    pub(crate) line: Option<u32>,
    pub(crate) quote: String,
}

impl Answer for ReviewAnswer {
    const SCHEMA: &'static str = include_str!("../schemas/review.json");
    const KEY: &'static str = "findings";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let answer = Fields { object, redactor };
        let findings = answer.list(Self::KEY)?;
        let claims: Vec<_> = findings.iter().filter_map(Fields::claim).collect();
        let files = answer.list("files").unwrap_or_default();
        Some(Self {
            summary: answer.text("summary", MAX_PROSE).unwrap_or_default(),
            mismatch: answer.text("mismatch", MAX_REMARK),
            unreadable: findings.len() - claims.len(),
            claims,
            has_lost_serious: findings.iter().any(|it| it.claim().is_none() && it.may_be_serious()),
            fixes: answer.list("previous").iter().flatten().filter_map(Fields::fix).collect(),
            files: files
                .iter()
                .filter_map(|file| Some((file.code("path")?, file.text("summary", MAX_TITLE)?)))
                .collect(),
        })
    }

    fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.unreadable == 0
    }

    fn absorb(&mut self, later: Self) {
        // An object with no summary is only more findings, and no second answer.
        if !later.summary.is_empty() {
            self.forget_files_of(&later);
        }
        if !later.is_empty() || !later.files.is_empty() {
            self.summary = later.summary;
        }
        self.mismatch = later.mismatch.or(self.mismatch.take());
        self.claims.extend(later.claims);
        self.unreadable += later.unreadable;
        self.has_lost_serious |= later.has_lost_serious;
        self.files.extend(later.files);
        self.fixes.extend(later.fixes);
    }

    /// An empty answer that names no file may take the findings back, or may be a quoted example.
    fn contradicts(&self, earlier: &Self) -> bool {
        self.is_empty() && self.files.is_empty() && !self.summary.is_empty() && !earlier.is_empty()
    }

    /// A misplaced bracket leaves a finding outside the list, or merges it with its neighbour.
    fn count_stray_items(answers: &mut [Self], reply: &str) {
        let values = |field: &'static str| {
            let after = reply.split(field).skip(1);
            after.filter_map(|text| text.trim_start().strip_prefix(':')?.split('"').nth(1))
        };
        let titles: HashSet<_> = values("\"title\"").collect();
        let written = titles.len().min(values("\"risk\"").count());
        let read = answers.iter().map(|answer| answer.claims.len() + answer.unreadable).sum();
        let stray = written.saturating_sub(read);
        if let Some(last) = answers.last_mut() {
            last.unreadable += stray;
            last.has_lost_serious |= stray > 0;
        }
    }
}

impl ReviewAnswer {
    /// Drops what it says of each file that a later answer speaks of.
    fn forget_files_of(&mut self, later: &Self) {
        let described = later.files.iter().map(|(path, _)| path);
        let paths: HashSet<_> = described.chain(later.claims.iter().map(|it| &it.path)).collect();
        self.claims.retain(|claim| !paths.contains(&claim.path));
        self.fixes.retain(|fix| !paths.contains(&fix.path));
        self.files.retain(|(path, _)| !paths.contains(path));
        if !paths.is_empty() && self.claims.is_empty() && self.files.is_empty() {
            self.mismatch = None;
        }
    }
}

/// What the verifier made of some candidates.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct VerifyAnswer {
    pub(crate) rulings: Vec<Ruling>,
}

impl VerifyAnswer {
    /// The ruling on the candidate at an index. There is none where the verifier contradicts
    /// itself, or counts from 0, so that each id may mean its neighbour.
    pub(crate) fn on(&self, index: usize) -> Option<&Ruling> {
        let mut own = self.rulings.iter().filter(|ruling| ruling.id as usize == index + 1);
        let first = own.next()?;
        let is_sound = own.all(|ruling| ruling.decision == first.decision)
            && self.rulings.iter().all(|ruling| ruling.id > 0);
        is_sound.then_some(first)
    }
}

/// The verifier's word on one candidate.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub(crate) id: u32,
    pub(crate) decision: Decision,
    pub(crate) reason: String,
    pub(crate) risk: Option<Risk>,
    pub(crate) confidence: Option<Confidence>,
    pub(crate) fix_is_sound: Option<bool>,
    /// The id of a precedent that says the same, or turns it down.
    pub(crate) covered_by: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Decision {
    Confirmed,
    Downgraded,
    Rejected,
}

impl Answer for VerifyAnswer {
    const SCHEMA: &'static str = include_str!("../schemas/verify.json");
    const KEY: &'static str = "verdicts";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let verdicts = Fields { object, redactor }.list(Self::KEY)?;
        Some(Self { rulings: verdicts.iter().filter_map(Fields::ruling).collect() })
    }

    fn is_empty(&self) -> bool {
        self.rulings.is_empty()
    }

    fn absorb(&mut self, later: Self) {
        self.rulings.retain(|draft| later.rulings.iter().all(|ruling| ruling.id != draft.id));
        self.rulings.extend(later.rulings);
    }
}

/// What a change of several batches does as a whole.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SummaryAnswer {
    pub(crate) summary: String,
    pub(crate) mismatch: Option<String>,
    /// Groups of findings that are one defect, by their numbers.
    pub(crate) same_cause: Vec<Vec<usize>>,
}

impl Answer for SummaryAnswer {
    const SCHEMA: &'static str = include_str!("../schemas/summary.json");
    const KEY: &'static str = "summary";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let fields = Fields { object, redactor };
        Some(Self {
            summary: fields.text("summary", MAX_PROSE)?,
            mismatch: fields.text("mismatch", MAX_REMARK),
            same_cause: Vec::deserialize(&object["same_cause"]).unwrap_or_default(),
        })
    }

    fn is_empty(&self) -> bool {
        self.summary.is_empty()
    }

    fn absorb(&mut self, later: Self) {
        *self = later;
    }
}

/// What the model made of a writer's message.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReplyAnswer {
    pub(crate) declines: bool,
    pub(crate) objection: Option<Claim>,
    pub(crate) answer: Option<String>,
}

impl Answer for ReplyAnswer {
    const SCHEMA: &'static str = include_str!("../schemas/reply.json");
    const KEY: &'static str = "intent";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let fields = Fields { object, redactor };
        Some(Self {
            declines: fields.word::<String>(Self::KEY)? == "decline",
            objection: Fields { object: &object["contradiction"], redactor }.objection(),
            answer: fields.text("answer", MAX_PROSE),
        })
    }

    fn is_empty(&self) -> bool {
        false
    }

    fn absorb(&mut self, later: Self) {
        *self = later;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FINDING: &str = r#"{"path": "a.rs", "line": "7", "quote": "  x", "title": " Two\nlines ",
        "body": "b", "risk": "HIGH", "confidence": "Low", "replacement": ""}"#;

    fn review(reply: &str) -> Option<ReviewAnswer> {
        parse(reply, Finish::Complete, &Redactor::default()).map(|(answer, _)| answer)
    }

    #[test]
    fn spelling_is_forgiven() {
        let answer = review(&format!(r#"{{"findings": [{FINDING}]}}"#)).unwrap();
        let claim = Claim {
            path: "a.rs".into(),
            side: None,
            line: Some(7),
            quote: "  x".into(),
            title: "Two lines".into(),
            body: "b".into(),
            risk: Risk::High,
            confidence: Confidence::Low,
            replacement: None,
            other_places: Vec::new(),
            evidence: Vec::new(),
            rule: None,
        };
        assert_eq!(answer.claims, [claim]);
    }

    #[test]
    fn a_rating_is_never_guessed() {
        let unknown = FINDING.replace("HIGH", "severe");
        let answer = review(&format!(r#"{{"findings": [{unknown}, 3, {FINDING}]}}"#)).unwrap();
        assert_eq!((answer.claims.len(), answer.unreadable), (1, 2));
    }

    #[test]
    fn an_empty_example_does_not_hide_the_real_answer() {
        let (empty, real) = (r#"{"findings": []}"#, format!(r#"{{"findings": [{FINDING}]}}"#));
        for reply in [format!("Not {empty} but {real}"), format!("{real}, not {empty}")] {
            assert_eq!(review(&reply).unwrap().claims.len(), 1);
        }
    }

    #[test]
    fn an_empty_answer_that_is_only_talked_about_is_none() {
        let broken = r#"{"findings": [{"quote": "print("x")"}]}"#;
        let answer = review(&format!("Clean is {{\"findings\": []}}. But:\n{broken}"));
        assert_eq!(answer.unwrap().unreadable, 1);
        assert_eq!(review(r#"I cannot return {"findings": []} honestly."#), None);
        assert!(review(r#"Here it is: {"findings": []} Hope that helps."#).is_some());

        let cut = |reply| parse::<ReviewAnswer>(reply, Finish::Cut, &Redactor::default());
        assert_eq!(cut(r#"If it is clean I say {"findings": []}. But line 2"#), None);
        assert!(cut("```json\n{\"findings\": []}\n``").is_some());
    }

    #[test]
    fn the_findings_of_two_bare_lists_are_all_kept() {
        let one = format!(r#"{{"findings": [{FINDING}]}}"#);
        assert_eq!(review(&format!("{one}\n{one}")).unwrap().claims.len(), 2);
    }

    /// An answer about some files, with a finding in the first of them if it has a title.
    fn about(paths: &[&str], title: Option<&str>) -> String {
        let finding = |title| FINDING.replace("a.rs", paths[0]).replace(r" Two\nlines ", title);
        let file = |path| serde_json::json!({"path": path, "summary": "Changed."});
        let files: Value = paths.iter().map(file).collect();
        let findings = title.map(finding).unwrap_or_default();
        format!(r#"{{"summary": "s", "findings": [{findings}], "files": {files}}}"#)
    }

    /// The titles in an answer that has lost no finding.
    fn titles(reply: &str) -> Vec<String> {
        let answer = review(reply).unwrap();
        assert_eq!(answer.unreadable, 0);
        answer.claims.into_iter().map(|claim| claim.title).collect()
    }

    #[test]
    fn a_final_answer_replaces_its_draft() {
        let draft = about(&["a.rs"], Some("Draft"));
        for (last, expected) in [
            (about(&["a.rs"], Some("Final")), &["Final"][..]),
            (about(&["b.rs", "a.rs"], Some("Final")), &["Final"]),
            (about(&["a.rs"], Some("Final")).replace("files", "other"), &["Final"]),
            (about(&["a.rs"], None), &[]),
        ] {
            assert_eq!(titles(&format!("{draft}\nThat is wrong. Again:\n{last}")), expected);
            assert_eq!(titles(&format!("```json\n{draft}\n```\n```json\n{last}\n```")), expected);
        }
    }

    #[test]
    fn answers_about_different_files_are_all_kept() {
        let [a, b] = [about(&["a.rs"], Some("A")), about(&["b.rs"], Some("B"))];
        let clean = about(&["c.rs"], None);
        assert_eq!(titles(&format!("First:\n{a}\nSecond:\n{b}\nThird:\n{clean}")), ["A", "B"]);
    }

    #[test]
    fn findings_followed_by_an_empty_answer_that_names_no_file_are_no_answer() {
        let draft = about(&["a.rs"], Some("Draft"));
        assert_eq!(review(&format!("{draft}\nAnd now:\n{}", about(&[], None))), None);
    }

    #[test]
    fn a_final_verdict_replaces_its_draft() {
        let verdict = |id, word| serde_json::json!({"verdicts": [{"id": id, "verdict": word}]});
        let (draft, other, last) =
            (verdict(1, "rejected"), verdict(2, "rejected"), verdict(1, "confirmed"));
        let reply = format!("{draft} Next: {other} No, the first is real: {last}");
        let (answer, _) =
            parse::<VerifyAnswer>(&reply, Finish::Complete, &Redactor::default()).unwrap();
        let decisions = [0, 1].map(|index| answer.on(index).map(|ruling| ruling.decision));
        assert_eq!(decisions, [Some(Decision::Confirmed), Some(Decision::Rejected)]);
    }

    #[test]
    fn verdicts_that_conflict_or_count_from_zero_are_no_verdicts() {
        for (ids, expected) in [([1, 2], true), ([1, 1], false), ([0, 1], false)] {
            let reply = serde_json::json!({"verdicts": [
                {"id": ids[0], "verdict": "confirmed"},
                {"id": ids[1], "verdict": "rejected"},
            ]});
            let answer = VerifyAnswer::from_json(&reply, &Redactor::default()).unwrap();
            assert_eq!(answer.on(0).is_some(), expected);
        }
    }

    #[test]
    fn an_overlong_title_is_shortened() {
        let finding = FINDING.replace("Two", &"é".repeat(300));
        let answer = review(&format!(r#"{{"findings": [{finding}]}}"#)).unwrap();
        assert_eq!(answer.claims[0].title, "é".repeat(MAX_TITLE) + "…");
    }
}
