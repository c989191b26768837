//! A push fills all 8 bytes of an argument's slot, where a store may have filled 4.

use passproof_mir::{Function, Instruction, MemoryFlag, Operand, Pointer};

const START: &str = "ADJCALLSTACKDOWN64";
const SLOT_BYTES: usize = 8;
const MOST_PUSHED: i64 = 1 << 16;

/// Its size, the bytes that were set up ahead of it, and those that are pushed.
fn sizes(start: &Instruction) -> [i64; 3] {
    [0, 1, 2].map(|position| start.operands.get(position).and_then(Operand::immediate).unwrap_or(0))
}

/// `before`, with an undefined store to the upper half of each slot that `after` pushes. That changes nothing, since the
/// slot was below the stack pointer until then. `None` if the pass has made no pushes.
pub(super) fn with_padding_undefined(before: &Function, after: &Function) -> Option<Function> {
    let starts =
        |function: &Function| function.instructions().filter(|it| it.opcode == START).map(sizes).collect::<Vec<_>>();
    let (old, new) = (starts(before), starts(after));
    if old.len() != new.len() || old == new {
        return None;
    }
    let (mut padded, mut new) = (before.clone(), new.into_iter());
    for block in &mut padded.blocks {
        let code = std::mem::take(&mut block.instructions);
        for (position, instruction) in code.iter().enumerate() {
            block.instructions.push(instruction.clone());
            if instruction.opcode != START {
                continue;
            }
            let ([size, 0, 0], [.., pushed]) = (sizes(instruction), new.next()?) else { continue };
            let sequence = code[position..].iter().take_while(|it| !it.is_call_stack_up());
            let whole: Vec<i64> = sequence
                .filter(|it| it.opcode.starts_with("MOV64m"))
                .filter_map(|it| it.operands.get(3)?.immediate())
                .collect();
            for slot in (0..pushed.min(size).min(MOST_PUSHED)).step_by(SLOT_BYTES).filter(|slot| !whole.contains(slot))
            {
                let store = format!(
                    "MOV32mr $rsp, 1, $noreg, {}, $noreg, undef $eax :: (store (s32) into stack + {0})",
                    slot + 4
                );
                block.instructions.extend(Instruction::parse(&store));
            }
        }
    }
    Some(padded)
}

/// A push keeps the memory operand of the store that it replaces, which leaves out the padding.
pub(super) fn with_whole_slots(after: &Function) -> Function {
    let mut widened = after.clone();
    let pushes = widened.instructions_mut().filter(|it| it.opcode.starts_with("PUSH64"));
    for operand in pushes.flat_map(|it| &mut it.memory) {
        if operand.pointer == Pointer::CallFrame && operand.is(MemoryFlag::Store) && operand.size == Some(4) {
            operand.size = Some(SLOT_BYTES as u64);
        }
    }
    widened
}
