//! The task whose result is tests. The model gives each file in parts, so that the tests from several batches can be
//! merged into one file.

use std::collections::BTreeMap;

use nitless_core::{Family, RepoPath, Role};
use nitless_syntax::{Kind, Outline};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskRun;
use crate::answer::{Answer, BatchAnswer, Fields, MAX_PROSE, MAX_TITLE};
use crate::context::codebase::{ReadError, normalised};
use crate::ground::{has_hidden_characters, syntax};
use crate::report::proposal::TestFile;
use crate::review::add_missing;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TestFilesAnswer {
    files: Vec<RawTestFile>,
    #[schemars(skip)]
    unreadable: usize,
}

/// A test file as the model states it.
#[derive(Serialize, Deserialize, JsonSchema)]
struct RawTestFile {
    path: String,
    #[schemars(required)]
    covers: Option<String>,
    imports: Vec<String>,
    #[serde(flatten)]
    suite: Suite,
}

/// Tests with the code that encloses them, such as a class.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Suite {
    opening: Option<String>,
    tests: Vec<Test>,
    closing: Option<String>,
}

/// One test or helper function.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Test {
    name: String,
    code: String,
}

/// One proposed test file, which gathers the tests that all batches have proposed for its path.
#[derive(Default)]
struct MergedFile {
    is_new: bool,
    covers: Vec<String>,
    imports: Vec<String>,
    suites: Vec<Suite>,
}

/// Removes leading line breaks and trailing white space from code, and turns each CRLF into LF.
fn trimmed(code: &str) -> String {
    code.trim_end().trim_start_matches(['\r', '\n']).replace("\r\n", "\n")
}

impl Suite {
    /// The name of the class or module around these proposed tests. If the enclosing block has no name, it is the
    /// block's opening code. `None` if nothing encloses the tests.
    fn name(&self, path: &str) -> Option<String> {
        let outline = Outline::of(path, &self.code());
        let defined = outline.definitions.into_iter().find(|it| it.kind != Kind::Function);
        self.opening.clone().map(|opening| defined.map_or(opening, |it| it.name))
    }

    fn code(&self) -> String {
        let tests: Vec<_> = self.tests.iter().map(|test| trimmed(&test.code)).collect();
        let parts = [self.opening.as_deref(), Some(&tests.join("\n\n")), self.closing.as_deref()];
        parts.into_iter().flatten().map(trimmed).collect::<Vec<_>>().join("\n")
    }
}

impl RawTestFile {
    fn read(fields: &Fields<'_>) -> Option<Self> {
        let test = |it: &Fields<'_>| {
            Some(Test { name: it.line("name", MAX_TITLE)?, code: it.code("code")? })
        };
        let tests: Option<Vec<_>> = fields.list("tests")?.iter().map(test).collect();
        let tests = tests.filter(|tests| !tests.is_empty())?;
        Some(Self {
            path: fields.text("path", MAX_TITLE)?,
            covers: fields.line("covers", MAX_PROSE),
            imports: fields.texts("imports"),
            suite: Suite {
                opening: fields.code("opening"),
                tests,
                closing: fields.code("closing"),
            },
        })
    }
}

impl MergedFile {
    /// Merges into this proposed test file the imports and tests of `raw` that it lacks. Returns the names of the tests
    /// and suites that both have, but with different code.
    fn add(&mut self, raw: RawTestFile) -> Vec<String> {
        let RawTestFile { path, covers, imports, suite } = raw;
        add_missing(&mut self.covers, covers);
        add_missing(&mut self.imports, imports);
        let name = suite.name(&path);
        let Some(own) = self.suites.iter_mut().find(|own| own.name(&path) == name) else {
            self.suites.push(suite);
            return Vec::new();
        };
        let mut clashes = Vec::new();
        if own.opening != suite.opening {
            clashes.extend(name);
        }
        for test in suite.tests {
            match own.tests.iter().find(|known| known.name == test.name) {
                Some(known) if known.code != test.code => clashes.push(test.name),
                Some(_) => {}
                None => own.tests.push(test),
            }
        }
        clashes
    }
}

/// Joins import lines and test suites into the source code of one test file.
fn file_code(imports: &[String], suites: &[Suite]) -> String {
    let parts = [imports.join("\n")].into_iter().chain(suites.iter().map(Suite::code));
    trimmed(&parts.collect::<Vec<_>>().join("\n\n")) + "\n"
}

/// Whether the code has a syntax error. Returns `None` if it cannot be checked.
fn is_broken(path: &RepoPath, code: &str) -> Option<bool> {
    syntax::breaks(path, "", code, &(1..=1))
}

impl Answer for TestFilesAnswer {
    const KEY: &'static str = "files";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let items = fields.list(Self::KEY)?;
        let files: Vec<_> = items.iter().filter_map(RawTestFile::read).collect();
        Some(Self { unreadable: items.len() - files.len(), files })
    }

    fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unreadable == 0
    }

    fn merge(&mut self, later: Self) {
        self.files.retain(|draft| later.files.iter().all(|file| file.path != draft.path));
        self.files.extend(later.files);
        self.unreadable += later.unreadable;
    }
}

impl BatchAnswer for TestFilesAnswer {
    fn unreadable(&self) -> usize {
        self.unreadable
    }

    fn has_items(&self) -> bool {
        !self.files.is_empty()
    }
}

impl TaskRun<'_> {
    /// Asks the model for tests, and merges the tests that have the same path into one file. If that file exists, the
    /// result holds only the new tests, and the user adds them to it.
    pub(super) async fn propose_tests(&mut self) {
        let answers: Vec<TestFilesAnswer> = self.answers().await;
        let mut merged = BTreeMap::new();
        // Each proposed file is checked alone first, so that a bad one does not spoil the merged file.
        for raw in answers.into_iter().flat_map(|it| it.files) {
            match self.check_tests(&raw).await {
                Ok((path, is_new)) => {
                    let file = merged
                        .entry(path.clone())
                        .or_insert(MergedFile { is_new, ..MergedFile::default() });
                    for name in file.add(raw) {
                        let what = format!("a second `{name}` in `{path}`.");
                        self.leave_out(&what, "that name is already used");
                    }
                }
                Err(why) => self.leave_out(&format!("tests for `{}`.", raw.path), why),
            }
        }
        for (path, MergedFile { is_new, covers, imports, suites }) in merged {
            let code = file_code(&imports, &suites);
            let is_broken = is_broken(&path, &code);
            if is_broken == Some(true) {
                self.leave_out(
                    &format!("tests for `{path}`."),
                    "they have a syntax error when joined into one file",
                );
                continue;
            }
            let (covers, parsed) = (covers.join(" "), is_broken.is_some());
            self.proposal.tests.push(TestFile { path, is_new, covers, code, parsed });
        }
    }

    /// Checks a test file that the model proposed, and returns its path and whether the file is known to be new, or
    /// else why it is rejected. The path must be an existing code file or look like the path of a test, and no part of
    /// it may start with a dot. The code must have no syntax error and no hidden characters.
    async fn check_tests(&self, raw: &RawTestFile) -> Result<(RepoPath, bool), &'static str> {
        const NO_PLACE: &str = "that path is not a test file";
        let is_plain = |path: &RepoPath| {
            let path = path.as_str();
            Family::of(path).is_some()
                && !path.split('/').any(|part| part.starts_with('.'))
                && !path.contains(|c: char| c.is_control() || matches!(c, '\\' | ':'))
                && !has_hidden_characters(path)
        };
        let path = normalised(&raw.path).ok().filter(is_plain).ok_or(NO_PLACE)?;
        let codebase = self.runner.session.codebase();
        let is_new = match codebase.document(&path).await {
            Ok(_) | Err(ReadError::Unreadable(_)) => false,
            Err(ReadError::Missing) if self.runner.prompts.scope.has(&path) => false,
            Err(ReadError::Missing) if Role::of(&path) == Role::Test => codebase.is_available(),
            Err(_) => return Err(NO_PLACE),
        };
        let code = file_code(&raw.imports, std::slice::from_ref(&raw.suite));
        if has_hidden_characters(&code) {
            Err("they contain invisible characters")
        } else if is_broken(&path, &code) == Some(true) {
            Err("they have a syntax error")
        } else {
            Ok((path, is_new))
        }
    }
}
