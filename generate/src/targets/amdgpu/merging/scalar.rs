//! Streams of scalar loads.

use passproof_mir::{MemoryFlag, Operand};
use passproof_semantics::Range;
use passproof_semantics::targets::amdgpu::{Bank, Unit};

use super::super::values::{Values, row};
use super::stream::{Access, CONSTANT, Run, Stream, bytes_of, memory, mostly};
use crate::Builder;

struct Scalar {
    unit: Unit,
    base: Operand,
    soffset: Option<Operand>,
    run: Run,
    cache_policy: i64,
    /// What the base is promised to be a multiple of.
    alignment: u64,
}

const WITH_BOTH_OFFSETS: &str = "%2:sgpr_32 = S_BUFFER_LOAD_DWORD_SGPR_IMM undef %0:sgpr_128, undef %1:sgpr_32, 0, 0";
const EARLY_CLOBBER: &str = "early-clobber %1:sgpr_64 = S_BUFFER_LOAD_DWORDX2_IMM_ec undef %0:sgpr_128, 0, 0";

pub(super) fn start(b: &mut Builder, values: &mut Values) -> Box<dyn Stream> {
    let (unit, dwords) = b.pick(&[(Unit::Scalar, 2), (Unit::ScalarBuffer, 4)]);
    let has_soffset = b.target.generation() >= 9 && b.chance(30) && b.accepts(WITH_BOTH_OFFSETS, true);
    // The hardware refuses an offset that leads below the base.
    let range = Range { min: 0, ..unit.offsets(b.target) }.scaled(unit.offset_scale(b.target).into());
    Box::new(Scalar {
        unit,
        base: values.input(b, Bank::Scalar, dwords),
        soffset: has_soffset.then(|| values.source(b, Bank::Scalar, 1)),
        run: Run::new(b, range),
        cache_policy: (b.target.generation() >= 8 && b.chance(10)).into(),
        alignment: if has_soffset { 4 } else { b.weighted(&[(6, 4), (1, 8), (1, 32)]) },
    })
}

impl Stream for Scalar {
    fn access(&mut self, b: &mut Builder, values: &Values) {
        let stem = if self.unit == Unit::Scalar { "S_LOAD" } else { "S_BUFFER_LOAD" };
        let size = b.weighted(&[(12, ""), (6, "X2"), (1, "X3"), (3, "X4"), (1, "X8")]);
        let mode = if self.soffset.is_some() { "SGPR_IMM" } else { "IMM" };
        let clobbers = !size.is_empty() && b.chance(15) && b.accepts(EARLY_CLOBBER, true);
        let Some(row) = row(b, &format!("{stem}_DWORD{size}_{mode}{}", if clobbers { "_ec" } else { "" })) else {
            return;
        };
        let offset = self.run.take(b, bytes_of(row));
        let other_soffset = values.source(b, Bank::Scalar, 1);
        let operands = [
            ("sbase", self.base),
            ("soffset", mostly(b, self.soffset.unwrap_or(other_soffset), &[other_soffset])),
            ("offset", (offset / i64::from(self.unit.offset_scale(b.target))).into()),
            ("cpol", mostly(b, self.cache_policy, &[0]).into()),
        ];
        // The scalar cache does not see vector stores, so compilers use it only for memory that stays as it is.
        let mut memory = memory(bytes_of(row), CONSTANT);
        memory.flags = memory.flags.with(MemoryFlag::Dereferenceable).with(MemoryFlag::Invariant);
        memory.alignment = 1 << (self.alignment | (offset & !3) as u64).trailing_zeros();
        Access { row, operands: &operands, bank: Bank::Scalar, memory }.push(b, values);
    }
}
