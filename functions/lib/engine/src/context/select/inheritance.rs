//! Finds what a changed type inherits, and what implements a changed method in another type.

use std::sync::Arc;

use nitless_syntax::{Definition, Kind, module_name};

use super::Search;
use super::affinity::folded;
use super::excerpts::{Excerpt, Rank, length};
use super::members::Owner;
use super::resolve::{Meaning, Target};
use super::usage::SymbolUsage;
use crate::context::Document;

/// A base type's method that the change overrides is shown whole in a prompt up to this many lines.
const MAX_OVERRIDDEN_LINES: u32 = 40;
/// The most files that are searched for implementations of one changed method.
const MAX_FILES: usize = 8;
/// The most implementations of one changed method that a prompt shows.
const MAX_IMPLEMENTATIONS: usize = 4;
/// The words that turn the name of a type into the name of its test double.
const DOUBLES: [&str; 3] = ["mock", "fake", "stub"];

impl Search<'_> {
    /// Adds the base types of the changed types, and the methods that the change overrides, to the prompt's candidates.
    pub(super) async fn find_bases(&mut self, usage: &SymbolUsage) {
        let Some(document) = &usage.document else { return };
        let outline = document.outline();
        let all_enclosing = usage.runs.iter().flat_map(|run| outline.around(*run.start()));
        let mut all_enclosing: Vec<_> = all_enclosing.collect();
        all_enclosing.sort_by_key(|it| *it.signature.start());
        all_enclosing.dedup_by_key(|it| *it.signature.start());
        for enclosing in all_enclosing {
            self.reset_steps();
            for base in self.bases_of(document, enclosing).await {
                self.offer(Rank::Base, Excerpt::of(&base.document, base.definition.signature));
            }
            for Target { document, definition } in self.overridden(document, enclosing).await {
                self.offer(Rank::Base, Excerpt::of(&document, definition.signature.clone()));
                if length(&definition) <= MAX_OVERRIDDEN_LINES {
                    self.offer(Rank::ShortBody, Excerpt::of(&document, definition.lines));
                }
            }
        }
    }

    /// The method of a base type that `method` overrides or implements, with its overloads. Empty if none is found.
    pub(super) async fn overridden(
        &mut self,
        document: &Arc<Document>,
        method: &Definition,
    ) -> Vec<Target> {
        let (Kind::Function, Some(owner)) = (method.kind, &method.owner) else { return Vec::new() };
        self.reset_steps();
        let bases =
            self.bases(&Owner { document: Arc::clone(document), name: owner.clone() }).await;
        match self.member(bases, &method.name).await {
            Meaning::Defined(targets) => targets,
            _ => Vec::new(),
        }
    }

    /// Adds the subtypes' and mocks' versions of each method with a changed signature to the prompt's candidates.
    pub(super) async fn find_implementations(&mut self, usage: &SymbolUsage) {
        for (name, change) in usage.changed_definitions.iter().filter(|(_, it)| it.is_breaking) {
            let mut implementations = Vec::new();
            for path in self.defining_files(&usage.path, name).all().take(MAX_FILES) {
                // Jest and Vitest put such a file in place of the module that has its name.
                let is_module_mock = path.folder().ends_with("__mocks__")
                    && module_name(path) == module_name(&usage.path);
                if !is_module_mock && change.owner.is_none() {
                    continue;
                }
                let Some(document) = self.open(path).await else { continue };
                if is_module_mock {
                    implementations.extend(Target::all(&document, name, |_| true));
                } else if let Some(owner) = &change.owner
                    && document.unredacted().contains(owner)
                {
                    let is_subtype = |own: &str| is_subtype_or_double(&document, own, owner);
                    let implements = |it: &Definition| it.owner.as_deref().is_some_and(is_subtype);
                    implementations.extend(Target::all(&document, name, implements));
                }
            }
            for it in implementations.into_iter().take(MAX_IMPLEMENTATIONS) {
                self.offer(Rank::BrokenCaller, Excerpt::of(&it.document, it.definition.signature));
            }
        }
    }
}

/// Whether the type `name` in `document` extends `base`, or is named like a mock of it, such as `FakeBase`.
fn is_subtype_or_double(document: &Document, name: &str, base: &str) -> bool {
    let mut bases = document.outline().with_scopes(name).flat_map(|it| &it.bases);
    let own = folded(name);
    let is_double = |word: &&str| own.contains(word) && own.replace(word, "") == folded(base);
    bases.any(|it| it.name() == base) || DOUBLES.iter().any(is_double)
}
