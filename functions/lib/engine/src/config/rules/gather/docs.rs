//! Documents as rules: those that the doc map picks, and the specs and decisions that name a changed file.

use std::collections::{BTreeSet, HashMap};

use nitless_core::RepoPath;

use super::Gatherer;
use crate::config::rules::attributes::ancestors;
use crate::config::rules::file::doc_map::{self, Mapping};
use crate::config::rules::source::{self, priority};
use crate::config::rules::yaml::RawMistake;
use crate::config::rules::{FileSet, Mistake, RuleSource, list_names, quote};

const DEFAULT_DOC_MAP_BYTES: usize = 100 << 10;
const SPEC_FOLDERS: [&str; 4] = ["docs/adr", "docs/decisions", "pages/explanation", "specs"];

impl Gatherer<'_> {
    pub(super) async fn spec_files(&mut self) -> Vec<RepoPath> {
        let mut paths = self.pages_in_named(&self.rules.file.rules.spec_folders).await;
        for folder in SPEC_FOLDERS {
            let pages = self.cache.pages_in(&folder.into()).await;
            paths.extend(self.unless_ignored(pages).await);
        }
        paths
    }

    /// Turns specifications and design decisions into rules. Each applies to the globs in its front matter, or else to
    /// each file and folder that its text names. A top-level folder such as `src` is too general to count.
    pub(super) fn specs(&mut self, paths: &[RepoPath]) -> Vec<RuleSource> {
        if paths.is_empty() {
            return Vec::new();
        }
        let mut by_name = HashMap::<&str, Vec<&RepoPath>>::new();
        for file in self.files {
            for path in file.old_path.iter().chain([&file.path]) {
                let folders = ancestors(path).skip(2).map(|folder| folder.trim_end_matches('/'));
                for name in folders.chain([path.as_str()]) {
                    by_name.entry(name).or_default().push(&file.path);
                }
            }
        }
        let spec = |path: &RepoPath| {
            let (page, own) = self.document(path)?;
            let words =
                page.body.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:#*|".contains(c));
            let names: BTreeSet<_> = words
                .map(|word| {
                    word.trim_start_matches("../")
                        .trim_start_matches("./")
                        .trim_end_matches('.')
                        .trim_matches('/')
                })
                .collect();
            let files = names.into_iter().filter_map(|name| by_name.get(name)).flatten();
            let applies_to =
                own.unwrap_or_else(|| FileSet::Only(files.copied().cloned().collect()));
            Some(self.source(path.as_str(), &page, applies_to, priority::SPEC))
        };
        let sources = paths.iter().filter_map(spec).collect();
        // A spec may have a `priority` of its own kind, such as `high`.
        for path in paths {
            if let Some((page, _)) = self.document(path)
                && page.words("priority").iter().all(|word| word.parse::<i64>().is_ok())
            {
                self.check_priority(path, &page);
            }
        }
        sources
    }

    pub(super) async fn mapped_docs(&mut self) -> Vec<RuleSource> {
        let Some(map) = &self.rules.file.rules.doc_map else { return Vec::new() };
        self.found_at(map, None).await;
        let Some((mappings, mistakes)) = self.parse(&map.path, doc_map::parse) else {
            return Vec::new();
        };
        for mistake in mistakes {
            self.note(&map.path, mistake);
        }
        let mut picked: Vec<_> = mappings
            .into_iter()
            .map(|Mapping { paths, docs }| (FileSet::of(&paths, self.files), docs))
            .collect();

        let is_mapped = |path| picked.iter().any(|(files, _)| files.has(path));
        for file in self.files.iter().filter(|file| !is_mapped(&file.path)) {
            let why = format!("no mapping covers {}", quote(file.path.as_str()));
            self.found.unmapped.push(Mistake::new(&map.path, RawMistake { line: None, why }));
        }
        picked.retain(|(applies_to, _)| self.is_audit || !applies_to.is_empty());

        let docs = picked.iter().flat_map(|(files, docs)| docs.iter().map(move |doc| (files, doc)));
        let docs: Vec<_> = docs.collect();
        let mut wanted = Vec::new();
        for (_, doc) in &docs {
            wanted.extend(self.cache.at(&doc.path).await);
        }
        self.cache.fetch(&wanted).await;
        let mut sources = Vec::new();
        for (applies_to, doc) in docs {
            for path in self.found_at(doc, Some(&map.path)).await {
                sources.extend(self.document(&path).map(|(page, _)| {
                    self.source(path.as_str(), &page, applies_to.clone(), priority::DOC_MAP)
                }));
            }
        }
        self.within_the_maps_limit(source::merge_duplicates(sources))
    }

    fn within_the_maps_limit(&mut self, mut sources: Vec<RuleSource>) -> Vec<RuleSource> {
        let mut room = self.rules.file.rules.doc_map_bytes.unwrap_or(DEFAULT_DOC_MAP_BYTES);
        let mut cut = Vec::new();
        for RuleSource { name, text, .. } in &mut sources {
            if text.len() > room {
                text.truncate(text.floor_char_boundary(room));
                cut.push(name.as_str());
            }
            room -= text.len();
        }
        if !cut.is_empty() && !self.is_audit {
            self.found
                .notes
                .push(format!("The documents in the doc map are too long, so all or part of {} was left out. To include more, raise `rules.doc-map-max-bytes`.", list_names(&cut)));
        }
        sources
    }
}
