//! Reviews real commits, and counts what the redactor marks and blocks in them.
//! `docs/dev/measurements.md` explains the method.

use std::path::{Path, PathBuf};
use std::{env, fs};

use async_trait::async_trait;
use jiff::civil::Date;
use nitless_core::journal::{JournalError, Key};
use nitless_core::model::{Completion, Finish, ModelError, Profile, Request, Spend};
use nitless_core::{Change, FileChange, Journal, Model, Place, Redactor, Side, diff};
use nitless_engine::{Engine, LastValid, Origins, ReviewSettings, Rules};
use nitless_settings::{Group, Problems, Sources};
use nitless_tests::git;
use nitless_tests::model::ScriptedModel;

/// How many commits of each repository are reviewed, unless `COMMITS` says otherwise.
const COMMITS: &str = "250";
const DATA_FILES: [&str; 10] = [
    "*.yml",
    "*.yaml",
    "*.json",
    "*.toml",
    "*.ini",
    "*.cfg",
    "*.conf",
    "*.properties",
    "*.csv",
    "*.tsv",
];
/// How much of a marked line is printed.
const SHOWN_CHARS: usize = 200;

/// A model that finds nothing, so that each finding of a review is one that plain code made.
struct SilentModel(Profile);

#[async_trait]
impl Model for SilentModel {
    fn profile(&self) -> &Profile {
        &self.0
    }

    async fn complete(&self, _: &Request) -> (Result<Completion, ModelError>, Spend) {
        let answer = r#"{"summary": "A change.", "findings": []}"#;
        (Ok(Completion::new(answer, Finish::Complete)), Spend::default())
    }
}

struct NoJournal;

#[async_trait]
impl Journal for NoJournal {
    async fn get(&self, _: Key) -> Result<Option<String>, JournalError> {
        Ok(None)
    }

    async fn put(&self, _: Key, _: &str) -> Result<(), JournalError> {
        Ok(())
    }
}

#[derive(Debug, Default)]
struct Counts {
    commits: usize,
    /// Commits that the clone lacks a file of.
    unreadable_commits: usize,
    added_lines: usize,
    marked_lines: usize,
    possible_secrets: usize,
    blockers: usize,
}

impl Counts {
    /// Counts the added lines of a file, and prints the original text of each line that the redactor changes.
    fn add_lines(&mut self, commit: &str, file: &FileChange, redactor: &Redactor) {
        for hunk in file.hunks() {
            let lines: Vec<_> =
                hunk.lines.iter().filter(|it| it.place.on(Side::New).is_some()).collect();
            let is_added = |index: &usize| matches!(lines[*index].place, Place::Added(_));
            self.added_lines += (0..lines.len()).filter(is_added).count();

            let texts: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
            for (index, redacted) in
                redactor.file_lines(&file.path, &texts).lines.iter().filter(|it| is_added(&it.0))
            {
                self.marked_lines += 1;
                let text = texts[*index];
                let kept = text.chars().zip(redacted.chars()).take_while(|(old, new)| old == new);
                let start = kept.count().saturating_sub(SHOWN_CHARS / 2);
                let shown: String = text.chars().skip(start).take(SHOWN_CHARS).collect();
                println!(
                    "mark {commit:.8} {}:{}: {}",
                    file.path,
                    lines[*index].place.number(),
                    shown.trim()
                );
            }
        }
    }
}

/// Runs git and returns its output, or `None` if it fails.
fn git_output(clone: &Path, args: &[&str]) -> Option<Vec<u8>> {
    let mut git = git::command(clone);
    let output =
        git.args(["-c", "safe.directory=*"]).args(args).output().expect("git is installed");
    output.status.success().then_some(output.stdout)
}

#[tokio::test]
#[ignore = "`make measure-redaction` runs it"]
async fn no_real_commit_is_blocked_for_a_secret() {
    let clones = env::var("CLONES").unwrap_or_default();
    let clones: Vec<_> = clones.split_whitespace().map(PathBuf::from).collect();
    assert!(!clones.is_empty(), "set CLONES to the folders of some git repositories");
    let count = env::var("COMMITS").unwrap_or_else(|_| COMMITS.into());
    let skip = format!("--skip={}", env::var("SKIP").unwrap_or_else(|_| "0".into()));

    let model = SilentModel(ScriptedModel::start().connect(&[]).await.profile().clone());
    let settings = ReviewSettings::read(&Sources::default(), &mut Problems::default());
    let mut counts = Counts::default();
    for clone in clones {
        let clone =
            fs::canonicalize(&clone).unwrap_or_else(|error| panic!("{}: {error}", clone.display()));
        let commits = git_output(&clone, &["rev-list", "--no-merges", &skip, "-n", &count, "HEAD"]);
        let commits = commits.unwrap_or_else(|| panic!("{} has no commits", clone.display()));
        for commit in String::from_utf8(commits).unwrap().lines() {
            let args =
                ["diff-tree", "--patch", "--find-renames", "--root", "--no-commit-id", commit];
            let Some(patch) = git_output(&clone, &args) else {
                counts.unreadable_commits += 1;
                continue;
            };
            // A heading may be far above the lines that it makes secret, so data files are read whole.
            let whole = [&args[..], &["--unified=1000000", "--"], &DATA_FILES].concat();
            let whole = diff::parse(&git_output(&clone, &whole).unwrap_or_default()).unwrap();
            let change = Change { files: diff::parse(&patch).unwrap(), ..Change::default() };
            let rules =
                Rules::load(&settings, Origins::default(), &change, &LastValid::default()).await;
            for file in change.files.iter().filter(|it| rules.exclusion(&it.path).is_none()) {
                let file = whole.iter().find(|it| it.path == file.path).unwrap_or(file);
                counts.add_lines(commit, file, rules.redactor());
            }
            let review = Engine {
                settings: &settings,
                rules: &rules,
                head: None,
                model: &model,
                journal: &NoJournal,
                salt: "",
                run: None,
                tokens_used: 0,
                today: Date::constant(2026, 1, 1),
                progress: &|_| {},
            };
            for finding in review.run(change).await.findings {
                if finding.blocking {
                    println!(
                        "blocker {commit:.8} {}:{}: {}",
                        finding.path, finding.line, finding.title
                    );
                    counts.blockers += 1;
                } else {
                    counts.possible_secrets += 1;
                }
            }
            counts.commits += 1;
        }
        println!("after {}: {counts:?}", clone.display());
    }
    println!(
        "{} marked lines in 100,000 added lines",
        counts.marked_lines * 100_000 / counts.added_lines
    );
    assert_eq!(counts.blockers, 0, "check whether each blocker above is a real secret");
}
