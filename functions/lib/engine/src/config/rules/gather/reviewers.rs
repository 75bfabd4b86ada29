//! Turns the repository file's list of reviewers into the specialists that a change gets.

use nitless_core::{RepoPath, SourceError};

use super::Gatherer;
use crate::config::rules::file::{ReviewerConfig, persona};
use crate::config::rules::yaml::RawMistake;
use crate::config::rules::{FileSet, NamedPath, Persona, Reviewer, hint, quote, source};
use crate::report::GENERAL_REVIEWER;

const AUTO: &str = "auto";
const BUILT_IN: [(&str, &str); 4] = [
    ("security", include_str!("../../../../personas/security.yml")),
    ("architect", include_str!("../../../../personas/architect.yml")),
    ("tests", include_str!("../../../../personas/tests.yml")),
    ("docs", include_str!("../../../../personas/docs.yml")),
];
/// The folders of a repository's own descriptions of specialist reviewers. Another review tool uses the second.
const FOLDERS: [&str; 2] = [".github/nitless/personas", ".review-bot/personas"];

/// The paths at which the description of the specialist reviewer `name` may be, in order. A name with `/` or `.` is
/// itself the path.
fn files_of(name: &str) -> Vec<RepoPath> {
    if name.contains(['/', '.']) {
        return vec![name.into()];
    }
    let files = |folder| ["yml", "yaml", "json"].map(|end| format!("{folder}/{name}.{end}").into());
    FOLDERS.into_iter().flat_map(files).collect()
}

fn is_named(config: &ReviewerConfig, name: &str) -> bool {
    config.persona.as_ref().is_some_and(|place| place.path.as_str().eq_ignore_ascii_case(name))
}

/// Every file that may hold the description of one of these specialist reviewers.
pub(super) fn persona_files(specialists: &[ReviewerConfig]) -> Vec<RepoPath> {
    let personas = specialists.iter().filter_map(|config| config.persona.as_ref());
    let mut names: Vec<_> = personas.map(|place| place.path.as_str()).collect();
    if specialists.iter().any(|config| is_named(config, AUTO)) {
        names.extend(BUILT_IN.map(|(name, _)| name));
    }
    names.into_iter().flat_map(files_of).collect()
}

impl Gatherer<'_> {
    /// Adds the configured specialist reviewers. The named ones come first, so that the item `auto`, which picks
    /// built-in reviewers by the changed paths, adds only the rest.
    pub(super) async fn add_reviewers(&mut self, specialists: &[ReviewerConfig]) {
        let (autos, named): (Vec<_>, Vec<_>) = specialists
            .iter()
            .filter(|config| !is_named(config, GENERAL_REVIEWER))
            .partition(|config| is_named(config, AUTO));
        for config in named {
            let persona = match &config.persona {
                Some(place) => self.persona(place),
                None => Some(Persona::default()),
            };
            let Some(mut persona) = persona else { continue };
            persona.name = config.name.clone().unwrap_or(persona.name);
            if persona.name == GENERAL_REVIEWER || self.has_reviewer(&persona.name) {
                let name = quote(&persona.name);
                let why =
                    format!("there is a reviewer named {name} already, so this one was dropped");
                self.note_own(RawMistake { line: Some(config.line), why });
                continue;
            }
            let applies_to =
                config.paths.as_ref().map_or(FileSet::All, |globs| FileSet::of(globs, self.files));
            self.add_reviewer(config, persona, applies_to, false).await;
        }
        let candidates: Vec<_> =
            autos.into_iter().flat_map(|config| BUILT_IN.map(|(name, _)| (config, name))).collect();
        for (config, name) in candidates {
            let persona = self
                .persona(&NamedPath { path: name.into(), line: config.line })
                .filter(|it| !self.has_reviewer(&it.name));
            let Some(persona) = persona else { continue };
            let Some(globs) = persona.auto_paths.clone().or_else(|| built_in(name)?.auto_paths)
            else {
                continue;
            };
            let is_allowed = |path: &RepoPath| {
                config.paths.as_ref().is_none_or(|it| it.first_match(path).is_some())
            };
            let applies_to = FileSet::matching(self.files, |path| {
                globs.first_match(path).is_some() && is_allowed(path)
            });
            self.add_reviewer(config, persona, applies_to, true).await;
        }
        self.found.reviewers.retain(|reviewer| !reviewer.applies_to.is_empty());
    }

    fn has_reviewer(&self, name: &str) -> bool {
        self.found.reviewers.iter().any(|reviewer| reviewer.persona.name == name)
    }

    async fn add_reviewer(
        &mut self,
        config: &ReviewerConfig,
        mut persona: Persona,
        applies_to: FileSet,
        is_optional: bool,
    ) {
        persona.focus.extend(config.focus.iter().cloned());
        let sources =
            source::merge_duplicates(self.named(&config.rules, source::priority::NAMED).await);
        let longest = Some(self.settings.specialist_timeout).filter(|it| !it.is_zero());
        let timeout = config.timeout.filter(|it| !it.is_zero()).into_iter().chain(longest).min();
        let model = config.model.clone();
        let reviewer = Reviewer { persona, applies_to, sources, model, timeout, is_optional };
        self.found.reviewers.push(reviewer);
    }

    /// Finds a specialist reviewer's description. The repository's own comes before a built-in one of the same name.
    /// `None` if it is unknown, invalid or unreadable, which is recorded.
    fn persona(&mut self, place: &NamedPath) -> Option<Persona> {
        let name = place.path.as_str();
        for path in files_of(name) {
            if let Some(SourceError::Unavailable(cause)) = self.cache.failure(&path) {
                let warning = format!("the persona {} could not be read: {cause}", quote(name));
                self.found.missing_personas.push(warning);
                return None;
            }
            if self.cache.text(&path).is_some() {
                let (persona, mistakes) = self.parse(&path, persona)?;
                for mistake in mistakes {
                    self.note(&path, mistake);
                }
                return Some(persona);
            }
        }
        built_in(name).or_else(|| {
            let known: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).chain([AUTO]).collect();
            let why = format!(
                "is not a known persona{}, so this reviewer was dropped",
                hint(name, &known)
            );
            self.note_own(place.mistake(&why));
            None
        })
    }
}

fn built_in(name: &str) -> Option<Persona> {
    let (_, text) = BUILT_IN.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))?;
    Some(persona(text).expect("our own personas are sound").0)
}
