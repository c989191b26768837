//! The scalar ALU.

use passproof_smt::Term;

use super::literals::get_source;
use super::registers::{SCC, scalar};
use super::wave::exec_register;
use crate::{Field, Machine, Range, Row, Target, Trait};

type Unary = fn(Term) -> Term;
type Binary = fn(Term, Term) -> Term;

/// What an instruction leaves in SCC.
#[derive(Clone, Copy)]
enum Scc {
    Kept,
    NonZero,
    /// A function of the two sources and the old SCC.
    Is(fn(Term, Term, Term) -> Term),
}

/// Each exists as `_B32` and `_B64`, and as `_SAVEEXEC`.
const LOGIC: &[(&str, Binary)] = &[
    ("AND", |a, b| a & b),
    ("OR", |a, b| a | b),
    ("XOR", |a, b| a ^ b),
    ("ANDN2", |a, b| a & !b),
    ("ORN2", |a, b| a | !b),
    ("NAND", |a, b| !(a & b)),
    ("NOR", |a, b| !(a | b)),
    ("XNOR", |a, b| !(a ^ b)),
];

const COMPARISONS: &[(&str, Binary, Binary)] = &[
    ("EQ", |a, b| a.equals(b), |a, b| a.equals(b)),
    ("LG", |a, b| a.differs(b), |a, b| a.differs(b)),
    ("GT", |a, b| a.sgt(b), |a, b| a.ugt(b)),
    ("GE", |a, b| a.sge(b), |a, b| a.uge(b)),
    ("LT", |a, b| a.slt(b), |a, b| a.ult(b)),
    ("LE", |a, b| a.sle(b), |a, b| a.ule(b)),
];

/// A 16-bit constant, which MIR writes signed or unsigned.
const SHORT: Field = Field::immediate("simm16", Range::between(-0x8000, 0xffff));

pub(super) fn rows() -> Vec<Row> {
    let mut rows = arithmetic();
    rows.extend(short_constants());
    rows.extend(comparisons());
    rows.extend([32, 64].into_iter().flat_map(bit_operations));
    rows.extend([32, 64].into_iter().flat_map(mask_operations));
    rows
}

fn arithmetic() -> Vec<Row> {
    let word = |opcode: &str, scc, compute: fn(&Machine, Term, Term, Term) -> Term| sop2(opcode, [32; 3], scc, compute);
    let mut rows = vec![
        word("S_ADD_U32", Scc::Is(|a, b, _| a.carry(b)), |_, a, b, _| a + b),
        word("S_SUB_U32", Scc::Is(|a, b, _| a.ult(b)), |_, a, b, _| a - b),
        word("S_ADD_I32", Scc::Is(|a, b, _| a.add_overflows(b)), |m, a, b, _| m.add(a, b)),
        word("S_SUB_I32", Scc::Is(|a, b, _| a.sub_overflows(b)), |m, a, b, _| m.subtract(a, b)),
        word("S_ADDC_U32", Scc::Is(|a, b, c| a.add_with_carry(b, c).1), |_, a, b, c| a + b + c.zext(32)).reads("scc"),
        word("S_SUBB_U32", Scc::Is(borrows), |_, a, b, c| a - b - c.zext(32)).reads("scc"),
        word("S_MIN_I32", Scc::Is(|a, b, _| a.slt(b)), |_, a, b, _| a.smin(b)),
        word("S_MIN_U32", Scc::Is(|a, b, _| a.ult(b)), |_, a, b, _| a.umin(b)),
        word("S_MAX_I32", Scc::Is(|a, b, _| a.sgt(b)), |_, a, b, _| a.smax(b)).only(|it| !max_takes_ties(it)),
        word("S_MAX_U32", Scc::Is(|a, b, _| a.ugt(b)), |_, a, b, _| a.umax(b)).only(|it| !max_takes_ties(it)),
        word("S_MAX_I32", Scc::Is(|a, b, _| a.sge(b)), |_, a, b, _| a.smax(b)).only(max_takes_ties),
        word("S_MAX_U32", Scc::Is(|a, b, _| a.uge(b)), |_, a, b, _| a.umax(b)).only(max_takes_ties),
        word("S_MUL_I32", Scc::Kept, |m, a, b, _| m.multiply(a, b)),
        word("S_MUL_HI_U32", Scc::Kept, |_, a, b, _| (a.zext(64) * b.zext(64)).extract(32, 32)).since(9),
        word("S_MUL_HI_I32", Scc::Kept, |_, a, b, _| (a.sext(64) * b.sext(64)).extract(32, 32)).since(9),
        word("S_PACK_LL_B32_B16", Scc::Kept, |_, a, b, _| b.truncate(16).concat(a.truncate(16))).since(9),
        word("S_PACK_LH_B32_B16", Scc::Kept, |_, a, b, _| b.extract(16, 16).concat(a.truncate(16))).since(9),
        word("S_PACK_HH_B32_B16", Scc::Kept, |_, a, b, _| b.extract(16, 16).concat(a.extract(16, 16))).since(9),
        sop2("S_ADD_U64", [64; 3], Scc::Kept, |m, a, b, _| m.add(a, b)).since(12),
        sop2("S_SUB_U64", [64; 3], Scc::Kept, |m, a, b, _| m.subtract(a, b)).since(12),
        sop2("S_MUL_U64", [64; 3], Scc::Kept, |m, a, b, _| m.multiply(a, b)).since(12),
        sop1("S_ABS_I32", [32; 2], Scc::NonZero, |a| a.abs()),
        sop1("S_SEXT_I32_I8", [32; 2], Scc::Kept, |a| a.truncate(8).sext(32)),
        sop1("S_SEXT_I32_I16", [32; 2], Scc::Kept, |a| a.truncate(16).sext(32)),
        sop1("S_MOV_B64_IMM_PSEUDO", [64; 2], Scc::Kept, |a| a),
    ];
    rows.extend((1..=4).map(|shift| {
        Row::new(format!("S_LSHL{shift}_ADD_U32").as_str(), sop2_fields([32; 3]), move |m| {
            let (a, b) = (m.get("src0"), m.get("src1"));
            m.set("sdst", (a << shift) + b);
            m.write(&SCC, ((a.zext(64) << shift) + b.zext(64)).extract(32, 32).is_nonzero());
        })
        .writes("scc")
        .since(9)
    }));
    rows
}

/// Whether `S_MAX` sets SCC for equal sources, as in the manuals from RDNA3 and CDNA3 on.
fn max_takes_ties(target: &Target) -> bool {
    target.generation() >= 11 || target.has("gfx940-insts")
}

fn bit_operations(bits: u32) -> Vec<Row> {
    let name = |stem: &str| format!("S_{stem}{bits}");
    let by_word = [bits, bits, 32];
    let set_bit = |stem: &str, value: bool| {
        let old = Field::register("sdst_in", scalar(bits)).tied("sdst");
        let fields = [Field::def("sdst", scalar(bits)), Field::source("src0", scalar(32)), old];
        Row::new(name(stem).as_str(), fields, move |m| {
            let (old, index) = (m.get("sdst_in"), m.get("src0"));
            m.set("sdst", old.with_bit(amount(index, bits), Term::bit(value)));
        })
    };
    vec![
        sop1(&name("NOT_B"), [bits; 2], Scc::NonZero, |a| !a),
        sop1(&name("BREV_B"), [bits; 2], Scc::Kept, |a| a.reverse_bits()),
        sop1(&name("WQM_B"), [bits; 2], Scc::NonZero, whole_quads),
        sop1(&name("BCNT1_I32_B"), [32, bits], Scc::NonZero, |a| a.count_ones().resize(32)),
        sop1(&name("BCNT0_I32_B"), [32, bits], Scc::NonZero, |a| (!a).count_ones().resize(32)),
        sop1(&name("FF1_I32_B"), [32, bits], Scc::Kept, |a| unless_zero(a, a.trailing_zeros())),
        sop1(&name("FLBIT_I32_B"), [32, bits], Scc::Kept, |a| unless_zero(a, a.leading_zeros())),
        sop2(&name("LSHL_B"), by_word, Scc::NonZero, |m, a, b, _| m.shift_left(a, amount(b, a.width()))),
        sop2(&name("LSHR_B"), by_word, Scc::NonZero, |m, a, b, _| m.shift_right(a, amount(b, a.width()))),
        sop2(&name("ASHR_I"), by_word, Scc::NonZero, |m, a, b, _| m.shift_right_signed(a, amount(b, a.width()))),
        sop2(&name("BFE_U"), by_word, Scc::NonZero, |_, a, b, _| field(a, b, b.extract(16, 7), false)),
        sop2(&name("BFE_I"), by_word, Scc::NonZero, |_, a, b, _| field(a, b, b.extract(16, 7), true)),
        sop2(&name("BFM_B"), [bits, 32, 32], Scc::Kept, move |_, a, b, _| low_ones(amount(a, bits)) << amount(b, bits)),
        sop2(&name("CSELECT_B"), [bits; 3], Scc::Kept, |_, a, b, scc| scc.select(a, b)).reads("scc"),
        sopc(&name("BITCMP0_B"), [bits, 32], |a, b| !a.bit_of(amount(b, a.width()))),
        sopc(&name("BITCMP1_B"), [bits, 32], |a, b| a.bit_of(amount(b, a.width()))),
        set_bit("BITSET0_B", false),
        set_bit("BITSET1_B", true),
    ]
}

/// The `_term` forms do the same, and may stand among a block's terminators.
fn mask_operations(bits: u32) -> Vec<Row> {
    let mut rows = Vec::new();
    for suffix in ["", "_term"] {
        rows.push(sop1(&format!("S_MOV_B{bits}{suffix}"), [bits; 2], Scc::Kept, |a| a));
        for &(name, compute) in LOGIC {
            if suffix.is_empty() || ["AND", "OR", "XOR", "ANDN2"].contains(&name) {
                let opcode = format!("S_{name}_B{bits}{suffix}");
                let meaning = move |m: &Machine, a, b, _| if name == "OR" { m.or(a, b) } else { compute(a, b) };
                rows.push(sop2(&opcode, [bits; 3], Scc::NonZero, meaning));
            }
            if suffix.is_empty() || name == "AND" {
                rows.push(save_exec(&format!("S_{name}_SAVEEXEC_B{bits}{suffix}"), bits, compute));
            }
        }
    }
    rows
}

fn save_exec(opcode: &str, bits: u32, compute: Binary) -> Row {
    let row = Row::new(opcode, sop1_fields([bits; 2]), move |m| {
        let old = m.read(exec_register(bits));
        let new = compute(get_source(m, "src0"), old);
        m.set("sdst", old);
        m.write(exec_register(bits), new);
        m.write(&SCC, new.is_nonzero());
    });
    row.writes("exec").writes("scc").reads("exec").with(Trait::SideEffects).since(if bits == 32 { 10 } else { 6 })
}

fn comparisons() -> Vec<Row> {
    let mut rows = Vec::new();
    for &(name, signed, unsigned) in COMPARISONS {
        for (kind, compare, extend) in [("I", signed, Term::sext as fn(Term, u32) -> Term), ("U", unsigned, Term::zext)]
        {
            rows.push(sopc(&format!("S_CMP_{name}_{kind}32"), [32; 2], compare));
            let fields = [Field::register("src0", scalar(32)), SHORT];
            let short = Row::new(format!("S_CMPK_{name}_{kind}32").as_str(), fields, move |m| {
                let holds = compare(m.get("src0"), extend(m.get_as("simm16", 16), 32));
                m.write(&SCC, holds);
            });
            rows.push(short.writes("scc").until(11));
        }
        if ["EQ", "LG"].contains(&name) {
            rows.push(sopc(&format!("S_CMP_{name}_U64"), [64; 2], unsigned).since(8));
        }
    }
    rows
}

fn short_constants() -> Vec<Row> {
    let constant = |m: &mut Machine| m.get_as("simm16", 16).sext(32);
    let (result, old) = (Field::def("sdst", scalar(32)), Field::register("src0", scalar(32)).tied("sdst"));
    vec![
        Row::new("S_MOVK_I32", [result, SHORT], move |m| {
            let value = constant(m);
            m.set("sdst", value);
        }),
        Row::new("S_ADDK_I32", [result, old, SHORT], move |m| {
            let (a, b) = (m.get("src0"), constant(m));
            m.set("sdst", m.add(a, b));
            m.write(&SCC, a.add_overflows(b));
        })
        .writes("scc"),
        Row::new("S_MULK_I32", [result, old, SHORT], move |m| {
            let (a, b) = (m.get("src0"), constant(m));
            m.set("sdst", m.multiply(a, b));
        }),
    ]
}

fn sop1_fields([result, source]: [u32; 2]) -> [Field; 2] {
    [Field::def("sdst", scalar(result)), Field::source("src0", scalar(source))]
}

fn sop2_fields([result, first, second]: [u32; 3]) -> [Field; 3] {
    [Field::def("sdst", scalar(result)), Field::source("src0", scalar(first)), Field::source("src1", scalar(second))]
}

/// `bits` are those of the result and the source.
fn sop1(opcode: &str, bits: [u32; 2], scc: Scc, compute: Unary) -> Row {
    scc.declare(Row::new(opcode, sop1_fields(bits), move |m| {
        let result = compute(get_source(m, "src0"));
        m.set("sdst", result);
        if let Scc::NonZero = scc {
            m.write(&SCC, result.is_nonzero());
        }
    }))
}

/// `compute` takes the two sources, and SCC if the row reads it.
fn sop2(
    opcode: &str,
    bits: [u32; 3],
    scc: Scc,
    compute: impl Fn(&Machine, Term, Term, Term) -> Term + Send + Sync + 'static,
) -> Row {
    scc.declare(Row::new(opcode, sop2_fields(bits), move |m| {
        let reads_scc = m.op().row.is_some_and(|row| row.implicit.iter().any(|operand| !operand.is_def()));
        let (a, b, old) =
            (get_source(m, "src0"), get_source(m, "src1"), if reads_scc { m.read(&SCC) } else { Term::bit(false) });
        let result = compute(m, a, b, old);
        m.set("sdst", result);
        match scc {
            Scc::Kept => {}
            Scc::NonZero => m.write(&SCC, result.is_nonzero()),
            Scc::Is(flag) => m.write(&SCC, flag(a, b, old)),
        }
    }))
}

fn sopc(opcode: &str, [first, second]: [u32; 2], compare: Binary) -> Row {
    let fields = [Field::source("src0", scalar(first)), Field::source("src1", scalar(second))];
    let row = Row::new(opcode, fields, move |m| {
        let holds = compare(get_source(m, "src0"), get_source(m, "src1"));
        m.write(&SCC, holds);
    });
    row.writes("scc")
}

impl Scc {
    fn declare(self, row: Row) -> Row {
        if let Self::Kept = self { row } else { row.writes("scc") }
    }
}

/// The part of a shift amount or bit index that counts for a value of `bits` bits.
pub(super) fn amount(count: Term, bits: u32) -> Term {
    count.truncate(bits.ilog2()).zext(bits)
}

pub(super) fn low_ones(count: Term) -> Term {
    !(Term::ones(count.width()) << count)
}

/// `width` bits of `value` from bit `start`.
pub(super) fn field(value: Term, start: Term, width: Term, is_signed: bool) -> Term {
    let bits = value.width();
    let (start, width) = (amount(start, bits), width.zext(bits));
    if !is_signed {
        return value >> start & low_ones(width);
    }
    let spare = Term::constant(bits.into(), bits) - width.umin(Term::constant(bits.into(), bits));
    (value.ashr(start) << spare).ashr(spare)
}

/// A bit's position, or -1 if `value` has no bit set.
pub(super) fn unless_zero(value: Term, position: Term) -> Term {
    value.is_zero().select(Term::ones(32), position.resize(32))
}

pub(super) fn borrows(a: Term, b: Term, borrow: Term) -> Term {
    !a.add_with_carry(!b, !borrow).1
}

fn whole_quads(mask: Term) -> Term {
    let quads = (0..mask.width() / 4).map(|quad| mask.extract(4 * quad, 4).is_nonzero().sext(4));
    Term::from_parts(&quads.collect::<Vec<_>>())
}
