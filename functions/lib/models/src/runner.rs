//! Runs a call in any protocol: waits for a slot, retries, and removes our API key from what comes back.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use nitless_core::model::{ErrorKind, ModelError, Spend};
use nitless_core::text::shorten;
use nitless_settings::{Cap, Secret};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::ModelSettings;
use crate::failure::{Failure, Retry};
use crate::headers::Headers;

/// The longest wait between two tries of a model call. If the server asks for a longer one, the call fails.
const MAX_WAIT: Duration = Duration::from_mins(2);
/// With [`Waiting::ByCaller`], the longest sleep between two tries of a model call. A longer wait is left to the
/// caller, which can come back later, because Lambda bills the time.
const MAX_BILLED_WAIT: Duration = Duration::from_secs(20);
/// With [`Waiting::ByCaller`], a model call is not retried once it has taken this long. On Lambda, the function's time
/// could run out during a retry.
const MAX_BILLED_RETRY_TIME: Duration = Duration::from_mins(1);
/// The most characters of a failed model call's error message that are kept.
const MAX_MESSAGE_CHARS: usize = 600;
/// The shortest API key that is redacted wherever it occurs. A shorter one is a placeholder such as `ollama`, and may
/// occur in the code under review.
const MIN_SECRET_BYTES: usize = 8;
const REDACTED_KEY: &str = "<REDACTED:api-key>";
const REDACTED_HEADER: &str = "<REDACTED:header>";

/// Whether a model call sleeps through a long wait before its next try, or returns so that its caller retries later.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    /// The model call sleeps until its next try, and does not return to its caller before that.
    InCall,
    /// The model call returns an error, and its caller retries later. A rate limit returns at once as
    /// [`ErrorKind::RateLimited`], and an outage once the next try is over 20 seconds away or the call has taken a
    /// minute.
    ByCaller,
}

/// Runs model calls with retries and a cap on how many run at once. Its clones share that cap.
#[derive(Clone)]
pub(crate) struct CallRunner {
    slots: Arc<Semaphore>,
    backoff: ExponentialBuilder,
    waiting: Waiting,
    key: Option<Secret>,
    headers: Option<Headers>,
}

impl CallRunner {
    pub(crate) fn new(settings: &ModelSettings, waiting: Waiting) -> Self {
        let first_wait = Duration::from_millis(settings.retry_delay_ms.into());
        // Jitter can double a wait.
        let longest_step = MAX_WAIT / 2;
        Self {
            slots: slots(settings.concurrency(None)),
            backoff: ExponentialBuilder::new()
                .with_min_delay(first_wait.min(longest_step))
                .with_max_delay(longest_step)
                .with_max_times(settings.attempts.saturating_sub(1))
                .with_jitter(),
            waiting,
            key: None,
            headers: settings.headers.clone(),
        }
    }

    /// A copy of this runner that runs at most `cap` model calls at once, counted apart from this runner's calls.
    pub(crate) fn with_own_cap(&self, cap: Cap) -> Self {
        Self { slots: slots(cap), ..self.clone() }
    }

    /// A copy of this runner that redacts the API key `key` instead of the runner's own. Both share one cap on
    /// concurrent model calls.
    pub(crate) fn with_key(&self, key: Option<Secret>) -> Self {
        Self { key, ..self.clone() }
    }

    /// Runs `attempt`, one try of a model call, until it succeeds or may not be retried. Also returns the tokens used
    /// by all tries. While it waits for its next try, the call does not count against the cap on concurrent calls.
    pub(crate) async fn run<T, F>(&self, attempt: impl Fn() -> F) -> (Result<T, ModelError>, Spend)
    where
        F: Future<Output = (Result<T, Failure>, Spend)>,
    {
        let mut waits = self.backoff.build();
        let mut total = Spend::default();
        let started = Instant::now();
        let by_caller = self.waiting == Waiting::ByCaller;
        loop {
            let slot = self.slots.acquire().await.expect("the semaphore is never closed");
            let (result, spend) = attempt().await;
            drop(slot);
            total += Spend { calls: 1, ..spend };

            let failure = match result {
                Ok(answer) => return (Ok(answer), total),
                Err(failure) => failure,
            };
            let mut error = self.to_model_error(&failure);
            let wait = match failure.retry {
                Retry::Never => None,
                Retry::Immediately => {
                    tracing::debug!("{error}; trying again with a changed request");
                    continue;
                }
                Retry::After(asked) if by_caller && failure.is_rate_limit => {
                    error.kind = ErrorKind::RateLimited(asked);
                    None
                }
                Retry::After(asked) if asked > MAX_WAIT => {
                    error.message =
                        format!("{error} (the server asks to wait {}s)", asked.as_secs());
                    None
                }
                Retry::After(asked) => waits.next().map(|wait| wait.max(asked)),
            };
            let Some(wait) = wait else { return (Err(error), total) };
            if by_caller && (wait > MAX_BILLED_WAIT || started.elapsed() > MAX_BILLED_RETRY_TIME) {
                return (Err(error), total);
            }
            tracing::warn!("{error}; trying again in {:.1}s", wait.as_secs_f32());
            tokio::time::sleep(wait).await;
        }
    }

    /// Turns a failure into an error that is safe to show: one line of bounded length, without our API key.
    pub(crate) fn to_model_error(&self, failure: &Failure) -> ModelError {
        // The key is redacted first, because a key that is cut in two would not be found.
        let words: Vec<_> = failure
            .message
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .take(MAX_MESSAGE_CHARS)
            .map(|word| self.redact_headers(self.redact_key_in_word(word)))
            .collect();
        ModelError { kind: failure.kind, message: shorten(&words.join(" "), MAX_MESSAGE_CHARS) }
    }

    /// Redacts our API key in text that a server sent, unless the key is shorter than [`MIN_SECRET_BYTES`].
    pub(crate) fn redact_key(&self, text: &str) -> String {
        match self.key.as_ref().map(Secret::expose) {
            Some(key) if key.len() >= MIN_SECRET_BYTES => text.replace(key, REDACTED_KEY),
            _ => text.to_owned(),
        }
    }

    /// Redacts the values of `AI_HEADERS` in one word of a model server's error. Each word of a value is redacted
    /// separately, unless it is shorter than [`MIN_SECRET_BYTES`].
    fn redact_headers(&self, word: String) -> String {
        let parts = self.headers.iter().flat_map(Headers::values).flat_map(str::split_whitespace);
        let secrets = parts.filter(|part| part.len() >= MIN_SECRET_BYTES);
        secrets.fold(word, |word, secret| word.replace(secret, REDACTED_HEADER))
    }

    /// Redacts our API key in one word of an error. Even a short key is redacted if it is the whole word.
    fn redact_key_in_word(&self, word: &str) -> String {
        let is_edge = |c: char| c.is_ascii_punctuation();
        match self.key.as_ref().map(Secret::expose) {
            Some(key) if word.trim_matches(is_edge) == key => word.replace(key, REDACTED_KEY),
            _ => self.redact_key(word),
        }
    }
}

fn slots(cap: Cap) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(cap.or_max().min(Semaphore::MAX_PERMITS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_from_the_base_delay_up_to_a_bound() {
        let settings = ModelSettings { retry_delay_ms: 10_000, attempts: 7, ..Default::default() };
        let waits: Vec<_> = CallRunner::new(&settings, Waiting::InCall).backoff.build().collect();
        assert_eq!(waits.len(), 6);
        for (wait, least) in waits.iter().zip([10, 20, 40, 60, 60, 60]) {
            assert!((least..=2 * least).contains(&wait.as_secs()), "{waits:?}");
        }
    }

    fn runner_with_key(key: &str) -> CallRunner {
        CallRunner::new(&ModelSettings::default(), Waiting::InCall).with_key(Some(Secret::new(key)))
    }

    #[test]
    fn a_shortened_error_holds_no_part_of_the_key() {
        let runner = runner_with_key("zzzzzzzzzzzz");
        for padding in MAX_MESSAGE_CHARS - 20..MAX_MESSAGE_CHARS {
            let text = format!("a\n\u{1b}b{}zzzzzzzzzzzz{}", "é".repeat(padding), "!".repeat(99));
            let message = runner.to_model_error(&Failure::rejected(text)).message;
            assert!(message.starts_with("a bé") && !message.contains('z'), "{message}");
            assert_eq!(message.chars().count(), MAX_MESSAGE_CHARS + 1);
        }
    }

    #[test]
    fn a_placeholder_key_is_redacted_in_errors_but_not_in_answers() {
        let runner = runner_with_key("test");
        let error = runner.to_model_error(&Failure::rejected("the latest key, 'test', is wrong"));
        assert_eq!(error.message, "the latest key, '<REDACTED:api-key>', is wrong");
        assert_eq!(runner.redact_key("fn test()"), "fn test()");
    }
}
