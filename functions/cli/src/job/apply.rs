//! `--apply`: writes what is proposed to the working tree, each fix whole or not at all.

mod summary;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, bail, ensure};
use nitless_core::journal::Key;
use nitless_core::source::MAX_FILE_BYTES;
use nitless_core::{Edit, FileChange, RepoPath, Side, content, edit};
use nitless_engine::Finding;
use nitless_engine::report::proposal::{Suggestion, TestFile};
use tempfile::NamedTempFile;

use self::summary::FixStatus;
use crate::git::{Repository, Subject, read_regular_file};
use crate::job::Job;
use crate::output::{Exit, counted, finding_place, terminal};

/// What `--apply` can write for one finding or suggestion.
pub(crate) struct Fix<'a> {
    /// The place and the title of the finding or suggestion, as the user is told them.
    name: String,
    /// The edits that are written together or not at all, each with its file's path. Empty if a finding has no fix.
    edits: Vec<(&'a RepoPath, Edit<'a>)>,
}

impl<'a> Fix<'a> {
    pub(crate) fn of_finding(finding: &'a Finding) -> Self {
        let name = format!("{}: {} (id: {})", finding_place(finding), finding.title, finding.id);
        Self { name, edits: finding.edits().collect() }
    }

    pub(crate) fn of_suggestion(suggestion: &'a Suggestion) -> Self {
        let Suggestion { path, start_line, title, .. } = suggestion;
        Self {
            name: format!("{path}:{start_line}: {title}"),
            edits: vec![(path, suggestion.edit())],
        }
    }
}

/// A file's original text, and the edits that `--apply` has accepted for it but not yet written.
#[derive(Clone)]
struct Pending<'a> {
    text: Rc<str>,
    edits: Vec<Edit<'a>>,
}

/// Hashes of the changed files from before the review, by which `--apply` notices a file that was edited since.
pub(crate) struct Originals {
    root: PathBuf,
    changed: HashSet<RepoPath>,
    hashes: HashMap<RepoPath, Key>,
}

impl Originals {
    /// Records a hash of each changed file, so that a fix is never written to a file that was edited since.
    pub(crate) async fn record(folder: &Path, subject: &Subject) -> anyhow::Result<Self> {
        let root = Repository::find(folder).await?.and_then(|repository| repository.work_tree);
        let (root, head) = root
            .zip(subject.head.as_ref())
            .context("--apply needs a working tree; run it in a checkout of the repository")?;
        let mut hashes = HashMap::new();
        for file in subject.change.files.iter().filter(|file| !file.hunks().is_empty()) {
            if let Ok(Some(text)) = head.read(&file.path).await
                && matches_diff(&text, file)
            {
                hashes.insert(file.path.clone(), Key::of([&*text]));
            }
        }
        let changed = subject.change.files.iter().map(|file| file.path.clone()).collect();
        Ok(Self { root, changed, hashes })
    }

    /// Writes fixes and new test files, and prints what was done and what is left. If two fixes overlap, the first is
    /// applied. Returns [`Exit::Incomplete`] if a fix or a test file was not written.
    pub(crate) fn apply<'a>(
        &self,
        fixes: impl Iterator<Item = Fix<'a>>,
        tests: &[TestFile],
        job: &Job<'_>,
    ) -> Exit {
        let (mut accepted, mut exit) = (BTreeMap::new(), Exit::Passed);
        let mut results: Vec<_> =
            fixes.map(|fix| (self.accept(&mut accepted, &fix), fix)).collect();
        let edited = accepted.into_iter().map(|(path, file)| (path, self.write(path, file)));
        for (path, result) in edited.chain(tests.iter().map(|it| (&it.path, self.create(it)))) {
            match result {
                Ok(done) => job.progress.note(&format!("{done} {path}")),
                Err(error) => {
                    terminal::print_error(&error.context(format!("nothing was written to {path}")));
                    exit = Exit::Incomplete;
                    for (status, fix) in &mut results {
                        if fix.edits.iter().any(|(edited, _)| *edited == path) {
                            *status = FixStatus::Failed;
                        }
                    }
                }
            }
        }
        if tests.is_empty() || !results.is_empty() {
            job.progress.note(&summary::text(&results, job.target.staged));
        }
        let has_failed = results.iter().any(|(status, _)| *status == FixStatus::Failed);
        if has_failed { Exit::Incomplete } else { exit }
    }

    /// Adds a fix's edits to the `accepted` ones, or else prints why the fix cannot be applied.
    fn accept<'a>(
        &self,
        accepted: &mut BTreeMap<&'a RepoPath, Pending<'a>>,
        fix: &Fix<'a>,
    ) -> FixStatus {
        let Some((path, Edit { lines, .. })) = fix.edits.first() else { return FixStatus::Absent };
        match self.with_fix(accepted, fix) {
            Ok(edited) => {
                accepted.extend(edited);
                FixStatus::Applied
            }
            Err(error) => {
                let refusal = format!("the fix for {path}:{} was not applied", lines.end());
                terminal::print_error(&error.context(refusal));
                FixStatus::Failed
            }
        }
    }

    /// Returns each file that `fix` edits, with the fix's edits added to those of the fixes accepted before it.
    fn with_fix<'a>(
        &self,
        accepted: &BTreeMap<&'a RepoPath, Pending<'a>>,
        fix: &Fix<'a>,
    ) -> anyhow::Result<BTreeMap<&'a RepoPath, Pending<'a>>> {
        let mut files = BTreeMap::new();
        for (path, edit) in &fix.edits {
            let file = match (files.entry(*path), accepted.get(path)) {
                (Entry::Occupied(entry), _) => entry.into_mut(),
                (Entry::Vacant(entry), Some(file)) => entry.insert(file.clone()),
                (Entry::Vacant(entry), None) => {
                    let text = self.read(path).with_context(|| path.to_string())?;
                    entry.insert(Pending { text: text.into(), edits: Vec::new() })
                }
            };
            file.edits.push(edit.clone());
            edit::apply(&file.text, file.edits.clone()).with_context(|| path.to_string())?;
        }
        Ok(files)
    }

    /// Reads a file, and fails unless it still has the text that was reviewed.
    fn read(&self, path: &RepoPath) -> anyhow::Result<String> {
        // Only the changed files have a hash, so an edit to any other file could not be noticed.
        ensure!(self.changed.contains(path), "the file is outside the change");
        let bytes = read_regular_file(&self.root, path, MAX_FILE_BYTES, &mut None)?;
        let text = String::from_utf8(bytes.context("the file was deleted, or is now a link")?).ok();
        let text = text.context("the file is not UTF-8")?;
        ensure!(
            self.hashes.get(path) == Some(&Key::of([&*content::decode(text.as_bytes())])),
            "the file on disk differs from the version that was read"
        );
        Ok(text)
    }

    fn write(
        &self,
        path: &RepoPath,
        Pending { text, edits }: Pending<'_>,
    ) -> anyhow::Result<String> {
        let done = format!("Made {} in", counted(edits.len(), "edit"));
        let file = self.root.join(path.as_str());
        let mut new = NamedTempFile::new_in(self.root.join(path.folder()))?;
        new.write_all(edit::apply(&text, edits)?.as_bytes())?;
        new.as_file().set_permissions(fs::metadata(&file)?.permissions())?;
        new.persist(file)?;
        Ok(done)
    }

    fn create(&self, TestFile { path, code, .. }: &TestFile) -> anyhow::Result<String> {
        for folder in Path::new(path.folder()).ancestors().filter(|it| *it != Path::new("")) {
            ensure!(!self.root.join(folder).is_symlink(), "{} is a link", folder.display());
        }
        fs::create_dir_all(self.root.join(path.folder()))?;
        match File::create_new(self.root.join(path.as_str())) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                bail!("the file exists already; copy the tests into it yourself")
            }
            file => file?.write_all(code.as_bytes())?,
        }
        Ok("Wrote".into())
    }
}

/// Whether a file's text has the lines that its diff shows. The file may have been saved after the diff was made.
fn matches_diff(text: &str, file: &FileChange) -> bool {
    let lines: Vec<_> = text.lines().collect();
    let bare = |line: &str| line.trim_matches(['\u{feff}', '\r']).to_owned();
    file.lines().all(|line| {
        let Some(number) = line.place.on(Side::New) else { return true };
        lines
            .get((number as usize).wrapping_sub(1))
            .is_some_and(|own| bare(own) == bare(&line.text))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_whose_lines_have_moved_does_not_match_its_diff() {
        let diff =
            nitless_core::diff::parse(b"--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n").unwrap();
        let texts = ["a\nc\n", "\u{feff}a\r\nc", "x\na\nc\n", "a\n"];
        assert_eq!(texts.map(|text| matches_diff(text, &diff[0])), [true, true, false, false]);
    }
}
