//! Advanced SIMD: constants, moves between lanes and registers, logic, and plain integer arithmetic.

use passproof_smt::Term;

use super::bits::{assignment, unary};
use super::float::{IMM8, absolute, float_immediate, negated};
use super::operands::extended;
use super::registers::{FPR128, View};
use crate::targets::lanes::{join, lanes};
use crate::{Field, Machine, Range, Row};

/// A register divided into lanes, such as `4S`.
#[derive(Clone, Copy)]
pub(super) struct Arrangement {
    pub view: View,
    pub lane_bits: u32,
}

impl Arrangement {
    pub fn all() -> impl Iterator<Item = Self> {
        [View::D, View::Q].into_iter().flat_map(|view| LANE_BITS.map(|lane_bits| Self { view, lane_bits }))
    }

    pub fn count(self) -> u32 {
        self.view.bits() / self.lane_bits
    }

    /// Such as `v4i32` or `v4f32`.
    pub fn typed(self, kind: char) -> String {
        format!("v{}{kind}{}", self.count(), self.lane_bits)
    }

    /// Such as `v4s`.
    pub fn lettered(self) -> String {
        format!("v{}{}", self.count(), scalar(self.lane_bits).letter().to_ascii_lowercase())
    }

    pub fn filled(self, lane: Term) -> Term {
        join((0..self.count()).map(|_| lane))
    }

    /// Such as `MULv4i32`.
    pub fn named(self, stem: &str) -> String {
        format!("{stem}{}", self.typed('i'))
    }

    pub fn destination(self) -> Field {
        Field::def("Rd", self.view.class())
    }

    /// A source called `src` is the old `Rd`.
    pub fn source(self, name: &'static str) -> Field {
        let field = Field::register(name, self.view.class());
        if name == "src" { field.tied("Rd") } else { field }
    }

    pub fn mapped<const N: usize>(self, values: [Term; N], compute: impl Fn([Term; N]) -> Term) -> Term {
        let lane = |index: u32| compute(values.map(|value| value.extract(index * self.lane_bits, self.lane_bits)));
        join((0..self.count()).map(lane))
    }

    /// `Rd = compute(sources)` in each lane.
    pub fn lanewise<const N: usize>(
        self,
        opcode: &str,
        sources: [&'static str; N],
        compute: impl Fn([Term; N]) -> Term + Send + Sync + 'static,
    ) -> Row {
        assignment(opcode, [self.destination()].into_iter().chain(sources.map(|name| self.source(name))), move |m| {
            self.mapped(sources.map(|name| m.get(name)), &compute)
        })
    }
}

pub(super) const LANE_BITS: [u32; 4] = [8, 16, 32, 64];

pub(super) fn scalar(bits: u32) -> View {
    [View::B, View::H, View::S, View::D][bits.ilog2() as usize - 3]
}

fn general(bits: u32) -> View {
    if bits == 64 { View::X } else { View::W }
}

pub(super) fn lane_field(name: &'static str, bits: u32) -> Field {
    Field::immediate(name, Range::between(0, i64::from(128 / bits) - 1))
}

/// The position of the lane that an immediate names.
pub(super) fn lane_offset(m: &mut Machine, field: &str, bits: u32) -> u32 {
    m.immediate(field) as u32 % (128 / bits) * bits
}

fn lane_of_rn(m: &mut Machine, bits: u32) -> Term {
    m.get("Rn").extract(lane_offset(m, "lane", bits), bits)
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = [View::D, View::Q].into_iter().flat_map(whole_registers).collect();
    rows.extend(LANE_BITS.into_iter().flat_map(lane_moves));
    for arrangement in Arrangement::all() {
        rows.extend(arithmetic(arrangement));
        rows.extend(constants(arrangement));
        rows.extend((arrangement.count() > 1).then(|| duplications(arrangement)).into_iter().flatten());
    }
    rows.into_iter().map(|row| row.needs("neon")).collect()
}

fn whole_registers(view: View) -> [Row; 11] {
    let whole = Arrangement { view, lane_bits: view.bits() };
    let name = |stem: &str| format!("{stem}v{}i8", view.bits() / 8);
    let start = Field::immediate("imm", Range::between(0, i64::from(view.bits() / 8) - 1));
    [
        unary(&name("NOT"), view, |a| !a),
        whole.lanewise(&name("AND"), ["Rn", "Rm"], |[a, b]| a & b),
        whole.lanewise(&name("BIC"), ["Rn", "Rm"], |[a, b]| a & !b),
        whole.lanewise(&name("ORR"), ["Rn", "Rm"], |[a, b]| a | b),
        whole.lanewise(&name("ORN"), ["Rn", "Rm"], |[a, b]| a | !b),
        whole.lanewise(&name("EOR"), ["Rn", "Rm"], |[a, b]| a ^ b),
        whole.lanewise(&name("BSP"), ["Ra", "Rn", "Rm"], |[mask, a, b]| a & mask | b & !mask),
        whole.lanewise(&name("BSL"), ["src", "Rn", "Rm"], |[mask, a, b]| a & mask | b & !mask),
        whole.lanewise(&name("BIT"), ["src", "Rn", "Rm"], |[old, a, mask]| a & mask | old & !mask),
        whole.lanewise(&name("BIF"), ["src", "Rn", "Rm"], |[old, a, mask]| old & mask | a & !mask),
        assignment(&name("EXT"), [whole.destination(), whole.source("Rn"), whole.source("Rm"), start], move |m| {
            let (bytes, skipped) = (view.bits() as usize / 8, m.immediate("imm") as usize);
            join(lanes(m.get("Rn"), 8).chain(lanes(m.get("Rm"), 8)).skip(skipped % bytes).take(bytes))
        }),
    ]
}

fn arithmetic(each: Arrangement) -> Vec<Row> {
    let name = |stem: &str, kind| format!("{stem}{}", each.typed(kind));
    let mut rows = vec![
        each.lanewise(&name("ADD", 'i'), ["Rn", "Rm"], |[a, b]| a + b),
        each.lanewise(&name("SUB", 'i'), ["Rn", "Rm"], |[a, b]| a - b),
        each.lanewise(&name("NEG", 'i'), ["Rn"], |[a]| -a),
    ];
    if each.lane_bits > 8 && each.count() > 1 {
        let floats = [
            each.lanewise(&name("FABS", 'f'), ["Rn"], |[a]| absolute(a)),
            each.lanewise(&name("FNEG", 'f'), ["Rn"], |[a]| negated(a)),
            assignment(&(name("FMOV", 'f') + "_ns"), [each.destination(), IMM8], move |m| {
                each.filled(float_immediate(m, each.lane_bits))
            }),
        ];
        rows.extend(floats.map(|row| row.needs_if(each.lane_bits == 16, "fullfp16")));
    }
    rows
}

fn constants(each: Arrangement) -> Vec<Row> {
    let (rd, bits) = (each.destination(), each.lane_bits);
    let unshifted = if each.count() == 1 { "MOVID".to_owned() } else { format!("MOVI{}_ns", each.lettered()) };
    match bits {
        8 => vec![assignment(&unshifted, [rd, IMM8], move |m| each.filled(m.get_as("imm", 8)))],
        64 => vec![assignment(&unshifted, [rd, IMM8], move |m| {
            each.filled(join(lanes(m.get_as("imm", 8), 1).map(|bit| bit.sext(8))))
        })],
        _ => shifted_constants(each),
    }
}

fn shifted_constants(each: Arrangement) -> Vec<Row> {
    let (rd, kept, bits) = (each.destination(), each.source("src"), each.lane_bits);
    let name = |stem: &str| format!("{stem}{}", each.typed('i'));
    let shift = Field::immediate("shift", Range::between(0, i64::from(bits / 8) - 1).scaled(8));
    let value = move |m: &mut Machine| each.filled(m.get_as("imm", bits) << m.immediate("shift"));
    let mut rows = vec![
        assignment(&name("MOVI"), [rd, IMM8, shift], value),
        assignment(&name("MVNI"), [rd, IMM8, shift], move |m| !value(m)),
        assignment(&name("ORR"), [rd, kept, IMM8, shift], move |m| m.get("src") | value(m)),
        assignment(&name("BIC"), [rd, kept, IMM8, shift], move |m| m.get("src") & !value(m)),
    ];
    if bits == 32 {
        // MSL shifts ones in. LLVM writes it as 256 plus the amount.
        let fields = [rd, IMM8, Field::immediate("shift", Range { min: 256 + 8, max: 256 + 16, step: 8 })];
        let inverse = move |m: &mut Machine| each.filled(!m.get_as("imm", bits) << (m.immediate("shift") & 63));
        rows.push(assignment(&format!("MOVI{}_msl", each.lettered()), fields, move |m| !inverse(m)));
        rows.push(assignment(&format!("MVNI{}_msl", each.lettered()), fields, inverse));
    }
    rows
}

fn duplications(each: Arrangement) -> [Row; 2] {
    let (rd, bits) = (each.destination(), each.lane_bits);
    let (from_general, from_lane) = (
        [rd, Field::register("Rn", general(bits).class())],
        [rd, Field::register("Rn", FPR128), lane_field("lane", bits)],
    );
    [
        assignment(&format!("DUP{}gpr", each.typed('i')), from_general, move |m| {
            each.filled(m.get("Rn").truncate(bits))
        }),
        assignment(&format!("DUP{}lane", each.typed('i')), from_lane, move |m| each.filled(lane_of_rn(m, bits))),
    ]
}

fn lane_moves(bits: u32) -> Vec<Row> {
    let (rn, lane) = (Field::register("Rn", FPR128), lane_field("lane", bits));
    let extraction = |opcode: String, to: View, is_signed: bool| {
        assignment(&opcode, [Field::def("Rd", to.class()), rn, lane], move |m| {
            extended(lane_of_rn(m, bits), is_signed, to.bits())
        })
    };
    let insertion = |form: &str, source: &[Field], value: fn(&mut Machine, u32) -> Term| {
        let into = [Field::def("Rd", FPR128), Field::register("src", FPR128).tied("Rd"), lane_field("into", bits)];
        assignment(&format!("INSvi{bits}{form}"), into.iter().chain(source).copied(), move |m| {
            m.get("src").insert(lane_offset(m, "into", bits), value(m, bits))
        })
    };
    let mut rows = vec![
        insertion("gpr", &[Field::register("Rn", general(bits).class())], |m, bits| m.get("Rn").truncate(bits)),
        insertion("lane", &[rn, lane], lane_of_rn),
        extraction(format!("DUPi{bits}"), scalar(bits), false),
        // Its name in LLVM 13.
        extraction(format!("CPYi{bits}"), scalar(bits), false),
        extraction(format!("UMOVvi{bits}"), general(bits), false),
    ];
    let first_lane = [Field::def("Rd", general(bits).class()), rn, Field::immediate("lane", Range::between(0, 0))];
    rows.push(assignment(&format!("UMOVvi{bits}_idx0"), first_lane, move |m| lane_of_rn(m, bits).zext(bits.max(32))));
    let wider = [View::W, View::X].into_iter().filter(|to| to.bits() > bits);
    rows.extend(wider.map(|to| extraction(format!("SMOVvi{bits}to{}", to.bits()), to, true)));
    rows
}
