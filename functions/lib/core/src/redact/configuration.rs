//! Finds the passwords in a configuration file. Such a file has no variables, so a value without quotes is
//! treated like a quoted one, and runs to the end of its line.

use std::ops::Range;

use super::candidate::is_secret_value;
use super::entries::{self, Line};
use super::names::{MAX_NAME_BYTES, Name, is_name_byte, name_length};
use super::roles::Role;
use super::syntax::Syntax;
use super::words::{self, WordList};
use super::{looks, window_before};

/// How many bytes before a name such as `password` are searched for the start of its line, in a configuration file.
const MAX_LEAD_BYTES: usize = 3 * MAX_NAME_BYTES;

/// Words which show that a configuration key such as `existingSecret` only names a secret kept elsewhere.
const REFERENCES: WordList = WordList::new("existing pull tls");

/// The byte range of the password that a configuration file's `text` assigns to the key `name`. `None` if the key does
/// not mean a password, or its value is no secret.
pub(super) fn secret_of(text: &str, name: &Name<'_>) -> Option<Range<usize>> {
    let last = words::parts(name.text).last()?;
    let is_reference = last.eq_ignore_ascii_case("secret") && REFERENCES.has_part_of(name.text);
    if is_reference || !name.means_password_as_key() {
        return None;
    }
    let value = value_of_key(text, name).or_else(|| value_of_field(text, name))?;
    let is_secret = !looks::like_no_value(&text[value.clone()])
        && is_secret_value(text, value.clone(), name.text, Role::Password, Syntax::Configuration);
    is_secret.then_some(value)
}

/// The range of a name's value where both are inside a longer value, as `password` is in `host=db;password=…`.
fn value_of_field(text: &str, name: &Name<'_>) -> Option<Range<usize>> {
    text[..name.range.start].strip_suffix([' ', ';', '&', '?', '"', '\''])?;
    let rest = text[name.range.end..].strip_prefix('=')?;
    let (start, length) = (name.range.end + 1, name_length(rest.bytes()));
    // A comma or a bracket after the word shows a script's code.
    let is_whole = rest[length..].chars().next().is_none_or(|it| " \r\n;&\"'".contains(it));
    is_whole.then_some(start..start + length)
}

/// The range of the value on a configuration line such as `password: value`, if `name` is that line's key.
fn value_of_key(text: &str, name: &Name<'_>) -> Option<Range<usize>> {
    let lead = window_before(text, name.range.start, MAX_LEAD_BYTES).rsplit('\n').next()?;
    // A setting that is commented out still holds its password.
    let outer = lead.trim_start_matches([' ', '\t', '#', ';', '-']);
    let is_key = outer.bytes().all(|it| is_name_byte(it) || b".\"'".contains(&it));
    if !is_key || lead.len() + 4 > MAX_LEAD_BYTES {
        return None;
    }
    let line = text[name.range.end..].lines().next()?.trim_end();
    let rest = Line { text: line, start: name.range.end, indent: 0 };
    let rest = ["\"", "'", ""].into_iter().find_map(|quote| rest.after(quote))?;
    let is_comment = lead.contains(['#', ';']);
    let value = match rest.after("=").or_else(|| rest.after(":")) {
        Some(value) => entries::scalar(text, &value),
        // Some programs take `key value`, with no operator.
        None if line.starts_with([' ', '\t']) && !is_comment && !rest.text.contains(' ') => {
            entries::scalar(text, &rest)
        }
        None => return None,
    };
    let written = &text[value.clone()];
    let is_prose = is_comment && line.starts_with(':') && written.contains(' ');
    let is_collection = written.starts_with(['[', '{']) && written.contains([' ', '"', '\'']);
    (!is_prose && !is_collection).then_some(value)
}
