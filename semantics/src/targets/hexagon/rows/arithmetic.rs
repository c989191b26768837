//! Addition, logic and saturation.

use passproof_smt::Term;

use super::{AND_INTO, Binary, OR_INTO, XOR_INTO, saturate, saturate_unsigned};
use crate::Machine;
use crate::targets::hexagon::definition::{Definition, set_result};
use crate::targets::hexagon::form::Mark;
use crate::targets::hexagon::form::Unit::{Alu32, Xtype};

pub(super) fn rows() -> Vec<Definition> {
    [predicable(), words(), pairs(), compound(), saturating(), halfwords()].concat()
}

fn predicable() -> Vec<Definition> {
    let add = Alu32.value_with("A2_add", "Rd=add(Rs,Rt)", |m, [s, t]| m.add(s, t));
    let add_immediate = add.renamed("A2_addi", "Rd=add(Rs,#s16x)");
    let mut all = add.renamed("", "Rd=add(Rs,#s8x)").conditional(|sense, new| format!("A2_paddi{sense}{new}")).to_vec();
    all.push(add_immediate);
    for (name, plain) in [
        ("add", add),
        ("sub", Alu32.value_with("A2_sub", "Rd=sub(Rt,Rs)", |m, [t, s]| m.subtract(t, s))),
        ("and", Alu32.value("A2_and", "Rd=and(Rs,Rt)", |[s, t]| s & t)),
        ("or", Alu32.value_with("A2_or", "Rd=or(Rs,Rt)", |m, [s, t]| m.or(s, t))),
        ("xor", Alu32.value("A2_xor", "Rd=xor(Rs,Rt)", |[s, t]| s ^ t)),
    ] {
        all.extend(plain.conditional(|sense, new| format!("A2_p{name}{sense}{new}")));
        all.push(plain);
    }
    all
}

fn words() -> Vec<Definition> {
    vec![
        Alu32.value("A2_subri", "Rd=sub(#s10x,Rs)", |[i, s]| i - s),
        Alu32.value("A2_andir", "Rd=and(Rs,#s10x)", |[s, i]| s & i),
        Alu32.value_with("A2_orir", "Rd=or(Rs,#s10x)", |m, [s, i]| m.or(s, i)),
        Alu32.value("A4_andn", "Rd=and(Rt,~Rs)", |[t, s]| t & !s),
        Alu32.value("A4_orn", "Rd=or(Rt,~Rs)", |[t, s]| t | !s),
        Alu32.value("A2_neg", "Rd=neg(Rs)", |[s]| -s),
        Alu32.value("A2_not", "Rd=not(Rs)", |[s]| !s),
        Xtype.value("A2_abs", "Rd=abs(Rs)", |[s]| s.abs()),
        Xtype.value("A2_max", "Rd=max(Rs,Rt)", |[s, t]| s.smax(t)),
        Xtype.value("A2_maxu", "Rd=maxu(Rs,Rt)", |[s, t]| s.umax(t)),
        Xtype.value("A2_min", "Rd=min(Rt,Rs)", |[t, s]| t.smin(s)),
        Xtype.value("A2_minu", "Rd=minu(Rt,Rs)", |[t, s]| t.umin(s)),
    ]
}

fn pairs() -> Vec<Definition> {
    vec![
        Xtype.value_with("A2_addp", "Rdd=add(Rss,Rtt)", |m, [s, t]| m.add(s, t)),
        Xtype.value_with("A2_subp", "Rdd=sub(Rtt,Rss)", |m, [t, s]| m.subtract(t, s)),
        Xtype.value("A2_addsp", "Rdd=add(Rs,Rtt)", |[s, t]| s.sext(64) + t),
        Xtype.value("A2_addspl", "Rdd=add(Rss,Rtt):raw:lo", |[s, t]| s.extract(0, 32).sext(64) + t),
        Xtype.value("A2_addsph", "Rdd=add(Rss,Rtt):raw:hi", |[s, t]| s.extract(32, 32).sext(64) + t),
        Xtype.value("A2_andp", "Rdd=and(Rss,Rtt)", |[s, t]| s & t),
        Xtype.value_with("A2_orp", "Rdd=or(Rss,Rtt)", |m, [s, t]| m.or(s, t)),
        Xtype.value("A2_xorp", "Rdd=xor(Rss,Rtt)", |[s, t]| s ^ t),
        Xtype.value("A4_andnp", "Rdd=and(Rtt,~Rss)", |[t, s]| t & !s),
        Xtype.value("A4_ornp", "Rdd=or(Rtt,~Rss)", |[t, s]| t | !s),
        Xtype.value("A2_negp", "Rdd=neg(Rss)", |[s]| -s),
        Xtype.value("A2_notp", "Rdd=not(Rss)", |[s]| !s),
        Xtype.value("A2_absp", "Rdd=abs(Rss)", |[s]| s.abs()),
        Xtype.value("A2_maxp", "Rdd=max(Rss,Rtt)", |[s, t]| s.smax(t)),
        Xtype.value("A2_maxup", "Rdd=maxu(Rss,Rtt)", |[s, t]| s.umax(t)),
        Xtype.value("A2_minp", "Rdd=min(Rtt,Rss)", |[t, s]| t.smin(s)),
        Xtype.value("A2_minup", "Rdd=minu(Rtt,Rss)", |[t, s]| t.umin(s)),
        Xtype
            .action("A4_addp_c", "Rdd=add(Rss,Rtt,Px):carry", |m, [s, t, x]| add_with_carry(m, s, t, x))
            .marked(Mark::LatePredicate),
        Xtype
            .action("A4_subp_c", "Rdd=sub(Rss,Rtt,Px):carry", |m, [s, t, x]| add_with_carry(m, s, !t, x))
            .marked(Mark::LatePredicate),
    ]
}

fn add_with_carry(m: &mut Machine, s: Term, t: Term, carry: Term) {
    let (sum, carry, _) = s.add_with_carry(t, carry.bit_at(0));
    m.set(0, sum);
    set_result(m, 1, carry);
}

/// Two operations in one instruction.
fn compound() -> Vec<Definition> {
    let mut all = vec![
        Xtype.value("S4_addaddi", "Rd=add(Rs,add(Ru,#s6x))", |[s, u, i]| s + u + i),
        Xtype.value("S4_subaddi", "Rd=add(Rs,sub(#s6x,Ru))", |[s, i, u]| s + i - u),
        Xtype.value("M2_acci", "Rx+=add(Rs,Rt)", |[x, s, t]| x + (s + t)),
        Xtype.value("M2_accii", "Rx+=add(Rs,#s8x)", |[x, s, i]| x + (s + i)),
        Xtype.value("M2_nacci", "Rx-=add(Rs,Rt)", |[x, s, t]| x - (s + t)),
        Xtype.value("M2_naccii", "Rx-=add(Rs,#s8x)", |[x, s, i]| x - (s + i)),
        Xtype.value("M2_subacc", "Rx+=sub(Rt,Rs)", |[x, t, s]| x + (t - s)),
        Xtype.value("S4_or_andi", "Rx|=and(Rs,#s10x)", |[x, s, i]| x | (s & i)),
        Xtype.value("S4_or_ori", "Rx|=or(Rs,#s10x)", |[x, s, i]| x | (s | i)),
        Xtype.value("S4_or_andix", "Rx=or(Ru,and(Rx,#s10x))", |[u, x, i]| u | (x & i)),
        Xtype.value("M4_xor_xacc", "Rxx^=xor(Rss,Rtt)", |[x, s, t]| x ^ (s ^ t)),
    ];
    let inner: [(&str, &str, Binary); 4] = [
        ("and", "and(Rs,Rt)", |s, t| s & t),
        ("andn", "and(Rs,~Rt)", |s, t| s & !t),
        ("or", "or(Rs,Rt)", |s, t| s | t),
        ("xor", "xor(Rs,Rt)", |s, t| s ^ t),
    ];
    for (outer, sign, accumulate) in [AND_INTO, OR_INTO, XOR_INTO] {
        all.extend(inner.map(|(name, syntax, operation)| {
            let opcode =
                if (outer, name) == ("xor", "xor") { "M2_xor_xacc".into() } else { format!("M4_{outer}_{name}") };
            Xtype.value(&opcode, &format!("Rx{sign}{syntax}"), move |[x, s, t]| accumulate(x, operation(s, t)))
        }));
    }
    all
}

fn saturating() -> Vec<Definition> {
    vec![
        Alu32.value_with("A2_addsat", "Rd=add(Rs,Rt):sat", |m, [s, t]| saturate(m, s.sext(33) + t.sext(33), 32)),
        Alu32.value_with("A2_subsat", "Rd=sub(Rt,Rs):sat", |m, [t, s]| saturate(m, t.sext(33) - s.sext(33), 32)),
        Xtype.value_with("A2_addpsat", "Rdd=add(Rss,Rtt):sat", |m, [s, t]| saturate(m, s.sext(65) + t.sext(65), 64)),
        Xtype.value_with("A2_abssat", "Rd=abs(Rs):sat", |m, [s]| saturate(m, s.sext(33).abs(), 32)),
        Xtype.value_with("A2_negsat", "Rd=neg(Rs):sat", |m, [s]| saturate(m, -s.sext(33), 32)),
        Xtype.value_with("A2_sat", "Rd=sat(Rss)", |m, [s]| saturate(m, s, 32)),
        Xtype.value_with("A2_satb", "Rd=satb(Rs)", |m, [s]| saturate(m, s, 8).sext(32)),
        Xtype.value_with("A2_sath", "Rd=sath(Rs)", |m, [s]| saturate(m, s, 16).sext(32)),
        Xtype.value_with("A2_satub", "Rd=satub(Rs)", |m, [s]| saturate_unsigned(m, s, 8).zext(32)),
        Xtype.value_with("A2_satuh", "Rd=satuh(Rs)", |m, [s]| saturate_unsigned(m, s, 16).zext(32)),
    ]
}

/// `Rd=add(Rt.l,Rs.[hl])[:sat]` and `Rd=add(Rt.[hl],Rs.[hl])[:sat]:<<16`, and the same for `sub`.
fn halfwords() -> Vec<Definition> {
    // The name of the result's place, the halves as the opcode and as the syntax name them, and the shift.
    const PLACES: [(&str, &str, [char; 2], &str); 6] = [
        ("l16", "ll", ['l', 'l'], ""),
        ("l16", "hl", ['l', 'h'], ""),
        ("h16", "ll", ['l', 'l'], ":<<16"),
        ("h16", "lh", ['l', 'h'], ":<<16"),
        ("h16", "hl", ['h', 'l'], ":<<16"),
        ("h16", "hh", ['h', 'h'], ":<<16"),
    ];
    let operations: [(&str, Binary); 2] = [("add", |t, s| t + s), ("sub", |t, s| t - s)];
    let mut all = Vec::new();
    for (name, operation) in operations {
        for (place, halves, [first, second], shift) in PLACES {
            let opcode = |saturation: &str| format!("A2_{name}h_{place}{saturation}_{halves}");
            let syntax = |saturation: &str| format!("Rd={name}(Rt.{first},Rs.{second}){saturation}{shift}");
            let widen = move |half: Term| if shift.is_empty() { half.sext(32) } else { half.concat(Term::zero(16)) };
            all.push(Xtype.value(&opcode(""), &syntax(""), move |[t, s]| widen(operation(t, s))));
            all.push(Xtype.value_with(&opcode("_sat"), &syntax(":sat"), move |m, [t, s]| {
                widen(saturate(m, operation(t.sext(17), s.sext(17)), 16))
            }));
        }
    }
    all
}
