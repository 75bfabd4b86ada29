//! The operator's settings for the model and for the size of each call.

use std::time::Duration;

use nitless_settings::{BaseUrl, Cap, Secret, choice, declare};
use serde::Serialize;
use strum::{EnumString, VariantNames};

use crate::endpoint::{Endpoint, EndpointSettings};
use crate::headers::Headers;
use crate::options::{Margin, OptionsByModel};
use crate::protocol::Protocol;
use crate::provider::Provider;

declare! {
    /// The main model, its server, and how it is called.
    pub struct ModelSettings: "Model" {
        /// The provider that serves the model. It sets the default URL and protocol. When unset, it is inferred from
        /// `AI_BASE_URL`, and an unknown host is taken as OpenAI-compatible.
        pub(crate) provider: Option<Provider> = "AI_PROVIDER";
        /// The root of the API, such as `http://127.0.0.1:8080/v1`. This or `AI_PROVIDER` is required.
        pub(crate) base_url: Option<BaseUrl> = "AI_BASE_URL";
        /// The provider's API key. Every hosted provider requires one except SAP AI Core, which has its own settings,
        /// and Bedrock, which uses your AWS credentials if there is no key.
        pub(crate) key: Option<Secret> = "AI_API_KEY";
        /// The model's name. Required, unless the server lists exactly one model.
        pub(crate) model: Option<String> = "AI_MODEL";
        /// The API protocol for calling the model. Set it only if it is not the provider's usual one.
        pub(crate) protocol: Option<Protocol> = "AI_PROTOCOL";
        /// Bedrock's region, if it is not `AWS_REGION`.
        pub(crate) region: Option<String> = "AI_REGION";
        /// The Hugging Face organisation to bill for model calls that go through Hugging Face.
        pub(crate) bill_to: Option<String> = "AI_BILL_TO";
        /// More headers for the requests to a host, such as `{api.anthropic.com: {anthropic-workspace-id: wrkspc_…}}`.
        pub(crate) headers: Option<Headers> = "AI_HEADERS";
        /// Whether the model's answers are streamed. If not, each whole answer has to arrive within `AI_TIMEOUT`.
        pub(crate) streams: bool = "AI_STREAM" or "true";
        /// Limits, sampling and prices for each model, such as
        /// `{my-model: {context-tokens: 8192, input-per-1m: 0.14, output-per-1m: 0.28}}`.
        pub(crate) model_options: Option<OptionsByModel> = "AI_MODELS";
        /// How long a model call may receive nothing before it fails; 0 for no limit. While its server sends pings, a
        /// model may think for 6 times as long. An answer that keeps arriving may take 72 times as long.
        pub(crate) idle_timeout: Duration = "AI_TIMEOUT" or "300s";
        /// The most model calls that run at once, in a whole deployment or one `nitless review`. Reviews take turns.
        /// When unset, an Ollama that you run gets one call at a time, and other servers have no limit.
        pub(crate) max_concurrent_calls: Option<Cap> = "AI_MAX_CONCURRENT_CALLS";
        /// Whether requests tell the model how hard to reason. When false, the model reasons as it does by default.
        /// When unset, only the families of models that are known to reason are told.
        pub(crate) reasoning_enabled: Option<bool> = "AI_REASONING_ENABLED";
        /// How hard the model reasons when it reviews. `AI_REASONING_ENABLED` decides whether this is sent.
        pub(crate) effort: Effort = "AI_REASONING_EFFORT" or "medium";
        /// How hard the model reasons when it verifies and summarises. When unset, it is the lesser of `medium` and
        /// `AI_REASONING_EFFORT`.
        pub(crate) concise_effort: Option<Effort> = "AI_REASONING_EFFORT_CONCISE";
        /// The most tries of a model call that meets a rate limit, an outage or a timeout, counting the first. With 0
        /// or 1 it is not repeated.
        pub(crate) attempts: usize = "REVIEW_MAX_AI_RETRIES" or "5";
        /// The wait before the second try of a failed model call, in milliseconds. It doubles with each further try.
        pub(crate) retry_delay_ms: u32 = "REVIEW_AI_RETRY_BASE_DELAY_MS" or "2000";
    }
}

impl ModelSettings {
    /// The most model calls that may run at once on `server`. For `None`, the cap that is shared by all servers that
    /// have none of their own.
    pub(crate) fn concurrency(&self, server: Option<&Endpoint>) -> Cap {
        // Ollama answers one call at a time by default. The others wait in silence, and time out.
        let is_ollama = server.is_some_and(Endpoint::is_own_ollama);
        self.max_concurrent_calls.unwrap_or(if is_ollama { Cap::at(1) } else { Cap::NONE })
    }

    /// The settings that name the main model and its server.
    pub(crate) fn endpoint(&self) -> EndpointSettings {
        let Self { provider, base_url, key, model, protocol, .. } = self.clone();
        EndpointSettings { prefix: "AI", provider, base_url, key, model, protocol }
    }
}

declare! {
    /// Optional models besides `AI_MODEL`: for shorter answers, for verifying, as a fallback and for specialists.
    pub struct ExtraModelSettings: "Further models" {
        /// The model that verifies findings, writes summaries and replies to comments, if it is not `AI_MODEL`.
        concise_model: Option<String> = "AI_CONCISE_MODEL";
        /// The provider of `AI_CONCISE_MODEL`, if that model is not on the server of `AI_MODEL`.
        concise_provider: Option<Provider> = "AI_CONCISE_PROVIDER";
        /// The root URL of the API for `AI_CONCISE_MODEL`, if that model is not on the server of `AI_MODEL`.
        concise_base_url: Option<BaseUrl> = "AI_CONCISE_BASE_URL";
        /// The API key for `AI_CONCISE_MODEL`. `AI_API_KEY` is sent only to the server of `AI_MODEL`.
        concise_key: Option<Secret> = "AI_CONCISE_API_KEY";
        /// The model that verifies findings. When unset, `AI_CONCISE_MODEL` does that, or else `AI_MODEL`.
        verifier_model: Option<String> = "AI_VERIFIER_MODEL";
        /// The provider of `AI_VERIFIER_MODEL`, if that model is not on the server of `AI_MODEL`.
        verifier_provider: Option<Provider> = "AI_VERIFIER_PROVIDER";
        /// The root URL of the API for `AI_VERIFIER_MODEL`, if that model is not on the server of `AI_MODEL`.
        verifier_base_url: Option<BaseUrl> = "AI_VERIFIER_BASE_URL";
        /// The API key for `AI_VERIFIER_MODEL`. `AI_API_KEY` is sent only to the server of `AI_MODEL`.
        verifier_key: Option<Secret> = "AI_VERIFIER_API_KEY";
        /// The model that answers when another model is down, rate-limited or out of credit, or refuses to answer.
        fallback_model: Option<String> = "AI_FALLBACK_MODEL";
        /// The provider of `AI_FALLBACK_MODEL`, if that model is not on the server of `AI_MODEL`.
        fallback_provider: Option<Provider> = "AI_FALLBACK_PROVIDER";
        /// The root URL of the API for `AI_FALLBACK_MODEL`, if that model is not on the server of `AI_MODEL`.
        fallback_base_url: Option<BaseUrl> = "AI_FALLBACK_BASE_URL";
        /// The API key for `AI_FALLBACK_MODEL`. `AI_API_KEY` is sent only to the server of `AI_MODEL`.
        fallback_key: Option<Secret> = "AI_FALLBACK_API_KEY";
        /// Further models on the server of `AI_MODEL` that a repository may choose for its specialist reviewers.
        pub(crate) specialists: Vec<String> = "AI_SPECIALIST_MODELS";
    }
}

impl ExtraModelSettings {
    /// The settings of the concise model, the verifier and the fallback, in that order.
    pub(crate) fn endpoints(self) -> [EndpointSettings; 3] {
        [
            EndpointSettings {
                prefix: "AI_CONCISE",
                provider: self.concise_provider,
                base_url: self.concise_base_url,
                key: self.concise_key,
                model: self.concise_model,
                protocol: None,
            },
            EndpointSettings {
                prefix: "AI_VERIFIER",
                provider: self.verifier_provider,
                base_url: self.verifier_base_url,
                key: self.verifier_key,
                model: self.verifier_model,
                protocol: None,
            },
            EndpointSettings {
                prefix: "AI_FALLBACK",
                provider: self.fallback_provider,
                base_url: self.fallback_base_url,
                key: self.fallback_key,
                model: self.fallback_model,
                protocol: None,
            },
        ]
    }
}

declare! {
    /// How many tokens one model call may use.
    pub struct BudgetSettings: "Token budget" {
        /// The most tokens in one model call, including those kept free for the answer. A larger change is reviewed in
        /// batches. The default shrinks to fit the model's declared limits.
        pub(crate) max_input: Cap = "REVIEW_MAX_INPUT_TOKENS" or "48000";
        /// How many of `REVIEW_MAX_INPUT_TOKENS` are kept free for the answer. The default shrinks to at most a quarter
        /// of that limit.
        pub(crate) output_buffer: usize = "REVIEW_OUTPUT_BUFFER_TOKENS" or "8192";
        /// The fraction that a prompt may fill of the tokens that are not kept free for the answer. The rest is a
        /// safety margin, since each model counts tokens in its own way.
        pub(crate) margin: Margin = "REVIEW_TOKEN_SAFETY_MARGIN" or "0.9";
        /// The most tokens in an answer when verifying or summarising, reasoning included. The default is 32000 for a
        /// model that reasons. It shrinks to a quarter of the model's declared context, or half if it reasons on
        /// Ollama.
        pub(crate) concise_max_output: Cap = "REVIEW_CONCISE_MAX_OUTPUT_TOKENS" or "8192";
    }
}

/// How hard a model reasons, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

choice!(Effort);
