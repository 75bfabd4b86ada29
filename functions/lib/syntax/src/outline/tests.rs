//! The outline of a sample file in each language.

use super::*;
use crate::{mentions, syntax_errors};

/// `expected` has, for each definition, its kind, its name, its lines and its signature's.
#[track_caller]
fn check(path: &str, text: &str, expected: &str) {
    let definitions = Outline::of(path, text).definitions;
    let row = |Definition { name, kind, owner, lines, signature, .. }: &Definition| {
        let owner = owner.as_ref().map(|owner| format!("{owner}.")).unwrap_or_default();
        format!("{kind:?} {owner}{name} {lines:?} {signature:?}")
    };
    assert_eq!(definitions.iter().map(row).collect::<Vec<_>>().join(", "), expected);
    let with_crlf = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(Outline::of(path, &with_crlf).definitions.len(), definitions.len());

    // A search has to find a definition before anything parses its file.
    for Definition { name, signature, .. } in definitions.iter().filter(|it| it.kind != Kind::Scope)
    {
        let line = text.lines().nth(*signature.start() as usize - 1).unwrap();
        assert!(mentions(line).any(|it| it.name == name && it.likelihood().is_some()), "{line}");
    }
    if let Some(language) = Language::of(path) {
        assert_eq!(syntax_errors(language, text), Some(Vec::new()));
        assert_ne!(syntax_errors(language, &text.replacen(')', "", 1)).unwrap(), []);
    }
}

#[test]
fn rust() {
    let text = "\
const MAX: u32 = 3;
/// Money.
#[derive(Debug)]
struct Till<T>(T);
impl<T> Show for Till<T> {
    pub fn pay(
        &self,
    ) -> u32 {
        let local = 1;
    }
}
";
    let expected = "Value MAX 1..=1 1..=1, Type Till 2..=4 4..=4, Scope Till 5..=11 5..=5, \
                    Function Till.pay 6..=10 6..=8";
    check("a.rs", text, expected);
}

#[test]
fn python() {
    let text = "\
MAX = 3
class Till(Base):
    @cached
    def pay(self,
            fee):
        local = 1
";
    check(
        "a.py",
        text,
        "Value MAX 1..=1 1..=1, Type Till 2..=6 2..=2, Function Till.pay 3..=6 4..=5",
    );
}

#[test]
fn javascript() {
    let text = "\
const { a, b } = require('c');
export const pay = async (fee) => {
  const local = 1;
  const undo = useCallback(() => {}, []);
};
class Till {
  open(key) {}
}
exports.close = function () {};
";
    let expected = "Function pay 2..=5 2..=2, Function undo 4..=4 4..=4, Type Till 6..=8 6..=6, \
                    Function Till.open 7..=7 7..=7, Function close 9..=9 9..=9";
    check("a.js", text, expected);
}

#[test]
fn typescript() {
    let text = "\
export interface Till {
  pay(fee: number): void;
  undo: (id: string) => void;
  total: number;
}
type Id = string;
";
    let expected = "Type Till 1..=5 1..=1, Function Till.pay 2..=2 2..=2, \
                    Function Till.undo 3..=3 3..=3, Type Id 6..=6 6..=6";
    check("a.ts", text, expected);
    check("a.tsx", "function View() {\n  return <p>a</p>;\n}\n", "Function View 1..=3 1..=1");
}

#[test]
fn go() {
    let text = "\
package a
func (t *Till) pay(fee int) error {
\tvar local = 1
}
type (
\tPayer interface {
\t\tPay(fee int) error
\t}
)
const Max = 3
";
    let expected = "Function Till.pay 2..=4 2..=2, Type Payer 6..=8 6..=6, \
                    Function Payer.Pay 7..=7 7..=7, Value Max 10..=10 10..=10";
    check("a.go", text, expected);
}

#[test]
fn java_and_c_sharp() {
    let text = "\
class Till {
    static final int MAX = 3;
    @Override
    public Map<String, Long> pay(int fee) {
        int local = 1;
    }
}
";
    let expected =
        "Type Till 1..=7 1..=1, Value Till.MAX 2..=2 2..=2, Function Till.pay 3..=6 4..=4";
    check("A.java", text, expected);
    let text = "\
class Till
{
    public int Total { get; }
    public async Task<int> Pay(int fee)
    {
        var local = 1;
    }
}
";
    let expected =
        "Type Till 1..=8 1..=1, Value Till.Total 3..=3 3..=3, Function Till.Pay 4..=7 4..=4";
    check("A.cs", text, expected);
}

#[test]
fn c_and_cpp() {
    let text = "\
#define MAX 3
typedef struct {
    int total;
} till_t;
static char *
pay(struct order *order)
{
    int local = 1;
}
int undo(void);
";
    let expected = "Value MAX 1..=1 1..=1, Type till_t 2..=4 4..=4, Function pay 5..=9 6..=6, \
                    Function undo 10..=10 10..=10";
    check("a.c", text, expected);
    let text = "class Till {\n  int &pay(int fee);\n};\nint &Till::pay(int fee) {\n}\n";
    let expected =
        "Type Till 1..=3 1..=1, Function Till.pay 2..=2 2..=2, Function Till.pay 4..=5 4..=4";
    check("a.cpp", text, expected);
}

#[test]
fn ruby_and_php() {
    let text = "class Till\n  MAX = 3\n  def self.paid?(fee)\n    local = 1\n  end\nend\n";
    let expected =
        "Type Till 1..=6 1..=1, Value Till.MAX 2..=2 2..=2, Function Till.paid 3..=5 3..=3";
    check("a.rb", text, expected);
    let text =
        "<?php\nclass Till {\n    const MAX = 3;\n    public function pay($fee) {\n    }\n}\n";
    let expected =
        "Type Till 2..=6 2..=2, Value Till.MAX 3..=3 3..=3, Function Till.pay 4..=5 4..=4";
    check("a.php", text, expected);
}

#[test]
fn kotlin() {
    let text = "\
class Till : Base() {
    private val MAX = 3
    fun pay(
        fee: Int,
    ) {
        val local = 1
    }
}
";
    let expected =
        "Type Till 1..=8 1..=1, Value Till.MAX 2..=2 2..=2, Function Till.pay 3..=7 3..=5";
    check("a.kt", text, expected);
}

#[test]
fn scala() {
    let text = "object Till {\n  val Max = 3\n  def pay(fee: Int): Int = {\n    fee\n  }\n}\n";
    let expected =
        "Type Till 1..=6 1..=1, Value Till.Max 2..=2 2..=2, Function Till.pay 3..=5 3..=3";
    check("a.scala", text, expected);
}

#[test]
fn swift() {
    let text = "struct Till {}\nextension Till {\n  func pay(fee: Int) -> Int {\n    fee\n  }\n}\n";
    let expected = "Type Till 1..=1 1..=1, Scope Till 2..=6 2..=2, Function Till.pay 3..=5 3..=3";
    check("a.swift", text, expected);
}

#[test]
fn shell() {
    check(
        "a.sh",
        "MAX=3\npay() {\n  fee=1\n}\n",
        "Value MAX 1..=1 1..=1, Function pay 2..=4 2..=2",
    );
}

#[test]
fn hcl() {
    let text = "resource \"bank\" \"till\" {\n  fee = max(1)\n}\nlocals {\n  cap = 3\n}\n";
    let outline = Outline::of("a.tf", text);
    assert_eq!(outline.definitions.iter().map(|it| &it.name).collect::<Vec<_>>(), ["till", "cap"]);
}

#[test]
fn toml() {
    let outline = Outline::of("a.toml", "[shop]\na = 1\n[till]\nb = 2\n");
    assert_eq!(outline.around(4).next().unwrap().name, "till");
}

#[test]
fn a_component_is_outlined_by_its_scripts() {
    let text =
        "<p>class Größe {}</p>\n<script generic=\"T<U>\">\nconst pay = () => {}\n</script>\n";
    check("a.vue", text, "Function pay 3..=3 3..=3");
    let text = "<script generic='T<U> /*'>\nconst pay = () => {} /**/\n</script>\n";
    check("a.vue", text, "Function pay 2..=2 2..=2");
}

#[test]
fn sql_is_read_by_what_it_creates() {
    let text = "CREATE TABLE IF NOT EXISTS shop.Tills (\n  id int\n);\nDROP TABLE carts;\n";
    check("a.sql", text, "Type Tills 1..=3 1..=1");
}

#[test]
fn another_language_is_read_by_its_keywords() {
    let text =
        "class Till {\n    // A def fee.\n    def pay(int fee) {\n        undo()\n    }\n}\n";
    check("a.groovy", text, "Type Till 1..=6 1..=1, Function Till.pay 2..=5 3..=3");
}

#[test]
fn comments_and_strings_are_prose_except_for_interpolations() {
    let text = "pay(`note ${fee}`); // aside\n";
    let outline = Outline::of("a.js", text);
    let is_prose = |word| outline.is_prose(text.find(word).unwrap());
    assert_eq!(["pay", "note", "fee", "aside"].map(is_prose), [false, true, false, true]);
}

#[test]
fn python_that_is_badly_indented_is_an_error() {
    for text in ["if a:\nb()\n", "def f():\n    a()\n      b()\n", "def f():\n    a()\n  b()\n"] {
        assert_ne!(syntax_errors(Language::Python, text).unwrap(), [], "{text}");
    }
    let valid = "if a: b(); c()\ndef f():\n    a()\n# Aside.\n    b()\n";
    assert_eq!(syntax_errors(Language::Python, valid), Some(Vec::new()));
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let text = format!("fn f() {{ {}{} }}", "(".repeat(50_000), ")".repeat(50_000));
    assert_eq!(Outline::of("a.rs", &text).definitions.len(), 1);
}

#[test]
fn errors_that_the_grammar_accepts_are_still_reported() {
    for (language, invalid, valid) in [
        (
            Language::Python,
            "if a:\n    b()\n  else:\n    c()\n",
            "if a:\n    b()\nelse:\n    c()\n",
        ),
        (Language::Python, "try:\n    b()\n", "try:\n    b()\nfinally:\n    c()\n"),
        (Language::Ruby, "def a\n  b\nend\nend\n", "def a\n  b\n    .end\nend\n"),
    ] {
        assert_ne!(syntax_errors(language, invalid).unwrap(), [], "{invalid}");
        assert_eq!(syntax_errors(language, valid).unwrap(), [], "{valid}");
    }
}
