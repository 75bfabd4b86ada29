//! The settings that the operator gives some repositories in place of the general ones.

use std::collections::BTreeMap;

use nitless_bot::TriggerSettings;
use nitless_models::inherit_settings;
use nitless_settings::{Declaration, Group, Origin, Problems, Secret, Sources, declare};
use serde_json::Value;

use crate::ByRepository;
use crate::by_repository::all_of_owner;
use crate::groups::GROUPS;

const PLAIN: &str = "REVIEW_OVERRIDES";
const SECRET: &str = "REVIEW_OVERRIDE_KEYS";

declare! {
    /// Settings that replace the general ones for some repositories.
    pub(crate) struct OverrideSettings: "Overrides" {
        /// YAML that gives settings by `owner/repo` or `owner/*`, such as
        /// `{acme/*: {AI_MODEL: small}, acme/bank: {REVIEW_BLOCKING_STRICTNESS: strict}}`.
        plain: Option<String> = "REVIEW_OVERRIDES";
        /// YAML that gives secret settings by `owner/repo` or `owner/*`, such as `{acme/bank: {AI_API_KEY: …}}`. Other
        /// settings go in `REVIEW_OVERRIDES`.
        secret: Option<Secret> = "REVIEW_OVERRIDE_KEYS";
    }
}

/// The settings that choose the main model's server, which a repository's code goes to.
const SERVER_SETTINGS: [&str; 4] = ["AI_PROVIDER", "AI_BASE_URL", "AI_REGION", "AICORE_API_URL"];
/// The settings that cannot be overridden for a repository, although others in their groups can.
const NOT_OVERRIDABLE: [&str; 3] =
    ["AI_MAX_CONCURRENT_CALLS", "REVIEW_MONTHLY_BUDGET_USD", "WEBHOOK_DEDUP_TTL"];

/// Builds each repository pattern's settings: its overrides, then its owner's, then the general settings. No override
/// can undo a general `REVIEW_PAUSED`, and one that names another model server does not inherit the API key.
pub fn sources_by_repository(sources: &Sources, problems: &mut Problems) -> ByRepository<Sources> {
    let OverrideSettings { plain, secret } = Group::read(sources, problems);
    let mut layers = BTreeMap::new();
    for (name, text) in [(PLAIN, plain.as_deref()), (SECRET, secret.as_ref().map(Secret::expose))] {
        if let Some(Err(why)) = text.map(|text| add(&mut layers, text, name == SECRET)) {
            problems.add(name, why);
        }
    }
    // In order of their bytes, `owner/*` comes before each of that owner's repositories.
    let mut all =
        ByRepository { values: vec![(String::new(), sources.clone())], with_server: Vec::new() };
    for (pattern, mut own) in layers {
        // An override must not undo the general pause.
        if TriggerSettings::read(sources, &mut Problems::default()).paused {
            let paused = Sources::default().then(Origin::Override, [("REVIEW_PAUSED", "true")]);
            own = inherit_settings(paused, &own);
        }
        let merged = inherit_settings(own, all.of(&all_of_owner(&pattern)));
        if SERVER_SETTINGS
            .iter()
            .any(|name| matches!(merged.get(name), Some((_, Origin::Override))))
        {
            all.with_server.push(pattern.clone());
        }
        all.values.push((pattern, merged));
    }
    all
}

/// Parses the overrides in `yaml`, and adds them to `layers` by repository pattern. With `is_secret`, the YAML is
/// `REVIEW_OVERRIDE_KEYS`, and an error does not quote it, since any word of it may be an API key.
fn add(layers: &mut BTreeMap<String, Sources>, yaml: &str, is_secret: bool) -> Result<(), String> {
    const FORM: &str = "is not YAML that maps `owner/repo` or `owner/*` to settings";
    let hidden = |text: String| if is_secret { "a name".to_owned() } else { text };
    let parsed: BTreeMap<String, BTreeMap<String, Value>> =
        serde_saphyr::from_str(yaml).map_err(|error| {
            if is_secret { FORM.into() } else { format!("{FORM}: {}", error.without_snippet()) }
        })?;
    for (pattern, settings) in parsed {
        if !is_pattern(&pattern) {
            let shown = hidden(format!("`{pattern}`"));
            return Err(format!("{shown} is not `owner/repo` or `owner/*`"));
        }
        let layer = layers.entry(pattern.to_lowercase()).or_default();
        for (name, value) in settings {
            let Some(declared) = overridable_setting(&name) else {
                let shown = hidden(name);
                return Err(format!(
                    "{shown} is not a setting that can be overridden for {pattern}"
                ));
            };
            if declared.secret != is_secret {
                let other = if is_secret { PLAIN } else { SECRET };
                return Err(format!("{name} belongs in {other}"));
            }
            let text = as_text(value);
            if text.trim().is_empty() {
                return Err(format!("{name} is empty for {pattern}; give a value, or remove it"));
            } else if layer.get(&name).is_some() {
                return Err(format!("{name} is given twice for {pattern}"));
            }
            *layer = std::mem::take(layer).then(Origin::Override, [(name, text)]);
        }
    }
    Ok(())
}

fn overridable_setting(name: &str) -> Option<&'static Declaration> {
    if NOT_OVERRIDABLE.contains(&name) {
        return None;
    }
    let groups = GROUPS.iter().filter(|group| group.can_be_overridden);
    groups.flat_map(|group| group.settings).find(|setting| setting.name == name)
}

fn is_pattern(text: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('/')
        .is_some_and(|(owner, name)| is_name(owner) && (name == "*" || is_name(name)))
}

/// An override's YAML value as the text of an environment variable. A list is joined with commas, and a map becomes
/// JSON, which `AI_MODELS` reads as YAML.
fn as_text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => items.into_iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WorkerSettings;

    fn general(values: &[(&str, &str)]) -> Sources {
        let model = [("AI_PROVIDER", "openai"), ("AI_MODEL", "large"), ("AI_API_KEY", "general")];
        Sources::default().then(Origin::Environment, values.iter().copied().chain(model))
    }

    #[test]
    fn each_setting_comes_from_the_most_specific_override() {
        let plain = "\
            Acme/*: {AI_MODEL: small, WEBHOOK_BASE_BRANCHES: [main, next], REVIEW_PAUSED: false}\n\
            acme/bank: {AI_BASE_URL: 'http://vault/v1', REVIEW_MAX_AI_CALLS: 2}\n\
            acme/-lab: {REVIEW_MAX_AI_CALLS: 3}";
        let values =
            [(PLAIN, plain), (SECRET, "acme/shop: {AI_API_KEY: own}"), ("REVIEW_PAUSED", "true")];
        let all = sources_by_repository(&general(&values), &mut Problems::default());
        let names = [
            "AI_MODEL",
            "AI_API_KEY",
            "REVIEW_MAX_AI_CALLS",
            "WEBHOOK_BASE_BRANCHES",
            "REVIEW_PAUSED",
        ];
        for (repository, expected) in [
            ("other/shop", ["large", "general", "", "", "true"]),
            ("acme/site", ["small", "general", "", "main,next", "true"]),
            ("acme/-lab", ["small", "general", "3", "main,next", "true"]),
            ("ACME/Shop", ["small", "own", "", "main,next", "true"]),
            ("acme/bank", ["small", "", "2", "main,next", "true"]),
        ] {
            let found = names.map(|name| all.of(repository).get(name).map_or("", |it| it.0));
            assert_eq!(found, expected, "{repository}");
        }
    }

    #[test]
    fn an_error_in_an_override_is_explained_without_showing_a_key() {
        for (name, yaml, why) in [
            (PLAIN, "acme: {AI_MODEL: m}", "`acme` is not `owner/repo`"),
            (PLAIN, "acme/s*: {AI_MODEL: m}", "`acme/s*` is not"),
            (
                PLAIN,
                "acme/*: {AI_MODLE: m}",
                "AI_MODLE is not a setting that can be overridden for acme/*",
            ),
            (PLAIN, "acme/*: {REVIEW_MONTHLY_BUDGET_USD: 1}", "is not a setting"),
            (PLAIN, "acme/*: {AI_API_KEY: hunter2}", "belongs in REVIEW_OVERRIDE_KEYS"),
            (PLAIN, "acme/*: {AI_MODEL: }", "give a value, or remove it"),
            (PLAIN, "{a/b: {AI_MODEL: m}, A/b: {AI_MODEL: n}}", "given twice"),
            (
                PLAIN,
                "acme/*: {REVIEW_MAX_AI_CALLS: many}",
                "REVIEW_MAX_AI_CALLS for acme/*: `many`",
            ),
            (PLAIN, "acme/*: {AI_PROVIDER: anthropic}", "AI_API_KEY for acme/*: is required"),
            (SECRET, "acme/*: hunter2", "is not YAML that maps"),
            (SECRET, "acme/*: {hunter2}", "a name is not a setting"),
        ] {
            let mut problems = Problems::default();
            WorkerSettings::read(&general(&[(name, yaml)]), &mut problems);
            let message = problems.to_string();
            assert!(message.contains(why) && !message.contains("hunter2"), "{message}");
        }
    }
}
