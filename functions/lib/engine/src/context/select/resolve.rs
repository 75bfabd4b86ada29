//! Works out what a chain of names means, as a compiler would with less knowledge.
//!
//! The first name is looked up in its scope, which is done here. Each further name is an export of a
//! module ([`super::exports`]) or a member of a type ([`super::members`]). Where the type is unknown,
//! [`super::inference`] answers only if a single definition fits.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use nitless_core::Language;
use nitless_syntax::{Chain, Definition, Imported, Kind, Origin, Scoping, Variable, Visibility};

use super::Search;
use super::members::Owner;
use super::modules::ModulePath;
use crate::context::Document;

/// How many lookups one dotted name such as `a.b.c` may take. The limit also ends cycles of imports and of variables.
const MAX_STEPS: usize = 40;
/// The words by which code refers to its own object or type, as in `self.x`.
const SELVES: [&str; 5] = ["self", "Self", "this", "static", "cls"];
/// The keywords by which a method refers to the base types of its own type.
const PARENTS: [&str; 3] = ["super", "parent", "base"];

#[derive(Clone)]
pub(super) struct Target {
    pub(super) document: Arc<Document>,
    pub(super) definition: Definition,
}

/// What a name, or a dotted name such as `a.b.c`, refers to.
#[derive(Clone)]
pub(super) enum Meaning {
    /// The name refers to these definitions: one, and any overloads of it. The list is never empty.
    Defined(Vec<Target>),
    Module(Vec<ModulePath>),
    Variable(Arc<Document>, Variable),
    /// The name is a value of one of these types. Its members are looked up in the first type that has them.
    Instance(Vec<Owner>),
    /// The name is taken to be defined outside the repository, for example because its import matches no file.
    Library,
    Unknown,
}

impl Target {
    /// Whether two targets are the same definition.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.document.path == other.document.path && self.definition.lines == other.definition.lines
    }

    /// The definitions of `name` in a file that `is_wanted` accepts, up to a limit on overloads.
    pub(super) fn all(
        document: &Arc<Document>,
        name: &str,
        is_wanted: impl Fn(&Definition) -> bool,
    ) -> Vec<Self> {
        const MAX_OVERLOADS: usize = 8;
        let wanted = document.outline().named(name).filter(|it| is_wanted(it)).take(MAX_OVERLOADS);
        wanted.map(|it| Self { document: Arc::clone(document), definition: it.clone() }).collect()
    }
}

impl Meaning {
    pub(super) fn of(targets: Vec<Target>) -> Option<Self> {
        (!targets.is_empty()).then_some(Self::Defined(targets))
    }
}

impl Search<'_> {
    /// What a name such as `a.b.c` on a line refers to. With `may_infer`, a method of an unknown type is guessed.
    pub(super) async fn resolve(
        &mut self,
        document: &Arc<Document>,
        line: u32,
        chain: &Chain,
        may_infer: bool,
    ) -> Meaning {
        self.reset_steps();
        let language = Language::of(document.path.as_str());
        if language == Some(Language::Hcl) {
            return self.resolve_hcl(document, chain).await;
        }
        let is_method = may_infer && chain.receiver().is_some();
        let meaning = self.follow(document, line, chain).await;
        // Kotlin imports an extension function by its name, whatever type it extends.
        if is_method
            && language == Some(Language::Kotlin)
            && matches!(meaning, Meaning::Unknown | Meaning::Library)
            && let Some(import) =
                document.outline().imports.iter().find(|it| it.name == chain.name())
        {
            return self.import(document, import).await;
        }
        match meaning {
            Meaning::Unknown if is_method => {
                self.infer_member(document, chain).await.unwrap_or(Meaning::Unknown)
            }
            meaning => meaning,
        }
    }

    /// Uses up one of the lookups allowed for the name that is being resolved. Returns whether any are still left.
    pub(super) fn step(&mut self) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0
    }

    /// Resets the limit on lookups, before another name is resolved.
    pub(super) fn reset_steps(&mut self) {
        self.steps_left = MAX_STEPS;
    }

    /// What a dotted name such as `a.b.c` on a line refers to. Its first part may be guessed, but unlike
    /// [`Self::resolve`], this never guesses a method of an unknown type.
    pub(super) fn follow<'a>(
        &'a mut self,
        document: &'a Arc<Document>,
        line: u32,
        chain: &'a Chain,
    ) -> BoxFuture<'a, Meaning> {
        async move {
            let Some((first, rest)) = chain.names.split_first() else { return Meaning::Unknown };
            if !self.step() {
                return Meaning::Unknown;
            }
            let mut meaning = self.start(document, line, first, chain).await;
            for (at, name) in rest.iter().enumerate() {
                meaning = match self.value_of(meaning).await {
                    Meaning::Module(places) => self.module_member(document, &places, name).await,
                    Meaning::Instance(owners) => self.member(owners, name).await,
                    // A library's method may return one of the repository's types, as a list does.
                    Meaning::Library if at + 1 == rest.len() || chain.is_path => Meaning::Library,
                    _ => Meaning::Unknown,
                };
            }
            meaning
        }
        .boxed()
    }

    /// What the first part of a dotted name refers to: the `a` of `a.b.c`.
    async fn start(
        &mut self,
        document: &Arc<Document>,
        line: u32,
        name: &str,
        chain: &Chain,
    ) -> Meaning {
        let is_capitalised = name.starts_with(char::is_uppercase);
        let is_module = chain.is_path && !is_capitalised;
        if is_module && matches!(name, "crate" | "super") {
            return Meaning::Module(self.locate(document, &[name.to_owned()]));
        }
        let variable = if is_module { None } else { local(document, line, name) };
        if let Some(owner) = Owner::around(document, line).next() {
            if SELVES.contains(&name) {
                return Meaning::Instance(vec![owner]);
            } else if PARENTS.contains(&name) && variable.is_none() {
                return Meaning::Instance(self.bases(&owner).await);
            }
        }
        if let Some(variable) = variable {
            // A closure with a name is both a variable and a definition.
            let closure =
                Target::all(document, name, |it| it.lines.contains(&variable.line) && it.is_local);
            let variable = || Meaning::Variable(Arc::clone(document), variable.clone());
            return Meaning::of(closure).unwrap_or_else(variable);
        }
        if let Some(meaning) = self.in_scope(document, line, name, is_module).await {
            return meaning;
        }
        if is_module {
            let places = self.locate(document, &[name.to_owned()]);
            let inner = self.locate(document, &["self".to_owned(), name.to_owned()]);
            let places: Vec<_> =
                inner.into_iter().filter(|it| self.exists(it)).chain(places).collect();
            return if places.is_empty() { Meaning::Library } else { Meaning::Module(places) };
        }
        let unknown = if is_capitalised { Meaning::Library } else { Meaning::Unknown };
        self.infer_global(document, name).await.unwrap_or(unknown)
    }

    /// What `name` refers to, if the file defines, inherits or imports it, or its package defines it. With `is_module`,
    /// the name is known to be a module, so only imports are searched.
    async fn in_scope(
        &mut self,
        document: &Arc<Document>,
        line: u32,
        name: &str,
        is_module: bool,
    ) -> Option<Meaning> {
        let (scoping, outline) = (Scoping::of(document.path.as_str()), document.outline());
        let is_visible = |it: &Definition| it.owner.is_none() || it.kind == Kind::Type;
        if !is_module && let Some(own) = Meaning::of(Target::all(document, name, is_visible)) {
            return Some(own);
        }
        if let Some(import) = outline.imports.iter().find(|it| it.name == name) {
            return Some(self.import(document, import).await);
        }
        if is_module || name.is_empty() {
            return None;
        }
        if scoping.has_implicit_self {
            let owners = Owner::around(document, line).collect();
            match self.member(owners, name).await {
                Meaning::Unknown => {}
                meaning => return Some(meaning),
            }
        }
        if scoping.visibility == Visibility::Folder
            && let Some(meaning) = self.in_package(document, document.path.folder(), name).await
        {
            return Some(meaning);
        }
        let has_wildcard = outline.imports.iter().any(|it| it.imported == Imported::Everything);
        if has_wildcard { self.through_wildcards(document, name).await } else { None }
    }

    /// Turns what the `a` of `a.b` refers to into the type or module in which `b` is looked up. A variable, a type or a
    /// function becomes a [`Meaning::Instance`] of its type or its result's type. A module stays as it is.
    fn value_of(&mut self, meaning: Meaning) -> BoxFuture<'_, Meaning> {
        async move {
            let (document, line, origin) = match meaning {
                Meaning::Variable(document, it) => (document, it.line, it.origin),
                Meaning::Defined(mut targets) => {
                    let Target { document, definition } = targets.swap_remove(0);
                    let Some(origin) = origin_of(&document, &definition) else {
                        if definition.kind == Kind::Function {
                            return Meaning::Unknown;
                        }
                        return Meaning::Instance(vec![Owner { document, name: definition.name }]);
                    };
                    (document, *definition.signature.start(), origin)
                }
                meaning => return meaning,
            };
            let names_type = matches!(origin, Origin::Type(_))
                || origin.chain().name().starts_with(char::is_uppercase);
            match self.follow(&document, line, origin.chain()).await {
                Meaning::Library if !names_type => Meaning::Unknown,
                meaning => self.value_of(meaning).await,
            }
        }
        .boxed()
    }
}

/// The latest declaration of the local variable `name` that is in scope at `line`.
fn local<'d>(document: &'d Document, line: u32, name: &str) -> Option<&'d Variable> {
    const MAX_DECLARATIONS: usize = 16;
    let all = document.outline().variables.get(name)?;
    let earlier = all[..all.partition_point(|it| it.line <= line)].iter().rev();
    earlier.take(MAX_DECLARATIONS).find(|it| {
        // In `let a = a.b()`, the second `a` is an earlier one.
        let is_declared = it.line < line || matches!(it.origin, Origin::Type(_));
        is_declared && it.scope.as_ref().is_some_and(|scope| scope.contains(&line))
    })
}

/// Where to find the type of a function's result or of a value: its declared type, or the expression assigned to it.
/// `None` if it has neither, and for other definitions, such as types.
fn origin_of(document: &Document, definition: &Definition) -> Option<Origin> {
    match definition.kind {
        Kind::Function => definition.result.clone().map(Origin::Type),
        Kind::Value => {
            let all = document.outline().variables.get(&definition.name)?;
            let own = all.iter().find(|it| definition.lines.contains(&it.line))?;
            (!own.origin.chain().name().is_empty()).then(|| own.origin.clone())
        }
        Kind::Type | Kind::Scope => None,
    }
}
