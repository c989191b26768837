//! What *after* says of itself, which the next pass will believe.
//!
//! Equal values are not enough: one pass's *after* is the next one's *before*, so whatever a proof takes on trust from
//! *before* it must show of *after*. [`declarations`] goes through every field of MIR and says where it is checked.

mod declarations;
mod flags;
mod keys;
mod liveness;
mod memory;
mod operands;
mod reserved;
mod rules;
mod selection;
mod shrink_wrap;
mod unwinding;

use passproof_semantics::{Distrust, Program, Violation};
use rustc_hash::FxHashMap;

use crate::Options;
use crate::doubt::redefines_another_register;
pub(crate) use declarations::{changed_declaration, claims_more_in_place};
pub(crate) use flags::{all as all_flags, without_carried_flags, without_flags_beside_narrow_writes};
pub(crate) use memory::{Inherited, Source, are_inherited, weakening};
pub(crate) use selection::{selects_atomic, selects_indirect_global};
pub(crate) use shrink_wrap::save_and_restore_points;

/// The claims of *after* that are not those of *before*.
#[derive(Default)]
pub(crate) struct Review {
    /// Rules that the pass has broken.
    pub broken: Vec<Violation>,
    /// Something that rules out a proof, and is no evidence against the pass.
    pub doubt: Option<String>,
    /// Claims that hold if the functions are still equivalent once they are acted on.
    pub distrust: Distrust,
    /// The rule that is broken if they are not, unless *before* is itself wrong about the same register.
    pub suspect: Option<Violation>,
}

impl Review {
    /// `broken_before` are the rules that *before* breaks, apart from liveness.
    pub fn of(before: &Program, after: &Program, broken_before: &[Violation], options: &Options) -> Self {
        let mut review = Self::default();
        rules::review(before, after, broken_before, options.mends_allocation, &mut review);
        liveness::review(before, after, &mut review);
        shrink_wrap::review(before, after, options.ir, &mut review);
        review.distrust.added_flags = flags::added(before, after);
        review.doubt = review.doubt.or_else(|| operands::lost(before, after, options.ir));
        review.doubt = selection::doubt(before, after).map(String::from).or(review.doubt);
        let lacks_frame = || after.target.architecture.gpu().is_some_and(|gpu| gpu.lacks_frame(after));
        if options.lays_out_frame && lacks_frame() {
            review.doubt = Some("vector registers that must be saved, and no frame".into());
        }
        // The model does not have such a register written, and so takes it not to be live.
        if before.function.instructions().any(|it| redefines_another_register(it, before.target)) {
            let is_of_liveness = |violation: &Violation| matches!(violation.rule, "live-ins" | "liveness");
            if review.broken.iter().any(is_of_liveness) {
                review.broken.retain(|violation| !is_of_liveness(violation));
                review.doubt = Some("an implicit definition of another virtual register".into());
            }
        }
        review
    }
}

fn tally<K: std::hash::Hash + Eq>(items: impl Iterator<Item = K>) -> FxHashMap<K, usize> {
    let mut counts: FxHashMap<K, usize> = FxHashMap::default();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
