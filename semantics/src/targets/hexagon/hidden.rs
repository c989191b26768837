//! Control registers that change without an instruction naming them: the sticky flags of `USR`, and the counters.

use std::sync::LazyLock;

use passproof_mir::{Flag, RegisterFlag};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::packet::result_positions;
use super::registers::named;
use crate::{EffectKind, Machine, Op, Slot, Storage, Unmodelled, assembly};

static STATUS: LazyLock<Storage> = LazyLock::new(|| named("usr"));
static OVERFLOW: LazyLock<Storage> = LazyLock::new(|| named("usr_ovf"));
static MODES: LazyLock<Storage> = LazyLock::new(|| named("usr_modes"));
static COUNTERS: LazyLock<Storage> = LazyLock::new(|| {
    ["upcycle", "pktcount", "utimer", "pc"].into_iter().flat_map(|name| named(name).places().to_vec()).collect()
});

/// The floating-point flags, `USR[5:1]`, that were raised since an instruction last named `USR` as an operand. LLVM
/// knows nothing of them, so they count only where the function itself reads them.
pub(super) static RAISED: LazyLock<Storage> = LazyLock::new(|| Slot::physical("usr_raised", 5).whole().into());

/// The overflow bit as the last transfer to `USR` left it. Unlike saturation, such a transfer may not be dropped.
pub(super) static OVERFLOW_WRITTEN: LazyLock<Storage> =
    LazyLock::new(|| Slot::physical("usr_ovf_written", 1).whole().into());

/// Sticky flags only gain bits, in any order, and from several instructions of a packet.
fn set_sticky(m: &mut Machine, flags: &Storage, sources: &[Term]) {
    let sources: Vec<Term> = sources.iter().map(|source| source.without_poison()).collect();
    let symbol = Symbol::new(m.op().opcode(), u64::from(u32::MAX - flags.bits()));
    let all = m.read_new(flags) | Term::apply(FunctionKind::Unknown, symbol, &sources, flags.bits());
    m.write(flags, all);
}

pub(super) fn raise_exceptions(m: &mut Machine, sources: &[Term]) {
    if !m.op().instruction.flags.has(Flag::NoFpException) {
        set_sticky(m, &RAISED, sources);
    }
}

/// Runs an opcode with no model that only computes. Whatever LLVM's description says, it may saturate, or round and
/// raise exceptions.
pub(super) fn compute(m: &mut Machine) {
    let op = m.op();
    let is_float = op.opcode().starts_with('F') && !op.opcode().contains("imm_");
    let modes = Vec::from_iter(is_float.then(|| m.read(&MODES)));
    let mut sources = modes.clone();
    for position in op.list(0).skip(result_positions(op).end) {
        sources.extend(m.get_bits(position));
    }
    let overflow = m.read_new(&OVERFLOW);
    m.uninterpreted_with(Unmodelled::Pure, &modes);
    m.write(&OVERFLOW, overflow);
    if is_float {
        raise_exceptions(m, &sources);
    } else if !op.opcode().starts_with('F') {
        set_sticky(m, &OVERFLOW, &sources);
    }
}

/// What an opcode of which nothing is known may read and write.
pub(super) fn control_state() -> Vec<Storage> {
    ["usr_ovf", "usr_modes", "sa0", "lc0", "sa1", "lc1"].map(named).into_iter().chain([RAISED.clone()]).collect()
}

fn names(op: &Op, register: &Storage, as_def: bool) -> bool {
    op.registers().any(|(operand, storage)| {
        operand.is_def() == as_def && !operand.is(RegisterFlag::Implicit) && storage.overlaps(register)
    })
}

/// Whether the instruction can have a control register as an operand. It spares the others a search.
fn transfers(op: &Op) -> bool {
    matches!(op.opcode(), "A2_tfrcrr" | "A2_tfrrcr" | "A4_tfrcpp" | "A4_tfrpcp" | "LDriw_ctr" | "STriw_ctr" | "COPY")
        || op.row.is_none()
}

/// Brings the registers that the instruction reads up to date. Runs before its packet begins.
pub(super) fn refresh(m: &mut Machine) {
    let op = m.op();
    if assembly::has_side_effects(op) {
        // LLVM may move saturation past it, so a difference here is no finding.
        let flags = [m.read(&OVERFLOW), m.read(&RAISED)];
        let seen = Term::apply(FunctionKind::Unknown, Symbol::new("inline assembly", 0), &flags, 32);
        m.effect("inline assembly reads USR", &[seen]);
    }
    if !transfers(op) {
        return;
    }
    if names(op, &STATUS, false) {
        let modes = m.read(&MODES) | m.read(&RAISED).zext(MODES.bits());
        m.write(&MODES, modes);
    }
    // No two reads of a counter give the same. LLVM gives them no side effects, so a difference is no finding.
    if names(op, &COUNTERS, false) {
        let occurrence = m.effect_of_kind(EffectKind::UnmodelledRead, "counter read", &[]);
        let occurrence = Term::constant(occurrence.into(), 64);
        for &place in COUNTERS.places().iter().filter(|&&place| names(op, &place.into(), false)) {
            let symbol = Symbol::new(place.slot.name(), 0);
            m.write(&place.into(), Term::apply(FunctionKind::Unknown, symbol, &[occurrence], place.bits()));
        }
    }
}

/// Notes a transfer to `USR`. Runs after the instruction.
pub(super) fn settle(m: &mut Machine) {
    if transfers(m.op()) && names(m.op(), &STATUS, true) {
        let overflow = m.read_new(&OVERFLOW);
        m.write(&OVERFLOW_WRITTEN, overflow);
        m.write(&RAISED, Term::zero(RAISED.bits()));
    }
}
