//! The values of a function, as far as they make addresses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::{Cursor, Token, statements, tokens};
use super::types::{Layout, Parts, Type};
use crate::MAX_NESTING;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    /// Another value of the function.
    Local(String),
    Global(String),
    Integer(i64),
    Argument {
        noalias: bool,
        by_value: bool,
        dereferenceable: u64,
    },
    Alloca {
        size: Option<u64>,
    },
    Call {
        callee: Option<String>,
        noalias: bool,
    },
    /// A pointer that was loaded, or made from an integer.
    Fetched,
    /// `getelementptr`. `offset` is `None` where a size is unknown.
    Element {
        base: Box<Value>,
        offset: Option<Offset>,
    },
    /// `bitcast` or `addrspacecast`.
    Cast(Box<Value>),
    /// `phi` or `select`.
    Choice(Vec<Value>),
    /// `operand * factor + addend`, in `bits` bits.
    Affine {
        operand: Box<Value>,
        factor: i64,
        addend: i64,
        bits: u64,
        nsw: bool,
        nuw: bool,
    },
    Extension {
        operand: Box<Value>,
        signed: bool,
    },
    Other,
}

/// What a `getelementptr` adds, modulo 2 to the `bits`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Offset {
    pub bits: u64,
    pub constant: i64,
    /// Each index with its width and its stride.
    pub indices: Vec<(Value, u64, i64)>,
    pub is_in_bounds: bool,
}

/// Words that may stand between an opcode and its first type.
const FLAGS: [&str; 17] = [
    "inbounds", "nusw", "nuw", "nsw", "disjoint", "nneg", "volatile", "atomic", "inalloca", "fast", "nnan", "ninf",
    "nsz", "arcp", "contract", "afn", "reassoc",
];
/// Intrinsics that keep no copy of a pointer.
const FORGETFUL: [&str; 5] = ["llvm.lifetime.", "llvm.memcpy.", "llvm.memmove.", "llvm.memset.", "llvm.dbg."];

#[derive(Debug, Default)]
pub(super) struct Body {
    pub values: FxHashMap<String, Value>,
    /// Values whose address may be stored, passed on or turned into an integer, and all that they derive from.
    pub captured: FxHashSet<String>,
    /// In the order of the text.
    pub allocas: Vec<String>,
}

impl Body {
    pub fn parse(arguments: &[(String, Value)], text: &str, layout: &Layout) -> Self {
        let mut body = Self { values: arguments.iter().cloned().collect(), ..Self::default() };
        let mut captured = Vec::new();
        for statement in statements(text) {
            let all = tokens(statement.text);
            let (name, rest) = match &all[..] {
                [Token::Group(_), ..] => continue,
                [Token::Local(name), Token::Mark('='), rest @ ..] => (Some(name), rest),
                rest => (None, rest),
            };
            let mut reader = Reader { cursor: Cursor(rest), layout, captured: &mut captured, depth: 0 };
            let value = reader.instruction();
            // Whatever was not understood may capture any value that it names.
            let unread = if value.is_some() { reader.cursor.0 } else { rest };
            captured.extend(locals(unread));
            if rest.first() == Some(&Token::Word("alloca")) {
                body.allocas.extend(name.map(|name| name.to_string()));
            }
            body.values.extend(name.map(|name| (name.to_string(), value.unwrap_or(Value::Other))));
        }
        while let Some(name) = captured.pop() {
            if let Some(value) = body.values.get(&name)
                && body.captured.insert(name)
            {
                value.add_sources(&mut captured);
            }
        }
        body
    }
}

fn locals<'t>(tokens: &'t [Token]) -> impl Iterator<Item = String> + 't {
    tokens.iter().filter_map(|token| match token {
        Token::Local(name) => Some(name.to_string()),
        _ => None,
    })
}

impl Value {
    /// A constant with its type, as a memory operand quotes it.
    pub fn constant(text: &str, layout: &Layout) -> Self {
        let all = tokens(text);
        let mut reader = Reader { cursor: Cursor(&all), layout, captured: &mut Vec::new(), depth: 0 };
        reader.typed().map_or(Self::Other, |(_, value)| value)
    }

    /// The values that this pointer is made from with no change of object.
    pub fn sources(&self) -> &[Value] {
        match self {
            Self::Element { base, .. } | Self::Cast(base) => std::slice::from_ref(base),
            Self::Choice(choices) => choices,
            _ => &[],
        }
    }

    fn add_sources(&self, names: &mut Vec<String>) {
        match self {
            Self::Local(name) => names.push(name.clone()),
            _ => self.sources().iter().for_each(|source| source.add_sources(names)),
        }
    }
}

struct Reader<'r, 't, 'a> {
    cursor: Cursor<'t, 'a>,
    layout: &'r Layout,
    captured: &'r mut Vec<String>,
    depth: usize,
}

impl Reader<'_, '_, '_> {
    fn typed(&mut self) -> Option<(Type, Value)> {
        Some((Type::parse(&mut self.cursor)?, self.operand()?))
    }

    fn after_comma(&mut self) -> Option<Value> {
        self.cursor.expect(',')?;
        Some(self.typed()?.1)
    }

    fn operand(&mut self) -> Option<Value> {
        let mut item = match self.cursor.0.first()? {
            Token::Local(name) => return self.cursor.take().map(|_| Value::Local(name.to_string())),
            Token::Global(name) => return self.cursor.take().map(|_| Value::Global(name.to_string())),
            Token::Word("getelementptr" | "bitcast" | "addrspacecast") if self.depth < MAX_NESTING => {
                self.depth += 1;
                let expression = match self.instruction() {
                    Some(expression) if self.cursor.eat_mark(')') => Some(expression),
                    _ => None,
                };
                self.depth -= 1;
                return expression;
            }
            Token::Word(_) if self.cursor.0.get(1) == Some(&Token::Word("to")) => {
                Cursor(std::slice::from_ref(self.cursor.take()?))
            }
            _ => self.cursor.item(),
        };
        self.captured.extend(locals(item.0));
        Some(item.number().map_or(Value::Other, Value::Integer))
    }

    /// An instruction, or a constant expression up to its closing parenthesis.
    fn instruction(&mut self) -> Option<Value> {
        self.cursor.eat_any(&["tail", "musttail", "notail"]);
        let opcode = self.cursor.word()?;
        let flags: Vec<_> = std::iter::from_fn(|| self.cursor.eat_any(&FLAGS)).collect();
        if self.depth > 0 {
            self.cursor.expect('(')?;
        }
        match opcode {
            "getelementptr" => self.element(flags.contains(&"inbounds")),
            "bitcast" | "addrspacecast" | "zext" | "sext" => self.conversion(opcode),
            "add" | "or" | "mul" | "shl" => self.affine(opcode, &flags),
            "call" | "invoke" => self.call(),
            "inttoptr" => Some(Value::Fetched),
            // Neither gives the function another pointer to the object.
            "ret" | "icmp" => {
                self.cursor = Cursor(&[]);
                Some(Value::Other)
            }
            "phi" => self.phi(),
            "select" => self.typed().and_then(|_| Some(Value::Choice(vec![self.after_comma()?, self.after_comma()?]))),
            "load" => Type::parse(&mut self.cursor).and_then(|_| self.after_comma()).map(|_| Value::Fetched),
            "store" => {
                self.captured.extend(locals(self.cursor.item().0));
                self.after_comma().map(|_| Value::Other)
            }
            "alloca" => {
                let shape = self.layout.shape(&Type::parse(&mut self.cursor)?);
                let is_one = !matches!(self.cursor.0, [_, Token::Word(word), ..] if word.starts_with('i'));
                Some(Value::Alloca { size: if is_one { shape.map(|shape| shape.size) } else { None } })
            }
            _ => None,
        }
    }

    fn element(&mut self, is_in_bounds: bool) -> Option<Value> {
        let mut shape = self.layout.shape(&Type::parse(&mut self.cursor)?);
        self.cursor.expect(',')?;
        let (Type::Pointer(space), base) = self.typed()? else { return None };
        let mut offset =
            Some(Offset { bits: self.layout.index_bits(space), constant: 0, indices: Vec::new(), is_in_bounds });
        let mut is_first = true;
        while matches!(self.cursor.0, [Token::Mark(','), next, ..] if !matches!(next, Token::Metadata(_))) {
            self.cursor.take();
            let (Type::Integer(bits), index) = self.typed()? else { return None };
            let is_first = std::mem::take(&mut is_first);
            (offset, shape) = offset
                .zip(shape)
                .and_then(|(mut offset, outer)| {
                    let inner = match (&outer.parts, &index) {
                        _ if is_first => outer.clone(),
                        (Parts::Elements(element), _) => element.clone(),
                        (Parts::Fields(fields), &Value::Integer(field)) => {
                            let (start, inner) = fields.get(usize::try_from(field).ok()?)?;
                            offset.constant = offset.constant.wrapping_add(*start as i64);
                            return Some((offset, inner.clone()));
                        }
                        _ => return None,
                    };
                    offset.indices.push((index, bits, inner.size as i64));
                    Some((offset, inner))
                })
                .unzip();
        }
        Some(Value::Element { base: Box::new(base), offset })
    }

    fn conversion(&mut self, opcode: &str) -> Option<Value> {
        let (from, operand) = self.typed()?;
        self.cursor.eat_word("to");
        Some(match (opcode, from, Type::parse(&mut self.cursor)?) {
            ("zext" | "sext", ..) => Value::Extension { operand: Box::new(operand), signed: opcode == "sext" },
            (_, Type::Pointer(_), Type::Pointer(_)) => Value::Cast(Box::new(operand)),
            _ => return None,
        })
    }

    fn affine(&mut self, opcode: &str, flags: &[&str]) -> Option<Value> {
        let (Type::Integer(bits @ ..=64), operand) = self.typed()? else { return None };
        self.cursor.expect(',')?;
        let Value::Integer(constant) = self.operand()? else { return None };
        let disjoint = flags.contains(&"disjoint");
        let (factor, addend) = match opcode {
            "mul" => (constant, 0),
            "shl" if (0..bits as i64 - 1).contains(&constant) => (1 << constant, 0),
            _ if opcode == "add" || disjoint => (1, constant),
            _ => return None,
        };
        let [nsw, nuw] = ["nsw", "nuw"].map(|flag| disjoint || flags.contains(&flag));
        Some(Value::Affine { operand: Box::new(operand), factor, addend, bits, nsw, nuw })
    }

    fn phi(&mut self) -> Option<Value> {
        Type::parse(&mut self.cursor)?;
        let mut choices = Vec::new();
        while self.cursor.eat_mark('[') {
            choices.push(self.operand()?);
            self.cursor.items();
            self.cursor.eat_mark(',');
        }
        (!choices.is_empty()).then_some(Value::Choice(choices))
    }

    fn call(&mut self) -> Option<Value> {
        let is_callee = |pair: &[Token]| matches!(pair, [Token::Global(_), Token::Mark('(')]);
        let Some(position) = self.cursor.0.windows(2).position(is_callee) else {
            return Some(Value::Call { callee: None, noalias: false });
        };
        let (head, rest) = self.cursor.0.split_at(position);
        let [Token::Global(callee), _, arguments @ ..] = rest else { return None };
        self.cursor = Cursor(arguments);
        let keeps_none = FORGETFUL.iter().any(|start| callee.starts_with(start));
        let none = [Token::Word("captures"), Token::Mark('('), Token::Word("none"), Token::Mark(')')];
        for argument in self.cursor.items() {
            if !keeps_none && !argument.has_word("nocapture") && !argument.0.windows(4).any(|four| four == none) {
                self.captured.extend(locals(argument.0));
            }
        }
        Some(Value::Call { callee: Some(callee.to_string()), noalias: Cursor(head).has_word("noalias") })
    }
}
