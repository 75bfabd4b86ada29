//! The five tools with which a model reads the repository. None of them writes or runs anything.

use std::borrow::Cow;
use std::collections::BTreeSet;

use nitless_syntax::{Family, Kind, Likeness, mentions};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::RepoPath;
use crate::answer::shorten;
use crate::codebase::{Closed, Codebase, MAX_WIDTH, heading, normalised, numbered};
use crate::index::Index;
use crate::model::ToolCall;

const MAX_LINES: u32 = 400;
const MAX_ENTRIES: usize = 200;
const MAX_MATCHES: usize = 50;
const MAX_MATCHES_IN_FILE: usize = 8;
const MAX_TEXT_CHARS: usize = 200;
/// How many files are parsed for a definition, and how much of each definition is shown.
const MAX_DEFINING_FILES: usize = 8;
const MAX_DEFINITION_LINES: usize = 60;

/// A call that has been understood. `schemas/tools.json` describes these to the model.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tool {
    ReadFile { path: String, start_line: Option<u32>, end_line: Option<u32> },
    ListFolder { path: Option<String> },
    Search { text: String, path: Option<String> },
    FindDefinition { name: String },
    FindReferences { name: String, path: Option<String> },
}

/// What a tool has found, redacted.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) text: String,
    /// Whether there is more than it shows.
    pub(crate) has_more: bool,
    /// How many lines the file has that was read.
    pub(crate) line_count: Option<u32>,
    /// Whether there are files that it could not search.
    pub(crate) is_narrow: bool,
}

/// Why a call has no output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The tool is unknown, or its arguments do not fit it, in these words.
    Malformed(String),
    Closed(Closed),
    NoFolder,
    /// The range lies outside a file of so many lines.
    Range(u32),
    NotOneLine,
    NotOneName,
    /// The turn has too many calls before this one.
    Surplus,
}

impl From<Closed> for Fault {
    fn from(closed: Closed) -> Self {
        Self::Closed(closed)
    }
}

impl Tool {
    pub(crate) fn of(ToolCall { name, arguments, .. }: &ToolCall) -> Result<Self, Fault> {
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let tool = serde_json::from_str(arguments)
            .and_then(|arguments: Value| serde_json::from_value(json!({name: arguments})));
        tool.map_err(|error| Fault::Malformed(shorten(&error.to_string(), 2 * MAX_TEXT_CHARS)))
    }

    /// The file or folder that it opens.
    pub(crate) fn place(&self) -> Option<RepoPath> {
        match self {
            Self::ReadFile { path, .. } => normalised(path).ok(),
            Self::ListFolder { path } => normalised(path.as_deref().unwrap_or_default()).ok(),
            _ => None,
        }
    }
}

pub(crate) struct Toolbox<'a> {
    codebase: &'a Codebase<'a>,
    index: OnceCell<Index>,
}

impl<'a> Toolbox<'a> {
    pub(crate) fn new(codebase: &'a Codebase<'a>) -> Self {
        Self { codebase, index: OnceCell::new() }
    }

    pub(crate) async fn run(&self, tool: &Tool) -> Result<Output, Fault> {
        let searched = match tool {
            Tool::ReadFile { path, start_line, end_line } => {
                return self.read_file(path, *start_line, *end_line).await;
            }
            Tool::ListFolder { path } => return self.list_folder(path.as_deref()).await,
            Tool::Search { text, path } => {
                if text.trim().is_empty()
                    || text.contains('\n')
                    || text.chars().count() > MAX_TEXT_CHARS
                {
                    return Err(Fault::NotOneLine);
                }
                self.search(&literal(text, true), |_| true, path.as_deref()).await?
            }
            Tool::FindDefinition { name } => self.find_definition(bare_name(name)?).await,
            Tool::FindReferences { name, path } => {
                let name = bare_name(name)?;
                let is_whole = |line: &str| mentions(line).any(|it| it.name == name);
                self.search(&literal(name, false), is_whole, path.as_deref()).await?
            }
        };
        Ok(Output { is_narrow: self.codebase.shortfall().is_some(), ..searched })
    }

    async fn read_file(
        &self,
        path: &str,
        first: Option<u32>,
        last: Option<u32>,
    ) -> Result<Output, Fault> {
        let document = self.codebase.named(path).await?;
        let count = document.line_count();
        let (first, wanted) = (first.unwrap_or(1).max(1), last.unwrap_or(count).min(count));
        if first > wanted {
            return Err(Fault::Range(count));
        }
        let last = wanted.min(first.saturating_add(MAX_LINES - 1));
        let text = document.list(first..=last);
        Ok(Output { text, has_more: last < wanted, line_count: Some(count), is_narrow: false })
    }

    /// The files at or under a path.
    async fn within(&self, path: &RepoPath) -> Result<Vec<&'a RepoPath>, Fault> {
        let is_within = |file: &&RepoPath| {
            let rest = file.as_str().strip_prefix(path.as_str());
            path.as_str().is_empty() || rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
        };
        let files: Vec<_> = self.codebase.paths().await.iter().filter(is_within).collect();
        if files.is_empty() { Err(Fault::NoFolder) } else { Ok(files) }
    }

    async fn list_folder(&self, path: Option<&str>) -> Result<Output, Fault> {
        let folder = normalised(path.unwrap_or_default())?;
        let files = self.within(&folder).await?;
        let entries: BTreeSet<_> = (files.iter())
            .filter_map(|file| {
                file.as_str()[folder.as_str().len()..]
                    .trim_start_matches('/')
                    .split_inclusive('/')
                    .next()
            })
            .collect();
        if entries.is_empty() {
            return Err(Fault::NoFolder);
        }
        let shown = entries
            .iter()
            .take(MAX_ENTRIES)
            .map(|it| it.replace(char::is_control, "\u{fffd}") + "\n");
        let text = self.codebase.rules.redactor().text(&shown.collect::<String>()).into_owned();
        Ok(Output { text, has_more: entries.len() > MAX_ENTRIES, ..Output::default() })
    }

    /// A line counts only if it matches once redacted, so that no search can spell a secret out.
    /// That holds for a literal, and would not for a pattern.
    async fn search(
        &self,
        literal: &Regex,
        is_wanted: impl Fn(&str) -> bool + Send + Sync,
        path: Option<&str>,
    ) -> Result<Output, Fault> {
        let rules = self.codebase.rules;
        let mut files = self.within(&normalised(path.unwrap_or_default())?).await?;
        files.sort_by_cached_key(|file| {
            (rules.exclusion(file).is_some(), Family::of(file.as_str()).is_none())
        });
        let (mut output, mut matches) = (Output::default(), 0);
        let visit = |file: usize, text: &str| {
            if matches >= MAX_MATCHES && output.has_more || !literal.is_match(text) {
                return;
            }
            let text = rules.redactor().file(files[file], text);
            let mut lines =
                (1..).zip(text.lines()).filter(|(_, it)| literal.is_match(it) && is_wanted(it));
            let room = MAX_MATCHES_IN_FILE.min(MAX_MATCHES - matches);
            let shown: Vec<_> = lines
                .by_ref()
                .take(room)
                .map(|(number, it)| numbered(number, &near(literal, it)))
                .collect();
            output.has_more |= lines.next().is_some();
            matches += shown.len();
            if !shown.is_empty() {
                output.text += &(heading(files[file]) + &shown.concat());
            }
        };
        self.codebase.scan(&files, visit).await;
        Ok(output)
    }

    async fn find_definition(&self, name: &str) -> Output {
        let is_code = |path: &RepoPath| Family::of(path.as_str()).is_some();
        let index = self.index.get_or_init(|| Index::over(self.codebase, is_code)).await;
        let mut hits = index.look_up(self.codebase, &[name]).await[name].definitions.clone();
        hits.sort_by_key(|(_, likeness)| *likeness != Likeness::Plain);
        let mut output = Output { has_more: hits.len() > MAX_DEFINING_FILES, ..Output::default() };
        for (file, _) in hits.into_iter().take(MAX_DEFINING_FILES) {
            let Ok(document) = self.codebase.document(&index.files[file as usize]).await else {
                continue;
            };
            let all = document.outline().definitions.iter();
            let named = all.filter(|it| it.name == name && it.kind != Kind::Scope);
            output.has_more |=
                named.clone().any(|it| it.lines.clone().count() > MAX_DEFINITION_LINES);
            let lines: BTreeSet<_> =
                named.flat_map(|it| it.lines.clone().take(MAX_DEFINITION_LINES)).collect();
            if !lines.is_empty() {
                output.text += &document.list(lines);
            }
        }
        output
    }
}

/// A line from shortly before its match, if that lies too far to the right to be shown.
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

/// The last name in what a model gave as one, such as `pay` in `Till::pay()`.
fn bare_name(given: &str) -> Result<&str, Fault> {
    let given = given.split(['(', '<']).next().unwrap_or_default();
    let is_one = !given.trim().contains(char::is_whitespace) && given.len() <= MAX_TEXT_CHARS;
    mentions(given).last().filter(|_| is_one).map(|it| it.name).ok_or(Fault::NotOneName)
}
