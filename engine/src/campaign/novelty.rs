//! What a pass has changed, in a few traits, and which of those a campaign has seen.

use std::hash::{BuildHasher, Hash, Hasher};

use passproof_mir::{Function, Instruction, Name, Register};
use passproof_semantics::Site;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet, FxHasher};

/// Traits that share a bit pass for one.
const BITS: usize = 1 << 20;
/// A change of more opcodes than this is known only by each of them.
const MOST_IN_A_REWRITE: usize = 4;

pub(super) fn hash_of(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Equal for instructions that differ only in their flags and memory operands.
pub(super) fn essence(instruction: &Instruction) -> u64 {
    let mut hasher = FxHasher::default();
    instruction.opcode.hash(&mut hasher);
    instruction.operands.iter().for_each(|operand| operand.without_flags().hash(&mut hasher));
    hasher.finish()
}

/// The instructions of `before` that are gone, each with a trait: its opcode, and that of the new instruction that writes
/// its result.
pub(super) fn rewrites(before: &Function, after: &Function) -> Vec<(Site, u64)> {
    let [old, new]: [FxHashSet<u64>; 2] = [before, after].map(|it| it.instructions().map(essence).collect());
    let result = |instruction: &Instruction| instruction.defs().next().map(|def| def.register);
    let heirs: FxHashMap<Option<Register>, Name> =
        after.instructions().filter(|it| !old.contains(&essence(it))).map(|it| (result(it), it.opcode)).collect();
    let gone = before.instructions().enumerate().filter(|(_, it)| !new.contains(&essence(it)));
    gone.map(|(site, it)| (site, hash_of((it.opcode.as_str(), heirs.get(&result(it)).map(Name::as_str))))).collect()
}

/// The opcodes that went, came or moved, the rewrite as a whole if it is small, and what became of the flow graph.
pub(super) fn traits_of(before: &Function, after: &Function) -> Vec<u64> {
    let mut balance: FxHashMap<u64, (Name, i32)> = FxHashMap::default();
    for (function, change) in [(before, -1), (after, 1)] {
        for instruction in function.instructions() {
            balance.entry(essence(instruction)).or_insert((instruction.opcode, 0)).1 += change;
        }
    }
    let mut changed: Vec<(&str, bool)> = balance
        .into_values()
        .filter(|entry| entry.1 != 0)
        .map(|(opcode, count)| (opcode.as_str(), count > 0))
        .collect();
    changed.sort_unstable();
    changed.dedup();
    let blocks = (after.blocks.len() as i64 - before.blocks.len() as i64).clamp(-3, 3);
    let mut traits: Vec<u64> = changed.iter().map(hash_of).chain([hash_of(blocks)]).collect();
    if changed.is_empty() {
        let moved = before.instructions().zip(after.instructions()).find(|(old, new)| old != new);
        traits.extend(moved.map(|(old, new)| hash_of((old.opcode.as_str(), new.opcode.as_str()))));
    } else if changed.len() <= MOST_IN_A_REWRITE {
        traits.push(hash_of((&changed, blocks)));
    }
    traits
}

pub(super) struct Seen(Vec<u64>);

impl Default for Seen {
    fn default() -> Self {
        Self(vec![0; BITS / 64])
    }
}

impl Seen {
    fn place(hash: u64) -> (usize, u64) {
        (hash as usize % BITS / 64, 1 << (hash % 64))
    }

    pub fn lacks_any(&self, traits: &[u64]) -> bool {
        traits.iter().map(|&hash| Self::place(hash)).any(|(word, bit)| self.0[word] & bit == 0)
    }

    pub fn add(&mut self, traits: &[u64]) {
        traits.iter().map(|&hash| Self::place(hash)).for_each(|(word, bit)| self.0[word] |= bit);
    }
}
