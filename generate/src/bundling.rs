//! Bundles that an earlier pass has formed to keep instructions together. A later one has to take each as a whole.

use passproof_mir::{Flag, Function, Instruction, Operand, RegisterFlag, RegisterOperand};
use passproof_semantics::{Op, Target, Trait};

use crate::Choices;

/// How often, in percent, two neighbours that can form a bundle do.
const PERCENT: u32 = 20;

/// For a function on physical registers, of a target that runs the members of a bundle one after another.
pub(crate) fn add_bundles(function: &mut Function, target: &Target, choices: &mut Choices) {
    for code in function.blocks.iter_mut().map(|block| &mut block.instructions) {
        let mut position: usize = 0;
        while let Some([first, second]) = code.get_mut(position..position + 2) {
            if can_join(first, second, target) && choices.chance(PERCENT) {
                let header: Instruction = header([first, second]);
                [first, second].into_iter().for_each(|member| member.flags.set(Flag::InsideBundle, true));
                code.insert(position, header);
                position += 2;
            }
            position += 1;
        }
    }
}

/// Neither names what the other writes, so no read is `internal`.
fn can_join(first: &Instruction, second: &Instruction, target: &Target) -> bool {
    let steering: [Trait; 5] = [Trait::Branch, Trait::Call, Trait::Return, Trait::Meta, Trait::SideEffects];
    let is_plain = |op: &Op| {
        op.row.is_some() && op.instruction.flags.is_empty() && !steering.into_iter().any(|property| op.is(property))
    };
    let touches = |writer: &Op, other: &Op| {
        writer.defs().any(|(_, written)| other.registers().any(|(_, named)| named.overlaps(written)))
    };
    match [first, second].map(|each| Op::decode(each, &Default::default(), target).ok().filter(is_plain)) {
        [Some(first), Some(second)] => !touches(&first, &second) && !touches(&second, &first),
        _ => false,
    }
}

fn header(members: [&Instruction; 2]) -> Instruction {
    let implicit = |operand: &RegisterOperand| -> Operand {
        let mut summary: RegisterOperand = operand.register.used().implicit();
        for flag in [RegisterFlag::Def, RegisterFlag::Dead, RegisterFlag::Killed, RegisterFlag::Undef] {
            summary.flags.set(flag, operand.is(flag));
        }
        summary.into()
    };
    let named = members.into_iter().flat_map(Instruction::defs).chain(members.into_iter().flat_map(Instruction::uses));
    Instruction::new("BUNDLE", named.filter(|operand| operand.register.as_physical().is_some()).map(implicit))
}
