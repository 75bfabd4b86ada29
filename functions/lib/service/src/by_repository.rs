//! A value that can differ by repository, such as settings or a handler.

use std::collections::HashSet;

use nitless_settings::Problems;

/// The rank of a pattern (`owner/name` or `owner/*`) that matches a repository. The greatest wins. A pattern whose
/// settings choose a model's server outranks one whose settings do not. After that, `owner/name` outranks `owner/*`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Match {
    /// Whether the overrides for the repository pattern, or those of its owner, choose the main model's server.
    pub(crate) has_server: bool,
    /// Whether the pattern names one repository (`owner/name`), and not all of an owner's (`owner/*`).
    is_by_name: bool,
}

/// One value for each repository pattern (`owner/name` or `owner/*`), and a general one for all other repositories.
pub struct ByRepository<T> {
    /// Each pattern, in lower case, with its value. The general value comes first, with an empty pattern.
    pub(crate) values: Vec<(String, T)>,
    /// The repository patterns whose overrides, or whose owner's overrides, choose the main model's server.
    pub(crate) with_server: Vec<String>,
}

impl<T> ByRepository<T> {
    /// The value for a repository that matches no pattern.
    pub fn general(&self) -> &T {
        &self.values[0].1
    }

    /// The value for the repository `owner/name`. Names are compared without case.
    pub fn of(&self, repository: &str) -> &T {
        self.find(repository).map_or(self.general(), |(_, value)| value)
    }

    /// The rank of the best repository pattern that matches `repository` (`owner/name`). `None` if none matches.
    pub(crate) fn best_match(&self, repository: &str) -> Option<Match> {
        self.find(repository).map(|(found, _)| found)
    }

    /// Whether any repository pattern has a value of its own.
    pub fn has_overrides(&self) -> bool {
        self.values.len() > 1
    }

    /// The repository patterns (`owner/name` or `owner/*`) that match none of `repositories`.
    pub fn unmatched(&self, repositories: &[&str]) -> Vec<&str> {
        let names = repositories.iter().map(|name| name.to_lowercase());
        let matching: HashSet<_> = names.flat_map(|name| [all_of_owner(&name), name]).collect();
        let patterns = self.iter().skip(1).map(|(pattern, _)| pattern);
        patterns.filter(|it| !matching.contains(*it)).collect()
    }

    fn find(&self, repository: &str) -> Option<(Match, &T)> {
        let repository = repository.to_lowercase();
        let under = |is_by_name, wanted: &str| {
            let (pattern, value) = self.values.iter().find(|(pattern, _)| pattern == wanted)?;
            Some((Match { has_server: self.with_server.contains(pattern), is_by_name }, value))
        };
        under(true, &repository).or_else(|| under(false, &all_of_owner(&repository)))
    }

    /// Each repository pattern with its value. The value for all other repositories has an empty pattern.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.values.iter().map(|(pattern, value)| (pattern.as_str(), value))
    }

    pub(crate) fn map<U>(self, map: impl Fn(T) -> U) -> ByRepository<U> {
        let values =
            self.values.into_iter().map(|(pattern, value)| (pattern, map(value))).collect();
        ByRepository { values, with_server: self.with_server }
    }

    /// Converts the general value, and then each repository pattern's value, with `read`. `None` if a setting has a
    /// mistake. After a mistake in the general value the patterns are skipped, since each would repeat it.
    pub(crate) fn read<U>(
        &self,
        read: impl Fn(&T, &mut Problems) -> Option<U>,
        problems: &mut Problems,
    ) -> Option<ByRepository<U>> {
        let mut all = vec![(String::new(), read(self.general(), problems)?)];
        if !problems.is_empty() {
            return None;
        }
        for (pattern, value) in &self.values[1..] {
            let mut own_problems = Problems::default();
            all.extend(read(value, &mut own_problems).map(|read| (pattern.clone(), read)));
            problems.add_all(own_problems, &format!(" for {pattern}"));
        }
        problems
            .is_empty()
            .then(|| ByRepository { values: all, with_server: self.with_server.clone() })
    }
}

/// The pattern `owner/*` for the repository `owner/name`.
pub(crate) fn all_of_owner(repository: &str) -> String {
    format!("{}/*", repository.split('/').next().unwrap_or_default())
}
