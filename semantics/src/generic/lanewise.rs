//! Opcodes that compute each lane from the same lane of their sources. A result is poison if any source is.

use passproof_mir::Flag;
use passproof_smt::{Integer, Term};

use super::row;
use crate::{Machine, Row};

/// One lane of an instruction.
pub(crate) struct Lane<'m, 'a> {
    pub m: &'m mut Machine<'a>,
    pub index: u32,
    poison: Term,
    /// That of each source.
    source_poison: &'m [Term],
}

impl Lane<'_, '_> {
    /// Of the first result.
    pub fn width(&self) -> u32 {
        self.m.type_of(0).lane_bits
    }

    pub fn poison_if(&mut self, condition: Term) {
        self.poison = self.poison | condition;
    }

    /// The results are poison if the instruction has the flag and it is `broken`.
    pub fn flag(&mut self, flag: Flag, broken: impl FnOnce() -> Term) {
        let poison = self.m.poison_if(flag, Term::bit(false), broken).poison();
        self.poison_if(poison);
    }

    /// The behaviour is undefined if `condition` holds, or if this source is poison.
    pub fn forbid(&mut self, condition: Term, source: usize) {
        self.m.undefined_behaviour_if(condition | self.source_poison[source]);
        self.poison_if(condition);
    }

    pub fn is_poison(&self, source: usize) -> Term {
        self.source_poison[source]
    }

    pub fn undefined(&self, width: u32) -> Integer {
        self.m.undefined_lane(self.index, width)
    }

    /// A condition as the operand at `position` holds it.
    pub fn boolean(&self, condition: Term, position: usize) -> Integer {
        let own = self.m.type_of(position);
        self.m.boolean(condition, own.lane_bits, own.is_vector())
    }

    pub fn condition(&mut self, value: Integer) -> Term {
        let condition = self.m.condition(value, self.m.type_of(0).is_vector());
        self.poison_if(condition.poison());
        condition.without_poison()
    }

    /// A number from 1 to `most`.
    pub fn count(&mut self, position: usize, most: u32) -> u32 {
        let count = self.m.immediate(position);
        if !(1..=most.into()).contains(&count) {
            self.m.unsupported("a number of bits that is out of range");
        }
        count.clamp(1, most.into()) as u32
    }
}

pub(crate) fn lanewise<const N: usize>(
    opcode: &str,
    operands: &'static str,
    compute: impl Fn(&mut Lane, [Integer; N]) -> Integer + Send + Sync + 'static,
) -> Row {
    with_results(opcode, operands, move |lane, sources| [compute(lane, sources)])
}

/// A scalar source of a vector operation is the same in each lane.
pub(crate) fn with_results<const N: usize, const R: usize>(
    opcode: &str,
    operands: &'static str,
    compute: impl Fn(&mut Lane, [Integer; N]) -> [Integer; R] + Send + Sync + 'static,
) -> Row {
    row(opcode, operands, move |m| {
        let (op, count) = (m.op(), m.type_of(0).lanes as usize);
        let registers = op.list(R).filter(|&position| op.type_of(position).is_some());
        let sources: Vec<Vec<Integer>> = registers.map(|position| m.lanes(position)).collect();
        if sources.iter().any(|lanes| lanes.len() != count && lanes.len() != 1) {
            return m.unsupported("vectors of different lengths");
        }
        let mut results = [const { Vec::new() }; R];
        for index in 0..count {
            let values: [Integer; N] = std::array::from_fn(|source| sources[source][index % sources[source].len()]);
            m.generic_lane = index as u32;
            let source_poison = values.map(Integer::poison);
            let poison = Term::any(source_poison);
            let mut lane = Lane { m, index: index as u32, poison, source_poison: &source_poison };
            let computed = compute(&mut lane, values.map(|value| value.map(Term::without_poison)));
            for (lanes, value) in results.iter_mut().zip(computed) {
                lanes.push(value.map(|limb| limb.poisoned_if(lane.poison)));
            }
        }
        results.iter().enumerate().for_each(|(position, lanes)| m.set_lanes(position, lanes));
    })
}
