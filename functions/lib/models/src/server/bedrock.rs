//! Asks Bedrock which model is behind an application inference profile.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use url::Url;

use super::{Auth, Server, escape_colons};
use crate::failure::Failure;
use crate::provider::Provider;

/// How long to wait for Bedrock to name an inference profile's model. A private network may reach only the host for
/// model calls, and a review does not need the answer.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Profile {
    models: Vec<Model>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    model_arn: String,
}

impl Server {
    /// The ARN of the model that an inference profile stands for, from `GetInferenceProfile`.
    pub(crate) async fn model_behind(&self, profile: &str) -> Result<String, Failure> {
        let url = profile_url(self.endpoint.root.join(["inference-profiles", profile]));
        let request = self.transport.request(Method::GET, url.clone());
        let request = match &self.auth {
            Auth::Aws(signer) => request.headers(signer.sign("GET", &url, &[]).await?),
            _ => self.with_key(request),
        };
        let Profile { models } = self.transport.fetch(request.timeout(TIMEOUT)).await?;
        // A profile lists the same model once for each of its regions.
        let first = models.into_iter().next().map(|model| model.model_arn);
        first.ok_or_else(|| Failure::rejected("the profile lists no model"))
    }
}

/// Changes the host of a Bedrock URL from `bedrock-runtime`, which serves model calls, to `bedrock`, which serves
/// `GetInferenceProfile`. Any other host that the operator has named is kept, and serves both.
fn profile_url(mut url: Url) -> Url {
    if Provider::of_host(&url) == Some(Provider::Bedrock) {
        let host = url.host_str().map(|host| host.replacen("bedrock-runtime", "bedrock", 1));
        url.set_host(host.as_deref()).expect("the host is still a domain");
    }
    escape_colons(&mut url);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_aws_host_is_changed_for_profile_requests() {
        for (host, expected) in [
            ("bedrock-runtime.eu-west-1.amazonaws.com", "bedrock.eu-west-1.amazonaws.com"),
            (
                "bedrock-runtime-fips.us-east-1.amazonaws.com",
                "bedrock-fips.us-east-1.amazonaws.com",
            ),
            ("bedrock-runtime.example.test", "bedrock-runtime.example.test"),
        ] {
            let url = profile_url(format!("https://{host}/arn:aws").parse().unwrap());
            assert_eq!(url.as_str(), format!("https://{expected}/arn%3Aaws"));
        }
    }
}
