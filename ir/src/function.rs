//! A function as data, and the rules of its types.

use rustc_hash::FxHashMap;

use super::operations::{Operation, Shape, operation};
use super::types::{Element, Lane, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Register(usize),
    Constant(Vec<Lane>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub r#type: Type,
    pub source: Source,
}

impl Value {
    pub fn splat(r#type: Type, bits: u128) -> Self {
        Self { r#type, source: Source::Constant(vec![Lane::Bits(bits); r#type.count()]) }
    }

    pub fn register(&self) -> Option<usize> {
        match self.source {
            Source::Register(number) => Some(number),
            Source::Constant(_) => None,
        }
    }

    pub fn lanes(&self) -> Option<&[Lane]> {
        match &self.source {
            Source::Register(_) => None,
            Source::Constant(lanes) => Some(lanes),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub result: Option<Value>,
    pub operation: &'static Operation,
    pub flags: Vec<&'static str>,
    /// The predicate of a comparison, or the update of an `atomicrmw`.
    pub kind: &'static str,
    /// Without the alignment of a masked access.
    pub operands: Vec<Value>,
    /// The successors, or the blocks from which a PHI's operands come.
    pub blocks: Vec<usize>,
    /// The alignment of an access, the step of a `getelementptr` in bytes, or the member of an overflow's pair.
    pub number: u32,
}

impl Instruction {
    pub fn new(name: &str, operands: Vec<Value>) -> Self {
        let operation = operation(name);
        Self { result: None, operation, flags: Vec::new(), kind: "", operands, blocks: Vec::new(), number: 1 }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.result.iter_mut().chain(&mut self.operands)
    }

    /// Whether LLVM demands a constant for this operand.
    pub fn is_immediate(&self, place: usize) -> bool {
        match self.operation.shape {
            Shape::Partial | Shape::Class | Shape::TrailingZeroLanes => place == 1,
            Shape::Shuffle => place == 2,
            Shape::Switch => place > 0,
            _ => false,
        }
    }

    pub fn is_well_typed(&self) -> bool {
        let types: Vec<Type> = self.operands.iter().map(|operand| operand.r#type).collect();
        let result = self.result.as_ref().map(|result| result.r#type);
        let is_sound = |(place, operand): (usize, &Value)| match operand.lanes() {
            Some([Lane::Poison]) if self.is_immediate(place) && self.operation.shape != Shape::Shuffle => false,
            Some(lanes) => lanes.len() == operand.r#type.count() && operand.r#type != Type::POINTER,
            None => !self.is_immediate(place),
        };
        types.iter().chain(&result).all(|r#type| r#type.is_supported())
            && self.operands.iter().enumerate().all(is_sound)
            && self.operation.kinds.is_empty() == self.kind.is_empty()
            && result.map_or_else(|| self.takes(&types), |result| self.gives(result, &types))
    }

    /// For an instruction with no result.
    fn takes(&self, types: &[Type]) -> bool {
        match (self.operation.shape, types) {
            (Shape::Store, &[value, Type::POINTER]) => value != Type::POINTER && self.number.is_power_of_two(),
            (Shape::MaskedStore, &[value, Type::POINTER, mask]) => self.is_masked(value, mask),
            (Shape::Branch, []) => self.blocks.len() == 1,
            (Shape::Branch, &[condition]) => condition == Type::integer(1) && self.blocks.len() == 2,
            (Shape::Switch, &[first, ..]) => {
                let cases = &self.operands[1..];
                let is_new = |(place, case): (usize, &Value)| case.r#type == first && !cases[..place].contains(case);
                is_number(first) && self.blocks.len() == types.len() && cases.iter().enumerate().all(is_new)
            }
            (Shape::Return, _) => types.len() <= 1,
            _ => false,
        }
    }

    fn gives(&self, result: Type, types: &[Type]) -> bool {
        let (bit, name) = (Type::integer(1), self.operation.name);
        let are_alike = types.iter().all(|&each| each == result);
        match (self.operation.shape, types) {
            (Shape::Integer(count), _) => {
                let has_bytes = name != "llvm.bswap" || result.bits().is_multiple_of(16);
                result.is_integer() && types.len() == count && are_alike && has_bytes
            }
            (Shape::Float(count), _) => result.is_float() && types.len() == count && are_alike,
            (Shape::Partial, &[value, flag]) => result.is_integer() && value == result && flag == bit,
            (Shape::Overflow, &[a, b]) => {
                a.is_integer() && a == b && [a, a.of_bits(1)].get(self.number as usize) == Some(&result)
            }
            (Shape::Compare, &[a, b]) => a.is_integer() && a == b && result == a.of_bits(1),
            (Shape::FloatCompare, &[a, b]) => a.is_float() && a == b && result == a.of_bits(1),
            (Shape::ThreeWay, &[a, b]) => a.is_integer() && a == b && result == a.of_bits(result.bits().max(2)),
            (Shape::Class, &[value, classes]) => {
                let is_mask = matches!(self.operands[1].lanes(), Some([Lane::Bits(..0x400)]));
                value.is_float() && classes == Type::integer(32) && is_mask && result == value.of_bits(1)
            }
            (Shape::Bitcast, &[from]) => from.width() == result.width() && ![from, result].contains(&Type::POINTER),
            (Shape::Select, &[test, a, b]) => [bit, result.of_bits(1)].contains(&test) && a == result && b == result,
            (Shape::Freeze, [_]) => are_alike,
            (Shape::Extract, &[vector, index]) => vector.lanes.is_some() && result == vector.lane() && is_number(index),
            (Shape::Insert, &[vector, lane, index]) => {
                vector.lanes.is_some() && vector == result && lane == vector.lane() && is_number(index)
            }
            (Shape::Shuffle, &[a, b, mask]) => {
                let mut indices = self.operands[2].lanes().into_iter().flatten().filter_map(|lane| lane.bits());
                let is_vector = a.lanes.is_some() && mask.lanes.is_some();
                is_vector
                    && (a, mask, a.element) == (b, result.of_bits(32), result.element)
                    && indices.all(|index| index < 2 * a.count() as u128)
            }
            (Shape::Reduce(join), &[vector]) => {
                let joins_floats = matches!(operation(join).shape, Shape::Float(_));
                vector.lanes.is_some() && result == vector.lane() && result.is_float() == joins_floats
            }
            (Shape::ReduceInOrder(_), &[start, vector]) => {
                vector.lanes.is_some() && result.is_float() && [start, vector.lane()] == [result; 2]
            }
            (Shape::Compress, &[vector, mask, rest]) => {
                result.lanes.is_some() && [vector, rest] == [result; 2] && mask == result.of_bits(1)
            }
            (Shape::LaneMask, &[base, end]) => {
                is_number(base) && base == end && result.lanes.is_some() && result.lane() == bit
            }
            (Shape::TrailingZeroLanes, &[vector, flag]) => {
                vector.lanes.is_some()
                    && vector.lane() == bit
                    && flag == bit
                    && is_number(result)
                    && result.bits() >= 16
            }
            (Shape::Offset, &[Type::POINTER, index]) => result == Type::POINTER && is_number(index),
            (Shape::Load, [Type::POINTER]) => result != Type::POINTER && self.number.is_power_of_two(),
            (Shape::Atomic, &[Type::POINTER, value]) => {
                let is_word = is_number(value) && [8, 16, 32, 64].contains(&value.bits());
                is_word && value == result && self.number == value.bits() / 8
            }
            (Shape::MaskedLoad, &[Type::POINTER, mask, rest]) => rest == result && self.is_masked(result, mask),
            (Shape::Phi, [_, ..]) => are_alike && self.blocks.len() == types.len(),
            (shape, &[from]) => from.lanes == result.lanes && converts(shape, from, result),
            _ => false,
        }
    }

    fn is_masked(&self, vector: Type, mask: Type) -> bool {
        let has_bytes = vector.bits() >= 8 && vector.bits().is_power_of_two();
        vector.lanes.is_some() && has_bytes && mask == vector.of_bits(1) && self.number.is_power_of_two()
    }
}

fn is_number(r#type: Type) -> bool {
    matches!(r#type, Type { element: Element::Integer(_), lanes: None })
}

fn converts(shape: Shape, from: Type, to: Type) -> bool {
    let (integers, floats) = (from.is_integer() && to.is_integer(), from.is_float() && to.is_float());
    match shape {
        Shape::Narrow => integers && from.bits() > to.bits(),
        Shape::Widen => integers && from.bits() < to.bits(),
        Shape::FloatNarrow => floats && from.bits() > to.bits(),
        Shape::FloatWiden => floats && from.bits() < to.bits(),
        Shape::ToInteger => from.is_float() && to.is_integer(),
        Shape::FromInteger => from.is_integer() && to.is_float(),
        _ => false,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub parameters: Vec<Value>,
    /// The first is the entry.
    pub blocks: Vec<Vec<Instruction>>,
    /// Such as `minsize`.
    pub attributes: Vec<&'static str>,
}

impl Function {
    /// How many pointers a driver passes.
    pub const MOST_SLOTS: usize = 12;
    /// The attributes that are kept. They change what is selected, and not what is computed.
    pub const ATTRIBUTES: [&'static str; 2] = ["optsize", "minsize"];

    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &Instruction> {
        self.blocks.iter().flatten()
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flatten()
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Value> {
        self.parameters.iter().chain(self.instructions().filter_map(|instruction| instruction.result.as_ref()))
    }

    /// One more than the highest number of a register.
    pub fn registers(&self) -> usize {
        self.definitions().filter_map(Value::register).max().map_or(0, |highest| highest + 1)
    }

    /// Dominance is left to llc.
    pub fn is_well_typed(&self) -> bool {
        let defined: FxHashMap<_, _> = self.definitions().map(|value| (value.register(), value.r#type)).collect();
        let is_defined =
            |value: &Value| value.lanes().is_some() || defined.get(&value.register()) == Some(&value.r#type);
        let is_sound = |instruction: &Instruction| {
            instruction.is_well_typed()
                && instruction.operands.iter().all(is_defined)
                && instruction.blocks.iter().all(|&block| block < self.blocks.len())
        };
        !self.blocks.is_empty() && defined.len() == self.definitions().count() && self.instructions().all(is_sound)
    }

    /// Whether it takes only pointers and returns nothing, so that one driver can call it like any other.
    pub fn is_runnable(&self) -> bool {
        let returns = |it: &Instruction| it.operation.shape == Shape::Return && !it.operands.is_empty();
        self.parameters.len() <= Self::MOST_SLOTS
            && self.parameters.iter().all(|parameter| parameter.r#type == Type::POINTER)
            && !self.instructions().any(returns)
            && self.is_well_typed()
    }
}
