//! Reads the error that a server reports, in any provider's format.

use std::time::Duration;

use nitless_core::model::ErrorKind;
use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Failure, Retry};
use crate::transport::Reply;

/// Parses the JSON of a model server's reply or event. JSON that ends early is worth a retry, and other invalid JSON is
/// not. An error in Gemini's list form becomes the failure that it reports.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(|error| {
        if error.is_eof() {
            return Failure::unfinished();
        }
        // Gemini puts its errors in a list.
        if let Ok(list) = serde_json::from_slice::<Value>(json)
            && list[0]["error"].is_object()
        {
            return from_error_body(&list);
        }
        let body = String::from_utf8_lossy(json);
        Failure::rejected(format!(
            "the reply is not in the expected protocol ({error}); check AI_BASE_URL: {body}"
        ))
    })
}

/// The failure for a reply that has an error status.
pub(crate) async fn from_reply(reply: Reply) -> Failure {
    let status = reply.status();
    let wait = reply.retry_after();
    let is_final = reply.header("x-should-retry") == Some("false");
    // AWS names the kind of an error in a header, before a colon.
    let kind = reply.header("x-amzn-errortype").and_then(|it| it.split(':').next());
    let kind = kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
    let body = reply.body().await.unwrap_or_default();
    let error: Option<Value> = serde_json::from_slice(&body).ok();
    let message =
        error.as_ref().map_or_else(|| String::from_utf8_lossy(&body).into_owned(), error_message);
    let failure = Failure::reported(Some(status), &(message + &kind));
    let mut failure = with_gemini_details(failure, inner_error(&error.unwrap_or_default()));
    if is_final {
        failure.retry = Retry::Never;
    } else if let (Retry::After(_), Some(wait)) = (failure.retry, wait) {
        failure.retry = Retry::After(wait);
    }
    failure
}

/// The failure for an error inside a reply with status 200. The error's `code` may be the real status.
pub(crate) fn from_error_body(error: &Value) -> Failure {
    let error = inner_error(error);
    let code = error["code"].as_u64().and_then(|code| code.try_into().ok());
    let status = code.filter(|code| (400..600).contains(code)).map(StatusCode::from_u16);
    let failure = Failure::reported(status.and_then(Result::ok), &error_message(error));
    with_gemini_details(failure, error)
}

/// Adds to a failure the `QuotaFailure` and `RetryInfo` in the `details` of Gemini's error. They have what other
/// providers put in headers and codes.
fn with_gemini_details(failure: Failure, error: &Value) -> Failure {
    let details = || error["details"].as_array().into_iter().flatten();
    let violations = details().filter_map(|detail| detail["violations"].as_array()).flatten();
    let mut quotas = violations.filter_map(|violation| violation["quotaId"].as_str());
    // An error about a daily quota also gives a delay of some seconds, though the quota is used up for hours.
    if let Some(quota) = quotas.find(|quota| quota.contains("PerDay")) {
        let message = format!("the model's daily quota is used up ({quota}); {}", failure.message);
        return Failure::new(ErrorKind::SpendLimit, message);
    }
    match (failure.retry, details().find_map(|detail| seconds(detail["retryDelay"].as_str()?))) {
        (Retry::After(_), Some(delay)) => Failure { retry: Retry::After(delay), ..failure },
        _ => failure,
    }
}

/// Parses a duration in Gemini's error, written as in Protocol Buffers, such as `45.8s`.
fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.strip_suffix('s')?.parse().ok()?).ok()
}

/// Unwraps a model server's JSON error from `{"error": {…}}`, and from the array that Gemini puts around it.
fn inner_error(error: &Value) -> &Value {
    let error = error.get(0).unwrap_or(error);
    error.get("error").filter(|inner| inner.is_object()).unwrap_or(error)
}

/// The message in a model server's JSON error, followed by any further details, such as error codes, in brackets. The
/// whole JSON if it has no message.
pub(crate) fn error_message(error: &Value) -> String {
    let error = inner_error(error);
    let Some(message) =
        [error, &error["message"], &error["Message"], &error["error"], &error["detail"]]
            .into_iter()
            .find_map(Value::as_str)
    else {
        return error.to_string();
    };
    // OpenRouter's own message says only that the provider behind it failed.
    let mut details: Vec<_> = ["/param", "/code", "/type", "/metadata/raw", "/details/error_code"]
        .into_iter()
        .filter_map(|pointer| error.pointer(pointer)?.as_str())
        .filter(|detail| !message.contains(detail))
        .collect();
    details.dedup();
    if details.is_empty() {
        message.to_owned()
    } else {
        format!("{message} ({})", details.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_in_a_list_is_recognised_despite_status_200() {
        let body = json!([{"error": {"code": 503, "message": "Overloaded"}}]).to_string();
        let failure =
            parse::<std::collections::HashMap<String, Value>>(body.as_bytes()).err().unwrap();
        assert!(failure.retry != Retry::Never && failure.message.contains("Overloaded"));
    }

    #[test]
    fn the_message_is_found_in_each_shape_of_error() {
        for (error, expected) in [
            (json!({"error": {"message": "No.", "type": "t", "code": "t"}}), "No. (t)"),
            (json!([{"error": {"code": 400, "message": "No."}}]), "No."),
            (json!({"error": "No."}), "No."),
            (json!({"detail": "No."}), "No."),
            (json!({"object": "error", "message": "No.", "param": "p"}), "No. (p)"),
            (
                json!({"error": {"message": "Upstream", "metadata": {"raw": "No."}}}),
                "Upstream (No.)",
            ),
            (json!({"detail": [{"loc": ["store"]}]}), r#"{"detail":[{"loc":["store"]}]}"#),
        ] {
            assert_eq!(error_message(&error), expected);
        }
    }
}
