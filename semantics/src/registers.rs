//! The contents of registers, as terms.

use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashMap;

use crate::liveness::USUAL_SLOTS;
use crate::{Abi, Place, Slot};

/// Bits of `source` from `offset` up. A wide value stays one term across the slots that hold it, so that
/// reading the whole register gives that term back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slice {
    pub source: Term,
    pub offset: u32,
}

impl Slice {
    pub fn of(source: Term) -> Self {
        Self { source, offset: 0 }
    }

    pub fn at(self, offset: u32) -> Self {
        Self { offset: self.offset + offset, ..self }
    }

    pub fn term(self, bits: u32) -> Term {
        if bits == self.source.width() { self.source } else { self.source.extract(self.offset, bits) }
    }
}

/// The registers whose contents depend on the path taken: physical ones, and virtual ones that are assigned twice.
#[derive(Clone, Default)]
pub struct Registers {
    pub(crate) contents: FxHashMap<Slot, Slice>,
    /// Physical slots with no entry hold inputs that carry this index: 0 on entry, and a new one after each call.
    pub epoch: u64,
}

/// The virtual registers in SSA form. One table serves every path.
#[derive(Clone, Default)]
pub struct Definitions {
    pub(crate) contents: FxHashMap<Slot, Slice>,
    /// Whether the lane was active at a slot's definition, and what the slot then holds. Only some worlds ask for it.
    pub(crate) in_active_lane: FxHashMap<Slot, (Term, Slice)>,
}

impl Registers {
    pub fn at_entry(abi: &Abi) -> Self {
        let mut registers = Self::default();
        registers.contents.reserve(USUAL_SLOTS);
        if let (Some((storage, _)), Some(top)) = (&abi.stack_pointer, abi.stack_on_entry()) {
            registers.set(storage.places()[0], top);
        }
        registers
    }

    pub(crate) fn content(&self, slot: Slot) -> Slice {
        self.contents.get(&slot).copied().unwrap_or_else(|| {
            Slice::of(if slot.is_physical() {
                Term::variable(Symbol::new(slot.name(), self.epoch), slot.bits())
            } else if slot.is_zero() || slot.is_parked() {
                Term::zero(slot.bits())
            } else {
                Term::undefined(slot.whole().undefined_symbol(), slot.bits())
            })
        })
    }

    pub fn get(&self, place: Place) -> Term {
        self.content(place.slot).at(place.offset()).term(place.bits())
    }

    pub fn set(&mut self, place: Place, value: Term) {
        let whole = if place.is_whole() { value } else { self.get(place.slot.whole()).insert(place.offset(), value) };
        self.contents.insert(place.slot, Slice::of(whole));
    }

    /// Gives whole slots the bits of one term, which a read of them all gets back.
    #[cfg(feature = "amdgpu")]
    pub(crate) fn set_whole(&mut self, register: &crate::Storage, value: Term) {
        let mut offset = 0;
        for place in register.places() {
            self.contents.insert(place.slot, Slice::of(value).at(offset));
            offset += place.bits();
        }
    }

    /// Whether the two plainly hold the same in this slot.
    pub fn agrees_with(&self, other: &Registers, slot: Slot) -> bool {
        self.content(slot) == other.content(slot)
    }

    /// The written slots in which the two do not plainly hold the same.
    pub fn differences_from<'r>(&'r self, other: &'r Registers) -> impl Iterator<Item = Slot> {
        let own = self.contents.iter().filter(|&(&slot, content)| *content != other.content(slot));
        let theirs =
            other.contents.iter().filter(|&(&slot, content)| !self.has(slot) && *content != self.content(slot));
        own.chain(theirs).map(|(&slot, _)| slot)
    }

    pub fn copy_from(&mut self, other: &Registers, slot: Slot) {
        self.contents.insert(slot, other.content(slot));
    }

    /// Puts constants in place of the terms that `condition` fixes.
    pub fn assume(&mut self, condition: Term) {
        let fixed: FxHashMap<Term, Term> = condition.fixed_terms().into_iter().collect();
        for (slot, content) in &mut self.contents {
            let known = |term: Term| Some(fixed.get(&term.without_poison())?.poisoned_if(term.poison()));
            let of_source = known(content.source).map(|source| Slice { source, ..*content });
            *content = of_source.or_else(|| known(content.term(slot.bits())).map(Slice::of)).unwrap_or(*content);
        }
    }

    /// Drops the poison that `clean` rules out.
    pub fn assume_clean(&mut self, clean: Term) {
        for Slice { source, .. } in self.contents.values_mut().filter(|content| !content.source.poison().is_false()) {
            *source = source.without_poison().poisoned_if(source.poison().given(clean));
        }
    }

    /// Makes the slots undefined, or inputs if they are physical, that are not to be kept.
    pub fn retain(&mut self, mut keeps: impl FnMut(Slot) -> bool) {
        self.contents.retain(|slot, _| keeps(*slot));
    }

    /// Whether it is among [`Self::slots`].
    pub fn has(&self, slot: Slot) -> bool {
        self.contents.contains_key(&slot)
    }

    /// The slots that have been written, in no particular order.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.contents.keys().copied()
    }
}

impl Definitions {
    /// The value of a place of either kind.
    pub fn get(&self, place: Place, registers: &Registers) -> Term {
        self.content(place.slot, registers).at(place.offset()).term(place.bits())
    }

    pub(crate) fn remove(&mut self, slot: Slot) {
        self.contents.remove(&slot);
        self.in_active_lane.remove(&slot);
    }

    pub(crate) fn content(&self, slot: Slot, registers: &Registers) -> Slice {
        let defined = if slot.is_physical() { None } else { self.contents.get(&slot) };
        defined.copied().unwrap_or_else(|| registers.content(slot))
    }
}
