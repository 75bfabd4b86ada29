//! Keeps a change of settings from sending one provider's key to another.

use nitless_models::ModelConfig;
use nitless_settings::{BaseUrl, Problems, Sources};

use super::Changes;
use crate::settings::catalog;

/// Every model API key in the settings, per-repository ones included, with the URL that it is sent to. It holds
/// secrets, so it has no `Debug`.
pub(super) struct KeyRoutes(Vec<(String, BaseUrl)>);

impl KeyRoutes {
    /// Collects the model API keys in these settings, and ignores any problem with the settings.
    pub(super) fn of(sources: &Sources) -> Self {
        let all = nitless_service::sources_by_repository(sources, &mut Problems::default());
        let models =
            all.iter().filter_map(|(_, it)| ModelConfig::read(it, &mut Problems::default()));
        let mut routes = Vec::new();
        for model in models {
            routes.extend(
                model.keys().into_iter().map(|(key, to)| (key.expose().into(), to.clone())),
            );
        }
        Self(routes)
    }

    /// Whether any model API key would be sent to a URL that received no key under the settings `before`.
    pub(super) fn have_new_address(&self, before: &Self) -> bool {
        self.0.iter().any(|(_, to)| before.0.iter().all(|(_, known)| known != to))
    }

    /// Records a problem for each API key that now goes to another server than in `before`, unless `changes` set it.
    pub(super) fn check(
        &self,
        before: &Self,
        sources: &Sources,
        changes: &Changes,
        problems: &mut Problems,
    ) {
        for route @ (key, _) in &self.0 {
            let is_moved =
                !before.0.contains(route) && before.0.iter().any(|(known, _)| known == key);
            let holds_it = |name: &&str| sources.get(name).is_some_and(|(it, _)| it.contains(key));
            let secrets = catalog::settings().filter(|it| it.secret).map(|it| it.name);
            let holders: Vec<_> = secrets.filter(holds_it).collect();
            if is_moved
                && let Some(name) = holders.first()
                && holders.iter().all(|name| changes.value(name).is_none())
            {
                problems
                    .add(*name, "is for another server; also set the new server's key, or an empty value if it needs none");
            }
        }
    }
}
