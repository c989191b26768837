//! Functions for `si-load-store-opt`: a few streams of related accesses, interleaved with whatever could stand in
//! the way of merging them.

mod buffer;
mod flat;
mod image;
mod lds;
mod scalar;
mod stream;

use passproof_mir::Operand;
use passproof_semantics::targets::amdgpu::Bank;

use self::stream::Stream;
use super::alu;
use super::flow::{self, Narrowing};
use super::values::{Values, flipped, physical, push};
use crate::{Builder, Writer};

type Start = fn(&mut Builder, &mut Values) -> Box<dyn Stream>;

const ARITHMETIC: &[&str] = &[
    "V_MOV_B32_e32",
    "V_XOR_B32_e64",
    "V_AND_B32_e32",
    "V_LSHLREV_B32_e64",
    "V_ADD_CO_U32_e64",
    "V_ADD_CO_U32_e32",
    "V_ADDC_U32_e32",
    "V_CNDMASK_B32_e64",
    "V_CMP_EQ_U32_e32",
    "S_MOV_B32",
    "S_ADD_U32",
    "S_ADDC_U32",
    "S_CSELECT_B32",
    "S_XOR_B32",
];

struct Merging {
    values: Values,
    streams: Vec<Box<dyn Stream>>,
    /// The stream that the last access came from.
    current: usize,
    changes_exec: bool,
}

pub(super) fn write(b: &mut Builder) {
    b.may_have_debug_info = true;
    let mut values = Values::default();
    for bank in [Bank::Vector, Bank::Vector, Bank::Scalar, Bank::Scalar] {
        values.input(b, bank, 1);
    }
    push(b, "S_MOV_B32", [flipped(physical("m0")), (-1).into()]);
    let generation = b.target.generation();
    let kinds: [(u32, Start); 7] = [
        (25, lds::start),
        (14, scalar::start),
        (16, buffer::start_raw),
        (12, buffer::start_typed),
        (if b.target.has("gfx90a-insts") { 0 } else { 12 }, image::start),
        (if generation >= 9 { 16 } else { 4 * u32::from(generation >= 7) }, flat::start),
        (if generation >= 9 { 12 } else { 0 }, flat::start_with_added_constants),
    ];
    let mut start = b.weighted(&kinds);
    let mut streams = Vec::new();
    for _ in 0..b.weighted(&[(3, 1), (5, 2), (2, 3)]) {
        streams.push(start(b, &mut values));
        start = if b.chance(25) { start } else { b.weighted(&kinds) };
    }
    let mut writer = Merging { values, streams, current: 0, changes_exec: b.chance(12) };
    let length = b.between(6, 20) as usize;
    b.body(&mut writer, length, 15);
    let results = flow::unread(b);
    flow::finish(b, &results);
    if b.chance(4) {
        flow::mark_kills(b);
    }
}

impl Writer for Merging {
    fn fill(&mut self, b: &mut Builder, length: usize) {
        let end = b.length() + length;
        let mut narrowing: Option<Narrowing> = None;
        while b.length() < end {
            match b.below(100) {
                0..12 if self.changes_exec => match narrowing.take() {
                    Some(open) => open.end(b, &mut self.values),
                    None => narrowing = Some(Narrowing::begin(b, &self.values)),
                },
                12..24 => {
                    let opcode = b.pick(ARITHMETIC);
                    alu::instance(b, &self.values, opcode, &[]);
                }
                24..27 => self.interrupt(b),
                choice => {
                    self.current = if choice < 50 { b.below(self.streams.len()) } else { self.current };
                    self.streams[self.current].access(b, &self.values);
                }
            }
        }
        narrowing.into_iter().for_each(|open| open.end(b, &mut self.values));
    }

    fn branch_if(&mut self, b: &mut Builder, block: u32) {
        flow::branch_if(b, &self.values, block);
    }

    fn jump(&mut self, b: &mut Builder, block: u32) {
        flow::jump(b, block);
    }
}

impl Merging {
    /// Something that memory instructions depend on without naming it.
    fn interrupt(&self, b: &mut Builder) {
        match b.below(5) {
            0 if b.target.generation() < 12 => push(b, "S_BARRIER", []),
            1 => push(b, "ATOMIC_FENCE", [4.into(), 2.into()]),
            2 => push(b, "S_NOP", [0.into()]),
            _ => {
                let limit: Operand = if b.chance(50) { (-1).into() } else { self.values.source(b, Bank::Scalar, 1) };
                push(b, "S_MOV_B32", [flipped(physical("m0")), limit]);
            }
        }
    }
}
