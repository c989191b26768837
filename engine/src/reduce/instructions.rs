//! Edits that remove instructions.

use std::collections::HashSet;
use std::ops::Range;

use passproof_mir::{Flag, Function, Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::{Program, Site, Trait};

use super::Edit;

/// Parts smaller than this are left to the edits of single instructions.
const SMALLEST_PART: usize = 4;
/// How many earlier registers are tried in place of a result.
const STAND_INS: usize = 3;

/// Halves, then quarters, and so on.
pub(super) fn large_parts(program: &Program) -> impl Iterator<Item = Range<Site>> + use<> {
    let length = program.ops.len();
    let sizes =
        std::iter::successors(Some(length / 2), |size| Some(size / 2)).take_while(|&size| size >= SMALLEST_PART);
    sizes.flat_map(move |size| (0..length).step_by(size).rev().map(move |start| start..length.min(start + size)))
}

pub(super) fn remove_large_part(program: &Program, n: usize) -> Edit {
    let Some(part) = large_parts(program).nth(n) else { return Edit::Exhausted };
    without_unneeded(program, part).map_or(Edit::DoesNotApply, Edit::from)
}

pub(super) fn remove_one(program: &Program, n: usize) -> Edit {
    Edit::at(0..program.ops.len(), n, |site| without(program, &[site]))
}

/// For instructions that come in brackets or in pairs.
pub(super) fn remove_neighbours(program: &Program, n: usize) -> Edit {
    let last = program.ops.len();
    let pairs = (0..last).flat_map(|first| [[first, first + 1], [first, first + 2]]).filter(|pair| pair[1] < last);
    Edit::at(pairs, n, |pair| without(program, &pair))
}

/// Removes an instruction whose results are used, and has their users read earlier registers of the same classes.
pub(super) fn bypass(program: &Program, n: usize) -> Edit {
    let options = (0..program.ops.len()).flat_map(|site| (0..STAND_INS).rev().map(move |choice| (site, choice)));
    Edit::at(options, n, |(site, choice)| {
        let op = is_removable(program, site).then(|| &program.ops[site])?;
        let mut function = program.function.clone();
        let mut is_used = false;
        for result in virtual_defs(op.instruction) {
            let operands = function.instructions_mut().flat_map(|instruction| &mut instruction.operands);
            for operand in operands {
                if let Operand::Register(used) = operand
                    && used.register == result
                    && !used.is_def()
                {
                    used.register = *stand_ins(program, site, result).get(choice)?;
                    used.flags.set(RegisterFlag::Killed, false);
                    is_used = true;
                }
            }
        }
        remove(&mut function, &HashSet::from([site]));
        is_used.then_some(function)
    })
}

/// The instruction's own sources first, and then the oldest.
fn stand_ins(program: &Program, site: Site, result: Register) -> Vec<Register> {
    let class = |register: Register| match register {
        Register::Virtual(id) => program.function.classes.get(&id),
        _ => None,
    };
    let block = program.block_of(site);
    let dominating = (0..site).filter(|&earlier| program.graph.dominates(program.block_of(earlier), block));
    let earlier: Vec<Register> =
        dominating.flat_map(|earlier| virtual_defs(program.ops[earlier].instruction)).collect();
    let sources = program.ops[site].instruction.uses().map(|used| used.register).filter(|used| earlier.contains(used));
    let mut seen = HashSet::from([result]);
    let fitting =
        sources.chain(earlier.iter().copied()).filter(|&other| class(other) == class(result) && seen.insert(other));
    fitting.take(STAND_INS).collect()
}

pub(super) fn virtual_defs(instruction: &Instruction) -> impl Iterator<Item = Register> {
    instruction.defs().map(|def| def.register).filter(|register| matches!(register, Register::Virtual(_)))
}

/// A conditional return may go if another way out follows it in its block.
fn is_removable(program: &Program, site: Site) -> bool {
    let op = &program.ops[site];
    if op.is(Trait::Return) {
        let rest = &program.ops[site + 1..program.blocks[program.block_of(site)].sites.end];
        return rest.iter().any(|later| later.is(Trait::Return) || later.is(Trait::Branch));
    }
    !op.is(Trait::Branch) && op.opcode() != "BUNDLE"
}

/// Removes what in `part` nothing outside it needs.
pub(super) fn without_unneeded(program: &Program, part: Range<Site>) -> Option<Function> {
    let reads = |site: Site| {
        let uses = program.ops[site].instruction.uses();
        uses.filter(|used| !used.is(RegisterFlag::Implicit)).map(|used| used.register)
    };
    let mut needed: HashSet<Register> =
        (0..program.ops.len()).filter(|site| !part.contains(site)).flat_map(reads).collect();
    let mut sites = Vec::new();
    for site in part.rev() {
        let op = &program.ops[site];
        if is_removable(program, site) && !virtual_defs(op.instruction).any(|def| needed.contains(&def)) {
            sites.push(site);
        } else {
            needed.extend(reads(site));
        }
    }
    if sites.is_empty() { None } else { without(program, &sites) }
}

/// Removes these instructions, and those that are left with a virtual register that nothing defines.
fn without(program: &Program, sites: &[Site]) -> Option<Function> {
    let mut removed: HashSet<Site> = sites.iter().copied().collect();
    let lost = loop {
        let defs = |site: Site| virtual_defs(program.ops[site].instruction);
        let kept = || (0..program.ops.len()).filter(|site| !removed.contains(site));
        let defined: HashSet<Register> = kept().flat_map(defs).collect();
        let lost: HashSet<Register> =
            removed.iter().copied().flat_map(defs).filter(|def| !defined.contains(def)).collect();
        let is_orphan = |&site: &Site| {
            program.ops[site]
                .instruction
                .uses()
                .any(|used| !used.is(RegisterFlag::Implicit) && lost.contains(&used.register))
        };
        let orphans: Vec<Site> = kept().filter(is_orphan).collect();
        if orphans.is_empty() {
            break lost;
        }
        removed.extend(orphans);
    };
    if !removed.iter().all(|&site| is_removable(program, site)) {
        return None;
    }
    let mut function = program.function.clone();
    remove(&mut function, &removed);
    for instruction in function.instructions_mut() {
        instruction.operands.retain(|operand| operand.register().is_none_or(|used| !lost.contains(&used.register)));
    }
    Some(function)
}

/// A bundle goes with its last member.
fn remove(function: &mut Function, removed: &HashSet<Site>) {
    let mut sites = 0..;
    for block in &mut function.blocks {
        block.instructions.retain(|_| !sites.next().is_some_and(|site| removed.contains(&site)));
        let is_member: Vec<bool> = block.instructions.iter().map(|each| each.flags.has(Flag::InsideBundle)).collect();
        let mut followers = is_member.into_iter().skip(1);
        block.instructions.retain(|each| followers.next() == Some(true) || each.opcode != "BUNDLE");
    }
}
