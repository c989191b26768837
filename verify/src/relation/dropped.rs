//! What a pass may drop from a function's text without changing its meaning.

use passproof_mir::{Block, Function, Instruction, MemoryFlag, MemoryOperand, Ordering};
use passproof_semantics::{Target, Trait};

/// *After*, with what it has lost of *before*'s declarations.
pub(super) fn restored(before: &Function, after: &Function, target: &Target) -> Option<Function> {
    let mut restored = with_dropped_ordering(before, after, target);
    // A function that loses its last virtual register has still not been allocated.
    if after.classes.is_empty() && !before.classes.is_empty() {
        restored.get_or_insert_with(|| after.clone()).classes.clone_from(&before.classes);
    }
    restored
}

/// To LLVM, an access with no memory operand may be volatile or atomic, so a pass may drop the operand that says so.
/// Where a block has kept its accesses one for one, this gives them back to *after*.
fn with_dropped_ordering(before: &Function, after: &Function, target: &Target) -> Option<Function> {
    if !has_lost_ordering(before, after) {
        return None;
    }
    let mut restored = after.clone();
    for (old, new) in before.blocks.iter().zip(&mut restored.blocks) {
        let ((sources, directions), (places, same)) = (accesses(old, target), accesses(new, target));
        if directions != same {
            continue;
        }
        for (source, place) in sources.into_iter().zip(places) {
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
pub(crate) fn may_hide_ordering(before: &Function, after: &Function, target: &Target) -> bool {
    let bare = |function: &Function| -> usize {
        let in_block = |block: &Block| {
            accesses(block, target).0.into_iter().filter(|&at| block.instructions[at].memory.is_empty()).count()
        };
        function.blocks.iter().map(in_block).sum()
    };
    count_ordered(before.instructions()) > 0 && bare(after) > bare(before)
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
        let row = target.table.row_of(instruction, target)?;
        Some([Trait::Loads, Trait::Stores].map(|direction| row.is(direction))).filter(|both| both.contains(&true))
    };
    block.instructions.iter().enumerate().filter_map(|(position, each)| Some((position, directions(each)?))).unzip()
}
