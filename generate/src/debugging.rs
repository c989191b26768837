//! What `-g` adds to a function. A pass has to step over it, and to carry it along.

use passproof_mir::{Flag, Function, Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::{Target, Trait};

use crate::Choices;

/// `!0` and `!1` are those of [`passproof_mir::DEBUG_METADATA`].
fn location(line: usize) -> String {
    format!("debug-location !DILocation(line: {line}, scope: !0)")
}

fn debug_value(register: Register) -> Instruction {
    let registers = [register, Register::None].map(|each| each.used().with(RegisterFlag::Debug).into());
    let metadata = ["!1", "!DIExpression()"].map(|node| Operand::Other(node.into()));
    let instruction = Instruction::new("DBG_VALUE", registers.into_iter().chain(metadata));
    Instruction { trailer: Some(location(1).into()), ..instruction }
}

/// Gives most instructions a location, and follows some results with a `DBG_VALUE`.
pub(crate) fn add_debug_info(function: &mut Function, target: &Target, choices: &mut Choices) {
    let is_access = |instruction: &Instruction| {
        target.table.row_of(instruction, target).is_some_and(|row| {
            (row.is(Trait::Loads) || row.is(Trait::Stores)) && !row.is(Trait::Return) && !row.is(Trait::Branch)
        })
    };
    let (has_numbers, percent): (bool, u32) = (choices.chance(30), choices.pick(&[0, 10, 30]));
    for (index, instruction) in function.instructions_mut().enumerate() {
        let is_numbered: bool = has_numbers && is_access(instruction);
        let number = if is_numbered { format!("debug-instr-number {}, ", index + 1) } else { String::new() };
        instruction.trailer = choices.chance(90).then(|| (number + &location(index / 2 + 1)).into());
    }
    for block in &mut function.blocks {
        let code: &mut Vec<Instruction> = &mut block.instructions;
        // Nothing may stand among the terminators, and none of those comes before an access.
        for position in (1..=code.iter().rposition(is_access).unwrap_or(0)).rev() {
            let is_open: bool = code[position].opcode != "PHI" && !code[position].flags.has(Flag::InsideBundle);
            let result = code[position - 1].defs().find(|def| !def.is(RegisterFlag::Implicit)).map(|def| def.register);
            if let Some(register) = result
                && is_open
                && choices.chance(percent)
            {
                code.insert(position, debug_value(register));
            }
        }
    }
}
