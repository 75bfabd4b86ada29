//! Finds the code that depends on what the lines in focus alter: its callers and its tests.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use nitless_syntax::{Kind, is_comment, is_import, mentions};

use super::Search;
use super::affinity::{Name, folded, module_name};
use super::page::{Excerpt, Rank, length};
use super::touch::{Alteration, Touch};
use crate::RepoPath;
use crate::batch::Role;
use crate::codebase::Document;

/// For one name, how many files are looked at, and how many uses in each.
const MAX_FILES: usize = 12;
const MAX_USES_IN_FILE: usize = 2;
/// How many callers are shown of what has another signature, and of what has another body.
const MAX_BROKEN_CALLERS: usize = 6;
const MAX_CALLERS: usize = 3;
const CALL_MARGIN: u32 = 2;
/// A longer caller or test is shown as this many lines on either side of the use.
const MAX_WHOLE_LINES: u32 = 40;
const WIDE_MARGIN: u32 = 8;
const MAX_TEST_FILES: usize = 2;
const MAX_TESTS_NAMED: usize = 12;

/// The test files, by the [`folded`] name of what they test.
pub(super) fn tests_by_subject(files: &[RepoPath]) -> HashMap<String, Vec<RepoPath>> {
    let mut tests = HashMap::<_, Vec<_>>::new();
    for path in files.iter().filter(|path| Role::of(path) == Role::Test) {
        let name = folded(module_name(path));
        let bare = ["tests", "test", "spec"]
            .iter()
            .find_map(|affix| name.strip_suffix(affix).or_else(|| name.strip_prefix(affix)));
        // In `pay/tests.rs` it is the folder that names the subject.
        let folder = || folded(path.folder().rsplit('/').next().unwrap_or_default());
        let subject = bare
            .map_or_else(|| name.clone(), |it| if it.is_empty() { folder() } else { it.into() });
        tests.entry(subject).or_default().push(path.clone());
    }
    tests
}

/// The lines of a file that use a name.
fn uses_in<'d>(document: &'d Document, name: &'d str) -> impl Iterator<Item = u32> {
    let lines = (1..).zip(document.unredacted().lines());
    let lines =
        lines.filter(move |(_, line)| line.contains(name) && !is_comment(line) && !is_import(line));
    lines.map(|(number, _)| number).filter(move |&number| {
        let mut holders = document.outline().around(number);
        !holders.any(|it| it.name == name) && document.mentions(number).any(|it| it.name == name)
    })
}

impl Search<'_> {
    pub(super) async fn find_callers(&mut self, touch: &Touch) {
        for (name, Alteration { is_breaking, owner }) in &touch.altered {
            let (hits, files) = (Arc::clone(&self.found[name]), &self.context.index.files);
            let near = touch.vantage.within_reach(&hits.uses, |file| &files[*file as usize]);
            let mut paths: Vec<_> = near.map(|(path, _)| path).collect();
            paths.sort_by_cached_key(|path| Reverse(touch.vantage.nearness(path)));

            // Where several files define the name, a user has to show that it means this one.
            let is_shared =
                hits.definitions.iter().any(|(file, _)| files[*file as usize] != touch.path);
            let signs =
                [module_name(&touch.path), owner.as_deref().unwrap_or_default()].map(Name::of);
            let means_it = |document: &Document| {
                let mut names = document.unredacted().lines().flat_map(mentions);
                !is_shared
                    || document.path.folder() == touch.path.folder()
                    || names.any(|it| signs.contains(&Name::of(it.name)))
            };
            let (rank, mut wanted) = if *is_breaking {
                (Rank::BrokenCaller, MAX_BROKEN_CALLERS)
            } else {
                (Rank::Caller, MAX_CALLERS)
            };
            for path in paths.into_iter().take(MAX_FILES) {
                let Some(document) = self.open(path).await.filter(|it| means_it(it)) else {
                    continue;
                };
                let is_elsewhere = |line: &u32| {
                    *path != touch.path || !touch.runs.iter().any(|it| it.contains(line))
                };
                for line in
                    uses_in(&document, name).filter(is_elsewhere).take(wanted.min(MAX_USES_IN_FILE))
                {
                    self.offer(rank, Excerpt::around(&document, line..=line, CALL_MARGIN));
                    self.offer(Rank::CallerBody, widely(&document, line));
                    // A caller may keep the result for the other methods of its type.
                    let outer = document.outline().around(line).nth(1);
                    if let Some(outer) = outer.filter(|it| length(it) <= MAX_WHOLE_LINES) {
                        self.offer(Rank::CallerType, Excerpt::of(&document, outer.lines.clone()));
                    }
                    wanted -= 1;
                }
                if wanted == 0 {
                    break;
                }
            }
        }
    }

    /// The tests that use what is altered, or else the names of the tests that there are.
    pub(super) async fn find_tests(&mut self, touch: &Touch) {
        let siblings = self.context.tests.get(&folded(module_name(&touch.path)));
        let siblings =
            touch.vantage.within_reach(siblings.map_or(&[][..], Vec::as_slice), |path| path);
        let mut paths: Vec<_> =
            siblings.map(|(path, _)| path).filter(|path| **path != touch.path).collect();
        paths.sort_by_cached_key(|path| Reverse(touch.vantage.nearness(path)));
        for path in paths.into_iter().take(MAX_TEST_FILES) {
            let Some(document) = self.open(path).await else { continue };
            let uses = touch
                .altered
                .keys()
                .flat_map(|name| uses_in(&document, name).take(MAX_USES_IN_FILE));
            let mut excerpts: Vec<_> = uses.map(|line| widely(&document, line)).collect();
            if excerpts.is_empty() {
                let tests =
                    document.outline().definitions.iter().filter(|it| it.kind == Kind::Function);
                excerpts.extend(
                    tests
                        .take(MAX_TESTS_NAMED)
                        .map(|it| Excerpt::of(&document, it.signature.clone())),
                );
            }
            for excerpt in excerpts {
                self.offer(Rank::Test, excerpt);
            }
        }
    }
}

/// The definition that holds a line, or as much of a long one as shows what the line is for.
fn widely(document: &Arc<Document>, line: u32) -> Excerpt {
    match document.outline().around(line).next().filter(|it| length(it) <= MAX_WHOLE_LINES) {
        Some(holder) => Excerpt::of(document, holder.lines.clone()),
        None => Excerpt::around(document, line..=line, WIDE_MARGIN),
    }
}
