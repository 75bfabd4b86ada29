//! Reports the lines that should have been read and were not.

use std::collections::BTreeMap;

use nitless_core::Place;

use crate::report::{FileReport, FileStatus};
use crate::scope::{Piece, Scope};

/// How many ranges of lines are listed in a message about unread lines.
const MAX_RANGES_NAMED: usize = 8;

/// Lines of the diff that the model should have read and did not.
#[derive(Clone)]
pub(crate) struct Gap {
    pub(crate) piece: Piece,
    pub(crate) why: UnreadReason,
}

/// Why the model did not read some lines. Each message is a phrase to put after a colon. Any remedy follows it as a
/// sentence with no full stop.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum UnreadReason {
    #[error("{0}")]
    Failed(String),
    #[error(
        "the change has {lines} changed lines, and the limit is {cap}. Split the change, or ask the \
         person who runs Nitless to raise `REVIEW_MAX_CHANGED_LINES`"
    )]
    TooLarge { lines: usize, cap: usize },
    #[error("{0}")]
    Allowance(String),
    #[error(
        "the limit on model calls was reached. For a higher limit, ask the person who runs Nitless to \
         raise `REVIEW_MAX_AI_CALLS`"
    )]
    CallCap,
    #[error(
        "the limit on tokens was reached. For a higher limit, ask the person who runs Nitless to \
         raise `REVIEW_MAX_TOKENS_PER_REVIEW`"
    )]
    Ceiling,
    #[error(
        "the model's answer was cut at its output limit. Ask the person who runs Nitless to \
         raise `max-output-tokens` in `AI_MODELS`"
    )]
    Cut,
    #[error("the model stopped in the middle of its answer")]
    Unfinished,
    #[error(
        "the model's server dropped a part of the prompt. Ask the person who runs Nitless to \
         set the model's real `context-tokens` in `AI_MODELS`"
    )]
    Truncated,
    #[error(
        "some changed lines do not fit in a prompt. Ask the person who runs Nitless to \
         raise `REVIEW_MAX_INPUT_TOKENS`"
    )]
    NoRoom,
}

impl UnreadReason {
    /// Whether the lines are unread because of one review's limit on calls or tokens, so that another review can read
    /// them.
    pub(crate) fn is_review_limit(&self) -> bool {
        matches!(self, Self::CallCap | Self::Ceiling)
    }

    /// The short form of this reason, shown beside each unread file. A limit affects many files, so it is explained
    /// only once, in the report's `cause`.
    fn beside_file(&self) -> String {
        match self {
            Self::CallCap => "over the limit on calls".into(),
            Self::Ceiling => "over the limit on tokens".into(),
            Self::Allowance(_) => "over the spending limit".into(),
            Self::TooLarge { .. } => "over the limit on changed lines".into(),
            Self::Cut => "the model's answer was cut at its output limit".into(),
            Self::Truncated => "the model's server dropped a part of the prompt".into(),
            Self::NoRoom => "too large for a prompt".into(),
            Self::Failed(_) | Self::Unfinished => self.to_string(),
        }
    }
}

/// The review status of every file, and the distinct reasons why any lines were not read.
pub(crate) fn file_reports(scope: &Scope, gaps: &[Gap]) -> (Vec<FileReport>, Vec<UnreadReason>) {
    let gaps = joined(gaps);
    let mut unread = vec![BTreeMap::<&UnreadReason, Vec<Vec<Place>>>::new(); scope.files.len()];
    for Gap { piece, why } in &gaps {
        let places = piece.lines(scope).iter().map(|line| line.place);
        let changed: Vec<_> = places.filter(|place| place.is_changed()).collect();
        if !changed.is_empty() {
            unread[piece.file].entry(why).or_default().push(changed);
        }
    }
    let mut causes: Vec<UnreadReason> =
        unread.iter().flat_map(BTreeMap::keys).copied().cloned().collect();
    causes.sort();
    causes.dedup();
    let files = scope.files.iter().zip(unread).map(|(file, unread)| {
        let lines = file.change.lines();
        let changed = lines.filter(|line| line.place.is_changed()).count();
        let status = match unread.keys().next() {
            None => return file.report(None),
            Some(UnreadReason::Failed(_)) => FileStatus::Failed,
            Some(_) => FileStatus::Omitted,
        };
        let reasons = unread.into_iter().map(|(why, runs)| {
            if runs.iter().map(Vec::len).sum::<usize>() == changed {
                why.beside_file()
            } else {
                format!("{} not read: {}", name_lines(&runs), why.beside_file())
            }
        });
        file.report(Some((status, reasons.collect::<Vec<_>>().join("; "))))
    });
    (files.collect(), causes)
}

/// Sorts the unread ranges in the order of the diff, and joins those that touch or overlap and have the same reason.
fn joined(gaps: &[Gap]) -> Vec<Gap> {
    let mut gaps = gaps.to_vec();
    gaps.sort_by_key(|Gap { piece, .. }| (piece.file, piece.hunk, piece.lines.start));
    gaps.dedup_by(|Gap { piece: next, why }, kept| {
        let continues = (kept.piece.file, kept.piece.hunk, &kept.why)
            == (next.file, next.hunk, why)
            && next.lines.start <= kept.piece.lines.end;
        if continues {
            kept.piece.lines.end = kept.piece.lines.end.max(next.lines.end);
        }
        continues
    });
    gaps
}

/// Describes ranges of changed lines for a message, such as "lines 3-7, old line 12". A range with only deleted lines
/// has the numbers of the old file.
fn name_lines(runs: &[Vec<Place>]) -> String {
    let named = runs.iter().take(MAX_RANGES_NAMED).map(|run| {
        let is_added = |place: &&Place| matches!(place, Place::Added(_));
        let added = run.iter().find(is_added).zip(run.iter().rfind(is_added));
        let (side, (first, last)) =
            added.map_or(("old ", (&run[0], &run[run.len() - 1])), |ends| ("", ends));
        if first == last {
            format!("{side}line {}", first.number())
        } else {
            format!("{side}lines {}-{}", first.number(), last.number())
        }
    });
    let named = named.collect::<Vec<_>>().join(", ");
    match runs.len().saturating_sub(MAX_RANGES_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
