//! What every call goes through, whatever its protocol: a slot, retries, and the removal of our
//! key from whatever comes back.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use nitless_core::model::{ErrorKind, ModelError, Spend};
use nitless_settings::{Cap, Secret};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::ModelSettings;
use crate::failure::{Failure, Retry};
use crate::headers::Headers;

/// The longest wait between two tries. A server that asks for more has failed the call.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
/// The same for a caller that is billed while it waits, and can come back later.
const LONGEST_BILLED_WAIT: Duration = Duration::from_secs(20);
/// After this long, such a caller is told of the failure. Its time could run out in another try.
const LONGEST_BILLED_RETRYING: Duration = Duration::from_mins(1);
/// The most characters of an error that are passed on.
const LONGEST_MESSAGE: usize = 600;
/// A shorter key is a stand-in such as `ollama`, and may well occur in the code under review.
const SHORTEST_REAL_KEY: usize = 8;
const REDACTED_KEY: &str = "<REDACTED:api-key>";
const REDACTED_HEADER: &str = "<REDACTED:header>";

/// Who sits out long waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    /// The call does.
    InCall,
    /// The caller does: a rate limit comes back at once as [`ErrorKind::RateLimited`], and an outage
    /// as soon as the next try is more than a few seconds off.
    ByCaller,
}

/// The policy for calls. Its copies share their slots.
#[derive(Clone)]
pub(crate) struct Calls {
    slots: Arc<Semaphore>,
    backoff: ExponentialBuilder,
    waiting: Waiting,
    key: Option<Secret>,
    headers: Option<Headers>,
}

impl Calls {
    pub(crate) fn new(settings: &ModelSettings, waiting: Waiting) -> Self {
        let first_wait = Duration::from_millis(settings.retry_delay_ms.into());
        // Jitter can double a wait.
        let longest_step = LONGEST_WAIT / 2;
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

    /// The same policy with slots of its own.
    pub(crate) fn capped(&self, cap: Cap) -> Self {
        Self { slots: slots(cap), ..self.clone() }
    }

    /// The same for a server that has this key.
    pub(crate) fn hiding(&self, key: Option<Secret>) -> Self {
        Self { key, ..self.clone() }
    }

    /// Sends a request until it succeeds or may not be tried again, and adds up what that cost.
    /// A call that waits for its next try holds no slot.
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
            let mut error = self.report(&failure);
            let wait = match failure.retry {
                Retry::Never => None,
                Retry::Reworded => {
                    tracing::debug!("{error}; asking in other terms");
                    continue;
                }
                Retry::After(asked) if by_caller && failure.is_rate_limit => {
                    error.kind = ErrorKind::RateLimited(asked);
                    None
                }
                Retry::After(asked) if asked > LONGEST_WAIT => {
                    error.message = format!("{error} (it asks us to wait {}s)", asked.as_secs());
                    None
                }
                Retry::After(asked) => waits.next().map(|wait| wait.max(asked)),
            };
            let is_cheap = |wait: &Duration| {
                *wait <= LONGEST_BILLED_WAIT && started.elapsed() <= LONGEST_BILLED_RETRYING
            };
            let wait = wait.filter(|wait| !by_caller || is_cheap(wait));
            let Some(wait) = wait else { return (Err(error), total) };
            tracing::warn!("{error}; trying again in {:.1}s", wait.as_secs_f32());
            tokio::time::sleep(wait).await;
        }
    }

    /// Makes a failure fit to show: one line of bounded length, without our key.
    pub(crate) fn report(&self, failure: &Failure) -> ModelError {
        // The key goes first, since a cut could leave part of it unrecognisable.
        let words: Vec<_> = failure
            .message
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .take(LONGEST_MESSAGE)
            .map(|word| self.without_headers(self.without_key_as_word(word)))
            .collect();
        let mut message = words.join(" ");
        if let Some((end, _)) = message.char_indices().nth(LONGEST_MESSAGE) {
            message.replace_range(end.., "…");
        }
        ModelError { kind: failure.kind, message }
    }

    /// Takes our key out of what a server sent.
    pub(crate) fn without_key(&self, text: &str) -> String {
        match self.key.as_ref().map(Secret::expose) {
            Some(key) if key.len() >= SHORTEST_REAL_KEY => text.replace(key, REDACTED_KEY),
            _ => text.to_owned(),
        }
    }

    /// Takes the values of the operator's headers out of a word of an error.
    fn without_headers(&self, word: String) -> String {
        let parts = self.headers.iter().flat_map(Headers::values).flat_map(str::split_whitespace);
        let secrets = parts.filter(|part| part.len() >= SHORTEST_REAL_KEY);
        secrets.fold(word, |word, secret| word.replace(secret, REDACTED_HEADER))
    }

    /// In an error even a short key is hidden, where it stands alone.
    fn without_key_as_word(&self, word: &str) -> String {
        let is_edge = |c: char| c.is_ascii_punctuation();
        match self.key.as_ref().map(Secret::expose) {
            Some(key) if word.trim_matches(is_edge) == key => word.replace(key, REDACTED_KEY),
            _ => self.without_key(word),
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
        let waits: Vec<_> = Calls::new(&settings, Waiting::InCall).backoff.build().collect();
        assert_eq!(waits.len(), 6);
        for (wait, least) in waits.iter().zip([10, 20, 40, 60, 60, 60]) {
            assert!((least..=2 * least).contains(&wait.as_secs()), "{waits:?}");
        }
    }

    fn with_key(key: &str) -> Calls {
        Calls::new(&ModelSettings::default(), Waiting::InCall).hiding(Some(Secret::new(key)))
    }

    #[test]
    fn an_error_is_one_short_line_and_no_cut_leaves_part_of_the_key() {
        let calls = with_key("zzzzzzzzzzzz");
        for padding in LONGEST_MESSAGE - 20..LONGEST_MESSAGE {
            let words = format!("a\n\u{1b}b{}zzzzzzzzzzzz{}", "é".repeat(padding), "!".repeat(99));
            let message = calls.report(&Failure::rejected(words)).message;
            assert!(message.starts_with("a bé") && !message.contains('z'), "{message}");
            assert_eq!(message.chars().count(), LONGEST_MESSAGE + 1);
        }
    }

    #[test]
    fn a_stand_in_key_is_hidden_in_errors_but_does_not_mangle_answers() {
        let calls = with_key("test");
        let error = calls.report(&Failure::rejected("the latest key, 'test', is wrong"));
        assert_eq!(error.message, "the latest key, '<REDACTED:api-key>', is wrong");
        assert_eq!(calls.without_key("fn test()"), "fn test()");
    }
}
