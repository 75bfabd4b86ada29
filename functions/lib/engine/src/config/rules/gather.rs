//! Finds and reads the rule sources and the personas that a change needs.
//!
//! The files are read in a few rounds, however many there are: first all files that can say what they apply to, then
//! each level of imports, and then the documents that the doc map picks.

mod agents;
mod borrowed;
mod docs;
mod imports;
mod library;
mod reviewers;

use std::collections::BTreeSet;

use nitless_core::change::FileChange;
use nitless_core::source::Neighbours;
use nitless_core::{RepoPath, Source};

use self::library::Library;
use super::file::NamedFile;
use super::imports::RuleFile;
use super::page::{Cover, Page};
use super::skills::Skill;
use super::source::{self, priority};
use super::yaml::{ELSEWHERE, Fault};
use super::{Mistake, Place, Reach, Reviewer, RuleSource, Rules, name_some};
use crate::config::settings::ReviewSettings;

/// A file with one of these names is meant as the repository file, unless it is a workflow.
const OWN_NAMES: [&str; 4] = ["nitless.yml", "nitless.yaml", ".nitless.yml", ".nitless.yaml"];
const SKILL_FOLDER: &str = "skills";

/// The rule sources and reviewers that were found, with any problems.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) sources: Vec<RuleSource>,
    pub(super) reviewers: Vec<Reviewer>,
    pub(super) mistakes: Vec<Mistake>,
    /// The links and imports that are valid, but lead to something that a review may not read.
    pub(super) not_followed: Vec<Mistake>,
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
    /// Whether this is an audit, which also reads the rules that apply to no changed file.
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

    pub(super) async fn gather(
        mut self,
        instructions: Option<RuleFile>,
        neighbours: Option<&dyn Neighbours>,
    ) -> Gathered {
        let file = &self.rules.file;
        let hires = &file.hires;
        let named: Vec<_> =
            file.standards.files.iter().chain(hires.iter().flat_map(|hire| &hire.rules)).collect();
        let mut wanted = reviewers::persona_files(hires);
        wanted.extend(file.standards.doc_map.iter().map(|place| place.path.clone()));
        for NamedFile { place, .. } in named {
            wanted.extend(self.library.at(&place.path).await);
        }
        let agent_files = self.agent_files().await;
        wanted.extend(agent_files.iter().map(|file| file.path.clone()));
        let (skills, specs) = (self.skill_files().await, self.spec_files().await);
        self.library.fetch(&[&wanted[..], &skills, &specs].concat()).await;

        let mut roots = Vec::from_iter(instructions);
        let named = self.named_files(&file.standards.files, priority::NAMED).await;
        let named_sources: Vec<_> = named.iter().map(|file| file.source.name.clone()).collect();
        roots.extend(named);
        roots.extend(self.agent_rules(&agent_files));
        let mut sources = self.with_imports(roots).await;
        self.shorten_agent_files(&mut sources, &named_sources);
        sources.extend(self.skills(&skills));
        sources.extend(self.specs(&specs));
        sources.extend(self.mapped_docs().await);
        sources.extend(self.borrowed(neighbours).await);
        self.found.sources = sources;
        self.hire(hires).await;
        self.note_stray_repository_files().await;
        self.finish()
    }

    /// Gathers only the instructions and what they import.
    pub(super) async fn gather_only(mut self, instructions: Option<RuleFile>) -> Gathered {
        self.found.sources = self.with_imports(Vec::from_iter(instructions)).await;
        self.finish()
    }

    fn finish(mut self) -> Gathered {
        self.found.notes.extend(self.library.notes());
        self.found.mistakes.append(&mut self.library.broken_links);
        self.found.not_followed.append(&mut self.library.closed_links);
        self.found
    }

    /// Names each `nitless.yml` that is not the one in use. A review names only those that seem to
    /// be meant for a changed file.
    async fn note_stray_repository_files(&mut self) {
        let Some(all) = self.library.all_paths().await else { return };
        let in_use = RepoPath::from(&self.rules.file_names[0]);
        let in_use = [self.library.follow(&in_use).await, Some(in_use)];
        for path in all.iter().filter(|path| OWN_NAMES.contains(&path.file_name())) {
            let folder =
                RepoPath::from(path.folder().trim_end_matches(".github").trim_end_matches('/'));
            let is_near = self.is_thorough || self.files.iter().any(|it| it.path.lies_in(&folder));
            let is_stray = !in_use.iter().flatten().any(|it| it == path)
                && !path.folder().ends_with("workflows")
                && self.rules.exclusion(path).is_none();
            if is_near && is_stray {
                let why = "this file has no effect, since only `.github/nitless.yml` at the root is \
                    read; `review.path-instructions` there gives a folder its own rules";
                self.note(path, Fault { line: None, why: why.into() });
            }
        }
    }

    fn note(&mut self, path: &RepoPath, fault: Fault) {
        self.found.mistakes.push(Mistake::new(path, fault));
    }

    /// Notes a mistake in the repository file, or in the defaults that it inherits.
    fn note_own(&mut self, Fault { line, why }: Fault) {
        let name = &self.rules.file_names[usize::from(line == Some(ELSEWHERE))];
        self.note(&name.into(), Fault { line: line.filter(|it| *it != ELSEWHERE), why });
    }

    /// Parses a fetched file. Returns `None` if the file is missing or has a mistake, which is noted.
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
        // Most files that are read apply to no changed file, and are not worth redacting.
        let text = if reach.is_empty() { "" } else { &page.body };
        RuleSource {
            name: name.to_owned(),
            text: self.rules.redactor().text(text).into_owned(),
            reach,
            priority: page.priority().ok().flatten().unwrap_or(usual),
        }
    }

    fn check_priority(&mut self, path: &RepoPath, page: &Page) {
        if let Err(fault) = page.priority() {
            self.note(path, fault);
        }
    }

    /// A fetched file's source, with the imports that the file has.
    fn rule_file(&self, path: &RepoPath, source: RuleSource) -> Option<RuleFile> {
        let real = self.library.real_path(path).clone();
        Some(RuleFile::new(path.clone(), real, self.library.text(path)?, source))
    }

    fn reach(&self, cover: &Cover) -> Reach {
        Reach::such_that(self.files, |path| cover.has(path))
    }

    /// Drops the ignored paths. Nobody has named these files as rules, so they stay hidden from the model.
    async fn unless_ignored(&mut self, paths: Vec<RepoPath>) -> Vec<RepoPath> {
        let (open, ignored): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| self.rules.may_open(path));
        let all = self.library.all_paths().await;
        let there = ignored.iter().filter(|path| all.as_ref().is_none_or(|all| all.contains(path)));
        let names: Vec<_> = there.map(RepoPath::as_str).collect();
        if self.is_thorough && !names.is_empty() {
            self.found.notes.push(format!("Ignored files are not searched for rules, unless one is the instructions or `rules.files` names it: {}.", name_some(&names)));
        }
        open
    }

    /// Parses a document that was not written as a rule file, so its front matter may be anything. Also returns the
    /// files that its globs match, if it has globs.
    fn document(&self, path: &RepoPath) -> Option<(Page, Option<Reach>)> {
        let text = self.library.text(path)?;
        let page = Page::parse(text).unwrap_or_else(|_| Page::plain(text));
        // Invalid globs apply to no file, and never to all files.
        let reach = page
            .globs()
            .transpose()
            .map(|globs| globs.map_or(Reach::Only(BTreeSet::new()), |it| self.reach(&it)));
        Some((page, reach))
    }

    /// The files at a path that is named in the file `named_in`, or else in the repository file. A missing path is a
    /// mistake, unless it is inherited: not every repository has the files that its owner's defaults name.
    async fn found_at(&mut self, place: &Place, named_in: Option<&RepoPath>) -> Vec<RepoPath> {
        let paths = self.library.at(&place.path).await;
        let fault = if let Some(why) = self.rules.why_secret(&place.path) {
            place.fault(why)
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

    /// The rule sources of the named files and of everything that they import.
    async fn named(&mut self, files: &[NamedFile], usual: usize) -> Vec<RuleSource> {
        let files = self.named_files(files, usual).await;
        self.with_imports(files).await
    }

    async fn named_files(&mut self, files: &[NamedFile], usual: usize) -> Vec<RuleFile> {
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
                self.check_priority(&path, &page);
                let source = self.source(path.as_str(), &page, reach, usual);
                let source = RuleSource { priority: priority.unwrap_or(source.priority), ..source };
                sources.extend(self.rule_file(&path, source));
            }
        }
        sources
    }

    async fn skill_files(&mut self) -> Vec<RepoPath> {
        match &self.rules.file.standards.skills {
            Some(selection) if selection.has_own && selection.folders.is_empty() => {
                let pages = self.library.pages_in(&SKILL_FOLDER.into()).await;
                self.unless_ignored(pages).await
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
        for skill in skills.iter().filter(|skill| !skill.is_ours) {
            self.check_priority(&skill.name.as_str().into(), &skill.page);
        }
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
