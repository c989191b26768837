//! Moves a counterexample's pointers to where QEMU has memory.
//!
//! Its addresses are small numbers. Adding one large power-of-two multiple to them all keeps what overlaps, and what
//! is aligned. The interpreter shows which registers, symbols and words of memory are pointers.

use passproof_mir::Name;
use passproof_semantics::{Access, EffectKind, Mode, Program, Step, Stop, Term, Trace, interpret, scope};
use passproof_smt::{Evaluator, Symbol, Valuation, Value, inputs_of};
use passproof_verify::Binding;

use super::location::{addresses, number};
use crate::Driver;
use crate::image::{CODE, Layout, Part, RETURNED};
use crate::model::variable;

const STEP_LIMIT: usize = 100_000;
const MOST_POINTERS: usize = 64;

pub(super) struct Start(Valuation);

fn distance(layout: &Layout) -> u128 {
    layout.middle() & !0xfff
}

/// An address just below zero wraps round.
pub(super) fn moved(layout: &Layout, address: u128) -> u128 {
    (address + distance(layout)) & u128::MAX >> (128 - layout.address_bits)
}

fn memory(layout: &Layout) -> Symbol {
    Symbol::new(layout.spaces[0].0, 0)
}

impl Start {
    pub fn relocated(
        driver: &Driver,
        layout: &Layout,
        programs: &[Program; 2],
        state: &[Binding],
    ) -> Result<Self, String> {
        let mut start = Self(Valuation::default());
        state.iter().for_each(|binding| start.bind(layout, binding));
        let pad = u128::from(CODE + driver.code_bit);
        // Lowering may add a prologue, which needs these two whatever the function itself does.
        let stack_pointer = programs[0].abi.stack_pointer.as_ref().map(|(storage, _)| storage.places()[0].slot.name());
        let stack_pointer = Symbol::new(stack_pointer.unwrap_or_default(), 0);
        let link_register = driver.link_register.and_then(|name| driver.target().register(name));
        start.0.variables.extend(link_register.map(|it| (Symbol::new(it.places()[0].slot.name(), 0), pad)));
        start.0.variables.extend(driver.modes.iter().map(|&mode| (Symbol::new(mode, 0), 0)));
        let pushed = u128::from(programs[0].abi.pushed_by_call);
        for _ in 0..MOST_POINTERS {
            let correct = |program| scope(Mode::Raw, || start.corrected(layout, program, pad)).transpose();
            let Some(corrected) = programs.iter().find_map(correct) else {
                let top = start.0.variables.entry(stack_pointer).or_default();
                *top = if layout.holds(*top, 1) { *top } else { layout.window.end - 0x1000 - pushed };
                let return_address = (*top..*top + pushed).zip(u64::from(RETURNED).to_le_bytes());
                start.0.bytes.extend(return_address.map(|(at, byte)| ((memory(layout), at), byte)));
                return Ok(start);
            };
            start.0 = corrected?;
        }
        Err("it has too many pointers".into())
    }

    fn bind(&mut self, layout: &Layout, Binding { location, value }: &Binding) {
        if let Some(addresses) = addresses(layout, location) {
            let bytes = value.split(' ').filter_map(|byte| u8::from_str_radix(byte, 16).ok());
            self.0.bytes.extend(addresses.map(|at| (memory(layout), moved(layout, at))).zip(bytes));
        } else if let Some(value) = number(value) {
            self.0.variables.insert(Symbol::new(location.trim_start_matches('$'), 0), value);
        }
    }

    /// A state in which the first address that leads nowhere is mended, or `None` if there is no such address.
    fn corrected(&self, layout: &Layout, program: &Program, pad: u128) -> Result<Option<Valuation>, String> {
        let (mut trace, mut evaluator) = (Trace::default(), Evaluator::new(&self.0));
        let execution =
            interpret(program, &mut trace, &mut evaluator, STEP_LIMIT).map_err(|error| error.to_string())?;
        let mut loads = Vec::new();
        for step in &trace.steps {
            let access = match step {
                Step::Load(access, _) | Step::Store(access, _) if layout.space(access.space).is_some() => access,
                Step::Effect(call, _) if call.kind == EffectKind::Call && evaluator.holds(call.guard) => {
                    return Err("it makes a call".into());
                }
                _ => continue,
            };
            let address = evaluator.eval(access.address).bits;
            if evaluator.holds(access.guard) && !layout.holds(address, access.bytes) {
                let goal = Some(moved(layout, address)).filter(|&goal| layout.holds(goal, access.bytes));
                let steered = goal.and_then(|goal| self.steered(layout, access.address, goal, &loads));
                return steered
                    .map(Some)
                    .ok_or_else(|| format!("the address {address:#x} cannot be moved into memory"));
            }
            loads.extend(matches!(step, Step::Load(..)).then_some((*access, address)));
        }
        match execution.stop {
            Stop::OutOfSteps => Err("it does not end".into()),
            Stop::Returned(returned) => match returned.values.first() {
                Some(&address) if evaluator.eval(address).bits != pad => {
                    self.steered(layout, address, pad, &loads).map(Some).ok_or("it has nowhere to return to".into())
                }
                _ => Ok(None),
            },
            Stop::Ended => Ok(None),
        }
    }

    /// Adds to one variable, or to one word that has been loaded, what `term` lacks of `goal`.
    fn steered(&self, layout: &Layout, term: Term, goal: u128, loads: &[(Access, u128)]) -> Option<Valuation> {
        let lack = goal.wrapping_sub(Evaluator::new(&self.0).eval(term).bits);
        let by_variable = inputs_of(&[term]).into_iter().map(|(symbol, bits)| {
            let mut state = self.0.clone();
            let value = state.variable(symbol, bits).wrapping_add(lack);
            state.variables.insert(symbol, value & u128::MAX >> (128 - bits));
            state
        });
        let pointer_bytes = layout.address_bits / 8;
        let by_word = loads.iter().filter(|(access, _)| access.bytes == pointer_bytes).map(|&(_, address)| {
            let mut state = self.0.clone();
            let at =
                |byte: u32| address + u128::from(if layout.is_big_endian { pointer_bytes - 1 - byte } else { byte });
            let old: u128 =
                (0..pointer_bytes).map(|it| u128::from(state.byte(memory(layout), at(it))) << (8 * it)).sum();
            let new = (0..pointer_bytes).zip(old.wrapping_add(lack).to_le_bytes());
            state.bytes.extend(new.map(|(byte, value)| ((memory(layout), at(byte)), value)));
            state
        });
        by_word.chain(by_variable).find(|state| Evaluator::new(state).eval(term).bits == goal)
    }

    /// Gives the bytes that nothing has set values which differ from their neighbours'.
    pub fn fill_memory(&mut self, layout: &Layout) {
        for address in layout.window.clone() {
            self.0.bytes.entry((memory(layout), address)).or_insert((address % 251) as u8);
        }
    }

    pub fn address_of(&self, symbol: Name) -> u128 {
        self.0.variable(Symbol::new(format!("@{symbol}").as_str(), 0), 64)
    }

    /// The image as the interpreter leaves it, and the bits of it that it cannot vouch for.
    pub fn prediction(&self, layout: &Layout, program: &Program) -> Result<(Vec<u32>, Vec<u32>), String> {
        let (mut image, mut doubtful) = (self.image(layout), vec![0; layout.words()]);
        let mut write = |part: Part, value: Value, shift: u32| {
            let doubts = if value.unknown { u128::MAX } else { value.undefined_bits };
            for (words, bits) in [(&mut image, value.bits), (&mut doubtful, doubts)] {
                words[part.word] = words[part.word] & !part.mask | part.of(bits >> shift);
            }
        };
        scope(Mode::Raw, || -> Result<(), String> {
            let (mut trace, mut evaluator) = (Trace::default(), Evaluator::new(&self.0));
            let execution = interpret(program, &mut trace, &mut evaluator, STEP_LIMIT).map_err(|it| it.to_string())?;
            for cell in &layout.cells {
                let value = evaluator.eval(execution.registers.get(cell.place));
                cell.parts.iter().for_each(|&part| write(part, value, 0));
            }
            for step in &trace.steps {
                let Step::Store(access, stored) = step else { continue };
                let Some(space) = layout.space(access.space) else { continue };
                if !evaluator.holds(access.guard) {
                    continue;
                }
                let (address, value) = (evaluator.eval(access.address).bits, evaluator.eval(*stored));
                (0..access.bytes).for_each(|it| write(layout.byte(space, address + u128::from(it)), value, 8 * it));
            }
            Ok(())
        })?;
        Ok((image, doubtful))
    }

    pub fn image(&self, layout: &Layout) -> Vec<u32> {
        let mut image = vec![0; layout.words()];
        for cell in &layout.cells {
            let value = self.0.variable(variable(cell), cell.place.bits());
            cell.parts.iter().for_each(|part| image[part.word] |= part.of(value));
        }
        for (&(_, address), &byte) in self.0.bytes.iter().filter(|((_, address), _)| layout.holds(*address, 1)) {
            let part = layout.byte(0, address);
            image[part.word] |= part.of(byte.into());
        }
        image
    }
}
