//! Atomic accesses, barriers, cache maintenance and traps.

use passproof_smt::Term;

use super::memory::{load, store};
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Mark;
use crate::targets::hexagon::form::Unit::{Load, Store, System};
use crate::{Machine, Trait};

pub(super) fn rows() -> Vec<Definition> {
    let fence =
        |opcode: &'static str, syntax: &str| System.variadic(opcode, syntax, |m, sources| m.fence(opcode, sources));
    let hint = |opcode: &'static str, syntax: &str| {
        System.variadic(opcode, syntax, |m, sources| _ = m.effect(opcode, sources))
    };
    let locked = [
        Load.value_with("L2_loadw_locked", "Rd=memw_locked(Rs)", |m, [s]| load_locked(m, s, 4)),
        Load.value_with("L4_loadd_locked", "Rdd=memd_locked(Rs)", |m, [s]| load_locked(m, s, 8)),
        Store.value_with("S2_storew_locked", "memw_locked(Rs,Pd)=Rt", store_conditional).marked(Mark::LatePredicate),
        Store.value_with("S4_stored_locked", "memd_locked(Rs,Pd)=Rtt", store_conditional).marked(Mark::LatePredicate),
    ];
    let mut all =
        locked.map(|access| access.in_slots(&[0]).marked(Mark::OnlyWithAlu).with(Trait::SideEffects)).to_vec();
    all.extend([
        fence("Y2_barrier", "barrier").marked(Mark::OnlyWithAlu),
        fence("Y2_syncht", "syncht").marked(Mark::Solo),
        fence("Y2_isync", "isync").in_slots(&[2]).marked(Mark::Solo),
        fence("Y2_icinva", "icinva(Rs)").in_slots(&[2]).marked(Mark::Solo),
        fence("Y2_break", "brkpt").in_slots(&[3]).marked(Mark::Solo),
        fence("Y2_dccleana", "dccleana(Rs)").marked(Mark::OnlyAluInSlot1),
        fence("Y2_dccleaninva", "dccleaninva(Rs)").marked(Mark::OnlyAluInSlot1),
        fence("Y2_dcinva", "dcinva(Rs)").marked(Mark::OnlyAluInSlot1),
        fence("Y2_dczeroa", "dczeroa(Rs)").marked(Mark::OnlyAluInSlot1).with(Trait::Stores),
        hint("J2_pause", "pause(#u8)").in_slots(&[2]).marked(Mark::Solo),
        hint("Y4_l2fetch", "l2fetch(Rs,Rt)").marked(Mark::OnlyWithAlu),
        hint("Y5_l2fetch", "l2fetch(Rs,Rtt)").marked(Mark::OnlyWithAlu),
        System
            .action("Y2_dcfetchbo", "dcfetch(Rs+#u11:3)", |m, [s, i]| _ = m.effect("prefetch", &[s + i]))
            .marked(Mark::NoStoreInSlot1),
    ]);
    all
}

fn load_locked(m: &mut Machine, address: Term, bytes: u32) -> Term {
    m.fence("load locked", &[address]);
    load(m, address, bytes)
}

fn store_conditional(m: &mut Machine, [address, value]: [Term; 2]) -> Term {
    let occurrence = m.effect_of_kind(crate::EffectKind::Fence, "store conditional", &[address, value]);
    let succeeds = m.outcome(occurrence, 0, 1);
    m.when(succeeds, |m| store(m, address, value));
    succeeds
}
