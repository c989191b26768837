//! ARM's own passes, and the references for `arm-ldst-opt` and `arm-prera-ldst-opt`.

mod access;
mod block;
mod faults;
mod gathering;
mod returns;
mod rules;
mod sketches;
mod stepping;

use passproof_mir::{Function, Property};

use crate::{Context, Pass, Reference};
pub(super) use block::extent;
use block::{Rewrite, rewrite_blocks};
pub(super) use sketches::SUITES;

const fn pass(name: &'static str, class: &'static str) -> Pass {
    Pass::new(name, class).at_home_on("armv7-linux-gnueabihf", "cortex-a15")
}

pub(crate) static PASSES: &[Pass] = &[
    pass("arm-ldst-opt", "ARMLoadStoreOpt").keeping_values().mending_allocation().with_reference(&MERGING),
    pass("arm-prera-ldst-opt", "ARMPreAllocLoadStoreOpt").keeping_values().with_reference(&PAIRING),
    pass("arm-cp-islands", "ARMConstantIslands"),
];

static MERGING: Reference = Reference { rewrite: merge, faults: faults::AFTER_ALLOCATION };
static PAIRING: Reference = Reference { rewrite: pair, faults: faults::BEFORE_ALLOCATION };

fn merge(function: &mut Function, context: &Context) {
    // In an order in which each makes work for the later ones.
    let rewrites: [Rewrite; 5] = [
        gathering::gather_list,
        gathering::gather_pair,
        stepping::fold_step,
        returns::fold_into_pop,
        returns::skip_link_register,
    ];
    if function.classes.is_empty() {
        rewrite_blocks(function, context, &[gathering::split_pair], &rewrites);
    }
}

fn pair(function: &mut Function, context: &Context) {
    if function.implies(Property::Ssa) {
        rewrite_blocks(function, context, &[], &[gathering::gather_pair, stepping::fold_step]);
    }
}
