//! Git's configuration for one repository, as the user's own git sees it.
//!
//! The configuration is only read here. The few values that a review needs are passed to the sandbox one by one.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use super::command::{Git, GitError, records};

/// The git settings for the user's ignore and attributes files, each with its default file name in
/// `$XDG_CONFIG_HOME/git`.
const USER_FILES: [(&str, &str); 2] =
    [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")];

/// The system's, the user's and the repository's git settings, with all that they include.
#[derive(Debug)]
pub(super) struct Config(HashMap<String, String>);

impl Config {
    /// Reads all git settings that apply to a repository. `git` makes a git command that runs in it.
    pub(super) async fn read(git: impl Fn() -> Git) -> Result<Self, GitError> {
        let config = || git().with_user_configuration().args(["config", "-z"]);
        let mut values = entries(&config().args(["--list"]).output().await?);
        for (name, default) in USER_FILES {
            match values.get(name) {
                // Git knows how to expand `~/`, `~user/` and `%(prefix)/`.
                Some(path) if path.starts_with(['~', '%']) => {
                    let expand = config().args(["--type=path", "--get-regexp", name]);
                    values.extend(entries(&expand.output().await?));
                }
                Some(_) => {}
                None => values.extend(in_xdg_folder(default).map(|path| (name.into(), path))),
            }
        }
        Ok(Self(values))
    }

    /// A git setting's value. In `name`, the section and the key must be in lower case.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Whether git's configuration has any `filter.*` setting, such as a clean or smudge program.
    pub(super) fn has_filters(&self) -> bool {
        self.0.keys().any(|name| name.starts_with("filter."))
    }

    /// Whether git has a program for the filter of this name. Without one, git ignores the filter.
    pub(super) fn has_filter(&self, name: &str) -> bool {
        ["clean", "smudge", "process"]
            .iter()
            .any(|key| self.get(&format!("filter.{name}.{key}")).is_some_and(|it| !it.is_empty()))
    }
}

/// The names and values that `git config -z` printed. The last value of a name wins.
fn entries(output: &[u8]) -> HashMap<String, String> {
    let entry = |record| {
        let record = String::from_utf8_lossy(record);
        let (name, value) = record.split_once('\n').unwrap_or((&record, "true"));
        (name.to_owned(), value.to_owned())
    };
    records(output).map(entry).collect()
}

fn in_xdg_folder(name: &str) -> Option<String> {
    let folder = match env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(&env::var_os("HOME")?).join(".config"),
    };
    Some(folder.join("git").join(name).to_string_lossy().into_owned())
}
