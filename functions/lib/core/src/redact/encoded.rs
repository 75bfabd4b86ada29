//! Detects a token's shape in the middle of encoded data, where it can appear by chance.

use super::{Mark, looks};

/// How many base64 characters must surround an apparent access token to show that it is only a chance match in encoded
/// data.
const MIN_AROUND: usize = 32;
/// How many bytes on each side of an apparent access token are read, to see if it is only part of base64 data.
const REACH: usize = 80;

/// Makes a found access token not `certain` if random base64 directly surrounds it, since it may be a chance match. It
/// is still redacted.
pub(super) fn uncertain_if_in_data(mark: Mark, text: &str) -> Mark {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/_-".contains(byte);
    let (before, after) = (&text[..mark.range.start], &text[mark.range.end..]);
    let lead = before.bytes().rev().take(REACH).take_while(is_digit).count();
    let tail = after.bytes().take(REACH).take_while(is_digit).count();
    let around = [&before[before.len() - lead..], &after[..tail]].concat();
    // A token in the path of a URL has words and ids around it, which are shorter.
    let longest = around.split(['/', '_', '-']).map(str::len).max().unwrap_or_default();
    let is_data = around.len() >= MIN_AROUND
        && longest >= MIN_AROUND / 2
        && !looks::like_words(&around)
        && around.contains(char::is_uppercase);
    Mark { certain: mark.certain && !is_data, ..mark }
}
