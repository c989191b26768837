//! Bundles that an earlier pass has formed to keep instructions together. A later one has to take each as a whole.

use passproof_mir::{Function, Instruction, Register, RegisterFlag, RegisterOperand, bundle};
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
                let bundled = bundle(vec![first.clone(), second.clone()], None, summarize);
                code.splice(position..position + 2, bundled);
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
        // LLVM bundles nothing that a later pass may have to split.
        let may_be_split = target.architecture.may_be_mended_later("register-pair", op);
        op.row.is_some()
            && !may_be_split
            && op.instruction.flags.is_empty()
            && !steering.into_iter().any(|property| op.is(property))
    };
    let touches = |writer: &Op, other: &Op| {
        writer.defs().any(|(_, written)| other.registers().any(|(_, named)| named.overlaps(written)))
    };
    match [first, second].map(|each| Op::decode(each, &Default::default(), target).ok().filter(is_plain)) {
        [Some(first), Some(second)] => !touches(&first, &second) && !touches(&second, &first),
        _ => false,
    }
}

fn summarize(operand: &RegisterOperand) -> Option<RegisterOperand> {
    let mut summary = Register::Physical(operand.register.as_physical()?).used();
    for flag in [RegisterFlag::Def, RegisterFlag::Dead, RegisterFlag::Killed, RegisterFlag::Undef] {
        summary.flags.set(flag, operand.is(flag));
    }
    Some(summary)
}
