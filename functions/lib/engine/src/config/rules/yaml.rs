//! Reads YAML, within limits, into a tree that remembers its lines.
//!
//! Deriving `Deserialize` for the repository file would stop at the first mistake. A tree lets the
//! reader name each mistake and use the rest.

use std::borrow::Cow;
use std::fmt;

use regex::regex;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, MessageFormatter, Spanned, UserMessageFormatter};

const MAX_BYTES: usize = 128 << 10;
const MAX_DEPTH: usize = 32;
/// The most values in a YAML file. Like [`MAX_EXPANDED_BYTES`], it is counted after aliases are expanded.
const MAX_VALUES: usize = 50_000;
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// The line number of every value that is inherited from the owner's defaults.
pub(super) const INHERITED_LINE: u32 = 0;

/// A mistake in a configuration or rule file, without the file's path. `Mistake` also has the path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RawMistake {
    pub line: Option<u32>,
    pub why: String,
}

impl fmt::Display for RawMistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.why),
            None => f.write_str(&self.why),
        }
    }
}

/// A YAML value with its line number.
#[derive(Debug)]
pub(super) struct Node {
    pub(super) line: u32,
    pub(super) value: Value,
}

#[derive(Debug)]
pub(super) enum Value {
    Empty,
    /// Any YAML scalar, kept as it was written, so that a folder named `1.10` does not become the number 1.1.
    Text(String),
    List(Vec<Node>),
    /// The entries of a mapping, in order and with repeated keys.
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub(super) fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// The value under `key` in this YAML mapping; the last one if the key is repeated. `None` if there is none.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Value::Map(entries) = &self.value else { return None };
        entries.iter().rfind(|(name, _)| name.text() == Some(key)).map(|(_, value)| value)
    }

    /// Sets the line of this node and of all its children to [`INHERITED_LINE`].
    pub(super) fn mark_inherited(&mut self) {
        self.line = INHERITED_LINE;
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(Self::mark_inherited),
            Value::Map(entries) => {
                for (key, value) in entries {
                    key.mark_inherited();
                    value.mark_inherited();
                }
            }
            Value::Empty | Value::Text(_) => {}
        }
    }

    /// The items of a YAML list. A single value counts as a list of one. Nested lists are flattened, because an alias
    /// of a list creates one.
    pub(super) fn items(&self) -> Vec<&Self> {
        match &self.value {
            Value::Empty => Vec::new(),
            Value::List(items) => items
                .iter()
                .flat_map(|it| if let Value::List(_) = it.value { it.items() } else { vec![it] })
                .collect(),
            Value::Text(_) | Value::Map(_) => vec![self],
        }
    }

    pub(super) fn mistake(&self, why: impl Into<String>) -> RawMistake {
        RawMistake { line: Some(self.line), why: why.into() }
    }

    fn new(parsed: Spanned<Parsed>, source: &str) -> Self {
        let node = |parsed| Self::new(parsed, source);
        let value = match parsed.value {
            Parsed::Null => Value::Empty,
            Parsed::String(text) => Value::Text(text),
            Parsed::Typed => {
                let span = parsed.defined.span();
                let number = |bytes: Option<_>| usize::try_from(bytes?).ok();
                let range = number(span.byte_offset()).zip(number(span.byte_len()));
                let written = range.and_then(|(start, length)| source.get(start..start + length));
                written.map_or(Value::Empty, |text| Value::Text(text.into()))
            }
            Parsed::List(items) => Value::List(items.into_iter().map(node).collect()),
            Parsed::Map(entries) => {
                Value::Map(entries.into_iter().map(|(k, v)| (node(k), node(v))).collect())
            }
        };
        Self { line: u32::try_from(parsed.defined.line()).unwrap_or(u32::MAX), value }
    }
}

pub(super) fn parse(text: &str) -> Result<Node, RawMistake> {
    if text.len() > MAX_BYTES {
        let why = format!("it is larger than {} KiB", MAX_BYTES >> 10);
        return Err(RawMistake { line: None, why });
    }
    let text = &*with_plain_spaces(super::without_bom(text));
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
        emit_comments: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(root) => Ok(Node::new(root, text)),
        Err(error) => Err(RawMistake {
            line: error.location().and_then(|at| at.line().try_into().ok()).filter(|&n| n > 0),
            why: explain(&error, text),
        }),
    }
}

/// Replaces no-break spaces with the plain ones that YAML needs, as text copied from a web page may have them. One
/// between two words stays, since it may be part of a name.
pub(super) fn with_plain_spaces(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    regex!(r"\B[\xA0\u202F]|[\xA0\u202F]\B").replace_all(text, " ")
}

fn explain(error: &Error, text: &str) -> String {
    match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => format!("it is nested more than {MAX_DEPTH} deep"),
        Some(_) => format!(
            "with its aliases expanded it holds more than {MAX_VALUES} values or {} MiB",
            MAX_EXPANDED_BYTES >> 20
        ),
        None => {
            let message = UserMessageFormatter.format_message(error.original_error());
            let index = error.location().and_then(|at| usize::try_from(at.line()).ok());
            let line = index.and_then(|index| text.lines().nth(index.checked_sub(1)?));
            let starred = line.is_some_and(|line| line.contains(" *") || line.contains("[*"));
            let hint = if starred { "; a glob that starts with `*` needs quotes" } else { "" };
            format!("it is not valid YAML ({message}){hint}")
        }
    }
}

/// A YAML value as the parser returns it, before numbers and booleans are turned back into their written text.
enum Parsed {
    Null,
    String(String),
    /// A YAML number or boolean. The parser loses its spelling, which must be read from the source text.
    Typed,
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<Parsed>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit_typed {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, _: $type) -> Result<Parsed, E> {
            Ok(Parsed::Typed)
        }
    )+};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or a mapping")
    }

    visit_typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_typed!(visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::String(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Parsed::Map)
    }
}
