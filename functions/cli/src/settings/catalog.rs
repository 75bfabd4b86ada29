//! Looks up a setting by its name.

use anyhow::anyhow;
use nitless_service::groups::{GROUPS, GroupInfo, folder};
use nitless_settings::{Declaration, Origin, Sources};

/// How similar, from 0 to 1, an unknown name must be to a setting's name for that setting to be suggested.
const MIN_SIMILARITY: f64 = 0.8;

pub(crate) fn settings() -> impl Iterator<Item = &'static Declaration> {
    GROUPS.iter().flat_map(|group| group.settings)
}

/// Finds a setting by name. The error does not repeat an argument that may be a secret value.
pub(crate) fn find(name: &str) -> anyhow::Result<&'static Declaration> {
    let is_like_a_name = name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    settings().find(|setting| setting.name == name).ok_or_else(|| match nearest(name) {
        Some(meant) => anyhow!("{name} is not a setting; did you mean {meant}?"),
        None if is_like_a_name => {
            anyhow!("{name} is not a setting; `nitless config --all` lists them")
        }
        None => anyhow!(
            "an argument is not a setting's name; write NAME=value, with the name in capitals"
        ),
    })
}

/// The folders of SSM Parameter Store that a setting belongs in. Empty for a setting that an AWS stack cannot use.
pub(crate) fn folders_of(name: &str) -> Vec<&'static str> {
    let of_group = |group: &GroupInfo| {
        let setting = group.settings.iter().find(|setting| setting.name == name)?;
        group.secrets_folder.map(|own| if setting.secret { own } else { folder::SHARED })
    };
    match name {
        "GITHUB_PRIVATE_KEY_PATH" => Vec::new(),
        "LOG_LEVEL" => vec![folder::INGRESS, folder::SHARED],
        _ => GROUPS.iter().filter_map(of_group).collect(),
    }
}

/// A warning for each name in an env file that Nitless has no setting for. The environment is not checked, since other
/// programs use it too.
pub(crate) fn unknown_names(sources: &Sources) -> Vec<String> {
    let mut warnings: Vec<_> = sources
        .names()
        .filter(|(_, origin)| matches!(origin, Origin::File(_)))
        .filter(|(name, _)| settings().all(|setting| setting.name != *name))
        .map(|(name, file)| match nearest(name) {
            Some(meant) => format!("{name} in {file} is not a setting; did you mean {meant}?"),
            None if name == name.to_uppercase() => format!("{name} in {file} is not a setting"),
            // The last line of a key that lacks its quotes can look like an assignment.
            None => format!("a name in {file} is not a setting; settings are in capitals"),
        })
        .collect();
    warnings.sort();
    warnings.dedup();
    warnings
}

/// The setting that the unknown `name` probably means: `name` is a misspelling of it, or ends with it.
fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_uppercase();
    let similarity = |known: &str| {
        if name.ends_with(known) {
            1.0
        } else {
            strsim::normalized_damerau_levenshtein(&name, known)
        }
    };
    let rated = settings().map(|setting| (setting.name, similarity(setting.name)));
    let (nearest, similarity) = rated.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    (similarity >= MIN_SIMILARITY).then_some(nearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_that_opens_github_or_a_model_lies_in_the_shared_folder() {
        let shared =
            settings().filter(|it| it.secret && folders_of(it.name).contains(&folder::SHARED));
        assert_eq!(shared.map(|it| it.name).collect::<Vec<_>>(), ["OTEL_EXPORTER_OTLP_HEADERS"]);
    }

    #[test]
    fn the_setting_that_was_meant_is_offered() {
        for (name, meant) in [
            ("AI_MODLE", Some("AI_MODEL")),
            ("ai_api_key", Some("AI_API_KEY")),
            ("OPENAI_API_KEY", Some("AI_API_KEY")),
            ("REVIEW_MAX_INPUT_TOKEN", Some("REVIEW_MAX_INPUT_TOKENS")),
            ("OTHERBOT_REVIEW_MAX_AI_RETRIES", Some("REVIEW_MAX_AI_RETRIES")),
            ("DATABASE_URL", None),
        ] {
            assert_eq!(nearest(name), meant, "{name}");
        }
    }
}
