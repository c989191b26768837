//! Shifts and rotations, alone and with an accumulation.

use passproof_smt::Term;

use super::{ADD_TO, AND_INTO, Accumulation, OR_INTO, SUBTRACT_FROM, XOR_INTO, saturate};
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Unit::Xtype;

/// Takes a value, and an amount of any width.
pub(super) type Shift = fn(Term, Term) -> Term;

pub(super) const BY_IMMEDIATE: [(&str, Shift); 3] = [
    ("asl", |s, i| s << i.resize(s.width())),
    ("asr", |s, i| s.ashr(i.resize(s.width()))),
    ("lsr", |s, i| s >> i.resize(s.width())),
];

/// The low seven bits of a register are a signed amount, and a negative one shifts the other way.
pub(super) const BY_REGISTER: [(&str, Shift); 4] = [
    ("asl", |s, t| t.bit_at(6).select(s.ashr(-amount(s, t)), s << amount(s, t))),
    ("asr", |s, t| t.bit_at(6).select(s << -amount(s, t), s.ashr(amount(s, t)))),
    ("lsl", shift_left_by_register),
    ("lsr", shift_right_by_register),
];

fn amount(s: Term, t: Term) -> Term {
    t.truncate(7).sext(s.width())
}

fn shift_left_by_register(s: Term, t: Term) -> Term {
    t.bit_at(6).select(s >> -amount(s, t), s << amount(s, t))
}

pub(super) fn shift_right_by_register(s: Term, t: Term) -> Term {
    t.bit_at(6).select(s << -amount(s, t), s >> amount(s, t))
}

pub(super) fn rows() -> Vec<Definition> {
    let mut all = vec![
        Xtype.value("S2_addasl_rrri", "Rd=addasl(Rt,Rs,#u3)", |[t, s, i]| t + (s << i)),
        Xtype.value("S4_lsli", "Rd=lsl(#s6,Rt)", |[i, t]| shift_left_by_register(i, t)),
        Xtype.value("S2_asr_i_r_rnd", "Rd=asr(Rs,#u5):rnd", |[s, i]| round(s, i)),
        Xtype.value("S2_asr_i_p_rnd", "Rdd=asr(Rss,#u6):rnd", |[s, i]| round(s, i)),
        Xtype.value_with("S2_asl_i_r_sat", "Rd=asl(Rs,#u5):sat", |m, [s, i]| saturate(m, s.sext(64) << i.zext(64), 32)),
    ];
    let exclusive_or = ("xacc", XOR_INTO.1, XOR_INTO.2);
    for (size, operands) in [('r', "Rs,#u5"), ('p', "Rss,#u6")] {
        for (name, shift) in BY_IMMEDIATE {
            let extra = (name != "asr").then_some(exclusive_or);
            all.extend(family(&format!("S2_{name}_i_{size}"), &format!("{name}({operands})"), shift, extra));
        }
        let rotate: Shift = |s, i| s.rotate_left(i.resize(s.width()));
        let rotations = family(&format!("S6_rol_i_{size}"), &format!("rol({operands})"), rotate, Some(exclusive_or));
        all.extend(rotations.into_iter().map(|rotation| rotation.since(60)));
    }
    for (name, shift) in BY_REGISTER {
        all.extend(family(&format!("S2_{name}_r_r"), &format!("{name}(Rs,Rt)"), shift, None));
        all.extend(family(&format!("S2_{name}_r_p"), &format!("{name}(Rss,Rt)"), shift, Some(XOR_INTO)));
    }
    for (name, shift) in [BY_IMMEDIATE[0], BY_IMMEDIATE[2]] {
        let operations = [("add", ADD_TO.2), ("sub", SUBTRACT_FROM.2), ("and", AND_INTO.2), ("or", OR_INTO.2)];
        all.extend(operations.map(|(outer, operation)| {
            let (opcode, syntax) = (format!("S4_{outer}i_{name}_ri"), format!("Rx={outer}(#u8x,{name}(Rx,#U5))"));
            Xtype.value(&opcode, &syntax, move |[i, x, amount]| operation(i, shift(x, amount)))
        }));
    }
    all
}

/// A shift with the accumulations that every shift has, and one more.
fn family(opcode: &str, operation: &str, shift: Shift, extra: Option<Accumulation>) -> Vec<Definition> {
    let (result, accumulator) = if opcode.ends_with('p') { ("Rdd", "Rxx") } else { ("Rd", "Rx") };
    let mut all = vec![Xtype.value(opcode, &format!("{result}={operation}"), move |[s, t]| shift(s, t))];
    for (suffix, sign, accumulate) in [ADD_TO, SUBTRACT_FROM, AND_INTO, OR_INTO].into_iter().chain(extra) {
        let (opcode, syntax) = (format!("{opcode}_{suffix}"), format!("{accumulator}{sign}{operation}"));
        all.push(Xtype.value(&opcode, &syntax, move |[x, s, t]| accumulate(x, shift(s, t))));
    }
    all
}

fn round(s: Term, amount: Term) -> Term {
    let shifted = s.ashr(amount.resize(s.width()));
    shifted.ashr(1) + (shifted & 1)
}
