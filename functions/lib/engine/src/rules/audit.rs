//! Checks all that configures a repository's reviews, whether or not a change calls for it.

use super::file::RepositoryFile;
use super::gather::Gatherer;
use super::lookup::Adopted;
use super::yaml::Fault;
use super::{Lookup, Mistake, Rules, read_suppressions};
use crate::memory::SUPPRESSIONS_FILE;
use crate::{Change, RepoPath, ReviewSettings, Source};

/// What a check came to.
#[derive(Debug, Default, serde::Serialize)]
pub struct Audit {
    /// The repository file, if there is one.
    pub file: Option<RepoPath>,
    /// What is wrong, by file and line.
    pub mistakes: Vec<Mistake>,
    /// What could not be checked, a sentence each.
    pub notes: Vec<String>,
}

/// Checks the configuration that a revision holds. The doc map has to cover the files of `change`.
pub async fn audit(settings: &ReviewSettings, source: &dyn Source, change: &Change) -> Audit {
    let (mut audit, mut adopted) = (Audit::default(), Adopted::default());
    let parsed = match Lookup::of_own(Some(source)).await {
        Lookup::NotMade | Lookup::Absent => None,
        Lookup::Found(name, text) => Some((name, RepositoryFile::parse(&text))),
        Lookup::Failed(name, error) => {
            Some((name, Err(Fault { line: None, why: format!("it cannot be read: {error}") })))
        }
    };
    let is_usable = parsed.as_ref().is_none_or(|(_, parsed)| parsed.is_ok());
    if let Some((name, parsed)) = parsed {
        let faults = parsed
            .map(|file| adopted.file = file)
            .err()
            .into_iter()
            .chain(adopted.file.notes.clone());
        let path = audit.file.insert(name.as_str().into());
        audit.mistakes.extend(faults.map(|fault| Mistake::new(path, fault)));
        adopted.names[0] = name;
    }
    let rules = Rules::new(settings, adopted);
    // Without the repository's own exclusions, no other file is safe to quote.
    if is_usable {
        let files = rules.reviewable(change);
        let found = Gatherer::new(&rules, settings, source, &files, true).gather(None).await;
        audit.mistakes.extend(found.mistakes.into_iter().chain(found.unmapped));
        audit.notes = [rules.notes(), &found.notes].concat();
        if let Err(why) = read_suppressions(Some(source)).await {
            audit.mistakes.push(Mistake { path: SUPPRESSIONS_FILE.into(), line: None, why });
        }
    }
    for text in audit.mistakes.iter_mut().map(|it| &mut it.why).chain(&mut audit.notes) {
        *text = rules.redactor().text(text).into_owned();
    }
    audit.mistakes.sort();
    audit.mistakes.dedup();
    audit
}
