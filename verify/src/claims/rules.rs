//! Which of the rules that *after* breaks are the pass's doing.

use passproof_mir::Name;
use passproof_semantics::{Op, Program, Violation, violations_but_liveness};
use rustc_hash::FxHashMap;

use super::Review;

/// The rule, the opcode and what is wrong with it.
type Fault<'v> = (&'static str, Name, &'v str);

fn fault<'v>(program: &Program, violation: &'v Violation) -> Fault<'v> {
    (violation.rule, program.ops[violation.site].instruction.opcode, &violation.detail)
}

/// A fault of *before* excuses only itself. One that a pass may have copied or rewritten is left undecided.
pub(super) fn review(before: &Program, after: &Program, broken_before: &[Violation], mends: bool, review: &mut Review) {
    let may_wait = |program: &Program, violation: &Violation| {
        program.target.architecture.may_be_mended_later(violation.rule, &program.ops[violation.site])
    };
    let (waiting, mut broken_after): (Vec<Violation>, Vec<Violation>) =
        violations_but_liveness(after).into_iter().partition(|violation| may_wait(after, violation));
    // These are the passes between the selector and `finalize-isel`.
    if before.is_in_selection() && !before.function.has_types() {
        let architecture = after.target.architecture;
        broken_after.retain(|it| !architecture.is_mended_by_custom_inserter(it.rule, &after.ops[it.site]));
    }
    let is_allocating = || before.ops.iter().flat_map(Op::defs).any(|(def, _)| def.register.as_virtual().is_some());
    if mends && !is_allocating() {
        review.broken.extend(waiting);
    } else if !waiting.is_empty() && !is_allocating() && !broken_before.iter().any(|it| may_wait(before, it)) {
        broken_after.extend(waiting);
    }
    let mut excuses: FxHashMap<Fault, usize> = FxHashMap::default();
    for violation in broken_before {
        *excuses.entry(fault(before, violation)).or_default() += 1;
    }
    for violation in &broken_after {
        let count = |all: &[Violation]| all.iter().filter(|other| other.rule == violation.rule).count();
        // A function that is not for this subtarget leads a pass to any instruction.
        let is_misplaced = violation.rule == "subtarget" && count(broken_before) > 0;
        match excuses.get_mut(&fault(after, violation)) {
            // Neither side can be emitted for this CPU, however often it has the opcode.
            Some(_) if is_misplaced => {}
            Some(left @ 1..) => *left -= 1,
            None if !is_misplaced && count(&broken_after) > count(broken_before) => {
                review.broken.push(violation.clone())
            }
            _ => {
                _ = review.doubt.get_or_insert_with(|| format!("the rule {}, which before breaks too", violation.rule))
            }
        }
    }
}
