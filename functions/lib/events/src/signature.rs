//! Checks that a body was signed with the webhook secret.

use hmac::{Hmac, KeyInit, Mac};
use nitless_settings::Secret;
use sha2::Sha256;

/// Whether `signature` is `prefix` followed by the hexadecimal HMAC of exactly this webhook body. The comparison takes
/// the same time wherever the first difference lies.
pub(crate) fn is_signed(secret: &Secret, body: &[u8], signature: &str, prefix: &str) -> bool {
    let Some(Ok(claimed)) = signature.strip_prefix(prefix).map(hex::decode) else {
        return false;
    };
    mac(secret, body).verify_slice(&claimed).is_ok()
}

/// Signs a webhook's body. Returns `prefix` followed by the body's HMAC in hexadecimal.
pub(crate) fn sign(secret: &Secret, body: &[u8], prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(mac(secret, body).finalize().into_bytes()))
}

fn mac(secret: &Secret, body: &[u8]) -> Hmac<Sha256> {
    let mac = Hmac::new_from_slice(secret.expose().as_bytes());
    mac.map(|mac: Hmac<Sha256>| mac.chain_update(body)).expect("HMAC takes a key of any length")
}

#[cfg(test)]
mod tests {
    use super::*;

    // The test vector from GitHub's documentation.
    const DIGEST: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    fn check(body: &str, signature: &str) -> bool {
        is_signed(&Secret::new("It's a Secret to Everybody"), body.as_bytes(), signature, "sha256=")
    }

    #[test]
    fn a_signature_is_valid_only_for_its_exact_bytes() {
        assert!(check("Hello, World!", &format!("sha256={DIGEST}")));
        assert!(!check("Hello, World!\n", &format!("sha256={DIGEST}")));
    }

    #[test]
    fn a_part_of_a_signature_is_not_enough() {
        let wrong = [
            "sha256=".to_owned(),
            format!("sha256={}", &DIGEST[..32]),
            format!("sha256={DIGEST}00"),
            format!("sha1={DIGEST}"),
            DIGEST.to_owned(),
            "sha256=not hex".to_owned(),
        ];
        for signature in wrong {
            assert!(!check("Hello, World!", &signature), "{signature}");
        }
    }
}
