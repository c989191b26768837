//! Runs the MIR that a model gives as an opcode's meaning, on behalf of one instruction.

use passproof_mir::{Function, RegisterOperand};
use passproof_smt::Term;

use crate::machine::slice;
use crate::registers::Slice;
use crate::{
    Access, At, Bits, DecodeError, Definitions, Effect, Machine, Mode, Op, Program, Registers, Storage, Trace, Trait,
    World, scope,
};

pub(super) struct Meaning {
    pub function: Function,
    /// Each field of the row, with the register that stands for it.
    pub operands: Vec<(&'static str, RegisterOperand)>,
}

/// Shows whether each instruction has a model with just these operands.
pub(super) fn try_out(program: &Program) -> Result<(), DecodeError> {
    scope(Mode::Raw, || {
        Machine::run_block(program, 0, Registers::default(), &mut Definitions::default(), &mut Trace::default())
            .map(drop)
    })
}

impl Meaning {
    pub fn run(&self, m: &mut Machine) {
        if let Err(error) = self.try_to_run(m) {
            m.unsupported(&format!("a meaning that has {error}"));
        }
    }

    fn try_to_run(&self, m: &mut Machine) -> Result<(), DecodeError> {
        let program = Program::decode(&self.function, m.target())?;
        let storage_of = |operand: &RegisterOperand| program.storage(operand.register).unwrap_or_default();
        let mut definitions = Definitions::default();
        for (field, operand) in self.operands.iter().filter(|(_, operand)| !operand.is_def()) {
            let storage = storage_of(operand);
            let value = if storage.bits() <= 128 {
                Bits::from_slice(&[m.get_as(*field, storage.bits())])
            } else {
                m.get_bits(*field)
            };
            if value.iter().map(|part| part.width()).sum::<u32>() != storage.bits() {
                return Err(DecodeError::Unsupported("a register of another width".into()));
            }
            let mut offset = 0;
            for place in storage.places() {
                definitions.contents.insert(place.slot, Slice::of(slice(&value, offset, place.bits())));
                offset += place.bits();
            }
        }
        let start = physical_registers(m, &program);
        let count = |access: Trait| program.ops.iter().filter(|op| op.is(access)).count();
        let mut world = Outside { has_several_accesses: count(Trait::Loads).max(count(Trait::Stores)) > 1, m };
        let exits = Machine::run_block(&program, 0, start.clone(), &mut definitions, &mut world)?;
        let [exit] = &exits[..] else { return Err(DecodeError::Unsupported("no end".into())) };
        let mut changed: Vec<_> = exit.registers.differences_from(&start).filter(|slot| slot.is_physical()).collect();
        changed.sort_by_key(|slot| slot.name().as_str());
        for slot in changed {
            m.write(&slot.whole().into(), exit.registers.get(slot.whole()));
        }
        for (field, operand) in self.operands.iter().filter(|(_, operand)| operand.is_def()) {
            let storage = storage_of(operand);
            let parts: Bits = storage.places().iter().map(|&place| definitions.get(place, &exit.registers)).collect();
            let value = if storage.bits() <= 128 { Bits::from_slice(&[Term::from_parts(&parts)]) } else { parts };
            let maker = program.ops.iter().find(|op| op.defs().any(|(def, _)| def.register == operand.register));
            m.target().architecture.write_result(m, field, &value, maker.map_or("COPY", Op::opcode));
        }
        Ok(())
    }
}

/// All of them, since an instruction may read some that it does not name, such as a rounding mode.
fn physical_registers(m: &mut Machine, meaning: &Program) -> Registers {
    let mut registers = m.registers().clone();
    registers.retain(|slot| slot.is_physical());
    let named = meaning.ops.iter().flat_map(Op::uses).flat_map(|(_, storage)| storage.places());
    for &place in named.filter(|place| place.slot.is_physical()) {
        registers.set(place, m.read(&Storage::from(place)));
    }
    registers
}

/// Makes the accesses and effects of a meaning those of the instruction that has it.
struct Outside<'m, 'a> {
    m: &'m mut Machine<'a>,
    has_several_accesses: bool,
}

impl Outside<'_, '_> {
    fn place_of(&self, access: &Access) -> At {
        let start = At::new(access.space, access.address - i64::from(access.offset));
        let at = start.part(access.offset, access.total_bytes).aligned(access.alignment);
        if self.has_several_accesses { at.scattered() } else { at }
    }
}

/// Both machines put the bytes in order, so one of them is undone.
impl World for Outside<'_, '_> {
    fn load(&mut self, access: Access) -> Term {
        let at = self.place_of(&access);
        let value = self.m.when(access.guard, |m| m.load(at, access.bytes));
        self.m.in_byte_order(value)
    }

    fn store(&mut self, access: Access, value: Term) {
        let (at, value) = (self.place_of(&access), self.m.in_byte_order(value));
        self.m.when(access.guard, |m| m.store(at, value));
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        self.m.when(effect.guard, |m| m.effect_of_kind(effect.kind, &effect.label, &effect.values))
    }

    fn promise(&mut self, condition: Term) {
        self.m.promise(condition);
    }

    fn undefined_behaviour(&mut self, condition: Term) {
        self.m.undefined_behaviour_if(condition);
    }

    fn is_promised(&self, _: Term) -> bool {
        false
    }
}
