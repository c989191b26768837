//! Holds what a function says of liveness against what it reads.
//!
//! Later passes act on `killed`, `dead`, `undef`, the live-in lists and the implicit operands without looking further.
//! A [`Lapse`] is a read of bits that one of those has given up.

use std::cell::OnceCell;

use passproof_mir::{Operand, Register, RegisterFlag, RegisterOperand, VirtualRegister};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Bundle, Liveness, Op, Place, PlaceSet, Program, Site, Slot, Storage, Trait, Violation};

/// What says that a register holds nothing of value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// The live-in list of this block leaves it out.
    LiveIns(usize),
    /// The call here neither keeps nor defines it.
    Clobbered(Site),
    Killed(Site),
    Dead(Site),
    /// The instruction here reads it though it is `undef`, or names it as a result and may leave it as it is.
    Disowned(Site),
}

#[derive(Clone, Copy, Debug)]
pub struct Lapse {
    pub claim: Claim,
    pub place: Place,
    /// The instruction that reads it, or the last one ahead of a block that needs it.
    pub site: Site,
    pub register: Register,
    /// Nothing of the register is left, which LLVM's verifier refuses too. Otherwise the bits may be padding of a wider
    /// register, and the claim is false only if their value matters.
    pub is_whole: bool,
}

impl Claim {
    pub fn is_flag(self) -> bool {
        matches!(self, Self::Killed(_) | Self::Dead(_))
    }
}

impl Lapse {
    pub fn violation(&self) -> Violation {
        let (rule, what) = match self.claim {
            Claim::LiveIns(_) => ("live-ins", "is not live into the block"),
            Claim::Clobbered(_) => ("liveness", "is read after a call that does not keep or define it"),
            Claim::Killed(_) | Claim::Dead(_) => ("liveness", "is read after it was marked killed or dead"),
            Claim::Disowned(_) => {
                ("liveness", "is read after an instruction that claims to overwrite it, and need not")
            }
        };
        Violation::new(rule, self.site, format!("{} {what}", self.register)).tolerated()
    }
}

/// Without `tracksRegLiveness` there are none, since LLVM then trusts no claim.
pub fn lapses(program: &Program) -> Vec<Lapse> {
    let mut walk = Walk { program, needed: OnceCell::new(), state: State::default(), found: Vec::new() };
    if !program.function.tracks_liveness {
        return walk.found;
    }
    let pristine = pristine(program);
    let mut ended_at_exits = Vec::new();
    for (position, block) in program.blocks.iter().enumerate() {
        let begins_block = position == 0 || !std::ptr::eq(program.blocks[position - 1].source, block.source);
        if begins_block {
            walk.state = State { block: position, live: pristine.clone(), ..State::default() };
            live_ins(program, position).for_each(|(_, storage)| walk.state.live.insert(&storage));
        }
        if !program.graph.is_reachable(position) {
            continue;
        }
        for bundle in &block.bundles {
            walk.bundle(bundle);
            for site in bundle.sites() {
                named_blocks(program, &program.ops[site]).for_each(|next| walk.edge(site, next));
            }
        }
        let last = block.sites.end.saturating_sub(1);
        let is_named = |next: usize| {
            block.sites.clone().any(|site| named_blocks(program, &program.ops[site]).any(|it| it == next))
        };
        for &next in block.successors.iter().filter(|&&next| next == position + 1 || !is_named(next)) {
            walk.edge(last, next);
        }
        ended_at_exits.extend(walk.state.ended_virtuals.drain().map(|(register, claim)| (register, position, claim)));
    }
    if program.blocks.iter().any(|block| !block.successors.is_empty()) {
        virtuals_across_blocks(program, ended_at_exits, &mut walk.found);
    }
    walk.found
}

/// Once the saves are in place, a callee-saved register that is not saved holds the caller's value throughout.
fn pristine(program: &Program) -> PlaceSet {
    let frame = &program.function.frame;
    let saved = || frame.objects.iter().filter_map(|object| program.target.register(object.saved_register?));
    let mut pristine = PlaceSet::default();
    if frame.callee_saves_valid || saved().next().is_some() {
        pristine = program.abi.callee_saved.iter().collect();
        saved().for_each(|register| pristine.remove(&register));
    }
    pristine
}

fn live_ins<'p>(program: &'p Program, block: usize) -> impl Iterator<Item = (Register, Storage)> + 'p {
    let implied = program.abi.never_listed.iter().map(|&name| (name.into(), None));
    program.blocks[block].source.live_ins.iter().copied().chain(implied).filter_map(|(name, lanes)| {
        let whole = program.target.register(name)?;
        let live = match (lanes, program.target.architecture.gpu()) {
            (Some(mask), Some(gpu)) => gpu.live_lanes(whole, mask),
            // The bits of other targets' masks are not known.
            _ => whole,
        };
        Some((Register::Physical(name), live))
    })
}

fn named_blocks<'p>(program: &'p Program, op: &'p Op) -> impl Iterator<Item = usize> + 'p {
    op.instruction.operands.iter().filter_map(|operand| match operand {
        Operand::Block(number) if op.is(Trait::Branch) || op.row.is_none() => program.position(*number),
        _ => None,
    })
}

/// What is live at one point of a block.
#[derive(Default)]
struct State {
    block: usize,
    live: PlaceSet,
    /// The latest claim on each bit of a physical slot, with a mask. Bits with none have been missing since the
    /// live-in list.
    claims: FxHashMap<Slot, SmallVec<[(u128, Claim); 2]>>,
    ended_virtuals: FxHashMap<VirtualRegister, Claim>,
}

impl State {
    fn claim(&mut self, place: Place, claim: Claim) {
        let claims = self.claims.entry(place.slot).or_default();
        claims.retain(|(mask, _)| {
            *mask &= !place.mask();
            *mask != 0
        });
        claims.push((place.mask(), claim));
    }

    /// The parts of `place` that are not live, each with what says so.
    fn missing(&self, place: Place) -> SmallVec<[(Place, Claim); 2]> {
        let mut rest = place.mask() & !self.live.mask(place.slot);
        let mut parts = SmallVec::new();
        for &(mask, claim) in self.claims.get(&place.slot).into_iter().flatten() {
            parts.extend(place.slot.places(rest & mask).map(|part| (part, claim)));
            rest &= !mask;
        }
        parts.extend(place.slot.places(rest).map(|part| (part, Claim::LiveIns(self.block))));
        parts
    }

    fn is_ended_by_flag(&self, storage: &Storage) -> bool {
        storage.places().iter().flat_map(|&place| self.missing(place)).any(|(_, claim)| claim.is_flag())
    }
}

struct Walk<'p> {
    program: &'p Program<'p>,
    needed: OnceCell<Liveness>,
    state: State,
    found: Vec<Lapse>,
}

impl Walk<'_> {
    /// Members keep the flags that they had in sequence, so they are taken in that order, and then the header.
    fn bundle(&mut self, bundle: &Bundle) {
        let program = self.program;
        for site in bundle.sites() {
            self.instruction(site, bundle.sites().len() == 1);
        }
        let Some(header) = bundle.header else { return };
        if bundle.sites().is_empty() {
            return;
        }
        let operands = || {
            let registers = program.ops[header].instruction.registers();
            registers.filter_map(|operand| Some((operand, program.target.register(operand.register.as_physical()?)?)))
        };
        let written: PlaceSet = program.ops[bundle.sites()].iter().flat_map(Op::defs).map(|(_, it)| it).collect();
        let kept = operands().filter(|(operand, _)| operand.is_def() && !operand.is(RegisterFlag::Dead));
        let kept: Vec<Storage> = kept.map(|(_, storage)| storage).collect();
        for (operand, storage) in operands() {
            if operand.is(RegisterFlag::Killed) && !written.overlaps(&storage) {
                self.give_up(&storage, Claim::Killed(bundle.sites().start));
            } else if operand.is(RegisterFlag::Dead) && !kept.iter().any(|other| other.overlaps(&storage)) {
                self.give_up(&storage, Claim::Dead(bundle.sites().start));
            }
        }
    }

    fn instruction(&mut self, site: Site, is_alone: bool) {
        let op = &self.program.ops[site];
        let is_predicated =
            is_alone && self.program.target.architecture.vliw().is_some_and(|vliw| vliw.is_predicated(op));
        let is_disowned =
            |operand: &RegisterOperand, storage: &Storage| is_disowned(op, is_predicated, operand, storage);
        for (operand, storage) in op.registers() {
            if is_disowned(operand, storage) {
                self.give_up(storage, Claim::Disowned(site));
            }
        }
        for (operand, storage) in op.uses() {
            self.read(site, operand, storage, is_alone);
        }
        // Hexagon's tail call is a plain jump to a symbol.
        if op.is(Trait::Return) || (op.is(Trait::Barrier) && op.mask().is_some()) {
            self.restored_registers(site);
        }
        let block = self.program.blocks[self.state.block].source;
        if op.is(Trait::Return) && block.successors.as_ref().is_none_or(Vec::is_empty) {
            // What may follow it, such as a speculation barrier, never runs.
            return;
        }
        for (operand, storage) in op.uses().filter(|(operand, _)| operand.is(RegisterFlag::Killed)) {
            match operand.register {
                // The flag is about all of a virtual register, whichever part is read.
                Register::Virtual(register) => _ = self.state.ended_virtuals.insert(register, Claim::Killed(site)),
                _ => self.give_up(storage, Claim::Killed(site)),
            }
        }
        if op.mask().is_some() && !op.is(Trait::Return) {
            self.clobber(site);
        }
        for (operand, storage) in op.defs().filter(|(operand, _)| operand.is(RegisterFlag::Dead)) {
            match operand.register {
                Register::Virtual(_) if operand.subregister.is_some() => {}
                Register::Virtual(register) => _ = self.state.ended_virtuals.insert(register, Claim::Dead(site)),
                _ => self.give_up(storage, Claim::Dead(site)),
            }
        }
        for (operand, storage) in op.defs() {
            match operand.register {
                _ if operand.is(RegisterFlag::Dead) && operand.subregister.is_none() => {}
                Register::Virtual(register) => _ = self.state.ended_virtuals.remove(&register),
                _ if is_disowned(operand, storage) => {}
                _ => self.state.live.insert(storage),
            }
        }
    }

    fn read(&mut self, site: Site, operand: &RegisterOperand, storage: &Storage, is_alone: bool) {
        let (op, register) = (&self.program.ops[site], operand.register);
        if operand.is(RegisterFlag::Undef) && !is_read_by_opcode(op, operand, storage) {
            return;
        }
        if let Register::Virtual(id) = register {
            if let Some(&claim) = self.state.ended_virtuals.get(&id) {
                self.found.push(Lapse { claim, place: storage.places()[0], site, register, is_whole: is_alone });
            }
            return;
        }
        if self.state.live.covers(storage) {
            return;
        }
        // An implicit use of a wider register lets an instruction read a part that holds nothing.
        let is_part = op.uses().any(|(_, other)| other.bits() > storage.bits() && other.overlaps(storage));
        let is_gone = is_alone && !is_part && !self.state.live.overlaps(storage);
        let is_implicit = operand.is(RegisterFlag::Implicit);
        self.require(site, register, storage, |claim| match claim {
            Claim::Killed(_) | Claim::Dead(_) => is_gone,
            Claim::LiveIns(_) | Claim::Clobbered(_) => is_gone && !is_implicit,
            Claim::Disowned(_) => false,
        });
    }

    /// Records a lapse for each part that is not live, once.
    fn require(&mut self, site: Site, register: Register, storage: &Storage, is_whole: impl Fn(Claim) -> bool) {
        if self.program.abi.is_always_live(storage) || self.program.wave_facts().reserved.covers(storage) {
            return;
        }
        for &wanted in storage.places().iter().filter(|place| place.slot.is_physical()) {
            for (place, claim) in self.state.missing(wanted) {
                self.found.push(Lapse { claim, place, site, register, is_whole: is_whole(claim) });
            }
        }
        self.state.live.insert(storage);
    }

    fn give_up(&mut self, storage: &Storage, claim: Claim) {
        self.state.live.remove(storage);
        storage.places().iter().for_each(|&place| self.state.claim(place, claim));
    }

    fn clobber(&mut self, site: Site) {
        let Some(preserved) = self.program.preserved_by(&self.program.ops[site]) else { return };
        let kept: PlaceSet = preserved.iter().collect();
        let slots: Vec<Slot> =
            self.state.live.places().map(|it| it.slot).chain(self.state.claims.keys().copied()).collect();
        for slot in slots {
            let lost = slot.places(slot.whole().mask() & !kept.mask(slot));
            lost.for_each(|place| self.state.claim(place, Claim::Clobbered(site)));
        }
        self.state.live.keep_physical(&kept);
    }

    /// Passes leave live-in lists longer than they need be, so only what some path reads counts.
    fn edge(&mut self, site: Site, next: usize) {
        let program = self.program;
        let target = program.blocks[next].source;
        if next > 0 && std::ptr::eq(program.blocks[next - 1].source, target) {
            return;
        }
        for (register, storage) in live_ins(program, next) {
            let is_from_unwinder = target.is_landing_pad && self.is_set_by_unwinder(&storage);
            if self.state.live.covers(&storage) || is_from_unwinder {
                continue;
            }
            let needed = self.needed.get_or_init(|| Liveness::of(program)).at_start_of(next);
            let parts = storage.places().iter().flat_map(|it| it.slot.places(it.mask() & needed.mask(it.slot)));
            let parts: Storage = parts.collect();
            // Passes that form packets leave the flags of their members as they were.
            let is_plain = !target.is_landing_pad
                && program.blocks[self.state.block].bundles.iter().all(|it| it.sites().len() == 1);
            let is_gone = is_plain
                && !is_guessed_edge(program, self.state.block)
                && !self.state.live.overlaps(&storage)
                && reads_first(program, next, &storage);
            self.require(site, register, &parts, |claim| is_gone && claim.is_flag());
        }
    }

    /// A landing pad gets the exception in registers that the call does not keep, whatever has become of them since.
    fn is_set_by_unwinder(&self, storage: &Storage) -> bool {
        let program = self.program;
        let call = program.ops[program.blocks[self.state.block].sites.clone()].iter().rfind(|op| op.mask().is_some());
        let is_among = |registers: &[Storage]| registers.iter().any(|register| register.overlaps(storage));
        let is_clobbered = call.and_then(|call| program.preserved_by(call)).is_some_and(|kept| !is_among(&kept));
        let is_replaced = call.is_some_and(|call| is_among(&program.kept_only_by_return(call)));
        !is_among(&program.abi.callee_saved) && (is_clobbered || is_replaced || !self.state.is_ended_by_flag(storage))
    }

    /// A return does not name the registers that the epilogue has restored.
    fn restored_registers(&mut self, site: Site) {
        let program = self.program;
        for object in program.function.frame.objects.iter().filter(|object| !object.not_restored) {
            let Some(register) = object.saved_register.map(Register::Physical) else { continue };
            let Some(storage) = program.storage(register) else { continue };
            let is_loaded_here = program.ops[site].defs().any(|(_, defined)| defined.overlaps(&storage));
            if self.state.is_ended_by_flag(&storage) && !is_loaded_here {
                self.require(site, register, &storage, |_| false);
            }
        }
    }
}

/// llc leaves out the successors that it can infer, and an opcode with no model may be a barrier to it.
fn is_guessed_edge(program: &Program, block: usize) -> bool {
    let block = &program.blocks[block];
    let last = program.ops[block.sites.clone()].iter().rfind(|op| !op.is(Trait::Meta));
    block.source.successors.is_none() && last.is_some_and(|op| op.row.is_none() && op.defs().next().is_none())
}

/// Whether the first instruction of the block that names the register has it as a source.
fn reads_first(program: &Program, block: usize, register: &Storage) -> bool {
    let mut ops = program.ops[program.blocks[block].sites.clone()].iter();
    let first = ops.find(|op| op.mask().is_some() || op.registers().any(|(_, named)| named.overlaps(register)));
    first.is_some_and(|op| op.read().any(|(position, read)| op.list(0).contains(&position) && read.overlaps(register)))
}

/// Whether the opcode reads this implicit use, whatever its flags say.
fn is_read_by_opcode(op: &Op, operand: &RegisterOperand, storage: &Storage) -> bool {
    let is_listed = |row: &crate::Row| row.implicit.iter().any(|it| !it.is_def() && it.register == operand.register);
    operand.is(RegisterFlag::Implicit) && storage.places()[0].slot.is_physical() && op.row.is_some_and(is_listed)
}

/// Whether this operand says that the register's value is of no use, though the instruction reads it or leaves it be.
fn is_disowned(op: &Op, is_predicated: bool, operand: &RegisterOperand, storage: &Storage) -> bool {
    let (Some(row), Register::Physical(_)) = (op.row, operand.register) else { return false };
    if !operand.is_def() {
        return operand.is(RegisterFlag::Undef) && is_read_by_opcode(op, operand, storage);
    }
    if is_predicated && !operand.is(RegisterFlag::Implicit) {
        return !op.read().any(|(_, read)| read.overlaps(storage));
    }
    let is_nominal = op.opcode() == "KILL" || operand.is(RegisterFlag::Implicit);
    let writes_what_it_names = op.is(Trait::Call) || op.is(Trait::StandIn) || op.is_assembly();
    is_nominal
        && !writes_what_it_names
        && !row.implicit.iter().any(|listed| listed.is_def() && listed.register == operand.register)
        && op.registers().filter(|(_, other)| other.overlaps(storage)).count() == 1
}

/// `ended` has each virtual register that is killed or dead at the end of a block, with that block and the claim.
fn virtuals_across_blocks(program: &Program, mut ended: Vec<(VirtualRegister, usize, Claim)>, found: &mut Vec<Lapse>) {
    let wanted: FxHashSet<VirtualRegister> = ended.iter().map(|(register, ..)| *register).collect();
    let mut defined = FxHashSet::default();
    // A block at whose end a register is needed, and the instruction that reads it.
    let mut pending = Vec::new();
    for &block in &program.graph.order {
        for site in program.blocks[block].sites.clone().filter(|&site| !program.ops[site].is(Trait::Meta)) {
            let op = &program.ops[site];
            for (position, _) in op.read() {
                let register = op.register(position).and_then(Register::as_virtual);
                let Some(register) = register.filter(|register| wanted.contains(register)) else { continue };
                match op.operand(position + 1) {
                    Some(&Operand::Block(from)) if op.instruction.is_phi() => {
                        pending.extend(program.position(from).map(|from| (register, from, site)));
                    }
                    _ if defined.contains(&(register, block)) => {}
                    _ => pending.extend(program.graph.predecessors[block].iter().map(|&from| (register, from, site))),
                }
            }
            defined.extend(op.defs().filter_map(|(def, _)| Some((def.register.as_virtual()?, block))));
        }
    }
    let mut readers = FxHashMap::default();
    while let Some((register, block, site)) = pending.pop() {
        if readers.insert((register, block), site).is_none() && !defined.contains(&(register, block)) {
            pending.extend(program.graph.predecessors[block].iter().map(|&from| (register, from, site)));
        }
    }
    ended.sort_unstable_by_key(|&(register, block, _)| (register, block));
    for (id, block, claim) in ended {
        let register = Register::Virtual(id);
        if let (Some(&site), Some(storage)) = (readers.get(&(id, block)), program.storage(register)) {
            found.push(Lapse { claim, place: storage.places()[0], site, register, is_whole: true });
        }
    }
}
