//! Keeps model answers on disk, so that a repeated review costs no call.
//!
//! ```text
//! NITLESS_CACHE_DIR/journal/<repository's hash>/<request's hash>
//!                                              /<branch's hash>
//!                                              /last-valid.json
//! ```

use std::fs::{self, DirEntry};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use etcetera::BaseStrategy;
use nitless_core::Journal;
use nitless_core::journal::{JournalError, Key};
use nitless_engine::{Finding, LastValid};
use nitless_service::groups::CacheSettings;
use nitless_settings::{Group, Problems, Sources};
use tempfile::NamedTempFile;

use crate::output::json;
use crate::system::create_private_folder;

const ANSWER_LIFETIME: Duration = Duration::from_hours(7 * 24);
const PRUNE_INTERVAL: Duration = Duration::from_hours(24);

/// The cache file with the last valid copy of a repository's `nitless.yml`. It is never pruned, since a broken
/// `nitless.yml` may stay broken for long.
const REPOSITORY_FILE: &str = "last-valid.json";

/// The name of the cache folder for recent findings. Its old files are deleted like old model answers.
const FINDINGS: &str = "recent findings";

/// The folder on this machine that keeps the model's answers for all repositories.
#[derive(Debug)]
pub(crate) struct Cache(PathBuf);

impl Cache {
    pub(crate) fn from_settings(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let default = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("nitless"));
        let folder = CacheSettings::read(sources, problems).folder.or_else(default);
        problems.require("NITLESS_CACHE_DIR", folder).map(|folder| Self(folder.join("journal")))
    }

    /// One repository's journal of cached model answers. Its folder is not created until the first write.
    pub(crate) fn journal(&self, repository: &str) -> FileJournal {
        FileJournal(self.0.join(Key::of([repository]).to_string()))
    }

    /// Caches a report's findings, so that `nitless suppress add --finding` can look one up by its id. A failed write
    /// is ignored: without the cached finding, the verifying model decides which finding the suppression means.
    pub(crate) fn keep_findings(&self, findings: &[Finding]) {
        for finding in findings {
            let name = Key::of([finding.id.as_str()]).to_string();
            self.journal(FINDINGS).write(&name, &json(finding)).ok();
        }
    }

    /// The most recent finding with this id.
    pub(crate) fn finding(&self, id: &str) -> Option<Finding> {
        serde_json::from_str(&self.journal(FINDINGS).read(&Key::of([id]).to_string()).ok()??).ok()
    }

    /// Deletes cached model answers, findings and branch reviews that are over a week old, at most once a day. A file
    /// that cannot be deleted is left.
    pub(crate) fn prune(&self) {
        // The stamp also keeps git from listing a cache that lies inside a work tree.
        let stamp = self.0.join(".gitignore");
        if age(&stamp).is_some_and(|age| age < PRUNE_INTERVAL) || fs::write(stamp, "*\n").is_err() {
            return;
        }
        for journal in named_by_hash(&self.0) {
            for answer in named_by_hash(&journal) {
                if age(&answer).is_some_and(|age| age > ANSWER_LIFETIME) {
                    let _ = fs::remove_file(answer);
                }
            }
            // This removes the folder only if it is empty.
            let _ = fs::remove_dir(journal);
        }
    }
}

fn age(path: &Path) -> Option<Duration> {
    fs::metadata(path).ok()?.modified().ok()?.elapsed().ok()
}

/// The files and folders in a cache folder whose names are hashes. Any other is the user's, and must not be deleted.
fn named_by_hash(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_hash = |entry: &DirEntry| {
        let name = entry.file_name();
        name.len() == 64 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter(is_hash).map(|entry| entry.path())
}

/// One repository's model answers, one in each file. They quote its code, so only the user can read them.
#[derive(Debug, Clone)]
pub(crate) struct FileJournal(PathBuf);

impl FileJournal {
    /// The last valid copies of the repository's `nitless.yml` and of its owner's default settings file, from the
    /// cache.
    pub(crate) fn last_valid(&self) -> LastValid {
        self.read(REPOSITORY_FILE)
            .ok()
            .flatten()
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default()
    }

    pub(crate) fn keep_last_valid(&self, copies: &LastValid) -> Result<(), JournalError> {
        self.write(REPOSITORY_FILE, &json(copies))
    }

    pub(super) fn read(&self, name: &str) -> Result<Option<String>, JournalError> {
        match fs::read_to_string(self.0.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => text.map(Some).map_err(|error| self.failure(&error)),
        }
    }

    /// Writes a file atomically, so that another running review never reads half of it.
    pub(super) fn write(&self, name: &str, text: &str) -> Result<(), JournalError> {
        let write = || {
            create_private_folder(&self.0)?;
            let mut file = NamedTempFile::new_in(&self.0)?;
            file.write_all(text.as_bytes())?;
            file.persist(self.0.join(name))?;
            Ok(())
        };
        write().map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> JournalError {
        JournalError(format!("cannot use the cache in {}: {error}", self.0.display()))
    }
}

#[async_trait]
impl Journal for FileJournal {
    async fn get(&self, key: Key) -> Result<Option<String>, JournalError> {
        self.read(&key.to_string())
    }

    async fn put(&self, key: Key, entry: &str) -> Result<(), JournalError> {
        self.write(&key.to_string(), entry)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    fn backdate(path: &Path, days: u64) {
        let then = SystemTime::now() - Duration::from_hours(24 * days);
        File::open(path).unwrap().set_modified(then).unwrap();
    }

    #[tokio::test]
    async fn repositories_do_not_share_answers() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(folder.path().into());
        let key = Key::of(["question"]);
        cache.journal("one").put(key, "answer").await.unwrap();
        assert_eq!(cache.journal("one").get(key).await.unwrap().as_deref(), Some("answer"));
        assert_eq!(cache.journal("two").get(key).await.unwrap(), None);
    }

    #[tokio::test]
    async fn the_daily_pruning_deletes_only_old_answers() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(folder.path().into());
        let journal = cache.journal("one");
        cache.prune();

        let [old, recent] = ["old", "recent"].map(|question| Key::of([question]));
        for (name, days) in [
            (old.to_string(), 8),
            (recent.to_string(), 6),
            (REPOSITORY_FILE.into(), 99),
            ("notes.txt".into(), 99),
        ] {
            journal.write(&name, "text").unwrap();
            backdate(&journal.0.join(name), days);
        }
        cache.prune();
        assert!(journal.get(old).await.unwrap().is_some());

        backdate(&folder.path().join(".gitignore"), 2);
        cache.prune();
        assert!(journal.get(old).await.unwrap().is_none());
        assert_eq!(fs::read_dir(&journal.0).unwrap().count(), 3);
    }
}
