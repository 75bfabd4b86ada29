//! Makes sense of the repository file, `.github/nitless.yml`.
//!
//! A mistake is a [`Fault`], which makes the whole file unusable, where it leaves unknown what the
//! repository wanted kept from the model. Any other mistake is a note, and the rest applies.

use std::fmt::Display;
use std::ops::RangeInclusive;

use nitless_settings::Value as Setting;
use strum::VariantNames;

use super::yaml::{self, Fault, Node, Value};
use super::{PathInstructions, quote};
use crate::globs::{Glob, GlobError, Globs};
use crate::redact::{Category, Entropy, ExtraPattern, PatternError, Redactor};

const MAX_GLOBS: usize = 1000;
const MAX_PATTERNS: usize = 50;
const MAX_SCOPES: usize = 25;
const MAX_SCOPE_CHARS: usize = 4000;

/// What a repository file declares.
#[derive(Debug, Default)]
pub(super) struct RepositoryFile {
    pub(super) ignored: Globs,
    pub(super) denied: Globs,
    pub(super) scopes: Vec<(Globs, PathInstructions)>,
    pub(super) redactor: Redactor,
    /// The mistakes that were passed over, each starting with its line.
    pub(super) notes: Vec<String>,
}

impl RepositoryFile {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let root = yaml::parse(text)?;
        let mut reader = Reader::default();
        for (key, section) in reader.keys(&root, "the file", &["review", "security"])? {
            if key == "review" {
                reader.review(section)?;
            } else {
                for (_, redact) in reader.keys(section, "`security`", &["redact"])? {
                    reader.redact(redact)?;
                }
            }
        }
        reader.finish()
    }
}

#[derive(Default)]
struct Reader {
    ignored: Vec<Glob>,
    denied: Vec<Glob>,
    scopes: Vec<(Globs, PathInstructions)>,
    redactor: Redactor,
    notes: Vec<Fault>,
    /// Whether `denyFiles` may stand for `deny-files`, as it may in the redaction settings.
    camel_case: bool,
}

impl Reader {
    fn review(&mut self, section: &Node) -> Result<(), Fault> {
        // The last is for another reviewer, whose file we read too.
        let keys = ["ignored-files", "path-instructions", "coverage-artifact"];
        for (key, value) in self.keys(section, "`review`", &keys)? {
            match key {
                "ignored-files" => {
                    for (node, glob) in self.globs(value, key)? {
                        match glob {
                            Ok(glob) => self.ignored.push(glob),
                            Err(why) => self.note(node, format!("{why}, so it was dropped")),
                        }
                    }
                }
                "path-instructions" => self.path_instructions(value),
                _ => {}
            }
        }
        Ok(())
    }

    fn path_instructions(&mut self, list: &Node) {
        for entry in list.items() {
            if self.scopes.len() == MAX_SCOPES {
                let why = format!("path instructions after the first {MAX_SCOPES} were dropped");
                return self.note(entry, why);
            }
            match self.scope(entry) {
                Ok(scope) => self.scopes.push(scope),
                Err(Fault { line, why }) => self.notes.push(Fault {
                    line,
                    why: format!("{why}, so these path instructions were dropped"),
                }),
            }
        }
    }

    fn scope(&mut self, entry: &Node) -> Result<(Globs, PathInstructions), Fault> {
        let fields = self.keys(entry, "the entry", &["path", "instructions"])?;
        let field =
            |name| last(&fields, name).ok_or_else(|| entry.fault(format!("`{name}` is missing")));
        let mut globs = Vec::new();
        for (node, glob) in self.globs(field("path")?, "path")? {
            globs.push(glob.map_err(|why| node.fault(why))?);
        }
        let lines: Option<Vec<_>> =
            field("instructions")?.items().into_iter().map(Node::text).collect();
        let text = lines.ok_or_else(|| entry.fault("`instructions` must be text"))?.join("\n");
        if globs.is_empty() || text.trim().is_empty() {
            return Err(entry.fault("`path` or `instructions` is empty"));
        }
        if text.trim().chars().count() > MAX_SCOPE_CHARS {
            self.note(
                entry,
                format!(
                    "only the first {MAX_SCOPE_CHARS} characters of these instructions are used"
                ),
            );
        }
        let glob = globs.iter().map(Glob::as_str).collect::<Vec<_>>().join(", ");
        Ok((compile(&globs)?, PathInstructions { glob, text: text.trim().into() }))
    }

    fn redact(&mut self, section: &Node) -> Result<(), Fault> {
        let keys = [
            "enabled",
            "categories",
            "extra-patterns",
            "allowlist",
            "deny-files",
            "entropy-threshold",
            "entropy-min-length",
        ];
        self.camel_case = true;
        for (key, value) in self.keys(section, "`redact`", &keys)? {
            let entropy = self.redactor.entropy;
            match key {
                "enabled" => {
                    if self.scalar(value, key) == Some(false) {
                        self.note(value, "a repository cannot switch redaction off");
                    }
                }
                "categories" => self.categories(value),
                "extra-patterns" => {
                    value.items().into_iter().try_for_each(|it| self.pattern(it))?
                }
                "allowlist" => self.allowlist(value),
                "deny-files" => self.deny_files(value)?,
                "entropy-threshold" => {
                    let threshold = self.number(value, key, &Entropy::THRESHOLDS);
                    self.redactor.entropy.threshold = threshold.unwrap_or(entropy.threshold);
                }
                _ => {
                    let length = self.number(value, key, &Entropy::MIN_LENGTHS);
                    self.redactor.entropy.min_length = length.unwrap_or(entropy.min_length);
                }
            }
        }
        self.camel_case = false;
        Ok(())
    }

    fn categories(&mut self, section: &Node) {
        let toggles = self.keys(section, "`categories`", Category::VARIANTS);
        for (name, value) in toggles.map_err(|fault| self.notes.push(fault)).unwrap_or_default() {
            let (Ok(category), Some(false)) = (name.parse::<Category>(), self.scalar(value, name))
            else {
                continue;
            };
            if category.is_guess() {
                self.redactor.switched_off.insert(category);
            } else {
                self.note(value, format!("`{name}` has a known shape, and cannot be switched off"));
            }
        }
    }

    fn pattern(&mut self, entry: &Node) -> Result<(), Fault> {
        if self.redactor.extra_patterns.len() == MAX_PATTERNS {
            return Err(entry.fault(format!("there are more than {MAX_PATTERNS} extra patterns")));
        }
        let fields = match entry.value {
            Value::Text(_) => vec![("pattern", entry)],
            _ => self.keys(entry, "an extra pattern", &["id", "pattern", "replacement"])?,
        };
        let text = |name| last(&fields, name).and_then(Node::text);
        let id = text("id").filter(|id| !id.is_empty()).unwrap_or("custom");
        let source =
            text("pattern").ok_or_else(|| entry.fault("`pattern` must be text in quotes"))?;
        let subject = format!("the pattern {}", quote(id));
        // A block scalar ends in a newline, which no line holds.
        match ExtraPattern::new(id, source.trim_end_matches('\n')) {
            Ok(mut pattern) => {
                if text("replacement").is_some_and(|it| !pattern.replace_with(it)) {
                    let why = "`replacement` must be one line of 3 to 100 bytes, unlike code";
                    self.note(entry, why);
                }
                self.redactor.extra_patterns.push(pattern);
            }
            Err(why @ PatternError::Invalid(_)) => {
                return Err(entry.fault(format!("{subject} {why}")));
            }
            Err(why) => self.note(entry, format!("{subject} {why}, so it was dropped")),
        }
        Ok(())
    }

    fn allowlist(&mut self, list: &Node) {
        for entry in list.items() {
            match entry.text() {
                // A private key is hidden line by line, and so is exempted line by line.
                Some(text) => {
                    self.redactor.allowlist.extend(text.lines().map(|it| it.trim().into()))
                }
                None => self.note(entry, "an entry of `allowlist` must be text"),
            }
        }
    }

    fn deny_files(&mut self, list: &Node) -> Result<(), Fault> {
        for (node, glob) in self.globs(list, "deny-files")? {
            self.denied.push(glob.map_err(|why| node.fault(why))?);
        }
        Ok(())
    }

    /// The globs of a list, or what is wrong with each. Those that negate are noted and left out.
    fn globs<'n>(
        &mut self,
        list: &'n Node,
        key: &str,
    ) -> Result<Vec<(&'n Node, Result<Glob, String>)>, Fault> {
        let mut globs = Vec::new();
        for item in list.items() {
            let text = match &item.value {
                Value::Text(text) => text,
                // To YAML, an unquoted `!name` is a tag on nothing.
                Value::Empty => "",
                _ => return Err(item.fault(format!("`{key}` must be a list of globs in quotes"))),
            };
            if text.trim().is_empty() {
                self.note(item, format!("an entry of `{key}` is empty, or starts with `!`"));
            }
            // A block of lines is read like a `.gitignore`.
            let is_glob =
                |it: &&str| !(it.is_empty() || it.starts_with('#') && text.contains('\n'));
            for written in text.lines().map(str::trim).filter(is_glob) {
                let explain = |error: GlobError| format!("{} {error}", quote(written));
                match Glob::new(written) {
                    Err(error @ GlobError::Negates) => {
                        self.note(item, format!("{}, so it was dropped", explain(error)));
                    }
                    glob => globs.push((item, glob.map_err(explain))),
                }
                if globs.len() > MAX_GLOBS {
                    return Err(item.fault(format!("`{key}` has more than {MAX_GLOBS} globs")));
                }
            }
        }
        Ok(globs)
    }

    /// The entries of a mapping whose keys are `known`. Any other key is noted.
    fn keys<'n>(
        &mut self,
        mapping: &'n Node,
        what: &str,
        known: &[&'static str],
    ) -> Result<Vec<(&'static str, &'n Node)>, Fault> {
        let entries = match &mapping.value {
            Value::Map(entries) => entries.as_slice(),
            Value::Empty => &[],
            _ => {
                return Err(mapping.fault(format!("{what} must hold keys such as `{}:`", known[0])));
            }
        };
        let mut found = Vec::new();
        for (key, value) in entries {
            let written = key.text().unwrap_or_default();
            let name = if self.camel_case { kebab_case(written) } else { written.into() };
            if let Some(&name) = known.iter().find(|known| **known == name) {
                if last(&found, name).is_some() {
                    self.note(key, format!("`{name}` is repeated; lists are joined, and otherwise the last value counts"));
                }
                found.push((name, value));
            } else if !written.starts_with("x-") {
                let close = known.iter().find(|known| strsim::jaro(known, &name) > 0.8);
                let hint = close.map(|it| format!(" (did you mean `{it}`?)")).unwrap_or_default();
                self.note(key, format!("the unknown key {}{hint} has no effect", quote(written)));
            }
        }
        Ok(found)
    }

    fn scalar<T: Setting>(&mut self, node: &Node, key: &str) -> Option<T> {
        let value = node.text().and_then(|text| T::parse(text.trim()).ok());
        if value.is_none() {
            self.note(node, format!("`{key}` must be {}", T::kind()));
        }
        value
    }

    fn number<T>(&mut self, node: &Node, key: &str, range: &RangeInclusive<T>) -> Option<T>
    where
        T: Setting + PartialOrd + Display,
    {
        let number = Some(self.scalar(node, key)?).filter(|number| range.contains(number));
        if number.is_none() {
            self.note(node, format!("`{key}` must be from {} to {}", range.start(), range.end()));
        }
        number
    }

    fn note(&mut self, node: &Node, why: impl Into<String>) {
        self.notes.push(node.fault(why));
    }

    fn finish(mut self) -> Result<RepositoryFile, Fault> {
        for (_, scope) in &mut self.scopes {
            scope.text = self.redactor.text(&scope.text).chars().take(MAX_SCOPE_CHARS).collect();
        }
        self.notes.sort_by_key(|note| note.line);
        self.notes.dedup();
        Ok(RepositoryFile {
            ignored: compile(&self.ignored)?,
            denied: compile(&self.denied)?,
            scopes: self.scopes,
            redactor: self.redactor,
            notes: self.notes.iter().map(Fault::to_string).collect(),
        })
    }
}

fn compile(globs: &[Glob]) -> Result<Globs, Fault> {
    Globs::new(globs).map_err(|_| Fault { line: None, why: "its globs are too complex".into() })
}

fn last<'n>(entries: &[(&str, &'n Node)], name: &str) -> Option<&'n Node> {
    entries.iter().rfind(|(key, _)| *key == name).map(|(_, node)| *node)
}

fn kebab_case(name: &str) -> String {
    let dashed =
        name.chars().flat_map(|c| c.is_ascii_uppercase().then_some('-').into_iter().chain([c]));
    dashed.collect::<String>().to_ascii_lowercase()
}

#[cfg(test)]
mod tests;
