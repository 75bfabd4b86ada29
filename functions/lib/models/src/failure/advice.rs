//! Advice for errors of an account, where the provider's own message gives no fix that works for Nitless.

/// Pairs of a phrase in a lower-case error, and the advice for that error.
const ADVICE: [(&str, &str); 2] = [
    // The first call to a third party's model on Bedrock subscribes the whole account to it.
    (
        "aws-marketplace:",
        "the AWS account has no Marketplace subscription to this model, and these credentials may \
         not start one: as a user who has aws-marketplace:Subscribe, call the model once in \
         Bedrock's playground, and try again after 5 minutes",
    ),
    (
        "anthropic-workspace-id",
        "this Anthropic key needs the id of a workspace: set AI_HEADERS to \
         {api.anthropic.com: {anthropic-workspace-id: ID}}, or use a key of one workspace",
    ),
];

pub(super) fn for_error(error: &str) -> Option<&'static str> {
    ADVICE.iter().find(|(phrase, _)| error.contains(phrase)).map(|(_, advice)| *advice)
}
