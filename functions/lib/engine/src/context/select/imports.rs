//! Offers the imports of a changed file, which tell the model where each name comes from, and the lines that still use
//! a deleted import.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use nitless_core::change::{FileChange, Line, Side, before};
use nitless_syntax::{Imported, Outline, is_import, module_name};

use super::Search;
use super::affinity::nearest_files;
use super::dependants::{MAX_USES_IN_FILE, mentions_of};
use super::excerpts::{Excerpt, Rank};
use super::modules::files_at;
use super::usage::{SymbolUsage, UsePlace};
use crate::context::Document;

/// Imports that no changed line uses are offered for the prompt too, if all of the file's imports take at most this
/// many lines.
const MAX_OTHER_LINES: usize = 30;
/// How many files are searched for imports of one deleted file or name.
const MAX_IMPORTING_FILES: usize = 12;
/// How many lines of a file's old text are parsed below its last deleted import line, to reach the end of that import
/// statement.
const MAX_IMPORT_LINES: usize = 100;

/// The names that a file imported before the change, and now neither imports nor defines.
pub(super) fn dropped(document: &Document, change: &FileChange) -> BTreeSet<String> {
    let now = document.outline();
    let below_imports = now.imports.last().map_or(0, |it| *it.lines.end()) + 1;
    let deleted = change.lines().filter(|line| line.place.on(Side::New).is_none());
    let may_import = |line: &&Line| line.place.number() <= below_imports || is_import(&line.text);
    // Most changes delete no import, and the old text below the last deleted one need not be parsed.
    let Some(last) = deleted.filter(may_import).last() else { return BTreeSet::new() };
    let mut old_lines = before::lines(document.text(), change.hunks());
    old_lines.truncate(last.place.number() as usize + MAX_IMPORT_LINES);
    let old_text = old_lines.join("\n");
    let imported: HashSet<_> = now.imports.iter().map(|it| &it.name).collect();
    let is_unbound = |name: &String| !imported.contains(name) && now.named(name).next().is_none();
    let old_imports = Outline::of(document.path.as_str(), &old_text).imports;
    let old_names = old_imports.into_iter().map(|it| it.name);
    old_names.filter(|it| !it.is_empty() && is_unbound(it)).collect()
}

impl Search<'_> {
    pub(super) fn find_uses_of_dropped_imports(&mut self, usage: &SymbolUsage) {
        let Some(document) = &usage.document else { return };
        for name in &usage.dropped_imports {
            let uses = mentions_of(document, name).into_iter();
            let uses = uses.filter(|(_, mention)| mention.qualifier().is_none());
            for (line, _) in uses.take(MAX_USES_IN_FILE) {
                self.offer(Rank::BrokenCaller, Excerpt::of(document, line..=line));
            }
        }
    }

    /// Adds the imports that still name a deleted file to the candidates for the prompt.
    pub(super) async fn find_importers(&mut self, usage: &SymbolUsage) {
        let Some(word) = usage.deleted_module_word() else { return };
        let (hits, files) = (Arc::clone(&self.found[word]), self.files());
        let paths = nearest_files(&usage.path, &hits.uses, |file| &files[*file as usize]);
        for path in paths.into_iter().take(MAX_IMPORTING_FILES) {
            let Some(document) = self.open(path).await else { continue };
            for import in &document.outline().imports {
                let last = import.module.last().and_then(|it| it.split('.').next());
                if last == Some(module_name(&usage.path))
                    && !self.locate(&document, &import.module).iter().any(|it| self.exists(it))
                {
                    self.offer(Rank::BrokenCaller, Excerpt::bare(&document, import.lines.clone()));
                }
            }
        }
    }

    /// Adds to the candidates for the prompt each import that still takes a name from a file which no longer has it.
    pub(super) async fn find_stale_imports(&mut self, usage: &SymbolUsage) {
        let Some(outline) = usage.document.as_deref().map(Document::outline) else { return };
        let is_gone = |name: &&String| {
            outline.named(name).next().is_none()
                && outline.imports.iter().all(|it| it.name != **name)
        };
        for name in usage.changed_definitions.keys().filter(is_gone) {
            let (hits, files) = (Arc::clone(&self.found[name]), self.files());
            let paths = nearest_files(&usage.path, &hits.uses, |file| &files[*file as usize]);
            for path in paths.into_iter().take(MAX_IMPORTING_FILES) {
                let Some(document) = self.open(path).await else { continue };
                let imports = document.outline().imports.iter();
                for import in imports.filter(|it| it.imported == Imported::Item(name.clone())) {
                    let places = self.locate(&document, &import.module);
                    if places.iter().any(|place| files_at(files, place).contains(&&usage.path)) {
                        let lines = import.lines.clone();
                        self.offer(Rank::BrokenCaller, Excerpt::bare(&document, lines));
                    }
                }
            }
        }
    }

    pub(super) fn find_imports(&mut self, usage: &SymbolUsage) {
        let Some(document) = &usage.document else { return };
        let changed = usage.uses.iter().filter(|it| it.kind.place != UsePlace::Nearby);
        let used: HashSet<_> = changed.filter_map(|it| it.chain.names.first()).collect();
        let imports = &document.outline().imports;
        let statements: Vec<_> = imports.chunk_by(|a, b| a.lines == b.lines).collect();
        let length: usize = statements.iter().map(|it| it[0].lines.clone().count()).sum();
        for statement in statements {
            let lines = &statement[0].lines;
            let names = statement.iter().map(|it| &it.name).filter(|it| used.contains(it));
            let names: HashSet<_> = names.map(String::as_str).collect();
            if !names.is_empty() {
                // In a long import list, the first or the last line names the module.
                let is_wanted = |line: &u32| {
                    [lines.start(), lines.end()].contains(&line)
                        || document.mentions(*line).any(|it| names.contains(it.name))
                };
                self.offer(Rank::Import, Excerpt::bare(document, lines.clone().filter(is_wanted)));
            }
            if length <= MAX_OTHER_LINES {
                self.offer(Rank::OtherImport, Excerpt::bare(document, lines.clone()));
            }
        }
    }
}
