//! The modelled lane, and the masks that have a bit for every lane.
//!
//! What other lanes contribute is an opaque function of this lane's terms. Two such results are equal only if the
//! terms are the same, and then they are the same in every lane.

use std::sync::LazyLock;

use passproof_mir::{Function, Instruction, Register, RegisterFlag, RegisterOperand};
use passproof_smt::{FunctionKind, Symbol, Term, Valuation};

use super::registers::named;
use super::unmodelled::may_write_exec;
use crate::{Key, Machine, Op, Program, Registers, Storage, Target};

static EXEC: LazyLock<[Storage; 2]> = LazyLock::new(|| ["exec_lo", "exec"].map(named));
static VCC: LazyLock<[Storage; 2]> = LazyLock::new(|| ["vcc_lo", "vcc"].map(named));
static LANE: LazyLock<Symbol> = LazyLock::new(|| Symbol::new("lane", 0));

/// The size of a wave: 32 or 64.
pub fn lanes(target: &Target) -> u32 {
    if target.generation() < 10 || target.has("wavefrontsize64") { 64 } else { 32 }
}

/// `exec_lo` for 32 bits, and `exec` for 64.
pub(super) fn exec_register(bits: u32) -> &'static Storage {
    &EXEC[usize::from(bits == 64)]
}

pub(super) fn overlaps_exec(storage: &Storage) -> bool {
    storage.overlaps(exec_register(64))
}

pub(super) fn writes_exec(op: &Op, program: &Program) -> bool {
    let implied = op.row.iter().flat_map(|row| &row.implicit).filter(|operand| operand.is_def());
    let mut implied = implied.filter_map(|operand| program.storage(operand.register));
    op.defs().any(|(_, storage)| overlaps_exec(storage))
        || implied.any(|storage| overlaps_exec(&storage))
        || may_write_exec(op, program.target)
}

pub(super) fn vcc_register(m: &Machine) -> &'static Storage {
    &VCC[usize::from(lanes(m.target()) == 64)]
}

/// In waves of 32, llc demands an implicit `$vcc` of its input, and then turns it into `$vcc_lo`.
pub(super) fn with_narrow_vcc(target: &Target, function: &Function) -> Option<Function> {
    let [narrow, wide]: [Register; 2] = ["vcc_lo", "vcc"].map(|name| Register::Physical(name.into()));
    let is_wide = |operand: &RegisterOperand| operand.register == wide && operand.is(RegisterFlag::Implicit);
    if lanes(target) == 64 || !function.instructions().flat_map(Instruction::registers).any(is_wide) {
        return None;
    }
    let mut loaded = function.clone();
    let instructions = loaded.blocks.iter_mut().flat_map(|block| &mut block.instructions);
    for operand in instructions.flat_map(Instruction::registers_mut).filter(|operand| is_wide(operand)) {
        operand.register = narrow;
    }
    Some(loaded)
}

/// The index of the modelled lane, `bits` wide.
pub(super) fn lane(m: &Machine, bits: u32) -> Term {
    Term::variable(*LANE, lanes(m.target()).ilog2()).zext(bits)
}

pub(super) fn exec(m: &mut Machine) -> Term {
    let register = exec_register(lanes(m.target()));
    m.regardless(|m| m.read(register))
}

pub(super) fn exec_on_entry(target: &Target) -> Term {
    let places = exec_register(lanes(target)).places().iter();
    Term::from_parts(&places.map(|&place| Registers::default().get(place)).collect::<Vec<Term>>())
}

pub(super) fn activate_lane(target: &Target, registers: &mut Registers) {
    let (count, mask) = (lanes(target), exec_on_entry(target));
    let mask = mask.with_bit(Term::variable(*LANE, count.ilog2()).zext(count), 1);
    registers.set_whole(exec_register(count), mask);
}

pub(super) fn set_exec(m: &mut Machine, mask: Term) {
    m.regardless(|m| m.write(exec_register(mask.width()), mask));
}

pub(super) fn get_mask(m: &mut Machine, key: impl Key) -> Term {
    m.regardless(|m| m.get_as(key, lanes(m.target())))
}

pub(super) fn own_bit(m: &Machine, mask: Term) -> Term {
    mask.bit_of(lane(m, mask.width()))
}

pub(super) fn is_lane_active(m: &mut Machine) -> Term {
    let exec = exec(m);
    own_bit(m, exec)
}

/// Makes the rest of the instruction happen only if the lane is active.
pub(super) fn in_active_lanes(m: &mut Machine) {
    let is_active = is_lane_active(m);
    m.only_in_lane(is_active);
}

/// Whether its scalar result is a [`ballot`]: a comparison or a carry.
pub(super) fn makes_lane_mask(opcode: &str) -> bool {
    ["V_CMP_", "V_ADD_CO_", "V_SUB_CO_", "V_SUBREV_CO_", "V_ADDC_", "V_SUBB_", "V_SUBBREV_"]
        .iter()
        .any(|it| opcode.starts_with(it))
}

/// The mask of the active lanes in which `condition` holds.
pub(super) fn ballot(m: &mut Machine, condition: Term) -> Term {
    let exec = exec(m);
    let is_active = own_bit(m, exec);
    let condition = condition.without_poison().poisoned_if(is_active.without_poison() & condition.poison());
    if condition.as_constant().is_some() {
        return condition.select(exec, Term::zero(exec.width()));
    }
    let others = across_lanes("other lanes", &[exec, condition], exec.width());
    (others & exec).with_bit(lane(m, exec.width()), is_active & condition)
}

pub(super) fn across_lanes(name: &str, inputs: &[Term], bits: u32) -> Term {
    Term::apply(FunctionKind::Opaque, Symbol::new(name, bits.into()), inputs, bits)
}

/// Mostly makes the lane the only active one, so that nothing depends on the others.
pub(super) fn shape_state(target: &Target, state: &mut Valuation, random: &mut dyn FnMut() -> u64) {
    let lane = if random() & 1 == 0 { 0 } else { random() % u64::from(lanes(target)) };
    let exec = match random() % 8 {
        0 => random(),
        1 => u64::MAX,
        _ => 1 << lane,
    };
    set_state(state, lane, exec);
}

pub(super) fn set_state(state: &mut Valuation, lane: u64, exec: u64) {
    state.variables.insert(*LANE, lane.into());
    state.variables.insert(Symbol::new("exec_lo", 0), (exec as u32).into());
    state.variables.insert(Symbol::new("exec_hi", 0), (exec >> 32).into());
}
