//! The rule files that coding agents and other reviewers keep, at the root or in any folder.

use std::collections::BTreeSet;

use nitless_core::RepoPath;

use super::Gatherer;
use crate::config::rules::attributes::ancestors;
use crate::config::rules::imports::RuleFile;
use crate::config::rules::page::Page;
use crate::config::rules::source::priority;
use crate::config::rules::{FileSet, RuleSource, list_names, sections};

/// The names of coding agents' rule files that apply to the folder in which they are found. If the prompt cannot hold
/// them all, those earlier in this list are kept.
const FILES: [&str; 9] = [
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "GEMINI.md",
    ".gemini/styleguide.md",
    ".cursor/BUGBOT.md",
    ".cursorrules",
    ".clinerules",
    ".windsurfrules",
];

/// The names in [`FILES`] that other review tools read, and no coding agent does.
const FOR_REVIEWERS: [&str; 2] = [".gemini/styleguide.md", ".cursor/BUGBOT.md"];

/// Coding agents' folders of rule files. The `bool` says whether a file without globs always applies. At the root,
/// Cursor, Copilot and Windsurf use such a file only on request, so a review skips it unless it is marked always on.
const FOLDERS: [(&str, bool); 6] = [
    (".claude/rules", true),
    (".cline/rules", true),
    (".clinerules", true),
    (".cursor/rules", false),
    (".github/instructions", false),
    (".windsurf/rules", false),
];

/// The folders that the coding agent Cline keeps beside its rules, and does not load as rules.
const NOT_RULES: [&str; 3] =
    [".clinerules/hooks/", ".clinerules/skills/", ".clinerules/workflows/"];

/// How many folders a review searches for the rule files of coding agents, the shallowest first.
const MAX_FOLDERS: usize = 500;

/// A file where a coding agent would look for rules.
pub(super) struct AgentFile {
    pub(super) path: RepoPath,
    /// The folder that the file's rules apply to, with its final `/`. It is empty for the repository's root.
    owner: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    /// A coding agent's rule file, such as `AGENTS.md`, that applies to its whole folder. No front matter is read.
    Plain,
    /// A coding agent's rule file whose front matter has globs for the files that it applies to. `is_on_without_globs`
    /// says whether it still applies if it has none.
    Rule { is_on_without_globs: bool },
}

impl Gatherer<'_> {
    pub(super) async fn agent_files(&mut self) -> Vec<AgentFile> {
        if self.rules.file.rules.skips_agent_files {
            return Vec::new();
        }
        let mut found = Vec::new();
        for owner in self.folders_to_search().await {
            let file = |path, kind| AgentFile { path, owner: owner.clone(), kind };
            found.extend(FILES.map(|name| file(format!("{owner}{name}").into(), Kind::Plain)));
            for (folder, is_on_without_globs) in FOLDERS {
                // Cursor attaches a nested folder's rules to the files in that folder.
                let is_on_without_globs = is_on_without_globs || !owner.is_empty();
                let mut pages = self.cache.pages_in(&format!("{owner}{folder}").into()).await;
                pages.retain(|page| {
                    !NOT_RULES.iter().any(|it| page.as_str()[owner.len()..].starts_with(it))
                });
                found.extend(
                    pages.into_iter().map(|it| file(it, Kind::Rule { is_on_without_globs })),
                );
            }
        }
        found.sort_by_key(|file| {
            let name = &file.path.as_str()[file.owner.len()..];
            FILES.iter().position(|it| *it == name).unwrap_or(FILES.len())
        });
        let open = self.unless_ignored(found.iter().map(|it| it.path.clone()).collect()).await;
        let open = BTreeSet::from_iter(open);
        found.retain(|file| open.contains(&file.path));
        found
    }

    /// The folders to search for coding agents' rule files: those above the changed files, the shallowest first. A
    /// check of the whole configuration adds every folder that has rule files.
    async fn folders_to_search(&mut self) -> Vec<String> {
        let all = if self.is_audit { self.cache.all_paths().await } else { None };
        let changed = self.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let is_in_use = |path: &&RepoPath| {
            let mut names = FILES.into_iter().chain(FOLDERS.map(|(name, _)| name));
            let has_part = |name: &str| {
                path.as_str().split('/').any(|part| name.split('/').next() == Some(part))
            };
            names.any(has_part) && self.rules.exclusion(path).is_none()
        };
        let paths = changed.chain(all.iter().flat_map(|all| all.iter()).filter(is_in_use));
        let mut folders: BTreeSet<_> =
            paths.flat_map(|path| ancestors(path).take(MAX_FOLDERS).enumerate()).collect();
        // An agent's own folder, such as `.claude/rules`, has rules for its parent and none for itself.
        folders.retain(|(_, folder)| {
            !FOLDERS.iter().any(|(name, _)| format!("/{folder}").contains(&format!("/{name}/")))
        });
        let most = if all.is_some() { usize::MAX } else { MAX_FOLDERS };
        if folders.len() > most {
            self.found.notes.push(format!(
                "Of {} folders, only the {most} nearest to the root were searched for rule files.",
                folders.len()
            ));
        }
        folders.into_iter().take(most).map(|(_, folder)| folder.to_owned()).collect()
    }

    /// Shortens the long rule files that were written for a coding agent. The file of review instructions, the files
    /// configured as review rules (`named`), and other files that are only imported stay whole.
    pub(super) fn shorten_agent_files(
        &self,
        sources: &mut [RuleSource],
        found: &[AgentFile],
        named: &[String],
    ) {
        let changed: Vec<_> =
            self.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path])).collect();
        let found: BTreeSet<_> = found.iter().map(|file| file.path.as_str()).chain(FILES).collect();
        for RuleSource { name, text, .. } in sources {
            let is_for_reviews = FOR_REVIEWERS.iter().any(|it| name.ends_with(it))
                || named.contains(name)
                || *name == self.settings.instructions_file;
            if found.contains(name.as_str()) && !is_for_reviews {
                *text = sections::without_descriptions(text, &changed);
            }
        }
    }

    /// Parses the coding agents' rule files, which must have been fetched. Leaves out those that no review uses, such
    /// as a rule that an agent loads only on request.
    pub(super) fn agent_rules(&mut self, files: &[AgentFile]) -> Vec<RuleFile> {
        let (mut rules, mut on_request) = (Vec::new(), Vec::new());
        for AgentFile { path, owner, kind } in files {
            let Some(text) = self.cache.text(path) else { continue };
            let whole_folder = match owner.as_str() {
                "" => FileSet::All,
                _ => FileSet::matching(self.files, |it| it.as_str().starts_with(owner)),
            };
            let (page, applies_to) = match *kind {
                Kind::Plain => (Page::plain(text), whole_folder),
                Kind::Rule { is_on_without_globs } => {
                    let parse = |text: &str| Page::parse(text).and_then(|it| Ok((it.globs()?, it)));
                    let Some((globs, page)) = self.parse(path, parse) else { continue };
                    let applies_to = match globs {
                        _ if page.words("excludeAgent").contains(&"code-review") => continue,
                        _ if page.is_always_on() => whole_folder,
                        // The globs of a nested rule may be relative to its folder or to the root.
                        Some(globs) => FileSet::matching(self.files, |it| {
                            let inner = it.as_str().strip_prefix(owner);
                            inner.is_some_and(|inner| globs.has_either(&inner.into(), it))
                        }),
                        None if is_on_without_globs => whole_folder,
                        None => {
                            on_request.push(path.as_str());
                            continue;
                        }
                    };
                    (page, applies_to)
                }
            };
            self.check_priority(path, &page);
            let source = self.source(path.as_str(), &page, applies_to, priority::AGENT_FILE);
            rules.extend(self.rule_file(path, source));
        }
        if self.is_audit && !on_request.is_empty() {
            self.found.notes.push(format!(
                "No review uses these rules: {}. To use one, give it globs, `alwaysApply: true` or `trigger: always_on`.",
                list_names(&on_request)
            ));
        }
        rules
    }
}
