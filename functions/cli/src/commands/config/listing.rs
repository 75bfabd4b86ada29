//! Every setting's value, where it came from, and what is wrong with it.

use nitless_core::Redactor;
use nitless_core::model::{LaneLimits, Price};
use nitless_models::ModelConfig;
use nitless_service::groups::GROUPS;
use nitless_settings::{BaseUrl, Declaration, Sources, Value};

use crate::deployment::Deployment;
use crate::output::terminal;
use crate::settings::catalog;
use crate::settings::check::SettingsCheck;

const MASK: &str = "********";

/// Prints the settings, and then fails if any is wrong.
pub(super) fn print(deployment: &Deployment) -> anyhow::Result<()> {
    let sources = deployment.sources();
    let SettingsCheck { problems, warnings, worker_settings } =
        SettingsCheck::of(&sources, deployment.purpose());

    // The redactor hides a key that was pasted into a setting that is not a secret.
    let redactor = Redactor::default();
    let mut blocks: Vec<_> = GROUPS
        .iter()
        .map(|group| {
            let row =
                |setting: &Declaration| (setting.name, describe(setting, &sources, &redactor));
            block(group.title, group.settings.iter().map(row))
        })
        .collect();
    blocks.extend(worker_settings.map(|it| in_effect(it.general().model())));
    terminal::print(&terminal::sanitize(&blocks.join("\n")))?;
    let causes = deployment.storage_problems().into_iter().map(|problem| problem.cause);
    warnings.into_iter().chain(causes).for_each(|warning| terminal::warn(&warning));
    Ok(problems.check()?)
}

fn block(title: &str, rows: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let width = catalog::settings().map(|setting| setting.name.len()).max().unwrap_or_default();
    let rows = rows.into_iter().map(|(name, value)| format!("  {name:width$}  {value}\n"));
    std::iter::once(format!("{title}\n")).chain(rows).collect()
}

/// A setting's value and where it was set, on one line. A secret is masked.
fn describe(setting: &Declaration, sources: &Sources, redactor: &Redactor) -> String {
    let Some((text, origin)) = sources.get(setting.name) else {
        return setting.default.map_or("(unset)".into(), |default| format!("{default}  (default)"));
    };
    let shown = if setting.secret {
        MASK.to_owned()
    } else if (setting.kind)() == BaseUrl::kind() {
        without_credentials(text)
    } else {
        redactor.text(text).replace('\n', "\\n")
    };
    format!("{shown}  (from {origin})")
}

/// Masks a URL's query, which can hold a token. An invalid URL can hold a password, so all of it is masked.
fn without_credentials(url: &str) -> String {
    match (BaseUrl::parse(url), url.split_once('?')) {
        (Err(_), _) => MASK.to_owned(),
        (Ok(_), Some((address, _))) => format!("{address}?{MASK}"),
        (Ok(_), None) => url.to_owned(),
    }
}

/// Formats the "In effect" section of `nitless config`: the model's servers, token limits and price.
fn in_effect(model: &ModelConfig) -> String {
    let lane = |LaneLimits { prompt_tokens, answer_tokens, .. }| {
        let prompt = prompt_tokens.get().map_or("any number of".into(), |n| n.to_string());
        format!("{prompt} tokens for the prompt, {answer_tokens} for the answer")
    };
    let price = |Price { input, cached_input, output }| {
        format!("${input} in, ${cached_input} cached, ${output} out, per million tokens")
    };
    let mut rows = model.servers();
    if model.asks_ollama() {
        rows.push(("Limits", "fitted to Ollama's context when a review starts".into()));
    } else if let Some(profile) = model.profile() {
        rows.extend([
            ("Reviewing", lane(profile.main)),
            ("Verifying and summarising", lane(profile.concise)),
            ("Reviewer's price", profile.price.map_or("unknown".into(), price)),
        ]);
    }
    block("In effect", rows)
}
