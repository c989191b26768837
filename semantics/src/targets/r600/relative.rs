//! Registers that the address register picks.

use std::ops::Range;

use passproof_mir::{Function, RegisterFlag};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::group::emits_nothing;
use super::lane::Gpr;
use super::registers::{FILE, ROWS};
use crate::{Machine, Op, Program};

/// The rows that hold LLVM's vertical vectors, `$v0123_x` and its kin.
const VECTOR_ROWS: u32 = 4;

/// The frame lies in the x channel, above the rows that hold the work group's coordinates.
const FIRST_FRAME_ROW: u32 = 2;

pub(super) fn read(m: &mut Machine, gpr: Gpr) -> Term {
    let (row, rows, is_inside) = locate(m, gpr);
    let candidates = rows.map(|candidate| (row.equals(i64::from(candidate)), m.read(FILE.gpr(candidate, gpr.channel))));
    let chosen = candidates.reduce(|(_, otherwise), (is_hit, value)| (is_hit, is_hit.select(value, otherwise)));
    let outside =
        Term::apply(FunctionKind::Modelled, Symbol::new("row outside the array", gpr.channel.into()), &[row], 32);
    chosen.map_or(outside, |(_, value)| is_inside.select(value, outside))
}

pub(super) fn write(m: &mut Machine, gpr: Gpr, value: Term) {
    let (row, rows, is_inside) = locate(m, gpr);
    for candidate in rows {
        let is_hit = row.equals(i64::from(candidate));
        if !is_hit.is_false() {
            m.when(is_hit, |m| m.write(FILE.gpr(candidate, gpr.channel), value));
        }
    }
    if !is_inside.is_true() {
        m.when(!is_inside, |m| m.effect("write outside the array", &[row, value]));
    }
}

/// The row, the rows that *before* promises it to be among, and whether it is: *after* promises nothing.
fn locate(m: &mut Machine, gpr: Gpr) -> (Term, Range<u32>, Term) {
    let row = m.read(&FILE.address) + i64::from(gpr.row);
    let rows = arrays(m.program(), gpr.channel);
    let is_inside = (row - i64::from(rows.start)).ult(i64::from(rows.end - rows.start));
    m.promise(is_inside);
    (row, rows, if m.is_promised(is_inside) { Term::bit(true) } else { is_inside })
}

/// The rows of a channel that may hold an array. Where the function does not show that LLVM laid its arrays out,
/// that is all of them.
fn arrays(program: &Program, channel: u32) -> Range<u32> {
    let function = program.function;
    if channel == 0 && !function.frame.objects.is_empty() {
        // LLVM reserves the rows from its last input to the frame's end, so a vector fits only below that.
        let has_room_for_vector = function.live_ins.iter().any(|(name, _)| name.as_str() == "t1_x");
        let start = if has_room_for_vector { 0 } else { FIRST_FRAME_ROW };
        return start..frame_end(function);
    }
    let mut defs = program.ops.iter().filter(|op| !emits_nothing(op)).flat_map(Op::defs);
    let is_allocated = defs.any(|(def, _)| def.is(RegisterFlag::Renamable));
    0..if is_allocated { VECTOR_ROWS } else { ROWS }
}

fn frame_end(function: &Function) -> u32 {
    let limit = u64::from(4 * ROWS);
    let end = function.frame.objects.iter().fold(u64::from(4 * FIRST_FRAME_ROW), |end, object| {
        let start = end.next_multiple_of(object.alignment.clamp(4, limit));
        (start + object.size.unwrap_or(limit).clamp(1, limit)).min(limit)
    });
    end.div_ceil(4) as u32
}
