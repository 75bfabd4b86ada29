//! `nitless suppress`: edits the suppressions that a repository commits.

mod warnings;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use jiff::civil::Date;
use nitless_engine::ReviewSettings;
use nitless_engine::config::suppressions::{
    DATE_FORM, EVERYWHERE, Feedback, SUPPRESSIONS_FILE, Suppression, SuppressionsFile,
};
use nitless_settings::{Group, Problems};
use strum::VariantNames;

use self::warnings::Addition;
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
        /// only accepted_risk hides a high or critical finding
        #[arg(long, value_name = "TYPE", value_parser = feedback)]
        #[expect(clippy::doc_markdown, reason = "this is help text")]
        feedback: Feedback,
        /// Which findings to hide, and why
        #[arg(long, value_name = "TEXT")]
        rationale: String,
        /// Where the suppression applies: PATH:LINE, a path or a glob
        #[arg(long, default_value = EVERYWHERE)]
        scope: String,
        /// The id of a finding, as a review shows it
        #[arg(long, value_name = "ID")]
        finding: Option<String>,
        /// The finding's title [default: its title in the last review on this machine]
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
    word.parse().map_err(|_| format!("give one of {}", Feedback::VARIANTS.join(", ")))
}

fn date(text: &str) -> Result<Date, String> {
    text.parse().map_err(|_| format!("give {DATE_FORM}"))
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let work_tree = Repository::find(Path::new(".")).await?.and_then(|it| it.work_tree);
    let path = work_tree
        .context("this folder is not in a git work tree; run the command in your repository")?
        .join(SUPPRESSIONS_FILE);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        other => other.with_context(|| format!("cannot read {SUPPRESSIONS_FILE}"))?,
    };
    let mut file = SuppressionsFile::parse(&text)
        .map_err(|why| anyhow!("{SUPPRESSIONS_FILE} is invalid: {why}"))?;
    let today = today();
    match args {
        Args::Add { feedback, rationale, scope, finding, title, expires } => {
            let rule = Suppression {
                scope,
                finding,
                title,
                expires,
                ..Suppression::new(feedback, rationale)
            };
            add(rule, file, &path, env_file).await?;
        }
        Args::List => {
            if file.suppressions.is_empty() {
                terminal::print_note(&format!("There are no suppressions in {SUPPRESSIONS_FILE}."));
            } else if !file.enabled {
                terminal::warn(&format!(
                    "none of these applies, because `enabled` is false in {SUPPRESSIONS_FILE}"
                ));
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
            terminal::print_note(&format!("Removed {id}. {}", commit_hint()));
        }
    }
    Ok(Exit::Passed)
}

/// Adds `rule` to `file`, saves that at `path`, and warns of each reason why the rule would hide nothing.
async fn add(
    mut rule: Suppression,
    mut file: SuppressionsFile,
    path: &Path,
    env_file: Option<&Path>,
) -> anyhow::Result<()> {
    // A mistake in the settings is for the commands that review to report.
    let (sources, ignored) = (sources::gather(env_file)?, &mut Problems::default());
    let cache = Cache::from_settings(&sources, ignored);
    let finding = cache.zip(rule.finding.as_ref()).and_then(|(cache, id)| cache.finding(id));
    if let (Some(finding), None) = (&finding, &rule.title) {
        rule.name(finding);
    }
    let (rule, today) = (rule.checked().map_err(|why| anyhow!(why))?, today());
    ensure!(
        !rule.has_expired(today),
        "the date of --expires has passed, so the suppression would hide nothing; give {today} or later"
    );

    let before = file.clone();
    file.suppressions.retain(|known| known.id != rule.id);
    file.suppressions.push(rule.clone());
    if !before.suppressions.contains(&rule) {
        save(path, &file)?;
    }
    terminal::print(&describe(&rule, today))?;
    let settings = &ReviewSettings::read(&sources, ignored);
    let addition = Addition { rule: &rule, finding: finding.as_ref(), before: &before, settings };
    for warning in addition.warnings().await {
        terminal::warn(&sanitize_line(&warning));
    }
    terminal::print_note(&commit_hint());
    Ok(())
}

fn commit_hint() -> String {
    format!("Commit {SUPPRESSIONS_FILE}. Reviews use it once it is on the default branch.")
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
