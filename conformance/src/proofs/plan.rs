//! From one run of the interpreter to what QEMU is given and what it must leave.
//!
//! A bit counts only if it depends on nothing that is undefined, poison or uninterpreted, and on nothing that llc or
//! the linker decides, such as the address of a stack object.

use passproof_semantics::{Effect, Execution, Place, PlaceSet, Registers, Stop, Storage, Term, Trait};
use passproof_smt::{Evaluator, Substitution, Symbol, inputs_of};
use rustc_hash::FxHashMap;

use super::script::{Masked, Script, Stretch};
use super::state::State;
use super::world::{Bytes, STACK, Seen};
use crate::image::{IMAGE, Part, Way};

pub(super) struct Plan<'p> {
    state: &'p State<'p>,
    seen: &'p Seen,
    execution: &'p Execution,
    evaluator: Evaluator<'p>,
    /// Makes the variables undefined that QEMU has other values for.
    doubts: Substitution,
}

impl<'p> Plan<'p> {
    pub fn new(state: &'p State, seen: &'p Seen, execution: &'p Execution) -> Self {
        let doubts = Substitution::new(&FxHashMap::default());
        Self { state, seen, execution, evaluator: Evaluator::new(&state.values), doubts }
    }

    pub fn script(mut self) -> Result<Script, &'static str> {
        let (seen, execution) = (self.seen, self.execution);
        let outside = seen.touches.iter().filter(|touch| !STACK.contains(&touch.address));
        let mut decisive: Vec<_> = outside.map(|touch| touch.access.address).collect();
        decisive.extend(execution.path.iter().chain(&seen.guards));
        let ends = self.ends()?;
        let mut terms: Vec<_> = ends.iter().flat_map(|end| end.registers.iter().map(|it| it.1)).collect();
        terms.extend(ends.iter().flat_map(|end| end.stored.values()).chain(&decisive));
        for (symbol, bits) in inputs_of(&terms).into_iter().filter(|(symbol, _)| !self.state.is_real(*symbol)) {
            let undefined =
                Term::undefined(Symbol::new(format!("unlike {}", symbol.name()).as_str(), symbol.index()), bits);
            self.doubts.insert(Term::variable(symbol, bits), undefined);
        }
        // The model's layout of the objects is not llc's, even in the low bits of their addresses.
        let bits = self.state.layout.address_bits;
        self.doubts.insert(self.state.program.frame.base(bits), Term::undefined(Symbol::new("objects", 0), bits));
        let strays = seen.touches.iter().any(|touch| {
            let address = self.evaluator.eval(touch.access.address);
            address.undefined || address.unknown
        });
        if strays || decisive.into_iter().any(|term| self.value(term).1 != 0) {
            return Err("a branch or an address depends on an undefined or uninterpreted value");
        }
        let mut given = self.start();
        let mut stretches = Vec::new();
        for (index, end) in ends.iter().enumerate() {
            let next = seen.calls.get(index).map(|(call, _)| self.clobbered(call, index as u64 + 1));
            let expected = self.expected(end);
            stretches.push(Stretch { given: std::mem::replace(&mut given, next.unwrap_or_default()), expected });
        }
        Script::new(self.state.layout, stretches, self.state.driver.link_register.is_none())
            .ok_or("it touches too much memory")
    }

    /// Its bits, and those of them that may be otherwise.
    fn value(&mut self, term: Term) -> (u128, u128) {
        let value = self.evaluator.eval(self.doubts.apply(term));
        (value.bits, if value.unknown { u128::MAX } else { value.undefined_bits })
    }

    /// Each call, and the function's end.
    fn ends(&self) -> Result<Vec<End<'p>>, &'static str> {
        let (program, seen, execution) = (self.state.program, self.seen, self.execution);
        let way = |site| if self.state.names_callee(site) { Way::Branched } else { Way::Left };
        let mut ends = Vec::new();
        for (call, stored) in &seen.calls {
            let registers = self.shown(&call.arguments, call.registers.as_ref().unwrap_or(&execution.registers));
            let pushing = |(place, value): (Place, Term)| match self.state.is_stack_pointer(place.slot) {
                true => (place, value - i64::from(program.abi.pushed_by_call)),
                false => (place, value),
            };
            let registers = registers.into_iter().map(pushing).collect();
            ends.push(End { way: way(call.site), registers, stored });
        }
        let stored = &seen.stored;
        match &execution.stop {
            Stop::Returned(exit) => {
                let mut places = exit.results.clone();
                if program.function.frame.callee_saves_valid {
                    // A pass takes one that the function neither saves nor writes to be the caller's too.
                    places.extend(
                        program.abi.callee_saved.iter().flat_map(Storage::places).filter(|it| self.is_restored(it)),
                    );
                }
                ends.push(End { way: way(exit.site), registers: self.shown(&places, &execution.registers), stored });
            }
            // Where a function never returns or calls, its end is a fragment's. Any other is unreachable.
            _ if program.ops.iter().all(|op| !op.is(Trait::Return) && !op.is(Trait::Call)) => {
                ends.push(End { way: Way::FellThrough, registers: Vec::new(), stored })
            }
            _ if ends.is_empty() => return Err("no state was found on which it returns"),
            _ => {}
        }
        Ok(ends)
    }

    fn is_restored(&self, place: &Place) -> bool {
        let mut evaluator = Evaluator::new(&self.state.values);
        let [first, last] = [&Registers::default(), &self.execution.registers].map(|it| evaluator.eval(it.get(*place)));
        first.bits == last.bits
    }

    /// Those places and the stack pointer. A prologue may change any other reserved register.
    fn shown(&self, places: &[Place], registers: &Registers) -> Vec<(Place, Term)> {
        let abi = self.state.program.abi;
        let is_own = |place: &&Place| !abi.is_untracked(&(**place).into()) && !self.state.is_link_register(place.slot);
        let mut places: Vec<&Place> = places.iter().filter(is_own).collect();
        if !self.state.awaits_frame {
            places.extend(abi.stack_pointer.iter().flat_map(|(pointer, _)| pointer.places()));
        }
        places.into_iter().map(|&place| (place, registers.get(place))).collect()
    }

    fn start(&mut self) -> Masked {
        let (state, mut given) = (self.state, Masked::default());
        for cell in &state.layout.cells {
            let own = state.values.variable(Symbol::new(cell.place.slot.name(), 0), cell.place.bits());
            let value = if state.is_stack_pointer(cell.place.slot) { state.stack_on_entry() } else { own };
            cell.parts.iter().for_each(|&part| put(&mut given, part, value, u128::MAX));
        }
        self.add_memory(&mut given, &Bytes::new());
        given
    }

    /// A callee changes every register that it may.
    fn clobbered(&self, call: &Effect, epoch: u64) -> Masked {
        let (state, op) = (self.state, &self.state.program.ops[call.site]);
        let mut kept: PlaceSet = state.program.preserved_by(op).unwrap_or_default().iter().collect();
        op.defs().for_each(|(_, result)| kept.remove(result));
        state.program.abi.fixed().for_each(|register| kept.insert(register));
        let mut given = Masked::default();
        for cell in state.layout.cells.iter().filter(|cell| !state.is_link_register(cell.place.slot)) {
            let value = state.values.variable(Symbol::new(cell.place.slot.name(), epoch), cell.place.bits());
            cell.parts.iter().for_each(|&part| put(&mut given, part, value, !kept.mask(cell.place.slot)));
        }
        given
    }

    fn expected(&mut self, end: &End) -> Masked {
        let mut expected = Masked::default();
        put(&mut expected, Part::WAY, end.way as u128, u128::MAX);
        for &(place, term) in &end.registers {
            let (bits, doubtful) = self.value(term);
            let known = !doubtful << place.offset() & place.mask();
            let parts = self.state.layout.cell(place.slot).into_iter().flat_map(|cell| &cell.parts);
            parts.for_each(|&part| put(&mut expected, part, bits << place.offset(), known));
        }
        self.add_memory(&mut expected, end.stored);
        expected
    }

    /// The other bytes of each word are zero.
    fn add_memory(&mut self, words: &mut Masked, stored: &Bytes) {
        for (&address, initial) in self.seen.initial.iter().filter(|(address, _)| !STACK.contains(address)) {
            let (bits, doubtful) = self.value(*stored.get(&address).unwrap_or(initial));
            let lane = address as u32 % 4;
            let shift = 8 * if self.state.layout.is_big_endian { 3 - lane } else { lane };
            let (mask, word) = words.entry(address as u32 - lane).or_insert((u32::MAX, 0));
            *mask &= !(u32::from(doubtful as u8) << shift);
            *word |= u32::from((bits & !doubtful) as u8) << shift;
        }
    }
}

/// Where control leaves the function, for a call or for good.
struct End<'e> {
    way: Way,
    registers: Vec<(Place, Term)>,
    stored: &'e Bytes,
}

fn put(words: &mut Masked, part: Part, value: u128, mask: u128) {
    let (known, bits) = words.entry(IMAGE + 4 * part.word as u32).or_default();
    *known |= part.of(mask);
    *bits |= part.of(value & mask);
}
