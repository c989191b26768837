//! Moves of whole vectors, of their parts, and of scalars. What lies above a scalar in its register is undefined, as
//! LLVM has it.

use passproof_smt::Term;

use super::integer::lane_bits;
use super::{CONTROL, ENCODINGS, Encoding, Legacy, Name, Vex, in_halves};
use crate::targets::x86::operands::{Location, assignment, memory, result, result_in, source, source_in};
use crate::targets::x86::registers::{FR32, FR64, upper_half};
use crate::{Machine, Row};

/// The value, with zeros above it or cut to the width of the result.
fn moving(opcode: &str, dst: Location, from: Location, bits: u32) -> Row {
    assignment(opcode, dst, [from], move |_, [value]| value.truncate(bits).zext(dst.bits()))
}

fn whole(encoding: Encoding) -> Vec<Row> {
    let (bits, mut rows) = (encoding.bits(), Vec::new());
    let stems =
        [("MOVAPS", true), ("MOVAPD", true), ("MOVDQA", true), ("MOVUPS", false), ("MOVUPD", false), ("MOVDQU", false)];
    let mut add = |stem: &str, form: &str, dst: Location, from: Location| {
        let name = Name(stem, if stem.ends_with("PS") { "sse" } else { "sse2" });
        rows.push(in_halves(&encoding.opcode(stem, form), dst, [from], |_, [a], _| a).needs(encoding.feature(name)));
    };
    for (stem, is_aligned) in stems {
        let place = if is_aligned { memory(bits).aligned() } else { memory(bits) };
        add(stem, "rr", result(bits), source("src1", bits));
        add(stem, "rm", result(bits), place);
        add(stem, "mr", place, source("data", bits));
    }
    rows
}

fn scalars(encoding: Encoding) -> Vec<Row> {
    let (name, mut rows) = (|opcode: &str| encoding.opcode(opcode, ""), Vec::new());
    let (dst, vector) = (result(128), source("data", 128));
    let floats = [("SS", FR32, 32, ["MOVDI2SS", "MOVSS2DI"]), ("SD", FR64, 64, ["MOV64toSD", "MOVSDto64"])];
    for (kind, class, bits, [from_general, to_general]) in floats {
        let (scalar, stem) = (source_in("data", class, bits), format!("MOV{kind}"));
        let sources = [encoding.first(source("src1", 128)), source("src2", 128)];
        rows.extend([
            assignment(&name(&format!("{stem}rr")), dst, sources, move |_, [a, b]| a.insert(0, b.truncate(bits))),
            moving(&name(&format!("{stem}rm")), dst, memory(bits), bits),
            moving(&name(&format!("{stem}rm_alt")), result_in(class, bits), memory(bits), bits),
            moving(&name(&format!("{stem}mr")), memory(bits), scalar, bits),
            moving(&name(&format!("{from_general}rr")), result_in(class, bits), source("src1", bits), bits),
            moving(&name(&format!("{to_general}rr")), result(bits), scalar, bits),
        ]);
    }
    let integers = [
        ("MOVDI2PDIrr", dst, source("src1", 32), 32),
        ("MOVDI2PDIrm", dst, memory(32), 32),
        ("MOVPDI2DIrr", result(32), vector, 32),
        ("MOVPDI2DImr", memory(32), vector, 32),
        ("MOV64toPQIrr", dst, source("src1", 64), 64),
        ("MOVQI2PQIrm", dst, memory(64), 64),
        ("MOVPQIto64rr", result(64), vector, 64),
        ("MOVPQI2QImr", memory(64), vector, 64),
        ("MOVZPQILo2PQIrr", dst, vector, 64),
    ];
    rows.extend(integers.map(|(opcode, dst, from, bits)| moving(&name(opcode), dst, from, bits)));
    rows.into_iter()
        .chain(halves(encoding))
        .map(|row| row.needs(if encoding == Legacy { "sse" } else { "avx" }))
        .collect()
}

fn halves(encoding: Encoding) -> Vec<Row> {
    let (dst, a, b) = (result(128), encoding.first(source("src1", 128)), source("src2", 128));
    let mut rows = vec![
        assignment(&encoding.opcode("MOVLHPS", "rr"), dst, [a, b], |_, [a, b]| a.insert(64, b.truncate(64))),
        assignment(&encoding.opcode("MOVHLPS", "rr"), dst, [a, b], |_, [a, b]| a.insert(0, b.extract(64, 64))),
    ];
    for (stem, start) in [("MOVLPS", 0), ("MOVLPD", 0), ("MOVHPS", 64), ("MOVHPD", 64)] {
        rows.push(assignment(&encoding.opcode(stem, "rm"), dst, [a, memory(64)], move |_, [a, b]| a.insert(start, b)));
        rows.push(assignment(&encoding.opcode(stem, "mr"), memory(64), [source("data", 128)], move |_, [a]| {
            a.extract(start, 64)
        }));
    }
    rows
}

/// Where the lane begins that the immediate names.
fn start_of_lane(m: &mut Machine, bits: u32) -> u32 {
    m.immediate("imm") as u32 % (128 / bits) * bits
}

/// LLVM 20 has added the `i` to these names.
fn single_lanes(encoding: Encoding, ending: &str) -> Vec<Row> {
    let (vector, mut rows) = (source("src1", 128), Vec::new());
    let sizes =
        "BWDQ".chars().map(|letter| (format!("PEXTR{letter}"), Some(format!("PINSR{letter}")), lane_bits(letter)));
    for (extract, insert, bits) in sizes.chain([("EXTRACTPS".to_owned(), None, 32)]) {
        let feature = |is_old: bool| encoding.feature(Name("", if is_old && bits == 16 { "sse2" } else { "sse4.1" }));
        rows.extend([result(bits.max(32)), memory(bits)].map(|dst| {
            let opcode = encoding.opcode(&extract, &format!("{}r{ending}", dst.letter()));
            let row = assignment(&opcode, dst, [vector, CONTROL], move |m, [a, _]| {
                a.extract(start_of_lane(m, bits), bits).zext(dst.bits())
            });
            row.needs(feature(dst.letter() == 'r'))
        }));
        for (stem, b) in insert.iter().flat_map(|stem| [(stem, source("src2", bits.max(32))), (stem, memory(bits))]) {
            let (opcode, sources) =
                (encoding.opcode(stem, &format!("r{}{ending}", b.letter())), [encoding.first(vector), b, CONTROL]);
            let row = assignment(&opcode, result(128), sources, move |m, [a, b, _]| {
                a.insert(start_of_lane(m, bits), b.truncate(bits))
            });
            rows.push(row.needs(feature(true)));
        }
    }
    rows.extend([source("src2", 128), memory(32)].map(|b| {
        let opcode = encoding.opcode("INSERTPS", &format!("r{}{ending}", b.letter()));
        let row = assignment(&opcode, result(128), [encoding.first(vector), b, CONTROL], |m, [a, b, _]| {
            let control = m.immediate("imm") as u32;
            let inserted = a.insert(32 * (control >> 4 & 3), b.extract(32 * (control >> 6 & 3) % b.width(), 32));
            (0..4)
                .filter(|lane| control >> lane & 1 == 1)
                .fold(inserted, |all, lane| all.insert(32 * lane, Term::zero(32)))
        });
        row.needs(encoding.feature(Name("", "sse4.1")))
    }));
    rows
}

fn constants() -> Vec<Row> {
    let all = [
        ("V_SET0", result(128), 0, "sse"),
        ("V_SETALLONES", result(128), -1, "sse2"),
        ("FsFLD0SS", result_in(FR32, 32), 0, "sse"),
        ("FsFLD0SD", result_in(FR64, 64), 0, "sse2"),
        ("AVX_SET0", result(256), 0, "avx"),
        ("AVX1_SETALLONES", result(256), -1, "avx"),
        ("AVX2_SETALLONES", result(256), -1, "avx2"),
    ];
    let mut rows = Vec::from(all.map(|(opcode, dst, value, feature)| {
        in_halves(opcode, dst, [], move |_, [], _| Term::signed(value, dst.bits().min(128))).needs(feature)
    }));
    let clear_upper_halves = Row::new("VZEROUPPER", [], |m| {
        for half in (0..16).filter_map(|number| upper_half(&format!("xmm{number}"))) {
            m.write(&half.whole().into(), Term::zero(128));
        }
    });
    rows.push((0..16).fold(clear_upper_halves, |row, number| row.writes(&format!("ymm{number}"))).needs("avx"));
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = ENCODINGS.into_iter().flat_map(whole).chain(constants()).collect();
    for encoding in [Legacy, Vex] {
        rows.extend([scalars(encoding), single_lanes(encoding, "i"), single_lanes(encoding, "")].into_iter().flatten());
    }
    rows
}
