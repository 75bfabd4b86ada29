//! The findings that a team has said it does not want, and the file in which it commits them.

use jiff::civil::Date;
use nitless_core::journal::Key;
use nitless_core::{Glob, Globs, RepoPath};
use serde::{Deserialize, Deserializer, Serialize, de};
use strum::{Display, EnumString, VariantNames};

use crate::report::{Finding, ID_LENGTH, Risk};

/// The path of the file of suppressions. It is JSON, which has no comments that a rewrite by a program could lose.
pub const SUPPRESSIONS_FILE: &str = ".github/nitless-suppressions.json";

const MAX_SUPPRESSIONS: usize = 1_000;
/// The most characters in a suppression's reason.
pub const MAX_RATIONALE: usize = 2_000;
/// The [`Suppression::scope`] that covers every file.
pub const EVERYWHERE: &str = "**";
/// The phrase with which error messages describe a valid expiry date for a suppression.
pub const DATE_FORM: &str = "a real date as YYYY-MM-DD";

/// A decision to hide a finding, or a kind of finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    /// The id by which the suppression is listed and removed.
    #[serde(default)]
    pub id: String,
    pub feedback: Feedback,
    /// A person's description of which findings the suppression hides, and why.
    pub rationale: String,
    /// Where the suppression applies: `path:line`, a path or a glob.
    #[serde(default = "default_scope")]
    pub scope: String,
    /// The id of the finding that the suppression is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    /// The title of the suppressed finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The risk of the suppressed finding. If a matching finding has a higher risk, code does not hide it: the model
    /// decides during verification whether the suppression applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<Risk>,
    /// The last day on which the suppression applies.
    #[serde(default, deserialize_with = "expiry", skip_serializing_if = "Option::is_none")]
    pub expires: Option<Date>,
}

fn default_scope() -> String {
    EVERYWHERE.to_owned()
}

fn expiry<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    Option::deserialize(deserializer)
        .map_err(|_| de::Error::custom(format!("`expires` must be a string with {DATE_FORM}")))
}

/// The reason that a person gives for suppressing a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[derive(Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Feedback {
    /// The finding is real, and the team accepts the risk. Only this hides a high or critical finding.
    AcceptedRisk,
    /// The finding is wrong.
    FalsePositive,
    /// The finding is real, but not worth fixing.
    WontFix,
    /// The finding is not relevant to this code or project.
    NotRelevant,
    /// The finding is tracked elsewhere.
    Duplicate,
}

impl Feedback {
    /// Whether this feedback is enough to hide a finding of the given risk.
    pub fn may_hide(self, risk: Risk) -> bool {
        self == Self::AcceptedRisk || !risk.is_serious()
    }
}

impl Suppression {
    /// A suppression that applies everywhere, never expires, and has no id yet.
    pub fn new(feedback: Feedback, rationale: String) -> Self {
        let (id, scope) = (String::new(), default_scope());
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

    /// Stores the id, title and risk of `finding` in the suppression, so that the engine can recognise that finding
    /// without a model.
    pub fn name(&mut self, finding: &Finding) {
        self.finding = Some(finding.id.clone());
        (self.title, self.risk) = (Some(finding.title.clone()), Some(finding.risk));
    }

    /// Validates the suppression, and gives it an id if it has none. The same decision always gets the same id.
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

    /// Whether the suppression's last day has passed.
    pub fn has_expired(&self, today: Date) -> bool {
        self.expires.is_some_and(|last| last < today)
    }

    pub(crate) fn place(&self) -> (&str, Option<u32>) {
        let line =
            self.scope.rsplit_once(':').and_then(|(path, it)| Some((path, it.parse().ok()?)));
        line.map_or((&self.scope, None), |(path, line)| (path, Some(line)))
    }
}

/// The files, and perhaps the one line, that a suppression applies to.
pub struct SuppressionScope {
    path: String,
    globs: Globs,
    /// The line number, if the scope is written as `path:line`.
    pub line: Option<u32>,
}

impl SuppressionScope {
    pub fn of(rule: &Suppression) -> Self {
        let (path, line) = rule.place();
        let globs = Glob::new(path).and_then(|glob| Globs::new(&[glob])).unwrap_or_default();
        Self { path: path.to_owned(), globs, line }
    }

    pub fn has_file(&self, path: &RepoPath) -> bool {
        path.as_str() == self.path || self.globs.first_match(path).is_some()
    }

    pub fn has_finding(&self, finding: &Finding) -> bool {
        self.has_file(&finding.path) && self.line.is_none_or(|line| finding.covers(line))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SuppressionsFile {
    /// Whether any suppression applies in this repository, from this file or from a comment by someone who can push.
    pub enabled: bool,
    pub suppressions: Vec<Suppression>,
}

impl Default for SuppressionsFile {
    fn default() -> Self {
        Self { enabled: true, suppressions: Vec::new() }
    }
}

impl SuppressionsFile {
    /// Parses the JSON file of suppressions. A blank text is a file without any. The error says what is wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let Self { enabled, suppressions } =
            serde_json::from_str(text).map_err(|it| it.to_string())?;
        if suppressions.len() > MAX_SUPPRESSIONS {
            return Err(format!("it has over {MAX_SUPPRESSIONS} suppressions"));
        }
        let check = |(number, rule): (usize, Suppression)| {
            rule.checked().map_err(|why| format!("in suppression {number}, {why}"))
        };
        Ok(Self {
            enabled,
            suppressions: (1..).zip(suppressions).map(check).collect::<Result<_, _>>()?,
        })
    }

    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).expect("the file is plain data") + "\n"
    }
}
