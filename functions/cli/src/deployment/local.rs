//! The settings on this machine, and the one file that changes are written to.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::{fmt, path};

use anyhow::Context;
use nitless_settings::{Origin, Sources};
use tempfile::NamedTempFile;

use super::{Advice, Changes};
use crate::output::terminal;
use crate::settings::{catalog, env_file, sources};

pub(crate) struct LocalSettings {
    /// The env file that changed settings are written to: `--env-file`, or else the user's default one. `None` if there
    /// is neither that flag nor a home folder.
    path: Option<PathBuf>,
    /// Whether the user named the env file with `--env-file`.
    is_named: bool,
    /// The settings that are in the env file which `nitless config set` edits.
    own: env_file::Values,
    /// The settings in the user's default env file. Empty unless `--env-file` names another file to edit.
    user_settings: Sources,
}

impl LocalSettings {
    pub(super) fn read(env_file: Option<&Path>) -> anyhow::Result<Self> {
        let mut paths = env_file.map(Path::to_owned).into_iter().chain(sources::user_file());
        let path = paths.next();
        let own = path.as_deref().filter(|path| path.exists()).map(sources::read).transpose()?;
        let user_settings = match paths.find(|path| path.exists()) {
            Some(path) => sources::then_file(Sources::default(), &path)?,
            None => Sources::default(),
        };
        Ok(Self { path, is_named: env_file.is_some(), own: own.unwrap_or_default(), user_settings })
    }

    /// The local settings as they would be after `changes`. A changed value takes precedence over the environment here,
    /// so that the check of the settings sees it.
    pub(super) fn sources_after(&self, changes: &Changes) -> Sources {
        let kept = self.own.iter().filter(|(name, _)| !changes.contains(name));
        let given = Sources::default().then(self.origin(), changes.values());
        given.over(&sources::environment()).then(self.origin(), kept).over(&self.user_settings)
    }

    pub(super) fn origin(&self) -> Origin {
        Origin::File(self.path.clone().unwrap_or_default())
    }

    pub(super) fn is_stored(&self, name: &str) -> bool {
        self.own.get(name).is_some_and(|value| !value.trim().is_empty())
    }

    pub(super) fn flag(&self) -> String {
        if self.is_named { format!(" --env-file {self}") } else { String::new() }
    }

    pub(super) fn storage_problems(&self) -> Vec<Advice> {
        let sources = self.sources_after(&Changes::default());
        let secrets = catalog::settings().filter(|setting| setting.secret);
        let mut files: Vec<_> = secrets
            .filter_map(|secret| match sources.get(secret.name)? {
                (_, Origin::File(path)) => Some(path.as_path()),
                _ => None,
            })
            .chain(sources.get("GITHUB_PRIVATE_KEY_PATH").map(|(path, _)| Path::new(path)))
            .collect();
        files.sort();
        files.dedup();
        let exposed = |path: &Path| Advice {
            cause: format!("{} holds a secret, and every user can read it", path.display()),
            fix: format!("run `chmod 600 {}`", path.display()),
        };
        files.into_iter().filter(|path| is_open_to_all(path)).map(exposed).collect()
    }

    pub(super) fn store(&mut self, changes: &Changes) -> anyhow::Result<()> {
        let path = self.path.as_deref().context("there is no home folder; give --env-file")?;
        rewrite(path, changes).with_context(|| format!("cannot write {}", path.display()))?;
        self.own = sources::read(path)?;

        let sources = self.sources_after(&Changes::default());
        for (name, wanted) in changes.iter() {
            if let Some((_, origin)) = sources.get(name).filter(|(it, _)| Some(*it) != wanted) {
                terminal::warn(&format!("{name} is set in {origin} too, and that value is used"));
            }
        }
        Ok(())
    }
}

impl fmt::Display for LocalSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => Origin::Environment.fmt(f),
        }
    }
}

/// Replaces the file atomically with one that only its owner can read. A link to the file stays a link.
fn rewrite(path: &Path, changes: &Changes) -> anyhow::Result<()> {
    let (path, old) = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => (path::absolute(path)?, None),
        opened => (fs::canonicalize(path)?, Some(opened?)),
    };
    let text = old.as_ref().map(sources::read_text).transpose()?.unwrap_or_default();
    let folder = path.parent().context("it is not a file")?;
    fs::create_dir_all(folder)?;
    let mut new = NamedTempFile::new_in(folder)?;
    // Root may be editing the file of the user that the server runs as.
    #[cfg(unix)]
    if let Some(old) = old {
        fchown(new.as_file(), Some(old.metadata()?.uid()), None)?;
    }
    new.write_all(env_file::edit(&text, changes.iter())?.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

#[cfg(unix)]
fn is_open_to_all(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.mode() & 0o004 != 0)
}

#[cfg(not(unix))]
fn is_open_to_all(_: &Path) -> bool {
    false
}
