//! Picks a definition where no declaration leads to one. Where two fit equally, it picks none.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use nitless_core::{Language, RepoPath, Role};
use nitless_syntax::{Chain, Definition, Kind, Scoping, Visibility, module_name};

use super::Search;
use super::affinity::folded;
use super::exports::is_top_level;
use super::resolve::{Meaning, Target};
use crate::context::Document;

/// How many files are parsed to guess the definition of one name.
const MAX_FILES: usize = 6;

/// Method names that many libraries' types have too, in lower case and without separators.
const COMMON: &str = "add all any append apply args asref asstr bind build call catch clear clone \
    close cmp collect concat contains context copy count create debug decode default delete display \
    done emit encode endswith entries eq equals err error errorf exec execute exists extend fetch \
    filter find first flush fmt foreach format from fromstr get getmessage getname getvalue has hash \
    id includes index info init insert into intoiter isempty items iter join json key keys last len \
    length list load lock log map match max merge min name new next now ok on open parse path pop \
    post print printf push put query read reduce remove replace reset resolve run send set size \
    slice sort split start startswith status stop str string strip test text then tostring trim \
    type unwrap update value values wait warn write";

/// Whether a name is in the fixed list of method names, such as `get`, that are too common to suggest a type.
pub(super) fn is_common(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| COMMON.split(' ').collect());
    NAMES.contains(folded(name).as_str())
}

/// Whether a file can use any other file's definitions without importing them. In a language where each file has its
/// own scope, this is true of a file with no imports, which counts as a plain script.
fn sees_everything(document: &Document) -> bool {
    match Scoping::of(document.path.as_str()).visibility {
        Visibility::Repository => true,
        Visibility::File => document.outline().imports.is_empty(),
        Visibility::Folder => false,
    }
}

/// The files that are most likely to define an unresolved name. A file is parsed only if the answer can depend on it.
struct Candidates<'n, F> {
    documents: Vec<Arc<Document>>,
    name: &'n str,
    /// Tests whether a definition with this name is of the kind that the search wants, such as a method.
    is_wanted: F,
    /// Whether `documents` has every file that is likely to define the name.
    is_complete: bool,
}

impl<F: Fn(&Definition) -> bool> Candidates<'_, F> {
    /// The definitions of the name that `is_wanted` accepts, in the candidate files whose paths `fits` accepts.
    fn targets(&self, fits: impl Fn(&RepoPath) -> bool) -> Vec<Target> {
        let documents: Vec<_> = self.documents.iter().filter(|it| fits(&it.path)).collect();
        Document::parse_all(documents.iter().copied().map(AsRef::as_ref));
        documents.into_iter().flat_map(|it| Target::all(it, self.name, &self.is_wanted)).collect()
    }

    /// The name's definition, if the files whose paths `fits` accepts have only one.
    fn only_in(&self, fits: impl Fn(&RepoPath) -> bool) -> Option<Meaning> {
        only(self.targets(fits))
    }
}

/// What a name refers to, if `targets` are all versions of one definition: overloads, or a declaration in a header and
/// its implementation. Otherwise `None`.
fn only(targets: impl IntoIterator<Item = Target>) -> Option<Meaning> {
    let targets: Vec<_> = targets.into_iter().collect();
    let is_same = |a: &Target, b: &Target| {
        let (own, other) = (&a.document.path, &b.document.path);
        let is_c = matches!(Language::of(own.as_str()), Some(Language::C | Language::Cpp));
        a.definition.owner == b.definition.owner
            && (own == other || is_c && module_name(own) == module_name(other))
    };
    if targets.iter().all(|it| is_same(it, &targets[0])) { Meaning::of(targets) } else { None }
}

impl Search<'_> {
    /// Guesses which method `x.name()` calls if the type of `x` is unknown. It tries the type that `x` is named after,
    /// then the only type with such a method that the file mentions, then the only method with that name. For a common
    /// name such as `get`, only the first is tried.
    pub(super) async fn infer_member(
        &mut self,
        from: &Arc<Document>,
        chain: &Chain,
    ) -> Option<Meaning> {
        let (name, receiver) = (chain.name(), folded(chain.receiver()?));
        let takes_functions =
            sees_everything(from) || Scoping::of(from.path.as_str()).has_loose_members;
        let is_member = |it: &Definition| {
            it.kind == Kind::Function && (it.owner.is_some() || takes_functions && !it.is_local)
        };
        let mut candidates = self.candidates(from, "", name, chain.receiver(), is_member).await;
        let affinity = self.affinity(from);
        let owner = |it: &Target| {
            folded(it.definition.owner.as_deref().unwrap_or(module_name(&it.document.path)))
        };
        if is_common(name) {
            // A file that never names the receiver cannot define its type, and need not be parsed.
            candidates.documents.retain(|it| {
                folded(module_name(&it.path)) == receiver || self.affinity(it).names(&receiver)
            });
        }
        let all = candidates.targets(|_| true);
        let of_receiver = only(all.iter().filter(|it| owner(it) == receiver).cloned());
        if of_receiver.is_some() || is_common(name) {
            return of_receiver;
        }
        let resembles = |it: &&Target| receiver.len() > 2 && owner(it).ends_with(&receiver);
        let is_named = |it: &&Target| it.document.path == from.path || affinity.names(&owner(it));
        only(all.iter().filter(resembles).cloned())
            .or_else(|| only(all.iter().filter(is_named).cloned()))
            .or_else(|| candidates.only_in(|_| candidates.is_complete))
    }

    /// Guesses the definition of a name that the file neither defines nor imports, if its language has global names.
    pub(super) async fn infer_global(
        &mut self,
        from: &Arc<Document>,
        name: &str,
    ) -> Option<Meaning> {
        let is_ambient = |path: &RepoPath| path.as_str().ends_with(".d.ts");
        if is_common(name) {
            None
        } else if sees_everything(from) {
            let candidates = self.candidates(from, "", name, None, is_top_level).await;
            let affinity = self.affinity(from);
            (candidates.only_in(|_| candidates.is_complete))
                .or_else(|| candidates.only_in(|path| affinity.names(module_name(path))))
                .or_else(|| candidates.only_in(|path| path.folder() == from.path.folder()))
        } else if Language::of(from.path.as_str()) == Some(Language::Php) {
            // Functions are global, and one namespace may span folders.
            self.only_definition(from, "", name).await
        } else if self.defining(from, "", name).take(MAX_FILES).any(|(path, _)| is_ambient(path)) {
            self.candidates(from, "", name, None, |it| it.owner.is_none()).await.only_in(is_ambient)
        } else {
            None
        }
    }

    /// The top-level definition of `name` in the files whose paths start with `prefix`, if it is unambiguous. Test
    /// files count only if `from` is a test.
    pub(super) async fn only_definition(
        &mut self,
        from: &Arc<Document>,
        prefix: &str,
        name: &str,
    ) -> Option<Meaning> {
        let candidates = self.candidates(from, prefix, name, None, is_top_level).await;
        candidates.only_in(|path| candidates.is_complete || module_name(path) == name)
    }

    /// Finds the repository's only definition of a name that comes from outside the file's current code, such as from a
    /// finding's text. `None` if the name is common or ambiguous.
    pub(super) async fn infer_anywhere(
        &mut self,
        from: &Arc<Document>,
        chain: &Chain,
    ) -> Option<Meaning> {
        if is_common(chain.name()) {
            return None;
        }
        let candidates =
            self.candidates(from, "", chain.name(), chain.receiver(), |it| !it.is_local).await;
        candidates.only_in(|_| candidates.is_complete)
    }

    /// Opens the files whose paths start with `prefix` and that are most likely to define `name`, which the file `from`
    /// uses. `receiver` is the `x` of `x.name`, if any.
    async fn candidates<'n, F: Fn(&Definition) -> bool>(
        &mut self,
        from: &Arc<Document>,
        prefix: &str,
        name: &'n str,
        receiver: Option<&str>,
        is_wanted: F,
    ) -> Candidates<'n, F> {
        let affinity = self.affinity(from);
        let is_test = Role::of(&from.path) == Role::Test;
        let mut files = self.defining_files(&from.path, name);
        for paths in [&mut files.plain, &mut files.possible] {
            paths.retain(|it| {
                it.as_str().starts_with(prefix) && (is_test || Role::of(it) != Role::Test)
            });
            paths.sort_by_cached_key(|path| Reverse(affinity.to_file(path, name, receiver)));
        }
        let likely = if files.plain.is_empty() { &files.possible } else { &files.plain };
        let (is_complete, mut documents) = (likely.len() < MAX_FILES, Vec::new());
        for path in files.all().take(MAX_FILES) {
            documents.extend(self.open(path).await);
        }
        Candidates { documents, name, is_wanted, is_complete }
    }
}
