//! Changes that LLVM makes to a function's text and not to its meaning, and those whose meaning is out of sight.

use passproof_mir::{
    Block, Function, Instruction, MemoryFlag, MemoryOperand, Name, Operand, Ordering, Pointer, Register,
};
use passproof_semantics::{Target, Trait};
use rustc_hash::FxHashSet;

use crate::{DifferenceKind, Outcome, Verdict};

/// Whether the pass has left the function as llc read it.
pub fn is_unchanged(before: &Function, after: &Function, target: &Target) -> bool {
    let as_loaded = || target.architecture.as_loaded(target, before).is_some_and(|loaded| loaded.same_code(after));
    before.same_code(after) || (before.instructions().count() == after.instructions().count() && as_loaded())
}

/// llc numbers registers anew as it reads a file. Gives *before* those numbers if *after* seems to have them.
pub(crate) fn numbered_like(before: &Function, after: &Function) -> Option<Function> {
    if before.is_numbered_like_llc() {
        return None;
    }
    let definitions = |function: &Function| -> FxHashSet<(Name, Register)> {
        function
            .instructions()
            .filter_map(|instruction| Some((instruction.opcode, instruction.defs().next()?.register)))
            .collect()
    };
    let (renumbered, wanted) = (before.renumbered(), definitions(after));
    let likeness = |function: &Function| definitions(function).intersection(&wanted).count();
    (likeness(&renumbered) > likeness(before)).then_some(renumbered)
}

fn is_ordered(operand: &MemoryOperand) -> bool {
    operand.is(MemoryFlag::Volatile) || operand.ordering > Ordering::Unordered
}

fn count_ordered<'f>(instructions: impl Iterator<Item = &'f Instruction>) -> usize {
    instructions.filter(|instruction| instruction.memory.iter().any(is_ordered)).count()
}

/// The positions of a block's accesses, and whether each loads and stores.
fn accesses(block: &Block, target: &Target) -> (Vec<usize>, Vec<[bool; 2]>) {
    let directions = |instruction: &Instruction| -> Option<[bool; 2]> {
        let row = target.architecture.table().row_of(instruction, target)?;
        Some([Trait::Loads, Trait::Stores].map(|direction| row.is(direction))).filter(|both| both.contains(&true))
    };
    block.instructions.iter().enumerate().filter_map(|(position, each)| Some((position, directions(each)?))).unzip()
}

/// *After*, with what it has lost of *before*'s declarations.
pub(crate) fn restored(before: &Function, after: &Function, target: &Target) -> Option<Function> {
    let mut restored: Option<Function> = with_dropped_ordering(before, after, target);
    // A function that loses its last virtual register has still not been allocated.
    if after.classes.is_empty() && !before.classes.is_empty() {
        restored.get_or_insert_with(|| after.clone()).classes.clone_from(&before.classes);
    }
    restored
}

/// A change that neither the prover nor the refuter sees truly, if it may be behind this outcome.
pub(crate) fn doubt(before: &Function, after: &Function, target: &Target, outcome: &Outcome) -> Option<&'static str> {
    let masks = |function: &Function| -> FxHashSet<Name> {
        let mask = |operand: &Operand| if let Operand::RegisterMask(mask) = operand { Some(*mask) } else { None };
        function.instructions().flat_map(|each| &each.operands).filter_map(mask).collect()
    };
    let reads_pool = |function: &Function| -> bool {
        function
            .instructions()
            .flat_map(|each| &each.memory)
            .any(|operand| matches!(operand.pointer, Pointer::Table(_)))
    };
    match outcome.counterexample.as_ref().map(|example| example.kind) {
        None if outcome.verdict <= Verdict::Assumed => {
            (!masks(after).is_subset(&masks(before))).then_some("a changed register mask")
        }
        None => None,
        Some(DifferenceKind::Effect) if may_hide_ordering(before, after, target) => {
            Some("an ordered access that may have lost its memory operand")
        }
        Some(_) => (reads_pool(before) != reads_pool(after)).then_some("the contents of a constant pool"),
    }
}

/// To LLVM, an access with no memory operand may be volatile or atomic, so a pass may drop the operand that says so.
/// Where a block has kept its accesses one for one, this gives them back to *after*.
fn with_dropped_ordering(before: &Function, after: &Function, target: &Target) -> Option<Function> {
    if !has_lost_ordering(before, after) {
        return None;
    }
    let mut restored: Function = after.clone();
    for (old, new) in before.blocks.iter().zip(&mut restored.blocks) {
        let ((sources, directions), (places, same)) = (accesses(old, target), accesses(new, target));
        for (source, place) in sources.into_iter().zip(places).filter(|_| directions == same) {
            let (source, access) = (&old.instructions[source], &mut new.instructions[place]);
            if access.memory.is_empty() && source.memory.iter().any(is_ordered) {
                access.memory.clone_from(&source.memory);
            }
        }
    }
    Some(restored)
}

fn has_lost_ordering(before: &Function, after: &Function) -> bool {
    count_ordered(after.instructions()) < count_ordered(before.instructions())
}

/// Whether an ordered access that seems to be gone may be one that has only lost its memory operand.
fn may_hide_ordering(before: &Function, after: &Function, target: &Target) -> bool {
    let bare = |function: &Function| -> usize {
        let in_block = |block: &Block| {
            accesses(block, target).0.into_iter().filter(|&at| block.instructions[at].memory.is_empty()).count()
        };
        function.blocks.iter().map(in_block).sum()
    };
    has_lost_ordering(before, after) && bare(after) > bare(before)
}
