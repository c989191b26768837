//! What `stack-coloring` may do to a function's IR: it puts one `alloca` in place of another.

use super::tokens::{Token, statements, tokens};
use super::values::{Body, Value};
use super::{IrFunction, IrModule};

/// An `alloca`, and the one that stands in its place.
pub type Replacement<'m> = (&'m str, &'m str);

impl IrModule {
    /// The name of the function's `alloca` that has so many others ahead of it.
    pub fn alloca(&self, function: &str, position: u32) -> Option<&str> {
        self.body(function)?.allocas.get(position as usize).map(String::as_str)
    }

    pub fn is_alloca(&self, function: &str, name: &str) -> bool {
        self.body(function).is_some_and(|body| body.alloca(name).is_some())
    }

    /// One for each use of an `alloca`. `None` if the function, or a symbol that it names, differs in `later` in any other
    /// way, or if an `alloca` stands for a larger one.
    pub fn replaced_allocas<'m>(&'m self, later: &'m Self, function: &str) -> Option<Vec<Replacement<'m>>> {
        let Some(old_body) = self.body(function) else { return Some(Vec::new()) };
        let new_body = later.body(function)?;
        let (old, new) = (self.function(function)?.code(), later.function(function)?.code());
        if old.len() != new.len() || !self.declares_alike(later, function) {
            return None;
        }
        let mut found = Vec::new();
        for pair in old.iter().zip(&new) {
            match pair {
                (Token::Local(old), Token::Local(new)) => match (old_body.alloca(old), new_body.alloca(new)) {
                    (Some((old, old_size)), Some((new, new_size))) if fits(old_size, new_size) => {
                        found.push((old, new))
                    }
                    (None, None) if old == new => {}
                    _ => return None,
                },
                (Token::Global(old), Token::Global(new)) if old == new && self.declares_alike(later, old) => {}
                (Token::Global(_), _) => return None,
                // Nodes are numbered in the order of their uses, and an `alloca` may move.
                (Token::Metadata(old), Token::Metadata(new)) if old.parse::<u32>().and(new.parse::<u32>()).is_ok() => {}
                (old, new) if old == new => {}
                _ => return None,
            }
        }
        Some(found)
    }

    fn declares_alike(&self, other: &Self, symbol: &str) -> bool {
        let [own, theirs] = [self, other]
            .map(|module| module.function(symbol).map(|it| (&it.attributes, it.returns_noalias, &it.arguments)));
        own == theirs && self.global(symbol) == other.global(symbol)
    }
}

fn fits(size: Option<u64>, room: Option<u64>) -> bool {
    size.is_some() == room.is_some() && size <= room
}

impl IrFunction {
    /// Its body without the `alloca`s, which may move, and without debug records.
    fn code(&self) -> Vec<Token<'_>> {
        let all = statements(&self.text).map(|statement| tokens(statement.text));
        all.filter(|it| !matches!(it[..], [Token::Group(_), ..] | [_, _, Token::Word("alloca"), ..]))
            .flatten()
            .collect()
    }
}

impl Body {
    /// Its name and its size.
    fn alloca(&self, name: &str) -> Option<(&str, Option<u64>)> {
        match self.values.get_key_value(name)? {
            (name, &Value::Alloca { size }) => Some((name, size)),
            _ => None,
        }
    }
}
