//! Tells the user how to set what is missing or wrong, with commands that can be pasted.

use anyhow::anyhow;
use nitless_models::ModelConfig;
use nitless_settings::{Problems, Sources};

/// The arguments of a `nitless` command that sets up a hosted model, and asks for its API key.
pub(crate) const SET_HOSTED_MODEL: &str =
    "config set AI_PROVIDER=anthropic AI_MODEL=claude-sonnet-5-6 AI_API_KEY";

const HOW_TO_SET: &str = "Set each in the environment, or with `nitless config set NAME=value`.";

/// The error of a command that needs a model and has wrong or missing settings. If no model is chosen, it shows
/// commands that set one up.
pub(crate) fn settings_error(problems: &Problems, sources: &Sources) -> anyhow::Error {
    if ModelConfig::is_chosen(sources) {
        return anyhow!("{problems}\n{HOW_TO_SET}");
    }
    let mut others = Problems::default();
    for (name, why) in problems.iter().filter(|(name, _)| *name != "AI_BASE_URL") {
        others.add(name, why);
    }
    if others.is_empty() {
        anyhow!("{}", model_examples())
    } else {
        anyhow!("{}\n\nAlso, {others}", model_examples())
    }
}

fn model_examples() -> String {
    format!(
        "\
no model is set up. Run one of these commands, and then try again.

A hosted model, such as anthropic, openai or gemini. The command asks for your API key:
  nitless {SET_HOSTED_MODEL}

A model that you have pulled into Ollama on this machine:
  nitless config set AI_PROVIDER=ollama AI_MODEL=gpt-oss:20b

Any other server with an OpenAI-compatible API:
  nitless config set AI_BASE_URL=http://127.0.0.1:8080/v1

Environment variables with the same names work too. To see what a review would read, you need no model:
  nitless review --estimate"
    )
}
