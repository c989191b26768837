//! What memory holds when a function is called.

use passproof_ir::{Function, Instruction, Lane, Memory, SLOT_BYTES, Shape, Type, Value, low_bits, sign_extended};

use super::constants::{edge_lane, random_bits};
use crate::Choices;

/// A load from the start of a slot.
struct Input {
    offset: usize,
    r#type: Type,
    register: usize,
    /// What it is truncated to, or else its own.
    used: Type,
}

pub struct Inputs {
    inputs: Vec<Input>,
    /// Those of the function, each with the bits of its type.
    constants: Vec<(u128, u32)>,
    slots: usize,
    is_big_endian: bool,
}

impl Inputs {
    pub fn of(function: &Function, is_big_endian: bool) -> Self {
        let input = |load: &Instruction| {
            let slot = function.parameters.iter().position(|parameter| Some(parameter) == load.operands.first())?;
            let loaded = load.result.as_ref()?;
            let narrows = |it: &&Instruction| it.operation.shape == Shape::Narrow && it.operands[0] == *loaded;
            let used = function.instructions().find(narrows).and_then(|it| it.result.as_ref()).unwrap_or(loaded).r#type;
            Some(Input { offset: slot * SLOT_BYTES, r#type: loaded.r#type, register: loaded.register()?, used })
        };
        let lanes = |value: &Value| -> Vec<(u128, u32)> {
            value.lanes().into_iter().flatten().filter_map(|lane| Some((lane.bits()?, value.r#type.bits()))).collect()
        };
        let operands =
            function.instructions().filter(|it| it.operation.shape != Shape::Shuffle).flat_map(|it| &it.operands);
        let mut constants: Vec<(u128, u32)> = operands.flat_map(lanes).collect();
        constants.dedup();
        let inputs = function.instructions().rev().filter_map(input).collect();
        Self { inputs, constants, slots: function.parameters.len().max(1), is_big_endian }
    }

    /// `known` has values for some registers, from a call of a function that this one was made from.
    pub fn memory(&self, known: &[Vec<Lane>], choices: &mut Choices) -> Vec<u8> {
        let background =
            random_bits(choices).to_le_bytes().into_iter().chain(random_bits(choices).to_le_bytes()).take(31);
        let mut memory =
            Memory::new(&Vec::from_iter(background.cycle().take(self.slots * SLOT_BYTES)), self.is_big_endian);
        let mut drawn: Vec<Vec<u128>> = Vec::new();
        for input in &self.inputs {
            let mut lanes = self.lanes(input, &drawn, choices);
            for (lane, known) in lanes.iter_mut().zip(known.get(input.register).into_iter().flatten()) {
                *lane = known.bits().unwrap_or(*lane);
            }
            let stored: Vec<Lane> = lanes.iter().map(|&bits| Lane::Bits(low_bits(bits, input.r#type.bits()))).collect();
            memory.store(input.offset, input.r#type, &stored);
            drawn.push(lanes);
        }
        memory.bytes()
    }

    fn lanes(&self, input: &Input, earlier: &[Vec<u128>], choices: &mut Choices) -> Vec<u128> {
        let (bits, style) = (input.used.bits(), choices.below(10));
        let other = (!earlier.is_empty()).then(|| &earlier[choices.below(earlier.len())]);
        let common = self.lane(input.used, choices);
        let lane = |place: usize| {
            let own = match (style, other) {
                (0, _) if !input.used.is_float() => choices.below(bits as usize) as u128,
                (1, Some(other)) if choices.chance(90) => other[place % other.len()],
                (2, _) if choices.chance(90) => common,
                (3, _) if !input.used.is_float() => random_bits(choices),
                _ => self.lane(input.used, choices),
            };
            let above = if input.used == input.r#type { 0 } else { random_bits(choices) << bits };
            low_bits(own, bits) | above
        };
        (0..input.r#type.count()).map(lane).collect()
    }

    fn lane(&self, r#type: Type, choices: &mut Choices) -> u128 {
        match choices.try_pick(&self.constants).filter(|_| choices.chance(20)) {
            Some((value, bits)) => {
                let value = sign_extended(value, bits);
                choices.pick(&[value, value, value.wrapping_neg()]).wrapping_add(choices.between(-1, 1).into()) as u128
            }
            None => edge_lane(r#type, choices),
        }
    }
}
