//! Repeats rounds until the loop invariants are inductive.

use passproof_semantics::DecodeError;

use super::context::{Context, RoundResult};
use super::decider::Decider;
use super::first_guess::{FirstGuess, keeps_names};
use super::gap::Gap;
use super::product::Product;
use super::round::{self, Ending, Invariants};
use crate::pair::Pair;
use crate::thrift::Thrift;

const MOST_ROUNDS: usize = 48;

/// The result has no gap only if it is that of a whole round which weakened no invariant.
pub(super) fn last_round(pair: &Pair, product: &Product, decider: &mut Decider) -> Result<RoundResult, DecodeError> {
    let has_loop = product.reverse_post_order().any(|node| product.is_loop_header(node));
    if has_loop && !decider.counts_trips && keeps_names(pair) {
        let result = decider.on_trial(|decider| rounds_from(FirstGuess::ByName, pair, product, decider));
        let is_thrifty = decider.thrift == Thrift::Thrifty;
        match result {
            // Stronger invariants may need no assumption.
            Ok(result) if !result.has_failed() && (result.assumptions.is_empty() || is_thrifty) => return Ok(result),
            result if is_thrifty && decider.uses_solver => return result,
            _ => {}
        }
    }
    rounds_from(FirstGuess::Strongest, pair, product, decider)
}

fn rounds_from(
    first_guess: FirstGuess,
    pair: &Pair,
    product: &Product,
    decider: &mut Decider,
) -> Result<RoundResult, DecodeError> {
    let mut context = Context::new(pair, product, decider);
    let mut invariants = Invariants::new(first_guess);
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
