//! Takes checked values out of the objects of an answer.

use std::str::FromStr;

use nitless_core::change::Side;
use nitless_core::redact::Redactor;
use nitless_core::text::shorten;
use serde_json::Value;

use super::{
    Claim, Fix, MAX_CITATIONS, MAX_PROSE, MAX_REMARK, MAX_TITLE, Quotation, Ruling, StatedPlace,
};
use crate::report::{Confidence, Risk};

/// How many of a claim's other places are read.
const MAX_STATED_PLACES: usize = 50;

/// The fields of one JSON object. No text comes out of it unredacted.
pub(crate) struct Fields<'a> {
    pub(crate) object: &'a Value,
    pub(crate) redactor: &'a Redactor,
}

impl Fields<'_> {
    pub(super) fn claim(&self) -> Option<Claim> {
        let stated = self.list("other_places").unwrap_or_default();
        let mut other_places: Vec<_> =
            stated.iter().filter_map(Self::place).take(MAX_STATED_PLACES).collect();
        let mut replacement = self.code("replacement");
        // A fix that lacks one of its edits is no fix.
        if other_places.len() < stated.len() {
            replacement = None;
            for place in &mut other_places {
                place.replacement = None;
            }
        }
        Some(Claim {
            path: self.text("path", MAX_PROSE)?,
            side: self.word("side"),
            line: self.number("line"),
            quote: self.code("quote").unwrap_or_default(),
            title: self.line("title", MAX_TITLE)?,
            body: self.text("body", MAX_PROSE)?,
            risk: self.word("risk")?,
            confidence: self.word("confidence")?,
            replacement,
            other_places,
            evidence: self
                .list("evidence")
                .iter()
                .flatten()
                .filter_map(Self::quotation)
                .take(MAX_CITATIONS)
                .collect(),
            rule: Self { object: &self.object["rule"], ..*self }.rule(),
        })
    }

    fn place(&self) -> Option<StatedPlace> {
        Some(StatedPlace { quotation: self.quotation()?, replacement: self.code("replacement") })
    }

    fn rule(&self) -> Option<(String, String)> {
        Some((self.text("source", MAX_TITLE).unwrap_or_default(), self.text("quote", MAX_PROSE)?))
    }

    pub(crate) fn quotation(&self) -> Option<Quotation> {
        let (path, quote) = (self.text("path", MAX_PROSE)?, self.code("quote")?);
        Some(Quotation { path, line: self.number("line"), quote })
    }

    /// Whether a finding that cannot be read may be serious: its risk says so, or it has no
    /// readable risk and either has a title or was too broken to parse.
    pub(super) fn may_be_serious(&self) -> bool {
        let is_finding = self.object.is_null() || self.object["title"].is_string();
        self.word("risk").map_or(is_finding, Risk::is_serious)
    }

    pub(super) fn fix(&self) -> Option<Fix> {
        let fix = Fix {
            id: self.word("id")?,
            path: self.text("path", MAX_PROSE)?,
            quote: self.code("quote")?,
        };
        (self.word::<String>("status")? == "fixed").then_some(fix)
    }

    /// A contradiction, as a claim that can be grounded like any other.
    pub(super) fn objection(&self) -> Option<Claim> {
        Some(Claim {
            path: self.text("path", MAX_PROSE)?,
            side: Some(Side::New),
            line: None,
            quote: self.code("quote")?,
            title: String::new(),
            body: self.text("why", MAX_REMARK)?,
            risk: Risk::Low,
            confidence: Confidence::High,
            replacement: None,
            other_places: Vec::new(),
            evidence: Vec::new(),
            rule: None,
        })
    }

    pub(super) fn ruling(&self) -> Option<Ruling> {
        Some(Ruling {
            id: self.number("id")?,
            decision: self.word("verdict")?,
            reason: self.text("reason", MAX_PROSE).unwrap_or_default(),
            risk: self.word("risk"),
            confidence: self.word("confidence"),
            fix_is_sound: self.object["fix_is_sound"].as_bool(),
            covered_by: self.text("covered_by", MAX_TITLE),
        })
    }

    pub(crate) fn list(&self, key: &str) -> Option<Vec<Self>> {
        let items = self.object[key].as_array()?;
        Some(items.iter().map(|object| Self { object, redactor: self.redactor }).collect())
    }

    /// The texts of a list, trimmed.
    pub(crate) fn texts(&self, key: &str) -> Vec<String> {
        let items = self.object[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        items.map(|text| self.redactor.text(text.trim()).into_owned()).collect()
    }

    /// Text that is not blank, with its white space kept.
    pub(crate) fn code(&self, key: &str) -> Option<String> {
        let text = self.object[key].as_str().filter(|text| !text.trim().is_empty())?;
        Some(self.redactor.text(text).into_owned())
    }

    /// Trimmed text that is not blank. It is redacted first, since half a secret has no shape.
    pub(crate) fn text(&self, key: &str, max_chars: usize) -> Option<String> {
        Some(shorten(self.code(key)?.trim(), max_chars))
    }

    /// The same on one line.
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
