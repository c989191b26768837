//! IR types, and their sizes under the module's data layout.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tokens::{Cursor, Token};
use crate::MAX_NESTING;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    Integer(u64),
    Float(u64),
    /// With its address space.
    Pointer(u64),
    Array(u64, Box<Type>),
    Vector(u64, Box<Type>),
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
    Named(String),
    /// One whose size is unknown here.
    Other,
}

const FLOATS: [(&str, u64); 5] = [("half", 16), ("bfloat", 16), ("float", 32), ("double", 64), ("fp128", 128)];

impl Type {
    pub fn parse(cursor: &mut Cursor) -> Option<Self> {
        Self::nested(cursor, 0)
    }

    fn nested(cursor: &mut Cursor, depth: usize) -> Option<Self> {
        let token = cursor.take()?;
        if depth >= MAX_NESTING {
            return None;
        }
        let mut parsed = match token {
            Token::Word("ptr") => Self::Pointer(address_space(cursor)?),
            Token::Word(word) => match FLOATS.iter().find(|(name, _)| name == word) {
                Some(&(_, bits)) => Self::Float(bits),
                None => word.strip_prefix('i').and_then(|bits| bits.parse().ok()).map_or(Self::Other, Self::Integer),
            },
            Token::Local(name) => Self::Named(name.to_string()),
            Token::Mark('{') => Self::fields(cursor, false, depth)?,
            Token::Mark('<') if cursor.eat_mark('{') => {
                let packed = Self::fields(cursor, true, depth)?;
                if !cursor.eat_mark('>') {
                    return None;
                }
                packed
            }
            Token::Mark(open @ ('[' | '<')) => {
                let scalable = cursor.eat_word("vscale") && cursor.eat_word("x");
                let length = cursor.number()?;
                if !cursor.eat_word("x") {
                    return None;
                }
                let element = Box::new(Self::nested(cursor, depth + 1)?);
                cursor.take()?;
                match open {
                    '[' => Self::Array(length, element),
                    _ if scalable => Self::Other,
                    _ => Self::Vector(length, element),
                }
            }
            _ => return None,
        };
        // Before LLVM 15, `T*` and `T (A)*` are pointers.
        loop {
            let space = address_space(cursor)?;
            if cursor.eat_mark('*') {
                parsed = Self::Pointer(space);
            } else if cursor.eat_mark('(') {
                cursor.items();
                parsed = Self::Other;
            } else {
                return Some(parsed);
            }
        }
    }

    fn fields(cursor: &mut Cursor, packed: bool, depth: usize) -> Option<Self> {
        let fields = cursor.items().into_iter().map(|mut field| Self::nested(&mut field, depth + 1));
        Some(Self::Struct { fields: fields.collect::<Option<_>>()?, packed })
    }
}

fn address_space(cursor: &mut Cursor) -> Option<u64> {
    if !cursor.eat_word("addrspace") {
        return Some(0);
    }
    cursor.expect('(')?;
    let space = cursor.number()?;
    if cursor.eat_mark(')') { Some(space) } else { None }
}

/// How a type lies in memory, in bytes.
#[derive(Debug)]
pub(super) struct Shape {
    /// With the padding that an array of it has.
    pub size: u64,
    pub alignment: u64,
    pub parts: Parts,
}

#[derive(Debug)]
pub(super) enum Parts {
    None,
    Elements(Arc<Shape>),
    /// Each with its offset.
    Fields(Vec<(u64, Arc<Shape>)>),
}

/// What the language reference says a data layout holds unless it is overridden.
const DEFAULT_LAYOUT: &str = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128";

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// The numbers of each specification, such as `[64, 64]` for `('p', 0)`. Empty where the module states no layout:
    /// llc then takes the target's, so only what all targets agree on is known.
    rules: FxHashMap<(char, u64), Vec<u64>>,
    named: FxHashMap<String, Option<Arc<Shape>>>,
}

impl Layout {
    pub fn new(text: Option<&str>, types: &FxHashMap<String, Type>) -> Self {
        let rule = |text: &str| {
            let mut numbers = text.get(1..)?.split(':');
            let subject = numbers.next().map(|digits| if digits.is_empty() { "0" } else { digits })?.parse().ok()?;
            Some(((text.chars().next()?, subject), numbers.map_while(|digits| digits.parse().ok()).collect()))
        };
        let rules = text.into_iter().flat_map(|text| DEFAULT_LAYOUT.split('-').chain(text.split('-')));
        let mut layout = Self { rules: rules.filter_map(rule).collect(), named: FxHashMap::default() };
        for name in types.keys() {
            layout.resolve(&Type::Named(name.clone()), types, 0);
        }
        layout
    }

    /// Lays out each named type within `of`, inner ones first.
    fn resolve(&mut self, of: &Type, types: &FxHashMap<String, Type>, depth: usize) {
        match of {
            _ if depth > MAX_NESTING => {}
            Type::Array(_, element) | Type::Vector(_, element) => self.resolve(element, types, depth + 1),
            Type::Struct { fields, .. } => fields.iter().for_each(|field| self.resolve(field, types, depth + 1)),
            Type::Named(name) if !self.named.contains_key(name) => {
                self.named.insert(name.clone(), None);
                if let Some(definition) = types.get(name) {
                    self.resolve(definition, types, depth + 1);
                    self.named.insert(name.clone(), self.shape(definition));
                }
            }
            _ => {}
        }
    }

    fn rule(&self, kind: char, subject: u64, index: usize) -> Option<u64> {
        self.rules.get(&(kind, subject))?.get(index).copied()
    }

    fn pointer_rule(&self, space: u64, index: usize) -> Option<u64> {
        self.rule('p', if self.rules.contains_key(&('p', space)) { space } else { 0 }, index)
    }

    /// The width of offsets in an address space, or one that it is at least.
    pub fn index_bits(&self, space: u64) -> u64 {
        self.pointer_rule(space, 3).or(self.pointer_rule(space, 0)).unwrap_or(32)
    }

    fn bits(&self, of: &Type) -> Option<u64> {
        match of {
            Type::Integer(bits) | Type::Float(bits) => Some(*bits),
            Type::Pointer(space) => self.pointer_rule(*space, 0),
            Type::Vector(length, element) => self.bits(element)?.checked_mul(*length),
            _ => None,
        }
    }

    /// In bits, for a type that is no aggregate.
    fn alignment(&self, of: &Type, bits: u64) -> Option<u64> {
        let natural = bits.max(8).checked_next_power_of_two();
        match of {
            _ if self.rules.is_empty() && bits <= 32 => natural,
            _ if self.rules.is_empty() => None,
            Type::Pointer(space) => self.pointer_rule(*space, 1),
            Type::Float(_) => self.rule('f', bits, 0).or(natural),
            Type::Vector(..) => self.rule('v', bits, 0).or(natural),
            _ => {
                let widths = || self.rules.keys().filter(|(kind, _)| *kind == 'i').map(|&(_, width)| width);
                self.rule('i', widths().filter(|&width| width >= bits).min().or(widths().max())?, 0)
            }
        }
    }

    pub fn shape(&self, of: &Type) -> Option<Arc<Shape>> {
        let (size, alignment, parts) = match of {
            Type::Named(name) => return self.named.get(name)?.clone(),
            Type::Array(length, element) => {
                let element = self.shape(element)?;
                (element.size.checked_mul(*length)?, element.alignment, Parts::Elements(element))
            }
            Type::Struct { fields, packed } => {
                let least = if *packed { 1 } else { (self.rule('a', 0, 0).unwrap_or(0) / 8).max(1) };
                let (mut size, mut alignment, mut placed) = (0u64, least, Vec::new());
                for field in fields {
                    let field = self.shape(field)?;
                    let needed = if *packed { 1 } else { field.alignment };
                    let offset = size.checked_next_multiple_of(needed)?;
                    (size, alignment) = (offset.checked_add(field.size)?, alignment.max(needed));
                    placed.push((offset, field));
                }
                (size, alignment, Parts::Fields(placed))
            }
            _ => {
                let bits = self.bits(of)?;
                (bits.div_ceil(8), self.alignment(of, bits)? / 8, Parts::None)
            }
        };
        Some(Arc::new(Shape { size: size.checked_next_multiple_of(alignment)?, alignment, parts }))
    }
}
