//! The tool loop of one question: runs the model's tool calls, and decides when they must end.
//!
//! Nothing here depends on time or on other calls. The same turns always lead to the same request, so a resumed review
//! finds each request in the journal.
//!
//! Turns are only appended to a conversation, because Claude refuses reasoning that follows an edited turn. To make
//! room, a new conversation starts, with the results that fit as text.

#![expect(
    unused_qualifications,
    clippy::ref_binding_to_reference,
    reason = "in what askama derives for an enum"
)]

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use askama::Template;
use nitless_core::model::{Lookup, Request, Tool, ToolCall, Tools, Turn, UntrustedText, render};
use nitless_core::{RepoPath, tokens};

use crate::config::ReviewSettings;
use crate::context::Selection;
use crate::context::codebase::ReadError;
use crate::context::tools::{NextPage, Output, Shown, ToolError, Toolbox, opened_path, parse_call};

pub(crate) const MAX_CALLS_IN_TURN: usize = 8;
const MAX_RESULT_TOKENS: usize = 3_000;
/// The model is offered no tools if fewer tokens than this are free for their results, which would be too short to
/// help.
const MIN_ROOM: usize = 800;
/// The tokens of the markers and notes around a tool's result, and of the message that no more tools may be called.
const FRAME_TOKENS: usize = 130;

/// The limits on turns and tokens for one tool loop: a prompt, the model's tool calls, and its final answer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) rounds: usize,
    /// The tokens of the prompt that the tool loop starts from, before any tool call or result is added.
    pub(crate) prompt_tokens: usize,
    /// The most input tokens of one request to the model: the prompt with its tool calls and results.
    pub(crate) request_tokens: usize,
    /// The fewest output tokens that must be left for the model's final answer.
    pub(crate) answer_tokens: usize,
    /// The most tokens that this tool loop may spend, on all its requests and the model's answers together.
    pub(crate) total_tokens: usize,
    /// Tokens that an earlier request has already sent are divided by this before they count against `total_tokens`,
    /// since the provider caches them. It is 1 unless cached tokens are known to be much cheaper.
    pub(crate) cache_discount: usize,
}

pub(crate) struct ToolLoop<'a> {
    toolbox: &'a Toolbox<'a>,
    settings: &'a ReviewSettings,
    limits: Limits,
    /// The related code in the prompt that the model is answering.
    context: Arc<Selection>,
    tools: Tools,
    turns: Vec<Turn>,
    /// How many turns of tool calls there were just after [`Self::compact`] last shortened the conversation.
    earlier_turns: usize,
    rounds: usize,
    tokens_used: usize,
    /// How many tokens at the start of the next model request repeat the previous request, and so may be cached.
    repeated_tokens: usize,
    /// Each tool call that has been run, with its result.
    earlier: Vec<(Tool, String)>,
    /// The name and the arguments of each invalid tool call that the model has made, to notice when it repeats one.
    malformed: HashSet<(String, String)>,
    repeats: usize,
    visits: HashMap<RepoPath, usize>,
    pub(crate) searches: Vec<Search>,
}

/// A search of the repository that the model asked for.
pub(crate) struct Search {
    /// The text or the identifier that the model searched the repository for.
    pub(crate) term: String,
    /// The tool call and its result, as text for a prompt.
    pub(crate) text: String,
}

/// The text that the model gets back from a tool call: its output, an error, or a notice such as that the call is a
/// repeat.
#[derive(Template)]
#[template(path = "tool.md")]
enum ToolMessage<'t> {
    #[template(block = "output")]
    Output {
        text: UntrustedText,
        output: &'t Output,
        cut_lines: UntrustedText,
        next_page: Option<NextPage>,
    },
    #[template(block = "error")]
    ToolError { error: &'t ToolError },
    #[template(block = "repeat")]
    Repeat,
    #[template(block = "revisit")]
    Revisit { visits: usize },
    #[template(block = "compacted")]
    Compacted,
    #[template(block = "spent")]
    Spent,
}

impl<'a> ToolLoop<'a> {
    pub(crate) fn new(
        toolbox: &'a Toolbox<'a>,
        settings: &'a ReviewSettings,
        limits: Limits,
        context: Arc<Selection>,
    ) -> Self {
        let mut this = Self {
            toolbox,
            settings,
            limits,
            context,
            tools: Tools::Offered,
            turns: Vec::new(),
            earlier_turns: 0,
            rounds: 0,
            tokens_used: 0,
            repeated_tokens: 0,
            earlier: Vec::new(),
            malformed: HashSet::new(),
            repeats: 0,
            visits: HashMap::new(),
            searches: Vec::new(),
        };
        if this.room() < MIN_ROOM || !this.may_go_on() {
            this.tools = Tools::None;
        }
        this
    }

    /// The tokens that the model's tool calls and their results may take in a request.
    fn room(&self) -> usize {
        let taken = self.limits.prompt_tokens + Tools::Offered.tokens() + FRAME_TOKENS;
        self.limits.request_tokens.saturating_sub(taken)
    }

    fn transcript_tokens(&self) -> usize {
        self.turns.iter().map(Turn::tokens).sum()
    }

    /// The tokens of the next request.
    pub(crate) fn request_tokens(&self) -> usize {
        self.limits.prompt_tokens + self.tools.tokens() + self.transcript_tokens()
    }

    /// The next request: the `first` request with the tool calls and results so far.
    pub(crate) fn next(&self, first: Request) -> Request {
        let request = Request { tools: self.tools, turns: self.turns.clone(), ..first };
        if self.tools == Tools::None {
            request.without_tools()
        } else {
            request.with_turns_as_text(self.earlier_turns)
        }
    }

    pub(crate) fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    /// Whether the model is offered no tools and the conversation has no tool calls, so the request is only the prompt.
    pub(crate) fn is_idle(&self) -> bool {
        self.tools == Tools::None && !self.has_turns()
    }

    /// Whether this loop's share of the review's token limit ended it while more tool calls were still allowed.
    pub(crate) fn was_ended_by_token_limit(&self) -> bool {
        self.tools != Tools::Offered && self.has_rounds() && !self.has_tokens()
    }

    /// Whether the model would be offered tools, but its prompt leaves no room for their results.
    pub(crate) fn lacks_room(&self) -> bool {
        self.limits.rounds > 0 && self.room() < MIN_ROOM
    }

    fn may_go_on(&self) -> bool {
        self.has_rounds() && self.has_tokens()
    }

    fn has_rounds(&self) -> bool {
        let revisits: usize = self.visits.values().map(|visits| visits - 1).sum();
        self.rounds < self.limits.rounds
            && self.repeats < self.settings.tool_repeats.or_max()
            && revisits < self.settings.tool_total_revisits.or_max()
    }

    /// Whether enough tokens are left for one more turn of tool calls and the answer after it.
    fn has_tokens(&self) -> bool {
        let request =
            self.limits.prompt_tokens + Tools::Offered.tokens() + self.transcript_tokens();
        let next_two = self.discounted(request) + request / self.limits.cache_discount;
        let needed = next_two + MAX_RESULT_TOKENS + self.limits.answer_tokens;
        self.tokens_used.saturating_add(needed) <= self.limits.total_tokens
    }

    /// How much a model request of size `tokens` counts against the token limit, after the cache's discount.
    fn discounted(&self, tokens: usize) -> usize {
        let repeated = self.repeated_tokens.min(tokens);
        tokens - repeated + repeated / self.limits.cache_discount
    }

    /// Runs the tool calls that the model has asked for, and adds them and their results to the conversation.
    pub(crate) async fn answer(&mut self, lookup: Lookup) {
        let request = self.request_tokens();
        let billed = self.discounted(request).saturating_add(lookup.output_tokens);
        self.repeated_tokens = request;
        self.tokens_used = self.tokens_used.saturating_add(billed);
        self.rounds += 1;
        let mut turn = Turn { lookup, results: Vec::new() };
        // A server accepts an earlier turn only with its reasoning. If the reasoning leaves no room, the results go
        // into a last request as plain text.
        let is_last = self.room().saturating_sub(turn.tokens()) < MIN_ROOM / 2;
        if is_last {
            (turn.lookup.text, turn.lookup.opaque) = Default::default();
        }
        let calls = turn.lookup.calls.len().clamp(1, MAX_CALLS_IN_TURN);
        let share = self.room().saturating_sub(turn.tokens()) / calls;
        let share = share.saturating_sub(FRAME_TOKENS).min(MAX_RESULT_TOKENS);
        for (position, call) in turn.lookup.calls.iter().enumerate() {
            let result = if position < MAX_CALLS_IN_TURN {
                self.run(call, share, &turn.results).await
            } else {
                Err(ToolError::TooManyCalls)
            };
            turn.results.push(
                result.unwrap_or_else(|error| render(&ToolMessage::ToolError { error: &error })),
            );
        }
        self.turns.push(turn);
        self.compact();
        if is_last || self.turns.is_empty() {
            self.tools = Tools::None;
        } else if !self.may_go_on() {
            self.tools = Tools::Spent;
            if let Some(last) = self.turns.last_mut().and_then(|turn| turn.results.last_mut()) {
                *last = format!("{last}\n\n{}", render(&ToolMessage::Spent));
            }
        }
    }

    async fn run(
        &mut self,
        call: &ToolCall,
        tokens: usize,
        of_turn: &[String],
    ) -> Result<String, ToolError> {
        let tool = parse_call(call).inspect_err(|_| {
            let is_new = self.malformed.insert((call.name.clone(), call.arguments.clone()));
            self.repeats += usize::from(!is_new);
        })?;
        if let Some((_, result)) = self.earlier.iter().rfind(|(earlier, _)| *earlier == tool) {
            self.repeats += 1;
            let mut shown = self.turns.iter().flat_map(|turn| &turn.results).chain(of_turn);
            if shown.any(|it| it.starts_with(result.as_str())) {
                return Ok(render(&ToolMessage::Repeat));
            }
        }
        let mut result = match self.toolbox.run(&tool).await {
            Ok(mut output) => {
                if let Tool::ReadFile { before: None | Some(false), .. } = tool {
                    output.omit(&self.context.lines);
                }
                let Shown { text, cut_lines, next_page } = output.fit(tokens);
                let (text, cut_lines) = (UntrustedText(text), UntrustedText(cut_lines));
                render(&ToolMessage::Output { text, output: &output, cut_lines, next_page })
            }
            Err(error) => render(&ToolMessage::ToolError { error: &error }),
        };
        if let Tool::Search { text: term, .. } | Tool::FindReferences { name: term, .. } = &tool {
            self.searches.push(Search { term: term.clone(), text: call.with_result(&result) });
        }
        let place = opened_path(&tool);
        self.earlier.push((tool, result.clone()));
        if let Some(place) = place {
            let visits = *self.visits.entry(place).and_modify(|visits| *visits += 1).or_insert(1);
            if visits > self.settings.tool_revisits.or_max() {
                result = format!("{result}\n\n{}", render(&ToolMessage::Revisit { visits }));
            }
        }
        Ok(result)
    }

    /// Shortens the history of tool calls if it no longer fits in a request, and starts a new conversation with it. It
    /// removes the model's reasoning first, then the oldest results, and then whole turns.
    fn compact(&mut self) {
        if self.transcript_tokens() <= self.room() {
            return;
        }
        for Turn { lookup, .. } in &mut self.turns {
            (lookup.text, lookup.opaque) = Default::default();
        }
        let stub = render(&ToolMessage::Compacted);
        let mut excess = self.transcript_tokens().saturating_sub(self.room());
        let older = self.turns.split_last_mut().into_iter().flat_map(|(_, older)| older);
        for result in older.flat_map(|turn| &mut turn.results) {
            if excess == 0 {
                break;
            }
            let saved = tokens::count(result).saturating_sub(tokens::count(&stub));
            if saved > 0 {
                excess = excess.saturating_sub(saved);
                result.clone_from(&stub);
            }
        }
        while excess > 0 && !self.turns.is_empty() {
            excess = excess.saturating_sub(self.turns.remove(0).tokens());
        }
        self.earlier_turns = self.turns.len();
        self.repeated_tokens = self.limits.prompt_tokens;
    }
}
