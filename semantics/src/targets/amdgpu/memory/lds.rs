//! The DS family: the local and global data shares.

use passproof_smt::Term;

use super::super::registers::{M0, vector};
use super::super::wave::in_active_lanes;
use super::data::{ATOMICS, Action, Payload, TRUE16, signed, unsigned};
use super::location::{Location, Reach, add_offset, is_not_negative};
use super::{Direction, GDS, LDS, OFFSET, Transfer, Unit, flag};
use crate::{At, Bits, Field, Machine, Row};

const ADDRESS: Field = Field::register("vaddr", vector(32));

const SINGLES: &[(&str, Action)] = &[
    ("READ_U8", Action::Load(unsigned(1))),
    ("READ_I8", Action::Load(signed(1))),
    ("READ_U16", Action::Load(unsigned(2))),
    ("READ_I16", Action::Load(signed(2))),
    ("READ_B32", Action::Load(unsigned(4))),
    ("READ_B64", Action::Load(unsigned(8))),
    ("READ_B96", Action::Load(unsigned(12))),
    ("READ_B128", Action::Load(unsigned(16))),
    ("WRITE_B8", Action::Store(unsigned(1))),
    ("WRITE_B16", Action::Store(unsigned(2))),
    ("WRITE_B32", Action::Store(unsigned(4))),
    ("WRITE_B64", Action::Store(unsigned(8))),
    ("WRITE_B96", Action::Store(unsigned(12))),
    ("WRITE_B128", Action::Store(unsigned(16))),
];

/// New in gfx9, so they have one form only.
const HALVES: &[(&str, Action)] = &[
    ("READ_U8_D16", Action::Load(unsigned(1).low())),
    ("READ_I8_D16", Action::Load(signed(1).low())),
    ("READ_U16_D16", Action::Load(unsigned(2).low())),
    ("READ_U8_D16_HI", Action::Load(unsigned(1).high())),
    ("READ_I8_D16_HI", Action::Load(signed(1).high())),
    ("READ_U16_D16_HI", Action::Load(unsigned(2).high())),
    ("WRITE_B8_D16_HI", Action::Store(unsigned(1).high())),
    ("WRITE_B16_D16_HI", Action::Store(unsigned(2).high())),
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for suffix in ["", "_gfx9"] {
        let mut own: Vec<Row> =
            SINGLES.iter().map(|&(name, action)| single(&format!("DS_{name}{suffix}"), action)).collect();
        own.extend(atomics().map(|(name, action)| single(&format!("DS_{name}{suffix}"), action)));
        for (stride_name, stride) in [("", 1), ("ST64", 64)] {
            for bytes in [4, 8] {
                let name = |stem: &str| format!("DS_{stem}2{stride_name}_B{}{suffix}", 8 * bytes);
                own.extend([
                    read2(&name("READ"), unsigned(bytes), stride),
                    write2(&name("WRITE"), unsigned(bytes), stride),
                ]);
            }
        }
        rows.extend(own.into_iter().map(|row| if suffix.is_empty() { row.reads("m0") } else { row.since(8) }));
    }
    rows.extend(HALVES.iter().map(|&(name, action)| single(&format!("DS_{name}"), action).since(9)));
    rows.extend(TRUE16.iter().map(|&(_, name, action)| single(&format!("DS_{name}_t16"), action).since(11)));
    rows.into_iter().map(|row| row.reads("exec")).collect()
}

fn atomics() -> impl Iterator<Item = (String, Action)> {
    let forms = [(false, 4), (false, 8), (true, 4), (true, 8)];
    ATOMICS.iter().flat_map(move |&(_, (name, letter), update)| {
        forms.into_iter().filter(move |&(returns, _)| returns || name != "WRXCHG").map(move |(returns, bytes)| {
            let opcode = format!("{name}{}_{letter}{}", if returns { "_RTN" } else { "" }, 8 * bytes);
            (opcode, Action::Atomic { bytes, update, operands: 1, returns })
        })
    })
}

fn single(opcode: &str, action: Action) -> Row {
    let fields = [
        action.result_field(),
        Some(ADDRESS),
        action.data_field(),
        Some(OFFSET),
        Some(flag("gds")),
        action.old_field(),
    ];
    let transfer = action.transfer(Unit::Ds);
    let row = Row::new(opcode, fields.into_iter().flatten(), move |m| {
        in_active_lanes(m);
        let offset = m.get_as("offset", 16).zext(32);
        let location = locate(m, offset, transfer.bytes.unwrap_or(1));
        action.perform(m, location);
    });
    transfer.describe(row).since(if transfer.bytes > Some(8) { 7 } else { 6 })
}

fn pair(
    opcode: &str,
    direction: Direction,
    operands: &[Field],
    meaning: impl Fn(&mut Machine) + Send + Sync + 'static,
) -> Row {
    let offsets = ["offset0", "offset1"].map(|name| Field::unsigned(name, 8));
    let fields = operands.iter().copied().chain(offsets).chain([flag("gds")]);
    Transfer { unit: Unit::Ds, direction, bytes: None }.describe(Row::new(opcode, fields, meaning))
}

fn read2(opcode: &str, payload: Payload, stride: u32) -> Row {
    pair(opcode, Direction::Load, &[Field::def("result", vector(16 * payload.bytes)), ADDRESS], move |m| {
        in_active_lanes(m);
        let value: Bits = locate_pair(m, payload, stride).into_iter().flat_map(|at| payload.load(m, at)).collect();
        m.set_bits("result", &value);
    })
}

fn write2(opcode: &str, payload: Payload, stride: u32) -> Row {
    let [data0, data1] = ["data0", "data1"].map(|name| Field::register(name, vector(8 * payload.bytes)));
    pair(opcode, Direction::Store, &[ADDRESS, data0, data1], move |m| {
        in_active_lanes(m);
        let [first, second] = locate_pair(m, payload, stride);
        let (data0, data1) = (m.get_bits("data0"), m.get_bits("data1"));
        payload.store(m, first, &data0);
        // With equal offsets, only the first datum is written.
        let differ = m.get_as("offset0", 8).differs(m.get_as("offset1", 8));
        m.when(differ, |m| payload.store(m, second, &data1));
    })
}

fn locate_pair(m: &mut Machine, payload: Payload, stride: u32) -> [Location; 2] {
    ["offset0", "offset1"].map(|field| {
        let offset = m.get_as(field, 8).zext(32) * i64::from(stride * payload.bytes);
        Location { extent: At::scattered, ..locate(m, offset, payload.bytes) }
    })
}

fn locate(m: &mut Machine, offset: Term, bytes: u32) -> Location {
    let (base, target) = (m.get("vaddr"), m.target());
    let generation = target.generation();
    // gfx6 takes a negative base to be out of bounds, whatever the offset.
    let checks_base = generation == 6 && !target.has("unsafe-ds-offset-folding");
    let mut address = if checks_base { add_offset(m, base, offset, is_not_negative) } else { base + offset };
    let mut reach = Reach::Only(LDS);
    if m.immediate("gds") != 0 {
        // `m0` has the start of the wave's share, and below it the size.
        let share = m.read(&M0);
        super::buffer::within(m, "beyond the GDS share", share.truncate(16));
        address = share.extract(16, 16).zext(32) + address;
        reach = Reach::Only(GDS);
    } else if generation < 9 {
        // All ones is how LLVM turns the limit off.
        let limit = m.read(&M0);
        reach = if limit == Term::ones(32) { reach } else { Reach::Below(LDS, limit) };
    }
    let is_atomic = m.op().fact::<Transfer>().is_some_and(|transfer| transfer.direction == Direction::Atomic);
    let has_bug = bytes > 4 && target.has("lds-misaligned-bug") && !target.has("cumode");
    let takes_any_address = generation >= 9 && target.has("unaligned-access-mode") && !is_atomic && !has_bug;
    Location {
        alignment: if takes_any_address { 1 } else { bytes.next_power_of_two() },
        ..Location::new(reach, address)
    }
}
