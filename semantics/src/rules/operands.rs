//! Each operand is one that its field can encode.

use passproof_mir::{Operand, Register};

use crate::{FieldKind, Op, Site, Violation};

pub(super) fn check(op: &Op, site: Site, found: &mut Vec<Violation>) {
    let Some(row) = op.row else { return };
    for (position, (field, operand)) in row.fields.iter().zip(&op.instruction.operands).enumerate() {
        let name = field.name;
        match (field.kind, operand) {
            (FieldKind::Immediate(range), &Operand::Immediate(value))
                if !range.contains(value) && !is_offset_of_stack_object(op, position, name) =>
            {
                let steps = if range.step == 1 { String::new() } else { format!(" in steps of {}", range.step) };
                let detail = format!("{name} is {value}, and must be from {} to {}{steps}", range.min, range.max);
                found.push(Violation::new("immediate-range", site, detail));
            }
            (FieldKind::Def(class) | FieldKind::Use(class) | FieldKind::Source(class), Operand::Register(operand)) => {
                let fits = match operand.register {
                    Register::None => true,
                    Register::Physical(register) => (class.admits)(&register),
                    Register::Virtual(_) => {
                        class.bits == 0 || op.storage(position).is_some_and(|s| s.bits() == class.bits)
                    }
                };
                if !fits {
                    let detail = format!("{name} is {}, and must be in {}", operand.register, class.name);
                    found.push(Violation::new("register-class", site, detail).tolerated());
                }
            }
            _ => {}
        }
        if let Some(other) = field.tied_to
            && let (Some(Register::Physical(mine)), Some(Register::Physical(theirs))) =
                (op.register(position), op.register(other))
            && mine != theirs
        {
            found.push(Violation::new("tied-operands", site, format!("{name} and {other} must be one register")));
        }
    }
}

/// Frame layout rewrites such an offset, so it need not fit yet. It follows the object, or ARM's absent index register.
fn is_offset_of_stack_object(op: &Op, position: usize, name: &str) -> bool {
    let is_absent = |operand: &&Operand| matches!(operand, Operand::Register(it) if it.register == Register::None);
    let mut ahead = op.instruction.operands[..position].iter().rev().skip_while(is_absent);
    if name == "offset" {
        ahead.any(Operand::is_frame_index)
    } else {
        name != "cond" && ahead.next().is_some_and(Operand::is_frame_index)
    }
}
