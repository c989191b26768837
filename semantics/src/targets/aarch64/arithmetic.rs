//! Integer arithmetic and logic, comparisons and conditional selection.

use passproof_smt::Term;

use super::operands::{COND, Extend, Shift, ShiftKind, bit_mask, encodable, extended, get_rn, put};
use super::registers::{GPR32, GPR64, View};
use crate::targets::nzcv::{self, Nzcv};
use crate::{Class, Field, Machine, Range, Row};

type Compute = fn(&Machine, Term, Term) -> Term;
type SetFlags = fn(Term, Term) -> Nzcv;

#[derive(Clone, Copy)]
struct Alu {
    name: &'static str,
    result: Compute,
    flags: Option<SetFlags>,
}

const fn alu(name: &'static str, result: Compute, flags: Option<SetFlags>) -> Alu {
    Alu { name, result, flags }
}

const ADDITIVE: [Alu; 4] = [
    alu("ADD", |m, a, b| m.add(a, b), None),
    alu("SUB", |m, a, b| m.subtract(a, b), None),
    alu("ADDS", |m, a, b| m.add(a, b), Some(|a, b| nzcv::add(a, b).1)),
    alu("SUBS", |m, a, b| m.subtract(a, b), Some(|a, b| nzcv::subtract(a, b).1)),
];

const LOGICAL: [Alu; 4] = [
    alu("AND", |_, a, b| a & b, None),
    alu("ORR", |m, a, b| m.or(a, b), None),
    alu("EOR", |_, a, b| a ^ b, None),
    alu("ANDS", |_, a, b| a & b, Some(|a, b| logical_flags(a & b))),
];

/// These have no immediate form.
const INVERTING: [Alu; 4] = [
    alu("BIC", |_, a, b| a & !b, None),
    alu("ORN", |_, a, b| a | !b, None),
    alu("EON", |_, a, b| a ^ !b, None),
    alu("BICS", |_, a, b| a & !b, Some(|a, b| logical_flags(a & !b))),
];

fn logical_flags(result: Term) -> Nzcv {
    Nzcv::of(result, Term::bit(false), Term::bit(false))
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for view in [View::W, View::X] {
        for alu in ADDITIVE {
            rows.extend([alu.plain(view), alu.shifted(view, ShiftKind::Asr), alu.immediate(view)]);
            rows.push(alu.extended(view, "rx", GPR32));
            rows.extend((view == View::X).then(|| alu.extended(view, "rx64", GPR64)));
        }
        rows.extend(LOGICAL.map(|alu| alu.masked(view)));
        rows.extend(
            LOGICAL.iter().chain(&INVERTING).flat_map(|alu| [alu.plain(view), alu.shifted(view, ShiftKind::Ror)]),
        );
        rows.extend(carrying(view));
        rows.extend(two_sources(view));
        rows.extend(selections(view));
        rows.extend(conditional_comparisons(view));
    }
    rows.extend(multiplications());
    rows
}

impl Alu {
    /// `Rd = Rn op second`, where `second` reads the fields after `Rn`.
    fn row(
        self,
        form: String,
        [rd, rn]: [Class; 2],
        rest: &[Field],
        second: impl Fn(&mut Machine) -> Term + Send + Sync + 'static,
    ) -> Row {
        let fields = [Field::def("Rd", rd), Field::register("Rn", rn)].into_iter().chain(rest.iter().copied());
        let row = Row::new(format!("{}{form}", self.name).as_str(), fields, move |m| {
            let (a, b) = (get_rn(m), second(m));
            put(m, "Rd", (self.result)(m, a, b));
            if let Some(flags) = self.flags {
                flags(a, b).write(m);
            }
        });
        if self.flags.is_some() { row.writes("nzcv") } else { row }
    }

    /// With an immediate or an extended register, only the forms that set no flags can write the stack pointer.
    fn destination(self, view: View) -> Class {
        if self.flags.is_some() { view.class() } else { view.class_with_sp() }
    }

    fn plain(self, view: View) -> Row {
        let class = view.class();
        self.row(format!("{}rr", view.letter()), [class; 2], &[Field::register("Rm", class)], |m| m.get("Rm"))
    }

    fn shifted(self, view: View, last: ShiftKind) -> Row {
        let range = Range::between(0, Shift { kind: last, amount: 63 }.encode());
        let rest = [Field::register("Rm", view.class()), Field::immediate("shift", range)];
        let second = |m: &mut Machine| Shift::decode(m.immediate("shift")).apply(m.get("Rm"));
        let row = self.row(format!("{}rs", view.letter()), [view.class(); 2], &rest, second);
        encodable(row, "shift-amount", "shift", move |shift| Shift::decode(shift).amount < view.bits())
    }

    fn extended(self, view: View, form: &str, source: Class) -> Row {
        let rest = [Field::register("Rm", source), Field::unsigned("extend", 6)];
        let second = move |m: &mut Machine| Extend::decode(m.immediate("extend")).apply(m.get("Rm"), view.bits());
        let row =
            self.row(format!("{}{form}", view.letter()), [self.destination(view), view.class_with_sp()], &rest, second);
        encodable(row, "extension", "extend", move |encoded| {
            let extend = Extend::decode(encoded);
            extend.amount <= 4 && (view == View::W || (extend.from_bits == 64) == (source.bits == 64))
        })
    }

    fn immediate(self, view: View) -> Row {
        let rest = [Field::unsigned("imm", 12), Field::immediate("shift", Range::unsigned(1).scaled(12))];
        let second = move |m: &mut Machine| Shift::decode(m.immediate("shift")).apply(m.get_as("imm", view.bits()));
        self.row(format!("{}ri", view.letter()), [self.destination(view), view.class_with_sp()], &rest, second)
    }

    fn masked(self, view: View) -> Row {
        let bits = view.bits();
        let rest = [Field::unsigned("mask", if view == View::X { 13 } else { 12 })];
        let second =
            move |m: &mut Machine| Term::constant(bit_mask(m.immediate("mask"), bits).unwrap_or(0).into(), bits);
        let row = self.row(format!("{}ri", view.letter()), [self.destination(view), view.class()], &rest, second);
        encodable(row, "bit-mask", "mask", move |mask| bit_mask(mask, bits).is_some())
    }
}

fn three_registers(view: View) -> [Field; 3] {
    [Field::def("Rd", view.class()), Field::register("Rn", view.class()), Field::register("Rm", view.class())]
}

fn carrying(view: View) -> [Row; 4] {
    type WithCarry = fn(Term, Term, Term) -> (Term, Nzcv);
    let (add, subtract): (WithCarry, WithCarry) = (nzcv::add_with_carry, nzcv::subtract_with_carry);
    [("ADC", add, false), ("ADCS", add, true), ("SBC", subtract, false), ("SBCS", subtract, true)].map(
        |(name, compute, sets)| {
            let row = Row::new(format!("{name}{}r", view.letter()).as_str(), three_registers(view), move |m| {
                let (result, flags) = compute(m.get("Rn"), m.get("Rm"), Nzcv::read(m).carry);
                put(m, "Rd", result);
                if sets {
                    flags.write(m);
                }
            });
            if sets { row.reads("nzcv").writes("nzcv") } else { row.reads("nzcv") }
        },
    )
}

fn two_sources(view: View) -> [Row; 10] {
    fn modulo_width(amount: Term) -> Term {
        amount & i64::from(amount.width() - 1)
    }
    let operations: [(&str, &str, Compute); 10] = [
        ("LSLV", "r", |m, a, b| m.shift_left(a, modulo_width(b))),
        ("LSRV", "r", |m, a, b| m.shift_right(a, modulo_width(b))),
        ("ASRV", "r", |m, a, b| m.shift_right_signed(a, modulo_width(b))),
        ("RORV", "r", |_, a, b| a.rotate_right(modulo_width(b))),
        ("UDIV", "r", |_, a, b| b.is_zero().select(b, a.udiv(b))),
        ("SDIV", "r", |_, a, b| b.is_zero().select(b, a.sdiv(b))),
        ("UMIN", "rr", |_, a, b| a.umin(b)),
        ("UMAX", "rr", |_, a, b| a.umax(b)),
        ("SMIN", "rr", |_, a, b| a.smin(b)),
        ("SMAX", "rr", |_, a, b| a.smax(b)),
    ];
    operations.map(|(name, form, compute)| {
        Row::new(format!("{name}{}{form}", view.letter()).as_str(), three_registers(view), move |m| {
            let (a, b) = (m.get("Rn"), m.get("Rm"));
            put(m, "Rd", compute(m, a, b));
        })
        .needs_if(name.ends_with("MIN") || name.ends_with("MAX"), "cssc")
    })
}

/// `Rd = if cond then Rn else otherwise(Rm)`.
pub(super) fn selection(opcode: &str, view: View, otherwise: fn(Term) -> Term) -> Row {
    let meaning = move |m: &mut Machine| {
        let result = condition(m).select(m.get("Rn"), otherwise(m.get("Rm")));
        put(m, "Rd", result);
    };
    Row::new(opcode, three_registers(view).into_iter().chain([COND]), meaning).reads("nzcv")
}

fn selections(view: View) -> [Row; 4] {
    let row = |name: &str, otherwise| selection(&format!("{name}{}r", view.letter()), view, otherwise);
    [row("CSEL", |b| b), row("CSINC", |b| b + 1), row("CSINV", |b| !b), row("CSNEG", |b| -b)]
}

pub(super) fn condition(m: &mut Machine) -> Term {
    let code = m.immediate("cond");
    nzcv::condition(m, code)
}

fn conditional_comparisons(view: View) -> Vec<Row> {
    let comparisons: [(&str, SetFlags); 2] =
        [("CCMN", |a, b| nzcv::add(a, b).1), ("CCMP", |a, b| nzcv::subtract(a, b).1)];
    let seconds = [('i', Field::unsigned("imm", 5)), ('r', Field::register("Rm", view.class()))];
    let row = |(name, compare): (&str, SetFlags), (form, second): (char, Field)| {
        let fields = [Field::register("Rn", view.class()), second, Field::unsigned("nzcv", 4), COND];
        let meaning = move |m: &mut Machine| {
            let (compared, given) = (compare(m.get("Rn"), m.get_as(second.name, view.bits())), m.get_as("nzcv", 4));
            Nzcv::from_bits(condition(m).select(compared.bits(), given)).write(m);
        };
        Row::new(format!("{name}{}{form}", view.letter()).as_str(), fields, meaning).reads("nzcv").writes("nzcv")
    };
    comparisons.into_iter().flat_map(|comparison| seconds.map(|second| row(comparison, second))).collect()
}

/// LLVM does not say which of the two steps a wrap flag on these is about, so it counts for neither.
fn multiplications() -> Vec<Row> {
    let accumulating = |opcode: &str, factor: View, sum: View, is_signed: bool, adds: bool| {
        let (factor, class) = (factor.class(), sum.class());
        let fields = [
            Field::def("Rd", class),
            Field::register("Rn", factor),
            Field::register("Rm", factor),
            Field::register("Ra", class),
        ];
        Row::new(opcode, fields, move |m| {
            let [a, b] = ["Rn", "Rm"].map(|field| extended(m.get(field), is_signed, class.bits));
            let result = if adds { m.get("Ra") + a * b } else { m.get("Ra") - a * b };
            put(m, "Rd", result);
        })
    };
    let high = |opcode: &str, is_signed: bool| {
        Row::new(opcode, three_registers(View::X), move |m| {
            let [a, b] = ["Rn", "Rm"].map(|field| extended(m.get(field), is_signed, 128));
            put(m, "Rd", (a * b).extract(64, 64));
        })
    };
    vec![
        accumulating("MADDWrrr", View::W, View::W, false, true),
        accumulating("MADDXrrr", View::X, View::X, false, true),
        accumulating("MSUBWrrr", View::W, View::W, false, false),
        accumulating("MSUBXrrr", View::X, View::X, false, false),
        accumulating("UMADDLrrr", View::W, View::X, false, true),
        accumulating("SMADDLrrr", View::W, View::X, true, true),
        accumulating("UMSUBLrrr", View::W, View::X, false, false),
        accumulating("SMSUBLrrr", View::W, View::X, true, false),
        high("UMULHrr", false),
        high("SMULHrr", true),
    ]
}
