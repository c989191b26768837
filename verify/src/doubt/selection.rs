//! What a selector may know that generic MIR does not say.

use passproof_mir::ir::IrModule;
use passproof_mir::{
    Function, Instruction, MemoryFlag, Operand, Ordering, Pointer, StackObject, SymbolKind, SymbolOperand,
};
use passproof_semantics::Target;

use crate::relation::is_block_operation;
use crate::sides::Sides;
use crate::{Counterexample, DifferenceKind, Options};

/// Counts of a function's memory operands.
#[derive(Default)]
struct Accesses {
    all: usize,
    stores: usize,
    ordered: usize,
    volatile_bytes: u64,
    widest_volatile: u64,
}

impl Accesses {
    fn of(function: &Function, target: &Target) -> Self {
        // The operand of a pointer has a type, and no size.
        let (mut counts, pointer_bytes) = (Self::default(), u64::from(target.architecture.pointer_bits() / 8));
        for operand in function.instructions().flat_map(|it| &it.memory) {
            let is_volatile = operand.is(MemoryFlag::Volatile);
            counts.all += 1;
            counts.stores += usize::from(operand.is(MemoryFlag::Store));
            counts.ordered += usize::from(is_volatile || operand.ordering != Ordering::NotAtomic);
            let bytes = if is_volatile { operand.size.unwrap_or(pointer_bytes) } else { 0 };
            counts.volatile_bytes = counts.volatile_bytes.saturating_add(bytes);
            counts.widest_volatile = counts.widest_volatile.max(bytes);
        }
        counts
    }
}

fn has_range_attribute(function: &Function, ir: &IrModule) -> bool {
    let callees = function.instructions().flat_map(|it| &it.operands).filter_map(|operand| match operand {
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), .. }) => ir.function(name),
        _ => None,
    });
    let mut results = callees.map(|callee| &callee.result);
    results.any(|it| it.has_range) || ir.function(&function.name).is_some_and(|own| own.has_range_attribute())
}

fn has_larger_incoming_argument(before: &Function, after: &Function) -> bool {
    let covers = |old: &StackObject, new: &StackObject| old.fixed && old.offset == new.offset && old.size >= new.size;
    let mut incoming = after.frame.objects.iter().filter(|object| object.fixed && object.offset >= 0);
    incoming.any(|new| !before.frame.objects.iter().any(|old| covers(old, new)))
}

/// A count of the stores does not tell, since another may have been split.
fn loses_stored_pointer(before: &Function, after: &Function) -> bool {
    let pointers = |function: &Function| -> Vec<Pointer> {
        let operands = function.instructions().flat_map(|it| &it.memory);
        operands.filter(|operand| operand.is(MemoryFlag::Store)).map(|operand| operand.pointer).collect()
    };
    let kept = pointers(after);
    pointers(before).iter().any(|pointer| !kept.contains(pointer))
}

fn outgoing_bytes(function: &Function) -> u64 {
    let outgoing = function.instructions().flat_map(|it| &it.memory).filter(|it| it.pointer == Pointer::CallFrame);
    outgoing.fold(0, |sum, operand| sum.saturating_add(operand.size.unwrap_or(8)))
}

pub(super) fn doubt(
    Sides { before, after }: Sides<&Function>,
    target: &Target,
    example: &Counterexample,
    options: &Options,
) -> Option<&'static str> {
    let kind = example.kind;
    let is_float = |it: &Instruction| {
        it.opcode.starts_with("G_F") && !["G_FR", "G_FSH"].iter().any(|not| it.opcode.starts_with(not))
    };
    if options.relaxes_floats && before.instructions().any(is_float) {
        return Some("floating point under a fast-math option");
    }
    let mut metadata = before.instructions().flat_map(|it| &it.memory).filter_map(|operand| operand.other_metadata);
    if metadata.any(|text| text.contains("!range")) {
        return Some("the range of a loaded value");
    }
    if options.ir.is_some_and(|ir| has_range_attribute(before, ir)) {
        return Some("the range of an argument or of a call's result");
    }
    let names_routine =
        |it: &Operand| matches!(it, Operand::Symbol(symbol) if matches!(symbol.kind, SymbolKind::External(_)));
    let routines = |function: &Function| {
        function.instructions().flat_map(|it| &it.operands).filter(|it| names_routine(it)).count()
    };
    if kind == DifferenceKind::Register && example.before.writer.is_none() && routines(after) > routines(before) {
        return Some("a physical register that is live across an operation that becomes a call");
    }
    // AArch64's patterns insert a sum into an undefined vector, and count on the zeros that lie above it.
    let is_narrow =
        |it: &Operand| matches!(it, Operand::SubregisterIndex(name) if ["bsub", "hsub"].contains(&name.as_str()));
    let inserts_narrow = |it: &Instruction| it.opcode == "INSERT_SUBREG" && it.operands.iter().any(is_narrow);
    if after.instructions().any(inserts_narrow) {
        return Some("the bits above a scalar in a vector register");
    }
    if example.before.value.contains("undefined") && before.instructions().any(|it| it.opcode.ends_with("_ZERO_UNDEF"))
    {
        return Some("a count of the bits of zero, which the IR makes poison");
    }
    // On x86 the IRTranslator splits an `i128` between a register and the stack, and leaves a narrow argument unpadded.
    if has_larger_incoming_argument(before, after) || outgoing_bytes(after) > outgoing_bytes(before) {
        return Some("arguments that take more of the stack than the IRTranslator gives them");
    }
    // The contents of a pooled array are not known, so a counterexample may choose them.
    let reads_table = after.instructions().flat_map(|it| &it.memory).any(|it| matches!(it.pointer, Pointer::Table(_)));
    if reads_table && example.state.iter().any(|it| it.location.starts_with("memory[")) {
        return Some("a table in the constant pool");
    }
    let generic = target.architecture.generic()?;
    if before.instructions().any(|it| generic.misuses_condition(it, before)) {
        return Some("a condition in a bank that LLVM does not select from");
    }
    let may_load = |it: &Instruction| matches!(it.opcode.as_str(), "G_ADDRSPACE_CAST" | "G_INTRINSIC");
    if kind == DifferenceKind::Footprint && before.instructions().any(may_load) {
        return Some("a load that a cast or an intrinsic stands for");
    }
    // A GPU shifts the halves of a word one by one, and packs them with a shift and an *or*.
    let shifts_halves = |it: &Instruction| {
        let own_type = it.defs().next().and_then(|def| before.types.get(&def.register.as_virtual()?));
        matches!(it.opcode.as_str(), "G_SHL" | "G_LSHR" | "G_ASHR") && own_type.is_some_and(|it| it.ends_with("x s16>"))
    };
    if target.architecture.gpu().is_some()
        && example.after.value == "undefined"
        && before.instructions().any(shifts_halves)
    {
        return Some("the poison of a lane that is packed with another");
    }
    let [old, new] = [before, after].map(|side| Accesses::of(side, target));
    // The model lets a volatile load see what memory does not hold.
    if new.stores < old.stores && example.state.iter().any(|it| it.location.starts_with("outside change")) {
        return Some("a store of what a volatile load has read there");
    }
    // FastISel makes such an access as it should, and gives it a plain memory operand.
    if kind == DifferenceKind::Effect && new.ordered < old.ordered && new.all >= old.ordered {
        return Some("an ordered access whose memory operand no longer says so");
    }
    // A row may make the parts of a wide one in other sizes than the generic opcode does.
    let is_split = new.ordered > old.ordered || old.widest_volatile > u64::from(target.architecture.pointer_bits() / 8);
    if kind == DifferenceKind::Effect && is_split && new.volatile_bytes == old.volatile_bytes && old.volatile_bytes > 0
    {
        return Some("a volatile access that is split");
    }
    let own_objects = |function: &Function| function.frame.objects.iter().filter(|it| !it.fixed).count();
    // A state may put it where another pointer leads.
    if own_objects(after) > own_objects(before) {
        return Some("a temporary on the stack");
    }
    let loses_store = new.stores < old.stores
        || (kind == DifferenceKind::Memory && (example.after.writer.is_none() || loses_stored_pointer(before, after)));
    if loses_store && before.instructions().any(|it| it.opcode == "LIFETIME_END") {
        return Some("a store to an object whose lifetime ends");
    }
    let blocks = |function: &'_ Function| function.instructions().filter(|it| is_block_operation(it)).count();
    if blocks(after) >= blocks(before) {
        return None;
    }
    let mut operands = before.instructions().filter(|it| is_block_operation(it)).flat_map(|it| &it.memory);
    if operands.any(|operand| operand.is(MemoryFlag::Volatile)) {
        return Some("a volatile block of memory, whose accesses may have any size");
    }
    let is_constant = |operand: &Operand| match operand {
        Operand::Symbol(symbol) => {
            matches!(symbol.kind, SymbolKind::Global(name) if options.ir.and_then(|ir| ir.global(&name)).is_some_and(|it| it.is_constant))
        }
        _ => false,
    };
    let mut globals = before.instructions().flat_map(|it| &it.operands).filter(|it| is_constant(it));
    let count = |function: &Function, global: &Operand| {
        function.instructions().filter(|it| it.operands.contains(global)).count()
    };
    if globals.any(|global| count(after, global) < count(before, global)) {
        return Some("a copy from a constant, whose contents are not modelled");
    }
    (kind == DifferenceKind::Effect).then_some("a block of memory that is too long to follow")
}
