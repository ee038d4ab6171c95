//! The languages that are parsed, and which of their syntax nodes define something.

use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    Rust,
    Python,
    /// JavaScript too, of which this grammar takes a superset.
    Tsx,
    TypeScript,
    Go,
    Java,
    C,
    Cpp,
    /// Code or prose with no grammar here. It has words, but no symbols.
    Plain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A definition whose inside is its own business.
    Item,
    /// An item that, if it is a constructor, may define fields beside itself.
    Method,
    /// A definition with members.
    Scope,
    /// A scope that adds members to what is defined elsewhere.
    Extension,
    /// A scope if it has a body, and otherwise only a use of the name.
    ScopeWithBody,
    /// An item if it assigns a function.
    ItemIfFunction,
    /// An item where it is a name that stands alone, as in `enum Size { Small }`.
    ItemIfName,
    /// A scope if its value is an object or a class, and otherwise an item.
    ScopeIfObject,
    /// The body of a Rust macro's call, which may hold definitions but is not parsed with its file.
    Tokens,
    /// A function with no name, which is skipped if it is passed to anything but a module's wrapper.
    SkippedIfCallback,
    /// It holds no definition, and may be large.
    Skipped,
}

const PLAIN: &str =
    "md rst rb php kt swift cs scala sh sql lua zig dart ex exs hs ml proto vue svelte";

impl Language {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "tsx" => Self::Tsx,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "go" => Self::Go,
            "java" => Self::Java,
            "c" => Self::C,
            "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Self::Cpp,
            "inl" | "ipp" | "tcc" | "cu" | "cuh" => Self::Cpp,
            other if PLAIN.split(' ').any(|plain| plain == other) => Self::Plain,
            _ => return None,
        })
    }

    pub(super) fn grammar(self) -> Option<tree_sitter::Language> {
        Some(tree_sitter::Language::new(match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Plain => return None,
        }))
    }

    pub(super) fn has_preprocessor(self) -> bool {
        matches!(self, Self::C | Self::Cpp)
    }

    /// This stands in for tag queries, which take longer to compile than a refresh may.
    pub(super) fn role(self, kind: &str) -> Option<Role> {
        use Language::{C, Cpp, Go, Java, Python, Rust, Tsx, TypeScript};
        Some(match (self, kind) {
            (_, "comment" | "line_comment" | "block_comment" | "string") => Role::Skipped,
            (_, "parameters" | "parameter_list" | "initializer_list") => Role::Skipped,
            (_, "import_statement" | "import_from_statement" | "import_declaration") => {
                Role::Skipped
            }

            (Rust, "mod_item") => Role::ScopeWithBody,
            (Rust, "trait_item" | "enum_item" | "struct_item" | "union_item") => Role::Scope,
            (Rust, "impl_item") => Role::Extension,
            (Rust, "function_item" | "function_signature_item" | "macro_definition") => Role::Item,
            (Rust, "enum_variant" | "field_declaration" | "type_item" | "associated_type") => {
                Role::Item
            }
            (Rust, "const_item" | "static_item") => Role::Item,
            (Rust, "token_tree") => Role::Tokens,
            (Rust, "use_declaration" | "attribute_item" | "inner_attribute_item") => Role::Skipped,

            (Python, "class_definition") => Role::Scope,
            (Python, "function_definition") => Role::Method,
            (Python, "assignment" | "type_alias_statement") => Role::Item,
            (Python, "decorator") => Role::Skipped,

            (Tsx | TypeScript, kind) => match kind {
                "class_declaration" | "abstract_class_declaration" | "class" => Role::Scope,
                "interface_declaration" | "internal_module" | "module" => Role::Scope,
                "type_alias_declaration" | "enum_declaration" => Role::Scope,
                "function_declaration" | "generator_function_declaration" => Role::Item,
                "method_definition" => Role::Method,
                "method_signature" | "function_signature" => Role::Item,
                "variable_declarator" => Role::ScopeIfObject,
                "abstract_method_signature" | "enum_assignment" => Role::Item,
                "public_field_definition" | "property_signature" => Role::Item,
                "property_identifier" => Role::ItemIfName,
                "assignment_expression" | "pair" => Role::ItemIfFunction,
                "arrow_function" | "function_expression" | "generator_function" => {
                    Role::SkippedIfCallback
                }
                "formal_parameters" | "type_arguments" | "type_parameters" => Role::Skipped,
                _ => return None,
            },

            (Go, "type_spec") => Role::Scope,
            (Go, "function_declaration" | "method_declaration" | "method_elem") => Role::Item,
            (Go, "type_alias" | "const_spec" | "var_spec" | "field_declaration") => Role::Item,

            (Java, "class_declaration" | "interface_declaration") => Role::Scope,
            (Java, "enum_declaration" | "record_declaration" | "annotation_type_declaration") => {
                Role::Scope
            }
            (Java, "method_declaration" | "constructor_declaration") => Role::Item,
            (Java, "annotation_type_element_declaration" | "field_declaration") => Role::Item,
            (Java, "enum_constant" | "constant_declaration" | "formal_parameter") => Role::Item,
            (Java, "block" | "compact_constructor_declaration") => Role::Skipped,

            (Cpp, "namespace_definition") => Role::Extension,
            (C | Cpp, "type_definition") => Role::Scope,
            (C | Cpp, "struct_specifier" | "class_specifier") => Role::ScopeWithBody,
            (C | Cpp, "union_specifier" | "enum_specifier") => Role::ScopeWithBody,
            (C | Cpp, "function_definition" | "alias_declaration" | "enumerator") => Role::Item,
            (C | Cpp, "preproc_def" | "preproc_function_def" | "concept_definition") => Role::Item,
            // Its type may be defined in place.
            (C | Cpp, "declaration" | "field_declaration") => Role::Scope,
            (Cpp, "lambda_expression" | "friend_declaration") => Role::Skipped,
            _ => return None,
        })
    }
}
