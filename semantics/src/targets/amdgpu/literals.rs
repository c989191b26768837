//! Constants as source operands: inline ones, and the one 32-bit literal that may follow an instruction.

use passproof_mir::Operand;
use passproof_smt::{FunctionKind, Symbol, Term};

use crate::{FieldKind, Machine, Op, Site, Target, Violation};

/// 0.5, 1, 2 and 4, which have either sign, then 1 / (2 pi), at each width.
const INLINE_FLOATS: [(u32, [u64; 4], u64); 3] = [
    (16, [0x3800, 0x3c00, 0x4000, 0x4400], 0x3118),
    (32, [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000], 0x3e22_f983),
    (64, [0x3fe0 << 48, 0x3ff0 << 48, 0x4000 << 48, 0x4010 << 48], 0x3fc4_5f30_6dc9_c882),
];

/// Whether the operand field itself can name the constant.
pub(super) fn is_inline(value: i64, bits: u32, target: &Target) -> bool {
    let signed = value << (64 - bits) >> (64 - bits);
    let unsigned = value as u64 & u64::MAX >> (64 - bits);
    let magnitude = unsigned & !(1 << (bits - 1));
    let names = |&(width, powers, inverse_two_pi): &(u32, [u64; 4], u64)| {
        width == bits && (powers.contains(&magnitude) || (unsigned == inverse_two_pi && target.generation() >= 8))
    };
    (-16..=64).contains(&signed) || INLINE_FLOATS.iter().any(names)
}

/// Whether a 64-bit source gets the value that MIR shows. The literal is the high half of a double, is sign-extended
/// for a signed operation, and is otherwise zero-extended. A pseudo becomes two moves if it must.
fn is_encodable(opcode: &str, value: i64, target: &Target) -> bool {
    if is_inline(value, 64, target) || opcode.ends_with("_PSEUDO") {
        true
    } else if opcode.contains("_F64") {
        value as u32 == 0
    } else if opcode.contains("_I64") {
        i32::try_from(value).is_ok()
    } else {
        u32::try_from(value).is_ok()
    }
}

/// A source operand. LLVM's passes and the hardware disagree about a constant that cannot be encoded, so it is unknown.
pub(super) fn get_source(m: &mut Machine, field: &str) -> Term {
    let value = m.get(field);
    match m.op().immediate(field) {
        Some(written) if value.width() == 64 && !is_encodable(m.op().opcode(), written, m.target()) => {
            Term::apply(FunctionKind::Unknown, Symbol::new("a literal that cannot be encoded", 0), &[value], 64)
        }
        _ => value,
    }
}

pub(super) fn check(op: &Op, site: Site, target: &Target, found: &mut Vec<Violation>) {
    let Some(row) = op.row else { return };
    let mut literal = None;
    for (field, operand) in row.fields.iter().zip(&op.instruction.operands) {
        let (FieldKind::Source(class), &Operand::Immediate(value)) = (field.kind, operand) else { continue };
        if class.bits == 0 || is_inline(value, class.bits, target) {
            continue;
        }
        if class.bits == 64 && !is_encodable(op.opcode(), value, target) {
            found.push(Violation::new("literal", site, format!("no 32-bit literal extends to {value:#x}")).tolerated());
        }
        let is_second = literal.replace(value as u32).is_some_and(|first| first != value as u32);
        // A buffer's `soffset` and a lane's index are fields of encodings that have no literal.
        if matches!(field.name, "soffset" | "lane") || (is_second && op.opcode().starts_with("S_")) {
            found.push(Violation::new("literal", site, "the encoding has no room for this constant").tolerated());
        }
    }
}
