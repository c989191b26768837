//! Loads and stores, alone and in pairs, and fences. A misaligned access is slow, and no fault.

use passproof_smt::Term;

use super::addresses::{offset_from_base, table_entry};
use super::float::put;
use super::registers::{FPR16, FPR32, FPR64};
use super::{RV32, RV64, RiscV};
use crate::{Architecture, At, Class, Field, Machine, Range, Row, Trait};

/// The fact of an access at `rs1` plus `offset`.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub bytes: u32,
    pub offsets: Range,
    /// What the hardware needs.
    pub alignment: u32,
}

impl Transfer {
    const fn of(bytes: u32) -> Self {
        Self { bytes, offsets: Range::signed(12), alignment: 1 }
    }

    fn row(
        self,
        rv: RiscV,
        opcode: &str,
        data: &[Field],
        access: impl Fn(&mut Machine, At, Term) + Send + Sync + 'static,
    ) -> Row {
        let fields = data.iter().copied().chain([rv.source("rs1"), Field::immediate("offset", self.offsets)]);
        let meaning = move |m: &mut Machine| {
            let address = offset_from_base(m, "offset");
            access(m, At::new(rv.stack_space(), address).aligned(self.alignment), address);
        };
        Row::new(opcode, fields, meaning).fact(self)
    }
}

fn load(rv: RiscV, opcode: &str, class: Class, bytes: u32, extend: fn(Term, u32) -> Term) -> Row {
    let access = move |m: &mut Machine, at: At, address: Term| {
        let value = match table_entry(m, address) {
            Some(entry) => entry.resize(8 * bytes),
            None => m.load(at, bytes),
        };
        put(m, "rd", extend(value, class.bits));
    };
    Transfer::of(bytes).row(rv, opcode, &[Field::def("rd", class)], access).with(Trait::Loads)
}

fn store(rv: RiscV, opcode: &str, class: Class, bytes: u32) -> Row {
    let access = move |m: &mut Machine, at: At, _| {
        let value = m.get("rs2").truncate(8 * bytes);
        m.store(at, value);
    };
    Transfer::of(bytes).row(rv, opcode, &[Field::register("rs2", class)], access).with(Trait::Stores)
}

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let mut rows = Vec::new();
    for (letter, bytes) in [('B', 1), ('H', 2), ('W', 4), ('D', 8)].into_iter().filter(|it| 8 * it.1 <= rv.xlen) {
        rows.push(load(rv, &format!("L{letter}"), rv.gpr(), bytes, Term::sext));
        rows.extend((8 * bytes < rv.xlen).then(|| load(rv, &format!("L{letter}U"), rv.gpr(), bytes, Term::zext)));
        rows.push(store(rv, &format!("S{letter}"), rv.gpr(), bytes));
    }
    for (letter, class, feature) in [('H', FPR16, "zfhmin"), ('W', FPR32, "f"), ('D', FPR64, "d")] {
        rows.push(load(rv, &format!("FL{letter}"), class, class.bits / 8, Term::zext).needs(feature));
        rows.push(store(rv, &format!("FS{letter}"), class, class.bits / 8).needs(feature));
    }
    for (letter, bytes) in [('W', 4), ('D', 8)].into_iter().filter(|it| 8 * it.1 <= rv.xlen) {
        let offsets = Range { min: 0, max: 128 - i64::from(bytes), step: bytes.into() };
        let transfer = Transfer { bytes: 2 * bytes, offsets, alignment: 2 * bytes };
        rows.extend(
            pairs(rv, ["L", "S"].map(|way| format!("MIPS_{way}{letter}P")), transfer).map(|row| row.needs("xmipslsp")),
        );
        rows.extend(thead_pairs(rv, letter, bytes).into_iter().map(|row| row.needs("xtheadmempair")));
    }
    if rv == RV32 {
        let apart = pairs(rv, ["PseudoLD_RV32_OPT", "PseudoSD_RV32_OPT"].map(String::from), Transfer::of(8));
        let joined = [load(rv, "LD_RV32", rv.pair(), 8, Term::zext), store(rv, "SD_RV32", rv.pair(), 8)];
        rows.extend(joined.into_iter().chain(apart).map(|row| row.needs("zilsd")));
    }
    let fence = Row::new("FENCE", ["pred", "succ"].map(|name| Field::unsigned(name, 4)), |m| {
        let sets = [m.get_as("pred", 4), m.get_as("succ", 4)];
        // With an empty set it is a hint, such as `pause`.
        match m.immediate("pred") == 0 || m.immediate("succ") == 0 {
            true => _ = m.effect("FENCE", &sets),
            false => m.fence("FENCE", &sets),
        }
    });
    rows.extend(
        [fence, Row::new("FENCE_TSO", [], |m| m.fence("FENCE_TSO", &[]))].map(|row| row.with(Trait::SideEffects)),
    );
    rows
}

fn load_pair(m: &mut Machine, at: At, bytes: u32, extend: fn(Term, u32) -> Term) {
    let (values, xlen) = (m.load_elements(at, bytes, 2), RiscV::of(m.target()).xlen);
    m.set("rd1", extend(values[0], xlen));
    m.set("rd2", extend(values[1], xlen));
}

fn store_pair(m: &mut Machine, at: At, bytes: u32) {
    let values = ["rs2", "rs3"].map(|field| m.get(field).truncate(8 * bytes));
    m.store_elements(at, &values);
}

fn pairs(rv: RiscV, [load, store]: [String; 2], transfer: Transfer) -> [Row; 2] {
    let bytes = transfer.bytes / 2;
    let (results, sources) = (["rd1", "rd2"].map(|it| rv.result(it)), ["rs2", "rs3"].map(|it| rv.source(it)));
    let load = transfer.row(rv, &load, &results, move |m, at, _| load_pair(m, at, bytes, Term::sext));
    [
        load.with(Trait::Loads).rule("unpredictable-pair", |op, _| !op.overlap("rd1", "rd2")),
        transfer.row(rv, &store, &sources, move |m, at, _| store_pair(m, at, bytes)).with(Trait::Stores),
    ]
}

/// Their offset counts pairs.
fn thead_pairs(rv: RiscV, letter: char, bytes: u32) -> Vec<Row> {
    let shift = i64::from(bytes.ilog2() + 1);
    let place =
        [rv.source("rs1"), Field::unsigned("index", 2), Field::immediate("shift", Range::between(shift, shift))];
    let at = move |m: &mut Machine| At::new(rv.stack_space(), m.get("rs1") + (m.get("index") << shift));
    let load = |opcode: &str, extend: fn(Term, u32) -> Term| {
        let row = Row::new(opcode, [rv.result("rd1"), rv.result("rd2")].into_iter().chain(place), move |m| {
            let at = at(m);
            load_pair(m, at, bytes, extend);
        });
        row.with(Trait::Loads).rule("unpredictable-pair", |op, _| {
            !op.overlap("rd1", "rd2") && !op.overlap("rd1", "rs1") && !op.overlap("rd2", "rs1")
        })
    };
    let fields = [rv.source("rs2"), rv.source("rs3")].into_iter().chain(place);
    let store = Row::new(format!("TH_S{letter}D").as_str(), fields, move |m| {
        let at = at(m);
        store_pair(m, at, bytes);
    });
    let mut rows = vec![load(&format!("TH_L{letter}D"), Term::sext), store.with(Trait::Stores)];
    rows.extend((rv == RV64 && bytes == 4).then(|| load("TH_LWUD", Term::zext)));
    rows
}
