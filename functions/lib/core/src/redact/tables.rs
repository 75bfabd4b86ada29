//! Finds the cells of a CSV or TSV file that are in a column for secrets.

use std::ops::Range;

use super::candidate::is_secret_value;
use super::roles::Role;
use super::syntax::Syntax;
use super::{entries, looks, names};

pub const SEPARATORS: [char; 4] = ['|', ';', '\t', ','];
/// The most words in the heading of a table's column of secrets. A longer heading is a sentence that only mentions a
/// secret.
const MAX_HEADING_WORDS: usize = 3;

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut lines = entries::lines(text, 0);
    let Some(first) = lines.find(|it| !it.text.starts_with("# ") && !it.text.starts_with("sep="))
    else {
        return Vec::new();
    };
    let separator = SEPARATORS.into_iter().max_by_key(|it| first.text.matches(*it).count());
    let mut rows =
        Rows { text, at: first.start - first.indent, separator: separator.unwrap_or(',') };
    let headings = rows.next().unwrap_or_default();
    let roles: Vec<_> = headings.iter().map(|it| role_of(&text[it.clone()])).collect();
    if roles.iter().all(Option::is_none) {
        return Vec::new();
    }

    let mut secrets = Vec::new();
    for row in rows {
        // A line of prose is no row, so a cell may have spaces only where the columns fit.
        let fits = row.len() == headings.len() && row.len() > 1;
        for ((cell, heading), role) in row.into_iter().zip(&headings).zip(&roles) {
            let (value, heading) = (&text[cell.clone()], &text[heading.clone()]);
            let is_secret = match *role {
                None => false,
                Some(Role::Password) => {
                    (fits || !value.contains(' '))
                        && value != heading
                        && !looks::like_no_value(value)
                }
                Some(role) => is_secret_value(text, cell.clone(), heading, role, Syntax::Table),
            };
            if is_secret {
                let lines = entries::lines(&text[..cell.end], cell.start);
                secrets.extend(lines.map(|line| line.start..line.end()));
            }
        }
    }
    secrets
}

/// What kind of secret a column with this heading holds, if any.
pub(super) fn role_of(heading: &str) -> Option<Role> {
    if heading.len() > names::MAX_NAME_BYTES || heading.split(' ').count() > MAX_HEADING_WORDS {
        return None;
    }
    let joined = heading.replace(' ', "_");
    let roles = names::find(&joined).into_iter().map(|name| {
        // A column `pass` is more often the result of a test.
        let is_password = name.means_password_as_key() && !heading.eq_ignore_ascii_case("pass");
        if is_password { Role::Password } else { name.role }
    });
    roles.max().filter(|role| *role >= Role::Credential)
}

/// An iterator over the rows of a table such as CSV. A row is the byte ranges of its cells, without quotes.
struct Rows<'r> {
    text: &'r str,
    at: usize,
    separator: char,
}

impl Iterator for Rows<'_> {
    type Item = Vec<Range<usize>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.text.get(self.at..).filter(|rest| !rest.is_empty())?;
        let mut cells = Vec::new();
        loop {
            let rest = self.text[self.at..].trim_start_matches([' ', '\u{feff}']);
            let start = self.text.len() - rest.len();
            let quoted = self.quoted_length(rest);
            let from = quoted.unwrap_or(0);
            let length =
                rest[from..].find([self.separator, '\n']).map_or(rest.len(), |it| from + it);
            cells.push(match quoted {
                Some(length) => start + 1..start + length - 1,
                None => start..start + rest[..length].trim_end().len(),
            });
            self.at = start + length + 1;
            if !rest[length..].starts_with(self.separator) {
                return Some(cells);
            }
        }
    }
}

impl Rows<'_> {
    /// The length in bytes, with its quotes, of the quoted CSV cell that `text` starts with, if any. A quote inside a
    /// cell is written twice.
    fn quoted_length(&self, text: &str) -> Option<usize> {
        let mut rest = text.strip_prefix('"')?;
        loop {
            rest = rest.split_once('"')?.1;
            let Some(after) = rest.strip_prefix('"') else { break };
            rest = after;
        }
        let ends_cell = rest.is_empty() || rest.starts_with([self.separator, ' ', '\r', '\n']);
        ends_cell.then_some(text.len() - rest.len())
    }
}
