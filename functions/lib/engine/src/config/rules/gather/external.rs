//! Rules that are kept in other repositories.

use nitless_core::source::Neighbours;

use super::Gatherer;
use crate::config::rules::file::{ExternalRules, NamedFile};
use crate::config::rules::source::priority;
use crate::config::rules::{FileSet, Mistake, RuleSource, defaults_repository, quote};

impl Gatherer<'_> {
    pub(super) async fn external(
        &mut self,
        neighbours: Option<&dyn Neighbours>,
    ) -> Vec<RuleSource> {
        let mut sources = Vec::new();
        for external in &self.rules.file.rules.external {
            let applies = |file: &NamedFile| {
                file.paths.as_ref().is_none_or(|globs| !FileSet::of(globs, self.files).is_empty())
            };
            if !self.is_audit && !external.files.iter().any(applies) {
                continue;
            }
            match self.read_external(external, neighbours).await {
                Ok(found) => sources.extend(found),
                Err(why) => self.found.notes.push(format!(
                    "The rules in {} were not read: {why}.",
                    quote(external.repository.path.as_str())
                )),
            }
        }
        sources
    }

    async fn read_external(
        &mut self,
        ExternalRules { repository, files }: &ExternalRules,
        neighbours: Option<&dyn Neighbours>,
    ) -> Result<Vec<RuleSource>, String> {
        let name = repository.path.as_str();
        let neighbours =
            neighbours.ok_or("only the review of a pull request can read another repository")?;
        let defaults = defaults_repository(neighbours.home());
        let mut allowed = self.settings.pattern_repos.iter().chain(&defaults);
        if !allowed.any(|it| it.eq_ignore_ascii_case(name)) {
            return Err("that repository is not allowed. Ask the person who runs Nitless to add it to `REVIEW_PATTERN_REPOS`".into());
        }
        let source = neighbours.visit(name).await.map_err(|error| error.to_string())?;
        let source =
            source.ok_or("it cannot be found, or is private while this repository is public")?;

        let mut there =
            Gatherer::new(self.rules, self.settings, &*source, self.files, self.is_audit);
        let mut wanted = Vec::new();
        for file in files {
            wanted.extend(there.cache.at(&file.place.path).await);
        }
        there.cache.fetch(&wanted).await;
        let sources = there.named(files, priority::EXTERNAL).await;
        let there = there.finish();
        let in_repository =
            |it: Mistake| Mistake { why: format!("{} in {}", it.why, quote(name)), ..it };
        self.found.mistakes.extend(there.mistakes.into_iter().map(in_repository));
        self.found.not_followed.extend(there.not_followed.into_iter().map(in_repository));
        self.found.notes.extend(there.notes);
        let qualify = |it: RuleSource| RuleSource { name: format!("{name}:{}", it.name), ..it };
        Ok(sources.into_iter().map(qualify).collect())
    }
}
