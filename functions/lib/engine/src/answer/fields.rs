//! Reads checked values from the JSON objects of an answer.

use std::str::FromStr;

use nitless_core::Redactor;
use nitless_core::text::shorten;
use serde_json::Value;

/// The fields of one JSON object. All free text that is read from them is redacted.
pub(crate) struct Fields<'a> {
    pub(crate) object: &'a Value,
    pub(crate) redactor: &'a Redactor,
}

impl Fields<'_> {
    /// The fields of the JSON object under `key`. The result has no fields if that value is not an object.
    pub(crate) fn nested(&self, key: &str) -> Self {
        Self { object: &self.object[key], redactor: self.redactor }
    }

    /// The items of the list under a key, or `None` if the value is not a list.
    pub(crate) fn list(&self, key: &str) -> Option<Vec<Self>> {
        let items = self.object[key].as_array()?;
        Some(items.iter().map(|object| Self { object, redactor: self.redactor }).collect())
    }

    /// The items that `read` accepts from the list under a key. A missing list counts as empty.
    pub(crate) fn readable_items<T>(&self, key: &str, read: impl Fn(&Self) -> Option<T>) -> Vec<T> {
        self.list(key).iter().flatten().filter_map(read).collect()
    }

    /// The strings in the JSON list under `key`, trimmed and redacted.
    pub(crate) fn texts(&self, key: &str) -> Vec<String> {
        let items = self.object[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        items.map(|text| self.redactor.text(text.trim()).into_owned()).collect()
    }

    /// The string under `key`, redacted but not trimmed, for use as code. `None` if it is missing or blank.
    pub(crate) fn code(&self, key: &str) -> Option<String> {
        let text = self.object[key].as_str().filter(|text| !text.trim().is_empty())?;
        Some(self.redactor.text(text).into_owned())
    }

    /// The string under `key`, redacted, trimmed and shortened to `max_chars`. `None` if it is missing or blank. It is
    /// redacted first, because half a secret is not recognised.
    pub(crate) fn text(&self, key: &str, max_chars: usize) -> Option<String> {
        Some(shorten(self.code(key)?.trim(), max_chars))
    }

    /// The string under `key`, redacted and shortened to `max_chars`, with its lines joined into one.
    pub(crate) fn line(&self, key: &str, max_chars: usize) -> Option<String> {
        Some(self.text(key, max_chars)?.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub(crate) fn word<T: FromStr>(&self, key: &str) -> Option<T> {
        self.object[key].as_str()?.trim().to_lowercase().parse().ok()
    }

    pub(crate) fn number(&self, key: &str) -> Option<u32> {
        match &self.object[key] {
            Value::String(digits) => digits.trim().parse().ok(),
            other => other.as_u64()?.try_into().ok(),
        }
    }
}
