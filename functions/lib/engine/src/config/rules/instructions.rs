//! Finds the prose that a repository wrote for its reviewers.

use std::collections::BTreeMap;

use nitless_core::{RepoPath, Source, SourceError};

use super::imports::RuleFile;
use super::page::Page;
use super::{FileSet, RuleSource, Rules, links, list_names, priority, quote, without_bom};

/// The most bytes of the instructions file that are used, because they go into every model request.
const MAX_BYTES: usize = 32 << 10;

/// The paths at which to look for review instructions, in order, after `REVIEW_INSTRUCTIONS_FILE`.
const FALLBACKS: [&str; 6] = [
    ".github/thrillhousebot.md",
    ".ai/review-rules.md",
    "REVIEW.md",
    ".github/copilot-instructions.md",
    "AGENTS.md",
    "CLAUDE.md",
];

/// The result of reading each path at which the review instructions may be.
pub(super) struct InstructionFiles(Vec<(RepoPath, links::Read)>);

impl InstructionFiles {
    pub(super) async fn read(source: Option<&dyn Source>, first: &str) -> Self {
        let Some(source) = source else { return Self(Vec::new()) };
        let first = first.trim_start_matches("./").trim_start_matches('/');
        let paths = [first].into_iter().chain(FALLBACKS.into_iter().filter(|path| *path != first));
        let paths: Vec<_> = paths.map(RepoPath::from).collect();
        let texts = links::read_through(source, &paths).await;
        Self(paths.into_iter().zip(texts).collect())
    }

    /// The first candidate for the review instructions file that exists, may be read and is not blank. Its text is
    /// redacted and cut to [`MAX_BYTES`]. Any problems are added to `notes`.
    pub(super) fn first(self, rules: &Rules, notes: &mut Vec<String>) -> Option<RuleFile> {
        let mut failures = BTreeMap::<String, Vec<RepoPath>>::new();
        let found = self.0.into_iter().find_map(|(path, read)| {
            let usable =
                read.and_then(|found| found.map(|it| usable(&path, it, rules)).transpose());
            let note = |error: SourceError| {
                failures.entry(error.to_string()).or_default().push(path.clone());
            };
            let (real, text) = usable.map_err(note).ok()??;
            (!without_bom(&text).trim().is_empty()).then_some((path, real, text))
        });
        // In an outage each file may have a different message, so the number of notes is limited.
        for (cause, paths) in failures.iter().take(2) {
            let paths = list_names(&paths.iter().map(RepoPath::as_str).collect::<Vec<_>>());
            notes.push(format!("Any instructions in {paths} were not read: {cause}."));
        }

        // Redacted before it is cut, since half a secret may not be recognised.
        let (path, real, whole) = found?;
        let mut text = rules.redactor().text(&Page::plain(&whole).body).into_owned();
        if text.len() > MAX_BYTES {
            text.truncate(text.floor_char_boundary(MAX_BYTES));
            notes.push(format!("Only the first {} KiB of `{path}` are used. Shorten it, or move parts to files that `rules.files` lists.", MAX_BYTES >> 10));
        }
        let (name, priority) = (path.to_string(), priority::INSTRUCTIONS);
        let source = RuleSource { name, text, applies_to: FileSet::All, priority };
        Some(RuleFile::new(path, real, &whole, source))
    }
}

/// Checks a file of review instructions, and returns its `real` path (links resolved) and text. Fails if it is binary
/// or may hold secrets, or if `path` is a link to a file hidden from the model. `path` itself may be ignored.
fn usable(
    path: &RepoPath,
    (real, text): (RepoPath, String),
    rules: &Rules,
) -> Result<(RepoPath, String), SourceError> {
    let why = if let Some(why) = rules.why_secret(path) {
        format!("it {why}")
    } else if real != *path
        && let Some(why) = rules.why_not_opened(&real)
    {
        format!("the link leads to {}, which {why}", quote(real.as_str()))
    } else if nitless_core::content::git_calls_binary(text.as_bytes()) {
        "it is not text".into()
    } else {
        return Ok((real, text));
    };
    Err(SourceError::unavailable(why))
}
