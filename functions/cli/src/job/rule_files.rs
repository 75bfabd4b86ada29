//! Finds the rule files that a change edits.
//!
//! Any file can hold rules, since `nitless.yml` and other rule files can name it. So the rules are loaded from each
//! side of the change, and a changed file counts if the loader reads it.

use std::collections::HashSet;
use std::sync::Mutex;

use async_trait::async_trait;
use nitless_core::source::{Inventory, SourceError, Text, Visitor};
use nitless_core::{RepoPath, Source};
use nitless_engine::{LastValid, ReviewSettings, Rules};

use crate::git::Subject;

/// The changed files of `subject` from which review rules are read, on the default branch or after the change.
pub(super) async fn edited<'a>(
    settings: &ReviewSettings,
    subject: &'a Subject,
) -> Vec<&'a RepoPath> {
    let mut read = HashSet::new();
    for files in [&subject.default_branch, &subject.head].into_iter().flatten() {
        let recorder = ReadRecorder { files: &**files, paths: Mutex::default() };
        let origins = Some(&recorder as &dyn Source).into();
        Rules::load(settings, origins, &subject.change, &LastValid::default()).await;
        read.extend(recorder.paths.into_inner().expect("no holder of the lock panics"));
    }
    let changed = subject.change.files.iter().flat_map(|it| it.old_path.iter().chain([&it.path]));
    changed.filter(|path| read.contains(*path)).collect()
}

/// A wrapper around a repository's files that records the path of each file that is read.
struct ReadRecorder<'a> {
    files: &'a dyn Source,
    paths: Mutex<Vec<RepoPath>>,
}

impl ReadRecorder<'_> {
    fn record(&self, paths: &[RepoPath]) {
        self.paths.lock().expect("no holder of the lock panics").extend_from_slice(paths);
    }
}

#[async_trait]
impl Source for ReadRecorder<'_> {
    async fn read(&self, path: &RepoPath) -> Text {
        self.record(std::slice::from_ref(path));
        self.files.read(path).await
    }

    async fn read_all(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.record(paths);
        self.files.read_all(paths).await
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.record(paths);
        self.files.read_links(paths).await
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        self.files.list(folder).await
    }

    async fn open(&self, changed: &[&RepoPath]) -> Result<Inventory, SourceError> {
        self.files.open(changed).await
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        self.files.scan(paths, visit).await
    }
}
