//! Comparisons and predicate logic.

use passproof_smt::Term;

use super::{AND_INTO, Binary, OR_INTO};
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Mark;
use crate::targets::hexagon::form::Unit::{Alu32, Control, Xtype};

pub(super) fn rows() -> Vec<Definition> {
    [words(), other_sizes(), bit_tests(), logic()].concat()
}

fn words() -> Vec<Definition> {
    vec![
        Alu32.value("C2_cmpeq", "Pd=cmp.eq(Rs,Rt)", |[s, t]| s.equals(t)),
        Alu32.value("C2_cmpeqi", "Pd=cmp.eq(Rs,#s10x)", |[s, i]| s.equals(i)),
        Alu32.value("C2_cmpgt", "Pd=cmp.gt(Rs,Rt)", |[s, t]| s.sgt(t)),
        Alu32.value("C2_cmpgti", "Pd=cmp.gt(Rs,#s10x)", |[s, i]| s.sgt(i)),
        Alu32.value("C2_cmpgtu", "Pd=cmp.gtu(Rs,Rt)", |[s, t]| s.ugt(t)),
        Alu32.value("C2_cmpgtui", "Pd=cmp.gtu(Rs,#u9x)", |[s, i]| s.ugt(i)),
        Alu32.value("C4_cmpneq", "Pd=!cmp.eq(Rs,Rt)", |[s, t]| !s.equals(t)),
        Alu32.value("C4_cmpneqi", "Pd=!cmp.eq(Rs,#s10x)", |[s, i]| !s.equals(i)),
        Alu32.value("C4_cmplte", "Pd=!cmp.gt(Rs,Rt)", |[s, t]| !s.sgt(t)),
        Alu32.value("C4_cmpltei", "Pd=!cmp.gt(Rs,#s10x)", |[s, i]| !s.sgt(i)),
        Alu32.value("C4_cmplteu", "Pd=!cmp.gtu(Rs,Rt)", |[s, t]| !s.ugt(t)),
        Alu32.value("C4_cmplteui", "Pd=!cmp.gtu(Rs,#u9x)", |[s, i]| !s.ugt(i)),
        Alu32.value("A4_rcmpeq", "Rd=cmp.eq(Rs,Rt)", |[s, t]| s.equals(t)),
        Alu32.value("A4_rcmpeqi", "Rd=cmp.eq(Rs,#s8x)", |[s, i]| s.equals(i)),
        Alu32.value("A4_rcmpneq", "Rd=!cmp.eq(Rs,Rt)", |[s, t]| !s.equals(t)),
        Alu32.value("A4_rcmpneqi", "Rd=!cmp.eq(Rs,#s8x)", |[s, i]| !s.equals(i)),
    ]
}

fn other_sizes() -> Vec<Definition> {
    vec![
        Xtype.value("C2_cmpeqp", "Pd=cmp.eq(Rss,Rtt)", |[s, t]| s.equals(t)),
        Xtype.value("C2_cmpgtp", "Pd=cmp.gt(Rss,Rtt)", |[s, t]| s.sgt(t)),
        Xtype.value("C2_cmpgtup", "Pd=cmp.gtu(Rss,Rtt)", |[s, t]| s.ugt(t)),
        Xtype.value("A4_cmpbeq", "Pd=cmpb.eq(Rs,Rt)", |[s, t]| s.truncate(8).equals(t.truncate(8))),
        Xtype.value("A4_cmpbgt", "Pd=cmpb.gt(Rs,Rt)", |[s, t]| s.truncate(8).sgt(t.truncate(8))),
        Xtype.value("A4_cmpbgtu", "Pd=cmpb.gtu(Rs,Rt)", |[s, t]| s.truncate(8).ugt(t.truncate(8))),
        Xtype.value("A4_cmpbeqi", "Pd=cmpb.eq(Rs,#u8)", |[s, i]| s.truncate(8).equals(i.truncate(8))),
        Xtype.value("A4_cmpbgti", "Pd=cmpb.gt(Rs,#s8)", |[s, i]| s.truncate(8).sgt(i.truncate(8))),
        Xtype.value("A4_cmpbgtui", "Pd=cmpb.gtu(Rs,#u7x)", |[s, i]| s.truncate(8).zext(32).ugt(i)),
        Xtype.value("A4_cmpheq", "Pd=cmph.eq(Rs,Rt)", |[s, t]| s.truncate(16).equals(t.truncate(16))),
        Xtype.value("A4_cmphgt", "Pd=cmph.gt(Rs,Rt)", |[s, t]| s.truncate(16).sgt(t.truncate(16))),
        Xtype.value("A4_cmphgtu", "Pd=cmph.gtu(Rs,Rt)", |[s, t]| s.truncate(16).ugt(t.truncate(16))),
        Xtype.value("A4_cmpheqi", "Pd=cmph.eq(Rs,#s8x)", |[s, i]| s.truncate(16).sext(32).equals(i)),
        Xtype.value("A4_cmphgti", "Pd=cmph.gt(Rs,#s8x)", |[s, i]| s.truncate(16).sext(32).sgt(i)),
        Xtype.value("A4_cmphgtui", "Pd=cmph.gtu(Rs,#u7x)", |[s, i]| s.truncate(16).zext(32).ugt(i)),
    ]
}

fn bit_tests() -> Vec<Definition> {
    vec![
        Xtype.value("C2_bitsclr", "Pd=bitsclr(Rs,Rt)", |[s, t]| (s & t).is_zero()),
        Xtype.value("C2_bitsclri", "Pd=bitsclr(Rs,#u6)", |[s, i]| (s & i).is_zero()),
        Xtype.value("C2_bitsset", "Pd=bitsset(Rs,Rt)", |[s, t]| (s & t).equals(t)),
        Xtype.value("C4_nbitsclr", "Pd=!bitsclr(Rs,Rt)", |[s, t]| !(s & t).is_zero()),
        Xtype.value("C4_nbitsclri", "Pd=!bitsclr(Rs,#u6)", |[s, i]| !(s & i).is_zero()),
        Xtype.value("C4_nbitsset", "Pd=!bitsset(Rs,Rt)", |[s, t]| !(s & t).equals(t)),
        Xtype.value("S2_tstbit_i", "Pd=tstbit(Rs,#u5)", |[s, i]| (s >> i).bit_at(0)),
        Xtype.value("S2_tstbit_r", "Pd=tstbit(Rs,Rt)", |[s, t]| (s >> (t & 0x7f)).bit_at(0)),
        Xtype.value("S4_ntstbit_i", "Pd=!tstbit(Rs,#u5)", |[s, i]| !(s >> i).bit_at(0)),
        Xtype.value("S4_ntstbit_r", "Pd=!tstbit(Rs,Rt)", |[s, t]| !(s >> (t & 0x7f)).bit_at(0)),
    ]
}

fn logic() -> Vec<Definition> {
    let mut all = vec![
        Control.value("C2_not", "Pd=not(Ps)", |[s]| !s),
        Control.value("C2_xor", "Pd=xor(Ps,Pt)", |[s, t]| s ^ t),
        Control.value("C2_any8", "Pd=any8(Ps)", |[s]| s.is_nonzero()),
        Control.value("C2_all8", "Pd=all8(Ps)", |[s]| (!s).is_zero()),
        Control.value("PS_true", "Pd=true", |[]| Term::ones(8)).marked(Mark::Pseudo),
        Control.value("PS_false", "Pd=false", |[]| Term::zero(8)).marked(Mark::Pseudo),
    ];
    let operations: [(&str, &str, Binary); 4] = [
        ("and", "and(Pt,Pu)", |t, u| t & u),
        ("andn", "and(Pt,!Pu)", |t, u| t & !u),
        ("or", "or(Pt,Pu)", |t, u| t | u),
        ("orn", "or(Pt,!Pu)", |t, u| t | !u),
    ];
    for (name, syntax, inner) in operations {
        all.push(Control.value_with(&format!("C2_{name}"), &format!("Pd={syntax}"), move |m, [t, u]| {
            // `PS_true` and `PS_false` become these, of one undefined register and its opposite.
            let is_constant = name.ends_with('n') && m.op().register(1) == m.op().register(2) && t == u;
            if is_constant { inner(Term::zero(8), Term::zero(8)).poisoned_if(t.poison()) } else { inner(t, u) }
        }));
        all.extend([AND_INTO, OR_INTO].map(|(first, _, outer)| {
            let (opcode, syntax) = (format!("C4_{first}_{name}"), format!("Pd={first}(Ps,{syntax})"));
            Control.value(&opcode, &syntax, move |[s, t, u]| outer(s, inner(t, u)))
        }));
    }
    all
}
