//! Chooses the code beyond the diff that goes into a prompt.
//!
//! [`usage`] finds what some lines of the diff use and change, and [`resolve`] finds what each name means.
//! [`definitions`], [`imports`], [`inheritance`], [`dependants`] and [`docs`] offer the related code as excerpts, and
//! [`excerpts`] takes those in order of rank until the budget is used.

mod affinity;
mod definitions;
mod dependants;
mod docs;
mod excerpts;
mod exports;
mod hcl;
mod imports;
mod inference;
mod inheritance;
mod members;
mod modules;
mod resolve;
mod usage;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nitless_core::{Family, RepoPath};
use nitless_syntax::Likelihood;
use tokio::sync::Semaphore;

use self::affinity::{FileAffinity, nearest_files};
pub(crate) use self::excerpts::Selection;
use self::excerpts::{Excerpt, Rank};
use self::modules::Modules;
pub(crate) use self::usage::Focus;
use self::usage::SymbolUsage;
use crate::context::index::{Found, Index};
use crate::context::{Codebase, Document};
use crate::scope::{Piece, Scope};

/// Once this many bytes of files are open, besides the changed ones, no further file is opened to find related code for
/// one prompt.
const MAX_OPENED_BYTES: usize = 4 << 20;
/// For how many prompts related code is searched at once. A search holds about a megabyte until it ends.
const MAX_SEARCHES: usize = 4;
/// How many lines are shown on either side of the code that a finding cites.
const CITATION_MARGIN: u32 = 6;

pub(crate) struct Context {
    /// The index of identifiers in the files that have the same languages as the changed files.
    index: Index,
    /// The repository's modules that an import can name.
    modules: Modules,
    /// The index of identifiers in the documentation files.
    docs: Index,
    /// The indices of the test files, by the name of what they test.
    tests: HashMap<String, Vec<usize>>,
    searches: Semaphore,
}

/// The search for the code from outside the diff that one prompt shows.
struct Search<'s> {
    codebase: &'s Codebase<'s>,
    context: &'s Context,
    found: Found,
    excerpts: Vec<(Rank, Excerpt)>,
    /// The files that this search has opened. They count towards [`MAX_OPENED_BYTES`] even if another prompt's search
    /// opened them first, so that timing cannot change a prompt.
    opened: HashSet<RepoPath>,
    opened_bytes: usize,
    affinities: HashMap<RepoPath, Arc<FileAffinity>>,
    /// How many more lookups may be spent on the dotted name, such as `a.b.c`, that is being resolved.
    steps_left: usize,
}

/// The files that may define a name, nearest first.
struct DefiningFiles<'s> {
    plain: Vec<&'s RepoPath>,
    /// The files that may define the name or may only use it. Only parsing them can tell which.
    possible: Vec<&'s RepoPath>,
}

impl<'s> DefiningFiles<'s> {
    fn all(self) -> impl Iterator<Item = &'s RepoPath> {
        self.plain.into_iter().chain(self.possible)
    }
}

impl Context {
    pub(crate) async fn new(codebase: &Codebase<'_>, whole: &Scope) -> Self {
        let families: HashSet<_> =
            whole.readable().filter_map(|(_, file)| Family::of(file.path.as_str())).collect();
        let is_related =
            |path: &RepoPath| Family::of(path.as_str()).is_some_and(|it| families.contains(&it));
        let index = Index::over(codebase, is_related).await;
        Self {
            tests: dependants::tests_by_subject(&index.files),
            modules: Modules::new(&index.files).with_crates(codebase, &index.files).await,
            docs: Index::over(codebase, docs::is_documentation).await,
            index,
            searches: Semaphore::new(MAX_SEARCHES),
        }
    }

    /// Indexes the identifiers of all `batches` in one scan of the repository, instead of one scan for each prompt.
    pub(crate) async fn prepare(
        &self,
        codebase: &Codebase<'_>,
        scope: &Scope,
        batches: &[Vec<Piece>],
    ) {
        // Only the names are kept: the usages of all batches together take much memory.
        let (mut in_code, mut in_docs) = (HashSet::new(), HashSet::new());
        for batch in batches {
            let usages = SymbolUsage::all(codebase, scope, &Focus::Change(batch)).await;
            in_code.extend(usages.iter().flat_map(SymbolUsage::names).map(str::to_owned));
            in_docs.extend(usages.iter().flat_map(docs::names).map(str::to_owned));
        }
        for (index, names) in [(&self.index, in_code), (&self.docs, in_docs)] {
            index.look_up(codebase, &names.iter().map(String::as_str).collect::<Vec<_>>()).await;
        }
    }

    /// Selects the code most related to `focus` that fits in `tokens`, without the lines that are `shown` anyway.
    pub(crate) async fn select(
        &self,
        codebase: &Codebase<'_>,
        scope: &Scope,
        focus: &Focus<'_>,
        shown: &[Piece],
        tokens: usize,
    ) -> Selection {
        let _slot = self.searches.acquire().await.expect("the semaphore is never closed");
        let usages = SymbolUsage::all(codebase, scope, focus).await;
        let found = self
            .index
            .look_up(codebase, &usages.iter().flat_map(SymbolUsage::names).collect::<Vec<_>>())
            .await;
        let mut search = Search {
            codebase,
            context: self,
            found,
            excerpts: Vec::new(),
            opened: usages.iter().map(|usage| usage.path.clone()).collect(),
            opened_bytes: 0,
            affinities: HashMap::new(),
            steps_left: 0,
        };
        for citation in focus.findings().iter().flat_map(|finding| &finding.evidence) {
            if let Some(document) = search.open(&citation.path).await {
                let lines = citation.start_line..=citation.line;
                search.offer(Rank::Cited, Excerpt::around(&document, lines, CITATION_MARGIN));
            }
        }
        search.find_definitions(&usages).await;
        for usage in &usages {
            search.find_surroundings(usage);
            search.find_imports(usage);
            search.find_uses_of_dropped_imports(usage);
            search.find_bases(usage).await;
            search.find_callers(usage).await;
            search.find_importers(usage).await;
            search.find_stale_imports(usage).await;
            search.find_implementations(usage).await;
            search.find_tests(usage).await;
        }
        search.find_docs(&usages).await;
        excerpts::fill(search.excerpts, scope, shown, codebase.rules.context_budget(), tokens)
    }
}

impl<'s> Search<'s> {
    /// The repository's files that are in the same programming languages as the changed files, sorted by path.
    fn files(&self) -> &'s [RepoPath] {
        &self.context.index.files
    }

    /// The nearby files that may define a name.
    fn defining_files(&self, from: &RepoPath, name: &str) -> DefiningFiles<'s> {
        let (files, hits) = (self.files(), self.found.get(name));
        let hits = hits.map_or(&[][..], |hits| &hits.definitions);
        let path_of = |(file, _): &(u32, Likelihood)| &files[*file as usize];
        let is_plain = |path: &&RepoPath| {
            hits.binary_search_by(|hit| path_of(hit).cmp(path))
                .is_ok_and(|at| hits[at].1 == Likelihood::Likely)
        };
        let (plain, possible) = nearest_files(from, hits, path_of).into_iter().partition(is_plain);
        DefiningFiles { plain, possible }
    }

    fn affinity(&mut self, document: &Document) -> Arc<FileAffinity> {
        let known = self.affinities.entry(document.path.clone());
        Arc::clone(known.or_insert_with(|| Arc::new(FileAffinity::new(document))))
    }

    async fn open(&mut self, path: &RepoPath) -> Option<Arc<Document>> {
        let is_new = !self.opened.contains(path);
        if is_new && self.opened_bytes > MAX_OPENED_BYTES {
            return None;
        }
        let document = self.codebase.document(path).await.ok()?;
        if is_new {
            self.opened.insert(path.clone());
            self.opened_bytes += document.unredacted().len();
        }
        Some(document)
    }

    fn offer(&mut self, rank: Rank, excerpt: Excerpt) {
        self.excerpts.push((rank, excerpt));
    }
}
