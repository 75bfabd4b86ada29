//! Detects from a file's name how its values are written.

use super::roles::Role;
use super::value_files;
use super::words::WordList;
use crate::RepoPath;
use crate::content::Format;

const CONFIGURATION: WordList = WordList::new(
    "cfg cnf conf config env gitconfig ini npmrc properties service toml yaml yarnrc yml",
);
const TABLES: WordList = WordList::new("csv dat psv tab tsv txt");
const JSON: WordList = WordList::new("json json5 jsonc");
/// Suffixes of copies and templates, skipped to find a file's real extension, as in `app.ini.example`.
const COPIES: WordList = WordList::new(
    "bak default dev dist erb example in j2 jinja local orig prod production sample template tmpl tpl",
);
/// Folder and file names that mark translation files, where `password` names a label and not a secret.
const TRANSLATIONS: WordList =
    WordList::new("i18n l10n lang langs languages locale locales translation translations");

/// The format of a text that is searched for secrets, which decides what counts as a value in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// The text is code or prose, or is not from a file. An unquoted word may be a variable, and not a secret value.
    Unknown,
    /// A configuration file: keys and values, with no variables. A word without quotes is a value.
    Configuration,
    Json,
    /// A table such as CSV, whose first line may hold the headings of the columns.
    Table,
    /// A translation file, whose values are the labels and messages of a user interface.
    Translation,
    /// A file whose name says that it holds secrets, so each whole line may be one. The value is their kind.
    Values(Role),
}

impl Syntax {
    pub fn of(path: &RepoPath) -> Self {
        let mut extensions = path.file_name().rsplit('.');
        let extension = extensions.find(|it| !COPIES.has(it)).unwrap_or_default();
        let stem = path.file_name().split(['.', '_']).next().unwrap_or_default();
        let is_translation = path.folder().split('/').chain([stem]).any(|it| TRANSLATIONS.has(it));
        // Java keeps its translations in files such as `messages_nl.properties`.
        let is_translation = is_translation || stem.eq_ignore_ascii_case("messages");
        if !is_translation && let Some(role) = value_files::role_of(path) {
            Self::Values(role)
        } else if TABLES.has(extension) && Format::of(path) != Format::Code {
            Self::Table
        } else if is_translation {
            Self::Translation
        } else if !path.file_name().contains('.') {
            Self::Unknown
        } else if CONFIGURATION.has(extension) {
            Self::Configuration
        } else if JSON.has(extension) {
            Self::Json
        } else {
            Self::Unknown
        }
    }
}
