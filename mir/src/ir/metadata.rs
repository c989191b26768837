//! Type-based alias analysis and alias scopes, as the language reference defines them.

use rustc_hash::FxHashMap;

use super::tokens::{Cursor, Token, statements, tokens};
use crate::{MAX_NESTING, MemoryOperand, Name};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Node(u32),
    Integer(u64),
    Text,
    Other,
}

/// The tuples among a module's numbered metadata.
#[derive(Debug, Default)]
pub(super) struct Metadata(FxHashMap<u32, Vec<Field>>);

/// An access tag: a scalar of type `access` at `offset` in an object of type `base`.
#[derive(Clone, Copy)]
struct Tag {
    base: u32,
    access: u32,
    offset: u64,
    is_constant: bool,
}

fn number(node: Name) -> Option<u32> {
    node.strip_prefix('!')?.parse().ok()
}

/// The fields of `!{...}`.
fn tuple(mut cursor: Cursor) -> Option<Vec<Field>> {
    cursor.eat_word("distinct");
    cursor.take().filter(|token| **token == Token::Metadata(""))?;
    cursor.expect('{')?;
    let field = |item: Cursor| match item.0 {
        [Token::Metadata(""), Token::Text(_)] => Field::Text,
        [Token::Metadata(number)] => number.parse().map_or(Field::Other, Field::Node),
        [Token::Word(_), Token::Word(value)] => value.parse().map_or(Field::Other, Field::Integer),
        _ => Field::Other,
    };
    Some(cursor.items().into_iter().map(field).collect())
}

impl Metadata {
    /// Reads `!N = !{...}`, and ignores anything else.
    pub fn add(&mut self, statement: &str) {
        // Debug information is most of a module's metadata, and has no braces.
        if statement.contains("!{")
            && let [Token::Metadata(number), Token::Mark('='), rest @ ..] = &tokens(statement)[..]
        {
            self.0.extend(number.parse().ok().zip(tuple(Cursor(rest))));
        }
    }

    fn tag(&self, memory: &MemoryOperand) -> Option<Tag> {
        let [Field::Node(base), Field::Node(access), Field::Integer(offset), ref rest @ ..] =
            self.0.get(&number(memory.tbaa?)?)?[..]
        else {
            return None;
        };
        // The experimental format, with sizes, begins its types with their parent instead of their name.
        let is_usual = !matches!(self.0.get(&access)?[..], [Field::Node(_), _, _, ..]);
        let leads_to_access = self.path(base, offset)?.contains(&(access, 0));
        (is_usual && leads_to_access).then_some(Tag { base, access, offset, is_constant: rest == [Field::Integer(1)] })
    }

    /// The member of the type `node` that holds `offset`, or the parent of a scalar type, and the offset within that.
    fn member(&self, node: u32, offset: u64) -> Option<(u32, u64)> {
        let members = self.0.get(&node)?.get(1..)?.chunks(2).filter_map(|member| match *member {
            [Field::Node(inner)] => Some((inner, 0)),
            [Field::Node(inner), Field::Integer(start)] => Some((inner, start)),
            _ => None,
        });
        members.take_while(|&(_, start)| start <= offset).last().map(|(inner, start)| (inner, offset - start))
    }

    /// Each type on the way from `node` to the root, with the offset in it. `None` for a cycle.
    fn path(&self, node: u32, offset: u64) -> Option<Vec<(u32, u64)>> {
        let steps = std::iter::successors(Some((node, offset)), |&(node, offset)| self.member(node, offset));
        Some(steps.take(MAX_NESTING).collect::<Vec<_>>()).filter(|path| path.len() < MAX_NESTING)
    }

    /// Whether the tags keep the two apart. `None` if one is missing or cannot be read.
    pub fn types_differ(&self, a: &MemoryOperand, b: &MemoryOperand) -> Option<bool> {
        let (a, b) = (self.tag(a)?, self.tag(b)?);
        let root = |tag: Tag| Some(self.path(tag.access, 0)?.last()?.0);
        let reaches = |outer: Tag, inner: Tag| {
            let meets = |&(node, offset): &(u32, u64)| {
                node == inner.base && (offset == inner.offset || node == outer.access || node == inner.access)
            };
            Some(self.path(outer.base, outer.offset)?.iter().any(meets))
        };
        Some(root(a)? == root(b)? && !reaches(a, b)? && !reaches(b, a)?)
    }

    pub fn is_constant(&self, memory: &MemoryOperand) -> bool {
        self.tag(memory).is_some_and(|tag| tag.is_constant)
    }

    /// Whether, in some domain, `other` is `noalias` with all the scopes of `scoped`.
    pub fn excludes(&self, scoped: &MemoryOperand, other: &MemoryOperand) -> Option<bool> {
        let (scopes, excluded) = (scoped.alias_scope?, other.noalias?);
        let mut own = Self::default();
        statements(scoped.machine_metadata.map_or("", |text| text.as_str())).for_each(|each| own.add(each.text));
        let node = |number: u32| own.0.get(&number).or(self.0.get(&number));
        let list = |text: Name| number(text).map_or_else(|| tuple(Cursor(&tokens(&text))), |n| node(n).cloned());
        let (scopes, excluded) = (list(scopes)?, list(excluded)?);
        let mut covered: FxHashMap<u32, bool> = FxHashMap::default();
        for scope in &scopes {
            let Field::Node(number) = *scope else { return None };
            let Field::Node(domain) = *node(number)?.get(1)? else { return None };
            *covered.entry(domain).or_insert(true) &= excluded.contains(scope);
        }
        Some(covered.into_values().any(|all| all))
    }
}
