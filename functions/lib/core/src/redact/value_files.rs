//! Finds the secrets in a file that holds nothing else, such as `secrets/db` or `db_password.txt`. The
//! name that says they are secret is the file's own.

use std::ops::Range;

use super::candidate::is_secret_value;
use super::roles::Role;
use super::syntax::Syntax;
use super::{entries, looks, tables};
use crate::RepoPath;
use crate::content::Format;

/// What kind of secret a file holds, if its name or its folder says that it holds one.
pub(super) fn role_of(path: &RepoPath) -> Option<Role> {
    let name = path.file_name().trim_start_matches('.');
    let stem = name.strip_suffix(".txt").unwrap_or(name);
    let is_about_folder = stem.starts_with("git") || stem.eq_ignore_ascii_case("readme");
    if stem.contains('.') || is_about_folder || Format::of(path) != Format::Other {
        return None;
    }
    let folder = path.folder().rsplit('/').next().unwrap_or_default();
    if matches!(folder, "secrets" | ".secrets") || stem.ends_with("passwords") {
        return Some(Role::Password);
    }
    tables::role_of(stem)
}

pub(super) fn find(text: &str, role: Role) -> Vec<Range<usize>> {
    if text.trim_start().starts_with("#!") {
        return Vec::new();
    }
    let lines = entries::lines(text, 0).filter(|line| {
        if role == Role::Password && !line.text.contains([' ', '\t', ',', ';']) {
            !looks::like_no_value(line.text)
        } else {
            is_secret_value(text, line.start..line.end(), "", role, Syntax::Values(role))
        }
    });
    lines.map(|line| line.start..line.end()).collect()
}
