//! Parses a file, and reads its syntax tree.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::grammar::{Grammar, Role};
use crate::{Definition, Kind, Language, Outline, mentions};

/// The largest file that is parsed.
const MAX_BYTES: usize = 1 << 20;
/// The parser reports after every hundred steps, and ordinary code takes under one for each byte.
/// Counting steps rather than time gives a file the same outline on every machine.
const BYTES_PER_REPORT: usize = 25;
const FREE_REPORTS: usize = 200;

/// The fields that lead from a definition to its name.
const NAMING_FIELDS: [&str; 6] = ["name", "declarator", "property", "key", "left", "type"];

pub(crate) fn parse(grammar: &Grammar, text: &str) -> Option<Tree> {
    let bytes = Some(text.as_bytes()).filter(|bytes| bytes.len() <= MAX_BYTES)?;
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

/// What the walk is inside of.
struct Holder {
    end: usize,
    is_function: bool,
    name: Option<String>,
}

pub(crate) fn outline(language: Language, text: &str) -> Option<Outline> {
    let grammar = Grammar::of(language);
    let tree = parse(grammar, text)?;
    let (mut outline, mut holders) = (Outline::default(), Vec::<Holder>::new());
    for (node, role) in nodes(&tree).filter_map(|node| Some((node, grammar.role(node)?))) {
        while holders.pop_if(|holder| holder.end <= node.start_byte()).is_some() {}
        let (end, holder) = (node.end_byte(), holders.last());
        let kind = match role {
            Role::Prose => {
                outline.prose.push(node.byte_range());
                continue;
            }
            Role::Closure => {
                holders.push(Holder { end, is_function: true, name: None });
                continue;
            }
            Role::Defines(kind) => kind,
            Role::TypeWithBody if has(node, "name") && has(node, "body") => Kind::Type,
            Role::Binds | Role::BindsFunction if binds_function(node, grammar) => Kind::Function,
            Role::Binds if !holder.is_some_and(|it| it.is_function) => Kind::Value,
            Role::TypeWithBody | Role::Binds | Role::BindsFunction => continue,
        };
        let Some((name, line)) = name_of(node, text) else { continue };
        let owner = receiver(node, text).or_else(|| holder?.name.clone());
        let is_function = kind == Kind::Function;
        holders.push(Holder { end, is_function, name: (!is_function).then(|| name.clone()) });
        let last = last_line(node).max(line);
        let signature = line..=signature_end(node, text).unwrap_or(line).min(last);
        let lines = line_of(node).min(line)..=last;
        outline.definitions.push(Definition { name, kind, owner, lines, signature });
    }
    Some(outline)
}

fn has(node: Node<'_>, field: &str) -> bool {
    node.child_by_field_name(field).is_some()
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

/// The nodes from a definition down to its name.
fn way_to_name(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(node), |node| {
        let by_field = NAMING_FIELDS.iter().find_map(|field| node.child_by_field_name(field));
        by_field.or_else(|| node.named_child(0))
    })
}

/// A definition's name and its line. What takes a value apart defines no one name.
fn name_of(node: Node<'_>, text: &str) -> Option<(String, u32)> {
    if way_to_name(node).any(|it| it.kind().contains("pattern")) {
        return None;
    }
    let name = way_to_name(node).last()?;
    Some((mentions(text.get(name.byte_range())?).next()?.name.to_owned(), line_of(name)))
}

/// The type that a method names as its own, in Go and C++.
fn receiver(node: Node<'_>, text: &str) -> Option<String> {
    let of_go = node.child_by_field_name("receiver").and_then(|list| list.named_child(0));
    let of_go = of_go.and_then(|parameter| parameter.child_by_field_name("type"));
    let owner = of_go.or_else(|| way_to_name(node).find_map(|it| it.child_by_field_name("scope")));
    Some(name_of(owner?, text)?.0)
}

/// The function that a node gives a name to, even through a wrapper such as `memo(() => …)`.
fn bound_function<'t>(node: Node<'t>, grammar: &Grammar) -> Option<Node<'t>> {
    let value = ["value", "right"].iter().find_map(|field| node.child_by_field_name(field));
    let value = value.or_else(|| node.child_by_field_name("type")?.named_child(0))?;
    let is_plain_call =
        value.child_by_field_name("function").is_some_and(|callee| callee.kind() == "identifier");
    let wrapped = value.child_by_field_name("arguments").filter(|_| is_plain_call);
    let value = wrapped.and_then(|arguments| arguments.named_child(0)).unwrap_or(value);
    (grammar.role(value) == Some(Role::Closure)).then_some(value)
}

fn binds_function(node: Node<'_>, grammar: &Grammar) -> bool {
    way_to_name(node).any(|it| it.kind() == "function_declarator")
        || bound_function(node, grammar).is_some()
}

fn signature_end(node: Node<'_>, text: &str) -> Option<u32> {
    let function = node.child_by_field_name("value").unwrap_or(node);
    let Some(body) = function.child_by_field_name("body") else {
        return way_to_name(node)
            .find_map(|it| it.child_by_field_name("parameters"))
            .map(last_line);
    };
    let shares_its_line =
        !text.get(..body.start_byte())?.trim_end_matches([' ', '\t']).ends_with('\n');
    Some(line_of(body) - u32::from(!shares_its_line))
}
