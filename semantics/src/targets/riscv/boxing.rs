//! A narrow float is valid only with all ones above it. The rows take that for granted, so a wider write is looked for.

use passproof_mir::RegisterFlag;
use rustc_hash::FxHashSet;

use crate::{Op, Place, Program, Site, Trait};

/// How many operands may be read from a register that a wider instruction has written.
pub(super) fn unboxed_reads(program: &Program) -> usize {
    let mut count = 0;
    for (site, op) in program.ops.iter().enumerate().filter(|(_, op)| !op.is(Trait::Meta)) {
        for (used, storage) in op.uses().filter(|(used, _)| !used.is(RegisterFlag::Undef)) {
            let &[place] = storage.places() else { continue };
            let is_narrow_float = match (used.register.as_physical(), used.register.as_virtual()) {
                (Some(name), _) => name.starts_with('f') && !place.is_whole(),
                (_, id) => {
                    let class = id.and_then(|id| program.function.classes.get(&id));
                    !place.is_whole() && class.is_some_and(|class| class.starts_with("fpr"))
                }
            };
            count += usize::from(is_narrow_float && has_wider_writer(program, place, site));
        }
    }
    count
}

fn has_wider_writer(program: &Program, place: Place, reader: Site) -> bool {
    let written = |op: &Op| {
        let mut defs = op.defs().filter(|(_, storage)| storage.overlaps(&place.into()));
        let (def, storage) = defs.next()?;
        Some(!def.is(RegisterFlag::Implicit) && !op.is(Trait::Meta) && storage.bits() > place.bits())
    };
    let own = program.block_of(reader);
    let (mut pending, mut seen) = (vec![(own, reader)], FxHashSet::default());
    while let Some((block, end)) = pending.pop() {
        match program.ops[program.blocks[block].sites.start..end].iter().rev().find_map(written) {
            Some(true) => return true,
            Some(false) => {}
            None => {
                let above = program.graph.predecessors[block].iter().filter(|&&above| seen.insert(above));
                pending.extend(above.map(|&above| (above, program.blocks[above].sites.end)));
            }
        }
    }
    false
}
