//! Turns a model's replacement for a quote into whole lines that can be committed as they are. If it is unclear what
//! the model meant, there is no suggestion.

use super::quote::Span;

/// The most bytes of replacement code that a finding may suggest.
const MAX_BYTES: usize = 16_000;

/// Applies a model's `replacement` to the `span` of `lines` where its `quote` was found, and returns the full new text
/// of the edited lines. `None` if the edit is ambiguous, unusable or changes nothing.
pub(super) fn whole_lines(
    lines: &[&str],
    span: Span,
    quote: &str,
    replacement: &str,
) -> Option<String> {
    let (above, rest) = lines.split_at(span.start.line);
    let (original, below) = rest.split_at(span.end.line + 1 - span.start.line);
    let before = &original[0][..span.start.byte];
    let after = &original[original.len() - 1][span.end.byte..];

    let mut new =
        reindent(&code_lines(replacement), indent(code_lines(quote).first()?), lines, span)?;
    // With part of a line quoted, the model may or may not have rewritten the rest of it as well.
    let (head, tail) = (before.trim(), after.trim());
    let (quote, given) = (quote.trim(), replacement.trim());
    if (given.starts_with(head) && !quote.starts_with(head))
        || (given.ends_with(tail) && !quote.ends_with(tail))
    {
        return None;
    }
    if !head.is_empty() {
        new[0] = format!("{before}{}", new[0].trim_start());
    }
    if !tail.is_empty() {
        let last = new.pop()?;
        new.push(format!("{}{after}", last.trim_end()));
    }

    let new: Vec<_> = new.iter().map(String::as_str).collect();
    let text = new.join("\n");
    let is_same = new.iter().map(|line| line.trim_end()).eq(original.iter().map(|l| l.trim_end()));
    let is_sound = !is_same
        && !has_hidden_characters(&text)
        && text.len() <= MAX_BYTES
        && !repeats_neighbours(&new, original, above, below);
    is_sound.then_some(text)
}

/// Whether code has a control character other than LF or tab, or one that overrides the direction of text. Such a
/// character would keep a reader from seeing what the code does.
pub(crate) fn has_hidden_characters(code: &str) -> bool {
    code.contains(|c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    })
}

/// The lines of some code, without blank ones at either end.
fn code_lines(code: &str) -> Vec<&str> {
    code.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect()
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Indents a model's replacement `new` like `span` in `file`, or returns `None` if it is unclear how. `quoted` is the
/// indentation of the model's quote. Models may drop indentation from one or all lines, or use spaces for tabs.
fn reindent(new: &[&str], quoted: &str, file: &[&str], span: Span) -> Option<Vec<String>> {
    let target = indent(file[span.start.line]);
    let given = indent(new.first()?);
    let outdented = outdented(&file[span.start.line..=span.end.line], target);
    let rest_is_in_place = given.is_empty() && continues_at(new, target, outdented);
    // Lines that end further out than they start cannot all have lost the first one's indentation.
    if given.is_empty() && outdented > 0 && !rest_is_in_place {
        return None;
    }
    // The indentation that stands for `target` in the replacement. The quote's says which, if it is of the same kind.
    let is_alike = !given.is_empty() && given.get(..1) == quoted.get(..1);
    let base = if given == target || !is_alike { given } else { quoted };
    let uses_tabs = file.iter().any(|line| line.starts_with('\t'));
    let uses_spaces = file.iter().any(|line| line.starts_with("  "));
    let depths = new.iter().filter(|line| !line.trim().is_empty()).map(|line| indent(line).len());
    let step = depths.map(|depth| depth.abs_diff(base.len())).filter(|step| *step > 1).min();

    let moved = new.iter().enumerate().map(|(at, line)| {
        let (own, code) = line.split_at(indent(line).len());
        let moved = if code.is_empty() {
            return Some(String::new());
        } else if base == target || (rest_is_in_place && at > 0) {
            own.to_owned()
        } else if let Some(deeper) = own.strip_prefix(base) {
            format!("{target}{deeper}")
        } else {
            target.strip_suffix(base.strip_prefix(own)?)?.to_owned()
        };
        let moved = match step {
            Some(step) if uses_tabs && !uses_spaces && !line.starts_with('\t') => {
                moved.replace(&" ".repeat(step), "\t")
            }
            _ => moved,
        };
        let is_foreign = if uses_tabs {
            !uses_spaces && moved.starts_with("  ")
        } else {
            uses_spaces && moved.contains('\t')
        };
        (!is_foreign).then(|| moved + code)
    });
    moved.collect()
}

/// Whether the lines after the first of a model's replacement `new` already fit the file's indentation `target`. Up to
/// `further_out` of them may be indented less, because that many of the replaced lines are.
fn continues_at(new: &[&str], target: &str, further_out: usize) -> bool {
    let mut rest = new[1..].iter().filter(|line| !line.trim().is_empty()).peekable();
    let code =
        [" #", " //"].iter().fold(new[0], |line, mark| line.split(mark).next().unwrap_or(line));
    let is_list_item =
        code.starts_with("- ") && rest.peek().is_some_and(|next| !next.trim().starts_with('-'));
    let opens_block = is_list_item || code.trim_end().ends_with([':', '{', '(', '[']);
    let is_body_too_shallow = opens_block && rest.peek().is_some_and(|line| indent(line) == target);
    !is_body_too_shallow && outdented(&new[1..], target) <= further_out
}

/// How many non-blank `lines` do not start with `indentation`.
fn outdented(lines: &[&str], indentation: &str) -> usize {
    lines.iter().filter(|line| !line.trim().is_empty() && !line.starts_with(indentation)).count()
}

/// Whether a model's replacement starts with the lines just above the replaced ones, or ends with those just below. The
/// model then meant to replace more than it quoted, and the edit would duplicate those lines.
fn repeats_neighbours(new: &[&str], original: &[&str], above: &[&str], below: &[&str]) -> bool {
    // A closing bracket at another depth is another bracket; a statement is the same at any.
    let same = |a: &[&str], b: &[&str]| {
        let same_line = |(a, b): (&&str, &&str)| {
            a == b || (a.trim() == b.trim() && a.contains(char::is_alphanumeric))
        };
        a.len() == b.len() && a.iter().zip(b).all(same_line)
    };
    let first = |lines: &'_ [&'_ str], count: usize| 0..count.min(lines.len());
    let last = |lines: &'_ [&'_ str], count: usize| lines.len().saturating_sub(count)..;
    (1..=new.len()).any(|count| {
        let (start, end) = (&new[..count], &new[last(new, count)]);
        (same(start, &above[last(above, count)]) && !same(start, &original[first(original, count)]))
            || (same(end, &below[first(below, count)])
                && !same(end, &original[last(original, count)]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ground::quote::occurrences;

    const PYTHON: &str =
        "def f(xs):\n    total = 0\n    for x in xs:\n        total += x\n    return total";
    const GO: &str = "func f() {\n\tif ok {\n\t\tuse(a.len(), b)\n\t}\n}";

    #[track_caller]
    fn check(file: &str, quote: &str, replacement: &str, expected: Option<&str>) {
        let lines: Vec<_> = file.lines().collect();
        let span = occurrences(quote, &lines)[0];
        assert_eq!(whole_lines(&lines, span, quote, replacement).as_deref(), expected);
    }

    #[test]
    fn a_replacement_takes_the_indentation_of_the_file() {
        let guarded = Some("        if x:\n            total += x");
        check(PYTHON, "        total += x", "        if x:\n            total += x\n", guarded);
        check(PYTHON, "total += x", "if x:\n    total += x", guarded);
        check(PYTHON, "total += x", "if x:\n            total += x", guarded);
        check(PYTHON, "  total += x", "  if x:\r\n      total += x", guarded);
        check(PYTHON, "total = 0", "if xs:\n    n = 1", Some("    if xs:\n        n = 1"));
        check(PYTHON, "total = 0", "a = 1\n    b = 2", Some("    a = 1\n    b = 2"));
        check(PYTHON, "total = 0", "a = 1\n\nb = 2", Some("    a = 1\n\n    b = 2"));
    }

    #[test]
    fn lines_that_end_further_out_are_not_moved_in() {
        let quote = "use(a.len(), b)\n\t}";
        check(GO, quote, "a()\n\t\tb()\n\t}", Some("\t\ta()\n\t\tb()\n\t}"));
        check(GO, quote, "a()\nb()\n}", None);
    }

    #[test]
    fn spaces_are_not_measured_against_the_tabs_of_a_quote() {
        let expected = Some("\t\tif a {\n\t\t\tb()\n\t\t}");
        check(GO, "\t\tuse(a.len(), b)", "        if a {\n            b()\n        }", expected);
    }

    #[test]
    fn a_block_is_opened_despite_a_comment_and_by_a_list_item() {
        check(
            PYTHON,
            "total = 0",
            "if xs:  # why\n    n = 1",
            Some("    if xs:  # why\n        n = 1"),
        );
        let steps = "steps:\n  - run: x";
        check(steps, "- run: x", "- run: y\n  shell: sh", Some("  - run: y\n    shell: sh"));
    }

    #[test]
    fn a_change_of_indentation_that_is_the_fix_is_kept() {
        check(PYTHON, "        total += x", "    total += x", Some("    total += x"));
    }

    #[test]
    fn spaces_become_tabs_where_the_file_has_tabs() {
        let guarded = Some("\t\tif b {\n\t\t\tuse(b)\n\t\t}");
        check(GO, "use(a.len(), b)", "if b {\n    use(b)\n}", guarded);
        check(
            GO,
            "        use(a.len(), b)",
            "        if b {\n            use(b)\n        }",
            guarded,
        );
        check(PYTHON, "total = 0", "if xs:\n\tn = 1", None);
    }

    #[test]
    fn part_of_a_line_is_replaced_within_it() {
        check(GO, "a.len()", "a.cap()", Some("\t\tuse(a.cap(), b)"));
        check(GO, "a.len()", "use(a.cap(), b)", None);
    }

    #[test]
    fn a_replacement_that_changes_nothing_or_doubles_a_neighbour_is_dropped() {
        check(PYTHON, "total += x", "total += x", None);
        check(PYTHON, "total += x", "for x in xs:\n    total -= x", None);
        check(PYTHON, "total += x", "total = 0\nfor x in xs:\n    total -= x", None);
        check(GO, "\t\tuse(a.len(), b)", "\t\tuse(b)\n\t}", None);
    }

    #[test]
    fn a_replacement_with_invisible_controls_is_dropped() {
        check(PYTHON, "total = 0", "total = 1 # \u{202e}", None);
    }
}
