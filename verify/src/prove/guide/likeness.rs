//! What the texts of two functions suggest about the places that correspond.

use std::hash::{Hash, Hasher};

use passproof_mir::{Operand, Register};
use passproof_semantics::{Op, Program, Site, Trait};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::blocks::{BlockIndex, FlowGraph};
use crate::prove::cut_points::may_leave;
use crate::sides::{Programs, SideId, Sides};

/// How many instructions tell whether two places begin alike, and through how many blocks they are sought.
const LEADING_INSTRUCTIONS: usize = 4;
const LEADING_BLOCKS: usize = 4;

pub(in crate::prove) struct Likeness {
    /// The instructions of each side of which the other has fewer.
    pub changed: Sides<FxHashSet<Site>>,
    /// A hash of each instruction, but for its flags and the names of its virtual registers.
    shapes: Sides<Vec<u64>>,
    /// Most blocks that have one number on both sides begin alike.
    keeps_numbers: bool,
}

/// Whether a pass that only rearranges blocks keeps one such instruction on each path for each that it had.
pub(super) fn is_work(op: &Op) -> bool {
    let is_bookkeeping = matches!(op.opcode(), "PHI" | "G_PHI" | "IMPLICIT_DEF" | "KILL" | "t2IT");
    !(op.is(Trait::Meta) || op.is(Trait::Branch) || is_bookkeeping)
}

fn spelling(op: &Op, names_virtuals: bool) -> u64 {
    let mut hasher = FxHasher::default();
    op.instruction.opcode.hash(&mut hasher);
    for operand in op.instruction.operands.iter().filter(|operand| !operand.is_implicit()) {
        match operand {
            Operand::Block(_) => {}
            Operand::Register(named) if !names_virtuals && matches!(named.register, Register::Virtual(_)) => {}
            _ => operand.without_flags().hash(&mut hasher),
        }
    }
    hasher.finish()
}

impl Likeness {
    pub fn of(programs: Programs) -> Self {
        let spellings = programs.map(|program| program.ops.iter().map(|op| spelling(op, true)).collect::<Vec<u64>>());
        let counts = spellings.as_ref().map(|all| {
            let mut counts: FxHashMap<u64, usize> = FxHashMap::default();
            all.iter().for_each(|&spelling| *counts.entry(spelling).or_default() += 1);
            counts
        });
        let changed = Sides::from_fn(|side| {
            let is_changed = |&site: &Site| {
                let (op, spelling) = (&programs[side].ops[site], &spellings[side][site]);
                is_work(op) && counts[side].get(spelling) > counts[side.other()].get(spelling)
            };
            (0..programs[side].ops.len()).filter(is_changed).collect()
        });
        let shapes = programs.map(|program| program.ops.iter().map(|op| spelling(op, false)).collect());
        let mut likeness = Self { changed, shapes, keeps_numbers: false };
        let namesake = |before: BlockIndex| {
            let after = programs.after.position(programs.before[before].source.number)?;
            Some(Sides::new(before, BlockIndex::new(after)))
        };
        let namesakes: Vec<_> = programs.before.layout().filter_map(namesake).collect();
        let is_same = |blocks: &&Sides<BlockIndex>| {
            let sources = Sides::from_fn(|side| programs[side][blocks[side]].source);
            (sources.before.name, sources.before.attributes) == (sources.after.name, sources.after.attributes)
        };
        let alike = namesakes.iter().filter(is_same).filter(|&&blocks| likeness.begin_alike(programs, blocks)).count();
        let tells = namesakes
            .iter()
            .filter(|blocks| !likeness.leading(programs.before, SideId::Before, blocks.before).is_empty());
        likeness.keeps_numbers = 10 * alike >= 9 * tells.count()
            && programs.before.function.implies(passproof_mir::Property::Ssa)
            && !programs.before.function.classes.is_empty();
        likeness
    }

    /// Where *after* goes from changed instructions back to others. If it has merged blocks, one of them may begin there.
    pub fn cuts(&self, programs: Programs) -> FxHashSet<Site> {
        let after = programs.after;
        let mut cuts = FxHashSet::default();
        if after.blocks.len() >= programs.before.blocks.len() {
            return cuts;
        }
        let is_pad = |block: BlockIndex| after[block].source.is_landing_pad;
        for block in after.layout().filter(|&block| !is_pad(block) && !after.successors(block).any(is_pad)) {
            let exit = after.first_exit(block.index()).unwrap_or(Site::MAX);
            let mut follows_change = false;
            for bundle in after[block].bundles.iter().take_while(|bundle| bundle.sites().end <= exit) {
                let start = bundle.header.unwrap_or(bundle.sites().start);
                if bundle.sites().any(|site| after.ops[site].is(Trait::Return)) {
                    break;
                }
                if !bundle.sites().any(|site| is_work(&after.ops[site])) {
                    continue;
                }
                let is_changed = bundle.sites().any(|site| self.changed.after.contains(&site));
                if follows_change && !is_changed {
                    cuts.insert(start);
                }
                follows_change = is_changed;
            }
        }
        cuts
    }

    pub fn begin_alike(&self, programs: Programs, blocks: Sides<BlockIndex>) -> bool {
        let sources = Sides::from_fn(|side| programs[side][blocks[side]].source);
        let is_start = programs.after.position(sources.after.number) == Some(blocks.after.index());
        if self.keeps_numbers && is_start {
            return sources.before.number == sources.after.number;
        }
        let Sides { before, after } = Sides::from_fn(|side| self.leading(programs[side], side, blocks[side]));
        !before.is_empty() && !after.is_empty() && before.iter().zip(&after).all(|(one, other)| one == other)
    }

    /// The shapes of the first instructions from `block` on, up to a conditional branch or a change.
    fn leading(&self, program: &Program, side: SideId, mut block: BlockIndex) -> Vec<u64> {
        let mut shapes = Vec::new();
        for _ in 0..LEADING_BLOCKS {
            for site in program[block].sites.clone().filter(|&site| is_work(&program.ops[site])) {
                if shapes.len() == LEADING_INSTRUCTIONS || (!shapes.is_empty() && self.changed[side].contains(&site)) {
                    return shapes;
                }
                shapes.push(self.shapes[side][site]);
            }
            match program[block].successors[..] {
                [only] => block = BlockIndex::new(only),
                _ => break,
            }
        }
        shapes
    }

    /// Whether the block does nothing but go on to another.
    pub fn only_jumps(&self, program: &Program, block: BlockIndex) -> bool {
        program[block].successors.len() == 1 && !may_leave(program, block) && !program.ops_in(block).iter().any(is_work)
    }

    pub fn has_changes(&self, program: &Program, side: SideId, blocks: &[BlockIndex]) -> bool {
        blocks.iter().flat_map(|&block| program[block].sites.clone()).any(|site| self.changed[side].contains(&site))
    }
}
