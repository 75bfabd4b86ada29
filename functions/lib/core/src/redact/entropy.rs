//! The last resort: finds strings that are too random to be anything a person wrote.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::long_words::LongWords;
use super::{Category, Mark, ascii_regex, looks};

/// How far before a random string to look for a word such as `sha256`, which shows that it is no secret.
const LEAD_BYTES: usize = 100;

static RUN: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(r"(?:\\[nrt]|%[[:xdigit:]]{2})?[\w+/-]{16,}=*"));

/// Matches text, such as `sha256:` or `;base64,`, which shows that the random string after it is no secret.
static PUBLIC_LEAD: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(concat!(
        // A name that says so.
        r"(?i)(?:sha\d*|md5|hash|digest|checksum|integrity|fingerprint|etag|nonce|signature",
        r"|pub(?:lic)?.?key|cert(?:ificate)?|[^a-z]h1|[^a-z]id)[^a-z]{0,8}$",
        // An inline image or source map, an SSH public key, the path of a URL.
        r"|;base64,$|(?:ssh-\w+|nistp\d+) $",
        r#"|(?:https?://|www\.)[^\s?"']*$"#,
    ))
});

/// Prefixes which show that a random string is no secret, but an integrity hash, a mangled symbol or an image in
/// base64.
const PUBLIC_STARTS: [&str; 10] =
    ["sha1-", "sha256-", "sha384-", "sha512-", "_Z", "__Z", "_RN", "iVBORw0KGgo", "R0lGOD", "/9j/"];

/// How random and how long a string must be to count as a secret.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entropy {
    /// The least entropy that makes a string count as a secret, in bits for each character.
    pub threshold: f64,
    pub min_length: usize,
}

impl Default for Entropy {
    fn default() -> Self {
        Self { threshold: 4.5, min_length: 24 }
    }
}

impl Entropy {
    pub const THRESHOLDS: RangeInclusive<f64> = 3.0..=6.0;
    pub const MIN_LENGTHS: RangeInclusive<usize> = 16..=256;

    pub(super) fn find(self, text: &str) -> impl Iterator<Item = Mark> {
        let spans = LongWords::of(text, self.min_length).spans;
        spans.into_iter().flat_map(move |span| self.find_in_span(text, span))
    }

    fn find_in_span(self, text: &str, span: Range<usize>) -> impl Iterator<Item = Mark> {
        RUN.find_iter(&text.as_bytes()[span.clone()]).filter_map(move |found| {
            // An escape, or the slashes of a URL, are not part of the string.
            let lead = match found.as_bytes() {
                [b'\\', ..] | [b'/', b'/', ..] => 2,
                [b'%', ..] => 3,
                _ => 0,
            };
            let range = span.start + found.start() + lead..span.start + found.end();
            (self.is_random(&text[range.clone()]) && !is_public(text, &range))
                .then(|| Mark::new(range, Category::HighEntropy, false))
        })
    }

    fn is_random(self, run: &str) -> bool {
        run.len() >= self.min_length
            && looks::entropy(run) >= self.threshold
            && !looks::like_an_alphabet(run)
            && !is_name(run)
            && !looks::like_an_example(run)
    }
}

/// Whether a random-looking string is only a name or a path, and so no secret: it is words, apart from any hashes,
/// UUIDs and dates in it.
fn is_name(run: &str) -> bool {
    let pieces: Vec<_> = run.split(['/', '_', '-']).filter(|it| !looks::like_hex(it)).collect();
    !pieces.is_empty() && looks::like_words(&pieces.join("-"))
}

fn is_public(text: &str, run: &Range<usize>) -> bool {
    let lead = &text.as_bytes()[run.start.saturating_sub(LEAD_BYTES)..run.start];
    PUBLIC_STARTS.iter().any(|start| text[run.start..].starts_with(start))
        // What stands before the `@` of a URL is no part of its path.
        || PUBLIC_LEAD.is_match(lead) && !text[run.end..].starts_with(['@', ':'])
}
