//! Picks the forge that the settings name: Gitea where `GITEA_URL` is set, and otherwise GitHub.

use std::sync::Arc;

use nitless_settings::{Problems, Sources};

use crate::gitea::{BotUser, Gitea};
use crate::github::{App, GitHub};
use crate::{Account, Host};

/// The forge's server.
pub fn host(sources: &Sources, problems: &mut Problems) -> Option<Arc<dyn Host>> {
    Some(if Gitea::is_chosen(sources) {
        Arc::new(Gitea::from_settings(sources, problems)?)
    } else {
        Arc::new(GitHub::from_settings(sources, problems)?)
    })
}

/// The account that the service acts as there.
pub fn account(sources: &Sources, problems: &mut Problems) -> Option<Arc<dyn Account>> {
    Some(if Gitea::is_chosen(sources) {
        Arc::new(BotUser::from_settings(sources, problems)?)
    } else {
        Arc::new(App::from_settings(sources, problems)?)
    })
}
