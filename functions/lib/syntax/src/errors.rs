//! Finds the lines of a file that do not parse.

use std::ops::RangeInclusive;

use nitless_core::Language;
use tree_sitter::Node;

use crate::grammar::Grammar;
use crate::tree::{last_line, line_of, nodes, parse};

/// The line ranges of the syntax errors in a text. `None` if it is too large or too complex to parse.
pub fn syntax_errors(language: Language, text: &str) -> Option<Vec<RangeInclusive<u32>>> {
    let tree = parse(Grammar::of(language), text)?;
    let lines_in_error = |node: Node<'_>| {
        let is_wrong = match language {
            Language::Python => is_invalid_python(node),
            // The grammar parses a misplaced keyword as a name.
            Language::Ruby => node.kind() == "identifier" && is_stray_end(node, text),
            _ => false,
        };
        let first = line_of(node);
        let last = if node.is_error() { last_line(node).max(first) } else { first };
        (node.is_error() || node.is_missing() || is_wrong).then_some(first..=last)
    };
    Some(nodes(&tree).filter_map(lines_in_error).collect())
}

fn is_stray_end(node: Node<'_>, text: &str) -> bool {
    let line_start = node.start_byte().saturating_sub(node.start_position().column);
    text.get(line_start..node.end_byte()).is_some_and(|lead| lead.trim_start() == "end")
}

/// Whether a Python node has an error that the grammar accepts, such as uneven indentation.
fn is_invalid_python(node: Node<'_>) -> bool {
    let mut cursor = node.walk();
    let parts = node.named_children(&mut cursor).filter(|it| !it.is_extra());
    let column = |node: &Node<'_>| node.start_position().column;
    match node.kind() {
        kind @ ("block" | "module") => {
            let statements: Vec<_> = parts.collect();
            let is_uneven = |pair: &[Node<'_>]| {
                pair[1].start_position().row > pair[0].end_position().row
                    && column(&pair[1]) != column(&statements[0])
            };
            statements.is_empty() && kind == "block" || statements.windows(2).any(is_uneven)
        }
        kind @ ("if_statement" | "for_statement" | "while_statement" | "try_statement") => {
            let clauses: Vec<_> = parts.filter(|it| it.kind().ends_with("_clause")).collect();
            clauses.is_empty() && kind == "try_statement"
                || clauses.iter().any(|clause| column(clause) != column(&node))
        }
        _ => false,
    }
}
