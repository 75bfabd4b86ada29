//! Follows the imports of rule files. An imported file applies to the same files as its importer.

use std::collections::{BTreeSet, HashMap};

use nitless_core::RepoPath;

use super::Gatherer;
use crate::config::rules::imports::{Import, RuleFile};
use crate::config::rules::yaml::RawMistake;
use crate::config::rules::{Mistake, RuleSource, quote};

/// The longest chain of `@path` imports between rule files. Claude Code and Gemini CLI stop at five too.
const MAX_DEPTH: usize = 5;

/// A set of rule files. A file that symbolic links give several paths is in it only once.
#[derive(Default)]
struct Files {
    list: Vec<RuleFile>,
    by_real_path: HashMap<RepoPath, usize>,
}

impl Files {
    /// Adds a rule file to the set. Returns its index if it is new, or if it now applies to more changed files or has a
    /// higher priority.
    fn add(&mut self, file: RuleFile) -> Option<usize> {
        if let Some(&at) = self.by_real_path.get(&file.real) {
            return self.widen(at, &file.source);
        }
        self.by_real_path.insert(file.real.clone(), self.list.len());
        self.list.push(file);
        Some(self.list.len() - 1)
    }

    /// Makes the rule file at index `at` also apply to the changed files that `other` applies to, with the higher of
    /// the two priorities. Returns `at` if that changed anything.
    fn widen(&mut self, at: usize, other: &RuleSource) -> Option<usize> {
        let source = &mut self.list[at].source;
        let before = (source.applies_to.clone(), source.priority);
        source.applies_to.widen(other.applies_to.clone());
        source.priority = source.priority.max(other.priority);
        (source.applies_to != before.0 || source.priority != before.1).then_some(at)
    }
}

impl Gatherer<'_> {
    /// The rule texts of some files and of all their `@path` imports. Each level of imports is fetched at once.
    pub(super) async fn with_imports(&mut self, roots: Vec<RuleFile>) -> Vec<RuleSource> {
        let mut files = Files::default();
        let roots =
            roots.into_iter().filter(|it| self.is_audit || !it.source.applies_to.is_empty());
        let mut level: BTreeSet<_> = roots.filter_map(|file| files.add(file)).collect();
        for depth in 1..=MAX_DEPTH + 1 {
            let importers: Vec<_> = level.iter().map(|&at| files.list[at].clone()).collect();
            let places = importers
                .iter()
                .flat_map(|file| file.imports.iter().flat_map(|import| file.places_of(import)));
            let places: Vec<_> = places.filter(|path| self.rules.may_open(path)).collect();
            self.cache.fetch(&places).await;

            level.clear();
            for importer in &importers {
                for import in &importer.imports {
                    let Some(path) = self.locate(importer, import).await else { continue };
                    if let Some(&at) = files.by_real_path.get(self.cache.real_path(&path)) {
                        level.extend(files.widen(at, &importer.source));
                    } else if depth > MAX_DEPTH {
                        let why = format!("it is more than {MAX_DEPTH} imports deep");
                        self.found.not_followed.push(not_followed(importer, import, &why));
                    } else {
                        level.extend(self.imported(&path, importer).and_then(|it| files.add(it)));
                    }
                }
            }
        }
        files.list.into_iter().map(|file| file.source).collect()
    }

    /// The path of the file that an `@path` import names, if that file has been read. Otherwise returns `None`, and
    /// records the reason if the word is clearly meant as a file or names a file that the model may not see.
    async fn locate(&mut self, importer: &RuleFile, import: &Import) -> Option<RepoPath> {
        let places = importer.places_of(import);
        for path in &places {
            if let Some(why) = self.rules.why_not_opened(path) {
                if import.is_plainly_a_path() || self.cache.is_listed(path).await {
                    let why = format!("it {why}");
                    self.found.not_followed.push(not_followed(importer, import, &why));
                    return None;
                }
            } else if !self.cache.is_absent(path) {
                // The cache has a note on a file that it could not read.
                return self.cache.text(path).map(|_| path.clone());
            }
        }
        if import.is_plainly_a_path() && places.is_empty() {
            let why = "it is outside the repository";
            self.found.not_followed.push(not_followed(importer, import, why));
        } else if import.is_plainly_a_path() {
            let why = "there is no such file in this repository";
            self.found.mistakes.push(not_followed(importer, import, why));
        }
        None
    }

    fn imported(&self, path: &RepoPath, importer: &RuleFile) -> Option<RuleFile> {
        let (page, _) = self.document(path)?;
        let RuleSource { applies_to, priority, .. } = &importer.source;
        let source = self.source(path.as_str(), &page, applies_to.clone(), *priority);
        self.rule_file(path, RuleSource { priority: *priority, ..source })
    }
}

fn not_followed(importer: &RuleFile, import: &Import, why: &str) -> Mistake {
    let why = format!("the import {} is not followed, because {why}", quote(&import.name));
    Mistake::new(&importer.real, RawMistake { line: Some(import.line), why })
}
