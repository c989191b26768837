//! `LOAD_STACK_GUARD` loads the global that its memory operand names.

use passproof_mir::{Function, Instruction, Name, Pointer};

use crate::{At, Class, Field, Machine, Row, Target, Trait};

const OPCODE: &str = "LOAD_STACK_GUARD";

pub fn loads_stack_guard(instruction: &Instruction) -> bool {
    instruction.opcode == OPCODE
}

fn guard_of(instruction: &Instruction) -> Option<Name> {
    match instruction.memory.first()?.pointer {
        Pointer::Global(name) => Some(name),
        _ => None,
    }
}

/// The pseudo's row, for a target whose pointers are of `class`.
#[cfg(any(feature = "arm", feature = "aarch64", feature = "x86"))]
pub(crate) fn row(class: Class) -> Row {
    let load = move |m: &mut Machine| {
        let Some(guard) = guard_of(m.op().instruction) else {
            return m.unsupported("a stack guard that is no global");
        };
        let at = At::new(m.target().architecture.stack_space(), m.target().address_of_global(&guard));
        let value = m.load(at, class.bits / 8);
        m.set("Rd", value);
    };
    Row::new(OPCODE, [Field::def("Rd", class)], load).with(Trait::Loads)
}

/// The function with each guard loaded through the global offset table, as one that is not `dso_local` is.
pub fn with_stack_guard_in_table(function: &Function, target: &Target) -> Option<Function> {
    let mut expanded = function.clone();
    for block in &mut expanded.blocks {
        while let Some(index) = block.instructions.iter().position(loads_stack_guard) {
            let pseudo = &block.instructions[index];
            let lines = target.architecture.load_through_table(pseudo.defs().next()?.register, guard_of(pseudo)?)?;
            let [address, mut load] = [Instruction::parse(&lines[0]).ok()?, Instruction::parse(&lines[1]).ok()?];
            load.memory.clone_from(&pseudo.memory);
            block.instructions.splice(index..=index, [address, load]);
        }
    }
    Some(expanded)
}
