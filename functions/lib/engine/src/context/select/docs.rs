//! Finds the lines of documentation that mention a name which was deleted or has a new signature.

use std::cmp::Reverse;

use nitless_core::RepoPath;
use nitless_syntax::mentions;

use super::Search;
use super::affinity::nearness;
use super::excerpts::{Excerpt, Rank};
use super::inference::is_common;
use super::usage::SymbolUsage;

/// The most documentation files that a prompt shows for naming one changed definition.
const MAX_FILES: usize = 2;
/// The most lines that a prompt shows of one documentation file that names a changed definition.
const MAX_LINES: usize = 2;
/// A changed name that more documentation files than this mention is an everyday word of the project, so those files
/// are not added to the prompt.
const MAX_PAGES: usize = 20;

/// Whether a file is documentation, such as Markdown. A changelog does not count, because it describes the past.
pub(super) fn is_documentation(path: &RepoPath) -> bool {
    let is_prose = [".md", ".mdx", ".rst", ".adoc"].iter().any(|it| path.as_str().ends_with(it));
    let mut words = path.as_str().split(|c: char| !c.is_alphabetic());
    is_prose && !words.any(|word| word.to_lowercase().starts_with("change"))
}

/// The names to search the documentation for: those of a file's definitions that are gone or have a new signature or
/// value, except common names such as `get`.
pub(super) fn names(usage: &SymbolUsage) -> impl Iterator<Item = &str> {
    let broken =
        usage.changed_definitions.iter().filter(|(name, it)| it.is_breaking && !is_common(name));
    broken.map(|(name, _)| name.as_str())
}

/// Whether a line of documentation mentions `name` as code: it is in backticks, is written as a call, or is a compound
/// such as `user_id` or `userId`.
fn mentions_code(line: &str, name: &str) -> bool {
    let is_compound = name.chars().skip(1).any(|c| c == '_' || c.is_uppercase());
    mentions(line)
        .filter(|it| it.name == name)
        .any(|it| is_compound || it.is_call() || line[..it.column()].ends_with('`'))
}

impl Search<'_> {
    pub(super) async fn find_docs(&mut self, usages: &[SymbolUsage]) {
        let index = &self.context.docs;
        let found =
            index.look_up(self.codebase, &usages.iter().flat_map(names).collect::<Vec<_>>()).await;
        for usage in usages {
            for name in names(usage).filter(|name| found[*name].uses.len() <= MAX_PAGES) {
                let hits = &found[name];
                let files = hits.uses.iter().chain(hits.definitions.iter().map(|(file, _)| file));
                let mut paths: Vec<_> = files.map(|file| &index.files[*file as usize]).collect();
                paths.sort_by_cached_key(|path| (Reverse(nearness(&usage.path, path)), *path));
                paths.dedup();
                for path in paths.into_iter().take(MAX_FILES) {
                    let Some(page) = self.open(path).await else { continue };
                    let lines = (1..).zip(page.unredacted().lines());
                    for (line, _) in lines.filter(|(_, it)| mentions_code(it, name)).take(MAX_LINES)
                    {
                        self.offer(Rank::Documentation, Excerpt::bare(&page, line..=line));
                    }
                }
            }
        }
    }
}
