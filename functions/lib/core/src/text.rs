//! Small operations on text that several stages share.

/// Cuts text to `max_chars` characters, and adds an ellipsis if it was longer.
pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}
