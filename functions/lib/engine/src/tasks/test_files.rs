//! The task that comes to tests. The model gives each file in parts, so that those which several
//! batches propose for one path make one file.

use std::collections::BTreeMap;

use nitless_core::RepoPath;
use nitless_core::content::Role;
use nitless_core::language::Family;
use nitless_core::redact::Redactor;
use nitless_syntax::{Kind, Outline};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TaskRun;
use crate::answer::{Answer, BatchAnswer, Fields, MAX_PROSE, MAX_TITLE};
use crate::context::codebase::{ReadError, normalised};
use crate::ground::{hides_something, syntax};
use crate::report::proposal::TestFile;

#[derive(Default, Serialize, Deserialize)]
struct Sketches {
    files: Vec<RawTestFile>,
    unreadable: usize,
}

/// A file of tests as the model states it.
#[derive(Default, Serialize, Deserialize)]
struct RawTestFile {
    path: String,
    covers: Vec<String>,
    imports: Vec<String>,
    suites: Vec<Suite>,
}

/// Tests, with what stands around them, such as a class.
#[derive(Serialize, Deserialize)]
struct Suite {
    opening: Option<String>,
    closing: Option<String>,
    /// Each test or helper, by name.
    tests: Vec<(String, String)>,
}

/// Code without blank lines around it, and with LF between its lines.
fn trimmed(code: &str) -> String {
    code.trim_end().trim_start_matches(['\r', '\n']).replace("\r\n", "\n")
}

impl Suite {
    /// The name that its opening defines, or else all of that.
    fn name(&self, path: &str) -> Option<String> {
        let defined = Outline::of(path, &self.code())
            .definitions
            .into_iter()
            .find(|it| it.kind != Kind::Function);
        self.opening.clone().map(|opening| defined.map_or(opening, |it| it.name))
    }

    fn code(&self) -> String {
        let tests: Vec<_> = self.tests.iter().map(|(_, code)| trimmed(code)).collect();
        let parts = [self.opening.as_deref(), Some(&tests.join("\n\n")), self.closing.as_deref()];
        parts.into_iter().flatten().map(trimmed).collect::<Vec<_>>().join("\n")
    }
}

impl RawTestFile {
    fn read(fields: &Fields<'_>) -> Option<Self> {
        let test = |it: &Fields<'_>| it.line("name", MAX_TITLE).zip(it.code("code"));
        let tests: Option<Vec<_>> = fields.list("tests")?.iter().map(test).collect();
        let tests = tests.filter(|tests| !tests.is_empty())?;
        Some(Self {
            path: fields.text("path", MAX_TITLE)?,
            covers: Vec::from_iter(fields.line("covers", MAX_PROSE)),
            imports: fields.texts("imports"),
            suites: vec![Suite {
                opening: fields.code("opening"),
                closing: fields.code("closing"),
                tests,
            }],
        })
    }

    /// Takes in what another has and it has not. Gives the names that both use, for different code.
    fn absorb(&mut self, other: Self) -> Vec<String> {
        for (own, more) in [(&mut self.covers, other.covers), (&mut self.imports, other.imports)] {
            for item in more {
                if !own.contains(&item) {
                    own.push(item);
                }
            }
        }
        let mut clashes = Vec::new();
        for suite in other.suites {
            let name = suite.name(&other.path);
            let Some(own) = self.suites.iter_mut().find(|own| own.name(&other.path) == name) else {
                self.suites.push(suite);
                continue;
            };
            clashes.extend(name.filter(|_| own.opening != suite.opening));
            for (name, code) in suite.tests {
                match own.tests.iter().find(|(known, _)| *known == name) {
                    Some((_, known)) => clashes.extend((*known != code).then_some(name)),
                    None => own.tests.push((name, code)),
                }
            }
        }
        clashes
    }

    fn code(&self) -> String {
        let parts =
            [self.imports.join("\n")].into_iter().chain(self.suites.iter().map(Suite::code));
        trimmed(&parts.collect::<Vec<_>>().join("\n\n")) + "\n"
    }

    /// Whether it has a syntax error. None where that cannot be told.
    fn is_broken(&self, path: &RepoPath) -> Option<bool> {
        syntax::breaks(path, "", &self.code(), &(1..=1))
    }
}

impl Answer for Sketches {
    const SCHEMA: &'static str = include_str!("../../schemas/test-files.json");
    const KEY: &'static str = "files";

    fn from_json(object: &Value, redactor: &Redactor) -> Option<Self> {
        let items = Fields { object, redactor }.list(Self::KEY)?;
        let files: Vec<_> = items.iter().filter_map(RawTestFile::read).collect();
        Some(Self { unreadable: items.len() - files.len(), files })
    }

    fn is_empty(&self) -> bool {
        self.tally() == (0, 0)
    }

    fn absorb(&mut self, later: Self) {
        self.files.retain(|draft| later.files.iter().all(|file| file.path != draft.path));
        self.files.extend(later.files);
        self.unreadable += later.unreadable;
    }
}

impl BatchAnswer for Sketches {
    fn tally(&self) -> (usize, usize) {
        (self.unreadable, self.files.len())
    }
}

impl TaskRun<'_> {
    pub(super) async fn propose_tests(&mut self) {
        let answers: Vec<Sketches> = self.answers().await;
        let sketches: Vec<_> = answers.into_iter().flat_map(|it| it.files).collect();
        let mut merged = BTreeMap::<RepoPath, (bool, RawTestFile)>::new();
        // Each is checked by itself first, so that a bad one does not take the others with it.
        for sketch in sketches {
            match self.check_sketch(&sketch).await {
                Ok((path, is_new)) => {
                    let (_, file) =
                        merged.entry(path.clone()).or_insert((is_new, RawTestFile::default()));
                    for name in file.absorb(sketch) {
                        self.leave_out(
                            &format!("a second `{name}` in `{path}`."),
                            "its name is taken",
                        );
                    }
                }
                Err(why) => self.leave_out(&format!("tests for `{}`.", sketch.path), why),
            }
        }
        for (path, (is_new, sketch)) in merged {
            let is_broken = sketch.is_broken(&path);
            if is_broken == Some(true) {
                self.leave_out(&format!("tests for `{path}`."), "they do not parse as one file");
                continue;
            }
            let (covers, code) = (sketch.covers.join(" "), sketch.code());
            self.proposal.tests.push(TestFile {
                path,
                is_new,
                covers,
                code,
                parsed: is_broken.is_some(),
            });
        }
    }

    /// Where some tests go, and whether that file is new.
    async fn check_sketch(&self, sketch: &RawTestFile) -> Result<(RepoPath, bool), &'static str> {
        const NO_PLACE: &str = "that is no place for tests";
        let is_plain = |path: &RepoPath| {
            let path = path.as_str();
            Family::of(path).is_some()
                && !path.split('/').any(|part| part.starts_with('.'))
                && !path.contains(|c: char| c.is_control() || matches!(c, '\\' | ':'))
                && !hides_something(path)
        };
        let path = normalised(&sketch.path).ok().filter(is_plain).ok_or(NO_PLACE)?;
        let codebase = self.runner.session.codebase();
        let is_new = match codebase.document(&path).await {
            Ok(_) | Err(ReadError::Unreadable(_)) => false,
            Err(ReadError::Missing) if self.runner.prompts.scope.has(&path) => false,
            Err(ReadError::Missing) if Role::of(&path) == Role::Test => codebase.is_at_hand(),
            Err(_) => return Err(NO_PLACE),
        };
        if hides_something(&sketch.code()) {
            Err("they hold characters that cannot be shown")
        } else if sketch.is_broken(&path) == Some(true) {
            Err("they do not parse")
        } else {
            Ok((path, is_new))
        }
    }
}
