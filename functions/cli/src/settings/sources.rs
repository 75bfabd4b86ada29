//! Gathers the settings of a command: the environment, `--env-file`, then the user's own file.
//!
//! No file is looked for in the working directory. That may be the checkout under review, and its
//! author must not choose where the code and the key are sent.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dialoguer::{Input, Password};
use etcetera::BaseStrategy;
use nitless_settings::{Declaration, Origin, Sources};

use super::{catalog, env_file};
use crate::output::terminal;

const MAX_FILE_BYTES: usize = 1 << 20;

/// Reads the settings from the environment and the env files, in order of precedence. An error is the user's to fix.
pub(crate) fn gather(env_file: Option<&Path>) -> Result<Sources> {
    let mut sources = environment();
    let user_file = user_file().filter(|path| path.exists());
    for path in env_file.into_iter().chain(user_file.as_deref()) {
        sources = then_file(sources, path)?;
    }
    Ok(sources)
}

/// The settings in the process's environment.
pub(crate) fn environment() -> Sources {
    let variables = std::env::vars_os().map(|(name, value)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    });
    Sources::default().then(Origin::Environment, variables)
}

/// Reads an env file's settings, and takes the rest from `base`. If the file names another model server, the servers
/// and keys of `base` are left out, so that code goes only to the named server. An unknown name is an error.
pub(crate) fn overlay(base: &Sources, path: &Path) -> Result<Sources> {
    let own = then_file(Sources::default(), path)?;
    // With a misspelt name, `nitless eval` would pay to compare two equal configurations.
    if let Some(unknown) = catalog::unknown_names(&own).first() {
        bail!("{unknown}");
    }
    Ok(nitless_models::inherit_settings(own, base))
}

/// Adds the settings of the env file at `path` to `sources`. Values already in `sources` take precedence.
pub(crate) fn then_file(sources: Sources, path: &Path) -> Result<Sources> {
    Ok(sources.then(Origin::File(path.to_owned()), read(path)?))
}

/// The path of the user's own settings file, whether or not it exists. `None` if there is no home folder.
pub(crate) fn user_file() -> Option<PathBuf> {
    let folder = etcetera::choose_base_strategy().ok()?.config_dir();
    folder.is_absolute().then(|| folder.join("nitless").join("settings.env"))
}

/// Reads the values in an env file.
pub(crate) fn read(path: &Path) -> Result<env_file::Values> {
    let values = || Ok::<_, anyhow::Error>(env_file::parse(&read_text(File::open(path)?)?)?);
    values().with_context(|| format!("cannot read settings from {}", path.display()))
}

/// Reads a whole file or stream of settings, or of one value. Fails if it is larger than 1 MiB.
pub(crate) fn read_text(input: impl Read) -> Result<String> {
    let text = io::read_to_string(input.take(MAX_FILE_BYTES as u64 + 1))?;
    ensure!(text.len() <= MAX_FILE_BYTES, "it is larger than 1 MiB");
    Ok(text)
}

/// Asks for a setting's value at the terminal, or else reads it from standard input.
pub(crate) fn ask_for(setting: &Declaration) -> Result<String> {
    let Declaration { name, secret, .. } = *setting;
    let value = match (terminal::is_interactive(), secret) {
        (false, _) => read_text(io::stdin()).context("cannot read standard input")?,
        (true, false) => Input::new().with_prompt(name).interact_text()?,
        (true, true) => Password::new().with_prompt(name).interact()?,
    };
    ensure!(!value.trim().is_empty(), "no value was given for {name}");
    Ok(value)
}
