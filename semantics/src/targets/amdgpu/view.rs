//! Builds a function's [`LaneView`], from where its lanes are switched off and on.

use std::collections::BTreeSet;

use passproof_mir::{Operand, Property, Register, RegisterFlag, RegisterOperand, VirtualRegister};
use rustc_hash::FxHashSet;

use super::activity::{self, Activity, is_join};
use super::banks;
use super::registers::{Bank, SCC};
use super::vector::Lanewise;
use super::wave::{overlaps_exec, writes_exec};
use super::{Transfer, Unit};
use crate::lane_view::{MaskAt, Switch};
use crate::{LaneView, ObjectId, Op, Program, Site, Slot, Storage, Trait};

/// `None` where the view would not help, or where the lanes cannot be followed.
pub(super) fn of_pair(before: &Program, after: &Program) -> Option<[LaneView; 2]> {
    let is_followable = |program: &Program| {
        let is_indexed = |op: &Op| ["MOVREL", "SWAPREL", "GPR_IDX"].iter().any(|word| op.opcode().contains(word));
        !program.ops.iter().any(|op| is_indexed(op) || (op.opcode() == "PHI" && names_vector(op, program)))
    };
    if !is_followable(before) || !is_followable(after) {
        return None;
    }
    Some([of(before, &collapsed_joins(before, after))?, of(after, &FxHashSet::default())?])
}

pub(super) fn is_vector(register: Register, program: &Program) -> bool {
    Bank::of_register(register, program).is_some_and(Bank::is_per_lane)
}

pub(super) fn vector_operands<'o>(
    op: &'o Op,
    program: &'o Program,
) -> impl Iterator<Item = (&'o RegisterOperand, &'o Storage)> {
    op.registers().filter(|(operand, _)| is_vector(operand.register, program))
}

pub(super) fn names_vector(op: &Op, program: &Program) -> bool {
    vector_operands(op, program).next().is_some()
}

pub(super) fn slots(storage: &Storage) -> impl Iterator<Item = Slot> {
    storage.places().iter().map(|place| place.slot)
}

/// The words of the spill slot that the instruction names. Like a vector register, each has a value for every lane.
pub(super) fn spill_words(op: &Op, program: &Program) -> Vec<Slot> {
    let placement = &program.frame.placement;
    let words = || {
        // Across frame layout, only one side names its slots.
        let id = activity::stack_object(op).filter(|_| !op.is(Trait::Meta) && placement.wave.is_none())?;
        let size = u32::try_from(program.frame.object(false, id)?.size?).ok()?;
        let start = *placement.addresses.get(&ObjectId { fixed: false, id })?;
        let offsets = (0..size.into()).step_by(Slot::WORD_BYTES as usize);
        let is_own = start.offset % Slot::WORD_BYTES == 0 && placement.private_bytes(start, size) == size;
        is_own.then(|| offsets.map(|offset| Slot::in_frame(start.plus(offset))).collect())
    };
    words().unwrap_or_default()
}

/// Whether the instruction reads and writes its vector registers only in the active lanes.
fn touches_only_active_lanes(op: &Op, program: &Program) -> bool {
    // What is tied to a result shows through in the lanes that are off.
    if op.row.is_none() || op.uses().any(|(used, _)| used.is(RegisterFlag::Implicit) && used.tied_to.is_some()) {
        return false;
    }
    match op.opcode() {
        "COPY" | "REG_SEQUENCE" | "INSERT_SUBREG" | "EXTRACT_SUBREG" | "IMPLICIT_DEF" => {
            op.register(0).is_some_and(|result| is_vector(result, program))
        }
        "KILL" => op.defs().all(|(def, _)| def.register.as_virtual().is_none()),
        "V_READFIRSTLANE_B32" | "V_SWAP_B32" | "FAKE_USE" => true,
        "S_NOP" => program.is_being_allocated(),
        opcode => {
            op.fact::<Lanewise>().is_some()
                // Sampling an image reads the coordinates of neighbouring lanes.
                || op.fact::<Transfer>().is_some_and(|transfer| transfer.unit != Unit::Image)
                || opcode.starts_with("SI_SPILL_V")
                || opcode.starts_with("SI_SPILL_A")
                || op.is(Trait::Call)
                || op.is(Trait::Return)
        }
    }
}

/// Whether it does more with a vector register than to copy, store or pass it, and only with what its active lanes hold.
fn computes(op: &Op, program: &Program, viewed: &FxHashSet<Slot>) -> bool {
    if op.opcode() == "V_READFIRSTLANE_B32" {
        // One that may read a lane that is off has its source taken out of the view.
        return vector_operands(op, program).flat_map(|(_, source)| slots(source)).all(|slot| viewed.contains(&slot));
    }
    let is_move = op.opcode().starts_with("V_ACCVGPR_") || op.opcode().starts_with("V_MOV_B");
    op.fact::<Lanewise>().is_some() && !is_move && touches_only_active_lanes(op, program)
}

fn vector_sources(op: &Op, program: &Program) -> Vec<usize> {
    let is_source = |operand: &RegisterOperand| !operand.is_def() && is_vector(operand.register, program);
    op.list(0).filter(|&position| op.instruction.operands[position].register().is_some_and(is_source)).collect()
}

/// The joins of `before` that `after` does without, since the next thing that sees the mask is another join.
fn collapsed_joins(before: &Program, after: &Program) -> FxHashSet<Site> {
    let joins = |program: &Program| -> Vec<(Site, Option<Register>)> {
        let all = program.ops.iter().enumerate().filter(|(_, op)| is_join(op, program));
        all.map(|(site, op)| (site, op.register(2))).collect()
    };
    let (old, new) = (joins(before), joins(after));
    if old.len() <= new.len() {
        return FxHashSet::default();
    }
    let kept: FxHashSet<Option<Register>> = new.into_iter().map(|(_, mask)| mask).collect();
    let gone = old.into_iter().filter(|(_, mask)| !kept.contains(mask));
    gone.map(|(site, _)| site).filter(|&site| next_join(before, site).is_some()).collect()
}

/// The join that always follows the one at `join`, if nothing sees the mask or `scc` that either leaves to the other.
fn next_join(program: &Program, join: Site) -> Option<Site> {
    let drops_scc = |op: &Op| op.defs().any(|(def, written)| def.is(RegisterFlag::Dead) && written.overlaps(&SCC));
    let is_blind = |op: &Op| {
        let is_plain = matches!(op.opcode(), "S_BRANCH" | "PHI" | "COPY" | "IMPLICIT_DEF" | "S_MOV_B32" | "S_MOV_B64");
        op.is(Trait::Meta)
            || (is_plain && !names_vector(op, program) && !op.registers().any(|(_, named)| overlaps_exec(named)))
    };
    let (mut block, mut start) = (program.block_of(join), join + 1);
    for _ in 0..program.blocks.len() {
        if let Some(site) = (start..program.blocks[block].sites.end).find(|&site| !is_blind(&program.ops[site])) {
            let op = &program.ops[site];
            return (is_join(op, program) && drops_scc(op) && drops_scc(&program.ops[join])).then_some(site);
        }
        let [next] = program.blocks[block].successors[..] else { return None };
        (block, start) = (next, program.blocks[next].sites.start);
    }
    None
}

fn of(program: &Program, deferred: &FxHashSet<Site>) -> Option<LaneView> {
    let activity = activity::of(program, deferred)?;
    let mut view = LaneView { registers: viewed_registers(program, &activity)?, ..LaneView::default() };
    if program.frame.placement.wave.is_none() {
        view.renamed = view.registers.clone().into();
        let computations = program.ops.iter().enumerate().filter(|(_, op)| computes(op, program, &view.registers));
        view.computations = computations.map(|(site, op)| (site, vector_sources(op, program))).collect();
    }
    let bank_of = banks::assign(program, &activity);
    let is_in = |bank: Option<usize>, parkings: &BTreeSet<Site>| parkings.iter().any(|it| Some(bank_of[it]) == bank);
    for (&site, write) in &activity.writes {
        let parks_in = write.parks.then(|| bank_of[&site]);
        let wakes_from = write.wakes.first().map(|parking| bank_of[parking]);
        let switch = Switch {
            saves_mask: false,
            restores: write.equals.iter().flatten().copied().find(|&at| at != MaskAt::Ahead(site)),
            is_deferred: deferred.contains(&site),
            parks_in,
            adds_to_bank: is_in(parks_in, &write.leaves_waiting),
            wakes_from,
            replaces_lanes: !write.keeps_active,
            empties_bank: parks_in != wakes_from && !is_in(wakes_from, &write.leaves_waiting),
            keeps_only_woken: write.parks && !write.keeps_others,
            parks_only_others: !write.parks_woken,
        };
        view.switches.insert(site, switch);
    }
    for &site in deferred {
        let next = view.switches.get(&next_join(program, site)?)?;
        if !next.is_deferred && next.restores.is_none() {
            return None;
        }
    }
    for at in view.switches.values().filter_map(|switch| switch.restores).collect::<Vec<MaskAt>>() {
        if let MaskAt::Ahead(site) = at {
            view.switches.get_mut(&site)?.saves_mask = true;
        }
    }
    banks::fill(&mut view, program, &activity, &bank_of);
    Some(view)
}

fn viewed_registers(program: &Program, activity: &Activity) -> Option<FxHashSet<Slot>> {
    let (mut viewed, mut masked) = (FxHashSet::default(), FxHashSet::default());
    let has_active_lane = has_active_lane(program, activity);
    for (site, op) in program.ops.iter().enumerate() {
        let is_whole_wave = activity.whole_wave.contains(&site);
        if is_whole_wave && (op.is(Trait::Call) || op.is(Trait::Return)) {
            return None;
        }
        let named = vector_operands(op, program).flat_map(|(_, storage)| slots(storage));
        let named = named.chain(spill_words(op, program));
        // With no lane active it reads lane 0, which is off.
        let may_read_idle_lane = op.opcode() == "V_READFIRSTLANE_B32" && !has_active_lane[site];
        if is_whole_wave || may_read_idle_lane || !touches_only_active_lanes(op, program) {
            &mut masked
        } else {
            &mut viewed
        }
        .extend(named);
    }
    viewed.retain(|slot| !masked.contains(slot));
    Some(viewed)
}

/// For each instruction, whether `exec` is known not to be zero there. LLVM calls no function while it is.
fn has_active_lane(program: &Program, activity: &Activity) -> Vec<bool> {
    let (mut at_starts, mut at_sites) = (vec![true; program.blocks.len()], vec![true; program.ops.len()]);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in &program.graph.order {
            let mut is_active = at_starts[block];
            // What is known on the edge of each conditional branch. Any other edge leaves the end of the block.
            let mut edges = Vec::new();
            for site in program.blocks[block].sites.clone() {
                let op = &program.ops[site];
                has_changed |= std::mem::replace(&mut at_sites[site], is_active) != is_active;
                if let Some(write) = activity.writes.get(&site) {
                    let was_active =
                        |at: &MaskAt| if let MaskAt::Ahead(earlier) = at { at_sites[*earlier] } else { true };
                    is_active = (is_active && !write.parks && is_join(op, program))
                        || write.equals.iter().flatten().any(was_active);
                }
                let Some(&Operand::Block(target)) = op.operand(0).filter(|_| op.is(Trait::Branch)) else { continue };
                edges.push((
                    target,
                    op.opcode() == "S_CBRANCH_EXECNZ" || (is_active && op.opcode() != "S_CBRANCH_EXECZ"),
                ));
                is_active = op.opcode() == "S_CBRANCH_EXECZ" || (is_active && op.opcode() != "S_CBRANCH_EXECNZ");
            }
            for &next in &program.blocks[block].successors {
                let mut own =
                    edges.iter().filter(|(target, _)| *target == program.blocks[next].source.number).peekable();
                let may_fall_through = own.peek().is_none() || next == block + 1;
                if !own.all(|&(_, is_active)| is_active) || (may_fall_through && !is_active) {
                    has_changed |= std::mem::replace(&mut at_starts[next], false);
                }
            }
        }
    }
    at_sites
}

/// The virtual vector registers in which a lane may keep a value from an earlier trip of a loop.
///
/// While loops are still pseudos in SSA form, such a lane is taken to hold nothing. See [`super::stragglers`].
pub(super) fn kept_across_trips(program: &Program) -> Vec<VirtualRegister> {
    let graph = &program.graph;
    let mut ranks = vec![0; program.blocks.len()];
    graph.order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    // Every block of a cycle lies between the ends of one of its retreating edges.
    let mut is_in_loop = vec![false; graph.order.len()];
    for &block in &graph.order {
        for &next in program.blocks[block].successors.iter().filter(|&&next| ranks[next] <= ranks[block]) {
            is_in_loop[ranks[next]..=ranks[block]].fill(true);
        }
    }
    let is_pseudo = |op: &Op| matches!(op.opcode(), "SI_LOOP" | "SI_WATERFALL_LOOP");
    if !is_in_loop.contains(&true)
        || !program.ops.iter().any(|op| writes_exec(op, program))
        || (program.ops.iter().any(is_pseudo) && program.function.implies(Property::Ssa))
    {
        return Vec::new();
    }
    let carried = banks::carried(program);
    let blocks = graph.order.iter().filter(|&&block| is_in_loop[ranks[block]]);
    let ops = blocks.flat_map(|&block| &program.ops[program.blocks[block].sites.clone()]);
    let written = ops.filter(|op| op.opcode() != "PHI").flat_map(Op::defs).flat_map(|(_, storage)| slots(storage));
    written.filter(|slot| carried.contains(slot)).filter_map(Slot::virtual_register).collect()
}

pub(super) fn virtual_vectors(program: &Program) -> Vec<VirtualRegister> {
    program.function.classes.iter().filter(|(_, class)| Bank::of(class).is_per_lane()).map(|(&id, _)| id).collect()
}
