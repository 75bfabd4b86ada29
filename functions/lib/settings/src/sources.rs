//! The places that settings come from, in order of precedence.

use std::collections::HashMap;
use std::path::PathBuf;

/// Where a setting's value was set.
#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
pub enum Origin {
    #[display("the environment")]
    Environment,
    /// The setting came from this file of `NAME=value` lines.
    #[display("{}", _0.display())]
    File(PathBuf),
    /// The setting came from AWS SSM Parameter Store, under this path.
    #[display("SSM {_0}")]
    Ssm(String),
    /// The setting came from `REVIEW_OVERRIDES` or `REVIEW_OVERRIDE_KEYS`, which give some repositories their own
    /// settings.
    #[display("an override")]
    Override,
}

/// The unparsed value of each setting, and where it was set. It holds secrets, so it has no `Debug`.
#[derive(Default, Clone, PartialEq, Eq)]
pub struct Sources(HashMap<String, (String, Origin)>);

impl Sources {
    /// Adds settings from `origin`. A setting that already has a value keeps it. An empty value counts as unset.
    #[must_use]
    #[expect(clippy::needless_pass_by_value, reason = "callers build the origin in place")]
    pub fn then(
        mut self,
        origin: Origin,
        values: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>,
    ) -> Self {
        for (name, value) in values {
            let value = value.as_ref().trim();
            if !value.is_empty() {
                self.0.entry(name.into()).or_insert_with(|| (value.to_owned(), origin.clone()));
            }
        }
        self
    }

    /// Adds the settings of `others`. A setting that already has a value keeps it.
    #[must_use]
    pub fn over(mut self, others: &Self) -> Self {
        for (name, value) in &others.0 {
            self.0.entry(name.clone()).or_insert_with(|| value.clone());
        }
        self
    }

    /// The name of every setting that has a value, and where it was set, in no order.
    pub fn names(&self) -> impl Iterator<Item = (&str, &Origin)> {
        self.0.iter().map(|(name, (_, origin))| (name.as_str(), origin))
    }

    /// A setting's value from the source with the highest precedence, and where it was set.
    pub fn get(&self, name: &str) -> Option<(&str, &Origin)> {
        self.0.get(name).map(|(value, origin)| (value.as_str(), origin))
    }
}
