//! Parses the argument of `/remember`.

use nitless_engine::config::suppressions::{Feedback, Suppression};
use strum::VariantNames;

/// Reads any options, each written `name:value`, and takes the rest for the rationale.
pub(crate) fn parse(mut words: &str) -> Result<Suppression, String> {
    let mut lesson = Suppression::new(Feedback::NotRelevant, String::new());
    loop {
        let (word, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        let Some((name, value)) = word.split_once(':') else { break };
        let value = value.trim_matches('`');
        match name.to_lowercase().as_str() {
            "type" => {
                let types = Feedback::VARIANTS.join(", ");
                lesson.feedback =
                    value.parse().map_err(|_| format!("the type is none of {types}"))?;
            }
            "scope" => value.clone_into(&mut lesson.scope),
            "finding" => lesson.finding = Some(value.to_lowercase()),
            "until" => {
                let date = value.parse().map_err(|_| "`until` takes a date such as 2030-01-31");
                lesson.expires = Some(date?);
            }
            _ => break,
        }
        words = rest.trim_start();
    }
    Ok(Suppression { rationale: words.to_owned(), ..lesson })
}
