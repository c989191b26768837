//! Advanced SIMD: integer comparisons, products, shifts, changes of width, permutations and reductions.

use passproof_smt::Term;

use super::bits::assignment;
use super::generic::PERMUTATIONS;
use super::operands::extended;
use super::registers::{View, list_class};
use super::vector::{Arrangement, scalar};
use crate::targets::lanes::{join, lanes, saturated};
use crate::{Field, Machine, Range, Row};

type Binary = fn(Term, Term) -> Term;

const SIGNS: [(char, bool); 2] = [('S', true), ('U', false)];

const COMPARISONS: [(&str, Binary); 6] = [
    ("CMEQ", |n, m| n.equals(m)),
    ("CMGE", |n, m| !n.slt(m)),
    ("CMGT", |n, m| m.slt(n)),
    ("CMHS", |n, m| !n.ult(m)),
    ("CMHI", |n, m| m.ult(n)),
    ("CMTST", |n, m| (n & m).is_nonzero()),
];

const EXTREMES: [(&str, Binary); 4] = [
    ("SMAX", |n, m| n.slt(m).select(m, n)),
    ("SMIN", |n, m| n.slt(m).select(n, m)),
    ("UMAX", |n, m| n.ult(m).select(m, n)),
    ("UMIN", |n, m| n.ult(m).select(n, m)),
];

/// Each works on lanes that have been extended, so that nothing overflows.
const HALVING: [(&str, Binary); 4] = [
    ("HADD", |n, m| (n + m) >> 1),
    ("RHADD", |n, m| (n + m + 1) >> 1),
    ("HSUB", |n, m| (n - m) >> 1),
    ("ABD", |n, m| absolute(n - m)),
];

const LONG: [(&str, Binary); 4] =
    [("ADDL", |n, m| n + m), ("SUBL", |n, m| n - m), ("MULL", |n, m| n * m), ("ABDL", |n, m| absolute(n - m))];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for each in Arrangement::all() {
        rows.extend(comparisons(each).into_iter().chain(shifts(each)));
        rows.push(each.lanewise(&each.named("ABS"), ["Rn"], |[n]| absolute(n)));
        if each.count() > 1 {
            rows.extend(permutations(each));
        }
        if each.lane_bits < 64 {
            let families = [products_and_counts, widenings, narrowings, across_lanes];
            rows.extend(families.into_iter().flat_map(|family| family(each)));
        }
    }
    rows.extend([View::D, View::Q].into_iter().flat_map(bytewise));
    rows.push(reduction("ADDPv2i64p", Arrangement { view: View::Q, lane_bits: 64 }, 64, false, |n, m| n + m));
    rows.into_iter().map(|row| row.needs("neon")).collect()
}

/// Selection does not mind `FPSR.QC`, which these set.
pub(super) fn saturating_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (each, (sign, is_signed)) in Arrangement::all().flat_map(|each| SIGNS.map(|sign| (each, sign))) {
        rows.extend(["ADD", "SUB"].map(|stem| {
            let opcode = each.named(&format!("{sign}Q{stem}"));
            each.lanewise(&opcode, ["Rn", "Rm"], move |[n, m]| saturated(n, m, stem == "SUB", is_signed))
        }));
    }
    rows
}

fn absolute(n: Term) -> Term {
    n.sign().select(-n, n)
}

fn shifted_right(n: Term, amount: Term, is_signed: bool) -> Term {
    if is_signed { n.ashr(amount) } else { n >> amount }
}

fn comparisons(each: Arrangement) -> Vec<Row> {
    let (bits, mut rows) = (each.lane_bits, Vec::new());
    rows.extend(
        COMPARISONS
            .map(|(stem, holds)| each.lanewise(&each.named(stem), ["Rn", "Rm"], move |[n, m]| holds(n, m).sext(bits))),
    );
    for &(stem, holds) in &COMPARISONS[..3] {
        let name = each.named(stem) + "rz";
        rows.push(each.lanewise(&name, ["Rn"], move |[n]| holds(n, Term::zero(bits)).sext(bits)));
        if stem != "CMEQ" {
            rows.push(each.lanewise(&name.replace('G', "L"), ["Rn"], move |[n]| holds(Term::zero(bits), n).sext(bits)));
        }
    }
    rows
}

fn shifts(each: Arrangement) -> Vec<Row> {
    let bits = i64::from(each.lane_bits);
    let (left, right) = (Range::between(0, bits - 1), Range::between(1, bits));
    let mut rows = vec![
        by_immediate(each, "SHL", left, ["Rn"], |[n], by| n << by),
        by_immediate(each, "SLI", left, ["src", "Rn"], |[d, n], by| n << by | d & !(Term::signed(-1, d.width()) << by)),
        by_immediate(each, "SRI", right, ["src", "Rn"], |[d, n], by| {
            n >> by | d & !(Term::signed(-1, d.width()) >> by)
        }),
    ];
    for (sign, is_signed) in SIGNS {
        let down = move |n: Term, by: Term| shifted_right(n, by, is_signed);
        rows.extend([
            by_immediate(each, &format!("{sign}SHR"), right, ["Rn"], move |[n], by| down(n, by)),
            by_immediate(each, &format!("{sign}SRA"), right, ["src", "Rn"], move |[d, n], by| d + down(n, by)),
            // The amount is the lowest byte of a lane, and shifts right if it is negative.
            each.lanewise(&each.named(&format!("{sign}SHL")), ["Rn", "Rm"], move |[n, m]| {
                let by = m.truncate(8);
                by.sign().select(down(n, (-by).zext(n.width())), n << by.zext(n.width()))
            }),
        ]);
    }
    rows
}

fn by_immediate<const N: usize>(
    each: Arrangement,
    stem: &str,
    amounts: Range,
    sources: [&'static str; N],
    compute: impl Fn([Term; N], Term) -> Term + Send + Sync + 'static,
) -> Row {
    let opcode = if each.count() == 1 { format!("{stem}d") } else { each.named(stem) + "_shift" };
    let fields = [each.destination()].into_iter().chain(sources.map(|name| each.source(name)));
    assignment(&opcode, fields.chain([Field::immediate("imm", amounts)]), move |m| {
        let (values, amount) = (sources.map(|name| m.get(name)), m.get_as("imm", each.lane_bits));
        each.mapped(values, |lanes| compute(lanes, amount))
    })
}

/// An instruction that sees the lanes of `Rn` and then those of `Rm` as one list.
fn of_both(each: Arrangement, stem: &str, lane: impl Fn(&[Term], usize) -> Term + Send + Sync + 'static) -> Row {
    assignment(&each.named(stem), [each.destination(), each.source("Rn"), each.source("Rm")], move |m| {
        let both: Vec<Term> = lanes(m.get("Rn"), each.lane_bits).chain(lanes(m.get("Rm"), each.lane_bits)).collect();
        join((0..both.len() / 2).map(|index| lane(&both, index)))
    })
}

fn pairwise(each: Arrangement, stem: &str, combine: Binary) -> Row {
    of_both(each, stem, move |both, index| combine(both[2 * index], both[2 * index + 1]))
}

fn permutations(each: Arrangement) -> Vec<Row> {
    let mut rows = vec![pairwise(each, "ADDP", |n, m| n + m)];
    rows.extend(
        PERMUTATIONS.map(|(stem, source)| of_both(each, stem, move |both, index| both[source(index, both.len() / 2)])),
    );
    rows.extend([16, 32, 64].into_iter().filter(|&group| group > each.lane_bits).map(|group| {
        assignment(&each.named(&format!("REV{group}")), [each.destination(), each.source("Rn")], move |m| {
            let (all, last) = (Vec::from_iter(lanes(m.get("Rn"), each.lane_bits)), group / each.lane_bits - 1);
            join((0..all.len()).map(|index| all[index ^ last as usize]))
        })
    }));
    rows
}

fn products_and_counts(each: Arrangement) -> Vec<Row> {
    let (name, bits) = (|stem: &str| each.named(stem), each.lane_bits);
    let mut rows = vec![
        each.lanewise(&name("MUL"), ["Rn", "Rm"], |[n, m]| n * m),
        each.lanewise(&name("MLA"), ["src", "Rn", "Rm"], |[d, n, m]| d + n * m),
        each.lanewise(&name("MLS"), ["src", "Rn", "Rm"], |[d, n, m]| d - n * m),
        each.lanewise(&name("CLZ"), ["Rn"], |[n]| n.leading_zeros()),
    ];
    for (stem, choose) in EXTREMES {
        rows.push(each.lanewise(&name(stem), ["Rn", "Rm"], move |[n, m]| choose(n, m)));
        rows.push(pairwise(each, &format!("{stem}P"), choose));
    }
    for (sign, is_signed) in SIGNS {
        rows.extend(HALVING.map(|(stem, compute)| {
            each.lanewise(&name(&format!("{sign}{stem}")), ["Rn", "Rm"], move |[n, m]| {
                compute(extended(n, is_signed, 2 * bits), extended(m, is_signed, 2 * bits)).truncate(bits)
            })
        }));
    }
    rows
}

fn bytewise(view: View) -> Vec<Row> {
    let each = Arrangement { view, lane_bits: 8 };
    let mut rows = vec![
        each.lanewise(&each.named("CNT"), ["Rn"], |[n]| n.count_ones()),
        each.lanewise(&each.named("RBIT"), ["Rn"], |[n]| n.reverse_bits()),
    ];
    rows.extend([(1, "One"), (2, "Two")].map(|(count, word)| {
        let fields = [each.destination(), Field::register("Rn", list_class(View::Q, count)), each.source("Rm")];
        assignment(&(each.named("TBL") + word), fields, move |m| {
            let table: Vec<Term> = m.get_bits("Rn").into_iter().flat_map(|register| lanes(register, 8)).collect();
            each.mapped([m.get("Rm")], |[index]| {
                (0..).zip(&table).fold(Term::zero(8), |other, (at, &byte)| index.equals(at).select(byte, other))
            })
        })
    }));
    rows
}

fn doubled(narrow: Arrangement) -> Arrangement {
    Arrangement { view: View::Q, lane_bits: 2 * narrow.lane_bits }
}

/// The extended lanes of a D register, or of the upper half of a Q register.
fn widened(m: &mut Machine, field: &str, narrow: Arrangement, is_signed: bool) -> Term {
    let half = m.get(field).extract(narrow.view.bits() - 64, 64);
    join(lanes(half, narrow.lane_bits).map(|lane| extended(lane, is_signed, 2 * narrow.lane_bits)))
}

/// The first `wide_count` of the `sources` are as wide as the result.
fn widening<const N: usize>(
    stem: &str,
    (narrow, is_signed): (Arrangement, bool),
    (sources, wide_count): ([&'static str; N], usize),
    compute: impl Fn([Term; N]) -> Term + Send + Sync + 'static,
) -> Row {
    let wide = doubled(narrow);
    let is_wide = move |name: &str| sources[..wide_count].contains(&name);
    let fields = sources.map(|name| if is_wide(name) { wide.source(name) } else { narrow.source(name) });
    let opcode = format!("{}_{}", narrow.named(stem), wide.typed('i'));
    assignment(&opcode, [wide.destination()].into_iter().chain(fields), move |m| {
        let values = sources.map(|name| if is_wide(name) { m.get(name) } else { widened(m, name, narrow, is_signed) });
        wide.mapped(values, &compute)
    })
}

fn widenings(narrow: Arrangement) -> Vec<Row> {
    let (wide, bits) = (doubled(narrow), i64::from(narrow.lane_bits));
    let operands = [wide.destination(), narrow.source("Rn")];
    let mut rows = vec![assignment(&narrow.named("SHLL"), operands, move |m| {
        wide.mapped([widened(m, "Rn", narrow, false)], |[n]| n << bits)
    })];
    for (sign, is_signed) in SIGNS {
        let (name, from) = (|stem: &str| format!("{sign}{stem}"), (narrow, is_signed));
        rows.extend(
            LONG.map(|(stem, compute)| widening(&name(stem), from, (["Rn", "Rm"], 0), move |[n, m]| compute(n, m))),
        );
        let with_amount = operands.into_iter().chain([Field::immediate("imm", Range::between(0, bits - 1))]);
        rows.extend([
            widening(&name("ADDW"), from, (["Rn", "Rm"], 1), |[n, m]| n + m),
            widening(&name("SUBW"), from, (["Rn", "Rm"], 1), |[n, m]| n - m),
            widening(&name("MLAL"), from, (["src", "Rn", "Rm"], 1), |[d, n, m]| d + n * m),
            widening(&name("MLSL"), from, (["src", "Rn", "Rm"], 1), |[d, n, m]| d - n * m),
            assignment(&(narrow.named(&name("SHLL")) + "_shift"), with_amount, move |m| {
                let amount = m.immediate("imm");
                wide.mapped([widened(m, "Rn", narrow, is_signed)], |[n]| n << amount)
            }),
        ]);
    }
    rows
}

/// The form for a Q register writes its upper half.
fn narrowings(narrow: Arrangement) -> Vec<Row> {
    let (wide, bits, keeps_half) = (doubled(narrow), narrow.lane_bits, narrow.view == View::Q);
    let narrowing = |opcode: String, rest: &[Field], lanes_of: fn(&mut Machine, Arrangement) -> Term| {
        let first = [Some(narrow.destination()), keeps_half.then(|| narrow.source("src")), Some(wide.source("Rn"))];
        assignment(&opcode, first.into_iter().flatten().chain(rest.iter().copied()), move |m| {
            let half = join(lanes(lanes_of(m, wide), wide.lane_bits).map(|lane| lane.truncate(bits)));
            if keeps_half { half.concat(m.get("src").truncate(64)) } else { half }
        })
    };
    let (amount, rm) = (Field::immediate("imm", Range::between(1, bits.into())), wide.source("Rm"));
    let from_two = |stem: &str| format!("{}_{}", wide.named(stem), narrow.typed('i'));
    vec![
        narrowing(narrow.named("XTN"), &[], |m, _| m.get("Rn")),
        narrowing(narrow.named("SHRN") + "_shift", &[amount], |m, wide| {
            let amount = m.immediate("imm");
            wide.mapped([m.get("Rn")], |[n]| n >> amount)
        }),
        narrowing(from_two("ADDHN"), &[rm], |m, wide| {
            wide.mapped([m.get("Rn"), m.get("Rm")], |[n, m]| (n + m) >> i64::from(n.width() / 2))
        }),
        narrowing(from_two("SUBHN"), &[rm], |m, wide| {
            wide.mapped([m.get("Rn"), m.get("Rm")], |[n, m]| (n - m) >> i64::from(n.width() / 2))
        }),
    ]
}

/// The result is a scalar of `bits` bits, to which each lane is extended first.
fn reduction(opcode: &str, each: Arrangement, bits: u32, is_signed: bool, combine: Binary) -> Row {
    assignment(opcode, [Field::def("Rd", scalar(bits).class()), each.source("Rn")], move |m| {
        let all = lanes(m.get("Rn"), each.lane_bits).map(|lane| extended(lane, is_signed, bits));
        all.reduce(combine).expect("a vector has lanes")
    })
}

fn across_lanes(each: Arrangement) -> Vec<Row> {
    let (bits, add): (u32, Binary) = (each.lane_bits, |n, m| n + m);
    let (name, paired) = (|stem: &str| each.named(stem) + "v", Arrangement { lane_bits: 2 * bits, ..each });
    let mut rows = Vec::new();
    for (sign, is_signed) in SIGNS {
        let sum = move |pair: Term| {
            let [low, high] = [0, bits].map(|start| extended(pair.extract(start, bits), is_signed, 2 * bits));
            low + high
        };
        let name = |stem: &str| format!("{sign}{}_{}", each.named(stem), paired.typed('i'));
        rows.push(paired.lanewise(&name("ADDLP"), ["Rn"], move |[pair]| sum(pair)));
        rows.push(paired.lanewise(&name("ADALP"), ["src", "Rn"], move |[d, pair]| d + sum(pair)));
    }
    if each.count() > 2 {
        rows.push(reduction(&name("ADDV"), each, bits, false, add));
        rows.extend(EXTREMES.map(|(stem, choose)| reduction(&name(&format!("{stem}V")), each, bits, false, choose)));
        rows.extend(
            SIGNS.map(|(sign, is_signed)| reduction(&name(&format!("{sign}ADDLV")), each, 2 * bits, is_signed, add)),
        );
    }
    rows
}
