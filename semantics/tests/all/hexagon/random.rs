//! Random instructions and packets, on so few registers that they often meet.

use passproof_mir::{Instruction, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::hexagon::{Form, Unit};
use passproof_semantics::{Field, FieldKind, Op, Range, Row, Target, Trait, is_legal};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::decode;

const REGISTERS: &[&str] = &[
    "r0", "r1", "r2", "r3", "r4", "r5", "r31", "d0", "d1", "d2", "p0", "p1", "m0", "m1", "lc0", "sa1", "usr", "p3_0",
    "c7_6", "c1_0",
];

pub struct Random<'t> {
    rng: ChaCha8Rng,
    target: &'t Target,
    /// The rows by kind, so that the rare kinds come up as often as the large families.
    kinds: Vec<Vec<&'static Row>>,
}

pub struct Packet {
    pub members: Vec<Instruction>,
    pub in_order: bool,
}

/// The rows that the assembler knows.
pub fn real_rows(target: &Target) -> impl Iterator<Item = &'static Row> {
    let rows = target.architecture.table().rows();
    rows.filter(|row| row.get::<Form>().is_some_and(|form| !form.is_pseudo()) && row.exists_on(target))
}

impl<'t> Random<'t> {
    pub fn new(target: &'t Target) -> Self {
        let kind = |row: &Row| {
            let form: &Form = row.get().unwrap();
            let result = if let Some(FieldKind::Def(class)) = row.fields.first().map(|field| field.kind) {
                class.bits
            } else {
                0
            };
            let is_new = form.predicate.map(|predicate| predicate.is_new);
            (form.unit, is_new, form.new_value.is_some(), result, form.address.is_some(), row.implicit.len())
        };
        let mut kinds: Vec<Vec<&Row>> = Vec::new();
        for row in real_rows(target) {
            match kinds.iter_mut().find(|rows| kind(rows[0]) == kind(row)) {
                Some(rows) => rows.push(row),
                None => kinds.push(vec![row]),
            }
        }
        Self { rng: ChaCha8Rng::seed_from_u64(1), target, kinds }
    }

    pub fn instruction(&mut self, row: &Row) -> Instruction {
        loop {
            let mut operands: Vec<Operand> = row.fields.iter().map(|field| self.operand(row, field)).collect();
            for (position, field) in row.fields.iter().enumerate() {
                if let Some(result) = field.tied_to.and_then(|name| row.position(name)) {
                    operands[position] = operands[result].register().unwrap().register.used().into();
                }
            }
            let instruction = [row.instruction(operands)];
            if is_legal(&decode(&instruction, self.target)[0], self.target) {
                let [instruction] = instruction;
                return instruction;
            }
        }
    }

    fn operand(&mut self, row: &Row, field: &Field) -> Operand {
        let extendable =
            row.get::<Form>().unwrap().extendable.filter(|each| row.fields[each.position].name == field.name);
        match field.kind {
            FieldKind::Def(class) | FieldKind::Use(class) => {
                let names: Vec<&str> = REGISTERS.iter().copied().filter(|name| (class.admits)(name)).collect();
                let register = Register::physical(names.choose(&mut self.rng).unwrap());
                if matches!(field.kind, FieldKind::Def(_)) { register.defined() } else { register.used() }.into()
            }
            FieldKind::Immediate(_) if field.name == "callee" => Operand::Symbol(SymbolOperand {
                kind: SymbolKind::External("callee".into()),
                offset: 0,
                target_flags: None,
            }),
            FieldKind::Immediate(range) => match extendable.map(|each| each.short) {
                Some(Some(short)) if self.rng.random_bool(0.2) => (short.max + short.step).into(),
                Some(short) => self.immediate(short.unwrap_or(Range::unsigned(20).scaled(8))),
                None => self.immediate(range),
            },
            _ => Operand::Block(0),
        }
    }

    fn immediate(&mut self, range: Range) -> Operand {
        let any = self.rng.random_range(range.min / range.step..=range.max / range.step) * range.step;
        (*[range.min, range.max, any].choose(&mut self.rng).unwrap()).into()
    }

    /// Most `.new` operands get a producer.
    pub fn packet(&mut self) -> Packet {
        let mut members: Vec<Instruction> = Vec::new();
        for _ in 0..*[1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5].choose(&mut self.rng).unwrap() {
            let row = *self.kinds.choose(&mut self.rng).unwrap().choose(&mut self.rng).unwrap();
            let mut instruction = self.instruction(row);
            let form: &Form = row.get().unwrap();
            let new_predicate = form.predicate.filter(|predicate| predicate.is_new).map(|predicate| predicate.position);
            for (position, letter) in [(form.new_value, 'r'), (new_predicate, 'p')] {
                if let Some(position) = position.filter(|_| self.rng.random_bool(0.8)) {
                    instruction.operands[position] = self.result(&mut members, letter).used().into();
                }
            }
            members.push(instruction);
        }
        if self.rng.random_bool(0.08) {
            let opcode = *["ENDLOOP0", "ENDLOOP1"].choose(&mut self.rng).unwrap();
            members.push(self.target.architecture.table().layouts(opcode.into())[0].instruction([Operand::Block(0)]));
        }
        let ops = decode(&members, self.target);
        let is_access = |op: &&Op| op.is(Trait::Loads) || op.is(Trait::Stores);
        let in_order = ops.iter().filter(is_access).count() > 1 && self.rng.random_bool(0.4);
        Packet { members, in_order }
    }

    /// A register that the packet writes, by a new member if need be.
    fn result(&mut self, members: &mut Vec<Instruction>, letter: char) -> Register {
        loop {
            let results = members.iter().flat_map(Instruction::defs).map(|def| def.register);
            let is_wanted = |register: &Register| matches!(register, Register::Physical(name) if name.starts_with(letter) && name.len() == 2 && *name != "pc");
            if let Some(&register) = results.filter(is_wanted).collect::<Vec<_>>().choose(&mut self.rng) {
                return register;
            }
            let row = *self.kinds.choose(&mut self.rng).unwrap().choose(&mut self.rng).unwrap();
            let producer = self.instruction(row);
            if row.get::<Form>().unwrap().unit != Unit::Jump && producer.defs().any(|def| is_wanted(&def.register)) {
                members.push(producer);
            }
        }
    }
}
