//! Finds and reads the rule sources and the personas that a change calls for.
//!
//! It reads in three rounds, however many files there are: the agent files of the changed folders, all
//! that can say what it governs, and the documents that the doc map picks.

mod borrowed;
mod docs;
mod library;
mod reviewers;

use std::collections::BTreeSet;

use self::library::Library;
use super::attributes::ancestors;
use super::file::NamedFile;
use super::page::{Cover, Page};
use super::skills::Skill;
use super::source::{self, priority};
use super::yaml::{ELSEWHERE, Fault};
use super::{Mistake, Place, Reach, Reviewer, RuleSource, Rules, name_some, quote};
use crate::change::FileChange;
use crate::source::Neighbours;
use crate::{RepoPath, ReviewSettings, Source};

const AGENT_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// How many folders are searched for those, the shallowest first.
const MAX_FOLDERS: usize = 500;
const CLAUDE_RULES: &str = ".claude/rules";
const RULE_FOLDERS: [&str; 3] = [CLAUDE_RULES, ".cursor/rules", ".github/instructions"];
const SKILL_FOLDER: &str = "skills";

/// What was found.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) sources: Vec<RuleSource>,
    pub(super) reviewers: Vec<Reviewer>,
    pub(super) mistakes: Vec<Mistake>,
    /// What could not be read, a sentence each.
    pub(super) notes: Vec<String>,
    /// The reviewers whose personas could not be fetched, each with the cause.
    pub(super) absentees: Vec<(String, String)>,
    /// The changed files that the doc map, if there is one, has no documents for.
    pub(super) unmapped: Vec<Mistake>,
}

pub(super) struct Gatherer<'a> {
    rules: &'a Rules,
    settings: &'a ReviewSettings,
    /// The changed files that may be reviewed.
    files: &'a [&'a FileChange],
    library: Library<'a>,
    /// Whether to look at what governs none of them, too.
    is_thorough: bool,
    found: Gathered,
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(
        rules: &'a Rules,
        settings: &'a ReviewSettings,
        source: &'a dyn Source,
        files: &'a [&'a FileChange],
        is_thorough: bool,
    ) -> Self {
        Self {
            rules,
            settings,
            files,
            library: Library::new(source, rules),
            is_thorough,
            found: Gathered::default(),
        }
    }

    pub(super) async fn gather(mut self, neighbours: Option<&dyn Neighbours>) -> Gathered {
        let file = &self.rules.file;
        let hires = &file.hires;
        let named: Vec<_> =
            file.standards.files.iter().chain(hires.iter().flat_map(|hire| &hire.rules)).collect();
        let mut wanted = reviewers::persona_files(hires);
        wanted.extend(file.standards.doc_map.iter().map(|place| place.path.clone()));
        for NamedFile { place, .. } in named {
            wanted.extend(self.library.at(&place.path).await);
        }
        let agent_files = self.agent_files();
        self.library.fetch(&agent_files).await;
        let (rule_files, skills, specs) =
            (self.rule_files().await, self.skill_files().await, self.spec_files().await);
        self.library.fetch(&[&wanted[..], &rule_files, &skills, &specs].concat()).await;

        let mut sources = self.named(&file.standards.files, priority::NAMED).await;
        sources.extend(agent_files.iter().filter_map(|path| self.agent_file(path)));
        sources.extend(rule_files.iter().filter_map(|path| self.rule_file(path)));
        sources.extend(self.skills(&skills));
        sources.extend(self.specs(&specs));
        sources.extend(self.mapped_docs().await);
        sources.extend(self.borrowed(neighbours).await);
        self.found.sources = sources;
        self.hire(hires).await;
        self.found.notes.extend(self.library.notes());
        self.found
    }

    fn note(&mut self, path: &RepoPath, fault: Fault) {
        self.found.mistakes.push(Mistake::new(path, fault));
    }

    /// Notes a mistake in the repository file, or in the defaults that it inherits.
    fn note_own(&mut self, Fault { line, why }: Fault) {
        let name = &self.rules.file_names[usize::from(line == Some(ELSEWHERE))];
        self.note(&name.into(), Fault { line: line.filter(|it| *it != ELSEWHERE), why });
    }

    /// What a file comes to, unless it is not there or has a fault, which is noted.
    fn parse<T>(
        &mut self,
        path: &RepoPath,
        parse: impl FnOnce(&str) -> Result<T, Fault>,
    ) -> Option<T> {
        let parsed = parse(self.library.text(path)?);
        parsed
            .map_err(|Fault { line, why }| {
                self.note(path, Fault { line, why: format!("{why}, so the file is not used") });
            })
            .ok()
    }

    fn source(&self, name: &str, page: &Page, reach: Reach, usual: usize) -> RuleSource {
        // Most that are read govern nothing here, and are not worth redacting.
        let text = if reach.is_empty() { "" } else { &page.body };
        RuleSource {
            name: name.to_owned(),
            text: self.rules.redactor().text(text).into_owned(),
            reach,
            priority: page.priority().unwrap_or(usual),
        }
    }

    fn reach(&self, cover: &Cover) -> Reach {
        Reach::such_that(self.files, |path| cover.has(path))
    }

    /// Nobody has named these, so what is kept from the model stays so.
    fn unless_ignored(&mut self, paths: Vec<RepoPath>) -> Vec<RepoPath> {
        let (open, ignored): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| self.rules.may_open(path));
        let names: Vec<_> = ignored.iter().map(RepoPath::as_str).collect();
        if self.is_thorough && !names.is_empty() {
            self.found.notes.push(format!("Ignored files are not searched for rules, unless one is the instructions or `rules.files` names it: {}.", name_some(&names)));
        }
        open
    }

    /// A page, with the files that its own front matter says that it is for.
    fn page(&mut self, path: &RepoPath) -> Option<(Page, Option<Reach>)> {
        let (globs, page) =
            self.parse(path, |text| Page::parse(text).and_then(|page| Ok((page.globs()?, page))))?;
        Some((page, globs.map(|globs| self.reach(&globs))))
    }

    /// A document that was not written as a rule file, and whose front matter may be anything.
    fn document(&self, path: &RepoPath) -> Option<(Page, Option<Reach>)> {
        let text = self.library.text(path)?;
        let page = Page::parse(text).unwrap_or_else(|_| Page::plain(text));
        // Globs that cannot be read govern nothing, and never everything.
        let reach = page
            .globs()
            .transpose()
            .map(|globs| globs.map_or(Reach::Only(BTreeSet::new()), |it| self.reach(&it)));
        Some((page, reach))
    }

    /// The files at a place that the file `named_in` names, or else the repository file. It is a mistake
    /// there if there are none, unless the name is inherited: not every repository has what its owner's
    /// defaults name.
    async fn found_at(&mut self, place: &Place, named_in: Option<&RepoPath>) -> Vec<RepoPath> {
        let paths = self.library.at(&place.path).await;
        let fault = if self.rules.is_denied(&place.path) {
            place.fault("may hold secrets, so it is never read")
        } else if place.line != ELSEWHERE && paths.iter().all(|path| self.library.is_absent(path)) {
            place.fault("does not exist")
        } else {
            return paths;
        };
        match named_in {
            Some(path) => self.note(path, fault),
            None => self.note_own(fault),
        }
        Vec::new()
    }

    async fn named(&mut self, files: &[NamedFile], usual: usize) -> Vec<RuleSource> {
        let mut sources = Vec::new();
        for NamedFile { place, paths, priority } in files {
            for path in self.found_at(place, None).await {
                let Some((page, own)) = self.document(&path) else { continue };
                if let (None, Err(Fault { line, why })) = (paths, page.globs()) {
                    self.note(
                        &path,
                        Fault { line, why: format!("{why}, so the file is not used") },
                    );
                }
                let reach = paths
                    .as_ref()
                    .map(|globs| Reach::of(globs, self.files))
                    .or(own)
                    .unwrap_or(Reach::All);
                let source = self.source(path.as_str(), &page, reach, usual);
                sources
                    .push(RuleSource { priority: priority.unwrap_or(source.priority), ..source });
            }
        }
        sources
    }

    fn agent_files(&mut self) -> Vec<RepoPath> {
        if !self.rules.file.standards.has_agent_files {
            return Vec::new();
        }
        let paths = self.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let folders: BTreeSet<_> =
            paths.flat_map(|path| ancestors(path).take(MAX_FOLDERS).enumerate()).collect();
        if folders.len() > MAX_FOLDERS {
            self.found.notes.push(format!("`AGENTS.md` and `CLAUDE.md` were looked for in the {MAX_FOLDERS} shallowest of {} folders.", folders.len()));
        }
        let files = folders.into_iter().take(MAX_FOLDERS).flat_map(|(_, folder)| {
            AGENT_FILES.map(|name| RepoPath::from(format!("{folder}{name}")))
        });
        // The file that the instructions came from has been read.
        self.unless_ignored(
            files
                .filter(|path| self.rules.sources.iter().all(|source| source.name != path.as_str()))
                .collect(),
        )
    }

    fn agent_file(&mut self, path: &RepoPath) -> Option<RuleSource> {
        let page = Page::plain(self.library.text(path)?);
        // One is often no more than an import of the other.
        if let Some(import) =
            page.body.strip_prefix('@').filter(|it| !it.contains(char::is_whitespace))
        {
            if !AGENT_FILES.contains(&import.trim_start_matches("./")) {
                self.found.notes.push(format!(
                    "{} only imports {}, which is not followed. `rules.files` can name it.",
                    quote(path.as_str()),
                    quote(import)
                ));
            }
            return None;
        }
        let folder = path.as_str().strip_suffix(path.file_name())?;
        let reach = if folder.is_empty() {
            Reach::All
        } else {
            Reach::such_that(self.files, |it| it.as_str().starts_with(folder))
        };
        Some(self.source(path.as_str(), &page, reach, priority::AGENT_FILE))
    }

    async fn rule_files(&mut self) -> Vec<RepoPath> {
        let mut paths = Vec::new();
        if self.rules.file.standards.has_agent_files {
            for folder in RULE_FOLDERS {
                paths.extend(self.library.pages_in(&folder.into()).await);
            }
        }
        self.unless_ignored(paths)
    }

    /// With no globs, a rule of Claude's is for every file. The other tools use theirs only when asked.
    fn rule_file(&mut self, path: &RepoPath) -> Option<RuleSource> {
        let (page, own) = self.page(path)?;
        let reach = match own {
            _ if page.words("excludeAgent").contains(&"code-review") => return None,
            _ if page.words("alwaysApply") == ["true"] => Reach::All,
            None if path.as_str().starts_with(CLAUDE_RULES) => Reach::All,
            own => own?,
        };
        Some(self.source(path.as_str(), &page, reach, priority::AGENT_FILE))
    }

    async fn skill_files(&mut self) -> Vec<RepoPath> {
        match &self.rules.file.standards.skills {
            Some(selection) if selection.has_own && selection.folders.is_empty() => {
                let pages = self.library.pages_in(&SKILL_FOLDER.into()).await;
                self.unless_ignored(pages)
            }
            Some(selection) => self.pages_in_named(&selection.folders).await,
            None => Vec::new(),
        }
    }

    async fn pages_in_named(&mut self, folders: &[Place]) -> Vec<RepoPath> {
        let mut paths = Vec::new();
        for folder in folders {
            let pages = self.library.pages_in(&folder.path).await;
            if pages.is_empty()
                && folder.line != ELSEWHERE
                && !self.library.has_failed(&folder.path)
            {
                self.note_own(folder.fault("holds no Markdown"));
            }
            paths.extend(pages);
        }
        paths
    }

    fn skills(&mut self, paths: &[RepoPath]) -> Vec<RuleSource> {
        let Some(selection) = &self.rules.file.standards.skills else { return Vec::new() };
        let own = paths
            .iter()
            .filter_map(|path| self.parse(path, |text| Skill::parse(path.as_str(), text))?);
        let skills: Vec<_> = own.chain(Skill::ours()).collect();
        for fault in selection.faults(&skills) {
            self.note_own(fault);
        }
        let source = |skill: &Skill| {
            let usual = if skill.is_ours { priority::PACK } else { priority::SKILL };
            self.source(&skill.name, &skill.page, self.reach(&skill.globs), usual)
        };
        source::settle(skills.iter().filter(|skill| selection.wants(skill)).map(source).collect())
    }
}
