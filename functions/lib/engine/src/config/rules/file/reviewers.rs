//! The `reviewers` section of the repository file, and the personas that it names.

use std::time::Duration;

use nitless_core::Globs;

use super::rules::NamedFile;
use super::{Reader, last};
use crate::config::rules::yaml::{self, Node, RawMistake, Value};
use crate::config::rules::{NamedPath, Persona};
use crate::report::Risk;

const MAX_REVIEWERS: usize = 8;
const MAX_NAME_CHARS: usize = 40;

/// One item of the `reviewers` list in `nitless.yml`.
#[derive(Debug)]
pub(in crate::config::rules) struct ReviewerConfig {
    pub(in crate::config::rules) line: u32,
    pub(in crate::config::rules) name: Option<String>,
    /// The name or the file of a persona, which describes what the reviewer looks for.
    pub(in crate::config::rules) persona: Option<NamedPath>,
    /// What the reviewer should look for, instead of a stored description (`persona`) or in addition to one.
    pub(in crate::config::rules) focus: Vec<String>,
    pub(in crate::config::rules) paths: Option<Globs>,
    pub(in crate::config::rules) rules: Vec<NamedFile>,
    pub(in crate::config::rules) model: Option<String>,
    pub(in crate::config::rules) timeout: Option<Duration>,
}

impl Reader {
    pub(super) fn reviewers(&mut self, list: &Node) {
        // A repository's list replaces the list that it inherits.
        self.file.specialists.retain(|config| config.line != yaml::INHERITED_LINE);
        let room = MAX_REVIEWERS.saturating_sub(self.file.specialists.len());
        let configs = self.read_each(list, room, "this reviewer was", Self::reviewer_config);
        self.file.specialists.extend(configs);
    }

    fn reviewer_config(&mut self, entry: &Node) -> Result<ReviewerConfig, RawMistake> {
        let keys = ["persona", "name", "focus", "paths", "rules", "model", "timeout"];
        let fields = self.keys_or_shorthand(entry, "a reviewer", &keys, "persona")?;
        let field = |name| last(&fields, name);
        let mut config = ReviewerConfig {
            line: entry.line,
            name: field("name").map(name).transpose()?,
            persona: field("persona").and_then(|it| self.place(it, "persona")),
            focus: field("focus").map(|it| lines(it, "focus")).transpose()?.unwrap_or_default(),
            paths: field("paths").map(|it| self.all_globs(it, "paths")).transpose()?,
            rules: field("rules").map(|it| self.named_files(it)).unwrap_or_default(),
            model: field("model").and_then(|it| self.scalar(it, "model")),
            timeout: field("timeout").and_then(|it| self.scalar(it, "timeout")),
        };
        match (&config.persona, &config.name) {
            (None, None) => return Err(entry.mistake("`persona` or `name` is missing")),
            (None, Some(name)) if config.focus.is_empty() && config.rules.is_empty() => {
                config.persona = NamedPath::new(name, entry.line).ok();
            }
            _ => {}
        }
        Ok(config)
    }
}

/// Parses a specialist reviewer's description in YAML or JSON. Also returns the mistakes that do not make it unusable.
pub(in crate::config::rules) fn persona(
    text: &str,
) -> Result<(Persona, Vec<RawMistake>), RawMistake> {
    let (root, mut reader) = (yaml::parse(text)?, Reader::default());
    let keys = ["name", "display_name", "identity", "focus", "ignore", "severity", "auto-paths"];
    let fields = reader.keys(&root, "a persona", &keys)?;
    let list = |key| {
        last(&fields, key).map(|it| lines(it, key)).transpose().map(Option::unwrap_or_default)
    };
    let mut persona = Persona {
        name: name(last(&fields, "name").ok_or_else(|| root.mistake("`name` is missing"))?)?,
        title: list("display_name")?.pop(),
        identity: list("identity")?.join("\n"),
        focus: list("focus")?,
        ignored: list("ignore")?,
        risks: Vec::new(),
        auto_paths: last(&fields, "auto-paths")
            .map(|it| reader.all_globs(it, "auto-paths"))
            .transpose()?,
    };
    if persona.identity.is_empty() && persona.focus.is_empty() {
        return Err(root.mistake("`identity` or `focus` is missing"));
    }
    let levels = last(&fields, "severity")
        .map(|it| reader.entries(it, "`severity`", &["major", "minor", "nit"]));
    for (level, meaning) in levels.unwrap_or_default() {
        let risk = match level {
            "major" => Risk::High,
            "minor" => Risk::Medium,
            _ => Risk::Low,
        };
        persona.risks.push((risk, lines(meaning, level)?.join(" ")));
    }
    Ok((persona, reader.file.notes))
}

fn name(node: &Node) -> Result<String, RawMistake> {
    let name = node.text().unwrap_or_default().trim().to_lowercase();
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | ' '));
    if !is_plain || !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        return Err(node.mistake(format!(
            "`name` must be up to {MAX_NAME_CHARS} letters, digits, spaces and dashes"
        )));
    }
    Ok(name)
}

/// The non-empty texts of `list`, the YAML value of `key`. YAML reads an item such as `a: b` as a mapping, so such an
/// item is turned back into text. Any other mapping is an error.
pub(super) fn lines(list: &Node, key: &str) -> Result<Vec<String>, RawMistake> {
    let line = |item: &Node| match &item.value {
        Value::Text(text) => Some(text.trim().to_owned()),
        Value::Empty => Some(String::new()),
        Value::Map(entries) if entries.len() == 1 => {
            Some(format!("{}: {}", entries[0].0.text()?, entries[0].1.text()?))
        }
        Value::Map(_) | Value::List(_) => None,
    };
    let text = |item| line(item).ok_or_else(|| item.mistake(format!("`{key}` must be text")));
    let lines = list.items().into_iter().map(text);
    lines.filter(|line| !line.as_ref().is_ok_and(String::is_empty)).collect()
}
