//! The inputs that a function is tried on.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::signature::{Module, Type};

pub(super) struct Call {
    /// Each with its type.
    pub arguments: Vec<String>,
    /// Memory holds random words from this seed, with only the bits of the mask.
    pub seed: u32,
    pub mask: u32,
}

impl Call {
    pub fn intricacy(&self) -> usize {
        self.arguments.iter().map(String::len).sum()
    }
}

pub(super) fn calls(module: &Module, ir: &str, hints: &[u128], count: usize) -> Vec<Call> {
    let mut rng = SmallRng::seed_from_u64(1);
    let words = ir.split(|c: char| c.is_whitespace() || ",)>".contains(c));
    let constants: Vec<u128> = words.filter_map(|word| word.parse::<i128>().ok()).map(|it| it as u128).collect();
    let call = |_| {
        let mut objects = 0;
        let mut arguments = Vec::new();
        for parameter in &module.function.parameters {
            let value = if parameter.r#type.text == "ptr" {
                objects += u32::from(parameter.is_noalias);
                let own = if parameter.is_noalias { objects } else { 0 };
                let middle = (2 * own + 1) * module.reach + 16 * rng.random_range(0..3);
                format!("getelementptr (i8, ptr @memory, i32 {middle})")
            } else {
                value(parameter.r#type, hints, &constants, &mut rng)
            };
            arguments.push(format!("{} {}{value}", parameter.r#type.text, parameter.extension));
        }
        let masks = [u32::MAX, u32::MAX, 0x8000_0083, 0x0303_0303];
        Call { arguments, seed: rng.random::<u32>() | 1, mask: masks[rng.random_range(0..masks.len())] }
    };
    (0..count).map(call).collect()
}

fn value(r#type: Type, hints: &[u128], constants: &[u128], rng: &mut SmallRng) -> String {
    let bits = r#type.bits;
    // A hint is a whole register.
    let mut hint = hints.choose(rng).copied().filter(|_| rng.random_bool(0.35));
    r#type.constant(|| {
        let power = 1_u128 << rng.random_range(0..bits);
        let nearby = rng.random_range(-1..=1_i128) as u128;
        let lane = match (hint, rng.random_range(0..8)) {
            (Some(hint), _) => hint,
            (_, 0) => 0,
            (_, 1) => rng.random_range(-8..=66_i128) as u128,
            (_, 2) => power.wrapping_add(nearby),
            (_, 3) => power.wrapping_neg().wrapping_add(nearby),
            (_, 4) => constants.choose(rng).map_or(0, |constant| constant.wrapping_add(nearby)),
            (_, 5) if r#type.is_float() => (rng.random::<u128>() & (u128::MAX >> (131 - bits))) | 1 << (bits - 2),
            _ => rng.random(),
        };
        hint = hint.map(|hint| hint.checked_shr(bits).unwrap_or(0));
        let number = (lane << (128 - bits)) as i128 >> (128 - bits);
        if r#type.is_float() { format!("bitcast (i{bits} {number} to {})", r#type.element) } else { number.to_string() }
    })
}
