//! `nitless setup`: chooses the model, has GitHub make the App, and stores both.
//!
//! Each step first looks at what is already stored, so the next run finishes a run that was interrupted.

mod args;
mod browser;
mod dashboard;
mod questions;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use nitless_events::WebhookSettings;
use nitless_forge::ForgeError;
use nitless_forge::github::{App, AppRequirements, GitHub, Profile};
use nitless_models::ModelSettings;
use nitless_settings::{Group, Origin, Problems, Secret, Sources};
use url::{Host, Url};
use uuid::Uuid;

pub(crate) use self::args::Args;
use self::browser::BrowserFlow;
use crate::deployment::webhook::Endpoint;
use crate::deployment::{Advice, Changes, Deployment, branch_rules};
use crate::output::{Exit, terminal};
use crate::settings::check::{Purpose, SettingsCheck};
use crate::settings::env_file;

/// The settings that are filled in from GitHub's response when the App is created.
const APP_SETTINGS: [&str; 4] =
    ["GITHUB_APP_ID", "GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH", "GITHUB_WEBHOOK_SECRET"];

pub(crate) async fn run(mut args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let asks = terminal::is_interactive() && !args.no_input;
    if asks && args.deployment.stack.is_none() && args.url.is_none() && env_file.is_none() {
        args.deployment.stack = questions::stack()?;
    }
    let mut deployment = Deployment::open_or_new(&args.deployment, env_file).await?;
    deployment.require_github("setup")?;
    let mut changes = args.changes(&deployment)?;
    let replaces = args.new_app || args.code.is_some();
    check_ownership(&deployment, replaces)?;
    let is_new = replaces || deployment.sources_after(&changes).get("GITHUB_APP_ID").is_none();
    if asks {
        questions::ask(&mut args, &mut changes, &deployment, is_new)?;
    }

    // Every check comes before the first write. And one write must succeed before the App is created, because GitHub
    // returns the App's key only once.
    let sources = deployment.sources_after(&changes);
    let github = check(&sources, is_new)?;
    let address = args.url.clone().map(|it| it.url().clone());
    let address = address.or_else(|| Some(deployment.stack()?.parts.url.clone()));
    let webhook = address.map(Endpoint::url_for);
    ensure!(
        webhook.is_some() || !is_new,
        "give --stack NAME after `make deploy`, or --url with the public address of `nitless serve`"
    );
    webhook.iter().try_for_each(|webhook| check_reachable(webhook, &github))?;
    args.dashboard =
        Some(dashboard::choose(args.dashboard, webhook.as_ref(), &sources, &mut changes)?);
    deployment.check(&changes)?;

    let finished = async {
        store(&changes, &mut deployment).await?;
        if is_new && let Some(webhook) = webhook.clone() {
            register(&args, &github, webhook, &mut deployment).await?;
        }
        set_webhook(webhook, args.url.is_some(), &mut deployment).await
    };
    match finished.await {
        Ok(profile) => print_next_steps(&profile, &args, &github, &deployment),
        Err(error) => {
            terminal::print_error(&error);
            Ok(Exit::Incomplete)
        }
    }
}

/// Fails if a GitHub App setting is in the environment, or in an env file that `nitless setup` does not write. Such a
/// file is allowed if `replaces` is true, which means that setup creates a new App.
fn check_ownership(deployment: &Deployment, replaces: bool) -> anyhow::Result<()> {
    for name in APP_SETTINGS {
        match deployment.other_origin(name) {
            Some(Origin::File(_)) if replaces => {}
            Some(origin @ Origin::File(_)) => {
                bail!(
                    "{name} is set in {origin}; to create a separate App for {deployment}, add --new-app"
                )
            }
            Some(origin) => bail!(
                "{name} is set in {origin}, which would override the stored value; unset it there"
            ),
            None => {}
        }
    }
    Ok(())
}

/// Stores the settings that `nitless setup` has changed. Warns of each setting that this removes, and of each model
/// setting that is only in the environment.
async fn store(changes: &Changes, deployment: &mut Deployment) -> anyhow::Result<()> {
    let is_dropped =
        |(name, value): &(&str, Option<_>)| value.is_none() && deployment.is_stored(name);
    let dropped: Vec<_> = changes.iter().filter(is_dropped).map(|(name, _)| name).collect();
    deployment.store(changes).await?;
    for name in dropped {
        terminal::warn(&format!("{name} is no longer set"));
    }
    for name in ModelSettings::SETTINGS.iter().map(|setting| setting.name) {
        if deployment.other_origin(name) == Some(Origin::Environment) && !deployment.is_stored(name)
        {
            terminal::warn(&format!(
                "{name} is set only in the environment and was not stored; set it for `nitless serve` too"
            ));
        }
    }
    Ok(())
}

/// Fails if the service could not start with these settings; otherwise returns the GitHub client. The webhook secret
/// may be missing, and so may the App's settings if setup is about to create the App (`is_new`).
fn check(sources: &Sources, is_new: bool) -> anyhow::Result<GitHub> {
    let mut problems = Problems::default();
    let is_to_come =
        |name: &str| name == "GITHUB_WEBHOOK_SECRET" || is_new && APP_SETTINGS.contains(&name);
    for (name, why) in SettingsCheck::of(sources, Purpose::Service).problems.iter() {
        if !is_to_come(name) {
            problems.add(name, why);
        }
    }
    let github = GitHub::from_settings(sources, &mut problems);
    problems
        .finish(github)
        .context("nothing was changed; `nitless setup --help` lists the flags that set these")
}

/// Fails if the forge is github.com and the webhook's host is `localhost` or a private IP address. GitHub cannot reach
/// those, and would say so only at the end of its own form.
fn check_reachable(webhook: &Url, github: &GitHub) -> anyhow::Result<()> {
    let is_private = match webhook.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unique_local(),
        host => host == Some(Host::Domain("localhost")),
    };
    ensure!(
        !is_private || github.page([]).domain() != Some("github.com"),
        "GitHub cannot reach {webhook}; give --url the address of a tunnel or a proxy in front of it"
    );
    Ok(())
}

/// Whether a URL is at AWS API Gateway. Such a URL is not the operator's own domain, and may belong to a former stack.
fn is_gateway(url: &str) -> bool {
    Url::parse(url)
        .is_ok_and(|url| url.host_str().is_some_and(|host| host.contains(".execute-api.")))
}

fn needs(args: &Args) -> AppRequirements {
    let least = AppRequirements::least();
    if args.resolve_threads == Some(true) { least.with_thread_resolution() } else { least }
}

/// Creates the App on GitHub, through the browser or from `--code`, and stores it.
async fn register(
    args: &Args,
    github: &GitHub,
    webhook: Url,
    deployment: &mut Deployment,
) -> anyhow::Result<()> {
    if let Some(code) = &args.code {
        return exchange_code(code, args, github, deployment).await.map(drop);
    }
    let flow = BrowserFlow::listen(args.port).await?;
    let manifest = needs(args).manifest(&args.app_name(), &webhook, &flow.redirect());
    let action = github.new_app_page(args.org.as_deref(), &flow.state);
    let page = flow.page();
    terminal::print(&format!("Open this page to create the GitHub App: {page}\n"))?;
    if terminal::is_interactive() && !args.no_input {
        // The address is printed, so nothing is lost where there is no browser.
        std::thread::spawn(move || webbrowser::open(page.as_str()));
    }
    let finish = async |code: String| {
        Ok(exchange_code(&code, args, github, deployment).await?.install_page())
    };
    flow.serve(&action, manifest, finish).await
}

/// Exchanges GitHub's code for the new App's credentials, stores them, and returns the App's profile. If they cannot be
/// stored, it writes them to a temporary file and fails.
async fn exchange_code(
    code: &str,
    args: &Args,
    github: &GitHub,
    deployment: &mut Deployment,
) -> anyhow::Result<Profile> {
    let created = github.create_app(code).await.map_err(|error| match error {
        ForgeError::NotFound(_) => {
            anyhow!("GitHub does not accept this code, which works only once and for one hour; run setup again without --code")
        }
        error => anyhow!(error).context(format!("to try again within the hour, add --code {code}")),
    })?;
    let mut changes = Changes::default();
    let id = created.profile.id.to_string();
    let mut values = vec![
        ("GITHUB_APP_ID", id.as_str()),
        ("GITHUB_PRIVATE_KEY", created.private_key.expose()),
        ("GITHUB_PRIVATE_KEY_PATH", ""),
        ("GITHUB_WEBHOOK_SECRET", created.webhook_secret.as_ref().map_or("", Secret::expose)),
    ];
    if args.dashboard == Some(true) {
        let (id, secret) = &created.client;
        values.extend(dashboard::CLIENT.into_iter().zip([id.as_str(), secret.expose()]));
    }
    for (name, value) in &values {
        changes.set(name, value);
    }

    if let Err(error) = deployment.store(&changes).await {
        let mut backup =
            tempfile::Builder::new().prefix("nitless-app-").suffix(".env").tempfile()?;
        let values = values.into_iter().map(|(name, value)| (name, Some(value)));
        backup.write_all(env_file::edit("", values)?.as_bytes())?;
        let path = backup.keep()?.1;
        let store = deployment.command(&format!("config set --from {}", path.display()));
        let setup = deployment.command("setup");
        return Err(error.context(format!(
            "the App was made but is not stored; run {store}, delete that file, and run {setup}"
        )));
    }
    Ok(created.profile)
}

/// Gives the GitHub App and the service the same webhook secret, sets the App's webhook URL to `webhook`, and returns
/// the App's profile. An existing URL is kept, unless the user gave one (`is_named`) or it is at AWS API Gateway.
async fn set_webhook(
    webhook: Option<Url>,
    is_named: bool,
    deployment: &mut Deployment,
) -> anyhow::Result<Profile> {
    let (sources, mut problems) = (deployment.sources(), Problems::default());
    let secret = WebhookSettings::read(&sources, &mut problems).secret;
    let app = App::from_settings(&sources, &mut problems);
    let app = problems.finish(app)?;
    let profile = match app.profile().await {
        Err(error @ (ForgeError::Unauthorized(_) | ForgeError::NotFound(_))) => {
            bail!(
                "GitHub does not accept the stored App; to create another, add --new-app: {error}"
            )
        }
        profile => profile?,
    };

    let secret = secret.unwrap_or_else(|| {
        Secret::new(format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()))
    });
    if sources.get("GITHUB_WEBHOOK_SECRET").is_none() {
        let mut changes = Changes::default();
        changes.set("GITHUB_WEBHOOK_SECRET", secret.expose());
        deployment.store(&changes).await?;
    }
    let former = app.hook().await?.map(|hook| hook.url);
    let kept = former.clone().filter(|former| !is_named && !is_gateway(former.as_str()));
    let url =
        kept.or(webhook).or(former.clone()).context("the App has no webhook URL; give --url")?;
    let page = profile.settings_page(app.github());
    let refused = || format!("cannot set the App's webhook; is it active at {page}?");
    app.set_hook(&url, &secret).await.with_context(refused)?;
    if let Some(former) = former.filter(|former| *former != url) {
        terminal::warn(&format!("the App's webhooks no longer go to {former}"));
    }
    terminal::print(&format!("The App {} sends its webhooks to {url}.\n", profile.slug))?;
    Ok(profile)
}

fn branch_rules_note(profile: &Profile, sources: &Sources) -> String {
    let counts = branch_rules::reviews_count(&profile.permissions);
    let state = branch_rules::describe(branch_rules::approves(sources), counts);
    if counts {
        format!("The App's {state} toward branch rules, since it has Contents write.")
    } else {
        format!(
            "The App's {state} toward branch rules, because it lacks Contents write \
             (--resolve-threads). To block merges, make its check required."
        )
    }
}

/// Prints what the user still has to do after `nitless setup`.
fn print_next_steps(
    profile: &Profile,
    args: &Args,
    github: &GitHub,
    deployment: &Deployment,
) -> anyhow::Result<Exit> {
    let mut steps = Vec::new();
    // GitHub has no call that changes an App's permissions.
    let (needs, page) = (needs(args), profile.settings_page(github));
    let missing = needs.missing_permissions(&profile.permissions).join(", ");
    let spare = needs.extra_permissions(&profile.permissions).join(", ");
    if !missing.is_empty() {
        steps.push(format!("Grant it {missing} at {page}/permissions"));
    }
    if !spare.is_empty() && args.resolve_threads.is_some() {
        steps.push(format!("Remove {spare} from it at {page}/permissions"));
    }
    let worker_settings =
        SettingsCheck::of(&deployment.sources(), Purpose::Service).worker_settings;
    if let Some(Advice { cause, fix }) =
        deployment.missing_bedrock_permission(worker_settings.as_ref())
    {
        steps.push(format!("Since {cause}, {fix}"));
    }
    steps.push(format!("Install it: {}", profile.install_page()));
    if deployment.stack().is_none() {
        steps.push(format!("Start {}", deployment.command("serve")));
    }
    steps.push(format!("Run {}", deployment.command("doctor")));
    let set = deployment.command(&format!("config set {}", dashboard::CLIENT.join(" ")));
    let mut notes = vec![branch_rules_note(profile, &deployment.sources())];
    if args.dashboard == Some(true) {
        steps.extend(dashboard::step(&deployment.sources(), &page, &set));
        notes.push(dashboard::who_can_sign_in(profile));
    }
    let steps: Vec<_> = (1..).zip(steps).map(|(n, step)| format!("  {n}. {step}\n")).collect();
    let text = format!(
        "Its key and the settings are in {deployment}.\n{}\n\nNext:\n{}",
        notes.join("\n"),
        steps.concat()
    );
    terminal::print(&terminal::sanitize(&text))?;
    Ok(Exit::Passed)
}
