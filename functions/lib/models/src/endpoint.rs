//! Works out from the settings where a model's requests go, with which key and in which protocol.

use nitless_settings::{BaseUrl, Problems, Secret, Value};
use url::{Host, Url};

use crate::protocol::Protocol;
use crate::provider::{Provider, ProviderSpec, bedrock_region};
use crate::server::aicore::AiCoreSettings;

const OLLAMA_PORT: u16 = 11434;

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// The settings that name one model and its server.
#[derive(Debug, Clone, Default)]
pub(crate) struct EndpointSettings {
    /// The prefix of the settings' names, such as `AI_FALLBACK`.
    pub(crate) prefix: &'static str,
    pub(crate) provider: Option<Provider>,
    pub(crate) base_url: Option<BaseUrl>,
    pub(crate) key: Option<Secret>,
    pub(crate) model: Option<String>,
    pub(crate) protocol: Option<Protocol>,
}

impl EndpointSettings {
    pub(crate) fn has_server(&self) -> bool {
        self.provider.is_some() || self.base_url.is_some()
    }

    /// The full name of a setting, such as `AI_FALLBACK_MODEL` for `MODEL`.
    pub(crate) fn setting(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.prefix)
    }
}

/// The server that a model's prompts and key are sent to.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    /// The provider, or `None` for an unknown OpenAI-compatible server.
    pub(crate) provider: Option<Provider>,
    pub(crate) protocol: Protocol,
    pub(crate) root: BaseUrl,
    pub(crate) key: Option<Secret>,
    /// The AWS region, which only Bedrock needs.
    pub(crate) region: Option<String>,
}

impl Endpoint {
    /// Builds a model's endpoint from its settings, and records what is wrong with them. `None` if they give no URL. An
    /// endpoint may be returned even though a problem was recorded.
    pub(crate) fn read(
        settings: &EndpointSettings,
        region: Option<&str>,
        aicore: &AiCoreSettings,
        problems: &mut Problems,
    ) -> Option<Self> {
        // A region becomes part of a host's name.
        let is_region = |it: &&str| it.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        let region = region.filter(is_region);
        let mut root = Self::root(settings, region, aicore, problems)?;
        let hosted = Provider::of_host(root.url());
        let provider = (settings.provider.or(hosted))
            .or_else(|| (root.url().port() == Some(OLLAMA_PORT)).then_some(Provider::Ollama));
        if let Some(provider) = provider
            && root.url().path() == "/"
        {
            root = BaseUrl::parse(root.join(provider.spec().api_path).as_str()).unwrap_or(root);
        }
        for end in ["/chat/completions", "/responses", "/messages"] {
            if root.url().path().ends_with(end) {
                let why = format!("must be the root of the API; remove {end} from its end");
                problems.add(settings.setting("BASE_URL"), why);
            }
        }

        let key = settings.key.clone();
        if key.as_ref().is_some_and(|key| !key.expose().bytes().all(|b| b.is_ascii_graphic())) {
            let why = "must not contain a space, a line break or a character outside ASCII";
            problems.add(settings.setting("API_KEY"), why);
        }
        if key.is_none()
            && let Some(host) = hosted.filter(|it| *it != Provider::Bedrock)
        {
            problems.add(settings.setting("API_KEY"), format!("is required for {host}"));
        }
        let lists_no_models =
            provider.filter(|it| matches!(it, Provider::Bedrock | Provider::AiCore));
        if settings.model.is_none()
            && let Some(host) = hosted.or(lists_no_models)
        {
            problems.add(settings.setting("MODEL"), format!("is required for {host}"));
        }
        let region = bedrock_region(root.url()).or(region).map(str::to_owned);
        if provider == Some(Provider::Bedrock) && key.is_none() && region.is_none() {
            problems.add("AI_REGION", "is required for bedrock, unless AWS_REGION is set");
        }

        if let (Some(Provider::AiCore), Some(Protocol::Responses | Protocol::Messages)) =
            (provider, settings.protocol)
        {
            problems.add(settings.setting("PROTOCOL"), "must be chat or converse for aicore");
        }

        let model = settings.model.as_deref().unwrap_or_default();
        let protocol =
            settings.protocol.unwrap_or_else(|| default_protocol(provider, root.url(), model));
        Some(Self { provider, protocol, root, key, region })
    }

    fn root(
        settings: &EndpointSettings,
        region: Option<&str>,
        aicore: &AiCoreSettings,
        problems: &mut Problems,
    ) -> Option<BaseUrl> {
        if settings.provider == Some(Provider::AiCore) {
            if settings.base_url.is_some() {
                problems.add(
                    settings.setting("BASE_URL"),
                    "is not used with aicore; set AICORE_API_URL",
                );
            }
            return aicore.root(problems);
        }
        let default = || BaseUrl::parse(&settings.provider?.default_url(region)?).ok();
        let root = settings.base_url.clone().or_else(default);
        match (&root, settings.provider) {
            (Some(_), _) => {}
            (None, Some(Provider::Bedrock)) => {
                problems.add("AI_REGION", "is required for bedrock, unless AWS_REGION is set");
            }
            (None, Some(Provider::Azure)) => problems.add(
                settings.setting("BASE_URL"),
                "is required for azure: https://<resource>.openai.azure.com/openai/v1",
            ),
            (None, Some(provider)) => {
                problems.add(settings.setting("BASE_URL"), format!("is required for {provider}"));
            }
            (None, None) => problems.add(
                settings.setting("BASE_URL"),
                format!("is required, unless {} names a provider", settings.setting("PROVIDER")),
            ),
        }
        root
    }

    /// The server's scheme, host and port, for messages. A path or query could hold a secret.
    pub(crate) fn origin(&self) -> String {
        self.root.url().origin().ascii_serialization()
    }

    /// Whether the endpoint's URL is plain HTTP to a host other than `localhost` or a loopback address.
    pub(crate) fn is_unencrypted(&self) -> bool {
        self.root.url().scheme() != "https" && !is_loopback(self.root.url())
    }

    /// Whether the endpoint is an Ollama that the user runs, and not Ollama's hosted service.
    pub(crate) fn is_own_ollama(&self) -> bool {
        self.provider == Some(Provider::Ollama) && Provider::of_host(self.root.url()).is_none()
    }
}

/// The protocol to use where `AI_PROTOCOL` is unset.
fn default_protocol(provider: Option<Provider>, root: &Url, model: &str) -> Protocol {
    let is_own_host = Provider::of_host(root) == provider;
    let is_v1_api = root.path().ends_with("/openai/v1");
    match provider {
        Some(Provider::AiCore)
            if model.starts_with("anthropic--") || model.starts_with("amazon--") =>
        {
            Protocol::Converse
        }
        // OpenAI's newer models take tools together with reasoning only in Responses. A gateway may not have it.
        Some(Provider::OpenAi) if is_own_host => Protocol::Responses,
        Some(Provider::Azure) if is_own_host && is_v1_api && model.starts_with("gpt-") => {
            Protocol::Responses
        }
        _ => ProviderSpec::of(provider).protocol,
    }
}

#[cfg(test)]
mod tests {
    use nitless_settings::{Group, Origin, Sources};
    use strum::IntoEnumIterator;

    use super::*;

    fn read(values: &[(&str, &str)]) -> Result<Endpoint, String> {
        let sources = Sources::default().then(Origin::Environment, values.iter().copied());
        let mut problems = Problems::default();
        let settings = crate::ModelSettings::read(&sources, &mut problems);
        let aicore = AiCoreSettings::read(&sources, &mut problems);
        let endpoint = Endpoint::read(
            &settings.endpoint(),
            settings.region.as_deref(),
            &aicore,
            &mut problems,
        );
        problems.finish(endpoint).map_err(|problems| problems.to_string())
    }

    fn endpoint_with(name: &str, value: &str) -> Endpoint {
        read(&[(name, value), ("AI_API_KEY", "k"), ("AI_MODEL", "m"), ("AI_REGION", "eu-west-1")])
            .unwrap()
    }

    #[test]
    fn a_providers_default_url_leads_back_to_that_provider() {
        let has_own_host = |it: &Provider| it.spec().url.is_some() && !it.spec().hosts.is_empty();
        for provider in Provider::iter().filter(has_own_host).chain([Provider::Bedrock]) {
            let by_name = endpoint_with("AI_PROVIDER", &provider.to_string().to_uppercase());
            let by_url = endpoint_with("AI_BASE_URL", &by_name.root.to_string());
            assert_eq!(by_url.provider, Some(provider));
        }
    }

    #[test]
    fn responses_is_the_default_only_on_the_hosts_of_openai_and_azure() {
        assert_eq!(endpoint_with("AI_PROVIDER", "openai").protocol, Protocol::Responses);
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
            assert_eq!(endpoint_with("AI_BASE_URL", url).provider, None);
        }
    }

    #[test]
    fn a_bare_azure_or_ollama_host_gains_its_path() {
        let root = |url| endpoint_with("AI_BASE_URL", url).root.to_string();
        assert_eq!(root("https://us.openai.azure.com/"), "https://us.openai.azure.com/openai/v1");
        assert_eq!(root("http://localhost:11434"), "http://localhost:11434/v1");
        assert_eq!(root("http://localhost:8080"), "http://localhost:8080");
    }

    #[test]
    fn only_a_hosted_provider_needs_a_key_and_a_model() {
        assert_eq!(
            read(&[("AI_PROVIDER", "openai")]).unwrap_err(),
            "these settings need fixing:\n  \
             AI_API_KEY: is required for openai\n  \
             AI_MODEL: is required for openai"
        );
        assert!(read(&[("AI_PROVIDER", "openai"), ("AI_BASE_URL", "http://vllm:8000/v1")]).is_ok());
    }

    #[test]
    fn an_error_names_the_wrong_setting() {
        for (values, why) in [
            (&[][..], "AI_BASE_URL: is required, unless AI_PROVIDER"),
            (&[("AI_PROVIDER", "azure")], "AI_BASE_URL: is required for azure"),
            (&[("AI_PROVIDER", "Bedrock")], "AI_REGION: is required for bedrock"),
            (&[("AI_PROVIDER", "bedrock"), ("AI_REGION", "a.test/")], "AI_REGION: is required"),
            (&[("AI_PROVIDER", "aicore")], "AICORE_CLIENT_SECRET: is required"),
            (&[("AI_PROVIDER", "opnai")], "`opnai` is not one of openai, anthropic"),
            (&[("AI_BASE_URL", "http://h/v1/chat/completions")], "remove /chat/completions"),
            (
                &[("AI_BASE_URL", "http://h"), ("AI_API_KEY", "a\nb")],
                "AI_API_KEY: must not contain a space",
            ),
        ] {
            let message = read(values).unwrap_err();
            assert!(message.contains(why), "{message}");
        }
    }
}
