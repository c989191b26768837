//! Tells a function that a pass has left alone.

use passproof_mir::Function;
use passproof_semantics::Target;

use crate::claims::{changed_declaration, claims_more_in_place, save_and_restore_points};
use crate::relation::FrameRelation;

/// Whether the pass has left the function as llc read it.
pub fn is_unchanged(before: &Function, after: &Function, target: &Target) -> bool {
    let as_loaded = || {
        target
            .architecture
            .gpu()
            .and_then(|gpu| gpu.as_loaded(target, before))
            .is_some_and(|loaded| loaded.same_code(after))
    };
    let has_same_code =
        before.same_code(after) || (before.instructions().count() == after.instructions().count() && as_loaded());
    has_same_code
        && save_and_restore_points(before) == save_and_restore_points(after)
        && !claims_more_in_place(before, after)
        && changed_declaration(before, after, target, &FrameRelation::Same).is_none()
}
