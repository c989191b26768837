//! Writes expressions of a given type into a function, from the result towards the operands.

use passproof_ir::{Element, Function, Instruction, Operation, SLOT_BYTES, Shape, Source, Type, Value};

use super::constants::{constant, constant_of, edge_lane, shuffle_mask};
use super::palette::Palette;
use crate::Choices;

/// How many operations are drawn before one that can give the type is despaired of.
const ATTEMPTS: usize = 24;

pub(super) struct Grower<'a, 'c> {
    pub choices: &'a mut Choices<'c>,
    pub palette: Palette,
    /// The next operand of this type is this value.
    pub wanted: Option<Value>,
    function: &'a mut Function,
    /// The block and the position of the next instruction.
    cursor: (usize, usize),
    next_register: usize,
}

/// The type of whole bytes in which a value is kept.
pub(super) fn container(r#type: Type) -> Type {
    let wider = r#type.of_bits(r#type.bits().next_power_of_two().max(8));
    if r#type.is_integer() && wider.is_supported() { wider } else { r#type }
}

impl<'a, 'c> Grower<'a, 'c> {
    pub fn new(
        function: &'a mut Function,
        cursor: (usize, usize),
        palette: Palette,
        choices: &'a mut Choices<'c>,
    ) -> Self {
        Self { next_register: function.registers(), function, cursor, palette, choices, wanted: None }
    }

    /// For a function that still uses registers which it no longer defines.
    pub fn numbered_from(self, first_free: usize) -> Self {
        Self { next_register: self.next_register.max(first_free), ..self }
    }

    /// Where the instruction now stands that was at the cursor.
    pub fn cursor(&self) -> (usize, usize) {
        self.cursor
    }

    fn register(&mut self, r#type: Type) -> Value {
        self.next_register += 1;
        Value { r#type, source: Source::Register(self.next_register - 1) }
    }

    fn push(&mut self, instruction: Instruction) {
        self.function.blocks[self.cursor.0].insert(self.cursor.1, instruction);
        self.cursor.1 += 1;
    }

    fn define(&mut self, r#type: Type, instruction: Instruction) -> Value {
        let result = self.register(r#type);
        self.push(Instruction { result: Some(result.clone()), ..instruction });
        result
    }

    /// A new one while the driver has any.
    fn slot(&mut self) -> Value {
        let count = self.function.parameters.len();
        if count >= Function::MOST_SLOTS {
            return self.function.parameters[self.choices.below(count)].clone();
        }
        let pointer = self.register(Type::POINTER);
        self.function.parameters.push(pointer.clone());
        pointer
    }

    /// A volatile access is not folded, so its value is in a register as an argument would be.
    fn access(&mut self, name: &str, r#type: Type, operands: Vec<Value>) -> Instruction {
        let natural = r#type.width().div_ceil(8).next_power_of_two();
        let flags = if self.choices.chance(50) { vec!["volatile"] } else { Vec::new() };
        Instruction {
            flags,
            number: self.choices.pick(&[1, natural, natural, natural]),
            ..Instruction::new(name, operands)
        }
    }

    fn is_kept_as_it_is(&mut self, r#type: Type) -> bool {
        container(r#type) == r#type || (r#type.width().is_multiple_of(8) && self.choices.chance(10))
    }

    /// A truncation leaves bits in the register that are no part of the value, as a caller may.
    pub fn input(&mut self, r#type: Type) -> Value {
        let wider = r#type.of_bits(self.choices.pick(&[16, 32, 64]));
        let kept = match r#type.is_integer() && wider.bits() > r#type.bits() && wider.width() <= 128 {
            true if self.choices.chance(35) => wider,
            _ if self.is_kept_as_it_is(r#type) => r#type,
            _ => container(r#type),
        };
        let pointer = self.slot();
        let load = self.access("load", kept, vec![pointer]);
        let loaded = self.define(kept, load);
        if kept == r#type { loaded } else { self.define(r#type, Instruction::new("trunc", vec![loaded])) }
    }

    pub fn output(&mut self, mut value: Value) {
        let r#type = value.r#type;
        if !self.is_kept_as_it_is(r#type) {
            let extension = Instruction::new(self.choices.pick(&["zext", "sext"]), vec![value]);
            value = self.define(container(r#type), extension);
        }
        let pointer = self.slot();
        let mut store = self.access("store", value.r#type, vec![value, pointer]);
        if r#type.lanes.is_some() && container(r#type) == r#type && self.choices.chance(4) {
            store.operands.push(self.operand(r#type.of_bits(1), 1));
            let name = self.choices.pick(&["llvm.masked.store", "llvm.masked.compressstore"]);
            store = Instruction::new(name, store.operands);
        }
        self.push(store);
    }

    /// A value that is there already: of this block ahead of the cursor, or of the entry.
    fn existing(&mut self, r#type: Type) -> Option<Value> {
        let (block, place) = self.cursor;
        let entry = if block == 0 { &[][..] } else { &self.function.blocks[0] };
        let results = entry.iter().chain(&self.function.blocks[block][..place]).filter_map(|it| it.result.as_ref());
        let alike: Vec<&Value> = results.filter(|value| value.r#type == r#type).collect();
        self.choices.try_pick(&alike).cloned()
    }

    pub fn operand(&mut self, r#type: Type, depth: u32) -> Value {
        if let Some(wanted) = self.wanted.take_if(|wanted| wanted.r#type == r#type) {
            return wanted;
        }
        let is_condition = r#type.element == Element::Integer(1);
        match self.existing(r#type) {
            Some(value) if self.choices.chance(30) => value,
            _ if self.choices.chance(if is_condition { 85 } else { 75 }) && (depth > 0 || is_condition) => {
                self.computed(r#type, depth.max(1))
            }
            _ => self.input(r#type),
        }
    }

    /// The result of a new instruction, with at most `depth` on the way from an input.
    pub fn computed(&mut self, r#type: Type, depth: u32) -> Value {
        for _ in 0..ATTEMPTS {
            let operation = self.choices.weighted(&self.palette.operations);
            let Some(mut instruction) = self.sketch(operation, r#type) else { continue };
            for place in 0..instruction.operands.len() {
                instruction.operands[place] = self.operand_of(&instruction, place, depth - 1);
            }
            if matches!(operation.shape, Shape::Integer(2) | Shape::Compare)
                && is_symmetric(operation)
                && self.choices.chance(25)
            {
                instruction.operands.swap(0, 1);
            }
            if operation.shape == Shape::Overflow && self.choices.chance(60) {
                self.other_member(&instruction);
            }
            return self.define(r#type, instruction);
        }
        self.input(r#type)
    }

    fn other_member(&mut self, member: &Instruction) {
        let (number, sum) = (1 - member.number, member.operands[0].r#type);
        let other =
            self.define(if number == 0 { sum } else { sum.of_bits(1) }, Instruction { number, ..member.clone() });
        self.output(other);
    }

    /// An instruction that gives the type, with stand-ins for its operands.
    fn sketch(&mut self, operation: &'static Operation, result: Type) -> Option<Instruction> {
        let (bit, word) = (Type::integer(1), Type::integer(32));
        let other = match self.choices.below(4) {
            0 if result.is_integer() => {
                result.of_bits(self.choices.pick(&[result.bits() * 2, result.bits().div_ceil(2)]))
            }
            _ => result.of(self.palette.element(self.choices)),
        };
        let vector = Type { lanes: self.palette.count(self.choices), ..result };
        let is_flag = result.element == bit.element && self.choices.chance(90);
        let types =
            match operation.shape {
                Shape::Integer(count) | Shape::Float(count) => vec![result; count],
                Shape::Partial => vec![result, bit],
                Shape::Overflow if !is_flag => vec![result; 2],
                Shape::Overflow | Shape::Compare | Shape::FloatCompare | Shape::ThreeWay => vec![other; 2],
                Shape::Class => vec![other, word],
                Shape::Bitcast => {
                    let element = if self.choices.chance(15) { bit } else { other.lane() };
                    let count = result.width() / element.bits();
                    vec![self.choices.pick(&[
                        element.times(count),
                        if count == 1 { element } else { Type::integer(result.width()) },
                    ])]
                }
                Shape::Select => vec![self.choices.pick(&[bit, result.of_bits(1), result.of_bits(1)]), result, result],
                Shape::Freeze => vec![result],
                Shape::Extract => vec![vector, word],
                Shape::Insert => vec![result, result.lane(), word],
                Shape::Shuffle => vec![vector, vector, result.of_bits(32)],
                Shape::Reduce(_) => vec![vector],
                Shape::ReduceInOrder(_) => vec![result, vector],
                Shape::Compress => vec![result, result.of_bits(1), result],
                Shape::LaneMask => vec![other.lane(); 2],
                Shape::TrailingZeroLanes => vec![vector.of_bits(1), bit],
                Shape::Load if container(result) == result => vec![Type::POINTER],
                Shape::Atomic => vec![Type::POINTER, result],
                Shape::MaskedLoad => vec![Type::POINTER, result.of_bits(1), result],
                _ => vec![other],
            };
        if !types.iter().all(|r#type| r#type.is_supported()) {
            return None;
        }
        let stand_in = |r#type: Type| match r#type {
            Type::POINTER => Value { r#type, source: Source::Register(0) },
            _ => Value::splat(r#type, 0),
        };
        let mut instruction = Instruction::new(operation.name, types.into_iter().map(stand_in).collect());
        instruction.result = Some(stand_in(result));
        instruction.kind = self.choices.try_pick(operation.kinds).unwrap_or_default();
        instruction.flags.extend(self.choices.try_pick(operation.flags).filter(|_| self.choices.chance(12)));
        instruction.number = match operation.shape {
            Shape::Overflow => is_flag.into(),
            Shape::Atomic => result.bits() / 8,
            _ => 1,
        };
        instruction.is_well_typed().then_some(instruction)
    }

    /// Shift amounts, divisors and indices are mostly in range, so that there is a result to check.
    pub fn operand_of(&mut self, instruction: &Instruction, place: usize, depth: u32) -> Value {
        let (name, r#type) = (instruction.operation.name, instruction.operands[place].r#type);
        let count = instruction.operands[0].r#type.count();
        match (instruction.operation.shape, place) {
            _ if r#type == Type::POINTER => self.pointer_near_another(instruction.number as usize),
            (Shape::Partial | Shape::TrailingZeroLanes, 1) => Value::splat(r#type, self.choices.chance(25).into()),
            (Shape::Class, 1) => {
                let few =
                    self.choices.pick(&[0x3, 0x204, 0x60, 0x90, 0x108, 0x1f8, 0x3c, 0x3c0, 0x200, 0x40, 0x2, 0xf0]);
                let classes = [few, few ^ 0x3ff, few ^ 1 << self.choices.below(10), self.choices.below(0x400)];
                Value::splat(r#type, self.choices.pick(&classes) as u128)
            }
            (Shape::Shuffle, 2) => shuffle_mask(r#type, count, self.choices),
            (Shape::Extract, 1) | (Shape::Insert, 2) => self.below(count as u32, r#type, depth),
            (Shape::Integer(2), 1) if name.contains("sh") => self.below(r#type.bits(), r#type, depth),
            (Shape::Integer(2), 1) if name.contains("div") || name.contains("rem") => {
                if self.choices.chance(80) {
                    return constant_of(r#type, self.choices, |choices| edge_lane(r#type, choices).max(1));
                }
                let divisor = self.operand(r#type, depth);
                self.define(r#type, Instruction::new("or", vec![divisor, Value::splat(r#type, 1)]))
            }
            (Shape::Integer(3), 1) if self.choices.chance(40) => instruction.operands[0].clone(),
            (_, 1..) if self.choices.chance(40) && !instruction.is_immediate(place) => constant(r#type, self.choices),
            _ => self.operand(r#type, depth),
        }
    }

    fn below(&mut self, limit: u32, r#type: Type, depth: u32) -> Value {
        if self.choices.chance(65) {
            let edges = [1, limit / 2, limit - 1, 8, 16, 32].map(|edge| (edge % limit) as usize);
            let amount =
                |it: &mut Choices| if it.chance(40) { it.pick(&edges) } else { it.below(limit as usize) } as u128;
            return constant_of(r#type, self.choices, amount);
        }
        let amount = self.operand(r#type, depth.min(1));
        if self.choices.chance(40) {
            return amount;
        }
        let mask = Value::splat(r#type, u128::from(limit.next_power_of_two() - 1));
        self.define(r#type, Instruction::new("and", vec![amount, mask]))
    }

    /// So that accesses overlap, merge and are forwarded.
    fn pointer_near_another(&mut self, alignment: usize) -> Value {
        let count = self.function.parameters.len();
        let base = if count == 0 { self.slot() } else { self.function.parameters[self.choices.below(count)].clone() };
        let offset = self.choices.pick(&[0, 0, 1, 2, 3, 4, 8, 16]) * alignment % SLOT_BYTES;
        if offset == 0 {
            return base;
        }
        let operands = vec![base, Value::splat(Type::integer(32), offset as u128)];
        self.define(Type::POINTER, Instruction::new("getelementptr", operands))
    }
}

/// Whether any value is as good on the right as on the left.
fn is_symmetric(operation: &Operation) -> bool {
    !["sh", "div", "rem"].iter().any(|part| operation.name.contains(part))
}
