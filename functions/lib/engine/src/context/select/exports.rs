//! Follows an import to the definition that it brings in, through re-exports.

use std::cmp::Reverse;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use nitless_core::{Family, Language, RepoPath, Role};
use nitless_syntax::{Definition, Import, Imported, Likelihood, Scoping, Visibility};

use super::Search;
use super::modules::{ModulePath, files_at, inside, starting_with};
use super::resolve::{Meaning, Target};
use crate::context::Document;

/// The most files of a package (a folder) that are parsed to find the definition of one name.
const MAX_FILES: usize = 6;

/// Whether a definition is at the top level of its file: not a member of a type, and not local to a function.
pub(super) fn is_top_level(definition: &Definition) -> bool {
    definition.owner.is_none() && !definition.is_local
}

impl<'s> Search<'s> {
    pub(super) fn locate(&self, from: &Document, module: &[String]) -> Vec<ModulePath> {
        self.context.modules.locate(self.files(), &from.path, module)
    }

    /// Whether the repository has a module, as a file or a folder, at a path without an extension.
    pub(super) fn exists(&self, place: &str) -> bool {
        ['.', '/']
            .iter()
            .any(|end| !starting_with(self.files(), &format!("{place}{end}")).is_empty())
    }

    /// What an imported name refers to.
    pub(super) fn import<'a>(
        &'a mut self,
        from: &'a Arc<Document>,
        import: &'a Import,
    ) -> BoxFuture<'a, Meaning> {
        async move {
            let places = self.locate(from, &import.module);
            let is_alias =
                import.module.first().is_some_and(|it| it.starts_with(['#', '~']) || it == "@");
            match &import.imported {
                // A module that is not found is a library's, unless its path starts with an alias such as `@/` or `~/`.
                Imported::Item(item) if places.is_empty() && is_alias => {
                    self.only_definition(from, "", item).await.unwrap_or(Meaning::Unknown)
                }
                _ if places.is_empty() => Meaning::Library,
                _ if !self.step() => Meaning::Unknown,
                Imported::Item(item) => self.module_member(from, &places, item).await,
                Imported::Default => {
                    // A default export is nearly always imported under its own name or its file's.
                    let file = places[0].rsplit('/').next().unwrap_or_default();
                    for name in [&import.name, file] {
                        if let Some(meaning) = self.export(from, &places, name).await {
                            return meaning;
                        }
                    }
                    Meaning::Module(places)
                }
                Imported::Module | Imported::Everything => Meaning::Module(places),
            }
        }
        .boxed()
    }

    /// What `name` refers to in a module that is known to have it. `places` are the module's possible paths.
    pub(super) async fn module_member(
        &mut self,
        from: &Arc<Document>,
        places: &[ModulePath],
        name: &str,
    ) -> Meaning {
        if let Some(meaning) = self.export(from, places, name).await {
            return meaning;
        }
        let inner = places.iter().map(|place| inside(place, name));
        let inner: Vec<_> = inner.filter(|place| self.exists(place)).collect();
        if !inner.is_empty() {
            return Meaning::Module(inner);
        }
        // A module may stand for the class or the object that it holds.
        for document in self.open_modules(from, places).await {
            if let Some(member) = Meaning::of(Target::all(&document, name, |it| !it.is_local)) {
                return member;
            }
        }
        // Macros and build rules can export a name from where no import leads.
        for folder in [&places[0], ""] {
            if let Some(meaning) = self.only_definition(from, folder, name).await {
                return meaning;
            }
        }
        Meaning::Unknown
    }

    /// What a module defines or re-exports under `name`, if anything. `places` are the module's possible paths.
    fn export<'a>(
        &'a mut self,
        from: &'a Arc<Document>,
        places: &'a [ModulePath],
        name: &'a str,
    ) -> BoxFuture<'a, Option<Meaning>> {
        async move {
            if Scoping::of(from.path.as_str()).visibility == Visibility::Folder {
                for place in places {
                    if let Some(meaning) = self.in_package(from, place, name).await {
                        return Some(meaning);
                    }
                }
            }
            for document in self.open_modules(from, places).await {
                if let Some(own) = Meaning::of(Target::all(&document, name, is_top_level)) {
                    return Some(own);
                }
                if let Some(import) = document.outline().imports.iter().find(|it| it.name == name) {
                    return Some(self.import(&document, import).await);
                }
                if let Some(meaning) = self.through_wildcards(&document, name).await {
                    return Some(meaning);
                }
            }
            None
        }
        .boxed()
    }

    /// What a name that a file gets from a wildcard import refers to.
    pub(super) async fn through_wildcards(
        &mut self,
        from: &Arc<Document>,
        name: &str,
    ) -> Option<Meaning> {
        let imports = from.outline().imports.iter();
        let mut modules = Vec::new();
        for import in imports.filter(|it| it.imported == Imported::Everything) {
            let mut places = self.locate(from, &import.module);
            // A parent module also passes on what it imports.
            if import.module != ["super"] {
                places.retain(|place| self.defining(from, place, name).next().is_some());
            }
            modules.extend((!places.is_empty()).then_some(places));
        }
        // A definition comes first, since another of the modules may import a namesake for its own use.
        for document in self.open_modules(from, &modules.concat()).await {
            if let Some(own) = Meaning::of(Target::all(&document, name, is_top_level)) {
                return Some(own);
            }
        }
        for places in modules {
            if self.step()
                && let Some(meaning) = self.export(from, &places, name).await
            {
                return Some(meaning);
            }
        }
        None
    }

    /// Finds the top-level definition of `name` in a package, which is the files directly in `folder`.
    pub(super) async fn in_package(
        &mut self,
        from: &Document,
        folder: &str,
        name: &str,
    ) -> Option<Meaning> {
        let hits = self.defining(from, &inside(folder, ""), name);
        let mut hits: Vec<_> = hits.filter(|(path, _)| path.folder() == folder).collect();
        hits.sort_by_cached_key(|(path, likelihood)| (Reverse(*likelihood), Role::of(path)));
        let mut paths = files_at(self.files(), &inside(folder, name));
        paths.retain(|path| path.folder() == folder);
        paths.extend(hits.into_iter().map(|(path, _)| path));
        for path in paths.into_iter().take(MAX_FILES) {
            let Some(document) = self.open(path).await else { continue };
            if let Some(meaning) = Meaning::of(Target::all(&document, name, is_top_level)) {
                return Some(meaning);
            }
        }
        None
    }

    /// The files that may define `name`, each with how likely that is. It lists only files in the same family of
    /// languages as `from` whose paths start with `prefix`.
    pub(super) fn defining<'a>(
        &'a self,
        from: &'a Document,
        prefix: &str,
        name: &str,
    ) -> impl Iterator<Item = (&'s RepoPath, Likelihood)> + use<'a, 's> {
        let (files, range) = (self.files(), starting_with(self.files(), prefix));
        let hits = self.found.get(name).map_or(&[][..], |hits| &hits.definitions);
        let at = |file| hits.partition_point(|(hit, _)| (*hit as usize) < file);
        let hits = hits[at(range.start)..at(range.end)].iter();
        let hits = hits.map(|(file, likelihood)| (&files[*file as usize], *likelihood));
        hits.filter(|(path, _)| Family::of(path.as_str()) == Family::of(from.path.as_str()))
    }

    /// Opens the source files of the modules at `places`. Go files are skipped, because Go imports only folders.
    async fn open_modules(&mut self, from: &Document, places: &[ModulePath]) -> Vec<Arc<Document>> {
        let (files, mut documents) = (self.files(), Vec::new());
        for path in places.iter().flat_map(|place| files_at(files, place)).collect::<Vec<_>>() {
            if Family::of(path.as_str()) == Family::of(from.path.as_str())
                && Language::of(path.as_str()) != Some(Language::Go)
            {
                documents.extend(self.open(path).await);
            }
        }
        documents
    }
}
