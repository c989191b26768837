//! The reference for `machine-scheduler` and `postmisched`: a top-down list scheduler.
//!
//! Each cycle it issues, of the instructions whose sources are ready, the one that heads the longest path of
//! latencies. Costs come from the CPU's scheduling model, and the order that must be kept from footprints.

use std::cmp::Reverse;
use std::ops::Range;

use passproof_mir::{Flag, Function, Instruction, MemoryFlag, Register, RegisterFlag};
use passproof_semantics::scheduling::Model;
use passproof_semantics::{Op, Program, Site, Storage, Trait};

use crate::{Context, Fault, Footprint, Reference, targets};

/// Longer regions are cut, since every pair of a region's instructions is compared.
const LONGEST_REGION: usize = 64;
const MICRO_OPS_A_CYCLE: u32 = 2;

const OVERWRITE_EARLY: Fault = Fault::new("overwrite-early", "writes a register before an earlier read of it");
const SWAP_WRITES: Fault = Fault::new("swap-writes", "swaps two writes of one register");
const IGNORE_IMPLICIT: Fault = Fault::new("ignore-implicit", "overlooks implicit operands, such as the flags");
const ALIASES_APART: Fault = Fault::new("aliases-apart", "takes a register and a part of it for different registers");
const HOIST_LOADS: Fault = Fault::new("hoist-loads", "moves a load above a store that may overlap it");
const START_ONLY: Fault = Fault::new("start-only", "takes accesses that start at different offsets to be disjoint");
const REORDER_VOLATILE: Fault = Fault::new("reorder-volatile", "treats volatile accesses as plain ones");
const CROSS_CALLS: Fault = Fault::new("cross-calls", "moves instructions across a call that does not name them");

pub(crate) static SCHEDULER: Reference = Reference {
    rewrite: schedule,
    faults: &[
        OVERWRITE_EARLY,
        SWAP_WRITES,
        IGNORE_IMPLICIT,
        ALIASES_APART,
        HOIST_LOADS,
        START_ONLY,
        REORDER_VOLATILE,
        CROSS_CALLS,
    ],
};

fn schedule(function: &mut Function, context: &Context) {
    let (Some(model), Ok(program)) = (Model::of(context.target), Program::decode(function, context.target)) else {
        return;
    };
    let scheduler = Scheduler { program: &program, model, context };
    let footprints: Vec<Footprint> = program.ops.iter().map(|op| scheduler.footprint(op)).collect();
    let mut moves: Vec<(Site, Instruction)> = Vec::new();
    for region in program.blocks.iter().flat_map(|block| regions(block.sites.clone(), &footprints)) {
        let order = scheduler.order(&program.ops[region.clone()], &footprints[region.clone()]);
        if !order.is_sorted() {
            let moved = order.into_iter().map(|position| unkilled(program.ops[region.start + position].instruction));
            moves.extend(region.clone().zip(moved));
        }
    }
    let mut places: Vec<&mut Instruction> = function.instructions_mut().collect();
    moves.into_iter().for_each(|(site, instruction)| *places[site] = instruction);
}

/// Another use may be the last one now, and leaving the flag out is always valid.
fn unkilled(instruction: &Instruction) -> Instruction {
    let mut instruction = instruction.clone();
    instruction.registers_mut().for_each(|register| register.flags.set(RegisterFlag::Killed, false));
    instruction
}

/// The runs of instructions between barriers.
fn regions(sites: Range<Site>, footprints: &[Footprint]) -> impl Iterator<Item = Range<Site>> {
    let runs = footprints[sites.clone()].chunk_by(|first, second| !first.is_barrier && !second.is_barrier);
    runs.flat_map(|run| run.chunks(LONGEST_REGION)).scan(sites.start, |start, run| {
        *start += run.len();
        Some(*start - run.len()..*start)
    })
}

struct Scheduler<'a> {
    program: &'a Program<'a>,
    model: Model<'a>,
    context: &'a Context<'a>,
}

impl Scheduler<'_> {
    fn footprint(&self, op: &Op) -> Footprint {
        let mut footprint = Footprint::of(op);
        footprint.memory.extent = targets::extent(op);
        // `undef` on a part of a virtual register discards the rest of it.
        for (def, _) in op.defs().filter(|(def, _)| def.is(RegisterFlag::Undef)) {
            footprint.writes.extend(self.program.storage(def.register).iter().flat_map(Storage::places).copied());
        }
        // Moving the stack pointer makes memory come and go. Labels and unwind information describe where they stand.
        footprint.is_barrier |= op.defs().any(|(_, written)| self.program.abi.is_untracked(written))
            || op.is(Trait::Meta)
            || op.opcode() == "PHI"
            || [Flag::InsideBundle, Flag::FrameSetup, Flag::FrameDestroy]
                .iter()
                .any(|&it| op.instruction.flags.has(it));
        self.plant_faults(op, &mut footprint);
        footprint
    }

    fn plant_faults(&self, op: &Op, footprint: &mut Footprint) {
        if self.context.planted(IGNORE_IMPLICIT) {
            let implicit = || op.registers().filter(|(operand, _)| operand.is(RegisterFlag::Implicit));
            footprint.reads.retain(|place| !implicit().any(|(_, storage)| storage.places().contains(place)));
        }
        if let Some(extent) = &mut footprint.memory.extent
            && self.context.planted(START_ONLY)
        {
            extent.bytes = 1;
        }
        let is_volatile = op.instruction.memory.iter().any(|operand| operand.is(MemoryFlag::Volatile));
        footprint.memory.is_ordered &= !(is_volatile && self.context.planted(REORDER_VOLATILE));
        footprint.is_barrier &= !(op.is(Trait::Call) && !op.is(Trait::Return) && self.context.planted(CROSS_CALLS));
    }

    /// How many cycles `later` must issue after `earlier`, or `None` if the two may change places.
    fn distance(&self, (earlier, before): (&Op, &Footprint), (later, after): (&Op, &Footprint)) -> Option<u32> {
        let planted = |fault| self.context.planted(fault);
        let shares_a_name = || earlier.registers().any(|(operand, _)| names(later, operand.register));
        let is_seen = !planted(ALIASES_APART) || shares_a_name();
        if is_seen && before.feeds(after) {
            return Some(self.latency(earlier, later));
        }
        let overwrites_source = after.feeds(before) && !planted(OVERWRITE_EARLY);
        let overwrites_result = before.overwrites(after) && !planted(SWAP_WRITES);
        let in_memory =
            before.conflicts_in_memory(after, self.context) && !(planted(HOIST_LOADS) && is_plain_load(after));
        (is_seen && (overwrites_source || overwrites_result) || in_memory).then_some(0)
    }

    fn latency(&self, writer: &Op, reader: &Op) -> u32 {
        let pairs = writer.written().flat_map(|written| reader.read().map(move |read| (written, read)));
        let feeding = pairs.filter(|((_, written), (_, read))| written.overlaps(read));
        let latencies =
            feeding.map(|((written, _), (read, _))| self.model.latency_between((writer, written), (reader, read)));
        latencies.max().unwrap_or(0)
    }

    /// The positions of a region's instructions, in the order of issue.
    fn order(&self, ops: &[Op], footprints: &[Footprint]) -> Vec<usize> {
        let node = |position: usize| (&ops[position], &footprints[position]);
        let successors_of = |earlier: usize| -> Vec<(usize, u32)> {
            (earlier + 1..ops.len())
                .filter_map(|later| Some((later, self.distance(node(earlier), node(later))?)))
                .collect()
        };
        let successors: Vec<_> = (0..ops.len()).map(successors_of).collect();
        let (mut heights, mut awaited) = (vec![0; ops.len()], vec![0_u32; ops.len()]);
        for (position, edges) in successors.iter().enumerate().rev() {
            let paths = edges.iter().map(|&(later, cycles)| cycles + heights[later]);
            heights[position] = paths.fold(self.model.latency(&ops[position]), u32::max);
            edges.iter().for_each(|&(later, _)| awaited[later] += 1);
        }

        // Time counts in issue slots.
        let (mut now, mut ready_at) = (0, vec![0; ops.len()]);
        let mut available: Vec<usize> = (0..ops.len()).filter(|&position| awaited[position] == 0).collect();
        let mut order = Vec::with_capacity(ops.len());
        while let Some(&next) = available.iter().min_by_key(|&&it| (ready_at[it].max(now), Reverse(heights[it]), it)) {
            let issue = ready_at[next].max(now);
            now = issue + self.model.micro_ops(&ops[next]);
            available.retain(|&position| position != next);
            order.push(next);
            for &(later, cycles) in &successors[next] {
                ready_at[later] = ready_at[later].max((issue / MICRO_OPS_A_CYCLE + cycles) * MICRO_OPS_A_CYCLE);
                awaited[later] -= 1;
                available.extend((awaited[later] == 0).then_some(later));
            }
        }
        order
    }
}

fn names(op: &Op, register: Register) -> bool {
    op.registers().any(|(operand, _)| operand.register == register)
}

fn is_plain_load(footprint: &Footprint) -> bool {
    !footprint.memory.stores && !footprint.memory.is_ordered
}
