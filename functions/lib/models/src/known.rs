//! The built-in context sizes and prices of models, from `known.yml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::endpoint::Endpoint;
use crate::options::ModelOptions;
use crate::provider::Provider;

/// The built-in limits and prices from `known.yml`, by the maker's name and then the model's name.
static TABLE: LazyLock<BTreeMap<String, BTreeMap<String, ModelOptions>>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../known.yml")).expect("the table is valid")
});

/// The built-in options of a model, or `None` if `known.yml` does not list it. Unless the endpoint charges the maker's
/// list prices, they hold only the context size.
pub(crate) fn options(model: &str, endpoint: &Endpoint) -> Option<ModelOptions> {
    let (maker, entry) = find(model)?;
    let is_list_price = match Provider::of_host(endpoint.root.url()) {
        // A profile that is limited to some regions costs more.
        Some(Provider::Bedrock) => model.starts_with("global.anthropic."),
        host => host.is_some_and(|host| host.to_string() == maker),
    };
    Some(if is_list_price { entry.clone() } else { entry.without_prices() })
}

/// The maker of a model, as a value of `AI_PROVIDER`. `None` if `known.yml` does not list the model.
pub(crate) fn maker(model: &str) -> Option<&'static str> {
    find(model).map(|(maker, _)| maker)
}

fn find(model: &str) -> Option<(&'static str, &'static ModelOptions)> {
    let name = base_name(model);
    TABLE.iter().find_map(|(maker, all)| Some((maker.as_str(), all.get(&name)?)))
}

/// A model's name without a reseller's prefix, and without a date or a `-v1:0` at its end. A Claude name is also put in
/// Anthropic's form, such as `claude-sonnet-4-5`.
pub(crate) fn base_name(model: &str) -> String {
    // AI Core puts the version before the family.
    let sap_name = model.strip_prefix("anthropic--claude-").and_then(|it| it.split_once('-'));
    if let Some((version, family)) = sap_name {
        return format!("claude-{family}-{}", version.replace('.', "-"));
    }
    let name = model.rsplit('/').next().unwrap_or(model);
    let after_maker = ["anthropic.", "openai."].iter().find_map(|maker| name.split_once(maker));
    let name = after_maker.map_or(name, |(_, name)| name);
    let name = name.trim_end_matches(":0").trim_end_matches("-v1");
    let is_date =
        |text: &str| text.bytes().filter(u8::is_ascii_digit).count() == 6 && text.len() <= 8;
    let name = name.rsplit_once("-20").filter(|(_, date)| is_date(date)).map_or(name, |it| it.0);
    if name.starts_with("claude-") { name.replace('.', "-") } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_known_under_its_resellers_names() {
        for (model, name) in [
            ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
            ("global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
            ("openai/gpt-5.4-2026-03-05", "gpt-5.4"),
            ("anthropic/claude-sonnet-4.6", "claude-sonnet-4-6"),
            ("anthropic--claude-4.6-sonnet", "claude-sonnet-4-6"),
            ("gpt-oss-20b", "gpt-oss-20b"),
        ] {
            assert_eq!(base_name(model), name);
        }
    }

    #[test]
    fn every_built_in_entry_is_valid_and_has_prices() {
        for (name, entry) in TABLE.values().flatten() {
            assert!(entry.errors().next().is_none() && entry.pricing().is_some(), "{name}");
        }
    }

    #[test]
    fn every_model_with_a_price_is_of_a_family_that_reasons() {
        for (name, _) in TABLE.values().flatten() {
            assert!(crate::family::Family::of(name).reasons(), "{name}");
        }
    }
}
