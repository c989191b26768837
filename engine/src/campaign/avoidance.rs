//! Spends less time on a bug once it is known.
//!
//! A failure costs as much as dozens of proofs. So a campaign learns which signs in a pass's output go with failures that
//! it has met before, and sets most functions with such a sign aside unchecked. It still checks some of them, so a new bug
//! with the same sign shows, and a sign that stops failing is forgotten.

use std::hash::{Hash, Hasher};

use passproof_mir::{Flag, Function, Instruction, MemoryFlag, Operand, RegisterFlag, RegisterOperand};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::novelty::{essence, hash_of};

/// Of the functions with a bad sign, one in so many is checked.
const CHECKED_ONE_IN: u64 = 8;
/// A sign is bad once so many functions with it have failed, if that is one in [`FAILING_ONE_IN`] of them.
const FEWEST_FAILURES: u32 = 4;
const FAILING_ONE_IN: u32 = 4;
/// Counts are halved here, so that recent functions weigh most.
const MOST_SIGHTINGS: u32 = 256;
const MOST_SIGNS: usize = 1 << 14;
/// How far back an instruction's producer is looked for.
const REACH: usize = 3;

#[derive(Clone, Copy, Default)]
struct Record {
    sightings: u32,
    failures: u32,
}

#[derive(Default)]
pub struct Avoidance {
    /// Of the signs that a failure has had.
    records: FxHashMap<u64, Record>,
}

impl Avoidance {
    pub fn sets_aside(&self, function: &Function, signs: &[u64]) -> bool {
        let is_bad = |record: &Record| {
            record.failures >= FEWEST_FAILURES && FAILING_ONE_IN * record.failures >= record.sightings
        };
        signs.iter().filter_map(|sign| self.records.get(sign)).any(is_bad)
            && !hash_of(&function.name).is_multiple_of(CHECKED_ONE_IN)
    }

    pub fn learn(&mut self, signs: &[u64], is_known_failure: bool) {
        if is_known_failure && self.records.len() >= MOST_SIGNS {
            self.records.retain(|_, record| record.failures > 1);
        }
        for &sign in signs {
            if is_known_failure && self.records.len() < MOST_SIGNS {
                self.records.entry(sign).or_default();
            }
            let Some(record) = self.records.get_mut(&sign) else { continue };
            record.sightings += 1;
            record.failures += u32::from(is_known_failure);
            if record.sightings == MOST_SIGHTINGS {
                *record = Record { sightings: record.sightings / 2, failures: record.failures / 2 };
            }
        }
    }
}

/// Each instruction that the pass has written or has put into a bundle, alone and with those ahead that it depends on.
pub fn signs_of(before: &Function, after: &Function) -> Vec<u64> {
    let old: FxHashSet<u64> = before.instructions().map(essence).collect();
    let mut signs = Vec::new();
    for code in after.blocks.iter().map(|block| &block.instructions) {
        for (position, instruction) in code.iter().enumerate().filter(|(_, it)| it.opcode != "BUNDLE") {
            let (is_new, is_bundled) =
                (!old.contains(&essence(instruction)), instruction.flags.has(Flag::InsideBundle));
            if !is_new && !is_bundled {
                continue;
            }
            let own = (shape(instruction), is_new);
            signs.extend(is_new.then(|| hash_of(own)));
            for earlier in code[..position].iter().rev().take(REACH).take_while(|it| it.opcode != "BUNDLE") {
                let is_shared = |own: &RegisterOperand| earlier.defs().any(|def| def.register == own.register);
                let bit = |(place, own): (usize, &RegisterOperand)| u64::from(is_shared(own)) << place.min(63);
                let operands = instruction.registers().enumerate().map(bit).fold(0, |all, bit| all | bit);
                let dependence = (operands, !earlier.memory.is_empty() && !instruction.memory.is_empty());
                if dependence != (0, false) {
                    signs.push(hash_of((own, shape(earlier), dependence)));
                    signs.push(hash_of((is_new, is_bundled, shape(earlier), dependence)));
                }
            }
        }
    }
    signs.sort_unstable();
    signs.dedup();
    signs
}

/// What opcodes of one form have in common.
fn shape(instruction: &Instruction) -> u64 {
    let mut hasher = FxHasher::default();
    for operand in instruction.operands.iter().filter(|operand| !operand.is_implicit()) {
        let symbol =
            if let Operand::Symbol(symbol) = operand { Some(std::mem::discriminant(&symbol.kind)) } else { None };
        let register = operand
            .register()
            .map(|it| (std::mem::discriminant(&it.register), it.is_def(), it.is(RegisterFlag::Internal)));
        (std::mem::discriminant(operand), symbol, register).hash(&mut hasher);
    }
    instruction.memory.first().map(|memory| memory.is(MemoryFlag::Store)).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share_set_aside(avoidance: &Avoidance, signs: &[u64]) -> usize {
        let named = |index| Function { name: format!("f{index}"), ..Function::default() };
        (0..800).filter(|&index| avoidance.sets_aside(&named(index), signs)).count() / 8
    }

    #[test]
    fn a_sign_of_a_known_bug_is_still_checked_now_and_then_and_is_forgotten_once_it_stops_failing() {
        let mut avoidance = Avoidance::default();
        (0..100).for_each(|_| avoidance.learn(&[1], false));
        (0..100).for_each(|index| avoidance.learn(if index < 8 { &[1, 2] } else { &[1] }, index < 8));
        assert!((80..95).contains(&share_set_aside(&avoidance, &[1, 2])));
        assert_eq!(share_set_aside(&avoidance, &[1, 3]), 0);
        (0..40).for_each(|_| avoidance.learn(&[2], false));
        assert_eq!(share_set_aside(&avoidance, &[1, 2]), 0);
    }
}
