//! Transfers, combines, extensions and selections.

use super::Unary;
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Mark;
use crate::targets::hexagon::form::Unit::{Alu32, Control, Xtype};

pub(super) fn rows() -> Vec<Definition> {
    let transfer = Alu32.value("A2_tfr", "Rd=Rs", |[s]| s);
    // The words of a pair move apart, so that one does not take on the poison of the other.
    let transfer_pair = Alu32.action("A2_tfrp", "Rdd=Rss", |m, [_]| {
        let words = m.get_bits("Rss");
        m.set_bits(0, &words);
    });
    let constant = Alu32.value("A2_tfrsi", "Rd=#s16x", |[i]| i);
    let combine = Alu32.action("A2_combinew", "Rdd=combine(Rs,Rt)", |m, [s, t]| m.set_bits(0, &[t, s]));
    let mux = Alu32.value("C2_mux", "Rd=mux(Pu,Rs,Rt)", |[u, s, t]| u.bit_at(0).select(s, t));
    let mut all = Vec::new();
    all.extend(transfer.conditional(|sense, new| format!("A2_tfr{sense}{new}")));
    all.extend(transfer_pair.conditional(|sense, new| format!("A2_tfrp{sense}{new}")));
    all.extend(constant.renamed("", "Rd=#s12x").conditional(|sense, new| format!("C2_cmove{new}i{sense}")));
    all.extend(combine.conditional(|sense, new| format!("C2_ccombinew{new}{sense}")));
    all.extend([
        Alu32.action("A2_nop", "nop", |_, []| {}),
        Alu32.value("A2_tfrpi", "Rdd=#s8", |[i]| i.sext(64)),
        Alu32.value("A2_tfril", "Rx.l=#u16", |[x, i]| x.insert(0, i.truncate(16))),
        Alu32.value("A2_tfrih", "Rx.h=#u16", |[x, i]| x.insert(16, i.truncate(16))),
        // These two become loads from a pool that nothing writes.
        constant.renamed("CONST32", "Rd=const32(#s32)").in_slots(&[0, 1]).marked(Mark::Pseudo),
        constant.renamed("CONST64", "Rdd=const64(#s64)").in_slots(&[0, 1]).marked(Mark::Pseudo),
        combine.renamed("A2_combineii", "Rdd=combine(#s8x,#S8)"),
        combine.renamed("A4_combineii", "Rdd=combine(#s8,#U6x)"),
        combine.renamed("A4_combineir", "Rdd=combine(#s8x,Rs)"),
        combine.renamed("A4_combineri", "Rdd=combine(Rs,#s8x)"),
        combine.renamed("A2_combine_hh", "Rd=combine(Rt.h,Rs.h)"),
        combine.renamed("A2_combine_hl", "Rd=combine(Rt.h,Rs.l)"),
        combine.renamed("A2_combine_lh", "Rd=combine(Rt.l,Rs.h)"),
        combine.renamed("A2_combine_ll", "Rd=combine(Rt.l,Rs.l)"),
        mux.renamed("C2_muxii", "Rd=mux(Pu,#s8x,#S8)"),
        mux.renamed("C2_muxir", "Rd=mux(Pu,Rs,#s8x)"),
        mux.renamed("C2_muxri", "Rd=mux(Pu,#s8x,Rs)"),
        mux.renamed("PS_pselect", "Rdd=mux(Pu,Rss,Rtt)").marked(Mark::Pseudo),
        Xtype.value("A2_sxtw", "Rdd=sxtw(Rs)", |[s]| s.sext(64)),
        Xtype.value("C2_tfrpr", "Rd=Ps", |[s]| s.zext(32)),
        Xtype.value("C2_tfrrp", "Pd=Rs", |[s]| s.truncate(8)),
        Control.value("A2_tfrcrr", "Rd=Cs", |[s]| s).in_slots(&[3]),
        Control.value("A2_tfrrcr", "Cd=Rs", |[s]| s).in_slots(&[3]),
        Control.value("A4_tfrcpp", "Rdd=Css", |[s]| s).in_slots(&[3]),
        Control.value("A4_tfrpcp", "Cdd=Rss", |[s]| s).in_slots(&[3]),
    ]);
    all.extend([transfer, transfer_pair, constant, combine, mux]);
    let extensions: [(&str, Unary); 6] = [
        ("sxtb", |s| s.truncate(8).sext(32)),
        ("sxth", |s| s.truncate(16).sext(32)),
        ("zxtb", |s| s & 0xff),
        ("zxth", |s| s & 0xffff),
        ("aslh", |s| s << 16),
        ("asrh", |s| s.ashr(16)),
    ];
    for (name, extend) in extensions {
        let plain = Alu32.value(&format!("A2_{name}"), &format!("Rd={name}(Rs)"), move |[s]| extend(s));
        all.extend(plain.conditional(|sense, new| format!("A4_p{name}{sense}{new}")));
        all.push(plain);
    }
    all
}
