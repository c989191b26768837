//! The operands of each vector encoding, and what their modifiers do.

use passproof_mir::RegisterFlag;
use passproof_smt::Term;

use super::super::literals::get_source;
use super::super::registers::{MASK, MODE, either, vector};
use super::super::wave::{ballot, get_mask, in_active_lanes, own_bit, set_exec, vcc_register};
use super::{Compute, Encoding, Inputs, MaskUse, Operation, Type, float};
use crate::{Field, Machine, Range, Row};

const SOURCES: [&str; 3] = ["src0", "src1", "src2"];
const MODIFIERS: [&str; 3] = ["src0_modifiers", "src1_modifiers", "src2_modifiers"];
const SELECTORS: [&str; 3] = ["src0_sel", "src1_sel", "src2_sel"];

const NEGATE: i64 = 1;
const ABSOLUTE: i64 = 2;
/// On an integer source. LLVM has kept it in either bit.
const SIGN_EXTEND: i64 = 1 | 16;
const OPERAND_SELECT: i64 = 4 | 8;

const CLAMP: Field = Field::immediate("clamp", Range::between(-1, 1));
const OMOD: Field = Field::unsigned("omod", 2);
/// The encoder reads these bits from the modifiers, as it does a packed instruction's.
const OP_SEL: Field = Field::unsigned("op_sel", 4);
const SELECTOR: Range = Range::between(0, 6);

pub(super) fn rows(operation: Operation) -> impl Iterator<Item = Row> {
    operation.encodings.iter().map(move |&encoding| {
        let (suffix, first, last) = match encoding {
            Encoding::Short => ("_e32", 6, operation.last_short),
            Encoding::Long => ("_e64", 6, u32::MAX),
            Encoding::Selecting => ("_opsel_e64", 8, 10),
            Encoding::AlwaysSelecting => ("_e64", 9, u32::MAX),
            Encoding::True16 => ("_t16_e64", 11, u32::MAX),
            Encoding::Packed => ("", 9, u32::MAX),
            Encoding::Sdwa => ("_sdwa", 8, operation.last_short.min(10)),
            Encoding::Bare => ("", 6, u32::MAX),
        };
        let generations = operation.generations.0.max(first)..=operation.generations.1.min(last);
        let opcode = format!("{}{suffix}", operation.name);
        let row = Row::new(opcode.as_str(), fields(&operation, encoding), move |m| execute(m, &operation, encoding));
        with_implicit_operands(row.fact(super::Lanewise), &operation)
            .only(move |target| generations.contains(&target.generation()) && (operation.condition)(target))
    })
}

fn fields(operation: &Operation, encoding: Encoding) -> Vec<Field> {
    let is_long = !matches!(encoding, Encoding::Short | Encoding::Bare | Encoding::Sdwa);
    let narrowest = if encoding == Encoding::True16 { 16 } else { 32 };
    let has_modifiers = match encoding {
        Encoding::Short | Encoding::Bare => false,
        Encoding::Long => operation.has_float_source() || operation.is_selection(),
        _ => true,
    };
    let mut fields = Vec::new();
    fields.extend(operation.result.map(|(result, _)| Field::def("vdst", vector(result.bits().max(narrowest)))));
    let names_mask = is_long || (encoding == Encoding::Sdwa && operation.result.is_none());
    if names_mask && operation.mask.is_some_and(|(usage, _)| usage != MaskUse::Exec) {
        fields.push(Field::def("sdst", MASK));
    }
    for (index, source) in operation.sources().enumerate() {
        let (name, bits) = (SOURCES[index], source.bits().max(32));
        let is_old_result = operation.accumulates && index == 2;
        if has_modifiers && (is_long || !is_old_result) {
            fields.push(Field::immediate(MODIFIERS[index], Range::unsigned(5)));
        }
        fields.push(match encoding {
            _ if is_old_result => Field::register(name, vector(bits)).tied("vdst"),
            Encoding::Short if index > 0 => Field::register(name, vector(bits)),
            // A scalar register has no halves.
            Encoding::True16 => Field::source(name, either(0)),
            _ => Field::source(name, either(bits)),
        });
    }
    // The mask takes the third source's field, or else is `vcc`.
    if is_long && operation.reads_mask && operation.sources[2].is_none() {
        fields.push(Field::source("mask", MASK));
    }
    fields.extend(controls(operation, encoding));
    fields
}

/// The immediates that follow the sources.
fn controls(operation: &Operation, encoding: Encoding) -> Vec<Field> {
    let is_float_arithmetic = operation.is_float() && operation.result.is_some();
    let when = |condition: bool, field: Field| condition.then_some(field);
    let selector =
        |index: usize| when(operation.sources[index].is_some(), Field::immediate(SELECTORS[index], SELECTOR));
    let controls = match encoding {
        Encoding::Short | Encoding::Bare => Vec::new(),
        Encoding::Long => {
            vec![when(operation.is_float() || operation.saturated.is_some(), CLAMP), when(is_float_arithmetic, OMOD)]
        }
        Encoding::Selecting | Encoding::AlwaysSelecting => vec![Some(CLAMP), Some(OP_SEL)],
        Encoding::True16 => vec![when(operation.saturated.is_some(), CLAMP), Some(OP_SEL)],
        Encoding::Packed => {
            let copies = ["op_sel", "op_sel_hi", "neg_lo", "neg_hi"].map(|name| Field::unsigned(name, 3));
            [CLAMP].into_iter().chain(copies).map(Some).collect()
        }
        Encoding::Sdwa => vec![
            Some(CLAMP),
            when(operation.has_float_result(), OMOD),
            when(operation.result.is_some(), Field::immediate("dst_sel", SELECTOR)),
            when(operation.result.is_some(), Field::immediate("dst_unused", Range::between(0, 2))),
            selector(0),
            selector(1),
        ],
    };
    controls.into_iter().flatten().collect()
}

fn with_implicit_operands(mut row: Row, operation: &Operation) -> Row {
    let usage = operation.mask.map(|(usage, _)| usage);
    if usage.is_some_and(|usage| usage != MaskUse::Exec) && row.position("sdst").is_none() {
        row = row.writes("vcc");
    }
    if usage.is_some_and(|usage| usage != MaskUse::Result) {
        row = row.writes("exec");
    }
    if operation.reads_mask && row.position("mask").is_none() {
        row = row.reads("vcc");
    }
    if float::reads_mode(operation) {
        row = row.reads("mode");
    }
    row.reads("exec")
}

fn execute(m: &mut Machine, operation: &Operation, encoding: Encoding) {
    in_active_lanes(m);
    if encoding == Encoding::Packed {
        return execute_packed(m, operation);
    }
    let unused = Term::bit(false);
    let [a, b, c] = [0, 1, 2]
        .map(|index| operation.sources[index].map_or(unused, |kind| source(m, operation, index, kind, encoding)));
    let carry = if operation.reads_mask { mask_bit(m) } else { unused };
    let mode = if float::reads_mode(operation) { m.read(&MODE) } else { unused };
    let is_clamped = control(m, "clamp") != 0;
    // Integers saturate from gfx8, and the manuals do not say at which width if SDWA writes a part of the result.
    let is_partial = m.op().immediate("dst_sel").is_some_and(|selector| selection(selector).1 < 32);
    let saturates = operation.saturated.is_some() && m.target().generation() >= 8 && !is_partial;
    if is_clamped && !operation.is_float() && !saturates && operation.result.is_some() {
        return m.unsupported("clamp");
    }
    let inputs = Inputs { m, operation, a, b, c, carry, mode };
    let value = operation.result.map(|(kind, compute)| result(inputs, kind, compute, is_clamped));
    let bit = operation.mask.map(|(usage, compute)| (usage, compute(inputs)));
    if let Some(value) = value {
        write_result(m, value, encoding);
    }
    if let Some((usage, bit)) = bit {
        write_mask(m, usage, bit);
    }
}

fn execute_packed(m: &mut Machine, operation: &Operation) {
    let is_clamped = control(m, "clamp") != 0;
    let Some((kind, compute)) = operation.result.filter(|_| !is_clamped || operation.saturated.is_some()) else {
        return m.unsupported("clamp");
    };
    if MODIFIERS.iter().any(|modifiers| control(m, modifiers) & !OPERAND_SELECT != 0) {
        return m.unsupported("a negated integer");
    }
    let halves = [4, 8].map(|takes_high| {
        let [a, b] = [0, 1].map(|index| {
            let offset = if control(m, MODIFIERS[index]) & takes_high != 0 { 16 } else { 0 };
            m.get(SOURCES[index]).extract(offset, 16)
        });
        let unused = Term::bit(false);
        result(Inputs { m, operation, a, b, c: unused, carry: unused, mode: unused }, kind, compute, is_clamped)
    });
    m.set("vdst", Term::from_parts(&halves));
}

/// 0 where the encoding has no such field.
fn control(m: &Machine, field: &str) -> i64 {
    m.op().immediate(field).unwrap_or(0)
}

/// The offset and width of what an SDWA selector picks.
fn selection(selector: i64) -> (u32, u32) {
    match selector {
        byte @ 0..=3 => (8 * byte as u32, 8),
        word @ 4..=5 => (16 * (word as u32 - 4), 16),
        _ => (0, 32),
    }
}

fn source(m: &mut Machine, operation: &Operation, index: usize, kind: Type, encoding: Encoding) -> Term {
    let mut modifiers = control(m, MODIFIERS[index]);
    let mut value =
        if encoding == Encoding::True16 { m.get_as(SOURCES[index], 16) } else { get_source(m, SOURCES[index]) };
    if !kind.is_float() && kind.bits() == 16 && modifiers != 0 && encoding != Encoding::Sdwa {
        m.unsupported("a modifier on an integer");
    }
    if modifiers & OPERAND_SELECT != 0 {
        m.unsupported("op_sel");
    }
    if encoding == Encoding::Sdwa && m.op().has(SELECTORS[index]) {
        let (offset, bits) = selection(control(m, SELECTORS[index]));
        let float_modifiers = if kind.is_float() || operation.is_selection() { NEGATE | ABSOLUTE } else { 0 };
        let extends_sign = !kind.is_float() && modifiers & SIGN_EXTEND & !float_modifiers != 0;
        value = if extends_sign { value.extract(offset, bits).sext(32) } else { value.extract(offset, bits).zext(32) };
        modifiers &= float_modifiers;
    }
    value = value.truncate(kind.bits());
    if modifiers & ABSOLUTE != 0 {
        value = float::absolute(value);
    }
    if modifiers & NEGATE != 0 { float::negate(value) } else { value }
}

fn mask_bit(m: &mut Machine) -> Term {
    let mask = if m.op().has("mask") { get_mask(m, "mask") } else { m.regardless(|m| m.read(vcc_register(m))) };
    own_bit(m, mask).given(m.guard())
}

fn result(inputs: Inputs, kind: Type, compute: Compute, is_clamped: bool) -> Term {
    if !kind.is_float() {
        return match inputs.operation.saturated {
            Some(saturated) if is_clamped => saturated(inputs),
            _ => compute(inputs),
        };
    }
    let value = float::modify_output(inputs, compute(inputs), control(inputs.m, "omod"));
    if is_clamped { float::clamp(inputs, value) } else { value }
}

fn write_result(m: &mut Machine, value: Term, encoding: Encoding) {
    const SIGN_EXTENDED: i64 = 1;
    const PRESERVED: i64 = 2;
    if encoding != Encoding::Sdwa {
        // With `op_sel` or from gfx10, a 16-bit result leaves the high half as it was. LLVM counts that as undefined.
        let clears_high_half = m.target().generation() < 10 && !m.op().has("op_sel");
        return m.set("vdst", if clears_high_half { value.zext(value.width().max(32)) } else { value });
    }
    let (offset, bits) = selection(control(m, "dst_sel"));
    let part = value.resize(bits);
    let whole = match control(m, "dst_unused") {
        SIGN_EXTENDED => part.sext(32) << i64::from(offset),
        PRESERVED => {
            let is_tied = |operand: &passproof_mir::Operand| {
                operand.register().is_some_and(|r| r.is(RegisterFlag::Implicit) && !r.is_def() && r.tied_to.is_some())
            };
            let old = m.op().instruction.operands.iter().position(is_tied).unwrap_or(0);
            m.get_as(old, 32).insert(offset, part)
        }
        _ => part.zext(32) << i64::from(offset),
    };
    m.set("vdst", whole);
}

/// Inactive lanes' bits become 0.
fn write_mask(m: &mut Machine, usage: MaskUse, bit: Term) {
    let mask = ballot(m, bit);
    if usage != MaskUse::Exec {
        m.regardless(|m| {
            if m.op().operand("sdst").is_some() { m.set("sdst", mask) } else { m.write(vcc_register(m), mask) }
        });
    }
    if usage != MaskUse::Result {
        set_exec(m, mask);
    }
}
