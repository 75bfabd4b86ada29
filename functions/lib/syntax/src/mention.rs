//! Reads the names on one line, in any language and without parsing.

use crate::Chain;

/// The longest line of source code that is searched for names. A longer one is data or minified code.
const MAX_LINE_BYTES: usize = 2_000;
/// A name with more bytes than this before it on its line, not counting indentation, is never taken for a definition.
const MAX_LEAD_BYTES: usize = 200;
/// The member access operators of all languages, such as the `.` in `a.b`.
pub(crate) const ACCESSORS: [&str; 7] = ["?.", "&.", "!.", "?->", "->", "::", "."];

/// One occurrence of a name (an identifier) on a line of source code.
#[derive(Debug, Clone, Copy)]
pub struct Mention<'a> {
    pub name: &'a str,
    before: &'a str,
    after: &'a str,
}

/// How likely it is that a name is defined at the place in the source code where it occurs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likelihood {
    /// The name may be defined here, but without parsing it looks the same as a call or a local variable.
    Possible,
    /// The name is probably defined here, as when a keyword such as `fn` or a return type comes before it, or an
    /// unindented line assigns to it.
    Likely,
}

/// Every name on a line of source code, including keywords and the words in comments and strings. A line of over 2,000
/// bytes gives none.
pub fn mentions(line: &str) -> impl Iterator<Item = Mention<'_>> {
    let line = line.trim_start_matches('\u{feff}');
    let bytes = if line.len() > MAX_LINE_BYTES { &[] } else { line.as_bytes() };
    let mut end = 0;
    let words = std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|byte| is_in_name(*byte))?;
        end = start + bytes[start..].iter().take_while(|byte| is_in_name(**byte)).count();
        Some(Mention { name: &line[start..end], before: &line[..start], after: &line[end..] })
    });
    words.filter(|word| !word.name.as_bytes()[0].is_ascii_digit())
}

/// Whether a line starts as a comment does, or as the inside of a block comment does. A `#` or `--` needs a space after
/// it.
pub fn is_comment(line: &str) -> bool {
    let line = line.trim();
    matches!(line, "*" | "#")
        || ["//", "/*", "* ", "*/", "# ", "-- "].iter().any(|start| line.starts_with(start))
}

/// Whether a line of source code looks like an import, an `#include` or a `package` declaration.
pub fn is_import(line: &str) -> bool {
    let starts = ["import ", "from ", "use ", "pub use ", "#include", "require ", "package "];
    let line = line.trim_start();
    starts.iter().any(|start| line.starts_with(start)) || line.contains("= require(")
}

pub(crate) fn is_in_name(byte: u8) -> bool {
    // A search of a repository asks this for every byte, and a table is faster than the comparisons.
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// The text after the type arguments, such as `<A<B>>`, that `text` starts with. `None` if it starts with none, or if
/// they are not closed.
fn after_type_arguments(text: &str) -> Option<&str> {
    let arguments = text.strip_prefix('<')?;
    let mut depth = 1;
    for (at, bracket) in arguments.match_indices(['<', '>']) {
        let is_arrow = arguments[..at].ends_with(['-', '=']);
        depth += if bracket == "<" { 1 } else { -i32::from(!is_arrow) };
        if depth == 0 {
            return Some(&arguments[at + 1..]);
        }
    }
    None
}

pub(crate) fn last_name(text: &str) -> &str {
    &text[text.len() - text.bytes().rev().take_while(|byte| is_in_name(*byte)).count()..]
}

/// The words that introduce a function or a type, in some language.
const DEFINITION_KEYWORDS: &[&str] = &[
    "class",
    "def",
    "define",
    "defmodule",
    "defp",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "interface",
    "macro_rules",
    "message",
    "module",
    "object",
    "proc",
    "protocol",
    "record",
    "struct",
    "sub",
    "trait",
    "type",
    "union",
];
/// The keywords, such as `return`, after which a name on the same line is being used, and not defined.
const USE_KEYWORDS: &[&str] = &[
    "and", "assert", "await", "case", "defer", "elif", "else", "for", "go", "if", "in", "match",
    "new", "not", "or", "raise", "return", "throw", "while", "with", "yield",
];
/// The keywords that look like a function's definition, as in `catch (error) {` and `pub(crate) fn pay() {`.
const KEYWORDS_WITH_BRACKETS: &[&str] =
    &["catch", "for", "foreach", "if", "pub", "switch", "while"];

impl<'a> Mention<'a> {
    /// What the name is a member of: `a` for the `b` in `a.b`, `a::b` or `a->b`. It is empty in `f().b`, and `None` if
    /// the name is not a member.
    pub fn qualifier(&self) -> Option<&'a str> {
        let owner = ACCESSORS.iter().find_map(|accessor| self.before.strip_suffix(accessor))?;
        (!owner.ends_with('.')).then(|| last_name(owner))
    }

    /// How many bytes of the line come before the name.
    pub fn column(&self) -> usize {
        self.before.len()
    }

    /// The dotted name, such as `a.b.c`, that ends in this name, as far as it is on this line.
    pub fn chain(&self) -> Chain {
        Chain::ending(&[self.before, self.name].concat())
    }

    /// Whether `(` follows the name, perhaps after `!` or type arguments. That is so in a call, and also where a
    /// function is defined.
    pub fn is_call(&self) -> bool {
        let after = self.after.trim_start_matches(['!', '?', ':']);
        after.starts_with('(') || after_type_arguments(after).is_some_and(|it| it.starts_with('('))
    }

    /// Whether a keyword such as `fn`, `class` or SQL's `CREATE TABLE` introduces the name, as in a definition.
    pub(crate) fn follows_definition_keyword(&self) -> bool {
        // An extension function of Kotlin has the type that it extends before its name.
        let is_extension = self.before.ends_with('.')
            && self.after.starts_with('(')
            && self.before.contains("fun ")
            && !self.before.contains(['(', '=']);
        if is_extension || self.is_sql_definition() {
            return true;
        }
        let before = self.before.trim_end_matches('$');
        let before = before.strip_suffix("self.").unwrap_or(before);
        let lead = before.trim_end_matches([' ', '\t', '*', '&', '!']);
        let is_method = lead.ends_with(')') && lead.starts_with("func (");
        lead.len() < before.len() && (is_method || DEFINITION_KEYWORDS.contains(&last_name(lead)))
    }

    /// Whether the line starts with SQL's `CREATE`, unindented, and this name is the table, view, type or routine that
    /// it creates.
    pub(crate) fn is_sql_definition(&self) -> bool {
        const KINDS: [&str; 6] = ["exists", "function", "procedure", "table", "type", "view"];
        if !self.before.get(..7).is_some_and(|it| it.eq_ignore_ascii_case("create ")) {
            return false;
        }
        let lead = self.before.rsplit_once(' ').map_or("", |(lead, _)| last_name(lead));
        KINDS.iter().any(|kind| lead.eq_ignore_ascii_case(kind))
            && !self.name.eq_ignore_ascii_case("if")
            && !self.after.trim_start_matches(['"', '`']).starts_with('.')
    }

    /// Whether the name is the last label of a Terraform (HCL) block, such as `b` in `resource "a" "b" {`.
    fn is_label(&self) -> bool {
        const BLOCKS: [&str; 5] =
            ["data \"", "module \"", "output \"", "resource \"", "variable \""];
        self.after.starts_with("\" {") && BLOCKS.iter().any(|it| self.before.starts_with(it))
    }

    /// A guess, from this line alone, at how likely it is that the name is defined here. `None` if it does not look
    /// like a definition, as for a use of the name or for most local variables.
    pub fn likelihood(&self) -> Option<Likelihood> {
        let (before, after) = (self.before.trim(), self.after.trim());
        if before.len() > MAX_LEAD_BYTES {
            return None;
        } else if self.is_label() {
            return Some(Likelihood::Likely);
        } else if self.follows_definition_keyword() {
            // In C, `struct name` also stands wherever the type is used.
            let is_use = after.starts_with(|c: char| c == '*' || c.is_ascii_lowercase())
                && matches!(last_name(before), "struct" | "enum" | "union");
            return (!is_use).then_some(Likelihood::Likely);
        }
        let has = |words: &[&str]| mentions(before).any(|word| words.contains(&word.name));
        let is_exported = ["exports.", "prototype."].iter().any(|it| before.ends_with(it));
        if before.contains(['=', '"', '\'']) && !before.starts_with(['@', '['])
            || before.ends_with(['.', '(', ',', '!', '{']) && !is_exported
            || before.ends_with(':') && !before.ends_with("::")
            || self.before.ends_with("->")
            || has(USE_KEYWORDS)
        {
            return None;
        }
        let is_outermost = !self.before.starts_with([' ', '\t']);
        let has_open_type_arguments = after.starts_with('<') && !after.contains('>');
        if self.is_call() || after.starts_with('(') || has_open_type_arguments && before.is_empty()
        {
            let opens = !after.ends_with([';', ')']) || after.contains("):");
            return match before {
                "" => {
                    (opens || is_outermost || self.is_capitalised()).then_some(Likelihood::Possible)
                }
                _ if before.ends_with("::") || before.contains('(') => {
                    (opens || is_outermost).then_some(Likelihood::Possible)
                }
                _ => Some(Likelihood::Likely),
            };
        }
        let ends_typedef = before == "}" && after.starts_with(';') || has(&["typedef"]);
        let is_type = ["struct", "interface", "func("].iter().any(|it| after.starts_with(it));
        let is_bound = after.trim_start_matches('?').starts_with(['=', ':'])
            && !["==", "=>", "::", ":="].iter().any(|it| after.starts_with(it));
        let is_function =
            ["=>", "function", "async", "useCallback"].iter().any(|it| after.contains(it))
                || after.ends_with("= (")
                || after.ends_with("= ({");
        let is_member = has(&["const", "final", "static", "public", "private", "readonly", "val"]);
        // In `Till.open()` and `private Till till`, the name is that of a type that is defined elsewhere.
        let is_type_in_use = after.starts_with('.')
            || after.starts_with("::")
            || after_type_arguments(after).is_some()
            || after.trim_start_matches(['?', '[', ']', ' ']).starts_with(char::is_alphabetic)
                && is_member
                && !matches!(before, "const" | "val");
        let is_named_value =
            self.is_capitalised() && (before.is_empty() || is_member) && !is_type_in_use;
        if ends_typedef || is_bound && is_outermost {
            Some(Likelihood::Likely)
        } else {
            (is_type || is_named_value || is_bound && is_function).then_some(Likelihood::Possible)
        }
    }

    /// Whether this line alone shows that the name is defined here: it is [`Likelihood::Likely`], or it is
    /// [`Likelihood::Possible`], `(` follows the name, and the line ends in `{`.
    pub fn is_definition(&self) -> bool {
        let opens_body = self.is_call() && self.after.trim_end().ends_with('{');
        !KEYWORDS_WITH_BRACKETS.contains(&self.name)
            && self.likelihood().is_some_and(|it| it == Likelihood::Likely || opens_body)
    }

    /// Whether the name starts with a capital after any underscores, as types and constants do in most languages.
    pub fn is_capitalised(&self) -> bool {
        self.name.trim_start_matches('_').starts_with(char::is_uppercase)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pay(line: &str) -> Mention<'_> {
        mentions(line).find(|it| it.name.eq_ignore_ascii_case("pay")).unwrap()
    }

    #[test]
    fn a_line_is_split_into_names_in_any_script() {
        let names: Vec<_> = mentions("größe = $a_1->b(0x1f, 名前);").map(|it| it.name).collect();
        assert_eq!(names, ["größe", "a_1", "b", "名前"]);
        assert_eq!(mentions(&"a ".repeat(MAX_LINE_BYTES)).count(), 0);
    }

    #[test]
    fn the_qualifier_of_a_member_is_its_receiver() {
        for (line, qualifier) in [
            ("bank.pay()", Some("bank")),
            ("Bank::pay()", Some("Bank")),
            ("$this->pay()", Some("this")),
            ("bank?.pay()", Some("bank")),
            ("bank().pay()", Some("")),
            ("f(...pay)", None),
            ("pay()", None),
        ] {
            assert_eq!(pay(line).qualifier(), qualifier, "{line}");
        }
    }

    #[test]
    fn a_use_is_not_a_definition() {
        for line in [
            "    pay(order);",
            "    return pay(order) {",
            "    let total = pay(",
            "    bank.pay(order,",
            "    if (pay(order)) {",
            "    const pay = 3;",
            "    Pay.start(order);",
            "export const own: Pay = {};",
            ":pay:`order`",
            "    ) -> Pay<&'a [Order]> {",
            "    known: Pay<Name, Arc<Order>>,",
            "    public Pay<Order> Settle<T>(T order)",
            "    Pay::start(order);",
            "    private readonly Pay payment;",
            "    public Pay? Payment { get; }",
            "void settle(struct pay *order) {",
            &format!("{}pay(order) {{", "x ".repeat(MAX_LEAD_BYTES)),
        ] {
            assert_eq!(pay(line).likelihood(), None, "{line}");
        }
    }
}
