//! Repeats rounds until the loop invariants are inductive.

use passproof_semantics::DecodeError;

use super::context::{Context, RoundResult};
use super::decider::Decider;
use super::gap::Gap;
use super::product::Product;
use super::round::{self, Ending, Invariants};
use crate::pair::Pair;

const MOST_ROUNDS: usize = 48;

/// The result has no gap only if it is that of a whole round which weakened no invariant.
pub(super) fn last_round(pair: &Pair, product: &Product, decider: &mut Decider) -> Result<RoundResult, DecodeError> {
    let mut context = Context::new(pair, product, decider);
    let mut invariants = Invariants::default();
    for number in 0..MOST_ROUNDS {
        let previous_failure = context.result.failed_node();
        context.begin_round();
        if round::run(&mut context, &mut invariants, previous_failure)? == Ending::Weakened {
            continue;
        }
        // A hoisted load is matched with one in a later node, which only a second round knows of.
        if number == 0 && context.result.may_have_hoisted && product.node_count() > 1 {
            continue;
        }
        if let Some((gap, _)) = &mut context.result.gap
            && context.decider.has_met_limit()
        {
            gap.reason += "; the solver reached its limit";
        }
        return Ok(context.result);
    }
    let reason = format!("no loop invariant was found in {MOST_ROUNDS} rounds");
    context.result.fail(|| Gap::new(reason, "a loop invariant"));
    Ok(context.result)
}
