//! Reads an App's private key as people paste it, and signs the App's JWT with it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use nitless_settings::{Problems, Secret};
use serde::Serialize;

use super::AppSettings;

const KEY: &str = "GITHUB_PRIVATE_KEY";
const KEY_PATH: &str = "GITHUB_PRIVATE_KEY_PATH";
const MAX_FILE_BYTES: u64 = 64 << 10;

/// How far in the past a JWT's issue time is set. GitHub refuses a JWT that is issued in the future, or valid for over
/// ten minutes. A margin of a minute at each end allows for a clock that runs fast.
const BACKDATED_SECS: i64 = 60;
const LIFETIME_SECS: i64 = 9 * 60;

/// An App's private key, which has been checked to be usable for signing.
#[derive(Debug)]
pub(super) struct PrivateKey(EncodingKey);

#[derive(Serialize)]
struct Claims {
    iss: u64,
    iat: i64,
    exp: i64,
}

impl PrivateKey {
    /// Reads the key from `GITHUB_PRIVATE_KEY` or `GITHUB_PRIVATE_KEY_PATH`. No error quotes their values, because a
    /// key may have been pasted into the wrong one.
    pub(super) fn from_settings(settings: &AppSettings, problems: &mut Problems) -> Option<Self> {
        let (name, key) = match (&settings.private_key, &settings.private_key_path) {
            (Some(text), None) => (KEY, Self::parse(text.expose())),
            (None, Some(path)) => (KEY_PATH, Self::read(path)),
            (None, None) => (KEY, Err(format!("is required, unless {KEY_PATH} is set"))),
            (Some(_), Some(_)) => {
                (KEY, Err(format!("cannot be used together with {KEY_PATH}; unset one of them")))
            }
        };
        key.map_err(|why| problems.add(name, why)).ok()
    }

    fn read(path: &Path) -> Result<Self, String> {
        let text = File::open(path)
            .and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES)))
            .map_err(|error| format!("names a file that cannot be read: {error}"))?;
        Self::parse(&text)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || "\"'\u{feff}".contains(c));
        let pem = text.replace("\\r", "").replace("\\n", "\n");
        EncodingKey::from_rsa_pem(pem.as_bytes())
            .ok()
            .map(Self)
            .filter(|key| key.sign(0, Timestamp::UNIX_EPOCH).is_ok())
            .ok_or_else(|| {
                format!(
                    "{}; use the .pem file that GitHub gives under \"Private keys\" on the \
                     App's settings page",
                    describe_mistake(&pem)
                )
            })
    }

    pub(super) fn jwt(&self, app_id: u64, now: Timestamp) -> Secret {
        Secret::new(self.sign(app_id, now).expect("the key signed when it was read"))
    }

    fn sign(&self, app_id: u64, now: Timestamp) -> jsonwebtoken::errors::Result<String> {
        let now = now.as_second();
        let claims = Claims { iss: app_id, iat: now - BACKDATED_SECS, exp: now + LIFETIME_SECS };
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.0)
    }
}

fn describe_mistake(text: &str) -> &'static str {
    if text.len() == 40 && text.bytes().all(|b| b.is_ascii_hexdigit()) {
        "contains what looks like the App's client secret"
    } else if text.starts_with("SHA256:") {
        "contains a key's fingerprint"
    } else if Path::new(text).extension().is_some_and(|ending| ending == "pem") {
        "contains a file's name, which belongs in GITHUB_PRIVATE_KEY_PATH"
    } else if text.contains("PUBLIC KEY") {
        "contains a public key"
    } else if text.contains("ENCRYPTED") {
        "contains a key that is locked with a passphrase"
    } else if text.contains("-----BEGIN") && !text.contains("-----END") {
        "contains only the start of a key (a value of several lines needs quotes)"
    } else {
        "does not contain an RSA private key"
    }
}
