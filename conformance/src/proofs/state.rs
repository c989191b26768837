//! Looks for start states on which *before* ends, touches only memory that QEMU can have, and keeps its promises.

use std::hash::BuildHasher;
use std::ops::Range;

use passproof_generate::Choices;
use passproof_mir::{MemoryFlag, MemoryOperand, Pointer};
use passproof_semantics::{Access, Described, Mode, Program, Slot, Stop, Storage, Term, Trait, interpret, scope};
use passproof_smt::{Evaluator, Symbol, Valuation, inputs_of};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::finish::{Symbols, symbol_name};
use super::plan::Plan;
use super::script::Script;
use super::world::{LOADED, Paged, STACK, Seen, TOP, Touch};
use crate::Driver;
use crate::image::{CODE, Layout};

const STATES: usize = 4;
const ATTEMPTS: u64 = 10;
const MOST_REPAIRS: usize = 32;
pub(super) const MOST_CALLS: u64 = 12;
/// Enough for some trips round the loops of a function, beyond one walk through all of it.
const SPARE_STEPS: usize = 600;
/// The addresses that neither the program nor QEMU takes.
const FREE: [Range<u128>; 2] = [0x0400_0000..0x3f00_0000, 0x5000_0000..0xf000_0000];
const POINTERS: u128 = 0x1000_0800;
/// Where the model has the stack pointer and the objects of a frame that llc has yet to lay out.
const OUTGOING: u128 = TOP - 0x1_0000;
const OBJECTS: u128 = STACK.start + 0x1_0000;

const STRAY: &str = "no state was found that keeps its accesses aligned and in memory";

pub(super) struct State<'s> {
    pub driver: &'s Driver,
    pub layout: &'s Layout,
    pub program: &'s Program<'s>,
    pub awaits_frame: bool,
    pub values: Valuation,
    /// The variables that have the same value under QEMU, and whether that value may be changed.
    real: FxHashMap<Symbol, bool>,
    seed: u64,
}

/// What a run of the interpreter leads to.
enum Progress {
    Found(Script),
    /// A variable is to have another value.
    Repair(Symbol, u128),
}

/// The error says why the first attempt failed, if all did.
pub(super) fn scripts(
    driver: &Driver,
    layout: &Layout,
    program: &Program,
    symbols: &Symbols,
    awaits_frame: bool,
) -> Result<Vec<Script>, &'static str> {
    let (mut scripts, mut failure) = (Vec::new(), None);
    for seed in 0..ATTEMPTS {
        let (values, real) = Default::default();
        let mut state = State { driver, layout, program, awaits_frame, values, real, seed };
        state.fill(symbols);
        match state.repaired() {
            Ok(script) => scripts.push(script),
            Err(reason) => _ = failure.get_or_insert(reason),
        }
        if scripts.len() == STATES {
            break;
        }
    }
    match failure {
        Some(reason) if scripts.is_empty() => Err(reason),
        _ => Ok(scripts),
    }
}

impl State<'_> {
    pub fn pad(&self) -> u128 {
        (CODE + self.driver.code_bit).into()
    }

    pub fn is_real(&self, symbol: Symbol) -> bool {
        self.real.contains_key(&symbol) || symbol.name() == LOADED
    }

    pub fn is_stack_pointer(&self, slot: Slot) -> bool {
        self.program.abi.stack_pointer.iter().any(|(pointer, _)| pointer.places()[0].slot == slot)
    }

    pub fn is_link_register(&self, slot: Slot) -> bool {
        self.driver
            .link_register
            .and_then(|name| self.program.target.register(name))
            .is_some_and(|it| it.places()[0].slot == slot)
    }

    pub fn stack_on_entry(&self) -> u128 {
        TOP - u128::from(self.program.abi.pushed_by_call)
    }

    /// A pointer, a small number, or anything. States differ in how many pointers they have, in how those crowd, and in
    /// whether they are better aligned than they have to be.
    fn usual(&self, key: impl std::hash::Hash, bits: u32) -> u128 {
        let draw = |salt: u32| FxBuildHasher.hash_one((FxBuildHasher.hash_one((&key, self.seed, salt)), salt)) >> 8;
        let (percent, places, step) =
            [(90, 64, 16), (60, 2, 16), (60, 64, 1), (30, 64, 4), (15, 4, 16)][self.seed as usize % 5];
        let value = match draw(0) % 100 {
            share if share < percent && bits == self.layout.address_bits => {
                POINTERS + u128::from(draw(1) % places * 0x2000 + draw(2) % 4 * step)
            }
            _ if bits <= 64 && draw(3) % 3 != 0 => u128::from(draw(4) % 6),
            _ => (5..8).fold(0, |value, salt| value << 48 ^ u128::from(draw(salt))),
        };
        value & u128::MAX >> (128 - bits)
    }

    fn fill(&mut self, symbols: &Symbols) {
        let (program, function) = (self.program, self.program.function);
        let listed = function.blocks[0].live_ins.iter().filter_map(|(name, _)| program.target.register(*name));
        let listed: Vec<_> = listed.chain(program.abi.callee_saved.iter().cloned()).collect();
        let results = program.ops.iter().filter(|op| op.is(Trait::Call)).flat_map(|op| op.defs());
        let results: Vec<_> = results.map(|(_, storage)| storage.clone()).collect();
        let last_epoch = if results.is_empty() { 0 } else { MOST_CALLS };
        for (cell, epoch) in self.layout.cells.iter().flat_map(|cell| (0..=last_epoch).map(move |epoch| (cell, epoch)))
        {
            let (slot, storage) = (cell.place.slot, Storage::from(cell.place));
            let is_among = |registers: &[Storage]| registers.iter().any(|it| it.overlaps(&storage));
            // Each value, and whether QEMU has it too and it may be changed.
            let (value, real) = if self.is_stack_pointer(slot) {
                if self.awaits_frame { (OUTGOING, None) } else { (self.stack_on_entry(), Some(false)) }
            } else if self.is_link_register(slot) {
                (self.pad(), (!self.awaits_frame || epoch == 0).then_some(false))
            } else if self.driver.resting.contains(&slot.name().as_str()) {
                (0, Some(false))
            } else {
                let is_live = match epoch {
                    0 if program.abi.is_untracked(&storage) => !self.awaits_frame,
                    0 => !function.tracks_liveness || is_among(&listed),
                    _ => is_among(&results),
                };
                (self.usual((slot.name().as_str(), epoch), cell.place.bits()), is_live.then_some(true))
            };
            self.set(Symbol::new(slot.name(), epoch), value, real);
        }
        for (name, address) in symbols.addresses() {
            self.set(Symbol::new(format!("@{name}").as_str(), 0), address, Some(false));
        }
        self.driver.modes.iter().for_each(|&mode| self.set(Symbol::new(mode, 0), 0, Some(false)));
        self.set(Symbol::new("frame", 0), OBJECTS, None);
        self.set(Symbol::new("stack arguments", 0), TOP - u128::from(self.driver.first_argument), Some(false));
    }

    fn set(&mut self, symbol: Symbol, value: u128, real: Option<bool>) {
        self.values.variables.insert(symbol, value);
        self.real.extend(real.map(|is_free| (symbol, is_free)));
    }

    fn repaired(&mut self) -> Result<Script, &'static str> {
        let mut choices = Choices::seeded(self.seed, 0);
        for _ in 0..MOST_REPAIRS {
            match scope(Mode::Raw, || self.advance(&mut choices))? {
                Progress::Found(script) => return Ok(script),
                Progress::Repair(symbol, value) => self.values.variables.insert(symbol, value),
            };
        }
        Err(STRAY)
    }

    fn advance(&self, choices: &mut Choices) -> Result<Progress, &'static str> {
        let (program, evaluator) = (self.program, &mut Evaluator::new(&self.values));
        let usual = |load: u64, bits: u32| self.usual(load, bits);
        let mut world =
            Paged { program, evaluator: Evaluator::new(&self.values), usual: &usual, seen: Seen::default() };
        let execution = interpret(program, &mut world, evaluator, program.ops.len() + SPARE_STEPS);
        let (execution, seen) = (execution.map_err(|_| "it has a construct with no model")?, world.seen);
        seen.obstacle.map_or(Ok(()), Err)?;
        if matches!(execution.stop, Stop::OutOfSteps) || seen.calls.len() as u64 > MOST_CALLS {
            return Err("no state was found on which it ends soon");
        }
        for Touch { access, address, .. } in &seen.touches {
            let (alignment, offset) = self.alignment(access);
            let is_free = |at: u128| FREE.iter().any(|range| range.contains(&at));
            let fits = |at: u128| is_free(at) && at.wrapping_sub(offset).is_multiple_of(alignment);
            if !fits(*address) {
                let near = if is_free(*address) {
                    *address
                } else {
                    POINTERS + 0x2000 * choices.below(64) as u128 + address % 64
                };
                let goal = (near.wrapping_sub(offset) & !(alignment - 1)).wrapping_add(offset);
                return self.steer(access.address, goal, fits, choices).ok_or(STRAY);
            }
        }
        let calls = seen.calls.iter().map(|(call, _)| (call.site, &call.values));
        let exit = if let Stop::Returned(exit) = &execution.stop { Some((exit.site, &exit.values)) } else { None };
        for (site, values) in calls.chain(exit) {
            let Some(&address) = values.first() else { continue };
            if !self.names_callee(site) && evaluator.eval(address).bits != self.pad() {
                let repair = self.steer(address, self.pad(), |at| at == self.pad(), choices);
                return repair.ok_or("no state was found that gives it somewhere to go");
            }
        }
        let is_kept = seen.trace.promises.iter().all(|&promise| evaluator.holds(promise));
        if !is_kept || !self.stays_in_frame(&seen, evaluator) || self.has_forbidden_overlap(&seen.touches) {
            return Err("no state was found that keeps its promises");
        }
        Plan::new(self, &seen, &execution).script().map(Progress::Found)
    }

    pub fn names_callee(&self, site: usize) -> bool {
        self.program.ops[site].instruction.operands.iter().any(|operand| symbol_name(operand).is_some())
    }

    /// The address, less the second number, is a multiple of the first.
    fn alignment(&self, access: &Access) -> (u128, u128) {
        let needed = (access.alignment.max(1).into(), 0);
        let Described::Exactly { operand, offset } = access.described else { return needed };
        let operand = &self.program.ops[access.site].instruction.memory[operand];
        let (bytes, back) = match operand.base_alignment {
            Some(bytes) => (bytes, operand.offset.wrapping_add(offset.into())),
            None => (operand.alignment, offset.into()),
        };
        if u128::from(bytes) <= needed.0 { needed } else { (bytes.into(), back as u128 % u128::from(bytes)) }
    }

    /// Adds to one of its variables what `term` lacks of `goal`, or the share of that which a scaled index needs.
    fn steer(&self, term: Term, goal: u128, fits: impl Fn(u128) -> bool, choices: &mut Choices) -> Option<Progress> {
        let lack = goal.wrapping_sub(Evaluator::new(&self.values).eval(term).bits) as i128;
        let mut inputs = inputs_of(&[term]);
        inputs.retain(|(symbol, _)| symbol.name() == LOADED || self.real.get(symbol) == Some(&true));
        inputs.sort_unstable_by_key(|(symbol, _)| (symbol.name(), symbol.index()));
        choices.shuffle(&mut inputs);
        let mut trial = self.values.clone();
        for step in [lack, -lack, lack >> 1, lack >> 2, lack >> 3, lack << 32] {
            for &(symbol, bits) in inputs.iter().take(8) {
                let old = self.values.variable(symbol, bits);
                let new = old.wrapping_add_signed(step) & u128::MAX >> (128 - bits);
                trial.variables.insert(symbol, new);
                if fits(Evaluator::new(&trial).eval(term).bits) {
                    return Some(Progress::Repair(symbol, new));
                }
                trial.variables.insert(symbol, old);
            }
        }
        None
    }

    /// Where llc lays out the frame, anything but an object or an outgoing argument may be a saved register.
    fn stays_in_frame(&self, seen: &Seen, evaluator: &mut Evaluator) -> bool {
        let (program, bits) = (self.program, self.layout.address_bits);
        let mut objects = Vec::new();
        for object in program.function.frame.objects.iter().filter(|object| !object.fixed) {
            let start = program.frame.address(false, object.id, bits).map(|start| evaluator.eval(start).bits);
            objects.extend(start.zip(object.size).map(|(start, size)| start..start + u128::from(size)));
        }
        let is_allowed = |touch: &Touch| {
            let end = touch.address + u128::from(touch.access.bytes);
            objects.iter().any(|object| object.start <= touch.address && end <= object.end.min(OUTGOING))
                || (touch.address >= OUTGOING
                    && touch.access.operands(program).any(|it| it.pointer == Pointer::CallFrame))
        };
        !self.awaits_frame || seen.touches.iter().filter(|touch| STACK.contains(&touch.address)).all(is_allowed)
    }

    /// Accesses that say where they point may meet a store only if both addresses come from the same inputs.
    fn has_forbidden_overlap(&self, touches: &[Touch]) -> bool {
        let says = |touch: &Touch, claim: fn(&MemoryOperand) -> bool| {
            self.program.ops[touch.access.site].instruction.memory.iter().any(claim)
        };
        let is_placed = |it: &MemoryOperand| {
            it.pointer != Pointer::Unknown
                || it.address_space != 0
                || it.tbaa.or(it.alias_scope).or(it.noalias).is_some()
        };
        let mut roots: FxHashMap<Term, FxHashSet<Symbol>> = FxHashMap::default();
        let mut have_one_root = |terms: [Term; 2]| {
            for term in terms {
                roots.entry(term).or_insert_with(|| inputs_of(&[term]).into_iter().map(|it| it.0).collect());
            }
            roots[&terms[0]] == roots[&terms[1]]
        };
        let end = |touch: &Touch| touch.address + u128::from(touch.access.bytes);
        touches.iter().filter(|store| store.is_store && !STACK.contains(&store.address)).any(|store| {
            touches.iter().filter(|other| other.address < end(store) && store.address < end(other)).any(|other| {
                says(other, |it| it.is(MemoryFlag::Invariant))
                    || ((says(store, is_placed) || says(other, is_placed))
                        && !have_one_root([store.access.address, other.access.address]))
            })
        })
    }
}
