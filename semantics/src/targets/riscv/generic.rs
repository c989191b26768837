//! What GlobalISel needs of RISC-V, and the generic opcodes that are its own.

use passproof_smt::{Float, Term};

use super::RiscV;
use super::bits::{ROTATE_LEFT, ROTATE_RIGHT};
use super::float::{classify, to_integer};
use super::integer::{DIVISIONS, SHIFTS, on_words};
use crate::generic::lanewise::lanewise;
use crate::{GenericTarget, Row};

impl GenericTarget for RiscV {
    fn pointer_bits_in(&self, _: u32) -> u32 {
        self.xlen
    }

    fn multiplies_in_words(&self) -> bool {
        self.xlen == 32
    }

    fn access_bytes(&self) -> u32 {
        8
    }

    fn is_prefetch(&self, opcode: &str) -> bool {
        opcode.starts_with("PREFETCH_")
    }

    fn argument_register(&self, index: u32, bits: u32, is_float: bool) -> Option<String> {
        let name = match (is_float, bits) {
            (true, 16) => format!("f{}_h", 10 + index),
            (true, 32) => format!("f{}_f", 10 + index),
            (true, 64) => format!("f{}_d", 10 + index),
            (false, _) if bits == self.xlen => format!("x{}", 10 + index),
            _ => return None,
        };
        (index < 8).then_some(name)
    }

    fn routine_word_bits(&self) -> u32 {
        self.xlen
    }

    fn pairs_registers_evenly(&self) -> bool {
        false
    }
}

pub(super) fn rows() -> Vec<Row> {
    let operations = SHIFTS.into_iter().chain(DIVISIONS).chain([("ROL", ROTATE_LEFT), ("ROR", ROTATE_RIGHT)]);
    let mut rows = Vec::new();
    for (name, compute) in operations.filter(|(name, _)| *name != "REM") {
        rows.push(lanewise(&format!("G_{name}W"), "T=TT", move |lane, [a, b]| {
            let (a, b) = (a.resize(64).low(), b.resize(64).low());
            on_words(compute)(a, b).resize(lane.width().min(128)).into()
        }));
    }
    type Count = fn(Term) -> Term;
    let counts: [(&str, Count); 2] = [("G_CLZW", Term::leading_zeros), ("G_CTZW", Term::trailing_zeros)];
    rows.extend(counts.map(|(opcode, count)| {
        lanewise(opcode, "T=T", move |lane, [a]| count(a.resize(32).low()).resize(lane.width().min(128)).into())
    }));
    let of_float = |opcode: &str, operands: &'static str, compute: fn(Float, Term) -> Term| {
        lanewise(opcode, operands, move |lane, [a]| {
            if !Float::WIDTHS.contains(&a.width()) {
                lane.m.unsupported("a type that is no floating-point format");
                return a;
            }
            // The dynamic mode is the default one.
            let mode = Term::signed(lane.m.op().immediate(2).unwrap_or(0) % 7, 3);
            compute(Float(a.low()), mode).sext(128).truncate(lane.width().min(128)).into()
        })
    };
    rows.extend([
        of_float("G_FCLASS", "R=T", |a, _| classify(a).zext(32)),
        of_float("G_FCVT_W_RV64", "R=T#", |a, mode| to_integer(a, mode, true, 32)),
        of_float("G_FCVT_WU_RV64", "R=T#", |a, mode| to_integer(a, mode, false, 32)),
    ]);
    rows
}
