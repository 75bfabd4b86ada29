//! Asks the person at the terminal for what the flags left open.

use dialoguer::{Confirm, Input, Password, Select};
use nitless_forge::github::GitHubSettings;
use nitless_models::{ModelConfig, PROVIDERS};
use nitless_settings::{BaseUrl, Group, Problems, Value};

use super::args::{APPROVALS, Args, set_model_server};
use crate::deployment::{Changes, Deployment};
use crate::output::terminal;
use crate::settings::{catalog, sources};

const OTHER_SERVER: &str = "another server with an OpenAI-compatible API";

/// Asks the user what to set up. Returns the name of an AWS stack, or `None` for `nitless serve`.
pub(super) fn stack() -> anyhow::Result<Option<String>> {
    let places = ["an AWS stack from `make deploy`", "`nitless serve` on this machine"];
    let place = Select::new()
        .with_prompt("What do you want to set up")
        .items(places)
        .default(0)
        .interact()?;
    let name =
        || Input::new().with_prompt("The stack's name").default("nitless".into()).interact_text();
    Ok((place == 0).then(name).transpose()?)
}

pub(super) fn ask(
    args: &mut Args,
    changes: &mut Changes,
    deployment: &Deployment,
    is_new: bool,
) -> anyhow::Result<()> {
    model(changes, deployment)?;
    if !changes.contains("REVIEW_APPROVE") {
        approvals(changes, deployment)?;
    }
    if is_new {
        app(args, changes, deployment)?;
    }
    Ok(())
}

fn model(changes: &mut Changes, deployment: &Deployment) -> anyhow::Result<()> {
    let read = |changes: &Changes| {
        let mut problems = Problems::default();
        let model = ModelConfig::read(&deployment.sources_after(changes), &mut problems);
        problems.finish(model)
    };
    let is_kept = |model: ModelConfig| {
        let reviewer = terminal::sanitize(&model.servers()[0].1);
        Confirm::new().with_prompt(format!("Keep {reviewer}?")).default(true).interact()
    };
    let is_named = ["AI_PROVIDER", "AI_BASE_URL", "AI_MODEL"].iter().any(|it| changes.contains(it));
    if !is_named && !read(changes).map_or(Ok(false), is_kept)? {
        server(changes, deployment)?;
    }

    // The check of the settings knows what each provider needs, so ask for whatever it reports.
    while let Err(problems) = read(changes) {
        let Some((name, why)) = problems.iter().next() else { break };
        let Ok(setting) = catalog::find(name) else { break };
        terminal::print_note(&format!("{name} {why}."));
        changes.set(name, &sources::ask_for(setting)?);
    }
    Ok(())
}

fn server(changes: &mut Changes, deployment: &Deployment) -> anyhow::Result<()> {
    let choices = PROVIDERS.iter().chain([&OTHER_SERVER]);
    let choice =
        Select::new().with_prompt("The model's provider").items(choices).default(0).interact()?;
    let provider = PROVIDERS.get(choice).copied();
    let url = provider.is_none().then(|| url("The base URL of its API", None)).transpose()?;
    set_model_server(changes, deployment, provider, url.map(|url| url.to_string()).as_deref());

    let name: String = Input::new().with_prompt("The model's name").interact_text()?;
    changes.set("AI_MODEL", &name);
    if provider.is_none() && changes.value("AI_API_KEY").is_none() {
        let key = Password::new()
            .with_prompt("Its API key (empty if it needs none)")
            .allow_empty_password(true);
        changes.set("AI_API_KEY", &key.interact()?);
    }
    Ok(())
}

fn approvals(changes: &mut Changes, deployment: &Deployment) -> anyhow::Result<()> {
    let sources = deployment.sources();
    let is_stored = |it: &&str| {
        sources.get("REVIEW_APPROVE").is_some_and(|(value, _)| value.eq_ignore_ascii_case(it))
    };
    let choice = Select::new()
        .with_prompt(
            "If Nitless finds no problem, whose pull requests may it approve? Branch rules count that only if the App has Contents write",
        )
        .items(["nobody's", "those of people who can push", "everybody's"])
        .default(APPROVALS.iter().position(is_stored).unwrap_or_default())
        .interact()?;
    changes.set("REVIEW_APPROVE", APPROVALS[choice]);
    Ok(())
}

fn app(args: &mut Args, changes: &mut Changes, deployment: &Deployment) -> anyhow::Result<()> {
    if args.resolve_threads.is_none() {
        let question = "May it resolve the threads of fixed findings? This needs Contents write, \
                        which also allows it to push, and makes its reviews count toward branch rules";
        args.resolve_threads =
            Some(Confirm::new().with_prompt(question).default(false).interact()?);
    }
    if args.dashboard.is_none() {
        let question =
            "Switch on the dashboard? The App's owner, or its organisation's members, can sign in";
        args.dashboard = Some(Confirm::new().with_prompt(question).default(true).interact()?);
    }
    if !changes.contains("GITHUB_API_URL") {
        let usual = GitHubSettings::read(&deployment.sources(), &mut Problems::default()).api_url;
        let answer = url("GitHub's API (https://HOST/api/v3 for Enterprise Server)", Some(&usual))?;
        if answer != usual {
            changes.set("GITHUB_API_URL", &answer.to_string());
        }
    }
    if args.org.is_none() {
        let question = "The organisation that owns the repositories (empty for your own account)";
        let name: String = Input::new().with_prompt(question).allow_empty(true).interact_text()?;
        args.org = Some(name.trim().to_owned()).filter(|name| !name.is_empty());
    }
    if args.url.is_none() && deployment.stack().is_none() {
        args.url = Some(url("The public address of `nitless serve`", None)?);
    }
    Ok(())
}

fn url(question: &str, default: Option<&BaseUrl>) -> anyhow::Result<BaseUrl> {
    let mut input = Input::<String>::new().with_prompt(question);
    if let Some(default) = default {
        input = input.default(default.to_string());
    }
    let text = input
        .validate_with(|text: &String| BaseUrl::parse(text.trim()).map(drop))
        .interact_text()?;
    BaseUrl::parse(text.trim()).map_err(anyhow::Error::msg)
}
