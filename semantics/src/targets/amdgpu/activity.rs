//! Where a lane may be switched off, and where it may come back on.
//!
//! This is an abstract interpretation of one lane. It knows the lane's bit in some scalar registers, and keeps apart the
//! lanes that are active, those that wait since each write of `exec`, and those that were off as the function began.
//! It takes every branch both ways.

use std::collections::{BTreeMap, BTreeSet};

use passproof_mir::{Operand, RegisterFlag};
use rustc_hash::{FxHashMap, FxHashSet};

use super::spill_lanes;
use super::view::is_vector;
use super::wave::{exec_register, lanes, makes_lane_mask, overlaps_exec, writes_exec};
use crate::lane_view::MaskAt;
use crate::{Op, Place, Program, Site, Slot, Storage, Trait};

/// Within a block, lanes are also kept apart by the unknown bits that they have read, up to this many.
const MOST_CASES: usize = 192;
/// The most known bits that may be carried over edges, in all.
const BUDGET: usize = 20_000_000;
/// The most known bits at the starts of all blocks. Each takes some sixty bytes.
const MOST_HELD: usize = 4_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Active,
    /// This instruction switched it off.
    Waiting(Site),
    /// It was off on entry. Whole-wave code may switch it on, but it is still not one of the function's lanes.
    Outside,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    /// A dword of a scalar register, or a lane of a vector register that holds one.
    Register(Slot),
    /// A dword of the stack object with this id.
    Spilled(u32, usize),
    Mask(MaskAt),
}

#[derive(Clone)]
struct Lane {
    status: Status,
    /// Bit `lane % 32` of each dword in which it is known.
    bits: FxHashMap<Holder, bool>,
    /// The block's latest write of `exec` woke it.
    has_woken: bool,
    /// The same, in some of the cases that were merged into this one.
    may_have_woken: bool,
}

/// What one write of `exec` does, to all lanes.
#[derive(Default)]
pub(super) struct ExecWrite {
    pub parks: bool,
    /// It may switch off a lane that the block's previous write woke.
    pub parks_woken: bool,
    /// Where the lanes that it wakes were switched off.
    pub wakes: BTreeSet<Site>,
    /// The same, for the lanes that are off both before and after it.
    pub leaves_waiting: BTreeSet<Site>,
    /// The earlier masks that equal the one that it writes.
    pub equals: Option<BTreeSet<MaskAt>>,
    /// It leaves on a lane that the block's previous write did not wake.
    pub keeps_others: bool,
    /// It leaves on a lane that was active.
    pub keeps_active: bool,
}

#[derive(Default)]
pub(super) struct Activity {
    pub writes: BTreeMap<Site, ExecWrite>,
    /// For each instruction, where the lanes were switched off that may be waiting as it runs.
    pub waiting: FxHashMap<Site, BTreeSet<Site>>,
    /// The instructions that may run in lanes that were off on entry.
    pub whole_wave: FxHashSet<Site>,
}

/// One bit of a result.
struct Bitwise {
    result: Option<Holder>,
    inputs: [Input; 2],
    compute: fn(bool, bool) -> bool,
}

#[derive(Clone, Copy)]
enum Input {
    Held(Holder),
    Constant(bool),
    Unknown,
}

struct Analysis<'p> {
    program: &'p Program<'p>,
    deferred: &'p FxHashSet<Site>,
    /// The dword of `exec` that has the lane's bit.
    exec: Holder,
    at_starts: Vec<BTreeMap<Status, Lane>>,
    /// Set for the last round.
    found: Option<&'p mut Activity>,
    has_changed: bool,
    spent: usize,
    held: usize,
}

/// Lanes go on waiting through the `deferred` writes. `None` if a write of `exec` is not understood.
pub(super) fn of(program: &Program, deferred: &FxHashSet<Site>) -> Option<Activity> {
    let mut activity = Activity::default();
    for place in exec_register(lanes(program.target)).places() {
        let exec = Holder::Register(place.slot);
        let at_starts = vec![BTreeMap::new(); program.blocks.len()];
        let mut analysis =
            Analysis { program, deferred, exec, at_starts, found: None, has_changed: true, spent: 0, held: 0 };
        for (status, is_on) in [(Status::Active, true), (Status::Outside, false)] {
            let bits = [(exec, is_on), (Holder::Mask(MaskAt::Entry), is_on)].into_iter().collect();
            analysis.at_starts[0].insert(status, Lane { status, bits, has_woken: false, may_have_woken: false });
        }
        while std::mem::take(&mut analysis.has_changed) {
            analysis.round()?;
        }
        analysis.found = Some(&mut activity);
        analysis.round()?;
    }
    Some(activity)
}

/// Whether it is `$exec = S_OR $exec, mask`, with which lanes join the active ones.
pub(super) fn is_join(op: &Op, program: &Program) -> bool {
    let exec = Some(exec_register(lanes(program.target)));
    op.row.is_some() && op.opcode().starts_with("S_OR_B") && op.storage(0) == exec && op.storage(1) == exec
}

/// `%0 = COPY $exec, implicit-def $exec` only keeps other code from moving past it.
fn only_pins_exec(op: &Op) -> bool {
    op.opcode() == "COPY" && !op.storage(0).is_some_and(overlaps_exec)
}

fn logic(name: &str) -> Option<fn(bool, bool) -> bool> {
    Some(match name {
        "AND" => |a, b| a & b,
        "OR" => |a, b| a | b,
        "XOR" => |a, b| a ^ b,
        "ANDN2" => |a, b| a & !b,
        "ORN2" => |a, b| a | !b,
        _ => return None,
    })
}

fn holder(place: &Place) -> Option<Holder> {
    (place.is_whole() && place.bits() == 32 && !place.slot.is_zero()).then_some(Holder::Register(place.slot))
}

fn input(op: &Op, position: usize, dword: usize) -> Input {
    match op.operand(position) {
        Some(Operand::Immediate(value @ (0 | -1))) => Input::Constant(*value != 0),
        Some(Operand::Register(used)) if !used.is(RegisterFlag::Undef) => {
            let places = op.storage(position).map(Storage::places).unwrap_or_default();
            places.get(dword).and_then(holder).map_or(Input::Unknown, Input::Held)
        }
        _ => Input::Unknown,
    }
}

fn copy(result: Option<Holder>, source: Input) -> Bitwise {
    Bitwise { result, inputs: [source, Input::Constant(false)], compute: |a, _| a }
}

/// A comparison or a carry gives 0 for a lane that is off.
fn in_active_lanes(result: Option<Holder>, exec: Holder) -> Bitwise {
    Bitwise { result, inputs: [Input::Held(exec), Input::Unknown], compute: |a, b| a & b }
}

pub(super) fn stack_object(op: &Op) -> Option<u32> {
    op.instruction.operands.iter().find_map(Operand::stack_object)
}

impl Lane {
    fn get(&self, input: Input) -> Option<bool> {
        match input {
            Input::Held(holder) => self.bits.get(&holder).copied(),
            Input::Constant(bit) => Some(bit),
            Input::Unknown => None,
        }
    }

    fn set(&mut self, holder: Holder, bit: Option<bool>) {
        match bit {
            Some(bit) => self.bits.insert(holder, bit),
            None => self.bits.remove(&holder),
        };
    }

    fn evaluate(&self, bitwise: &Bitwise) -> Option<bool> {
        let [first, second] = bitwise.inputs.map(|input| self.get(input).map_or([false, true], |bit| [bit; 2]));
        let mut results = first.into_iter().flat_map(|a| second.map(|b| (bitwise.compute)(a, b)));
        let result = results.next()?;
        results.all(|other| other == result).then_some(result)
    }

    /// Returns whether it has lost anything.
    fn merge(&mut self, other: &Lane) -> bool {
        let count = self.bits.len();
        self.bits.retain(|holder, bit| other.bits.get(holder) == Some(bit));
        self.has_woken &= other.has_woken;
        self.may_have_woken |= other.may_have_woken;
        self.bits.len() < count
    }
}

/// Makes two cases of each lane in which `holder` is unknown and `is_needed`.
fn split(cases: &mut Vec<Lane>, holder: Holder, is_needed: impl Fn(&Lane) -> bool) {
    for index in 0..cases.len() {
        if !cases[index].bits.contains_key(&holder) && is_needed(&cases[index]) {
            let mut other = cases[index].clone();
            cases[index].set(holder, Some(false));
            other.set(holder, Some(true));
            cases.push(other);
        }
    }
}

/// Returns whether that changed `merged`.
fn merge_into(merged: &mut BTreeMap<Status, Lane>, lane: Lane) -> bool {
    match merged.get_mut(&lane.status) {
        Some(known) => known.merge(&lane),
        None => merged.insert(lane.status, lane).is_none(),
    }
}

impl Analysis<'_> {
    fn round(&mut self) -> Option<()> {
        let program = self.program;
        for &block in &program.graph.order {
            let mut cases: Vec<Lane> = self.at_starts[block].values().cloned().collect();
            for site in program.blocks[block].sites.clone() {
                let op = &program.ops[site];
                if op.is(Trait::Meta) || op.opcode() == "PHI" {
                    continue;
                }
                self.note_statuses(site, &cases)?;
                self.step(site, &mut cases)?;
                if op.is(Trait::Branch) || program.first_exit(block) == Some(site) {
                    self.leave(block, &cases);
                }
            }
            self.leave(block, &cases);
            if self.spent >= BUDGET || self.held > MOST_HELD {
                return None;
            }
        }
        Some(())
    }

    /// `None` if the function may return with a lane of its own switched off.
    fn note_statuses(&mut self, site: Site, cases: &[Lane]) -> Option<()> {
        let Some(found) = &mut self.found else { return Some(()) };
        let op = &self.program.ops[site];
        for lane in cases {
            match lane.status {
                Status::Waiting(_) if op.is(Trait::Return) && op.registers().next().is_some() => return None,
                Status::Waiting(_) if op.is(Trait::Return) && op.opcode() != "S_ENDPGM" => return None,
                Status::Waiting(since) => _ = found.waiting.entry(site).or_default().insert(since),
                Status::Outside if lane.bits.get(&self.exec) != Some(&false) => _ = found.whole_wave.insert(site),
                Status::Outside | Status::Active => {}
            }
        }
        Some(())
    }

    fn leave(&mut self, block: usize, cases: &[Lane]) {
        let program = self.program;
        let from = Operand::Block(program.blocks[block].source.number);
        for &next in &program.blocks[block].successors {
            let mut copies = Vec::new();
            for phi in program.blocks[next].phis.iter().map(|&site| &program.ops[site]) {
                let position = phi.instruction.operands.iter().position(|operand| *operand == from);
                for (dword, place) in phi.storage(0).map(Storage::places).unwrap_or_default().iter().enumerate() {
                    let source = position.map_or(Input::Unknown, |at| input(phi, at.saturating_sub(1), dword));
                    copies.push((Holder::Register(place.slot), source));
                }
            }
            for lane in cases {
                let mut arriving = Lane { has_woken: false, may_have_woken: false, ..lane.clone() };
                copies.iter().for_each(|&(result, source)| arriving.set(result, lane.get(source)));
                self.spent += arriving.bits.len();
                if !self.at_starts[next].contains_key(&arriving.status) {
                    self.held += arriving.bits.len();
                }
                self.has_changed |= merge_into(&mut self.at_starts[next], arriving);
            }
        }
    }

    /// The bits that the instruction computes from others. Each other register that it writes becomes unknown.
    fn bitwise(&self, site: Site) -> Vec<Bitwise> {
        let (program, op) = (self.program, &self.program.ops[site]);
        if op.opcode().starts_with("V_CMPX_") {
            let exec = exec_register(lanes(program.target)).places().iter().filter_map(holder);
            return exec.map(|exec| in_active_lanes(Some(exec), exec)).collect();
        }
        let (Some(_), opcode) = (op.row, op.opcode().trim_end_matches("_term")) else { return Vec::new() };
        let results = || op.storage(0).map(Storage::places).unwrap_or_default().iter().map(holder).enumerate();
        let lane = || spill_lanes::slot(op, program).map(Holder::Register);
        if makes_lane_mask(opcode) {
            let masks = op.defs().filter(|(def, _)| !def.is(RegisterFlag::Dead) && !is_vector(def.register, program));
            let exec = exec_register(lanes(program.target)).places().iter().filter_map(holder);
            let places = masks.flat_map(|(_, mask)| mask.places());
            return places.zip(exec).map(|(place, exec)| in_active_lanes(holder(place), exec)).collect();
        }
        if spill_lanes::is_write(opcode) {
            return vec![copy(lane(), input(op, 1, 0))];
        }
        if program.wave_facts().forwarded_reads.contains(&site) {
            return results().map(|(_, result)| copy(result, lane().map_or(Input::Unknown, Input::Held))).collect();
        }
        if let (true, Some(id)) = (opcode.starts_with("SI_SPILL_S"), stack_object(op)) {
            let access = |(dword, register): (usize, Option<Holder>)| match op.is(Trait::Stores) {
                true => copy(Some(Holder::Spilled(id, dword)), input(op, 0, dword)),
                false => copy(register, Input::Held(Holder::Spilled(id, dword))),
            };
            return results().map(access).collect();
        }
        if matches!(opcode, "COPY" | "S_MOV_B32" | "S_MOV_B64") && !super::view::names_vector(op, program) {
            return results().map(|(dword, result)| copy(result, input(op, 1, dword))).collect();
        }
        let stem = opcode.strip_prefix("S_").and_then(|it| it.strip_suffix("_B32").or(it.strip_suffix("_B64")));
        if let Some(compute) = stem.and_then(logic) {
            let inputs = |dword: usize| [input(op, 1, dword), input(op, 2, dword)];
            return results().map(|(dword, result)| Bitwise { result, inputs: inputs(dword), compute }).collect();
        }
        let Some(compute) = stem.and_then(|it| logic(it.strip_suffix("_SAVEEXEC")?)) else { return Vec::new() };
        let mut all = Vec::new();
        for ((dword, saved), exec) in results().zip(exec_register(64).places().iter().filter_map(holder)) {
            all.push(copy(saved, Input::Held(exec)));
            all.push(Bitwise { result: Some(exec), inputs: [input(op, 1, dword), Input::Held(exec)], compute });
        }
        all
    }

    fn step(&mut self, site: Site, cases: &mut Vec<Lane>) -> Option<()> {
        let (program, op) = (self.program, &self.program.ops[site]);
        let (bitwise, is_switch) = (self.bitwise(site), writes_exec(op, program) && !only_pins_exec(op));
        if is_switch && (bitwise.is_empty() || op.opcode().starts_with("V_CMP_")) {
            return None;
        }
        if cases.len() > MOST_CASES {
            let mut merged = BTreeMap::new();
            cases.drain(..).for_each(|lane| _ = merge_into(&mut merged, lane));
            cases.extend(merged.into_values());
        }
        // A mask and the copy that is saved of it must stay related, so a bit that decides both gets a case each way.
        for each in bitwise.iter().filter(|each| is_switch || matches!(each.inputs, [Input::Held(_), Input::Held(_)])) {
            for (own, other) in [(each.inputs[0], each.inputs[1]), (each.inputs[1], each.inputs[0])] {
                if let Input::Held(holder) = own {
                    split(cases, holder, |lane| lane.get(other).is_some() && lane.evaluate(each).is_none());
                }
            }
        }
        let clobbered = self.clobbered(op);
        for lane in cases.iter_mut() {
            let results: Vec<Option<bool>> = bitwise.iter().map(|each| lane.evaluate(each)).collect();
            if is_switch && !is_join(op, program) {
                lane.set(Holder::Mask(MaskAt::Ahead(site)), lane.get(Input::Held(self.exec)));
            }
            clobbered.iter().for_each(|holder| _ = lane.bits.remove(holder));
            for (each, result) in bitwise.iter().zip(results) {
                each.result.into_iter().for_each(|holder| lane.set(holder, result));
            }
        }
        if op.is(Trait::Call) {
            self.forget_across_call(op, cases);
        }
        if is_switch {
            split(cases, self.exec, |_| true);
            self.switch(site, cases);
        }
        Some(())
    }

    fn clobbered(&self, op: &Op) -> Vec<Holder> {
        let program = self.program;
        let implied = op.row.iter().flat_map(|row| &row.implicit).filter(|operand| operand.is_def());
        let mut written: Vec<Storage> = implied.filter_map(|operand| program.storage(operand.register)).collect();
        for (def, storage) in op.defs() {
            // The others only tell of liveness.
            let writes_what_it_names =
                op.row.is_none() || op.is_assembly() || op.is(Trait::Call) || op.is(Trait::StandIn);
            if def.is(RegisterFlag::Implicit) && !writes_what_it_names {
                continue;
            }
            let whole = if def.is(RegisterFlag::Undef) { program.storage(def.register) } else { None };
            written.push(whole.unwrap_or_else(|| storage.clone()));
        }
        if op.row.is_none() {
            written.extend(["vcc", "m0"].map(super::registers::named));
        }
        let mut all: Vec<Holder> =
            written.iter().flat_map(Storage::places).map(|it| Holder::Register(it.slot)).collect();
        if let (Some(id), false) = (stack_object(op), op.opcode().ends_with("_RESTORE")) {
            all.extend((0..32).map(|dword| Holder::Spilled(id, dword)));
        }
        all
    }

    fn forget_across_call(&self, call: &Op, cases: &mut [Lane]) {
        let preserved = self.program.preserved_by(call).unwrap_or_default();
        let kept = preserved.iter().chain(self.program.abi.fixed()).flat_map(Storage::places);
        let kept: FxHashSet<Slot> = kept.map(|place| place.slot).collect();
        let is_lost =
            |holder: &Holder| matches!(holder, Holder::Register(it) if it.is_physical() && !kept.contains(it));
        cases.iter_mut().for_each(|lane| lane.bits.retain(|holder, _| !is_lost(holder)));
    }

    /// Updates each lane's status, once `exec` is written.
    fn switch(&mut self, site: Site, cases: &mut [Lane]) {
        let mut unused = ExecWrite::default();
        let write = self.found.as_mut().map_or(&mut unused, |found| found.writes.entry(site).or_default());
        if self.deferred.contains(&site) {
            return;
        }
        for lane in cases {
            let is_on = lane.bits[&self.exec];
            let is_equal = |at: &MaskAt| lane.bits.get(&Holder::Mask(*at)) == Some(&is_on);
            let earlier = lane.bits.keys().filter_map(|it| if let Holder::Mask(at) = it { Some(*at) } else { None });
            write.equals.get_or_insert_with(|| earlier.collect()).retain(is_equal);
            let had_woken = std::mem::take(&mut lane.has_woken);
            let may_have_woken = std::mem::take(&mut lane.may_have_woken);
            match (lane.status, is_on) {
                (Status::Active, true) => {
                    write.keeps_active = true;
                    write.keeps_others |= !had_woken;
                }
                (Status::Active, false) => {
                    write.parks = true;
                    write.parks_woken |= may_have_woken;
                    lane.status = Status::Waiting(site);
                }
                (Status::Waiting(since), true) => {
                    write.wakes.insert(since);
                    write.keeps_others = true;
                    (lane.status, lane.has_woken, lane.may_have_woken) = (Status::Active, true, true);
                }
                (Status::Waiting(since), false) => _ = write.leaves_waiting.insert(since),
                (Status::Outside, _) => {}
            }
        }
    }
}
