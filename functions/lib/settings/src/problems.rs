//! Collects what is wrong with the settings, so that one message names all of it.

use std::fmt;

/// The words that start every message about a required setting that has no value.
const REQUIRED: &str = "is required";

/// The mistakes that have been found in the settings, at most one for each setting.
#[derive(Debug, Default)]
pub struct Problems(Vec<(String, String)>);

impl Problems {
    /// Records that the setting `name` is wrong, and `why`. Only a setting's first mistake is kept, since later ones
    /// usually follow from it.
    pub fn add(&mut self, name: impl Into<String>, why: impl Into<String>) {
        let name = name.into();
        if !self.0.iter().any(|(known, _)| *known == name) {
            self.0.push((name, why.into()));
        }
    }

    /// Records every mistake in `others`, and appends `suffix`, such as ` for acme/*`, to each setting's name.
    pub fn add_all(&mut self, others: Self, suffix: &str) {
        for (name, why) in others.0 {
            self.add(name + suffix, why);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of each setting that is wrong, with what is wrong with it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, why)| (name.as_str(), why.as_str()))
    }

    /// Returns `value` unchanged. If it is `None`, records that the setting `name` is required.
    pub fn require<T>(&mut self, name: &str, value: Option<T>) -> Option<T> {
        if value.is_none() {
            self.add(name, REQUIRED);
        }
        value
    }

    /// Whether the text of a mistake (`why`) says that the setting is required and has no value.
    pub fn is_missing(why: &str) -> bool {
        why.starts_with(REQUIRED)
    }

    /// Removes the mistakes that are only a required setting with no value, and returns those settings' names.
    pub fn take_missing(&mut self) -> Vec<String> {
        self.0.extract_if(.., |(_, why)| Self::is_missing(why)).map(|(name, _)| name).collect()
    }

    /// Fails if any mistake in the settings was recorded.
    pub fn check(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }

    /// Returns the value that was built from the settings, if no mistake was recorded. Code that passes `None` must
    /// have recorded the reason.
    pub fn finish<T>(self, built: Option<T>) -> Result<T, Self> {
        match built {
            Some(built) if self.0.is_empty() => Ok(built),
            _ => Err(self),
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("these settings need fixing:")?;
        self.0.iter().try_for_each(|(name, why)| write!(f, "\n  {name}: {why}"))
    }
}

impl std::error::Error for Problems {}
