//! Small mistakes in a given function, for testing the checker.
//!
//! Every kind of token that MIR has is damaged, whether or not the model looks at it. Each table has one row a kind,
//! whose name is precise enough to judge by whether a proof of the damaged function is right.

mod blocks;
mod code;
mod fields;
mod flags;
mod frame;
mod memory;
mod meta;
mod operands;
mod placement;
mod victim;

use passproof_mir::Function;
use passproof_semantics::{Program, Target};

use crate::Choices;
use victim::Victim;

const ATTEMPTS: usize = 64;
/// The most lines of either side that a description quotes.
const QUOTED_LINES: usize = 2;

/// A name, and what does such damage. That returns `None`, with nothing changed, if it finds no place for it.
type Kind = (&'static str, fn(&mut Victim) -> Option<()>);

/// Each table, with the weight of its rows. Changed code has the most ways to go wrong.
const TABLES: [(u32, &[Kind]); 8] = [
    (4, code::KINDS),
    (4, placement::KINDS),
    (1, flags::KINDS),
    (1, operands::KINDS),
    (1, memory::KINDS),
    (1, blocks::KINDS),
    (1, frame::KINDS),
    (1, meta::KINDS),
];

/// A function with one mistake, which may or may not change what it does.
pub struct Damaged {
    pub function: Function,
    /// One of [`damage_kinds`].
    pub kind: &'static str,
}

pub fn damage_kinds() -> impl Iterator<Item = &'static str> {
    TABLES.iter().flat_map(|(_, kinds)| kinds.iter().map(|(name, _)| *name))
}

/// Does one of the `wanted` kinds of damage, or any if there are none. `None` if the function offers no place for it.
pub fn damage(function: &Function, target: &Target, wanted: &[String], choices: &mut Choices) -> Option<Damaged> {
    let program = Program::decode(function, target).ok()?;
    let all = TABLES.iter().flat_map(|&(weight, kinds)| kinds.iter().map(move |it| (weight, it)));
    let kinds: Vec<_> = all.filter(|(_, (name, _))| wanted.is_empty() || wanted.iter().any(|it| it == name)).collect();
    if kinds.is_empty() {
        return None;
    }
    let mut victim = Victim { program: &program, function: function.clone(), choices };
    for _ in 0..ATTEMPTS {
        let &(kind, apply) = victim.choices.weighted(&kinds);
        if apply(&mut victim).is_some() && victim.function != *function {
            return Some(Damaged { function: victim.function, kind });
        }
    }
    None
}

impl Damaged {
    /// The kind, and the lines in which it differs from the function that it was made of.
    pub fn describe(&self, original: &Function) -> String {
        let texts = [original, &self.function].map(Function::to_string);
        let [mut old, mut new] = texts.each_ref().map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
        while !old.is_empty() && old.last() == new.last() {
            old.pop();
            new.pop();
        }
        let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let quoted = |lines: &[&str]| match lines.len() {
            0 => "nothing".to_owned(),
            1..=QUOTED_LINES => format!("`{}`", lines.join("; ")),
            _ => format!("`{}; ...; {}`", lines[0], lines[lines.len() - 1]),
        };
        format!("{}: {} became {}", self.kind, quoted(&old[same..]), quoted(&new[same..]))
    }
}
