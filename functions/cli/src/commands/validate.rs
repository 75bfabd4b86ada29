//! `nitless validate`: checks what configures a repository's reviews, as it stands in the work tree.

use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anyhow::Context;
use nitless_core::{Redactor, Source};
use nitless_engine::ReviewSettings;
use nitless_engine::config::rules::{self, Audit, Mistake};
use nitless_models::ModelConfig;
use nitless_settings::{Group as _, Problems};

use crate::git::Repository;
use crate::output::terminal::{self, sanitize_line};
use crate::output::{Exit, counted, json};
use crate::settings::sources;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status:\n  0  nothing is wrong\n  1  there are mistakes\n  2  bad usage or settings"
)]
pub(crate) struct Args {
    /// Any folder of the repository [default: the current one]
    path: Option<PathBuf>,

    /// Check that the doc map, which links documents to files, covers every file changed since the merge base with this
    /// git revision [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,

    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,

    /// Print the JSON Schema of the repository file, and check nothing
    #[arg(long, conflicts_with_all = ["path", "base"])]
    schema: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    if args.schema {
        return terminal::print(rules::SCHEMA).map(|()| Exit::Passed);
    }
    let mut problems = Problems::default();
    let sources = sources::gather(env_file)?;
    let settings = ReviewSettings::read(&sources, &mut problems);
    problems.check()?;
    let folder = args.path.as_deref().unwrap_or(Path::new("."));
    let repository = Repository::open(folder).await?;
    let subject = repository.select_work_tree(args.base.as_deref()).await?;
    let files =
        subject.head.context("this repository has no work tree; run the command in a checkout")?;

    let mut audit = rules::audit(&settings, &*files, &subject.change).await;
    // This command needs no model, so it ignores mistakes in the model's settings.
    let model = ModelConfig::read(&sources, &mut Problems::default());
    if let Some(profile) = model.as_ref().and_then(ModelConfig::profile) {
        audit.check_prompt_room(&subject.change, profile);
    }
    terminal::print(&match args.format {
        Format::Text => text(&audit, &*files).await,
        Format::Json => json(&audit),
    })?;
    Ok(if audit.mistakes.is_empty() { Exit::Passed } else { Exit::Findings })
}

async fn text(Audit { file, mistakes, notes, .. }: &Audit, files: &dyn Source) -> String {
    let renderer = if terminal::wants_colour() { Renderer::styled() } else { Renderer::plain() };
    let mut blocks = Vec::new();
    for mistake in mistakes {
        let text = files.read(&mistake.path).await.ok().flatten().unwrap_or_default();
        blocks.push(renderer.render(&[draw(mistake, &text)]));
    }
    blocks.extend(notes.iter().map(|note| {
        renderer.render(&[Group::with_title(Level::NOTE.primary_title(sanitize_line(note)))])
    }));
    blocks.push(match (file, mistakes.len()) {
        (Some(file), 0) => format!("No mistakes in {file} or in the rule files."),
        (None, 0) => "There is no .github/nitless.yml, and no mistake in any rule file.".into(),
        (_, count) => format!("{}.", counted(count, "mistake")),
    });
    blocks.join("\n\n") + "\n"
}

/// Formats a mistake that `nitless validate` found, with the line of the file's `text` that it is on.
fn draw(Mistake { path, line, why }: &Mistake, text: &str) -> Group<'static> {
    let title = Level::ERROR.primary_title(sanitize_line(why));
    let path = sanitize_line(path.as_str());
    let number = line.unwrap_or(0) as usize;
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    let Some(line) = number.checked_sub(1).and_then(|index| lines.nth(index)) else {
        return title.element(Origin::path(path));
    };
    let line = sanitize_line(Redactor::default().text(line).trim_end());
    let span = line.len() - line.trim_start().len()..line.len();
    title.element(
        Snippet::source(line)
            .line_start(number)
            .path(path)
            .annotation(AnnotationKind::Primary.span(span)),
    )
}
