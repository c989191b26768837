//! The keys that hold lists and mappings, read through the YAML library.

use std::str::FromStr;

use smallvec::SmallVec;
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml};

use super::keys::Key;
use super::scanner::Scanner;
use super::{Parsed, instruction};
use crate::print::Quoted;
use crate::{MAX_NESTING, Name, Register};

/// The value of `key`. Every scalar stays a string, as it does for LLVM: a function may be named `007` or `null`.
pub(super) fn load<'a>(key: &Key<'a>) -> Parsed<'a, Yaml> {
    // LLVM, unlike YAML, lets the lines of a flow collection begin in any column.
    let text = key.text.replace('\n', "\n ").replace('\t', " ");
    let mut parser = Parser::new_from_str(&text);
    let mut open: Vec<Vec<Yaml>> = vec![Vec::new()];
    loop {
        let node = match parser.next_token().map_err(|error| key.fault(error.info()))?.0 {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() > MAX_NESTING => {
                return Err(key.fault(format_args!("nested deeper than the limit of {MAX_NESTING}")));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => Yaml::Array(open.pop().unwrap_or_default()),
            Event::MappingEnd if open.len() == 2 => {
                return open.pop().and_then(|mut pair| pair.pop()).ok_or_else(|| key.fault("expected a value"));
            }
            Event::MappingEnd => {
                let mut items = open.pop().unwrap_or_default().into_iter();
                Yaml::Hash(std::iter::from_fn(|| items.next().zip(items.next())).collect())
            }
            Event::Scalar(text, ..) => Yaml::String(text),
            Event::Alias(_) => return Err(key.fault("llc does not read YAML aliases")),
            Event::StreamEnd => return Err(key.fault("expected a space after the colon")),
            _ => continue,
        };
        if let Some(items) = open.last_mut() {
            items.push(node);
        }
    }
}

pub(super) fn scalar(node: &Yaml) -> Option<String> {
    node.as_str().map(str::to_owned)
}

pub(super) fn strings(node: &Yaml) -> Vec<String> {
    node.as_vec().into_iter().flatten().filter_map(scalar).collect()
}

/// The spellings that LLVM's `parseBool` takes.
pub(super) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// `node` on one line.
pub(super) fn flow(node: &Yaml) -> String {
    match node {
        Yaml::Array(items) => format!("[ {} ]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Yaml::Hash(pairs) => format!("{{ {} }}", flow_pairs(pairs.iter())),
        _ => Quoted(node.as_str().unwrap_or_default()).to_string(),
    }
}

fn flow_pairs<'y>(pairs: impl Iterator<Item = (&'y Yaml, &'y Yaml)>) -> String {
    pairs.map(|(key, value)| format!("{}: {}", flow(key), flow(value))).collect::<Vec<_>>().join(", ")
}

/// Reads each mapping of the list `node`.
pub(super) fn entries<'a, T>(
    key: &Key<'a>,
    node: &Yaml,
    mut read: impl FnMut(&mut Entry) -> Result<T, String>,
) -> Parsed<'a, Vec<T>> {
    let items = match node {
        Yaml::Array(items) => items.as_slice(),
        Yaml::BadValue => &[],
        _ if node.as_str() == Some("") => &[],
        _ => return Err(key.fault("expected a list")),
    };
    let one = |(index, item): (usize, &Yaml)| {
        let entry = item.as_hash().map(|pairs| Entry(pairs.iter().collect())).ok_or("expected a mapping".to_owned());
        entry.and_then(|mut entry| read(&mut entry)).map_err(|cause| key.fault(format!("entry {}: {cause}", index + 1)))
    };
    items.iter().enumerate().map(one).collect()
}

/// The keys of a mapping that have not been taken yet.
pub(super) struct Entry<'y>(SmallVec<[(&'y Yaml, &'y Yaml); 16]>);

impl<'y> Entry<'y> {
    fn take(&mut self, name: &str) -> Option<&'y Yaml> {
        let index = self.0.iter().position(|(key, _)| key.as_str() == Some(name))?;
        Some(self.0.remove(index).1)
    }

    pub fn optional<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, String> {
        let Some(node) = self.take(name).filter(|node| node.as_str() != Some("")) else { return Ok(None) };
        let value = node.as_str().and_then(|text| text.parse().ok());
        value.map(Some).ok_or_else(|| format!("`{name}` cannot be {}", flow(node)))
    }

    pub fn required<T: FromStr>(&mut self, name: &str) -> Result<T, String> {
        self.optional(name)?.ok_or_else(|| format!("`{name}` is missing"))
    }

    pub fn strings(&mut self, name: &str) -> Vec<String> {
        self.take(name).map(strings).unwrap_or_default()
    }

    pub fn register(&mut self, name: &str) -> Result<Option<Register>, String> {
        let read = |text: String| instruction::register(&mut Scanner::new(&text)).map_err(|fault| fault.cause);
        self.optional(name)?.map(read).transpose()
    }

    /// The keys that are left and not at their default, as the inside of a flow mapping.
    pub fn rest(&self) -> Option<Name> {
        let is_default = |node: &Yaml| {
            matches!(node.as_str(), Some("" | "default" | "false")) || node.as_vec().is_some_and(Vec::is_empty)
        };
        let text = flow_pairs(self.0.iter().copied().filter(|(_, value)| !is_default(value)));
        (!text.is_empty()).then(|| Name::from(&text))
    }
}
