//! Checks all of a repository's review configuration, also the parts that no changed file needs.

use nitless_core::{Change, RepoPath, Source};

use super::attributes::Attributes;
use super::file::RepositoryFile;
use super::gather::Gatherer;
use super::instructions::InstructionFiles;
use super::lookup::MergedFiles;
use super::source::merge_duplicates;
use super::yaml::RawMistake;
use super::{Lookup, Mistake, RuleSource, Rules, list_names, read_suppressions};
use crate::config::ReviewSettings;
use crate::config::suppressions::SUPPRESSIONS_FILE;

/// The mistakes and notes from checking a repository's `nitless.yml` and rule files.
#[derive(Debug, Default, serde::Serialize)]
pub struct Audit {
    /// The path of the repository's `nitless.yml`, if it has one.
    pub file: Option<RepoPath>,
    /// The mistakes found in the repository's review configuration, each with its file and line.
    pub mistakes: Vec<Mistake>,
    /// Sentences for the user that are not mistakes, such as what could not be checked or has no effect.
    pub notes: Vec<String>,
    /// The rule texts that a review of the checked change would get, for [`Audit::check_prompt_room`].
    #[serde(skip)]
    pub(crate) sources: Vec<RuleSource>,
}

/// Checks the `nitless.yml`, rule files and suppressions in `source`. If the repository maps paths to documents, each
/// reviewable file of `change` that has no document is a mistake too.
pub async fn audit(settings: &ReviewSettings, source: &dyn Source, change: &Change) -> Audit {
    let (mut audit, mut merged) = (Audit::default(), MergedFiles::default());
    let parsed = match Lookup::of_own(Some(source)).await {
        Lookup::NotMade | Lookup::Absent => None,
        Lookup::Found(name, text) => Some((name, RepositoryFile::parse(&text))),
        Lookup::Failed(name, error) => {
            Some((name, Err(RawMistake { line: None, why: format!("it cannot be read: {error}") })))
        }
    };
    let is_usable = parsed.as_ref().is_none_or(|(_, parsed)| parsed.is_ok());
    if let Some((name, parsed)) = parsed {
        let mistakes = match parsed {
            Ok(file) => {
                merged.file = file;
                merged.file.notes.clone()
            }
            Err(mistake) => vec![mistake],
        };
        let path = audit.file.insert(name.as_str().into());
        audit.mistakes.extend(mistakes.into_iter().map(|mistake| Mistake::new(path, mistake)));
        merged.names[0] = name;
    }
    let (attributes, attribute_notes) = Attributes::load(Some(source), &[]).await;
    let rules = Rules { attributes, ..Rules::new(settings, merged) };
    // Without the repository's own exclusions, no other file is safe to quote.
    if is_usable {
        let files = rules.reviewable(change);
        audit.notes = [rules.admin_notes(), &attribute_notes].concat();
        let chain = InstructionFiles::read(Some(source), &settings.instructions_file).await;
        let instructions = chain.first(&rules, &mut audit.notes);
        let own_sources = rules.own_sources(settings, instructions.is_some(), &files);
        let gatherer = Gatherer::new(&rules, settings, source, &files, true);
        let mut found = gatherer.gather(instructions, None).await;
        audit.sources = merge_duplicates([own_sources, found.sources].concat());
        found.not_followed.sort();
        found.not_followed.dedup();
        audit.notes.extend(found.not_followed.iter().map(Mistake::to_string).chain(found.notes));
        audit.mistakes.extend(found.mistakes.into_iter().chain(found.unmapped));
        if let Ok(all) = source.list(&"".into()).await {
            if let Some(path) = &audit.file {
                let unmatched = unmatched_paths(&rules.file, &all);
                audit.mistakes.extend(unmatched.map(|it| Mistake::new(path, it)));
            }
            let all: Vec<_> = all.iter().collect();
            audit.notes.extend(rules.unmatched_globs_note(&all, "the repository"));
        }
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

/// A mistake for each list of globs in `nitless.yml` that limits a setting to some files, and matches no file.
fn unmatched_paths(file: &RepositoryFile, all: &[RepoPath]) -> impl Iterator<Item = RawMistake> {
    let lists = file.path_lists.iter();
    let unmatched = lists.filter(|(globs, _)| all.iter().all(|it| globs.first_match(it).is_none()));
    unmatched.map(|(globs, line)| {
        let why =
            format!("no file matches {}, so this entry has no effect", list_names(globs.written()));
        RawMistake { line: Some(*line), why }
    })
}
