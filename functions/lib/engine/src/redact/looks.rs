//! Tells what a person typed from what a random generator made.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::ascii_regex;

/// Whether a value says of itself that it is no secret. The words are long enough that a real
/// token does not hold one by chance.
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

/// Whether a value is filled in later, by a shell, a template or a format string.
pub(super) fn like_a_template(value: &str) -> bool {
    static SLOT: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r"\$\{\w|^\$\(|\{\{|\{(?:[012]|[[:alpha:]_:][\w.:'\x22\[\]()]*)?\}|%\(\w+\)s|^%[sv]|%[sv]$|\.\.\.|…|^[<\[].*[>\]]$",
        )
    });
    let is_name = |name: &str| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:$@%".contains(c))
            && (like_words(name) || !name.contains(|c: char| c.is_ascii_digit()))
    };
    SLOT.is_match(value.as_bytes()) || value.strip_prefix(['$', '%', '@', ':']).is_some_and(is_name)
}

/// Whether a value was typed by running along the alphabet or holding a key down.
pub(super) fn like_a_sequence(value: &str) -> bool {
    has_steps(value, 0) || has_steps(value, 1)
}

/// Whether a value counts up, as a list of an encoding's digits does.
pub(super) fn like_an_alphabet(value: &str) -> bool {
    has_steps(value, 1)
}

/// Whether eight characters in a row lie `step` apart.
fn has_steps(value: &str, step: u8) -> bool {
    let mut runs = value.as_bytes().chunk_by(|a, b| b.wrapping_sub(*a) == step);
    runs.any(|run| run.len() >= 8)
}

/// Whether a value is mostly words, as names and paths are.
pub(super) fn like_words(value: &str) -> bool {
    let (mut spoken, mut all) = (0, 0);
    for part in parts(value) {
        all += part.len();
        spoken += if is_pronounceable(part) { part.len() } else { 0 };
    }
    spoken * 3 >= all * 2
}

/// The runs of letters or digits in a name, whichever case it is in: `parseHTTPDate2` has four.
pub(super) fn parts(name: &str) -> impl Iterator<Item = &str> {
    let bytes = name.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let run = |from: usize, class: fn(&u8) -> bool| {
            from + bytes[from..].iter().take_while(|byte| class(byte)).count()
        };
        let start = run(at, |byte| !byte.is_ascii_alphanumeric());
        at = if bytes.get(start)?.is_ascii_digit() {
            run(start, u8::is_ascii_digit)
        } else {
            let capitals = run(start, u8::is_ascii_uppercase);
            let end = run(capitals, u8::is_ascii_lowercase);
            // The last of several capitals starts the next word.
            if capitals - start > 1 && end > capitals { capitals - 1 } else { end }
        };
        Some(&name[start..at])
    })
}

fn is_pronounceable(part: &str) -> bool {
    let is_vowel = |c: char| "aeiouyAEIOUY".contains(c);
    part.len() >= 3
        && part.matches(is_vowel).count() * 6 >= part.len()
        && part.split(is_vowel).all(|consonants| consonants.len() <= 4)
}

/// Whether a value is all hexadecimal digits.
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
