//! Which virtual registers outside SSA form may still be read. It only spares questions about the others.

use passproof_mir::{Operand, RegisterFlag, VirtualRegister};
use passproof_semantics::{Program, Trait};
use rustc_hash::FxHashSet;

/// Pairs of a block and a register that is live into it, or that one of its PHIs defines.
pub(super) struct LiveVirtuals(FxHashSet<(usize, VirtualRegister)>);

impl LiveVirtuals {
    pub fn of(program: &Program) -> Self {
        let mut written: FxHashSet<(usize, VirtualRegister)> = FxHashSet::default();
        let (mut pending, mut on_edges, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for (position, block) in program.blocks.iter().enumerate() {
            for site in block.sites.clone().filter(|&site| !program.ops[site].is(Trait::Meta)) {
                let (instruction, is_phi) = (program.ops[site].instruction, block.phis.contains(&site));
                for (index, operand) in instruction.operands.iter().enumerate() {
                    let used =
                        operand.register().filter(|used| !used.is_def()).and_then(|used| used.register.as_virtual());
                    let Some(id) = used.filter(|&id| !program.is_single_assignment(id)) else { continue };
                    match instruction.operands.get(index + 1) {
                        Some(&Operand::Block(from)) if is_phi => on_edges.extend(program.position(from).zip(Some(id))),
                        _ if written.contains(&(position, id)) => {}
                        _ => pending.push((position, id)),
                    }
                }
                let whole = instruction.defs().filter(|def| def.subregister.is_none() || def.is(RegisterFlag::Undef));
                for id in whole.filter_map(|def| def.register.as_virtual()) {
                    written.insert((position, id));
                    results.extend(is_phi.then_some((position, id)));
                }
            }
        }
        pending.extend(on_edges.into_iter().filter(|at| !written.contains(at)));
        let mut live: FxHashSet<(usize, VirtualRegister)> = FxHashSet::default();
        while let Some((block, id)) = pending.pop() {
            if live.insert((block, id)) {
                let earlier = program.graph.predecessors[block].iter().map(|&from| (from, id));
                pending.extend(earlier.filter(|at| !written.contains(at)));
            }
        }
        live.extend(results);
        Self(live)
    }

    pub fn at_start_of(&self, block: usize, register: VirtualRegister) -> bool {
        self.0.contains(&(block, register))
    }
}
