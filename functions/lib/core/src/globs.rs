//! Gitignore-style globs: the one matcher behind every list of paths.

use globset::{GlobBuilder, GlobSet};

use crate::RepoPath;

const MAX_GLOB_BYTES: usize = 1024;

/// One valid glob.
#[derive(Debug, Clone)]
pub struct Glob {
    written: String,
    /// Matches the files that the glob names directly. `None` if the glob ends in `/`, and so names only folders.
    file: Option<globset::Glob>,
    /// Matches everything inside the folders that the glob names.
    tree: globset::Glob,
}

/// Why a glob cannot be used. Each message is a phrase to put after the glob in a sentence.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GlobError {
    /// The glob starts with `!`. That is refused, because several lists of exclusions are joined, and one must not undo
    /// another.
    #[error("starts with `!`, which is not supported here")]
    Negates,
    /// The glob's syntax is wrong, for this reason.
    #[error("is not a valid glob ({0})")]
    Invalid(String),
}

impl From<globset::Error> for GlobError {
    fn from(error: globset::Error) -> Self {
        Self::Invalid(error.kind().to_string())
    }
}

impl Glob {
    /// Reads a glob as git reads a line of the root `.gitignore`, with `{a,b}` added.
    pub fn new(written: &str) -> Result<Self, GlobError> {
        let invalid = |why: &str| Err(GlobError::Invalid(why.into()));
        if written.starts_with('!') {
            return Err(GlobError::Negates);
        }
        if written.len() > MAX_GLOB_BYTES {
            return invalid(&format!("longer than {MAX_GLOB_BYTES} bytes"));
        }
        // globset would read `[[:digit:]]` as a class of seven characters and a bracket.
        if written.contains("[:") && written.contains(":]") {
            return invalid("write a range such as [0-9] for a named class");
        }
        let name = written.strip_suffix('/').unwrap_or(written);
        let from_root = name.strip_prefix("./").or(name.strip_prefix('/')).unwrap_or(name);
        if from_root.is_empty() {
            return invalid("it names no file or folder");
        }
        let mut pattern = if name.contains('/') { from_root.into() } else { format!("**/{name}") };
        // To git, `a/**` is what lies inside `a`, and never `a` itself.
        if pattern.ends_with("**") && pattern.rsplit('/').next() == Some("**") {
            pattern.push_str("/*");
        }
        let build = |pattern: &str| {
            GlobBuilder::new(pattern)
                .literal_separator(true)
                .backslash_escape(true)
                .empty_alternates(true)
                .build()
        };
        let file = build(&pattern)?;
        Ok(Self {
            written: written.into(),
            file: (name == written).then_some(file),
            tree: build(&format!("{pattern}/**"))?,
        })
    }

    /// The glob as it was written.
    pub fn as_str(&self) -> &str {
        &self.written
    }
}

/// Globs compiled to be matched together, in one pass over a path.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    written: Vec<String>,
    set: GlobSet,
    /// For each pattern of `set`, the index of the glob that it came from.
    origins: Vec<usize>,
}

impl Globs {
    /// Compiles globs that match as in `.gitignore`: a glob that matches a folder also matches all files in it.
    pub fn new(globs: &[Glob]) -> Result<Self, GlobError> {
        Self::compile(globs, |glob| Some(&glob.tree))
    }

    /// Compiles globs that match as in `.gitattributes`: matching a folder does not match the files in it.
    pub fn of_files(globs: &[Glob]) -> Result<Self, GlobError> {
        Self::compile(globs, |_| None)
    }

    fn compile(
        globs: &[Glob],
        tree: fn(&Glob) -> Option<&globset::Glob>,
    ) -> Result<Self, GlobError> {
        let (origins, patterns): (_, Vec<_>) = globs
            .iter()
            .enumerate()
            .flat_map(|(index, glob)| glob.file.iter().chain(tree(glob)).map(move |p| (index, p)))
            .unzip();
        Ok(Self {
            written: globs.iter().map(|glob| glob.written.clone()).collect(),
            set: GlobSet::new(patterns)?,
            origins,
        })
    }

    /// The globs, as they were written.
    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// The index of each glob that matches `path`, in ascending order.
    pub fn matching(&self, path: &RepoPath) -> Vec<usize> {
        let mut indices: Vec<_> =
            self.set.matches(path.as_str()).into_iter().map(|hit| self.origins[hit]).collect();
        indices.dedup();
        indices
    }

    /// Each glob that matches, as it was written.
    pub fn matches(&self, path: &RepoPath) -> impl Iterator<Item = &str> + use<'_> {
        self.matching(path).into_iter().map(|index| self.written[index].as_str())
    }

    /// The first glob that matches, as it was written.
    pub fn first_match(&self, path: &RepoPath) -> Option<&str> {
        self.matches(path).next()
    }

    /// The globs that match none of the paths, as they were written.
    pub fn unmatched<'p>(&self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Vec<&str> {
        let mut unmatched: Vec<_> = self.written.iter().map(|glob| Some(glob.as_str())).collect();
        for index in paths.into_iter().flat_map(|path| self.matching(path)) {
            unmatched[index] = None;
        }
        unmatched.into_iter().flatten().collect()
    }
}

/// The value of a setting that is a comma-separated list of globs.
#[derive(Debug, Clone, Default)]
pub struct GlobList {
    /// The globs of the list that are used, which leaves out those that start with `!`.
    pub globs: Globs,
    /// The globs that were dropped because they start with `!`.
    pub negating: Vec<String>,
}

/// The trimmed, non-empty items of a list that is separated by commas or line breaks. A comma inside `{a,b}` separates
/// nothing.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    list.split(move |c| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == '\n' || (c == ',' && depth == 0)
    })
    .map(str::trim)
    .filter(|item| !item.is_empty())
}

impl nitless_settings::Value for GlobList {
    fn kind() -> String {
        "a comma-separated list of gitignore-style globs".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let (mut globs, mut negating) = (Vec::new(), Vec::new());
        for item in split_list(text) {
            match Glob::new(item) {
                Ok(glob) => globs.push(glob),
                Err(GlobError::Negates) => negating.push(item.into()),
                Err(error) => return Err(format!("`{item}` {error}")),
            }
        }
        let globs = Globs::new(&globs).map_err(|error| format!("an item {error}"))?;
        Ok(Self { globs, negating })
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use nitless_settings::Value;

    use super::*;

    fn matches(glob: &str, path: &str) -> bool {
        Globs::new(&[Glob::new(glob).unwrap()]).unwrap().first_match(&path.into()).is_some()
    }

    #[test]
    fn globs_match_the_same_paths_as_in_git() {
        let globs = r"build/, build, /build, /build/, *.lock, generated/**, **/generated/**, **,
            /Makefile, Makefile, docs/*.md, docs/*, docs/**/*.md, **/docs/a.md, src/*/, src/**/,
            *, */, /*, **/, a?c, a[a-c]c, a[!b]c, a**c, src**, \!x, \#x, a\*c, my pic.png, é*, .*,
            *.LOCK, src/build, **/src/build/, x.lock/**, **/*, /**, */build";
        let paths = "build, build/x, src/build, src/build/x/y.rs, builder/x, a.lock, x/y/a.lock,
            x.lock/a, .lock, generated, generated/a/b, src/generated/a, Makefile, src/Makefile,
            docs/a.md, docs/x/a.md, src/docs/a.md, src/a.rs, abc, axc, a/c, axxc, ax/xc, !x, #x,
            a*c, my pic.png, src/é.rs, .github/x.yml";
        let paths: Vec<_> = split_list(paths).collect();
        let folder = tempfile::tempdir().unwrap();
        let git = |args: &[&str]| {
            let mut git = Command::new("git");
            git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            git.args(["-c", "core.quotePath=false", "-c", "core.ignoreCase=false"]);
            String::from_utf8(git.args(args).current_dir(&folder).output().unwrap().stdout).unwrap()
        };
        git(&["init"]);
        for glob in split_list(globs) {
            std::fs::write(folder.path().join(".gitignore"), glob).unwrap();
            let by_git = git(&[&["check-ignore", "--no-index", "--"], &paths[..]].concat());
            let by_us: Vec<_> = paths.iter().copied().filter(|path| matches(glob, path)).collect();
            assert_eq!(by_us, by_git.lines().collect::<Vec<_>>(), "{glob}");
        }
    }

    #[test]
    fn globs_extend_gits_syntax_with_braces_and_a_leading_dot() {
        assert!(matches("**/*.{js,ts}", "src/a.ts") && !matches("**/*.{js,ts}", "src/a.rs"));
        assert!(matches("./docs", "docs/a.md") && !matches("./docs", "src/docs/a.md"));
    }

    #[test]
    fn an_invalid_glob_is_refused() {
        for glob in ["[a", "{a", r"a\", "/", "[[:digit:]]", &"a".repeat(MAX_GLOB_BYTES + 1)] {
            assert!(matches!(Glob::new(glob), Err(GlobError::Invalid(_))), "{glob}");
        }
    }

    #[test]
    fn a_setting_lists_its_negating_globs_apart() {
        let list = GlobList::parse("*.{js,ts}, !keep.js ,docs/,").unwrap();
        assert_eq!(list.globs.unmatched([&"keep.js".into()]), ["docs/"]);
        assert_eq!(list.negating, ["!keep.js"]);
    }

    #[test]
    fn a_setting_with_an_invalid_glob_is_refused() {
        let error = GlobList::parse("a, [b").unwrap_err();
        assert!(error.starts_with("`[b` is not a valid glob (unclosed"), "{error}");
    }
}
