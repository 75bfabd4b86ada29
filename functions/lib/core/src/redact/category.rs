//! The kinds of secret that the built-in detectors find.

/// A kind of secret. Its name appears in `<REDACTED:category>` and in the repository's settings file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Category {
    GithubToken,
    OpenaiKey,
    AnthropicKey,
    GoogleApiKey,
    AwsAccessKey,
    AwsSecretKey,
    ServiceToken,
    PrivateKey,
    DatabaseUrl,
    WebhookUrl,
    BearerToken,
    OauthSecret,
    EnvAssignment,
    HighEntropy,
}

impl Category {
    /// Whether secrets of this category are only guessed from context or randomness. A repository may switch off only
    /// such categories.
    pub fn is_guess(self) -> bool {
        matches!(
            self,
            Self::BearerToken | Self::OauthSecret | Self::EnvAssignment | Self::HighEntropy
        )
    }

    /// The words for this kind of secret in a finding: a noun phrase without an article, such as `GitHub token`.
    pub fn label(self) -> &'static str {
        match self {
            Self::GithubToken => "GitHub token",
            Self::OpenaiKey => "key for OpenAI or a compatible API",
            Self::AnthropicKey => "key for Anthropic's API",
            Self::GoogleApiKey => "Google API key",
            Self::AwsAccessKey => "key ID for AWS",
            Self::AwsSecretKey => "secret key for AWS",
            Self::ServiceToken => "service's access token",
            Self::PrivateKey => "private key",
            Self::DatabaseUrl => "password in a URL",
            Self::WebhookUrl => "webhook's secret URL",
            Self::BearerToken => "bearer token",
            Self::OauthSecret => "client secret for OAuth",
            Self::EnvAssignment => "hard-coded password or key",
            Self::HighEntropy => "random-looking string",
        }
    }
}
