//! Parses a file, and walks its syntax tree.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::grammar::Grammar;

/// The size in bytes of the largest source file that is parsed.
const MAX_BYTES: usize = 1 << 20;
/// Limits parsing work: tree-sitter may report progress once, which is 100 steps, per this many bytes of a file.
/// Ordinary code takes under one step a byte. Counting steps, not time, gives the same result on every machine.
const BYTES_PER_REPORT: usize = 25;
const FREE_REPORTS: usize = 200;

pub(crate) fn parse(grammar: &Grammar, text: &str) -> Option<Tree> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let bytes = text.as_bytes();
    let mut parser = Parser::new();
    parser.set_language(&grammar.parser).expect("each grammar suits this tree-sitter");
    let mut reports = 0..FREE_REPORTS + bytes.len() / BYTES_PER_REPORT;
    let mut report = |_: &ParseState| {
        reports.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
    };
    let options = ParseOptions::new().progress_callback(&mut report);
    parser.parse_with_options(&mut |at, _| bytes.get(at..).unwrap_or_default(), None, Some(options))
}

/// Every node of a tree, each before its children.
pub(crate) fn nodes(tree: &Tree) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = tree.walk();
    std::iter::successors(Some(tree.root_node()), move |_| {
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                cursor.goto_parent().then_some(())?;
            }
        }
        Some(cursor.node())
    })
}

fn line_number(row: usize) -> u32 {
    u32::try_from(row + 1).expect("a file that is parsed has few enough lines")
}

pub(crate) fn line_of(node: Node<'_>) -> u32 {
    line_number(node.start_position().row)
}

pub(crate) fn last_line(node: Node<'_>) -> u32 {
    let end = node.end_position();
    line_number(end.row.saturating_sub(usize::from(end.column == 0)))
}
