//! RSA keys, made afresh by each test process.

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{DecodingKey, EncodingKey};

/// One key, in each form that a user may have it in.
pub struct Key {
    /// The private key as GitHub hands it out.
    pub pkcs1: String,
    /// The private key as most tools convert it.
    pub pkcs8: String,
    /// The public half.
    pub public: String,
    pub(super) verifier: DecodingKey,
}

/// The App's key.
pub fn app() -> &'static Key {
    static KEY: LazyLock<Key> = LazyLock::new(generate);
    &KEY
}

/// A new key, which no App has.
pub fn generate() -> Key {
    let pair = KeyPair::generate(KeySize::Rsa2048).expect("a key is generated");
    let pkcs8 = pem("PRIVATE", pair.as_der().expect("a key is encoded").as_ref());
    let unwrapped = EncodingKey::from_rsa_pem(pkcs8.as_bytes()).expect("a key is read back");
    let public = pair.public_key().as_ref();
    Key {
        pkcs1: pem("RSA PRIVATE", unwrapped.as_bytes()),
        pkcs8,
        public: pem("RSA PUBLIC", public),
        verifier: DecodingKey::from_rsa_der(public),
    }
}

fn pem(kind: &str, der: &[u8]) -> String {
    let lines: Vec<_> = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
    format!("-----BEGIN {kind} KEY-----\n{}\n-----END {kind} KEY-----\n", lines.join("\n"))
}
