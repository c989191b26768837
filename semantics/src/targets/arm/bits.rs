//! Extensions, bit fields, reversals, packing and saturation.

use passproof_smt::Term;

use super::encoding::{CONDITION, Encoding, WIDE, word};
use super::hidden;
use super::registers::LOW;
use super::shifter::Shift;
use crate::{Class, Field, Machine, Op, Range, Row};

type Unary = fn(Term) -> Term;

/// Thumb-1 has these too.
const REVERSALS: [(&str, Unary); 3] = [
    ("REV", Term::swap_bytes),
    ("REV16", |m| m.swap_bytes().rotate_right(16)),
    ("REVSH", |m| m.truncate(16).swap_bytes().sext(32)),
];

/// The opcode without and with an addend.
const EXTENSIONS: [(&str, &str, Unary); 4] = [
    ("SXTB", "SXTAB", |m| m.truncate(8).sext(32)),
    ("SXTH", "SXTAH", |m| m.truncate(16).sext(32)),
    ("UXTB", "UXTAB", |m| m.truncate(8).zext(32)),
    ("UXTH", "UXTAH", |m| m.truncate(16).zext(32)),
];

/// `Rd = value`, under a condition.
fn computing(
    (encoding, prefix, class): (Encoding, &str, Class),
    stem: &str,
    sources: &[Field],
    value: impl Fn(&mut Machine) -> Term + Send + Sync + 'static,
) -> Row {
    encoding.row(format!("{prefix}{stem}"), &[&[Field::def("Rd", class)], sources, CONDITION], move |m| {
        let result = value(m);
        m.set("Rd", result);
    })
}

pub(super) fn rows() -> Vec<Row> {
    let narrow = (Encoding::Narrow, "t", LOW);
    let unary = |set: (Encoding, &str, Class), (stem, f): (&str, Unary)| {
        computing(set, stem, &[Field::register("Rm", set.2)], move |m| f(m.get("Rm")))
    };
    let mut rows = Vec::from(EXTENSIONS.map(|(stem, _, f)| unary(narrow, (stem, f)).needs("v6")));
    rows.extend(REVERSALS.map(|reversal| unary(narrow, reversal).needs("v6")));
    for set in WIDE {
        rows.extend(REVERSALS.map(|reversal| unary(set, reversal).needs("v6")));
        rows.push(unary(set, ("CLZ", Term::leading_zeros)).needs("v5t"));
        rows.push(unary(set, ("RBIT", Term::reverse_bits)).needs("v6t2"));
        rows.extend(extensions(set).into_iter().chain(saturations(set)).map(|row| row.needs("v6")));
        rows.extend(bit_fields(set).map(|row| row.needs("v6t2")));
    }
    rows
}

fn extensions(set: (Encoding, &str, Class)) -> Vec<Row> {
    let [rn, rm] = ["Rn", "Rm"].map(|name| Field::register(name, set.2));
    let rotation = Field::unsigned("rotation", 2);
    let rotated = |m: &mut Machine| m.get("Rm").rotate_right(m.get_as("rotation", 32) << 3);
    let signal = |row: Row| if set.0 == Encoding::Thumb2 { row.needs("dsp") } else { row };
    let mut rows = Vec::new();
    for (plain, adding, extend) in EXTENSIONS {
        rows.push(computing(set, plain, &[rm, rotation], move |m| extend(rotated(m))));
        rows.push(signal(computing(set, adding, &[rn, rm, rotation], move |m| m.get("Rn") + extend(rotated(m)))));
    }
    let packed = [
        computing(set, "UXTB16", &[rm, rotation], move |m| rotated(m) & 0x00ff_00ff),
        computing(set, "PKHBT", &[rn, rm, Field::unsigned("amount", 5)], |m| {
            (m.get("Rm") << m.get_as("amount", 32)).insert(0, m.get("Rn").truncate(16))
        }),
        computing(set, "PKHTB", &[rn, rm, Field::immediate("amount", Range::between(1, 32))], |m| {
            m.get("Rn").insert(0, m.get("Rm").ashr(m.get_as("amount", 32)).truncate(16))
        }),
    ];
    rows.extend(packed.map(signal));
    rows
}

/// `width` is one less than the field's width, and `kept` has zeros where the field is.
fn bit_fields(set: (Encoding, &str, Class)) -> [Row; 4] {
    let extracted = [Field::register("Rn", set.2), Field::unsigned("lsb", 5), Field::unsigned("width", 5)];
    let at_top = |m: &mut Machine| {
        let spare = Term::signed(31, 32) - m.get_as("width", 32);
        (m.get("Rn") << (spare - m.get_as("lsb", 32)), spare)
    };
    let is_inside = |op: &Op| {
        op.immediate("lsb").zip(op.immediate("width")).is_some_and(|(lsb, width)| lsb.saturating_add(width) < 32)
    };
    let is_one_field = |op: &Op| {
        let field = !(op.immediate("kept").unwrap_or(-1) as u32);
        field != 0 && field.leading_zeros() + field.count_ones() + field.trailing_zeros() == 32
    };
    let old = Field::register("old", set.2).tied("Rd");
    let extract = |stem, shift: fn(Term, Term) -> Term| {
        let row = computing(set, stem, &extracted, move |m| {
            let (value, spare) = at_top(m);
            shift(value, spare)
        });
        row.rule("bit-field", move |op, _| is_inside(op))
    };
    let insert = |m: &mut Machine| {
        let kept = m.get_as("kept", 32);
        m.get("old") & kept | m.get("Rn") << (!kept).trailing_zeros() & !kept
    };
    [
        extract("UBFX", |value, spare| value >> spare),
        extract("SBFX", |value, spare| value.ashr(spare)),
        computing(set, "BFC", &[old, word("kept")], |m| m.get("old") & m.get_as("kept", 32))
            .rule("bit-field", move |op, _| is_one_field(op)),
        computing(set, "BFI", &[old, extracted[0], word("kept")], insert)
            .rule("bit-field", move |op, _| is_one_field(op)),
    ]
}

/// Both clamp to below 2 to the power of `bits`. Bit 5 of `prescale` asks for ASR instead of LSL.
fn saturations(set: (Encoding, &str, Class)) -> [Row; 2] {
    let fields = [Field::unsigned("bits", 5), Field::register("Rn", set.2), Field::unsigned("prescale", 6)];
    [("SSAT", true), ("USAT", false)].map(|(stem, is_signed)| {
        let saturate = move |m: &mut Machine| {
            hidden::saturate(m);
            let (prescale, value) = (m.immediate("prescale"), m.get("Rn"));
            let shift = if prescale & 32 == 0 { Shift::Lsl } else { Shift::Asr };
            let highest = (Term::signed(1, 32) << m.get_as("bits", 32)) - 1;
            let lowest = if is_signed { !highest } else { Term::zero(32) };
            shift.apply(m, value, shift.distance(prescale & 31)).smin(highest).smax(lowest)
        };
        // In Thumb-2 that encoding is the 16-bit saturation.
        let is_arm = set.0 == Encoding::Arm;
        computing(set, stem, &fields, saturate)
            .rule("shift-amount", move |op, _| is_arm || op.immediate("prescale") != Some(32))
    })
}
