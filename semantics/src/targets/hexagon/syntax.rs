//! Derives an instruction's operands from its syntax in the manual, such as `if (!Pv) memw(Rx++#s4:2)=Nt.new`.
//!
//! | Token | Operand |
//! |---|---|
//! | `Rd` `Re` `Rdd` `Pd` `Cd` | a result |
//! | `Rs` `Rtt` `Pu` `Mu` `Cs` | a source; `Rs.h` and `Rs.l` are its halves |
//! | `Rx` `Rxx` `Px` | both, as two tied operands |
//! | `Nt.new` `Pu.new` | a source from the same packet |
//! | `#s4:2` `#u6` `#m9` | a signed, unsigned or sign-and-magnitude immediate, here scaled by 2² |
//! | `#s16x` `##u6` | one that may be extended, and one that always is |
//! | `#r22` `#a22` | a branch target: a block, or the address of a function |
//!
//! LLVM lists the results first, and then the sources in the order in which they last appear.

use passproof_mir::Name;

use super::form::{Extendable, Predicate};
use super::registers::{CONTROL, CONTROL_PAIR, MODIFIER, PAIR, PREDICATE, WORD};
use crate::{Class, Field, Range};

/// Any 32 bits, whether MIR prints them signed or unsigned.
pub(super) const ANY_WORD: Range = Range::between(i32::MIN as i64, u32::MAX as i64);

/// A part of the syntax. Operands are given by position.
#[derive(Clone, Copy, Debug)]
pub(super) enum Piece {
    Text(&'static str),
    Register(usize),
    Immediate(usize),
    Target(usize),
}

/// How a meaning gets one of its sources.
#[derive(Clone, Copy, Debug)]
pub(super) enum Input {
    Register(usize),
    /// With the half's lowest bit.
    Half(usize, u32),
    New(usize),
    /// With its width.
    Immediate(usize, u32),
}

#[derive(Default)]
pub(super) struct Syntax {
    pub fields: Vec<Field>,
    pub pieces: Vec<Piece>,
    /// Every source but the predicate and the branch target.
    pub inputs: Vec<Input>,
    pub predicate: Option<Predicate>,
    pub new_value: Option<usize>,
    pub extendable: Option<Extendable>,
}

impl Input {
    pub fn position(self) -> usize {
        let (Self::Register(position) | Self::Half(position, _) | Self::New(position) | Self::Immediate(position, _)) =
            self;
        position
    }
}

impl Syntax {
    pub fn parse(text: &str) -> Self {
        let tokens = tokens(Name::from(text).as_str());
        let mut syntax = Self::default();
        for &token in &tokens {
            if let Some(class) = class_of(token)
                && token[1..].starts_with(['d', 'e', 'x'])
                && syntax.position(token).is_none()
            {
                syntax.fields.push(Field::def(token, class));
            }
        }
        for (index, &token) in tokens.iter().enumerate() {
            let piece = match class_of(token) {
                Some(class) => syntax.register(class, &tokens[..index], token, &tokens[index + 1..]),
                None if token.starts_with("#r") => Piece::Target(syntax.add(Field::block("target"))),
                None if token.starts_with("#a") => Piece::Target(syntax.add(Field::immediate("callee", ANY_WORD))),
                None if token.starts_with('#') && token != "#0" => syntax.immediate(token),
                None => Piece::Text(token),
            };
            syntax.pieces.push(piece);
        }
        syntax
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    fn add(&mut self, field: Field) -> usize {
        self.fields.push(field);
        self.fields.len() - 1
    }

    fn register(&mut self, class: Class, before: &[&str], token: &'static str, after: &[&str]) -> Piece {
        if let Some(result) = self.position(token) {
            if token[1..].starts_with('x') && !after.contains(&token) {
                let name = Name::from(format!("{token} in").as_str()).as_str();
                let position = self.add(Field::register(name, class).tied(token));
                self.inputs.push(Input::Register(position));
            }
            return Piece::Register(result);
        }
        let position = self.add(Field::register(token, class));
        let suffix = if let [".", suffix, ..] = after { *suffix } else { "" };
        match (before, suffix) {
            (["if", " ", "("] | ["if", " ", "(", "!"], _) if token.starts_with('P') => {
                self.predicate = Some(Predicate { position, sense: !before.contains(&"!"), is_new: suffix == "new" });
            }
            (_, "new") => {
                self.new_value = Some(position);
                self.inputs.push(Input::New(position));
            }
            (_, "l") => self.inputs.push(Input::Half(position, 0)),
            (_, "h") => self.inputs.push(Input::Half(position, 16)),
            _ => self.inputs.push(Input::Register(position)),
        }
        Piece::Register(position)
    }

    fn immediate(&mut self, token: &'static str) -> Piece {
        let short = range_of(token.trim_start_matches('#').trim_end_matches('x'));
        let (is_always, is_extendable) = (token.starts_with("##"), token.starts_with("##") || token.ends_with('x'));
        let position = self.add(Field::immediate(token, if is_extendable { ANY_WORD } else { short }));
        if is_extendable {
            self.extendable = Some(Extendable { position, short: (!is_always).then_some(short) });
        }
        self.inputs.push(Input::Immediate(position, if short == Range::ANY { 64 } else { 32 }));
        Piece::Immediate(position)
    }
}

/// Words, immediates and single signs.
fn tokens(mut text: &'static str) -> Vec<&'static str> {
    let mut tokens = Vec::new();
    while let Some(&first) = text.as_bytes().first() {
        let bytes = text.as_bytes();
        let continues = |at: &usize| match bytes[*at] {
            b'#' | b'-' => first == b'#' && *at == 1,
            b':' => first == b'#' && bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
            byte => byte.is_ascii_alphanumeric() && (first == b'#' || first.is_ascii_alphanumeric()),
        };
        let (token, rest) = text.split_at(1 + (1..bytes.len()).take_while(continues).count());
        tokens.push(token);
        text = rest;
    }
    tokens
}

fn class_of(token: &str) -> Option<Class> {
    match token.as_bytes() {
        [b'R' | b'N', b'a'..=b'z'] => Some(WORD),
        [b'R', b'a'..=b'z', _] => Some(PAIR),
        [b'P', b'a'..=b'z'] => Some(PREDICATE),
        [b'M', b'a'..=b'z'] => Some(MODIFIER),
        [b'C', b'a'..=b'z'] => Some(CONTROL),
        [b'C', b'a'..=b'z', _] => Some(CONTROL_PAIR),
        _ => None,
    }
}

fn range_of(immediate: &str) -> Range {
    let (kind, size) = immediate.split_at(1);
    let (bits, scale) = size.split_once(':').unwrap_or((size, "0"));
    let [bits, scale] = [bits, scale].map(|digits| digits.parse::<u32>().expect("an immediate's size is a number"));
    match (kind, bits) {
        ("-", _) => Range::between(-1, -1),
        (_, 64) => Range::ANY,
        (_, 32) => ANY_WORD,
        ("m", _) => Range::between(1 - (1 << (bits - 1)), (1 << (bits - 1)) - 1),
        ("s" | "S", _) => Range::signed(bits).scaled(1 << scale),
        _ => Range::unsigned(bits).scaled(1 << scale),
    }
}
