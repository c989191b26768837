//! What packets need to know of an instruction: the fact that every row carries.

use passproof_mir::{Flags, Name, Operand, Register, SymbolKind};
use passproof_smt::Term;

use super::registers::assembly_name;
use super::syntax::Piece;
use crate::{Machine, Op, Range};

/// The target flag that asks for a constant extender.
pub(super) const EXTENDED: &str = "hexagon-ext";

/// The manual's instruction classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Alu32,
    Xtype,
    /// The floating-point part of XTYPE.
    Float,
    Load,
    Store,
    Memop,
    Jump,
    /// Control registers, predicate logic and loop set-up.
    Control,
    System,
    /// Takes no slot, since it is encoded in the packet's parse bits.
    Endloop,
}

/// Limits on what may share a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Solo,
    /// Only ALU32 and integer XTYPE instructions may join it.
    OnlyWithAlu,
    OnlyAluInSlot1,
    NoStoreInSlot1,
    /// Its predicate result comes too late for `.new`, and is not combined with other writes.
    LatePredicate,
    MayBranchFirst,
    MayBranchSecond,
    SetsUpLoop,
    /// Its branch target has a constant extender.
    AlwaysExtended,
    /// It stands for other instructions, so the assembler does not know it.
    Pseudo,
}

impl From<Mark> for u32 {
    fn from(mark: Mark) -> u32 {
        mark as u32
    }
}

/// `if (Pu)`, `if (!Pu.new)` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    pub position: usize,
    pub sense: bool,
    pub is_new: bool,
}

/// The one operand that a constant extender can widen to 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extendable {
    pub position: usize,
    /// What fits without an extender; `None` if the instruction always has one.
    pub short: Option<Range>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// `Rs+#s11`
    Offset,
    /// `Rx++#s4`
    Increment,
    /// `Rx++Mu`
    Modify,
    /// `Rs+Ru<<#u2`
    Indexed,
    /// `Ru<<#u2+##U6`
    ScaledAbsolute,
    /// `Re=##U6`
    AbsoluteSet,
    /// `##U6`
    Absolute,
    /// `gp+#u16`
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub mode: Mode,
    pub bytes: u32,
    /// Of the first operand that the address reads; the others follow it.
    pub position: usize,
}

#[derive(Clone, Debug)]
pub struct Form {
    pub unit: Unit,
    pub predicate: Option<Predicate>,
    /// The position of the operand that is read as `Nt.new`.
    pub new_value: Option<usize>,
    pub extendable: Option<Extendable>,
    pub address: Option<Address>,
    /// The opcode that does the same under a predicate from its own packet.
    pub with_new_predicate: Option<Name>,
    /// The opcode that stores a value from its own packet.
    pub with_new_value: Option<Name>,
    /// A bit for each slot that can run it.
    pub(super) slots: u8,
    pub(super) marks: Flags<Mark>,
    pub(super) pieces: Vec<Piece>,
}

impl Form {
    pub(super) fn is(&self, mark: Mark) -> bool {
        self.marks.has(mark)
    }

    /// Whether LLVM expands it into other instructions.
    pub fn is_pseudo(&self) -> bool {
        self.is(Mark::Pseudo)
    }
}

impl Predicate {
    /// Only the low bit of a predicate register decides.
    pub(super) fn holds(self, m: &mut Machine) -> Term {
        let value = if self.is_new { m.get_new(self.position) } else { m.get(self.position) };
        if self.sense { value.bit_at(0) } else { !value.bit_at(0) }
    }
}

impl Extendable {
    /// Whether a number is beyond the short form. Like LLVM, this looks at its size and not at its alignment.
    pub fn exceeded_by(self, value: i64) -> bool {
        self.short.is_none_or(|short| {
            let value = if short.min < 0 { i64::from(value as i32) } else { i64::from(value as u32) };
            value < short.min || value >= short.max + short.step
        })
    }
}

fn asks_for_extender(op: &Op, position: usize) -> bool {
    let flags = match op.operand(position) {
        Some(Operand::Symbol(symbol)) => symbol.target_flags,
        _ => op.instruction.target_flags.iter().find(|(at, _)| *at == position).map(|(_, flags)| *flags),
    };
    flags.is_some_and(|flags| flags.contains(EXTENDED))
}

/// Whether a constant extender comes before the instruction, taking a word of its packet.
pub fn needs_extender(op: &Op) -> bool {
    let Some(form) = op.fact::<Form>() else { return false };
    let is_exceeded = form
        .extendable
        .is_some_and(|operand| op.immediate(operand.position).is_none_or(|value| operand.exceeded_by(value)));
    is_exceeded || form.is(Mark::AlwaysExtended) || op.list(0).any(|position| asks_for_extender(op, position))
}

/// The instruction as the assembler reads it, with `%bb.N` as `bbN`. `None` for a pseudo-instruction, and for
/// operands that the assembler has no name for.
pub fn assembly(op: &Op) -> Option<String> {
    let form = op.fact::<Form>().filter(|form| !form.is_pseudo())?;
    let spell = |piece: &Piece| match *piece {
        Piece::Text(text) => Some(text.to_owned()),
        Piece::Register(position) => match op.register(position)? {
            Register::Physical(name) => Some(assembly_name(&name)),
            _ => None,
        },
        Piece::Immediate(position) => {
            let is_extended = form.extendable.is_some_and(|operand| operand.position == position) && needs_extender(op);
            Some(format!("{}{}", if is_extended { "##" } else { "#" }, constant(op.operand(position)?)?))
        }
        Piece::Target(position) => {
            let prefix = if asks_for_extender(op, position) { "##" } else { "" };
            Some(format!("{prefix}{}", constant(op.operand(position)?)?))
        }
    };
    form.pieces.iter().map(spell).collect()
}

fn constant(operand: &Operand) -> Option<String> {
    match operand {
        Operand::Immediate(value) => Some(value.to_string()),
        Operand::Block(number) => Some(format!("bb{number}")),
        Operand::Symbol(symbol) => match symbol.kind {
            SymbolKind::Global(name) | SymbolKind::External(name) => Some(format!("{name}{:+}", symbol.offset)),
            _ => None,
        },
        _ => None,
    }
}
