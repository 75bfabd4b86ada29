//! What a file defines, and where.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use nitless_core::Language;

use crate::{Chain, Import, Variable, component, fallback, is_comment, walk};

/// The most lines of comments and attributes above a definition that count as part of it.
const MAX_HEADER_LINES: u32 = 12;
const MAX_SIGNATURE_LINES: u32 = 12;

/// The definitions, imports and variables of one source file. Lines count from 1.
#[derive(Debug, Default)]
pub struct Outline {
    /// The definitions, in the order in which they start. So each comes after those that contain it.
    pub definitions: Vec<Definition>,
    /// The file's imports, in order.
    pub imports: Vec<Import>,
    /// For each variable name in the file, its declarations and assignments in order, at most one for each line.
    pub variables: HashMap<String, Vec<Variable>>,
    /// The byte ranges of the file's comments and strings, in order.
    pub(crate) prose: Vec<Range<usize>>,
    /// For each defined name, the indices of its definitions in `definitions`.
    pub(crate) by_name: HashMap<String, Vec<usize>>,
    /// For each definition, the index in `definitions` of the innermost earlier one that contains its first line.
    pub(crate) parents: Vec<Option<usize>>,
}

/// A function, type, value or scope that a file defines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    /// The defined name, without any punctuation such as `$` or `?`.
    pub name: String,
    pub kind: Kind,
    /// The name of the type or scope that the definition is a member of.
    pub owner: Option<String>,
    /// All lines of the definition, with the comments and attributes above it.
    pub lines: RangeInclusive<u32>,
    /// The lines from the definition's name to the start of its body.
    pub signature: RangeInclusive<u32>,
    /// Whether the definition is directly inside a function, where no other file can name it. It is `false` for a
    /// member of a type, even if that type is local.
    pub is_local: bool,
    /// The types that a type extends, implements or embeds.
    pub bases: Vec<Chain>,
    /// The type that a function is declared to return.
    pub result: Option<Chain>,
}

/// The kind of a definition in source code, such as a function or a type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A function, a method, a macro or a block of HCL.
    Function,
    /// A class, an interface or any other type.
    Type,
    /// A constant, a field or a variable that is not local to a function.
    Value,
    /// A block that only groups definitions, such as Rust's `impl`, a TypeScript namespace or a TOML table.
    Scope,
}

impl Outline {
    /// Finds a file's definitions and imports. A file that cannot be parsed is read by keywords and indentation.
    pub fn of(path: &str, text: &str) -> Self {
        let parsed = if component::is_component(path) {
            walk::outline(Language::TypeScript, &component::scripts(text))
        } else {
            Language::of(path).and_then(|language| walk::outline(language, text))
        };
        let mut outline = parsed.unwrap_or_else(|| fallback::outline(text));
        let texts: Vec<_> = text.lines().collect();
        for Definition { lines, signature, .. } in &mut outline.definitions {
            let above = texts.get(..*lines.start() as usize - 1).unwrap_or_default().iter().rev();
            let header =
                (1..=MAX_HEADER_LINES).zip(above).take_while(|(_, it)| is_comment_or_attribute(it));
            *lines = lines.start() - header.last().map_or(0, |(count, _)| count)..=*lines.end();
            let (first, last) = signature.clone().into_inner();
            *signature = first..=last.clamp(first, first + MAX_SIGNATURE_LINES - 1);
        }
        outline.link();
        outline
    }

    /// Fills `by_name` and `parents`, the indexes for finding a definition by its name and by a line.
    fn link(&mut self) {
        let mut open = Vec::<usize>::new();
        for (index, definition) in self.definitions.iter().enumerate() {
            self.by_name.entry(definition.name.clone()).or_default().push(index);
            let has_ended =
                |it: &mut usize| self.definitions[*it].lines.end() < definition.lines.start();
            while open.pop_if(has_ended).is_some() {}
            self.parents.push(open.last().copied());
            open.push(index);
        }
    }

    /// The definitions whose lines include `line`, from the innermost outwards.
    pub fn around(&self, line: u32) -> impl Iterator<Item = &Definition> {
        let last = self.definitions.partition_point(|it| *it.lines.start() <= line).checked_sub(1);
        let outwards = std::iter::successors(last, |index| self.parents[*index]);
        outwards.map(|index| &self.definitions[index]).filter(move |it| it.lines.contains(&line))
    }

    /// The file's definitions of `name`, without blocks that only group members ([`Kind::Scope`]), such as `impl`.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Definition> {
        self.with_scopes(name).filter(|it| it.kind != Kind::Scope)
    }

    /// The definitions of a name, and the blocks that add members to it, such as Rust's `impl`.
    pub fn with_scopes(&self, name: &str) -> impl Iterator<Item = &Definition> {
        self.by_name.get(name).into_iter().flatten().map(|index| &self.definitions[*index])
    }

    /// Whether the byte at this offset in the file lies in a comment or a string.
    pub fn is_prose(&self, byte: usize) -> bool {
        let next = self.prose.partition_point(|range| range.end <= byte);
        self.prose.get(next).is_some_and(|range| range.contains(&byte))
    }
}

fn is_comment_or_attribute(line: &str) -> bool {
    let line = line.trim();
    is_comment(line)
        || line.starts_with(['@', '[']) && !line.ends_with([',', ';']) && !line.contains(" = ")
        || line.starts_with("#[")
        || line.starts_with("template")
}

#[cfg(test)]
mod tests;
