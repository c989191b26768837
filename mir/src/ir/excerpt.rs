//! The part of a long IR section that some of its functions need. A machine pass reads no other function's body.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::tokens::{Token, statements, tokens};
use crate::Document;
use crate::parse::{is_word_byte, offset_in, unescape};

const EMPTY_BODY: &str = "{ unreachable }";

pub struct Excerpts {
    text: String,
    definitions: Vec<Definition>,
}

struct Definition {
    name: String,
    whole: Range<usize>,
    brace: usize,
    /// What every excerpt has refers to it.
    is_shared: bool,
}

/// The globals that a text names, and perhaps some words of its strings.
fn globals_in(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    memchr::memchr_iter(b'@', text.as_bytes()).map(|at| {
        let rest: &str = &text[at + 1..];
        match rest.strip_prefix('"') {
            Some(quoted) => unescape(&quoted[..quoted.find(['"', '\n']).unwrap_or(0)]),
            None => rest[..rest.bytes().take_while(|&byte| is_word_byte(byte)).count()].into(),
        }
    })
}

/// The functions of whose blocks a text takes an address.
fn block_owners(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    text.split("blockaddress").skip(1).filter_map(|rest| globals_in(rest).next())
}

impl Excerpts {
    pub fn new(text: String) -> Self {
        let with_block_addresses: FxHashSet<Cow<str>> = block_owners(&text).collect();
        let (mut definitions, mut shared): (Vec<Definition>, FxHashSet<Cow<str>>) = Default::default();
        for statement in statements(&text) {
            let brace = if statement.text.starts_with("define") { statement.brace } else { None };
            let header: &str = &statement.text[..brace.unwrap_or(0)];
            let name = tokens(header).into_iter().find_map(|token| match token {
                Token::Global(name) => Some(name),
                _ => None,
            });
            // A function with no name has a number, which those after it count on.
            let can_go = |name: &Cow<str>| name.parse::<u64>().is_err() && !with_block_addresses.contains(name);
            let Some(name) = name.filter(can_go) else {
                shared.extend(globals_in(statement.text));
                continue;
            };
            shared.extend(globals_in(header).filter(|other| *other != name));
            let start: usize = offset_in(&text, statement.text);
            let (whole, brace) = (start..start + statement.text.len(), start + header.len());
            definitions.push(Definition { name: name.into_owned(), whole, brace, is_shared: false });
        }
        definitions.iter_mut().for_each(|each| each.is_shared = shared.contains(each.name.as_str()));
        Self { definitions, text }
    }

    /// About how long every excerpt is at least.
    pub fn shared_bytes(&self) -> usize {
        let left_out = |each: &Definition| each.whole.end - if each.is_shared { each.brace } else { each.whole.start };
        self.text.len() - self.definitions.iter().map(left_out).sum::<usize>()
    }

    /// The section with the bodies of these functions, and of those whose blocks they name. Any other is empty if it
    /// is referred to, and else left out.
    pub fn text_for(&self, documents: &[Document]) -> String {
        match documents.iter().map(Document::name).collect() {
            Some(own) => self.cut(own, documents),
            None => self.text.clone(),
        }
    }

    /// The same, for functions that have no MIR yet.
    pub fn text_for_names(&self, names: &[&str]) -> String {
        self.cut(names.iter().map(|&name| name.into()).collect(), &[])
    }

    /// The section with the body of one function, under its own name and under each of `copies` too.
    pub fn with_copies(&self, name: &str, copies: &[String]) -> String {
        let Some(own) = self.definitions.iter().find(|each| each.name == name) else { return self.text.clone() };
        let definition = &self.text[own.whole.clone()];
        // The name stands between the first `@` and its parameters.
        let Some((head, rest)) = definition.split_once('@') else { return self.text.clone() };
        let after_name = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').map_or(rest, |(_, after)| after),
            None => rest.trim_start_matches(|c: char| c != '('),
        };
        let all: String = copies.iter().map(|copy| format!("{head}@{copy}{after_name}\n")).collect();
        format!("{}\n{all}", self.text)
    }

    fn cut<'a>(&self, mut own: FxHashSet<Cow<'a, str>>, documents: &[Document<'a>]) -> String {
        own.extend(documents.iter().flat_map(|each| block_owners(each.text)));
        let is_own = |each: &&Definition| own.contains(each.name.as_str());
        let bodies = self.definitions.iter().filter(is_own).map(|each| &self.text[each.whole.clone()]);
        let named: FxHashSet<Cow<str>> =
            bodies.chain(documents.iter().map(|each| each.text)).flat_map(globals_in).collect();
        let (mut excerpt, mut copied): (String, usize) = (String::new(), 0);
        for other in self.definitions.iter().filter(|each| !is_own(each)) {
            if other.is_shared || named.contains(other.name.as_str()) {
                excerpt.extend([&self.text[copied..other.brace], EMPTY_BODY]);
            } else {
                excerpt.push_str(self.text[copied..other.whole.start].trim_ascii_end());
            }
            copied = other.whole.end;
        }
        excerpt + &self.text[copied..]
    }
}
