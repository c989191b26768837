//! GlobalISel's generic opcodes, which mean the same on every target. `docs/selection.md` gives the rules.
//!
//! A register with a low-level type has a slot for each lane, so each lane is poison on its own.

pub(crate) mod arithmetic;
mod casts;
pub(crate) mod constants;
mod control;
pub(crate) mod float;
pub(crate) mod lanewise;
pub(crate) mod memory;
mod runtime;
pub(crate) mod values;
pub(crate) mod vectors;

use passproof_mir::{Function, Instruction, LowLevelType, Operand};
use passproof_smt::Term;
use smallvec::SmallVec;

pub use runtime::{Routine, routine_called_by};

use crate::{At, Field, Key, Machine, Op, Program, Row, Target};

/// What the generic opcodes need to know of a target that has GlobalISel.
pub trait GenericTarget: Sync {
    fn pointer_bits_in(&self, address_space: u32) -> u32;

    /// Whether a true lane of a vector is all ones, and not 1.
    fn has_mask_booleans(&self) -> bool {
        true
    }

    /// Whether a product of 64 bits is made from those of 32.
    fn multiplies_in_words(&self) -> bool {
        true
    }

    /// How many bits of its amount a shift of a register of this width heeds.
    fn shift_amount_bits(&self, width: u32) -> u32 {
        width.ilog2()
    }

    /// The widest access that the target's own rows make, so that a selected transfer has the same parts.
    fn access_bytes(&self) -> u32 {
        16
    }

    fn load(&self, m: &mut Machine, part: TransferPart) -> Term {
        m.load(part.in_only_space(m.target()), part.bytes)
    }

    fn store(&self, m: &mut Machine, part: TransferPart, value: Term) {
        m.store(part.in_only_space(m.target()), value);
    }

    /// The name of the register for the `index`th word, or float, that a routine of the runtime library takes.
    fn argument_register(&self, _index: u32, _bits: u32, _is_float: bool) -> Option<String> {
        None
    }

    fn result_register(&self, index: u32, bits: u32, is_float: bool) -> Option<String> {
        self.argument_register(index, bits, is_float)
    }

    /// The narrowest general register in which such a routine takes a value.
    fn routine_word_bits(&self) -> u32 {
        32
    }

    /// Whether a value of two words begins at an even one of those registers.
    fn pairs_registers_evenly(&self) -> bool {
        true
    }

    /// Whether the opcode is a hint about memory, which never faults.
    fn is_prefetch(&self, _opcode: &str) -> bool {
        false
    }

    /// Runs a `COPY` that converts between the forms of a condition. Returns whether it is one.
    fn copy_condition(&self, _m: &mut Machine) -> bool {
        false
    }

    /// Whether the instruction gives all lanes one value that it computes from a value of each.
    fn assumes_uniformity(&self, _op: &Op, _program: &Program) -> bool {
        false
    }

    /// Whether it takes a condition in a way that the target's own passes never do, so that LLVM promises nothing.
    fn misuses_condition(&self, _instruction: &Instruction, _function: &Function) -> bool {
        false
    }

    /// The modelled lane's bit, if the operand has type `s1` and a class that holds a bit for each lane.
    fn read_lane_mask(&self, _m: &mut Machine, _position: usize) -> Option<Term> {
        None
    }

    /// Returns whether the operand is such a mask.
    fn write_lane_mask(&self, _m: &mut Machine, _position: usize, _bit: Term) -> bool {
        false
    }
}

/// `bytes` bytes from `offset`, of a transfer of `total` bytes that begins at `address`.
#[derive(Clone, Copy)]
pub struct TransferPart {
    pub address_space: u32,
    pub address: Term,
    pub offset: u32,
    pub bytes: u32,
    pub total: u32,
}

impl TransferPart {
    fn in_only_space(self, target: &Target) -> At {
        At::new(target.architecture.stack_space(), self.address).part(self.offset, self.total)
    }
}

impl Target {
    /// `None` on a target without GlobalISel, and for a scalable vector.
    pub fn low_level_type(&self, text: &str) -> Option<LowLevelType> {
        let generic = self.architecture.generic()?;
        LowLevelType::parse(text, |space| generic.pointer_bits_in(space))
    }
}

pub(crate) fn rows() -> Vec<Row> {
    [arithmetic::rows(), casts::rows(), control::rows(), float::rows(), memory::rows(), vectors::rows()]
        .into_iter()
        .flatten()
        .collect()
}

/// `operands` has a character for each, as in `"T=TA"`. The registers of one letter have one type, `#` is an operand
/// that is no register, and `*` repeats the letter ahead of it.
pub(crate) fn row(opcode: &str, operands: &'static str, meaning: impl Fn(&mut Machine) + Send + Sync + 'static) -> Row {
    Row::new(opcode, [Field::list("operands")], move |m| match has_shape(m.op(), operands) {
        true => meaning(m),
        false => m.unsupported("operands of other types than it takes"),
    })
}

fn has_shape(op: &Op, shape: &str) -> bool {
    let (results, sources) = shape.split_once('=').unwrap_or(("", shape));
    let explicit = &op.instruction.operands[op.list(0)];
    let defs = explicit.iter().take_while(|it| it.register().is_some_and(|it| it.is_def())).count();
    let letters = [(results, defs), (sources, explicit.len() - defs)].map(|(part, count)| spelled_out(part, count));
    let [Some(results), Some(sources)] = letters else { return false };
    let mut types = SmallVec::<[(u8, LowLevelType); 4]>::new();
    results.into_iter().chain(sources).enumerate().all(|(position, letter)| match op.type_of(position) {
        None => letter == b'#' && !matches!(explicit[position], Operand::Register(_)),
        Some(own) => {
            types.push((letter, own));
            letter != b'#' && types.iter().all(|&(other, theirs)| other != letter || theirs == own)
        }
    })
}

/// One letter for each of `count` operands.
fn spelled_out(shape: &str, count: usize) -> Option<SmallVec<[u8; 8]>> {
    let mut letters = SmallVec::from_slice(shape.trim_end_matches('*').as_bytes());
    if let (true, Some(&last)) = (shape.ends_with('*') && count > letters.len(), letters.last()) {
        letters.resize(count, last);
    }
    (letters.len() == count).then_some(letters)
}

impl Op<'_> {
    /// What stands between the parentheses of an operand such as `intpred(eq)`.
    pub(crate) fn parenthesised(&self, key: impl Key) -> Option<&'static str> {
        let Operand::Other(text) = self.operand(key)? else { return None };
        text.as_str().split_once('(')?.1.strip_suffix(')')
    }
}
