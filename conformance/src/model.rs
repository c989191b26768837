//! What the semantics say of a case: its terms, built once, and their values in each state.

use passproof_semantics::targets::Rounds;
use passproof_semantics::{
    Access, Definitions, Destination, Effect, EffectKind, Machine, Program, Registers, Step, Storage, Term, Trace,
};
use passproof_smt::{Evaluator, Symbol, Valuation, constants_of, inputs_of};

use crate::Driver;
use crate::draft::BRANCH_TARGET;
use crate::emulator::DATA;
use crate::image::{CODE, Cell, Layout, Part, Way};

/// One way for the case to end.
pub(crate) struct Ending<'l> {
    pub condition: Term,
    way: Way,
    /// Where it leaves to, which a state must make the pad's address.
    pub address: Option<Term>,
    /// The registers that it writes, with `None` for an address of code, which only the linker knows.
    writes: Vec<(&'l Cell, Option<Term>)>,
}

pub(crate) struct Touch {
    pub access: Access,
    /// As [`Layout::space`] counts.
    pub space: usize,
    stored: Option<Term>,
}

impl Touch {
    pub fn is_store(&self) -> bool {
        self.stored.is_some()
    }
}

/// Some bits of a word that the case writes. Those in `undefined` may hold anything.
#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub part: Part,
    pub bits: u32,
    pub undefined: u32,
}

impl Write {
    fn new(part: Part, bits: u128, undefined: u128) -> Self {
        Self { part, bits: part.of(bits), undefined: part.of(undefined) }
    }
}

/// Why a case, or one of its states, cannot be compared.
pub(crate) enum Unusable {
    /// Another draw may do, which this names the trouble with.
    Unlucky(String),
    /// Another draw would only hide it, behind a zero register or a false predicate.
    Uninterpreted,
}

impl From<String> for Unusable {
    fn from(reason: String) -> Self {
        Self::Unlucky(reason)
    }
}

pub(crate) struct Model<'l> {
    pub layout: &'l Layout,
    /// The first whose condition holds is taken.
    pub endings: Vec<Ending<'l>>,
    pub touches: Vec<Touch>,
    /// The registers that matter.
    pub inputs: Vec<&'l Cell>,
    /// The constants in its terms, which are likely boundaries.
    pub constants: Vec<u128>,
    /// The address of the pad [`Way::Left`].
    pub pad: u128,
    promises: Vec<Term>,
    /// It does floating-point arithmetic, whose result is unknown in some states: for a NaN or a denormal, say.
    pub rounds: bool,
}

pub(crate) fn variable(cell: &Cell) -> Symbol {
    Symbol::new(cell.place.slot.name(), 0)
}

/// The values of the symbols that the linker defines, and of the modes.
pub(crate) fn linked(driver: &Driver, layout: &Layout) -> Vec<(Symbol, u128)> {
    let symbols = [(Way::Left.pad(), u128::from(CODE + driver.code_bit)), (DATA, layout.middle())];
    let symbols = symbols.map(|(name, address)| (Symbol::new(format!("@{name}").as_str(), 0), address));
    symbols.into_iter().chain(driver.modes.iter().map(|&mode| (Symbol::new(mode, 0), 0))).collect()
}

impl<'l> Model<'l> {
    /// Lifts the first block. The error says what keeps it from being compared.
    pub fn lift(program: &Program, driver: &Driver, layout: &'l Layout) -> Result<Self, String> {
        let (mut trace, mut definitions) = (Trace::default(), Definitions::default());
        let exits = Machine::run_block(program, 0, Registers::default(), &mut definitions, &mut trace);
        let exits = exits.map_err(|error| error.to_string())?;
        let mut lifter = Lifter { program, layout, linked: linked(driver, layout), terms: trace.promises.clone() };
        let (mut endings, mut touches) = (Vec::new(), Vec::new());
        for step in &trace.steps {
            match step {
                Step::Load(access, _) => touches.push(lifter.touch(*access, None)?),
                Step::Store(access, value) => touches.push(lifter.touch(*access, Some(*value))?),
                Step::Effect(call, _) if call.kind == EffectKind::Call => endings.extend(lifter.call(call)?),
                Step::Effect(effect, _) if !effect.kind.is_modelled() => return Err("it is not modelled".into()),
                _ => {}
            }
        }
        let has_call = !endings.is_empty();
        let exits = if has_call { &[] } else { &exits[..] };
        for exit in exits {
            let (way, address) = match &exit.destination {
                Destination::Block(block) if *block == BRANCH_TARGET as usize => (Way::Branched, None),
                Destination::Block(_) | Destination::End => (Way::FellThrough, None),
                Destination::Return(returned) => (Way::Left, returned.values.first().copied()),
            };
            endings.push(lifter.ending(exit.condition, way, address, &exit.registers)?);
        }
        let (inputs, constants) = (lifter.inputs()?, constants_of(&lifter.terms));
        let pad = lifter.linked[0].1;
        let rounds = program.ops.iter().any(|op| op.row.is_some_and(|row| row.get::<Rounds>().is_some()));
        Ok(Self { layout, endings, touches, inputs, constants, pad, promises: trace.promises, rounds })
    }

    /// What the case writes, in order. `None` if the state breaks a promise, or leaves the way out undefined.
    pub fn predict(&self, state: &Valuation) -> Result<Option<Vec<Write>>, Unusable> {
        let mut evaluator = Evaluator::new(state);
        let keeps_promises = self.promises.iter().all(|&promise| evaluator.holds(promise));
        let ending = self.endings.iter().find(|ending| evaluator.holds(ending.condition));
        let Some(ending) = ending else { return Ok(None) };
        if !keeps_promises {
            return Ok(None);
        }
        let mut known = |term: Term| Some(evaluator.eval(term)).filter(|it| !it.unknown).ok_or(Unusable::Uninterpreted);
        if known(ending.condition)?.undefined {
            return Ok(None);
        }
        let mut writes = vec![Write::new(Part::WAY, ending.way as u128, 0)];
        for &(cell, term) in &ending.writes {
            let (bits, undefined) = match term {
                Some(term) => known(term).map(|value| (value.bits, value.undefined_bits))?,
                None => (0, u128::MAX),
            };
            writes.extend(cell.parts.iter().map(|&part| Write::new(part, bits, undefined)));
        }
        for Touch { access, space, stored } in &self.touches {
            let Some(stored) = stored else { continue };
            if known(access.guard)?.bits == 0 {
                continue;
            }
            let (address, value) = (known(access.address)?.bits, known(*stored)?);
            for byte in 0..access.bytes {
                let part = self.layout.byte(*space, address + u128::from(byte));
                writes.push(Write::new(part, value.bits >> (8 * byte), value.undefined_bits >> (8 * byte)));
            }
        }
        Ok(Some(writes))
    }
}

struct Lifter<'a, 'l> {
    program: &'a Program<'a>,
    layout: &'l Layout,
    linked: Vec<(Symbol, u128)>,
    /// Everything that will be evaluated.
    terms: Vec<Term>,
}

impl<'l> Lifter<'_, 'l> {
    fn touch(&mut self, access: Access, stored: Option<Term>) -> Result<Touch, String> {
        let space = self.layout.space(access.space).ok_or_else(|| format!("it touches {}", access.space.name))?;
        self.terms.extend([access.address, access.guard].into_iter().chain(stored));
        Ok(Touch { access, space, stored })
    }

    /// A call ends the case, made or not, with the registers as it finds them.
    fn call(&mut self, call: &Effect) -> Result<[Ending<'l>; 2], String> {
        let registers = call.registers.clone().unwrap_or_default();
        let mut made = self.ending(call.guard, Way::Left, call.values.first().copied(), &registers)?;
        let links = self.program.ops[call.site].defs().filter(|(_, storage)| !self.program.abi.is_untracked(storage));
        let links = links.flat_map(|(_, storage)| storage.places()).filter_map(|place| self.layout.cell(place.slot));
        made.writes.extend(links.map(|cell| (cell, None)));
        Ok([made, self.ending(!call.guard, Way::FellThrough, None, &registers)?])
    }

    fn ending(
        &mut self,
        condition: Term,
        way: Way,
        address: Option<Term>,
        registers: &Registers,
    ) -> Result<Ending<'l>, String> {
        let mut slots: Vec<_> =
            registers.slots().filter(|&slot| !registers.agrees_with(&Registers::default(), slot)).collect();
        slots.sort_by_key(|slot| slot.name().as_str());
        let mut writes = Vec::new();
        for slot in slots {
            let is_scratch = self.program.abi.scratch.iter().any(|it| it.overlaps(&Storage::from(slot.whole())));
            let Some(cell) = self.layout.cell(slot) else {
                if is_scratch || self.is_known(Symbol::new(slot.name(), 0)) {
                    continue;
                }
                return Err(format!("it writes {}", slot.whole()));
            };
            let value = registers.get(cell.place);
            let is_code_address = is_scratch && inputs_of(&[value]).iter().any(|(symbol, _)| !self.is_known(*symbol));
            writes.push((cell, (!is_code_address).then_some(value)));
        }
        self.terms.extend(writes.iter().filter_map(|(_, value)| *value).chain([condition]).chain(address));
        Ok(Ending { condition, way, address, writes })
    }

    fn cell_of(&self, symbol: Symbol) -> Option<&'l Cell> {
        self.layout.cells.iter().find(|cell| variable(cell) == symbol)
    }

    fn is_known(&self, symbol: Symbol) -> bool {
        self.cell_of(symbol).is_some() || self.linked.iter().any(|(linked, _)| *linked == symbol)
    }

    fn inputs(&self) -> Result<Vec<&'l Cell>, String> {
        let symbols: Vec<Symbol> = inputs_of(&self.terms).into_iter().map(|(symbol, _)| symbol).collect();
        match symbols.iter().find(|&&symbol| !self.is_known(symbol)) {
            Some(symbol) => Err(format!("it depends on '{}'", symbol.name())),
            None => Ok(symbols.into_iter().filter_map(|symbol| self.cell_of(symbol)).collect()),
        }
    }
}
