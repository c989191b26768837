//! Facts from the LLVM IR that a `.mir` file embeds: attributes, globals, and why two accesses do not overlap.
//!
//! What cannot be read yields no fact, so nothing here fails. A function's body is read when it is first asked about.

mod address;
mod alias;
mod excerpt;
mod metadata;
mod references;
mod rewriting;
mod scalable;
mod slice;
mod tokens;
mod types;
mod values;

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

pub use alias::Disjoint;
pub use excerpt::Excerpts;
use metadata::Metadata;
use scalable::ScalableTypes;
pub use slice::{IrIndex, Slice, SliceSource, canonical_text};
use tokens::{Cursor, Statement, Token, statements, tokens};
use types::{Layout, Type};
use values::{Body, Value};

use crate::parse::unescape;

type Attributes = Vec<(String, String)>;

#[derive(Debug, Default)]
pub struct IrModule {
    triple: Option<String>,
    abi: Option<String>,
    layout: Layout,
    functions: FxHashMap<String, IrFunction>,
    globals: FxHashMap<String, IrGlobal>,
    /// Names of `alias`es and `ifunc`s, which are no objects of their own.
    aliases: FxHashSet<String>,
    metadata: Metadata,
    has_separate_storage: bool,
    /// It has the module flag `override-stack-alignment`.
    pub overrides_stack_alignment: bool,
}

/// A definition or a declaration.
#[derive(Debug, Default)]
pub struct IrFunction {
    attributes: Attributes,
    calling_convention: Option<String>,
    returns_noalias: bool,
    /// An argument or its result is a scalable vector.
    pub has_scalable_signature: bool,
    pub parameters: Vec<Passed>,
    pub result: Passed,
    arguments: Vec<(String, Value)>,
    text: String,
    body: OnceLock<Body>,
}

/// What a signature says of a parameter or of the result.
#[derive(Debug, Default)]
pub struct Passed {
    /// Such as `i32` or `ptr`. Empty for a vector or an aggregate.
    pub scalar_type: String,
    pub is_sign_extended: bool,
    pub is_zero_extended: bool,
    pub has_range: bool,
    pub is_nest: bool,
}

impl Passed {
    fn new(its_type: Option<&Token>, words: &Cursor) -> Self {
        Self {
            scalar_type: if let Some(Token::Word(name)) = its_type { (*name).to_owned() } else { String::new() },
            is_sign_extended: words.has_word("signext"),
            is_zero_extended: words.has_word("zeroext"),
            has_range: words.has_word("range"),
            is_nest: words.has_word("nest"),
        }
    }

    pub fn integer_bits(&self) -> Option<u32> {
        self.scalar_type.strip_prefix('i')?.parse().ok()
    }
}

/// A global variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IrGlobal {
    /// In bytes, if its type has a known size.
    pub size: Option<u64>,
    /// In bytes: the stated one, or else the least that its type has.
    pub alignment: u64,
    pub is_constant: bool,
    /// It is `extern_weak`.
    pub may_be_null: bool,
    /// It is `thread_local` or `dllimport`, so its symbol is not its address.
    pub is_indirect: bool,
}

impl IrModule {
    pub fn parse(text: &str) -> Self {
        let mut module = Self { triple: Self::triple_in(text).map(str::to_owned), ..Self::default() };
        module.abi =
            text.split_once(r#"!"target-abi", !""#).and_then(|(_, rest)| Some(rest.split_once('"')?.0.to_owned()));
        module.abi.take_if(|abi| !abi.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-'));
        module.overrides_stack_alignment = text.contains("!\"override-stack-alignment\"");
        module.has_separate_storage = text.contains("\"separate_storage\"");
        let (mut types, mut groups, mut layout) = (FxHashMap::default(), FxHashMap::default(), None);
        // These need the types and the attribute groups, which may come later.
        let (mut symbols, mut type_texts) = (Vec::new(), Vec::new());
        for statement in statements(text) {
            match statement.text.as_bytes()[0] {
                b'!' => module.metadata.add(statement.text),
                b'@' | b'd' => symbols.push(statement),
                _ => match &tokens(statement.text)[..] {
                    [Token::Word("target"), Token::Word("datalayout"), _, Token::Text(text)] => layout = Some(*text),
                    [Token::Local(name), _, Token::Word("type"), rest @ ..] => {
                        type_texts.push((name.to_string(), statement.text));
                        types.extend(Type::parse(&mut Cursor(rest)).map(|parsed| (name.to_string(), parsed)));
                    }
                    [Token::Word("attributes"), Token::Group(number), rest @ ..] => {
                        groups.insert(*number, attributes(rest, &FxHashMap::default()));
                    }
                    _ => {}
                },
            }
        }
        module.layout = Layout::new(layout, &types);
        let scalable = ScalableTypes::among(&type_texts);
        for statement in symbols {
            if statement.text.starts_with('@') {
                module.add_global(&tokens(statement.text));
            } else {
                module.functions.extend(IrFunction::parse(&statement, &groups, &scalable));
            }
        }
        module
    }

    fn add_global(&mut self, statement: &[Token]) -> Option<()> {
        let [Token::Global(name), rest @ ..] = statement else { return None };
        let kind =
            rest.iter().position(|token| matches!(token, Token::Word("global" | "constant" | "alias" | "ifunc")))?;
        let (head, mut cursor) = (Cursor(&rest[..=kind]), Cursor(&rest[kind + 1..]));
        if head.has_word("alias") || head.has_word("ifunc") {
            self.aliases.insert(name.to_string());
            return None;
        }
        let shape = self.layout.shape(&Type::parse(&mut cursor)?);
        let global = IrGlobal {
            size: shape.as_ref().map(|shape| shape.size),
            alignment: cursor.number_after("align").or(shape.map(|shape| shape.alignment)).unwrap_or(1),
            is_constant: head.has_word("constant"),
            may_be_null: head.has_word("extern_weak"),
            is_indirect: head.has_word("thread_local") || head.has_word("dllimport"),
        };
        // `@0` and `@"0"` are two globals.
        if self.globals.insert(name.to_string(), global).is_some() {
            self.globals.remove(&**name);
            self.aliases.insert(name.to_string());
        }
        Some(())
    }

    /// The triple of an `.ll` or `.mir` file, without reading the rest.
    pub fn triple_in(text: &str) -> Option<&str> {
        text.lines().find_map(|line| line.trim().strip_prefix("target triple")?.split('"').nth(1))
    }

    /// The module flag `target-abi`.
    pub fn abi(&self) -> Option<&str> {
        self.abi.as_deref()
    }

    pub fn triple(&self) -> Option<&str> {
        self.triple.as_deref()
    }

    pub fn function(&self, name: &str) -> Option<&IrFunction> {
        self.functions.get(name)
    }

    pub fn global(&self, name: &str) -> Option<&IrGlobal> {
        self.globals.get(name)
    }

    fn body(&self, function: &str) -> Option<&Body> {
        let function = self.function(function)?;
        Some(function.body.get_or_init(|| Body::parse(&function.arguments, &function.text, &self.layout)))
    }
}

/// The words, strings and groups of `list`, but for what stands in parentheses.
fn attributes(list: &[Token], groups: &FxHashMap<&str, Attributes>) -> Attributes {
    let (mut found, mut cursor) = (Attributes::new(), Cursor(list));
    while let Some(token) = cursor.take() {
        match token {
            Token::Group(number) => found.extend(groups.get(number).into_iter().flatten().cloned()),
            Token::Mark('(') => drop(cursor.items()),
            Token::Word(key) | Token::Text(key) => {
                let value = match cursor.eat_mark('=').then(|| cursor.take()).flatten() {
                    Some(Token::Word(value) | Token::Text(value)) => unescape(value).into_owned(),
                    _ => String::new(),
                };
                found.push(((*key).to_owned(), value));
            }
            _ => {}
        }
    }
    found
}

impl IrFunction {
    fn parse(
        statement: &Statement,
        groups: &FxHashMap<&str, Attributes>,
        scalable: &ScalableTypes,
    ) -> Option<(String, Self)> {
        let brace = if statement.text.starts_with("define") { statement.brace } else { None };
        let (header, body) = statement.text.split_at(brace.unwrap_or(statement.text.len()));
        let has_scalable_signature = scalable.occur_in(header);
        let header = tokens(header);
        let (head, rest) = header.split_at(header.iter().position(|token| matches!(token, Token::Global(_)))?);
        let [Token::Global(name), Token::Mark('('), rest @ ..] = rest else { return None };
        let mut cursor = Cursor(rest);
        let items = cursor.items();
        let arguments = arguments(&items);
        let function = Self {
            parameters: items.iter().map(|item| Passed::new(item.0.first(), item)).collect(),
            result: Passed::new(head.last(), &Cursor(head)),
            attributes: attributes(cursor.0, groups),
            calling_convention: calling_convention(head),
            returns_noalias: Cursor(head).has_word("noalias"),
            has_scalable_signature,
            arguments,
            text: body.get(1..).unwrap_or_default().to_owned(),
            body: OnceLock::new(),
        };
        Some((name.to_string(), function))
    }

    /// The value of a function attribute, which is empty for one that has none, such as `optsize`.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// On a parameter, or on one of its calls.
    pub fn has_range_attribute(&self) -> bool {
        self.parameters.iter().any(|it| it.has_range) || self.text.contains(" range(")
    }

    pub fn cpu(&self) -> Option<&str> {
        self.attribute("target-cpu")
    }

    pub fn features(&self) -> Option<&str> {
        self.attribute("target-features")
    }

    /// Such as `amdgpu_kernel`, `fastcc` or `cc10`; `None` for C's.
    pub fn calling_convention(&self) -> Option<&str> {
        self.calling_convention.as_deref()
    }
}

/// An argument with no name has the next number.
fn arguments(list: &[Cursor]) -> Vec<(String, Value)> {
    let mut unnamed = 0u64;
    let argument = |item: &Cursor| {
        let name = match item.0 {
            [_, .., Token::Local(name)] => name.to_string(),
            _ => unnamed.to_string(),
        };
        unnamed = name.parse().map_or(unnamed, |number: u64| number.saturating_add(1));
        let dereferenceable = item.number_after("dereferenceable").unwrap_or(0);
        (name, Value::Argument { noalias: item.has_word("noalias"), by_value: item.has_word("byval"), dereferenceable })
    };
    list.iter().map(argument).collect()
}

/// The keywords are too many to list, but each ends in `cc` or has an underscore, and so do only linkages and types.
fn calling_convention(head: &[Token]) -> Option<String> {
    const OTHERS: [&str; 10] = [
        "ccc",
        "dso_local",
        "dso_preemptable",
        "available_externally",
        "extern_weak",
        "linkonce_odr",
        "weak_odr",
        "dereferenceable_or_null",
        "x86_fp80",
        "ppc_fp128",
    ];
    head.windows(2).find_map(|pair| match pair {
        [Token::Word("cc"), Token::Word(number)] => Some(format!("cc{number}")),
        [Token::Word(word), _] if !OTHERS.contains(word) => {
            (word.starts_with("cc") || word.ends_with("cc") || word.contains('_')).then(|| (*word).to_owned())
        }
        _ => None,
    })
}

/// The names of the functions that `text` defines, without reading the rest.
pub fn defined_functions(text: &str) -> impl Iterator<Item = String> {
    text.lines().filter_map(|line| {
        let name = line.trim_start().strip_prefix("define ")?.split_once('@')?.1;
        match name.strip_prefix('"') {
            Some(quoted) => Some(unescape(quoted.split('"').next()?).into_owned()),
            None if name.starts_with(|c: char| c.is_ascii_digit()) => None,
            None => Some(name.split('(').next()?.trim_end().to_owned()),
        }
    })
}
