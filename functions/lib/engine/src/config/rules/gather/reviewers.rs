//! Turns the repository file's list of reviewers into the specialists that a change gets.

use std::time::Duration;

use nitless_core::RepoPath;
use nitless_core::source::SourceError;

use super::Gatherer;
use crate::config::rules::file::{ReviewerConfig, persona};
use crate::config::rules::yaml::Fault;
use crate::config::rules::{Persona, Place, Reach, Reviewer, hint, quote, source};
use crate::report::GENERAL_REVIEWER;

const AUTO: &str = "auto";
const BUILT_IN: [(&str, &str); 4] = [
    ("security", include_str!("../../../../personas/security.yml")),
    ("architect", include_str!("../../../../personas/architect.yml")),
    ("tests", include_str!("../../../../personas/tests.yml")),
    ("docs", include_str!("../../../../personas/docs.yml")),
];
/// The folders of a repository's own personas. The second is the one that another review tool uses.
const FOLDERS: [&str; 2] = [".github/nitless/personas", ".review-bot/personas"];

/// The paths at which a persona may be, in order.
fn files_of(name: &str) -> Vec<RepoPath> {
    if name.contains(['/', '.']) {
        return vec![name.into()];
    }
    FOLDERS
        .iter()
        .flat_map(|folder| {
            ["yml", "yaml", "json"].map(|end| format!("{folder}/{name}.{end}").into())
        })
        .collect()
}

fn is_named(hire: &ReviewerConfig, name: &str) -> bool {
    hire.persona.as_ref().is_some_and(|place| place.path.as_str().eq_ignore_ascii_case(name))
}

/// Every file that may hold the persona of one of these reviewers.
pub(super) fn persona_files(hires: &[ReviewerConfig]) -> Vec<RepoPath> {
    let built_in = BUILT_IN
        .iter()
        .map(|(name, _)| *name)
        .filter(|_| hires.iter().any(|hire| is_named(hire, AUTO)));
    hires
        .iter()
        .filter_map(|hire| Some(hire.persona.as_ref()?.path.as_str()))
        .chain(built_in)
        .flat_map(files_of)
        .collect()
}

impl Gatherer<'_> {
    /// Adds the configured specialists. The named ones come first, so that `auto` adds only the rest.
    pub(super) async fn hire(&mut self, hires: &[ReviewerConfig]) {
        let (autos, named): (Vec<_>, Vec<_>) = hires
            .iter()
            .filter(|hire| !is_named(hire, GENERAL_REVIEWER))
            .partition(|hire| is_named(hire, AUTO));
        for hire in named {
            let Some(mut persona) =
                hire.persona.as_ref().map_or(Some(Persona::default()), |place| self.persona(place))
            else {
                continue;
            };
            persona.name = hire.name.clone().unwrap_or(persona.name);
            if persona.name == GENERAL_REVIEWER || self.has_hired(&persona.name) {
                let why = format!(
                    "there is a reviewer named {} already, so this one was dropped",
                    quote(&persona.name)
                );
                self.note_own(Fault { line: Some(hire.line), why });
                continue;
            }
            let reach =
                hire.paths.as_ref().map_or(Reach::All, |globs| Reach::of(globs, self.files));
            self.take_on(hire, persona, reach, false).await;
        }
        let candidates: Vec<_> =
            autos.into_iter().flat_map(|hire| BUILT_IN.map(|(name, _)| (hire, name))).collect();
        for (hire, name) in candidates {
            let persona = self
                .persona(&Place { path: name.into(), line: hire.line })
                .filter(|it| !self.has_hired(&it.name));
            let Some(persona) = persona else { continue };
            let Some(globs) = persona.auto_paths.clone().or_else(|| built_in(name)?.auto_paths)
            else {
                continue;
            };
            let is_allowed = |path: &RepoPath| {
                hire.paths.as_ref().is_none_or(|it| it.first_match(path).is_some())
            };
            let reach = Reach::such_that(self.files, |path| {
                globs.first_match(path).is_some() && is_allowed(path)
            });
            self.take_on(hire, persona, reach, true).await;
        }
        self.found.reviewers.retain(|reviewer| !reviewer.reach.is_empty());
    }

    fn has_hired(&self, name: &str) -> bool {
        self.found.reviewers.iter().any(|reviewer| reviewer.persona.name == name)
    }

    async fn take_on(
        &mut self,
        hire: &ReviewerConfig,
        mut persona: Persona,
        reach: Reach,
        is_optional: bool,
    ) {
        persona.focus.extend(hire.focus.iter().cloned());
        let sources = source::settle(self.named(&hire.rules, source::priority::NAMED).await);
        let longest = Some(self.settings.specialist_timeout).filter(|it| !it.is_zero());
        let timeout =
            hire.timeout.filter(|it| *it > Duration::ZERO).into_iter().chain(longest).min();
        self.found.reviewers.push(Reviewer {
            persona,
            reach,
            sources,
            model: hire.model.clone(),
            timeout,
            is_optional,
        });
    }

    /// Finds a persona. The repository's own persona comes before a built-in one of the same name.
    fn persona(&mut self, place: &Place) -> Option<Persona> {
        let name = place.path.as_str();
        for path in files_of(name) {
            if let Some(SourceError::Unavailable(cause)) = self.library.failure(&path) {
                self.found.absentees.push((name.to_owned(), cause.clone()));
                return None;
            }
            if self.library.text(&path).is_some() {
                let (persona, faults) = self.parse(&path, persona)?;
                for fault in faults {
                    self.note(&path, fault);
                }
                return Some(persona);
            }
        }
        built_in(name).or_else(|| {
            let known: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).chain([AUTO]).collect();
            self.note_own(place.fault(&format!(
                "is no persona{}, so this reviewer was dropped",
                hint(name, &known)
            )));
            None
        })
    }
}

fn built_in(name: &str) -> Option<Persona> {
    let (_, text) = BUILT_IN.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))?;
    Some(persona(text).expect("our own personas are sound").0)
}
