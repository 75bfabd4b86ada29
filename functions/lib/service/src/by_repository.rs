//! Something that some repositories have another of.

use nitless_settings::Problems;

/// The general one comes first, under no pattern. The patterns are in lower case.
pub struct ByRepository<T>(pub(crate) Vec<(String, T)>);

impl<T> ByRepository<T> {
    /// That of a repository which has none of its own.
    pub fn general(&self) -> &T {
        &self.0[0].1
    }

    /// That of `owner/name`.
    pub fn of(&self, repository: &str) -> &T {
        let repository = repository.to_lowercase();
        let under = |wanted: &str| self.0.iter().find(|(pattern, _)| pattern == wanted);
        let found = under(&repository).or_else(|| under(&all_of_owner(&repository)));
        found.map_or(self.general(), |(_, own)| own)
    }

    /// Each with its pattern, which is empty for the general one.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(pattern, own)| (pattern.as_str(), own))
    }

    pub(crate) fn map<U>(self, map: impl Fn(T) -> U) -> ByRepository<U> {
        ByRepository(self.0.into_iter().map(|(pattern, own)| (pattern, map(own))).collect())
    }

    /// Makes something of each. An override's mistakes are named only once the general settings have
    /// none, since it would repeat theirs.
    pub(crate) fn read<U>(
        &self,
        read: impl Fn(&T, &mut Problems) -> Option<U>,
        problems: &mut Problems,
    ) -> Option<ByRepository<U>> {
        let mut all = vec![(String::new(), read(self.general(), problems)?)];
        if !problems.is_empty() {
            return None;
        }
        for (pattern, own) in &self.0[1..] {
            let mut its = Problems::default();
            all.extend(read(own, &mut its).map(|read| (pattern.clone(), read)));
            problems.add_all(its, &format!(" for {pattern}"));
        }
        problems.is_empty().then_some(ByRepository(all))
    }
}

/// The pattern for all of the repositories of a repository's owner.
pub(crate) fn all_of_owner(repository: &str) -> String {
    format!("{}/*", repository.split('/').next().unwrap_or_default())
}
