//! Loads and stores.

mod atomics;
mod registers;
mod structures;
mod tags;
mod transfer;

use passproof_smt::Term;

pub use transfer::{Addressing, Element, Operation, Transfer};

use crate::{At, Machine, Row, Space};

pub(super) const DATA: Space = Space { name: "memory", address_bits: 64 };

pub(super) fn rows() -> Vec<Row> {
    let mut rows = registers::rows();
    rows.extend(structures::rows().into_iter().map(|row| row.needs("neon")));
    rows.extend(atomics::rows());
    rows.extend(tags::rows().into_iter().map(|row| row.needs("mte")));
    rows
}

/// Plain accesses need no alignment, unless the target checks it. The linker needs it of an offset that it scales.
fn data_at(m: &Machine, address: Term, element_bytes: u32) -> At {
    let is_scaled_by_linker =
        m.op().fact::<Transfer>().is_some() && super::operands::relocation(m.op(), "imm").is_some();
    At::new(DATA, address).aligned(if m.target().has("strict-align") || is_scaled_by_linker {
        element_bytes
    } else {
        1
    })
}
