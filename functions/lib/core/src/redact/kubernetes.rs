//! Finds the keys under which a Kubernetes Secret keeps its values.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::blocks::Contents;
use super::{ascii_regex, entries};

static DATA_KEY: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r#"(stringData|data)["']?:"#));
static KIND: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r#"\bkind["']?: *["']?(\w+)"#));

/// A Kubernetes object that is being read, with the positions of its `data` and `stringData` keys so far.
struct Object {
    indent: usize,
    /// Whether the Kubernetes object has `kind: Secret`. `None` until its `kind` is read, which may come after its
    /// data.
    is_secret: Option<bool>,
    keys: Vec<Range<usize>>,
}

/// Finds each `data` or `stringData` key that may belong to a Kubernetes Secret. Returns its range, and which values
/// under it are secret.
pub(super) fn data_keys(text: &str) -> Vec<(Range<usize>, Contents)> {
    if !DATA_KEY.is_match(text.as_bytes()) {
        return Vec::new();
    }
    let (mut open, mut closed) = (Vec::<Object>::new(), Vec::new());
    for line in entries::lines(text, 0).filter(|line| !line.is_comment()) {
        let item = line.after("- ");
        // An item of a list, a new document and a fence in Markdown each end the object before them.
        let starts_object = item.is_some() || line.text.starts_with(['{', '-', '`']);
        let line = item.unwrap_or(line);
        let kept = open.partition_point(|it| it.indent + usize::from(starts_object) <= line.indent);
        closed.extend(open.drain(kept..));
        if open.last().is_none_or(|it| it.indent < line.indent) {
            open.push(Object { indent: line.indent, is_secret: None, keys: Vec::new() });
        }
        let (Some(object), bytes) = (open.last_mut(), line.text.as_bytes()) else { continue };
        // JSON may have a whole object on one line.
        let is_key = |at: usize| at <= 1 || b"\"' {,".contains(&bytes[at - 1]);
        for kind in KIND.captures_iter(bytes) {
            object.is_secret = Some(&kind[1] == b"Secret" || object.is_secret == Some(true));
        }
        let keys = DATA_KEY.captures_iter(bytes).filter_map(|it| it.get(1));
        let keys = keys.filter(|key| is_key(key.start()));
        object.keys.extend(keys.map(|key| line.start + key.start()..line.start + key.end()));
    }
    let mut keys = Vec::new();
    for object in closed.into_iter().chain(open) {
        for range in object.keys {
            // No other object has `stringData`.
            if object.is_secret == Some(true) || &text[range.clone()] == "stringData" {
                keys.push((range, Contents::Data));
            } else if object.is_secret.is_none() && object.indent == 0 {
                keys.push((range, Contents::PossibleData));
            }
        }
    }
    keys
}
