//! The tools with which a model reads the repository. None of them writes or runs anything.

mod output;

use std::borrow::Cow;
use std::collections::BTreeSet;

use nitless_core::change::{ChangeKind, Content, FileChange, before};
use nitless_core::model::{Tool, ToolCall};
use nitless_core::text::shorten;
use nitless_core::{Family, RepoPath};
use nitless_syntax::{Likelihood, mentions};
use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub(crate) use self::output::{NextPage, Output, Shown};
use crate::context::codebase::{Codebase, MAX_WIDTH, ReadError, normalised, numbered};
use crate::context::index::Index;
use crate::scope::{self, Piece, PromptRules, Scope, listing};

const MAX_LINES: u32 = 400;
/// The most characters that the model's file-reading tool shows of a line, if only that line is asked for.
pub(crate) const MAX_SINGLE_LINE_WIDTH: usize = 3_000;
const MAX_ENTRIES: usize = 200;
const MAX_MATCHES: usize = 50;
const MAX_MATCHES_IN_FILE: usize = 8;
/// The most matches that the model's search tool lists by line number only, after those that it shows in full.
const MAX_NOTED_MATCHES: usize = 150;
const MAX_TEXT_CHARS: usize = 200;
/// The most files that the model's tool for finding a definition parses in one call.
const MAX_DEFINING_FILES: usize = 8;
/// The most lines of one definition that the tool `find_definition` shows.
const MAX_DEFINITION_LINES: usize = 60;

/// Why a model's tool call has no output.
#[derive(Debug, Clone, PartialEq, Eq, derive_more::From)]
pub(crate) enum ToolError {
    /// The tool is unknown, or its arguments are invalid. The value is the parser's message.
    Malformed(String),
    #[from]
    Read(ReadError),
    NotChanged,
    NoEarlierText,
    /// The model asked for a file as it was before the change, but the change adds that file.
    Added,
    NoFolder,
    /// The requested range of lines is empty or outside the file. The value is the number of lines in the file.
    Range(u32),
    NotOneLine,
    NotOneName,
    /// The model made more tool calls in one answer than are allowed, so this one was not run.
    TooManyCalls,
}

/// Parses a model's tool call into a tool with its arguments.
pub(crate) fn parse_call(ToolCall { name, arguments, .. }: &ToolCall) -> Result<Tool, ToolError> {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    let tool = serde_json::from_str(arguments)
        .and_then(|arguments: Value| serde_json::from_value(json!({name: arguments})));
    tool.map_err(|error| ToolError::Malformed(shorten(&error.to_string(), 2 * MAX_TEXT_CHARS)))
}

/// The file or folder that a tool call opens. A search opens none.
pub(crate) fn opened_path(tool: &Tool) -> Option<RepoPath> {
    match tool {
        Tool::ReadFile { path, .. } | Tool::ReadDiff { path, .. } => normalised(path).ok(),
        Tool::ListFolder { path, .. } => normalised(path.as_deref().unwrap_or_default()).ok(),
        _ => None,
    }
}

pub(crate) struct Toolbox<'a> {
    pub(crate) codebase: Codebase<'a>,
    /// The whole change, even if only a part of it is being reviewed.
    whole: &'a Scope,
    index: OnceCell<Index>,
}

impl<'a> Toolbox<'a> {
    pub(crate) fn new(codebase: Codebase<'a>, whole: &'a Scope) -> Self {
        Self { codebase, whole, index: OnceCell::new() }
    }

    pub(crate) async fn run(&self, tool: &Tool) -> Result<Output, ToolError> {
        let mut searched = match tool {
            Tool::ReadFile { path, start_line, end_line, before } => {
                let path = normalised(path)?;
                return if *before == Some(true) {
                    self.read_before(&path, *start_line, *end_line).await
                } else {
                    let document = self.codebase.document(&path).await?;
                    let lines: Vec<_> = document.text().lines().collect();
                    read(&path, &lines, *start_line, *end_line)
                };
            }
            Tool::ReadDiff { path, skip } => return self.read_diff(path, skip.unwrap_or(0)),
            Tool::ListFolder { path, skip } => {
                return self.list_folder(path.as_deref(), skip.unwrap_or(0)).await;
            }
            Tool::Search { text, path } => {
                if text.trim().is_empty()
                    || text.contains('\n')
                    || text.chars().count() > MAX_TEXT_CHARS
                {
                    return Err(ToolError::NotOneLine);
                }
                self.search(&literal(text, true), |_| true, path.as_deref()).await?
            }
            Tool::FindDefinition { name, path } => {
                self.find_definition(bare_name(name)?, path.as_deref()).await?
            }
            Tool::FindReferences { name, path } => {
                let name = bare_name(name)?;
                let is_whole = |line: &str| mentions(line).any(|it| it.name == name);
                self.search(&literal(name, false), is_whole, path.as_deref()).await?
            }
        };
        searched.is_incomplete = self.codebase.shortfall().is_some();
        Ok(searched)
    }

    /// Reads a file as it was before the change, by its present or its former name.
    async fn read_before(
        &self,
        path: &RepoPath,
        first: Option<u32>,
        last: Option<u32>,
    ) -> Result<Output, ToolError> {
        let renamed =
            || self.whole.files.iter().find(|it| it.change.old_path.as_ref() == Some(path));
        let file = self.whole.file(path).or_else(renamed);
        if file.is_some_and(|it| it.change.kind == ChangeKind::Added) {
            return Err(ToolError::Added);
        }
        let is_available = file.is_none_or(|it| {
            let has_hunks = it.kind == scope::Kind::Text && it.skip_reason.is_none();
            has_hunks || it.change.content == Content::Unchanged
        });
        if !is_available {
            return Err(ToolError::NoEarlierText);
        }
        let change = file.map(|file| &file.change);
        let now = match change {
            Some(change) if change.kind == ChangeKind::Deleted => None,
            _ => Some(self.codebase.document(change.map_or(path, |it| &it.path)).await?),
        };
        let hunks = change.map(FileChange::hunks).unwrap_or_default();
        match &before::lines(now.as_ref().map_or("", |it| it.text()), hunks)[..] {
            [] => Err(ToolError::NoEarlierText),
            lines => read(path, lines, first, last),
        }
    }

    fn read_diff(&self, path: &str, skip: usize) -> Result<Output, ToolError> {
        let file = self.whole.find(normalised(path)?.as_str()).ok_or(ToolError::NotChanged)?;
        let hunks = self.whole.files[file].change.hunks().iter().enumerate();
        let pieces: Vec<_> =
            hunks.map(|(at, it)| Piece::new(file, at, 0..it.lines.len())).collect();
        let diff = listing::list(&pieces, self.whole, &PromptRules::default());
        let rows = diff.trim_start().lines().map(|line| shorten(line, MAX_WIDTH) + "\n");
        Ok(Output::page(rows, skip, MAX_LINES as usize))
    }

    /// The files at or under a path that may be shown to the model. Fails if there are none.
    async fn within(&self, path: &RepoPath) -> Result<Vec<&RepoPath>, ToolError> {
        let is_within = |file: &&RepoPath| *file == path || file.is_under(path);
        let files: Vec<_> = self.codebase.paths().await.iter().filter(is_within).collect();
        if files.is_empty() { Err(ToolError::NoFolder) } else { Ok(files) }
    }

    async fn list_folder(&self, path: Option<&str>, skip: usize) -> Result<Output, ToolError> {
        let folder = normalised(path.unwrap_or_default())?;
        let files = self.within(&folder).await?;
        let inner =
            files.iter().map(|it| it.as_str()[folder.as_str().len()..].trim_start_matches('/'));
        let entries: BTreeSet<_> =
            inner.filter_map(|path| path.split_inclusive('/').next()).collect();
        if entries.is_empty() {
            return Err(ToolError::NoFolder);
        }
        let redactor = self.codebase.rules.redactor();
        let row = |entry: &str| {
            redactor.text(&entry.replace(char::is_control, "\u{fffd}")).into_owned() + "\n"
        };
        Ok(Output::page(entries.into_iter().map(row), skip, MAX_ENTRIES))
    }

    /// Finds the lines that match `literal` and `is_wanted` after redaction, so that the model's searches cannot reveal
    /// a secret letter by letter. This protection would not work for a general regular expression.
    async fn search(
        &self,
        literal: &Regex,
        is_wanted: impl Fn(&str) -> bool + Send + Sync,
        path: Option<&str>,
    ) -> Result<Output, ToolError> {
        let rules = self.codebase.rules;
        let mut files = self.within(&normalised(path.unwrap_or_default())?).await?;
        files.sort_by_cached_key(|file| {
            (rules.exclusion(file).is_some(), Family::of(file.as_str()).is_none())
        });
        let most_in_file = if files.len() == 1 { MAX_MATCHES } else { MAX_MATCHES_IN_FILE };
        let (mut output, mut shown, mut noted) = (Output::default(), 0, 0);
        let mut is_list_short = false;
        let visit = |file: usize, text: &str| {
            if output.has_stopped || !literal.is_match(text) {
                return;
            }
            let (path, text) = (files[file], rules.redactor().file(files[file], text));
            let lines =
                (1..).zip(text.lines()).filter(|(_, it)| literal.is_match(it) && is_wanted(it));
            for (in_file, (number, line)) in lines.enumerate() {
                if shown < MAX_MATCHES && in_file < most_in_file {
                    output.add_line(path, number, &numbered(number, &near(literal, line)));
                    shown += 1;
                } else if noted < MAX_NOTED_MATCHES {
                    output.leave_out(path, number..=number);
                    noted += 1;
                } else {
                    // One file with many matches must not hide those of the others.
                    output.has_stopped = shown == MAX_MATCHES;
                    is_list_short = true;
                    break;
                }
            }
        };
        self.codebase.scan(&files, visit).await;
        output.has_stopped |= is_list_short;
        Ok(output)
    }

    async fn find_definition(&self, name: &str, path: Option<&str>) -> Result<Output, ToolError> {
        let files = self.within(&normalised(path.unwrap_or_default())?).await?;
        let is_code = |path: &RepoPath| Family::of(path.as_str()).is_some();
        let index = self.index.get_or_init(|| Index::over(&self.codebase, is_code)).await;
        let mut hits = index.look_up(&self.codebase, &[name]).await[name].definitions.clone();
        hits.retain(|(file, _)| files.binary_search(&&index.files[*file as usize]).is_ok());
        hits.sort_by_key(|(_, likelihood)| *likelihood != Likelihood::Likely);
        let mut output = Output::default();
        output.has_stopped = hits.len() > MAX_DEFINING_FILES;
        for (file, _) in hits.into_iter().take(MAX_DEFINING_FILES) {
            let Ok(document) = self.codebase.document(&index.files[file as usize]).await else {
                continue;
            };
            let mut lines = BTreeSet::new();
            for definition in document.outline().named(name) {
                let mut all = definition.lines.clone();
                lines.extend(all.by_ref().take(MAX_DEFINITION_LINES));
                output.leave_out(&document.path, all);
            }
            for number in lines {
                output.add_line(&document.path, number, &document.numbered(number));
            }
        }
        Ok(output)
    }
}

/// Builds the output of the model's file-reading tool: the lines from `first` to `last`, with their numbers, up to
/// [`MAX_LINES`] of them. `None` means the start or the end of the file.
fn read(
    path: &RepoPath,
    lines: &[&str],
    first: Option<u32>,
    last: Option<u32>,
) -> Result<Output, ToolError> {
    let count = u32::try_from(lines.len()).unwrap_or(u32::MAX);
    let mut wanted = first.unwrap_or(1).max(1)..=last.unwrap_or(count).min(count);
    if wanted.is_empty() {
        return Err(ToolError::Range(count));
    }
    let mut output = Output::default();
    output.line_count = Some(count);
    let width = if wanted.start() == wanted.end() { MAX_SINGLE_LINE_WIDTH } else { MAX_WIDTH };
    for number in wanted.by_ref().take(MAX_LINES as usize) {
        let line = lines[number as usize - 1];
        output.has_short_lines |= line.chars().nth(width).is_some();
        output.add_line(path, number, &format!("{number}|{}\n", shorten(line, width)));
    }
    output.leave_out(path, wanted);
    Ok(output)
}

/// The text to show of a line that a search matched. If the match is too far to the right to be shown, the text starts
/// shortly before it.
fn near<'l>(literal: &Regex, line: &'l str) -> Cow<'l, str> {
    match literal.find(line).filter(|found| found.end() > MAX_WIDTH) {
        Some(found) => {
            let start = line.floor_char_boundary(found.start().saturating_sub(MAX_WIDTH / 4));
            format!("…{}", &line[start..]).into()
        }
        None => line.into(),
    }
}

fn literal(text: &str, in_any_case: bool) -> Regex {
    let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(in_any_case).build();
    pattern.expect("a short literal is a valid pattern")
}

/// The last part of a name that a model gave, such as `pay` in `Till::pay()`. Fails unless it gave one name.
fn bare_name(given: &str) -> Result<&str, ToolError> {
    let given = given.split(['(', '<']).next().unwrap_or_default();
    let is_one = !given.trim().contains(char::is_whitespace) && given.len() <= MAX_TEXT_CHARS;
    match mentions(given).last() {
        Some(last) if is_one => Ok(last.name),
        _ => Err(ToolError::NotOneName),
    }
}
