//! Fits a model's settings to how an Ollama of the user's own runs it.

use nitless_settings::Problems;

use super::pick::Common;
use crate::client::Chosen;
use crate::server::Server;
use crate::server::ollama::Served;
use crate::tuning::Tuning;

/// The smallest of Ollama's default contexts. Ollama silently drops what does not fit, and code that
/// it dropped would count as reviewed, so this is assumed while the real context is not known.
pub(super) const ASSUMED_CONTEXT: usize = 4_096;
/// A smaller context has no room for thinking, and little or none for tools.
pub(super) const USEFUL_CONTEXT: usize = 16_384;

impl Common {
    /// Chooses a model's limits and parameters again, from what its server tells. A server that does
    /// not tell leaves them as they are: it may be down, and may be only the fallback's.
    pub(super) async fn fit_to_ollama(
        &self,
        server: &Server,
        chosen: &mut Chosen,
    ) -> Result<(), Problems> {
        let name = chosen.profile.name.clone();
        let (mut problems, mut warnings) = (Problems::default(), Vec::new());
        match server.ask_ollama(&name).await {
            Ok(told) => {
                *chosen = self.choose(&name, &server.endpoint, Some(told), &mut warnings, &mut problems);
            }
            Err(error) => warnings.push(format!(
                "Ollama did not tell the context of `{name}`, so it is taken to be the context-tokens \
                 in AI_MODELS, or else {ASSUMED_CONTEXT}: {error}"
            )),
        }
        for warning in warnings {
            tracing::warn!("{warning}");
        }
        problems.check()
    }
}

/// Whether a model ignores a request not to think. See `docs/capabilities/thinking.mdx` in Ollama's source.
pub(super) fn always_thinks(name: &str) -> bool {
    name.to_lowercase().contains("gpt-oss")
}

impl Served {
    /// Puts what the server has told into a model's entry. The operator's own values stand, except
    /// for a context that is larger than the real one. A model that `must_think` gets room for that in any context.
    pub(super) fn apply(
        self,
        name: &str,
        must_think: bool,
        tuning: &mut Tuning,
        warnings: &mut Vec<String>,
    ) {
        let real = self.context_tokens;
        if real < tuning.context_tokens.unwrap_or(USEFUL_CONTEXT) {
            let effect =
                if real < USEFUL_CONTEXT { ", too few for thinking and tools" } else { "" };
            warnings.push(format!(
                "Ollama runs `{name}` with a context of only {real} tokens{effect}; start it with a \
                 larger OLLAMA_CONTEXT_LENGTH, such as {}",
                tuning.context_tokens.unwrap_or(0).max(2 * USEFUL_CONTEXT)
            ));
        }
        let context = tuning.context_tokens.map_or(real, |declared| declared.min(real));
        tuning.context_tokens = Some(context);
        tuning.thinks_in_context = self.thinks && (must_think || context >= USEFUL_CONTEXT);
        // Ollama's chat completions set both to 1 where a request has none, whatever the Modelfile says.
        if let Some((temperature, top_p)) = self.sampling {
            tuning.temperature.get_or_insert(temperature);
            tuning.top_p.get_or_insert(top_p);
        }
    }
}
