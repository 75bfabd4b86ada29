//! Adjusts a model's options to how the user's own Ollama runs it.

use nitless_settings::Problems;

use super::resolve::SharedSettings;
use crate::client::ResolvedModel;
use crate::options::ModelOptions;
use crate::server::Server;
use crate::server::ollama::OllamaModel;

/// The context size to assume while the real one is not known: the smallest of Ollama's defaults. Ollama silently drops
/// what does not fit, and code that it dropped would count as reviewed.
pub(super) const ASSUMED_CONTEXT: usize = 4_096;
/// The smallest context size, in tokens, at which a model on Ollama has room for reasoning and for tools.
pub(super) const USEFUL_CONTEXT: usize = 16_384;

impl SharedSettings {
    /// Works out a model's limits and parameters again, with what its Ollama server reports. If Ollama does not answer,
    /// they stay as they are: the server may be down, and may serve only the fallback model.
    pub(super) async fn fit_to_ollama(
        &self,
        server: &Server,
        resolved: &mut ResolvedModel,
        warnings: &mut Vec<String>,
    ) -> Result<(), Problems> {
        let name = resolved.profile.name.clone();
        let mut problems = Problems::default();
        match server.ask_ollama(&name).await {
            Ok(reported) => {
                *resolved =
                    self.resolve(&name, &server.endpoint, Some(reported), warnings, &mut problems);
            }
            Err(error) => warnings.push(format!(
                "Ollama did not report the context size of `{name}`, so Nitless assumes the \
                 context-tokens in AI_MODELS, or else {ASSUMED_CONTEXT}: {error}"
            )),
        }
        problems.check()
    }
}

/// Whether the name is that of a `gpt-oss` model, which ignores a request not to think. See
/// `docs/capabilities/thinking.mdx` in Ollama's source.
pub(super) fn always_thinks(name: &str) -> bool {
    name.to_lowercase().contains("gpt-oss")
}

impl OllamaModel {
    /// Copies what Ollama reported about a model into `options`. The operator's values stay, except a context size
    /// larger than the real one. If `must_think`, a reasoning model gets tokens for reasoning even in a small context.
    pub(super) fn apply(
        self,
        name: &str,
        must_think: bool,
        options: &mut ModelOptions,
        warnings: &mut Vec<String>,
    ) {
        let real = self.context_tokens;
        if real < options.context_tokens.unwrap_or(USEFUL_CONTEXT) {
            let effect =
                if real < USEFUL_CONTEXT { ", too few for thinking and tools" } else { "" };
            warnings.push(format!(
                "Ollama runs `{name}` with a context of only {real} tokens{effect}; start it with a \
                 larger OLLAMA_CONTEXT_LENGTH, such as {}",
                options.context_tokens.unwrap_or(0).max(2 * USEFUL_CONTEXT)
            ));
        }
        let context = options.context_tokens.map_or(real, |declared| declared.min(real));
        options.context_tokens = Some(context);
        options.thinks_in_context = self.thinks && (must_think || context >= USEFUL_CONTEXT);
        // Ollama's chat completions set both to 1 where a request has none, whatever the Modelfile says.
        if let Some((temperature, top_p)) = self.sampling {
            options.temperature.get_or_insert(temperature);
            options.top_p.get_or_insert(top_p);
        }
    }
}
