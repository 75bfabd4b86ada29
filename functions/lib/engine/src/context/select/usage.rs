//! Finds the names that some lines of the diff use, and the definitions that they change.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use nitless_core::{ChangeKind, Family, Language, Line, Place, RepoPath, Side};
use nitless_syntax::{
    Chain, Definition, Imported, Kind, Mention, is_comment, is_import, is_keyword, mentions,
    module_name,
};

use super::imports;
use crate::context::{Codebase, Document};
use crate::report::Finding;
use crate::scope::{Piece, Scope, ScopedFile};

/// The code under review, for which related code from outside the diff is selected.
pub(crate) enum Focus<'f> {
    /// The code under review is the changed lines in these parts of the diff.
    Change(&'f [Piece]),
    /// The findings that are being checked, and every line of the parts of the diff that contain them.
    Claims(&'f [Piece], &'f [Finding]),
}

impl Focus<'_> {
    pub(super) fn findings(&self) -> &[Finding] {
        if let Self::Claims(_, findings) = self { findings } else { &[] }
    }
}

/// The names that the code under review uses and changes in one file.
pub(super) struct SymbolUsage {
    pub(super) path: RepoPath,
    /// The file after the change. `None` if it was deleted or cannot be opened.
    pub(super) document: Option<Arc<Document>>,
    /// The ranges of lines under review, by their new numbers. A deletion counts as the line above it.
    pub(super) runs: Vec<RangeInclusive<u32>>,
    /// The identifiers used in or near the file's code under review, each once for every function or type that uses it.
    pub(super) uses: Vec<Use>,
    /// The changed definitions, by name. Code that uses them may be affected.
    pub(super) changed_definitions: BTreeMap<String, DefinitionChange>,
    /// The names that the file imported before the change, and now neither imports nor defines.
    pub(super) dropped_imports: BTreeSet<String>,
    pub(super) is_deleted: bool,
}

/// One use of an identifier in or near the code under review.
pub(super) struct Use {
    pub(super) chain: Chain,
    /// The line of the use. A deleted line counts as the line above it.
    pub(super) line: u32,
    /// The first line of the signature of the definition that contains the use, or 0 if there is none. For a use on a
    /// deleted line or in a finding's text, it equals `line`.
    enclosing: u32,
    pub(super) kind: UseKind,
    pub(super) is_call: bool,
    /// Whether the use is in the file as it is after the change, and not on a deleted line or in a finding's text.
    pub(super) is_present: bool,
}

impl Use {
    /// Whether the identifier is only a keyword of the language of the file at `path`. A keyword that is called, such
    /// as `get` in TypeScript, may be a function's name too.
    fn is_keyword_in(&self, path: &RepoPath) -> bool {
        self.kind.is_bare
            && self.chain.receiver().is_none()
            && Language::of(path.as_str()).is_some_and(|it| is_keyword(it, self.chain.name()))
    }
}

/// Where and how an identifier is used. The definition of a use that sorts first has priority for the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct UseKind {
    pub(super) place: UsePlace,
    /// Whether the name may be a variable or a field, because it is neither called nor capitalised.
    pub(super) is_bare: bool,
}

/// The kind of line on which an identifier is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum UsePlace {
    /// The identifier is used on a line under review.
    Changed,
    /// The identifier is used in code that the change only moves, and that the diff leaves out.
    Moved,
    /// The identifier is used on an unchanged line near the lines under review, or in an import.
    Nearby,
}

impl UsePlace {
    fn nearby_if(is_nearby: bool) -> Self {
        if is_nearby { Self::Nearby } else { Self::Changed }
    }
}

#[derive(Default)]
pub(super) struct DefinitionChange {
    /// Whether code that uses the definition may have to change too, because it was deleted, or a line of its signature
    /// or value has changed.
    pub(super) is_breaking: bool,
    pub(super) owner: Option<String>,
}

impl SymbolUsage {
    pub(super) async fn all(
        codebase: &Codebase<'_>,
        scope: &Scope,
        focus: &Focus<'_>,
    ) -> Vec<Self> {
        let (Focus::Change(pieces) | Focus::Claims(pieces, _)) = focus;
        let mut by_file = BTreeMap::<&RepoPath, (Option<&ScopedFile>, Vec<&[Line]>)>::new();
        for piece in *pieces {
            let file = &scope.files[piece.file];
            let (_, lines) = by_file.entry(&file.change.path).or_insert((Some(file), Vec::new()));
            lines.push(piece.lines(scope));
        }
        for finding in focus.findings().iter().filter(|finding| finding.grounded) {
            by_file.entry(&finding.path).or_default();
        }
        by_file.retain(|path, _| {
            Family::of(path.as_str()).is_some() || Language::of(path.as_str()).is_some()
        });

        let mut documents = Vec::new();
        for (path, (file, _)) in &by_file {
            documents.push(match file.map(|file| file.change.kind) {
                Some(ChangeKind::Deleted) => None,
                _ => codebase.document(path).await.ok(),
            });
        }
        Document::parse_all(documents.iter().flatten().map(AsRef::as_ref));

        let mut usages = Vec::new();
        for ((path, (file, pieces)), document) in by_file.into_iter().zip(documents) {
            let (runs, uses, changed_definitions) = Default::default();
            let dropped_imports = match (&document, file) {
                (Some(document), Some(file)) => imports::dropped(document, &file.change),
                _ => BTreeSet::new(),
            };
            let mut usage = Self {
                path: path.clone(),
                document,
                runs,
                uses,
                changed_definitions,
                dropped_imports,
                is_deleted: file.is_some_and(|it| it.change.kind == ChangeKind::Deleted),
            };
            for lines in pieces {
                usage.add_lines(lines, matches!(focus, Focus::Claims(..)));
                usage.add_moved_lines(file.map_or(&[], |it| &it.moved_here), lines);
            }
            for finding in focus.findings().iter().filter(|finding| finding.path == *path) {
                usage.add_claim(finding);
            }
            usage.uses.retain(|it| !it.is_keyword_in(path));
            usage.drop_repeated_uses();
            usages.push(usage);
        }
        usages
    }

    /// The identifiers to look up in the repository: those that the code under review uses or changes, and those that
    /// may lead to their types.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let outline = self.document.as_deref().map(Document::outline);
        let leads = outline.into_iter().flat_map(|outline| {
            let origins = outline.variables.values().flatten().map(|it| it.origin.chain());
            let types = outline.definitions.iter().flat_map(|it| it.bases.iter().chain(&it.result));
            let items = outline.imports.iter().filter_map(|it| match &it.imported {
                Imported::Item(item) => Some(item),
                _ => None,
            });
            origins.chain(types).flat_map(|chain| &chain.names).chain(items)
        });
        let used = self.uses.iter().flat_map(|it| &it.chain.names);
        let changed = self.changed_definitions.iter();
        let changed = changed.flat_map(|(name, change)| change.owner.iter().chain([name]));
        let names = used.chain(changed).chain(leads).map(String::as_str);
        names.chain(self.deleted_module_word())
    }

    /// If the change deletes this file, the last word of its module name, which every import of it contains.
    pub(super) fn deleted_module_word(&self) -> Option<&str> {
        let last = mentions(module_name(&self.path)).last();
        last.filter(|_| self.is_deleted).map(|word| word.name)
    }

    /// Of the uses of one dotted name within one function or type, keeps only the one with the highest priority.
    fn drop_repeated_uses(&mut self) {
        self.uses
            .sort_by(|a, b| (a.enclosing, &a.chain, a.kind).cmp(&(b.enclosing, &b.chain, b.kind)));
        self.uses.dedup_by(|a, b| (a.enclosing, &a.chain) == (b.enclosing, &b.chain));
    }

    fn add_lines(&mut self, lines: &[Line], is_all_in_focus: bool) {
        let first = lines.iter().find_map(|line| line.place.on(Side::New));
        let mut above = first.unwrap_or(1).saturating_sub(1);
        let mut numbers = BTreeSet::new();
        for Line { place, text } in lines {
            let is_nearby = !place.is_changed() && !is_all_in_focus;
            if let Some(number) = place.on(Side::New) {
                above = number;
                self.note_line(number, UsePlace::nearby_if(is_nearby || is_import(text)));
            } else if !is_comment(text) {
                mentions(text).for_each(|mention| self.note_deleted(mention, text, above));
            }
            if !is_nearby && text.contains(char::is_alphanumeric) {
                numbers.insert(above.max(1));
            }
        }
        let places: HashSet<_> = lines.iter().map(|line| line.place).collect();
        let is_added = |number| places.contains(&Place::Added(number));
        let deleted = lines.iter().filter(|line| line.place.on(Side::New).is_none());
        let deleted = deleted.flat_map(|line| mentions(&line.text));
        let rewritten: HashSet<_> =
            deleted.filter(|it| it.likelihood().is_some()).map(|it| it.name).collect();
        let is_new = |it: &Definition| {
            is_added(*it.signature.start())
                && is_added(*it.lines.end())
                && !rewritten.contains(&*it.name)
        };
        self.note_runs(numbers, is_new);
    }

    /// Records the identifiers in the moved code that ends just above `lines`, because a name may mean something else
    /// after a move. `moved` has the line ranges of the moved code, which the diff leaves out.
    fn add_moved_lines(&mut self, moved: &[Range<u32>], lines: &[Line]) {
        let Some(Place::Added(first)) = lines.first().map(|line| line.place) else { return };
        if let Ok(at) = moved.binary_search_by_key(&first, |range| range.end) {
            moved[at].clone().for_each(|number| self.note_line(number, UsePlace::Moved));
        }
    }

    fn add_claim(&mut self, finding: &Finding) {
        if finding.grounded && finding.side == Side::New {
            let lines = finding.start_line..=finding.line;
            lines.clone().for_each(|number| self.note_line(number, UsePlace::Changed));
            self.note_runs(lines.collect(), |_| false);
        }
        let code = [&finding.title, &finding.body].map(|text| text.split('`').skip(1).step_by(2));
        for mention in code.into_iter().flatten().flat_map(mentions) {
            self.note_absent(
                mention,
                finding.line,
                UseKind { place: UsePlace::Changed, is_bare: false },
            );
        }
    }

    fn note_line(&mut self, number: u32, place: UsePlace) {
        let Some(document) = self.document.clone() else { return };
        let enclosing = document.outline().around(number).next();
        let defined_here =
            enclosing.filter(|it| *it.signature.start() == number && it.kind != Kind::Scope);
        for mention in document.mentions(number) {
            if defined_here.is_none_or(|it| it.name != mention.name) {
                self.uses.push(Use {
                    chain: document.chain(number, mention),
                    line: number,
                    enclosing: enclosing.map_or(0, |it| *it.signature.start()),
                    kind: UseKind { place, is_bare: self.is_bare(mention) },
                    is_call: self.is_call(mention),
                    is_present: true,
                });
            }
        }
    }

    fn note_deleted(&mut self, mention: Mention<'_>, line: &str, above: u32) {
        if mention.is_definition() {
            self.changed_definitions.entry(mention.name.to_owned()).or_default().is_breaking = true;
        } else {
            let kind = UseKind {
                place: UsePlace::nearby_if(is_import(line)),
                is_bare: self.is_bare(mention),
            };
            self.note_absent(mention, above, kind);
        }
    }

    /// Records a use of an identifier on a deleted line or in a finding's text, as if it were on `line` of the file.
    fn note_absent(&mut self, mention: Mention<'_>, line: u32, kind: UseKind) {
        let (chain, is_call) = (mention.chain(), self.is_call(mention));
        self.uses.push(Use { chain, line, enclosing: line, kind, is_call, is_present: false });
    }

    /// Whether this occurrence of an identifier is a function call. In Ruby, every `a.b` is one.
    pub(super) fn is_call(&self, mention: Mention<'_>) -> bool {
        let is_ruby = Language::of(self.path.as_str()) == Some(Language::Ruby);
        mention.is_call() || is_ruby && mention.qualifier().is_some()
    }

    fn is_bare(&self, mention: Mention<'_>) -> bool {
        !self.is_call(mention) && !mention.is_capitalised()
    }

    /// Stores the `numbers` of the lines under review as ranges in `runs`, and records the definitions that those lines
    /// change. One for which `is_new` is true is left out, because only code in the diff can use it.
    fn note_runs(&mut self, numbers: BTreeSet<u32>, is_new: impl Fn(&Definition) -> bool) {
        let Some(document) = self.document.clone() else { return };
        let mut last_enclosing = None;
        for number in numbers {
            let enclosing = document.outline().around(number).next();
            match self.runs.last_mut() {
                Some(run) if last_enclosing == Some(enclosing) && run.end() + 1 == number => {
                    *run = *run.start()..=number;
                }
                _ => self.runs.push(number..=number),
            }
            let is_first = last_enclosing.replace(enclosing) != Some(enclosing);
            let Some(enclosing) = enclosing.filter(|it| it.kind != Kind::Scope) else { continue };
            if is_first {
                enclosing.signature.clone().for_each(|line| self.note_line(line, UsePlace::Nearby));
            }
            let is_comment_above = number < *enclosing.signature.start()
                && is_comment(document.unredacted_line(number));
            if !is_comment_above
                && (self.changed_definitions.contains_key(&enclosing.name) || !is_new(enclosing))
            {
                let change = self.changed_definitions.entry(enclosing.name.clone()).or_default();
                change.is_breaking |=
                    enclosing.kind == Kind::Value || enclosing.signature.contains(&number);
                change.owner.clone_from(&enclosing.owner);
            }
        }
    }
}
