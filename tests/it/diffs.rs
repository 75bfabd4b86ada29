//! Reads the diffs of three other parsers' test suites, and checks them against what those
//! projects expect and against git.

use std::fs;
use std::path::{Path, PathBuf};

use nitless_core::{Content, FileChange, Line, Place, Side, diff};
use nitless_tests::git;
use nitless_tests::workspace::{files_under, outside_diffs};
use serde::Deserialize;
use tempfile::TempDir;

fn diffs_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = files_under(folder);
    files.retain(|path| path.extension().is_some_and(|it| it == "diff" || it == "patch"));
    files
}

fn read(path: &Path) -> Vec<FileChange> {
    let parsed = diff::parse(&fs::read(path).expect("a diff"));
    parsed.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn lines(file: &FileChange) -> impl Iterator<Item = &Line> {
    file.hunks().iter().flat_map(|hunk| &hunk.lines)
}

/// A file as `git apply --numstat` prints it.
fn numstat(file: &FileChange) -> String {
    let only_on = |other| lines(file).filter(|line| line.place.on(other).is_none()).count();
    match file.content {
        Content::Binary => format!("-\t-\t{}", file.path),
        _ => format!("{}\t{}\t{}", only_on(Side::Old), only_on(Side::New), file.path),
    }
}

/// The diffs for which git is no reference, with the right answer.
const UNLIKE_GIT: [(&str, &[&str]); 6] = [
    ("empty.diff", &[]),
    // A link's target is not a line of code.
    ("git_symlink.diff", &["0\t0\tbin/check"]),
    // Git drops the binary files of a diff that it did not write.
    ("debdiff.diff", &["1\t0\tadded.txt", "-\t-\tt/p2/a.png", "-\t-\tt/p2/b.png"]),
    // Git needs `-p0` to read names with no prefix.
    ("git_no_prefix.diff", &["0\t3\tfile1", "6\t0\tfile2", "3\t0\tfile3"]),
    ("git_filenames_with_spaces_prefix.diff", &["1\t0\tfoo bar/baz"]),
    // Git refuses an empty line of context that ends in CRLF.
    ("sample5.diff", &["3\t1\tmodified_file1", "3\t1\tmodified_file2"]),
];

#[test]
#[cfg_attr(not(has_outside_diffs), ignore = "the corpus ../shared/data/diffs is absent")]
fn every_diff_has_the_line_counts_that_git_finds() {
    let folder = outside_diffs();
    let (diffs, nowhere) = (diffs_under(&folder), TempDir::new().unwrap());
    assert_eq!(diffs.len(), 68);
    let mut refused = Vec::new();
    for path in diffs {
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        let ours = diff::parse(&fs::read(&path).unwrap());
        let ours = ours.map(|files| files.iter().map(numstat).collect::<Vec<_>>());
        let mut git = git::command(nowhere.path());
        let git = git.args(["apply", "--numstat", "-z"]).arg(&path).output().unwrap();

        if let Some((_, expected)) = UNLIKE_GIT.iter().find(|(unlike, _)| *unlike == name) {
            assert_eq!(ours.unwrap(), *expected, "{name}");
        } else if git.status.success() {
            let expected = String::from_utf8(git.stdout).unwrap();
            assert_eq!(
                ours.unwrap(),
                expected.split_terminator('\0').collect::<Vec<_>>(),
                "{name}"
            );
        } else {
            assert!(ours.is_err(), "{name}: {ours:?}");
            refused.push(name);
        }
    }
    refused.sort();
    assert_eq!(refused, ["no_files.patch", "sample2.diff"]);
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ReviewdogFile {
    hunks: Option<Vec<ReviewdogHunk>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ReviewdogHunk {
    section: String,
    lines: Vec<ReviewdogLine>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ReviewdogLine {
    content: String,
    lnum_old: u32,
    lnum_new: u32,
}

impl From<ReviewdogLine> for Line {
    fn from(line: ReviewdogLine) -> Self {
        let place = match (line.lnum_old, line.lnum_new) {
            (0, new) => Place::Added(new),
            (old, 0) => Place::Deleted(old),
            (old, new) => Place::Context { old, new },
        };
        Self { place, text: line.content }
    }
}

#[test]
#[cfg_attr(not(has_outside_diffs), ignore = "the corpus ../shared/data/diffs is absent")]
fn every_line_is_where_reviewdog_finds_it() {
    let folder = outside_diffs().join("reviewdog");
    let diffs = diffs_under(&folder);
    assert_eq!(diffs.len(), 15);
    for path in diffs {
        let expected = fs::read(path.with_added_extension("json")).unwrap();
        let expected: Option<Vec<ReviewdogFile>> = serde_json::from_slice(&expected).unwrap();
        let hunks = |file: ReviewdogFile| {
            let hunks = file.hunks.into_iter().flatten().map(|hunk| nitless_core::change::Hunk {
                heading: hunk.section,
                lines: hunk.lines.into_iter().map(Line::from).collect(),
            });
            hunks.collect::<Vec<_>>()
        };
        let expected: Vec<_> = expected.into_iter().flatten().map(hunks).collect();
        let files = read(&path);
        assert_eq!(files.iter().map(FileChange::hunks).collect::<Vec<_>>(), expected, "{path:?}");
    }
}

/// Applies a change by its line numbers alone.
fn apply(file: &FileChange, source: &str) -> Vec<String> {
    let mut kept: Vec<_> = source.lines().map(Some).collect();
    for line in lines(file) {
        if let Some(old) = line.place.on(Side::Old) {
            let kept = &mut kept[old as usize - 1];
            assert_eq!(*kept, Some(line.text.as_str()));
            kept.take_if(|_| line.place.is_changed());
        }
    }
    let mut result: Vec<_> = kept.into_iter().flatten().map(str::to_owned).collect();
    for line in lines(file) {
        if let Place::Added(new) = line.place {
            result.insert(new as usize - 1, line.text.clone());
        }
    }
    result
}

#[test]
#[cfg_attr(not(has_outside_diffs), ignore = "the corpus ../shared/data/diffs is absent")]
fn applying_a_change_gives_the_file_that_go_gitdiff_expects() {
    let folder = outside_diffs().join("go-gitdiff/apply");
    let patches = diffs_under(&folder);
    assert_eq!(patches.len(), 15);
    for patch in patches {
        let source = fs::read_to_string(patch.with_extension("src"))
            .or_else(|_| fs::read_to_string(folder.join("file_text.src")))
            .unwrap();
        let mut result = fs::read_to_string(patch.with_extension("out")).unwrap();
        let [file] = &read(&patch)[..] else { panic!("{patch:?} changes one file") };
        // What is expected of a lone fragment stops at the fragment's last line.
        if patch.to_string_lossy().contains("text_fragment_") {
            let end = lines(file).filter_map(|line| line.place.on(Side::Old)).max();
            result.extend(source.split_inclusive('\n').skip(end.unwrap_or(0) as usize));
        }
        let content = diff::between(source.as_bytes(), result.as_bytes());
        for file in [file, &FileChange { content, ..file.clone() }] {
            assert_eq!(apply(file, &source), result.lines().collect::<Vec<_>>(), "{patch:?}");
        }
    }
}
