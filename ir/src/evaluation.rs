//! Runs a function on concrete values.

use super::floats::{self, DENORMALS, NANS};
use super::function::{Function, Instruction, Source, Value};
use super::integers;
use super::memory::{Memory, SLOT_BYTES, bits_of, lanes_of};
use super::operations::Shape;
use super::types::{Element, Lane, Type, low_bits, sign_extended};

/// A call that computes more lanes is not used.
const MOST_LANES: usize = 8000;

/// What IR leaves to the target.
#[derive(Clone, Copy, Debug, Default)]
pub struct Environment {
    pub is_big_endian: bool,
    /// LLVM uses ARM's NEON for `float`, though it flushes denormals.
    pub may_flush_floats: bool,
}

pub struct Evaluation {
    pub memory: Memory,
    /// The last value of each register. Empty for one that was never written.
    pub registers: Vec<Vec<Lane>>,
    environment: Environment,
}

/// Each parameter points to the next slot of `memory`. `None` if the call has undefined behaviour, or takes too long.
/// The function must be runnable.
pub fn evaluate(function: &Function, memory: &[u8], environment: Environment) -> Option<Evaluation> {
    let (memory, registers) = (Memory::new(memory, environment.is_big_endian), vec![Vec::new(); function.registers()]);
    let mut state = Evaluation { memory, registers, environment };
    for (slot, parameter) in function.parameters.iter().enumerate() {
        state.registers[parameter.register()?] = vec![Lane::Bits((slot * SLOT_BYTES) as u128)];
    }
    let (mut previous, mut current, mut lanes) = (0, 0, 0);
    loop {
        let block = &function.blocks[current];
        lanes += block.iter().map(|it| it.operands.first().map_or(1, |first| first.r#type.count())).sum::<usize>();
        if lanes > MOST_LANES {
            return None;
        }
        let (terminator, body) = block.split_last()?;
        let (phis, body) = body.split_at(body.iter().take_while(|it| it.operation.shape == Shape::Phi).count());
        let incoming = |phi: &Instruction| {
            let operand = &phi.operands[phi.blocks.iter().position(|&block| block == previous)?];
            Some((phi.result.as_ref()?.register()?, state.read(operand)?.to_vec()))
        };
        for (register, lanes) in phis.iter().map(incoming).collect::<Option<Vec<_>>>()? {
            state.registers[register] = lanes;
        }
        for instruction in body {
            let lanes = state.execute(instruction)?;
            if let Some(result) = &instruction.result {
                state.registers[result.register()?] = lanes;
            }
        }
        if terminator.operation.shape == Shape::Return {
            return Some(state);
        }
        (previous, current) = (current, state.successor(terminator)?);
    }
}

impl Evaluation {
    fn read<'a>(&'a self, value: &'a Value) -> Option<&'a [Lane]> {
        match &value.source {
            Source::Constant(lanes) => Some(lanes),
            Source::Register(number) => Some(&self.registers[*number][..]).filter(|lanes| !lanes.is_empty()),
        }
    }

    fn successor(&self, terminator: &Instruction) -> Option<usize> {
        let Some((tested, cases)) = terminator.operands.split_first() else {
            return terminator.blocks.first().copied();
        };
        let value = self.read(tested)?[0].bits()?;
        let place = match terminator.operation.shape {
            Shape::Branch => usize::from(value == 0),
            _ => cases.iter().position(|case| case.lanes() == Some(&[Lane::Bits(value)])).map_or(0, |case| case + 1),
        };
        terminator.blocks.get(place).copied()
    }

    /// `None` for undefined behaviour.
    fn execute(&mut self, instruction: &Instruction) -> Option<Vec<Lane>> {
        let read = |operand: &Value| self.read(operand).map(<[Lane]>::to_vec);
        let operands: Vec<Vec<Lane>> = instruction.operands.iter().map(read).collect::<Option<_>>()?;
        let Some(result) = instruction.result.as_ref().map(|result| result.r#type) else {
            return self.write(instruction, &operands).map(|()| Vec::new());
        };
        let (source, is_big_endian) = (instruction.operands[0].r#type, self.environment.is_big_endian);
        let index = |lanes: &[Lane]| lanes[0].bits().filter(|&it| it < source.count() as u128).map(|it| it as usize);
        let poison = vec![Lane::Poison; result.count()];
        Some(match (instruction.operation.shape, &operands[..]) {
            (Shape::Bitcast, [lanes]) if source == result => lanes.clone(),
            (Shape::Bitcast, [lanes]) => {
                lanes_of(&bits_of(lanes, source.bits(), is_big_endian), result.bits(), is_big_endian)
            }
            (Shape::Extract, [vector, place]) => vec![index(place).map_or(Lane::Poison, |place| vector[place])],
            (Shape::Insert, [vector, lane, place]) => {
                index(place).map_or(poison, |place| [&vector[..place], lane, &vector[place + 1..]].concat())
            }
            (Shape::Shuffle, [first, second, mask]) => {
                let both = [&first[..], second].concat();
                mask.iter().map(|place| place.bits().map_or(Lane::Poison, |place| both[place as usize])).collect()
            }
            (Shape::Reduce(join) | Shape::ReduceInOrder(join), _) => {
                vec![self.reduce(join, &operands.concat(), result)]
            }
            (Shape::Compress, [vector, mask, rest]) => active(mask).map_or(poison, |places| {
                places.iter().map(|&place| vector[place]).chain(rest[places.len()..].iter().copied()).collect()
            }),
            (Shape::LaneMask, [base, end]) => match (base[0].bits(), end[0].bits()) {
                // Older releases make an end of 0 poison.
                (Some(base), Some(end @ 1..)) => (0..result.count() as u128)
                    .map(|lane| Lane::Bits((base.saturating_add(lane) < end).into()))
                    .collect(),
                _ => poison,
            },
            (Shape::TrailingZeroLanes, [mask, zero_is_poison]) => {
                let none = Some(mask.len()).filter(|_| zero_is_poison[0] == Lane::Bits(0));
                vec![active(mask).and_then(|places| places.first().copied().or(none)).map(|it| it as u128).into()]
            }
            (Shape::Load, [pointer]) => self.memory.load(address(pointer, instruction)?, result)?,
            (Shape::Atomic, [pointer, value]) => {
                let (at, kind) = (address(pointer, instruction)?, instruction.kind);
                let old = self.memory.load(at, result)?;
                let new = integers::update(kind, old[0].bits()?, value[0].bits()?, result.bits());
                self.memory.store(at, result, &[new.into()])?;
                old
            }
            (Shape::MaskedLoad, [pointer, mask, rest]) => {
                let mut lanes = rest.clone();
                for (lane, at) in masked_places(instruction, pointer, mask, result)? {
                    lanes[lane] = self.memory.load(at, result.lane())?[0];
                }
                lanes
            }
            _ => self.lane_by_lane(instruction, &operands, result)?,
        })
    }

    fn reduce(&self, name: &str, lanes: &[Lane], r#type: Type) -> Lane {
        let step = Instruction::new(name, Vec::new());
        let join = |a: Lane, b: Lane| self.lane(&step, &[a, b], r#type, r#type).unwrap_or(Lane::Poison);
        // Any two lanes may meet. A lane that meets itself loses the bits of a NaN, as a lone one may.
        if r#type.is_float() && step.operation.is_intrinsic() {
            let is_open = lanes.iter().any(|&a| lanes.iter().any(|&b| join(a, b) == Lane::Poison));
            let numbers = lanes.iter().copied().filter(|&lane| !name.ends_with("num") || join(lane, lane) != Lane::Nan);
            return if is_open {
                Lane::Poison
            } else {
                numbers.fold(None, |best, it| Some(join(best.unwrap_or(it), it))).unwrap_or(Lane::Nan)
            };
        }
        lanes[1..].iter().copied().fold(lanes[0], join)
    }

    fn write(&mut self, instruction: &Instruction, operands: &[Vec<Lane>]) -> Option<()> {
        let r#type = instruction.operands.first()?.r#type;
        match (instruction.operation.shape, operands) {
            (Shape::Store, [value, pointer]) => self.memory.store(address(pointer, instruction)?, r#type, value),
            (Shape::MaskedStore, [value, pointer, mask]) => masked_places(instruction, pointer, mask, r#type)?
                .into_iter()
                .try_for_each(|(lane, at)| self.memory.store(at, r#type.lane(), &value[lane..=lane])),
            _ => None,
        }
    }

    fn lane_by_lane(&self, instruction: &Instruction, operands: &[Vec<Lane>], result: Type) -> Option<Vec<Lane>> {
        let is_offset = instruction.operation.shape == Shape::Offset;
        let source = instruction.operands[usize::from(is_offset)].r#type;
        let each = |lane: usize| {
            // A scalar operand stands for each lane.
            let own: Vec<Lane> = operands.iter().map(|lanes| lanes[lane.min(lanes.len() - 1)]).collect();
            let name = instruction.operation.name;
            if own.len() == 2 && integers::is_undefined_division(name, own[0].bits(), own[1].bits(), source.bits()) {
                return None;
            }
            Some(self.lane(instruction, &own, source, result).unwrap_or(Lane::Poison))
        };
        (0..result.count()).map(each).collect()
    }

    /// `None` for poison.
    fn lane(&self, instruction: &Instruction, operands: &[Lane], source: Type, result: Type) -> Option<Lane> {
        match instruction.operation.shape {
            Shape::Select => Some(operands[if operands[0].bits()? == 1 { 1 } else { 2 }]),
            // Frozen poison is a fixed value that we cannot know.
            Shape::Freeze => Some(operands[0]),
            _ if source.is_float() || result.is_float() => {
                let lane = float_lane(instruction, operands, source, result)?;
                let mut all = operands.iter().map(|&operand| (operand, source)).chain([(lane, result)]);
                all.all(|(lane, r#type)| self.is_allowed(instruction, lane, r#type)).then_some(lane)
            }
            _ => {
                let bits: Vec<u128> = operands.iter().map(|lane| lane.bits()).collect::<Option<_>>()?;
                Some(Lane::Bits(low_bits(
                    integer_lane(instruction, &bits, source.bits(), result.bits())?,
                    result.bits(),
                )))
            }
        }
    }

    /// Whether the flags and the environment leave an operation defined that has this operand or result.
    fn is_allowed(&self, instruction: &Instruction, lane: Lane, r#type: Type) -> bool {
        let Some(value) = floats::to_f64(lane, r#type).filter(|_| r#type.is_float()) else { return true };
        let may_flush = self.environment.may_flush_floats && r#type.element != Element::Double;
        // NEON flushes before it rounds, so the smallest normal number may be lost too.
        let is_tiny = |bits: u128| {
            [bits, bits.wrapping_sub(1)]
                .iter()
                .any(|&it| floats::class(low_bits(it, r#type.bits()), r#type) & DENORMALS != 0)
        };
        let is_flushed = may_flush && lane.bits().is_some_and(is_tiny);
        let has = |flag: &str| instruction.flags.contains(&flag);
        !(is_flushed || (has("nnan") && value.is_nan()) || (has("ninf") && value.is_infinite()))
    }
}

fn integer_lane(instruction: &Instruction, operands: &[u128], bits: u32, result_bits: u32) -> Option<u128> {
    let (name, flags) = (instruction.operation.name, &instruction.flags[..]);
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let (signed, has) = (sign_extended(a, bits), |flag: &str| flags.contains(&flag));
    let is_signed = name.starts_with("llvm.s");
    match instruction.operation.shape {
        Shape::Overflow => match (instruction.number, &name["llvm.s".len()..][..3]) {
            (0, plain) => integers::compute(plain, &[], operands, bits),
            (_, plain) => Some(integers::overflows(plain, is_signed, a, b, bits).into()),
        },
        Shape::Compare if has("samesign") && (a ^ b) >> (bits - 1) == 1 => None,
        Shape::Compare => Some(integers::compare(instruction.kind, a, b, bits).into()),
        Shape::ThreeWay => {
            Some(if is_signed { signed.cmp(&sign_extended(b, bits)) } else { a.cmp(&b) } as i128 as u128)
        }
        Shape::Narrow if has("nuw") && low_bits(a, result_bits) != a => None,
        Shape::Narrow if has("nsw") && sign_extended(a, result_bits) != signed => None,
        Shape::Widen if has("nneg") && signed < 0 => None,
        Shape::Narrow | Shape::Widen => Some(if name == "sext" { signed as u128 } else { a }),
        // Within 32 bits, the size of a pointer does not matter.
        Shape::Offset => {
            let step = i32::try_from(sign_extended(b, bits)).ok()?.checked_mul(instruction.number.try_into().ok()?)?;
            Some(i32::try_from(sign_extended(a, 64)).ok()?.checked_add(step)? as u128)
        }
        _ => integers::compute(name, flags, operands, bits),
    }
}

fn float_lane(instruction: &Instruction, operands: &[Lane], source: Type, result: Type) -> Option<Lane> {
    let (name, number) = (instruction.operation.name, |place: usize| floats::to_f64(operands[place], source));
    let bits = match instruction.operation.shape {
        Shape::FloatCompare => floats::compare(instruction.kind, number(0)?, number(1)?).into(),
        Shape::Class => match (operands[0], operands[1].bits()? as u32) {
            (Lane::Nan, classes) if [0, NANS].contains(&(classes & NANS)) => (classes & NANS != 0).into(),
            (lane, classes) => (floats::class(lane.bits()?, source) & classes != 0).into(),
        },
        Shape::FloatNarrow | Shape::FloatWiden => return Some(floats::rounded(number(0)?, result)),
        Shape::FromInteger => {
            let value = operands[0].bits()?;
            if instruction.flags.contains(&"nneg") && sign_extended(value, source.bits()) < 0 {
                return None;
            }
            floats::from_integer(value, name == "sitofp", source, result)
        }
        Shape::ToInteger => {
            let (nearest, fits) = floats::to_integer(number(0)?, name.contains("tosi"), result.bits());
            (fits || name.ends_with(".sat")).then_some(nearest)?
        }
        _ => return floats::compute(name, operands, source),
    };
    Some(Lane::Bits(bits))
}

/// `None` if it is poison, or less aligned than the access promises.
fn address(pointer: &[Lane], access: &Instruction) -> Option<usize> {
    let offset = usize::try_from(pointer[0].bits()?).ok()?;
    let alignment = access.number as usize;
    (alignment <= SLOT_BYTES && offset.is_multiple_of(alignment)).then_some(offset)
}

/// The lanes of a mask that are set. `None` if one is poison.
fn active(mask: &[Lane]) -> Option<Vec<usize>> {
    let bits: Vec<u128> = mask.iter().map(|lane| lane.bits()).collect::<Option<_>>()?;
    Some((0..bits.len()).filter(|&lane| bits[lane] == 1).collect())
}

/// Each active lane, with its address.
fn masked_places(access: &Instruction, pointer: &[Lane], mask: &[Lane], vector: Type) -> Option<Vec<(usize, usize)>> {
    let (start, size) = (address(pointer, access)?, vector.bits() as usize / 8);
    let place = |(rank, lane): (usize, usize)| {
        Some((lane, start.checked_add(size * if access.operation.packs_lanes() { rank } else { lane })?))
    };
    active(mask)?.into_iter().enumerate().map(place).collect()
}
