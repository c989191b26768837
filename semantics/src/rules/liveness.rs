//! `killed`, `dead` and the live-in lists are true: nothing reads a value that they give up.

use passproof_mir::{Register, RegisterFlag};

use crate::{Op, PlaceSet, Program, ProgramBlock, Site, Storage, Trait, Violation};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    if !program.function.tracks_liveness {
        return;
    }
    for block in &program.blocks {
        check_flags(program, block, found);
    }
    if program.blocks.len() > 1 {
        check_live_ins(program, found);
    }
}

fn is_always_live(program: &Program, storage: &Storage) -> bool {
    program.abi.is_untracked(storage) || program.abi.scratch.iter().any(|scratch| scratch.overlaps(storage))
}

fn live_ins<'p>(program: &'p Program, block: &'p ProgramBlock) -> impl Iterator<Item = (Register, Storage)> + 'p {
    let names = block.source.live_ins.iter().map(|(name, _)| Register::Physical(*name));
    names.filter_map(|register| Some((register, program.storage(register)?)))
}

fn check_flags(program: &Program, block: &ProgramBlock, found: &mut Vec<Violation>) {
    let mut dead: PlaceSet = PlaceSet::default();
    let mut stale = |site: Site, register: Register, how: &str| {
        let detail: String = format!("{register} is {how} after it was marked killed or dead");
        found.push(Violation::new("liveness", site, detail).tolerated());
    };
    // A branch in the middle of a block leads to a successor with what was live there.
    let mut ways_out: usize = 0;
    for bundle in &block.bundles {
        let ops: &[Op] = &program.ops[bundle.sites()];
        // Passes that form packets leave the flags of their members as they were.
        if let [op] = ops {
            for (operand, storage) in op.uses().filter(|(operand, _)| !operand.is(RegisterFlag::Undef)) {
                if dead.covers(storage) && !is_always_live(program, storage) {
                    stale(bundle.sites().start, operand.register, "read");
                }
            }
            let ends = op
                .registers()
                .filter(|(operand, _)| operand.is(RegisterFlag::Killed) || operand.is(RegisterFlag::Dead));
            ends.for_each(|(_, storage)| dead.insert(storage));
        }
        for op in ops {
            let steers: bool =
                op.row.is_none() || [Trait::Branch, Trait::Call, Trait::Return].iter().any(|&it| op.is(it));
            ways_out += usize::from(steers);
            if op.mask().is_some() {
                dead.keep_physical(&program.preserved_by(op).unwrap_or_default().iter().collect());
            }
            let live = op.defs().filter(|(operand, _)| ops.len() > 1 || !operand.is(RegisterFlag::Dead));
            live.for_each(|(_, storage)| dead.remove(storage));
        }
    }
    let successors = block.successors.iter().map(|&next| &program.blocks[next]);
    let is_plain = |next: &&ProgramBlock| !next.source.is_landing_pad && !std::ptr::eq(next.source, block.source);
    for (register, storage) in successors.filter(is_plain).flat_map(|next| live_ins(program, next)) {
        if ways_out <= 2
            && dead.covers(&storage)
            && !is_always_live(program, &storage)
            && is_needed(program, block, &storage)
        {
            stale(block.sites.end - 1, register, "live into a successor");
        }
    }
}

/// Whether a successor reads the register before it writes it. Passes leave live-in lists longer than they need be.
fn is_needed(program: &Program, block: &ProgramBlock, storage: &Storage) -> bool {
    block.successors.iter().any(|&next| {
        let ops = program.ops[program.blocks[next].sites.clone()].iter();
        let first = ops
            .filter(|op| !op.is(Trait::Meta))
            .find(|op| op.mask().is_some() || op.registers().any(|(_, it)| it.overlaps(storage)));
        first.is_some_and(|op| explicit_reads(op).any(|(_, read)| read.overlaps(storage)))
    })
}

fn explicit_reads<'o>(op: &'o Op) -> impl Iterator<Item = (Register, &'o Storage)> {
    let reads =
        op.uses().filter(|(used, _)| ![RegisterFlag::Implicit, RegisterFlag::Undef].iter().any(|&flag| used.is(flag)));
    reads.filter(|(used, _)| used.register.as_virtual().is_none()).map(|(used, storage)| (used.register, storage))
}

/// A register that one block writes and another reads is in the live-in list of the second.
fn check_live_ins(program: &Program, found: &mut Vec<Violation>) {
    let written: PlaceSet = program.ops.iter().flat_map(Op::defs).map(|(_, storage)| storage).collect();
    let mut available: PlaceSet = PlaceSet::default();
    for (previous, block) in program.blocks.iter().zip(&program.blocks[1..]) {
        if !std::ptr::eq(previous.source, block.source) {
            available = PlaceSet::default();
            live_ins(program, block).for_each(|(_, storage)| available.insert(&storage));
        } else if std::ptr::eq(block.source, program.blocks[0].source) {
            continue;
        }
        for site in block.sites.clone().filter(|&site| !program.ops[site].is(Trait::Meta)) {
            let op: &Op = &program.ops[site];
            for (register, storage) in explicit_reads(op) {
                if !available.overlaps(storage) && written.overlaps(storage) && !is_always_live(program, storage) {
                    found.push(
                        Violation::new("live-ins", site, format!("{register} is not live into the block")).tolerated(),
                    );
                }
            }
            op.defs().for_each(|(_, storage)| available.insert(storage));
        }
    }
}
