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
    [registers::rows, structures::rows, atomics::rows, tags::rows].into_iter().flat_map(|rows| rows()).collect()
}

/// Plain accesses need no alignment, unless the target checks it.
fn data_at(m: &Machine, address: Term, element_bytes: u32) -> At {
    At::new(DATA, address).aligned(if m.target().has("strict-align") { element_bytes } else { 1 })
}
