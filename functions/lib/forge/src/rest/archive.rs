//! A commit's tarball, streamed into one nameless temporary file.
//!
//! No name in the tarball ever reaches the file system, so nothing can land outside a folder or be
//! reached through a link, and the space is freed however the process ends. Files are kept under
//! git's hash of their content: one that the tarball has altered is simply not found.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use flate2::read::GzDecoder;
use futures::TryStreamExt;
use nitless_core::RepoPath;
use nitless_core::content::is_text;
use nitless_core::source::{MAX_SCANNED_BYTES, Shortfall, SourceError};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::transport::root_cause;
use crate::{ForgeError, Sha};

const MAX_ENTRIES: usize = 250_000;
/// The bytes that a tarball may use for each entry's header, long name and padding.
const ENTRY_OVERHEAD: u64 = 2_048;

pub(crate) struct Archive {
    pub(crate) commit: Sha,
    file: Mutex<File>,
    /// Where each text file's content is in the temporary file `file`, by the git hash of that content.
    spans: HashMap<Sha, Span>,
    /// Git's hash of each regular file. `None` for a file that is too large to be hashed.
    pub(crate) paths: HashMap<RepoPath, Option<Sha>>,
    /// The git hashes of the commit's searchable files whose content this archive does not hold, such as omitted or
    /// binary files. Downloading it again would not help. It is filled only on GitHub.
    pub(crate) omitted: HashSet<Sha>,
}

#[derive(Clone, Copy)]
struct Span {
    start: u64,
    length: usize,
    /// Whether each `\r\n` must be turned into `\n` on reading, to get the file as git stores it. An `eol` attribute
    /// makes the archive's copy differ in this way.
    is_converted: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DownloadError {
    #[error("the repository is larger than the {} MiB of GITHUB_SNAPSHOT_MAX_MIB", .0 >> 20)]
    TooLarge(u64),
    #[error("the repository has more than {MAX_ENTRIES} files and folders")]
    TooMany,
    #[error("its .gitattributes removes or changes {0} source files in the downloaded archive")]
    Omitted(usize),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error("the repository's download was interrupted: {}", root_cause(.0))]
    Download(#[from] io::Error),
    #[error("the repository could not be saved in the temporary folder: {0}")]
    Disk(io::Error),
}

impl From<DownloadError> for Shortfall {
    fn from(failure: DownloadError) -> Self {
        match failure {
            DownloadError::Forge(error) => Self {
                is_transient: error.is_transient() || matches!(error, ForgeError::Unauthorized(_)),
                why: SourceError::unavailable(error),
            },
            other => Self {
                is_transient: matches!(other, DownloadError::Download(_)),
                why: SourceError::unavailable(other),
            },
        }
    }
}

impl Archive {
    pub(crate) async fn receive(
        download: reqwest::Response,
        commit: &Sha,
        max_bytes: u64,
    ) -> Result<Self, DownloadError> {
        let body = download.bytes_stream();
        let body = body.map_err(|error| io::Error::other(error.without_url()));
        let (body, commit) = (SyncIoBridge::new(StreamReader::new(body)), commit.clone());
        let unpacked =
            tokio::task::spawn_blocking(move || Self::unpack(body, commit, max_bytes, MAX_ENTRIES));
        unpacked.await.map_err(io::Error::other)?
    }

    fn unpack(
        tarball: impl Read,
        commit: Sha,
        max_bytes: u64,
        max_entries: usize,
    ) -> Result<Self, DownloadError> {
        let max_tar_bytes = max_bytes.saturating_add(max_entries as u64 * ENTRY_OVERHEAD);
        let mut tar = tar::Archive::new(GzDecoder::new(tarball).take(max_tar_bytes));
        let mut file =
            BufWriter::with_capacity(1 << 16, tempfile::tempfile().map_err(DownloadError::Disk)?);
        let (mut spans, mut paths) = (HashMap::new(), HashMap::new());
        let (mut seen, mut end, mut bytes) = (0_u64, 0, Vec::new());
        for (count, entry) in tar.entries()?.enumerate() {
            let mut entry = entry?;
            seen = seen.saturating_add(entry.size());
            if seen > max_bytes {
                return Err(DownloadError::TooLarge(max_bytes));
            } else if count == max_entries {
                return Err(DownloadError::TooMany);
            }
            if !entry.header().entry_type().is_file() {
                continue;
            }
            let Some(path) = path_within(&entry.path_bytes()) else { continue };
            if entry.size() > MAX_SCANNED_BYTES as u64 {
                paths.insert(path, None);
                continue;
            }
            bytes.clear();
            entry.read_to_end(&mut bytes)?;
            let hash = git_hash(&bytes, &commit);
            if is_text(&bytes) && !spans.contains_key(&hash) {
                file.write_all(&bytes).map_err(DownloadError::Disk)?;
                let span = Span { start: end, length: bytes.len(), is_converted: false };
                spans.insert(hash.clone(), span);
                if bytes.contains(&b'\r') {
                    let converted = Span { is_converted: true, ..span };
                    spans.entry(git_hash(&with_line_feeds(&bytes), &commit)).or_insert(converted);
                }
                end += bytes.len() as u64;
            }
            paths.insert(path, Some(hash));
        }
        // Only the checksum at the very end shows that the download is whole.
        io::copy(&mut tar.into_inner(), &mut io::sink())?;
        let file = file.into_inner().map_err(|error| DownloadError::Disk(error.into_error()))?;
        Ok(Self { commit, file: Mutex::new(file), spans, paths, omitted: HashSet::new() })
    }

    pub(crate) fn holds(&self, hash: &Sha) -> bool {
        self.spans.contains_key(hash)
    }

    /// Git's hash of the archive's file at a path. `None` if there is none, or it is too large to be hashed.
    pub(crate) fn hash_at(&self, path: &RepoPath) -> Option<&Sha> {
        self.paths.get(path)?.as_ref()
    }

    /// Whether `path` is a source file that the archive lacks or has altered. `hash` is its hash in the git tree.
    pub(crate) fn omits_source(&self, path: &RepoPath, hash: &Sha) -> bool {
        path.is_product_code() && self.hash_at(path) != Some(hash)
    }

    pub(crate) fn get(&self, hash: &Sha) -> io::Result<Option<Vec<u8>>> {
        let Some(&Span { start, length, is_converted }) = self.spans.get(hash) else {
            return Ok(None);
        };
        let (mut file, mut bytes) =
            (self.file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; length]);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        Ok(Some(if is_converted { with_line_feeds(&bytes) } else { bytes }))
    }
}

fn with_line_feeds(text: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        match line.strip_suffix(b"\r\n") {
            Some(content) => converted.extend(content.iter().chain(b"\n")),
            None => converted.extend_from_slice(line),
        }
    }
    converted
}

/// The repository path of a tarball entry, without the top folder that wraps all entries. `None` if git could not have
/// that path, such as one with `..`.
fn path_within(entry: &[u8]) -> Option<RepoPath> {
    let entry = String::from_utf8_lossy(entry);
    let (_, path) = entry.split_once('/')?;
    path.split('/').all(|part| !matches!(part, "" | "." | "..")).then(|| path.into())
}

/// Computes git's hash of a file's content. It uses SHA-256 if `commit` is such a hash, or else SHA-1.
fn git_hash(bytes: &[u8], commit: &Sha) -> Sha {
    let is_sha_256 = commit.as_str().len() == 2 * SHA256.output_len();
    let mut hash = Context::new(if is_sha_256 { &SHA256 } else { &SHA1_FOR_LEGACY_USE_ONLY });
    hash.update(format!("blob {}\0", bytes.len()).as_bytes());
    hash.update(bytes);
    hex::encode(hash.finish()).parse().expect("the hash has 40 or 64 digits")
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;
    use tar::{EntryType, Header};

    use super::*;

    /// Builds a tarball. Names go into the header unchecked, so they can be malicious.
    fn tarball<'a>(entries: impl IntoIterator<Item = (EntryType, &'a str, &'a [u8])>) -> Vec<u8> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (kind, name, content) in entries {
            let mut header = Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_size(content.len() as u64);
            header.set_cksum();
            tar.append(&header, content).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }

    fn unpack(tarball: &[u8], max_bytes: u64) -> Result<Archive, DownloadError> {
        Archive::unpack(tarball, "a".repeat(40).parse().unwrap(), max_bytes, 8)
    }

    #[test]
    fn the_files_of_a_sha_256_repository_are_kept_under_that_hash() {
        let tarball = tarball([(EntryType::Regular, "top/a.rs", &b"hello\n"[..])]);
        let archive = Archive::unpack(&*tarball, "a".repeat(64).parse().unwrap(), 100, 8).unwrap();
        let hash =
            "2cf8d83d9ee29543b34a87727421fdecb7e3f3a183d337639025de576db9ebb4".parse().unwrap();
        assert_eq!(archive.get(&hash).unwrap().unwrap(), b"hello\n");
    }

    #[test]
    fn only_regular_files_at_plain_paths_are_kept_under_gits_hash() {
        let entries = [
            (EntryType::Regular, "top/../escape", &b"a"[..]),
            (EntryType::Regular, "top//etc/escape", b"b"),
            (EntryType::Symlink, "top/link", b""),
            (EntryType::Link, "top/hard", b""),
            (EntryType::Regular, "top/src/a.rs", b"hello\n"),
        ];
        let archive = unpack(&tarball(entries), 100).unwrap();
        let hash: Sha = "ce013625030ba8dba906f756967f9e9ca394464a".parse().unwrap();
        assert_eq!(archive.paths, [("src/a.rs".into(), Some(hash.clone()))].into());
        assert_eq!(archive.get(&hash).unwrap().unwrap(), b"hello\n");
    }

    #[test]
    fn an_oversized_or_truncated_tarball_is_refused() {
        let one = tarball([(EntryType::Regular, "top/a", &[b'a'; 101][..])]);
        assert!(matches!(unpack(&one, 100), Err(DownloadError::TooLarge(100))));
        assert!(matches!(unpack(&one[..one.len() - 4], 101), Err(DownloadError::Download(_))));
        let many = tarball(std::iter::repeat_n((EntryType::Directory, "top/", &b""[..]), 9));
        assert!(matches!(unpack(&many, 100), Err(DownloadError::TooMany)));
    }
}
