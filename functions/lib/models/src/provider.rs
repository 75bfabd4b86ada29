//! Who serves the model, and where.

use nitless_settings::{BaseUrl, Problems, Secret, Value, choice};
use url::{Host, Url};

use crate::protocol::Protocol;
use crate::server::aicore::AiCoreSettings;

/// A service whose habits are known.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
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
pub const PROVIDERS: &[&str] = <Provider as strum::VariantNames>::VARIANTS;

const OLLAMA_PORT: u16 = 11434;

impl Provider {
    /// The provider that runs a host as a paid service.
    pub(crate) fn hosting(url: &Url) -> Option<Self> {
        match url.domain()? {
            "generativelanguage.googleapis.com" => Some(Self::Gemini),
            "api.deepseek.com" => Some(Self::DeepSeek),
            "openrouter.ai" => Some(Self::OpenRouter),
            "api.anthropic.com" => Some(Self::Anthropic),
            "router.huggingface.co" => Some(Self::HuggingFace),
            _ if bedrock_region(url).is_some() => Some(Self::Bedrock),
            "ollama.com" => Some(Self::Ollama),
            "api.openai.com" => Some(Self::OpenAi),
            domain => match domain.split_once('.')?.1 {
                "api.openai.com" => Some(Self::OpenAi),
                "openai.azure.com" | "services.ai.azure.com" | "cognitiveservices.azure.com" => {
                    Some(Self::Azure)
                }
                _ => None,
            },
        }
    }

    /// With Azure and AI Core, each customer has a host of their own.
    fn default_url(self, region: Option<&str>) -> Option<String> {
        Some(match self {
            Self::OpenAi => "https://api.openai.com/v1".into(),
            Self::Anthropic => "https://api.anthropic.com/v1".into(),
            Self::Bedrock => format!("https://bedrock-runtime.{}.amazonaws.com", region?),
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta/openai".into(),
            Self::DeepSeek => "https://api.deepseek.com/v1".into(),
            Self::OpenRouter => "https://openrouter.ai/api/v1".into(),
            Self::HuggingFace => "https://router.huggingface.co/v1".into(),
            Self::Ollama => "http://127.0.0.1:11434/v1".into(),
            Self::Azure | Self::AiCore => return None,
        })
    }

    /// These providers' own pages and tools show a bare host, so that is what people paste.
    fn path_below_host(self) -> &'static [&'static str] {
        match self {
            Self::Azure => &["openai", "v1"],
            Self::Ollama | Self::Anthropic | Self::HuggingFace => &["v1"],
            _ => &[],
        }
    }
}

/// The region of one of Bedrock's own hosts.
fn bedrock_region(url: &Url) -> Option<&str> {
    let (service, region) = url.domain()?.strip_suffix(".amazonaws.com")?.split_once('.')?;
    (service.starts_with("bedrock-runtime") && !region.contains('.')).then_some(region)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// What the operator has said of one model and its server.
#[derive(Debug, Clone, Default)]
pub(crate) struct Named {
    /// How the names of these settings start, such as `AI_FALLBACK`.
    pub(crate) prefix: &'static str,
    pub(crate) provider: Option<Provider>,
    pub(crate) base_url: Option<BaseUrl>,
    pub(crate) key: Option<Secret>,
    pub(crate) model: Option<String>,
    pub(crate) protocol: Option<Protocol>,
}

impl Named {
    pub(crate) fn has_server(&self) -> bool {
        self.provider.is_some() || self.base_url.is_some()
    }

    /// The full name of one of its settings.
    pub(crate) fn setting(&self, end: &str) -> String {
        format!("{}_{end}", self.prefix)
    }
}

/// The one place that a model's prompts and key are sent to.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    /// `None` for a server of which we know only that it is OpenAI-compatible.
    pub(crate) provider: Option<Provider>,
    pub(crate) protocol: Protocol,
    pub(crate) root: BaseUrl,
    pub(crate) key: Option<Secret>,
    /// For Bedrock.
    pub(crate) region: Option<String>,
}

impl Endpoint {
    pub(crate) fn read(
        named: &Named,
        region: Option<&str>,
        aicore: &AiCoreSettings,
        problems: &mut Problems,
    ) -> Option<Self> {
        // A region becomes part of a host's name.
        let is_region = |it: &&str| it.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        let region = region.filter(is_region);
        let mut root = Self::root(named, region, aicore, problems)?;
        let hosted = Provider::hosting(root.url());
        let provider = (named.provider.or(hosted))
            .or_else(|| (root.url().port() == Some(OLLAMA_PORT)).then_some(Provider::Ollama));
        if let (Some(provider), "/") = (provider, root.url().path()) {
            root = BaseUrl::parse(root.join(provider.path_below_host()).as_str()).unwrap_or(root);
        }
        for end in ["/chat/completions", "/responses", "/messages"] {
            if root.url().path().ends_with(end) {
                let why = format!("is the root of the API; leave off {end}");
                problems.add(named.setting("BASE_URL"), why);
            }
        }

        let key = named.key.clone();
        if key.as_ref().is_some_and(|key| !key.expose().bytes().all(|b| b.is_ascii_graphic())) {
            let why = "holds a space, a line break or a character outside ASCII";
            problems.add(named.setting("API_KEY"), why);
        }
        if let Some(host) = hosted.filter(|it| *it != Provider::Bedrock && key.is_none()) {
            problems.add(named.setting("API_KEY"), format!("is required for {host}"));
        }
        let lists_none = provider.filter(|it| matches!(it, Provider::Bedrock | Provider::AiCore));
        if let Some(host) = hosted.or(lists_none).filter(|_| named.model.is_none()) {
            problems.add(named.setting("MODEL"), format!("is required for {host}"));
        }
        let region = bedrock_region(root.url()).or(region).map(str::to_owned);
        if provider == Some(Provider::Bedrock) && key.is_none() && region.is_none() {
            problems.add("AI_REGION", "is required for bedrock, unless AWS_REGION is set");
        }

        if let (Some(Provider::AiCore), Some(Protocol::Responses | Protocol::Messages)) =
            (provider, named.protocol)
        {
            problems.add(named.setting("PROTOCOL"), "is chat or converse for aicore");
        }

        let model = named.model.as_deref().unwrap_or_default();
        let is_versionless = root.url().path().ends_with("/openai/v1");
        let protocol = named.protocol.unwrap_or(match provider {
            Some(Provider::Anthropic) => Protocol::Messages,
            Some(Provider::Bedrock) => Protocol::Converse,
            Some(Provider::AiCore)
                if model.starts_with("anthropic--") || model.starts_with("amazon--") =>
            {
                Protocol::Converse
            }
            // Its newer models take tools together with reasoning only there. A gateway may not have it.
            Some(Provider::OpenAi) if hosted == provider => Protocol::Responses,
            Some(Provider::Azure)
                if hosted == provider && is_versionless && model.starts_with("gpt-") =>
            {
                Protocol::Responses
            }
            _ => Protocol::Chat,
        });
        Some(Self { provider, protocol, root, key, region })
    }

    fn root(
        named: &Named,
        region: Option<&str>,
        aicore: &AiCoreSettings,
        problems: &mut Problems,
    ) -> Option<BaseUrl> {
        if named.provider == Some(Provider::AiCore) {
            if named.base_url.is_some() {
                problems.add(named.setting("BASE_URL"), "is not for aicore; set AICORE_API_URL");
            }
            return aicore.root(problems);
        }
        let default = || BaseUrl::parse(&named.provider?.default_url(region)?).ok();
        let root = named.base_url.clone().or_else(default);
        match (&root, named.provider) {
            (Some(_), _) => {}
            (None, Some(Provider::Bedrock)) => {
                problems.add("AI_REGION", "is required for bedrock, unless AWS_REGION is set");
            }
            (None, Some(_)) => problems.add(
                named.setting("BASE_URL"),
                "is required for azure: https://<resource>.openai.azure.com/openai/v1",
            ),
            (None, None) => problems.add(
                named.setting("BASE_URL"),
                format!("is required, unless {} names a provider", named.setting("PROVIDER")),
            ),
        }
        root
    }

    /// Scheme, host and port: what messages call the server. A path or query could hold a secret.
    pub(crate) fn origin(&self) -> String {
        self.root.url().origin().ascii_serialization()
    }

    /// Whether what is sent there can be read on the way.
    pub(crate) fn is_exposed(&self) -> bool {
        self.root.url().scheme() != "https" && !is_loopback(self.root.url())
    }

    /// Whether it is an Ollama that the user runs, and not Ollama's hosted service.
    pub(crate) fn is_own_ollama(&self) -> bool {
        self.provider == Some(Provider::Ollama) && Provider::hosting(self.root.url()).is_none()
    }
}

#[cfg(test)]
mod tests {
    use nitless_settings::{Group, Origin, Sources};

    use super::*;

    fn read(values: &[(&str, &str)]) -> Result<Endpoint, String> {
        let sources = Sources::default().then(Origin::Environment, values.iter().copied());
        let mut problems = Problems::default();
        let settings = crate::ModelSettings::read(&sources, &mut problems);
        let (region, aicore) = (settings.region.as_deref(), Group::read(&sources, &mut problems));
        let endpoint = Endpoint::read(&settings.named(), region, &aicore, &mut problems);
        problems.finish(endpoint).map_err(|problems| problems.to_string())
    }

    fn complete(name: &str, value: &str) -> Endpoint {
        read(&[(name, value), ("AI_API_KEY", "k"), ("AI_MODEL", "m"), ("AI_REGION", "eu-west-1")])
            .unwrap()
    }

    #[test]
    fn a_providers_default_url_leads_back_to_that_provider() {
        for name in [
            "OpenAI",
            "anthropic",
            "bedrock",
            "gemini",
            "deepseek",
            "openrouter",
            "huggingface",
            "ollama",
        ] {
            let named = complete("AI_PROVIDER", name);
            let derived = complete("AI_BASE_URL", &named.root.to_string());
            assert_eq!(derived.provider.unwrap().to_string(), name.to_lowercase());
        }
    }

    #[test]
    fn only_openais_and_azures_own_hosts_are_taken_to_have_responses() {
        assert_eq!(complete("AI_PROVIDER", "openai").protocol, Protocol::Responses);
        let gateway = read(&[("AI_PROVIDER", "openai"), ("AI_BASE_URL", "http://gateway/v1")]);
        assert_eq!(gateway.unwrap().protocol, Protocol::Chat);
        for (model, protocol) in [("gpt-5.5", Protocol::Responses), ("grok", Protocol::Chat)] {
            let host = ("AI_BASE_URL", "https://us.openai.azure.com");
            assert_eq!(
                read(&[host, ("AI_MODEL", model), ("AI_API_KEY", "k")]).unwrap().protocol,
                protocol
            );
        }
    }

    #[test]
    fn a_host_that_only_resembles_a_provider_is_not_taken_for_it() {
        for url in ["https://api.openai.com.example/v1", "https://example.test/api.openai.com"] {
            assert_eq!(complete("AI_BASE_URL", url).provider, None);
        }
    }

    #[test]
    fn a_bare_azure_or_ollama_host_gains_its_path() {
        let root = |url| complete("AI_BASE_URL", url).root.to_string();
        assert_eq!(root("https://us.openai.azure.com/"), "https://us.openai.azure.com/openai/v1");
        assert_eq!(root("http://localhost:11434"), "http://localhost:11434/v1");
        assert_eq!(root("http://localhost:8080"), "http://localhost:8080");
    }

    #[test]
    fn a_hosted_provider_needs_a_key_and_a_model_and_ones_own_server_neither() {
        assert_eq!(
            read(&[("AI_PROVIDER", "openai")]).unwrap_err(),
            "these settings need fixing:\n  \
             AI_API_KEY: is required for openai\n  \
             AI_MODEL: is required for openai"
        );
        assert!(read(&[("AI_PROVIDER", "openai"), ("AI_BASE_URL", "http://vllm:8000/v1")]).is_ok());
    }

    #[test]
    fn mistakes_are_named() {
        for (values, why) in [
            (&[][..], "AI_BASE_URL: is required, unless AI_PROVIDER"),
            (&[("AI_PROVIDER", "azure")], "AI_BASE_URL: is required for azure"),
            (&[("AI_PROVIDER", "Bedrock")], "AI_REGION: is required for bedrock"),
            (&[("AI_PROVIDER", "bedrock"), ("AI_REGION", "a.test/")], "AI_REGION: is required"),
            (&[("AI_PROVIDER", "aicore")], "AICORE_CLIENT_SECRET: is required"),
            (&[("AI_PROVIDER", "opnai")], "`opnai` is not one of openai, anthropic"),
            (&[("AI_BASE_URL", "http://h/v1/chat/completions")], "leave off /chat/completions"),
            (&[("AI_BASE_URL", "http://h"), ("AI_API_KEY", "a\nb")], "AI_API_KEY: holds a space"),
        ] {
            let message = read(values).unwrap_err();
            assert!(message.contains(why), "{message}");
        }
    }
}
