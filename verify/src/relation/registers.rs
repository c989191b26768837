//! Which registers of the two sides correspond.

use passproof_mir::{Function, Instruction, Name, Property, Register};
use rustc_hash::FxHashSet;

use super::{FrameRelation, objects_named_by};

#[derive(Clone, Copy)]
pub(crate) struct RegisterRelation {
    /// Whether a register that survives the pass keeps its value even if nothing reads it. `None` if the pass is not
    /// known.
    pub keeps_values: Option<bool>,
    /// A value of *before* may be anywhere in *after*: in another register, in a part of a wider one, or in the frame.
    /// Otherwise most are in the register of the same name, once *before* is [`numbered_like`] *after*. This only guides
    /// the search for a proof.
    pub is_reassigned: bool,
    /// Virtual registers are spilled, or given physical ones.
    pub is_allocating: bool,
}

impl RegisterRelation {
    pub(super) fn between(
        before: &Function,
        after: &Function,
        frame: &FrameRelation,
        keeps_values: Option<bool>,
    ) -> Self {
        let has_virtuals = |function: &Function| {
            function.instructions().flat_map(Instruction::registers).any(|it| it.register.as_virtual().is_some())
        };
        let named = |function: &'_ Function| function.instructions().flat_map(objects_named_by).collect::<Vec<_>>();
        let changes_slots = matches!(frame, FrameRelation::Spills(_)) && keeps_values != Some(true) && {
            let (mut old, mut new) = (named(before), named(after));
            // A pass that only moves or removes spills and reloads leaves each value in its slot.
            let is_permuted = old.len() == new.len() && old != new;
            old.sort_unstable();
            new.sort_unstable();
            is_permuted || new.iter().any(|id| old.binary_search(id).is_err())
        };
        let leaves_ssa = || has_virtuals(before) && (!has_virtuals(after) || !after.implies(Property::Ssa));
        let is_reassigned = frame.is_layout()
            || changes_slots
            || (keeps_values != Some(true) && before.blocks.len() > 1 && leaves_ssa());
        let is_allocating = has_virtuals(before) && (changes_slots || !has_virtuals(after));
        Self { keeps_values, is_reassigned, is_allocating }
    }
}

/// llc numbers registers anew as it reads a file. Gives *before* those numbers if *after* seems to have them.
pub(super) fn numbered_like(before: &Function, after: &Function) -> Option<Function> {
    if before.is_numbered_like_llc() {
        return None;
    }
    let definitions = |function: &Function| -> FxHashSet<(Name, Register)> {
        function
            .instructions()
            .filter_map(|instruction| Some((instruction.opcode, instruction.defs().next()?.register)))
            .collect()
    };
    let (renumbered, wanted) = (before.renumbered(), definitions(after));
    let likeness = |function: &Function| definitions(function).intersection(&wanted).count();
    (likeness(&renumbered) > likeness(before)).then_some(renumbered)
}
