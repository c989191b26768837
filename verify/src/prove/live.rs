//! Which registers may still be read. It only decides where registers are split, and which are worth a question.

use passproof_mir::{Operand, Register, RegisterFlag, VirtualRegister};
use passproof_semantics::{PlaceSet, Program, Trait};
use rustc_hash::FxHashSet;

use crate::blocks::{BlockIndex, FlowGraph};
use crate::sides::{Programs, Sides};

/// The physical registers that both blocks list as live-in.
pub(super) fn live_physicals(programs: Programs, blocks: Sides<BlockIndex>) -> PlaceSet {
    let mut live = live_ins(programs.before, blocks.before);
    live.keep_physical(&live_ins(programs.after, blocks.after));
    live
}

fn live_ins(program: &Program, block: BlockIndex) -> PlaceSet {
    let names = program[block].source.live_ins.iter();
    let registers: Vec<_> = names.filter_map(|(name, _)| program.storage(Register::Physical(*name))).collect();
    registers.iter().collect()
}

/// Pairs of a block and a virtual register outside SSA form that is live into it, or that one of its PHIs defines.
pub(super) struct LiveVirtuals(FxHashSet<(BlockIndex, VirtualRegister)>);

impl LiveVirtuals {
    pub fn of(program: &Program) -> Self {
        let mut written = FxHashSet::default();
        let (mut pending, mut on_edges, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for block in program.layout() {
            for site in program[block].sites.clone().filter(|&site| !program.ops[site].is(Trait::Meta)) {
                let (instruction, is_phi) = (program.ops[site].instruction, program[block].phis.contains(&site));
                for (index, operand) in instruction.operands.iter().enumerate() {
                    let used =
                        operand.register().filter(|used| !used.is_def()).and_then(|used| used.register.as_virtual());
                    let Some(id) = used.filter(|&id| !program.is_single_assignment(id)) else { continue };
                    match instruction.operands.get(index + 1) {
                        Some(&Operand::Block(from)) if is_phi => {
                            on_edges.extend(program.position(from).map(BlockIndex::new).zip(Some(id)))
                        }
                        _ if written.contains(&(block, id)) => {}
                        _ => pending.push((block, id)),
                    }
                }
                let whole = instruction.defs().filter(|def| def.subregister.is_none() || def.is(RegisterFlag::Undef));
                for id in whole.filter_map(|def| def.register.as_virtual()) {
                    written.insert((block, id));
                    if is_phi {
                        results.push((block, id));
                    }
                }
            }
        }
        pending.extend(on_edges.into_iter().filter(|at| !written.contains(at)));
        let mut live = FxHashSet::default();
        while let Some((block, id)) = pending.pop() {
            if live.insert((block, id)) {
                let earlier = program.predecessors(block).map(|from| (from, id));
                pending.extend(earlier.filter(|at| !written.contains(at)));
            }
        }
        live.extend(results);
        Self(live)
    }

    pub fn at_start_of(&self, block: BlockIndex, register: VirtualRegister) -> bool {
        self.0.contains(&(block, register))
    }
}
