//! Tests of what a value looks like: an example, a template, other data, words or random text.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::ascii_regex;
use super::randomness::randomness;
use super::words::WordList;

/// Whether a value contains a word such as `example`, which shows that it is no secret. The words are long
/// enough that a real token does not contain one by chance.
pub(super) fn like_an_example(value: &str) -> bool {
    const WORDS: &[&str] = &[
        "exampl",
        "notreal",
        "dummy",
        "placeholder",
        "redacted",
        "changeme",
        "change-me",
        "replace-",
        "test-key",
        "fake-key",
        "fake-token",
        "your-",
        "-here",
        "xxxxxxxx",
        "*****",
    ];
    let value = value.to_ascii_lowercase().replace('_', "-");
    WORDS.iter().any(|word| value.contains(word))
}

/// Whether a value is a placeholder that a shell, a template or a format string fills in, and so is no secret. Random
/// text can contain `${` or `%s` by chance, so the value must also not look random.
pub(super) fn like_a_template(value: &str) -> bool {
    static SLOT: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r"\$\{[A-Z_0-9]+\}|\$\{|\$\(|\{\{|\{(?:[a-z_][a-z_.:0-9]*|\d)?\}|%\(\w+\)s|%\d*[sdvqxXf]|\$\d|\.\.\.|…",
        )
    });
    let is_variable = |name: &str| {
        let is_constant = name.contains('_') && !name.contains(char::is_lowercase);
        name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:$@%".contains(c))
            && (is_readable(name) || is_constant && randomness(name) < 15.0)
    };
    if value.strip_prefix(['$', '%', '@', ':']).is_some_and(is_variable) {
        return true;
    }
    if value.starts_with(['<', '[', '{']) && value.ends_with(['>', ']', '}']) && is_readable(value)
    {
        return true;
    }
    let is_only_slots = || {
        let rest = SLOT.replace_all(value.as_bytes(), b"");
        rest.iter().filter(|it| !br" :/@.-_=(),\n".contains(it)).count() < 2
    };
    SLOT.is_match(value.as_bytes())
        && (is_readable(value) || value.ends_with("...") || is_only_slots())
}

/// Whether a value in a data file clearly holds no secret: for example, it is empty, a word such as `true` or `off`, an
/// example, or a reference to a value elsewhere.
pub(super) fn like_no_value(value: &str) -> bool {
    const KEYWORDS: WordList = WordList::new("true false yes no on off null nil none n/a ~");
    let has_slot =
        [("{{ ", "}}"), ("{{.", "}}"), ("{{-", "}}"), ("<%=", "%>"), ("ENC[", "]"), ("ENC(", ")")]
            .iter()
            .any(|(open, close)| {
                value.split_once(open).is_some_and(|(_, rest)| rest.contains(close))
            });
    // YAML's aliases, anchors and tags, as in `*db` and `!vault |`.
    let is_yaml_reference = value.strip_prefix(['*', '&', '!']).is_some_and(|rest| {
        let name = rest.split(' ').next().unwrap_or(rest);
        let is_name = name.bytes().all(|it| it.is_ascii_alphabetic() || b"_-".contains(&it));
        is_name && (is_readable(name) || value.starts_with('!') && name.len() < rest.len())
    });
    !value.contains(char::is_alphanumeric) && value.len() < 6
        || KEYWORDS.has(value)
        || has_slot
        || is_yaml_reference
        || like_an_example(value)
        || like_a_template(value)
}

/// Whether a value looks like data that is no secret, such as a path, an address, a date, a version, a hash with a
/// prefix (`sha256:`) or a regular expression.
pub(super) fn like_other_data(value: &str) -> bool {
    static OTHER_DATA: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(concat!(
            // Addresses and hashes.
            r"^(?:[a-z][a-z0-9+]+://|arn:|data:|sha\d+[:-]|[\w.+-]+@[a-z0-9.-]+\.[a-z]{2,4}$)",
            // Dates, versions and numbers.
            r"|^(?:yyyy|\d{4}-\d\d-\d\d|[v^~=<>]*\d+\.\d+\.\d)",
            r"|^(?:0x[[:xdigit:]_]+|[\d.,:\[\]()-]+[.,:-]\d+[\])]?)$",
            // The special tokens of a language model.
            r"|^<\|\w+\|>$",
            // Regular expressions, and text in escapes.
            r"|^\^.*(?:\][*+]|\d\})\$$|^[/^(]*\(\?[:=!<i].*\)|\\s[*+]|\[(?:a-z|A-Z|0-9)",
            r"|\\u[[:xdigit:]]{4}\\u",
        ))
    });
    // A key may be written as one long number.
    let is_long_number = value.starts_with("0x") && value.len() > 20;
    let is_rooted = value.starts_with(['/', '.', '~']);
    let is_path =
        value.contains(['/', '\\']) && (is_readable(value) || is_rooted && like_words(value));
    is_path || !is_long_number && OTHER_DATA.is_match(value.as_bytes())
}

pub(super) fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether a value has eight identical or consecutive characters in a row, such as `aaaaaaaa` or `12345678`, as a
/// made-up secret does.
pub(super) fn like_a_sequence(value: &str) -> bool {
    has_steps(value, 0) || has_steps(value, 1)
}

/// Whether a value has eight characters in a row that follow the order of ASCII, such as `ABCDEFGH` in a listing of the
/// base64 alphabet.
pub(super) fn like_an_alphabet(value: &str) -> bool {
    has_steps(value, 1)
}

/// Whether a value has eight bytes in a row, each `step` higher than the one before: `aaaaaaaa` for 0, `12345678` for
/// 1.
fn has_steps(value: &str, step: u8) -> bool {
    let mut runs = value.as_bytes().chunk_by(|a, b| b.wrapping_sub(*a) == step);
    runs.any(|run| run.len() >= 8)
}

/// Whether a value is more likely to be a name, a path or code than to be random.
pub(super) fn like_words(value: &str) -> bool {
    value.is_empty() || randomness(value) < 0.0
}

/// Whether a value is clearly a name, a path or code. A random value almost never looks like that.
pub(super) fn is_readable(value: &str) -> bool {
    randomness(value) < -4.0
}

pub(super) fn like_hex(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Shannon entropy, in bits for each byte.
pub(super) fn entropy(value: &str) -> f64 {
    let mut counts = [0.0_f64; 256];
    for byte in value.bytes() {
        counts[usize::from(byte)] += 1.0;
    }
    let total: f64 = counts.iter().sum();
    counts.iter().filter(|&&n| n > 0.0).map(|n| n / total * (total / n).log2()).sum()
}
