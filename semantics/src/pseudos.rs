//! The pseudo-instructions that every target has.

use passproof_mir::{Operand, Register};

use crate::{EffectKind, Field, Machine, Row, Trait, assembly};

const META: &[&str] = &[
    "BUNDLE",
    "CFI_INSTRUCTION",
    "DBG_INSTR_REF",
    "DBG_LABEL",
    "DBG_PHI",
    "DBG_VALUE",
    "DBG_VALUE_LIST",
    "JUMP_TABLE_DEBUG_INFO",
    "PSEUDO_PROBE",
];

/// They emit no code either, but a later stage reads where they stand.
const MARKERS: [(&str, EffectKind); 5] = [
    ("EH_LABEL", EffectKind::Label),
    ("GC_LABEL", EffectKind::Label),
    ("ANNOTATION_LABEL", EffectKind::Label),
    ("LIFETIME_START", EffectKind::Lifetime),
    ("LIFETIME_END", EffectKind::Lifetime),
];

pub(crate) fn rows() -> Vec<Row> {
    let (result, source, rest) = (Field::any("result"), Field::any("source"), Field::list("rest"));
    let index = Field::any("index");
    let mut rows = vec![
        Row::new("COPY", [result, source], copy),
        Row::new("REG_SEQUENCE", [result, rest], register_sequence),
        Row::new("INSERT_SUBREG", [result, Field::any("base"), source, index], insert_subregister),
        Row::new("SUBREG_TO_REG", [result, Field::any("fill"), source, index], subregister_to_register),
        Row::new("SUBREG_TO_REG", [result, source, index], subregister_to_register),
        Row::new("EXTRACT_SUBREG", [result, source, index], extract_subregister),
        Row::new("IMPLICIT_DEF", [result], |m| {
            m.prepare_copy();
            m.set_bits("result", &[]);
        }),
        Row::new("INIT_UNDEF", [result], |m| m.set_bits("result", &[])),
        Row::new("KILL", [rest], kill),
        Row::new("FAKE_USE", [rest], |_| {}),
        // The edge that leads to a PHI performs it.
        Row::new("PHI", [result, rest], |_| {}),
        Row::new("MEMBARRIER", [], |m| m.fence("compiler barrier", &[])).with(Trait::SideEffects),
        Row::new("INLINEASM", [rest], assembly::execute).with(Trait::SideEffects),
    ];
    rows.extend(META.iter().map(|&opcode| Row::new(opcode, [rest], |_| {}).with(Trait::Meta)));
    rows.extend(
        MARKERS.map(|(opcode, kind)| {
            Row::new(opcode, [rest], move |m| m.mark(kind)).with(Trait::Meta).with(Trait::Marker)
        }),
    );
    rows
}

pub(crate) fn copy(m: &mut Machine) {
    m.prepare_copy();
    let value = m.get_bits("source");
    m.set_bits("result", &value);
}

/// On physical registers it emits nothing, and only tells liveness about a wider or narrower register.
fn kill(m: &mut Machine) {
    let defines_virtual = m.op().defs().any(|(def, _)| matches!(def.register, Register::Virtual(_)));
    if defines_virtual {
        let value = m.get_bits(1);
        m.set_bits(0, &value);
    }
}

fn subregister(m: &mut Machine, position: usize) -> Option<(u32, u32)> {
    let range = match m.op().operand(position) {
        Some(Operand::SubregisterIndex(index)) => m.target().architecture.subregister(index),
        _ => None,
    };
    if range.is_none() {
        m.unsupported("its subregister index");
    }
    range
}

/// Writes `source` over part of `value`, which has one term for each place of the result.
fn overlay(m: &mut Machine, value: &mut [passproof_smt::Term], source: usize) {
    let Some((offset, bits)) = subregister(m, source + 1) else { return };
    let part = m.get_bits(source);
    let bits = bits.min(part.iter().map(|term| term.width()).sum());
    let mut start = 0;
    for term in value {
        let (from, to) = (offset.max(start), (offset + bits).min(start + term.width()));
        if from < to {
            *term = term.insert(from - start, crate::machine::slice(&part, from - offset, to - from));
        }
        start += term.width();
    }
}

fn register_sequence(m: &mut Machine) {
    m.prepare_copy();
    let mut value = m.undefined_like("result");
    for source in m.op().list("rest").step_by(2) {
        overlay(m, &mut value, source);
    }
    m.set_bits("result", &value);
}

pub(crate) fn insert_subregister(m: &mut Machine) {
    m.prepare_copy();
    let mut value = m.get_bits("base");
    overlay(m, &mut value, 2);
    m.set_bits("result", &value);
}

/// Asserts that the instruction that made the source cleared the rest of the register.
pub(crate) fn subregister_to_register(m: &mut Machine) {
    let mut value = m.undefined_like("result");
    value.iter_mut().for_each(|term| *term = passproof_smt::Term::zero(term.width()));
    let source = m.op().list(0).end - 2;
    overlay(m, &mut value, source);
    m.set_bits("result", &value);
}

fn extract_subregister(m: &mut Machine) {
    m.prepare_copy();
    let Some((offset, bits)) = subregister(m, 2) else { return };
    let source = m.get_bits("source");
    if bits > 128 || offset + bits > source.iter().map(|term| term.width()).sum() {
        return m.unsupported("its subregister index");
    }
    m.set("result", crate::machine::slice(&source, offset, bits));
}
