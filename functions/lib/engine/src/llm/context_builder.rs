//! Shares a prompt's room and a review's tokens between the diff, its context and the tools.

use nitless_core::model::Stage;
use tokio::sync::OnceCell;

use crate::context::codebase::Codebase;
use crate::context::select::{Context, Focus};
use crate::context::tools::Toolbox;
use crate::llm::Engine;
use crate::llm::prompt::{Prompt, Prompts};
use crate::llm::tool_loop::{Limits, ToolLoop};
use crate::scope::Scope;
use crate::scope::listing::{self, Piece};

/// The part of a prompt's room that is kept for the tools, as a divisor.
const TOOLS_SHARE: usize = 5;
/// What the heading and the fence around the context take.
const FRAME_TOKENS: usize = 120;

/// Adds related code to prompts, and creates the tool loop for each question to the model.
pub(crate) struct ContextBuilder<'a> {
    engine: &'a Engine<'a>,
    whole: &'a Scope,
    context: OnceCell<Context>,
    toolbox: Toolbox<'a>,
}

impl<'a> ContextBuilder<'a> {
    pub(super) fn new(engine: &'a Engine<'a>, whole: &'a Scope) -> Self {
        let toolbox = Toolbox::new(Codebase::new(engine.head, engine.rules, whole), whole);
        Self { engine, whole, context: OnceCell::new(), toolbox }
    }

    pub(super) fn codebase(&self) -> &Codebase<'a> {
        &self.toolbox.codebase
    }

    fn has_context(&self) -> bool {
        self.engine.settings.context_enabled && self.codebase().is_at_hand()
    }

    /// The most rounds of tools in one question of a stage.
    pub(crate) fn rounds(&self, stage: Stage) -> usize {
        let settings = self.engine.settings;
        match stage {
            _ if !settings.tools_enabled || !self.codebase().is_at_hand() => 0,
            Stage::Review | Stage::Task(_) => settings.tool_rounds.or_max(),
            Stage::Verify | Stage::Reply | Stage::Judge => settings.concise_tool_rounds.or_max(),
            Stage::Summary | Stage::Overview | Stage::Probe => 0,
        }
    }

    /// What is left of some room once the tools have their part.
    pub(crate) fn beside_tools(&self, stage: Stage, room: usize) -> usize {
        room - if self.rounds(stage) > 0 { room / TOOLS_SHARE } else { 0 }
    }

    /// The sizes of diff that a batch may have in so much room, from the one that leaves its context
    /// and the tools all that they want to the one that leaves them nothing.
    pub(crate) fn batch_sizes(&self, room: usize) -> Vec<usize> {
        let shared = self.beside_tools(Stage::Review, room);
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

    /// Does at once the searching that the batches would each do.
    pub(crate) async fn prepare(&self, scope: &Scope, batches: &[Vec<Piece>]) {
        if self.has_context() && batches.len() > 1 {
            self.context().await.prepare(self.codebase(), scope, batches).await;
        }
    }

    /// A prompt that shows some pieces, with as much context as it is due and has room for. `build`
    /// makes it from a context, as it has made the `bare` one from none.
    pub(crate) async fn add_context(
        &self,
        Prompts { scope, rulebook, .. }: &Prompts<'_>,
        (shown, focus): (&[Piece], Focus<'_>),
        bare: Prompt,
        build: impl Fn(&str) -> Prompt,
    ) -> Prompt {
        if !self.has_context() {
            return bare;
        }
        let (rules, stage) = (self.engine.rules, bare.stage);
        let diff = bare.tokens_of(&listing::list(shown, scope, rulebook));
        let free = self.request_tokens(stage).saturating_sub(bare.tokens());
        // The tools' part is of all that the diff was planned in, and never more than half of the rest.
        let room =
            self.beside_tools(stage, free.saturating_add(diff)).saturating_sub(diff).max(free / 2);
        let tokens = rules.context_budget().for_diff(diff).min(room.saturating_sub(FRAME_TOKENS));
        let (context, tokens, related) =
            self.context().await.select(self.codebase(), scope, &focus, shown, tokens).await;
        if context.is_empty() {
            bare
        } else {
            let mut prompt = build(&context).adding_to(bare, tokens + FRAME_TOKENS);
            (prompt.related, prompt.context) = (related, context);
            prompt
        }
    }

    /// The prompt for a batch.
    pub(crate) async fn review_prompt(&self, prompts: &Prompts<'_>, batch: &[Piece]) -> Prompt {
        let build = |context: &str| prompts.review(batch, context);
        self.add_context(prompts, (batch, Focus::Change(batch)), build(""), build).await
    }

    fn request_tokens(&self, stage: Stage) -> usize {
        self.engine.model.profile().limits(stage).prompt_tokens.or_max()
    }

    /// The tools for one of `peers` questions of a stage. Each turn sends the prompt again, so each
    /// question gets a fixed part of the ceiling, and none can leave another unanswered.
    pub(crate) fn tool_loop(&self, prompt: &Prompt, peers: usize) -> ToolLoop<'_> {
        let (settings, stage) = (self.engine.settings, prompt.stage);
        let share = if stage == Stage::Verify { 3 } else { 2 };
        let limits = Limits {
            rounds: self.rounds(stage),
            prompt_tokens: prompt.tokens(),
            request_tokens: self.request_tokens(stage),
            answer_tokens: self.engine.model.profile().limits(stage).least_answer_tokens(),
            total_tokens: settings.max_tokens.or_max() / share / peers.max(1),
        };
        ToolLoop::new(&self.toolbox, settings, limits)
    }

    /// What a reader has to know of how much of the repository was at hand.
    pub(crate) fn note(&self) -> Option<String> {
        let why = self.codebase().shortfall()?.trim_end_matches('.');
        Some(format!("Not all of the repository was searched: {why}."))
    }
}
