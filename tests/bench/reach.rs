//! How many of the definitions that real pull requests use reach the first prompt, and how much of
//! the context goes to namesakes.
//!
//! Nothing here shares code with what it measures: [`tags`] says what is defined, and [`truth`] which
//! definition a name means. `docs/dev/measurements.md` explains the method.

mod tags;
mod truth;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::{env, fs};

use anyhow::{Result, ensure};
use nitless_core::model::Request;
use nitless_core::{FileChange, Side, diff};
use nitless_tests::cli::Nitless;
use nitless_tests::git;
use nitless_tests::model::{Call, Reply, ScriptedModel, Stage};
use serde::Deserialize;

use self::tags::{Checkout, Tag, language, output_of};
use self::truth::{Meaning, Resolver, Use};
use crate::scores::{Scores, figure};

#[derive(Deserialize)]
struct Case {
    id: String,
    repo: String,
    base_sha: String,
    head_sha: String,
}

/// The lines that a prompt shows, by path and number.
type Lines<'p> = HashMap<(&'p str, u32), &'p str>;

/// How many uses have their definition in the diff, in a changed file and in our prompt.
#[derive(Default)]
struct Reach {
    uses: usize,
    in_diff: usize,
    in_changed_files: usize,
    in_prompt: usize,
}

/// The sums over all cases.
#[derive(Default)]
struct Totals {
    /// By the group of uses.
    reach: BTreeMap<String, Reach>,
    diff_tokens: usize,
    context_tokens: usize,
    /// Context that defines a name in the diff which means something else.
    namesake_tokens: usize,
    /// Context that defines a name in the diff whose meaning is undecided.
    undecided_tokens: usize,
}

/// A changed file that has a prompt.
struct Changed<'c> {
    path: &'c str,
    header: String,
    on_added_lines: Vec<Use<'c>>,
    on_other_lines: Vec<Use<'c>>,
}

pub(crate) async fn on_public_pull_requests(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let Some((file, repos)) = env::var("CASES").ok().zip(env::var("REPOS").ok()) else {
        scores
            .heading("Definitions in the first prompt: skipped, since CASES and REPOS are not set");
        return Ok(());
    };
    let mut totals = Totals::default();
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
        let checkout = Checkout::of(&repo, &case.head_sha)?;
        let diff = output_of(git::command(&repo).args(["diff", &case.base_sha, &case.head_sha]))?;
        let files = diff::parse(&diff)?;
        let measured = files.iter().filter(|file| language(file.path.as_str()).is_some());
        let changed: Vec<_> = measured.map(|file| Changed::new(file, &checkout)).collect();
        for file in &changed {
            totals.add_reach(&case.id, file, &changed, &calls);
        }
        for call in &calls {
            totals.add_tokens(&case.id, call, &changed, &checkout);
        }
    }
    totals.score(scores);
    Ok(())
}

impl<'c> Changed<'c> {
    fn new(file: &'c FileChange, checkout: &'c Checkout) -> Self {
        let path = file.path.as_str();
        let resolver = Resolver::new(checkout, path);
        let (mut on_added_lines, mut on_other_lines) = (Vec::new(), Vec::new());
        for line in file.hunks().iter().flat_map(|hunk| &hunk.lines) {
            let number = line.place.on(Side::New);
            let is_added = number.is_some() && line.place.is_changed();
            let found = if is_added { &mut on_added_lines } else { &mut on_other_lines };
            found.extend(resolver.uses(&line.text, number.unwrap_or_default()));
        }
        Self { path, header: format!("=== {path} ("), on_added_lines, on_other_lines }
    }

    fn is_in(&self, call: &Call) -> bool {
        call.diff().contains(&self.header)
    }
}

impl Totals {
    fn add_reach(&mut self, case: &str, file: &Changed<'_>, all: &[Changed<'_>], calls: &[Call]) {
        let prompts = || calls.iter().filter(|call| file.is_in(call));
        // A file that the review ignores has no prompt.
        if prompts().next().is_none() {
            return;
        }
        let in_diff: Lines<'_> = calls.iter().flat_map(|call| lines(call.diff())).collect();
        let shown = prompts().flat_map(|call| [call.context(), call.diff()]);
        let shown: Lines<'_> = shown.flat_map(lines).collect();
        let mut counted = HashSet::new();
        for it in file.on_added_lines.iter().filter(|it| it.is_call_or_type) {
            let (group, tags) = match &it.meaning {
                Meaning::Defined(tags) => ("decided", tags),
                Meaning::Library => ("of a library, with a namesake shown", &it.namesakes),
                Meaning::Undecided => ("undecided, with any definition shown", &it.namesakes),
            };
            let has = |tags: &[&Tag], lines: &Lines<'_>| {
                tags.iter().any(|tag| lines.contains_key(&(&*tag.path, tag.line)))
            };
            let mut rows = vec![(group.to_owned(), tags)];
            rows.push(("by name alone, with any definition shown".to_owned(), &it.namesakes));
            if let Meaning::Defined(_) = it.meaning {
                let language = language(file.path).unwrap_or_default();
                rows.push((format!("decided, in .{language}"), tags));
                if !has(tags, &in_diff) {
                    rows.push(("decided, not in the diff".to_owned(), tags));
                }
                if !has(tags, &shown) && !counted.contains(&(group.to_owned(), tags[0])) {
                    print_miss(&format!("{case} {}: missed", file.path), tags[0]);
                }
            }
            if matches!(it.meaning, Meaning::Undecided)
                && !has(tags, &shown)
                && !counted.contains(&(group.to_owned(), tags[0]))
            {
                print_miss(
                    &format!("{case} {}: undecided, 1 of {}", file.path, tags.len()),
                    tags[0],
                );
            }
            for (group, tags) in rows {
                if counted.insert((group.clone(), tags[0])) {
                    let reach = self.reach.entry(group).or_default();
                    let is_changed = |tag: &&Tag| all.iter().any(|it| it.path == tag.path);
                    reach.uses += 1;
                    reach.in_diff += usize::from(has(tags, &in_diff));
                    reach.in_changed_files += usize::from(tags.iter().any(is_changed));
                    reach.in_prompt += usize::from(has(tags, &shown));
                }
            }
        }
    }

    fn add_tokens(&mut self, case: &str, call: &Call, all: &[Changed<'_>], checkout: &Checkout) {
        self.diff_tokens += count(call.diff());
        self.context_tokens += count(call.context());
        let (mut meant, mut undecided, mut named) =
            (HashSet::<&Tag>::new(), HashSet::<&Tag>::new(), HashSet::<&Tag>::new());
        let files = all.iter().filter(|file| file.is_in(call));
        for it in files.flat_map(|file| file.on_added_lines.iter().chain(&file.on_other_lines)) {
            named.extend(&it.namesakes);
            match &it.meaning {
                Meaning::Defined(tags) => meant.extend(tags),
                Meaning::Undecided => undecided.extend(&it.namesakes),
                Meaning::Library => {}
            }
        }
        let mut shown: Lines<'_> = lines(call.context()).collect();
        let in_diff: Lines<'_> = lines(call.diff()).collect();
        let mut tags: Vec<_> =
            named.into_iter().filter(|tag| shown.contains_key(&(&*tag.path, tag.line))).collect();
        // A line counts once, for the innermost definition that holds it.
        tags.sort_by_key(|tag| (&tag.path, std::cmp::Reverse(tag.line)));
        for tag in tags {
            let places = (tag.line..=checkout.end_of(tag)).map(|line| (&*tag.path, line));
            let holds_change = places.clone().any(|place| in_diff.contains_key(&place));
            let text: Vec<_> = places.filter_map(|place| shown.remove(&place)).collect();
            if holds_change || meant.contains(tag) {
                continue;
            }
            let tokens = count(&text.join("\n"));
            if undecided.contains(tag) {
                self.undecided_tokens += tokens;
            } else {
                self.namesake_tokens += tokens;
                print_miss(&format!("{case}: {tokens} tokens on the namesake"), tag);
            }
        }
    }

    fn score(&self, scores: &mut Scores) {
        let share = |part, whole| figure(part) / figure(whole) * 100.0;
        scores.heading("Definitions in the first prompt: diff only, whole files, Nitless");
        for (group, Reach { uses, in_diff, in_changed_files, in_prompt }) in &self.reach {
            let [diff, whole, ours] =
                [in_diff, in_changed_files, in_prompt].map(|count| share(*count, *uses));
            scores.heading(&format!("  {group}, {uses} uses: {diff:.1}%, {whole:.1}%, {ours:.1}%"));
        }
        for (group, reach) in &self.reach {
            if let Some(language) = group.strip_prefix("decided, in ") {
                let missed = share(reach.uses - reach.in_prompt, reach.uses);
                scores.check(&format!("  missed in {language}"), missed, 10.0, "%");
            }
        }
        scores.note("  tokens of diff", figure(self.diff_tokens), "");
        scores.note("  tokens of context", figure(self.context_tokens), "");
        let of_context = |tokens| share(tokens, self.context_tokens);
        scores.note("  context on namesakes", of_context(self.namesake_tokens), "%");
        let most = of_context(self.namesake_tokens + self.undecided_tokens);
        scores.check("  context on namesakes and undecided names", most, 20.0, "%");
    }
}

/// Prints one miss or namesake, if `MISSES` is set.
fn print_miss(what: &str, Tag { name, path, line, .. }: &Tag) {
    if env::var_os("MISSES").is_some() {
        println!("{what} {name} at {path}:{line}");
    }
}

fn count(text: &str) -> usize {
    Request::new(Stage::Review, String::new(), text.into(), "").estimate("").input_tokens
}

/// The lines of the new version in a prompt's context or diff, each with its path and number.
fn lines(text: &str) -> impl Iterator<Item = ((&str, u32), &str)> {
    let mut path = "";
    text.lines().filter_map(move |line| {
        let in_diff = line.strip_prefix("=== ").and_then(|header| header.rsplit_once(" ("));
        path = line.strip_prefix("--- ").or(in_diff.map(|(path, _)| path)).unwrap_or(path);
        let number = line.split_once('|')?.0.trim_start().parse().ok()?;
        Some(((path, number), line))
    })
}
