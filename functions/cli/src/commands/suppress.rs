//! `nitless suppress`: edits the suppressions that a repository commits.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use jiff::civil::Date;
use nitless_engine::config::suppressions::{
    DATE_FORM, EVERYWHERE, Feedback, SUPPRESSIONS_FILE, Suppression, SuppressionsFile,
};
use nitless_settings::Problems;

use crate::git::Repository;
use crate::job::cache::Cache;
use crate::output::Exit;
use crate::output::terminal::{self, sanitize_line};
use crate::settings::sources;
use crate::system::today;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Args {
    /// Add a suppression; it applies once it is on the default branch
    Add {
        /// The kind of decision: accepted_risk, false_positive, wont_fix, not_relevant or duplicate;
        /// only the first hides a high or critical finding
        #[arg(long, value_name = "TYPE", value_parser = feedback)]
        #[expect(clippy::doc_markdown, reason = "this is help text")]
        feedback: Feedback,
        /// Which findings are not wanted, and why
        #[arg(long, value_name = "TEXT")]
        rationale: String,
        /// Where the suppression applies: PATH:LINE, a path or a glob
        #[arg(long, default_value = EVERYWHERE)]
        scope: String,
        /// The id of a finding, from a summary or a JSON report
        #[arg(long, value_name = "ID")]
        finding: Option<String>,
        /// That finding's title [default: the one that it last had in a review on this machine]
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
        /// The last day on which the suppression applies, as YYYY-MM-DD
        #[arg(long, value_name = "DATE", value_parser = date)]
        expires: Option<Date>,
    },
    /// List the suppressions
    List,
    /// Remove a suppression
    Remove {
        /// The id of the suppression, as `list` shows it
        id: String,
    },
}

fn feedback(word: &str) -> Result<Feedback, String> {
    word.parse().map_err(|_| "see --help for the five types".to_owned())
}

fn date(text: &str) -> Result<Date, String> {
    text.parse().map_err(|_| format!("give {DATE_FORM}"))
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let work_tree = Repository::find(Path::new(".")).await?.and_then(|it| it.work_tree);
    let path = work_tree.context("this folder is in no git work tree")?.join(SUPPRESSIONS_FILE);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        other => other.with_context(|| format!("cannot read {SUPPRESSIONS_FILE}"))?,
    };
    let mut file = SuppressionsFile::parse(&text)
        .map_err(|why| anyhow!("{SUPPRESSIONS_FILE} is invalid: {why}"))?;
    let today = today();
    match args {
        Args::Add { feedback, rationale, scope, finding, title, expires } => {
            let mut rule = Suppression {
                scope,
                finding,
                title,
                expires,
                ..Suppression::new(feedback, rationale)
            };
            if let (Some(id), None) = (&rule.finding, &rule.title) {
                let cache =
                    Cache::from_settings(&sources::gather(env_file)?, &mut Problems::default());
                match cache.and_then(|cache| cache.finding(id)) {
                    Some(finding) => rule.name(&finding),
                    None => terminal::print_note(
                        "No recent review here has that id, so the verifier will decide which finding is meant. Give --title to say it yourself.",
                    ),
                }
            }
            let rule = rule.checked().map_err(|why| anyhow!(why))?;
            ensure!(!rule.has_expired(today), "the date after --expires has passed");
            let listed = describe(&rule, today);
            file.suppressions.retain(|known| known.id != rule.id);
            file.suppressions.push(rule);
            save(&path, &file)?;
            terminal::print(&listed)?;
            terminal::print_note(&format!(
                "Commit {SUPPRESSIONS_FILE}: reviews read it from the default branch."
            ));
        }
        Args::List => {
            if !file.enabled {
                terminal::print_note("`enabled` is false, so none of these applies.");
            }
            terminal::print(
                &file.suppressions.iter().map(|it| describe(it, today)).collect::<String>(),
            )?;
        }
        Args::Remove { id } => {
            let removed = file.suppressions.extract_if(.., |rule| rule.id == id).count();
            ensure!(
                removed > 0,
                "no suppression has the id `{id}`; `nitless suppress list` shows them"
            );
            save(&path, &file)?;
        }
    }
    Ok(Exit::Passed)
}

/// Replaces the suppressions file atomically. Fails if the new text would not parse.
fn save(path: &Path, file: &SuppressionsFile) -> anyhow::Result<()> {
    let text = file.text();
    SuppressionsFile::parse(&text)
        .map_err(|why| anyhow!("{SUPPRESSIONS_FILE} would be invalid: {why}"))?;
    let write = || {
        let folder = path.parent().expect("the file is in a folder");
        let temporary = path.with_extension("new");
        fs::create_dir_all(folder)?;
        fs::File::create_new(&temporary)?.write_all(text.as_bytes())?;
        fs::rename(temporary, path)
    };
    write().with_context(|| format!("cannot write {SUPPRESSIONS_FILE}"))
}

fn describe(rule: &Suppression, today: Date) -> String {
    let Suppression { id, feedback, scope, rationale, .. } = rule;
    let until = match rule.expires {
        Some(last) if rule.has_expired(today) => format!("  expired {last}"),
        Some(last) => format!("  until {last}"),
        None => String::new(),
    };
    sanitize_line(&format!("{id}  {feedback}  {scope}{until}  {rationale}")) + "\n"
}
