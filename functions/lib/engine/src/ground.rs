//! Finds the code that a claim quotes. The quote decides the place. The line number only chooses between several
//! occurrences of the quote.

mod citation;
mod markup;
mod other_places;
mod placing;
pub(crate) mod quote;
mod suggestion;
pub(crate) mod syntax;

use std::ops::RangeInclusive;

use nitless_core::content::{self, Format, Role};
use nitless_core::text::without_whitespace;
use nitless_core::{ChangeKind, Content, FileChange, Hunk, Line, Redactor, RepoPath, Side};

pub(crate) use self::other_places::{is_in_patch, is_outside_patch};
pub(crate) use self::placing::{Placed, place};
use self::quote::Span;
pub(crate) use self::suggestion::has_hidden_characters;
use crate::answer::Claim;
use crate::context::Codebase;
use crate::report::{Confidence, Excerpt, Finding, GENERAL_REVIEWER, Risk, excerpted};
use crate::scope::{Scope, listing};

/// How many lines above and below a finding are stored with it.
const EXCERPT_MARGIN: u32 = 2;
/// The most lines of code that are stored with a finding.
const MAX_EXCERPT_LINES: usize = 60;

/// Turns each claim into a finding, not yet verified. One whose quote is not found gets low confidence.
pub(crate) async fn ground(
    codebase: &Codebase<'_>,
    scope: &Scope,
    claims: &[Claim],
) -> Vec<Finding> {
    let mut findings = Vec::with_capacity(claims.len());
    for claim in claims {
        let (title, body) = (claim.title.clone(), claim.body.clone());
        let mut finding = if let Some((location, most)) = locate(claim, scope, codebase).await {
            let mut finding =
                location.into_finding(title, body, claim.risk, claim.confidence.min(most));
            other_places::add(claim, &mut finding, scope, codebase).await;
            finding
        } else {
            let file = scope.find(&claim.path).map(|at| &scope.files[at].change);
            let path = file.map_or_else(|| claim.path.as_str().into(), |file| file.path.clone());
            let line = claim.line.unwrap_or(1).max(1);
            let guess = Location::bare(path, claim.side.unwrap_or(Side::New), line);
            guess.into_finding(title, body, claim.risk, Confidence::Low)
        };
        citation::confirm(&claim.evidence, &mut finding, scope, codebase).await;
        findings.push(finding);
    }
    findings
}

/// Finds the code that a claim quotes. Also returns the highest confidence that the finding may have, which is lower in
/// a file that the change does not touch.
pub(crate) async fn locate(
    claim: &Claim,
    scope: &Scope,
    codebase: &Codebase<'_>,
) -> Option<(Location, Confidence)> {
    if let Some(at) = scope.find(&claim.path)
        && let Some(location) = in_file(claim, &scope.files[at].change, codebase).await
    {
        return Some((location, Confidence::High));
    }
    // No later change to the diff could show that a finding outside it is fixed, so by default such a finding must not
    // block a merge.
    if let Some(location) = outside(claim, scope, codebase).await {
        return Some((location, Confidence::Medium));
    }
    Some((by_file_name(claim, scope, codebase.rules.redactor())?, Confidence::High))
}

async fn in_file(claim: &Claim, file: &FileChange, codebase: &Codebase<'_>) -> Option<Location> {
    match in_hunks(claim, file, codebase.rules.redactor()) {
        None if file.kind != ChangeKind::Deleted => {
            in_text(claim, file, codebase.document(&file.path).await.ok()?.text())
        }
        location => location,
    }
}

/// Finds the code of a claim whose path is written oddly, such as `src/pay.rs:42` or with backslashes. Exactly one
/// changed file must have both its name in that path and the quote in its hunks.
fn by_file_name(claim: &Claim, scope: &Scope, redactor: &Redactor) -> Option<Location> {
    let separators = ['/', '\\', ':', '#', ' ', '`', '(', ')'];
    let is_named =
        |file: &FileChange| claim.path.split(separators).any(|it| it == file.path.file_name());
    let named = scope.readable().filter(|(_, file)| is_named(file));
    let mut places = named.filter_map(|(_, file)| in_hunks(claim, file, redactor));
    let first = places.next()?;
    places.next().is_none().then_some(first)
}

/// Finds a claim's quote in the file that the claim names, if the change does not touch that file.
async fn outside(claim: &Claim, scope: &Scope, codebase: &Codebase<'_>) -> Option<Location> {
    let document = codebase.named(&claim.path).await.ok().filter(|it| !scope.has(&it.path))?;
    in_text(claim, &untouched(&document.path), document.text())
}

/// A `FileChange` with no hunks, which stands for a file that the change does not touch.
fn untouched(path: &RepoPath) -> FileChange {
    FileChange {
        path: path.clone(),
        old_path: None,
        kind: ChangeKind::Modified,
        content: Content::Unchanged,
        commentable: false,
    }
}

/// The file and the lines of a finding, with their code and any suggested replacement.
pub(crate) struct Location {
    path: RepoPath,
    side: Side,
    lines: RangeInclusive<u32>,
    /// Whether the forge accepts an inline comment on these lines.
    commentable: bool,
    excerpt: Option<Excerpt>,
    suggestion: Option<String>,
}

impl Location {
    /// A finding's location at `lines`, with an excerpt. The caller must make sure that lines which start in a hunk
    /// also end in it; that is not checked. If they start outside every hunk, the location is only their first line,
    /// with no excerpt.
    pub(crate) fn of_lines(file: &FileChange, side: Side, lines: RangeInclusive<u32>) -> Self {
        match Run::all(file, side).find(|run| run.numbers().contains(lines.start())) {
            Some(run) => run.at(file, lines),
            None => Self::bare(file.path.clone(), side, *lines.start()),
        }
    }

    /// The location of a line in a file whose text must never be shown. A placeholder stands for the line's text.
    pub(crate) fn in_denied_file(file: &FileChange, line: u32) -> Self {
        let lines = vec!["<REDACTED:denied-file>".to_owned()];
        Self {
            commentable: file.commentable && matches!(file.content, Content::Text(_)),
            excerpt: Some(Excerpt { first_line: line, lines }),
            ..Self::bare(file.path.clone(), Side::New, line)
        }
    }

    /// Sets an earlier finding's path, lines and excerpt to this location.
    pub(crate) fn move_finding(self, finding: &mut Finding) {
        (finding.start_line, finding.line) = self.lines.into_inner();
        (finding.path, finding.excerpt) = (self.path, self.excerpt);
        finding.inline &= self.commentable;
    }

    /// A finding's location that has only a path and a line number, with no code. It cannot take a comment.
    fn bare(path: RepoPath, side: Side, line: u32) -> Self {
        Self { path, side, lines: line..=line, commentable: false, excerpt: None, suggestion: None }
    }

    /// Makes a finding at this location. Its id, and whether it blocks the merge, are set once all findings are known.
    pub(crate) fn into_finding(
        self,
        title: String,
        body: String,
        risk: Risk,
        confidence: Confidence,
    ) -> Finding {
        Finding {
            id: String::new(),
            path: self.path,
            start_line: *self.lines.start(),
            line: *self.lines.end(),
            side: self.side,
            inline: self.commentable,
            grounded: self.excerpt.is_some(),
            title,
            body,
            risk,
            confidence,
            verified: false,
            blocking: false,
            minor: false,
            other_places: Vec::new(),
            suggestion: self.suggestion,
            excerpt: self.excerpt,
            evidence: Vec::new(),
            reviewer: GENERAL_REVIEWER.into(),
            rule: None,
        }
    }
}

/// One or more consecutive lines of a file's old or new version, in which a model's quote is searched for.
struct Run<'a> {
    side: Side,
    first: u32,
    texts: Vec<&'a str>,
    /// For each line, whether the change adds or deletes it. Empty if the lines are not from a hunk.
    changed: Vec<bool>,
}

impl<'a> Run<'a> {
    fn all(file: &'a FileChange, side: Side) -> impl Iterator<Item = Self> {
        file.hunks().iter().filter_map(move |hunk| Self::of_hunk(hunk, side))
    }

    fn of_hunk(hunk: &'a Hunk, side: Side) -> Option<Self> {
        let lines = || hunk.lines.iter().filter(|line| line.place.on(side).is_some());
        let (texts, changed) =
            lines().map(|Line { place, text }| (text.as_str(), place.is_changed())).unzip();
        Some(Self { side, first: lines().next()?.place.on(side)?, texts, changed })
    }

    fn of_text(text: &'a str) -> Self {
        Self { side: Side::New, first: 1, texts: text.lines().collect(), changed: Vec::new() }
    }

    /// The lines where a quote occurs. Of several occurrences, takes the nearest to `hint`, the model's line number.
    fn find(&self, quote: &str, hint: Option<u32>) -> Option<RangeInclusive<u32>> {
        quote_variants(quote).find_map(|quote| {
            let places = quote::occurrences(&quote, &self.texts).into_iter();
            places.map(|span| self.lines_of(span)).min_by_key(|lines| distance(hint, lines))
        })
    }

    fn number(&self, index: usize) -> u32 {
        self.first.saturating_add(u32::try_from(index).unwrap_or(u32::MAX))
    }

    fn numbers(&self) -> RangeInclusive<u32> {
        self.first..=self.number(self.texts.len() - 1)
    }

    fn lines_of(&self, span: Span) -> RangeInclusive<u32> {
        self.number(span.start.line)..=self.number(span.end.line)
    }

    /// The line numbers from the first added or deleted line in `span` to the last. `None` if it has none.
    fn changed_lines_of(&self, span: Span) -> Option<RangeInclusive<u32>> {
        let changed = || (span.start.line..=span.end.line).filter(|at| self.changed[*at]);
        Some(self.number(changed().next()?)..=self.number(changed().next_back()?))
    }

    fn at(&self, file: &FileChange, lines: RangeInclusive<u32>) -> Location {
        let first_line = lines.start().saturating_sub(EXCERPT_MARGIN).max(self.first);
        let shown = (first_line..=lines.end().saturating_add(EXCERPT_MARGIN))
            .zip(&self.texts[(first_line - self.first) as usize..])
            .take(MAX_EXCERPT_LINES)
            .map(|(_, text)| excerpted(text));
        Location {
            path: file.path.clone(),
            side: self.side,
            lines,
            commentable: file.commentable && !self.changed.is_empty(),
            excerpt: Some(Excerpt { first_line, lines: shown.collect() }),
            suggestion: None,
        }
    }
}

/// How many lines lie from `hint`, the line number that the model gave, to `lines`. It is 0 within them, and `None`
/// without a hint.
fn distance(hint: Option<u32>, lines: &RangeInclusive<u32>) -> Option<u32> {
    hint.map(|line| line.abs_diff(line.clamp(*lines.start(), *lines.end())))
}

/// The forms in which a quote is searched for: as given, and then without what a model may have copied with the code,
/// such as diff markers.
pub(crate) fn quote_variants(quote: &str) -> impl Iterator<Item = String> {
    let unmarked = quote.lines().map(|line| line.strip_prefix(['+', '-']).unwrap_or(line));
    let unmarked = unmarked.collect::<Vec<_>>().join("\n");
    let unfenced = quote.trim().trim_matches('`').to_owned();
    let quote_variants = [quote.to_owned()].into_iter().chain(listing::without_gutter(quote));
    let escaped = content::escape_invisible(quote).into_owned();
    quote_variants
        .chain([unmarked, unfenced, escaped, with_backslashes(quote)])
        .chain(notebook_variants(quote))
}

/// Restores the backslash escapes in a model's quote of code. If the model did not escape them in its JSON, a `\n` in a
/// string literal was parsed as a line break.
fn with_backslashes(quote: &str) -> String {
    let (mut code, mut open_quote) = (String::new(), None);
    for c in quote.chars() {
        match c {
            '\u{8}' => code += r"\b",
            '\u{c}' => code += r"\f",
            '\t' | '\r' | '\n' if open_quote.is_some() => code.extend(c.escape_default()),
            '"' | '\'' if open_quote.is_none_or(|it| it == c) => {
                open_quote = open_quote.xor(Some(c));
                code.push(c);
            }
            _ => code.push(c),
        }
    }
    code
}

/// A model's quote of a Jupyter notebook, with JSON string quoting removed and with it added. Cells are shown without
/// that quoting where possible, and a model may quote them in the other form.
fn notebook_variants(quote: &str) -> impl Iterator<Item = String> + use<> {
    let unquote =
        |line: &str| serde_json::from_str::<String>(line.trim().trim_end_matches(',')).ok();
    let unquoted = quote.lines().map(unquote).collect::<Option<String>>();
    let unescaped = unquote(&format!("\"{quote}\""));
    let escaped = serde_json::Value::from(quote.trim()).to_string();
    let escaped = escaped[1..escaped.len() - 1].to_owned();
    unquoted.into_iter().chain(unescaped).chain([escaped])
}

fn in_hunks(claim: &Claim, file: &FileChange, redactor: &Redactor) -> Option<Location> {
    let runs: Vec<_> = Run::all(file, Side::New).chain(Run::all(file, Side::Old)).collect();
    quote_variants(&claim.quote).find_map(|quote| {
        let mut places = Vec::new();
        for run in &runs {
            for span in quote::occurrences(&quote, &run.texts) {
                let changed = run.changed_lines_of(span);
                // The old side takes comments only on deleted lines; the rest is on the new side.
                let lines = match (run.side, &changed) {
                    (Side::New, _) => run.lines_of(span),
                    (Side::Old, Some(deleted)) => deleted.clone(),
                    (Side::Old, None) => continue,
                };
                let distance = distance(claim.line, &run.lines_of(span));
                let unlikeliness = (
                    claim.side.is_some_and(|side| side != run.side),
                    distance != Some(0),
                    changed.is_none(),
                    run.side,
                );
                places.push((unlikeliness, distance, run, span, lines));
            }
        }
        places.sort_by_key(|(unlikeliness, distance, ..)| (*unlikeliness, *distance));
        let (unlikeliness, _, run, span, lines) = places.first()?.clone();
        let is_certain = places.get(1).is_none_or(|(next, ..)| *next != unlikeliness);
        let replacement =
            if is_certain && run.side == Side::New { claim.replacement.as_deref() } else { None };
        let suggestion = replacement
            .and_then(|it| suggest([&claim.quote, &quote], it, run, span, file, redactor));
        Some(Location { suggestion, ..run.at(file, lines) })
    })
}

/// Builds a finding's suggested fix: takes the lines of `run` that `span` touches, and puts the model's `given` text in
/// place of `span`. `stated` is the model's quote, and `quote` is the form of it that was found. `None` if the result may
/// be wrong.
fn suggest(
    [stated, quote]: [&str; 2],
    given: &str,
    run: &Run<'_>,
    span: Span,
    file: &FileChange,
    redactor: &Redactor,
) -> Option<String> {
    let original = &run.texts[span.start.line..=span.end.line];
    let bare = markup::bare_code(given, original, Role::of(&file.path) == Role::Docs)?;
    let replacement = listing::without_gutter(bare).unwrap_or_else(|| bare.to_owned());
    // A quote that came with markers or backticks suggests a replacement that has them too.
    let is_decorated = quote != stated && replacement == bare && bare.starts_with(['+', '`']);
    // Text that was redacted, escaped or unquoted is not what the file really holds.
    let is_altered = |text: &str| content::is_altered(text) || redactor.has_placeholder(text);
    // A replacement that has lost every backslash of its code may have left them unescaped.
    let has_lost_backslashes = original.iter().any(|line| line.contains('\\'))
        && !replacement.contains('\\')
        && replacement.trim().contains(['\t', '\n']);
    let is_whole_lines = without_whitespace(quote) == without_whitespace(&original.concat());
    if is_decorated
        || has_lost_backslashes
        || (is_whole_lines && markup::means_nothing(&replacement))
        || Format::of(&file.path) == Format::Notebook
        || is_altered(&replacement)
        || original.iter().any(|line| is_altered(line))
    {
        return None;
    }
    suggestion::whole_lines(&run.texts, span, quote, &replacement)
}

/// Finds a claim's quote in the file's whole `text`, for when no single hunk holds it. If the quote overlaps a hunk,
/// the location is only the overlap.
fn in_text(claim: &Claim, file: &FileChange, text: &str) -> Option<Location> {
    let whole = Run::of_text(text);
    let quoted = whole.find(&claim.quote, claim.line)?;
    let overlaps = Run::all(file, Side::New).filter_map(|run| {
        let lines = run.first.max(*quoted.start())..=*run.numbers().end().min(quoted.end());
        (!lines.is_empty()).then_some((run, lines))
    });
    Some(match overlaps.min_by_key(|(_, lines)| distance(claim.line, lines)) {
        Some((run, lines)) => run.at(file, lines),
        None => whole.at(file, quoted),
    })
}
