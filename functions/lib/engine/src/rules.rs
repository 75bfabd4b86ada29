//! What a repository's default branch says about how to review it.

mod attributes;
mod denied;
mod file;
mod instructions;
#[cfg(test)]
mod tests;
mod yaml;

use futures::future::{join_all, join4};

use self::attributes::Generated;
use self::file::RepositoryFile;
use self::instructions::Chain;
use self::yaml::Fault;
use crate::context::Budget;
use crate::globs::{GlobError, Globs, split_list};
use crate::memory::{SUPPRESSIONS_FILE, SuppressionsFile};
use crate::redact::Redactor;
use crate::settings::IGNORED_FILES;
use crate::source::SourceError;
use crate::{Change, RepoPath, ReviewSettings, Source};

/// The names of the repository file. The first that exists is read.
const REPOSITORY_FILES: [&str; 4] = [
    ".github/nitless.yml",
    ".github/nitless.yaml",
    ".github/thrillhousebot.yml",
    ".github/thrillhousebot.yaml",
];

/// How many of a file's mistakes are spelt out.
const MAX_MISTAKES: usize = 10;
/// How many names one note lists.
const MAX_NAMES: usize = 5;
const MAX_QUOTED_CHARS: usize = 80;

/// The operator's and the repository's rules, together.
#[derive(Debug, Default)]
pub struct Rules {
    /// What the operator ignores.
    ignored: Globs,
    file: RepositoryFile,
    generated: Generated,
    instructions: Option<Instructions>,
    suppressions: Option<SuppressionsFile>,
    last_valid: Option<String>,
    broken: Option<String>,
    notes: Vec<String>,
}

/// A repository's prose instructions, for all files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instructions {
    /// The file that they came from.
    pub path: RepoPath,
    /// The prose, redacted.
    pub text: String,
}

/// Instructions for some paths only.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathInstructions {
    /// The glob, as written.
    pub glob: String,
    /// The prose, redacted.
    pub text: String,
}

/// What validation made of a repository file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Validation {
    /// It can be used, apart from what these sentences name.
    Usable(Vec<String>),
    /// It cannot be used.
    Invalid {
        /// The line at fault, where one is.
        line: Option<u32>,
        /// What is wrong.
        why: String,
    },
}

/// What looking for the repository file came to.
enum Lookup {
    /// There is no default branch, or the operator does not let repositories set rules.
    NotMade,
    Absent,
    Found(&'static str, String),
    Failed(&'static str, SourceError),
}

/// Whether a path is one of the names of the repository file.
pub fn is_repository_file(path: &RepoPath) -> bool {
    REPOSITORY_FILES.contains(&path.as_str())
}

/// The redactor that goes with what [`Rules::last_valid`] gave.
pub fn redactor(last_valid: Option<&str>) -> Redactor {
    last_valid.and_then(|text| RepositoryFile::parse(text).ok()).unwrap_or_default().redactor
}

/// Checks the text of a repository file.
pub fn validate(text: &str) -> Validation {
    match RepositoryFile::parse(text) {
        Ok(file) => Validation::Usable(mistakes(&file, "On")),
        Err(Fault { line, why }) => {
            Validation::Invalid { line, why: Redactor::default().text(&why).into() }
        }
    }
}

impl Rules {
    /// Reads the rules from the default branch, if there is one. The folders of the change may
    /// hold a `.gitattributes`. `last_valid` is what [`Rules::last_valid`] gave on an earlier
    /// review of this repository.
    pub async fn load(
        settings: &ReviewSettings,
        default_branch: Option<&dyn Source>,
        change: &Change,
        last_valid: Option<&str>,
    ) -> Self {
        let mut rules = Self { ignored: settings.ignored_files.globs.clone(), ..Self::default() };
        let paths = change.files.iter().map(|file| &file.path);
        let paths: Vec<_> = paths.filter(|it| rules.ignored.first_match(it).is_none()).collect();
        let configurable = default_branch.filter(|_| settings.repo_config_enabled);
        let (lookup, chain, (generated, attribute_notes), suppressions) = join4(
            look_up(configurable),
            Chain::read(default_branch, &settings.instructions_file),
            Generated::load(configurable, &paths),
            read_suppressions(configurable.filter(|_| settings.memory_enabled)),
        )
        .await;

        rules.generated = generated;
        rules.adopt(lookup, last_valid);
        let mut notes = std::mem::take(&mut rules.notes);
        if rules.broken.is_none() {
            rules.instructions =
                chain.first(|it| rules.is_denied(it), rules.redactor(), &mut notes);
            notes.extend(attribute_notes);
        }
        match suppressions {
            Ok(file) => rules.suppressions = Some(file),
            Err(why) if rules.broken.is_none() => {
                notes.push(format!(
                    "`{SUPPRESSIONS_FILE}` cannot be used, so no new finding is hidden: {why}."
                ));
            }
            Err(_) => {}
        }
        let negating = settings.ignored_files.negating.iter().take(MAX_MISTAKES);
        notes.extend(negating.map(|glob| {
            let (glob, why) = (quote(glob), GlobError::Negates);
            format!("In `REVIEW_IGNORED_FILES`, {glob} {why}, so it was dropped.")
        }));
        notes.extend(rules.idle_globs(change));
        rules.notes = notes.iter().map(|note| rules.redactor().text(note).into()).collect();
        rules
    }

    /// Takes on the repository file, or the last valid copy where the file cannot be used.
    fn adopt(&mut self, lookup: Lookup, last_valid: Option<&str>) {
        // An empty copy records that there was no file. That still holds for all we know while the
        // forge is down, but says nothing about a file that has since appeared.
        let real_copy = last_valid.filter(|copy| !copy.is_empty());
        let (trouble, copy) = match lookup {
            Lookup::NotMade => return,
            Lookup::Absent => return self.last_valid = Some(String::new()),
            Lookup::Found(name, text) => match RepositoryFile::parse(&text) {
                Ok(file) => {
                    self.notes.extend(mistakes(&file, &format!("In `{name}`,")));
                    (self.file, self.last_valid) = (file, Some(text));
                    return;
                }
                Err(fault) => {
                    (format!("`{name}` on the default branch is invalid: {fault}"), real_copy)
                }
            },
            Lookup::Failed(name, error) => (
                format!("`{name}` could not be read from the default branch: {error}"),
                if matches!(error, SourceError::TooLarge) { real_copy } else { last_valid },
            ),
        };
        match copy.and_then(|copy| RepositoryFile::parse(copy).ok()) {
            Some(file) => {
                self.file = file;
                self.notes.push(format!("{trouble}. The last valid rules were used."));
            }
            None => self.broken = Some(self.redactor().text(&trouble).into()),
        }
    }

    /// Names the ignore globs that somebody wrote and that had no effect on this change.
    fn idle_globs(&self, change: &Change) -> Option<String> {
        let paths = || change.files.iter().flat_map(|it| it.old_path.iter().chain([&it.path]));
        let mut idle = self.file.ignored.unmatched(paths());
        idle.extend(self.ignored.unmatched(paths()).into_iter().filter(|glob| !is_built_in(glob)));
        (!idle.is_empty() && !change.files.is_empty())
            .then(|| format!("Ignore globs that matched no changed file: {}.", name_some(&idle)))
    }

    /// What to keep for the next [`Rules::load`], if the repository file was just read and is
    /// valid, or is known to be absent.
    pub fn last_valid(&self) -> Option<&str> {
        self.last_valid.as_deref()
    }

    /// Why the repository's exclusions are unknown. Nothing may be sent to a model then.
    pub fn broken(&self) -> Option<&str> {
        self.broken.as_deref()
    }

    /// Why a file is not reviewed, if a glob, an attribute or the deny list says so.
    pub fn exclusion(&self, path: &RepoPath) -> Option<String> {
        if self.is_denied(path) {
            Some("may hold secrets, so it is never read".into())
        } else if let Some(glob) = self.ignored.first_match(path) {
            Some(format!("matches {} in REVIEW_IGNORED_FILES", quote(glob)))
        } else if let Some(glob) = self.file.ignored.first_match(path) {
            Some(format!("matches {} in the repository's ignored-files", quote(glob)))
        } else {
            self.generated.contains(path).then(|| "marked linguist-generated".into())
        }
    }

    /// Whether a file must never be read, under any name.
    pub fn is_denied(&self, path: &RepoPath) -> bool {
        denied::contains(path) || self.file.denied.first_match(path).is_some()
    }

    /// Whether a file that is not under review may be shown to the model. Lockfiles and generated
    /// code may, and nothing that the operator or the repository has named.
    pub fn may_open(&self, path: &RepoPath) -> bool {
        !self.is_denied(path)
            && self.file.ignored.first_match(path).is_none()
            && self.ignored.matches(path).all(is_built_in)
    }

    pub(crate) fn context_budget(&self) -> &Budget {
        &self.file.context
    }

    /// The redactor, with the repository's additions.
    pub fn redactor(&self) -> &Redactor {
        &self.file.redactor
    }

    /// The first file of the instructions chain.
    pub fn instructions(&self) -> Option<&Instructions> {
        self.instructions.as_ref()
    }

    /// The path instructions that govern a file, in the order they were declared.
    pub fn instructions_for(&self, path: &RepoPath) -> Vec<&PathInstructions> {
        let scopes = self.file.scopes.iter();
        scopes.filter_map(|(globs, scope)| globs.first_match(path).map(|_| scope)).collect()
    }

    /// The committed suppressions, unless their file is there and cannot be used.
    pub(crate) fn suppressions(&self) -> Option<&SuppressionsFile> {
        self.suppressions.as_ref()
    }

    /// What the summary should say about the rules, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

fn is_built_in(glob: &str) -> bool {
    split_list(IGNORED_FILES).any(|built_in| built_in == glob)
}

async fn read_suppressions(source: Option<&dyn Source>) -> Result<SuppressionsFile, String> {
    let Some(source) = source else { return Ok(SuppressionsFile::default()) };
    let text = source.read(&SUPPRESSIONS_FILE.into()).await.map_err(|error| error.to_string())?;
    SuppressionsFile::parse(&text.unwrap_or_default())
}

async fn look_up(source: Option<&dyn Source>) -> Lookup {
    let Some(source) = source else { return Lookup::NotMade };
    let paths = REPOSITORY_FILES.map(RepoPath::from);
    let reads = join_all(paths.iter().map(|path| source.read(path))).await;
    let first = REPOSITORY_FILES.into_iter().zip(reads).find_map(|(name, read)| match read {
        Ok(text) => Some(Lookup::Found(name, text?)),
        Err(error) => Some(Lookup::Failed(name, error)),
    });
    first.unwrap_or(Lookup::Absent)
}

/// A sentence for each of a usable file's first mistakes, starting with `place` and its line.
fn mistakes(file: &RepositoryFile, place: &str) -> Vec<String> {
    let total = file.notes.len();
    let named = file.notes.iter().take(MAX_MISTAKES);
    named
        .map(|mistake| format!("{place} {}.", file.redactor.text(mistake)))
        .chain((total > MAX_MISTAKES).then(|| format!("The file has {total} mistakes in all.")))
        .collect()
}

/// Somebody's text, short and on one line, for a note.
fn quote(text: &str) -> String {
    let text = Redactor::default().text(text).replace(|c: char| c == '`' || c.is_control(), " ");
    let end = text.char_indices().nth(MAX_QUOTED_CHARS).map(|(end, _)| end);
    end.map_or_else(|| format!("`{text}`"), |end| format!("`{}…`", &text[..end]))
}

fn name_some(names: &[&str]) -> String {
    let list = names.iter().take(MAX_NAMES).map(|name| quote(name)).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MAX_NAMES) {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
