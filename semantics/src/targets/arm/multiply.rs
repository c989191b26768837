//! Multiplication and division.

use passproof_smt::Term;

use super::encoding::{CONDITION, Encoding, S_BIT, WIDE};
use super::hidden;
use super::registers::LOW;
use crate::targets::nzcv::Nzcv;
use crate::{Class, Field, Machine, Row};

/// The result from `Rn`, `Rm` and the accumulator, which is zero where there is none.
type Product = fn(Term, Term, Term) -> Term;

/// Opcode, whether it accumulates, and result.
const SHORT: [(&str, bool, Product); 2] = [("MUL", false, |n, m, _| n * m), ("MLA", true, |n, m, a| n * m + a)];

const LONG: [(&str, bool, Product); 4] = [
    ("UMULL", false, |n, m, _| n.zext(64) * m.zext(64)),
    ("SMULL", false, |n, m, _| signed(n, m)),
    ("UMLAL", true, |n, m, a| n.zext(64) * m.zext(64) + a),
    ("SMLAL", true, |n, m, a| signed(n, m) + a),
];

/// These have no S bit, and need the named feature in ARM and `dsp` in Thumb-2.
const SIGNAL: [(&str, &str, bool, Product); 18] = [
    ("SMULBB", "v5te", false, |n, m, _| bottom(n) * bottom(m)),
    ("SMULBT", "v5te", false, |n, m, _| bottom(n) * top(m)),
    ("SMULTB", "v5te", false, |n, m, _| top(n) * bottom(m)),
    ("SMULTT", "v5te", false, |n, m, _| top(n) * top(m)),
    ("SMLABB", "v5te", true, |n, m, a| bottom(n) * bottom(m) + a),
    ("SMLABT", "v5te", true, |n, m, a| bottom(n) * top(m) + a),
    ("SMLATB", "v5te", true, |n, m, a| top(n) * bottom(m) + a),
    ("SMLATT", "v5te", true, |n, m, a| top(n) * top(m) + a),
    ("SMULWB", "v5te", false, |n, m, _| signed(n, bottom(m)).extract(16, 32)),
    ("SMULWT", "v5te", false, |n, m, _| signed(n, top(m)).extract(16, 32)),
    ("SMLAWB", "v5te", true, |n, m, a| signed(n, bottom(m)).extract(16, 32) + a),
    ("SMLAWT", "v5te", true, |n, m, a| signed(n, top(m)).extract(16, 32) + a),
    ("SMMUL", "v6", false, |n, m, _| signed(n, m).extract(32, 32)),
    ("SMMULR", "v6", false, |n, m, _| (signed(n, m) + HALF).extract(32, 32)),
    ("SMMLA", "v6", true, |n, m, a| signed(n, m).extract(32, 32) + a),
    ("SMMLAR", "v6", true, |n, m, a| (signed(n, m) + HALF).extract(32, 32) + a),
    ("SMMLS", "v6", true, |n, m, a| (-signed(n, m)).extract(32, 32) + a),
    ("SMMLSR", "v6", true, |n, m, a| (-signed(n, m) + HALF).extract(32, 32) + a),
];

/// Rounds the high word of a product.
const HALF: i64 = 1 << 31;

fn signed(n: Term, m: Term) -> Term {
    n.sext(64) * m.sext(64)
}

fn bottom(value: Term) -> Term {
    value.truncate(16).sext(32)
}

fn top(value: Term) -> Term {
    value.ashr(16)
}

/// With the S bit, N and Z describe the result.
fn finish(m: &mut Machine, accumulator: Term, product: Product) -> Term {
    let result = product(m.get("Rn"), m.get("Rm"), accumulator);
    if m.op().has("S") {
        Nzcv::write_logical(m, result, None);
    }
    result
}

fn short(m: &mut Machine, product: Product) {
    let accumulator = if m.op().has("Ra") { m.get("Ra") } else { Term::zero(32) };
    let result = finish(m, accumulator, product);
    m.set("Rd", result);
}

fn short_row(
    encoding: Encoding,
    opcode: String,
    class: Class,
    accumulates: bool,
    s: &[Field],
    product: Product,
) -> Row {
    let sources = ["Rn", "Rm", "Ra"].map(|name| Field::register(name, class));
    let fields = [&[Field::def("Rd", class)], &sources[..2 + usize::from(accumulates)], CONDITION, s];
    // The accumulation of a halfword product sets Q when it overflows.
    let sets_q = opcode.contains("SMLA");
    encoding.row(opcode, &fields, move |m| {
        if sets_q {
            hidden::saturate(m);
        }
        short(m, product);
    })
}

fn long_row(encoding: Encoding, opcode: String, class: Class, accumulates: bool, s: &[Field], product: Product) -> Row {
    let results = ["RdLo", "RdHi"].map(|name| Field::def(name, class));
    let sources = ["Rn", "Rm"].map(|name| Field::register(name, class));
    let accumulator = [Field::register("RLo", class).tied("RdLo"), Field::register("RHi", class).tied("RdHi")];
    let fields: [&[Field]; 5] = [&results, &sources, if accumulates { &accumulator[..] } else { &[] }, CONDITION, s];
    let long = move |m: &mut Machine| {
        let accumulator = if accumulates { m.get("RHi").concat(m.get("RLo")) } else { Term::zero(64) };
        let result = finish(m, accumulator, product);
        m.set("RdLo", result.truncate(32));
        m.set("RdHi", result.extract(32, 32));
    };
    encoding.row(opcode, &fields, long).rule("distinct-destinations", |op, _| !op.overlap("RdLo", "RdHi"))
}

pub(super) fn rows() -> Vec<Row> {
    let narrow = [Field::def("Rd", LOW).tied("Rm"), S_BIT[0], Field::register("Rn", LOW), Field::register("Rm", LOW)];
    let mut rows = vec![Encoding::Narrow.row("tMUL", &[&narrow, CONDITION], |m| short(m, |n, m, _| n * m))];
    for (encoding, prefix, class) in WIDE {
        let is_arm = encoding == Encoding::Arm;
        let name = |stem: &str| format!("{prefix}{stem}");
        // Before Armv6 the results had to differ from Rn, so LLVM has a second set of opcodes.
        let (s, suffixes): (&[Field], &[&str]) = if is_arm { (S_BIT, &["", "v5"]) } else { (&[], &[""]) };
        for &suffix in suffixes {
            let version = |row: Row| row.only(move |target| target.has("v6") == suffix.is_empty());
            rows.extend(
                SHORT.map(|(stem, adds, f)| version(short_row(encoding, name(stem) + suffix, class, adds, s, f))),
            );
            rows.extend(
                LONG.map(|(stem, adds, f)| version(long_row(encoding, name(stem) + suffix, class, adds, s, f))),
            );
        }
        let signal = |row: Row, feature| row.needs(if is_arm { feature } else { "dsp" });
        rows.extend(
            SIGNAL.map(|(stem, since, adds, f)| signal(short_row(encoding, name(stem), class, adds, &[], f), since)),
        );
        let umaal: Product = |n, m, a| n.zext(64) * m.zext(64) + (a & 0xffff_ffff) + (a >> 32);
        rows.push(signal(long_row(encoding, name("UMAAL"), class, true, &[], umaal), "v6"));
        rows.push(short_row(encoding, name("MLS"), class, true, &[], |n, m, a| a - n * m).needs("v6t2"));
        let divisions: [(&str, Product); 2] = [
            ("UDIV", |n, m, _| m.is_nonzero().select(n.udiv(m), 0)),
            ("SDIV", |n, m, _| m.is_nonzero().select(n.sdiv(m), 0)),
        ];
        let (encoding, feature) = if is_arm { (encoding, "hwdiv-arm") } else { (Encoding::Baseline, "hwdiv") };
        rows.extend(divisions.map(|(stem, f)| short_row(encoding, name(stem), class, false, &[], f).needs(feature)));
    }
    rows
}
