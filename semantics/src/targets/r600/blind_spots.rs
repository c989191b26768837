//! Fields that the hardware heeds, and the model does not.

use std::collections::BTreeSet;

use super::control::{is_clause, is_disabled_clause, is_finalized};
use super::lane::{Lane, Source};
use crate::{Program, Trait};

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    if is_finalized(before) || is_finalized(after) {
        return Some("control-flow words");
    }
    let has_changed = |field: &str| {
        let [old, new]: [Vec<i64>; 2] =
            [before, after].map(|it| it.ops.iter().filter_map(|op| op.immediate(field)).collect());
        // Merged or repeated instructions keep the settings in use, and the first clause markers have none to keep.
        let in_use = |values: &[i64]| values.iter().copied().filter(|&value| value != 0).collect::<BTreeSet<i64>>();
        if old.len() == new.len() {
            old != new
        } else {
            !old.is_empty() && !new.is_empty() && in_use(&old) != in_use(&new)
        }
    };
    let is_changed = ["kcache_mode0", "kcache_mode1", "eop"].into_iter().any(has_changed)
        || unlocked_reads(after) > unlocked_reads(before)
        || stores_from_end(after) != stores_from_end(before);
    is_changed.then_some("a changed cache mode or end of the program")
}

/// How many sources read a line of the constant cache that their clause has not locked. Mode 1 locks one line of 64
/// elements, and mode 2 locks two.
fn unlocked_reads(program: &Program) -> usize {
    let (mut modes, mut count) = ([0, 0], 0);
    for op in &program.ops {
        if is_clause(op) && !is_disabled_clause(op) {
            modes = ["kcache_mode0", "kcache_mode1"].map(|field| op.immediate(field).unwrap_or(0));
        }
        for source in Lane::of(op).into_iter().flat_map(|lane| lane.sources) {
            if let Source::Cached { element } = source {
                count += usize::from(i64::from(element % 128) >= 64 * modes[usize::from(element >= 4 * 160)]);
            }
        }
    }
    count
}

/// How many stores and exports there are from the first that ends the program on.
fn stores_from_end(program: &Program) -> usize {
    let rest = program.ops.iter().skip_while(|op| op.immediate("eop").unwrap_or(0) == 0);
    rest.filter(|op| op.is(Trait::Stores) || op.is(Trait::SideEffects)).count()
}
