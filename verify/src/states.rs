//! Concrete start states.

use passproof_semantics::Target;
use passproof_smt::{Evaluator, Fill, Symbol, Term, Valuation};
use rand::seq::IndexedRandom;
use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The most inputs that are tried for moving one address.
const MOST_NUDGED: usize = 6;

/// A state in which everything is random.
pub(crate) fn sample(target: &Target, seed: u64) -> Valuation {
    filled(target, Fill::Random(seed), seed)
}

/// A random state in which every pointer is aligned, those in memory too.
pub(crate) fn aligned(target: &Target, seed: u64) -> Valuation {
    filled(target, Fill::Aligned(seed), seed)
}

fn filled(target: &Target, fill: Fill, seed: u64) -> Valuation {
    let mut state = Valuation::new(fill);
    let mut random = None;
    let mut next = || random.get_or_insert_with(|| ChaCha8Rng::seed_from_u64(seed)).next_u64();
    if let Some(gpu) = target.architecture.gpu() {
        gpu.shape_state(target, &mut state, &mut next);
    }
    state
}

/// A state that is likely to show a bug: aligned pointers that lie close together, boundary values, and the function's
/// own constants.
pub(crate) fn adversarial(
    target: &Target,
    inputs: &[(Symbol, u32)],
    constants: &[u128],
    random: &mut ChaCha8Rng,
) -> Valuation {
    let mut state = Valuation::new(Fill::Random(random.next_u64()));
    let shared_pointer = u128::from(random.random_range(1..64_u32)) << 12;
    let percent_odd = *[0, 0, 15, 40, 80].choose(random).unwrap_or(&0);
    let percent_shared = *[0, 30, 90].choose(random).unwrap_or(&0);
    for &(symbol, bits) in inputs {
        let value = match (random.random_ratio(percent_odd, 100) || bits <= 8, random.random_ratio(percent_shared, 100))
        {
            (true, _) => odd_value(bits, constants, random),
            (_, true) => shared_pointer + 8 * random.random_range(0..3_u128),
            _ => random.random::<u128>() << 8,
        };
        state.variables.insert(symbol, value);
    }
    if let Some(gpu) = target.architecture.gpu() {
        gpu.shape_state(target, &mut state, &mut || random.next_u64());
    }
    state
}

fn odd_value(bits: u32, constants: &[u128], random: &mut ChaCha8Rng) -> u128 {
    let near = match random.random_range(0..6) {
        0 | 1 => 0,
        2 => 1 << (bits.min(*[8, 16, 32, 64].choose(random).unwrap_or(&64)) - 1),
        3 => constants.choose(random).copied().unwrap_or(0),
        4 => random.random_range(0..64),
        _ => random.random(),
    };
    near.wrapping_add_signed(*[0, 0, 0, 1, -1].choose(random).unwrap_or(&0))
}

/// Changes inputs of `term` until its bits under `mask` are those of `wanted`, if adding to them gets there.
pub(crate) fn nudge(state: &mut Valuation, term: Term, wanted: u128, mask: u128) {
    // An address may be kept in two 32-bit registers.
    for shift in [0, 32] {
        let error = |state: &Valuation| wanted.wrapping_sub(Evaluator::new(state).eval(term).bits) & mask;
        let mut evaluator = Evaluator::new(state);
        let missing = wanted.wrapping_sub(evaluator.eval(term).bits) & mask;
        if (missing >> shift) as u32 == 0 {
            continue;
        }
        let inputs = evaluator.inputs();
        let mut variables: Vec<Symbol> = inputs.variables.into_keys().collect();
        let mut pointers: Vec<(Symbol, u128)> = inputs
            .bytes
            .keys()
            .filter(|(memory, at)| !inputs.bytes.contains_key(&(*memory, at.wrapping_sub(1))))
            .copied()
            .collect();
        variables.sort_unstable();
        pointers.sort_unstable();
        let changed = |step: u128| {
            let in_memory = pointers.iter().map(move |&pointer| (None, Some(pointer), step));
            in_memory.chain(variables.iter().map(move |&symbol| (Some(symbol), None, step))).take(MOST_NUDGED)
        };
        let steps = [missing >> shift, (missing >> shift).wrapping_neg()];
        let mut trials = steps.into_iter().flat_map(changed).map(|(variable, pointer, step)| {
            let mut trial = state.clone();
            variable
                .into_iter()
                .for_each(|symbol| _ = trial.variables.insert(symbol, state.variable(symbol, 128).wrapping_add(step)));
            pointer.into_iter().for_each(|(memory, address)| {
                add_in_memory(&mut trial, memory, address, step, term.width().div_ceil(8))
            });
            trial
        });
        match trials.find(|trial| error(trial).trailing_zeros() >= shift + 32) {
            Some(trial) => *state = trial,
            None => return,
        }
    }
}

fn add_in_memory(state: &mut Valuation, memory: Symbol, address: u128, step: u128, bytes: u32) {
    let addresses = (0..bytes).map(|byte| address.wrapping_add(byte.into()));
    let value = addresses.clone().rev().fold(0, |value, at| value << 8 | u128::from(state.byte(memory, at)));
    state.bytes.extend(addresses.zip(value.wrapping_add(step).to_le_bytes()).map(|(at, byte)| ((memory, at), byte)));
}
