//! Makes a false claim show in the values: what it gives up becomes undefined, and what it promises may be poison.

use passproof_mir::{Flag, RegisterFlag};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::Machine;
use super::operands::Bits;
use crate::{Key, Point, Storage};

/// Each lets later passes change a floating-point result.
pub(super) const FAST_MATH: [(Flag, &str); 7] = [
    (Flag::NoNans, "nnan"),
    (Flag::NoInfinities, "ninf"),
    (Flag::NoSignedZeros, "nsz"),
    (Flag::AllowReciprocal, "arcp"),
    (Flag::AllowContraction, "contract"),
    (Flag::ApproximateFunctions, "afn"),
    (Flag::AllowReassociation, "reassoc"),
];

impl Machine<'_> {
    pub(super) fn forget(&mut self, point: Point) {
        let program = self.program;
        let (Point::Entry(at) | Point::Before(at) | Point::Within(at) | Point::After(at)) = point;
        for place in program.distrust.forgotten.get(&point).into_iter().flatten() {
            let written = if point == Point::Within(at) { self.written.mask(place.slot) } else { 0 };
            for part in place.slot.places(place.mask() & !written) {
                let name = format!("{part}, given up at {at}");
                let value = Term::undefined(Symbol::new(name.as_str(), 0), part.bits());
                self.regardless(|m| m.write(&Storage::from(part), value));
            }
        }
    }

    /// What [`Self::set`] would make of `value`, for a meaning that writes more than the operand.
    pub fn as_flagged(&self, key: impl Key, value: Term) -> Term {
        key.position(self.op())
            .and_then(|at| self.with_unmodelled_flags(at, &[value]))
            .map_or(value, |flagged| flagged[0])
    }

    /// The value for an explicit result, if the instruction has flags whose condition is not modelled. Each breaks in
    /// an unknown way that depends on the result, so *after* may keep such a flag on a value, and never add one.
    pub(super) fn with_unmodelled_flags(&self, position: usize, value: &[Term]) -> Option<Bits> {
        let instruction = self.op().instruction;
        if instruction.flags.is_empty()
            || !self.heeds_flags()
            || instruction.operands[position].register()?.is(RegisterFlag::Implicit)
        {
            return None;
        }
        let added = self.program.distrust.added_flags.get(&self.site).into_iter().flatten().copied();
        let flags = FAST_MATH.into_iter().filter(|(flag, _)| instruction.flags.has(*flag)).chain(added);
        let flags: Vec<(Flag, &str)> = flags.filter(|(flag, _)| !self.modelled_flags.get().has(*flag)).collect();
        if flags.is_empty() {
            return None;
        }
        let poisoned = |&term: &Term| {
            let breaks = |(_, word): &(Flag, &str)| {
                let name = format!("the flag {word}");
                Term::apply(FunctionKind::Unknown, Symbol::new(name.as_str(), 0), &[term.without_poison()], 1)
            };
            term.poisoned_if(Term::any(flags.iter().map(breaks)))
        };
        Some(value.iter().map(poisoned).collect())
    }
}
