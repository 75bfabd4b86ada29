//! Gets an answer to a prompt: from the journal if it was paid for before, otherwise from the model.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use nitless_core::journal::Key;
use nitless_core::model::{Completion, ErrorKind, Finish, Lookup, Request, Spend, Stage, Tools};
use nitless_core::text::shorten;
use nitless_core::tokens;
use serde::{Deserialize, Serialize};

use crate::answer::{self, Answer, schema};
use crate::llm::meter::Meter;
use crate::llm::{Engine, Prompt, Search, ToolLoop, truncation};
use crate::scope::UnreadReason;

/// Part of every journal key. Change it whenever the shape of [`Reply`] or of an answer changes.
const JOURNAL_FORMAT: &str = "6";
/// How many characters of the model's refusal or unreadable reply are quoted in an error message.
const MAX_QUOTED: usize = 200;

/// The model's parsed answer to one prompt, with whether that answer is complete.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reply<A> {
    pub(crate) answer: A,
    pub(crate) completeness: Completeness,
    limit_was_raised: bool,
    lacked_tools: bool,
    model: Option<String>,
    /// The repository searches that the model made before it replied. The journal stores them only as tool calls.
    #[serde(skip)]
    pub(crate) searches: Vec<Search>,
}

/// Whether the model read the whole prompt and finished its reply, or else what was cut short.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Completeness {
    Whole,
    /// The model's reply was cut off at its output token limit. The answer keeps the list items, such as findings, that
    /// were complete.
    Cut,
    /// The reply stops in the middle of its JSON, although the server reports a normal end.
    Unfinished,
    /// The provider refused the prompt as too long, with this message. The answer is empty.
    Overflow(String),
    /// The model's server silently dropped a part of the prompt, so the answer covers only the rest.
    Truncated,
}

impl Completeness {
    /// Why the model's reply is incomplete, as a reason for unread lines. `None` if the reply is complete.
    pub(crate) fn into_reason(self) -> Option<UnreadReason> {
        match self {
            Self::Whole => None,
            Self::Cut => Some(UnreadReason::Cut),
            Self::Unfinished => Some(UnreadReason::Unfinished),
            Self::Overflow(message) => Some(UnreadReason::Failed(message)),
            Self::Truncated => Some(UnreadReason::Truncated),
        }
    }
}

/// What the journal stores for one model request: the response, and which runs may reuse it.
#[derive(Serialize, Deserialize)]
struct Entry<A> {
    response: CachedResponse<A>,
    /// The id of the only review run that may reuse this stored model response. `None` if every run may.
    only_for: Option<String>,
}

/// The result of one model call, as the journal stores it so that the call is not paid for twice.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum CachedResponse<A> {
    Reply(Reply<A>),
    /// The model asks for these tool calls before it answers.
    Lookup(Lookup),
    /// The model's reply cannot be used, for this reason.
    Unusable(String),
    /// The model has to be asked again, with these options.
    Retry(RetryOptions),
}

/// What to change in a model request before it is sent again, since the same request would fail in the same way.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
struct RetryOptions {
    /// Whether to remind the model of the answer's format, because an earlier reply was unreadable.
    reminds: bool,
    /// Whether to raise the output limit, because an earlier reply spent all its tokens on reasoning.
    raises_limit: bool,
}

/// A model request with its size in tokens. Today's date is added only when it is sent.
struct SizedRequest {
    request: Request,
    tokens: usize,
}

/// What the model returned for one request: its final reply, or tool calls to run first.
enum Step<A> {
    Reply(Reply<A>),
    Lookup(Lookup),
}

/// The phrase for a short answer, such as a verdict or a summary, that reached its output limit.
pub(crate) const CONCISE_ANSWER_CUT: &str = "the model's answer was cut at its output limit. Ask the person \
    who runs Nitless to raise `REVIEW_CONCISE_MAX_OUTPUT_TOKENS`";

/// Makes the model calls of one review, within its token limit.
pub(crate) struct Calls<'a> {
    engine: &'a Engine<'a>,
    meter: Meter,
    notes: Mutex<BTreeSet<String>>,
    admin_notes: Mutex<BTreeSet<String>>,
    /// The name of each model that has answered. The `bool` is false for the general reviewer's model, so that it sorts
    /// first.
    models: Mutex<BTreeSet<(bool, String)>>,
}

impl<'a> Calls<'a> {
    pub(crate) fn new(engine: &'a Engine<'a>) -> Self {
        let meter = Meter::new(engine.settings.max_tokens, engine.tokens_used);
        Self {
            engine,
            meter,
            notes: Mutex::default(),
            admin_notes: Mutex::default(),
            models: Mutex::default(),
        }
    }

    /// Gets the model's reply to a prompt, and runs the model's tool calls for as long as `tool_loop` allows.
    /// `is_reusable` says whether later runs may take a new reply from the journal instead of asking again.
    pub(crate) async fn ask<A: Answer>(
        &self,
        mut prompt: &Prompt,
        mut tool_loop: Option<ToolLoop<'_>>,
        is_reusable: impl Fn(&Reply<A>) -> bool,
    ) -> Result<Reply<A>, UnreadReason> {
        let mut was_reduced = false;
        let mut reply = loop {
            let (system, user) = (prompt.system.clone(), Arc::clone(&prompt.user));
            let request = Request {
                call_options: prompt.call_options.clone(),
                shared_bytes: prompt.shared_bytes,
                shared_schema: matches!(prompt.stage, Stage::Review | Stage::Verify)
                    .then(|| schema::REVIEW_AND_VERIFY.as_str()),
                ..Request::new(prompt.stage, system, user, schema::of::<A>())
            };
            let sized = match &tool_loop {
                Some(it) => SizedRequest { request: it.next(request), tokens: it.request_tokens() },
                None => SizedRequest { request, tokens: prompt.tokens() },
            };
            let reply = match self.step(&sized, &is_reusable).await? {
                Step::Reply(reply) => reply,
                Step::Lookup(lookup) => {
                    let tool_loop =
                        tool_loop.as_mut().expect("calls count only where tools are offered");
                    tool_loop.answer(lookup).await;
                    continue;
                }
            };
            let is_bare = prompt.bare.is_none() && tool_loop.as_ref().is_none_or(ToolLoop::is_idle);
            if is_bare || !matches!(reply.completeness, Completeness::Overflow(_)) {
                break reply;
            }
            // After an overflow, the tool results are dropped, then the context. The caller splits the diff last.
            was_reduced = true;
            if !tool_loop.take().is_some_and(|it| it.has_turns()) {
                prompt = prompt.bare.as_deref().unwrap_or(prompt);
            }
        };
        let is_general = prompt.stage == Stage::Review && prompt.call_options.choice.is_none();
        let answered = reply.model.clone().map(|model| (!is_general, model));
        self.models.lock().expect("no holder of the lock panics").extend(answered);
        if was_reduced && !matches!(reply.completeness, Completeness::Overflow(_)) {
            self.note_for_admin(
                "A prompt was too long for the model, and was sent again with less of the code \
                 around the diff. Set the model's `context-tokens` in `AI_MODELS`.",
            );
        }
        if tool_loop.as_ref().is_some_and(ToolLoop::was_ended_by_token_limit) {
            self.note_for_admin(
                "The model had fewer rounds of tools, to stay within the limit on tokens. \
                 To allow more, raise `REVIEW_MAX_TOKENS_PER_REVIEW`.",
            );
        }
        if prompt.stage == Stage::Review && tool_loop.as_ref().is_some_and(ToolLoop::lacks_room) {
            self.note_for_admin(
                "A prompt left no room for tools, so the model answered without them. \
                 To make room, raise `REVIEW_MAX_INPUT_TOKENS`.",
            );
        }
        reply.searches = tool_loop.map(|it| it.searches).unwrap_or_default();
        if reply.limit_was_raised {
            self.note_for_admin(format!(
                "A {} call reached its output limit before it began to answer, and was repeated \
                 with a higher limit.",
                prompt.stage
            ));
        }
        if reply.lacked_tools {
            self.note_for_admin(
                "The model's server refused the tools, so the model answered without them. \
                 To stop offering them, set `REVIEW_TOOLS_ENABLED=false`.",
            );
        }
        Ok(reply)
    }

    /// Gets the model's answer to a prompt through [`Self::ask`], and fails if that answer is incomplete. The error is
    /// a phrase to put after a colon in a message.
    pub(crate) async fn ask_whole<A: Answer>(
        &self,
        prompt: &Prompt,
        tool_loop: Option<ToolLoop<'_>>,
    ) -> Result<A, String> {
        let is_whole = |reply: &Reply<A>| reply.completeness == Completeness::Whole;
        let reply = self.ask(prompt, tool_loop, is_whole).await.map_err(|why| why.to_string())?;
        match reply.completeness.into_reason() {
            None => Ok(reply.answer),
            Some(UnreadReason::Cut) if prompt.stage.is_concise() => Err(CONCISE_ANSWER_CUT.into()),
            Some(why) => Err(why.to_string()),
        }
    }

    /// Gets the response to one request, from the journal or the model. The journal key includes the tool results, so
    /// an answer is never reused for different code.
    async fn step<A: Answer>(
        &self,
        sized: &SizedRequest,
        is_reusable: impl Fn(&Reply<A>) -> bool,
    ) -> Result<Step<A>, UnreadReason> {
        let Engine { model, journal, salt, run, .. } = self.engine;
        let Request { system, user, tools, earlier_results, turns, call_options, .. } =
            &sized.request;
        let turns =
            serde_json::to_string(&(tools, earlier_results, turns)).expect("a turn is plain data");
        let fingerprint =
            call_options.choice.as_ref().map_or(&model.profile().fingerprint, |it| &it.fingerprint);
        let key =
            Key::of([JOURNAL_FORMAT, salt, fingerprint, schema::of::<A>(), system, user, &turns]);
        let entry = journal.get(key).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "could not read the model's stored answers");
            None
        });
        let entry = entry.and_then(|entry| serde_json::from_str::<Entry<A>>(&entry).ok());
        let is_for_this_run =
            |entry: &Entry<A>| entry.only_for.is_none() || entry.only_for.as_deref() == *run;
        let mut response = entry
            .filter(is_for_this_run)
            .map_or(CachedResponse::Retry(RetryOptions::default()), |it| it.response);
        loop {
            response = match response {
                CachedResponse::Reply(reply) => return Ok(Step::Reply(reply)),
                CachedResponse::Lookup(lookup) => return Ok(Step::Lookup(lookup)),
                CachedResponse::Unusable(why) => return Err(UnreadReason::Failed(why)),
                CachedResponse::Retry(next) => self.ask_model(sized, next).await?,
            };
            let is_reusable = match &response {
                CachedResponse::Reply(reply) => is_reusable(reply),
                CachedResponse::Lookup(_) => true,
                CachedResponse::Unusable(_) | CachedResponse::Retry(_) => false,
            };
            if is_reusable || run.is_some() {
                let only_for = if is_reusable { None } else { run.map(str::to_owned) };
                let entry = Entry { response, only_for };
                let text = serde_json::to_string(&entry).expect("a reply is plain data");
                if let Err(error) = journal.put(key, &text).await {
                    tracing::warn!(%error, "could not store the model's answer");
                }
                response = entry.response;
            }
        }
    }

    /// Asks the model once, and returns its response or the options for a retry. An unreadable reply gets one retry
    /// without tools, which may have confused the model. A reply of only reasoning gets one with a higher output limit.
    async fn ask_model<A: Answer>(
        &self,
        sized: &SizedRequest,
        options: RetryOptions,
    ) -> Result<CachedResponse<A>, UnreadReason> {
        let mut request =
            if options.reminds { sized.request.without_tools() } else { sized.request.clone() };
        request.system = self.engine.dated(&request.system);
        if options.reminds {
            request.user = format!("{}\n\n{}", request.user, Prompt::RETRY_REMINDER).into();
        }
        let limits = self.engine.model.profile().limits(request.stage);
        let limit_was_raised = options.raises_limit;
        let may_raise = !limit_was_raised && limits.retry_answer_tokens > limits.answer_tokens;
        request.output_limit = limit_was_raised.then_some(limits.retry_answer_tokens);
        let completion = self.complete(&mut request, sized.tokens).await?;
        let redactor = self.engine.rules.redactor();
        let answered = completion.as_ref().ok();
        let lacked_tools = answered.is_some_and(|it| it.lacked_tools);
        let model = answered.and_then(|it| Some(redactor.text(it.model.as_ref()?).into_owned()));
        let reply = |answer, completeness| {
            CachedResponse::Reply(Reply {
                answer,
                completeness,
                limit_was_raised,
                lacked_tools,
                model,
                searches: Vec::new(),
            })
        };
        let Completion { text, finish, lookup, input_tokens, .. } = match completion {
            Ok(completion) => completion,
            // The prompt has fitted before, so only the raised limit can be too large.
            Err(_) if limit_was_raised => return Ok(reply(A::default(), Completeness::Cut)),
            Err(message) => return Ok(reply(A::default(), Completeness::Overflow(message))),
        };
        if truncation::was_truncated(&request, sized.tokens, input_tokens) {
            let (answer, _) = answer::parse(&text, finish, redactor).unwrap_or_default();
            return Ok(reply(answer, Completeness::Truncated));
        }
        let is_empty = text.trim().is_empty();
        let unusable = |what| CachedResponse::Unusable(self.failure(what, &text));
        if finish == Finish::Complete
            && let Some(lookup) = lookup
        {
            if request.tools == Tools::Offered {
                return Ok(CachedResponse::Lookup(self.redacted(lookup)));
            }
            if options.reminds && is_empty {
                return Ok(unusable("the model kept calling tools, and gave no answer"));
            }
        }
        let with_reminder = CachedResponse::Retry(RetryOptions { reminds: true, ..options });
        // An answer this short can have reached its limit only by reasoning.
        let is_short = tokens::count(&text) < limits.answer_tokens / 10;
        Ok(match (finish, answer::parse(&text, finish, redactor)) {
            (Finish::Refused, _) => unusable("the model refused"),
            (_, Some((answer, false))) => reply(answer, Completeness::Whole),
            (Finish::Cut, answer)
                if may_raise && is_short && answer.as_ref().is_none_or(|(it, _)| it.is_empty()) =>
            {
                CachedResponse::Retry(RetryOptions { raises_limit: true, ..options })
            }
            (Finish::Cut, None) if is_empty => reply(A::default(), Completeness::Cut),
            // With tools on offer, the server may not have enforced the JSON format.
            (Finish::Cut, None) if request.tools == Tools::Offered && !text.contains('{') => {
                with_reminder
            }
            (Finish::Cut, None) => reply(A::default(), Completeness::Cut),
            (Finish::Cut, Some((answer, true))) => reply(answer, Completeness::Cut),
            // Some servers call it a normal stop when the context runs out mid-answer.
            (Finish::Complete, Some((answer, true))) => reply(answer, Completeness::Unfinished),
            (Finish::Complete, None) if options.reminds => {
                unusable("the model gave no readable answer")
            }
            (Finish::Complete, None) => with_reminder,
        })
    }

    /// Makes one model call within the review's token limit, and lowers the output limit if necessary. The inner error
    /// is the provider's message that the prompt is too long.
    async fn complete(
        &self,
        request: &mut Request,
        prompt_tokens: usize,
    ) -> Result<Result<Completion, String>, UnreadReason> {
        let model = self.engine.model;
        let (least, most) = request.output_range(model.profile()).into_inner();
        let wanted = prompt_tokens + least..=prompt_tokens + most;
        let reservation = self.meter.reserve(wanted).await.ok_or(UnreadReason::Ceiling)?;
        if reservation.tokens < prompt_tokens + most {
            request.output_limit = Some(reservation.tokens - prompt_tokens);
        }
        let (mut result, mut spend) = model.complete(request).await;
        let is_unreported = result.is_ok() && spend.tokens() == 0;
        if let Ok(Completion { text, lookup, .. }) = &mut result {
            if is_unreported {
                (spend.input_tokens, spend.cost_usd, spend.estimated) = (prompt_tokens, None, true);
                spend.output_tokens =
                    lookup.as_ref().map_or_else(|| tokens::count(text), Lookup::counted_tokens);
                self.note_for_admin("The model's server did not report its usage, so the token counts are estimated.");
            }
            if let Some(lookup) = lookup {
                lookup.output_tokens = spend.output_tokens;
            }
        }
        reservation.settle(spend);
        result.map(Ok).or_else(|error| {
            let message = self.engine.rules.redactor().text(&error.message).into_owned();
            match error.kind {
                ErrorKind::ContextOverflow => Ok(Err(message)),
                ErrorKind::Allowance => Err(UnreadReason::Allowance(message)),
                _ => Err(UnreadReason::Failed(message)),
            }
        })
    }

    fn redacted(&self, mut lookup: Lookup) -> Lookup {
        let calls = lookup.calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.arguments]);
        for text in calls.chain([&mut lookup.text]) {
            *text = self.engine.rules.redactor().text(text).into_owned();
        }
        lookup
    }

    fn failure(&self, what: &str, reply: &str) -> String {
        let quoted = shorten(&self.engine.rules.redactor().text(reply.trim()), MAX_QUOTED);
        if quoted.is_empty() { what.to_owned() } else { format!("{what}: {quoted:?}") }
    }

    /// Adds a note to show in the report. The same note is recorded only once.
    pub(crate) fn note(&self, note: impl Into<String>) {
        self.notes.lock().expect("no holder of the lock panics").insert(note.into());
    }

    /// The notes for the report that were recorded during the model calls, in alphabetical order.
    pub(super) fn notes(&self) -> BTreeSet<String> {
        self.notes.lock().expect("no holder of the lock panics").clone()
    }

    /// Adds a note for the repository's admin or the operator, which is never posted. The same note is recorded only
    /// once.
    pub(crate) fn note_for_admin(&self, note: impl Into<String>) {
        self.admin_notes.lock().expect("no holder of the lock panics").insert(note.into());
    }

    /// The notes for the admin that were recorded during the model calls, in alphabetical order.
    pub(super) fn admin_notes(&self) -> BTreeSet<String> {
        self.admin_notes.lock().expect("no holder of the lock panics").clone()
    }

    pub(crate) fn spent(&self) -> Spend {
        self.meter.spent()
    }

    /// The names of the models that answered, joined by commas, the general reviewer's first. If none answered, the
    /// configured model.
    pub(crate) fn model_names(&self) -> String {
        let mut models = Vec::new();
        for (_, model) in &*self.models.lock().expect("no holder of the lock panics") {
            if !models.contains(model) {
                models.push(model.clone());
            }
        }
        if models.is_empty() { self.engine.model.profile().name.clone() } else { models.join(", ") }
    }
}
