//! The extension A. All its accesses need natural alignment.

use passproof_smt::Term;

use super::RiscV;
use super::integer::Binary;
use crate::targets::families::begins;
use crate::{Architecture, At, EffectKind, Machine, Program, Row, Trait};

/// What memory becomes, from what it held and `rs2`.
const UPDATES: [(&str, Binary); 9] = [
    ("SWAP", |_, value| value),
    ("ADD", |old, value| old + value),
    ("AND", |old, value| old & value),
    ("OR", |old, value| old | value),
    ("XOR", |old, value| old ^ value),
    ("MAX", |old, value| old.smax(value)),
    ("MIN", |old, value| old.smin(value)),
    ("MAXU", |old, value| old.umax(value)),
    ("MINU", |old, value| old.umin(value)),
];

/// LLVM 22 has put the address of an update behind its value, and has renamed only the strongest form.
const STRONGEST: [(&str, [&str; 2]); 2] = [("_AQRL", ["rs2", "rs1"]), ("_AQ_RL", ["rs1", "rs2"])];
const WEAKER: [&str; 3] = ["", "_AQ", "_RL"];

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let mut rows = Vec::new();
    for (letter, bytes) in [('W', 4), ('D', 8)].into_iter().filter(|it| 8 * it.1 <= rv.xlen) {
        for order in WEAKER.into_iter().chain(STRONGEST.map(|it| it.0)) {
            rows.push(load_reserved(rv, &format!("LR_{letter}{order}"), bytes).needs("zalrsc"));
            rows.push(either_way(rv, &format!("SC_{letter}{order}"), 32).needs("zalrsc"));
        }
        for (name, combine) in UPDATES {
            let opcode = |order: &str| format!("AMO{name}_{letter}{order}");
            let strongest = STRONGEST.map(|(order, sources)| update(rv, &opcode(order), sources, bytes, combine));
            let weaker = WEAKER.map(|order| either_way(rv, &opcode(order), 8 * bytes).with(Trait::Loads));
            rows.extend(strongest.into_iter().chain(weaker).map(|row| row.needs("zaamo")));
        }
    }
    rows.into_iter().map(|row| row.with(Trait::SideEffects)).collect()
}

fn ordered_place(rv: RiscV, m: &mut Machine, bytes: u32) -> At {
    let address = m.get("rs1");
    m.effect_of_kind(EffectKind::Fence, m.op().opcode(), &[address]);
    At::new(rv.stack_space(), address).aligned(bytes)
}

fn load_reserved(rv: RiscV, opcode: &str, bytes: u32) -> Row {
    let meaning = move |m: &mut Machine| {
        let at = ordered_place(rv, m, bytes);
        let value = m.load(at, bytes);
        m.set("rd", value.sext(rv.xlen));
    };
    Row::new(opcode, [rv.result("rd"), rv.source("rs1")], meaning).with(Trait::Loads)
}

fn update(rv: RiscV, opcode: &str, sources: [&'static str; 2], bytes: u32, combine: Binary) -> Row {
    let meaning = move |m: &mut Machine| {
        let at = ordered_place(rv, m, bytes);
        let (old, value) = (m.load(at, bytes), m.get("rs2").truncate(8 * bytes));
        m.store(at, combine(old, value));
        m.set("rd", old.sext(rv.xlen));
    };
    Row::new(opcode, [rv.result("rd"), rv.source(sources[0]), rv.source(sources[1])], meaning)
        .with(Trait::Loads)
        .with(Trait::Stores)
}

/// Its meaning holds whichever source is the address: it may do anything to memory, and gives a number of `bits` bits.
fn either_way(rv: RiscV, opcode: &str, bits: u32) -> Row {
    let meaning = move |m: &mut Machine| {
        let sources: [Term; 2] = [m.get("first"), m.get("second")];
        let occurrence = m.effect_of_kind(EffectKind::Unmodelled, m.op().opcode(), &sources);
        m.set("rd", m.outcome(occurrence, 0, bits).sext(rv.xlen));
    };
    Row::new(opcode, [rv.result("rd"), rv.source("first"), rv.source("second")], meaning).with(Trait::Stores)
}

/// A loop around `LR` and `SC` is sure to end only if it makes no other access between the two.
pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let accesses = |program: &Program| {
        let (mut count, mut is_reserved) = (0, false);
        for op in &program.ops {
            if begins(op.opcode(), "LR_ SC_") {
                is_reserved = op.opcode().starts_with("LR_");
            } else {
                count += usize::from(is_reserved && (op.is(Trait::Loads) || op.is(Trait::Stores)));
            }
        }
        count
    };
    (accesses(after) > accesses(before)).then_some("a new access between a reserved load and its store")
}
