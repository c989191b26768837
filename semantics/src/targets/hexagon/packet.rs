//! What a packet computes.
//!
//! Every instruction reads registers as the packet found them, but for its `.new` operands. Loads come before
//! stores unless the packet is `:mem_noshuf`, and a branch, a call or a return sees the finished packet.

use std::ops::Range;

use passproof_mir::{Instruction, Operand};
use passproof_smt::{Symbol, Term};
use smallvec::SmallVec;

use super::form::{Form, Predicate};
use super::hidden;
use super::registers::PREDICATE;
use super::unmodelled::knowledge;
use crate::{Bundle, Machine, Op, Place, Site, Trait, Unmodelled};

/// The bit of a `BUNDLE`'s first operand that stands for `:mem_noshuf`.
pub const MEM_NOSHUF: i64 = 4;

/// The order in which the members of a packet run, so that each `.new` operand finds its value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Predicates,
    Registers,
    Loads,
    Stores,
    Control,
}

/// Whether this `BUNDLE` is `:mem_noshuf`.
pub fn keeps_memory_order(header: &Instruction) -> bool {
    header.operands.first().and_then(|flags| flags.immediate()).is_some_and(|flags| flags & MEM_NOSHUF != 0)
}

pub(super) fn is_control(op: &Op) -> bool {
    op.is(Trait::Branch) || op.is(Trait::Call) || op.is(Trait::Return)
}

pub(super) fn is_predicate(place: Place) -> bool {
    place.slot.bits() == PREDICATE.bits
}

fn phase(op: &Op, in_order: bool) -> Phase {
    let form = op.fact::<Form>();
    let knowledge = op.row.is_none().then(|| knowledge(op.opcode()));
    // Accesses follow their slots, and a store that needs slot 0 comes last whatever the packet says.
    let may_be_first = in_order && form.is_none_or(|form| form.slots & 0b10 != 0);
    if is_control(op) {
        Phase::Control
    } else if op.is(Trait::Stores) || knowledge == Some(Unmodelled::Anything) {
        if may_be_first { Phase::Loads } else { Phase::Stores }
    } else if op.is(Trait::Loads) || op.is(Trait::SideEffects) || knowledge == Some(Unmodelled::Reads) {
        Phase::Loads
    } else if results(op).any(is_predicate) {
        Phase::Predicates
    } else {
        Phase::Registers
    }
}

/// Whether the instruction is in the binary at all, unlike `IMPLICIT_DEF` or `KILL`.
pub(super) fn is_emitted(op: &Op) -> bool {
    op.row.is_none() || op.fact::<Form>().is_some()
}

pub(super) fn result_positions(op: &Op) -> Range<usize> {
    let operands = op.instruction.operands.iter();
    let is_result = |operand: &&Operand| !operand.is_implicit() && operand.register().is_some_and(|r| r.is_def());
    0..if is_emitted(op) { operands.take_while(is_result).count() } else { 0 }
}

/// What the instruction's explicit operands write.
pub(super) fn results<'a>(op: &'a Op) -> impl Iterator<Item = Place> + 'a {
    result_positions(op).filter_map(|position| op.storage(position)).flat_map(|storage| storage.places()).copied()
}

pub(super) fn execute(m: &mut Machine, bundle: &Bundle) {
    for site in bundle.sites() {
        m.focus(site);
        hidden::refresh(m);
    }
    if bundle.sites().len() == 1 {
        return step(m, bundle.sites().start, &[]);
    }
    let ops = &m.program().ops;
    let in_order = bundle.header.is_some_and(|header| keeps_memory_order(ops[header].instruction));
    let mut order: SmallVec<[Site; 6]> = bundle.sites().collect();
    order.sort_by_key(|&site| phase(&ops[site], in_order));
    m.begin_packet();
    let mut writers: SmallVec<[(Place, Site); 8]> = SmallVec::new();
    for &site in &order {
        let rivals = writers.iter().filter(|(written, _)| results(&ops[site]).any(|place| place == *written));
        let rivals: SmallVec<[(Place, Site); 2]> = rivals.copied().collect();
        step(m, site, &rivals);
        writers.extend(results(&ops[site]).map(|place| (place, site)));
        let is_call = ops[site].is(Trait::Call) && !ops[site].is(Trait::Return);
        if is_call && order.iter().filter(|&&other| is_control(&ops[other])).count() > 1 {
            m.unsupported("another branch in its packet");
        }
    }
}

/// Runs an instruction that writes places which the `rivals` before it wrote too.
fn step(m: &mut Machine, site: Site, rivals: &[(Place, Site)]) {
    let earlier: SmallVec<[Term; 2]> = rivals.iter().map(|&(place, _)| m.read_new(&place.into())).collect();
    m.step(site);
    hidden::settle(m);
    for (&(place, rival), earlier) in rivals.iter().zip(earlier) {
        if is_predicate(place) {
            let both = earlier & m.read_new(&place.into());
            m.write(&place.into(), both);
        } else if let Some(collide) = collision(m, rival, site) {
            let garbage = Term::undefined(Symbol::new("two writes in one packet", 0), place.bits());
            m.when(collide, |m| m.write(&place.into(), garbage));
        }
    }
}

/// When two writes under unrelated predicates both happen, which no rule can exclude. Writes that always collide
/// break `write-conflict` instead.
fn collision(m: &mut Machine, first: Site, second: Site) -> Option<Term> {
    let ops = &m.program().ops;
    let predicate = |site: Site| -> Option<Predicate> { ops[site].fact::<Form>()?.predicate };
    let (one, other) = (predicate(first)?, predicate(second)?);
    let is_one_register = ops[first].register(one.position) == ops[second].register(other.position);
    if is_one_register && (one.sense == other.sense || one.is_new == other.is_new) {
        return None;
    }
    m.focus(first);
    let first_writes = one.holds(m);
    m.focus(second);
    Some(first_writes & other.holds(m))
}
