//! Estimates whether a value was made by a random generator or written by a person.
//!
//! Each explanation has a cost: the bits that it needs to spell out the value. A generator needs the
//! same number for each character. Readable text needs few for usual sequences and many for rare ones.

use std::f64::consts::LOG2_10;

use super::words;

/// Statistics that distinguish readable text from random secrets, counted in open source code by `infra/text_model.py`.
/// Each row has two characters of context, a space, and a base-36 digit for each possible next symbol: its cost in half
/// bits, which is higher for a rarer symbol. There is a row for each pair of [`LETTERS`], and then one for each of the
/// [`KINDS`].
const MODEL: &[u8] = include_bytes!("text_model.txt");
/// How many symbols the letter statistics in [`MODEL`] have: `a` to `z`, and one for the start or end of a word.
const LETTERS: usize = 27;
/// The kinds of piece that a value is split into, to estimate its randomness: `e` for its start or end, `a`, `A` and
/// `U` for a lower-case, capitalised or upper-case word, `0` for a number, and each punctuation mark.
const KINDS: &[u8] = b"eaAU0!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~";
const CONTEXT_BYTES: usize = 3;
const LETTER_ROW_BYTES: usize = CONTEXT_BYTES + LETTERS + 1;
const KIND_ROW_BYTES: usize = CONTEXT_BYTES + KINDS.len() + 1;
const _: () =
    assert!(MODEL.len() == LETTERS * LETTERS * LETTER_ROW_BYTES + KINDS.len() * KIND_ROW_BYTES);

/// How many bytes of a value are read to estimate its randomness.
const SAMPLE_BYTES: usize = 256;
/// The bits that [`randomness`] subtracts from every score, so that it favours readable text. They stand for the
/// information needed to choose a random value's alphabet and length.
const GENERATOR_BITS: f64 = 8.0;

/// A score, in bits, of how much more likely `value` is to be random than readable text. Each bit doubles the odds.
/// Names, paths and code score below zero, and 16 random letters and digits score near 50.
pub(super) fn randomness(value: &str) -> f64 {
    let sample = &value[..value.floor_char_boundary(SAMPLE_BYTES)];
    if sample.contains(r"\\") {
        // Each level of quoting doubles a backslash, which says nothing about the value.
        return randomness(&sample.replace(r"\\", r"\"));
    }
    cost_as_text(sample) - cost_as_random(sample)
}

/// The number of bytes in a value, as a float.
pub(super) fn length(value: &str) -> f64 {
    u32::try_from(value.len()).unwrap_or(u32::MAX).into()
}

fn cost_as_random(value: &str) -> f64 {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    let is_hex = !has(|it| !it.is_ascii_hexdigit() && *it != b'-');
    let cases = u8::from(has(u8::is_ascii_lowercase)) + u8::from(has(u8::is_ascii_uppercase));
    let alphabet = if is_hex && cases < 2 {
        16
    } else if !has(|it| !it.is_ascii_alphanumeric()) {
        26 * cases + if has(u8::is_ascii_digit) { 10 } else { 0 }
    } else if !has(|it| !it.is_ascii_alphanumeric() && !b"+/=-_!@#$%^&*".contains(it)) {
        68
    } else {
        94
    };
    GENERATOR_BITS + length(value) * f64::from(alphabet).log2()
}

fn cost_as_text(value: &str) -> f64 {
    let mut bits = 0.0;
    let mut previous = b'e';
    let mut rest = value;
    while let Some(first) = rest.bytes().next() {
        let (kind, length) = if first.is_ascii_alphanumeric() {
            let part = words::parts(rest).next().unwrap_or(rest);
            bits += cost_of_part(part);
            (kind_of(part), part.len())
        } else {
            // A space or a foreign letter separates words as a hyphen does.
            (if first.is_ascii_punctuation() { first } else { b'-' }, rest.ceil_char_boundary(1))
        };
        bits += cost_of_kind(previous, kind);
        (previous, rest) = (kind, &rest[length..]);
    }
    bits + cost_of_kind(previous, b'e')
}

fn kind_of(part: &str) -> u8 {
    match part.as_bytes() {
        [b'0'..=b'9', ..] => b'0',
        [b'a'..=b'z', ..] => b'a',
        [.., b'a'..=b'z'] => b'A',
        _ => b'U',
    }
}

/// How unlikely a word or a number is in readable text, in bits. Rare sequences of letters give a higher value.
fn cost_of_part(part: &str) -> f64 {
    if words::is_number(part) {
        // Each digit is one of ten, and may be the last.
        return length(part) * (LOG2_10 + 1.0);
    }
    let mut bits = 0.0;
    let mut pair = (0, 0);
    for next in part.bytes().map(|letter| usize::from(letter & 31)).chain([0]) {
        bits += cost_at((pair.0 * LETTERS + pair.1) * LETTER_ROW_BYTES + CONTEXT_BYTES + next);
        pair = (pair.1, next);
    }
    bits
}

fn cost_of_kind(previous: u8, next: u8) -> f64 {
    let index = |kind| KINDS.iter().position(|it| *it == kind).unwrap_or(0);
    let row = LETTERS * LETTERS * LETTER_ROW_BYTES + index(previous) * KIND_ROW_BYTES;
    cost_at(row + CONTEXT_BYTES + index(next))
}

fn cost_at(offset: usize) -> f64 {
    f64::from(char::from(MODEL[offset]).to_digit(36).unwrap_or(0)) / 2.0
}
