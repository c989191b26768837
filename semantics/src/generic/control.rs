//! Branches.

use super::row;
use crate::{Field, Row, Trait};

pub(super) fn rows() -> Vec<Row> {
    let unconditional = |row: Row| row.with(Trait::Branch).with(Trait::Barrier);
    vec![
        // The edge that leads to a PHI performs it.
        Row::new("G_PHI", [Field::list("operands")], |_| {}),
        unconditional(row("G_BR", "#", |m| m.jump(0))),
        row("G_BRCOND", "B#", |m| {
            let value = m.scalar(0);
            m.forbid_undefined(value.bit_at(0));
            m.jump_if(m.condition(value, false), 1);
        })
        .with(Trait::Branch),
        unconditional(row("G_BRINDIRECT", "P", |m| {
            let address = m.scalar(0).low();
            m.jump_indirect(&[address]);
        })),
        unconditional(row("G_BRJT", "P#I", |m| {
            let (table, index) = (m.scalar(0).low(), m.scalar(2).saturated(64));
            m.forbid_undefined(index);
            let error = table - m.get_as(1, table.width());
            m.jump_through_named_table(error, index);
        })),
        // It is a hint, which never faults.
        row("G_PREFETCH", "P###", |_| {}),
    ]
}
