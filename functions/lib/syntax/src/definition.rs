//! Reads a definition from its node in a syntax tree.

use tree_sitter::Node;

use crate::grammar::{Grammar, Role};
use crate::tree::{last_line, line_of};
use crate::{Chain, Definition, Kind, mentions};

/// The tree-sitter fields that lead from a definition to its name.
const NAMING_FIELDS: [&str; 6] = ["name", "declarator", "property", "key", "left", "type"];
/// The tree-sitter fields that hold a function's return type.
const RESULT_FIELDS: [&str; 4] = ["return_type", "result", "returns", "type"];
const BASE_FIELDS: [&str; 3] = ["superclasses", "trait", "bounds"];

/// Reads the definition at a syntax node, or `None` if it has no name. Its `owner` is set only if the node itself names
/// a type, as a method of Go does.
pub(crate) fn read(node: Node<'_>, kind: Kind, text: &str) -> Option<Definition> {
    let (name, line) = name_of(node, text)?;
    let last = last_line(node).max(line);
    let function = node.child_by_field_name("value").unwrap_or(node);
    let field = |node: Node<'_>, names: &[&str]| {
        text.get(names.iter().find_map(|name| node.child_by_field_name(name))?.byte_range())
    };
    let is_extension = field(node, &["declaration_kind"]) == Some("extension");
    Some(Definition {
        name,
        kind: if is_extension { Kind::Scope } else { kind },
        owner: receiver(node, text),
        lines: line_of(node).min(line)..=last,
        signature: line..=signature_end(node, text).unwrap_or(line).min(last),
        is_local: false,
        bases: field(node, &BASE_FIELDS).map(bases).unwrap_or_default(),
        result: match kind {
            Kind::Function => field(function, &RESULT_FIELDS).and_then(Chain::of_type),
            Kind::Type | Kind::Value | Kind::Scope => None,
        },
    })
}

/// The types in the source text of an inheritance list, such as `extends A<T>, B`, without their type arguments.
pub(crate) fn bases(list: &str) -> Vec<Chain> {
    const KEYWORDS: [&str; 7] =
        ["extends", "implements", "metaclass", "public", "use", "virtual", "with"];
    let mut depth = 0;
    let outermost = list.trim_start_matches('<').chars().filter(|c| {
        let was_outside = depth == 0;
        depth += i32::from("<[`".contains(*c)) - i32::from(depth > 0 && ">]".contains(*c));
        was_outside && depth == 0
    });
    let outermost: String = outermost.collect();
    Chain::all(&outermost).filter(|chain| !KEYWORDS.contains(&chain.name())).collect()
}

/// The syntax nodes on the way from a definition's node down to the node of its name.
fn path_to_name(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(node), |node| {
        let by_field = NAMING_FIELDS.iter().find_map(|field| node.child_by_field_name(field));
        by_field.or_else(|| {
            let mut cursor = node.walk();
            let mut parts = node.named_children(&mut cursor);
            // A block of HCL is named by its last label.
            if node.kind() == "block" {
                parts.filter(|it| it.kind() == "string_lit").last()?.named_child(1)
            } else {
                parts.find(|it| it.kind() != "modifiers")
            }
        })
    })
}

/// A definition's name and the number of its line. `None` if it has no single name, as in a destructuring pattern.
fn name_of(node: Node<'_>, text: &str) -> Option<(String, u32)> {
    if path_to_name(node).any(|it| it.kind().contains("pattern")) {
        return None;
    }
    let name = path_to_name(node).last().filter(|it| it.kind() != "block")?;
    Some((mentions(text.get(name.byte_range())?).next()?.name.to_owned(), line_of(name)))
}

/// The name of the type that a method's own definition names: its receiver in Go, or the `A` of `A::f` in C++.
fn receiver(node: Node<'_>, text: &str) -> Option<String> {
    let go_receiver = node.child_by_field_name("receiver").and_then(|list| list.named_child(0));
    let go_receiver = go_receiver.and_then(|parameter| parameter.child_by_field_name("type"));
    let owner =
        go_receiver.or_else(|| path_to_name(node).find_map(|it| it.child_by_field_name("scope")));
    Some(name_of(owner?, text)?.0)
}

/// The closure that a syntax node assigns to a name, even inside a wrapper call such as `memo(() => …)`.
fn bound_function<'t>(node: Node<'t>, grammar: &Grammar) -> Option<Node<'t>> {
    let value = ["value", "right"].iter().find_map(|field| node.child_by_field_name(field));
    let value = value.or_else(|| node.child_by_field_name("type")?.named_child(0))?;
    let is_plain_call =
        value.child_by_field_name("function").is_some_and(|callee| callee.kind() == "identifier");
    let first_argument = || value.child_by_field_name("arguments")?.named_child(0);
    let value = if is_plain_call { first_argument().unwrap_or(value) } else { value };
    (grammar.role(value) == Some(Role::Closure)).then_some(value)
}

pub(crate) fn binds_function(node: Node<'_>, grammar: &Grammar) -> bool {
    path_to_name(node).any(|it| it.kind() == "function_declarator")
        || bound_function(node, grammar).is_some()
}

fn signature_end(node: Node<'_>, text: &str) -> Option<u32> {
    let function = node.child_by_field_name("value").unwrap_or(node);
    let last_part = function.named_children(&mut function.walk()).last();
    let body = function.child_by_field_name("body");
    let Some(body) = body.or(last_part.filter(|it| it.kind().ends_with("_body"))) else {
        return path_to_name(node)
            .find_map(|it| it.child_by_field_name("parameters"))
            .map(last_line);
    };
    let shares_its_line =
        !text.get(..body.start_byte())?.trim_end_matches([' ', '\t']).ends_with('\n');
    Some(line_of(body) - u32::from(!shares_its_line))
}
