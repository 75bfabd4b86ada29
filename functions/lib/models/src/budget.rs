//! Works out how large each call may be.
//!
//! A default shrinks to fit what the operator set, so only two values that the operator set can conflict.

use nitless_core::model::{LaneLimits, PLAIN_ANSWER_TOKENS, Stage};
use nitless_settings::{Cap, Group, Problems, Sources};

use crate::BudgetSettings;
use crate::options::ModelOptions;

const MAX_INPUT: &str = "REVIEW_MAX_INPUT_TOKENS";
const OUTPUT_BUFFER: &str = "REVIEW_OUTPUT_BUFFER_TOKENS";
const CONCISE_MAX_OUTPUT: &str = "REVIEW_CONCISE_MAX_OUTPUT_TOKENS";

/// The most tokens for one call to a model whose options have no `max-input-tokens`. It does not apply if
/// `REVIEW_MAX_INPUT_TOKENS` is set to no limit.
const DEFAULT_INPUT_CAP: usize = 128_000;
/// The default limit on output tokens for a model that reasons. OpenAI advises at least 25,000.
const REASONING_OUTPUT_CAP: usize = 32_000;
/// The limit on output tokens for a second call, after a model has used up the first call's limit on reasoning. It is
/// less than twice the first limit, because a call has to end within a Lambda's 15 minutes.
const REASONING_RETRY_CAP: usize = 48_000;
/// By default, the output limit is at most the model's context size divided by this (by 2 for a reasoning model on
/// Ollama). The tokens kept free for the answer are at most a call's token limit divided by this.
const ANSWER_SHARE_DIVISOR: usize = 4;

/// One value for each kind of model call: `main` for reviews and other long answers, and `concise` for short ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Lanes<T> {
    pub(crate) main: T,
    pub(crate) concise: T,
}

impl<T> Lanes<T> {
    fn map<U>(self, change: impl Fn(T) -> U) -> Lanes<U> {
        Lanes { main: change(self.main), concise: change(self.concise) }
    }

    pub(crate) fn of(self, stage: Stage) -> T {
        if stage.is_concise() { self.concise } else { self.main }
    }
}

/// The token limits of one model's calls, as they follow from the settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallSizes {
    /// The prompt and answer sizes that a review plans its calls with.
    pub(crate) limits: Lanes<LaneLimits>,
    /// For each lane, the limit on output tokens that is sent in requests to the model.
    pub(crate) output_caps: Lanes<Cap>,
    /// Whether the operator chose the limit on output tokens.
    pub(crate) is_cap_set: Lanes<bool>,
}

/// A number of tokens that the operator set, and the name of its setting or option.
#[derive(Clone, Copy)]
struct SetCount {
    name: &'static str,
    tokens: usize,
}

impl SetCount {
    fn new(name: &'static str, tokens: Option<usize>) -> Option<Self> {
        Some(Self { name, tokens: tokens? })
    }

    /// Records a settings error with this setting's name, its number of tokens, and `why` that is wrong.
    fn add_problem(self, why: &str, problems: &mut Problems) {
        let Self { name, tokens } = self;
        let is_setting = BudgetSettings::SETTINGS.iter().any(|setting| setting.name == name);
        let name = if is_setting { name.to_owned() } else { format!("AI_MODELS, {name}") };
        problems.add(name, format!("{tokens} {why}"));
    }
}

/// The settings for how many tokens one model call may use, and which of them the operator set.
#[derive(Debug, Clone)]
pub(crate) struct Budget {
    settings: BudgetSettings,
    set_names: Vec<&'static str>,
}

impl Budget {
    pub(crate) fn read(sources: &Sources, problems: &mut Problems) -> Self {
        let names = BudgetSettings::SETTINGS.iter().map(|setting| setting.name);
        Self {
            settings: BudgetSettings::read(sources, problems),
            set_names: names.filter(|name| sources.get(name).is_some()).collect(),
        }
    }

    /// Works out a model's token limits, and records contradicting settings in `problems`. A reasoning model
    /// (`reasons`) gets a higher output limit, which takes room from the prompt only if the context is too small for
    /// both.
    pub(crate) fn fit(
        &self,
        model: &ModelOptions,
        reasons: bool,
        problems: &mut Problems,
    ) -> CallSizes {
        let is_output_shared = !model.separate_output_budget;
        let context = model.context_tokens.unwrap_or(usize::MAX);
        let budget = self.capped_input(model).min(context);
        let buffer = self.buffer(model).map(|buffer| buffer.tokens);

        let share = |whole: usize| (whole / ANSWER_SHARE_DIVISOR).max(1);
        let reserve = buffer.unwrap_or(self.settings.output_buffer.min(share(budget)));
        // An answer has to fit a reserve that the operator set.
        let max_answer = match buffer {
            Some(buffer) if is_output_shared && buffer > 0 => buffer,
            _ => usize::MAX,
        };
        let (default_cap, retry_cap) = if reasons {
            (REASONING_OUTPUT_CAP, REASONING_RETRY_CAP)
        } else {
            // A model that we do not know may turn out to reason.
            (PLAIN_ANSWER_TOKENS, REASONING_OUTPUT_CAP)
        };
        // A quarter of a local model's small context would all go to thinking.
        let answer_room = if model.thinks_in_context { context / 2 } else { share(context) };
        let default_cap = Cap::at(default_cap.min(answer_room).min(max_answer));
        let set_caps = Lanes {
            main: model.max_output_tokens.map(Cap::at),
            concise: self
                .set_names
                .contains(&CONCISE_MAX_OUTPUT)
                .then_some(self.settings.concise_max_output),
        };

        let margin = model.margin().unwrap_or(self.settings.margin);
        let limits = |set_cap: Option<Cap>| {
            let answer_tokens = set_cap.unwrap_or(default_cap).get().unwrap_or(reserve);
            let room = if is_output_shared {
                budget.saturating_sub(reserve).min(context.saturating_sub(answer_tokens))
            } else {
                budget
            };
            let prompt_tokens =
                if budget == usize::MAX { Cap::NONE } else { Cap::at(margin.of(room).max(1)) };
            let free = if is_output_shared && model.context_tokens.is_some() {
                context - room
            } else {
                usize::MAX
            };
            let retry_answer_tokens = match set_cap {
                Some(_) => answer_tokens,
                None => retry_cap.min(free).min(max_answer).max(answer_tokens),
            };
            LaneLimits { prompt_tokens, answer_tokens, retry_answer_tokens }
        };

        if is_output_shared {
            self.check_reserve(model, budget, problems);
            self.check_context(model, problems);
        }
        CallSizes {
            limits: set_caps.map(limits),
            output_caps: set_caps.map(|cap| cap.unwrap_or(default_cap)),
            is_cap_set: set_caps.map(|cap| cap.is_some()),
        }
    }

    /// Warns that the operator's `REVIEW_MAX_INPUT_TOKENS` cannot be used in full, if the model's limit is lower. That
    /// limit is its `max-input-tokens`, or else [`DEFAULT_INPUT_CAP`].
    pub(crate) fn warning(&self, model: &ModelOptions) -> Option<String> {
        let wanted = self.if_set(MAX_INPUT, self.settings.max_input.get())?.tokens;
        let capped = self.capped_input(model);
        (capped < wanted).then(|| {
            format!(
                "{MAX_INPUT} is {wanted}, but only {capped} are used; to use more, raise this \
                 model's max-input-tokens in AI_MODELS"
            )
        })
    }

    fn capped_input(&self, model: &ModelOptions) -> usize {
        match self.settings.max_input.get() {
            Some(budget) => budget.min(model.max_input_tokens.unwrap_or(DEFAULT_INPUT_CAP)),
            None => model.max_input_tokens.unwrap_or(usize::MAX),
        }
    }

    /// Pairs `tokens` with the setting's `name`. `None` unless the operator set that setting to a number.
    fn if_set(&self, name: &'static str, tokens: Option<usize>) -> Option<SetCount> {
        if self.set_names.contains(&name) { SetCount::new(name, tokens) } else { None }
    }

    /// The number of tokens to keep free for the answer, if the operator set it.
    fn buffer(&self, model: &ModelOptions) -> Option<SetCount> {
        let own = SetCount::new("output-buffer-tokens", model.output_buffer_tokens);
        own.or(self.if_set(OUTPUT_BUFFER, Some(self.settings.output_buffer)))
    }

    fn check_reserve(&self, model: &ModelOptions, budget: usize, problems: &mut Problems) {
        let Some(buffer) = self.buffer(model) else { return };
        if buffer.tokens >= budget {
            let why = format!("leaves no room for a prompt in a call of {budget} tokens");
            buffer.add_problem(&why, problems);
        }
        if let Some(cap) = model.max_output_tokens.filter(|&cap| cap > buffer.tokens) {
            buffer.add_problem(&format!("must be at least max-output-tokens ({cap})"), problems);
        }
    }

    fn check_context(&self, model: &ModelOptions, problems: &mut Problems) {
        let Some(context) = model.context_tokens else { return };
        let exceeds = format!("exceeds the model's context-tokens ({context})");
        let main_cap = SetCount::new("max-output-tokens", model.max_output_tokens);
        let concise_cap = self.if_set(CONCISE_MAX_OUTPUT, self.settings.concise_max_output.get());
        let largest_cap = main_cap.into_iter().chain(concise_cap).max_by_key(|cap| cap.tokens);
        if let Some(cap) = largest_cap.filter(|cap| cap.tokens >= context) {
            let why = format!("leaves no room for a prompt in context-tokens ({context})");
            cap.add_problem(&why, problems);
        }

        let input_cap = SetCount::new("max-input-tokens", model.max_input_tokens);
        let budget = self.settings.max_input.get().map(|_| self.capped_input(model));
        for (input, output) in
            [(input_cap, main_cap), (self.if_set(MAX_INPUT, budget), largest_cap)]
        {
            let Some(input) = input else { continue };
            if input.tokens > context {
                input.add_problem(&exceeds, problems);
            } else if let Some(SetCount { name, tokens }) = output
                && input.tokens.saturating_add(tokens) > context
            {
                input.add_problem(&format!("plus {name} ({tokens}) {exceeds}"), problems);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nitless_settings::Origin;

    use super::*;

    const MARGIN: &str = "REVIEW_TOKEN_SAFETY_MARGIN";

    fn read(settings: &[(&str, &str)], entry: &str) -> (Budget, ModelOptions) {
        let sources = Sources::default().then(Origin::Environment, settings.iter().copied());
        let mut problems = Problems::default();
        let budget = Budget::read(&sources, &mut problems);
        problems.check().unwrap();
        (budget, serde_saphyr::from_str(&format!("{{{entry}}}")).unwrap())
    }

    /// The room for a prompt and the output cap, for the main lane and then the concise one.
    fn fit(settings: &[(&str, &str)], entry: &str) -> Result<[Option<usize>; 4], String> {
        let (budget, model) = read(settings, entry);
        let mut problems = Problems::default();
        let CallSizes { limits, output_caps: caps, .. } = budget.fit(&model, false, &mut problems);
        problems.check().map_err(|problems| problems.to_string())?;
        Ok([limits.main.prompt_tokens, caps.main, limits.concise.prompt_tokens, caps.concise]
            .map(Cap::get))
    }

    #[track_caller]
    fn check(settings: &[(&str, &str)], entry: &str, expected: [usize; 4]) {
        assert_eq!(fit(settings, entry), Ok(expected.map(|tokens| Cap::at(tokens).get())));
    }

    #[test]
    fn the_reserve_and_the_margin_are_subtracted_from_the_budget() {
        check(&[], "", [35_827, 8192, 35_827, 8192]);
        check(&[(MARGIN, "0.5")], "", [19_904, 8192, 19_904, 8192]);
        check(&[(MARGIN, "1"), (OUTPUT_BUFFER, "10000")], "", [38_000, 8192, 38_000, 8192]);
        check(&[(MARGIN, "1"), (MAX_INPUT, "100000")], "", [91_808, 8192, 91_808, 8192]);
    }

    #[test]
    fn a_models_entry_overrules_the_general_settings() {
        let general = [(MARGIN, "0.5"), (OUTPUT_BUFFER, "100")];
        let entry = "token-safety-margin: 1, output-buffer-tokens: 9000, max-input-tokens: 20000";
        check(&general, entry, [11_000, 8192, 11_000, 8192]);
    }

    #[test]
    fn defaults_shrink_to_fit_declared_limits() {
        check(&[], "context-tokens: 8192", [5529, 2048, 5529, 2048]);
        check(&[], "max-input-tokens: 4000", [2700, 8192, 2700, 8192]);
        check(&[(MAX_INPUT, "4000")], "", [2700, 8192, 2700, 8192]);
        check(&[(OUTPUT_BUFFER, "1000")], "", [42_300, 1000, 42_300, 1000]);
        check(&[], "max-output-tokens: 64000", [35_827, 64_000, 35_827, 8192]);
        check(&[], "context-tokens: 8192, max-output-tokens: 4192", [3600, 4192, 5529, 2048]);
        check(&[(CONCISE_MAX_OUTPUT, "4192")], "context-tokens: 8192", [5529, 2048, 3600, 4192]);
    }

    #[test]
    fn a_model_that_reasons_gets_the_room_that_its_context_and_the_operator_leave() {
        for (settings, entry, expected) in [
            (&[][..], "", [35_827, 32_000, 48_000]),
            (&[], "context-tokens: 200000", [35_827, 32_000, 48_000]),
            (&[], "context-tokens: 64000", [35_827, 16_000, 24_192]),
            (&[], "context-tokens: 8192", [5529, 2048, 2048]),
            (&[], "max-output-tokens: 9000", [35_827, 9000, 9000]),
            (&[(OUTPUT_BUFFER, "8192")], "", [35_827, 8192, 8192]),
        ] {
            let (budget, model) = read(settings, entry);
            let lane = budget.fit(&model, true, &mut Problems::default()).limits.main;
            let found = [lane.prompt_tokens.or_max(), lane.answer_tokens, lane.retry_answer_tokens];
            assert_eq!(found, expected, "{entry}");
        }
    }

    #[test]
    fn zero_removes_a_cap_but_not_the_models_own_limits() {
        check(&[(MAX_INPUT, "0"), (CONCISE_MAX_OUTPUT, "0")], "", [0, 8192, 0, 0]);
        check(&[(MAX_INPUT, "0")], "context-tokens: 8192", [5529, 2048, 5529, 2048]);
    }

    #[test]
    fn a_separate_output_budget_takes_nothing_from_the_prompt() {
        let entry = "separate-output-budget: true, context-tokens: 40000, max-output-tokens: 90000";
        check(&[(OUTPUT_BUFFER, "10")], entry, [36_000, 90_000, 36_000, 8192]);
    }

    #[test]
    fn a_prompt_and_its_answer_fit_any_declared_context() {
        for context in (8..300_000).step_by(997) {
            let [prompt, answer, ..] = fit(&[], &format!("context-tokens: {context}")).unwrap();
            assert!(prompt.unwrap() + answer.unwrap() <= context, "{context}");
        }
    }

    #[test]
    fn values_that_the_operator_set_can_contradict_each_other() {
        for (settings, entry, why) in [
            (
                &[][..],
                "context-tokens: 9000, max-input-tokens: 8000, max-output-tokens: 2000",
                "AI_MODELS, max-input-tokens: 8000 plus max-output-tokens (2000) exceeds",
            ),
            (
                &[(MAX_INPUT, "8000"), (CONCISE_MAX_OUTPUT, "2000")],
                "context-tokens: 9000, max-output-tokens: 500",
                "REVIEW_MAX_INPUT_TOKENS: 8000 plus REVIEW_CONCISE_MAX_OUTPUT_TOKENS (2000) exceeds",
            ),
            (&[(MAX_INPUT, "48000")], "context-tokens: 9000", "48000 exceeds the model's context"),
            (&[], "context-tokens: 900, max-output-tokens: 900", "900 leaves no room for a prompt"),
            (&[(OUTPUT_BUFFER, "48000")], "", "48000 leaves no room for a prompt"),
            (
                &[(OUTPUT_BUFFER, "100")],
                "max-output-tokens: 200",
                "100 must be at least max-output",
            ),
        ] {
            let message = fit(settings, entry).unwrap_err();
            assert!(message.contains(why), "{message}");
        }
    }

    #[test]
    fn only_a_budget_that_the_operator_set_is_lowered_with_a_warning() {
        let warning = |settings, entry| {
            let (budget, model) = read(settings, entry);
            budget.warning(&model)
        };
        assert!(warning(&[(MAX_INPUT, "200000")], "").unwrap().contains("only 128000"));
        assert_eq!(warning(&[(MAX_INPUT, "200000")], "max-input-tokens: 200000"), None);
        assert_eq!(warning(&[], "max-input-tokens: 4000"), None);
    }
}
