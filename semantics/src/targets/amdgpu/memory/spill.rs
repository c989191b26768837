//! The pseudos that keep a vector register in a stack slot until the frame is laid out.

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
    ["V", "A", "AV"].into_iter().flat_map(|bank| DWORDS.map(|dwords| pair(bank, dwords))).flatten().collect()
}

/// `soffset` only names the stack pointer, which a stack object's address includes.
fn slot(m: &mut Machine) -> At {
    in_active_lanes(m);
    At::new(SCRATCH, m.get_as("vaddr", 32) + m.get_as("offset", 32))
}
