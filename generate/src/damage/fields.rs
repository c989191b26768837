//! Every field and variant of MIR, so that a new one does not compile until someone has given it a kind of damage.

use passproof_mir::{
    Block, Declaration, Flag, Frame, Function, Instruction, MemoryFlag, MemoryOperand, Operand, RegisterFlag,
    RegisterOperand, StackObject, SymbolOperand,
};

/// In `frame.rs`. The name only pairs the two sides, and the IR's attributes are not in the text.
const _: fn(Function, Declaration, Frame, StackObject) = |function, declaration, frame, object| {
    let Function {
        name: _,
        ir_attributes: _,
        alloca_space: _,
        // The audit leaves out a function that has any.
        outlined: _,
        tracks_liveness: _,
        denied: _,
        other_keys: _,
        live_ins: _,
        classes: _,
        types: _,
        declarations: _,
        frame: _,
        constants: _,
        constant_keys: _,
        jump_tables: _,
        jump_table_kind: _,
        blocks: _,
    } = function;
    let Declaration { number: _, preferred: _, other_keys: _ } = declaration;
    let Frame { stack_size: _, callee_saves_valid: _, objects: _, other_keys: _ } = frame;
    let StackObject {
        id: _,
        fixed: _,
        name: _,
        offset: _,
        size: _,
        alignment: _,
        is_spill_slot: _,
        is_immutable: _,
        is_aliased: _,
        saved_register: _,
        not_restored: _,
        other_keys: _,
    } = object;
};

/// In `blocks.rs`.
const _: fn(Block) = |block| {
    let Block {
        number: _,
        successors: _,
        probabilities: _,
        live_ins: _,
        is_landing_pad: _,
        name: _,
        attributes: _,
        instructions: _,
    } = block;
};

/// In `code.rs` and `operands.rs`.
const _: fn(Instruction, Operand) = |instruction, operand| {
    let Instruction { opcode: _, flags: _, operands: _, memory: _, target_flags: _, trailer: _ } = instruction;
    let (Operand::Register(RegisterOperand { register: _, subregister: _, flags: _, tied_to: _ })
    | Operand::Symbol(SymbolOperand { kind: _, offset: _, target_flags: _ })
    | Operand::Immediate(_)
    | Operand::Block(_)
    | Operand::SubregisterIndex(_)
    | Operand::RegisterMask(_)
    | Operand::Other(_)) = operand;
};

/// In `flags.rs`.
const _: fn(Flag, RegisterFlag) = |flag, register_flag| {
    use Flag::*;
    use RegisterFlag::*;
    let (FrameSetup | FrameDestroy | NoSignedWrap | NoUnsignedWrap | Exact | Disjoint | InsideBundle | NoNans
    | NoInfinities | NoSignedZeros | AllowReciprocal | AllowContraction | ApproximateFunctions
    | AllowReassociation | NoFpException | Unpredictable | NoConvergent | NonNegative | NoUnsignedSignedWrap
    | SameSign | InBounds) = flag;
    let (Def | Implicit | Dead | Killed | Undef | Internal | EarlyClobber | Debug | Renamable) = register_flag;
};

/// In `memory.rs`. The last two fields are the reader's own notes.
const _: fn(MemoryOperand, MemoryFlag) = |operand, flag| {
    use MemoryFlag::*;
    let MemoryOperand {
        flags: _,
        ordering: _,
        failure_ordering: _,
        sync_scope: _,
        size: _,
        value_type: _,
        pointer: _,
        offset: _,
        alignment: _,
        base_alignment: _,
        address_space: _,
        tbaa: _,
        alias_scope: _,
        noalias: _,
        target_flags: _,
        other_metadata: _,
        aligned_like_pointer: _,
        machine_metadata: _,
    } = operand;
    let (Load | Store | Volatile | NonTemporal | Dereferenceable | Invariant) = flag;
};
