//! Multiplication.

use passproof_smt::Term;

use super::{ADD_TO, Extension, SUBTRACT_FROM, saturate};
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Unit::Xtype;

pub(super) fn rows() -> Vec<Definition> {
    [low_words(), whole_words(), halfwords()].concat()
}

fn low_words() -> Vec<Definition> {
    vec![
        Xtype.value_with("M2_mpyi", "Rd=mpyi(Rs,Rt)", |m, [s, t]| m.multiply(s, t)),
        Xtype.value("M2_mpysmi", "Rd=mpyi(Rs,#m9x)", |[s, i]| s * i),
        Xtype.value("M2_mpysip", "Rd=+mpyi(Rs,#u8x)", |[s, i]| s * i),
        Xtype.value("M2_mpysin", "Rd=-mpyi(Rs,#u8)", |[s, i]| s * -i),
        Xtype.value("M2_maci", "Rx+=mpyi(Rs,Rt)", |[x, s, t]| x + s * t),
        Xtype.value("M2_mnaci", "Rx-=mpyi(Rs,Rt)", |[x, s, t]| x - s * t).since(66),
        Xtype.value("M2_macsip", "Rx+=mpyi(Rs,#u8x)", |[x, s, i]| x + s * i),
        Xtype.value("M2_macsin", "Rx-=mpyi(Rs,#u8x)", |[x, s, i]| x - s * i),
        Xtype.value("M4_mpyri_addi", "Rd=add(#u6x,mpyi(Rs,#U6))", |[u, s, i]| u + s * i),
        Xtype.value("M4_mpyri_addr", "Rd=add(Ru,mpyi(Rs,#u6x))", |[u, s, i]| u + s * i),
        Xtype.value("M4_mpyri_addr_u2", "Rd=add(Ru,mpyi(#u6:2,Rs))", |[u, i, s]| u + s * i),
        Xtype.value("M4_mpyrr_addi", "Rd=add(#u6x,mpyi(Rs,Rt))", |[i, s, t]| i + s * t),
        Xtype.value("M4_mpyrr_addr", "Rx=add(Ru,mpyi(Rx,Rs))", |[u, x, s]| u + x * s),
    ]
}

fn signed(s: Term, t: Term) -> Term {
    s.sext(64) * t.sext(64)
}

fn unsigned(s: Term, t: Term) -> Term {
    s.zext(64) * t.zext(64)
}

fn whole_words() -> Vec<Definition> {
    vec![
        Xtype.value("M2_dpmpyss_s0", "Rdd=mpy(Rs,Rt)", |[s, t]| signed(s, t)),
        Xtype.value("M2_dpmpyss_acc_s0", "Rxx+=mpy(Rs,Rt)", |[x, s, t]| x + signed(s, t)),
        Xtype.value("M2_dpmpyss_nac_s0", "Rxx-=mpy(Rs,Rt)", |[x, s, t]| x - signed(s, t)),
        Xtype.value("M2_dpmpyuu_s0", "Rdd=mpyu(Rs,Rt)", |[s, t]| unsigned(s, t)),
        Xtype.value("M2_dpmpyuu_acc_s0", "Rxx+=mpyu(Rs,Rt)", |[x, s, t]| x + unsigned(s, t)),
        Xtype.value("M2_dpmpyuu_nac_s0", "Rxx-=mpyu(Rs,Rt)", |[x, s, t]| x - unsigned(s, t)),
        Xtype.value("M2_mpy_up", "Rd=mpy(Rs,Rt)", |[s, t]| signed(s, t).extract(32, 32)),
        Xtype.value("M2_mpy_up_s1", "Rd=mpy(Rs,Rt):<<1", |[s, t]| signed(s, t).extract(31, 32)),
        Xtype.value("M2_mpyu_up", "Rd=mpyu(Rs,Rt)", |[s, t]| unsigned(s, t).extract(32, 32)),
        Xtype.value("M2_mpysu_up", "Rd=mpysu(Rs,Rt)", |[s, t]| (s.sext(64) * t.zext(64)).extract(32, 32)),
        Xtype.value("M2_dpmpyss_rnd_s0", "Rd=mpy(Rs,Rt):rnd", |[s, t]| (signed(s, t) + 0x8000_0000).extract(32, 32)),
        Xtype.value_with("M2_mpy_up_s1_sat", "Rd=mpy(Rs,Rt):<<1:sat", |m, [s, t]| {
            saturate(m, signed(s, t).ashr(31), 32)
        }),
    ]
}

/// `R[dx][+-]=mpy[u](Rs.[hl],Rt.[hl])[:<<1]`, into a word or a pair.
fn halfwords() -> Vec<Definition> {
    let kinds: [(&str, &str, u32, Extension); 4] = [
        ("mpy", "mpy", 32, Term::sext),
        ("mpyu", "mpyu", 32, Term::zext),
        ("mpyd", "mpy", 64, Term::sext),
        ("mpyud", "mpyu", 64, Term::zext),
    ];
    let mut all = Vec::new();
    for (name, mnemonic, bits, extend) in kinds {
        let (result, accumulator) = if bits == 64 { ("Rdd", "Rxx") } else { ("Rd", "Rx") };
        for (first, second) in [('l', 'l'), ('l', 'h'), ('h', 'l'), ('h', 'h')] {
            for (scale, shift) in [(0, ""), (1, ":<<1")] {
                let variant = format!("{first}{second}_s{scale}");
                let operation = format!("{mnemonic}(Rs.{first},Rt.{second}){shift}");
                let product = move |s: Term, t: Term| (extend(s, bits) * extend(t, bits)) << scale;
                let (opcode, syntax) = (format!("M2_{name}_{variant}"), format!("{result}={operation}"));
                all.push(Xtype.value(&opcode, &syntax, move |[s, t]| product(s, t)));
                all.extend([ADD_TO, SUBTRACT_FROM].map(|(suffix, sign, accumulate)| {
                    let opcode = format!("M2_{name}_{suffix}_{variant}");
                    let syntax = format!("{accumulator}{sign}{operation}");
                    Xtype.value(&opcode, &syntax, move |[x, s, t]| accumulate(x, product(s, t)))
                }));
            }
        }
    }
    all
}
