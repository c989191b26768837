//! The stack of a function whose frame is laid out.
//!
//! A signal or an interrupt may overwrite whatever lies below the stack pointer, but for a red zone. What lies between
//! the stack pointer and where it stood on entry is the function's own.

use passproof_semantics::{Abi, Access, Program, StackTop};
use passproof_smt::{Term, inputs_of};

use crate::pair::Pair;

/// How far below the stack pointer memory counts as part of the stack.
pub(crate) const DEEPEST_FRAME: i64 = 1 << 20;

/// A stack with this alignment is one whose pointer the hardware checks.
const CHECKED_ALIGNMENT: u32 = 16;

/// Where the stack pointer of one side has been within a node.
#[derive(Default)]
pub(crate) struct StackMoves {
    latest_rise: Option<Term>,
    /// The points at which it stopped rising and fell again. All below such a peak is lost.
    peaks: Vec<Term>,
    /// The remainders that it has had, where AArch64 would fault on an access through it.
    misalignments: Vec<u128>,
}

impl StackMoves {
    /// A move by an unknown amount may be either way.
    pub fn note(&mut self, from: Term, to: Term, abi: &Abi) {
        let step = height(to, from);
        if step.is_none_or(|step| step < 0) {
            self.peaks.extend(self.latest_rise);
        }
        if step != Some(0) {
            self.latest_rise = step.is_none_or(|step| step > 0).then_some(to);
        }
        if let (Some((_, CHECKED_ALIGNMENT)), 0) = (&abi.stack_pointer, abi.pushed_by_call) {
            let remainder = (to & i64::from(CHECKED_ALIGNMENT - 1)).as_constant();
            self.misalignments.extend(remainder.filter(|&remainder| remainder != 0));
        }
    }

    /// For a move that other checks cover.
    pub fn forget_rise(&mut self) {
        self.latest_rise = None;
        self.peaks.clear();
    }

    /// What is wrong with the latest move of *after*, given those of *before*.
    pub fn fault_beside(&self, before: &Self) -> Option<&'static str> {
        let is_reached = |&top: &Term| {
            let is_as_high = |peak: &Term| peak.contains_undefined() || height(*peak, top).is_some_and(|it| it >= 0);
            before.peaks.iter().any(is_as_high)
        };
        if !self.peaks.last().is_none_or(is_reached) || self.peaks.len() > before.peaks.len() {
            return Some("stack that is released and allocated again");
        }
        let is_new = |remainder: &u128| !before.misalignments.contains(remainder);
        self.misalignments.last().is_some_and(is_new).then_some("a misaligned stack pointer")
    }
}

/// How far `address` lies above `top`, if that is a constant.
fn height(address: Term, top: Term) -> Option<i64> {
    let distance = (address.without_poison() - top).as_constant()?;
    let unused = 128 - top.width();
    Some(((distance << unused) as i128 >> unused) as i64)
}

impl Pair<'_> {
    /// The stack pointer as the function is entered.
    pub fn stack_on_entry(&self) -> Option<Term> {
        self.before.abi.stack_on_entry()
    }

    fn red_zone(&self) -> i64 {
        let Program { target, function, .. } = self.before;
        let declared = self.relation.ir.and_then(|ir| ir.function(&function.name));
        match declared.and_then(|it| it.attribute("noredzone")) {
            Some(_) => 0,
            None => target.architecture.red_zone(target, function).into(),
        }
    }

    /// The condition that the access begins below the stack pointer and the red zone.
    pub fn is_below_stack(&self, access: &Access) -> Term {
        let StackTop::At(top) = access.stack_top else { return Term::bit(false) };
        (top - self.red_zone() - 1 - access.address.without_poison()).ult(DEEPEST_FRAME)
    }

    /// Whether the access is plainly to stack that the function has allocated and not yet released.
    pub fn is_in_allocated_stack(&self, access: &Access) -> bool {
        let is_above_top = match access.stack_top {
            StackTop::At(top) => height(access.address, top).is_some_and(|height| height >= -self.red_zone()),
            StackTop::Stepping => true,
            StackTop::Unknown => false,
        };
        let below_entry = || height(access.address, self.stack_on_entry()?);
        is_above_top && below_entry().is_some_and(|height| height + i64::from(access.bytes) <= 0)
    }

    /// As [`Self::is_in_allocated_stack`], as a condition on the state.
    pub fn lies_in_allocated_stack(&self, access: &Access) -> Term {
        let Some(entry) = self.stack_on_entry() else { return Term::bit(false) };
        let (depth, bytes) = match access.stack_top {
            StackTop::At(top) => (entry - top + self.red_zone(), i64::from(access.bytes)),
            StackTop::Stepping => (Term::signed(DEEPEST_FRAME - 1, entry.width()), i64::from(access.bytes)),
            StackTop::Unknown => return Term::bit(false),
        };
        let below_entry = entry - access.address;
        depth.ult(DEEPEST_FRAME) & below_entry.uge(bytes) & depth.uge(below_entry)
    }

    /// Whether an access of *after* is no more exposed to a signal than those of *before* to the same address.
    /// `has_called` says whether a callee may have handed back a pointer into the frame.
    pub fn is_as_safe_from_signals(
        &self,
        access: &Access,
        sources: impl Iterator<Item = Access>,
        has_called: bool,
    ) -> bool {
        let StackTop::At(top) = access.stack_top else { return true };
        let own_height = height(access.address, top);
        if own_height.is_some_and(|height| height >= -self.red_zone()) {
            return true;
        }
        let mut sources = sources.peekable();
        if sources.peek().is_none() {
            return own_height.is_none();
        }
        let is_no_safer = |source: Access| match source.stack_top {
            StackTop::At(old) => old.contains_undefined() || height(old, top).is_some_and(|height| height >= 0),
            // A push or a pop is within the stack, so it excuses no access that is plainly below it.
            StackTop::Stepping | StackTop::Unknown => own_height.is_none(),
        };
        sources.any(is_no_safer) || (own_height.is_none() && !has_called && self.is_from_caller(access.address))
    }

    /// Whether the address is computed from the stack pointer.
    pub fn is_from_stack_pointer(&self, address: Term) -> bool {
        inputs_of(self.stack_on_entry().as_slice())
            .iter()
            .any(|&(pointer, _)| address.depends_outside_memory_on(pointer))
    }

    /// Whether the address is made only of what the function is entered with, other than the stack pointer.
    pub fn is_from_caller(&self, address: Term) -> bool {
        let pointer = inputs_of(self.stack_on_entry().as_slice());
        inputs_of(&[address]).iter().all(|input| input.0.index() == 0 && !pointer.contains(input))
    }
}
