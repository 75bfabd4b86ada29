//! Gets an answer to a prompt: from the journal if it was paid for before, otherwise from the model.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::answer::{self, Answer};
use crate::coverage::Why;
use crate::journal::Key;
use crate::meter::Meter;
use crate::model::{Completion, ErrorKind, Finish, Reasoning, Request};
use crate::prompt::Prompt;
use crate::report::Usage;
use crate::{Review, tokens};

/// Part of every journal key. Changing the shape of [`Reply`] or of an answer changes it too.
const JOURNAL_FORMAT: &str = "1";
/// How much of a refusal or an unreadable reply is quoted, in characters.
const MAX_QUOTED: usize = 200;

/// What came of a question that the model did not simply fail.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reply<A> {
    pub(crate) answer: A,
    pub(crate) extent: Extent,
    reasoning_was_off: bool,
}

/// How much of a question a reply covers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Extent {
    Whole,
    /// The output limit ended it; the answer holds the items that were complete.
    Cut,
    /// The prompt did not fit, in the provider's words; the answer is empty.
    Overflow(String),
}

/// The calls of one review.
pub(crate) struct Calls<'a> {
    review: &'a Review<'a>,
    meter: Meter,
    notes: Mutex<BTreeSet<String>>,
}

impl<'a> Calls<'a> {
    pub(crate) fn new(review: &'a Review<'a>) -> Self {
        Self { review, meter: Meter::new(review.settings.max_tokens), notes: Mutex::default() }
    }

    /// Answers a prompt. A fresh reply is journalled if `lasts` says that a later run should act on
    /// it too, rather than ask again.
    pub(crate) async fn ask<A: Answer>(
        &self,
        prompt: Prompt,
        lasts: impl FnOnce(&Reply<A>) -> bool,
    ) -> Result<Reply<A>, Why> {
        let Review { model, journal, salt, .. } = self.review;
        let fingerprint = &model.profile().fingerprint;
        let key =
            Key::of([JOURNAL_FORMAT, salt, fingerprint, A::SCHEMA, &prompt.system, &prompt.user]);
        let entry = journal.get(key).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "could not read the journal");
            None
        });
        let reply = if let Some(reply) = entry.and_then(|entry| serde_json::from_str(&entry).ok()) {
            reply
        } else {
            let reply = self.ask_model(prompt).await?;
            if lasts(&reply) {
                let entry = serde_json::to_string(&reply).expect("a reply is plain data");
                if let Err(error) = journal.put(key, &entry).await {
                    tracing::warn!(%error, "could not write the journal");
                }
            }
            reply
        };
        if reply.reasoning_was_off {
            self.note(format!(
                "A {} call reached its output limit before it began to answer, and was repeated \
                 with reasoning off.",
                A::STAGE
            ));
        }
        Ok(reply)
    }

    /// Asks the model. An unreadable reply gets one more try, and so does one that was all
    /// reasoning; neither try is the same request again.
    async fn ask_model<A: Answer>(&self, prompt: Prompt) -> Result<Reply<A>, Why> {
        let prompt_tokens = prompt.tokens();
        let mut request = Request {
            stage: A::STAGE,
            system: format!("{}\n\nToday is {}.", prompt.system, self.review.today),
            user: prompt.user,
            schema: A::SCHEMA,
            reasoning: Reasoning::Configured,
        };
        let mut reminded = false;
        loop {
            let reasoning_was_off = request.reasoning == Reasoning::Off;
            let reply = |answer, extent| Ok(Reply { answer, extent, reasoning_was_off });
            let Completion { text, finish } = match self.complete(&request, prompt_tokens).await? {
                Ok(completion) => completion,
                Err(words) => return reply(A::default(), Extent::Overflow(words)),
            };
            match (finish, answer::parse(&text, finish, self.review.rules.redactor())) {
                (Finish::Refused, _) => return Err(self.failure("the model refused", &text)),
                (_, Some((answer, false))) => return reply(answer, Extent::Whole),
                (Finish::Cut, None) if text.trim().is_empty() && reasoning_was_off => {
                    return Err(self.failure("the model reached its output limit unanswered", ""));
                }
                (Finish::Cut, None) if text.trim().is_empty() => request.reasoning = Reasoning::Off,
                (Finish::Cut, None) => return reply(A::default(), Extent::Cut),
                // Some servers call it a normal stop when the context runs out mid-answer.
                (_, Some((answer, true))) => return reply(answer, Extent::Cut),
                (Finish::Complete, None) if reminded => {
                    return Err(self.failure("the model gave no readable answer", &text));
                }
                (Finish::Complete, None) => {
                    request.user = format!("{}\n\n{}", request.user, Prompt::AGAIN);
                    reminded = true;
                }
            }
        }
    }

    /// Makes one call under the ceiling. The inner error is the provider's words for an overflow.
    async fn complete(
        &self,
        request: &Request,
        prompt_tokens: usize,
    ) -> Result<Result<Completion, String>, Why> {
        let model = self.review.model;
        let most = prompt_tokens + model.profile().limits(request.stage).answer_tokens;
        let reservation = self.meter.reserve(most).await.ok_or(Why::Ceiling)?;
        let (result, mut spend) = model.complete(request).await;
        let unreported = result.as_ref().ok().filter(|_| spend.tokens() == 0);
        if let Some(completion) = unreported {
            spend.input_tokens = prompt_tokens;
            spend.output_tokens = tokens::count(&completion.text);
            self.note("The model's server reported no usage, so tokens are estimated.".into());
        }
        reservation.settle(spend, unreported.is_some());
        result.map(Ok).or_else(|error| {
            let words = self.review.rules.redactor().text(&error.message).into_owned();
            match error.kind {
                ErrorKind::ContextOverflow => Ok(Err(words)),
                _ => Err(Why::Failed(words)),
            }
        })
    }

    fn failure(&self, what: &str, reply: &str) -> Why {
        let said = answer::shorten(&self.review.rules.redactor().text(reply.trim()), MAX_QUOTED);
        Why::Failed(if said.is_empty() { what.to_owned() } else { format!("{what}: {said:?}") })
    }

    /// Records something for the report's notes. A repeat is recorded once.
    pub(crate) fn note(&self, note: String) {
        self.notes.lock().expect("no holder of the lock panics").insert(note);
    }

    pub(crate) fn finish(self) -> (Usage, BTreeSet<String>) {
        let notes = self.notes.into_inner().expect("no holder of the lock panics");
        (self.meter.usage(self.review.model.profile().price), notes)
    }
}
