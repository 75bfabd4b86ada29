//! Bedrock's application inference profiles, and `GetInferenceProfile`, which names their models.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::server::has_key;
use super::{Shared, sigv4};

/// An application inference profile for Claude Sonnet 5.6.
pub const SONNET_PROFILE: &str =
    "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2c3";
/// An application inference profile for Claude Haiku 4.5.
pub const HAIKU_PROFILE: &str =
    "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/d4e5f6";
/// An application inference profile for Amazon Nova Pro.
pub const NOVA_PROFILE: &str =
    "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/g7h8i9";

/// The id of the model behind a profile.
pub(super) fn model_of(profile: &str) -> Option<&'static str> {
    match profile {
        SONNET_PROFILE => Some("anthropic.claude-sonnet-5-6"),
        HAIKU_PROFILE => Some("anthropic.claude-haiku-4-5-20251001-v1:0"),
        NOVA_PROFILE => Some("amazon.nova-pro-v1:0"),
        _ => None,
    }
}

/// Answers with the fields that botocore's model of the operation requires. A server that
/// `refuses` the operation by its name denies access to it.
pub(super) async fn get(
    State(shared): State<Arc<Shared>>,
    Path(arn): Path<String>,
    uri: Uri,
    headers: HeaderMap,
) -> (StatusCode, Json<Value>) {
    let is_known =
        sigv4::is_signed("GET", uri.path(), &headers, &[]) || has_key(&shared.quirks, &headers);
    if !is_known || shared.quirks.refuses.contains(&"GetInferenceProfile") {
        let message = "User is not authorized to perform: bedrock:GetInferenceProfile";
        return (StatusCode::FORBIDDEN, Json(json!({"message": message})));
    }
    let Some(model) = model_of(&arn) else {
        return (StatusCode::NOT_FOUND, Json(json!({"message": "Inference profile not found."})));
    };
    let profile = json!({
        "inferenceProfileName": "reviews",
        "inferenceProfileArn": arn,
        "inferenceProfileId": arn.rsplit('/').next(),
        "models": [{"modelArn": format!("arn:aws:bedrock:eu-west-1::foundation-model/{model}")}],
        "status": "ACTIVE",
        "type": "APPLICATION",
    });
    (StatusCode::OK, Json(profile))
}
