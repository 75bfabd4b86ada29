//! Finds and reads the rule sources and the personas that a change needs.
//!
//! The files are read in a few rounds, however many there are: first all files that can say what they apply to, then
//! each level of imports, and then the documents that the doc map picks.

mod agents;
mod cache;
mod docs;
mod external;
mod imports;
mod reviewers;

use std::collections::BTreeSet;

use nitless_core::source::Neighbours;
use nitless_core::{FileChange, RepoPath, Source};

use self::cache::FileCache;
use super::file::NamedFile;
use super::imports::RuleFile;
use super::page::{Page, PageGlobs};
use super::skills::Skill;
use super::source::{self, priority};
use super::yaml::{INHERITED_LINE, RawMistake};
use super::{FileSet, Mistake, NamedPath, Reviewer, RuleSource, Rules, list_names};
use crate::config::ReviewSettings;

/// A file with one of these names is meant as Nitless's configuration, unless it is a CI workflow.
const OWN_NAMES: [&str; 4] = ["nitless.yml", "nitless.yaml", ".nitless.yml", ".nitless.yaml"];
const SKILL_FOLDER: &str = "skills";

/// The rule texts and reviewers that were found, with any problems.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) sources: Vec<RuleSource>,
    pub(super) reviewers: Vec<Reviewer>,
    pub(super) mistakes: Vec<Mistake>,
    /// The symbolic links and `@path` imports that are valid, but lead to something that a review may not read.
    pub(super) not_followed: Vec<Mistake>,
    /// Sentences for the user about rule files that were not used in full, such as those that could not be read.
    pub(super) notes: Vec<String>,
    /// A warning phrase for each specialist reviewer whose description (persona) could not be read.
    pub(super) missing_personas: Vec<String>,
    /// The changed files to which the repository's map from paths to documents, if it has one, assigns no document.
    pub(super) unmapped: Vec<Mistake>,
}

pub(super) struct Gatherer<'a> {
    rules: &'a Rules,
    settings: &'a ReviewSettings,
    /// The changed files that may be reviewed.
    files: &'a [&'a FileChange],
    cache: FileCache<'a>,
    /// Whether this run checks the whole configuration, and so also reads the rules that apply to no changed file.
    is_audit: bool,
    found: Gathered,
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(
        rules: &'a Rules,
        settings: &'a ReviewSettings,
        source: &'a dyn Source,
        files: &'a [&'a FileChange],
        is_audit: bool,
    ) -> Self {
        let cache = FileCache::new(source, rules);
        Self { rules, settings, files, cache, is_audit, found: Gathered::default() }
    }

    pub(super) async fn gather(
        mut self,
        instructions: Option<RuleFile>,
        neighbours: Option<&dyn Neighbours>,
    ) -> Gathered {
        let file = &self.rules.file;
        let specialists = &file.specialists;
        let of_reviewers = specialists.iter().flat_map(|config| &config.rules);
        let named: Vec<_> = file.rules.files.iter().chain(of_reviewers).collect();
        let mut wanted = reviewers::persona_files(specialists);
        wanted.extend(file.rules.doc_map.iter().map(|place| place.path.clone()));
        for NamedFile { place, .. } in named {
            wanted.extend(self.cache.at(&place.path).await);
        }
        let agent_files = self.agent_files().await;
        wanted.extend(agent_files.iter().map(|file| file.path.clone()));
        let (skills, specs) = (self.skill_files().await, self.spec_files().await);
        self.cache.fetch(&[&wanted[..], &skills, &specs].concat()).await;

        let mut roots = Vec::from_iter(instructions);
        let named = self.named_files(&file.rules.files, priority::NAMED).await;
        let named_sources: Vec<_> = named.iter().map(|file| file.source.name.clone()).collect();
        roots.extend(named);
        roots.extend(self.agent_rules(&agent_files));
        let mut sources = self.with_imports(roots).await;
        self.shorten_agent_files(&mut sources, &agent_files, &named_sources);
        sources.extend(self.skills(&skills));
        sources.extend(self.specs(&specs));
        sources.extend(self.mapped_docs().await);
        sources.extend(self.external(neighbours).await);
        self.found.sources = sources;
        self.add_reviewers(specialists).await;
        self.note_stray_repository_files().await;
        self.finish()
    }

    /// Gathers rules only from the file of review `instructions` and the files that it imports with `@path`.
    pub(super) async fn gather_only(mut self, instructions: Option<RuleFile>) -> Gathered {
        self.found.sources = self.with_imports(Vec::from_iter(instructions)).await;
        self.finish()
    }

    fn finish(mut self) -> Gathered {
        self.found.notes.extend(self.cache.notes());
        self.found.mistakes.append(&mut self.cache.broken_links);
        self.found.not_followed.append(&mut self.cache.forbidden_links);
        self.found
    }

    /// Records a mistake for each `nitless.yml` that has no effect because of its location. A review does so only if
    /// the file is in a folder above a changed file, or in that folder's `.github`.
    async fn note_stray_repository_files(&mut self) {
        let Some(all) = self.cache.all_paths().await else { return };
        let in_use = RepoPath::from(&self.rules.file_names[0]);
        let in_use = [self.cache.follow(&in_use).await, Some(in_use)];
        for path in all.iter().filter(|path| OWN_NAMES.contains(&path.file_name())) {
            let folder =
                RepoPath::from(path.folder().trim_end_matches(".github").trim_end_matches('/'));
            let is_near = self.is_audit || self.files.iter().any(|it| it.path.is_under(&folder));
            let is_stray = !in_use.iter().flatten().any(|it| it == path)
                && !path.folder().ends_with("workflows")
                && self.rules.exclusion(path).is_none();
            if is_near && is_stray {
                let why = "this file has no effect, because only `.github/nitless.yml` at the root is \
                    read. To give a folder its own rules, use `review.path-instructions` there";
                self.note(path, RawMistake { line: None, why: why.into() });
            }
        }
    }

    fn note(&mut self, path: &RepoPath, mistake: RawMistake) {
        self.found.mistakes.push(Mistake::new(path, mistake));
    }

    /// Records a mistake in `nitless.yml`, or in the owner's defaults that it inherits.
    fn note_own(&mut self, RawMistake { line, why }: RawMistake) {
        let name = &self.rules.file_names[usize::from(line == Some(INHERITED_LINE))];
        self.note(&name.into(), RawMistake { line: line.filter(|it| *it != INHERITED_LINE), why });
    }

    /// Parses a fetched rule or configuration file. `None` if it is missing or unreadable, or has a mistake, which is
    /// recorded.
    fn parse<T>(
        &mut self,
        path: &RepoPath,
        parse: impl FnOnce(&str) -> Result<T, RawMistake>,
    ) -> Option<T> {
        let parsed = parse(self.cache.text(path)?);
        parsed.map_err(|mistake| self.note_unused(path, mistake)).ok()
    }

    fn note_unused(&mut self, path: &RepoPath, RawMistake { line, why }: RawMistake) {
        self.note(path, RawMistake { line, why: format!("{why}, so the file is not used") });
    }

    fn source(&self, name: &str, page: &Page, applies_to: FileSet, usual: usize) -> RuleSource {
        // Most files that are read apply to no changed file, and are not worth redacting.
        let text = if applies_to.is_empty() { "" } else { &page.body };
        RuleSource {
            name: name.to_owned(),
            text: self.rules.redactor().text(text).into_owned(),
            applies_to,
            priority: page.priority().ok().flatten().unwrap_or(usual),
        }
    }

    fn check_priority(&mut self, path: &RepoPath, page: &Page) {
        if let Err(mistake) = page.priority() {
            self.note(path, mistake);
        }
    }

    /// Builds a [`RuleFile`] from a fetched file and its rules, and finds its `@path` imports without reading them.
    /// `None` if the file was not read.
    fn rule_file(&self, path: &RepoPath, source: RuleSource) -> Option<RuleFile> {
        let real = self.cache.real_path(path).clone();
        Some(RuleFile::new(path.clone(), real, self.cache.text(path)?, source))
    }

    fn applies_to(&self, globs: &PageGlobs) -> FileSet {
        FileSet::matching(self.files, |path| globs.has(path))
    }

    /// Of the rule files that were found by searching, returns those that the model may see. The others are, for
    /// example, ignored files or files that may hold secrets.
    async fn unless_ignored(&mut self, paths: Vec<RepoPath>) -> Vec<RepoPath> {
        let (open, ignored): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| self.rules.may_open(path));
        let all = self.cache.all_paths().await;
        let there = ignored.iter().filter(|path| all.as_ref().is_none_or(|all| all.contains(path)));
        let names: Vec<_> = there.map(RepoPath::as_str).collect();
        if self.is_audit && !names.is_empty() {
            self.found.notes.push(format!("These files are ignored, so their rules are not used: {}. To use one, list it in `rules.files`.", list_names(&names)));
        }
        open
    }

    /// Parses a fetched Markdown file, and takes invalid front matter as part of the text. If its front matter has
    /// globs, also returns the changed files that they match. `None` if the file was not read.
    fn document(&self, path: &RepoPath) -> Option<(Page, Option<FileSet>)> {
        let text = self.cache.text(path)?;
        let page = Page::parse(text).unwrap_or_else(|_| Page::plain(text));
        // Invalid globs apply to no file, and never to all files.
        let applies_to = page
            .globs()
            .transpose()
            .map(|globs| globs.map_or(FileSet::Only(BTreeSet::new()), |it| self.applies_to(&it)));
        Some((page, applies_to))
    }

    /// The rule files at `place`, a path written in the file `named_in` (`None` means `nitless.yml`). Records a mistake
    /// if it may hold secrets or is missing. A path from the owner's defaults may be missing, as repositories differ.
    async fn found_at(&mut self, place: &NamedPath, named_in: Option<&RepoPath>) -> Vec<RepoPath> {
        let paths = self.cache.at(&place.path).await;
        let mistake = if let Some(why) = self.rules.why_secret(&place.path) {
            place.mistake(why)
        } else if place.line != INHERITED_LINE
            && paths.iter().all(|path| self.cache.is_absent(path))
        {
            place.mistake("does not exist")
        } else {
            return paths;
        };
        match named_in {
            Some(path) => self.note(path, mistake),
            None => self.note_own(mistake),
        }
        Vec::new()
    }

    /// Reads the rule files that `nitless.yml` lists, and all that they import. A file that states no `priority` gets
    /// `usual`. When rules do not all fit in a prompt, priority decides which stay.
    async fn named(&mut self, files: &[NamedFile], usual: usize) -> Vec<RuleSource> {
        let files = self.named_files(files, usual).await;
        self.with_imports(files).await
    }

    async fn named_files(&mut self, files: &[NamedFile], usual: usize) -> Vec<RuleFile> {
        let mut sources = Vec::new();
        for NamedFile { place, paths, priority } in files {
            for path in self.found_at(place, None).await {
                let Some((page, own)) = self.document(&path) else { continue };
                if let (None, Err(mistake)) = (paths, page.globs()) {
                    self.note_unused(&path, mistake);
                }
                let listed = paths.as_ref().map(|globs| FileSet::of(globs, self.files));
                let applies_to = listed.or(own).unwrap_or(FileSet::All);
                self.check_priority(&path, &page);
                let source = self.source(path.as_str(), &page, applies_to, usual);
                let source = RuleSource { priority: priority.unwrap_or(source.priority), ..source };
                sources.extend(self.rule_file(&path, source));
            }
        }
        sources
    }

    async fn skill_files(&mut self) -> Vec<RepoPath> {
        match &self.rules.file.rules.skills {
            Some(selection) if selection.has_own && selection.folders.is_empty() => {
                let pages = self.cache.pages_in(&SKILL_FOLDER.into()).await;
                self.unless_ignored(pages).await
            }
            Some(selection) => self.pages_in_named(&selection.folders).await,
            None => Vec::new(),
        }
    }

    async fn pages_in_named(&mut self, folders: &[NamedPath]) -> Vec<RepoPath> {
        let mut paths = Vec::new();
        for folder in folders {
            let pages = self.cache.pages_in(&folder.path).await;
            if pages.is_empty()
                && folder.line != INHERITED_LINE
                && !self.cache.has_failed(&folder.path)
            {
                self.note_own(folder.mistake("has no Markdown files"));
            }
            paths.extend(pages);
        }
        paths
    }

    fn skills(&mut self, paths: &[RepoPath]) -> Vec<RuleSource> {
        let Some(selection) = &self.rules.file.rules.skills else { return Vec::new() };
        let own = paths
            .iter()
            .filter_map(|path| self.parse(path, |text| Skill::parse(path.as_str(), text))?);
        let skills: Vec<_> = own.chain(Skill::ours()).collect();
        for skill in skills.iter().filter(|skill| !skill.is_ours) {
            self.check_priority(&skill.name.as_str().into(), &skill.page);
        }
        for mistake in selection.mistakes(&skills) {
            self.note_own(mistake);
        }
        let source = |skill: &Skill| {
            let usual = if skill.is_ours { priority::PACK } else { priority::SKILL };
            self.source(&skill.name, &skill.page, self.applies_to(&skill.globs), usual)
        };
        source::merge_duplicates(
            skills.iter().filter(|skill| selection.wants(skill)).map(source).collect(),
        )
    }
}
