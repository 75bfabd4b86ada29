//! Fills a budget with excerpts, best first, and shows no line twice.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use nitless_core::{RepoPath, Side, tokens};
use nitless_syntax::Definition;

use crate::config::context_budget::{Budget, Section};
use crate::context::codebase::{Document, ShownLines, heading};
use crate::scope::{Piece, Scope};

/// The tokens of the `…` that stands for left-out lines in a prompt.
const GAP_TOKENS: usize = 2;

/// The priority of an excerpt of related code for a prompt, highest first. Signatures come before bodies, so that a
/// small budget shortens the definitions that are shown before it leaves any out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// The code that a finding quotes as evidence.
    Cited,
    /// The signature of a definition that a changed line uses.
    Signature,
    /// The signature of the definition that contains a changed line.
    Enclosing,
    /// The import of a name that a changed line uses.
    Import,
    /// The signature of a base type, or of a method that the change overrides.
    Base,
    /// Code that the change may break, such as a use or an implementation of something that is gone or has a new
    /// signature or value.
    BrokenCaller,
    /// An excerpt of a test that uses a definition which the reviewed change removes, or gives a new signature or
    /// value.
    BrokenTest,
    /// The signature of a definition that is used by code which the change only moves.
    MovedSignature,
    /// The rest of the definition that contains a changed line.
    EnclosingBody,
    ShortBody,
    /// A use of a definition whose body has changed, but not its signature.
    Caller,
    /// A line of documentation that names something that is gone or has a new signature or value.
    Documentation,
    Body,
    /// The signature of a definition that only the unchanged lines around the change use.
    NearbySignature,
    /// The body of a definition that is used only by moved code or by the unchanged lines around the change.
    NearbyBody,
    CallerBody,
    Test,
    TestName,
    OtherImport,
    LongBody,
    CallerType,
}

impl Rank {
    fn section(self) -> Option<Section> {
        match self {
            Self::EnclosingBody => Some(Section::FullFile),
            Self::BrokenCaller | Self::Caller | Self::CallerBody | Self::CallerType => {
                Some(Section::Usages)
            }
            Self::BrokenTest | Self::Test | Self::TestName => Some(Section::Tests),
            _ => None,
        }
    }
}

/// Lines of one file that are shown together or not at all.
pub(super) struct Excerpt {
    document: Arc<Document>,
    lines: Vec<RangeInclusive<u32>>,
}

impl Excerpt {
    /// An excerpt of some lines, with the first line of each definition that contains them.
    pub(super) fn of(document: &Arc<Document>, lines: RangeInclusive<u32>) -> Self {
        let all_enclosing = document.outline().around(*lines.start());
        let lines = [*lines.start().max(&1)..=document.line_count().min(*lines.end())];
        let first_line = |it: &Definition| *it.signature.start()..=*it.signature.start();
        let lines = all_enclosing.map(first_line).chain(lines).collect();
        Self { document: Arc::clone(document), lines }
    }

    /// An excerpt of exactly these lines of a file, without the first lines of the definitions that contain them.
    pub(super) fn bare(document: &Arc<Document>, lines: impl Iterator<Item = u32>) -> Self {
        Self { document: Arc::clone(document), lines: lines.map(|line| line..=line).collect() }
    }

    /// An excerpt of `lines` and up to `margin` lines on either side. The margin does not extend beyond the definition
    /// that contains the first line.
    pub(super) fn around(
        document: &Arc<Document>,
        lines: RangeInclusive<u32>,
        margin: u32,
    ) -> Self {
        let (first, last) = lines.into_inner();
        let enclosing = document.outline().around(first).next();
        let (top, bottom) = enclosing.map_or((1, u32::MAX), |it| it.lines.clone().into_inner());
        let end = last.saturating_add(margin).min(bottom).max(last);
        Self::of(document, first.saturating_sub(margin).max(top)..=end)
    }
}

pub(super) fn length(definition: &Definition) -> u32 {
    definition.lines.end() - definition.lines.start() + 1
}

/// The code from outside the diff that was chosen for a prompt.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    pub(crate) text: String,
    /// An upper bound on the number of model tokens in `text`.
    pub(crate) tokens: usize,
    /// The files from which a prompt shows related code from outside the diff.
    pub(crate) paths: Vec<RepoPath>,
    /// For each file, the line numbers that the prompt shows, either in the selected code or in the diff.
    pub(crate) lines: ShownLines,
}

/// Selects excerpts of related code for a prompt, best [`Rank`] first, as far as they fit `tokens` and `budget`. Lines
/// that are in `shown`, the prompt's parts of the diff, are not repeated.
pub(super) fn fill(
    mut excerpts: Vec<(Rank, Excerpt)>,
    scope: &Scope,
    shown: &[Piece],
    budget: &Budget,
    tokens: usize,
) -> Selection {
    let mut tokens_left = tokens;
    let mut in_prompt = ShownLines::new();
    for piece in shown {
        let numbers = piece.lines(scope).iter().filter_map(|line| line.place.on(Side::New));
        in_prompt.entry(scope.files[piece.file].change.path.clone()).or_default().extend(numbers);
    }
    let mut chars_left = budget.chars.unwrap_or(usize::MAX);
    let mut sections = budget.sections.clone();
    let mut page = BTreeMap::<_, (_, BTreeSet<u32>)>::new();

    excerpts.sort_by_key(|(rank, _)| *rank);
    for (rank, Excerpt { document, lines }) in &excerpts {
        let (path, taken) = (&document.path, in_prompt.get(&document.path));
        let is_new = |line: &u32| taken.is_none_or(|taken| !taken.contains(line));
        let new: BTreeSet<_> = lines.iter().cloned().flatten().filter(is_new).collect();
        // No line takes fewer tokens than its number, its bar and its ending.
        if new.is_empty() || new.len() * 3 > tokens_left {
            continue;
        }
        let mut text = if page.contains_key(path) { String::new() } else { heading(path) };
        text.extend(new.iter().map(|line| document.numbered(*line)));
        let gaps = new.iter().filter(|line| !new.contains(&(**line - 1))).count();
        let tokens = tokens::count(&text) + gaps * GAP_TOKENS;
        let chars = text.chars().count() + gaps * 2;
        let cap = sections.iter_mut().rfind(|(section, _)| Some(*section) == rank.section());
        if tokens > tokens_left || chars > chars_left || cap.as_ref().is_some_and(|it| chars > it.1)
        {
            continue;
        }
        tokens_left -= tokens;
        chars_left -= chars;
        if let Some((_, left)) = cap {
            *left -= chars;
        }
        in_prompt.entry(path.clone()).or_default().extend(&new);
        page.entry(path).or_insert_with(|| (document, BTreeSet::new())).1.extend(new);
    }
    let paths = page.keys().map(|path| (*path).clone()).collect();
    let text = page.into_values().map(|(document, lines)| document.list(lines)).collect();
    Selection { text, tokens: tokens - tokens_left, paths, lines: in_prompt }
}
