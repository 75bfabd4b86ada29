//! Finds the files that may define or use a name. Nothing is indexed up front: one pass over the
//! files looks for all the names that are wanted, and parses none of them.

use std::sync::Arc;

use foldhash::HashMap;
use nitless_core::RepoPath;
use nitless_syntax::{Likelihood, is_comment, mentions};
use tokio::sync::Mutex;

use crate::context::Codebase;

/// An index of which files use or define an identifier. A name is added when it is first looked up.
pub(crate) struct Index {
    /// The indexed files, sorted by path, so that files of the same folder are close together.
    pub(crate) files: Vec<RepoPath>,
    known: Mutex<Found>,
}

pub(crate) type Found = HashMap<String, Arc<Hits>>;

/// The files in which one name occurs outside comment lines, as sorted indices into [`Index::files`].
#[derive(Default)]
pub(crate) struct Hits {
    pub(crate) definitions: Vec<(u32, Likelihood)>,
    pub(crate) uses: Vec<u32>,
}

impl Index {
    pub(crate) async fn over(codebase: &Codebase<'_>, covers: impl Fn(&RepoPath) -> bool) -> Self {
        let files = codebase.paths().await.iter().filter(|path| covers(path)).cloned().collect();
        Self { files, known: Mutex::default() }
    }

    /// The files that use or may define each of `names`. Names that are not yet indexed cost one scan of all files.
    pub(crate) async fn look_up(&self, codebase: &Codebase<'_>, names: &[&str]) -> Found {
        let mut known = self.known.lock().await;
        let new = names.iter().filter(|name| !known.contains_key(**name));
        let mut new: HashMap<&str, Hits> = new.map(|name| (*name, Hits::default())).collect();
        if !new.is_empty() {
            let files: Vec<_> = self.files.iter().collect();
            codebase.scan(&files, |file, text| note_hits(&mut new, file, text)).await;
        }
        known.extend(new.into_iter().map(|(name, hits)| (name.to_owned(), Arc::new(hits))));
        names.iter().map(|name| ((*name).to_owned(), Arc::clone(&known[*name]))).collect()
    }
}

fn note_hits(wanted: &mut HashMap<&str, Hits>, file: usize, text: &str) {
    let Ok(file) = u32::try_from(file) else { return };
    for (line, mention) in text.lines().flat_map(|line| mentions(line).map(move |it| (line, it))) {
        let Some(Hits { definitions, uses }) = wanted.get_mut(mention.name) else { continue };
        if is_comment(line) {
            continue;
        }
        let likelihood = mention.likelihood();
        match (likelihood, definitions.last_mut()) {
            (Some(likelihood), Some((last, best))) if *last == file => {
                *best = likelihood.max(*best);
            }
            (Some(likelihood), _) => definitions.push((file, likelihood)),
            (None, _) => {}
        }
        if likelihood != Some(Likelihood::Likely) && uses.last() != Some(&file) {
            uses.push(file);
        }
    }
}
