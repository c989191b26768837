//! LLVM's tests hang values on a return or a no-op, as in `S_ENDPGM 0, implicit %7`. Selection puts such a value in a
//! register that may be wider, or that has a bit for each lane.

use passproof_mir::{Function, Instruction, Name, Register, RegisterFlag, RegisterOperand, VirtualRegister};
use passproof_semantics::{Target, Trait};

use crate::opcodes::is;

fn is_hung_on(used: &RegisterOperand) -> bool {
    used.is(RegisterFlag::Implicit) && !used.is_def() && used.register.as_virtual().is_some()
}

/// Copies each such value of a side to a register of the type that it has in *before*.
pub(super) fn give_types(before: &Function, side: &mut Function, target: &Target) {
    let shows_values = |instruction: &Instruction| {
        instruction.uses().any(is_hung_on)
            && [Trait::Return, Trait::StandIn].iter().any(|&it| is(instruction, it, target))
    };
    let shown =
        before.instructions().filter(|it| shows_values(it)).flat_map(Instruction::uses).filter(|it| is_hung_on(it));
    let mut originals = shown.filter_map(|used| used.register.as_virtual());
    let mut count = 0;
    for block in &mut side.blocks {
        let mut code = Vec::with_capacity(block.instructions.len());
        for mut instruction in std::mem::take(&mut block.instructions) {
            let is_showing = shows_values(&instruction);
            for used in instruction.registers_mut().filter(|it| is_showing && is_hung_on(it)) {
                let Some((original, &own_type)) = originals.next().and_then(|id| Some((id, before.types.get(&id)?)))
                else {
                    continue;
                };
                count += 1;
                let typed = VirtualRegister::Named(Name::from(&format!("result_{count}")));
                // Of a lane mask, only the modelled lane's bit is compared.
                let is_mask = |class: &Name| own_type == "s1" && target.architecture.class(target, class).is_some();
                let class = before.classes.get(&original).copied().filter(|class| !is_mask(class));
                side.classes.insert(typed, class.unwrap_or("_".into()));
                side.types.insert(typed, own_type);
                let mut source = *used;
                source.flags.set(RegisterFlag::Implicit, false);
                source.flags.set(RegisterFlag::Killed, false);
                code.push(Instruction::new("COPY", [Register::Virtual(typed).defined().into(), source.into()]));
                *used = Register::Virtual(typed).used().implicit();
            }
            code.push(instruction);
        }
        block.instructions = code;
    }
}
