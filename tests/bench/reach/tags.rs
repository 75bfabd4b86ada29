//! Asks Universal Ctags what a commit defines.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nitless_tests::git;
use serde::Deserialize;
use tempfile::TempDir;

const FUNCTIONS: [&str; 6] = ["func", "function", "generator", "macro", "method", "methodSpec"];
const TYPES: [&str; 9] =
    ["alias", "class", "enum", "interface", "struct", "talias", "trait", "type", "typedef"];
const OPTIONS: &str =
    "--options=NONE --map-TypeScript=+.tsx --output-format=json --fields=NFnKes --sort=no -R -f -";

/// The definition of a function or a type.
#[derive(Deserialize, PartialEq, Eq, Hash)]
pub(super) struct Tag {
    pub(super) name: String,
    pub(super) path: String,
    pub(super) line: u32,
    kind: String,
    scope: Option<String>,
    #[serde(rename = "scopeKind")]
    scope_kind: Option<String>,
    pub(super) end: Option<u32>,
}

impl Tag {
    pub(super) fn is_type(&self) -> bool {
        TYPES.contains(&&*self.kind)
    }

    /// The type that the definition is a member of.
    pub(super) fn owner(&self) -> Option<&str> {
        match self.scope_kind.as_deref()? {
            "package" | "namespace" | "module" | "function" => None,
            _ => self.scope.as_deref()?.rsplit(['.', ':', '\\']).next(),
        }
    }
}

/// The source files of a commit, and their definitions.
pub(super) struct Checkout {
    folder: TempDir,
    pub(super) paths: Vec<String>,
    tags: HashMap<String, Vec<Tag>>,
}

impl Checkout {
    pub(super) fn of(repo: &Path, commit: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let git = || {
            let mut git = git::command(repo);
            git.env("GIT_INDEX_FILE", folder.path().join(".index"));
            git.arg("--work-tree").arg(folder.path());
            git
        };
        let listed = output_of(git().args(["ls-tree", "-rz", "--name-only", commit]))?;
        let listed = String::from_utf8(listed)?;
        let paths = listed.split('\0').filter(|path| language(path).is_some());
        let paths: Vec<_> = paths.map(str::to_owned).collect();
        output_of(git().args(["read-tree", commit]))?;
        for paths in paths.chunks(500) {
            output_of(git().args(["checkout-index", "--"]).args(paths))?;
        }
        let output =
            output_of(Command::new("ctags").current_dir(&folder).args(OPTIONS.split(' ')))?;
        let output = String::from_utf8_lossy(&output);
        let mut tags = HashMap::<_, Vec<_>>::new();
        for tag in output.lines().flat_map(serde_json::from_str::<Tag>) {
            // Ctags calls a method of Python a member, which in other languages is a field.
            let is_method = tag.kind == "member" && language(&tag.path) == Some("py");
            if is_method || FUNCTIONS.contains(&&*tag.kind) || tag.is_type() {
                tags.entry(tag.name.clone()).or_default().push(tag);
            }
        }
        Ok(Self { folder, paths, tags })
    }

    /// The text of a source file. Any other file's text is empty.
    pub(super) fn text(&self, path: &str) -> String {
        fs::read_to_string(self.folder.path().join(path)).unwrap_or_default()
    }

    /// The definitions of a name in the language of the file at `path`.
    pub(super) fn named(&self, name: &str, path: &str) -> Vec<&Tag> {
        let all = self.tags.get(name).into_iter().flatten();
        all.filter(|tag| language(&tag.path) == language(path)).collect()
    }

    /// The last line of a definition. Where Ctags gives none, indentation decides.
    pub(super) fn end_of(&self, tag: &Tag) -> u32 {
        tag.end.unwrap_or_else(|| {
            let text = self.text(&tag.path);
            let indent = |line: &str| line.len() - line.trim_start().len();
            let mut lines = (1..).zip(text.lines()).skip_while(|(number, _)| *number < tag.line);
            let own = lines.next().map_or(0, |(_, line)| indent(line));
            let is_inside = |line: &str| {
                line.trim().is_empty()
                    || indent(line) > own
                    || indent(line) == own && line.trim_start().starts_with(['{', '}', ')'])
            };
            let inside = lines.take_while(|(_, line)| is_inside(line));
            inside.last().map_or(tag.line, |(number, _)| number)
        })
    }
}

/// The language of a file, if it is one that is measured. Languages that use each other's names count as one.
pub(super) fn language(path: &str) -> Option<&str> {
    match path.rsplit_once('.')?.1 {
        "js" | "jsx" | "mjs" | "ts" | "tsx" => Some("js"),
        extension @ ("go" | "java" | "php" | "py" | "rs") => Some(extension),
        _ => None,
    }
}

pub(super) fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = PathBuf::from(command.get_program());
    let output = command
        .output()
        .with_context(|| format!("cannot run {}; install it", program.display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
