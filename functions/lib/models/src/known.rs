//! The models whose context and prices come with the program, in `known.yml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::provider::{Endpoint, Provider};
use crate::tuning::Tuning;

/// The entries by provider and model.
static TABLE: LazyLock<BTreeMap<String, BTreeMap<String, Tuning>>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../known.yml")).expect("the table is valid")
});

/// What is known of a model. Its prices hold only where its maker sets them.
pub(crate) fn entry(model: &str, endpoint: &Endpoint) -> Option<Tuning> {
    let name = plain(model);
    let (maker, entry) = TABLE.iter().find_map(|(maker, all)| Some((maker, all.get(&name)?)))?;
    let is_list_price = match Provider::hosting(endpoint.root.url()) {
        // A profile that keeps to some regions costs more.
        Some(Provider::Bedrock) => model.starts_with("global.anthropic."),
        host => host.is_some_and(|host| host.to_string() == *maker),
    };
    Some(if is_list_price { entry.clone() } else { entry.without_prices() })
}

/// A name without what resellers put before it, and without a date or version after it.
pub(crate) fn plain(model: &str) -> String {
    // AI Core puts the version before the family.
    let of_sap = model.strip_prefix("anthropic--claude-").and_then(|it| it.split_once('-'));
    if let Some((version, family)) = of_sap {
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
            assert_eq!(plain(model), name);
        }
    }

    #[test]
    fn every_entry_is_one_that_an_operator_could_have_written() {
        for (name, entry) in TABLE.values().flatten() {
            assert!(entry.mistakes().next().is_none() && entry.tariff().is_some(), "{name}");
        }
    }

    #[test]
    fn every_model_with_a_price_is_of_a_family_that_reasons() {
        for (name, _) in TABLE.values().flatten() {
            assert!(crate::family::Family::of(name).reasons(), "{name}");
        }
    }
}
