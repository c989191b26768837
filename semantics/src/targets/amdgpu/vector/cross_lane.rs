//! Moves between lanes and scalar registers, and between two vector registers at once.

use passproof_smt::Term;

use super::super::registers::{scalar, vector};
use super::super::spill_lanes;
use super::super::wave::{across_lanes, exec, exec_on_entry, in_active_lanes, lane, lanes, own_bit};
use crate::{Field, Machine, Row};

pub(super) fn rows() -> Vec<Row> {
    let (sdst, src0) = (Field::def("sdst", scalar(32)), Field::register("src0", vector(32)));
    let (vdst, index) = (Field::def("vdst", vector(32)), Field::source("lane", scalar(32)));
    let written = [vdst, Field::source("src0", scalar(32)), index, Field::register("old", vector(32)).tied("vdst")];
    let swapped =
        [vdst, Field::def("vdst1", vector(32)), src0.tied("vdst1"), Field::register("src1", vector(32)).tied("vdst")];
    vec![
        Row::new("V_READFIRSTLANE_B32", [sdst, src0], read_first_lane).reads("exec"),
        Row::new("V_READLANE_B32", [sdst, src0, index], read_named_lane),
        Row::new("SI_RESTORE_S32_FROM_VGPR", [sdst, src0, index], read_named_lane),
        Row::new("V_WRITELANE_B32", written, write_lane),
        Row::new("SI_SPILL_S32_TO_VGPR", written, write_lane),
        Row::new("V_SWAP_B32", swapped, |m| {
            in_active_lanes(m);
            let (first, second) = (m.get("src0"), m.get("src1"));
            m.set("vdst", first);
            m.set("vdst1", second);
        })
        .reads("exec")
        .since(9),
    ]
}

fn read_first_lane(m: &mut Machine) {
    let exec = exec(m);
    if let Some(address) = frame_address(m, exec) {
        return m.set("sdst", address);
    }
    let first = exec.is_zero().select(Term::zero(32), exec.trailing_zeros().resize(32));
    read_lane(m, first);
}

/// Frame layout may compute an address in a VGPR, and read it back. It is the same in every active lane, and the mask
/// that a function is entered with has one.
fn frame_address(m: &mut Machine, exec: Term) -> Option<Term> {
    let frame = &m.program().frame;
    if frame.placement.wave.is_none() || exec != exec_on_entry(m.target()) {
        return None;
    }
    let address = m.get("src0").given(own_bit(m, exec));
    frame.resolve(address).map(|_| address)
}

fn named_lane(m: &mut Machine) -> Term {
    m.get("lane") & i64::from(lanes(m.target()) - 1)
}

fn read_named_lane(m: &mut Machine) {
    if m.program().wave_facts().forwarded_reads.contains(&m.site())
        && let Some(slot) = spill_lanes::slot(m.op(), m.program())
    {
        let value = m.read(&slot.whole().into());
        return m.set("sdst", value);
    }
    let index = named_lane(m);
    read_lane(m, index);
}

fn read_lane(m: &mut Machine, index: Term) {
    let own = m.get("src0");
    m.set("sdst", index.equals(lane(m, 32)).select(own, across_lanes("another lane", &[own, index], 32)));
}

fn write_lane(m: &mut Machine) {
    let scalar = m.get("src0");
    let value = named_lane(m).equals(lane(m, 32)).select(scalar, m.get("old"));
    m.set("vdst", value);
    if let Some(slot) = spill_lanes::slot(m.op(), m.program()) {
        m.write(&slot.whole().into(), scalar);
    }
}
