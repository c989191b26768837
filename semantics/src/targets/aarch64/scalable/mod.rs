//! Frames that hold SVE registers. Their size depends on the vector length, so a pair is compared once for each length.
//!
//! At one length, scalable objects are ordinary ones, and the instructions that spill or address them have a meaning.
//! Those get the length in their opcode, as in `STR_ZXI_VL256`.

mod frame;
mod rows;
mod tops;

use passproof_mir::{Function, Instruction, Name, Operand, Register};

use crate::Target;
pub(super) use rows::row;
pub(super) use tops::clear_tops;

/// A vector has 128 bits times one of these.
const VSCALES: [u32; 5] = [1, 2, 4, 8, 16];
const VSCALE_KEY: &str = "vscale";

/// Empty unless the pass has changed a frame that holds scalable objects.
pub(super) fn at_each_length(target: &Target, before: &Function, after: &Function) -> Vec<[Function; 2]> {
    let is_changed = before.frame.objects != after.frame.objects || before.frame.stack_size != after.frame.stack_size;
    if !is_changed || !before.frame.objects.iter().chain(&after.frame.objects).any(frame::is_scalable) {
        return Vec::new();
    }
    // Streaming mode has a vector length of its own.
    if before.instructions().any(|each| each.opcode.starts_with("MSRpstate")) || !frame::is_plain(before, after) {
        return Vec::new();
    }
    VSCALES.map(|vscale| [before, after].map(|function| at_length(function, vscale, target))).into()
}

/// Of a function that [`at_each_length`] has made.
pub(super) fn vscale(function: &Function) -> Option<u32> {
    function.key(VSCALE_KEY)?.parse().ok()
}

pub(super) fn saves_registers(function: &Function) -> bool {
    function.frame.objects.iter().any(|object| object.saved_register.is_some() && frame::is_sized(object))
}

pub(super) fn names_registers(function: &Function) -> bool {
    let mut named = function.instructions().flat_map(Instruction::registers).filter_map(|it| it.register.as_physical());
    named.any(|name| is_numbered(&name, 'z') || is_numbered(&name, 'p'))
}

fn is_numbered(register: &str, letter: char) -> bool {
    register.strip_prefix(letter).is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}

fn at_length(function: &Function, vscale: u32, target: &Target) -> Function {
    let mut sized = function.clone();
    sized.other_keys.insert_str(0, &format!("{VSCALE_KEY}: {vscale}\n"));
    frame::size(&mut sized.frame, vscale, target);
    for instruction in sized.instructions_mut() {
        let Some(opcode) = rows::opcode_at(&instruction.opcode, vscale) else { continue };
        instruction.opcode = opcode;
        for operand in &mut instruction.memory {
            operand.size = operand.size.map(|bytes| bytes.saturating_mul(vscale.into()));
        }
    }
    if vscale == 1 {
        use_q_registers(&mut sized);
    }
    sized
}

/// With 128 bits, a Z register is its Q register.
fn use_q_registers(function: &mut Function) {
    let register = |name: Name| if is_numbered(&name, 'z') { name.replace('z', "q").as_str().into() } else { name };
    let index = |name: Name| if name == "zsub" { name } else { name.replacen("zsub", "qsub", 1).as_str().into() };
    for class in function.classes.values_mut().filter(|class| class.starts_with("zpr")) {
        let lists = [("zpr2", "qq"), ("zpr3", "qqq"), ("zpr4", "qqqq")];
        *class = lists.iter().find(|(list, _)| class.starts_with(list)).map_or("fpr128", |&(_, plain)| plain).into();
    }
    for object in &mut function.frame.objects {
        object.saved_register = object.saved_register.map(register);
    }
    for (name, _) in function.blocks.iter_mut().flat_map(|block| &mut block.live_ins) {
        *name = register(*name);
    }
    for operand in function.instructions_mut().flat_map(|instruction| &mut instruction.operands) {
        match operand {
            Operand::Register(operand) => {
                operand.register =
                    operand.register.as_physical().map(register).map_or(operand.register, Register::Physical);
                operand.subregister = operand.subregister.map(index);
            }
            Operand::SubregisterIndex(name) => *name = index(*name),
            _ => {}
        }
    }
}
