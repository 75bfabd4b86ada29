//! `nitless config`: every setting's value, where it came from, and what is wrong with it.

mod catalog;
#[cfg(test)]
mod pages;

use std::path::Path;

use nitless_bot::LimitSettings;
use nitless_engine::model::{LaneLimits, Price};
use nitless_engine::redact::Redactor;
use nitless_forge::github::{App, AppSettings};
use nitless_models::ModelConfig;
use nitless_settings::{BaseUrl, Declaration, Group, Problems, Sources, Value};

use self::catalog::SECTIONS;
pub(crate) use self::catalog::unknown_names;
use crate::exit::Exit;
use crate::{sources, terminal};

const MASK: &str = "********";

/// Prints the settings, and then fails if any is wrong. It makes no request.
pub(crate) fn run(env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let sources = sources::gather(env_file)?;
    let mut warnings = unknown_names(&sources);
    let mut problems = Problems::default();
    for section in SECTIONS {
        (section.check)(&sources, &mut problems);
    }

    // Not every command needs an App or a model, so each must be whole only once it is begun.
    let is_set = |name| sources.get(name).is_some();
    if AppSettings::SETTINGS.iter().any(|setting| is_set(setting.name)) {
        App::from_settings(&sources, &mut problems);
    }
    let model = if is_set("AI_PROVIDER") || is_set("AI_BASE_URL") {
        ModelConfig::read(&sources, &mut problems)
    } else {
        warnings.push("no model is chosen; a review needs AI_PROVIDER or AI_BASE_URL".into());
        None
    };
    warnings.extend(model.iter().flat_map(ModelConfig::warnings).cloned());
    if model.is_some() {
        nitless_service::Plan::read(&sources, &mut problems);
    }
    nitless_service::control_settings(&sources, &mut problems);
    let limits = LimitSettings::read(&sources, &mut problems);
    let profile = model.as_ref().and_then(ModelConfig::profile);
    let checked = problems.check().and(profile.map_or(Ok(()), |it| limits.check_prices(it)));

    // The redactor catches a key that was pasted into a setting that is no secret.
    let redactor = Redactor::default();
    let mut blocks: Vec<_> = SECTIONS
        .iter()
        .map(|section| {
            let row =
                |setting: &Declaration| (setting.name, describe(setting, &sources, &redactor));
            block(section.title, section.settings.iter().map(row))
        })
        .collect();
    blocks.extend(model.filter(|_| checked.is_ok()).as_ref().map(in_effect));
    terminal::print(&terminal::inert(&blocks.join("\n")))?;
    for warning in warnings {
        terminal::tell(&format!("warning: {}", redactor.text(&warning)));
    }
    checked?;
    Ok(Exit::Passed)
}

fn block(title: &str, rows: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let width = catalog::settings().map(|setting| setting.name.len()).max().unwrap_or_default();
    let rows = rows.into_iter().map(|(name, value)| format!("  {name:width$}  {value}\n"));
    std::iter::once(format!("{title}\n")).chain(rows).collect()
}

/// A setting's value and origin, on one line.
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

/// A query can hold a token, and a URL that was refused can hold a password.
fn without_credentials(url: &str) -> String {
    match (BaseUrl::parse(url), url.split_once('?')) {
        (Err(_), _) => MASK.to_owned(),
        (Ok(_), Some((address, _))) => format!("{address}?{MASK}"),
        (Ok(_), None) => url.to_owned(),
    }
}

/// What the model settings come to, once defaults have given way to declared limits.
fn in_effect(model: &ModelConfig) -> String {
    let lane = |LaneLimits { prompt_tokens, answer_tokens }| {
        let prompt = prompt_tokens.get().map_or("any number of".into(), |n| n.to_string());
        format!("{prompt} tokens for the prompt, {answer_tokens} for the answer")
    };
    let price = |Price { input, cached_input, output }| {
        format!("${input} in, ${cached_input} cached, ${output} out, per million tokens")
    };
    let mut rows = model.servers();
    if let Some(profile) = model.profile() {
        rows.extend([
            ("Reviewing", lane(profile.main)),
            ("Verifying and summarising", lane(profile.concise)),
            ("Reviewer's price", profile.price.map_or("unknown".into(), price)),
        ]);
    }
    block("In effect", rows)
}
