//! How many of the definitions that real pull requests use reach the first prompt.
//!
//! Nothing here shares code with what it measures: Universal Ctags says what is defined, and a few
//! patterns what is used. `docs/quality.md` explains the method.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use nitless_engine::change::{FileChange, Place, Side};
use nitless_engine::diff;
use nitless_engine::model::Request;
use nitless_tests::cli::Nitless;
use nitless_tests::git;
use nitless_tests::model::{Call, Reply, ScriptedModel, Stage};
use regex::Regex;
use serde::Deserialize;

use crate::scores::{Scores, figure};

const FUNCTIONS: [&str; 6] = ["func", "function", "generator", "macro", "method", "methodSpec"];
const TYPES: [&str; 9] =
    ["alias", "class", "enum", "interface", "struct", "talias", "trait", "type", "typedef"];

#[derive(Deserialize)]
struct Case {
    id: String,
    repo: String,
    base_sha: String,
    head_sha: String,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    path: String,
    line: u32,
    kind: String,
    end: Option<u32>,
}

/// Lines by path and number.
type Lines = HashSet<(String, u32)>;

/// For the diff alone, whole changed files and our prompt, how many uses have their definition there.
#[derive(Default)]
struct Tally {
    uses: usize,
    reached: [usize; 3],
}

impl Tally {
    fn add(&mut self, reached: [bool; 3]) {
        self.uses += 1;
        for (count, reached) in self.reached.iter_mut().zip(reached) {
            *count += usize::from(reached);
        }
    }

    fn shares(&self) -> [f64; 3] {
        self.reached.map(|count| figure(count) / figure(self.uses) * 100.0)
    }
}

/// The languages that are measured. Those that use each other's names count as one.
fn language(path: &str) -> Option<&str> {
    match path.rsplit_once('.')?.1 {
        "js" | "jsx" | "mjs" | "ts" | "tsx" => Some("js"),
        extension @ ("go" | "java" | "php" | "py" | "rs") => Some(extension),
        _ => None,
    }
}

pub(crate) async fn on_public_pull_requests(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let Some((file, repos)) = env::var("CASES").ok().zip(env::var("REPOS").ok()) else {
        scores
            .heading("Definitions in the first prompt: skipped, since CASES and REPOS are not set");
        return Ok(());
    };
    let (mut tallies, mut tokens) = (BTreeMap::<String, Tally>::new(), [0; 3]);
    for case in serde_json::from_str::<Vec<Case>>(&fs::read_to_string(&file)?)? {
        let model = ScriptedModel::start();
        model
            .always(Stage::Review, Reply::clean())
            .always(Stage::Summary, Reply::summary("A change."));
        let user = Nitless::default().program(nitless).envs(model.env());
        let run = user.run(&["eval", &file, "--repos", &repos, "--case", &case.id]).await;
        ensure!(run.status == 0, "{}{}", run.stdout, run.stderr);
        let calls = model.calls_to(Stage::Review);

        let repo = Path::new(&repos).join(&case.repo);
        let checkout = tempfile::tempdir()?;
        let (tags, files) = (tags(&repo, &case.head_sha, checkout.path())?, changes(&repo, &case)?);
        let lines = |file: &'_ FileChange| {
            let numbers = file
                .hunks()
                .iter()
                .flat_map(|it| &it.lines)
                .filter_map(|it| it.place.on(Side::New));
            numbers.map(|number| (file.path.to_string(), number)).collect::<Vec<_>>()
        };
        let in_diff: Lines = files.iter().flat_map(lines).collect();
        for call in &calls {
            tokens[0] += count(call.diff());
            tokens[2] += count(call.diff()) + count(call.context());
        }
        for file in &files {
            // A file that the review ignores has no prompt.
            let header = format!("=== {} (", file.path);
            let prompts: Vec<_> =
                calls.iter().filter(|call| call.diff().contains(&header)).collect();
            let whole =
                fs::read_to_string(checkout.path().join(file.path.as_str())).unwrap_or_default();
            let numbered =
                (1..).zip(whole.lines()).map(|(number, line)| format!(" {number}|{line}\n"));
            tokens[1] +=
                if prompts.is_empty() { 0 } else { count(&numbered.collect::<Vec<_>>().concat()) };
            let Some(language) = language(file.path.as_str()).filter(|_| !prompts.is_empty())
            else {
                continue;
            };
            let shown: Lines = prompts.into_iter().flat_map(lines_shown).collect();
            for definitions in uses(file, language, &tags) {
                let reached = |is_whole: bool| {
                    let has = |lines: &Lines, tag: &Tag| {
                        let end = tag.end.filter(|_| is_whole).unwrap_or(tag.line);
                        (tag.line..=end).all(|line| lines.contains(&(tag.path.clone(), line)))
                    };
                    let is_changed =
                        |tag: &&Tag| files.iter().any(|it| it.path.as_str() == tag.path);
                    let any = |lines| definitions.iter().any(|tag| has(lines, tag));
                    [any(&in_diff), definitions.iter().any(is_changed), any(&shown)]
                };
                let is_single = definitions.len() == 1;
                let groups = [
                    ("all", true, false),
                    ("defined once", is_single, false),
                    (
                        "defined once, with its whole body",
                        is_single && definitions[0].end.is_some(),
                        true,
                    ),
                    ("not in the diff", !reached(false)[0], false),
                    (&format!("in .{language}"), true, false),
                ];
                for (group, _, is_whole) in groups.into_iter().filter(|(_, applies, _)| *applies) {
                    tallies.entry(group.to_owned()).or_default().add(reached(is_whole));
                }
                if env::var_os("MISSES").is_some() && !reached(false)[2] {
                    let Tag { name, path, line, .. } = definitions[0];
                    println!(
                        "{} {}: {name}, 1 of {} at {path}:{line}",
                        case.id,
                        file.path,
                        definitions.len()
                    );
                }
            }
        }
    }

    scores.heading("Definitions in the first prompt: diff only, whole files, Nitless");
    for (group, tally) in &tallies {
        let [diff, whole, ours] = tally.shares();
        scores.heading(&format!(
            "  {group}, {} uses: {diff:.1}%, {whole:.1}%, {ours:.1}%",
            tally.uses
        ));
    }
    scores.heading(&format!("  tokens of code sent: {tokens:?}"));
    scores.hold("  of all uses, missed by Nitless", 100.0 - tallies["all"].shares()[2], 10.0, "%");
    Ok(())
}

fn count(text: &str) -> usize {
    Request::new(Stage::Review, String::new(), text.to_owned(), "").estimate("").input_tokens
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = PathBuf::from(command.get_program());
    let output = command
        .output()
        .with_context(|| format!("cannot run {}; install it", program.display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

fn changes(repo: &Path, case: &Case) -> Result<Vec<FileChange>> {
    Ok(diff::parse(&output_of(git::command(repo).args(["diff", &case.base_sha, &case.head_sha]))?)?)
}

/// The functions and types of a commit, by name. Its source files are left in `folder`.
fn tags(repo: &Path, commit: &str, folder: &Path) -> Result<HashMap<String, Vec<Tag>>> {
    let git = || {
        let mut git = git::command(repo);
        git.env("GIT_INDEX_FILE", folder.join(".index")).arg("--work-tree").arg(folder);
        git
    };
    let listed =
        String::from_utf8(output_of(git().args(["ls-tree", "-rz", "--name-only", commit]))?)?;
    let sources: Vec<_> = listed.split('\0').filter(|path| language(path).is_some()).collect();
    output_of(git().args(["read-tree", commit]))?;
    for paths in sources.chunks(500) {
        output_of(git().args(["checkout-index", "--"]).args(paths))?;
    }
    let options = [
        "--map-TypeScript=+.tsx",
        "--output-format=json",
        "--fields=NFnKe",
        "--sort=no",
        "-R",
        "-f",
        "-",
    ];
    let output =
        output_of(Command::new("ctags").current_dir(folder).arg("--options=NONE").args(options))?;
    let mut tags = HashMap::<_, Vec<_>>::new();
    for mut tag in String::from_utf8_lossy(&output).lines().flat_map(serde_json::from_str::<Tag>) {
        // Ctags calls a method of Python a member, which in other languages is a field.
        if tag.kind == "member" && language(&tag.path) == Some("py") {
            tag.kind = "method".into();
        }
        if FUNCTIONS.contains(&&*tag.kind) || TYPES.contains(&&*tag.kind) {
            tags.entry(tag.name.clone()).or_default().push(tag);
        }
    }
    Ok(tags)
}

/// For each name that a file's added lines use, the definitions that it has in that language.
fn uses<'t>(
    file: &FileChange,
    own: &str,
    tags: &'t HashMap<String, Vec<Tag>>,
) -> Vec<Vec<&'t Tag>> {
    let prose =
        Regex::new(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|//.*|/\*.*|^\s*\*( .*|/)?$|(^|\s)# .*"#);
    let (prose, name) =
        (prose.expect("a pattern"), Regex::new(r"([$\w]+)(!?\()?").expect("a pattern"));
    let mut used = BTreeSet::new();
    for line in file.hunks().iter().flat_map(|hunk| &hunk.lines) {
        let Place::Added(number) = line.place else { continue };
        for word in name.captures_iter(&prose.replace_all(&line.text, "")) {
            let Some((name, tags)) = tags.get_key_value(&word[1]) else { continue };
            let is_here = |tag: &Tag| (tag.path.as_str(), tag.line) == (file.path.as_str(), number);
            let is_type = name.starts_with(char::is_uppercase)
                && tags.iter().any(|it| TYPES.contains(&&*it.kind));
            if (word.get(2).is_some() || is_type) && !tags.iter().any(is_here) {
                used.insert(name);
            }
        }
    }
    let definitions =
        |name: &String| tags[name].iter().filter(|tag| language(&tag.path) == Some(own)).collect();
    used.into_iter()
        .map(definitions)
        .filter(|definitions: &Vec<_>| !definitions.is_empty())
        .collect()
}

/// The lines of the new version that a prompt shows, in its context or its diff.
fn lines_shown(call: &Call) -> Lines {
    let (mut path, mut shown) = ("", Lines::new());
    for line in call.context().lines().chain(call.diff().lines()) {
        let in_diff = line.strip_prefix("=== ").and_then(|header| header.rsplit_once(" ("));
        path = line.strip_prefix("--- ").or(in_diff.map(|(path, _)| path)).unwrap_or(path);
        let number = line.split_once('|').and_then(|(gutter, _)| gutter.trim_start().parse().ok());
        shown.extend(number.map(|number| (path.to_owned(), number)));
    }
    shown
}
