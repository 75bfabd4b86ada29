//! Recognises the pointer that Git LFS commits in place of a file.

use crate::change::{ChangeKind, FileChange, Hunk, Side};

/// The most lines in a Git LFS pointer file: a version, up to ten extensions, an object id and a size.
const MAX_LINES: u32 = 13;

/// Whether a file is a Git LFS pointer after the change, or was one before it was deleted. Only the lines in its hunks
/// are checked, and they must include the `oid` line.
pub fn is_pointer(file: &FileChange) -> bool {
    let side = if file.kind == ChangeKind::Deleted { Side::Old } else { Side::New };
    is_pointer_on(file.hunks(), side)
}

/// Whether a file was a Git LFS pointer before the change. Only the lines in `hunks` are checked, and they must include
/// the `oid` line.
pub fn was_pointer(hunks: &[Hunk]) -> bool {
    is_pointer_on(hunks, Side::Old)
}

fn is_pointer_on(hunks: &[Hunk], side: Side) -> bool {
    let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
    let mut lines = lines.filter_map(|line| Some((line.place.on(side)?, line.text.as_str())));
    lines.clone().all(|(number, text)| number <= MAX_LINES && is_pointer_line(text))
        && lines.any(|(_, text)| text.starts_with("oid "))
}

fn is_pointer_line(line: &str) -> bool {
    let is_hash = |value: &str| {
        let digits = value.strip_prefix("sha256:").unwrap_or_default();
        digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let is_extension = |key: &str| {
        key.starts_with("ext-") && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match line.split_once(' ') {
        Some(("version", url)) => url == "https://git-lfs.github.com/spec/v1",
        Some(("size", bytes)) => bytes.parse::<u64>().is_ok(),
        Some((key, value)) => (key == "oid" || is_extension(key)) && is_hash(value),
        None => false,
    }
}
