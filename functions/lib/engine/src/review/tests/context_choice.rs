//! Which of several definitions, callers and bases a prompt gets.
//!
//! In each case, the code that has to be shown says `MEANT`, and other code with the same name says `WRONG`.

use super::*;

/// Reviews an edit of the first file, whose `-` lines are deleted and whose `+` lines are added.
#[track_caller]
fn check(files: &[(&str, &str)]) {
    let ((path, edit), others) = files.split_first().unwrap();
    let without = |sign| {
        let lines = edit.split_inclusive('\n').filter(|line| !line.starts_with(sign));
        lines.map(|line| line.trim_start_matches(['+', '-'])).collect::<String>()
    };
    let case = Case::new().edit(path, &without('+'), &without('-'));
    let case = others.iter().fold(case, |case, (path, text)| case.beside(path, text));
    case.run();
    let context = case.context(Stage::Review);
    let meant: usize = files.iter().map(|(_, text)| text.matches("MEANT").count()).sum();
    assert!(context.matches("MEANT").count() == meant && !context.contains("WRONG"), "{context}");
}

#[test]
fn a_library_function_is_not_confused_with_a_local_one() {
    check(&[
        ("app/a.py", "from requests import download\n+download()\n"),
        ("app/b.py", "def download(): WRONG\n"),
    ]);
}

#[test]
fn an_import_is_followed_through_a_re_export_that_renames() {
    check(&[
        ("app/a.ts", "import { settle } from '@/shop'\n+settle()\n"),
        ("app/b.ts", "export function settle() { WRONG }\n"),
        ("src/shop/index.ts", "export { pay as settle } from '../till'\n"),
        ("src/till.ts", "export function pay() { MEANT }\n"),
    ]);
}

#[test]
fn a_wildcard_that_defines_a_name_wins_over_one_that_only_imports_it() {
    check(&[
        ("src/a.rs", "use crate::shop::Till;\nfn a() {\n+    Till(1);\n}\n"),
        ("src/shop.rs", "pub use crate::cash::*;\npub use crate::till::*;\n"),
        ("src/cash.rs", "use crate::other::{\n    Till,\n};\n"),
        ("src/other.rs", "pub struct Till(WRONG);\n"),
        ("src/till.rs", "pub struct Till(MEANT);\n"),
    ]);
}

#[test]
fn a_method_is_that_of_its_receiver_s_declared_type() {
    check(&[
        ("src/a.rs", "use crate::b::Shop;\nfn a(it: &Shop) {\n+    it.till.get();\n}\n"),
        ("src/b.rs", "use crate::c::Cash;\npub struct Shop {\n    till: Arc<Cash>,\n}\n"),
        ("src/c.rs", "struct Cash;\nimpl Cash {\n    fn get() { MEANT }\n}\n"),
        ("src/till.rs", "struct Till;\nimpl Till {\n    fn get() { WRONG }\n}\n"),
    ]);
}

#[test]
fn a_variable_has_the_type_that_its_function_returns() {
    check(&[
        ("a/a.go", "package a\nfunc a() {\n\tit := open()\n+\tit.Get()\n}\n"),
        ("a/b.go", "package a\nfunc open() *Till {}\ntype Till struct{}\n"),
        ("a/c.go", "package a\nfunc (s *Shop) Get() { WRONG }\n"),
        ("a/d.go", "package a\nfunc (t *Till) Get() { MEANT }\n"),
    ]);
}

#[test]
fn a_method_is_left_out_when_two_types_fit_an_unknown_receiver() {
    check(&[
        ("a.py", "import os\ndef a(it):\n+    it.settle()\n    pass\n"),
        ("b.py", "class Shop:\n    def settle(self): WRONG\n"),
        ("c.py", "class Till:\n    def settle(self): WRONG\n"),
    ]);
}

#[test]
fn a_common_method_of_an_unknown_receiver_is_left_out() {
    check(&[
        ("a.py", "import os\ndef a(it):\n+    it.get()\n    pass\n"),
        ("b.py", "class Shop:\n    def get(self): WRONG\n"),
    ]);
}

#[test]
fn an_overridden_method_is_found_two_bases_up() {
    check(&[
        ("a/A.java", "class A extends B {\n  void pay() {\n+    int a;\n  }\n}\n"),
        ("a/B.java", "import c.d.C;\nclass B extends C {}\n"),
        ("a/E.java", "class E {\n  void pay() { int WRONG; }\n}\n"),
        ("c/d/C.java", "class C {\n  void pay() { int MEANT; }\n}\n"),
    ]);
}

#[test]
fn a_line_that_still_uses_a_deleted_import_is_shown() {
    let gap = "\n".repeat(8);
    let go = "package a\nimport (\n-\t\"strconv\"\n\t\"os\"\n)\n";
    check(&[("a.go", &format!("{go}{gap}func a() {{\n\tstrconv.Itoa(MEANT)\n}}\n"))]);
    let script = "import {\n-  pay,\n  tip,\n} from './till'\n";
    check(&[("a.ts", &format!("{script}{gap}it.pay(WRONG)\npay(MEANT)\n"))]);
    check(&[("a.py", &format!("-import json\n{gap}json.loads(MEANT)\n"))]);
}

#[test]
fn an_import_that_only_moves_brings_none_of_its_uses() {
    let imports = "-from bank import pay\n+from till import pay\n";
    check(&[("a.py", &format!("{imports}{}pay(WRONG)\n", "\n".repeat(8)))]);
}

#[test]
fn the_import_of_a_used_name_is_shown() {
    check(&[("a.py", "from bank import pay # MEANT\n\n\n\n\n+pay()\n")]);
}

#[test]
fn a_caller_of_another_function_with_the_same_name_is_left_out() {
    check(&[
        ("a.py", "-def pay():\n+def pay(fee):\n    pass\n"),
        ("b.py", "from stripe import pay\ndef b():\n    pay(WRONG)\n"),
        ("c.py", "from a import pay\ndef c():\n    pay(MEANT)\n"),
    ]);
}

#[test]
fn a_caller_of_a_common_method_is_found_among_many_nearer_namesakes() {
    let paths: Vec<_> = (0..20).map(|n| format!("app/near/n{n}.py")).collect();
    let mut files = vec![
        ("app/till.py", "class Till:\n    def get(self):\n-        return 1\n+        return 2\n"),
        ("far/shop.py", "from app.till import Till\ndef buy(it: Till):\n    it.get(MEANT)\n"),
    ];
    files.extend(paths.iter().map(|path| (path.as_str(), "import os\nos.environ.get(WRONG)\n")));
    check(&files);
}

#[test]
fn a_generic_type_on_a_deleted_line_is_not_taken_for_a_deleted_definition() {
    check(&[
        ("src/a.rs", "struct A {\n-    fee: Option<u32>,\n+    fee: u32,\n}\n"),
        ("src/b.rs", "fn b(it: Option<WRONG>) {}\n"),
    ]);
}

#[test]
fn a_deleted_catch_is_not_taken_for_a_deleted_function() {
    check(&[
        ("a.ts", "import 'x'\n-try {\n pay()\n-} catch (e) {\n-}\n"),
        ("b.ts", "import 'x'\ntry {\n  tip()\n} catch (WRONG) {\n}\npay().catch(WRONG)\n"),
    ]);
}

#[test]
fn a_deleted_method_that_is_named_like_a_keyword_brings_its_callers() {
    check(&[
        ("a/Log.java", "class Log {\n-  public void record(Event e) {\n-  }\n}\n"),
        ("a/B.java", "class B {\n  void b(Log log) {\n    log.record(MEANT);\n  }\n}\n"),
    ]);
}

#[test]
fn a_new_comment_above_a_constant_brings_none_of_its_uses() {
    check(&[
        ("src/a.rs", "+/// The fee in cents.\npub const FEE: u32 = 5;\n"),
        ("src/b.rs", "use crate::a::FEE;\nfn b() {\n    pay(FEE, WRONG);\n}\n"),
    ]);
}

#[test]
fn a_keyword_is_not_taken_for_a_function_of_that_name() {
    check(&[
        ("A.cs", "class A {\n  void Pay() {\n+    lock (gate) { int a = sizeof (int); }\n  }\n}\n"),
        ("B.cs", "int sizeof(int WRONG) { }\n"),
    ]);
}

#[test]
fn a_changed_signature_brings_its_mock() {
    check(&[
        ("a.go", "package a\ntype Till interface {\n-\tPay()\n+\tPay(fee int)\n}\n"),
        ("mocks/a.go", "package mocks\nfunc (m *MockTill) Pay() { MEANT }\n"),
        ("shop/a.go", "package shop\nfunc (s *Shop) Pay() { WRONG }\n"),
    ]);
}

#[test]
fn a_removed_name_brings_the_documentation_that_mentions_it() {
    check(&[
        ("a.py", "import os\n-def pay():\n-    pass\n"),
        ("docs/a.md", "Call `pay` first. MEANT\n\nYou pay nothing. WRONG\n"),
        ("docs/exchange-rates.md", "Then call `pay`. MEANT\n"),
        ("CHANGELOG.md", "Added `pay`. WRONG\n"),
        (".changeset/a.md", "Added `pay`. WRONG\n"),
    ]);
}

#[test]
fn a_changed_file_brings_the_names_of_its_tests() {
    for name in ["pay", "store", "latest"] {
        let (path, tests) = (format!("{name}.py"), format!("tests/test_{name}.py"));
        check(&[(&path, "import os\n+os.sync()\n"), (&tests, "def test_MEANT(): pass\n")]);
    }
}

#[test]
fn a_cycle_of_imports_and_bases_ends() {
    check(&[
        ("a.py", "from b import B, c\nclass A(B):\n    def a(self):\n+        self.d(c())\n"),
        ("b.py", "from a import A, c\nclass B(A): pass\n"),
    ]);
}

#[test]
fn a_component_s_markup_uses_what_its_script_imports() {
    check(&[
        ("a.svelte", "<script>\nimport { fee } from './c'\n</script>\n+<p>{fee()}</p>\n"),
        ("fee.js", "export function fee() { WRONG }\n"),
        ("c.js", "export function fee() { MEANT }\n"),
    ]);
}

#[test]
fn a_terraform_variable_is_that_of_its_own_folder() {
    check(&[
        ("a/main.tf", "module \"shop\" {\n+  zone = var.region\n}\n"),
        ("a/variables.tf", "variable \"region\" {\n  default = MEANT\n}\n"),
        ("b/variables.tf", "variable \"region\" {\n  default = WRONG\n}\n"),
    ]);
}

#[test]
fn a_parameter_without_a_name_does_not_hide_its_type() {
    check(&[
        ("a/a.go", "package a\nfunc a() {\n+\tvar each func(*Till)\n}\n"),
        ("a/b.go", "package a\ntype Till struct{ MEANT int }\n"),
        ("b/b.go", "package b\ntype Till struct{ WRONG int }\n"),
    ]);
}

#[test]
fn a_block_of_terraform_is_known_by_its_kind_and_its_name() {
    let block = |header: &str, mark: &str| format!("{header} {{\n  x = {mark}\n}}\n\n");
    let blocks = [
        block(r#"resource "aws_subnet" "main""#, "WRONG"),
        block(r#"resource "aws_vpc" "main""#, "MEANT"),
        block(r#"data "aws_vpc" "main""#, "WRONG"),
        block(r#"data "aws_ami" "main""#, "MEANT"),
        block(r#"variable "prefix""#, "WRONG"),
        block(r#"output "name""#, "WRONG"),
    ];
    let uses = "+  name = \"${local.prefix}-a\"\n+  ids = [aws_vpc.main.id, data.aws_ami.main.id]";
    check(&[
        ("a/main.tf", &format!("module \"shop\" {{\n{uses}\n}}\n")),
        ("a/blocks.tf", &blocks.concat()),
        ("a/locals.tf", "locals {\n  prefix = MEANT\n}\n"),
    ]);
}

#[test]
fn a_variable_of_terraform_is_used_only_in_its_folder() {
    let user = |mark: &str| format!("output \"a\" {{\n  value = [var.region, {mark}]\n}}\n");
    check(&[
        ("a/variables.tf", "-variable \"region\" {\n+variable \"zone\" {\n}\n"),
        ("a/main.tf", &user("MEANT")),
        ("b/main.tf", &user("WRONG")),
    ]);
}

#[test]
fn a_crate_is_found_by_the_name_in_its_manifest() {
    check(&[
        ("app/src/main.rs", "use shop_core::fees::levy;\nfn main() {\n+    levy();\n}\n"),
        ("app/src/other.rs", "pub fn levy() { WRONG }\n"),
        ("lib/core/Cargo.toml", "[package]\nname = \"shop-core\"\n"),
        ("lib/core/src/fees.rs", "pub fn levy() { MEANT }\n"),
    ]);
}

#[test]
fn an_extension_of_kotlin_is_found_by_its_import() {
    check(&[
        ("c/Shop.kt", "package c\nimport a.shout\nfun f(s: String) {\n+    s.shout()\n}\n"),
        ("a/Text.kt", "package a\nfun String.shout() = MEANT\n"),
        ("b/Text.kt", "package b\nfun String.shout() = WRONG\n"),
    ]);
}

#[test]
fn a_function_of_sql_is_shown_with_its_quoted_body() {
    let function =
        "CREATE FUNCTION net_total() AS $$\nBEGIN\n  RETURN MEANT;\nEND;\n$$;\nSELECT WRONG;\n";
    check(&[("b.sql", "SELECT 1;\n+SELECT net_total();\n"), ("a.sql", function)]);
}

#[test]
fn the_mock_of_a_module_is_shown_when_a_method_is_renamed() {
    check(&[
        ("src/till.ts", "export class Till {\n-  chargeCard() {\n+  bill() {\n  }\n}\n"),
        ("src/__mocks__/till.ts", "export class Till {\n  chargeCard() { MEANT }\n}\n"),
        ("src/__mocks__/bank.ts", "export class Bank {\n  chargeCard() { WRONG }\n}\n"),
    ]);
}
