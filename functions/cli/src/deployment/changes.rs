//! Settings that are to be set or unset together.

use std::collections::BTreeMap;

use anyhow::Context;

use crate::settings::{catalog, env_file};

/// Changes to settings: each new value by name, or `None` to unset. It holds secrets, so it has no `Debug`.
#[derive(Default)]
pub(crate) struct Changes(BTreeMap<String, Option<String>>);

impl Changes {
    /// Sets a setting. An empty value unsets it, as it does wherever settings are read.
    pub(crate) fn set(&mut self, name: &str, value: &str) {
        let value = env_file::normalize(value).trim().to_owned();
        self.0.insert(name.to_owned(), Some(value).filter(|value| !value.is_empty()));
    }

    pub(crate) fn unset(&mut self, name: &str) {
        self.set(name, "");
    }

    /// Sets a setting from an argument of the form `NAME=value`.
    pub(crate) fn assign(&mut self, argument: &str) -> anyhow::Result<()> {
        let (name, value) = argument.split_once('=').context("an argument is not NAME=value")?;
        self.set(catalog::find(name)?.name, value);
        Ok(())
    }

    /// Whether these changes set or unset a setting.
    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The new value of a setting, if these changes set it.
    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_deref()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    /// The settings that are set, with their new values.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter_map(|(name, value)| Some((name, value?)))
    }
}
