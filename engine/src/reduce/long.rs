//! Edits that take large bites out of a real program's function, which has too many blocks and too long chains of
//! values for the others.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use passproof_mir::{Function, Instruction, Name, Operand, Register, RegisterFlag};
use passproof_semantics::{Program, Site, Trait};

use super::Edit;
use super::blocks::{explicit, remove_branches, remove_unreachable, successors};
use super::instructions::{large_parts, virtual_defs, without_unneeded};

/// Has the branches that the counterexample's `path` takes in only one way always go that way: all of them, then
/// halves of them, and so on.
pub(super) fn follow_path(program: &Program, path: &[usize], n: usize) -> Edit {
    let mut function = explicit(program);
    let mut taken: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for step in path.windows(2).filter(|step| step.iter().all(|&position| position < function.blocks.len())) {
        taken.entry(step[0]).or_default().insert(step[1]);
    }
    taken.retain(|&from, to| to.len() == 1 && successors(&function.blocks[from]).len() > 1);
    let settled: Vec<(usize, usize)> =
        taken.into_iter().filter_map(|(from, mut to)| Some((from, to.pop_first()?))).collect();
    let sizes = std::iter::successors(Some(settled.len()), |size| Some(size / 2)).take_while(|&size| size > 0);
    let (Some(part), Some(jump)) = (sizes.flat_map(|size| settled.rchunks(size)).nth(n), plain_jump(program)) else {
        return Edit::Exhausted;
    };
    for &(from, to) in part {
        let (number, mut jump) = (function.blocks[to].number, jump.clone());
        jump.operands
            .iter_mut()
            .filter(|it| matches!(it, Operand::Block(_)))
            .for_each(|it| *it = Operand::Block(number));
        let block = &mut function.blocks[from];
        remove_branches(block, program);
        block.instructions.push(jump);
        (block.successors, block.probabilities) = (Some(vec![number]), Vec::new());
    }
    remove_unreachable(&mut function);
    function
        .jump_tables
        .retain(|(_, targets)| targets.iter().all(|&to| function.blocks.iter().any(|it| it.number == to)));
    function.into()
}

/// Some unconditional branch of the function, as a pattern for others.
fn plain_jump<'p>(program: &'p Program) -> Option<&'p Instruction> {
    program.blocks.iter().find_map(|block| {
        let mut branches = program.ops[block.sites.clone()].iter().rev().take_while(|op| op.is(Trait::Branch));
        let last = branches.next()?.instruction;
        let is_unconditional = branches.next().is_some() || block.successors.len() == 1;
        let targets = last.operands.iter().filter(|operand| matches!(operand, Operand::Block(_))).count();
        (is_unconditional && targets == 1 && last.uses().all(|used| used.register == Register::None)).then_some(last)
    })
}

/// Removes a large part, and has the users of its results read earlier registers of the same classes.
pub(super) fn bypass_large_part(program: &Program, _: &[usize], n: usize) -> Edit {
    let Some(part) = large_parts(program).nth(n) else { return Edit::Exhausted };
    let function = with_stand_ins(program, part.clone());
    let bypassed = Program::decode(&function, program.target).ok();
    bypassed.and_then(|bypassed| without_unneeded(&bypassed, part)).map_or(Edit::DoesNotApply, Edit::from)
}

fn with_stand_ins(program: &Program, part: Range<Site>) -> Function {
    let class = |register: Register| program.function.classes.get(&register.as_virtual()?).copied();
    let definitions = |sites: Range<Site>| {
        sites.flat_map(|site| virtual_defs(program.ops[site].instruction).map(move |def| (site, def)))
    };
    let mut earlier: HashMap<Option<Name>, Vec<(Site, Register)>> = HashMap::new();
    definitions(0..part.start).for_each(|(site, def)| earlier.entry(class(def)).or_default().push((site, def)));
    let stand_in = |(site, def): (Site, Register)| {
        let dominates =
            |(other, _): &&(Site, Register)| program.graph.dominates(program.block_of(*other), program.block_of(site));
        Some((def, earlier.get(&class(def))?.iter().rfind(dominates)?.1))
    };
    let stand_ins: HashMap<Register, Register> = definitions(part).filter_map(stand_in).collect();
    let mut function = program.function.clone();
    for used in function.instructions_mut().flat_map(Instruction::registers_mut).filter(|it| !it.is_def()) {
        if let Some(&other) = stand_ins.get(&used.register) {
            used.register = other;
            used.flags.set(RegisterFlag::Killed, false);
        }
    }
    function
}
