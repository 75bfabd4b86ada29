//! What the nodes of each language's syntax tree mean.
//!
//! The meanings are in tables and not in tree-sitter's queries, which compile more slowly than a review parses.

use std::collections::HashSet;
use std::sync::OnceLock;

use nitless_core::Language;

use crate::Kind;
use crate::import::Style;

/// What a kind of syntax node means when a file's definitions and imports are collected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Defines(Kind),
    /// The syntax node defines a type, but only if it has both a name and a body.
    TypeWithBody,
    /// The syntax node assigns a value to a name. If the value is a function, this is always a definition. With any
    /// other value, it is a definition only outside functions.
    Binds,
    /// The syntax node assigns to a name, and counts as a definition only if it assigns a function.
    BindsFunction,
    /// The syntax node is an anonymous function, such as a closure or a lambda.
    Closure,
    /// The syntax node is, or may be, an import statement in this style.
    Imports(Style),
    /// The syntax node lists the types that the enclosing type extends or implements.
    Bases,
    /// The syntax node is a comment, or the text of a string literal.
    Prose,
}

pub(crate) struct Grammar {
    pub(crate) parser: tree_sitter::Language,
    /// The [`Role`] of each kind of syntax node, indexed by tree-sitter's id for the kind.
    roles: Vec<Option<Role>>,
    /// Whether each kind of syntax node declares a variable, indexed by tree-sitter's id for the kind.
    declarations: Vec<bool>,
    /// The tokens that are always written the same way: keywords and punctuation.
    keywords: HashSet<String>,
}

const FUNCTION: Role = Role::Defines(Kind::Function);
const TYPE: Role = Role::Defines(Kind::Type);
const VALUE: Role = Role::Defines(Kind::Value);
const SCOPE: Role = Role::Defines(Kind::Scope);

/// For one language, each [`Role`] with the kinds of syntax node that have it, as names separated by spaces.
type Table = &'static [(Role, &'static str)];

const PROSE: &str = "comment line_comment block_comment string_content string_fragment jsx_text \
    interpreted_string_literal_content raw_string_literal_content string_literal_content \
    multiline_string_fragment heredoc_content raw_string_content \
    multiline_comment line_str_text multi_line_str_text template_literal raw_string";

/// The kinds of tree-sitter node that declare or assign a variable, a parameter or a field.
const DECLARATIONS: &str = "assignment assignment_expression declaration field_declaration \
    formal_parameter let_declaration local_variable_declaration optional_parameter parameter \
    parameter_declaration property_declaration property_promotion_parameter property_signature \
    public_field_definition required_parameter short_var_declaration simple_parameter \
    typed_default_parameter typed_parameter var_spec variable_declarator";

const C_AND_CPP: Table = &[
    (Role::Bases, "base_class_clause"),
    (FUNCTION, "function_definition preproc_function_def"),
    (TYPE, "type_definition alias_declaration"),
    (Role::TypeWithBody, "struct_specifier class_specifier enum_specifier union_specifier"),
    (VALUE, "preproc_def"),
    (Role::Binds, "declaration"),
    (Role::BindsFunction, "field_declaration"),
    (Role::Closure, "lambda_expression"),
];
const C_SHARP: Table = &[
    (Role::Bases, "base_list"),
    (FUNCTION, "method_declaration constructor_declaration local_function_statement"),
    (
        TYPE,
        "class_declaration struct_declaration interface_declaration enum_declaration \
         record_declaration delegate_declaration",
    ),
    (VALUE, "property_declaration"),
    (Role::Binds, "variable_declarator"),
    (Role::Closure, "lambda_expression"),
];
const GO: Table = &[
    (Role::Imports(Style::Go), "import_spec"),
    (Role::Bases, "field_declaration type_elem"),
    (FUNCTION, "function_declaration method_declaration method_elem"),
    (TYPE, "type_spec type_alias"),
    (Role::Binds, "const_spec var_spec"),
    (Role::Closure, "func_literal"),
];
const HCL: Table = &[(FUNCTION, "block"), (Role::Binds, "attribute")];
const JAVA: Table = &[
    (Role::Imports(Style::Path), "import_declaration"),
    (Role::Bases, "superclass super_interfaces extends_interfaces"),
    (FUNCTION, "method_declaration constructor_declaration"),
    (
        TYPE,
        "class_declaration interface_declaration enum_declaration record_declaration \
         annotation_type_declaration",
    ),
    (VALUE, "field_declaration constant_declaration"),
];
const KOTLIN: Table = &[
    (Role::Imports(Style::Path), "import"),
    (Role::Bases, "delegation_specifiers"),
    (FUNCTION, "function_declaration"),
    (TYPE, "class_declaration object_declaration type_alias"),
    (Role::Binds, "property_declaration"),
    (Role::Closure, "lambda_literal"),
];
const SCRIPTS: Table = &[
    (Role::Imports(Style::Script), "import_statement export_statement"),
    (Role::Bases, "class_heritage extends_type_clause"),
    (
        FUNCTION,
        "function_declaration generator_function_declaration function_signature \
         method_definition method_signature abstract_method_signature",
    ),
    (
        TYPE,
        "class_declaration abstract_class_declaration interface_declaration \
         type_alias_declaration enum_declaration",
    ),
    (SCOPE, "internal_module"),
    (Role::Binds, "variable_declarator field_definition public_field_definition"),
    (Role::BindsFunction, "pair assignment_expression property_signature"),
    (Role::Closure, "arrow_function function_expression generator_function function_type"),
];
const PHP: Table = &[
    (Role::Imports(Style::Path), "namespace_use_declaration"),
    (Role::Bases, "base_clause class_interface_clause use_declaration"),
    (FUNCTION, "function_definition method_declaration"),
    (TYPE, "class_declaration interface_declaration trait_declaration enum_declaration"),
    (VALUE, "const_element"),
];
const PYTHON: Table = &[
    (Role::Imports(Style::Python), "import_statement import_from_statement"),
    (FUNCTION, "function_definition"),
    (TYPE, "class_definition"),
    (Role::Binds, "assignment"),
    (Role::Closure, "lambda"),
];
const RUBY: Table = &[
    (Role::Bases, "superclass"),
    (FUNCTION, "method singleton_method"),
    (TYPE, "class module"),
    (Role::Binds, "assignment"),
    (Role::Closure, "do_block lambda"),
];
const RUST: Table = &[
    (Role::Imports(Style::Path), "use_declaration"),
    (FUNCTION, "function_item function_signature_item macro_definition"),
    (TYPE, "struct_item enum_item union_item trait_item type_item"),
    (VALUE, "const_item static_item"),
    (SCOPE, "impl_item"),
];
const SCALA: Table = &[
    (Role::Imports(Style::Path), "import_declaration"),
    (Role::Bases, "extends_clause"),
    (FUNCTION, "function_definition function_declaration"),
    (TYPE, "class_definition object_definition trait_definition enum_definition type_definition"),
    (Role::Binds, "val_definition var_definition"),
    (Role::Closure, "lambda_expression"),
    (Role::Prose, "string"),
];
const SHELL: Table = &[(FUNCTION, "function_definition"), (Role::Binds, "variable_assignment")];
const SWIFT: Table = &[
    (Role::Bases, "inheritance_specifier"),
    (FUNCTION, "function_declaration protocol_function_declaration init_declaration"),
    (TYPE, "class_declaration protocol_declaration typealias_declaration"),
    (Role::Closure, "lambda_literal"),
];
const TOML: Table = &[(SCOPE, "table table_array_element"), (Role::Prose, "string")];

/// Whether a word is a keyword or a punctuation token of a language, even if only in some places.
pub fn is_keyword(language: Language, word: &str) -> bool {
    Grammar::of(language).keywords.contains(word)
}

impl Grammar {
    pub(crate) fn of(language: Language) -> &'static Self {
        const COUNT: usize = Language::TypeScript as usize + 1;
        static ALL: [OnceLock<Grammar>; COUNT] = [const { OnceLock::new() }; COUNT];
        ALL[language as usize].get_or_init(|| Self::load(language))
    }

    fn load(language: Language) -> Self {
        let (parser, table) = match language {
            Language::C => (tree_sitter_c::LANGUAGE, C_AND_CPP),
            Language::Cpp => (tree_sitter_cpp::LANGUAGE, C_AND_CPP),
            Language::CSharp => (tree_sitter_c_sharp::LANGUAGE, C_SHARP),
            Language::Go => (tree_sitter_go::LANGUAGE, GO),
            Language::Hcl => (tree_sitter_hcl::LANGUAGE, HCL),
            Language::Java => (tree_sitter_java::LANGUAGE, JAVA),
            Language::JavaScript => (tree_sitter_javascript::LANGUAGE, SCRIPTS),
            Language::Kotlin => (tree_sitter_kotlin_ng::LANGUAGE, KOTLIN),
            Language::Php => (tree_sitter_php::LANGUAGE_PHP, PHP),
            Language::Python => (tree_sitter_python::LANGUAGE, PYTHON),
            Language::Ruby => (tree_sitter_ruby::LANGUAGE, RUBY),
            Language::Rust => (tree_sitter_rust::LANGUAGE, RUST),
            Language::Scala => (tree_sitter_scala::LANGUAGE, SCALA),
            Language::Shell => (tree_sitter_bash::LANGUAGE, SHELL),
            Language::Swift => (tree_sitter_swift::LANGUAGE, SWIFT),
            Language::Toml => (tree_sitter_toml_ng::LANGUAGE, TOML),
            Language::Tsx => (tree_sitter_typescript::LANGUAGE_TSX, SCRIPTS),
            Language::TypeScript => (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, SCRIPTS),
        };
        let parser = tree_sitter::Language::from(parser);
        let is_listed = |kinds: &str, id| {
            let kind = parser.node_kind_for_id(id);
            parser.node_kind_is_named(id) && kinds.split(' ').any(|it| Some(it) == kind)
        };
        let role = |id| {
            let mut rows = table.iter().chain(&[(Role::Prose, PROSE)]);
            rows.find(|(_, kinds)| is_listed(kinds, id)).map(|(role, _)| *role)
        };
        let ids = (0..=u16::MAX).take(parser.node_kind_count());
        let roles = ids.clone().map(role).collect();
        let declarations = ids.clone().map(|id| is_listed(DECLARATIONS, id)).collect();
        let fixed =
            ids.filter(|id| parser.node_kind_is_visible(*id) && !parser.node_kind_is_named(*id));
        let keywords =
            fixed.filter_map(|id| parser.node_kind_for_id(id)).map(str::to_owned).collect();
        Self { parser, roles, declarations, keywords }
    }

    pub(crate) fn is_declaration(&self, node: tree_sitter::Node<'_>) -> bool {
        self.declarations.get(usize::from(node.kind_id())) == Some(&true)
    }

    pub(crate) fn role(&self, node: tree_sitter::Node<'_>) -> Option<Role> {
        *self.roles.get(usize::from(node.kind_id()))?
    }
}
