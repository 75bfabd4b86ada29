//! Checks whether two versions of a file differ only in their documentation.

use nitless_core::Language;
use tree_sitter::{Node, Tree};

use crate::grammar::{Grammar, Role};
use crate::tree::parse;

/// Whether two texts are the same except for comments, docstrings and layout that has no meaning. `None` if
/// either is too large or too complex to parse.
pub fn is_same_code(language: Language, before: &str, after: &str) -> Option<bool> {
    let grammar = Grammar::of(language);
    let old = parse(grammar, before)?;
    let new = parse(grammar, after)?;
    Some(code(language, &old, before) == code(language, &new, after))
}

/// A syntax tree as a list that can be compared, without comments and docstrings: each node's depth, its kind and, for
/// a token, its text.
fn code<'t>(language: Language, tree: &Tree, text: &'t str) -> Vec<(usize, u16, Option<&'t str>)> {
    let mut code = Vec::new();
    let mut stack = vec![(0, tree.root_node())];
    while let Some((depth, node)) = stack.pop() {
        let is_token =
            node.child_count() == 0 || Grammar::of(language).role(node) == Some(Role::Prose);
        let own = if is_token && depth > 0 { text.get(node.byte_range()) } else { None };
        code.push((depth, node.kind_id(), own));
        if !is_token {
            let mut cursor = node.walk();
            // A grammar may give a token no node, as Python's does with the `.2f` of `{x:.2f}`.
            let mut edges = vec![node.start_byte()];
            edges
                .extend(node.children(&mut cursor).flat_map(|it| [it.start_byte(), it.end_byte()]));
            edges.push(node.end_byte());
            let gaps = edges.chunks(2).filter_map(|gap| text.get(gap[0]..gap[1]));
            let tokens = gaps.filter(|gap| !gap.trim().is_empty());
            code.extend(tokens.map(|token| (depth, node.kind_id(), Some(token))));
            let parts = node.children(&mut cursor).filter(|it| !it.kind().ends_with("comment"));
            let mut parts: Vec<_> = parts.map(|part| (depth + 1, part)).collect();
            if language == Language::Python
                && parts.first().is_some_and(|(_, first)| is_docstring(*first, node, text))
            {
                parts.remove(0);
            }
            stack.extend(parts.into_iter().rev());
        }
    }
    code
}

/// Whether `first`, the first statement of `body`, is the docstring of a Python module, class or function. A formatted
/// string is not, because it runs code.
fn is_docstring(first: Node<'_>, body: Node<'_>, text: &str) -> bool {
    let is_body = body.kind() == "module"
        || body.kind() == "block"
            && body.parent().is_some_and(|it| it.kind().ends_with("_definition"));
    let string = first.child(0).filter(|it| first.child_count() == 1 && it.kind() == "string");
    let is_plain = |it: Node<'_>| {
        text[it.byte_range()].trim_start_matches(['r', 'R', 'u', 'U']).starts_with(['"', '\''])
    };
    is_body && first.kind() == "expression_statement" && string.is_some_and(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(path: &str, before: &str, documented: &[&str], altered: &[&str]) {
        let language = Language::of(path).unwrap();
        for (versions, expected) in [(documented, true), (altered, false)] {
            for after in versions {
                assert_eq!(is_same_code(language, before, after), Some(expected), "{after}");
            }
        }
    }

    #[test]
    fn code_is_the_same_if_only_comments_change() {
        check(
            "a.rs",
            "// Old.\nfn a() -> &str { \"x y\" }\n",
            &["/// New.\nfn a() -> &str {\n    /* Why. */ \"x y\"\n}\n"],
            &[
                "/// New.\npub fn a() -> &str { \"x y\" }\n",
                "fn a() -> &str { \"x  y\" }\n",
                "fn a() -> &str { \"x /* y */\" }\n",
                "// fn a() -> &str { \"x y\" }\n",
            ],
        );
        check(
            "a.go",
            "package a\nfunc A() {}\n",
            &["package a\n\n// A does nothing.\nfunc A() {}\n"],
            &["package a\n/* A. */ func A() { b() }\n"],
        );
        check("a.py", "f'{a:.2f}'\n", &["# A.\nf'{a:.2f}'\n"], &["# A.\nf'{a:.0f}'\n"]);
        check(
            "a.ts",
            "function a() { return 1 }\n",
            &["/** One. */\nfunction a() { return 1 }\n"],
            &["function a() { return // One.\n 1 }\n"],
        );
    }

    #[test]
    fn a_docstring_is_only_the_plain_string_that_opens_a_definition() {
        check(
            "a.py",
            "def a(b):\n    if b:\n        c()\n    d()\n",
            &[
                "\"\"\"All.\"\"\"\ndef a(b):\n    r\"\"\"One.\n\n    Two.\"\"\"\n    if b:\n        c()\n    d()\n",
                "def a(b):\n    # Why.\n    'One.'\n    if b:\n        c()\n    d()\n",
            ],
            &[
                "def a(b):\n    f\"{e()}\"\n    if b:\n        c()\n    d()\n",
                "def a(b):\n    \"One.\"\n    if b:\n        c()\n        d()\n",
                "def a(b: int):\n    \"One.\"\n    if b:\n        c()\n    d()\n",
                "def a(b):\n    \"One.\"; e()\n    if b:\n        c()\n    d()\n",
            ],
        );
    }
}
