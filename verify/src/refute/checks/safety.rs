//! An access of *after* may fault only where *before* does: its footprint, its alignment, and the stack pointer.

use passproof_mir::{MemoryFlag, MemoryOperand, Operand};
use passproof_semantics::Access;
use passproof_smt::{Evaluator, Term};
use rustc_hash::FxHashSet;

use super::{Checklist, Subject};
use crate::promises::{Alignment, is_in_stack_object, reads_table};
use crate::refute::own_frame::is_in_own_frame;
use crate::refute::path::ExecutedAccess;
use crate::sides::{SideId, Sides};
use crate::span::{Span, bytes_in};

/// The most pairs of a byte of *after* and an access of *before* that are held against each other.
const MOST_FOOTPRINT_PAIRS: usize = 30_000;

impl Checklist<'_> {
    pub(super) fn footprint(&mut self, mut only: Option<&mut Evaluator>) {
        // Only what *before* stores to is known to be writable.
        for is_store in [false, true] {
            self.footprint_of(is_store, only.as_deref_mut());
        }
    }

    fn footprint_of(&mut self, is_store: bool, mut only: Option<&mut Evaluator>) {
        let (pair, Sides { before, after }) = (self.pair, self.accesses);
        let before = || before.iter().filter(|executed| executed.is_store || !is_store);
        let widened =
            before().filter(|executed| !executed.is_store).filter_map(|executed| pair.widened(&executed.access));
        let allowed: Vec<(Span, Term)> =
            before().map(|executed| executed.access).chain(widened).map(|it| (Span::of(&it), it.guard)).collect();
        let exact: FxHashSet<(Span, Term)> = allowed.iter().copied().collect();
        let concrete: FxHashSet<(&str, u128)> = only
            .iter_mut()
            .flat_map(|state| before().flat_map(|executed| bytes_in(state, &executed.access)).collect::<Vec<_>>())
            .collect();
        let mut pairs = 0;
        for executed in after.iter().filter(|executed| executed.is_store == is_store) {
            if pairs > MOST_FOOTPRINT_PAIRS {
                break;
            }
            let (span, guard) = (Span::of(&executed.access), executed.access.guard);
            if exact.contains(&(span, guard)) || pair.is_in_allocated_stack(&executed.access) {
                continue;
            }
            let passes = only
                .as_mut()
                .is_some_and(|state| bytes_in(state, &executed.access).iter().all(|byte| concrete.contains(byte)));
            if passes || (!is_store && self.is_dereferenceable(&executed.access)) {
                continue;
            }
            let is_allocated = match is_in_own_frame(pair, &executed.access) {
                true => pair.lies_in_allocated_stack(&executed.access),
                false => Term::bit(false),
            };
            for byte in (0..span.bytes).map(|byte| span.part(byte, 1)) {
                let is_plain = |(other, its_guard): &(Span, Term)| {
                    other.position_of(&byte).is_some() && (*its_guard == guard || its_guard.is_true())
                };
                if !allowed.iter().any(is_plain) {
                    pairs += allowed.len();
                    let is_touched =
                        Term::any(allowed.iter().map(|(other, its_guard)| *its_guard & other.holds_start_of(&byte)));
                    let is_own = is_in_stack_object(&pair.before, &byte)
                        | is_allocated
                        | pair.is_private_to_a_side(byte.space, byte.address());
                    self.forbid(Subject::Footprint(*executed, byte.address()), guard & !is_touched & !is_own);
                }
            }
        }
    }

    /// If *before* goes below the stack pointer too, it may know of a red zone that we do not.
    pub(super) fn below_stack(&mut self) {
        let is_below = |executed: &ExecutedAccess| executed.access.guard & self.pair.is_below_stack(&executed.access);
        // Objects that await their layout lie wherever the stack pointer will be put.
        let is_on_stack = |executed: &&ExecutedAccess| self.pair.is_from_stack_pointer(executed.access.address);
        let in_frame = |side: SideId| self.accesses[side].iter().filter(is_on_stack);
        let exposed: Vec<(ExecutedAccess, Term)> =
            in_frame(SideId::After).map(|executed| (*executed, is_below(executed))).collect();
        if exposed.iter().all(|(_, is_below)| is_below.is_false()) {
            return;
        }
        let is_safe_before = !Term::any(in_frame(SideId::Before).map(is_below));
        for (executed, is_below) in exposed {
            self.forbid(Subject::BelowStack(executed), is_below & is_safe_before);
        }
    }

    /// Whether a load of *after* reads what may be read anywhere: the stack, a table, or what *before* says may be.
    fn is_dereferenceable(&self, access: &Access) -> bool {
        let (before, after) = (&self.pair.before, &self.pair.after);
        let is_known = |operand: &MemoryOperand| {
            operand.is(MemoryFlag::Dereferenceable)
                && before.ops.iter().any(|op| op.instruction.memory.contains(operand))
        };
        // The linker makes such an address, perhaps of a table entry that a pseudo-instruction read unseen.
        let is_relocated =
            |operand: &Operand| matches!(operand, Operand::Symbol(symbol) if symbol.target_flags.is_some());
        let stack = self.pair.stack_on_entry().filter(|top| top.width() == access.address.width());
        let depth = stack.and_then(|top| (top - access.address).as_constant());
        depth.is_some_and(|depth| (access.bytes.into()..=before.function.frame.stack_size.into()).contains(&depth))
            || reads_table(after, access)
            || after.ops[access.site].instruction.operands.iter().any(is_relocated)
            || matches!(access.operands(after).collect::<Vec<_>>()[..], [operand] if is_known(operand))
    }

    pub(super) fn alignment(&mut self) {
        let promised: Vec<Alignment> =
            self.accesses.before.iter().map(|executed| self.pair.alignment_of(&executed.access)).collect();
        for executed in self.accesses.after.iter().filter(|executed| executed.access.alignment > 1) {
            let needed = Alignment::needed_by(&executed.access);
            if !promised
                .iter()
                .any(|promise| promise.gives(&needed) && (promise.guard == needed.guard || promise.guard.is_true()))
            {
                self.forbid(Subject::Alignment(*executed), !needed.condition());
            }
        }
    }
}
