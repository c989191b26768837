//! Where the stack objects and constants of *before* are in *after*.

pub(super) mod colouring;
mod layout;
mod lifetimes;
mod limits;
mod spills;
mod survey;
mod wave;

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Instruction, Operand, StackObject, SymbolKind};
use passproof_semantics::{ObjectId, Placement, Target, pool_alignment};

use crate::sides::Sides;
pub(crate) use layout::is_laid_out_by;
pub(super) use layout::with_fixed_objects_of;
pub(crate) use limits::has_plain_convention;
pub(crate) use spills::{is_laid_out, is_spill_slot};

pub(crate) enum FrameRelation {
    /// Each object has the same address on both sides, and all of them are in memory.
    Same,
    /// Both sides await layout. They share the objects that pointers may lead to, and each has its own spill slots.
    Spills(Box<Sides<Placement>>),
    /// *After* is laid out, and the objects of *before* are where it has put them.
    Layout(Box<Sides<Placement>>),
    /// *After* breaks a rule of frames.
    Broken { rule: &'static str, detail: String },
    /// This change gives some of them other addresses, so that neither side's terms mean the other's.
    Unknown(&'static str),
}

pub(crate) const CHANGED_FRAME: &str = "a changed stack frame";

impl FrameRelation {
    pub(super) fn between(before: &Function, after: &Function, target: &Target, ir: Option<&IrModule>) -> Self {
        if is_pool_realigned(before, after) {
            return Self::Unknown("a changed alignment in the constant pool");
        }
        if let Some(gpu) = target.architecture.gpu() {
            if let Some(step) = gpu.frame_step(before, after) {
                return wave::relation(step, gpu, Sides::new(before, after), target, ir).unwrap_or_else(|other| other);
            }
        } else if is_laid_out_by(before, after) {
            return layout::relation(before, after, target, ir).unwrap_or_else(|other| other);
        }
        spills::relation(before, after, target)
    }

    pub fn placements(&self) -> Option<&Sides<Placement>> {
        match self {
            Self::Spills(placements) | Self::Layout(placements) => Some(placements),
            Self::Same | Self::Broken { .. } | Self::Unknown(_) => None,
        }
    }

    pub fn is_layout(&self) -> bool {
        matches!(self, Self::Layout(_))
    }
}

/// For frame layout: both sides without the objects that have no bytes, and with ordinary objects in place of the spill
/// slots that pointers lead to. `None` if they have neither.
pub(super) fn with_ordinary_objects(before: &Function, after: &Function, target: &Target) -> Option<[Function; 2]> {
    if before.frame.stack_size > 0 || after.frame.stack_size == 0 {
        return None;
    }
    let exposed = spills::exposed_spill_slots(before, target);
    let has_no_bytes = |object: &StackObject| object.key("stack-id") == Some("noalloc");
    if exposed.is_empty() && !before.frame.objects.iter().any(has_no_bytes) {
        return None;
    }
    Some([before, after].map(|function| {
        let mut function = function.clone();
        function.frame.objects.retain(|object| !has_no_bytes(object));
        function.frame.objects.iter_mut().for_each(|it| it.is_spill_slot &= !exposed.contains(&ObjectId::of(it)));
        function
    }))
}

pub(crate) fn is_pool_realigned(before: &Function, after: &Function) -> bool {
    after.constants.iter().any(|(new, text)| {
        let mut same = before.constants.iter().filter(|(_, other)| other == text).peekable();
        same.peek().is_some() && !same.any(|(old, _)| pool_alignment(before, *old) == pool_alignment(after, *new))
    })
}

/// The stack objects that the operands of an instruction name.
pub(crate) fn objects_named_by(instruction: &Instruction) -> impl Iterator<Item = ObjectId> {
    instruction.operands.iter().filter_map(|operand| {
        let Operand::Symbol(symbol) = operand else { return None };
        match symbol.kind {
            SymbolKind::Stack(id) => Some(ObjectId { fixed: false, id }),
            SymbolKind::FixedStack(id) => Some(ObjectId { fixed: true, id }),
            _ => None,
        }
    })
}

fn name_of(object: &StackObject) -> String {
    format!("%{}stack.{}", if object.fixed { "fixed-" } else { "" }, object.id)
}

/// Fails if an object has less alignment than it asks for, or if two overlap. Fixed objects may overlap one another,
/// unless one is a spill slot.
fn check_placement<'f>(
    objects: impl Iterator<Item = &'f StackObject>,
    placement: &Placement,
) -> Result<(), FrameRelation> {
    let mut placed = Vec::new();
    for object in objects {
        let (Some(&start), Some(size @ 1..)) = (placement.addresses.get(&ObjectId::of(object)), object.size) else {
            continue;
        };
        // The saves of a prologue are aligned as their instructions need, which the proof checks.
        if !object.fixed && object.saved_register.is_none() && placement.alignment_at(start) < object.alignment {
            let detail =
                format!("{} asks for an alignment of {}, and does not have it", name_of(object), object.alignment);
            return Err(FrameRelation::Broken { rule: "stack-alignment", detail });
        }
        placed.push((start, start.plus(size.min(i64::MAX as u64) as i64), object));
    }
    placed.sort_by_key(|&(start, ..)| start);
    let is_argument = |object: &StackObject| object.fixed && !object.is_spill_slot;
    // RISC-V has one object for all that a push saves, beside one for each register.
    let is_save_area = |object: &StackObject| object.fixed && object.is_spill_slot && object.saved_register.is_none();
    let may_overlap = |one: &StackObject, other: &StackObject| {
        (is_argument(one) && is_argument(other)) || (is_save_area(one) && other.fixed && other.saved_register.is_some())
    };
    for (index, &(_, end, one)) in placed.iter().enumerate() {
        let mut overlapping = placed[index + 1..].iter().take_while(|&&(start, ..)| start < end);
        if let Some((.., other)) = overlapping.find(|(.., other)| !may_overlap(one, other) && !may_overlap(other, one))
        {
            let detail = format!("{} and {} overlap", name_of(one), name_of(other));
            return Err(FrameRelation::Broken { rule: "stack-overlap", detail });
        }
    }
    Ok(())
}
