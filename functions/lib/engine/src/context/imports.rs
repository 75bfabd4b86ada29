//! Offers the imports of a changed file, which tell the model whose each name is.

use std::collections::HashSet;

use super::Search;
use super::page::{Excerpt, Rank};
use super::touch::Touch;

/// The most lines of imports that are shown although no changed line uses them.
const MAX_OTHER_LINES: usize = 30;

impl Search<'_> {
    pub(super) fn find_imports(&mut self, touch: &Touch) {
        let Some(document) = &touch.document else { return };
        let changed = touch.uses.iter().filter(|it| !it.usage.is_nearby);
        let used: HashSet<_> = changed.filter_map(|it| it.chain.names.first()).collect();
        let imports = &document.outline().imports;
        let statements: Vec<_> = imports.chunk_by(|a, b| a.lines == b.lines).collect();
        let length: usize = statements.iter().map(|it| it[0].lines.clone().count()).sum();
        for statement in statements {
            let lines = &statement[0].lines;
            let names: HashSet<_> = statement
                .iter()
                .map(|it| &it.name)
                .filter(|it| used.contains(it))
                .map(String::as_str)
                .collect();
            if !names.is_empty() {
                // Of a long list, the two ends name the module.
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
