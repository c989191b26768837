//! Edits of what surrounds a function's body. Most of it ties the function to the LLVM that printed it.

use passproof_mir::{Function, Operand, Pointer, SymbolKind};
use passproof_semantics::Program;

use super::Edit;

pub(super) fn drop_other_keys(program: &Program, n: usize) -> Edit {
    Edit::at(0..1, n, |_| Some(without_other_keys(program.function.clone())))
}

pub(super) fn drop_debug_info(program: &Program, n: usize) -> Edit {
    Edit::at(0..1, n, |_| Some(without_debug_info(program.function.clone())))
}

fn without_debug_info(mut function: Function) -> Function {
    for block in &mut function.blocks {
        block.instructions.retain(|instruction| !instruction.is_debug());
    }
    function.instructions_mut().for_each(|instruction| instruction.trailer = None);
    function
}

pub fn without_other_keys(mut function: Function) -> Function {
    function.other_keys.clear();
    function.frame.other_keys.clear();
    function
}

/// Drops every reference to the IR section but those to globals, which need only a declaration.
pub fn apart_from_ir(function: Function) -> Function {
    let mut function = without_debug_info(function);
    function.frame.objects.iter_mut().for_each(|object| object.name = None);
    for block in &mut function.blocks {
        (block.name, block.attributes) = (None, None);
    }
    for instruction in function.instructions_mut() {
        for memory in &mut instruction.memory {
            if matches!(memory.pointer, Pointer::Value(_) | Pointer::Constant(_)) {
                (memory.pointer, memory.offset, memory.base_alignment) = (Pointer::Unknown, 0, None);
            }
            (memory.tbaa, memory.alias_scope, memory.noalias, memory.other_metadata) = (None, None, None, None);
        }
    }
    function
}

/// Drops the stack objects that nothing names.
pub(super) fn drop_stack_objects(program: &Program, n: usize) -> Edit {
    let is_named = |id: u32| {
        program.function.instructions().any(|instruction| {
            let names =
                |operand: &Operand| matches!(operand, Operand::Symbol(symbol) if symbol.kind == SymbolKind::Stack(id));
            instruction.operands.iter().any(names)
                || instruction.memory.iter().any(|memory| memory.pointer == Pointer::Stack(id))
        })
    };
    Edit::at(0..1, n, |_| {
        let mut function = program.function.clone();
        function.frame.objects.retain(|object| object.fixed || object.saved_register.is_some() || is_named(object.id));
        Some(function)
    })
}
