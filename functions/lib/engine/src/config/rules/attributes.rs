//! Reads `linguist-generated` and `filter` from `.gitattributes` files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::slice;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use nitless_core::{Glob, Globs, RepoPath, Source, SourceError};

/// How many `.gitattributes` files are read, since each may cost a request to the forge.
const MAX_FILES: usize = 128;
/// How many of the folders above a path are searched for a `.gitattributes`.
const MAX_DEPTH: usize = 64;
const MAX_LINES: usize = 5000;
/// No further `.gitattributes` file is used once those read so far exceed this many bytes, or [`MAX_TOTAL_LINES`]
/// relevant patterns.
const MAX_TOTAL_BYTES: usize = 16 << 20;
const MAX_TOTAL_LINES: usize = 20_000;
const FILE_NAME: &str = ".gitattributes";

/// Whether a git filter's name says that it encrypts, as with `git-crypt`, transcrypt's `crypt`,
/// `git-agecrypt`, `sops` and `strongbox`.
pub fn is_encrypting_filter(name: &str) -> bool {
    const PARTS: [&str; 6] = ["crypt", "cipher", "sops", "vault", "strongbox", "openssl"];
    const WORDS: [&str; 5] = ["age", "enc", "gpg", "pgp", "seal"];
    let name = name.to_lowercase();
    PARTS.iter().any(|part| name.contains(part))
        || name.split(|c: char| !c.is_alphabetic()).any(|word| WORDS.contains(&word))
}

/// A property that `.gitattributes` can give a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mark {
    Generated,
    Encrypted,
    Lfs,
}

/// The attributes that a line of `.gitattributes` sets (`true`) or clears (`false`).
type Marks = Vec<(Mark, bool)>;

/// What a repository's `.gitattributes` files say about its files.
#[derive(Debug, Default)]
pub(super) struct Attributes {
    by_folder: HashMap<String, Lines>,
}

/// The lines of one `.gitattributes` that set or clear a [`Mark`].
#[derive(Debug)]
struct Lines {
    lines: Vec<Line>,
    /// Searches a path for the [`required_text`] of every `.gitattributes` glob at once. A glob can match the path only
    /// if its text is found.
    candidates: AhoCorasick,
}

/// One line of a `.gitattributes`.
#[derive(Debug)]
struct Line {
    glob: Glob,
    /// The glob, compiled on first use, since that takes about 20 KB. It holds `None` if the glob does not compile.
    compiled: OnceLock<Option<Globs>>,
    marks: Marks,
}

impl Lines {
    /// Whether the last line that matches `path` and mentions `mark` sets it. `None` if there is no such line.
    fn verdict(&self, path: &RepoPath, mark: Mark) -> Option<bool> {
        let found = self.candidates.find_overlapping_iter(path.as_str());
        let indices: BTreeSet<_> = found.map(|it| it.pattern().as_usize()).collect();
        indices.into_iter().rev().find_map(|index| {
            let Line { glob, compiled, marks } = &self.lines[index];
            let (_, is_set) = marks.iter().find(|(own, _)| *own == mark)?;
            let compiled = compiled.get_or_init(|| Globs::of_files(slice::from_ref(glob)).ok());
            compiled.as_ref()?.first_match(path).map(|_| *is_set)
        })
    }
}

/// A long piece of plain text that every path which matches the glob contains. The glob must have no `{a,b}`.
fn required_text(glob: &Glob) -> &str {
    let (before_classes, rest) = glob.as_str().split_once('[').unwrap_or((glob.as_str(), ""));
    let after_classes = rest.rsplit_once(']').map_or("", |(_, after)| after);
    let texts =
        [before_classes, after_classes].into_iter().flat_map(|it| it.split(['*', '?', '\\']));
    let texts = texts.map(|text| text.trim_matches('/'));
    texts.max_by_key(|text| text.len()).unwrap_or_default()
}

impl Attributes {
    /// Reads the `.gitattributes` files, starting with those above the `changed` paths. Also returns notes for the
    /// report: on the first file that could not be used, and on a limit that was reached.
    pub(super) async fn load(
        source: Option<&dyn Source>,
        changed: &[&RepoPath],
    ) -> (Self, Vec<String>) {
        let Some(source) = source else { return Default::default() };
        let folders = folders_to_read(source, changed).await;
        let paths: Vec<RepoPath> =
            folders.iter().take(MAX_FILES).map(|it| format!("{it}{FILE_NAME}").into()).collect();
        let texts = source.read_all(&paths).await;
        let (mut by_folder, mut macros, mut failures) =
            (HashMap::new(), HashMap::new(), Vec::new());
        let (mut bytes, mut patterns) = (0, 0);
        for ((folder, path), mut text) in folders.iter().zip(&paths).zip(texts) {
            if bytes > MAX_TOTAL_BYTES || patterns > MAX_TOTAL_LINES {
                let limit = format!("{} MiB or {MAX_TOTAL_LINES} patterns", MAX_TOTAL_BYTES >> 20);
                failures.push(format!(
                    "`{path}` and the `{FILE_NAME}` files after it were not used, because the files before it have more than {limit}."
                ));
                break;
            }
            // A bulk read has a lower size limit, so a large file is read alone.
            if matches!(text, Err(SourceError::TooLarge)) {
                text = source.read(path).await;
            }
            let text = text.map(Option::unwrap_or_default).map_err(|error| error.to_string());
            bytes += text.as_ref().map_or(0, String::len);
            match text.and_then(|text| parse(&text, folder.is_empty(), &mut macros)) {
                Ok(file) if file.lines.is_empty() => {}
                Ok(file) => {
                    patterns += file.lines.len();
                    by_folder.insert(folder.clone(), file);
                }
                Err(why) => failures.push(format!("`{path}` was not used: {why}.")),
            }
        }
        // An outage fails every read in the same way.
        let mut notes: Vec<_> = failures.into_iter().take(1).collect();
        if folders.len() > MAX_FILES && !by_folder.is_empty() {
            let count = folders.len();
            notes.push(format!("`{FILE_NAME}` was read in only {MAX_FILES} of {count} folders."));
        }
        (Self { by_folder }, notes)
    }

    /// Whether a path has an attribute. As in git, the deepest `.gitattributes` that sets or clears it for the path
    /// decides, by its last such line.
    pub(super) fn has(&self, path: &RepoPath, mark: Mark) -> bool {
        let verdicts = ancestors(path).take(MAX_DEPTH).filter_map(|folder| {
            self.by_folder.get(folder)?.verdict(&path.as_str()[folder.len()..].into(), mark)
        });
        verdicts.last().unwrap_or(false)
    }
}

/// The folders that hold a path, from the root down, each with its final `/`.
pub(super) fn ancestors(path: &RepoPath) -> impl Iterator<Item = &str> {
    let path = path.as_str();
    std::iter::once("").chain(path.match_indices('/').map(|(slash, _)| &path[..=slash]))
}

/// The folders that may have a `.gitattributes`. Those above a changed file come first, and then the shallowest.
async fn folders_to_read(source: &dyn Source, changed: &[&RepoPath]) -> Vec<String> {
    let above: HashSet<_> =
        changed.iter().flat_map(|path| ancestors(path).take(MAX_DEPTH)).chain([""]).collect();
    let listed = source.list(&"".into()).await;
    let folders: Vec<_> = match &listed {
        Ok(paths) => {
            let files = paths.iter().filter(|path| path.file_name() == FILE_NAME);
            files.filter_map(|path| ancestors(path).last()).collect()
        }
        Err(_) => above.iter().copied().collect(),
    };
    let rank = |folder: &str| (!above.contains(folder), folder.matches('/').count());
    let ranked: BTreeSet<_> = folders.into_iter().map(|folder| (rank(folder), folder)).collect();
    ranked.into_iter().map(|(_, folder)| folder.to_owned()).collect()
}

/// Parses a `.gitattributes`. Only the root's file may define macros, so it has to be parsed first.
fn parse(text: &str, is_root: bool, macros: &mut HashMap<String, Marks>) -> Result<Lines, String> {
    let lines = || super::without_bom(text).lines().filter_map(split_line);
    for (pattern, attributes) in lines().take(MAX_LINES) {
        if is_root && let Some(name) = pattern.strip_prefix("[attr]") {
            macros.insert(name.into(), marks(attributes, macros));
        }
    }
    let line = |(pattern, attributes): (&str, &str)| {
        let marks = marks(attributes, macros);
        // In git, a pattern that starts with `./` matches nothing.
        if marks.is_empty() || pattern.starts_with("[attr]") || pattern.starts_with("./") {
            return None;
        }
        // Git has no `{a,b}`, and knows `[[:space:]]` as the usual way to write a space here.
        let pattern = pattern.replace('{', r"\{").replace('}', r"\}").replace("[[:space:]]", " ");
        // Git also skips a line that it cannot use.
        Some(Line { glob: Glob::new(&pattern).ok()?, compiled: OnceLock::new(), marks })
    };
    let lines: Vec<_> = lines().filter_map(line).take(MAX_LINES + 1).collect();
    if lines.len() > MAX_LINES {
        return Err(format!(
            "more than {MAX_LINES} of its lines name `linguist-generated` or `filter`"
        ));
    }
    let candidates = AhoCorasick::new(lines.iter().map(|line| required_text(&line.glob)));
    Ok(Lines { candidates: candidates.map_err(|error| error.to_string())?, lines })
}

/// Splits a line of `.gitattributes` into its pattern and its attributes. `None` for a comment, a blank line or a
/// pattern alone.
fn split_line(line: &str) -> Option<(&str, &str)> {
    let line = Some(line.trim_start()).filter(|line| !line.starts_with('#'))?;
    match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"'),
        None => line.split_once([' ', '\t']),
    }
}

/// The [`Mark`]s that one line of `.gitattributes` sets or clears. If it names one twice, the last wins.
fn marks(attributes: &str, macros: &HashMap<String, Marks>) -> Marks {
    let mut marks = HashMap::new();
    for attribute in attributes.split_whitespace() {
        let (name, value) = attribute.split_once('=').unwrap_or((attribute, ""));
        let is_cleared = name.starts_with(['-', '!']);
        match name.trim_start_matches(['-', '!']) {
            "linguist-generated" => {
                marks.extend([(Mark::Generated, !is_cleared && value != "false")]);
            }
            "filter" => marks.extend([
                (Mark::Encrypted, is_encrypting_filter(value)),
                (Mark::Lfs, value == "lfs"),
            ]),
            _ => marks.extend(macros.get(attribute).into_iter().flatten().copied()),
        }
    }
    marks.into_iter().collect()
}
