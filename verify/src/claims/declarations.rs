//! Every field of MIR, and what becomes of it: it has a meaning, must be kept, or cannot matter.
//!
//! Each type is taken apart in full, so a new field does not compile until it has its line here.

use passproof_mir::{
    Block, Declaration, Frame, Function, Instruction, Name, Operand, Register, RegisterFlag, RegisterOperand,
    StackObject, SymbolKind, SymbolOperand,
};
use passproof_semantics::Target;

use super::{keys, memory, tally, unwinding};
use crate::relation::{CHANGED_FRAME, FrameRelation, is_pool_realigned, is_spill_slot};

/// Block attributes that say only where the code is put, or which IR block it came from.
const LAYOUT_ATTRIBUTES: [&str; 4] = ["align", "bbsections", "bb_id", "%ir-block."];
/// What follows an instruction's operands only for debuggers, profilers and sanitizers.
const DEBUG_TRAILERS: [&str; 4] = ["debug-location", "debug-instr-number", "heap-alloc-marker", "pcsections"];

/// What the pass has changed that has no model and may matter.
pub(crate) fn changed_declaration(
    before: &Function,
    after: &Function,
    target: &Target,
    relation: &FrameRelation,
) -> Option<String> {
    let Function {
        // Functions are paired by it.
        name: _,
        tracks_liveness,
        // These are run: a class gives a register its width and its bank.
        classes: _,
        jump_tables: _,
        constants: _,
        constant_keys: _,
        blocks: _,
        frame,
        declarations,
        types,
        jump_table_kind,
        other_keys,
        // Selection has turned it into the entry block's list and copies.
        live_ins: _,
        // To deny a property is to claim less.
        denied: _,
        // MIR text does not hold them.
        ir_attributes: _,
        alloca_space: _,
        // They are put in place of the calls to them.
        outlined: _,
    } = after;
    if let Some(key) = keys::changed(&before.other_keys, other_keys) {
        return Some(format!("a changed {key}"));
    }
    // The allocator and the scavenger need it. `claims::liveness` checks what it vouches for.
    if before.tracks_liveness && !tracks_liveness {
        return Some("a changed tracksRegLiveness".into());
    }
    if let Some(change) = changed_frame(&before.frame, frame, target, relation) {
        return Some(change);
    }
    if outgrows_call_frame(after) && !outgrows_call_frame(before) {
        return Some("a changed maxCallFrameSize".into());
    }
    if outgrows_local_block(after) && !outgrows_local_block(before) {
        return Some("a changed localFrameSize".into());
    }
    if types.iter().any(|(register, new)| before.types.get(register).is_some_and(|old| old != new)) {
        return Some("a changed type".into());
    }
    if !before.jump_tables.is_empty() && !after.jump_tables.is_empty() && before.jump_table_kind != *jump_table_kind {
        return Some("a changed kind of jump table".into());
    }
    if loses_register_flags(&before.declarations, declarations) && names_flagged_register(after, &before.declarations) {
        return Some("changed flags of a virtual register".into());
    }
    if is_pool_realigned(before, after) {
        return Some("a changed alignment in the constant pool".into());
    }
    changed_blocks(before, after, target).or_else(|| changed_annotations(before, after, target))
}

fn changed_frame(before: &Frame, after: &Frame, target: &Target, relation: &FrameRelation) -> Option<String> {
    let Frame { stack_size, callee_saves_valid: _, objects, other_keys } = after;
    let is_kept = |new: &StackObject| {
        let old = before.objects.iter().find(|old| (old.fixed, old.id) == (new.fixed, new.id));
        old.is_some_and(|old| is_same_object(old, new, target))
    };
    let is_same_size = *stack_size == before.stack_size && after.has_saves() == before.has_saves();
    let is_same = match relation {
        // The relation has checked where the objects lie, and the proof what the code does with them.
        FrameRelation::Layout(_) => true,
        FrameRelation::Spills(_) => is_same_size && objects.iter().all(|new| is_spill_slot(new) || is_kept(new)),
        _ => {
            is_same_size
                && objects.len() == before.objects.len()
                && (*objects == before.objects || objects.iter().all(is_kept))
        }
    };
    let local_offsets = |frame: &Frame| frame.objects.iter().map(StackObject::local_offset).collect::<Vec<_>>();
    if !is_same || (relation.placements().is_none() && local_offsets(before) != local_offsets(after)) {
        return Some(CHANGED_FRAME.into());
    }
    keys::changed(&before.other_keys, other_keys).map(|key| format!("a changed {key}"))
}

/// Whether a call sequence needs more than the frame reserves for outgoing arguments.
fn outgrows_call_frame(function: &Function) -> bool {
    let Some(reserved) = function.key("maxCallFrameSize").and_then(|size| size.parse::<i64>().ok()) else {
        return false;
    };
    let starts = function.instructions().filter(|instruction| instruction.is_call_stack_down());
    starts.filter_map(|start| start.operands.first()?.immediate()).any(|size| size > reserved)
}

/// Whether an object of the local block reaches past the bytes that frame layout will set aside for the block.
fn outgrows_local_block(function: &Function) -> bool {
    let size = function.key("localFrameSize").and_then(|size| size.parse::<u64>().ok()).unwrap_or(0);
    // The offsets are negative where the stack grows down.
    let reach = |object: &StackObject| match object.local_offset()? {
        start @ ..0 => Some(start.unsigned_abs()),
        start => Some(start.unsigned_abs().saturating_add(object.size?)),
    };
    function.frame.objects.iter().filter_map(reach).any(|reach| reach > size)
}

fn is_same_object(old: &StackObject, new: &StackObject, target: &Target) -> bool {
    let StackObject {
        id: _,
        fixed,
        name,
        offset,
        size,
        alignment,
        is_spill_slot,
        is_immutable,
        is_aliased,
        saved_register,
        not_restored,
        other_keys,
    } = new;
    // ARM's epilogue may load the saved link register straight into the program counter.
    let is_link_register = || {
        let saved = saved_register.and_then(|register| target.register(register));
        let abi = target.architecture.abi(target, &Function::default());
        saved.is_some_and(|saved| !abi.callee_saved.iter().any(|kept| kept.overlaps(&saved)))
    };
    let text = |keys: &Option<Name>| keys.map_or("", |keys| keys.as_str());
    (*name, *offset, *size, *is_spill_slot, *saved_register)
        == (old.name, old.offset, old.size, old.is_spill_slot, old.saved_register)
        // llc derives a fixed object's alignment from its offset.
        && (*fixed || *alignment == old.alignment)
        && (!is_immutable || old.is_immutable)
        && (*is_aliased || !old.is_aliased)
        && (*not_restored == old.not_restored || is_link_register())
        && keys::changed_in_flow(text(&old.other_keys), text(other_keys)).is_none()
}

/// Such as AMDGPU's `WWM_REG`. Registers may be numbered anew, so they are counted.
fn loses_register_flags(before: &[Declaration], after: &[Declaration]) -> bool {
    let flagged = |all: &[Declaration]| {
        // The preferred register is a hint to the allocator.
        all.iter().filter(|Declaration { number: _, preferred: _, other_keys }| other_keys.is_some()).count()
    };
    flagged(after) < flagged(before)
}

/// Whether `function` has virtual registers that the flags may be about. An allocator replaces those that have them.
fn names_flagged_register(function: &Function, declared: &[Declaration]) -> bool {
    let flagged: Vec<Register> =
        declared.iter().filter(|it| it.other_keys.is_some()).map(|it| Register::numbered(it.number)).collect();
    let writes_virtual_lane = |instruction: &Instruction| {
        instruction.opcode == "SI_SPILL_S32_TO_VGPR" && instruction.defs().any(|it| it.register.as_virtual().is_some())
    };
    function.instructions().any(|it| writes_virtual_lane(it) || it.registers().any(|it| flagged.contains(&it.register)))
}

/// The attributes that say how else a block is entered, such as `ir-block-address-taken %ir-block.x`.
fn entry_attributes(block: &Block) -> impl Iterator<Item = &'static str> {
    let Block {
        // These are run.
        number: _,
        successors: _,
        is_landing_pad: _,
        instructions: _,
        // `claims::liveness` and `narrows_lanes` check it.
        live_ins: _,
        // These guide layout and the pairing of blocks.
        name: _,
        probabilities: _,
        attributes,
    } = block;
    let all = attributes.iter().flat_map(|text| text.as_str().split(", "));
    all.filter(|attribute| !LAYOUT_ATTRIBUTES.iter().any(|word| attribute.starts_with(word)))
}

fn changed_blocks(before: &Function, after: &Function, target: &Target) -> Option<String> {
    let [old, new] = [before, after].map(|function| tally(function.blocks.iter().flat_map(entry_attributes)));
    // A block that is split off inside a call sequence takes over its `call-frame-size`.
    let is_call_frame = |attribute: &str| attribute.starts_with("call-frame-size");
    let lost = old
        .iter()
        .filter(|&(attribute, count)| new.get(attribute).is_none_or(|kept| kept < count && !is_call_frame(attribute)));
    // To say that a block's address is taken only keeps later passes from deleting it.
    let gained = new.keys().filter(|attribute| !attribute.contains("address-taken") && !old.contains_key(*attribute));
    if let Some(attribute) = lost.map(|(attribute, _)| attribute).chain(gained).min() {
        return Some(format!("a block whose {} has changed", attribute.split(' ').next().unwrap_or_default()));
    }
    if let Some(change) = unwinding::change(before, after, target) {
        return Some(change.into());
    }
    // The numbers then name other blocks, and `claims::liveness` reads a GPU's lane masks.
    if target.architecture.gpu().is_some() && before.blocks.len() != after.blocks.len() {
        return None;
    }
    let narrows = |(old, new): (&Block, &Block)| old.number == new.number && narrows_lanes(old, new);
    before.blocks.iter().zip(&after.blocks).any(narrows).then(|| "a live-in register with fewer lanes".into())
}

/// What the bits of a lane mask mean is not modelled, so one may only grow.
fn narrows_lanes(old: &Block, new: &Block) -> bool {
    let lanes = |block: &Block, register: Name| {
        let listed = block.live_ins.iter().filter(|(name, _)| *name == register);
        listed.fold(0, |all, (_, lanes)| all | lanes.unwrap_or(u64::MAX))
    };
    new.live_ins.iter().any(|&(register, mask)| mask.is_some() && lanes(old, register) & !lanes(new, register) != 0)
}

/// What stands on an instruction and is not run.
#[derive(PartialEq, Eq, Hash)]
enum Annotation {
    /// A label that it defines, which may be defined only once.
    Label(&'static str),
    /// Such as `cfi-type 1`, with the opcode that it is on.
    Trailer(Name, &'static str),
    /// On a number or a block, with the opcode that it is on.
    TargetFlag(Name, Name),
}

fn annotations(instruction: &Instruction, target: &Target) -> Vec<Annotation> {
    // `claims::flags`, `claims::memory` and `is_run` cover the others.
    let Instruction { opcode, flags: _, operands, memory: _, target_flags, trailer } = instruction;
    let mut found = Vec::new();
    for item in trailer.iter().flat_map(|text| text.as_str().split(", ")) {
        let key = item.split(' ').next().unwrap_or_default();
        // A debug location that is written out has commas of its own.
        if key == "debug-location" {
            break;
        } else if key == "pre-instr-symbol" && target.architecture.runs_label_of(opcode) {
            continue;
        } else if key.ends_with("-instr-symbol") {
            found.push(Annotation::Label(item));
            found.push(Annotation::Trailer(*opcode, item));
        } else if !DEBUG_TRAILERS.contains(&key) {
            // The numbers of metadata differ from one file to the next.
            found.push(Annotation::Trailer(*opcode, if item.contains('!') { key } else { item }));
        }
    }
    if opcode.ends_with("_LABEL") && *opcode != "DBG_LABEL" {
        for operand in operands {
            if let Operand::Symbol(SymbolOperand { kind: SymbolKind::Label(text), .. }) = operand {
                found.push(Annotation::Label(text.as_str()));
            }
        }
    }
    let flags = target_flags.iter().filter(|(position, flag)| !is_run(&operands[*position], flag));
    found.extend(flags.map(|(_, flag)| Annotation::TargetFlag(*opcode, *flag)));
    found
}

/// Whether the model sees all that the operand says, given a target flag that it has.
fn is_run(operand: &Operand, target_flag: &str) -> bool {
    match operand {
        // Hexagon's rules count its constant extenders. It changes no value.
        Operand::Immediate(_) | Operand::Block(_) => target_flag == "hexagon-ext",
        Operand::Symbol(SymbolOperand { kind: _, offset: _, target_flags: _ }) => true,
        Operand::Register(RegisterOperand { register: _, subregister: _, flags: _, tied_to: _ })
        | Operand::SubregisterIndex(_)
        | Operand::RegisterMask(_)
        | Operand::Other(_) => false,
    }
}

fn changed_annotations(before: &Function, after: &Function, target: &Target) -> Option<String> {
    let [old, new] =
        [before, after].map(|function| tally(function.instructions().flat_map(|it| annotations(it, target))));
    let is_new = |(annotation, count): (&Annotation, &usize)| match (annotation, old.get(annotation)) {
        (_, None) => true,
        (Annotation::Label(_), Some(earlier)) => count > earlier,
        _ => false,
    };
    let is_lost = |(annotation, count): (&Annotation, &usize)| match annotation {
        // A label that is run is a marker. A memory-model relaxation may be dropped.
        Annotation::Label(_) | Annotation::Trailer(_, "mmra") => false,
        Annotation::Trailer(..) => new.get(annotation).is_none_or(|kept| kept < count),
        Annotation::TargetFlag(opcode, _) => {
            !new.contains_key(annotation) && after.instructions().any(|it| it.opcode == *opcode)
        }
    };
    (new.iter().any(is_new) || old.iter().any(is_lost)).then(|| "a changed label or annotation".into())
}

/// For two functions with the same code: whether *after* differs in a claim that reading and printing leave alone.
pub(crate) fn claims_more_in_place(before: &Function, after: &Function) -> bool {
    let differs = |(old, new): (&Instruction, &Instruction)| {
        // llc sets the ties and early clobbers of other opcodes from their descriptions.
        let is_assembly = new.opcode.starts_with("INLINEASM");
        let is_debug = new.is_debug();
        let says_more = |(old, new)| !memory::is_copy_of(new, old);
        (old.memory != new.memory && old.memory.iter().zip(&new.memory).any(says_more))
            || old.registers().zip(new.registers()).any(|(old, new)| {
                let changes = |flag: RegisterFlag| match flag {
                    RegisterFlag::Renamable => new.is(flag) && !old.is(flag),
                    RegisterFlag::EarlyClobber => old.is(flag) && !new.is(flag),
                    // llc sets it on the operands of debug instructions.
                    RegisterFlag::Debug => new.is(flag) && !old.is(flag) && !is_debug,
                    // These are part of the code.
                    RegisterFlag::Def
                    | RegisterFlag::Implicit
                    | RegisterFlag::Dead
                    | RegisterFlag::Killed
                    | RegisterFlag::Undef
                    | RegisterFlag::Internal => old.is(flag) != new.is(flag),
                };
                changes(RegisterFlag::Renamable)
                    || changes(RegisterFlag::EarlyClobber)
                    || changes(RegisterFlag::Debug)
                    || (old.tied_to != new.tied_to && (is_assembly || new.tied_to.is_some()))
            })
    };
    (after.tracks_liveness && !before.tracks_liveness) || before.instructions().zip(after.instructions()).any(differs)
}
