//! Whether a pass left a function alone.

use crate::{
    Block, Flags, Function, Instruction, MemoryOperand, Name, Operand, Pointer, Register, RegisterFlag, StackObject,
};

/// llc sets or clears these as it reads an operand, by what it knows of the opcode.
const FROM_THE_OPCODE: [RegisterFlag; 3] = [RegisterFlag::Debug, RegisterFlag::EarlyClobber, RegisterFlag::Renamable];

impl Function {
    /// Whether the two have the same code once they are numbered alike. What llc merely normalises when it reads and
    /// prints a function is ignored: probabilities, inferred successors, the order of live-ins, tied operands, flags
    /// that follow from the opcode, the numbers of metadata and the spelling of constants.
    pub fn same_code(&self, other: &Function) -> bool {
        let same_shape = same_each(&self.blocks, &other.blocks, |a, b| {
            same_each(&a.instructions, &b.instructions, |a, b| a.opcode == b.opcode)
        }) && same_each(&self.outlined, &other.outlined, |a, b| a.name == b.name && a.same_code(b));
        if !same_shape || same_as_numbered(self, other) {
            return same_shape;
        }
        let (mine, theirs) = (self.renumbered(), other.renumbered());
        same_as_numbered(&mine, other) || same_as_numbered(self, &theirs) || same_as_numbered(&mine, &theirs)
    }
}

fn same_each<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

fn same_set<T: Clone + Ord>(a: &[T], b: &[T]) -> bool {
    let sorted = |items: &[T]| items.iter().cloned().collect::<std::collections::BTreeSet<_>>();
    a == b || sorted(a) == sorted(b)
}

fn same_as_numbered(a: &Function, b: &Function) -> bool {
    let same_class = |register| match register {
        Register::Virtual(register) => a.classes.get(&register) == b.classes.get(&register),
        _ => true,
    };
    same_each(&a.blocks, &b.blocks, same_block)
        && a.instructions().flat_map(Instruction::registers).all(|operand| same_class(operand.register))
        && a.frame.stack_size == b.frame.stack_size
        && same_each(&sorted_objects(a), &sorted_objects(b), |a, b| same_object(a, b))
        && a.jump_tables == b.jump_tables
        && same_each(&a.constants, &b.constants, |a, b| a.0 == b.0 && same_constant(&a.1, &b.1))
}

fn sorted_objects(function: &Function) -> Vec<&StackObject> {
    let mut objects: Vec<_> = function.frame.objects.iter().collect();
    objects.sort_by_key(|object| (object.fixed, object.id));
    objects
}

/// llc derives a fixed object's alignment from its offset, and clamps the others' where the stack cannot be realigned.
fn same_object(a: &StackObject, b: &StackObject) -> bool {
    let essence = |object: &StackObject| {
        (object.id, object.fixed, object.offset, object.size, object.is_spill_slot, object.saved_register)
    };
    essence(a) == essence(b)
}

fn same_block(a: &Block, b: &Block) -> bool {
    let live_ins = |block: &Block| -> Vec<_> {
        block.live_ins.iter().map(|&(register, lanes)| (register, lanes.unwrap_or(u64::MAX))).collect()
    };
    a.number == b.number
        && a.is_landing_pad == b.is_landing_pad
        && same_each(&a.instructions, &b.instructions, same_instruction)
        && a.successors.as_ref().zip(b.successors.as_ref()).is_none_or(|(a, b)| same_set(a, b))
        && (a.live_ins == b.live_ins || same_set(&live_ins(a), &live_ins(b)))
}

fn same_instruction(a: &Instruction, b: &Instruction) -> bool {
    a.opcode == b.opcode
        && a.flags == b.flags
        && a.target_flags == b.target_flags
        && same_each(&a.operands, &b.operands, same_operand)
        && same_each(&a.memory, &b.memory, same_memory)
}

fn same_operand(a: &Operand, b: &Operand) -> bool {
    match (a, b) {
        (Operand::Register(a), Operand::Register(b)) => {
            let flags = [a, b].map(|operand| FROM_THE_OPCODE.into_iter().fold(operand.flags, Flags::with));
            a.register == b.register && a.subregister == b.subregister && flags[0] == flags[1]
        }
        (Operand::Other(a), Operand::Other(b)) => a == b || (is_node(*a) && is_node(*b)) || same_constant(a, b),
        _ => a == b,
    }
}

/// A numbered metadata node, or the address that llc prints for one that has no number.
fn is_node(text: Name) -> bool {
    text.starts_with("<0x") || text.strip_prefix('!').is_some_and(|number| number.parse::<u32>().is_ok())
}

/// `float 1.0`, `float 1.000000e+00` and `float 0x3FF0000000000000` are the same.
fn same_constant(a: &str, b: &str) -> bool {
    let float = |word: &str| match word.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None if word.contains('.') => word.parse().ok().map(f64::to_bits),
        None => None,
    };
    let words =
        |text| -> Vec<&str> { str::split(text, [' ', ',', '<', '>']).filter(|word| !word.is_empty()).collect() };
    a == b || same_each(&words(a), &words(b), |a, b| a == b || float(a).is_some_and(|bits| float(b) == Some(bits)))
}

fn same_memory(a: &MemoryOperand, b: &MemoryOperand) -> bool {
    let essence = |memory: &MemoryOperand| {
        let metadata = [memory.tbaa, memory.alias_scope, memory.noalias].map(|node| node.is_some());
        let atomicity = (memory.ordering, memory.failure_ordering, memory.sync_scope);
        (memory.flags, atomicity, memory.size, memory.offset, memory.alignment, metadata)
    };
    let same_pointer = match (a.pointer, b.pointer) {
        // Newer versions read `i32* undef` as `ptr undef`.
        (Pointer::Constant(a), Pointer::Constant(b)) => a.rsplit(' ').next() == b.rsplit(' ').next(),
        (a, b) => a == b,
    };
    // llc takes an address space that is left out from the pointer.
    let space_is_implied = a.pointer != Pointer::Unknown && a.address_space.min(b.address_space) == 0;
    essence(a) == essence(b) && same_pointer && (a.address_space == b.address_space || space_is_implied)
}
