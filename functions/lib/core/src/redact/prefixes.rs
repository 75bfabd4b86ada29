//! Finds the tokens of services that give them a fixed prefix.
//!
//! The formats are a table and not a regular expression, which would be slow to compile at each start.

use super::randomness::randomness;
use super::{Category, Mark, looks};

/// The fewest bits of [`randomness`] in an access token. An identifier with the same prefix has fewer.
const MIN_RANDOMNESS: f64 = 12.0;
/// How many bytes after an access token's prefix are tested for randomness, or the format's minimum length if that is
/// more.
const SAMPLE_BYTES: usize = 64;

/// The format of a service's access tokens. The fields are the possible prefixes, the minimum length after the prefix,
/// and the punctuation allowed there besides letters and digits.
struct Format(&'static [&'static str], usize, &'static str);

const FORMATS: &[Format] = &[
    Format(&["ops_eyJ"], 100, "+/=_-"),                 // 1Password
    Format(&["AGE-SECRET-KEY-1"], 58, ""),              // age
    Format(&["ATATT", "ATCTT"], 100, "+/=_-"),          // Atlassian
    Format(&["ABSK"], 109, "+/="),                      // Amazon Bedrock
    Format(&["xkeysib-"], 64, "-"),                     // Brevo
    Format(&["bkua_"], 40, ""),                         // Buildkite
    Format(&["CCIPAT_"], 60, "_"),                      // CircleCI
    Format(&["CFPAT-"], 43, "_-"),                      // Contentful
    Format(&["dop_v1_", "doo_v1_", "dor_v1_"], 64, ""), // DigitalOcean
    Format(&["dckr_pat_", "dckr_oat_"], 27, "_-"),      // Docker Hub
    Format(&["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], 40, "._-"), // Doppler
    Format(&["dt0c01."], 80, "."),                      // Dynatrace
    Format(&["figd_"], 40, "_-"),                       // Figma
    Format(&["fo1_", "fm1a_", "fm1r_", "fm2_"], 43, "+/=_-"), // Fly.io
    Format(&["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "glft-"], 20, "._-"), // GitLab
    Format(&["gloas-", "glsoat-", "glagent-", "GR1348941"], 20, "_-"), // GitLab
    Format(&["ya29."], 30, "._-"),                      // Google OAuth
    Format(&["glsa_", "glc_"], 32, "+/=_"),             // Grafana
    Format(&["gsk_"], 48, ""),                          // Groq
    Format(&["HRKU-"], 36, "_-"),                       // Heroku
    Format(&["pat-na1-", "pat-eu1-"], 36, "-"),         // HubSpot
    Format(&["hf_", "api_org_"], 34, ""),               // Hugging Face
    Format(&["lsv2_pt_", "lsv2_sk_"], 32, "_"),         // LangSmith
    Format(&["lin_api_"], 40, ""),                      // Linear
    Format(&["nfp_"], 36, "_"),                         // Netlify
    Format(&["NRAK-"], 27, ""),                         // New Relic
    Format(&["ntn_"], 46, ""),                          // Notion
    Format(&["npm_"], 34, ""),                          // npm
    Format(&["nvapi-"], 60, "_-"),                      // NVIDIA
    Format(&["sha256~"], 43, "_-"),                     // OpenShift
    Format(&["pplx-"], 48, ""),                         // Perplexity
    Format(&["pcsk_"], 60, "_"),                        // Pinecone
    Format(&["pscale_tkn_", "pscale_pw_", "pscale_oauth_"], 32, "._=-"), // PlanetScale
    Format(&["phx_"], 43, "_"),                         // PostHog
    Format(&["PMAK-"], 59, "-"),                        // Postman
    Format(&["pul-"], 40, ""),                          // Pulumi
    Format(&["pypi-AgE"], 30, "_-"),                    // PyPI
    Format(&["r8_"], 37, "_-"),                         // Replicate
    Format(&["rubygems_"], 48, ""),                     // RubyGems
    Format(&["sntrys_", "sntryu_"], 64, "+/=_"),        // Sentry
    Format(&["shpat_", "shpca_", "shppa_", "shpss_"], 32, ""), // Shopify
    Format(&["sgp_"], 40, "_"),                         // Sourcegraph
    Format(&["sq0atp-", "sq0csp-"], 22, "_-"),          // Square
    Format(&["sk_live_", "rk_live_", "whsec_"], 20, ""), // Stripe
    Format(&["sbp_"], 40, ""),                          // Supabase
    Format(&["tskey-"], 30, "_-"),                      // Tailscale
    Format(&["hvs.", "hvb."], 24, "_-"),                // Vault
    Format(&["xai-"], 80, "_"),                         // xAI
];

/// Formats of access tokens that are redacted but do not block a merge. Stripe's test keys move no money, and the other
/// prefixes are so short that they occur by chance.
const UNCERTAIN_FORMATS: &[Format] = &[
    Format(&["LTAI"], 20, ""),                 // Alibaba Cloud
    Format(&["AKCp"], 69, ""),                 // Artifactory
    Format(&["ATBB"], 28, "_=-"),              // Bitbucket
    Format(&["key-"], 32, ""),                 // Mailgun
    Format(&["sk_test_", "rk_test_"], 20, ""), // Stripe
];

/// A table that quickly rules out text which starts no known access token. It is indexed by a prefix's first two bytes,
/// and has a bit set for each possible third byte.
static STARTS: Starts = with_starts(with_starts([[0; 32]; 128], FORMATS), UNCERTAIN_FORMATS);

type Starts = [[u32; 32]; 128];

const fn with_starts(mut table: Starts, mut formats: &[Format]) -> Starts {
    while let [Format(all, ..), later @ ..] = formats {
        let mut prefixes = *all;
        while let [prefix, rest @ ..] = prefixes {
            let start = prefix.as_bytes();
            table[start[0] as usize][start[1] as usize % 32] |= 1 << (start[2] % 32);
            prefixes = rest;
        }
        formats = later;
    }
    table
}

pub(super) fn find(text: &str) -> Vec<Mark> {
    let mut marks = Vec::<Mark>::new();
    for (at, start) in text.as_bytes().windows(3).enumerate() {
        let may_start = STARTS[usize::from(start[0]) % 128][usize::from(start[1]) % 32]
            & (1 << (start[2] % 32))
            != 0;
        if may_start
            && start[0].is_ascii()
            && starts_word(&text[..at])
            && marks.last().is_none_or(|it| it.range.end <= at)
        {
            let find = |formats: &[Format]| formats.iter().find_map(|it| it.token(&text[at..]));
            let mark = |token: &str, certain| {
                Mark::new(at..at + token.len(), Category::ServiceToken, certain)
            };
            if let Some(token) = find(FORMATS) {
                marks.push(mark(token, !looks::like_a_sequence(token)));
            } else if let Some(token) = find(UNCERTAIN_FORMATS) {
                marks.push(mark(token, false));
            }
        }
    }
    marks
}

/// Whether a new word starts right after the text `before`. An escape such as `\n` or `%3D` ends a word too.
fn starts_word(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

impl Format {
    /// The access token at the start of `text`, if it has this format and looks random.
    fn token<'t>(&self, text: &'t str) -> Option<&'t str> {
        let Self(prefixes, min_length, punctuation) = *self;
        let prefix = prefixes.iter().find(|it| text.starts_with(**it))?;
        let body = &text[prefix.len()..];
        let fits =
            |byte: &u8| byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(byte);
        let sample =
            &body[..body.bytes().take(min_length.max(SAMPLE_BYTES)).take_while(fits).count()];
        let is_token = sample.len() >= min_length
            && randomness(sample) > MIN_RANDOMNESS
            && !looks::like_an_example(sample);
        is_token.then(|| {
            text[..prefix.len() + body.bytes().take_while(fits).count()].trim_end_matches('.')
        })
    }
}
