//! What to set when a server's certificate is not trusted. Every HTTP client gives the same advice.

/// How rustls begins each error about a server's certificate, and says that it trusts no authority.
const FAULTS: [&str; 2] = ["invalid peer certificate", "No CA certificates"];

const ADVICE: &str = if cfg!(target_os = "macos") {
    "if a private authority signed the certificate, add that authority to the keychain"
} else {
    "if a private authority signed the certificate, set the environment variable SSL_CERT_FILE to a \
     PEM file with that authority and the public ones"
};

/// The innermost `cause` of a failed connection with its fix, if a certificate is at fault.
pub fn explain_certificate_error(cause: &str) -> Option<String> {
    FAULTS.iter().any(|fault| cause.contains(fault)).then(|| format!("{cause}; {ADVICE}"))
}
