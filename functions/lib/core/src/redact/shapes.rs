//! Finds tokens by the shape that their issuer gives them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Category, Mark, ascii_regex, looks};

/// The known formats of secrets. Each pattern has one group, around the secret. The first to match at an offset wins.
const SHAPES: &[(Category, &str)] = &[
    // An installation token may be `ghs_<app>_<JWT>`, some 500 characters long.
    (Category::GithubToken, r"(gh[pour]_[[:alnum:]]{30,}|ghs_[\w.-]{29,}[\w-]|github_pat_\w{30,})"),
    (Category::AnthropicKey, r"(sk-ant-[\w-]{20,})"),
    (Category::OpenaiKey, r"(sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|sk-[[:alnum:]]{20,})"),
    (Category::GoogleApiKey, r"(AIza[\w-]{35,})"),
    (Category::AwsAccessKey, r"(A[KS]IA[A-Z0-9]{16})\b"),
    (
        Category::AwsSecretKey,
        r#"(?i:aws.?secret(?:.?key)?|secret.?access.?key)[\\"'\] \t:=>,]+([[:alnum:]/+]{40,})"#,
    ),
    (Category::OauthSecret, r"(GOCSPX-[\w-]{20,})"),
    // Slack, SendGrid and Telegram.
    (Category::ServiceToken, r"((?:xox[abeoprs]|xapp)-\d[[:alnum:]-]{20,})"),
    (Category::ServiceToken, r"(SG\.[\w-]{22}\.[\w-]{30,})"),
    (Category::ServiceToken, r"(?:bot)?(\d{8,12}:AA[\w-]{33,})"),
    // Airtable, Microsoft Entra, Databricks, Mailchimp and HCP Terraform.
    (Category::ServiceToken, r"(pat[[:alnum:]]{14}\.[0-9a-f]{32,})"),
    (Category::ServiceToken, r"([\w~.]{3}\dQ~[\w~.-]{30,}[\w~-])"),
    (Category::ServiceToken, r"(dapi[0-9a-f]{32}(?:-\d)?|[0-9a-f]{32}-us\d\d?)\b"),
    (Category::ServiceToken, r"([[:alnum:]]{14}\.atlasv1\.[\w=-]{30,})"),
    (Category::WebhookUrl, r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{24,})"),
    (Category::WebhookUrl, r"discord(?:app)?\.com/api/(?:v\d+/)?webhooks/(\d+/[\w-]{24,})"),
    (Category::WebhookUrl, r"webhook\.office\.com/webhookb2/([\w@/-]{24,})"),
];

/// Matches any secret format in [`SHAPES`] at the start of a word, after `_`, or after an escape such as `\n` or `%3D`.
static ANY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes: Vec<_> = SHAPES.iter().map(|(_, pattern)| *pattern).collect();
    ascii_regex(&format!(r"(?:\b|_|\\[nrt]|%[[:xdigit:]]{{2}})(?:{})", shapes.join("|")))
});

static BEARER: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r"\b(?:(?i:bearer|basic) +([\w.~+/-]{16,}=*)|(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{16,}))",
    )
});

/// Finds the secrets that match one of [`SHAPES`], except those that look like an example or an identifier.
pub(super) fn find(text: &str) -> impl Iterator<Item = Mark> {
    captured(&ANY_SHAPE, text).filter_map(|(group, range)| {
        let token = &text[range.clone()];
        let is_name = looks::like_words(token) && !looks::has_digit(token);
        if looks::like_an_example(token) || (is_name && token.matches(['_', '-']).count() > 3) {
            return None;
        }
        // A request that is signed for AWS shows the key's ID, followed by the date.
        let is_public = ["/20", "%2F20"].iter().any(|date| text[range.end..].starts_with(date));
        Some(Mark::new(range, SHAPES[group].0, !is_public && !looks::like_a_sequence(token)))
    })
}

/// Finds secret tokens: random-looking text after `Bearer` or `Basic`, as in an `Authorization` header, and JSON Web
/// Tokens anywhere.
pub(super) fn find_bearers(text: &str) -> impl Iterator<Item = Mark> {
    captured(&BEARER, text).filter_map(|(_, range)| {
        let token = &text[range.clone()];
        (!looks::like_an_example(token) && !looks::like_words(token))
            .then(|| Mark::new(range, Category::BearerToken, false))
    })
}

/// For each match of `regex`, the index (from 0) and byte range of the first capture group that matched.
fn captured(regex: &Regex, text: &str) -> impl Iterator<Item = (usize, Range<usize>)> {
    // Nearly every text has no match, and finding that out without groups needs no allocation.
    let matches = regex.is_match(text.as_bytes()).then(|| regex.captures_iter(text.as_bytes()));
    matches.into_iter().flatten().filter_map(|groups| {
        groups.iter().skip(1).enumerate().find_map(|(index, group)| Some((index, group?.range())))
    })
}
