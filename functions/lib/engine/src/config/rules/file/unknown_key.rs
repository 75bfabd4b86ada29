//! Says what an unknown key of a configuration file was probably meant to be.

use super::kebab_case;
use crate::config::rules::yaml::{Node, Value};
use crate::config::rules::{hint, quote};

/// The example file that `make docs` writes, with a line `#NAME=default` for every setting of the operator. The engine
/// takes the names from there, because most settings are declared in crates that it must not depend on.
const ENV_EXAMPLE: &str = include_str!("../../../../../../../.env.example");

/// The first words of settings' names that people leave out when they write a setting as a key.
const PREFIXES: [&str; 4] = ["", "REVIEW_", "AI_", "WEBHOOK_"];

/// The operator's settings that a repository can also set, each with its key in `nitless.yml`.
const KEYS_OF_SETTINGS: &[(&str, &str)] = &[
    ("REVIEW_IGNORED_FILES", "review.ignored-files"),
    ("REVIEW_BLOCKING_STRICTNESS", "review.strictness"),
    ("REVIEW_EVENT", "review.event"),
    ("REVIEW_MIN_RISK", "review.min-risk"),
    ("REVIEW_INLINE_MIN_RISK", "review.inline-min-risk"),
    ("REVIEW_MAX_REVIEW_COMMENTS", "review.max-comments"),
    ("REVIEW_CI_GATING", "review.ci-gating"),
    ("REVIEW_TRIGGER", "triggers.when"),
    ("AUTO_REVIEW_MIN_INTERVAL", "triggers.min-interval"),
    ("WEBHOOK_SKIP_DRAFTS", "triggers.skip-drafts"),
    ("WEBHOOK_SKIP_FORKS", "triggers.skip-forks"),
    ("WEBHOOK_IGNORED_AUTHORS", "triggers.ignored-authors"),
    ("WEBHOOK_REQUIRED_LABELS", "triggers.required-labels"),
    ("WEBHOOK_EXCLUDED_LABELS", "triggers.excluded-labels"),
    ("WEBHOOK_BASE_BRANCHES", "triggers.base-branches"),
    ("WEBHOOK_IGNORED_BASE_BRANCHES", "triggers.ignored-base-branches"),
    ("REVIEW_EVIDENCE_WAIT", "evidence.wait"),
    ("REVIEW_LANGUAGE", "presentation.language"),
    ("REVIEW_TONE", "presentation.tone"),
    ("REVIEW_HEADER", "presentation.header"),
    ("REVIEW_DIAGRAM_ENABLED", "presentation.diagram"),
    ("REVIEW_LABELS_ENABLED", "presentation.labels"),
    ("REVIEW_LARGE_PR_NUDGE_ENABLED", "presentation.large-change-nudge"),
];

/// The phrase that reports the unknown key `written`, whose value is `value`. It names the operator's setting or the
/// key that was probably meant. `known` are the keys that are valid in the same place.
pub(super) fn explain(written: &str, value: &Node, known: &[&str]) -> String {
    let (key, name) = (quote(written), normalised(written));
    let is_misspelt = known.contains(&name.as_str());
    let Some(setting) = meant_setting(&name, value).filter(|_| !is_misspelt) else {
        return format!("the unknown key {key}{} has no effect", hint(&name, known));
    };
    let advice = match KEYS_OF_SETTINGS.iter().find(|(name, _)| *name == setting) {
        Some((_, path)) => format!("In `nitless.yml`, write it as `{path}`"),
        None => "A repository cannot set it, so ask the person who runs Nitless".into(),
    };
    format!(
        "the unknown key {key} has no effect. It looks like the operator's setting `{setting}`. {advice}"
    )
}

/// A key in lower case with dashes between its words, however it was written.
fn normalised(written: &str) -> String {
    let is_camel_case = written.starts_with(|c: char| c.is_ascii_lowercase());
    let name = if is_camel_case { kebab_case(written) } else { written.to_ascii_lowercase() };
    name.replace(['_', '.', ' '], "-")
}

/// The operator's setting that the key `name` stands for: alone, or joined with a key in its `value`, as in
/// `ai: {model: …}`.
fn meant_setting(name: &str, value: &Node) -> Option<&'static str> {
    let entries = if let Value::Map(entries) = &value.value { entries.as_slice() } else { &[] };
    let mut inner = entries.iter().filter_map(|(key, _)| key.text());
    setting_named(name)
        .or_else(|| inner.find_map(|key| setting_named(&format!("{name}-{}", normalised(key)))))
}

/// The operator's setting that has this normalised name, or whose key in `nitless.yml` has it.
fn setting_named(name: &str) -> Option<&'static str> {
    let is_its_key =
        |path: &str| path.split('.').next_back() == Some(name) || normalised(path) == name;
    if let Some((setting, _)) = KEYS_OF_SETTINGS.iter().find(|(_, path)| is_its_key(path)) {
        return Some(setting);
    }
    let wanted = name.replace('-', "_").to_ascii_uppercase();
    setting_names().find(|setting| {
        let mut short_names = PREFIXES.iter().filter_map(|prefix| setting.strip_prefix(prefix));
        short_names.any(|it| it == wanted || it.strip_suffix("_ENABLED") == Some(&wanted))
    })
}

fn setting_names() -> impl Iterator<Item = &'static str> {
    let names = ENV_EXAMPLE.lines().filter_map(|line| line.strip_prefix('#')?.split_once('='));
    names.map(|(name, _)| name).filter(|name| !name.contains(' '))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::rules::validate;

    #[test]
    fn an_unknown_key_that_is_an_operators_setting_names_that_setting() {
        let text = "\
model: a-larger-model
AI_API_KEY: swordfish
ai: {provider: openai}
min-risk: high
review:
  approve: always
  maxChangedLines: 10
  verifier: false
  REVIEW_MAX_REVIEW_COMMENTS: 3
  min_risk: high
";
        insta::assert_snapshot!(validate(text).unwrap().join("\n"), @"
        On line 1: the unknown key `model` has no effect. It looks like the operator's setting `AI_MODEL`. A repository cannot set it, so ask the person who runs Nitless.
        On line 2: the unknown key `AI_API_KEY` has no effect. It looks like the operator's setting `AI_API_KEY`. A repository cannot set it, so ask the person who runs Nitless.
        On line 3: the unknown key `ai` has no effect. It looks like the operator's setting `AI_PROVIDER`. A repository cannot set it, so ask the person who runs Nitless.
        On line 4: the unknown key `min-risk` has no effect. It looks like the operator's setting `REVIEW_MIN_RISK`. In `nitless.yml`, write it as `review.min-risk`.
        On line 6: the unknown key `approve` has no effect. It looks like the operator's setting `REVIEW_APPROVE`. A repository cannot set it, so ask the person who runs Nitless.
        On line 7: the unknown key `maxChangedLines` has no effect. It looks like the operator's setting `REVIEW_MAX_CHANGED_LINES`. A repository cannot set it, so ask the person who runs Nitless.
        On line 8: the unknown key `verifier` has no effect. It looks like the operator's setting `REVIEW_VERIFIER_ENABLED`. A repository cannot set it, so ask the person who runs Nitless.
        On line 9: the unknown key `REVIEW_MAX_REVIEW_COMMENTS` has no effect. It looks like the operator's setting `REVIEW_MAX_REVIEW_COMMENTS`. In `nitless.yml`, write it as `review.max-comments`.
        On line 10: the unknown key `min_risk` (did you mean `min-risk`?) has no effect.
        ");
    }

    #[test]
    fn each_setting_that_a_repository_can_replace_exists() {
        for (setting, _) in KEYS_OF_SETTINGS {
            assert!(setting_names().any(|name| name == *setting), "{setting}");
        }
    }

    #[test]
    fn each_key_that_is_advised_in_place_of_a_setting_is_known() {
        for (_, path) in KEYS_OF_SETTINGS {
            let text = format!("{}:", path.replace('.', ":\n  "));
            assert!(!validate(&text).unwrap().concat().contains("unknown key"), "{path}");
        }
    }
}
