//! The table of providers.
//!
//! To add an OpenAI-compatible one, add a variant to [`Provider`] and a row to [`Provider::spec`], and run `make docs`.

use nitless_settings::choice;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator, VariantNames};
use url::Url;

use crate::dialect::{Format, ToolSupport};
use crate::protocol::Protocol;

/// A service or a program that serves models. In lower case, a variant's name is its value of `AI_PROVIDER`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Provider {
    OpenAi,
    Anthropic,
    Bedrock,
    Azure,
    Gemini,
    DeepSeek,
    OpenRouter,
    HuggingFace,
    Ollama,
    AiCore,
}

choice!(Provider);

/// The values of `AI_PROVIDER`.
pub const PROVIDERS: &[&str] = Provider::VARIANTS;

/// Where a provider's API is, and what it accepts.
pub(crate) struct ProviderSpec {
    /// The default `AI_BASE_URL`, if all users of the provider have the same one.
    pub(crate) url: Option<&'static str>,
    /// The hosts of the provider's paid service, where an API key and a model's name must be set. In a host, `*` stands
    /// for one DNS label.
    pub(crate) hosts: &'static [&'static str],
    /// The API's path, such as `v1`, which is added to an `AI_BASE_URL` that has no path. Some providers document only
    /// their host, so that is what people paste.
    pub(crate) api_path: &'static [&'static str],
    /// The default `AI_PROTOCOL`. `default_protocol` in `endpoint.rs` has the exceptions.
    pub(crate) protocol: Protocol,
    /// Whether the provider accepts tools in a request, and whether it does so together with a response format.
    pub(crate) tools: ToolSupport,
    /// The response format to try first in chat completions.
    pub(crate) chat_format: Format,
    /// Whether chat completions take OpenAI's newer fields, `max_completion_tokens` and `store`.
    pub(crate) has_openai_fields: bool,
    /// Whether the provider's chat completions take DeepSeek's `thinking` field, and need the reasoning of each earlier
    /// reply sent back.
    pub(crate) has_deepseek_thinking: bool,
}

/// The [`ProviderSpec`] for an unknown OpenAI-compatible server. Known providers take their defaults from it.
const COMPATIBLE: ProviderSpec = ProviderSpec {
    url: None,
    hosts: &[],
    api_path: &[],
    protocol: Protocol::Chat,
    tools: ToolSupport::WithoutFormat,
    chat_format: Format::Schema,
    has_openai_fields: false,
    has_deepseek_thinking: false,
};

impl Provider {
    pub(crate) fn spec(self) -> ProviderSpec {
        match self {
            Self::OpenAi => ProviderSpec {
                url: Some("https://api.openai.com/v1"),
                hosts: &["api.openai.com", "*.api.openai.com"],
                tools: ToolSupport::Full,
                has_openai_fields: true,
                ..COMPATIBLE
            },
            Self::Anthropic => ProviderSpec {
                url: Some("https://api.anthropic.com/v1"),
                hosts: &["api.anthropic.com"],
                api_path: &["v1"],
                protocol: Protocol::Messages,
                tools: ToolSupport::Full,
                ..COMPATIBLE
            },
            // Bedrock's URL and hosts depend on the region: see `default_url` and `of_host`.
            Self::Bedrock => ProviderSpec {
                protocol: Protocol::Converse,
                tools: ToolSupport::Full,
                ..COMPATIBLE
            },
            Self::Azure => ProviderSpec {
                hosts: &[
                    "*.openai.azure.com",
                    "*.services.ai.azure.com",
                    "*.cognitiveservices.azure.com",
                ],
                api_path: &["openai", "v1"],
                tools: ToolSupport::Full,
                has_openai_fields: true,
                ..COMPATIBLE
            },
            Self::Gemini => ProviderSpec {
                url: Some("https://generativelanguage.googleapis.com/v1beta/openai"),
                hosts: &["generativelanguage.googleapis.com"],
                tools: ToolSupport::Full,
                ..COMPATIBLE
            },
            Self::DeepSeek => ProviderSpec {
                url: Some("https://api.deepseek.com/v1"),
                hosts: &["api.deepseek.com"],
                tools: ToolSupport::Full,
                chat_format: Format::Object,
                has_deepseek_thinking: true,
                ..COMPATIBLE
            },
            Self::OpenRouter => ProviderSpec {
                url: Some("https://openrouter.ai/api/v1"),
                hosts: &["openrouter.ai"],
                ..COMPATIBLE
            },
            Self::HuggingFace => ProviderSpec {
                url: Some("https://router.huggingface.co/v1"),
                hosts: &["router.huggingface.co"],
                api_path: &["v1"],
                ..COMPATIBLE
            },
            Self::Ollama => ProviderSpec {
                url: Some("http://127.0.0.1:11434/v1"),
                hosts: &["ollama.com"],
                api_path: &["v1"],
                ..COMPATIBLE
            },
            Self::AiCore => {
                ProviderSpec { tools: ToolSupport::Full, has_openai_fields: true, ..COMPATIBLE }
            }
        }
    }

    /// The provider whose paid service is at this URL's host. `None` for any other host, and for SAP AI Core, whose
    /// hosts are not listed.
    pub(crate) fn of_host(url: &Url) -> Option<Self> {
        if bedrock_region(url).is_some() {
            return Some(Self::Bedrock);
        }
        let domain = url.domain()?;
        let wildcard = format!("*.{}", domain.split_once('.')?.1);
        Self::iter()
            .find(|it| it.spec().hosts.iter().any(|&host| host == domain || host == wildcard))
    }

    /// The provider's default `AI_BASE_URL`. `None` if it has none, as for Azure, or for Bedrock without a `region`.
    pub(crate) fn default_url(self, region: Option<&str>) -> Option<String> {
        match self {
            Self::Bedrock => Some(format!("https://bedrock-runtime.{}.amazonaws.com", region?)),
            _ => self.spec().url.map(str::to_owned),
        }
    }
}

impl ProviderSpec {
    /// The facts about a provider's API, or the defaults if the provider is not known.
    pub(crate) fn of(provider: Option<Provider>) -> Self {
        provider.map_or(COMPATIBLE, Provider::spec)
    }
}

/// The region in a URL, if its host is one of Bedrock's.
pub(crate) fn bedrock_region(url: &Url) -> Option<&str> {
    let (service, region) = url.domain()?.strip_suffix(".amazonaws.com")?.split_once('.')?;
    (service.starts_with("bedrock-runtime") && !region.contains('.')).then_some(region)
}
