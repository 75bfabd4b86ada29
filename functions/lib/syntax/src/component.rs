//! Takes the scripts out of a Vue or Svelte component.

use nitless_core::language::extension;

/// Whether a path is a Vue or Svelte component, whose code is in `<script>` elements.
pub(crate) fn is_component(path: &str) -> bool {
    matches!(extension(path), "svelte" | "vue")
}

/// Replaces everything outside a file's `<script>` elements with spaces, so each byte and line keeps its number.
pub(crate) fn scripts(text: &str) -> String {
    let blank = |markup: &str| -> String {
        markup.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
    };
    let mut scripts = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = script_start(rest) {
        let end = rest[start..].find("</script").map_or(rest.len(), |length| start + length);
        scripts.extend([&blank(&rest[..start]), &rest[start..end]]);
        rest = &rest[end..];
    }
    scripts + &blank(rest)
}

/// The byte offset just after the first `<script …>` tag. A `>` between quotes does not end the tag.
fn script_start(text: &str) -> Option<usize> {
    let tag = text.find("<script")?;
    let mut open_quote = None;
    let length = text[tag..].bytes().position(|byte| {
        match open_quote {
            None if matches!(byte, b'"' | b'\'') => open_quote = Some(byte),
            Some(quote) if quote == byte => open_quote = None,
            _ => {}
        }
        byte == b'>' && open_quote.is_none()
    })?;
    Some(tag + length + 1)
}
