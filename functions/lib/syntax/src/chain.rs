//! Reads the names that an expression or a type is made of, in any language.

use crate::mention::{ACCESSORS, last_name};
use crate::mentions;

/// The most bytes of source code that are read for one [`Chain`]. This keeps the time for a file linear.
const MAX_BYTES: usize = 1_000;

/// The methods and keywords, such as `unwrap` and `await`, that only return the value which their receiver holds. They
/// are skipped when a [`Chain`] is read.
const UNWRAPPERS: &str = "as_mut as_ref await borrow borrow_mut clone expect lock map_err unwrap";
/// The wrapper types and keywords that are skipped to find the inner type, such as `Till` in `Option<Till>`.
const WRAPPERS: &str = "Arc Awaitable Box Cow Mutex Option Optional Partial Promise Rc Readonly \
    RefCell Result Task const dyn impl mut readonly struct typeof";

/// A dotted name in source code, as its parts: `shop`, `till` and `pay` for `shop.till().pay`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chain {
    /// The parts of the dotted name, in order. The first is empty if it starts at an expression that has no name.
    pub names: Vec<String>,
    /// Whether `::` follows the first part of the dotted name, as in `a::b`. That part is then a module or a type.
    pub is_path: bool,
}

impl Chain {
    pub fn of(name: &str) -> Self {
        Self { names: vec![name.to_owned()], is_path: false }
    }

    /// The dotted name that a text ends with, such as `a`, `b` and `c` for `a.b().c`. It may span lines. Calls such as
    /// `unwrap` in the middle of it are left out.
    pub fn ending(text: &str) -> Self {
        let mut rest = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..];
        let mut chain = Self::default();
        loop {
            rest = without_arguments(rest);
            let name = last_name(rest);
            rest = rest[..rest.len() - name.len()].trim_end_matches('$');
            let accessor = if name.is_empty() || rest.ends_with("..") {
                None
            } else {
                ACCESSORS.iter().find(|accessor| rest.ends_with(**accessor))
            };
            if chain.names.is_empty() || accessor.is_none() || !is_listed(UNWRAPPERS, name) {
                chain.names.push(name.to_owned());
            }
            let Some(accessor) = accessor else { break };
            chain.is_path = *accessor == "::";
            rest = &rest[..rest.len() - accessor.len()];
        }
        chain.names.reverse();
        chain
    }

    /// The dotted name at the end of the expression `text`, without a final call such as `unwrap` or `clone`.
    pub(crate) fn of_value(text: &str) -> Self {
        let mut chain = Self::ending(text);
        if chain.names.len() > 1 && is_listed(UNWRAPPERS, chain.name()) {
            chain.names.pop();
        }
        chain
    }

    /// The first type in a type annotation that is not a wrapper, such as `Till` for `Option<&Till>`. `None` if there
    /// is none.
    pub(crate) fn of_type(text: &str) -> Option<Self> {
        Self::all(text).find(|chain| !is_listed(WRAPPERS, chain.name()))
    }

    /// Every name in a type or a list of types, each with its module path, such as `a::B` and `C` in `a::B<C>`.
    /// Keywords such as `dyn` count too. Only the first [`MAX_BYTES`] are read.
    pub(crate) fn all(text: &str) -> impl Iterator<Item = Self> {
        let text = &text[..text.floor_char_boundary(MAX_BYTES)];
        mentions(text).filter_map(move |mention| {
            let (through, after) = text.split_at_checked(mention.column() + mention.name.len())?;
            let is_lifetime = through[..mention.column()].ends_with("&'");
            (!is_lifetime && !after.starts_with(['.', '\\']) && !after.starts_with("::"))
                .then(|| Self::ending(through))
        })
    }

    /// The last part of the dotted name, such as `pay` in `shop.till().pay`.
    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    /// The name before the last, such as `till` in `shop.till().pay`.
    pub fn receiver(&self) -> Option<&str> {
        self.names.iter().nth_back(1).map(String::as_str)
    }
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it == name)
}

/// Strips arguments in `()`, `<>` or `{}`, and any `?` or `!`, from the end of an expression: `a.b<T>(c)?` gives `a.b`.
/// Empty if it ends in a bracketed expression, such as `a + (b)`.
fn without_arguments(mut text: &str) -> &str {
    loop {
        text = text.trim_end().trim_end_matches(['?', '!']).trim_end_matches("::");
        let (open, close) = match text.as_bytes().last() {
            Some(b')') => (b'(', b')'),
            Some(b'}') => (b'{', b'}'),
            Some(b'>') => (b'<', b'>'),
            _ => return text,
        };
        let mut depth = 0;
        let start = text.bytes().rposition(|byte| {
            depth += i32::from(byte == close) - i32::from(byte == open);
            depth == 0
        });
        text = &text[..start.unwrap_or(0)];
        // Round brackets after a space hold an expression, not arguments.
        if open == b'(' && text.ends_with(char::is_whitespace) {
            return "";
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_is_read_through_calls_and_lines() {
        for (text, names) in [
            ("let x = shop.till(a, f(b))?\n    .pay", "shop till pay"),
            ("$this->till->pay", "this till pay"),
            ("Till::open::<Cash>().unwrap().pay", "Till open pay"),
            ("tills[0].pay", " pay"),
            ("return (a + b).pay", " pay"),
            ("f(...pay", "pay"),
        ] {
            assert_eq!(Chain::ending(text).names.join(" "), names, "{text}");
        }
    }

    #[test]
    fn a_type_is_read_through_its_wrappers() {
        for text in ["&'a mut shop::Till", "io::Result<Arc<shop::Till>>", "(*shop.Till, error)"] {
            assert_eq!(Chain::of_type(text).unwrap().names, ["shop", "Till"], "{text}");
        }
    }
}
