//! Small operations on text that several stages share.

/// Text of at most `max_chars` characters, and an ellipsis if there were more.
pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Text without its white space.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}
