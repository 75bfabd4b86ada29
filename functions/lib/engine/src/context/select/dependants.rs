//! Finds the code that depends on the changed definitions: their callers and their tests.

use std::collections::HashMap;
use std::sync::Arc;

use nitless_core::{Language, RepoPath, Role};
use nitless_syntax::{Kind, Mention, folder_name, is_comment, is_import, module_name};

use super::Search;
use super::affinity::{folded, nearest_files};
use super::excerpts::{Excerpt, Rank, length};
use super::inference::is_common;
use super::resolve::{Meaning, Target};
use super::usage::{DefinitionChange, SymbolUsage};
use crate::context::Document;

/// The most files that are searched for uses of one changed definition.
const MAX_FILES: usize = 12;
/// The most uses of one changed definition that a prompt shows from one file.
pub(super) const MAX_USES_IN_FILE: usize = 2;
/// The most callers that a prompt shows of a definition that was deleted or has a new signature or value.
const MAX_BROKEN_CALLERS: usize = 6;
/// The most callers that a prompt shows of a definition in which only the body changed.
const MAX_CALLERS: usize = 3;
/// The most places in tests that a prompt shows where one changed definition is used.
const MAX_TEST_USES: usize = 2;
/// The most occurrences of a name in one file that are checked for whether they mean the changed definition.
const MAX_MENTIONS: usize = 8;
const CALL_MARGIN: u32 = 2;
/// A caller or test of up to this many lines is shown whole. Of a longer one, only the lines near the use are shown.
const MAX_WHOLE_LINES: u32 = 40;
const WIDE_MARGIN: u32 = 8;
const MAX_TESTS_NAMED: usize = 12;

/// The indices of the test files, by the [`folded`] name of what they test.
pub(super) fn tests_by_subject(files: &[RepoPath]) -> HashMap<String, Vec<usize>> {
    let mut tests = HashMap::<_, Vec<_>>::new();
    for (file, path) in files.iter().enumerate().filter(|(_, path)| Role::of(path) == Role::Test) {
        let name = path.file_name().rsplit_once('.').map_or("", |(stem, _)| stem).to_lowercase();
        let without_suffix =
            || ["tests", "test", "spec"].iter().find_map(|it| name.strip_suffix(it));
        let bare = name.strip_prefix("test_").or_else(without_suffix);
        let bare = bare.or_else(|| name.strip_prefix("test")).unwrap_or(&name);
        // In `pay/tests.rs` it is the folder that names the subject.
        let subject = folded(if bare.is_empty() { folder_name(path) } else { bare });
        tests.entry(subject).or_default().push(file);
    }
    tests
}

/// The first use of `name` on each line of a file, with the line number. Comments, strings, imports and all lines
/// inside a definition of that name are left out.
pub(super) fn mentions_of<'d>(document: &'d Document, name: &str) -> Vec<(u32, Mention<'d>)> {
    let lines = (1..).zip(document.unredacted().lines());
    let lines = lines.filter(|(_, it)| it.contains(name) && !is_comment(it) && !is_import(it));
    let is_use = |line: &u32| {
        let outline = document.outline();
        !outline.named(name).any(|it| it.lines.contains(line))
            && !outline.imports.iter().any(|it| it.lines.contains(line))
    };
    let mention = |line| Some((line, document.mentions(line).find(|it| it.name == name)?));
    lines.map(|(number, _)| number).filter(is_use).filter_map(mention).collect()
}

/// A changed function, type or value whose uses in the repository are searched for.
struct Subject<'t> {
    usage: &'t SymbolUsage,
    name: &'t str,
    owner: Option<&'t str>,
    /// The changed definition, and the methods of base types that it overrides. Empty if it was deleted.
    targets: Vec<Target>,
}

impl<'s> Search<'s> {
    /// The files that may use a changed definition, nearest first. A common method name such as `get` may be in
    /// hundreds of files. If it is in many, a file counts only if it is in the same folder or names a type that has the
    /// method.
    fn possible_users(
        &self,
        Subject { usage, name, owner, targets }: &Subject<'_>,
    ) -> Vec<&'s RepoPath> {
        let (mut users, files) = (self.found[*name].uses.clone(), self.files());
        if owner.is_some() && is_common(name) && users.len() > MAX_FILES {
            let types = targets.iter().filter_map(|it| it.definition.owner.as_deref());
            let types: Vec<_> = types.chain(*owner).filter_map(|it| self.found.get(it)).collect();
            users.retain(|file| {
                files[*file as usize].folder() == usage.path.folder()
                    || types.iter().any(|hits| hits.uses.binary_search(file).is_ok())
            });
        }
        nearest_files(&usage.path, &users, |file| &files[*file as usize])
    }

    /// Adds the code and the tests that use a file's changed definitions to the candidates for the prompt.
    pub(super) async fn find_callers(&mut self, usage: &SymbolUsage) {
        for (name, DefinitionChange { is_breaking, owner }) in &usage.changed_definitions {
            let mut targets = Vec::new();
            if let Some(document) = &usage.document {
                targets = Target::all(document, name, |it| owner.is_none() || it.owner == *owner);
                if let Some(own) = targets.first() {
                    targets.extend(self.overridden(document, &own.definition).await);
                }
            }
            let subject = Subject { usage, name, owner: owner.as_deref(), targets };
            let paths = self.possible_users(&subject);
            let (tests, code): (Vec<_>, Vec<_>) =
                paths.into_iter().partition(|it| Role::of(it) == Role::Test && **it != usage.path);

            let (rank, most) = if *is_breaking {
                (Rank::BrokenCaller, MAX_BROKEN_CALLERS)
            } else {
                (Rank::Caller, MAX_CALLERS)
            };
            for (document, line) in self.uses_of(&subject, &code, most).await {
                self.offer(rank, Excerpt::around(&document, line..=line, CALL_MARGIN));
                self.offer(Rank::CallerBody, with_surroundings(&document, line));
                // A caller may keep the result for the other methods of its type.
                let outer = document.outline().around(line).nth(1);
                if let Some(outer) = outer.filter(|it| length(it) <= MAX_WHOLE_LINES) {
                    self.offer(Rank::CallerType, Excerpt::of(&document, outer.lines.clone()));
                }
            }
            for (document, line) in self.uses_of(&subject, &tests, MAX_TEST_USES).await {
                if *is_breaking {
                    self.offer(Rank::BrokenTest, Excerpt::of(&document, line..=line));
                }
                self.offer(Rank::Test, with_surroundings(&document, line));
            }
        }
    }

    /// Finds up to `most` uses of a changed definition in `paths`, outside the lines under review. Returns the file and
    /// the line number of each.
    async fn uses_of(
        &mut self,
        subject: &Subject<'_>,
        paths: &[&RepoPath],
        most: usize,
    ) -> Vec<(Arc<Document>, u32)> {
        let (usage, mut uses) = (subject.usage, Vec::new());
        for path in paths.iter().take(MAX_FILES) {
            if uses.len() == most {
                break;
            }
            let Some(document) = self.open(path).await else { continue };
            let limit = most.min(uses.len() + MAX_USES_IN_FILE);
            let mut mentions = mentions_of(&document, subject.name);
            if **path == usage.path {
                mentions.retain(|(line, _)| !usage.runs.iter().any(|run| run.contains(line)));
            }
            for (line, mention) in mentions.into_iter().take(MAX_MENTIONS) {
                if uses.len() < limit && self.means(subject, &document, line, mention).await {
                    uses.push((Arc::clone(&document), line));
                }
            }
        }
        uses
    }

    /// Whether a mention seems to refer to the changed definition, and not to something else with the same name. If the
    /// mention cannot be resolved, this is a guess from how the two files are related.
    async fn means(
        &mut self,
        subject: &Subject<'_>,
        document: &Arc<Document>,
        line: u32,
        mention: Mention<'_>,
    ) -> bool {
        let Subject { usage, name, owner, targets } = subject;
        let (chain, is_call) = (document.chain(line, mention), usage.is_call(mention));
        // Another folder of HCL reaches a block only as an input or an output of its module.
        let is_hcl = Language::of(usage.path.as_str()) == Some(Language::Hcl);
        let is_local_reference = chain.receiver().is_some() && chain.names[0] != "module";
        if is_hcl && is_local_reference && document.path.folder() != usage.path.folder() {
            return false;
        }
        // Inference would mistake a use of a deleted definition for a use of another one with the same name.
        let may_infer = is_call && !targets.is_empty();
        let meaning = self.resolve(document, line, &chain, may_infer).await;
        let affinity = self.affinity(document);
        let is_related = affinity.names(owner.unwrap_or(module_name(&usage.path)))
            || document.path.folder() == usage.path.folder();
        match meaning {
            Meaning::Defined(meant) => meant.iter().any(|it| {
                // A type of Go implements an interface without naming it.
                let is_abstract = it.definition.owner.is_some()
                    && it.definition.lines.end() == it.definition.signature.end();
                targets.iter().any(|own| own.is(it))
                    || is_abstract && owner.is_some() && is_related && !is_common(name)
            }),
            // A deleted definition resolves to nothing, so its users must show some relation to its file.
            Meaning::Unknown | Meaning::Library if targets.is_empty() => {
                let is_unique = self.defining(document, "", name).next().is_none();
                is_related || is_unique && !is_common(name)
            }
            Meaning::Unknown => {
                is_call && chain.receiver().is_some() && is_related && !is_common(name)
            }
            _ => false,
        }
    }

    /// Adds the function signatures of the nearest test file that is named after a changed file to the candidates for
    /// the prompt.
    pub(super) async fn find_tests(&mut self, usage: &SymbolUsage) {
        let Some(siblings) = self.context.tests.get(&folded(module_name(&usage.path))) else {
            return;
        };
        let files = self.files();
        let paths = nearest_files(&usage.path, siblings, |file| &files[*file]);
        let Some(path) = paths.into_iter().find(|path| **path != usage.path) else { return };
        let Some(document) = self.open(path).await else { return };
        let tests = document.outline().definitions.iter().filter(|it| it.kind == Kind::Function);
        for test in tests.take(MAX_TESTS_NAMED) {
            self.offer(Rank::TestName, Excerpt::of(&document, test.signature.clone()));
        }
    }
}

/// An excerpt of the definition that contains a line. If it is long or there is none, only a margin around the line.
fn with_surroundings(document: &Arc<Document>, line: u32) -> Excerpt {
    match document.outline().around(line).next().filter(|it| length(it) <= MAX_WHOLE_LINES) {
        Some(enclosing) => Excerpt::of(document, enclosing.lines.clone()),
        None => Excerpt::around(document, line..=line, WIDE_MARGIN),
    }
}
