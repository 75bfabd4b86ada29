//! Gathers the settings of a command: the environment, `--env-file`, then the user's own file.
//!
//! No file is looked for in the working directory. That may be the checkout under review, and its
//! author must not choose where the code and the key are sent.

mod env_file;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;
use nitless_settings::{Origin, Sources};

const LARGEST_FILE: usize = 1 << 20;

/// Reads every source, in order of precedence. An error is the user's to fix.
pub(crate) fn gather(env_file: Option<&Path>) -> Result<Sources> {
    let environment = std::env::vars_os().map(|(name, value)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    });
    let mut sources = Sources::default().then(Origin::Environment, environment);
    let user_file = user_file().filter(|path| path.exists());
    for path in env_file.into_iter().chain(user_file.as_deref()) {
        sources = then_file(sources, path)?;
    }
    Ok(sources)
}

/// A file's settings, with those of `base` for what it leaves out.
pub(crate) fn overlay(base: &Sources, path: &Path) -> Result<Sources> {
    let own = then_file(Sources::default(), path)?;
    // A misspelt name would have two like configurations compared, at full price.
    if let Some(unknown) = crate::config::unknown_names(&own).first() {
        bail!("{unknown}");
    }
    Ok(nitless_models::lay_over(own, base))
}

fn then_file(sources: Sources, path: &Path) -> Result<Sources> {
    let values =
        read(path).with_context(|| format!("cannot read settings from {}", path.display()))?;
    Ok(sources.then(Origin::File(path.to_owned()), values))
}

/// Where the user's own settings are, whether or not the file exists.
fn user_file() -> Option<PathBuf> {
    let folder = etcetera::choose_base_strategy().ok()?.config_dir();
    folder.is_absolute().then(|| folder.join("nitless").join("settings.env"))
}

fn read(path: &Path) -> Result<env_file::Values> {
    let text = io::read_to_string(File::open(path)?.take(LARGEST_FILE as u64 + 1))?;
    ensure!(text.len() <= LARGEST_FILE, "it is larger than 1 MiB");
    Ok(env_file::parse(&text)?)
}
