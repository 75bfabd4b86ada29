//! Parses the argument of `/remember`.

use nitless_engine::config::suppressions::{Feedback, Suppression};
use strum::VariantNames;

/// Reads any options, each written `name:value`, and takes the rest for the rationale.
pub(crate) fn parse(mut argument: &str) -> Result<Suppression, String> {
    let mut suppression = Suppression::new(Feedback::NotRelevant, String::new());
    loop {
        let (word, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
        let Some((name, value)) = word.split_once(':') else { break };
        let value = value.trim_matches('`');
        match name.to_lowercase().as_str() {
            "type" => {
                let types = Feedback::VARIANTS.join(", ");
                suppression.feedback =
                    value.parse().map_err(|_| format!("the type is none of {types}"))?;
            }
            "scope" => value.clone_into(&mut suppression.scope),
            "finding" => suppression.finding = Some(value.to_lowercase()),
            "until" => {
                let date = value.parse().map_err(|_| "`until` takes a date such as 2030-01-31");
                suppression.expires = Some(date?);
            }
            _ => break,
        }
        argument = rest.trim_start();
    }
    Ok(Suppression { rationale: argument.to_owned(), ..suppression })
}
