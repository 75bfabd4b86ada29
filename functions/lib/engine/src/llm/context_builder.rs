//! Shares a prompt's room and a review's tokens between the diff, its context and the tools.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nitless_core::Stage;
use nitless_core::model::CACHE_DISCOUNT;
use tokio::sync::OnceCell;

use crate::context::Codebase;
use crate::context::select::{Context, Focus};
use crate::context::tools::Toolbox;
use crate::llm::tool_loop::{Limits, ToolLoop};
use crate::llm::{Engine, Prompt, Prompts};
use crate::scope::{Piece, Scope, listing};

/// A prompt's token budget is divided by this to get the part that is kept for tool results.
const TOOLS_SHARE: usize = 5;
/// The tokens of the heading and the markers around the related code in a prompt.
const FRAME_TOKENS: usize = 120;

/// Adds related code to prompts, and creates the tool loop for each question to the model.
pub(crate) struct ContextBuilder<'a> {
    engine: &'a Engine<'a>,
    whole: &'a Scope,
    context: OnceCell<Context>,
    toolbox: Toolbox<'a>,
    /// Whether any batch's prompt had room for less than half of the related code that it should get.
    lacked_room: AtomicBool,
}

impl<'a> ContextBuilder<'a> {
    pub(super) fn new(engine: &'a Engine<'a>, whole: &'a Scope) -> Self {
        let toolbox = Toolbox::new(Codebase::new(engine.head, engine.rules, whole), whole);
        Self {
            engine,
            whole,
            context: OnceCell::new(),
            toolbox,
            lacked_room: AtomicBool::new(false),
        }
    }

    pub(super) fn codebase(&self) -> &Codebase<'a> {
        &self.toolbox.codebase
    }

    fn has_context(&self) -> bool {
        self.engine.settings.context_enabled && self.codebase().is_available()
    }

    /// The most turns of tool calls that the model may take before it must answer a prompt of this `stage`.
    pub(crate) fn rounds(&self, stage: Stage) -> usize {
        let settings = self.engine.settings;
        match stage {
            _ if !settings.tools_enabled || !self.codebase().is_available() => 0,
            Stage::Review | Stage::Task(_) => settings.tool_rounds.or_max(),
            Stage::Verify | Stage::Reply | Stage::Judge => settings.concise_tool_rounds.or_max(),
            Stage::Summary | Stage::Overview | Stage::Probe => 0,
        }
    }

    /// How many of a prompt's `room` tokens are left after a share is set aside for tool results, if `stage` has tools.
    pub(crate) fn room_without_tools(&self, stage: Stage, room: usize) -> usize {
        room - if self.rounds(stage) > 0 { room / TOOLS_SHARE } else { 0 }
    }

    /// The token limits to try for a batch's diff, from small to large, if the prompt has `room` tokens free. The
    /// smallest leaves full room for related code and tool results, and the largest leaves none.
    pub(crate) fn batch_sizes(&self, room: usize) -> Vec<usize> {
        let shared = self.room_without_tools(Stage::Review, room);
        let most = self.engine.rules.context_budget().for_diff(usize::MAX) + FRAME_TOKENS;
        let least =
            if self.has_context() { shared.saturating_sub(most).max(shared / 2) } else { shared };
        let mut sizes = vec![least, least.midpoint(shared), shared, room];
        sizes.dedup();
        sizes
    }

    async fn context(&self) -> &Context {
        self.context.get_or_init(|| Context::new(self.codebase(), self.whole)).await
    }

    /// Searches the repository for related code once for all batches, instead of once for each.
    pub(crate) async fn prepare(&self, scope: &Scope, batches: &[Vec<Piece>]) {
        if self.has_context() && batches.len() > 1 {
            self.context().await.prepare(self.codebase(), scope, batches).await;
        }
    }

    /// Builds a prompt with as much related code as the token limits allow. `shown` is its diff, and `focus` guides the
    /// choice of code. `build` makes the prompt from that code, and `bare` is the prompt without it.
    pub(crate) async fn add_context(
        &self,
        Prompts { scope, prompt_rules, .. }: &Prompts<'_>,
        (shown, focus): (&[Piece], Focus<'_>),
        bare: Prompt,
        build: impl Fn(&str) -> Prompt,
    ) -> Prompt {
        if !self.has_context() {
            return bare;
        }
        let (rules, stage) = (self.engine.rules, bare.stage);
        let diff = bare.tokens_of(&listing::list(shown, scope, prompt_rules));
        let free = self.request_tokens(stage).saturating_sub(bare.tokens());
        // The tools' share is taken from the room for the diff and the context together, but it is never more than half
        // of the free room.
        let shared = self.room_without_tools(stage, free.saturating_add(diff));
        let room = shared.saturating_sub(diff).max(free / 2);
        let wanted = rules.context_budget().for_diff(diff);
        let tokens = wanted.min(room.saturating_sub(FRAME_TOKENS));
        self.lacked_room.fetch_or(stage == Stage::Review && tokens < wanted / 2, Relaxed);
        let context = self.context().await.select(self.codebase(), scope, &focus, shown, tokens);
        let context = context.await;
        let mut prompt = if context.text.is_empty() {
            bare
        } else {
            build(&context.text).adding_to(bare, context.tokens + FRAME_TOKENS)
        };
        prompt.context = Arc::new(context);
        prompt
    }

    /// The prompt for a batch, with related code from the repository added.
    pub(crate) async fn review_prompt(&self, prompts: &Prompts<'_>, batch: &[Piece]) -> Prompt {
        let build = |context: &str| prompts.review(batch, context);
        self.add_context(prompts, (batch, Focus::Change(batch)), build(""), build).await
    }

    /// The note for the operator if any batch's prompt had room for less than half of its related code.
    pub(super) fn room_note(&self) -> Option<String> {
        let note = "A prompt had room for less than half of its related code. To make room, raise \
                    `REVIEW_MAX_INPUT_TOKENS`.";
        self.lacked_room.load(Relaxed).then(|| note.to_owned())
    }

    fn request_tokens(&self, stage: Stage) -> usize {
        self.engine.model.profile().limits(stage).prompt_tokens.or_max()
    }

    /// Creates the tool loop for one of a stage's `question_count` prompts. Each turn of tool calls sends the prompt
    /// again, so each loop gets a fixed share of the review's token limit and cannot use up another's tokens.
    pub(crate) fn tool_loop(&self, prompt: &Prompt, question_count: usize) -> ToolLoop<'_> {
        let (settings, stage) = (self.engine.settings, prompt.stage);
        let share = if stage == Stage::Verify { 3 } else { 2 };
        let price = self.engine.model.profile().price;
        let is_cached = price.is_some_and(|it| it.cached_input * 4.0 < it.input);
        let limits = Limits {
            rounds: self.rounds(stage),
            prompt_tokens: prompt.tokens(),
            request_tokens: self.request_tokens(stage),
            answer_tokens: self.engine.model.profile().limits(stage).min_answer_tokens(),
            total_tokens: settings.max_tokens.or_max() / share / question_count.max(1),
            cache_discount: if is_cached { CACHE_DISCOUNT } else { 1 },
        };
        ToolLoop::new(&self.toolbox, settings, limits, Arc::clone(&prompt.context))
    }
}
