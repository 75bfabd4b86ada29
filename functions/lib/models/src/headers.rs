//! `AI_HEADERS`: the operator's own headers, each for one host.

use std::collections::BTreeMap;

use nitless_settings::Value;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

/// The headers that the operator cannot set, because they describe the request itself.
const RESERVED: [&str; 5] =
    ["connection", "content-length", "content-type", "host", "transfer-encoding"];

/// The extra HTTP headers from `AI_HEADERS`, by host. A value may be a gateway's key, so each is treated as a secret.
#[derive(Debug, Clone)]
pub(crate) struct Headers(BTreeMap<String, HeaderMap>);

impl Headers {
    /// The headers that `AI_HEADERS` gives for the host and port of `url`. Empty if it gives none.
    pub(crate) fn for_url(&self, url: &Url) -> HeaderMap {
        let with_port = url.host_str().zip(url.port_or_known_default());
        let with_port = with_port.and_then(|(host, port)| self.0.get(&format!("{host}:{port}")));
        with_port.or(self.0.get(url.authority())).cloned().unwrap_or_default()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.values().flat_map(HeaderMap::values).filter_map(|value| value.to_str().ok())
    }
}

impl Value for Headers {
    const SECRET: bool = true;

    fn kind() -> String {
        "YAML that maps hosts to their headers".into()
    }

    // The errors quote nothing that could be a misplaced value.
    fn parse(text: &str) -> Result<Self, String> {
        let hosts: BTreeMap<String, BTreeMap<String, String>> =
            serde_saphyr::from_str(text).map_err(|_| format!("is not {}", Self::kind()))?;
        let mut all = BTreeMap::new();
        for (host, headers) in hosts {
            if host.contains(['/', '@', '?', '#', '*'])
                || Url::parse(&format!("https://{host}")).is_err()
            {
                return Err("has a key that is not a host, such as api.anthropic.com".into());
            }
            let headers = headers.iter().map(|(name, value)| header(name, value));
            all.insert(host.to_lowercase(), headers.collect::<Result<_, _>>()?);
        }
        Ok(Self(all))
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name = HeaderName::try_from(name).map_err(|_| "has a header whose name is not valid")?;
    if RESERVED.contains(&name.as_str()) {
        return Err(format!("{name} cannot be set"));
    }
    let value = HeaderValue::from_str(value).ok().filter(|value| value.to_str().is_ok());
    let mut value = value.ok_or_else(|| {
        format!("{name} must not contain a line break or a character outside ASCII")
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}
