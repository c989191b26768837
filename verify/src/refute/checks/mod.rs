//! Everything that must agree between two paths.

mod effects;
mod results;
mod safety;

use passproof_semantics::{Access, Place, Stop};
use passproof_smt::{Evaluator, Term};

use super::path::{ExecutedAccess, Path};
use crate::pair::Pair;
use crate::sides::Sides;

/// Positions among the steps of *before* and of *after*.
pub(super) type Steps = Sides<usize>;

#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// As the steps before these leave it.
    Register(Place, Steps),
    Memory(Access, Steps),
    /// One of the values of two effects.
    Operand(Steps),
    /// The effects that come at one position, where one is missing or of another kind.
    Effects(Sides<Option<usize>>),
    /// One of the values of the two returns, counting from the last.
    Exit(usize),
    Ending,
    /// An access of *after*, and the address of one of its bytes.
    Footprint(ExecutedAccess, Term),
    Alignment(ExecutedAccess),
    /// An access of *after* to bytes that a signal may overwrite.
    BelowStack(ExecutedAccess),
}

impl Subject {
    pub fn is_like(&self, other: &Subject) -> bool {
        match (self, other) {
            (Self::Register(one, _), Self::Register(other, _)) => one == other,
            (Self::Memory(one, _), Self::Memory(other, _)) => one.site == other.site,
            (Self::Footprint(one, _), Self::Footprint(other, _))
            | (Self::Alignment(one), Self::Alignment(other))
            | (Self::BelowStack(one), Self::BelowStack(other)) => one.access.site == other.access.site,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// `after` must refine `before` where `when` holds.
#[derive(Clone, Copy)]
pub(super) struct Check {
    pub subject: Subject,
    pub when: Term,
    pub before: Term,
    pub after: Term,
}

impl Check {
    pub fn fails(&self) -> Term {
        self.when & !self.before.refined_by(self.after)
    }
}

pub(super) struct Checklist<'c> {
    pair: &'c Pair<'c>,
    paths: &'c Sides<Path>,
    accesses: &'c Sides<Vec<ExecutedAccess>>,
    checks: Vec<Check>,
}

impl<'c> Checklist<'c> {
    /// Where the paths are only wanted for one state, `only` spares the checks that it plainly passes.
    pub fn of(
        pair: &'c Pair,
        paths: &'c Sides<Path>,
        accesses: &'c Sides<Vec<ExecutedAccess>>,
        only: Option<&mut Evaluator>,
    ) -> Vec<Check> {
        let mut list = Self { pair, paths, accesses, checks: Vec::new() };
        let has_ended = paths.as_ref().map(|path| !matches!(path.execution.stop, Stop::OutOfSteps));
        let is_whole = has_ended.before && has_ended.after;
        if !list.effects(is_whole) || !has_ended.before {
            return list.checks;
        }
        if is_whole {
            list.ending();
        }
        // What *after* has touched counts, though it may never end.
        if paths.before.effects().all(|(_, effect, _)| effect.kind.is_modelled()) {
            list.footprint(only);
        }
        if is_whole {
            list.alignment();
            list.below_stack();
        }
        list.checks
    }

    fn compare(&mut self, subject: Subject, when: Term, before: Term, after: Term) {
        if before.width() != after.width() {
            self.forbid(subject, when);
        } else if before != after && !when.is_false() {
            self.checks.push(Check { subject, when, before, after });
        }
    }

    fn forbid(&mut self, subject: Subject, when: Term) {
        self.compare(subject, when, Term::bit(false), Term::bit(true));
    }
}
