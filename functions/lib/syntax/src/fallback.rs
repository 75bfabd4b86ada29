//! Outlines a file in a language that has no grammar here, by keywords and indentation.

use crate::{Definition, Kind, Outline, is_comment, mentions};

pub(crate) fn outline(text: &str) -> Outline {
    let mut definitions: Vec<Definition> = Vec::new();
    // The definitions that have yet to end, each with its indentation and its index.
    let mut open: Vec<(usize, usize)> = Vec::new();
    // Whether the latest definition is a statement of SQL, and whether its `$$` body is still open.
    let (mut is_sql, mut is_quoted) = (false, false);
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        let is_bracket = code.starts_with(['{', '}', ')']) || code.trim_end() == "end";
        let continues = is_quoted || is_sql && line.contains("$$") && !line.contains('(');
        open.retain(|(own, _)| continues || *own < indent || *own == indent && is_bracket);
        for (_, index) in &open {
            let lines = &mut definitions[*index].lines;
            *lines = *lines.start()..=number;
        }
        let defined = mentions(line)
            .find(|it| it.follows_definition_keyword() && !is_comment(line) && !continues);
        is_sql = defined.map_or(is_sql, |it| it.is_sql_definition());
        is_quoted ^= is_sql && line.matches("$$").count() % 2 == 1;
        let Some(defined) = defined else { continue };
        let is_type = defined.is_capitalised() && !defined.is_call();
        let owner = open.last().map(|(_, index)| definitions[*index].name.clone());
        open.retain(|(own, _)| *own < indent);
        open.push((indent, definitions.len()));
        definitions.push(Definition {
            name: defined.name.to_owned(),
            kind: if is_type { Kind::Type } else { Kind::Function },
            owner,
            lines: number..=number,
            signature: number..=number,
            is_local: false,
            bases: Vec::new(),
            result: None,
        });
    }
    Outline { definitions, ..Outline::default() }
}
