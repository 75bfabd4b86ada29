//! Reads what a server says of its own failure, in any provider's shape.

use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Failure, Retry, google};
use crate::transport::Reply;

/// Parses a body or an event. One that stops short may come whole next time; any other will not.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(|error| {
        if error.is_eof() {
            return Failure::unfinished();
        }
        // Gemini puts its errors in a list.
        if let Ok(list) = serde_json::from_slice::<Value>(json)
            && list[0]["error"].is_object()
        {
            return in_body(&list);
        }
        let body = String::from_utf8_lossy(json);
        Failure::rejected(format!(
            "the reply is not in the protocol that was asked in ({error}); check AI_BASE_URL: {body}"
        ))
    })
}

/// What a reply with an error's status means.
pub(crate) async fn failure(reply: Reply) -> Failure {
    let (status, wait) = (reply.status(), reply.retry_after());
    let is_final = reply.header("x-should-retry") == Some("false");
    // AWS names the kind of an error in a header, before a colon.
    let kind = reply.header("x-amzn-errortype").and_then(|it| it.split(':').next());
    let kind = kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
    let body = reply.body().await.unwrap_or_default();
    let error: Option<Value> = serde_json::from_slice(&body).ok();
    let words = error.as_ref().map_or_else(|| String::from_utf8_lossy(&body).into_owned(), words);
    let failure = Failure::reported(Some(status), &(words + &kind));
    let mut failure = google::with_details(failure, unwrapped(&error.unwrap_or_default()));
    if is_final {
        failure.retry = Retry::Never;
    } else if let (Retry::After(_), Some(wait)) = (failure.retry, wait) {
        failure.retry = Retry::After(wait);
    }
    failure
}

/// What an error inside a reply of status 200 means. Its `code` may be the real status.
pub(crate) fn in_body(error: &Value) -> Failure {
    let error = unwrapped(error);
    let code = error["code"].as_u64().and_then(|code| code.try_into().ok());
    let status = code.filter(|code| (400..600).contains(code)).map(StatusCode::from_u16);
    google::with_details(Failure::reported(status.and_then(Result::ok), &words(error)), error)
}

/// An error without the object around it, and without the array that Gemini puts around that.
fn unwrapped(error: &Value) -> &Value {
    let error = error.get(0).unwrap_or(error);
    error.get("error").filter(|inner| inner.is_object()).unwrap_or(error)
}

/// An error's message, followed by its codes.
pub(crate) fn words(error: &Value) -> String {
    let error = unwrapped(error);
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
    fn an_error_in_a_list_inside_a_200_is_an_error_like_any_other() {
        let body = json!([{"error": {"code": 503, "message": "Overloaded"}}]).to_string();
        let failure =
            parse::<std::collections::HashMap<String, Value>>(body.as_bytes()).err().unwrap();
        assert!(failure.retry != Retry::Never && failure.message.contains("Overloaded"));
    }

    #[test]
    fn each_shape_of_error_gives_up_its_words() {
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
            assert_eq!(words(&error), expected);
        }
    }
}
