//! Turns a forge's error response into a [`ForgeError`].

use std::fmt::Write;
use std::time::Duration;

use jiff::Timestamp;
use nitless_settings::Secret;
use serde::Deserialize;

use super::transport::{Reply, Request};
use crate::{ForgeError, Refusal};

const MAX_QUOTED_CHARS: usize = 500;

/// The wait that GitHub recommends when a rate limit's response names no time.
const DEFAULT_WAIT_SECS: u64 = 60;
/// The most seconds that we wait for a rate limit, whatever the response asks for. No rate limit of GitHub's spans more
/// than an hour.
const LONGEST_WAIT_SECS: u64 = 3600;

/// Phrases in a forge's error message, each with the kind of refusal that it shows. No forge has codes for these.
const REFUSALS: [(&str, Refusal); 7] = [
    ("could not be resolved", Refusal::BadAnchor),
    ("must be part of the diff", Refusal::BadAnchor),
    ("must be part of the same hunk", Refusal::BadAnchor),
    ("hunk can't be blank", Refusal::BadAnchor),
    ("one pending review", Refusal::PendingReview),
    ("your own pull", Refusal::OwnPullRequest),
    ("not permitted to approve", Refusal::JobMayNotApprove),
];

/// Phrases that identify a rate limit. GitHub reports creating content too fast as a validation error.
const RATE_LIMIT_PHRASES: [&str; 2] = ["rate limit", "submitted too quickly"];

#[derive(Deserialize)]
struct ErrorBody {
    message: String,
    errors: Option<Vec<Detail>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Detail {
    Text(String),
    Explained { message: String },
    Coded { field: Option<String>, code: String },
}

pub(crate) fn classify(
    request: &Request,
    reply: &Reply,
    bearer: Option<&Secret>,
    now: Timestamp,
) -> ForgeError {
    let mut text = explanation(reply);
    if let Some(token) = bearer {
        text = text.replace(token.expose(), "[token]");
    }
    let lower = text.to_lowercase();
    if let Some(wait) = rate_limit(reply, &lower, now) {
        return ForgeError::RateLimited { wait };
    }
    let status = reply.status.as_u16();
    let quoted: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    let message = format!("{} answered {status} to {request}: {quoted}", reply.forge);
    match status {
        401 => ForgeError::Unauthorized(message),
        403 | 451 => ForgeError::Forbidden(message),
        404 | 410 => ForgeError::NotFound(message),
        408 | 500.. => request.unanswered(message),
        _ => {
            let known = REFUSALS.iter().find(|(phrase, _)| lower.contains(phrase));
            ForgeError::Refused { why: known.map_or(Refusal::Other, |(_, why)| *why), message }
        }
    }
}

/// The forge's explanation of an error. For a body that is not JSON, such as a proxy's HTML page, it is the status.
fn explanation(reply: &Reply) -> String {
    let Ok(ErrorBody { mut message, errors }) = serde_json::from_slice(&reply.body) else {
        return reply.status.canonical_reason().unwrap_or("no reason given").into();
    };
    for detail in errors.into_iter().flatten() {
        let _ = match detail {
            Detail::Text(text) | Detail::Explained { message: text } => write!(message, "; {text}"),
            Detail::Coded { field, code } => {
                write!(message, "; {} {code}", field.as_deref().unwrap_or("request"))
            }
        };
    }
    message
}

fn rate_limit(reply: &Reply, text: &str, now: Timestamp) -> Option<Duration> {
    let number = |name| reply.header(name)?.parse::<u64>().ok();
    let until_reset = || {
        let reset = number("x-ratelimit-reset")?;
        (number("x-ratelimit-remaining")? == 0)
            .then(|| reset.saturating_sub(now.as_second().unsigned_abs()))
    };
    let stated = number("retry-after").or_else(until_reset);
    let has_limit_phrase = RATE_LIMIT_PHRASES.iter().any(|phrase| text.contains(phrase));
    let is_limited = match reply.status.as_u16() {
        429 => true,
        403 => has_limit_phrase || stated.is_some(),
        422 => has_limit_phrase,
        _ => false,
    };
    let seconds = stated.unwrap_or(DEFAULT_WAIT_SECS).clamp(1, LONGEST_WAIT_SECS);
    is_limited.then_some(Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderName;

    use super::*;

    fn answer(status: u16, headers: &[(&'static str, &str)], body: &str) -> ForgeError {
        let reply = Reply {
            forge: "GitHub",
            status: status.try_into().unwrap(),
            headers: headers
                .iter()
                .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()))
                .collect(),
            body: body.into(),
        };
        let request = Request::get("https://api.example/user".parse().unwrap());
        classify(
            &request,
            &reply,
            Some(&Secret::new("hunter2")),
            Timestamp::from_second(1000).unwrap(),
        )
    }

    #[test]
    fn each_way_of_stating_a_limit_gives_its_wait() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1300")];
        let past = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")];
        let too_quick =
            r#"{"message": "Validation Failed", "errors": ["was submitted too quickly"]}"#;
        for (error, seconds) in [
            (answer(403, &[("retry-after", "7"), spent[0], spent[1]], ""), 7),
            (answer(403, &spent, ""), 300),
            (answer(429, &past, ""), 1),
            (answer(429, &[], ""), 60),
            (answer(429, &[("retry-after", &u64::MAX.to_string())], ""), 3600),
            (answer(403, &[], r#"{"message": "You have exceeded a secondary rate limit"}"#), 60),
            (answer(422, &[], too_quick), 60),
        ] {
            assert_eq!(error, ForgeError::RateLimited { wait: Duration::from_secs(seconds) });
        }
    }

    #[test]
    fn a_403_with_quota_left_is_not_a_rate_limit() {
        let left = [("x-ratelimit-remaining", "12"), ("x-ratelimit-reset", "1300")];
        assert_eq!(
            answer(403, &left, r#"{"message": "Resource not accessible by integration"}"#),
            ForgeError::Forbidden(
                "GitHub answered 403 to GET /user: Resource not accessible by integration".into()
            )
        );
    }

    #[test]
    fn details_are_read_as_strings_or_as_objects() {
        for (errors, expected) in [
            (r#""Line could not be resolved""#, Refusal::BadAnchor),
            (
                r#"{"code": "custom", "message": "line must be part of the diff"}"#,
                Refusal::BadAnchor,
            ),
            (r#""Pull request review thread diff hunk can't be blank""#, Refusal::BadAnchor),
            (r#"{"field": "body", "code": "missing_field"}"#, Refusal::Other),
        ] {
            let body = format!(r#"{{"message": "Validation Failed", "errors": [{errors}]}}"#);
            let ForgeError::Refused { why, message } = answer(422, &[], &body) else { panic!() };
            assert_eq!(why, expected, "{message}");
            assert!(message.contains("Validation Failed; "), "{message}");
        }
    }

    #[test]
    fn neither_a_page_of_html_nor_the_token_is_quoted() {
        assert_eq!(
            answer(502, &[], "<html>").to_string(),
            "GitHub answered 502 to GET /user: Bad Gateway"
        );
        assert_eq!(
            answer(401, &[], r#"{"message": "hunter2 is unknown"}"#).to_string(),
            "GitHub answered 401 to GET /user: [token] is unknown"
        );
    }
}
