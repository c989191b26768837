//! What GlobalISel needs of AMDGPU, and the generic opcodes that are its own.

use passproof_mir::{Function, Instruction, Register, RegisterOperand};
use passproof_smt::{Float, Integer, Term};

use super::registers::Bank;
use super::wave::{ballot, get_mask, lanes, own_bit};
use super::{Amdgpu, memory};
use crate::generic::arithmetic::{smax, smin, umax, umin};
use crate::generic::lanewise::{lanewise, with_results};
use crate::generic::memory::compare_and_swap;
use crate::generic::row;
use crate::{GenericTarget, Machine, Op, Program, Row, Trait, TransferPart};

impl GenericTarget for Amdgpu {
    fn pointer_bits_in(&self, address_space: u32) -> u32 {
        match address_space {
            2 | 3 | 5 | 6 => 32,
            7 => 160,
            8 => 128,
            9 => 192,
            _ => 64,
        }
    }

    fn has_mask_booleans(&self) -> bool {
        false
    }

    fn access_bytes(&self) -> u32 {
        4
    }

    fn load(&self, m: &mut Machine, part: TransferPart) -> Term {
        memory::generic::load(m, part)
    }

    fn store(&self, m: &mut Machine, part: TransferPart, value: Term) {
        memory::generic::store(m, part, value);
    }

    fn copy_condition(&self, m: &mut Machine) -> bool {
        let op = m.op();
        let is_scc = |position: usize| op.register(position) == Some(Register::physical("scc"));
        let is_bit = |position: usize| op.storage(position).is_some_and(|storage| storage.bits() == 1);
        if is_scc(1) && !is_bit(0) && !is_lane_mask(m, 0) {
            let value = m.get(1).zext(op.storage(0).map_or(1, |result| result.bits().min(128)));
            m.set(0, value);
        } else if is_scc(0) && !is_bit(1) && op.type_of(1).is_none_or(|own| own.bits() > 1) {
            let value = m.get(1).is_nonzero();
            m.set(0, value);
        } else if is_bit(0) && (is_lane_mask(m, 1) || is_mask_beside(m, 1, 0)) {
            let mask = get_mask(m, 1);
            m.set(0, own_bit(m, mask));
        } else if is_bit(1) && (is_lane_mask(m, 0) || is_mask_beside(m, 0, 1)) {
            let bit = m.get(1);
            let mask = ballot(m, bit);
            m.set(0, mask);
        } else if is_bit(1) && has_bank(m, 1, "vcc") && !is_bit(0) {
            m.unsupported("a lane mask in a register that does not fit the wave");
        } else {
            return false;
        }
        true
    }

    fn assumes_uniformity(&self, op: &Op, program: &Program) -> bool {
        let is_per_lane = |operand: &RegisterOperand| {
            let bank = operand.register.as_virtual().and_then(|id| program.function.classes.get(&id));
            let is_condition = operand.register.as_virtual().and_then(|id| program.function.types.get(&id));
            match bank.map(|bank| bank.as_str()) {
                Some("_") => None,
                Some("vcc" | "vreg_1") => Some(true),
                Some(class) if class != "sgpr" && is_condition.is_some_and(|it| *it == "s1") => Some(true),
                _ => Bank::of_register(operand.register, program).map(Bank::is_per_lane),
            }
        };
        let is_target_free = (op.instruction.is_generic() && !op.opcode().starts_with("G_INTRINSIC"))
            || matches!(op.opcode(), "COPY" | "PHI" | "REG_SEQUENCE" | "INSERT_SUBREG");
        // A copy of a condition to a scalar register gives each lane its bit.
        let gives_mask = op.opcode() == "COPY"
            && op.type_of(0).is_none()
            && op.type_of(1).is_some_and(|it| it.bits() == 1)
            && op.register(0) != Some(Register::physical("scc"));
        is_target_free
            && !gives_mask
            && op.instruction.defs().any(|def| is_per_lane(def) == Some(false))
            && op.instruction.uses().any(|used| is_per_lane(used) == Some(true))
    }

    fn misuses_condition(&self, instruction: &Instruction, function: &Function) -> bool {
        let register = |position: usize| Some(instruction.operands.get(position)?.register()?.register);
        let id = |position: usize| register(position)?.as_virtual();
        let bank = |position: usize| Some(function.classes.get(&id(position)?)?.as_str());
        match (instruction.opcode.as_str(), bank(0), bank(1)) {
            ("COPY", Some("sgpr" | "vgpr"), Some("vcc")) | ("G_TRUNC", Some("vcc"), _) => true,
            ("COPY", Some("vcc"), _) => register(1) == Some(Register::physical("scc")),
            ("G_SELECT", _, Some("sgpr")) => id(1).and_then(|id| function.types.get(&id)).is_some_and(|it| *it == "s1"),
            _ => false,
        }
    }

    fn read_lane_mask(&self, m: &mut Machine, position: usize) -> Option<Term> {
        let mask = is_lane_mask(m, position).then(|| get_mask(m, position))?;
        Some(own_bit(m, mask))
    }

    fn write_lane_mask(&self, m: &mut Machine, position: usize, bit: Term) -> bool {
        let is_mask = is_lane_mask(m, position);
        if is_mask {
            let mask = ballot(m, bit);
            m.set(position, mask);
        }
        is_mask
    }
}

/// Whether it is a scalar register with a bit for each lane.
fn could_be_mask(m: &Machine, position: usize) -> bool {
    let op = m.op();
    let bank = op.register(position).and_then(|register| Bank::of_register(register, m.program()));
    bank == Some(Bank::Scalar) && op.storage(position).is_some_and(|storage| storage.bits() == lanes(m.target()))
}

fn is_lane_mask(m: &Machine, position: usize) -> bool {
    m.op().type_of(position).is_some_and(|own| own.bits() == 1) && could_be_mask(m, position)
}

/// Whether a copy takes a register with no type for a mask, because the `other` one is a condition of each lane.
fn is_mask_beside(m: &Machine, position: usize, other: usize) -> bool {
    let is_condition = has_bank(m, other, "vcc") || has_bank(m, other, "_");
    m.op().type_of(position).is_none() && is_condition && could_be_mask(m, position)
}

fn has_bank(m: &Machine, position: usize, bank: &str) -> bool {
    let id = m.op().register(position).and_then(Register::as_virtual);
    id.and_then(|id| m.program().function.classes.get(&id)).is_some_and(|own| *own == bank)
}

pub(super) fn rows() -> Vec<Row> {
    let first_bit = |opcode: &str, count: fn(Integer) -> Integer| {
        lanewise(opcode, "R=T", move |lane, [a]| {
            Integer::select(a.is_zero(), a.like(-1), count(a)).resize_signed(lane.width())
        })
    };
    let mut rows = vec![
        first_bit("G_AMDGPU_FFBH_U32", Integer::leading_zeros),
        first_bit("G_AMDGPU_FFBL_B32", |a| a.reverse_bits().leading_zeros()),
        lanewise("G_AMDGPU_SMED3", "T=TTT", |_, [a, b, c]| smax(smin(a, b), smin(smax(a, b), c))),
        lanewise("G_AMDGPU_UMED3", "T=TTT", |_, [a, b, c]| umax(umin(a, b), umin(umax(a, b), c))),
        multiply_add("G_AMDGPU_MAD_U64_U32", Integer::resize),
        multiply_add("G_AMDGPU_MAD_I64_I32", Integer::resize_signed),
        row("G_AMDGPU_ATOMIC_CMPXCHG", "T=PV", |m| match m.lanes(2)[..] {
            [new, expected] => _ = compare_and_swap(m, 1, expected, new),
            _ => m.unsupported("data that is no pair"),
        })
        .with(Trait::Loads)
        .with(Trait::Stores),
    ];
    rows.extend((0..4).map(|byte| {
        lanewise(&format!("G_AMDGPU_CVT_F32_UBYTE{byte}"), "R=T", move |_, [a]| {
            Float::from_integer(a.resize(32).extract(8 * byte, 8).low(), false, 32).0.into()
        })
    }));
    rows
}

/// The second result is the bit above the sum.
fn multiply_add(opcode: &str, extend: fn(Integer, u32) -> Integer) -> Row {
    with_results(opcode, "TB=NNT", move |lane, [a, b, c]| {
        let product = extend(a, c.width()) * extend(b, c.width());
        let above = (extend(product, c.width() + 1) + extend(c, c.width() + 1)).sign();
        [product + c, lane.boolean(above, 1)]
    })
}
