//! Finds the strings that span several lines, inside which white space is data.

use std::collections::HashSet;

use nitless_core::Language;
use tree_sitter::Node;

use crate::grammar::Grammar;
use crate::tree::{line_of, nodes, parse};

/// The numbers, from 1, of the lines in a multi-line string, a multi-line C macro, or multi-line text outside PHP's
/// tags. `None` if the source is too large or does not parse, since a string may then be taken for code.
pub fn lines_in_strings(language: Language, text: &str) -> Option<HashSet<u32>> {
    let tree = parse(Grammar::of(language), text).filter(|it| !it.root_node().has_error())?;
    let is_long_string = |node: &Node<'_>| {
        // `text` is what a PHP file prints outside its tags, and `preproc_arg` is the body of a macro in C.
        let is_string = ["string", "heredoc", "nowdoc"].iter().any(|it| node.kind().contains(it))
            || matches!(node.kind(), "text" | "preproc_arg");
        is_string && node.end_position().row > node.start_position().row
    };
    let lines = |node: Node<'_>| {
        (line_of(node)..).take(node.end_position().row - node.start_position().row + 1)
    };
    Some(nodes(&tree).filter(is_long_string).flat_map(lines).collect())
}
