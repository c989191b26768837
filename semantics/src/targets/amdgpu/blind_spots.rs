//! Changes to divergent control flow on which the model and LLVM's lowering disagree.

use passproof_mir::{Instruction, Property, Register};
use rustc_hash::FxHashMap;

use super::registers::Bank;
use crate::{Op, Program};

/// The vector instructions that stand ahead of each `SI_ELSE` and `SI_END_CF` in its block, by the mask that it reads.
type Ahead<'p> = FxHashMap<Option<Register>, Vec<&'p Instruction>>;

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    let [old, new]: [Ahead; 2] = [before, after].map(ahead_of_joins);
    let is_ssa = |program: &Program| program.function.implies(Property::Ssa);
    // A PHI takes the input of the edge that the wave took, and the copies that replace it heed each lane's own way.
    if !old.is_empty() && is_ssa(before) && !is_ssa(after) {
        return Some("leaving SSA form in divergent control flow");
    }
    // LLVM enables the lanes of a join at the start of its block, and the model does so where the join stands.
    let has_grown: bool = new.iter().any(|(mask, code)| code.len() > old.get(mask).map_or(0, Vec::len));
    let has_lowered: bool = new.is_empty() && old.values().any(|code| !code.is_empty());
    let has_left = |(mask, code): (&Option<Register>, &Vec<&Instruction>)| {
        let mut gone = code.iter().filter(|each| new.get(mask).is_none_or(|kept| !kept.contains(each)));
        gone.any(|&each| count(after, each) >= count(before, each))
    };
    (has_grown || has_lowered || old.iter().any(has_left)).then_some("vector code ahead of SI_ELSE or SI_END_CF")
}

fn count(program: &Program, instruction: &Instruction) -> usize {
    program.ops.iter().filter(|op| op.instruction == instruction).count()
}

fn ahead_of_joins<'p>(program: &'p Program) -> Ahead<'p> {
    let is_vector = |op: &&Op| {
        let mut banks = op.registers().filter_map(|(operand, _)| Bank::of_register(operand.register, program));
        !matches!(op.opcode(), "PHI" | "IMPLICIT_DEF") && banks.any(Bank::is_per_lane)
    };
    let mut ahead: Ahead = Ahead::default();
    for block in &program.blocks {
        let ops: &[Op] = &program.ops[block.sites.clone()];
        if let Some(join) = ops.iter().position(|op| matches!(op.opcode(), "SI_ELSE" | "SI_END_CF")) {
            let code = ops[..join].iter().filter(is_vector).map(|op| op.instruction);
            ahead.entry(ops[join].register("mask")).or_default().extend(code);
        }
    }
    ahead
}
