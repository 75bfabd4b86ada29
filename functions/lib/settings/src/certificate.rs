//! The advice that every HTTP client gives when a server's certificate is not trusted.

/// Phrases in the errors of rustls: for a server's certificate that is invalid, and for having no trusted authority.
const CERTIFICATE_ERRORS: [&str; 2] = ["invalid peer certificate", "No CA certificates"];

const ADVICE: &str = if cfg!(target_os = "macos") {
    "if a private authority signed the certificate, add that authority to the keychain"
} else {
    "if a private authority signed the certificate, set the environment variable SSL_CERT_FILE to a \
     PEM file with that authority and the public ones"
};

/// Adds advice to the innermost `cause` of a failed connection. Returns `None` if it is not about a certificate.
pub fn explain_certificate_error(cause: &str) -> Option<String> {
    CERTIFICATE_ERRORS
        .iter()
        .any(|phrase| cause.contains(phrase))
        .then(|| format!("{cause}; {ADVICE}"))
}
