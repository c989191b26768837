//! Moves, sign operations and integer logic on floating-point and vector registers.

use passproof_smt::Term;

use super::data::{choice, is_chosen};
use super::encoding::{CONDITION, Encoding};
use super::registers::{DOUBLE, FP_FLAGS, MVE_QUAD, PLAIN, QUAD, SINGLE};
use super::vector_memory::split;
use crate::targets::nzcv::Nzcv;
use crate::{Class, Field, Machine, Row};

type Binary = fn(Term, Term) -> Term;

const LOGIC: [(&str, Binary); 5] = [
    ("VAND", |n, m| n & m),
    ("VBIC", |n, m| n & !m),
    ("VEOR", |n, m| n ^ m),
    ("VORR", |n, m| n | m),
    ("VORN", |n, m| n | !m),
];

const LANEWISE: [(&str, Binary); 2] = [("VADD", |n, m| n + m), ("VSUB", |n, m| n - m)];

/// `Vd = value`, under a condition.
fn computing(
    encoding: Encoding,
    opcode: &str,
    class: Class,
    sources: &[Field],
    value: impl Fn(&mut Machine) -> Term + Send + Sync + 'static,
) -> Row {
    encoding.row(opcode, &[&[Field::def("Vd", class)], sources, CONDITION], move |m| {
        let result = value(m);
        m.set("Vd", result);
    })
}

pub(super) fn rows() -> Vec<Row> {
    [scalar(), between_files(), lanes(), neon()].into_iter().flatten().collect()
}

/// The float of `bits` bits that 8 bits stand for: a sign, 3 bits of exponent and 4 of fraction.
fn expand(immediate: Term, bits: u32) -> Term {
    let (exponent, top) = (if bits == 32 { 8 } else { 11 }, immediate.bit_at(6));
    let fields = [immediate.truncate(6), top.repeat(exponent - 3), !top, immediate.sign()];
    Term::from_parts(&fields).concat(Term::zero(bits - exponent - 5))
}

fn scalar() -> Vec<Row> {
    let vfp = Encoding::Vfp;
    let mut rows = Vec::new();
    for (size, class, moves, feature) in [("S", SINGLE, "fpregs", "vfp2sp"), ("D", DOUBLE, "fpregs64", "fp64")] {
        let (source, sign) = ([Field::register("Vm", class)], class.bits - 1);
        let unary = |stem: &str, f: fn(Term, u32) -> Term| {
            computing(vfp, &format!("{stem}{size}"), class, &source, move |m| f(m.get("Vm"), sign))
        };
        let selected = [Field::def("Vd", class).tied("Vn"), Field::register("Vn", class), source[0]];
        let select = |m: &mut Machine| {
            let value = is_chosen(m).select(m.get("Vm"), m.get("Vn"));
            m.set("Vd", value);
        };
        let constant = move |m: &mut Machine| expand(m.get_as("imm", 8), class.bits);
        rows.extend([
            unary("VMOV", |value, _| value).needs(moves),
            unary("VABS", |value, sign| value.insert(sign, Term::bit(false))).needs("vfp2sp").needs(feature),
            unary("VNEG", |value, sign| value.insert(sign, !value.sign())).needs("vfp2sp").needs(feature),
            vfp.row(format!("VMOV{size}cc"), &[&selected, &choice()], select).needs(moves),
            computing(vfp, &format!("FCONST{size}"), class, &[Field::unsigned("imm", 8)], constant)
                .needs(feature)
                .needs("vfp3d16sp"),
        ]);
    }
    let copy_flags = |m: &mut Machine| Nzcv::from_bits(m.read(&FP_FLAGS)).write(m);
    rows.push(vfp.row("FMSTAT", &[CONDITION], copy_flags).writes("cpsr").reads("fpscr_nzcv"));
    rows
}

/// The sources, low first, go to the results, low first.
fn between_files() -> Vec<Row> {
    let table: [(&str, &[Class], &[Class]); 4] = [
        ("VMOVRS", &[PLAIN], &[SINGLE]),
        ("VMOVSR", &[SINGLE], &[PLAIN]),
        ("VMOVRRD", &[PLAIN, PLAIN], &[DOUBLE]),
        ("VMOVDRR", &[DOUBLE], &[PLAIN, PLAIN]),
    ];
    let rows = table.map(|(opcode, results, sources)| {
        let defs: Vec<Field> = ["Rt", "Rt2"].into_iter().zip(results).map(|(name, &it)| Field::def(name, it)).collect();
        let uses: Vec<Field> =
            ["Rm", "Rm2"].into_iter().zip(sources).map(|(name, &it)| Field::register(name, it)).collect();
        let (count, end, bits) = (defs.len(), defs.len() + uses.len(), results[0].bits);
        let row = Encoding::Vfp.row(opcode, &[&defs, &uses, CONDITION], move |m| {
            let value = Term::from_parts(&(count..end).map(|position| m.get(position)).collect::<Vec<_>>());
            split(value, bits).into_iter().enumerate().for_each(|(position, part)| m.set(position, part));
        });
        row.rule("distinct-destinations", |op, _| !op.overlap("Rt", "Rt2"))
    });
    let copy = [Field::def("Vd", MVE_QUAD), Field::register("Vm", MVE_QUAD)];
    let copy = Encoding::Mve.row("MQPRCopy", &[&copy], |m| {
        let value = m.get_bits("Vm");
        m.set_bits("Vd", &value);
    });
    rows.into_iter().chain([copy]).collect()
}

fn lanes() -> Vec<Row> {
    let mut rows = Vec::new();
    for bits in [8_u32, 16, 32] {
        let encoding = if bits == 32 { Encoding::Vfp } else { Encoding::Neon };
        let (vector, core) = (Field::register("Vn", DOUBLE), Field::register("Rt", PLAIN));
        let lane = Field::unsigned("lane", (64 / bits).ilog2());
        let low = move |m: &mut Machine| m.immediate("lane") as u32 % (64 / bits) * bits;
        let set = move |m: &mut Machine| m.get("Vn").insert(low(m), m.get_as("Rt", bits));
        let insert = computing(encoding, &format!("VSETLNi{bits}"), DOUBLE, &[vector.tied("Vd"), core, lane], set);
        rows.push(insert.needs("vfp2sp"));
        for &kind in if bits == 32 { &["i"][..] } else { &["s", "u"] } {
            rows.push(computing(encoding, &format!("VGETLN{kind}{bits}"), PLAIN, &[vector, lane], move |m| {
                let value = m.get("Vn").extract(low(m), bits);
                if kind == "s" { value.sext(32) } else { value.zext(32) }
            }));
        }
        rows.extend([("d", DOUBLE), ("q", QUAD)].map(|(size, class)| {
            let repeat = move |m: &mut Machine| m.get_as("Rt", bits).repeat(class.bits / bits);
            computing(Encoding::Neon, &format!("VDUP{bits}{size}"), class, &[core], repeat)
        }));
    }
    rows
}

/// The element of `bits` bits that `op:cmode:imm8` stands for, if it stands for one of that size.
fn modified_immediate(immediate: i64, bits: u32) -> Option<u64> {
    let byte = immediate as u64 & 0xff;
    Some(match (bits, immediate >> 8) {
        (32, mode @ (0 | 2 | 4 | 6)) | (16, mode @ (8 | 10)) => byte << (4 * (mode & 6)),
        (32, 12) => byte << 8 | 0xff,
        (32, 13) => byte << 16 | 0xffff,
        (8, 14) => byte,
        (64, 30) => (0..8).filter(|bit| byte >> bit & 1 != 0).map(|bit| 0xff << (8 * bit)).sum(),
        _ => return None,
    })
}

fn neon() -> Vec<Row> {
    let neon = Encoding::Neon;
    let mut rows = Vec::new();
    for (size, class) in [("d", DOUBLE), ("q", QUAD)] {
        let sources = ["Vn", "Vm"].map(|name| Field::register(name, class));
        let lanewise = |opcode: String, bits: u32, f: Binary| {
            computing(neon, &opcode, class, &sources, move |m| {
                let pairs = split(m.get("Vn"), bits).into_iter().zip(split(m.get("Vm"), bits));
                Term::from_parts(&pairs.map(|(n, m)| f(n, m)).collect::<Vec<_>>())
            })
        };
        rows.extend(LOGIC.map(|(stem, f)| lanewise(format!("{stem}{size}"), 64, f)));
        for bits in [8, 16, 32, 64] {
            rows.extend(LANEWISE.map(|(stem, f)| lanewise(format!("{stem}v{}i{bits}", class.bits / bits), bits, f)));
        }
        for bits in [8, 16, 32, 64] {
            let lanes = class.bits / bits;
            let splat = move |m: &mut Machine| {
                let element = modified_immediate(m.immediate("imm"), bits).unwrap_or(0);
                Term::constant(element.into(), bits).repeat(lanes)
            };
            let row = computing(neon, &format!("VMOVv{lanes}i{bits}"), class, &[Field::unsigned("imm", 13)], splat);
            rows.push(row.rule("immediate-range", move |op, _| {
                op.immediate("imm").is_some_and(|it| modified_immediate(it, bits).is_some())
            }));
        }
        rows.push(computing(neon, &format!("VMVN{size}"), class, &sources[1..], |m| !m.get("Vm")));
    }
    rows
}
