//! The result of a review. Its JSON form is the public format of `nitless review --format json`.

pub(crate) mod excerpt;
mod places;
pub mod presentation;
mod prominence;
pub mod proposal;

use nitless_core::RepoPath;
use nitless_core::change::Side;
use nitless_core::edit::Edit;
use nitless_core::model::Spend;
use nitless_core::text::squeeze;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

pub(crate) use self::places::MAX_OTHER_PLACES;
pub use self::places::OtherPlace;
pub use self::prominence::Prominence;
use crate::report::presentation::Presentation;

/// How many hexadecimal digits the id of a finding has.
pub(crate) const ID_LENGTH: usize = 8;

/// The version of the JSON form. Fields may be added within a version, but none removed.
pub const VERSION: u32 = 1;
/// The name of the reviewer that reads all of every change.
pub const GENERAL_REVIEWER: &str = "general";

fn general_reviewer() -> String {
    GENERAL_REVIEWER.into()
}

/// Everything that a review found, read, left unread and spent. All text in it is redacted, and
/// none of it is trusted: a model or an author wrote much of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Always [`VERSION`].
    pub version: u32,
    /// How far the review got.
    pub outcome: Outcome,
    /// What the findings and the outcome add up to.
    pub verdict: Verdict,
    /// Why the outcome is not `reviewed`, and what to do about it.
    pub cause: Option<String>,
    /// Whether files that were not read are the whole of that cause.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_only_files: bool,
    /// What the change does.
    pub summary: String,
    /// How the change differs from what its description, commits or issues say, by the model's word.
    #[serde(default)]
    pub mismatch: Option<String>,
    /// The open findings, most serious first.
    pub findings: Vec<Finding>,
    /// What the verifier refuted.
    pub rejected: Vec<Rejected>,
    /// How many findings were below `REVIEW_MIN_RISK`.
    pub below_min_risk: usize,
    /// How many findings a suppression hides.
    #[serde(default)]
    pub suppressed: usize,
    /// The fate of every changed file.
    pub files: Vec<FileReport>,
    /// What else a reader should know about how the review went, a sentence each.
    pub notes: Vec<String>,
    /// Who read it, the general reviewer first.
    #[serde(default)]
    pub reviewers: Vec<String>,
    /// The rule sources that they were shown.
    #[serde(default)]
    pub rules: Vec<String>,
    /// What it is shown with.
    #[serde(default)]
    pub presentation: Presentation,
    /// The models that answered, the reviewer first, or else the one that was to be asked.
    pub model: String,
    /// What this run spent. Answers from the journal cost nothing and are not counted.
    pub usage: Spend,
}

impl Report {
    /// The report of a review that could not even fetch its change.
    pub fn failed(model: &str, cause: &str) -> Self {
        Self {
            version: VERSION,
            outcome: Outcome::Failed,
            verdict: Verdict::Comment,
            cause: Some(cause.to_owned()),
            lacks_only_files: false,
            summary: String::new(),
            mismatch: None,
            findings: Vec::new(),
            rejected: Vec::new(),
            below_min_risk: 0,
            suppressed: 0,
            files: Vec::new(),
            notes: Vec::new(),
            reviewers: Vec::new(),
            rules: Vec::new(),
            presentation: Presentation::default(),
            model: model.to_owned(),
            usage: Spend::default(),
        }
    }

    /// The first row of the verdict table that this report matches.
    pub fn standing(&self) -> Standing {
        if self.findings.iter().any(|finding| finding.blocking) {
            return Standing::Blocked;
        }
        let left_unread = self.files.iter().any(|file| file.status.is_unread());
        match self.outcome {
            Outcome::Declined if !left_unread => Standing::NothingToReview,
            Outcome::Failed => Standing::Failed,
            Outcome::Declined | Outcome::Partial => Standing::Incomplete,
            Outcome::Reviewed if self.findings.iter().all(|it| it.minor) => Standing::Clean,
            Outcome::Reviewed => Standing::Findings,
        }
    }

    /// Whether the change holds anything that nobody read, such as an ignored or binary file.
    /// An approval must not stand for such a change.
    pub fn has_unseen_content(&self) -> bool {
        self.files.iter().any(|file| file.unseen)
    }
}

/// A row of the verdict table, before CI is taken into account.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// A blocking finding is open.
    Blocked,
    /// The change holds nothing that we are meant to read.
    NothingToReview,
    /// The model or the forge let us down.
    Failed,
    /// Code that we meant to read was not read, or a serious finding was not verified.
    Incomplete,
    /// Findings that are not minor are open, and none blocks.
    Findings,
    /// Everything was read, and any findings are minor.
    Clean,
}

/// How far a review got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Everything that was meant to be read was read.
    Reviewed,
    /// Some of it was not.
    Partial,
    /// No review was attempted: there was nothing to read, or a cap forbade it.
    Declined,
    /// It was attempted, and nothing could be read.
    Failed,
}

/// What a review asks of the author.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// Nothing: all was read, and any findings are minor.
    Approve,
    /// A look at the findings, or at what was not read.
    Comment,
    /// A fix for a blocking finding.
    RequestChanges,
}

impl Verdict {
    /// What an outcome and the open findings add up to. A file that was read with a reservation, such as
    /// unreadable characters, rules out an approval.
    pub fn of(outcome: Outcome, findings: &[Finding], files: &[FileReport]) -> Self {
        let has_reservation =
            files.iter().any(|file| file.status == FileStatus::Reviewed && file.reason.is_some());
        if findings.iter().any(|finding| finding.blocking) {
            Self::RequestChanges
        } else if outcome == Outcome::Reviewed
            && findings.iter().all(|it| it.minor)
            && !has_reservation
        {
            Self::Approve
        } else {
            Self::Comment
        }
    }
}

/// A defect that the change introduces.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts in a public format")]
pub struct Finding {
    /// A short id that follows the quoted code, not the wording or the line number.
    pub id: String,
    /// The file, as the change names it. An ungrounded finding may name a file that does not exist.
    pub path: RepoPath,
    /// The first line.
    pub start_line: u32,
    /// The last line; the same as the first for one line.
    pub line: u32,
    /// The version of the file that the lines count in.
    pub side: Side,
    /// Whether it is posted on its lines, which then lie inside one hunk.
    pub inline: bool,
    /// Whether its quote was found in the file. If not, the lines are only the model's guess.
    pub grounded: bool,
    /// The defect in one line.
    pub title: String,
    /// The trigger and the wrong outcome, in Markdown.
    pub body: String,
    /// How much harm it does.
    pub risk: Risk,
    /// How sure the review is.
    pub confidence: Confidence,
    /// Whether the verifier, or plain code, confirmed it.
    pub verified: bool,
    /// Whether it blocks the merge under `REVIEW_BLOCKING_STRICTNESS`.
    pub blocking: bool,
    /// Whether its risk is below `REVIEW_INLINE_MIN_RISK`. It then gets no comment, and holds nothing.
    #[serde(default)]
    pub minor: bool,
    /// Whole lines that replace `start_line..=line`, with LF between them and none at the end.
    pub suggestion: Option<String>,
    /// The lines and a few around them; none for an ungrounded finding.
    pub excerpt: Option<Excerpt>,
    /// Where else its defect shows, or its fix needs an edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_places: Vec<OtherPlace>,
    /// Other code that it rests on.
    #[serde(default)]
    pub evidence: Vec<Citation>,
    /// Who made it.
    #[serde(default = "general_reviewer")]
    pub reviewer: String,
    /// The rule that the code breaks, if it rests on one.
    #[serde(default)]
    pub rule: Option<RuleCitation>,
}

/// Words of a rule source that governs the finding's file. They are known to be there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleCitation {
    /// The source: for the most part, a file.
    pub source: String,
    /// The heading that they stand under.
    pub section: Option<String>,
    /// The words.
    pub quote: String,
}

/// Lines that a finding quotes from elsewhere in the repository. They are known to be there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Citation {
    /// The file.
    pub path: RepoPath,
    /// The first line.
    pub start_line: u32,
    /// The last line.
    pub line: u32,
    /// The commit that they were found in; none for uncommitted work.
    pub commit: Option<String>,
}

impl Finding {
    /// The specialist that made it, if one did.
    pub fn specialist(&self) -> Option<&str> {
        Some(self.reviewer.as_str()).filter(|name| *name != GENERAL_REVIEWER)
    }

    /// What its suggestion does to its file, if it has one.
    pub fn edit(&self) -> Option<Edit<'_>> {
        let text = self.suggestion.as_deref().filter(|_| self.side == Side::New)?;
        Some(Edit { lines: self.start_line..=self.line, text })
    }

    /// Whether a line of its side is one of its own.
    pub fn covers(&self, line: u32) -> bool {
        (self.start_line..=self.line).contains(&line)
    }

    /// Its own lines, as far as its excerpt has them.
    pub fn code(&self) -> Vec<&str> {
        let lines = self.excerpt.iter().flat_map(Excerpt::numbered);
        lines.filter(|(number, _)| self.covers(*number)).map(|(_, line)| line).collect()
    }
}

/// Consecutive lines of one version of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// The number of the first.
    pub first_line: u32,
    /// The lines, without their endings.
    pub lines: Vec<String>,
}

impl Excerpt {
    /// The lines with their numbers.
    pub fn numbered(&self) -> impl Iterator<Item = (u32, &str)> {
        (self.first_line..=u32::MAX).zip(self.lines.iter().map(String::as_str))
    }
}

/// How much harm a defect does.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(transform = highest_first)]
pub enum Risk {
    /// A real defect with little effect.
    Low,
    /// A wrong result in uncommon cases.
    Medium,
    /// A wrong result or a crash in ordinary use.
    High,
    /// A breach, lost data or an outage.
    Critical,
}

impl Risk {
    /// Whether it is high or critical.
    pub fn is_serious(self) -> bool {
        self >= Self::High
    }
}

/// How sure a review is of a finding.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(transform = highest_first)]
pub enum Confidence {
    /// It rests on code that was not seen.
    Low,
    /// It rests on one reasonable assumption.
    Medium,
    /// The code that was seen proves it.
    High,
}

/// Lists the values of a rating from the highest to the lowest in its schema, as the prompts do.
fn highest_first(schema: &mut Schema) {
    if let Some(serde_json::Value::Array(values)) = schema.get_mut("oneOf") {
        values.reverse();
    }
}

/// A candidate that the verifier refuted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejected {
    /// The file that it named.
    pub path: RepoPath,
    /// The line that it named.
    pub line: u32,
    /// What it claimed.
    pub title: String,
    /// Why that is wrong.
    pub reason: String,
}

/// The fate of one changed file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileReport {
    /// Its path after the change.
    pub path: RepoPath,
    /// The path it was renamed or copied from.
    pub old_path: Option<RepoPath>,
    /// Whether it was read.
    pub status: FileStatus,
    /// Why it was not read, or which of its lines or characters were not.
    pub reason: Option<String>,
    /// What changed in it, for the walkthrough.
    pub summary: Option<String>,
    /// Whether any of its changed content went unread, by choice or not.
    pub unseen: bool,
}

/// Whether a file was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileStatus {
    /// Every changed line was read.
    Reviewed,
    /// A rule excludes it.
    Ignored,
    /// It holds nothing to read.
    Skipped,
    /// A limit, or content that is not text, kept some or all of it from being read.
    Omitted,
    /// A failure kept some or all of it from being read.
    Failed,
}

impl FileStatus {
    /// Whether the file was meant to be read and was not.
    pub fn is_unread(self) -> bool {
        matches!(self, Self::Omitted | Self::Failed)
    }
}

/// Whether two titles differ at most in case, white space, backticks and a final full stop.
pub(crate) fn is_same_title(a: &str, b: &str) -> bool {
    let plain = |title: &str| squeeze(&title.trim_end_matches('.').replace('`', "")).to_lowercase();
    plain(a) == plain(b)
}
