//! The result of a review. Its JSON form is the public format of `nitless review --format json`.

mod other_places;
pub mod presentation;
mod prominence;
pub mod proposal;

use nitless_core::text::{shorten, without_whitespace};
use nitless_core::{Edit, RepoPath, Side, Spend};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

pub(crate) use self::other_places::MAX_OTHER_PLACES;
pub use self::other_places::OtherPlace;
pub use self::prominence::Prominence;
use crate::report::presentation::Presentation;

/// How many hexadecimal digits the id of a finding has.
pub const ID_LENGTH: usize = 8;
/// The most characters that are stored of a line of a finding's code.
const MAX_EXCERPT_WIDTH: usize = 500;

/// The version of the report's JSON format. Fields may be added within a version, but none removed.
pub const VERSION: u32 = 1;
/// The name of the reviewer that reads all of every change.
pub const GENERAL_REVIEWER: &str = "general";

fn general_reviewer() -> String {
    GENERAL_REVIEWER.into()
}

/// Everything that a review found, read, left unread and spent. All text in it is redacted. None of it is trusted,
/// because a model or an author wrote much of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The version of the JSON format. It is always [`VERSION`].
    pub version: u32,
    /// How far the review got.
    pub outcome: Outcome,
    /// The verdict that follows from the findings and the outcome.
    pub verdict: Verdict,
    /// Why the outcome is not `reviewed`, and what to do about it.
    pub cause: Option<String>,
    /// Whether the review is incomplete, and unread files are the only reason.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_only_files: bool,
    /// What the change does.
    pub summary: String,
    /// How the change differs from its description, commits or issues, according to the model.
    #[serde(default)]
    pub mismatch: Option<String>,
    /// The open findings, most serious first.
    pub findings: Vec<Finding>,
    /// The open findings that the newest push has tried to fix, without success.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_fixes: Vec<FailedFix>,
    /// The findings that the model proposed and then rejected when it verified them.
    pub rejected: Vec<Rejected>,
    /// How many findings were below `REVIEW_MIN_RISK`, or below the repository's own `review.min-risk`.
    pub below_min_risk: usize,
    /// How many findings a suppression hides.
    #[serde(default)]
    pub suppressed: usize,
    /// The status of every changed file.
    pub files: Vec<FileReport>,
    /// What else a reader should know about how the review went, a sentence each.
    pub notes: Vec<String>,
    /// Sentences for the repository's admin or the operator, such as a rule file that was cut. They are never posted.
    #[serde(default)]
    pub admin_notes: Vec<String>,
    /// The reviewers that read the change, the general reviewer first.
    #[serde(default)]
    pub reviewers: Vec<String>,
    /// The names of the sets of review rules, usually files, that the reviewers were shown.
    #[serde(default)]
    pub rules: Vec<String>,
    /// The optional parts of the summary, such as a header, labels and a diagram.
    #[serde(default)]
    pub presentation: Presentation,
    /// The models that answered, joined by commas, the general reviewer's first. If none answered, the configured
    /// model.
    pub model: String,
    /// The tokens and money that this run spent. Answers from the journal cost nothing and are not counted.
    pub usage: Spend,
}

/// A push's attempt to fix a finding, after which the defect is still there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedFix {
    /// The ID of the finding.
    pub id: String,
    /// What is still wrong, in the model's words, if it said.
    pub reason: Option<String>,
}

impl Report {
    /// The report of a review that could not even fetch its change.
    pub fn failed(model: &str, cause: &str) -> Self {
        Self {
            version: VERSION,
            outcome: Outcome::Failed,
            verdict: Verdict::Comment,
            cause: Some(cause.to_owned()),
            model: model.to_owned(),
            ..Self::default()
        }
    }

    /// The overall state of the review: the first variant of [`Standing`] that applies to this report.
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

    /// Whether the change has content that the review did not read, such as an ignored or binary file. Nitless's
    /// approval must not count for such a change.
    pub fn has_unseen_content(&self) -> bool {
        self.files.iter().any(|file| file.unseen)
    }
}

/// The overall state of a review, before CI is taken into account. The first variant that applies is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// A blocking finding is open.
    Blocked,
    /// The change has nothing to read.
    NothingToReview,
    /// The review failed before any file was read in full, because of an error of the model or the forge.
    Failed,
    /// The review is incomplete: for example, some code was not read, or a serious finding was not verified.
    Incomplete,
    /// The review is complete, and some open finding has a risk high enough for a comment. None blocks the merge.
    Findings,
    /// Everything was read, and any findings have too low a risk for a comment.
    Clean,
}

/// Whether a review was complete, incomplete, not attempted, or failed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Everything that should be read was read.
    Reviewed,
    /// The review is incomplete: for example, a part of the change was not read, or a high-risk or critical finding
    /// could not be read or verified.
    Partial,
    /// No review was attempted: there was nothing to read, or a limit on size or spending forbade it.
    Declined,
    /// The review failed before any file was read in full.
    #[default]
    Failed,
}

/// What a review means for the merge: approve, only comment, or request changes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// No action: everything was read, and any findings have too low a risk for a comment.
    Approve,
    /// The author should look at the findings, or at what was not read.
    #[default]
    Comment,
    /// The author must fix a blocking finding.
    RequestChanges,
}

impl Verdict {
    /// The verdict for an outcome and the open findings. A file that was read with a problem, such as unreadable
    /// characters, prevents an approval.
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
    /// A short id that is derived from the path and the quoted code, not from the line number. The title is used only
    /// if the code was not found, and a secret's hash stands for its code.
    pub id: String,
    /// The path of the finding's file, as the change spells it. If the quote was not found, the file may not exist.
    pub path: RepoPath,
    pub start_line: u32,
    /// The number of the finding's last line. It equals `start_line` if the finding is on one line.
    pub line: u32,
    /// The version of the file that the line numbers refer to.
    pub side: Side,
    /// Whether the finding is posted as a comment on its lines. If so, those lines are all inside one hunk.
    pub inline: bool,
    /// Whether the finding's quote was found in the file. If not, the lines are only the model's guess.
    pub grounded: bool,
    /// The defect in one line.
    pub title: String,
    /// What triggers the defect and what then goes wrong, in Markdown.
    pub body: String,
    pub risk: Risk,
    pub confidence: Confidence,
    /// Whether a second model call, or a built-in check such as the secret scan, confirmed the finding.
    pub verified: bool,
    /// Whether the finding blocks the merge, under the strictness that applies to its path. A minor finding never does.
    pub blocking: bool,
    /// Whether the risk is below `REVIEW_INLINE_MIN_RISK`. Such a finding gets no comment, and does not prevent
    /// approval.
    #[serde(default)]
    pub minor: bool,
    /// Whole lines that replace `start_line..=line`, with LF between them and none at the end.
    pub suggestion: Option<String>,
    /// The finding's lines of code and a few around them. `None` if its quote was not found in the file.
    pub excerpt: Option<Excerpt>,
    /// Other places that have the same defect, or where the fix needs an edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_places: Vec<OtherPlace>,
    /// Other code that supports the finding.
    #[serde(default)]
    pub evidence: Vec<Citation>,
    /// The name of the reviewer that made the finding.
    #[serde(default = "general_reviewer")]
    pub reviewer: String,
    /// The rule that the code breaks, if the finding is based on one.
    #[serde(default)]
    pub rule: Option<RuleCitation>,
}

/// A quote from review rules that apply to the finding's file. The engine has checked that the rules contain it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleCitation {
    /// The name of the set of rules that is quoted, which is usually a file's path.
    pub source: String,
    /// The nearest Markdown heading above the quoted rule in its rule text, if there is one.
    pub section: Option<String>,
    pub quote: String,
}

/// Lines that a finding quotes from elsewhere in the repository. The engine has checked that they exist.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Citation {
    pub path: RepoPath,
    pub start_line: u32,
    /// The number of the last line of the cited code.
    pub line: u32,
    /// The commit in which the lines were found. `None` for uncommitted work.
    pub commit: Option<String>,
}

impl Finding {
    /// The name of the specialist reviewer that made the finding. `None` if the general reviewer made it.
    pub fn specialist(&self) -> Option<&str> {
        Some(self.reviewer.as_str()).filter(|name| *name != GENERAL_REVIEWER)
    }

    /// The edit that the finding's suggestion makes. `None` if it has none, or is on the old version of the file.
    pub fn edit(&self) -> Option<Edit<'_>> {
        let text = self.suggestion.as_deref()?;
        (self.side == Side::New).then_some(Edit { lines: self.start_line..=self.line, text })
    }

    /// Whether a line number is within the finding's lines.
    pub fn covers(&self, line: u32) -> bool {
        (self.start_line..=self.line).contains(&line)
    }

    /// The text of the finding's own lines, taken from its excerpt. Lines that the excerpt lacks are left out.
    pub fn code(&self) -> Vec<&str> {
        let lines = self.excerpt.iter().flat_map(Excerpt::numbered);
        lines.filter(|(number, _)| self.covers(*number)).map(|(_, line)| line).collect()
    }
}

/// Consecutive lines of one version of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub first_line: u32,
    /// The text of each line of the excerpt, without its line ending.
    pub lines: Vec<String>,
}

impl Excerpt {
    /// Each line of the excerpt, with its line number in the file.
    pub fn numbered(&self) -> impl Iterator<Item = (u32, &str)> {
        (self.first_line..=u32::MAX).zip(self.lines.iter().map(String::as_str))
    }
}

/// A line of code, shortened to the width at which it is stored with a finding.
pub(crate) fn excerpted(line: &str) -> String {
    shorten(line, MAX_EXCERPT_WIDTH)
}

/// Whether a line of code that is stored with a finding was cut, because it was too long.
pub(crate) fn is_shortened(line: &str) -> bool {
    line.chars().count() > MAX_EXCERPT_WIDTH
}

/// How much harm a defect does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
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
    /// Whether the risk is high or critical.
    pub fn is_serious(self) -> bool {
        self >= Self::High
    }
}

/// How sure a review is of a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(transform = highest_first)]
pub enum Confidence {
    /// The finding depends on code that the model did not see.
    Low,
    /// The finding depends on one reasonable assumption.
    Medium,
    /// The code that the model saw proves the finding.
    High,
}

/// Reverses the values of `Risk` or `Confidence` in their JSON schema, so that the highest is first, as in the prompts.
fn highest_first(schema: &mut Schema) {
    if let Some(serde_json::Value::Array(values)) = schema.get_mut("oneOf") {
        values.reverse();
    }
}

/// A finding that the model proposed and then rejected when it verified it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejected {
    pub path: RepoPath,
    pub line: u32,
    pub title: String,
    pub reason: String,
}

/// What the review did with one changed file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileReport {
    /// The file's path after the change.
    pub path: RepoPath,
    /// The path that the file was renamed or copied from.
    pub old_path: Option<RepoPath>,
    pub status: FileStatus,
    /// Why the file was not read, or which of its lines or characters were not.
    pub reason: Option<String>,
    /// The model's summary of what changed in the file.
    pub summary: Option<String>,
    /// Whether any changed content of the file was not read, on purpose or not.
    pub unseen: bool,
}

/// Whether the model read a changed file, and if not, why.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileStatus {
    /// Every changed line was read.
    Reviewed,
    /// The file is excluded on purpose, for example by an ignore glob, `.gitattributes` or the list of secret files.
    Ignored,
    /// The changed file has no text to review: for example, it is a binary or has no changed line.
    Skipped,
    /// Some or all of the file was not read, for example because of a limit, or because it is source given as binary.
    Omitted,
    /// Some or all of the file was not read, because of a failure.
    Failed,
}

impl FileStatus {
    /// Whether the file was meant to be read and was not.
    pub fn is_unread(self) -> bool {
        matches!(self, Self::Omitted | Self::Failed)
    }
}

/// Whether two titles differ at most in case, white space, backticks and a final full stop.
pub fn is_same_title(a: &str, b: &str) -> bool {
    let plain = |title: &str| {
        without_whitespace(&title.trim_end_matches('.').replace('`', "")).to_lowercase()
    };
    plain(a) == plain(b)
}
