//! What one path of *before* promises, and how a path of *after* may differ from it.

use passproof_semantics::{Access, Memories, Registers};
use passproof_smt::Term;

use super::paths::Path;
use crate::claims::weakening;
use crate::observer::Aim;
use crate::pair::Pair;
use crate::promises::is_in_stack_object;
use crate::sides::Sides;
use crate::span::Span;

/// Unlike [`Span::of`], it leaves the address as it is.
fn span(access: &Access) -> Span {
    Span { space: access.space, base: Some(access.address), offset: 0, bytes: access.bytes }
}

fn is_aligned(access: &Access) -> Term {
    match access.alignment {
        1 => Term::bit(true),
        bytes => access.guard.implies((access.address & (i64::from(bytes) - 1)).is_zero()),
    }
}

fn differs(before: Term, after: Term) -> Term {
    if before.width() == after.width() { !before.refined_by(after) } else { Term::bit(true) }
}

pub(super) fn promises(pair: &Pair, path: &Path) -> Term {
    let mut promises = path.trace.promises.clone();
    for (count, (second, is_store)) in path.accesses().enumerate() {
        promises.push(is_aligned(&pair.as_promised(second)));
        for (first, _) in path.accesses().take(count).filter(|(_, was_store)| is_store || *was_store) {
            let in_one_visit = pair.before.block_of(first.site) == pair.before.block_of(second.site);
            let is_apart =
                pair.separation(first, second, in_one_visit).map(|_| span(first).is_apart_from(&span(second)));
            promises.extend(is_apart.map(|is_apart| (first.guard & second.guard).implies(is_apart)));
        }
    }
    Term::all(promises.into_iter().filter(|promise| !promise.is_true()))
}

pub(super) fn between(pair: &Pair, before: &Path, after: &Path) -> Term {
    let sides = PathPair { pair, before, after };
    let Some(mut differences) = sides.in_effects().zip(sides.at_end()).map(|(first, last)| [first, last].concat())
    else {
        return Term::bit(true);
    };
    for (access, is_store) in after.accesses() {
        differences.extend([sides.leaves_footprint(access, is_store), sides.is_exposed(access), !is_aligned(access)]);
    }
    Term::any(differences.into_iter().filter(|difference| !difference.is_false()))
}

struct PathPair<'s> {
    pair: &'s Pair<'s>,
    before: &'s Path,
    after: &'s Path,
}

impl PathPair<'_> {
    /// `None` if the two have effects of other kinds.
    fn in_effects(&self) -> Option<Vec<Term>> {
        if self.before.effects().count() != self.after.effects().count() {
            return None;
        }
        let mut differences = Vec::new();
        for ((one, seen), (other, seen_after)) in self.before.effects().zip(self.after.effects()) {
            if (one.kind, one.label, one.values.len()) != (other.kind, other.label, other.values.len()) {
                return None;
            }
            let is_passed = one.arguments.iter().all(|&place| other.passes(place));
            if !is_passed || weakening(self.pair, one.site, other.site).is_some() {
                return None;
            }
            let mut given: Vec<Term> = one.values.iter().zip(&other.values).map(|(&a, &b)| differs(a, b)).collect();
            if let (Some(before), Some(after)) = (&one.registers, &other.registers) {
                given.extend(one.arguments.iter().map(|&place| differs(before.get(place), after.get(place))));
            }
            differences.extend([differs(one.guard, other.guard), one.guard & Term::any(given)]);
            if one.kind.reads_memory() {
                differences.extend(self.in_memory(seen, seen_after, None));
            }
        }
        Some(differences)
    }

    /// `None` if the two end in other ways.
    fn at_end(&self) -> Option<Vec<Term>> {
        let Self { pair, before, after } = *self;
        let mut differences: Vec<Term> = match (&before.returned, &after.returned) {
            (None, None) => Vec::new(),
            (Some(one), Some(other)) if one.is_alike(other) => {
                one.values.iter().zip(&other.values).map(|(&one, &other)| differs(one, other)).collect()
            }
            _ => return None,
        };
        let physical = pair.observed(
            Aim::Proof,
            *before.blocks.last()?,
            before.returned.as_ref(),
            Sides::new(&before.registers, &after.registers),
        );
        let unused = before.blocks.iter().flat_map(|&block| &pair.observer.unused[block]).copied();
        for place in physical.into_iter().chain(unused) {
            let [one, other] = [before, after].map(|path| path.definitions.get(place, &path.registers));
            differences.push(differs(one, other));
        }
        let returned = before.returned.as_ref().map(|_| &before.registers);
        differences.extend(self.in_memory(&before.trace.memories, &after.trace.memories, returned));
        Some(differences)
    }

    /// Memories that began alike can only differ where one side has stored.
    fn in_memory(&self, before: &Memories, after: &Memories, returned: Option<&Registers>) -> Vec<Term> {
        let accesses = self.before.accesses().chain(self.after.accesses());
        let stores = accesses.filter(|&(_, is_store)| is_store && before != after);
        let differs_at = |(access, _): (&Access, bool)| {
            let is_dead = |byte: u32| {
                let address = access.address + i64::from(byte);
                returned
                    .map_or(Term::bit(false), |registers| self.pair.is_in_dead_frame(access.space, address, registers))
            };
            access.guard & !(is_dead(0) & is_dead(access.bytes - 1)) & differs(before.load(access), after.load(access))
        };
        stores.map(differs_at).collect()
    }

    /// Whether an access of *after* lies below the stack pointer, where none of *before* to that address does.
    fn is_exposed(&self, access: &Access) -> Term {
        let same_stack = |(own, _): (&Access, bool)| own.stack_top == access.stack_top;
        if self.before.accesses().all(same_stack) && self.before.accesses().next().is_some() {
            return Term::bit(false);
        }
        let is_below = |access: &Access| access.guard & self.pair.is_below_stack(access);
        let is_on_stack = self.pair.is_from_stack_pointer(access.address);
        Term::bit(is_on_stack) & is_below(access) & !Term::any(self.before.accesses().map(|(own, _)| is_below(own)))
    }

    /// Whether an access of *after* touches a byte that *before* does not, or stores to one that it only reads.
    fn leaves_footprint(&self, access: &Access, is_store: bool) -> Term {
        let allowing = || self.before.accesses().filter(move |&(_, stores)| stores || !is_store);
        let touched = || allowing().map(|(own, _)| own).filter(|own| own.space == access.space);
        if touched().any(|own| (span(own), own.guard) == (span(access), access.guard)) {
            return Term::bit(false);
        }
        let is_allowed = |byte: Span| {
            let is_touched = Term::any(touched().map(|own| own.guard & span(own).holds_start_of(&byte)));
            is_touched | is_in_stack_object(&self.pair.before, &byte)
        };
        access.guard & !Term::all((0..access.bytes).map(|byte| is_allowed(span(access).part(byte, 1))))
    }
}
