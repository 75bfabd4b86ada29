//! `--apply`: writes what is proposed to the working tree, each file whole or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use nitless_engine::change::{FileChange, Side};
use nitless_engine::edit::{self, Edit};
use nitless_engine::journal::Key;
use nitless_engine::proposal::TestFile;
use nitless_engine::report::Finding;
use nitless_engine::source::MAX_FILE_BYTES;
use nitless_engine::{RepoPath, content};
use tempfile::NamedTempFile;

use crate::exit::Exit;
use crate::format::counted;
use crate::git::{Repository, read_regular_file};
use crate::job::Job;
use crate::subject::Subject;
use crate::terminal;

/// The changed files as they were before the model was asked.
pub(crate) struct Originals {
    root: PathBuf,
    changed: HashSet<RepoPath>,
    hashes: HashMap<RepoPath, Key>,
}

impl Originals {
    pub(crate) async fn note_if(
        is_wanted: bool,
        folder: &Path,
        subject: &Subject,
    ) -> anyhow::Result<Option<Self>> {
        if !is_wanted {
            return Ok(None);
        }
        let root = Repository::holding(folder).await?.and_then(|repository| repository.work_tree);
        let (root, head) =
            root.zip(subject.head.as_ref()).context("--apply needs a working tree")?;
        let mut hashes = HashMap::new();
        for file in subject.change.files.iter().filter(|file| !file.hunks().is_empty()) {
            if let Ok(Some(text)) = head.read(&file.path).await
                && is_as_in_diff(&text, file)
            {
                hashes.insert(file.path.clone(), Key::of([&*text]));
            }
        }
        let changed = subject.change.files.iter().map(|file| file.path.clone()).collect();
        Ok(Some(Self { root, changed, hashes }))
    }

    /// Applies the fixes of some findings. One that also edits a file outside the change is left out
    /// whole, since it is unknown whether that file has been saved since it was read.
    pub(crate) fn apply_fixes(&self, findings: &[Finding], job: &Job<'_>) -> Exit {
        let is_within_change = |finding: &&Finding| {
            finding
                .other_places
                .iter()
                .all(|it| it.edit().is_none() || self.changed.contains(&it.path))
        };
        let (fixes, left_out): (Vec<_>, Vec<_>) = findings.iter().partition(is_within_change);
        for Finding { path, line, .. } in left_out {
            job.commentary.say(&format!("The fix for {path}:{line} was not applied, since it edits a file outside the change."));
        }
        self.apply(fixes.into_iter().flat_map(Finding::edits), &[], job)
    }

    /// Makes edits and new files, and says what became of each file.
    pub(crate) fn apply<'a>(
        &self,
        edits: impl Iterator<Item = (&'a RepoPath, Edit<'a>)>,
        tests: &[TestFile],
        job: &Job<'_>,
    ) -> Exit {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for (path, edit) in edits {
            by_file.entry(path).or_default().push(edit);
        }
        if by_file.is_empty() && tests.is_empty() {
            job.commentary.say("There is nothing to apply.");
        }
        let edited = by_file.into_iter().map(|(path, edits)| (path, self.edit(path, edits)));
        let mut exit = Exit::Passed;
        for (path, result) in edited.chain(tests.iter().map(|it| (&it.path, self.create(it)))) {
            match result {
                Ok(done) => job.commentary.say(&format!("{done} {path}")),
                Err(error) => {
                    terminal::complain(&error.context(format!("nothing was written to {path}")));
                    exit = Exit::Incomplete;
                }
            }
        }
        exit
    }

    fn edit(&self, path: &RepoPath, edits: Vec<Edit<'_>>) -> anyhow::Result<String> {
        let bytes = read_regular_file(&self.root, path, MAX_FILE_BYTES, &mut None)?;
        let text = String::from_utf8(bytes.context("it is no longer a regular file")?).ok();
        let text = text.context("it is not UTF-8")?;
        ensure!(
            self.hashes.get(path) == Some(&Key::of([&*content::decode(text.as_bytes())])),
            "it has changed since it was read"
        );
        let (done, file) =
            (format!("Made {} in", counted(edits.len(), "edit")), self.root.join(path.as_str()));
        let edited = edit::apply(&text, edits)?;
        let mut new = NamedTempFile::new_in(self.root.join(path.folder()))?;
        new.write_all(edited.as_bytes())?;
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
                bail!("it exists, so add the tests to it yourself")
            }
            file => file?.write_all(code.as_bytes())?,
        }
        Ok("Wrote".into())
    }
}

/// Whether a text has the lines that its diff shows. It may have been saved since that was made.
fn is_as_in_diff(text: &str, file: &FileChange) -> bool {
    let lines: Vec<_> = text.lines().collect();
    let bare = |line: &str| line.trim_matches(['\u{feff}', '\r']).to_owned();
    file.hunks().iter().flat_map(|hunk| &hunk.lines).all(|line| {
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
    fn a_file_whose_lines_have_moved_is_not_that_of_its_diff() {
        let diff = nitless_engine::diff::parse(b"--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n")
            .unwrap();
        let texts = ["a\nc\n", "\u{feff}a\r\nc", "x\na\nc\n", "a\n"];
        assert_eq!(texts.map(|text| is_as_in_diff(text, &diff[0])), [true, true, false, false]);
    }
}
