//! Finds a member of a type, in the type itself or in its bases.

use std::collections::VecDeque;
use std::sync::Arc;

use nitless_core::Language;
use nitless_syntax::{Definition, Kind, Origin, Scoping};

use super::Search;
use super::resolve::{Meaning, Target};
use crate::context::Document;

/// The most other files that are parsed to find a type's member, in a language where a type's methods may be in several
/// files.
const MAX_FILES: usize = 4;

/// A type or an object that has methods or fields, with one file that defines it or adds members to it.
#[derive(Clone)]
pub(super) struct Owner {
    pub(super) document: Arc<Document>,
    pub(super) name: String,
}

impl Owner {
    /// The types whose definitions or methods contain `line`, from the innermost outwards.
    pub(super) fn around(document: &Arc<Document>, line: u32) -> impl Iterator<Item = Self> {
        let names = document.outline().around(line).filter_map(|it| match it.kind {
            Kind::Type | Kind::Scope => Some(&it.name),
            Kind::Function | Kind::Value => it.owner.as_ref(),
        });
        let mut names: Vec<_> = names.cloned().collect();
        names.dedup();
        names.into_iter().map(|name| Self { document: Arc::clone(document), name })
    }

    fn is_defined_in(&self, document: &Document) -> bool {
        document.outline().named(&self.name).any(|it| it.kind == Kind::Type)
    }

    /// Finds this type's field `name`. A declaration with a type is preferred to an assignment, as it tells more.
    fn field(&self, name: &str) -> Option<Meaning> {
        let outline = self.document.outline();
        let lines = &outline.named(&self.name).next()?.lines;
        let all = outline.variables.get(name)?;
        let inside = all[all.partition_point(|it| it.line < *lines.start())..].iter();
        let inside = inside.take_while(|it| it.line <= *lines.end());
        // A parameter of a constructor can declare a field too.
        let field =
            inside.min_by_key(|it| (matches!(it.origin, Origin::Value(_)), it.scope.is_some()))?;
        Some(Meaning::Variable(Arc::clone(&self.document), field.clone()))
    }
}

impl Search<'_> {
    /// Finds the method or field `name` in the first of the types `owners` that has it, or else in their base types.
    /// Returns [`Meaning::Unknown`] if none has it.
    pub(super) async fn member(&mut self, owners: Vec<Owner>, name: &str) -> Meaning {
        let mut waiting = VecDeque::from(owners);
        while let Some(owner) = waiting.pop_front() {
            if let Some(meaning) = self.own_member(&owner, name).await {
                return meaning;
            }
            waiting.extend(self.bases(&owner).await);
        }
        Meaning::Unknown
    }

    async fn own_member(&mut self, owner: &Owner, name: &str) -> Option<Meaning> {
        let is_member = |it: &Definition| it.owner.as_ref() == Some(&owner.name);
        let from = &owner.document.path;
        if let Some(own) = Meaning::of(Target::all(&owner.document, name, is_member)) {
            return Some(own);
        }
        if Scoping::of(from.as_str()).has_open_types {
            let is_go = Language::of(from.as_str()) == Some(Language::Go);
            let paths = self.defining_files(from, name).all();
            let paths: Vec<_> = paths.filter(|it| !is_go || it.folder() == from.folder()).collect();
            for path in paths.into_iter().take(MAX_FILES) {
                let Some(other) = self.open(path).await else { continue };
                // A file that defines a type of the same name has the members of another type.
                if other.unredacted().contains(&owner.name)
                    && !(owner.is_defined_in(&other) && owner.is_defined_in(&owner.document))
                    && let Some(meaning) = Meaning::of(Target::all(&other, name, is_member))
                {
                    return Some(meaning);
                }
            }
        }
        owner.field(name)
    }

    /// The repository's types that a type extends, implements or embeds.
    pub(super) async fn bases(&mut self, owner: &Owner) -> Vec<Owner> {
        let mut bases = Vec::new();
        for definition in owner.document.outline().with_scopes(&owner.name) {
            bases.extend(self.bases_of(&owner.document, definition).await);
        }
        let owner = |it: Target| Owner { document: it.document, name: it.definition.name };
        bases.into_iter().map(owner).collect()
    }

    /// Finds the definitions of the types that `definition` directly extends, implements or embeds.
    pub(super) async fn bases_of(
        &mut self,
        document: &Arc<Document>,
        definition: &Definition,
    ) -> Vec<Target> {
        let mut bases = Vec::new();
        for base in &definition.bases {
            // A base is named outside its type, so it is looked up from no line.
            if let Meaning::Defined(targets) = self.follow(document, 0, base).await {
                bases.extend(targets.into_iter().find(|it| it.definition.kind == Kind::Type));
            }
        }
        bases
    }
}
