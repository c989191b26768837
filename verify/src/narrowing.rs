//! Where the sides may agree on only the low bits of a register. This guides the search for a proof.

use std::sync::Arc;

use passproof_semantics::{Op, Place, Program, Slot};
use rustc_hash::FxHashSet;

#[derive(Clone, Default)]
pub(crate) struct Narrowing {
    /// The registers whose low byte or halfword an instruction writes, as on x86.
    pub partly_written: Arc<FxHashSet<Slot>>,
    /// Bit `i` says that such a write ends at bit `i`.
    pub ends: u32,
    /// Words are kept with their sign, as on RV64.
    pub extends_words: bool,
    /// The pass has changed which instructions extend them.
    pub changes_extensions: bool,
}

impl Narrowing {
    pub fn of(before: &Program, after: &Program) -> Self {
        let architecture = before.target.architecture;
        if architecture.gpu().is_some() {
            return Self::default();
        }
        let written = before.ops.iter().chain(&after.ops).flat_map(Op::defs).flat_map(|(_, storage)| storage.places());
        let is_partial =
            |place: &&Place| matches!(place.bits(), 8 | 16) && !place.is_whole() && place.slot.bits() <= 64;
        let mut narrowing = Self { extends_words: architecture.extends_words_with_sign(), ..Self::default() };
        for place in written.filter(is_partial).filter(|place| place.offset() < 16) {
            Arc::make_mut(&mut narrowing.partly_written).insert(place.slot);
            narrowing.ends |= 1 << place.offset() | 1 << (place.offset() + place.bits());
        }
        let on_words = |program: &Program| program.ops.iter().filter(|op| op.opcode().ends_with('W')).count();
        narrowing.changes_extensions = narrowing.extends_words && on_words(before) != on_words(after);
        narrowing
    }
}
