//! Vectors of bytes, halfwords and words in general registers, as far as compilers select them.

use passproof_smt::Term;

use super::Binary;
use super::shift::{BY_IMMEDIATE, BY_REGISTER};
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Unit::{Alu32, Xtype};
use crate::targets::lanes::{join, lanes};

pub(super) fn rows() -> Vec<Definition> {
    [arithmetic(), comparisons(), shifts(), rearrangements()].concat()
}

fn zip(s: Term, t: Term, bits: u32, operation: impl Fn(Term, Term) -> Term) -> Term {
    join(lanes(s, bits).zip(lanes(t, bits)).map(|(s, t)| operation(s, t)))
}

fn arithmetic() -> Vec<Definition> {
    let mut all = vec![
        Alu32.value("A2_svaddh", "Rd=vaddh(Rs,Rt)", |[s, t]| zip(s, t, 16, |s, t| s + t)),
        Alu32.value("A2_svsubh", "Rd=vsubh(Rt,Rs)", |[t, s]| zip(t, s, 16, |t, s| t - s)),
        Xtype.value("A2_vabsh", "Rdd=vabsh(Rss)", |[s]| join(lanes(s, 16).map(Term::abs))),
        Xtype.value("A2_vabsw", "Rdd=vabsw(Rss)", |[s]| join(lanes(s, 32).map(Term::abs))),
    ];
    let operations: [(&str, [&str; 3], Binary); 6] = [
        ("vadd", ["ub", "h", "w"], |s, t| s + t),
        ("vsub", ["ub", "h", "w"], |s, t| s - t),
        ("vmax", ["b", "h", "w"], Term::smax),
        ("vmax", ["ub", "uh", "uw"], Term::umax),
        ("vmin", ["b", "h", "w"], Term::smin),
        ("vmin", ["ub", "uh", "uw"], Term::umin),
    ];
    for (name, sizes, operation) in operations {
        all.extend(sizes.into_iter().zip([8, 16, 32]).map(|(size, bits)| {
            let (opcode, syntax) = (format!("A2_{name}{size}"), format!("Rdd={name}{size}(Rss,Rtt)"));
            Xtype.value(&opcode, &syntax, move |[s, t]| zip(s, t, bits, operation))
        }));
    }
    all
}

/// A lane's result fills as many bits of the predicate as the lane has bytes.
fn comparisons() -> Vec<Definition> {
    let relations: [(&str, Binary); 3] = [("eq", Term::equals), ("gt", Term::sgt), ("gtu", Term::ugt)];
    let mut all = Vec::new();
    for (size, bits) in [('b', 8), ('h', 16), ('w', 32)] {
        for (name, holds) in relations {
            let compare = move |s: Term, t: Term| zip(s, t, bits, |s, t| holds(s, t).repeat(bits / 8));
            let (version, immediate) = match (size, name) {
                ('b', "eq") => (2, "#u8"),
                ('b', "gt") => (4, "#s8"),
                (_, "gtu") => (2, "#u7"),
                _ => (2, "#s8"),
            };
            let syntax = |second: &str| format!("Pd=vcmp{size}.{name}(Rss,{second})");
            all.push(Xtype.value(&format!("A{version}_vcmp{size}{name}"), &syntax("Rtt"), move |[s, t]| compare(s, t)));
            all.push(Xtype.value(&format!("A4_vcmp{size}{name}i"), &syntax(immediate), move |[s, i]| {
                compare(s, i.truncate(bits).repeat(64 / bits))
            }));
        }
    }
    all
}

fn shifts() -> Vec<Definition> {
    let mut all = Vec::new();
    for (size, bits, immediate) in [('h', 16, "#u4"), ('w', 32, "#u5")] {
        let by_immediate = BY_IMMEDIATE.map(|shift| ('i', immediate, shift));
        for (kind, amount, (name, shift)) in by_immediate.into_iter().chain(BY_REGISTER.map(|shift| ('r', "Rt", shift)))
        {
            let (opcode, syntax) = (format!("S2_{name}_{kind}_v{size}"), format!("Rdd=v{name}{size}(Rss,{amount})"));
            all.push(Xtype.value(&opcode, &syntax, move |[s, t]| join(lanes(s, bits).map(|lane| shift(lane, t)))));
        }
    }
    all
}

fn rearrangements() -> Vec<Definition> {
    let even = |vector: Term, bits: u32| join(lanes(vector, bits).step_by(2));
    let odd = |vector: Term, bits: u32| join(lanes(vector, bits).skip(1).step_by(2));
    let interleave = |high: Term, low: Term, bits: u32| zip(high, low, bits, Term::concat);
    let align = |t: Term, s: Term, bytes: Term| (t.concat(s) >> (bytes.truncate(3).zext(128) << 3)).truncate(64);
    let byte_mask = |predicate: Term| join(lanes(predicate, 1).map(|bit| bit.sext(8)));
    vec![
        Xtype.value("S2_vsplatrb", "Rd=vsplatb(Rs)", |[s]| s.truncate(8).repeat(4)),
        Xtype.value("S6_vsplatrbp", "Rdd=vsplatb(Rs)", |[s]| s.truncate(8).repeat(8)).since(62),
        Xtype.value("S2_vsplatrh", "Rdd=vsplath(Rs)", |[s]| s.truncate(16).repeat(4)),
        Xtype.value("S2_vsxtbh", "Rdd=vsxtbh(Rs)", |[s]| join(lanes(s, 8).map(|lane| lane.sext(16)))),
        Xtype.value("S2_vsxthw", "Rdd=vsxthw(Rs)", |[s]| join(lanes(s, 16).map(|lane| lane.sext(32)))),
        Xtype.value("S2_vzxtbh", "Rdd=vzxtbh(Rs)", |[s]| join(lanes(s, 8).map(|lane| lane.zext(16)))),
        Xtype.value("S2_vzxthw", "Rdd=vzxthw(Rs)", |[s]| join(lanes(s, 16).map(|lane| lane.zext(32)))),
        Xtype.value("S2_vtrunehb", "Rd=vtrunehb(Rss)", move |[s]| even(s, 8)),
        Xtype.value("S2_vtrunohb", "Rd=vtrunohb(Rss)", move |[s]| odd(s, 8)),
        Xtype.value("S2_vtrunewh", "Rdd=vtrunewh(Rss,Rtt)", move |[s, t]| even(s.concat(t), 16)),
        Xtype.value("S2_vtrunowh", "Rdd=vtrunowh(Rss,Rtt)", move |[s, t]| odd(s.concat(t), 16)),
        Xtype.value("S2_shuffeb", "Rdd=shuffeb(Rss,Rtt)", move |[s, t]| interleave(even(s, 8), even(t, 8), 8)),
        Xtype.value("S2_shuffob", "Rdd=shuffob(Rtt,Rss)", move |[t, s]| interleave(odd(t, 8), odd(s, 8), 8)),
        Xtype.value("S2_shuffeh", "Rdd=shuffeh(Rss,Rtt)", move |[s, t]| interleave(even(s, 16), even(t, 16), 16)),
        Xtype.value("S2_shuffoh", "Rdd=shuffoh(Rtt,Rss)", move |[t, s]| interleave(odd(t, 16), odd(s, 16), 16)),
        Alu32.value("S2_packhl", "Rdd=packhl(Rs,Rt)", move |[s, t]| interleave(s, t, 16)),
        Xtype.value("S2_valignib", "Rdd=valignb(Rtt,Rss,#u3)", move |[t, s, i]| align(t, s, i)),
        Xtype.value("S2_valignrb", "Rdd=valignb(Rtt,Rss,Pu)", move |[t, s, u]| align(t, s, u)),
        Xtype.value("C2_mask", "Rdd=mask(Pt)", move |[t]| byte_mask(t)),
        Xtype.value("C2_vmux", "Rdd=vmux(Pu,Rss,Rtt)", move |[u, s, t]| s & byte_mask(u) | t & !byte_mask(u)),
    ]
}
