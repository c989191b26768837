//! Branches, changes of `exec`, and the end of a function.

use passproof_mir::{Operand, Register};
use passproof_semantics::targets::amdgpu::{Bank, lanes};

use super::alu;
use super::values::{Values, flipped, mask_register, mask_size, physical, push, row};
use crate::Builder;

/// `S_<operation>_B32` or `_B64`, as wide as the wave.
pub(super) fn mask_opcode(b: &Builder, operation: &str) -> String {
    format!("S_{operation}_B{}", lanes(b.target))
}

/// A branch that the whole wave takes or not.
pub(super) fn branch_if(b: &mut Builder, values: &Values, block: u32) {
    let comparison = b.pick(&["S_CMP_EQ_U32", "S_CMP_LG_U32", "S_CMP_LT_I32"]);
    alu::instance(b, values, comparison, &[]);
    let branch = b.pick(&["S_CBRANCH_SCC0", "S_CBRANCH_SCC1"]);
    push(b, branch, [Operand::Block(block)]);
}

pub(super) fn jump(b: &mut Builder, block: u32) {
    push(b, "S_BRANCH", [Operand::Block(block)]);
}

/// A stretch of one block in which some lanes are off.
pub(super) struct Narrowing {
    saved: Operand,
    /// How many registers were available when it began.
    start: usize,
}

impl Narrowing {
    pub fn begin(b: &mut Builder, values: &Values) -> Self {
        let (exec, size) = (mask_register(b, "exec"), mask_size(b));
        let compared = b.chance(25).then(|| alu::instance(b, values, "V_CMP_LT_U32_e64", &[])).flatten();
        let mask = compared.unwrap_or_else(|| values.source(b, Bank::Scalar, size));
        let saved = if b.chance(30) {
            values.compute(b, &mask_opcode(b, "AND_SAVEEXEC"), (Bank::Scalar, size), &[mask])
        } else {
            let saved = values.copy(b, Bank::Scalar, size, exec);
            let operation = b.pick(&["AND", "ANDN2"]);
            if size == 2 && b.chance(10) {
                let (half, mask) = (physical(b.pick(&["exec_lo", "exec_hi"])), values.source(b, Bank::Scalar, 1));
                push(b, &format!("S_{operation}_B32"), [flipped(half), half, mask]);
            } else {
                push(b, &mask_opcode(b, operation), [flipped(exec), exec, mask]);
            }
            saved
        };
        Self { saved, start: b.available.len() }
    }

    pub fn end(self, b: &mut Builder, values: &mut Values) {
        let exec = mask_register(b, "exec");
        match b.chance(50) {
            true => push(b, &mask_opcode(b, "MOV"), [flipped(exec), self.saved]),
            false => push(b, &mask_opcode(b, "OR"), [flipped(exec), exec, self.saved]),
        }
        let is_per_lane =
            |register: &&Register| b.class_of(**register).is_some_and(|class| Bank::of(&class).is_per_lane());
        values.stale.extend(b.available[self.start..].iter().filter(is_per_lane));
    }
}

/// Ends the program, with these registers as its results.
pub(super) fn finish(b: &mut Builder, results: &[Register]) {
    let Some(mut end) = row(b, "S_ENDPGM").map(|row| row.instruction([0.into()])) else { return };
    end.operands.extend(results.iter().map(|register| Operand::from(register.used().implicit())));
    b.push(end);
}

/// The available results that nothing reads.
pub(super) fn unread(b: &Builder) -> Vec<Register> {
    let read: Vec<Register> =
        b.function.instructions().flat_map(|each| each.uses()).map(|used| used.register).collect();
    let copies = b.function.blocks[0].instructions.iter().filter(|each| each.opcode == "COPY");
    let copies_in = copies.filter(|copy| copy.uses().any(|used| matches!(used.register, Register::Physical(_))));
    let inputs: Vec<Register> = copies_in.flat_map(|copy| copy.defs()).map(|def| def.register).collect();
    b.available.iter().copied().filter(|register| !read.contains(register) && !inputs.contains(register)).collect()
}

/// Marks the last use of each virtual register in a function of one block.
pub(super) fn mark_kills(b: &mut Builder) {
    let [block] = &mut b.function.blocks[..] else { return };
    let mut seen: Vec<Register> = Vec::new();
    for operand in block.instructions.iter_mut().flat_map(|instruction| &mut instruction.operands).rev() {
        if let Operand::Register(used @ passproof_mir::RegisterOperand { register: Register::Virtual(_), .. }) = operand
            && !used.is_def()
            && !seen.contains(&used.register)
        {
            seen.push(used.register);
            used.flags.set(passproof_mir::RegisterFlag::Killed, true);
        }
    }
}
