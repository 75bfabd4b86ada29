//! `nitless config set` and `unset`.

use std::path::Path;

use anyhow::ensure;

use crate::deployment::{Changes, Deployment};
use crate::output::{Exit, terminal};
use crate::settings::{catalog, sources};

/// The changes that the arguments and the `--from` file of `config set` ask for.
pub(super) fn assigned(arguments: &[String], file: Option<&Path>) -> anyhow::Result<Changes> {
    let mut changes = Changes::default();
    for (name, value) in file.map(sources::read).transpose()?.unwrap_or_default() {
        changes.set(catalog::find(&name)?.name, &value);
    }
    let is_plain = |name: &str| catalog::find(name).is_ok_and(|setting| !setting.secret);
    let is_like_a_name = |text: &str| {
        let name = text.split('=').next().unwrap_or_default();
        name.contains('_') && name == name.to_uppercase()
    };
    match arguments {
        // `NAME value`, as in `git config`. Not for a secret, which a typing mistake must not replace.
        [name, value] if is_plain(name) && !is_like_a_name(value) => {
            changes.set(name, value);
        }
        _ => {
            for argument in arguments {
                if argument.contains('=') {
                    changes.assign(argument)?;
                } else {
                    changes.set(argument, &sources::ask_for(catalog::find(argument)?)?);
                }
            }
        }
    }
    Ok(changes)
}

/// The changes that `config unset` asks for. A name that is not a setting can be removed too, if it is stored.
pub(super) fn removed(names: Vec<String>, deployment: &Deployment) -> anyhow::Result<Changes> {
    let mut changes = Changes::default();
    for name in names {
        if !deployment.is_stored(&name) {
            catalog::find(&name)?;
        }
        changes.unset(&name);
    }
    Ok(changes)
}

pub(super) async fn apply(mut deployment: Deployment, changes: &Changes) -> anyhow::Result<Exit> {
    ensure!(
        changes.iter().next().is_some(),
        "there is nothing to set; give NAME=value, or a --from file that has settings"
    );
    deployment.check(changes)?;
    if let Err(error) = deployment.store(changes).await {
        terminal::print_error(&error);
        return Ok(Exit::Incomplete);
    }
    for (name, value) in changes.iter() {
        let done = if value.is_some() { "set" } else { "unset" };
        terminal::print(&format!("{} is {done} in {deployment}.\n", terminal::sanitize(name)))?;
    }
    Ok(Exit::Passed)
}
