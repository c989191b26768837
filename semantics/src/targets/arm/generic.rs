//! What GlobalISel needs of ARM, and the instructions whose status flags selection does not mind.

use passproof_smt::{Float, Term};

use super::Arm;
use super::encoding::{CONDITION, Encoding};
use super::registers::{DOUBLE, FP_FLAGS, NOT_PC, SINGLE};
use crate::generic::float::Operation;
use crate::targets::families::begins;
use crate::targets::lanes::{join, lanes, saturated};
use crate::targets::nzcv::Nzcv;
use crate::{Class, Field, GenericTarget, Machine, Row};

impl GenericTarget for Arm {
    fn pointer_bits_in(&self, _: u32) -> u32 {
        32
    }

    fn shift_amount_bits(&self, _: u32) -> u32 {
        8
    }

    fn is_prefetch(&self, opcode: &str) -> bool {
        begins(opcode, "PLD PLI t2PLD t2PLI")
    }

    fn argument_register(&self, index: u32, bits: u32, is_float: bool) -> Option<String> {
        let letter = match (is_float, bits) {
            (false, 32) => 'r',
            (true, 32) => 's',
            (true, 64) => 'd',
            _ => return None,
        };
        (index < 4).then(|| format!("{letter}{index}"))
    }
}

const BINARY: [(&str, Operation<2>); 5] = [
    ("VADD", |[n, m]| n + m),
    ("VSUB", |[n, m]| n - m),
    ("VMUL", |[n, m]| n * m),
    ("VNMUL", |[n, m]| -(n * m)),
    ("VDIV", |[n, m]| n / m),
];

/// The first source is the old value of the result.
const ACCUMULATING: [(&str, Operation<3>); 8] = [
    ("VMLA", |[d, n, m]| d + n * m),
    ("VMLS", |[d, n, m]| d - n * m),
    ("VNMLA", |[d, n, m]| -d - n * m),
    ("VNMLS", |[d, n, m]| -d + n * m),
    ("VFMA", |[d, n, m]| n.multiply_add(m, d)),
    ("VFMS", |[d, n, m]| (-n).multiply_add(m, d)),
    ("VFNMA", |[d, n, m]| (-n).multiply_add(m, -d)),
    ("VFNMS", |[d, n, m]| n.multiply_add(m, -d)),
];

fn assigning<const N: usize>(
    opcode: String,
    [to, from]: [Class; 2],
    sources: [&'static str; N],
    compute: impl Fn(&Machine, [Term; N]) -> Term + Send + Sync + 'static,
) -> Row {
    let fields = sources.map(|name| Field::register(name, from));
    Encoding::Vfp.row(opcode, &[&[Field::def("Vd", to)], &fields, CONDITION], move |m| {
        let values = sources.map(|name| m.get(name));
        m.set("Vd", compute(m, values));
    })
}

fn computing<const N: usize>(
    opcode: String,
    classes: [Class; 2],
    sources: [&'static str; N],
    compute: impl Fn([Float; N]) -> Float + Send + Sync + 'static,
) -> Row {
    assigning(opcode, classes, sources, move |m, values| {
        m.under_fast_math(&values.map(Float), compute(values.map(Float)))
    })
}

pub(super) fn float_rows() -> Vec<Row> {
    let mut rows = vec![
        computing("VCVTDS".into(), [DOUBLE, SINGLE], ["Vm"], |[m]| m.convert(64)),
        computing("VCVTSD".into(), [SINGLE, DOUBLE], ["Vm"], |[m]| m.convert(32)),
    ];
    for (size, class) in [('S', SINGLE), ('D', DOUBLE)] {
        let name = |stem: &str| format!("{stem}{size}");
        rows.push(computing(name("VSQRT"), [class; 2], ["Vm"], |[m]| m.square_root()));
        rows.extend(BINARY.map(|(stem, compute)| computing(name(stem), [class; 2], ["Vn", "Vm"], compute)));
        rows.extend(
            ACCUMULATING.map(|(stem, compute)| computing(name(stem), [class; 2], ["old", "Vn", "Vm"], compute)),
        );
        for (sign, is_signed) in [('S', true), ('U', false)] {
            rows.extend([
                assigning(name(&format!("V{sign}ITO")), [class, SINGLE], ["Vm"], move |_, [m]| {
                    Float::from_integer(m, is_signed, class.bits).0
                }),
                assigning(name(&format!("VTO{sign}IZ")), [SINGLE, class], ["Vm"], move |_, [m]| {
                    Float(m).to_integer(is_signed, 32).0
                }),
            ]);
        }
        let sources = ["Vd", "Vm"].map(|name| Field::register(name, class));
        for (stem, count) in [("VCMP", 2), ("VCMPE", 2), ("VCMPZ", 1), ("VCMPEZ", 1)] {
            rows.push(Encoding::Vfp.row(name(stem), &[&sources[..count], CONDITION], move |m| {
                let other = if count == 2 { m.get("Vm") } else { Term::zero(class.bits) };
                let flags = Nzcv::of_floats(Float(m.get("Vd")), Float(other));
                m.write(&FP_FLAGS, flags.bits());
            }));
        }
    }
    rows
}

/// Some set the flag `Q`.
pub(super) fn saturating_rows() -> Vec<Row> {
    let forms = [("Q", "", 32), ("Q", "16", 16), ("Q", "8", 8), ("UQ", "16", 16), ("UQ", "8", 8)];
    let fields = [Field::def("Rd", NOT_PC), Field::register("Rn", NOT_PC), Field::register("Rm", NOT_PC)];
    let mut rows = Vec::new();
    for (encoding, prefix) in [(Encoding::Arm, ""), (Encoding::Thumb2, "t2")] {
        for ((sign, size, bits), stem) in forms.into_iter().flat_map(|form| [(form, "ADD"), (form, "SUB")]) {
            rows.push(encoding.row(format!("{prefix}{sign}{stem}{size}"), &[&fields, CONDITION], move |m| {
                let pairs = lanes(m.get("Rn"), bits).zip(lanes(m.get("Rm"), bits));
                m.set("Rd", join(pairs.map(|(n, m)| saturated(n, m, stem == "SUB", sign == "Q"))));
            }));
        }
    }
    rows
}
