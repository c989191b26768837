//! Bit fields, single bits and bit counts.

use passproof_smt::Term;

use super::shift::shift_right_by_register;
use super::{Binary, Unary, low_bits};
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Unit::Xtype;

pub(super) fn rows() -> Vec<Definition> {
    [fields(), single_bits(), counts()].concat()
}

fn fields() -> Vec<Definition> {
    let unsigned = Xtype.value("S2_extractu", "Rd=extractu(Rs,#u5,#U5)", |[s, width, offset]| {
        s >> offset.resize(s.width()) & low_bits(width, s.width())
    });
    let signed = Xtype.value("S4_extract", "Rd=extract(Rs,#u5,#U5)", |[s, width, offset]| {
        sign_extend(s >> offset.resize(s.width()), width)
    });
    let inserting =
        Xtype.value("S2_insert", "Rx=insert(Rs,#u5,#U5)", |[x, s, width, offset]| insert(x, s, width, offset));
    // A pair holds the width in its high word, and a signed offset in its low one.
    let unsigned_by_pair = Xtype.value("S2_extractu_rp", "Rd=extractu(Rs,Rtt)", |[s, t]| {
        shift_right_by_register(s, t) & low_bits(t.extract(32, 6), s.width())
    });
    let signed_by_pair = Xtype.value("S4_extract_rp", "Rd=extract(Rs,Rtt)", |[s, t]| {
        sign_extend(shift_right_by_register(s.zext(64), t), t.extract(32, 6)).truncate(s.width())
    });
    let inserting_by_pair = Xtype.value("S2_insert_rp", "Rx=insert(Rs,Rtt)", |[x, s, t]| {
        t.bit_at(6).select(Term::zero(x.width()), insert(x, s, t.extract(32, 6), t.truncate(6)))
    });
    vec![
        unsigned.renamed("S2_extractup", "Rdd=extractu(Rss,#u6,#U6)"),
        signed.renamed("S4_extractp", "Rdd=extract(Rss,#u6,#U6)"),
        inserting.renamed("S2_insertp", "Rxx=insert(Rss,#u6,#U6)"),
        unsigned_by_pair.renamed("S2_extractup_rp", "Rdd=extractu(Rss,Rtt)"),
        signed_by_pair.renamed("S4_extractp_rp", "Rdd=extract(Rss,Rtt)"),
        inserting_by_pair.renamed("S2_insertp_rp", "Rxx=insert(Rss,Rtt)"),
        unsigned,
        signed,
        inserting,
        unsigned_by_pair,
        signed_by_pair,
        inserting_by_pair,
        Xtype.value("S2_mask", "Rd=mask(#u5,#U5)", |[width, offset]| low_bits(width, 32) << offset).since(66),
        Xtype.value("A4_bitspliti", "Rdd=bitsplit(Rs,#u5)", |[s, i]| split(s, i)),
        Xtype.value("A4_bitsplit", "Rdd=bitsplit(Rs,Rt)", |[s, t]| split(s, t & 31)),
        Xtype.value("A2_swiz", "Rd=swiz(Rs)", |[s]| s.swap_bytes()),
        Xtype.value("S2_brev", "Rd=brev(Rs)", |[s]| s.reverse_bits()),
        Xtype.value("S2_brevp", "Rdd=brev(Rss)", |[s]| s.reverse_bits()),
        Xtype.value("S2_lfsp", "Rdd=lfs(Rss,Rtt)", |[s, t]| (s & t).count_ones().bit_at(0).concat(s.extract(1, 63))),
    ]
}

/// From the `width` low bits; of none, it is zero.
fn sign_extend(value: Term, width: Term) -> Term {
    let unused = -width.resize(value.width()) + i64::from(value.width());
    (value << unused).ashr(unused)
}

fn insert(x: Term, s: Term, width: Term, offset: Term) -> Term {
    let (mask, offset) = (low_bits(width, x.width()), offset.resize(x.width()));
    x & !(mask << offset) | (s & mask) << offset
}

fn split(s: Term, at: Term) -> Term {
    (s >> at).concat(s & low_bits(at, 32))
}

/// A register's low seven bits are a signed position, so one outside the word changes nothing.
fn single_bits() -> Vec<Definition> {
    let changes: [(&str, Binary); 3] =
        [("setbit", |s, bit| s | bit), ("clrbit", |s, bit| s & !bit), ("togglebit", |s, bit| s ^ bit)];
    let forms = changes.map(|(name, change)| {
        let behaviour = move |[s, t]: [Term; 2]| change(s, Term::constant(1, 32) << (t & 0x7f));
        [
            Xtype.value(&format!("S2_{name}_i"), &format!("Rd={name}(Rs,#u5)"), behaviour),
            Xtype.value(&format!("S2_{name}_r"), &format!("Rd={name}(Rs,Rt)"), behaviour),
        ]
    });
    forms.concat()
}

fn counts() -> Vec<Definition> {
    let counters: [(&str, Unary); 5] = [
        ("cl0", Term::leading_zeros),
        ("cl1", |s| (!s).leading_zeros()),
        ("clb", leading_bits),
        ("ct0", Term::trailing_zeros),
        ("ct1", |s| (!s).trailing_zeros()),
    ];
    let mut all = vec![
        Xtype.value("S2_clbnorm", "Rd=normamt(Rs)", |[s]| normalisation(s)),
        Xtype.value("S4_clbpnorm", "Rd=normamt(Rss)", |[s]| normalisation(s)),
        Xtype.value("S4_clbaddi", "Rd=add(clb(Rs),#s6)", |[s, i]| leading_bits(s) + i),
        Xtype.value("S4_clbpaddi", "Rd=add(clb(Rss),#s6)", |[s, i]| leading_bits(s) + i),
        Xtype.value("S5_popcountp", "Rd=popcount(Rss)", |[s]| s.count_ones().resize(32)),
        Xtype.value("S4_parity", "Rd=parity(Rs,Rt)", |[s, t]| (s & t).count_ones().bit_at(0)),
        Xtype.value("S2_parityp", "Rd=parity(Rss,Rtt)", |[s, t]| (s & t).count_ones().bit_at(0)),
    ];
    for (name, count) in counters {
        all.push(Xtype.value(&format!("S2_{name}"), &format!("Rd={name}(Rs)"), move |[s]| count(s).resize(32)));
        all.push(Xtype.value(&format!("S2_{name}p"), &format!("Rd={name}(Rss)"), move |[s]| count(s).resize(32)));
    }
    all
}

/// How many bits at the top are equal.
fn leading_bits(s: Term) -> Term {
    s.sign().select(!s, s).leading_zeros().resize(32)
}

fn normalisation(s: Term) -> Term {
    s.is_zero().select(Term::zero(32), leading_bits(s) - 1)
}
