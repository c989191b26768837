//! How *after* stands to *before*. Every check of a pair starts from this one value.

mod dropped;
mod frame;
mod registers;
mod results;
mod selection;

use std::borrow::Cow;

use passproof_mir::Function;
use passproof_mir::ir::IrModule;
use passproof_semantics::{DecodeError, Program, SelectionStage, Target};

use crate::Options;
use crate::sides::SideId;
pub(crate) use dropped::may_hide_ordering;
pub(crate) use frame::{
    CHANGED_FRAME, FrameRelation, has_plain_convention, is_laid_out, is_laid_out_by, is_pool_realigned, is_spill_slot,
    objects_named_by,
};
use registers::RegisterRelation;
pub(crate) use selection::is_block_operation;

/// It has a field for each kind of state that the sides may keep in different places.
pub(crate) struct Relation<'a> {
    /// With its virtual registers numbered, and its stack objects merged, as in `after`.
    pub before: Cow<'a, Function>,
    pub after: Cow<'a, Function>,
    pub registers: RegisterRelation,
    pub frame: FrameRelation,
    /// `None` unless the pair is from instruction selection.
    pub selection: Option<SelectionStage>,
    /// The IR that the memory operands of *before* refer to.
    pub ir: Option<&'a IrModule>,
}

/// How to read an *after* that has lost what LLVM lets a pass drop, such as a volatile access's memory operand.
#[derive(Clone, Copy)]
pub(crate) enum Dropped {
    /// Take it from *before*.
    Restore,
    /// Take *after* as it is written.
    Leave,
}

impl<'a> Relation<'a> {
    pub fn new(
        before: &'a Function,
        after: &'a Function,
        target: &Target,
        options: &Options<'a>,
        dropped: Dropped,
    ) -> Self {
        let renumbered = registers::numbered_like(before, after);
        if let Some(stage) = selection::stage(before, after, options) {
            return Self::of_selection(
                renumbered.map_or(Cow::Borrowed(before), Cow::Owned),
                after,
                target,
                options,
                stage,
            );
        }
        let restored = match dropped {
            Dropped::Restore => dropped::restored(before, after, target),
            Dropped::Leave => None,
        };
        let mut before = renumbered.map_or(Cow::Borrowed(before), Cow::Owned);
        let mut after = restored.map_or(Cow::Borrowed(after), Cow::Owned);
        before = results::placed_as_in(&before, &after, target).map_or(before, Cow::Owned);
        if let Some([old, new]) = target.architecture.with_convention_spelt_out([&before, &after], options.ir, target) {
            (before, after) = (Cow::Owned(old), Cow::Owned(new));
        }
        if let Some([old, new]) = frame::with_ordinary_objects(&before, &after, target) {
            (before, after) = (Cow::Owned(old), Cow::Owned(new));
        }
        if let Some(gpu) = target.architecture.gpu() {
            let [old, new] = gpu.restated(&before, &after, target);
            (before, after) = (old.map_or(before, Cow::Owned), new.map_or(after, Cow::Owned));
        } else if frame::is_laid_out_by(&before, &after) {
            after = Cow::Owned(frame::with_fixed_objects_of(&before, &after));
        }
        let mut ir = options.ir;
        let mut has_merged = false;
        let mut frame = match frame::colouring::apply(&before, &after, target, options) {
            Some(Err(frame)) => frame,
            Some(Ok(coloured)) => {
                before = Cow::Owned(coloured.before);
                has_merged = coloured.has_merged;
                ir = if has_merged { None } else { ir };
                FrameRelation::between(&before, &after, target, ir)
            }
            None => FrameRelation::between(&before, &after, target, ir),
        };
        let registers = RegisterRelation::between(&before, &after, &frame, options.keeps_values);
        // A second return from `setjmp` may find a slot or a register given to another value.
        let moves_values = has_merged || (registers.is_reassigned && !frame.is_layout());
        if moves_values && before.key("exposesReturnsTwice") == Some("true") {
            frame = FrameRelation::Unknown("a call that returns twice");
        }
        Self { before, after, registers, frame, selection: None, ir }
    }

    fn of_selection(
        before: Cow<'a, Function>,
        after: &'a Function,
        target: &Target,
        options: &Options<'a>,
        stage: SelectionStage,
    ) -> Self {
        let (before, after, frame) = match selection::restated(&before, after, target) {
            Ok([old, new]) => {
                let frame = FrameRelation::between(&old, &new, target, options.ir);
                (Cow::Owned(old), Cow::Owned(new), frame)
            }
            Err(change) => (before, Cow::Borrowed(after), FrameRelation::Unknown(change)),
        };
        let registers =
            RegisterRelation { keeps_values: options.keeps_values, is_reassigned: true, is_allocating: false };
        Self { before, after, registers, frame, selection: Some(stage), ir: options.ir }
    }

    /// One side, with its stack objects where this relation has them.
    pub fn program(&self, side: SideId, target: &'a Target) -> Result<Program<'_>, DecodeError> {
        let function = match side {
            SideId::Before => &self.before,
            SideId::After => &self.after,
        };
        Ok(self.placed(side, Program::decode(function, target)?))
    }

    pub fn placed<'p>(&self, side: SideId, program: Program<'p>) -> Program<'p> {
        let mut program = program.being_allocated(self.registers.is_allocating).in_selection(self.selection);
        if let Some(stage) = self.selection {
            program.latitude = selection::latitude([&self.before, &self.after], side, stage);
        }
        match self.frame.placements() {
            Some(placements) => program.with_placement(placements[side].clone()),
            None => program,
        }
    }
}
