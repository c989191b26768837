//! Ordered, exclusive and read-modify-write accesses. All need natural alignment.

use passproof_mir::Name;
use passproof_smt::Term;

use super::DATA;
use super::transfer::share;
use crate::targets::aarch64::operands::put;
use crate::targets::aarch64::registers::{GPR32, GPR64_SP, View};
use crate::{At, EffectKind, Field, Machine, Op, Row, Trait};

type Combine = fn(Term, Term) -> Term;
/// An opcode's suffix, and which accesses may pass it.
type Order = (&'static str, EffectKind);

const SIZES: [(char, View, u32); 4] = [('B', View::W, 1), ('H', View::W, 2), ('W', View::W, 4), ('X', View::X, 8)];
const ORDERS: [Order; 4] =
    [("", EffectKind::Ordered), ("A", EffectKind::Acquire), ("L", EffectKind::Release), ("AL", EffectKind::Fence)];
const BASE: Field = Field::register("Rn", GPR64_SP);

/// What memory becomes, from what it held and `Rs`.
const UPDATES: [(&str, Combine); 9] = [
    ("LDADD", |old, value| old + value),
    ("LDCLR", |old, value| old & !value),
    ("LDEOR", |old, value| old ^ value),
    ("LDSET", |old, value| old | value),
    ("LDSMAX", |old, value| old.smax(value)),
    ("LDSMIN", |old, value| old.smin(value)),
    ("LDUMAX", |old, value| old.umax(value)),
    ("LDUMIN", |old, value| old.umin(value)),
    ("SWP", |_, value| value),
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (letter, view, bytes) in SIZES {
        let size = Size { letter, view, bytes };
        rows.extend(
            ["LDAR", "LDAPR", "LDXR", "LDAXR"].map(|name| size.ordered_load(name).needs_if(name == "LDAPR", "rcpc")),
        );
        rows.extend([size.release_store(), size.exclusive_store("STXR"), size.exclusive_store("STLXR")]);
        for order in ORDERS {
            rows.extend(UPDATES.map(|(name, combine)| size.update(name, order, combine).needs("lse")));
            rows.push(size.compare_and_swap(order).needs("lse"));
        }
    }
    rows.into_iter().map(|row| row.with(Trait::SideEffects)).collect()
}

/// An update into the zero register does not count as a load. It does not acquire, and `DMB LD` does not wait for it.
fn label(op: &Op) -> &'static str {
    let is_discarded = op.has("Rs") && op.storage("Rd").is_some_and(|result| result.places()[0].slot.is_zero());
    if is_discarded { Name::from(&format!("{} with no result", op.opcode())).as_str() } else { op.opcode() }
}

#[derive(Clone, Copy)]
struct Size {
    letter: char,
    view: View,
    bytes: u32,
}

impl Size {
    /// `access` gets the address. The instruction is also an effect of this kind.
    fn row(
        self,
        name: &str,
        fields: &[Field],
        kind: EffectKind,
        access: impl Fn(&mut Machine, At, u64) + Send + Sync + 'static,
    ) -> Row {
        let opcode = format!("{name}{}", self.letter);
        Row::new(opcode.as_str(), fields.iter().copied().chain([BASE]), move |m| {
            let (address, label) = (m.get("Rn"), label(m.op()));
            let occurrence = m.effect_of_kind(kind, label, &[address]);
            access(m, At::new(DATA, address).aligned(self.bytes), occurrence);
        })
    }

    fn value(self, m: &mut Machine, field: &str) -> Term {
        m.get(field).truncate(8 * self.bytes)
    }

    fn result(self) -> Field {
        Field::def("Rd", self.view.class())
    }

    fn source(self, name: &'static str) -> Field {
        Field::register(name, self.view.class())
    }

    fn ordered_load(self, name: &str) -> Row {
        let access = move |m: &mut Machine, at, _| {
            let value = m.load(at, self.bytes);
            put(m, "Rd", value.zext(self.view.bits()));
        };
        self.row(name, &[self.result()], EffectKind::Acquire, access).with(Trait::Loads)
    }

    fn release_store(self) -> Row {
        let access = move |m: &mut Machine, at, _| {
            let value = self.value(m, "Rt");
            m.store(at, value);
        };
        self.row("STLR", &[self.source("Rt")], EffectKind::Release, access).with(Trait::Stores)
    }

    fn exclusive_store(self, name: &str) -> Row {
        let access = move |m: &mut Machine, at, occurrence| {
            let (value, fails) = (self.value(m, "Rt"), m.outcome(occurrence, 0, 1));
            m.when(!fails, |m| m.store(at, value));
            put(m, "Rs", fails.zext(32));
        };
        let row = self
            .row(name, &[Field::def("Rs", GPR32), self.source("Rt")], EffectKind::Release, access)
            .with(Trait::Stores);
        row.rule("unpredictable-status", |op, _| !share(op, "Rs", "Rt") && !share(op, "Rs", "Rn"))
    }

    fn update(self, name: &str, order: Order, combine: Combine) -> Row {
        let access = move |m: &mut Machine, at, _| {
            let (old, value) = (m.load(at, self.bytes), self.value(m, "Rs"));
            m.store(at, combine(old, value));
            put(m, "Rd", old.zext(self.view.bits()));
        };
        let row = self.row(&format!("{name}{}", order.0), &[self.result(), self.source("Rs")], order.1, access);
        row.with(Trait::Loads).with(Trait::Stores)
    }

    fn compare_and_swap(self, order: Order) -> Row {
        let access = move |m: &mut Machine, at, _| {
            let (old, expected, value) = (m.load(at, self.bytes), self.value(m, "Rs"), self.value(m, "Rt"));
            m.when(old.equals(expected), |m| m.store(at, value));
            put(m, "Rd", old.zext(self.view.bits()));
        };
        let fields = [self.result(), self.source("Rs").tied("Rd"), self.source("Rt")];
        self.row(&format!("CAS{}", order.0), &fields, order.1, access).with(Trait::Loads).with(Trait::Stores)
    }
}
