//! Instruction selection changes how a function says things, and not only its instructions. This restates both sides
//! in one way, so that the rest of the checker can compare them. `docs/selection.md` gives the rules.

mod calls;
mod frame;
mod results;

use passproof_mir::{Function, Instruction, MemoryFlag, Operand, Register};
use passproof_semantics::{LONGEST_EXPANDED, Latitude, SelectionStage, Target};
use rustc_hash::FxHashMap;

use crate::Options;
use crate::sides::SideId;

/// The pair is from selection if either side is generic, or the pass is known to select.
pub(super) fn stage(before: &Function, after: &Function, options: &Options) -> Option<SelectionStage> {
    if after.has_types() {
        return Some(SelectionStage::Generic);
    }
    (before.has_types() || options.selects).then_some(SelectionStage::Selected)
}

fn may_reload(function: &Function) -> bool {
    let does = |it: &Instruction, way: MemoryFlag| it.memory.iter().any(|operand| operand.is(way));
    // Blocks need not run in the order of the layout.
    let mut later = function.instructions().skip_while(|it| !does(it, MemoryFlag::Store) && function.blocks.len() == 1);
    function.instructions().any(|it| does(it, MemoryFlag::Store)) && later.any(|it| does(it, MemoryFlag::Load))
}

pub(super) fn latitude([before, after]: [&Function; 2], side: SideId, stage: SelectionStage) -> Latitude {
    Latitude {
        is_before: side == SideId::Before,
        has_freeze: before.instructions().any(|it| it.opcode == "G_FREEZE"),
        may_reload: may_reload(before) || may_reload(after),
        freezes_in_place: side == SideId::Before && stage == SelectionStage::Selected,
        rounds_exactly: false,
    }
}

/// Fails with a change that is not modelled.
pub(super) fn restated(before: &Function, after: &Function, target: &Target) -> Result<[Function; 2], &'static str> {
    let generic = target.architecture.generic().ok_or("instruction selection on a target without GlobalISel")?;
    let (mut before, mut after) = (before.clone(), after.clone());
    frame::share(&mut before, &mut after)?;
    calls::restate(&mut before, &mut after, target)?;
    if target.architecture.pointer_bits() == 32 {
        sign_offsets(&mut after);
    }
    let original = before.clone();
    for side in [&mut before, &mut after] {
        results::give_types(&original, side, target);
        side.size_pointers(|name| Some(u64::from(target.low_level_type(name)?.bits() / 8)));
        size_blocks(side);
        // The two selectors count the argument registers of a GPU's wave in their own ways.
        side.other_keys =
            side.other_keys.split_inclusive('\n').filter(|line| !line.contains("numWaveDispatch")).collect();
        side.blocks.iter_mut().for_each(|block| {
            block.instructions.retain(|it| !generic.is_prefetch(&it.opcode) && it.opcode != "G_INVOKE_REGION_START")
        });
    }
    Ok([before, after])
}

/// SelectionDAG may write a negative offset as an unsigned word, which the encoder reads as signed.
fn sign_offsets(function: &mut Function) {
    for operand in function.instructions_mut().filter(|it| !it.memory.is_empty()).flat_map(|it| &mut it.operands) {
        if let Operand::Immediate(value) = operand
            && let Ok(word) = u32::try_from(*value)
        {
            *value = (word as i32).into();
        }
    }
}

/// Whether it is `G_MEMCPY` or one of its kin.
pub(crate) fn is_block_operation(instruction: &Instruction) -> bool {
    instruction.opcode.starts_with("G_MEM") || instruction.opcode == "G_BZERO"
}

/// The memory operands of a block operation have the size of one byte. This gives them that of the block.
fn size_blocks(function: &mut Function) {
    if !function.instructions().any(is_block_operation) {
        return;
    }
    let mut constants: FxHashMap<Register, u64> = FxHashMap::default();
    for instruction in function.instructions_mut() {
        let value_of = |operand: &Operand| match operand {
            Operand::Register(named) => constants.get(&named.register).copied(),
            Operand::Other(text) => text.split_once(' ')?.1.parse().ok(),
            _ => None,
        };
        if is_block_operation(instruction) {
            let length = instruction.operands.iter().rfind(|it| it.register().is_some()).and_then(value_of);
            let size = length.filter(|&bytes| u128::from(bytes) <= LONGEST_EXPANDED);
            instruction.memory.iter_mut().for_each(|operand| operand.size = size);
        } else if let (
            "G_CONSTANT" | "COPY" | "G_ZEXT" | "G_TRUNC" | "G_MERGE_VALUES" | "G_EXTRACT",
            [Operand::Register(result), source, ..],
        ) = (instruction.opcode.as_str(), &instruction.operands[..])
        {
            // A wrong guess makes the operands contradict their instruction, and they are then ignored.
            match value_of(source) {
                Some(value) => constants.insert(result.register, value),
                None => constants.remove(&result.register),
            };
        }
    }
}
