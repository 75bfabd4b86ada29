//! Makes several models act as one. Each stage has its own model, and the fallback answers if that is down or refuses.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use nitless_core::Model;
use nitless_core::model::{
    Choice, Completion, ErrorKind, Finish, LaneLimits, ModelError, Price, Profile, Request, Spend,
    Stage,
};
use tokio::time::{Instant, timeout_at};

use crate::client::Client;

/// How long a model's calls go to the fallback model first after an outage, a rate limit or a spend limit. This saves
/// each call from waiting for the same failure.
const COOLDOWN: Duration = Duration::from_mins(1);
/// The most words that an error quotes from a model's refusal to answer.
const MAX_REFUSAL_WORDS: usize = 40;

/// One `T`, such as a client or its limits, for each configured model, by its role: reviewer, verifier and so on.
#[derive(Debug, Clone)]
pub(crate) struct Roles<T> {
    pub(crate) reviewer: T,
    pub(crate) concise: Option<T>,
    pub(crate) verifier: Option<T>,
    pub(crate) fallback: Option<T>,
    pub(crate) specialists: Vec<T>,
}

impl<T> Roles<T> {
    pub(crate) fn all(&self) -> impl Iterator<Item = &T> {
        self.with_role_names().map(|(_, value)| value)
    }

    pub(crate) fn all_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let Self { reviewer, concise, verifier, fallback, specialists } = self;
        [reviewer].into_iter().chain(concise).chain(verifier).chain(fallback).chain(specialists)
    }

    /// The `T` of each configured model, with the name that users see for the model's role, such as `Verifier`.
    pub(crate) fn with_role_names(&self) -> impl Iterator<Item = (&'static str, &T)> {
        let roles = [
            ("Reviewer", Some(&self.reviewer)),
            ("Concise model", self.concise.as_ref()),
            ("Verifier", self.verifier.as_ref()),
            ("Fallback", self.fallback.as_ref()),
        ];
        roles
            .into_iter()
            .filter_map(|(role, value)| Some((role, value?)))
            .chain(self.specialists.iter().map(|value| ("Specialist", value)))
    }

    pub(crate) fn try_map<'a, U, E>(
        &'a self,
        mut map: impl FnMut(&'a T) -> Result<U, E>,
    ) -> Result<Roles<U>, E> {
        Ok(Roles {
            reviewer: map(&self.reviewer)?,
            concise: self.concise.as_ref().map(&mut map).transpose()?,
            verifier: self.verifier.as_ref().map(&mut map).transpose()?,
            fallback: self.fallback.as_ref().map(&mut map).transpose()?,
            specialists: self.specialists.iter().map(&mut map).collect::<Result<_, _>>()?,
        })
    }

    /// The `T` of the model that answers in one stage of a review, such as verifying.
    fn for_stage(&self, stage: Stage) -> &T {
        let primary = match stage {
            Stage::Review | Stage::Task(_) | Stage::Probe => None,
            Stage::Verify => self.verifier.as_ref().or(self.concise.as_ref()),
            Stage::Summary | Stage::Overview | Stage::Reply | Stage::Judge => self.concise.as_ref(),
        };
        primary.unwrap_or(&self.reviewer)
    }
}

impl Roles<&Profile> {
    /// Combines the models' limits and prices for planning, so that a prompt fits every model that may get it.
    pub(crate) fn combined(&self) -> Profile {
        let main = [&self.reviewer].into_iter().chain(&self.fallback).chain(&self.specialists);
        let concise = [self.for_stage(Stage::Verify), self.for_stage(Stage::Summary)]
            .into_iter()
            .chain(&self.fallback);
        let tighter = |a: LaneLimits, b: LaneLimits| LaneLimits {
            prompt_tokens: a.prompt_tokens.min(b.prompt_tokens),
            answer_tokens: a.answer_tokens.max(b.answer_tokens),
            retry_answer_tokens: a.retry_answer_tokens.max(b.retry_answer_tokens),
        };
        let higher_price = |a: Option<Price>, b: Option<Price>| {
            a.zip(b).map(|(a, b)| Price {
                input: a.input.max(b.input),
                cached_input: a.cached_input.max(b.cached_input),
                output: a.output.max(b.output),
            })
        };
        // The fallback is left out of the fingerprint, so that adding one does not make the journal's answers useless.
        let stages = [Stage::Review, Stage::Verify, Stage::Summary];
        Profile {
            fingerprint: stages.map(|stage| self.for_stage(stage).fingerprint.as_str()).join("\n"),
            main: main.map(|it| it.main).reduce(tighter).expect("there is a reviewer"),
            concise: concise.map(|it| it.concise).reduce(tighter).expect("each stage has a model"),
            max_price: self.all().map(|model| model.max_price).reduce(higher_price).flatten(),
            choices: self
                .specialists
                .iter()
                .map(|it| Choice { name: it.name.clone(), fingerprint: it.fingerprint.clone() })
                .collect(),
            ..self.reviewer.clone()
        }
    }
}

/// A [`Model`] that passes each call to the model for its stage of the review, or to the fallback model.
pub(crate) struct ModelRouter {
    models: Roles<RoutedModel>,
    profile: Profile,
}

/// One model's client, and the time until which the fallback model is tried before it.
pub(crate) struct RoutedModel {
    client: Client,
    cooldown_ends_at: Mutex<Option<Instant>>,
}

impl RoutedModel {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, cooldown_ends_at: Mutex::default() }
    }

    fn set_cooldown(&self, time: Option<Instant>) {
        *self.cooldown_ends_at.lock().unwrap_or_else(PoisonError::into_inner) = time;
    }

    fn is_cooling_down(&self) -> bool {
        let until = self.cooldown_ends_at.lock().unwrap_or_else(PoisonError::into_inner);
        until.is_some_and(|until| Instant::now() < until)
    }
}

impl ModelRouter {
    pub(crate) fn new(models: Roles<RoutedModel>) -> Self {
        let Ok(profiles) =
            models.try_map(|it| Ok::<_, std::convert::Infallible>(it.client.profile()));
        let profile = profiles.combined();
        Self { models, profile }
    }

    /// Sends a request to its specialist's or its stage's model, then to the fallback if that is down or refuses. The
    /// fallback goes first after a recent outage, or if it made the last tool calls. The [`Spend`] covers both.
    async fn route(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        let chosen = request.call_options.choice.as_ref().map(|choice| &choice.name);
        let is_chosen = |it: &&RoutedModel| Some(&it.client.profile().name) == chosen;
        let specialist = self.models.specialists.iter().find(is_chosen);
        let primary = specialist.unwrap_or(self.models.for_stage(request.stage));
        let Some(fallback) = &self.models.fallback else {
            return primary.client.complete(request).await;
        };
        // A model that gets another model's turns gets no tools, so the fallback finishes a tool loop that it began.
        let is_fallback_first =
            primary.is_cooling_down() || fallback.client.wrote_last_turn(request);
        let mut total = Spend::default();
        let mut failures = Vec::new();
        for is_primary in [!is_fallback_first, is_fallback_first] {
            let model = if is_primary { primary } else { fallback };
            let (answer, spend) = model.client.complete(request).await;
            total += spend;
            let has_failed = match &answer {
                Ok(completion) => completion.finish == Finish::Refused,
                Err(error) if is_primary => is_outage(error),
                Err(error) => error.kind != ErrorKind::ContextOverflow,
            };
            if is_primary {
                // Only an outage starts a cooldown. A refusal is about one question, and says nothing of the next.
                match &answer {
                    Err(error) if has_failed => {
                        primary.set_cooldown(Some(Instant::now() + COOLDOWN));
                        tracing::warn!(
                            "{} failed, so the fallback model is used: {error}",
                            primary.client.profile().name
                        );
                    }
                    _ => primary.set_cooldown(None),
                }
            }
            if !has_failed {
                return (answer, total);
            }
            failures.push(answer);
        }
        if is_fallback_first {
            failures.reverse();
        }
        let failures: [_; 2] = failures.try_into().expect("neither has answered");
        let answer = match failures {
            [Ok(primary), Ok(fallback)] => {
                let text = format!("{}; the fallback refused too: {}", primary.text, fallback.text);
                Ok(Completion { text, ..primary })
            }
            [primary, fallback] => Err(combine_errors(&as_error(primary), &as_error(fallback))),
        };
        (answer, total)
    }
}

/// Whether the error is a temporary failure, a rate limit or a spend limit, so the fallback model may answer.
fn is_outage(error: &ModelError) -> bool {
    matches!(error.kind, ErrorKind::Transient | ErrorKind::RateLimited(_) | ErrorKind::SpendLimit)
}

#[async_trait]
impl Model for ModelRouter {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        let Some(limit) = &request.call_options.time_limit else {
            return self.route(request).await;
        };
        let end = Instant::from_std(*limit.start.get_or_init(|| Instant::now().into_std()))
            + limit.length;
        let message = format!(
            "it did not finish in {} s; raise its `timeout`, or REVIEW_SPECIALIST_TIMEOUT",
            limit.length.as_secs()
        );
        let timed_out = Err(ModelError { kind: ErrorKind::OutOfTime, message });
        if end <= Instant::now() {
            return (timed_out, Spend::default());
        }
        // A call that is cancelled may be billed in full, and its server never reports the usage.
        timeout_at(end, self.route(request))
            .await
            .unwrap_or_else(|_| (timed_out, Spend { calls: 1, ..request.most(&self.profile) }))
    }
}

/// The error of a failed model call, or the model's refusal to answer turned into an error.
fn as_error(failure: Result<Completion, ModelError>) -> ModelError {
    match failure {
        Ok(refusal) => {
            // Only whole words are quoted, since the redactor would not know half of a secret.
            let words: Vec<_> = refusal.text.split_whitespace().take(MAX_REFUSAL_WORDS).collect();
            let message = format!("the model refused: {}", words.join(" "));
            ModelError { kind: ErrorKind::Rejected, message }
        }
        Err(error) => error,
    }
}

/// Combines the errors of a model and its fallback into one that can be retried if either can. It has the kind of
/// `primary`, or of `fallback` if that is an outage and `primary` is a rejection or a spend limit.
fn combine_errors(primary: &ModelError, fallback: &ModelError) -> ModelError {
    let is_permanent = matches!(primary.kind, ErrorKind::SpendLimit | ErrorKind::Rejected);
    let kind = if is_permanent && is_outage(fallback) { fallback.kind } else { primary.kind };
    ModelError { kind, message: format!("{primary}; the fallback model also failed: {fallback}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fallback_that_is_only_throttled_is_waited_for() {
        let error = |kind| ModelError { kind, message: String::new() };
        let (spent, throttled) = (ErrorKind::SpendLimit, ErrorKind::RateLimited(COOLDOWN));
        assert_eq!(combine_errors(&error(spent), &error(throttled)).kind, throttled);
        assert_eq!(combine_errors(&error(throttled), &error(ErrorKind::Rejected)).kind, throttled);
    }
}
