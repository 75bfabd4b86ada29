//! Reads the `details` of Gemini's errors, which have what other providers put in headers and codes.

use std::time::Duration;

use nitless_core::model::ErrorKind;
use serde_json::Value;

use super::{Failure, Retry};

/// Adds what an error's `QuotaFailure` and `RetryInfo` say to its failure.
pub(super) fn with_details(failure: Failure, error: &Value) -> Failure {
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

/// Reads a duration of Protocol Buffers, such as `45.8s`.
fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.strip_suffix('s')?.parse().ok()?).ok()
}
