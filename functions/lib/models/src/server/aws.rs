//! Signs requests to Bedrock with AWS credentials. On Lambda, they are those of the function's role.

use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use nitless_settings::Sources;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::Mutex;
use url::Url;

use crate::failure::Failure;

/// How long before their expiry AWS credentials are fetched again.
const EXPIRY_MARGIN: Duration = Duration::from_mins(5);

/// Reads AWS credentials from `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`, where Lambda puts a
/// function's credentials. `None` if either of the first two is unset.
pub(crate) fn read_keys(sources: &Sources) -> Option<Credentials> {
    let get = |name| sources.get(name).map(|(value, _)| value.to_owned());
    let (id, secret) = get("AWS_ACCESS_KEY_ID").zip(get("AWS_SECRET_ACCESS_KEY"))?;
    Some(Credentials::new(id, secret, get("AWS_SESSION_TOKEN"), None, "settings"))
}

pub(super) struct Signer {
    region: String,
    credentials: Mutex<Option<Credentials>>,
}

impl Signer {
    pub(super) fn new(region: String, keys: Option<Credentials>) -> Self {
        Self { region, credentials: Mutex::new(keys) }
    }

    /// The headers that authenticate a request to Bedrock with an AWS signature.
    pub(super) async fn sign(
        &self,
        method: &str,
        url: &Url,
        body: &[u8],
    ) -> Result<HeaderMap, Failure> {
        let identity = self.credentials().await?.into();
        let headers = || {
            let parameters = SigningParams::builder()
                .identity(&identity)
                .region(&self.region)
                .name("bedrock")
                .time(SystemTime::now())
                .settings(SigningSettings::default())
                .build()?;
            let request = SignableRequest::new(
                method,
                url.as_str(),
                std::iter::empty(),
                SignableBody::Bytes(body),
            )?;
            let mut headers = HeaderMap::new();
            for (name, value) in sign(request, &parameters.into())?.output().headers() {
                let mut value = HeaderValue::from_str(value)?;
                value.set_sensitive(true);
                headers.insert(HeaderName::try_from(name)?, value);
            }
            Ok::<_, Box<dyn std::error::Error>>(headers)
        };
        headers().map_err(|why| Failure::rejected(format!("cannot sign for Bedrock: {why}")))
    }

    async fn credentials(&self) -> Result<Credentials, Failure> {
        let mut cached = self.credentials.lock().await;
        let is_valid = |it: &&Credentials| {
            it.expiry().is_none_or(|end| SystemTime::now() + EXPIRY_MARGIN < end)
        };
        if let Some(credentials) = cached.as_ref().filter(is_valid) {
            return Ok(credentials.clone());
        }
        let chain = DefaultCredentialsChain::builder().region(Region::new(self.region.clone()));
        let found = chain.build().await.provide_credentials().await.map_err(|why| {
            Failure::rejected(format!(
                "Bedrock needs AWS credentials or AI_API_KEY, and neither was found: {why}"
            ))
        })?;
        Ok(cached.insert(found).clone())
    }
}
