//! The pseudos that keep a register in a stack slot until the frame is laid out.

use passproof_mir::{Operand, SymbolKind, SymbolOperand};

use super::super::registers::{scalar, vector};
use super::super::wave::in_active_lanes;
use super::{OFFSET, SCRATCH};
use crate::{At, Field, Machine, Row, Trait};

const DWORDS: [u32; 14] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 32];

pub(super) fn rows() -> Vec<Row> {
    let place: [Field; 3] = [Field::register("vaddr", vector(32)), Field::register("soffset", scalar(32)), OFFSET];
    let pair = |bank: &str, dwords: u32| {
        let (stem, class) = (format!("SI_SPILL_{bank}{}", 32 * dwords), vector(32 * dwords));
        let save =
            Row::new(&*format!("{stem}_SAVE"), [Field::register("vdata", class)].into_iter().chain(place), |m| {
                let (at, value) = (slot(m), m.get_bits("vdata"));
                m.store_elements(at, &value);
            });
        let fields = [Field::def("vdata", class)].into_iter().chain(place);
        let restore = Row::new(&*format!("{stem}_RESTORE"), fields, move |m| {
            let at = slot(m);
            let value = m.load_elements(at, 4, dwords);
            m.set_bits("vdata", &value);
        });
        [save.with(Trait::Stores).reads("exec"), restore.with(Trait::Loads).reads("exec")]
    };
    let vectors = ["V", "A", "AV"].into_iter().flat_map(|bank| DWORDS.map(|dwords| pair(bank, dwords)));
    vectors.chain(DWORDS.map(scalar_pair)).flatten().collect()
}

/// These ignore `exec`. Each lane keeps the whole value.
fn scalar_pair(dwords: u32) -> [Row; 2] {
    let (stem, class, object) = (format!("SI_SPILL_S{}", 32 * dwords), scalar(32 * dwords), Field::any("addr"));
    let save = Row::new(&*format!("{stem}_SAVE"), [Field::register("data", class), object], |m| {
        let (at, value) = (scalar_slot(m), m.get_bits("data"));
        m.store_elements(at, &value);
    });
    let restore = Row::new(&*format!("{stem}_RESTORE"), [Field::def("data", class), object], move |m| {
        let at = scalar_slot(m);
        let value = m.load_elements(at, 4, dwords);
        m.set_bits("data", &value);
    });
    [save.with(Trait::Stores), restore.with(Trait::Loads)]
}

fn scalar_slot(m: &mut Machine) -> At {
    if !is_for_scalars(m, "addr") {
        m.unsupported("a slot that is not for SGPRs");
    }
    At::new(SCRATCH, m.get_as("addr", 32))
}

/// Whether the operand is a slot that will become lanes of a vector register.
fn is_for_scalars(m: &Machine, field: &str) -> bool {
    let Some(Operand::Symbol(SymbolOperand { kind: SymbolKind::Stack(id), offset: 0, .. })) = m.op().operand(field)
    else {
        return false;
    };
    m.program().frame.object(false, *id).is_some_and(|object| object.key("stack-id") == Some("sgpr-spill"))
}

/// `soffset` only names the stack pointer, which a stack object's address includes.
fn slot(m: &mut Machine) -> At {
    if is_for_scalars(m, "vaddr") {
        m.unsupported("a slot that is for SGPRs");
    }
    in_active_lanes(m);
    At::new(SCRATCH, m.get_as("vaddr", 32) + m.get_as("offset", 32))
}
