//! Keeps a repository's overrides with it when it is renamed or transferred. Without that, its code
//! would go to the general model's server.
//!
//! The store holds the last name that gave a repository overrides, under the repository's id. The key has
//! no installation in it and the item never expires, since a transfer changes the installation.

use nitless_events::PullRef;
use nitless_store::{Action, Condition, Content, Key, Store, StoreError};

use crate::ByRepository;

fn key(pull: &PullRef) -> Key {
    Key::new(format!("overrides#{}", pull.repository_id), "name")
}

/// The name that a repository's overrides go by.
pub(crate) struct OverrideName {
    pub name: String,
    /// Whether the name has overrides, and is not the one in the store.
    is_new: bool,
}

impl<T> ByRepository<T> {
    /// Gives the repository's current name, unless the settings say more of its stored name.
    pub(crate) async fn override_name(
        &self,
        store: &dyn Store,
        pull: &PullRef,
    ) -> Result<OverrideName, StoreError> {
        let current = pull.repository();
        if !self.has_overrides() {
            return Ok(OverrideName { name: current, is_new: false });
        }
        Ok(match store.get(&key(pull)).await?.map(|item| item.content.body) {
            Some(former) if self.matched(&former) > self.matched(&current) => {
                tracing::warn!(former, current, "REVIEW_OVERRIDES has a repository's former name");
                OverrideName { name: former, is_new: false }
            }
            stored => {
                let is_new = self.matched(&current).is_some() && stored.as_ref() != Some(&current);
                OverrideName { name: current, is_new }
            }
        })
    }
}

impl OverrideName {
    /// Stores the name, if it is new.
    pub(crate) async fn save(&self, store: &dyn Store, pull: &PullRef) -> Result<(), StoreError> {
        if self.is_new {
            let content = Content::new(&self.name);
            store.write(vec![Action::put(key(pull), content, Condition::Any)]).await?;
        }
        Ok(())
    }
}
