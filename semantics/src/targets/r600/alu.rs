//! The ALU's opcodes: which units run each, and what it computes.

use passproof_smt::{FunctionKind, Symbol, Term};

use super::lane::{Lane, SOURCES, has_relative_bits, is_set};
use super::registers::{FILE, PRED_SEL, RESULT, SCALAR};
use super::{R700, group, has_evergreen, is_cayman, is_evergreen_vliw5, predates_evergreen};
use crate::{Field, Machine, Range, Row, Target, Trait};

/// Which units can run an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    Any,
    Vector,
    /// The trans unit; on Cayman, any vector unit.
    Trans,
    /// Cayman's four units at once, on the same sources. LLVM writes it once until it expands it.
    Replicated,
    /// The four vector units at once, each on its own sources.
    AllFour,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Integer arithmetic and moves, which are modelled to the bit.
    Exact,
    Uninterpreted,
    /// Its result is in PV.x alone.
    Reduction,
    SetsPredicate,
    SetsAddress,
    Kill,
    Lds,
    Barrier,
}

/// From the sources, with their modifiers applied, to the result.
type Operation = Box<dyn Fn(&mut Machine, &[Term]) -> Option<Term> + Send + Sync>;

/// The fact that every ALU instruction's row has.
pub struct Alu {
    pub kind: Kind,
    pub units: Units,
    pub sources: usize,
    pub(super) operation: Operation,
}

const ONE: i64 = 1f32.to_bits() as i64;
const BIT: Range = Range::unsigned(1);

impl Alu {
    pub(super) fn new(
        kind: Kind,
        sources: usize,
        operation: impl Fn(&mut Machine, &[Term]) -> Option<Term> + Send + Sync + 'static,
    ) -> Self {
        Self { kind, units: Units::Any, sources, operation: Box::new(operation) }
    }

    pub(super) fn on(self, units: Units) -> Self {
        Self { units, ..self }
    }

    pub(super) fn row_with(self, opcode: &str, fields: Vec<Field>) -> Row {
        Row::new(opcode, fields, |m| group::execute(m, m.site()..m.site() + 1))
            .fact(self)
            .rule("relative-bit", |op, _| has_relative_bits(op))
    }

    fn row(self, opcode: &str) -> Row {
        let fields = layout(self.sources);
        self.row_with(opcode, fields)
    }
}

fn layout(sources: usize) -> Vec<Field> {
    let bit = |name| Field::immediate(name, BIT);
    let mut fields = vec![Field::def("dst", RESULT)];
    if sources == 2 {
        fields.extend([bit("update_exec_mask"), bit("update_pred")]);
    }
    if sources < 3 {
        fields.extend([bit("write"), Field::unsigned("omod", 2)]);
    }
    fields.extend([bit("dst_rel"), bit("clamp")]);
    for source in &SOURCES[..sources] {
        fields.extend([Field::register(source.register, SCALAR), bit(source.negate), bit(source.relative)]);
        fields.extend((sources < 3).then(|| bit(source.absolute)));
        fields.push(Field::immediate(source.select, Range::ANY));
    }
    fields.extend(ending(true));
    fields
}

pub(super) fn ending(has_literal: bool) -> impl Iterator<Item = Field> {
    let literal = Field::immediate("literal", Range::between(i32::MIN.into(), u32::MAX.into()));
    let swizzle = Field::immediate("bank_swizzle", Range::between(0, 5));
    let first = [Field::immediate("last", BIT), Field::register("pred_sel", PRED_SEL)];
    first.into_iter().chain(has_literal.then_some(literal)).chain([swizzle])
}

fn unary(value: fn(Term) -> Term) -> Alu {
    Alu::new(Kind::Exact, 1, move |_, s| Some(value(s[0])))
}

fn binary(value: fn(Term, Term) -> Term) -> Alu {
    Alu::new(Kind::Exact, 2, move |_, s| Some(value(s[0], s[1])))
}

fn ternary(value: fn(Term, Term, Term) -> Term) -> Alu {
    Alu::new(Kind::Exact, 3, move |_, s| Some(value(s[0], s[1], s[2])))
}

pub(super) fn unknown(name: &str, arguments: &[Term], bits: u32) -> Term {
    Term::apply(FunctionKind::Unknown, Symbol::new(name, 0), arguments, bits)
}

fn uninterpreted(name: &'static str, sources: usize) -> Alu {
    Alu::new(Kind::Uninterpreted, sources, move |_, s| Some(unknown(name, s, 32)))
}

fn word(value: i64) -> Term {
    Term::signed(value, 32)
}

fn unsigned24(value: Term, bits: u32) -> Term {
    value.truncate(24).zext(bits)
}

fn signed24(value: Term, bits: u32) -> Term {
    value.truncate(24).sext(bits)
}

fn low_mask(width: Term) -> Term {
    (word(1) << (width & 31)) - 1
}

fn signed_field(value: Term, offset: Term, width: Term) -> Term {
    let spare = word(32) - (width & 31);
    (width & 31).is_zero().select(word(0), (value.ashr(offset & 31) << spare).ashr(spare))
}

fn every_generation() -> Vec<Row> {
    let mut rows = vec![
        unary(|a| a).row("MOV"),
        unary(|a| !a).row("NOT_INT"),
        binary(|a, b| a & b).row("AND_INT"),
        binary(|a, b| a | b).row("OR_INT"),
        binary(|a, b| a ^ b).row("XOR_INT"),
        binary(|a, b| a + b).row("ADD_INT"),
        binary(|a, b| a - b).row("SUB_INT"),
        binary(|a, b| a.smax(b)).row("MAX_INT"),
        binary(|a, b| a.smin(b)).row("MIN_INT"),
        binary(|a, b| a.umax(b)).row("MAX_UINT"),
        binary(|a, b| a.umin(b)).row("MIN_UINT"),
        binary(|a, b| a.equals(b).sext(32)).row("SETE_INT"),
        binary(|a, b| a.differs(b).sext(32)).row("SETNE_INT"),
        binary(|a, b| a.sgt(b).sext(32)).row("SETGT_INT"),
        binary(|a, b| a.sge(b).sext(32)).row("SETGE_INT"),
        binary(|a, b| a.ugt(b).sext(32)).row("SETGT_UINT"),
        binary(|a, b| a.uge(b).sext(32)).row("SETGE_UINT"),
        ternary(|a, b, c| a.is_zero().select(b, c)).row("CNDE_INT"),
        ternary(|a, b, c| a.sgt(0).select(b, c)).row("CNDGT_INT"),
        ternary(|a, b, c| a.sge(0).select(b, c)).row("CNDGE_INT"),
        set_predicate(|a, b| a.equals(b)).row("PRED_SETE_INT"),
        set_predicate(|a, b| a.differs(b)).row("PRED_SETNE_INT"),
        set_predicate(|a, b| a.sgt(b)).row("PRED_SETGT_INT"),
        set_predicate(|a, b| a.sge(b)).row("PRED_SETGE_INT"),
        set_predicate(float_equals).row("PRED_SETE"),
        set_predicate(|a, b| !float_equals(a, b)).row("PRED_SETNE"),
        set_predicate(float_above).row("PRED_SETGT"),
        set_predicate(float_at_least).row("PRED_SETGE"),
        Alu::new(Kind::Kill, 2, kill_if_above).row("KILLGT").with(Trait::SideEffects),
    ];
    rows.extend(["FRACT", "TRUNC", "CEIL", "RNDNE", "FLOOR"].map(|name| uninterpreted(name, 1).row(name)));
    let arithmetic = ["ADD", "MUL", "MUL_IEEE", "MAX", "MIN", "MAX_DX10", "MIN_DX10"];
    let comparisons = ["SETE", "SGT", "SGE", "SNE", "SETE_DX10", "SETGT_DX10", "SETGE_DX10", "SETNE_DX10"];
    rows.extend(arithmetic.into_iter().chain(comparisons).map(|name| uninterpreted(name, 2).row(name)));
    rows
}

fn float_equals(a: Term, b: Term) -> Term {
    unknown("float ==", &[a, b], 1)
}

fn float_above(a: Term, b: Term) -> Term {
    unknown("float >", &[a, b], 1)
}

fn float_at_least(a: Term, b: Term) -> Term {
    unknown("float >=", &[a, b], 1)
}

fn float_select(test: fn(Term, Term) -> Term) -> Alu {
    Alu::new(Kind::Uninterpreted, 3, move |_, s| Some(test(s[0], word(0)).select(s[1], s[2])))
}

/// LLVM keeps the predicate and the new execute mask in the one register `$predicate_bit`.
fn set_predicate(test: fn(Term, Term) -> Term) -> Alu {
    Alu::new(Kind::SetsPredicate, 2, move |m, s| {
        let holds = test(s[0], s[1]);
        let updates_mask = is_set(m.op(), "update_exec_mask");
        if updates_mask {
            m.effect("update the execute mask", &[holds]);
        }
        if updates_mask || is_set(m.op(), "update_pred") {
            m.write(&FILE.predicate, holds);
        }
        Some(holds.select(word(0), word(ONE)))
    })
}

fn kill_if_above(m: &mut Machine, sources: &[Term]) -> Option<Term> {
    m.effect("kill if above", sources);
    Some(float_above(sources[0], sources[1]).select(word(ONE), word(0)))
}

/// The opcodes that Evergreen renumbered, and that LLVM therefore has with `_r600` and with `_eg`.
fn renumbered() -> Vec<(&'static str, Alu)> {
    vec![
        ("LSHL", binary(|a, b| a << (b & 31))),
        ("LSHR", binary(|a, b| a >> (b & 31))),
        ("ASHR", binary(|a, b| a.ashr(b & 31))),
        ("CNDE", float_select(float_equals)),
        ("CNDGT", float_select(float_above).on(Units::Vector)),
        ("CNDGE", float_select(float_at_least).on(Units::Vector)),
        ("MULADD", uninterpreted("MULADD", 3)),
        ("MULADD_IEEE", uninterpreted("MULADD_IEEE", 3)),
        ("MUL_LIT", uninterpreted("MUL_LIT", 3)),
        ("LOG_CLAMPED", uninterpreted("LOG_CLAMPED", 1)),
        ("INT_TO_FLT", uninterpreted("INT_TO_FLT", 1).on(Units::Trans)),
        ("UINT_TO_FLT", uninterpreted("UINT_TO_FLT", 1).on(Units::Trans)),
        ("FLT_TO_UINT", uninterpreted("FLT_TO_UINT", 1).on(Units::Trans)),
        ("DOT4", Alu { kind: Kind::Reduction, ..uninterpreted("DOT4", 2) }.on(Units::AllFour)),
    ]
}

/// The trans unit's own opcodes, which Cayman replicates over its vector units.
fn transcendental() -> Vec<(&'static str, Alu)> {
    let mut operations = vec![
        ("MULLO_INT", binary(|a, b| a * b)),
        ("MULLO_UINT", binary(|a, b| a * b)),
        ("MULHI_INT", binary(|a, b| (a.sext(64) * b.sext(64)).extract(32, 32))),
        ("MULHI_UINT", binary(|a, b| (a.zext(64) * b.zext(64)).extract(32, 32))),
    ];
    let reciprocals = ["RECIP_IEEE", "RECIP_CLAMPED", "RECIPSQRT_IEEE", "RECIPSQRT_CLAMPED"];
    let functions = reciprocals.into_iter().chain(["EXP_IEEE", "LOG_IEEE", "SIN", "COS"]);
    operations.extend(functions.map(|name| (name, uninterpreted(name, 1))));
    operations
}

/// Each unit has a result of its own.
fn cube() -> Alu {
    Alu::new(Kind::Uninterpreted, 2, |m, s| {
        let unit = Lane::of(m.op())?.vector_unit();
        Some(Term::apply(FunctionKind::Unknown, Symbol::new("CUBE", unit as u64), s, 32))
    })
    .on(Units::AllFour)
}

fn before_evergreen() -> Vec<Row> {
    let trans = |name| uninterpreted(name, 1).on(Units::Trans);
    vec![
        trans("FLT_TO_INT").row("FLT_TO_INT_r600"),
        trans("RECIP_UINT").row("RECIP_UINT_r600"),
        trans("SIN").row("SIN_r700").only(|target| target.generation() == R700),
        trans("COS").row("COS_r700").only(|target| target.generation() == R700),
        cube().row("CUBE_r600_real"),
    ]
}

fn since_evergreen() -> Vec<Row> {
    let vector = |alu: Alu| alu.on(Units::Vector);
    let high24 = || binary(|a, b| (unsigned24(a, 64) * unsigned24(b, 64)).extract(32, 32));
    vec![
        binary(|a, b| (a + b).ult(a).zext(32)).row("ADDC_UINT"),
        binary(|a, b| a.ult(b).zext(32)).row("SUBB_UINT"),
        vector(unary(|a| a.count_ones())).row("BCNT_INT"),
        vector(unary(|a| a.is_zero().select(word(-1), a.leading_zeros()))).row("FFBH_UINT"),
        vector(unary(|a| a.is_zero().select(word(-1), a.trailing_zeros()))).row("FFBL_INT"),
        vector(binary(|width, offset| low_mask(width) << (offset & 31))).row("BFM_INT_eg"),
        vector(ternary(|a, offset, width| a >> (offset & 31) & low_mask(width))).row("BFE_UINT_eg"),
        vector(ternary(signed_field)).row("BFE_INT_eg"),
        vector(ternary(|mask, a, b| a & mask | b & !mask)).row("BFI_INT_eg"),
        vector(ternary(|high, low, by| (high.concat(low) >> (by & 31).zext(64)).truncate(32))).row("BIT_ALIGN_INT_eg"),
        vector(binary(|a, b| unsigned24(a, 32) * unsigned24(b, 32))).row("MUL_UINT24_eg"),
        vector(ternary(|a, b, c| unsigned24(a, 32) * unsigned24(b, 32) + c)).row("MULADD_UINT24_eg"),
        vector(high24()).row("MULHI_UINT24_eg").only(is_evergreen_vliw5),
        vector(binary(|a, b| signed24(a, 32) * signed24(b, 32))).row("MUL_INT24_cm").only(is_cayman),
        vector(ternary(|a, b, c| signed24(a, 32) * signed24(b, 32) + c)).row("MULADD_INT24_cm").only(is_cayman),
        high24().on(Units::Replicated).row("MULHI_UINT_cm24").only(is_cayman),
        binary(|a, b| (signed24(a, 64) * signed24(b, 64)).extract(32, 32))
            .on(Units::Replicated)
            .row("MULHI_INT_cm24")
            .only(is_cayman),
        vector(uninterpreted("FMA", 3)).row("FMA_eg").needs("fmaf"),
        vector(uninterpreted("FLT32_TO_FLT16", 1)).row("FLT32_TO_FLT16"),
        vector(uninterpreted("FLT16_TO_FLT32", 1)).row("FLT16_TO_FLT32"),
        uninterpreted("FLT_TO_INT", 1).row("FLT_TO_INT_eg"),
        uninterpreted("RECIP_UINT", 1).on(Units::Trans).row("RECIP_UINT_eg").only(is_evergreen_vliw5),
        cube().row("CUBE_eg_real"),
        Alu::new(Kind::Barrier, 0, barrier).row_with("GROUP_BARRIER", Vec::new()).with(Trait::SideEffects),
    ]
}

fn barrier(m: &mut Machine, _: &[Term]) -> Option<Term> {
    m.fence("group barrier", &[]);
    None
}

/// It sets the address register whatever its write mask says.
fn set_address(m: &mut Machine, sources: &[Term]) -> Option<Term> {
    m.write(&FILE.address, sources[0]);
    Some(sources[0])
}

fn suffixed(operations: Vec<(&str, Alu)>, suffix: &str, condition: fn(&Target) -> bool) -> Vec<Row> {
    operations.into_iter().map(|(name, alu)| alu.row(&format!("{name}{suffix}")).only(condition)).collect()
}

pub(super) fn rows() -> Vec<Row> {
    let transcendental_on = |units| transcendental().into_iter().map(|(name, alu)| (name, alu.on(units))).collect();
    let families = [
        every_generation(),
        // LLVM selects this opcode for every generation.
        vec![Alu::new(Kind::SetsAddress, 1, set_address).on(Units::Vector).row("MOVA_INT_eg")],
        suffixed(renumbered(), "_r600", predates_evergreen),
        suffixed(renumbered(), "_eg", has_evergreen),
        suffixed(transcendental_on(Units::Trans), "_r600", predates_evergreen),
        suffixed(transcendental_on(Units::Trans), "_eg", is_evergreen_vliw5),
        suffixed(transcendental_on(Units::Replicated), "_cm", is_cayman),
        before_evergreen().into_iter().map(|row| row.only(predates_evergreen)).collect(),
        since_evergreen().into_iter().map(|row| row.only(has_evergreen)).collect(),
    ];
    families.into_iter().flatten().collect()
}
