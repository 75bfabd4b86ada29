//! Follows symbolic links inside one revision of a repository.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;
use nitless_core::source::{SourceError, Text};
use nitless_core::{RepoPath, Source};

/// The most symbolic links that one path may pass through. It also ends a cycle.
const MAX_HOPS: usize = 8;

/// Where a path leads through symbolic links.
#[derive(Debug, Clone)]
pub(super) struct Resolved {
    /// The path without any link in it. The file may not exist.
    pub(super) real: RepoPath,
    /// The last symbolic link to the file that was followed. Links to folders in its path do not count.
    pub(super) link: Option<RepoPath>,
}

/// Why the symbolic links in a path cannot be followed.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum LinkError {
    #[error("the link leads out of the repository")]
    Outside(RepoPath),
    #[error("the link is part of a cycle, or of a chain of more than {MAX_HOPS}")]
    TooMany(RepoPath),
    #[error(transparent)]
    Source(SourceError),
}

/// The symbolic links of a revision. Each is read once.
pub(super) struct Links<'a> {
    source: &'a dyn Source,
    /// The target of each path that has been looked up. `Ok(None)` for a path that is not a link.
    targets: HashMap<RepoPath, Text>,
}

impl<'a> Links<'a> {
    pub(super) fn new(source: &'a dyn Source) -> Self {
        Self { source, targets: HashMap::new() }
    }

    /// Follows the symbolic links in each path. The revision is asked once for each level of links, for all paths.
    pub(super) async fn resolve(&mut self, paths: &[RepoPath]) -> Vec<Result<Resolved, LinkError>> {
        let start = |path: &RepoPath| Ok(Resolved { real: path.clone(), link: None });
        let mut results: Vec<_> = paths.iter().map(start).collect();
        for hop in 0..=MAX_HOPS {
            let prefixes = results.iter().flatten().flat_map(|it| prefixes(&it.real));
            let unknown: BTreeSet<_> =
                prefixes.filter(|it| !self.targets.contains_key(it)).collect();
            let unknown = Vec::from_iter(unknown);
            let targets = self.source.read_links(&unknown).await;
            self.targets.extend(unknown.into_iter().zip(targets));

            let mut has_moved = false;
            for result in &mut results {
                if let Some(next) = result.as_ref().ok().and_then(|it| self.follow(it, hop)) {
                    (*result, has_moved) = (next, true);
                }
            }
            if !has_moved {
                break;
            }
        }
        results
    }

    /// Replaces the first symbolic link in a path with its target. `None` if the path has no link. `hop` is the number
    /// of links followed so far.
    fn follow(&self, from: &Resolved, hop: usize) -> Option<Result<Resolved, LinkError>> {
        let (target, link) = prefixes(&from.real)
            .find_map(|prefix| Some((self.targets.get(&prefix)?.clone().transpose()?, prefix)))?;
        let rest = &from.real.as_str()[link.as_str().len()..];
        Some(match target {
            Err(error) => Err(LinkError::Source(error)),
            Ok(_) if hop == MAX_HOPS => Err(LinkError::TooMany(link)),
            Ok(target) => match join(link.folder(), &format!("{target}{rest}")) {
                Some(real) if rest.is_empty() => Ok(Resolved { real, link: Some(link) }),
                Some(real) => Ok(Resolved { real, link: from.link.clone() }),
                None => Err(LinkError::Outside(link)),
            },
        })
    }
}

/// Each folder above a path, from the top down, and then the path itself.
fn prefixes(path: &RepoPath) -> impl Iterator<Item = RepoPath> {
    let path = path.as_str();
    let ends = path.match_indices('/').map(|(slash, _)| slash).chain([path.len()]);
    ends.map(|end| path[..end].into())
}

/// Joins the relative path `name` to `folder`, and resolves `.` and `..`. `None` if `name` is absolute or leads outside
/// the repository.
pub(super) fn join(folder: &str, name: &str) -> Option<RepoPath> {
    if name.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/").into())
}

/// The result of reading a file through symbolic links: its real path and text, or `None` if it is missing.
pub(super) type Read = Result<Option<(RepoPath, String)>, SourceError>;

/// Reads a few files by their paths, following symbolic links. Returns one result for each path.
pub(super) async fn read_through(source: &dyn Source, paths: &[RepoPath]) -> Vec<Read> {
    let resolved = Links::new(source).resolve(paths).await;
    join_all(resolved.into_iter().map(|it| read(source, it))).await
}

async fn read(source: &dyn Source, resolved: Result<Resolved, LinkError>) -> Read {
    let Resolved { real, link } = resolved.map_err(|error| match error {
        LinkError::Source(error) => error,
        other => SourceError::unavailable(other),
    })?;
    match source.read(&real).await? {
        None if link.is_some() => Err(SourceError::unavailable(leads_to_nothing(&real))),
        text => Ok(text.map(|text| (real, text))),
    }
}

pub(super) fn leads_to_nothing(real: &RepoPath) -> String {
    let real = super::quote(real.as_str());
    format!("the link leads to {real}, which is not a file in this repository")
}
