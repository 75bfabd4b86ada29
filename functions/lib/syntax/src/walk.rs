//! Builds a file's outline in one walk over its syntax tree.

use std::ops::RangeInclusive;

use nitless_core::Language;
use tree_sitter::Node;

use crate::definition::{self, binds_function};
use crate::grammar::{Grammar, Role};
use crate::import::{self, Style};
use crate::tree::{last_line, line_of, nodes, parse};
use crate::{Kind, Outline, variable};

/// A definition or a closure around the current node of the syntax tree.
struct Enclosing {
    end: usize,
    lines: RangeInclusive<u32>,
    /// The index in [`Outline::definitions`] of the enclosing type, value or scope. `None` for a function or a closure.
    owner: Option<usize>,
}

struct Walk<'t> {
    grammar: &'t Grammar,
    text: &'t str,
    outline: Outline,
    enclosing: Vec<Enclosing>,
}

pub(crate) fn outline(language: Language, text: &str) -> Option<Outline> {
    let grammar = Grammar::of(language);
    let tree = parse(grammar, text)?;
    let mut walk = Walk { grammar, text, outline: Outline::default(), enclosing: Vec::new() };
    for node in nodes(&tree) {
        let (role, is_declaration) = (grammar.role(node), grammar.is_declaration(node));
        if role.is_some() || is_declaration {
            while walk.enclosing.pop_if(|parent| parent.end <= node.start_byte()).is_some() {}
        }
        if is_declaration && walk.declare(node) {
            continue;
        }
        if let Some(role) = role {
            walk.visit(node, role);
        }
    }
    Some(walk.outline)
}

impl Walk<'_> {
    /// The lines of the function or closure directly around the current syntax node. `None` at the top level, or
    /// directly in another definition such as a type.
    fn function(&self) -> Option<RangeInclusive<u32>> {
        self.enclosing.last().filter(|it| it.owner.is_none()).map(|it| it.lines.clone())
    }

    /// Records the variable that a syntax node declares. If its value is a `require(…)`, records an import instead and
    /// returns `true`.
    fn declare(&mut self, node: Node<'_>) -> bool {
        let value = node.child_by_field_name("value").and_then(|it| self.text.get(it.byte_range()));
        let is_import = value.is_some_and(|it| it.starts_with("require("));
        if is_import {
            self.import(node, Style::Script);
        } else if let Some((name, variable)) = variable::read(node, self.text, self.function()) {
            let known = self.outline.variables.entry(name.to_owned()).or_default();
            // In `Till till = open()` the type comes first, and tells more than the value.
            if known.last().is_none_or(|it| it.line < variable.line) {
                known.push(variable);
            }
        }
        is_import
    }

    fn visit(&mut self, node: Node<'_>, role: Role) {
        let has = |field| node.child_by_field_name(field).is_some();
        match role {
            Role::Prose => self.outline.prose.push(node.byte_range()),
            Role::Closure => self.enter(node, None),
            Role::Imports(style) if style != Style::Script || has("source") => {
                self.import(node, style);
            }
            // A field of Go that has no name embeds its type.
            Role::Bases if !has("name") => self.inherit(node),
            Role::Defines(kind) => self.define(node, kind),
            Role::TypeWithBody if has("name") && has("body") => self.define(node, Kind::Type),
            Role::Binds | Role::BindsFunction if binds_function(node, self.grammar) => {
                self.define(node, Kind::Function);
            }
            Role::Binds if self.function().is_none() => self.define(node, Kind::Value),
            _ => {}
        }
    }

    fn enter(&mut self, node: Node<'_>, owner: Option<usize>) {
        let lines = line_of(node)..=last_line(node);
        self.enclosing.push(Enclosing { end: node.end_byte(), lines, owner });
    }

    fn define(&mut self, node: Node<'_>, kind: Kind) {
        let Some(mut definition) = definition::read(node, kind, self.text) else { return };
        let index = self.outline.definitions.len();
        let parent = self.enclosing.last().and_then(|it| it.owner);
        let parent = parent.map(|index| &self.outline.definitions[index]);
        definition.owner = definition.owner.or_else(|| Some(parent?.name.clone()));
        definition.is_local = self.function().is_some();
        self.outline.definitions.push(definition);
        self.enter(node, (kind != Kind::Function).then_some(index));
    }

    fn inherit(&mut self, node: Node<'_>) {
        let owner = self.enclosing.last().and_then(|it| it.owner);
        if let Some((owner, list)) = owner.zip(self.text.get(node.byte_range())) {
            self.outline.definitions[owner].bases.extend(definition::bases(list));
        }
    }

    fn import(&mut self, node: Node<'_>, style: Style) {
        let comment = if style == Style::Python { "#" } else { "//" };
        let lines = self.text.get(node.byte_range()).unwrap_or_default().lines();
        let code: Vec<_> = lines.filter_map(|line| line.split(comment).next()).collect();
        let lines = line_of(node)..=last_line(node);
        self.outline.imports.extend(import::read(style, &code.join(" "), lines));
    }
}
