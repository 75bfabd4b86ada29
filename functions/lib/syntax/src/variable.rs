//! Reads where a variable, a parameter or a field gets its type from.

use std::ops::RangeInclusive;

use tree_sitter::Node;

use crate::tree::line_of;
use crate::{Chain, mentions};

/// The tree-sitter fields that lead from a declaration to the name that it declares.
const NAMING_FIELDS: [&str; 8] =
    ["name", "pattern", "left", "declarator", "attribute", "property", "field", "key"];

/// The declaration of a variable, a parameter or a field, or an assignment to one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub line: u32,
    /// The lines of the function that the variable is local to. `None` for a field or a global.
    pub scope: Option<RangeInclusive<u32>>,
    pub origin: Origin,
}

/// The source code that tells a variable's type: a written type, or an assigned expression.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// The type that is written in the declaration.
    Type(Chain),
    /// The expression that is assigned to the variable.
    Value(Chain),
}

impl Origin {
    /// The dotted name of the variable's written type, or of the expression that is assigned to it.
    pub fn chain(&self) -> &Chain {
        let (Self::Type(chain) | Self::Value(chain)) = self;
        chain
    }
}

/// Reads the variable that a syntax node declares, with its name. `None` if, for example, it has neither a type nor a
/// value, or is a destructuring pattern. `function` is the line range of the enclosing function, if any.
pub(crate) fn read<'t>(
    node: Node<'_>,
    text: &'t str,
    function: Option<RangeInclusive<u32>>,
) -> Option<(&'t str, Variable)> {
    let field = |name| text.get(node.child_by_field_name(name)?.byte_range());
    let written = field("type").filter(|it| !matches!(*it, "var" | "auto"));
    let origin = if let Some(written) = written {
        Origin::Type(Chain::of_type(written)?)
    } else {
        Origin::Value(Chain::of_value(field("value").or_else(|| field("right"))?))
    };
    let path_to_name = std::iter::successors(Some(node), |node| {
        let by_field = NAMING_FIELDS.iter().find_map(|field| node.child_by_field_name(field));
        by_field.or_else(|| node.named_child(0))
    });
    let (mut last, mut is_field) = (node, false);
    for step in path_to_name {
        if step.kind().ends_with("_pattern") {
            return None;
        }
        is_field |= step.child_by_field_name("object").is_some();
        last = step;
    }
    let name = mentions(text.get(last.byte_range())?).next()?.name;
    let scope = if is_field { None } else { function };
    // A parameter of Go may be a type alone, which declares no name.
    if scope.is_some() && written.is_some() && node.named_child_count() == 1 {
        return None;
    }
    Some((name, Variable { line: line_of(node), scope, origin }))
}
