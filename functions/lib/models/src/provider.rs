//! Who serves the model, and where.

use nitless_settings::{BaseUrl, Problems, Secret, Value};
use url::{Host, Url};

use crate::ModelSettings;

/// A service whose habits are known.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Provider {
    OpenAi,
    Azure,
    Gemini,
    DeepSeek,
    OpenRouter,
    Ollama,
}

const OLLAMA_PORT: u16 = 11434;

impl Provider {
    /// The provider that runs a host as a paid service.
    fn hosting(url: &Url) -> Option<Self> {
        match url.domain()? {
            "generativelanguage.googleapis.com" => Some(Self::Gemini),
            "api.deepseek.com" => Some(Self::DeepSeek),
            "openrouter.ai" => Some(Self::OpenRouter),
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

    /// Azure has none: each customer has a host of their own.
    fn default_url(self) -> Option<&'static str> {
        match self {
            Self::OpenAi => Some("https://api.openai.com/v1"),
            Self::Azure => None,
            Self::Gemini => Some("https://generativelanguage.googleapis.com/v1beta/openai"),
            Self::DeepSeek => Some("https://api.deepseek.com/v1"),
            Self::OpenRouter => Some("https://openrouter.ai/api/v1"),
            Self::Ollama => Some("http://127.0.0.1:11434/v1"),
        }
    }

    /// Azure's portal and Ollama's own tools show a bare host, so that is what people paste.
    fn path_below_host(self) -> &'static [&'static str] {
        match self {
            Self::Azure => &["openai", "v1"],
            Self::Ollama => &["v1"],
            _ => &[],
        }
    }
}

impl Value for Provider {
    fn kind() -> String {
        format!("one of {}", <Self as strum::VariantNames>::VARIANTS.join(", "))
    }

    fn parse(text: &str) -> Result<Self, String> {
        if matches!(text.to_lowercase().as_str(), "anthropic" | "bedrock" | "aicore") {
            return Err(format!(
                "`{text}` is not supported; use {}, or set only AI_BASE_URL, to a gateway that \
                 speaks OpenAI's chat completions",
                Self::kind()
            ));
        }
        nitless_settings::parse_choice(text)
    }
}

/// The one place that code and the key are sent to.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    /// `None` for a server of which we know only that it is OpenAI-compatible.
    pub(crate) provider: Option<Provider>,
    pub(crate) root: BaseUrl,
    pub(crate) key: Option<Secret>,
}

impl Endpoint {
    pub(crate) fn read(settings: &ModelSettings, problems: &mut Problems) -> Option<Self> {
        let default = || BaseUrl::parse(settings.provider?.default_url()?).ok();
        let Some(mut root) = settings.base_url.clone().or_else(default) else {
            let why = match settings.provider {
                Some(_) => "is required for azure: https://<resource>.openai.azure.com/openai/v1",
                None => "is required, unless AI_PROVIDER names a provider",
            };
            problems.add("AI_BASE_URL", why);
            return None;
        };
        let provider = settings
            .provider
            .or_else(|| Provider::hosting(root.url()))
            .or_else(|| (root.url().port() == Some(OLLAMA_PORT)).then_some(Provider::Ollama));
        if let (Some(provider), "/") = (provider, root.url().path()) {
            root = BaseUrl::parse(root.join(provider.path_below_host()).as_str()).unwrap_or(root);
        }
        if root.url().path().ends_with("/chat/completions") {
            problems.add("AI_BASE_URL", "is the root of the API; leave off /chat/completions");
        }

        let key = settings.key.clone();
        if key.as_ref().is_some_and(|key| !key.expose().bytes().all(|b| b.is_ascii_graphic())) {
            problems.add("AI_API_KEY", "holds a space, a line break or a character outside ASCII");
        }
        if let Some(host) = Provider::hosting(root.url()) {
            if key.is_none() {
                problems.add("AI_API_KEY", format!("is required for {host}"));
            }
            if settings.model.is_none() {
                problems.add("AI_MODEL", format!("is required for {host}"));
            }
        }
        Some(Self { provider, root, key })
    }

    /// Scheme, host and port: what messages call the server. A path or query could hold a secret.
    pub(crate) fn origin(&self) -> String {
        self.root.url().origin().ascii_serialization()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.root.url().host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.root.url().scheme() == "https"
    }

    /// The context to assume where the operator declares none. Ollama drops what does not fit its
    /// small default without saying so, and code that it dropped would count as reviewed.
    pub(crate) fn assumed_context(&self) -> Option<usize> {
        let own_ollama =
            self.provider == Some(Provider::Ollama) && Provider::hosting(self.root.url()).is_none();
        own_ollama.then_some(4096)
    }
}

#[cfg(test)]
mod tests {
    use nitless_settings::{Group, Origin, Sources};

    use super::*;

    fn read(values: &[(&str, &str)]) -> Result<Endpoint, String> {
        let sources = Sources::default().then(Origin::Environment, values.iter().copied());
        let mut problems = Problems::default();
        let endpoint = Endpoint::read(&ModelSettings::read(&sources, &mut problems), &mut problems);
        problems.finish(endpoint).map_err(|problems| problems.to_string())
    }

    fn complete(name: &str, value: &str) -> Endpoint {
        read(&[(name, value), ("AI_API_KEY", "k"), ("AI_MODEL", "m")]).unwrap()
    }

    #[test]
    fn a_providers_default_url_leads_back_to_that_provider() {
        for name in ["OpenAI", "gemini", "deepseek", "openrouter", "ollama"] {
            let named = complete("AI_PROVIDER", name);
            let derived = complete("AI_BASE_URL", &named.root.to_string());
            assert_eq!(derived.provider.unwrap().to_string(), name.to_lowercase());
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
            (&[("AI_PROVIDER", "Bedrock")], "AI_PROVIDER: `Bedrock` is not supported"),
            (&[("AI_PROVIDER", "opnai")], "`opnai` is not one of openai, azure"),
            (&[("AI_BASE_URL", "http://h/v1/chat/completions")], "leave off /chat/completions"),
            (&[("AI_BASE_URL", "http://h"), ("AI_API_KEY", "a\nb")], "AI_API_KEY: holds a space"),
        ] {
            let message = read(values).unwrap_err();
            assert!(message.contains(why), "{message}");
        }
    }
}
