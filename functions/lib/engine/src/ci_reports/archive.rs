//! Unpacks a ZIP archive in memory, within limits that hold whatever its headers claim.

use std::io::{Cursor, Read};

use nitless_core::evidence::MAX_ARCHIVE_BYTES;
use zip::ZipArchive;

use super::{Collector, Kind};

/// The size of the largest CI report that is read.
pub const MAX_REPORT_BYTES: usize = 64 << 20;
/// The most bytes that are unpacked from ZIP archives for one review.
pub(super) const MAX_UNPACKED_BYTES: usize = 256 << 20;
const MAX_FILES: usize = 5000;
/// The extensions of the files that are unpacked from a ZIP of CI reports. Reports often come with HTML pages, which
/// are not worth unpacking.
const ENDINGS: [&str; 10] =
    ["xml", "info", "lcov", "dat", "sarif", "json", "txt", "log", "out", "md"];

pub(super) fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

pub(super) fn may_be_a_report(name: &str) -> bool {
    let ending = name.rsplit('/').next().and_then(|name| name.rsplit_once('.'));
    !name.ends_with('/')
        && !name.starts_with("__MACOSX/")
        && ending.is_none_or(|(_, it)| ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(it)))
}

impl Collector<'_> {
    /// Reads the CI reports in a ZIP archive, and returns whether it has any. A damaged file does not affect the
    /// others.
    pub(super) fn add_archive(
        &mut self,
        name: &str,
        kind: Option<Kind>,
        bytes: &[u8],
    ) -> Result<bool, String> {
        if bytes.len() > MAX_ARCHIVE_BYTES {
            return Err(format!("it is larger than {} MiB", MAX_ARCHIVE_BYTES >> 20));
        }
        let mut archive = ZipArchive::new(Cursor::new(bytes))
            .map_err(|error| format!("it is a damaged archive ({error})"))?;
        let named = (0..archive.len())
            .filter_map(|at| Some((archive.name_for_index(at)?.ok()?.into_owned(), at)));
        let mut files: Vec<_> =
            named.filter(|(name, _)| may_be_a_report(name)).take(MAX_FILES + 1).collect();
        if files.len() > MAX_FILES {
            return Err(format!("it holds more than {MAX_FILES} reports"));
        }
        files.sort();
        let mut has_report = false;
        for (file, at) in files {
            let (mut bytes, most) = (Vec::new(), self.unpack_bytes_left.min(MAX_REPORT_BYTES));
            let unpacked = archive
                .by_index(at)
                .map_err(Into::into)
                .and_then(|it| it.take(most as u64 + 1).read_to_end(&mut bytes));
            self.unpack_bytes_left =
                self.unpack_bytes_left.checked_sub(bytes.len()).ok_or_else(|| {
                    format!("a review unpacks {} MiB at most", MAX_UNPACKED_BYTES >> 20)
                })?;
            let read = unpacked
                .map_err(|error| format!("it cannot be unpacked ({error})"))
                .and_then(|_| self.add_file(&file, kind, &bytes));
            has_report |= read.unwrap_or_else(|why| {
                self.miss(&format!("{name}/{file}"), &why);
                true
            });
        }
        Ok(has_report)
    }
}
