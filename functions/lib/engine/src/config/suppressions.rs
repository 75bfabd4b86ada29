//! The findings that a team has said it does not want.

mod file;

use jiff::civil::Date;
use nitless_core::globs::Glob;
use nitless_core::journal::Key;
use serde::{Deserialize, Deserializer, Serialize, de};

pub use self::file::{SUPPRESSIONS_FILE, SuppressionsFile};
use crate::report::{Finding, ID_LENGTH, Risk};

/// The longest rationale, in characters.
pub const MAX_RATIONALE: usize = 2_000;
/// The scope that covers every file.
pub const EVERYWHERE: &str = "**";
/// How an error describes a valid date.
pub const DATE_FORM: &str = "a real date as YYYY-MM-DD";

/// A decision not to be told of something.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    /// What it is listed and removed by.
    #[serde(default)]
    pub id: String,
    /// The kind of decision.
    pub feedback: Feedback,
    /// What is not wanted, and why.
    pub rationale: String,
    /// Where it applies: `path:line`, a path or a glob.
    #[serde(default = "everywhere")]
    pub scope: String,
    /// The id of a finding that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    /// That finding's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// That finding's risk. Only the verifier can say that a graver finding is the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<Risk>,
    /// The last day on which it applies.
    #[serde(default, deserialize_with = "expiry", skip_serializing_if = "Option::is_none")]
    pub expires: Option<Date>,
}

fn everywhere() -> String {
    EVERYWHERE.to_owned()
}

fn expiry<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    Option::deserialize(deserializer)
        .map_err(|_| de::Error::custom(format!("`expires` must be a string with {DATE_FORM}")))
}

/// Why a finding is not wanted.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Feedback {
    /// It is real, and the risk is taken knowingly. Only this hides a high or critical finding.
    AcceptedRisk,
    /// It is wrong.
    FalsePositive,
    /// It is real, and not worth fixing.
    WontFix,
    /// It does not matter here.
    NotRelevant,
    /// It is tracked elsewhere.
    Duplicate,
}

impl Feedback {
    /// Whether it is reason enough to hide a finding of this risk.
    pub fn may_hide(self, risk: Risk) -> bool {
        self == Self::AcceptedRisk || !risk.is_serious()
    }
}

impl Suppression {
    /// One that applies everywhere and for good, and has no id yet.
    pub fn new(feedback: Feedback, rationale: String) -> Self {
        let (id, scope) = (String::new(), everywhere());
        Self {
            id,
            feedback,
            rationale,
            scope,
            finding: None,
            title: None,
            risk: None,
            expires: None,
        }
    }

    /// Ties it to one finding, so that code can know that finding again.
    pub fn name(&mut self, finding: &Finding) {
        self.finding = Some(finding.id.clone());
        (self.title, self.risk) = (Some(finding.title.clone()), Some(finding.risk));
    }

    /// Checks it, and gives it an id unless it has one. The same decision always gets the same.
    pub fn checked(mut self) -> Result<Self, String> {
        if self.rationale.trim().is_empty() {
            return Err("the rationale is empty".into());
        }
        if self.rationale.chars().count() > MAX_RATIONALE {
            return Err(format!("the rationale is over {MAX_RATIONALE} characters"));
        }
        Glob::new(self.place().0).map_err(|error| format!("the scope {error}"))?;
        if self.id.is_empty() {
            let subject = self.finding.as_ref().unwrap_or(&self.rationale);
            self.id = Key::of([&*self.feedback.to_string(), &self.scope, subject]).short(ID_LENGTH);
        }
        Ok(self)
    }

    /// Whether its last day has passed.
    pub fn has_expired(&self, today: Date) -> bool {
        self.expires.is_some_and(|last| last < today)
    }

    pub(crate) fn place(&self) -> (&str, Option<u32>) {
        let line =
            self.scope.rsplit_once(':').and_then(|(path, it)| Some((path, it.parse().ok()?)));
        line.map_or((&self.scope, None), |(path, line)| (path, Some(line)))
    }
}
