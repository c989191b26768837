//! A narrow float is valid only with all ones above it. The rows take that for granted, so a wider write is looked for.

use passproof_mir::RegisterFlag;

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
    let is_wider = |op: &Op| {
        let (def, storage) = op.defs().find(|(_, storage)| storage.overlaps(&place.into()))?;
        Some(!def.is(RegisterFlag::Implicit) && !op.is(Trait::Meta) && storage.bits() > place.bits())
    };
    let writers = program.latest_ahead_of(reader, |op| is_wider(op).is_some());
    writers.into_iter().any(|site| is_wider(&program.ops[site]) == Some(true))
}
