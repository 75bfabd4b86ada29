//! The `rules` section of the repository file: where the team's standards are written.

use nitless_core::Globs;

use super::{Reader, last};
use crate::config::rules::NamedPath;
use crate::config::rules::skills::{Selection, Tier};
use crate::config::rules::source::priority;
use crate::config::rules::yaml::{Node, RawMistake, Value};

const MAX_NAMED: usize = 100;
const MAX_REPOSITORIES: usize = 5;

/// The `rules` section of `nitless.yml`: which files give the reviewer its rules.
#[derive(Debug, Default)]
pub(in crate::config::rules) struct RulesConfig {
    pub(in crate::config::rules) files: Vec<NamedFile>,
    pub(in crate::config::rules) external: Vec<ExternalRules>,
    pub(in crate::config::rules) skips_agent_files: bool,
    pub(in crate::config::rules) doc_map: Option<NamedPath>,
    pub(in crate::config::rules) doc_map_bytes: Option<usize>,
    pub(in crate::config::rules) spec_folders: Vec<NamedPath>,
    pub(in crate::config::rules) skills: Option<Selection>,
}

/// A file, or a folder of Markdown files, that `nitless.yml` lists as rules.
#[derive(Debug)]
pub(in crate::config::rules) struct NamedFile {
    pub(in crate::config::rules) place: NamedPath,
    pub(in crate::config::rules) paths: Option<Globs>,
    pub(in crate::config::rules) priority: Option<usize>,
}

/// Files of another repository that `nitless.yml` lists as rules.
#[derive(Debug)]
pub(in crate::config::rules) struct ExternalRules {
    /// The `owner/name` of the other repository from which the rule files are read.
    pub(in crate::config::rules) repository: NamedPath,
    pub(in crate::config::rules) files: Vec<NamedFile>,
}

impl Reader {
    pub(super) fn rules(&mut self, section: &Node) {
        if let Value::List(_) | Value::Text(_) = section.value {
            let files = self.named_files(section);
            return self.file.rules.files.extend(files);
        }
        let keys = [
            "files",
            "repositories",
            "packs",
            "agent-files",
            "doc-map",
            "doc-map-max-bytes",
            "spec-dirs",
            "skills",
        ];
        for (key, value) in self.entries(section, "`rules`", &keys) {
            match key {
                "files" => {
                    let files = self.named_files(value);
                    self.file.rules.files.extend(files);
                }
                "repositories" => {
                    let room = MAX_REPOSITORIES.saturating_sub(self.file.rules.external.len());
                    let external =
                        self.read_each(value, room, "this repository was", Self::external);
                    self.file.rules.external.extend(external);
                }
                "packs" => self.selection().packs.extend(names(value)),
                "agent-files" => {
                    self.file.rules.skips_agent_files = self.scalar(value, key) == Some(false);
                }
                "doc-map" => self.file.rules.doc_map = self.place(value, key),
                "doc-map-max-bytes" => {
                    let bytes = self.number(value, key, &(1..=1 << 20));
                    self.file.rules.doc_map_bytes = bytes.or(self.file.rules.doc_map_bytes);
                }
                "spec-dirs" => {
                    let folders = self.places(value, key);
                    self.file.rules.spec_folders.extend(folders);
                }
                _ => self.skills(value),
            }
        }
    }

    fn external(&mut self, entry: &Node) -> Result<ExternalRules, RawMistake> {
        let keys = ["repository", "files", "paths"];
        let fields = self.keys_or_shorthand(entry, "the entry", &keys, "repository")?;
        let name =
            last(&fields, "repository").and_then(|it| NamedPath::new(it.text()?, it.line).ok());
        let repository = name
            .filter(|it| it.path.as_str().split('/').count() == 2)
            .ok_or_else(|| entry.mistake("`repository` must be written as `owner/name`"))?;
        let readme = NamedFile {
            place: NamedPath { path: "README.md".into(), line: entry.line },
            paths: None,
            priority: None,
        };
        let mut files = last(&fields, "files").map_or(vec![readme], |list| self.named_files(list));
        let paths = last(&fields, "paths").map(|list| self.all_globs(list, "paths")).transpose()?;
        for file in &mut files {
            file.paths = file.paths.take().or_else(|| paths.clone());
        }
        Ok(ExternalRules { repository, files })
    }

    fn selection(&mut self) -> &mut Selection {
        self.file.rules.skills.get_or_insert_default()
    }

    fn skills(&mut self, section: &Node) {
        let keys = ["dirs", "phases", "tags", "include", "exclude", "min-tier"];
        self.selection().has_own = true;
        for (key, value) in self.entries(section, "`skills`", &keys) {
            match key {
                "dirs" => {
                    let folders = self.places(value, key);
                    self.selection().folders.extend(folders);
                }
                "phases" => {
                    self.selection().phases =
                        value.items().into_iter().filter_map(|it| self.scalar(it, key)).collect();
                }
                "tags" => self.selection().tags.extend(names(value)),
                "include" => self.selection().included.extend(names(value)),
                "exclude" => self.selection().excluded.extend(names(value)),
                _ => self.selection().min_tier = self.scalar::<Tier>(value, key),
            }
        }
    }

    pub(super) fn named_files(&mut self, list: &Node) -> Vec<NamedFile> {
        let files = self.read_each(list, MAX_NAMED, "this file was", Self::named_file);
        files.into_iter().flatten().collect()
    }

    fn named_file(&mut self, entry: &Node) -> Result<Option<NamedFile>, RawMistake> {
        let keys = ["file", "paths", "priority"];
        let fields = self.keys_or_shorthand(entry, "the entry", &keys, "file")?;
        let file = last(&fields, "file").ok_or_else(|| entry.mistake("`file` is missing"))?;
        let paths = last(&fields, "paths").map(|list| self.all_globs(list, "paths")).transpose()?;
        let priority = last(&fields, "priority")
            .and_then(|it| self.number(it, "priority", &(0..=priority::HIGHEST)));
        Ok(self.place(file, "file").map(|place| NamedFile { place, paths, priority }))
    }

    pub(super) fn places(&mut self, list: &Node, key: &str) -> Vec<NamedPath> {
        self.at_most(list, MAX_NAMED).into_iter().filter_map(|item| self.place(item, key)).collect()
    }

    pub(super) fn place(&mut self, node: &Node, key: &str) -> Option<NamedPath> {
        let place = NamedPath::new(node.text().unwrap_or_default(), node.line);
        place.map_err(|why| self.note(node, format!("`{key}` {why}"))).ok()
    }
}

/// Each name in a YAML list or a text with commas, in lower case and with its line number.
fn names(list: &Node) -> Vec<(String, u32)> {
    let texts = list.items().into_iter().filter_map(|item| Some((item.text()?, item.line)));
    texts
        .flat_map(|(text, line)| {
            nitless_core::globs::split_list(text).map(move |name| (name.to_lowercase(), line))
        })
        .collect()
}
