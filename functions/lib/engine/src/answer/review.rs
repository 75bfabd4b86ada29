//! The reviewer's answer about one batch.

use std::collections::HashSet;

use nitless_core::Side;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, BatchAnswer, Fields, MAX_PROSE, MAX_REMARK, MAX_TITLE};
use crate::report::{Confidence, Risk, is_same_title};

/// How many of the quotes that a claim gives as evidence are read.
const MAX_CITATIONS: usize = 3;
/// How many further code locations are read from a claim, besides its main one.
const MAX_STATED_PLACES: usize = 50;

/// The reviewer's answer about one batch.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ReviewAnswer {
    pub(crate) summary: String,
    #[schemars(rename = "findings")]
    pub(crate) claims: Vec<Claim>,
    /// How the change differs from its description.
    pub(crate) mismatch: Option<String>,
    /// What the model says about earlier findings.
    #[schemars(rename = "previous")]
    pub(crate) fixes: Vec<Fix>,
    pub(crate) files: Vec<FileSummary>,
    /// How many findings had the wrong shape.
    #[schemars(skip)]
    pub(crate) unreadable: usize,
    /// Whether an unreadable finding may be of high or critical risk.
    #[schemars(skip)]
    pub(crate) has_lost_serious: bool,
}

/// A finding as the model states it, before it is checked against the code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Claim {
    pub(crate) path: String,
    #[schemars(with = "String", extend("enum" = ["new", "old"]))]
    pub(crate) side: Option<Side>,
    #[schemars(required)]
    pub(crate) line: Option<u32>,
    pub(crate) quote: String,
    pub(crate) title: String,
    pub(crate) body: String,
    pub(crate) risk: Risk,
    pub(crate) confidence: Confidence,
    pub(crate) replacement: Option<String>,
    pub(crate) other_places: Vec<StatedPlace>,
    pub(crate) evidence: Vec<Quotation>,
    pub(crate) rule: Option<RuleQuote>,
}

/// Another place of a claim, with the code that should replace the quoted code there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct StatedPlace {
    #[serde(flatten)]
    pub(crate) quotation: Quotation,
    pub(crate) replacement: Option<String>,
}

/// Code that the model quotes, with the place where the model says it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Quotation {
    pub(crate) path: String,
    #[schemars(required)]
    pub(crate) line: Option<u32>,
    pub(crate) quote: String,
}

/// The text of a rule that a claim is based on, as the model quotes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct RuleQuote {
    pub(crate) source: String,
    pub(crate) quote: String,
}

/// The model's statement that the quoted code fixes the earlier finding with this id, or leaves it open.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Fix {
    pub(crate) id: String,
    pub(crate) path: String,
    pub(crate) quote: String,
    pub(crate) status: FixStatus,
    /// Why the quoted code does not fix the finding, if it is an attempt to.
    pub(crate) reason: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum FixStatus {
    Fixed,
    Open,
}

/// What changed in one file.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct FileSummary {
    pub(crate) path: String,
    pub(crate) summary: String,
}

impl FileSummary {
    pub(crate) fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self { path: fields.code("path")?, summary: fields.text("summary", MAX_TITLE)? })
    }
}

impl Answer for ReviewAnswer {
    const KEY: &'static str = "findings";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let findings = fields.list(Self::KEY)?;
        let claims: Vec<_> = findings.iter().filter_map(Claim::read).collect();
        Some(Self {
            summary: fields.text("summary", MAX_PROSE).unwrap_or_default(),
            mismatch: fields.text("mismatch", MAX_REMARK),
            unreadable: findings.len() - claims.len(),
            claims,
            has_lost_serious: findings
                .iter()
                .any(|it| Claim::read(it).is_none() && may_be_serious(it)),
            fixes: fields.readable_items("previous", Fix::read),
            files: fields.readable_items("files", FileSummary::read),
        })
    }

    fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.unreadable == 0
    }

    fn merge(&mut self, later: Self) {
        // An object with no summary only adds findings. It does not replace the earlier answer.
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

    /// True if this answer has a summary but no findings or file descriptions, and the earlier one in the same reply
    /// has findings. The model may then be withdrawing its findings, or may only be quoting an example.
    fn contradicts(&self, earlier: &Self) -> bool {
        self.is_empty() && self.files.is_empty() && !self.summary.is_empty() && !earlier.is_empty()
    }

    /// Counts as unreadable each finding that is in the `reply` text but in none of `answers`. A misplaced bracket can
    /// leave a finding outside the JSON list, or merge it with the finding beside it.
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
    /// Removes this answer's claims, fixes and file descriptions for each file that `later` describes or has a claim
    /// about.
    fn forget_files_of(&mut self, later: &Self) {
        let described = later.files.iter().map(|file| &file.path);
        let paths: HashSet<_> = described.chain(later.claims.iter().map(|it| &it.path)).collect();
        self.claims.retain(|claim| !paths.contains(&claim.path));
        self.fixes.retain(|fix| !paths.contains(&fix.path));
        self.files.retain(|file| !paths.contains(&file.path));
        if !paths.is_empty() && self.claims.is_empty() && self.files.is_empty() {
            self.mismatch = None;
        }
    }
}

impl BatchAnswer for ReviewAnswer {
    fn unreadable(&self) -> usize {
        self.unreadable
    }

    fn has_items(&self) -> bool {
        !self.claims.is_empty()
    }

    fn clear_summary(&mut self) {
        self.summary.clear();
    }

    fn titles_for_retry(&self) -> Option<Vec<&str>> {
        (self.unreadable > 0).then(|| self.claims.iter().map(|it| it.title.as_str()).collect())
    }

    fn merge_retry(&mut self, mut retry: Self) {
        let is_kept = |new: &Claim| {
            self.claims
                .iter()
                .any(|old| old.path == new.path && is_same_title(&old.title, &new.title))
        };
        retry.claims.retain(|claim| !is_kept(claim));
        self.unreadable = self.unreadable.saturating_sub(retry.claims.len()).max(retry.unreadable);
        self.has_lost_serious =
            self.unreadable > 0 && (self.has_lost_serious || retry.has_lost_serious);
        self.claims.extend(retry.claims);
    }
}

impl Claim {
    fn read(fields: &Fields<'_>) -> Option<Self> {
        let stated = fields.list("other_places").unwrap_or_default();
        let mut other_places: Vec<_> =
            stated.iter().filter_map(StatedPlace::read).take(MAX_STATED_PLACES).collect();
        let mut replacement = fields.code("replacement");
        // A fix with a missing edit would break the code, so all its edits are dropped.
        if other_places.len() < stated.len() {
            replacement = None;
            for place in &mut other_places {
                place.replacement = None;
            }
        }
        let mut evidence = fields.readable_items("evidence", Quotation::read);
        evidence.truncate(MAX_CITATIONS);
        Some(Self {
            path: fields.text("path", MAX_PROSE)?,
            side: fields.word("side"),
            line: fields.number("line"),
            quote: fields.code("quote").unwrap_or_default(),
            title: fields.line("title", MAX_TITLE)?,
            body: fields.text("body", MAX_PROSE)?,
            risk: fields.word("risk")?,
            confidence: fields.word("confidence")?,
            replacement,
            other_places,
            evidence,
            rule: RuleQuote::read(&fields.nested("rule")),
        })
    }

    /// A copy of the claim, moved to one of the other places where the model said the same defect occurs.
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

/// Whether a malformed finding in a model's answer may be of high or critical risk. If its risk is unreadable too, this
/// is true if it has a title or its JSON could not be repaired.
fn may_be_serious(fields: &Fields<'_>) -> bool {
    let is_finding = fields.object.is_null() || fields.object["title"].is_string();
    fields.word("risk").map_or(is_finding, Risk::is_serious)
}

impl StatedPlace {
    fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self { quotation: Quotation::read(fields)?, replacement: fields.code("replacement") })
    }
}

impl Quotation {
    pub(crate) fn read(fields: &Fields<'_>) -> Option<Self> {
        let path = fields.text("path", MAX_PROSE)?;
        Some(Self { path, line: fields.number("line"), quote: fields.code("quote")? })
    }
}

impl RuleQuote {
    fn read(fields: &Fields<'_>) -> Option<Self> {
        let source = fields.text("source", MAX_TITLE).unwrap_or_default();
        Some(Self { source, quote: fields.text("quote", MAX_PROSE)? })
    }
}

impl Fix {
    /// Reads the model's statement about an earlier finding. `None` if it is malformed.
    fn read(fields: &Fields<'_>) -> Option<Self> {
        Some(Self {
            id: fields.word("id")?,
            path: fields.text("path", MAX_PROSE).unwrap_or_default(),
            quote: fields.code("quote").unwrap_or_default(),
            status: fields.word("status")?,
            reason: fields.text("reason", MAX_REMARK),
        })
    }
}
