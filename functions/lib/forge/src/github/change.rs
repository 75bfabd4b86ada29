//! Reads all that a pull request changes, and fetches what GitHub's file list leaves out.
//!
//! The list gives no patch for a binary file, a large diff, a pure rename or a mode change, and does
//! not say which it was. It gives links and submodules a patch as though they were text.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use nitless_core::content::PROBE_BYTES;
use nitless_core::source::MAX_FILE_BYTES;
use nitless_core::{Change, ChangeKind, Content, FileChange, RepoPath, Side, diff};
use serde::Deserialize;

use super::api::Api;
use super::history::merge_base;
use super::trees::Trees;
use super::wire::Pull;
use crate::rest::endpoint;
use crate::rest::tree::{Entry, Mode};
use crate::{ForgeError, PullNumber, Result, Sha};

/// The most files whose patch we compute because GitHub gave no usable one. Each costs up to two of the 5,000 requests
/// that an installation has in an hour.
const MAX_REBUILT_FILES: usize = 500;
const MAX_REBUILT_BYTES: usize = 128 << 20;
const CONCURRENT_REBUILDS: usize = 8;

#[derive(Deserialize)]
struct Listed {
    filename: RepoPath,
    previous_filename: Option<RepoPath>,
    status: String,
    changes: usize,
    patch: Option<String>,
}

pub(super) async fn read(
    api: &Arc<Api>,
    number: PullNumber,
    head: &Sha,
    base: &str,
) -> Result<Change> {
    // The list cannot be pinned to a commit, so the pull request is checked before and after.
    let check_unmoved = async || {
        let pull: Pull = api.get(endpoint!(api, "pulls", number)).await?;
        if pull.head.sha != *head || pull.base.branch != base {
            return Err(ForgeError::HeadMoved { now: pull.head.sha });
        }
        Ok(pull)
    };
    check_unmoved().await?;
    let listed: Vec<Listed> = api.list(endpoint!(api, "pulls", number, "files")).await?;
    let pull = check_unmoved().await?;

    let mut files: Vec<_> = listed.into_iter().map(FileChange::from).collect();
    let unclear: Vec<_> = files.iter_mut().filter(|file| needs_lookup(file)).collect();
    if !unclear.is_empty() {
        look_up_in_trees(api, &pull, unclear).await?;
    }
    Ok(Change {
        title: pull.title,
        description: pull.body.unwrap_or_default(),
        unlisted_files: pull.changed_files.saturating_sub(files.len()),
        files,
        ..Change::default()
    })
}

impl From<Listed> for FileChange {
    fn from(listed: Listed) -> Self {
        let mut file = Self {
            path: listed.filename,
            old_path: listed.previous_filename,
            kind: match listed.status.as_str() {
                "added" => ChangeKind::Added,
                "removed" => ChangeKind::Deleted,
                "renamed" => ChangeKind::Renamed,
                "copied" => ChangeKind::Copied,
                _ => ChangeKind::Modified,
            },
            content: (listed.patch.and_then(|patch| diff::parse_patch(&patch).ok()))
                .unwrap_or(Content::Unchanged),
            commentable: false,
        };
        // A patch is used only if it holds every line that GitHub counted.
        let changed = file.lines().filter(|line| line.place.is_changed()).count();
        file.commentable = changed > 0 && changed >= listed.changes;
        file
    }
}

/// Whether a changed file must be looked up in the git trees. That is so if GitHub gave no usable patch, or a one-line
/// patch, which may be that of a symbolic link or a submodule.
fn needs_lookup(file: &FileChange) -> bool {
    let side = if file.kind == ChangeKind::Deleted { Side::Old } else { Side::New };
    !file.commentable || file.lines().filter_map(|line| line.place.on(side)).eq([1])
}

/// Sets the `content` of each of `files` by comparing its git tree entries before and after the change. That detects
/// links, submodules and unchanged files, and computes the patches that GitHub left out.
async fn look_up_in_trees(api: &Arc<Api>, pull: &Pull, files: Vec<&mut FileChange>) -> Result<()> {
    let base = Trees::new(api.clone(), merge_base(api, &pull.base.sha, &pull.head.sha).await?);
    let head = Trees::new(api.clone(), pull.head.sha.clone());
    let mut rebuilds = Vec::new();
    for file in files {
        let old = match file.kind {
            ChangeKind::Added => None,
            _ => base.entry(file.old_path.as_ref().unwrap_or(&file.path)).await?,
        };
        let new = match file.kind {
            ChangeKind::Deleted => None,
            _ => head.entry(&file.path).await?,
        };
        let last = if file.kind == ChangeKind::Deleted { &old } else { &new };
        file.content = match last.as_ref().map(|entry| entry.mode) {
            Some(Mode::File) if file.commentable => continue,
            Some(Mode::File) => {
                let old = old.filter(|entry| entry.mode == Mode::File);
                if old.as_ref().map(|entry| &entry.sha) != new.as_ref().map(|entry| &entry.sha) {
                    rebuilds.push(Rebuild { file, old, new });
                    continue;
                }
                Content::Unchanged
            }
            Some(Mode::Link) => Content::Symlink,
            Some(Mode::Submodule) => Content::Submodule,
            Some(Mode::Folder) | None => Content::Unavailable(
                "GitHub lists it as changed, but it is not in the commit".into(),
            ),
        };
        file.commentable = false;
    }
    rebuild_all(api, rebuilds).await
}

/// A changed file for which GitHub gave no usable patch, so that we compute one from its two versions.
struct Rebuild<'a> {
    file: &'a mut FileChange,
    old: Option<Entry>,
    new: Option<Entry>,
}

/// Computes the patches that GitHub left out. The smallest files come first, so that a few huge files cannot use up the
/// limits on files and bytes.
async fn rebuild_all(api: &Api, mut rebuilds: Vec<Rebuild<'_>>) -> Result<()> {
    rebuilds.sort_by_key(Rebuild::bytes);
    for rebuild in rebuilds.drain(MAX_REBUILT_FILES.min(rebuilds.len())..) {
        rebuild.file.content = Content::Unavailable(format!(
            "GitHub gives no patch for it, and only {MAX_REBUILT_FILES} such files are fetched"
        ));
    }
    let mut total = 0_usize;
    let mut jobs = Vec::new();
    for rebuild in rebuilds {
        total = total.saturating_add(rebuild.bytes());
        jobs.push(rebuild.run(api, total <= MAX_REBUILT_BYTES));
    }
    stream::iter(jobs).buffer_unordered(CONCURRENT_REBUILDS).try_collect().await
}

impl Rebuild<'_> {
    fn sizes(&self) -> impl Iterator<Item = usize> {
        self.old.iter().chain(&self.new).map(|entry| entry.size)
    }

    fn bytes(&self) -> usize {
        self.sizes().fold(0, usize::saturating_add)
    }

    async fn run(self, api: &Api, is_within_total: bool) -> Result<()> {
        let is_whole = is_within_total && self.sizes().all(|size| size <= MAX_FILE_BYTES);
        let compared = if is_whole {
            compare(api, &self.file.path, [self.old, self.new], MAX_FILE_BYTES).await
        } else {
            compare(api, &self.file.path, [None, self.new.or(self.old)], PROBE_BYTES).await
        };
        self.file.content = match compared {
            Ok(content) if is_whole || content == Content::Binary => content,
            Ok(_) => Content::Unavailable(format!(
                "GitHub gives no patch for it, and it is too large to fetch (the limits are {} MiB \
                 a file and {} MiB in all)",
                MAX_FILE_BYTES >> 20,
                MAX_REBUILT_BYTES >> 20
            )),
            // These errors are not about this file, and would happen for all the others too.
            Err(error @ (ForgeError::RateLimited { .. } | ForgeError::Unauthorized(_))) => {
                return Err(error);
            }
            Err(error) => Content::Unavailable(error.to_string()),
        };
        Ok(())
    }
}

/// Computes the diff of a file from the first `limit` bytes of each version. `entries` has the old and the new git tree
/// entry, or `None` where the file does not exist.
async fn compare(
    api: &Api,
    path: &RepoPath,
    entries: [Option<Entry>; 2],
    limit: usize,
) -> Result<Content> {
    let mut versions = [Vec::new(), Vec::new()];
    for (bytes, entry) in versions.iter_mut().zip(entries) {
        if let Some(entry) = entry {
            *bytes = entry.bytes(api, limit).await?;
        }
    }
    let path = path.clone();
    tokio::task::spawn_blocking(move || diff::between_versions(&path, &versions[0], &versions[1]))
        .await
        .map_err(|error| ForgeError::Unavailable(format!("comparing it failed: {error}")))
}
