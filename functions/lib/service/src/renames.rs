//! Keeps a repository's overrides with it when it is renamed or transferred. Without that, its code
//! would go to the general model's server.
//!
//! The store holds the last name that gave a repository overrides, under the repository's id. The key has
//! no installation in it and the item never expires, since a transfer changes the installation.

use std::time::Duration;

use nitless_bot::Control;
use nitless_store::{Action, Condition, Content, Key, Store, StoreError};

use crate::ByRepository;

/// How often the forge is asked for the names of all repositories.
const LISTING_INTERVAL: Duration = Duration::from_hours(1);

fn key(repository_id: u64) -> Key {
    Key::new(format!("overrides#{repository_id}"), "name")
}

/// The name under which a repository's own settings are looked up: its current name, or one from before a rename.
pub(crate) struct OverrideName {
    pub name: String,
    repository_id: u64,
    /// Whether the repository's name needs saving: it has overrides, and the store does not hold it yet.
    is_new: bool,
}

impl<T> ByRepository<T> {
    /// Chooses the name under which a repository's overrides are looked up. It is the `current` name, unless the name
    /// stored before a rename matches a repository pattern of higher rank ([`Match`](crate::by_repository::Match)).
    pub(crate) async fn override_name(
        &self,
        store: &dyn Store,
        repository_id: u64,
        current: String,
    ) -> Result<OverrideName, StoreError> {
        if !self.has_overrides() {
            return Ok(OverrideName { name: current, repository_id, is_new: false });
        }
        Ok(match store.get(&key(repository_id)).await?.map(|item| item.content.body) {
            Some(former) if self.best_match(&former) > self.best_match(&current) => {
                tracing::warn!(former, current, "REVIEW_OVERRIDES has a repository's former name");
                OverrideName { name: former, repository_id, is_new: false }
            }
            stored => {
                let is_new =
                    self.best_match(&current).is_some() && stored.as_ref() != Some(&current);
                OverrideName { name: current, repository_id, is_new }
            }
        })
    }
}

impl ByRepository<Control> {
    /// Stores the names of the repositories that have their own model server, so that one which is renamed before its
    /// first pull request keeps that server. It asks the forge once an hour, or when the repository patterns change.
    pub(crate) async fn learn_names(&self) -> Result<(), StoreError> {
        let patterns = self.with_server.join(" ");
        let Control { account, platform, .. } = self.general();
        let store = &*platform.store;
        let listed = Key::new("overrides#all", "listed");
        if patterns.is_empty()
            || store.get(&listed).await?.is_some_and(|it| it.content.body == patterns)
        {
            return Ok(());
        }
        let names = match account.repository_names().await {
            Ok(names) => names,
            Err(error) => {
                tracing::warn!(%error, "could not list the repositories that have overrides");
                return Ok(());
            }
        };
        for (id, name) in names {
            if self.best_match(name.as_str()).is_some_and(|it| it.has_server) {
                self.override_name(store, id.0, name.to_string()).await?.save(store).await?;
            }
        }
        let content = Content {
            expires_at: Some(platform.clock.now() + LISTING_INTERVAL),
            ..Content::new(patterns)
        };
        store.write(vec![Action::put(listed, content, Condition::Any)]).await?;
        Ok(())
    }
}

impl OverrideName {
    /// Stores the repository's name under its id, if it has overrides and the store does not hold that name yet.
    pub(crate) async fn save(&self, store: &dyn Store) -> Result<(), StoreError> {
        if self.is_new {
            let content = Content::new(&self.name);
            store
                .write(vec![Action::put(key(self.repository_id), content, Condition::Any)])
                .await?;
        }
        Ok(())
    }
}
