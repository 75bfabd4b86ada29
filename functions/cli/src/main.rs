//! Reviews changes from the terminal, or serves webhooks in one process.

mod commands;
mod deployment;
mod git;
mod job;
mod output;
mod settings;
mod system;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::commands::{
    config, doctor, eval, publish, rerun, review, serve, setup, suppress, task, validate,
};
use crate::output::{Exit, exit, terminal};

/// Reviews code changes with a language model. To start, run `nitless review` in a git repository.
#[derive(Debug, Parser)]
#[command(name = "nitless", version, after_help = exit::HELP)]
struct Cli {
    /// Read settings from this file of NAME=value lines; environment variables take priority
    #[arg(long, global = true, value_name = "FILE")]
    env_file: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Review this branch and its uncommitted work, a diff, or a pull request
    #[command(after_help = exit::HELP)]
    Review(review::Args),
    /// Check a pull request's review report from another CI job, and post it
    Publish(publish::Args),
    #[command(flatten)]
    Task(task::TaskCommand),
    /// Check .github/nitless.yml and the rule files for mistakes
    Validate(validate::Args),
    /// Measure a model and its settings on changes whose defects are known
    Eval(eval::Args),
    /// Run a server that receives webhooks from GitHub or Gitea, and reviews pull requests
    Serve(serve::Args),
    /// Ask a running service to repeat failed reviews, or to review pull requests that it missed
    Rerun(rerun::Args),
    /// Add, list or remove suppressions, which hide findings in this repository
    #[command(subcommand)]
    Suppress(suppress::Args),
    /// Set up the service for pull requests: create its GitHub App and choose its model
    Setup(setup::Args),
    /// Check the settings, the model and any service, and say how to fix each problem
    Doctor(doctor::Args),
    /// Show the settings that are set, with secrets masked, or change them
    Config(config::Args),
    /// Print a shell's tab-completion script
    Completions { shell: Shell },
}

/// Runs the chosen subcommand, and returns its exit status. Any error is reported as [`Exit::BadInput`].
async fn run(cli: Cli) -> anyhow::Result<Exit> {
    let env_file = cli.env_file.as_deref();
    match cli.command {
        Command::Review(args) => review::run(args, env_file).await,
        Command::Publish(args) => Box::pin(publish::run(args, env_file)).await,
        Command::Task(command) => task::run(command, env_file).await,
        Command::Validate(args) => validate::run(args, env_file).await,
        Command::Eval(args) => Box::pin(eval::run(args, env_file)).await,
        Command::Serve(args) => serve::run(args, env_file).await,
        Command::Rerun(args) => rerun::run(args, env_file).await,
        Command::Suppress(args) => suppress::run(args, env_file).await,
        Command::Setup(args) => setup::run(args, env_file).await,
        Command::Doctor(args) => doctor::run(args, env_file).await,
        Command::Config(args) => config::run(args, env_file).await,
        Command::Completions { shell } => complete(shell),
    }
}

fn complete(shell: Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "nitless", &mut script);
    terminal::print(&String::from_utf8(script)?)?;
    Ok(Exit::Passed)
}

#[tokio::main]
async fn main() -> ExitCode {
    let exit = Box::pin(run(Cli::parse())).await.unwrap_or_else(|error| {
        terminal::print_error(&error);
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_task_that_proposes_code_takes_apply() {
        let parses = |line: &str| Cli::try_parse_from(line.split(' ')).is_ok();
        assert!(parses("nitless describe") && parses("nitless add-docs --apply"));
        assert!(!parses("nitless describe --apply"));
    }
}
