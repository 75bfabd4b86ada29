//! Several models as one: each stage goes to its own, and to the fallback if that is down or refuses.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use nitless_core::Model;
use nitless_core::model::{
    Choice, Completion, ErrorKind, Finish, LaneLimits, ModelError, Price, Profile, Request, Spend,
    Stage,
};
use nitless_settings::Cap;
use tokio::time::{Instant, timeout_at};

use crate::client::Client;

/// How long a model that has failed is passed over, so that not every call waits for it to fail again.
const REST: Duration = Duration::from_mins(1);
/// The most words of a refusal that an error quotes.
const LONGEST_REFUSAL: usize = 40;

/// One of something for each model that the operator has named.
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
        self.named().map(|(_, one)| one)
    }

    pub(crate) fn all_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let Self { reviewer, concise, verifier, fallback, specialists } = self;
        [reviewer].into_iter().chain(concise).chain(verifier).chain(fallback).chain(specialists)
    }

    /// Each with the name that users know its role by.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&'static str, &T)> {
        let roles = [
            ("Reviewer", Some(&self.reviewer)),
            ("Concise model", self.concise.as_ref()),
            ("Verifier", self.verifier.as_ref()),
            ("Fallback", self.fallback.as_ref()),
        ];
        roles
            .into_iter()
            .filter_map(|(role, one)| Some((role, one?)))
            .chain(self.specialists.iter().map(|one| ("Specialist", one)))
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

    fn of(&self, stage: Stage) -> &T {
        let own = match stage {
            Stage::Review | Stage::Task(_) | Stage::Probe => None,
            Stage::Verify => self.verifier.as_ref().or(self.concise.as_ref()),
            Stage::Summary | Stage::Overview | Stage::Reply | Stage::Judge => self.concise.as_ref(),
        };
        own.unwrap_or(&self.reviewer)
    }
}

impl Roles<&Profile> {
    /// The profile to plan with: a prompt fits every model that may get it.
    pub(crate) fn joined(&self) -> Profile {
        let lane = |stages: &[Stage]| {
            let models = stages.iter().map(|stage| self.of(*stage)).chain(&self.fallback);
            let models =
                models.chain(self.specialists.iter().filter(|_| stages == [Stage::Review]));
            let lanes = models.map(|model| model.limits(stages[0]));
            let tighter = |a: LaneLimits, b: LaneLimits| LaneLimits {
                prompt_tokens: std::cmp::min_by_key(
                    a.prompt_tokens,
                    b.prompt_tokens,
                    |it: &Cap| it.or_max(),
                ),
                answer_tokens: a.answer_tokens.max(b.answer_tokens),
                retry_answer_tokens: a.retry_answer_tokens.max(b.retry_answer_tokens),
            };
            lanes.reduce(tighter).expect("a lane has a stage")
        };
        let dearer = |a: Option<Price>, b: Option<Price>| {
            a.zip(b).map(|(a, b)| Price {
                input: a.input.max(b.input),
                cached_input: a.cached_input.max(b.cached_input),
                output: a.output.max(b.output),
            })
        };
        // The fallback is left out, so that naming one does not have every question put again.
        let asked = [Stage::Review, Stage::Verify, Stage::Summary];
        Profile {
            fingerprint: asked.map(|stage| self.of(stage).fingerprint.as_str()).join("\n"),
            main: lane(&[Stage::Review]),
            concise: lane(&[Stage::Verify, Stage::Summary]),
            dearest: self.all().map(|model| model.dearest).reduce(dearer).flatten(),
            choices: self
                .specialists
                .iter()
                .map(|it| Choice { name: it.name.clone(), fingerprint: it.fingerprint.clone() })
                .collect(),
            ..self.reviewer.clone()
        }
    }
}

pub(crate) struct Team {
    members: Roles<Member>,
    profile: Profile,
}

pub(crate) struct Member {
    model: Client,
    rests_until: Mutex<Option<Instant>>,
}

impl Member {
    pub(crate) fn new(model: Client) -> Self {
        Self { model, rests_until: Mutex::default() }
    }

    fn rest_until(&self, time: Option<Instant>) {
        *self.rests_until.lock().unwrap_or_else(PoisonError::into_inner) = time;
    }

    fn is_resting(&self) -> bool {
        let until = self.rests_until.lock().unwrap_or_else(PoisonError::into_inner);
        until.is_some_and(|until| Instant::now() < until)
    }
}

impl Team {
    pub(crate) fn new(members: Roles<Member>) -> Self {
        let Ok(profiles) =
            members.try_map(|it| Ok::<_, std::convert::Infallible>(it.model.profile()));
        let profile = profiles.joined();
        Self { members, profile }
    }
}

/// Whether another model might answer where one has failed like this.
fn is_outage(error: &ModelError) -> bool {
    matches!(error.kind, ErrorKind::Transient | ErrorKind::RateLimited(_) | ErrorKind::SpendLimit)
}

#[async_trait]
impl Model for Team {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        let Some(limit) = &request.terms.time_limit else { return self.ask(request).await };
        let end = Instant::from_std(*limit.start.get_or_init(|| Instant::now().into_std()))
            + limit.length;
        let message = format!(
            "it ran out of its {} s; raise its `timeout`, or REVIEW_SPECIALIST_TIMEOUT",
            limit.length.as_secs()
        );
        let late = Err(ModelError { kind: ErrorKind::OutOfTime, message });
        if end <= Instant::now() {
            return (late, Spend::default());
        }
        // A call that is broken off may be billed in full, and its server never says.
        timeout_at(end, self.ask(request))
            .await
            .unwrap_or_else(|_| (late, Spend { calls: 1, ..request.most(&self.profile) }))
    }
}

impl Team {
    async fn ask(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        let is_chosen = |it: &&Member| {
            request
                .terms
                .choice
                .as_ref()
                .is_some_and(|choice| choice.name == it.model.profile().name)
        };
        let own = self
            .members
            .specialists
            .iter()
            .find(is_chosen)
            .unwrap_or(self.members.of(request.stage));
        let Some(fallback) = &self.members.fallback else {
            return own.model.complete(request).await;
        };
        let (mut total, mut misses) = (Spend::default(), Vec::new());
        let mut order = [(own, true), (fallback, false)];
        // A model that is handed another's turns gets no tools, so the fallback finishes what it began.
        order.rotate_left(usize::from(own.is_resting() || fallback.model.wrote_last_turn(request)));
        for (member, is_own) in order {
            let (answer, spend) = member.model.complete(request).await;
            total += spend;
            let is_miss = match &answer {
                Ok(completion) => completion.finish == Finish::Refused,
                Err(error) if is_own => is_outage(error),
                Err(error) => error.kind != ErrorKind::ContextOverflow,
            };
            if is_own {
                // A refusal is about one question, and says nothing of the next.
                let outage = answer.as_ref().err().filter(|_| is_miss);
                own.rest_until(outage.map(|_| Instant::now() + REST));
                if let Some(error) = outage {
                    tracing::warn!("{} is passed over: {error}", own.model.profile().name);
                }
            }
            if !is_miss {
                return (answer, total);
            }
            misses.insert(if is_own { 0 } else { misses.len() }, answer);
        }
        let misses: [_; 2] = misses.try_into().expect("neither has answered");
        let answer = match misses {
            [Ok(own), Ok(fallback)] => {
                let text = format!("{}; the fallback refused too: {}", own.text, fallback.text);
                Ok(Completion { text, ..own })
            }
            [own, fallback] => Err(both(&as_error(own), &as_error(fallback))),
        };
        (answer, total)
    }
}

/// A failure, or a refusal as one.
fn as_error(miss: Result<Completion, ModelError>) -> ModelError {
    match miss {
        Ok(refusal) => {
            // Only whole words are quoted, since the redactor would not know half of a secret.
            let words: Vec<_> = refusal.text.split_whitespace().take(LONGEST_REFUSAL).collect();
            let message = format!("the model refused: {}", words.join(" "));
            ModelError { kind: ErrorKind::Rejected, message }
        }
        Err(error) => error,
    }
}

/// Two failures as one, which is worth another try if either is.
fn both(own: &ModelError, fallback: &ModelError) -> ModelError {
    let is_lasting = matches!(own.kind, ErrorKind::SpendLimit | ErrorKind::Rejected);
    let kind = if is_lasting && is_outage(fallback) { fallback.kind } else { own.kind };
    ModelError { kind, message: format!("{own}; and of the fallback: {fallback}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fallback_that_is_only_throttled_is_waited_for() {
        let error = |kind| ModelError { kind, message: String::new() };
        let (spent, throttled) = (ErrorKind::SpendLimit, ErrorKind::RateLimited(REST));
        assert_eq!(both(&error(spent), &error(throttled)).kind, throttled);
        assert_eq!(both(&error(throttled), &error(ErrorKind::Rejected)).kind, throttled);
    }
}
