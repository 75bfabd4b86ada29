//! The `review` section of the repository file.

use nitless_core::Globs;
use nitless_core::evidence::{Artifact, Kind};

use super::reviewers::lines;
use super::{Reader, last};
use crate::config::Strictness;
use crate::config::rules::yaml::{Node, RawMistake};

const MAX_SCOPES: usize = 100;

impl Reader {
    pub(super) fn review(&mut self, section: &Node) -> Result<(), RawMistake> {
        let keys = [
            "ignored-files",
            "instructions",
            "path-instructions",
            "strictness",
            "path-strictness",
            "event",
            "min-risk",
            "inline-min-risk",
            "max-comments",
            "ci-gating",
            "coverage-artifact",
        ];
        let entries = self.keys(section, "`review`", &keys)?;
        entries.into_iter().try_for_each(|(key, value)| self.review_key(key, value))
    }

    pub(super) fn review_key(&mut self, key: &str, value: &Node) -> Result<(), RawMistake> {
        match key {
            "ignored-files" => {
                for glob in self.globs(value, key)? {
                    match glob {
                        Ok(glob) => self.ignored.push(glob),
                        Err(mistake) => self.note_dropped("it was", mistake),
                    }
                }
            }
            "instructions" => match lines(value, key) {
                Ok(lines) => self.file.instructions.extend(lines),
                Err(mistake) => self.note_dropped("they were", mistake),
            },
            "path-instructions" => {
                let scopes =
                    self.read_each(value, MAX_SCOPES, "these path instructions were", Self::scope);
                self.file.scopes.extend(scopes);
            }
            "strictness" => self.file.strictness = self.scalar(value, key).or(self.file.strictness),
            "path-strictness" => {
                let scopes =
                    self.read_each(value, MAX_SCOPES, "this entry was", Self::scoped_strictness);
                self.file.path_strictness.extend(scopes.into_iter().flatten());
            }
            "event" => self.file.policy.event = self.scalar(value, key).or(self.file.policy.event),
            "min-risk" => self.file.min_risk = self.scalar(value, key).or(self.file.min_risk),
            "inline-min-risk" => {
                self.file.inline_min_risk = self.scalar(value, key).or(self.file.inline_min_risk);
            }
            "max-comments" => {
                self.file.max_comments = self.scalar(value, key).or(self.file.max_comments);
            }
            "ci-gating" => {
                self.file.policy.ci_gating = self.scalar(value, key).or(self.file.policy.ci_gating);
            }
            _ => {
                if let Some(name) = self.artifact_name(value, key) {
                    let kind = Some(Kind::Coverage);
                    self.want(value, Artifact { name, kind, is_optional: false });
                }
            }
        }
        Ok(())
    }

    /// Reads a setting for some files: a YAML mapping that must have the two keys named by `paths` and `key`. Returns
    /// the globs under the first, and the value of the second. `what` names the mapping in messages.
    pub(super) fn scoped<'n>(
        &mut self,
        entry: &'n Node,
        what: &str,
        [paths, key]: [&'static str; 2],
    ) -> Result<(Globs, &'n Node), RawMistake> {
        let fields = self.keys(entry, what, &[paths, key])?;
        let field =
            |name| last(&fields, name).ok_or_else(|| entry.mistake(format!("`{name}` is missing")));
        Ok((self.all_globs(field(paths)?, paths)?, field(key)?))
    }

    fn scope(&mut self, entry: &Node) -> Result<(Globs, String), RawMistake> {
        let (globs, text) = self.scoped(entry, "the entry", ["path", "instructions"])?;
        let text = lines(text, "instructions")?.join("\n");
        if text.is_empty() {
            Err(entry.mistake("`instructions` is empty"))
        } else {
            Ok((globs, text))
        }
    }

    fn scoped_strictness(
        &mut self,
        entry: &Node,
    ) -> Result<Option<(Globs, Strictness)>, RawMistake> {
        let (globs, strictness) = self.scoped(entry, "the entry", ["path", "strictness"])?;
        Ok(self.scalar(strictness, "strictness").map(|it| (globs, it)))
    }
}
