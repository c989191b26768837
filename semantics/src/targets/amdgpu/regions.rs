//! Which values of `exec` lie within which, going by the pseudos of divergent control flow and by saved masks.
//!
//! A region stands for the latest value that `exec` took at one point: an instruction that writes it, or a join. That
//! value has only lanes of the region's parent. Masks in SSA registers are bounded by regions in the same way.

use passproof_mir::{Operand, Register, RegisterFlag};
use rustc_hash::FxHashMap;

use super::joins;
use super::wave::{exec_register, lanes, writes_exec};
use crate::{Nesting, Op, Program, Site, Trait};

type Region = usize;

/// Every lane, active or not.
const ALL: Region = 0;
const ENTRY: Region = 1;
const MOST_ROUNDS: usize = 32;

/// What a region means to a lane that has left a divergent loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trip {
    /// The last that the wave made, of which the lane may have had no part.
    OfTheWave,
    /// The last that the lane made.
    OfTheLane,
}

struct Analysis<'p> {
    program: &'p Program<'p>,
    trip: Trip,
    /// Regions are numbered in the order of the graph, so a parent comes first.
    parents: Vec<Region>,
    /// The block in which each region begins.
    homes: Vec<usize>,
    /// `None` for a mask with no lane, as for one that has not been reached yet.
    masks: FxHashMap<Register, Option<Region>>,
    at_ends: Vec<Option<Region>>,
    at_sites: Vec<Region>,
    at_edges: Vec<Region>,
    /// Once a join has a region of its own it keeps it, so that the rounds end.
    is_join: Vec<bool>,
    has_changed: bool,
}

/// `None` where nothing can be told.
pub(super) fn nesting(program: &Program, trip: Trip) -> Option<Nesting> {
    let blocks = program.blocks.len();
    let mut analysis = Analysis {
        program,
        trip,
        parents: vec![ALL; 2 + 2 * blocks + program.ops.len()],
        homes: vec![0; 2 + 2 * blocks + program.ops.len()],
        masks: FxHashMap::default(),
        at_ends: vec![None; blocks],
        at_sites: vec![ALL; program.ops.len()],
        at_edges: vec![ALL; blocks],
        is_join: vec![false; blocks],
        has_changed: false,
    };
    (0..MOST_ROUNDS).find(|_| !analysis.round())?;
    Some(Nesting::new(&analysis.parents, analysis.at_sites, analysis.at_edges))
}

fn bounds_its_result(op: &Op) -> bool {
    narrows_and_saves(op)
        || matches!(op.opcode(), "SI_IF" | "SI_ELSE" | "SI_IF_BREAK" | "COPY" | "PHI" | "S_MOV_B32" | "S_MOV_B64")
}

fn narrows_and_saves(op: &Op) -> bool {
    matches!(op.opcode(), "S_AND_SAVEEXEC_B32" | "S_AND_SAVEEXEC_B64")
}

impl Analysis<'_> {
    /// Returns whether anything changed.
    fn round(&mut self) -> bool {
        let program = self.program;
        let (mut next, joins): (Region, Vec<bool>) = (ENTRY + 1, self.is_join.clone());
        for &block in &program.graph.order {
            let mut exec = self.enter(block, next);
            next += 1;
            let early: Vec<Site> = joins::early(program, block).collect();
            if !early.is_empty() {
                let masks = early.iter().map(|&site| self.mask(program.ops[site].operand("mask")));
                let bound = masks.chain([Some(exec)]).fold(None, |all, mask| self.either(all, mask));
                exec = self.begin(next, block, bound.unwrap_or(ALL));
            }
            let mut at_edge = None;
            for site in program.blocks[block].sites.clone() {
                let op = &program.ops[site];
                next += 1;
                self.at_sites[site] = exec;
                at_edge = at_edge.or(op.is(Trait::Branch).then_some(exec));
                self.bound_result(op, block, exec);
                if writes_exec(op, program) {
                    let bound = if early.contains(&site) { exec } else { self.bound_of_exec(op, exec) };
                    exec = self.begin(next, block, bound);
                }
            }
            next += 1;
            self.at_edges[block] = at_edge.unwrap_or(exec);
            self.has_changed |= self.at_ends[block].replace(exec) != Some(exec);
        }
        // An inner loop would go on confirming the bound that it had before the outer one got a region.
        if self.is_join != joins {
            self.at_ends.fill(None);
            self.masks.clear();
            self.has_changed = true;
        }
        std::mem::take(&mut self.has_changed)
    }

    fn enter(&mut self, block: usize, own: Region) -> Region {
        let ends = self.program.graph.predecessors[block].iter().filter_map(|&from| self.at_ends[from]);
        let arriving: Vec<Region> = ends.chain((block == 0).then_some(ENTRY)).collect();
        let common = arriving.iter().fold(None, |common, &region| self.either(common, Some(region)));
        let bound = self.outside(common.unwrap_or(ALL), block);
        self.is_join[block] |= arriving.iter().any(|&region| region != bound);
        if self.is_join[block] { self.begin(own, block, bound) } else { bound }
    }

    fn begin(&mut self, region: Region, block: usize, parent: Region) -> Region {
        self.has_changed |= std::mem::replace(&mut self.parents[region], parent) != parent;
        self.homes[region] = block;
        region
    }

    fn bound_of_exec(&self, op: &Op, exec: Region) -> Region {
        match op.opcode() {
            _ if op.row.is_none() => None,
            "SI_IF" | "SI_LOOP" => Some(exec),
            "SI_ELSE" => self.mask(op.operand("mask")),
            "SI_END_CF" => self.either(Some(exec), self.mask(op.operand("mask"))),
            // The rest make the loop that gives a divergent operand each of its values in turn.
            _ if narrows_and_saves(op) => Some(exec),
            _ if !self.is_exec(op.operand(0)) => None,
            "COPY" | "S_MOV_B32" | "S_MOV_B64" => self.mask_or_exec(op.operand(1), exec),
            "S_XOR_B32_term" | "S_XOR_B64_term" => {
                self.either(self.mask_or_exec(op.operand(1), exec), self.mask_or_exec(op.operand(2), exec))
            }
            _ => None,
        }
        .unwrap_or(ALL)
    }

    fn bound_result(&mut self, op: &Op, block: usize, exec: Region) {
        let is_bounded = |result: &Register| bounds_its_result(op) && self.program.definition(*result).is_some();
        let Some(result) = op.register(0).filter(is_bounded) else { return };
        let bound = match op.opcode() {
            _ if op.row.is_none() => Some(ALL),
            "SI_IF" | "SI_ELSE" => Some(exec),
            _ if narrows_and_saves(op) => Some(exec),
            "SI_IF_BREAK" => self.either(Some(exec), self.left_earlier(op)),
            "PHI" => self.either_input(op).map(|region| self.outside(region, block)),
            _ => self.mask_or_exec(op.operand(1), exec),
        };
        self.has_changed |= self.masks.insert(result, bound) != Some(bound);
    }

    fn either_input(&self, phi: &Op) -> Option<Region> {
        let inputs = phi.instruction.operands.iter().skip(1).step_by(2);
        inputs.fold(None, |common, input| self.either(common, self.mask(Some(input))))
    }

    /// The lanes that an `SI_IF_BREAK` took out of its loop on earlier trips.
    fn left_earlier(&self, op: &Op) -> Option<Region> {
        let phi = op.register("left").and_then(|left| self.program.definition(left)).filter(|it| it.opcode() == "PHI");
        match phi {
            Some(phi) if self.trip == Trip::OfTheLane => self.either_input(phi),
            _ => self.mask(op.operand("left")),
        }
    }

    /// Whether the operand is the mask of the whole wave.
    fn is_exec(&self, operand: Option<&Operand>) -> bool {
        let storage = operand.and_then(Operand::register).and_then(|used| self.program.storage(used.register));
        storage.is_some_and(|storage| storage == *exec_register(lanes(self.program.target)))
    }

    fn mask_or_exec(&self, operand: Option<&Operand>, exec: Region) -> Option<Region> {
        if self.is_exec(operand) { Some(exec) } else { self.mask(operand) }
    }

    fn mask(&self, operand: Option<&Operand>) -> Option<Region> {
        match operand {
            Some(Operand::Immediate(0)) => None,
            Some(Operand::Register(used))
                if used.subregister.is_none()
                    && !used.is(RegisterFlag::Undef)
                    && self.program.definition(used.register).is_some_and(bounds_its_result) =>
            {
                self.masks.get(&used.register).copied().flatten()
            }
            _ => Some(ALL),
        }
    }

    /// The smallest region that holds both.
    fn either(&self, one: Option<Region>, other: Option<Region>) -> Option<Region> {
        let Some((mut one, mut other)) = one.zip(other) else { return one.or(other) };
        while one != other {
            (one, other) = (self.parents[one.max(other)], one.min(other));
        }
        Some(one)
    }

    /// The smallest region around `region` that has begun on every way into `block`, and does not begin again there.
    fn outside(&self, mut region: Region, block: usize) -> Region {
        while region > ENTRY
            && (self.homes[region] == block || !self.program.graph.dominates(self.homes[region], block))
        {
            region = self.parents[region];
        }
        region
    }
}
