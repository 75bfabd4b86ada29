//! Parses the repository file, `.github/nitless.yml`.
//!
//! A mistake makes the whole file unusable if it leaves unclear what the repository wants to hide from the model. Any
//! other mistake becomes a note, and the rest of the file applies.

mod context;
pub(super) mod doc_map;
mod evidence;
mod presentation;
mod redaction;
mod review;
mod reviewers;
mod rules;
#[cfg(test)]
mod tests;
mod triggers;
mod unknown_key;

use std::fmt::Display;
use std::ops::RangeInclusive;

use nitless_core::Redactor;
use nitless_core::evidence::Kind;
use nitless_core::globs::{Glob, GlobError, Globs};
use nitless_settings::{Cap, Value as Setting};

pub(super) use self::presentation::{OutputStyle, PresentationConfig};
pub(super) use self::reviewers::{ReviewerConfig, persona};
pub(super) use self::rules::{ExternalRules, NamedFile, RulesConfig};
use super::quote;
use super::yaml::{self, INHERITED_LINE, Node, RawMistake, Value};
use crate::config::context_budget::Budget;
use crate::config::policy::Policy;
use crate::config::settings::{Lock, ReviewSettings, Strictness};
use crate::report::Risk;

const MAX_GLOBS: usize = 1000;

/// The known keys of a YAML mapping, each with its value.
type Entries<'n> = Vec<(&'static str, &'n Node)>;

/// What a repository's `nitless.yml` declares, on top of any defaults that it inherits from its owner.
#[derive(Debug, Default)]
pub(super) struct RepositoryFile {
    pub(super) ignored: Globs,
    pub(super) denied: Globs,
    /// The instructions for the reviewer that apply to all files, not yet redacted.
    pub(super) instructions: Vec<String>,
    /// The `path-instructions`: pairs of globs and the reviewer's instructions for matching files, not yet redacted.
    pub(super) scopes: Vec<(Globs, String)>,
    pub(super) strictness: Option<Strictness>,
    pub(super) path_strictness: Vec<(Globs, Strictness)>,
    pub(super) min_risk: Option<Risk>,
    pub(super) inline_min_risk: Option<Risk>,
    pub(super) max_comments: Option<Cap>,
    pub(super) redactor: Redactor,
    pub(super) context: Budget,
    pub(super) rules: RulesConfig,
    pub(super) specialists: Vec<ReviewerConfig>,
    pub(super) presentation: PresentationConfig,
    pub(super) policy: Policy,
    /// Each list of globs that limits a setting to some files, with its line number.
    pub(super) path_lists: Vec<(Globs, u32)>,
    /// The mistakes in `nitless.yml` that do not make it unusable. Those in inherited defaults are left out.
    pub(super) notes: Vec<RawMistake>,
}

impl RepositoryFile {
    pub(super) fn parse(text: &str) -> Result<Self, RawMistake> {
        Self::over("", text)
    }

    /// Parses `text`, a `nitless.yml`, as if the owner's `defaults` were written at its top. The defaults must be valid
    /// by themselves.
    pub(super) fn over(defaults: &str, text: &str) -> Result<Self, RawMistake> {
        let (mut defaults, mut reader) = (yaml::parse(defaults)?, Reader::default());
        defaults.mark_inherited();
        reader.root(&defaults)?;
        reader.root(&yaml::parse(text)?)?;
        reader.finish()
    }

    /// Whether the text of a `nitless.yml` inherits the owner's defaults: true unless it says `inherit: false`. A file
    /// that cannot be parsed counts as inheriting.
    pub(super) fn inherits(text: &str) -> bool {
        let root = yaml::parse(text).ok();
        root.as_ref()
            .and_then(|root| root.get("inherit")?.text())
            .is_none_or(|it| bool::parse(it) != Ok(false))
    }

    /// Removes the settings that the operator does not allow, and returns a note for each. Also limits the wait for CI
    /// results to the operator's, without a note.
    pub(super) fn apply_locks(&mut self, settings: &ReviewSettings) -> Vec<String> {
        fn clear<T: Default + PartialEq>(part: &mut T) -> bool {
            std::mem::take(part) != T::default()
        }
        let mut notes = Vec::new();
        for lock in settings.locked.iter().flat_map(|lock| lock.with_implied()) {
            let was_set = match lock {
                Lock::Triggers => clear(&mut self.policy.triggers),
                Lock::Strictness => {
                    clear(&mut self.strictness)
                        | !std::mem::take(&mut self.path_strictness).is_empty()
                }
                Lock::Event => clear(&mut self.policy.event),
                Lock::MinRisk => clear(&mut self.min_risk),
                Lock::InlineMinRisk => clear(&mut self.inline_min_risk),
                Lock::MaxComments => clear(&mut self.max_comments),
                Lock::CiGating => clear(&mut self.policy.ci_gating),
                Lock::Reviewers => !std::mem::take(&mut self.specialists).is_empty(),
                Lock::Evidence => clear(&mut self.policy.evidence),
                Lock::Presentation => clear(&mut self.presentation),
            };
            if was_set {
                notes.push(format!(
                    "`{lock}` in the repository file has no effect, because it is locked. Ask the \
                     person who runs Nitless to change `REVIEW_LOCKED`."
                ));
            }
        }
        let wanted = &mut self.policy.evidence;
        let wait =
            wanted.wait.map_or(settings.evidence_wait, |own| own.min(settings.evidence_wait));
        wanted.wait = (!wanted.is_empty()).then_some(wait);
        let unread = wanted.artifacts.extract_if(.., |it| {
            it.kind == Some(Kind::Coverage) && !settings.patch_coverage_enabled
        });
        notes.extend(unread.map(|it| {
            format!(
                "The artifact {} is not read, because coverage reports are switched off. Ask the \
                 person who runs Nitless to set `REVIEW_PATCH_COVERAGE_ENABLED`.",
                quote(&it.name)
            )
        }));
        notes
    }
}

#[derive(Default)]
struct Reader {
    ignored: Vec<Glob>,
    denied: Vec<Glob>,
    /// The settings parsed from `nitless.yml` so far, except `ignored` and `denied`, which are compiled at the end.
    file: RepositoryFile,
    /// Whether keys may be in camel case (`denyFiles` for `deny-files`), as in the redaction and context sections.
    camel_case: bool,
}

impl Reader {
    fn root(&mut self, root: &Node) -> Result<(), RawMistake> {
        let keys = [
            "review",
            "rules",
            "reviewers",
            "triggers",
            "evidence",
            "presentation",
            "security",
            "context",
            "inherit",
            "ignored-files",
            "path-instructions",
        ];
        for (key, section) in self.keys(root, "the file", &keys)? {
            match key {
                "review" => self.review(section)?,
                "rules" => self.rules(section),
                "reviewers" => self.reviewers(section),
                "triggers" => self.triggers(section),
                "evidence" => self.evidence(section),
                "presentation" => self.presentation(section),
                "context" => self.context(section),
                "inherit" => drop(self.scalar::<bool>(section, key)),
                "security" => {
                    for (_, redact) in self.keys(section, "`security`", &["redact"])? {
                        self.redact(redact)?;
                    }
                }
                // Leaving out `review:` must not send the files that were meant to be ignored.
                _ => self.review_key(key, section)?,
            }
        }
        Ok(())
    }

    /// The first `most` items of a YAML list. Adds a warning if there are more.
    fn at_most<'n>(&mut self, list: &'n Node, most: usize) -> Vec<&'n Node> {
        let mut items = list.items();
        if let Some(surplus) = items.get(most) {
            self.note(surplus, format!("the entries after the first {most} were dropped"));
        }
        items.truncate(most);
        items
    }

    /// Reads the first `most` items of a YAML list. A faulty item is dropped, with a warning that names `what`.
    fn read_each<T>(
        &mut self,
        list: &Node,
        most: usize,
        what: &str,
        read: fn(&mut Self, &Node) -> Result<T, RawMistake>,
    ) -> Vec<T> {
        let mut values = Vec::new();
        for entry in self.at_most(list, most) {
            match read(self, entry) {
                Ok(value) => values.push(value),
                Err(mistake) => self.note_dropped(what, mistake),
            }
        }
        values
    }

    /// Compiles the YAML list of globs that limits a setting to some files, and records it in `path_lists`. Fails if
    /// the list is empty or a glob is invalid. A glob that starts with `!` is dropped with a warning.
    fn all_globs(&mut self, list: &Node, key: &str) -> Result<Globs, RawMistake> {
        let globs: Vec<_> = self.globs(list, key)?.into_iter().collect::<Result<_, _>>()?;
        if globs.is_empty() {
            return Err(list.mistake(format!("`{key}` is empty")));
        }
        let globs = compile(&globs)?;
        self.file.path_lists.push((globs.clone(), list.line));
        Ok(globs)
    }

    /// Compiles each glob of `list`, the YAML value of `key`, with one result for each. A glob that starts with `!` is
    /// left out with a warning. Fails if an item is not text, or if there are too many globs.
    fn globs(
        &mut self,
        list: &Node,
        key: &str,
    ) -> Result<Vec<Result<Glob, RawMistake>>, RawMistake> {
        let mut globs = Vec::new();
        for item in list.items() {
            let text = match &item.value {
                Value::Text(text) => text,
                // YAML reads an unquoted `!name` as a tag on an empty value.
                Value::Empty => "",
                _ => return Err(item.mistake(format!("`{key}` must be a list of globs in quotes"))),
            };
            if text.trim().is_empty() {
                self.note(item, format!("an entry of `{key}` is empty, or starts with `!`"));
            }
            // A block of lines is read like a `.gitignore`.
            let is_glob =
                |it: &&str| !(it.is_empty() || it.starts_with('#') && text.contains('\n'));
            for written in text.lines().map(str::trim).filter(is_glob) {
                let mistake =
                    |error: GlobError| item.mistake(format!("{} {error}", quote(written)));
                match Glob::new(written) {
                    Err(error @ GlobError::Negates) => self.note_dropped("it was", mistake(error)),
                    glob => globs.push(glob.map_err(mistake)),
                }
                if globs.len() > MAX_GLOBS {
                    return Err(item.mistake(format!("`{key}` has more than {MAX_GLOBS} globs")));
                }
            }
        }
        Ok(globs)
    }

    /// The `known` keys of a YAML mapping, with their values. Any other key adds a warning, unless it starts with `x-`.
    /// `what` names the mapping in messages.
    fn keys<'n>(
        &mut self,
        mapping: &'n Node,
        what: &str,
        known: &[&'static str],
    ) -> Result<Entries<'n>, RawMistake> {
        let entries = match &mapping.value {
            Value::Map(entries) => entries.as_slice(),
            Value::Empty => &[],
            _ => {
                return Err(
                    mapping.mistake(format!("{what} must have keys such as `{}:`", known[0]))
                );
            }
        };
        let mut found = Vec::new();
        for (key, value) in entries {
            let written = key.text().unwrap_or_default();
            let name = if self.camel_case { kebab_case(written) } else { written.into() };
            if let Some(&name) = known.iter().find(|known| **known == name) {
                if last(&found, name).is_some() {
                    self.note(key, format!("`{name}` is repeated; lists are joined, and otherwise the last value is used"));
                }
                found.push((name, value));
            } else if !written.starts_with("x-") {
                self.note(key, unknown_key::explain(written, value, known));
            }
        }
        Ok(found)
    }

    /// The `known` keys of a YAML mapping, with their values. If `entry` is a plain text instead, it is read as the
    /// value of the key `shorthand`.
    fn keys_or_shorthand<'n>(
        &mut self,
        entry: &'n Node,
        what: &str,
        known: &[&'static str],
        shorthand: &'static str,
    ) -> Result<Entries<'n>, RawMistake> {
        if entry.text().is_some() {
            Ok(vec![(shorthand, entry)])
        } else {
            self.keys(entry, what, known)
        }
    }

    /// The `known` keys of a YAML mapping, with their values. Any other kind of node gives no keys and adds a warning,
    /// in which `what` names the mapping.
    fn entries<'n>(
        &mut self,
        mapping: &'n Node,
        what: &str,
        known: &[&'static str],
    ) -> Entries<'n> {
        self.keys(mapping, what, known)
            .map_err(|mistake| self.file.notes.push(mistake))
            .unwrap_or_default()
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
        self.file.notes.push(node.mistake(why));
    }

    /// Adds a warning that part of `nitless.yml` was dropped because of a mistake. `what` is a phrase such as "it was",
    /// which is put before "dropped".
    fn note_dropped(&mut self, what: &str, RawMistake { line, why }: RawMistake) {
        self.file.notes.push(RawMistake { line, why: format!("{why}, so {what} dropped") });
    }

    fn finish(mut self) -> Result<RepositoryFile, RawMistake> {
        self.file.notes.retain(|note| note.line != Some(INHERITED_LINE));
        self.file.notes.sort_by_key(|note| note.line);
        self.file.notes.dedup();
        Ok(RepositoryFile {
            ignored: compile(&self.ignored)?,
            denied: compile(&self.denied)?,
            ..self.file
        })
    }
}

fn compile(globs: &[Glob]) -> Result<Globs, RawMistake> {
    Globs::new(globs)
        .map_err(|_| RawMistake { line: None, why: "its globs are too complex".into() })
}

fn last<'n>(entries: &[(&str, &'n Node)], name: &str) -> Option<&'n Node> {
    entries.iter().rfind(|(key, _)| *key == name).map(|(_, node)| *node)
}

fn kebab_case(name: &str) -> String {
    let dashed =
        name.chars().flat_map(|c| c.is_ascii_uppercase().then_some('-').into_iter().chain([c]));
    dashed.collect::<String>().to_ascii_lowercase()
}
