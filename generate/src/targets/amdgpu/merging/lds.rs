//! Streams of DS accesses, at distances that each form of `read2` and `write2` can just reach or just miss.

use passproof_mir::Operand;
use passproof_semantics::Range;
use passproof_semantics::targets::amdgpu::Bank;

use super::super::values::{Values, row};
use super::stream::{Access, GDS, Habit, LDS, Stream, bytes_of, memory, mostly};
use crate::Builder;

struct Lds {
    address: Operand,
    habit: Habit,
    bits: u32,
    origin: i64,
    /// The elements between neighbouring accesses.
    stride: i64,
    is_gds: bool,
}

pub(super) fn start(b: &mut Builder, values: &mut Values) -> Box<dyn Stream> {
    let address = if b.chance(70) { values.input(b, Bank::Vector, 1) } else { values.source(b, Bank::Vector, 1) };
    let has_gds = b.target.generation() < 12 && !b.target.has("gfx90a-insts");
    Box::new(Lds {
        address,
        habit: Habit::new(b),
        bits: b.weighted(&[(3, 32), (1, 64)]),
        origin: if b.chance(40) { 0 } else { b.immediate(Range::unsigned(14).scaled(4)) },
        stride: b.weighted(&[(12, 1), (4, 64), (1, 85), (1, 128), (1, 85 * 64), (1, 128 * 64)]),
        is_gds: has_gds && b.chance(2),
    })
}

impl Stream for Lds {
    fn access(&mut self, b: &mut Builder, values: &Values) {
        let (stores, bits) =
            (self.habit.stores(b), if b.chance(12) { b.pick(&[8, 16, 32, 64, 128]) } else { self.bits });
        let verb = if stores { "WRITE" } else { "READ" };
        let name = match b.below(40) {
            0 => "ADD_U32".to_owned(),
            1 => format!("{verb}2_B32"),
            _ => format!("{verb}_{}{bits}", if bits < 32 && !stores { "U" } else { "B" }),
        };
        let suffix = if b.target.generation() < 9 || self.is_gds { "" } else { "_gfx9" };
        let Some(row) = row(b, &format!("DS_{name}{suffix}")) else { return };
        let bytes = i64::from(bytes_of(row));
        let distance = b.between(0, 4) * self.stride * i64::from(self.bits / 8);
        // Without unaligned-access-mode, an LDS access needs its natural alignment.
        let offset = (self.origin + distance + mostly(b, 0, &[1, 2, 4])).min(0xffff) & -bytes;
        let operands = [
            ("vaddr", self.address),
            ("offset", offset.into()),
            ("offset0", b.between(0, 2).into()),
            ("offset1", b.between(3, 5).into()),
            ("gds", i64::from(self.is_gds).into()),
        ];
        let mut memory = memory(bytes_of(row), if self.is_gds { GDS } else { LDS });
        if row.position("offset0").is_some() {
            memory.size = None;
        }
        let bank = if row.position("offset0").is_some() || name.starts_with("ADD") {
            Bank::Vector
        } else {
            self.habit.bank(b)
        };
        Access { row, operands: &operands, bank, memory }.push(b, values);
    }
}
