//! Shuffles, blends, packs and broadcasts.

use passproof_smt::Term;
use smallvec::smallvec;

use super::{CONTROL, ENCODINGS, Encoding, Legacy, Name, Vex, Wide, across, binary, in_halves, unary};
use crate::targets::lanes::{join, lanes};
use crate::targets::x86::operands::{memory, register_or_memory, result, source};
use crate::{Machine, Row};

/// The lane of the joined sources that goes to this lane of the result, given the immediate and the half's number.
type Choice = fn(lane: u32, control: u32, half: u32) -> u32;

/// Two bits of the immediate for each lane.
const BY_PAIRS: Choice = |lane, control, _| control >> (2 * lane) & 3;

/// Each with the width of its lanes.
const OF_ONE: [(Name, u32, Choice); 5] = [
    (Name("PSHUFD", "sse2"), 32, BY_PAIRS),
    (Name("PSHUFLW", "sse2"), 16, |lane, control, _| if lane < 4 { BY_PAIRS(lane, control, 0) } else { lane }),
    (Name("PSHUFHW", "sse2"), 16, |lane, control, _| if lane < 4 { lane } else { 4 + BY_PAIRS(lane - 4, control, 0) }),
    (Name("PERMILPS", "avx"), 32, BY_PAIRS),
    (Name("PERMILPD", "avx"), 64, |lane, control, half| control >> (2 * half + lane) & 1),
];

const OF_TWO: [(Name, u32, Choice); 7] = [
    (Name("SHUFPS", "sse"), 32, |lane, control, _| lane / 2 * 4 + BY_PAIRS(lane, control, 0)),
    (Name("SHUFPD", "sse2"), 64, |lane, control, half| 2 * lane + (control >> (2 * half + lane) & 1)),
    (Name("BLENDPS", "sse4.1"), 32, |lane, control, half| lane + 4 * (control >> (4 * half + lane) & 1)),
    (Name("PBLENDD", "avx2"), 32, |lane, control, half| lane + 4 * (control >> (4 * half + lane) & 1)),
    (Name("BLENDPD", "sse4.1"), 64, |lane, control, half| lane + 2 * (control >> (2 * half + lane) & 1)),
    (Name("PBLENDW", "sse4.1"), 16, |lane, control, _| lane + 8 * (control >> lane & 1)),
    // The second source is the lower one, and zeros come in from above.
    (Name("PALIGNR", "ssse3"), 8, |lane, control, _| if lane + control < 32 { (lane + control) ^ 16 } else { 32 }),
];

fn control(m: &mut Machine) -> u32 {
    m.immediate("imm") as u8 as u32
}

/// 128 bits of lanes of the `sources`. A lane past their end is zero.
fn picked(sources: &[Term], bits: u32, choose: impl Fn(u32) -> u32) -> Term {
    let count = 128 / bits;
    let lane = |index: u32| {
        sources.get((index / count) as usize).map_or(Term::zero(bits), |it| it.extract(index % count * bits, bits))
    };
    join((0..count).map(choose).map(lane))
}

/// The lane of the `sources` with this index, of which only the low bits count.
fn indexed(sources: &[Term], bits: u32, index: Term) -> Term {
    let mut candidates: Vec<Term> = sources.iter().flat_map(|&half| lanes(half, bits)).collect();
    for bit in 0..candidates.len().ilog2() {
        candidates = candidates.chunks(2).map(|pair| index.bit_at(bit).select(pair[1], pair[0])).collect();
    }
    candidates[0]
}

fn by_immediate() -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, bits, choose) in OF_ONE {
        for (encoding, a) in Encoding::all_since(name.1).iter().flat_map(|it| it.last().map(|a| (it, a))) {
            let opcode = encoding.opcode(name.0, &format!("{}i", a.letter()));
            let row = in_halves(&opcode, result(encoding.bits()), [a, CONTROL], move |m, [a, _], half| {
                let control = control(m);
                picked(&[a], bits, |lane| choose(lane, control, half as u32))
            });
            rows.push(row.needs(encoding.feature(name)));
        }
    }
    for (name, bits, choose) in OF_TWO {
        for (encoding, b) in Encoding::all_since(name.1).iter().flat_map(|it| it.last().map(|b| (it, b))) {
            let (opcode, a) = (encoding.opcode(name.0, &format!("r{}i", b.letter())), source("src1", encoding.bits()));
            let row = in_halves(
                &opcode,
                result(encoding.bits()),
                [encoding.first(a), b, CONTROL],
                move |m, [a, b, _], half| {
                    let control = control(m);
                    picked(&[a, b], bits, |lane| choose(lane, control, half as u32))
                },
            );
            rows.push(row.needs(encoding.feature(name)));
        }
    }
    for (encoding, (stem, is_left)) in
        ENCODINGS.into_iter().flat_map(|it| [(it, ("PSLLDQ", true)), (it, ("PSRLDQ", false))])
    {
        let sources = [encoding.first(source("src1", encoding.bits())), CONTROL];
        let row = in_halves(&encoding.opcode(stem, "ri"), result(encoding.bits()), sources, move |m, [a, _], _| {
            let bytes = control(m);
            picked(&[a], 8, |lane| if is_left { lane.wrapping_sub(bytes) } else { lane + bytes })
        });
        rows.push(row.needs(encoding.feature(Name(stem, "sse2"))));
    }
    rows
}

fn fixed() -> Vec<Row> {
    let mut rows = Vec::new();
    let sizes = [
        ("PUNPCK", "BW", 8),
        ("PUNPCK", "WD", 16),
        ("PUNPCK", "DQ", 32),
        ("PUNPCK", "QDQ", 64),
        ("UNPCK", "PS", 32),
        ("UNPCK", "PD", 64),
    ];
    for ((stem, size, bits), (side, start)) in sizes.into_iter().flat_map(|it| [(it, ('L', 0)), (it, ('H', 64))]) {
        let interleave = move |lane: u32| (start + lane % 2 * 128) / bits + lane / 2;
        let name = Name(&format!("{stem}{side}{size}"), if size == "PS" { "sse" } else { "sse2" });
        rows.extend(binary(name, false, move |_, a, b| picked(&[a, b], bits, interleave)));
    }
    let packs = [
        ("PACKSSWB", "sse2", 8, true),
        ("PACKSSDW", "sse2", 16, true),
        ("PACKUSWB", "sse2", 8, false),
        ("PACKUSDW", "sse4.1", 16, false),
    ];
    for (stem, feature, bits, is_signed) in packs {
        let (low, high): (i64, i64) =
            if is_signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
        let narrow = move |lane: Term| lane.smax(low).smin(high).truncate(bits);
        rows.extend(binary(Name(stem, feature), false, move |_, a, b| {
            join(lanes(a, 2 * bits).chain(lanes(b, 2 * bits)).map(narrow))
        }));
    }
    for (stem, odd) in [("MOVSLDUP", 0), ("MOVSHDUP", 1)] {
        rows.extend(unary(Name(stem, "sse3"), ["rr", "rm"], move |_, a| picked(&[a], 32, |lane| lane & !1 | odd)));
    }
    for encoding in ENCODINGS {
        rows.extend([source("src2", encoding.bits()), memory(if encoding == Wide { 256 } else { 64 })].map(|a| {
            let opcode = encoding.opcode("MOVDDUP", &format!("r{}", a.letter()));
            let row = in_halves(&opcode, result(encoding.bits()), [a], |_, [a], _| a.truncate(64).repeat(2));
            row.needs(encoding.feature(Name("MOVDDUP", "sse3")))
        }));
    }
    rows
}

fn by_vector() -> Vec<Row> {
    let byte = |a: Term, index: Term| index.sign().select(Term::zero(8), indexed(&[a], 8, index));
    let mut rows = binary(Name("PSHUFB", "ssse3"), false, move |_, a, b| join(lanes(b, 8).map(|index| byte(a, index))));
    for (stem, bits, shift) in [("PERMILPS", 32, 0), ("PERMILPD", 64, 1)] {
        rows.extend(binary(Name(stem, "avx"), false, move |_, a, b| {
            join(lanes(b, bits).map(|it| indexed(&[a], bits, it >> shift)))
        }));
    }
    for (stem, bits) in [("PBLENDVB", 8), ("BLENDVPS", 32), ("BLENDVPD", 64)] {
        let blend = move |a: Term, b: Term, mask: Term| {
            join(
                lanes(a, bits)
                    .zip(lanes(b, bits))
                    .zip(lanes(mask, bits))
                    .map(|((a, b), mask)| mask.sign().select(b, a)),
            )
        };
        for (encoding, b) in ENCODINGS.into_iter().flat_map(|it| it.last().map(|b| (it, b))) {
            let (dst, a) = (result(encoding.bits()), encoding.first(source("src1", encoding.bits())));
            let name = |ending: &str| encoding.opcode(stem, &format!("r{}{ending}", b.letter()));
            let row = match encoding {
                Legacy => in_halves(&name("0"), dst, [a, b], move |m, [a, b], _| {
                    let mask = m.target().register("xmm0").map_or(a, |register| m.read(&register));
                    blend(a, b, mask)
                })
                .reads("xmm0"),
                _ => in_halves(&name("r"), dst, [a, b, source("mask", encoding.bits())], move |_, [a, b, mask], _| {
                    blend(a, b, mask)
                }),
            };
            rows.push(row.needs(encoding.feature(Name(stem, "sse4.1"))));
        }
    }
    rows
}

/// What moves values between the halves of a YMM register.
fn between_halves() -> Vec<Row> {
    let (dst, a, mut rows) = (result(256), source("src1", 256), Vec::new());
    for b in register_or_memory("src2", 256) {
        let letter = b.letter();
        rows.extend(["VPERMQ", "VPERMPD"].map(|stem| {
            let row = across(&format!("{stem}Y{letter}i"), dst, [b, CONTROL], |m, [b, _]| {
                let control = control(m);
                (0..2).map(|half| picked(&b, 64, |lane| BY_PAIRS(2 * half + lane, control, 0))).collect()
            });
            row.needs("avx2")
        }));
        rows.extend(["VPERMD", "VPERMPS"].map(|stem| {
            let row = across(&format!("{stem}Yr{letter}"), dst, [a, b], |_, [indices, b]| {
                indices.iter().map(|&half| join(lanes(half, 32).map(|index| indexed(&b, 32, index)))).collect()
            });
            row.needs("avx2")
        }));
    }
    // LLVM 20 has added the `i` to these names.
    for ((kind, feature), ending) in [('F', "avx"), ('I', "avx2")].into_iter().flat_map(|it| [(it, "i"), (it, "")]) {
        let mut own = Vec::new();
        own.extend(register_or_memory("src2", 256).map(|b| {
            across(&format!("VPERM2{kind}128r{}{ending}", b.letter()), dst, [a, b, CONTROL], |m, [a, b, _]| {
                let (halves, control) = ([a[0], a[1], b[0], b[1]], control(m) as usize);
                [control, control >> 4]
                    .into_iter()
                    .map(|it| if it & 8 == 0 { halves[it & 3] } else { Term::zero(128) })
                    .collect()
            })
        }));
        own.extend(register_or_memory("src2", 128).map(|b| {
            across(&format!("VINSERT{kind}128r{}{ending}", b.letter()), dst, [a, b, CONTROL], |m, [mut a, b, _]| {
                a[control(m) as usize & 1] = b[0];
                a
            })
        }));
        own.extend([result(128), memory(128)].map(|dst| {
            let opcode = format!("VEXTRACT{kind}128{}r{ending}", dst.letter());
            across(&opcode, dst, [a, CONTROL], |m, [a, _]| smallvec![a[control(m) as usize & 1]])
        }));
        let broadcast = format!("VBROADCAST{kind}128{}", if ending.is_empty() { "" } else { "rm" });
        own.push(in_halves(&broadcast, dst, [memory(128)], |_, [a], _| a));
        rows.extend(own.into_iter().map(|row| row.needs(feature)));
    }
    rows
}

fn broadcasts_and_extensions() -> Vec<Row> {
    let mut rows = Vec::new();
    let broadcasts = [
        ("PBROADCASTB", 8),
        ("PBROADCASTW", 16),
        ("PBROADCASTD", 32),
        ("PBROADCASTQ", 64),
        ("BROADCASTSS", 32),
        ("BROADCASTSD", 64),
    ];
    for ((stem, bits), encoding) in broadcasts.into_iter().flat_map(|it| [(it, Vex), (it, Wide)]) {
        for a in [source("src2", 128), memory(bits)].into_iter().filter(|_| (stem, encoding) != ("BROADCASTSD", Vex)) {
            let opcode = encoding.opcode(stem, &format!("r{}", a.letter()));
            let row =
                in_halves(&opcode, result(encoding.bits()), [a], move |_, [a], _| a.truncate(bits).repeat(128 / bits));
            rows.push(row.needs(if a.letter() == 'm' && !stem.starts_with('P') { "avx" } else { "avx2" }));
        }
    }
    for (sizes, from, to) in
        [("BW", 8, 16), ("BD", 8, 32), ("BQ", 8, 64), ("WD", 16, 32), ("WQ", 16, 64), ("DQ", 32, 64)]
    {
        for (encoding, sign) in ENCODINGS.into_iter().flat_map(|it| [(it, 'S'), (it, 'Z')]) {
            let (stem, part) = (format!("PMOV{sign}X{sizes}"), 128 / to * from);
            rows.extend([source("src2", 128), memory(encoding.bits() / to * from)].map(|a| {
                let opcode = encoding.opcode(&stem, &format!("r{}", a.letter()));
                let row = in_halves(&opcode, result(encoding.bits()), [a], move |_, [a], half| {
                    join(
                        lanes(a.extract(half as u32 * part, part), from)
                            .map(|it| if sign == 'S' { it.sext(to) } else { it.zext(to) }),
                    )
                });
                row.needs(encoding.feature(Name(&stem, "sse4.1")))
            }));
        }
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    [by_immediate(), fixed(), by_vector(), between_halves(), broadcasts_and_extensions()]
        .into_iter()
        .flatten()
        .collect()
}
