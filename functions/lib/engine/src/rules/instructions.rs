//! Finds the prose that a repository wrote for its reviewers.

use futures::future::join_all;

use super::{Reach, RuleSource, name_some, priority, without_bom};
use crate::redact::Redactor;
use crate::source::SourceError;
use crate::{RepoPath, Source};

/// Instructions go into every request, so what lies beyond this is left out.
const MAX_BYTES: usize = 32 << 10;

/// Where to look after the operator's own choice, in order.
const FALLBACKS: [&str; 6] = [
    ".github/thrillhousebot.md",
    ".ai/review-rules.md",
    "REVIEW.md",
    ".github/copilot-instructions.md",
    "AGENTS.md",
    "CLAUDE.md",
];

/// What was read at each place where instructions may be.
pub(super) struct Chain(Vec<(RepoPath, Result<Option<String>, SourceError>)>);

impl Chain {
    pub(super) async fn read(source: Option<&dyn Source>, first: &str) -> Self {
        let Some(source) = source else { return Self(Vec::new()) };
        let first = first.trim_start_matches("./").trim_start_matches('/');
        let paths = [first].into_iter().chain(FALLBACKS.into_iter().filter(|path| *path != first));
        let paths: Vec<_> = paths.map(RepoPath::from).collect();
        let texts = join_all(paths.iter().map(|path| source.read(path))).await;
        Self(paths.into_iter().zip(texts).collect())
    }

    /// The first file that was found, may be read and says anything.
    pub(super) fn first(
        self,
        is_denied: impl Fn(&RepoPath) -> bool,
        redactor: &Redactor,
        notes: &mut Vec<String>,
    ) -> Option<RuleSource> {
        let mut failures = Vec::new();
        let found =
            self.0.into_iter().filter(|(path, _)| !is_denied(path)).find_map(|(path, read)| {
                let text = read.map_err(|error| failures.push((path.clone(), error))).ok()??;
                let text = without_bom(&text).trim().replace("\r\n", "\n");
                (!text.is_empty()).then_some((path, text))
            });
        if let Some((_, cause)) = failures.first() {
            let paths: Vec<_> = failures.iter().map(|(path, _)| path.as_str()).collect();
            let paths = name_some(&paths);
            notes.push(format!("Any instructions in {paths} were not read: {cause}."));
        }

        // Redacted before it is cut, since half a secret may not be recognised.
        let (path, text) = found?;
        let mut text = redactor.text(&text).into_owned();
        if text.len() > MAX_BYTES {
            text.truncate(text.floor_char_boundary(MAX_BYTES));
            notes.push(format!("Only the first {} KiB of `{path}` were used.", MAX_BYTES >> 10));
        }
        Some(RuleSource {
            name: path.to_string(),
            text,
            reach: Reach::All,
            priority: priority::INSTRUCTIONS,
        })
    }
}
