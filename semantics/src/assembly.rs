//! Inline assembly. Its text is not read: it is an unknown function of its operands.
//!
//! The operands are the text, a word of `InlineAsm::Extra_*` bits, and then groups: an `InlineAsm::Flag` word and the
//! operands that it counts.
//!
//! `INLINEASM_BR` runs the same way, and the outside world then chooses whether it goes to one of its labels. It has no
//! row, so the flow graph takes it to leave for any block that it names.

use passproof_mir::{Name, Operand, SymbolKind};
use passproof_smt::{Symbol, Term};

use crate::{Machine, Op, Program, Unmodelled};

const FIRST_GROUP: usize = 2;
const SIDE_EFFECTS: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    EarlyOutput,
    Clobber,
    Other,
}

pub(crate) struct AssemblyOperand {
    pub position: usize,
    pub role: Role,
    /// The position of the output that shares its register.
    pub tied_to: Option<usize>,
    /// Its constraint names one register, as `{x8}` does, so the text may use that without `$0`.
    pub is_fixed: bool,
}

/// Nothing unless `op` is inline assembly.
pub(crate) fn operands(op: &Op) -> impl Iterator<Item = AssemblyOperand> {
    let (mut found, mut groups) = (Vec::new(), Vec::new());
    let mut start = FIRST_GROUP;
    while op.is_assembly()
        && let Some(word) = op.immediate(start)
    {
        let word = word as u32;
        let (kind, count, data) = (word & 7, (word >> 3 & 0x1fff) as usize, (word >> 16 & 0x7fff) as usize);
        let partner = if word >> 31 == 1 { groups.get(data).copied() } else { None };
        let role = match kind {
            3 => Role::EarlyOutput,
            4 => Role::Clobber,
            _ => Role::Other,
        };
        let is_fixed = (1..=4).contains(&kind) && word >> 16 == 0;
        groups.push(start);
        found.extend((1..=count).map(|index| {
            let tied_to = partner.map(|group| group + index);
            AssemblyOperand { position: start + index, role, tied_to, is_fixed }
        }));
        start += count + 1;
    }
    found.into_iter()
}

/// The physical registers that the text may name itself.
pub(crate) fn fixed_registers(op: &Op) -> impl Iterator<Item = Name> {
    operands(op).filter(|operand| operand.is_fixed).filter_map(|operand| op.register(operand.position)?.as_physical())
}

/// Whether `op` is inline assembly that C calls `volatile`.
pub(crate) fn has_side_effects(op: &Op) -> bool {
    op.is_assembly() && op.immediate(1).is_none_or(|extra| extra & SIDE_EFFECTS != 0)
}

/// Whether this occurrence of an `asm goto` leaves for the label at `position`, unless it has left for an earlier one.
pub(crate) fn goes_to(op: &Op, position: usize, occurrence: Option<u64>) -> Option<Term> {
    if !op.is_assembly() {
        return None;
    }
    let name = format!("asm goto leaves by operand {position}");
    Some(Term::variable(Symbol::new(name.as_str(), occurrence?), 1))
}

/// The position of the `blockaddress` by which an `asm goto` names `block`, as it does before LLVM 16.
pub(crate) fn label_operand(program: &Program, op: &Op, block: usize) -> Option<usize> {
    let label = SymbolKind::Label(program.block_label(program.blocks[block].source.number)?);
    op.instruction.operands.iter().position(|operand| matches!(operand, Operand::Symbol(it) if it.kind == label))
}

pub(crate) fn execute(m: &mut Machine) {
    const LOADS_STORES_OR_CONVERGENT: i64 = 8 | 16 | 32;
    let knowledge = match m.op().immediate(1).map(|extra| extra & (SIDE_EFFECTS | LOADS_STORES_OR_CONVERGENT)) {
        Some(0) if m.op().opcode() != "INLINEASM_BR" => Unmodelled::AcrossLanes,
        Some(0 | SIDE_EFFECTS) => Unmodelled::Ordered,
        _ => Unmodelled::Anything,
    };
    let flags = m.target().architecture.flags_open_to_assembly().filter(|_| has_side_effects(m.op()));
    m.uninterpreted_changing(knowledge, &[], flags.as_slice());
}
