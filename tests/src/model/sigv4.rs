//! Checks a request's AWS signature, with no code in common with what made it.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac::{HMAC_SHA256, Key, sign};
use axum::http::HeaderMap;

/// The credentials that Bedrock knows, and its region.
pub const AWS_KEYS: [(&str, &str); 4] = [
    ("AWS_ACCESS_KEY_ID", "scripted-id"),
    ("AWS_SECRET_ACCESS_KEY", "scripted-secret"),
    ("AWS_SESSION_TOKEN", "scripted-session"),
    ("AWS_REGION", "eu-west-1"),
];

/// Whether a request with no query is signed with [`AWS_KEYS`].
pub(super) fn is_signed(method: &str, path: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let [id, secret, session, region] = AWS_KEYS.map(|(_, value)| value);
    let header = |name: &str| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let hash = |bytes: &[u8]| hex::encode(digest(&SHA256, bytes));
    let names = ["host", "x-amz-date", "x-amz-security-token"];
    let lines = names.map(|name| format!("{name}:{}\n", header(name))).concat();
    // The path is escaped once more, as it is for every service but S3.
    let (path, names) = (path.replace('%', "%25").replace(':', "%3A"), names.join(";"));
    let request = format!("{method}\n{path}\n\n{lines}\n{names}\n{}", hash(body));

    let time = header("x-amz-date");
    let scope = format!("{}/{region}/bedrock/aws4_request", time.get(..8).unwrap_or_default());
    let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(request.as_bytes()));
    let step = |key: Vec<u8>, part: &str| {
        sign(&Key::new(HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    };
    let signature =
        scope.split('/').chain([&*signed]).fold(format!("AWS4{secret}").into_bytes(), step);
    let expected = format!(
        "AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={}",
        hex::encode(signature)
    );
    header("authorization") == expected && header("x-amz-security-token") == session
}
