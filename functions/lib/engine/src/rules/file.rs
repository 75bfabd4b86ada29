//! Makes sense of the repository file, `.github/nitless.yml`.
//!
//! A mistake is a [`Fault`], which makes the whole file unusable, where it leaves unknown what the
//! repository wanted kept from the model. Any other mistake is a note, and the rest applies.

mod context;
mod redaction;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::ops::RangeInclusive;

use nitless_settings::Value as Setting;

use super::yaml::{self, Fault, Node, Value};
use super::{PathInstructions, quote};
use crate::context::Budget;
use crate::globs::{Glob, GlobError, Globs};
use crate::redact::Redactor;

const MAX_GLOBS: usize = 1000;
const MAX_SCOPES: usize = 25;
const MAX_SCOPE_CHARS: usize = 4000;

/// What a repository file declares.
#[derive(Debug, Default)]
pub(super) struct RepositoryFile {
    pub(super) ignored: Globs,
    pub(super) denied: Globs,
    pub(super) scopes: Vec<(Globs, PathInstructions)>,
    pub(super) redactor: Redactor,
    pub(super) context: Budget,
    /// The mistakes that were passed over, each starting with its line.
    pub(super) notes: Vec<String>,
}

impl RepositoryFile {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let root = yaml::parse(text)?;
        let mut reader = Reader::default();
        let keys = ["review", "security", "context", "ignored-files", "path-instructions"];
        for (key, section) in reader.keys(&root, "the file", &keys)? {
            match key {
                "review" => reader.review(section)?,
                "context" => reader.context(section),
                "security" => {
                    for (_, redact) in reader.keys(section, "`security`", &["redact"])? {
                        reader.redact(redact)?;
                    }
                }
                // Leaving out `review:` must not send the files that were meant to be ignored.
                _ => reader.review_key(key, section)?,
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
    context: Budget,
    notes: Vec<Fault>,
    /// Whether `denyFiles` may stand for `deny-files`, as it may for redaction and context.
    camel_case: bool,
}

impl Reader {
    fn review(&mut self, section: &Node) -> Result<(), Fault> {
        // The last is for another reviewer, whose file we read too.
        let keys = ["ignored-files", "path-instructions", "coverage-artifact"];
        let entries = self.keys(section, "`review`", &keys)?;
        entries.into_iter().try_for_each(|(key, value)| self.review_key(key, value))
    }

    fn review_key(&mut self, key: &str, value: &Node) -> Result<(), Fault> {
        match key {
            "ignored-files" => {
                for glob in self.globs(value, key)? {
                    match glob {
                        Ok(glob) => self.ignored.push(glob),
                        Err(fault) => self.note_dropped("it was", fault),
                    }
                }
            }
            "path-instructions" => self.path_instructions(value),
            _ => {}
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
                Err(fault) => self.note_dropped("these path instructions were", fault),
            }
        }
    }

    fn scope(&mut self, entry: &Node) -> Result<(Globs, PathInstructions), Fault> {
        let fields = self.keys(entry, "the entry", &["path", "instructions"])?;
        let field =
            |name| last(&fields, name).ok_or_else(|| entry.fault(format!("`{name}` is missing")));
        let globs: Vec<_> =
            self.globs(field("path")?, "path")?.into_iter().collect::<Result<_, _>>()?;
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

    /// The globs of a list, or what is wrong with each. Those that negate are noted and left out.
    fn globs(&mut self, list: &Node, key: &str) -> Result<Vec<Result<Glob, Fault>>, Fault> {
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
                let fault = |error: GlobError| item.fault(format!("{} {error}", quote(written)));
                match Glob::new(written) {
                    Err(error @ GlobError::Negates) => self.note_dropped("it was", fault(error)),
                    glob => globs.push(glob.map_err(fault)),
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

    /// The same, where something other than a mapping is only noted.
    fn entries<'n>(
        &mut self,
        mapping: &'n Node,
        what: &str,
        known: &[&'static str],
    ) -> Vec<(&'static str, &'n Node)> {
        self.keys(mapping, what, known).map_err(|fault| self.notes.push(fault)).unwrap_or_default()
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

    /// Notes that a mistake cost the file one entry.
    fn note_dropped(&mut self, what: &str, Fault { line, why }: Fault) {
        self.notes.push(Fault { line, why: format!("{why}, so {what} dropped") });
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
            context: self.context,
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
