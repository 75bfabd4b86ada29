//! Reads `linguist-generated` from `.gitattributes` files.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, stream};

use crate::globs::{Glob, Globs};
use crate::{RepoPath, Source};

/// How many folders are searched, the shallowest first. Each may cost a request to the forge.
const MAX_FOLDERS: usize = 64;
const MAX_LINES: usize = 5000;
const CONCURRENT_READS: usize = 16;
const ATTRIBUTE: &str = "linguist-generated";

/// The files that a repository calls generated.
#[derive(Debug, Default)]
pub(super) struct Generated {
    by_folder: HashMap<String, Attributes>,
}

/// The lines of one `.gitattributes` that set or clear the attribute.
#[derive(Debug)]
struct Attributes {
    globs: Globs,
    generated: Vec<bool>,
}

impl Generated {
    /// Reads the files that can govern `paths`, and gives notes on those that it could not.
    pub(super) async fn load(
        source: Option<&dyn Source>,
        paths: &[&RepoPath],
    ) -> (Self, Vec<String>) {
        let Some(source) = source else { return Default::default() };
        let folders: BTreeSet<_> =
            paths.iter().flat_map(|path| ancestors(path).take(MAX_FOLDERS).enumerate()).collect();
        let reads: Vec<_> =
            folders.iter().take(MAX_FOLDERS).map(|(_, folder)| read(source, folder)).collect();
        let results: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).collect().await;

        let (mut by_folder, mut failures) = (HashMap::new(), Vec::new());
        for ((_, folder), result) in folders.iter().zip(results) {
            match result {
                Ok(found) => by_folder.extend(found.map(|it| ((*folder).to_owned(), it))),
                Err(why) => failures.push(format!("`{folder}.gitattributes` was not used: {why}.")),
            }
        }
        // An outage fails every read in the same way.
        let mut notes: Vec<_> = failures.into_iter().take(1).collect();
        if folders.len() > MAX_FOLDERS && !by_folder.is_empty() {
            notes.push(format!(
                "`.gitattributes` was looked for in the {MAX_FOLDERS} shallowest of {} folders.",
                folders.len()
            ));
        }
        (Self { by_folder }, notes)
    }

    /// As in git, the deepest file that speaks of a path decides, by the last line that does.
    pub(super) fn contains(&self, path: &RepoPath) -> bool {
        let verdicts = ancestors(path).take(MAX_FOLDERS).filter_map(|folder| {
            let attributes = self.by_folder.get(folder)?;
            let line = attributes.globs.matching(&path.as_str()[folder.len()..].into()).pop()?;
            Some(attributes.generated[line])
        });
        verdicts.last().unwrap_or(false)
    }
}

/// The folders that hold a path, from the root down, each with its final `/`.
pub(super) fn ancestors(path: &RepoPath) -> impl Iterator<Item = &str> {
    let path = path.as_str();
    std::iter::once("").chain(path.match_indices('/').map(|(slash, _)| &path[..=slash]))
}

async fn read(source: &dyn Source, folder: &str) -> Result<Option<Attributes>, String> {
    let text = source.read(&format!("{folder}.gitattributes").into()).await;
    let text = text.map_err(|error| error.to_string())?.unwrap_or_default();
    let lines = super::without_bom(&text).lines().filter_map(parse_line);
    let (globs, generated): (Vec<_>, Vec<_>) = lines.take(MAX_LINES + 1).unzip();
    if globs.len() > MAX_LINES {
        return Err(format!("more than {MAX_LINES} of its lines name `{ATTRIBUTE}`"));
    }
    let globs = Globs::of_files(&globs).map_err(|error| format!("a line {error}"))?;
    Ok((!generated.is_empty()).then_some(Attributes { globs, generated }))
}

/// A line's glob, and whether it sets the attribute. Git too passes over a line it cannot use.
fn parse_line(line: &str) -> Option<(Glob, bool)> {
    let line = line.trim_start();
    if line.starts_with('#') || line.starts_with("[attr]") {
        return None;
    }
    let (pattern, attributes) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => line.split_once([' ', '\t'])?,
    };
    let generated = attributes.split_whitespace().rev().find_map(|attribute| {
        match attribute.split_once(ATTRIBUTE)? {
            ("-" | "!", "") | ("", "=false") => Some(false),
            ("", value) if value.is_empty() || value.starts_with('=') => Some(true),
            _ => None,
        }
    })?;
    // Git has no `{a,b}`, and knows `[[:space:]]` as the usual way to write a space here.
    let pattern = pattern.replace('{', r"\{").replace('}', r"\}").replace("[[:space:]]", " ");
    Some((Glob::new(&pattern).ok()?, generated))
}
