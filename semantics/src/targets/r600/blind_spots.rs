//! Fields that the hardware heeds, and the model does not.

use std::collections::BTreeSet;

use crate::Program;

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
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
    ["kcache_mode0", "kcache_mode1", "eop"]
        .into_iter()
        .any(has_changed)
        .then_some("a changed cache mode or end of the program")
}
