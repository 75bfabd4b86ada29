//! Recognises markup and prose that a model puts around a replacement or inside it.

/// Phrases that a model writes in place of lines that it left out.
const ELISIONS: [&str; 4] = ["existing code", "rest of", "unchanged", "same as before"];

/// Phrases with which a model describes a replacement instead of giving it.
const LEADS: [&str; 5] = ["replace with", "change to:", "use this", "(remove ", "(delete "];

/// Whether the code that a model suggests is only `null`, `none` or `n/a`, which means that it has no fix.
pub(super) fn means_nothing(replacement: &str) -> bool {
    ["null", "none", "n/a"].iter().any(|word| replacement.trim().eq_ignore_ascii_case(word))
}

/// A model's suggested code without a Markdown fence around it. `None` if it has markup or prose, such as diff markers,
/// that the `original` lines lack. In documentation (`is_prose`) the fence stays, as it may be the fix itself.
pub(super) fn bare_code<'r>(given: &'r str, original: &[&str], is_prose: bool) -> Option<&'r str> {
    let had = |markup: fn(&str) -> bool| original.iter().any(|line| markup(line.trim()));
    let code = match inside_fence(given) {
        Some(inside) if !is_prose && !had(is_fence) => inside,
        _ => given,
    };
    let lines = || code.lines().map(str::trim).filter(|line| !line.is_empty());
    let adds = |markup: fn(&str) -> bool| lines().any(markup) && !had(markup);
    let opens_with = |markup: fn(&str) -> bool| lines().next().is_some_and(markup) && !had(markup);
    let deletes_original = lines().filter_map(|line| line.strip_prefix('-')).any(|deleted| {
        original.iter().any(|line| line.trim() == deleted.trim())
            && lines().any(|line| line.starts_with('+'))
    });
    let has_markup = adds(is_fence)
        || adds(is_elision)
        || opens_with(|line| line.len() > 1 && line.starts_with('`') && line.ends_with('`'))
        || opens_with(|line| line.starts_with("<code") || line.starts_with("<pre"))
        || opens_with(|line| {
            line.starts_with("@@ ") || (line.starts_with('+') && !line.starts_with("++"))
        })
        || opens_with(|line| LEADS.iter().any(|lead| line.to_lowercase().starts_with(lead)))
        || (lines().count() > 1 && adds(|line| matches!(line, "..." | "…")))
        || deletes_original;
    (!has_markup).then_some(code)
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

fn is_elision(line: &str) -> bool {
    let line = line.to_lowercase();
    let comment = ["//", "#", "/*", "<!--", "--"].iter().find_map(|start| line.strip_prefix(start));
    let words = comment.map(|text| text.trim_end_matches(['*', '/', '-', '>']).trim());
    matches!(words, Some("..." | "…"))
        || (line.contains("...") && ELISIONS.iter().any(|words| line.contains(words)))
}

/// The text inside a Markdown code fence. `None` unless the first and last lines of `text` are fences.
fn inside_fence(text: &str) -> Option<&str> {
    let (first, rest) = text.trim().split_once('\n')?;
    let (inside, last) = rest.rsplit_once('\n')?;
    (is_fence(first) && is_fence(last.trim())).then_some(inside)
}
