//! Lists the settings: each one's value, where it came from, and what is wrong with it.

use nitless_core::Redactor;
use nitless_core::model::{LaneLimits, Price};
use nitless_models::ModelConfig;
use nitless_service::groups::{GROUPS, GroupInfo};
use nitless_settings::{BaseUrl, Declaration, Sources, Value};

use crate::deployment::Deployment;
use crate::output::terminal;
use crate::settings::check::SettingsCheck;

const MASK: &str = "********";

/// Prints the settings that are set, or `all` of them, and then fails if any is wrong.
pub(super) fn print(deployment: &Deployment, all: bool) -> anyhow::Result<()> {
    let sources = deployment.sources();
    let SettingsCheck { problems, warnings, worker_settings } =
        SettingsCheck::of(&sources, deployment.purpose());

    // The redactor hides a key that was pasted into a setting that is not a secret.
    let redactor = Redactor::default();
    let section = |group: &GroupInfo| {
        let listed = group.settings.iter().filter(|it| all || sources.get(it.name).is_some());
        let rows = listed.map(|setting| (setting.name, describe(setting, &sources, &redactor)));
        Section { title: group.title, rows: rows.collect() }
    };
    let mut sections: Vec<_> =
        GROUPS.iter().map(section).filter(|it| !it.rows.is_empty()).collect();
    let rest =
        if sections.is_empty() { "Nothing is set" } else { "The other settings are not set" };
    sections.extend(worker_settings.map(|it| in_effect(it.general().model())));

    let names = sections.iter().flat_map(|section| &section.rows).map(|(name, _)| name.len());
    let width = names.max().unwrap_or_default();
    let mut blocks: Vec<_> = sections.iter().map(|section| section.text(width)).collect();
    if !all {
        let command = deployment.command("config --all");
        blocks.push(format!("{rest}. To list all settings with their defaults, run {command}.\n"));
    }
    terminal::print(&terminal::sanitize(&blocks.join("\n")))?;
    let causes = deployment.storage_problems().into_iter().map(|problem| problem.cause);
    warnings.into_iter().chain(causes).for_each(|warning| terminal::warn(&warning));
    Ok(problems.check()?)
}

/// One section of the listing: a title, and rows that each have a name and a value.
struct Section {
    title: &'static str,
    rows: Vec<(&'static str, String)>,
}

impl Section {
    /// Formats the section, with each name padded to `width` characters.
    fn text(&self, width: usize) -> String {
        let rows = self.rows.iter().map(|(name, value)| format!("  {name:width$}  {value}\n"));
        std::iter::once(format!("{}\n", self.title)).chain(rows).collect()
    }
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

/// The "In effect" section of `nitless config`: the model's servers, token limits and price.
fn in_effect(model: &ModelConfig) -> Section {
    let lane = |LaneLimits { prompt_tokens, answer_tokens, .. }| {
        let prompt = prompt_tokens.get().map_or("any number of".into(), |n| n.to_string());
        format!("{prompt} tokens for the prompt, {answer_tokens} for the answer")
    };
    let price = |Price { input, cached_input, output }| {
        format!("${input} in, ${cached_input} cached, ${output} out, per million tokens")
    };
    let mut rows = model.servers();
    if model.asks_ollama() {
        rows.push(("Limits", "read from Ollama when a review starts".into()));
    } else if let Some(profile) = model.profile() {
        rows.extend([
            ("Reviewing", lane(profile.main)),
            ("Verifying and summarising", lane(profile.concise)),
            ("Reviewer's price", profile.price.map_or("unknown".into(), price)),
        ]);
    }
    Section { title: "In effect", rows }
}
