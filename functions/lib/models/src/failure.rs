//! Classifies the failure of one request, and decides whether to retry it.

mod reported;

use std::time::Duration;

use nitless_core::model::ErrorKind;
use reqwest::StatusCode;

pub(crate) use self::reported::{error_message, from_error_body, from_reply, parse};

/// Phrases that show a prompt to be too long. Providers share no code for this error, or for a spend limit.
const OVERFLOW_PHRASES: &[&str] = &[
    "context_length_exceeded",
    "exceed context limit",
    "exceed_context_size",
    "exceeds the available context size",
    "exceeds the context window",
    "exceeds the maximum number of tokens",
    "input is too long",
    "maximum context length",
    "maximum model length",
    "prompt is too long",
    "request too large",
];
const SPEND_LIMIT_PHRASES: &[&str] = &[
    "billing_hard_limit_reached",
    "budget_exceeded",
    "credit balance is too low",
    "credit_balance_exhausted",
    "insufficient_quota",
    "servicequotaexceeded",
    "spend_limit",
    "usage limits",
];

/// Advice for errors about the account at the provider, where its own message gives no fix that works for Nitless. Each
/// pair is a phrase in a lower-case error, and the advice for that error.
const ADVICE: [(&str, &str); 2] = [
    // The first call to a third party's model on Bedrock subscribes the whole account to it.
    (
        "aws-marketplace:",
        "the AWS account has no Marketplace subscription to this model, and these credentials may \
         not start one: as a user who has aws-marketplace:Subscribe, call the model once in \
         Bedrock's playground, and try again after 5 minutes",
    ),
    (
        "anthropic-workspace-id",
        "this Anthropic key needs the id of a workspace: set AI_HEADERS to \
         {api.anthropic.com: {anthropic-workspace-id: ID}}, or use a key of one workspace",
    ),
];

/// Why one request to a model's server failed. Its message may still hold our API key.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) retry: Retry,
    /// Whether the server asks all of its callers to slow down.
    pub(crate) is_rate_limit: bool,
    /// Whether the request failed because of the operator's account at the provider, such as its content filter, so
    /// that changing the request cannot help. It is `false` for a spend limit or a wrong API key.
    pub(crate) is_account_error: bool,
    pub(crate) billed: Billed,
}

/// What a failed request may be billed for, even though its server reports no usage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Billed {
    /// The failed request is not billed, unless the model had begun to answer.
    Nothing,
    /// The failed request is billed for its prompt, and for as much of the answer as arrived.
    Prompt,
    /// The failed request is billed for its prompt and its whole limit of output tokens, since the model may have been
    /// thinking all the time.
    OutputLimit,
}

/// When to send a failed request to a model's server again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retry {
    Never,
    /// Retry after the usual back-off, and no sooner than this wait, which the server asked for.
    After(Duration),
    /// Retry at once, because the request has been changed to suit the server.
    Immediately,
}

impl Failure {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        let retry = match kind {
            ErrorKind::Transient => Retry::After(Duration::ZERO),
            _ => Retry::Never,
        };
        Self {
            kind,
            message,
            retry,
            is_rate_limit: false,
            is_account_error: false,
            billed: Billed::Nothing,
        }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Transient, message.into())
    }

    pub(crate) fn unfinished() -> Self {
        Self::interrupted("the model's reply ended before it was done")
    }

    /// The failure of a request that the server accepted, and whose reply did not arrive in full.
    pub(crate) fn interrupted(message: impl Into<String>) -> Self {
        Self { billed: Billed::Prompt, ..Self::transient(message) }
    }

    pub(crate) fn rejected(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Rejected, message.into())
    }

    pub(crate) fn account_error(message: impl Into<String>) -> Self {
        Self { is_account_error: true, ..Self::rejected(message) }
    }

    /// Classifies an error that the server reported. `text` includes any codes that it gave. An error inside a stream
    /// may have no status.
    pub(crate) fn reported(status: Option<StatusCode>, text: &str) -> Self {
        let lower = text.to_lowercase();
        let kind = match status.map(|status| status.as_u16()) {
            Some(402) => ErrorKind::SpendLimit,
            Some(413) => ErrorKind::ContextOverflow,
            _ if mentions(&lower, SPEND_LIMIT_PHRASES) => ErrorKind::SpendLimit,
            _ if mentions(&lower, OVERFLOW_PHRASES) => ErrorKind::ContextOverflow,
            None if mentions(&lower, &["invalid_request", "invalid_prompt", "_policy"]) => {
                ErrorKind::Rejected
            }
            None | Some(408 | 409 | 424 | 425 | 429 | 500 | 502..) => ErrorKind::Transient,
            Some(_) => ErrorKind::Rejected,
        };
        let what = status.map_or("an error".to_owned(), |status| status.as_u16().to_string());
        let text = match text.trim() {
            "" => status.and_then(|status| status.canonical_reason()).unwrap_or("no reason given"),
            text => text,
        };
        let is_rate_limit = status.map_or(lower.contains("rate_limit"), |status| status == 429);
        let message = format!("the model's server answered {what}: {text}");
        match ADVICE.iter().find(|(phrase, _)| lower.contains(phrase)) {
            // The advice goes first, because the end of a long message is cut off.
            Some((_, advice)) => Self::account_error(format!("{advice}; {message}")),
            None => Self { is_rate_limit, ..Self::new(kind, message) },
        }
    }
}

/// Whether `text` holds any of the phrases. Case matters.
pub(crate) fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use ErrorKind::{ContextOverflow, Rejected, SpendLimit, Transient};

    use super::*;

    #[test]
    fn errors_are_classified_by_status_and_message() {
        for (status, text, kind) in [
            (429, "Slow down (rate_limit_exceeded)", Transient),
            (529, "Overloaded", Transient),
            (408, "", Transient),
            (0, "upstream went away", Transient),
            (429, "Check your plan (insufficient_quota)", SpendLimit),
            (429, "(project_spend_limit_exceeded)", SpendLimit),
            (402, "Insufficient Balance", SpendLimit),
            (400, "This model's Maximum Context Length is 8192", ContextOverflow),
            (500, "the request exceeds the available context size", ContextOverflow),
            (429, "Request too large for this model on tokens per min", ContextOverflow),
            (413, "", ContextOverflow),
            (401, "Bad key", Rejected),
            (404, "No such model", Rejected),
            (501, "Not here", Rejected),
            (0, "No (invalid_request_error)", Rejected),
        ] {
            let failure = Failure::reported(StatusCode::from_u16(status).ok(), text);
            assert_eq!(failure.kind, kind, "{status} {text}");
            assert_eq!(failure.retry == Retry::Never, kind != Transient, "{status} {text}");
        }
    }
}
