//! Integer arithmetic on 16 bits. Each generation has its own names and layouts for the same operations.

use passproof_smt::Term;

use super::super::scalar::amount;
use super::integer::{ADD_SATURATING, SUBTRACT_SATURATING, saturate};
use super::{ALL, Compute, Encoding, I16, Operation, TRUE16, VOP3, op};

const SELECTING: &[Encoding] = &[Encoding::Selecting];
const ALWAYS_SELECTING: &[Encoding] = &[Encoding::AlwaysSelecting];
const PACKED: &[Encoding] = &[Encoding::Packed];

const PLAIN: [(&str, Compute); 8] = [
    ("MUL_LO_U16", |s| s.a * s.b),
    ("LSHLREV_B16", |s| s.m.shift_left(s.b, amount(s.a, 16))),
    ("LSHRREV_B16", |s| s.m.shift_right(s.b, amount(s.a, 16))),
    ("ASHRREV_I16", |s| s.m.shift_right_signed(s.b, amount(s.a, 16))),
    ("MIN_I16", |s| s.a.smin(s.b)),
    ("MAX_I16", |s| s.a.smax(s.b)),
    ("MIN_U16", |s| s.a.umin(s.b)),
    ("MAX_U16", |s| s.a.umax(s.b)),
];

/// The stem and the type, the result, and the result under `clamp`.
const SUMS: [(&str, &str, Compute, Compute); 4] = [
    ("ADD", "U16", |s| s.m.add(s.a, s.b), ADD_SATURATING),
    ("SUB", "U16", |s| s.m.subtract(s.a, s.b), SUBTRACT_SATURATING),
    ("ADD", "I16", |s| s.a + s.b, |s| saturate(s.a.sext(32) + s.b.sext(32), true)),
    ("SUB", "I16", |s| s.a - s.b, |s| saturate(s.a.sext(32) - s.b.sext(32), true)),
];

fn binary(name: &str, encodings: &'static [Encoding], compute: Compute) -> Operation {
    op(name, encodings, &[I16; 3], compute)
}

pub(super) fn operations() -> Vec<Operation> {
    let mut operations = vec![
        binary("V_SUBREV_U16", ALL, |s| s.m.subtract(s.b, s.a)).saturating(|s| s.a.umax(s.b) - s.a).since(8).until(9),
        op("V_MAD_U16", VOP3, &[I16; 4], |s| s.a * s.b + s.c)
            .saturating(|s| (s.a.zext(32) * s.b.zext(32) + s.c.zext(32)).umin(Term::constant(0xffff, 32)).truncate(16))
            .since(8)
            .until(9),
        op("V_MOV_B16", TRUE16, &[I16; 2], |s| s.a),
        op("V_NOT_B16", TRUE16, &[I16; 2], |s| !s.a),
        binary("V_AND_B16", TRUE16, |s| s.a & s.b),
        binary("V_OR_B16", TRUE16, |s| s.a | s.b),
        binary("V_XOR_B16", TRUE16, |s| s.a ^ s.b),
        binary("V_CNDMASK_B16", TRUE16, |s| s.carry.select(s.b, s.a)).reading_mask(),
    ];
    for (name, compute) in PLAIN {
        operations.extend([
            binary(&format!("V_{name}"), ALL, compute).since(8).until(9),
            binary(&format!("V_{name}"), SELECTING, compute).since(10),
            binary(&format!("V_{name}_fake16"), VOP3, compute).since(11),
            binary(&format!("V_{name}"), TRUE16, compute),
            binary(&format!("V_PK_{name}"), PACKED, compute),
        ]);
    }
    for (stem, kind, compute, saturated) in SUMS {
        let form = |name: &str, encodings| binary(name, encodings, compute).saturating(saturated);
        let (name, first) = if kind == "U16" { (format!("V_{stem}_NC_U16"), 10) } else { (format!("V_{stem}_I16"), 9) };
        operations.extend([
            form(&name, ALWAYS_SELECTING).since(first).until(10),
            form(&format!("{name}_fake16"), ALWAYS_SELECTING).since(11),
            form(&name, TRUE16),
            form(&format!("V_PK_{stem}_{kind}"), PACKED),
        ]);
        if kind == "U16" {
            operations.push(form(&format!("V_{stem}_U16"), ALL).since(8).until(9));
        }
    }
    operations
}
