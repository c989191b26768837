//! SSE and AVX2. Most operations have three encodings: `PADDD`, which overwrites its first source and needs aligned
//! memory, `VPADDD`, and `VPADDDY`, which does the same to each half of a YMM register.

mod float;
mod integer;
mod moves;
mod shuffles;

use passproof_smt::Term;

use super::operands::{Location, immediate, memory, result, row, source};
use crate::{Bits, Machine, Row};

const CONTROL: Location = immediate(8, 8);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Legacy,
    Vex,
    Wide,
}

use Encoding::{Legacy, Vex, Wide};

const ENCODINGS: [Encoding; 3] = [Legacy, Vex, Wide];

/// An opcode's stem, and the extension that has its legacy form.
#[derive(Clone, Copy)]
struct Name<'n>(&'n str, &'static str);

impl Encoding {
    fn bits(self) -> u32 {
        if self == Wide { 256 } else { 128 }
    }

    fn opcode(self, stem: &str, form: &str) -> String {
        match self {
            Legacy => format!("{stem}{form}"),
            Vex => format!("V{stem}{form}"),
            Wide => format!("V{stem}Y{form}"),
        }
    }

    /// AVX has no integer operations on YMM registers. Those begin with a P.
    fn feature(self, Name(stem, legacy): Name) -> &'static str {
        match self {
            Legacy => legacy,
            _ if legacy == "avx2" => legacy,
            Wide if stem.starts_with('P') && !stem.starts_with("PERMIL") && stem != "PTEST" => "avx2",
            _ => "avx",
        }
    }

    /// Those that an operation has whose first form came with this extension.
    fn all_since(feature: &str) -> &'static [Self] {
        if feature.starts_with("avx") { &[Vex, Wide] } else { &ENCODINGS }
    }

    fn first(self, location: Location) -> Location {
        if self == Legacy { location.tied() } else { location }
    }

    /// The last source: a register, or memory.
    fn last(self) -> [Location; 2] {
        let in_memory = memory(self.bits());
        [source("src2", self.bits()), if self == Legacy { in_memory.aligned() } else { in_memory }]
    }
}

/// `dst = compute(sources)`, each as its halves.
fn across<const N: usize>(
    opcode: &str,
    dst: Location,
    sources: [Location; N],
    compute: impl Fn(&mut Machine, [Bits; N]) -> Bits + Send + Sync + 'static,
) -> Row {
    row(opcode, &[dst], &sources, move |m| {
        let values = sources.map(|source| source.get_halves(m));
        let value = compute(m, values);
        dst.set_halves(m, &value);
    })
}

/// The same for each half on its own, of which `compute` is given the number. A narrow source serves both.
fn in_halves<const N: usize>(
    opcode: &str,
    dst: Location,
    sources: [Location; N],
    compute: impl Fn(&mut Machine, [Term; N], usize) -> Term + Send + Sync + 'static,
) -> Row {
    across(opcode, dst, sources, move |m, values| {
        let half = |index: usize| compute(m, std::array::from_fn(|it| values[it][index % values[it].len()]), index);
        (0..dst.bits().div_ceil(128) as usize).map(half).collect()
    })
}

/// All forms of an operation on two vectors. If it `cancels`, its result for one register does not depend on that.
fn binary(
    name: Name,
    cancels: bool,
    compute: impl Fn(&mut Machine, Term, Term) -> Term + Copy + Send + Sync + 'static,
) -> Vec<Row> {
    let mut rows = Vec::new();
    for &encoding in Encoding::all_since(name.1) {
        let a = encoding.first(source("src1", encoding.bits()));
        rows.extend(encoding.last().map(|b| {
            let opcode = encoding.opcode(name.0, &format!("r{}", b.letter()));
            let row = in_halves(&opcode, result(encoding.bits()), [a, b], move |m, [x, y], _| {
                match cancels && a.is_same_register(b, m.op()) {
                    true => compute(m, Term::zero(128), Term::zero(128)),
                    false => compute(m, x, y),
                }
            });
            row.needs(encoding.feature(name))
        }));
    }
    rows
}

/// All forms of an operation on one vector. `forms` end the opcodes that take a register and memory.
fn unary(
    name: Name,
    forms: [&str; 2],
    compute: impl Fn(&mut Machine, Term) -> Term + Copy + Send + Sync + 'static,
) -> Vec<Row> {
    let mut rows = Vec::new();
    for &encoding in Encoding::all_since(name.1) {
        rows.extend(encoding.last().into_iter().zip(forms).map(|(a, form)| {
            let row =
                in_halves(&encoding.opcode(name.0, form), result(encoding.bits()), [a], move |m, [a], _| compute(m, a));
            row.needs(encoding.feature(name))
        }));
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    [float::rows(), integer::rows(), moves::rows(), shuffles::rows()].into_iter().flatten().collect()
}
