//! A pair of paths, and what any state that takes them shows.

use passproof_mir::Pointer;
use passproof_semantics::{Access, DecodeError, Described, Space, StackTop, Trace};
use passproof_smt::{Evaluator, Symbol, Term, Valuation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::checks::{Check, Checklist, Subject};
use super::own_frame::{is_in_own_frame, mark_own_frame};
use super::path::{ExecutedAccess, Path, UNMODELLED};
use super::shrink::read_by;
use crate::pair::Pair;
use crate::promises::{Alignment, reads_table};
use crate::relation::{is_spill_slot, objects_named_by};
use crate::sides::{SideId, Sides};
use crate::span::{Span, bytes_in};

pub(super) struct PathPair {
    pub paths: Sides<Path>,
    pub accesses: Sides<Vec<ExecutedAccess>>,
    pub checks: Vec<Check>,
    /// The states in which all of these hold take these paths.
    pub conditions: Vec<Term>,
    pub alignments: Vec<Alignment>,
    /// What *before* promises, but for accesses that do not overlap.
    pub promises: Vec<Term>,
    /// How many instructions its paths may run beyond one walk through the function.
    pub spare: usize,
    /// Each side's loads from the constant pool and other tables.
    table_loads: Sides<Vec<Access>>,
}

pub(super) enum TestResult {
    Same,
    /// The position of the check that fails.
    Differs(usize),
    /// The state breaks this promise.
    Invalid(Term),
    /// A check fails, but that may be due to something with no model, or to an undefined value of *before*.
    Inconclusive(usize, Option<Symbol>),
}

impl PathPair {
    /// A replay is for this one state, and records every register.
    pub fn new(
        pair: &Pair,
        state: &Valuation,
        spaces: &[Space],
        spare: usize,
        is_replay: bool,
    ) -> Result<Self, DecodeError> {
        let trace = || if is_replay { Trace::detailed() } else { Trace::default() };
        let follow = |side| {
            Path::follow(Sides::programs(pair)[side], side, state, spaces, trace(), pair.before.ops.len() + spare)
        };
        let paths = Sides::new(follow(SideId::Before)?, follow(SideId::After)?);
        let mut accesses = paths.as_ref().map(Path::accesses);
        mark_own_frame(pair, state, &mut accesses.before);
        let mut checks = Checklist::of(pair, &paths, &accesses, is_replay.then(|| Evaluator::new(state)).as_mut());
        let mut seen = FxHashSet::default();
        let conditions = [&paths.before, &paths.after]
            .into_iter()
            .flat_map(|path| &path.execution.path)
            .copied()
            .filter(|&condition| seen.insert(condition))
            .collect();
        let (alignments, are_reliable) = alignments(pair, &accesses.before);
        checks.retain(|check| are_reliable || !matches!(check.subject, Subject::Alignment(_)));
        let promised = alignments.iter().map(Alignment::condition).chain(paths.before.trace.promises.iter().copied());
        let promises = promised.chain(pair.globals_exist()).filter(|promise| !promise.is_true()).collect();
        let table_loads = Sides::from_fn(|side| {
            let program = Sides::programs(pair)[side];
            let loads =
                accesses[side].iter().filter(|executed| !executed.is_store && reads_table(program, &executed.access));
            loads.map(|executed| executed.access).collect()
        });
        Ok(Self { paths, accesses, checks, conditions, alignments, promises, spare, table_loads })
    }

    pub fn takes(&self, state: &mut Evaluator) -> bool {
        self.conditions.iter().all(|&condition| state.holds(condition))
    }

    /// For a state that takes these paths.
    pub fn try_state(&self, pair: &Pair, state: &Valuation) -> TestResult {
        let mut evaluator = Evaluator::new(state);
        let result = self.difference(state, &mut evaluator);
        if matches!(result, TestResult::Same) {
            return result;
        }
        self.broken_promise(pair, &mut evaluator, must_be_apart).map_or(result, TestResult::Invalid)
    }

    /// Whether the state, which takes these paths, shows a difference and keeps every promise that a proof may use.
    pub fn defeats_proofs(&self, pair: &Pair, state: &Valuation) -> bool {
        let evaluator = &mut Evaluator::new(state);
        self.broken_promise(pair, evaluator, are_promised_apart).is_none()
            && matches!(self.difference(state, evaluator), TestResult::Differs(_))
    }

    /// Whether the state takes these paths and is a counterexample by this check.
    pub fn shows(&self, pair: &Pair, state: &Valuation, check: usize) -> bool {
        let (check, evaluator) = (&self.checks[check], &mut Evaluator::new(state));
        self.takes(evaluator)
            && fails(check, evaluator)
            && self.broken_promise(pair, evaluator, must_be_apart).is_none()
            && self.reason_to_doubt(check, state).is_none()
    }

    /// As [`Self::try_state`], but takes the promises to be kept.
    pub fn difference(&self, state: &Valuation, evaluator: &mut Evaluator) -> TestResult {
        let mut result = TestResult::Same;
        for (index, check) in self.checks.iter().enumerate() {
            if !fails(check, evaluator) {
                continue;
            }
            match self.reason_to_doubt(check, state) {
                None => return TestResult::Differs(index),
                Some(cause) if matches!(result, TestResult::Same) => result = TestResult::Inconclusive(index, cause),
                Some(_) => {}
            }
        }
        result
    }

    /// `Some` if the failure of `check` may be an artefact, with the opcode to blame if there is one.
    fn reason_to_doubt(&self, check: &Check, state: &Valuation) -> Option<Option<Symbol>> {
        let mut evaluator = Evaluator::new(state);
        let premises = || self.paths.before.execution.path.iter().chain([&check.when]);
        let mut terms = self.conditions.iter().chain([&check.when, &check.before, &check.after]);
        let unknown = terms.find_map(|&term| evaluator.unknown_behind(term));
        let mut unmodelled = self.paths.before.effects().filter(|(_, effect, _)| !effect.kind.is_modelled());
        let left_by_unmodelled = evaluator
            .inputs()
            .bytes
            .keys()
            .map(|(memory, _)| memory.index())
            .filter(|&generation| generation > UNMODELLED)
            .min();
        let writer = left_by_unmodelled.and_then(|generation| unmodelled.nth((generation - UNMODELLED - 1) as usize));
        let cause = unknown
            .or(writer.map(|(_, effect, _)| Symbol::new(effect.label, 0)))
            .or_else(|| self.changed_unmodelled_effect(&mut evaluator))
            .or_else(|| {
                self.depends_on_tables(check, state).then(|| Symbol::new("the contents of a constant pool", 0))
            });
        (cause.is_some() || premises().any(|&term| evaluator.eval(term).undefined)).then_some(cause)
    }

    /// Whether a pass may have used what it knows of a constant: the sides load other bytes of tables, and the two
    /// values of the check come from other bytes of them.
    fn depends_on_tables(&self, check: &Check, state: &Valuation) -> bool {
        let mut evaluator = Evaluator::new(state);
        let loaded = self.table_loads.as_ref().map(|loads| {
            let mut bytes: Vec<u128> =
                loads.iter().flat_map(|load| bytes_in(&mut evaluator, load)).map(|byte| byte.1).collect();
            bytes.sort_unstable();
            bytes
        });
        if loaded.before == loaded.after {
            return false;
        }
        let behind = |terms: &[Term]| -> FxHashSet<u128> {
            let read = read_by(state, terms.iter().copied()).bytes.into_keys().map(|(_, address)| address);
            read.filter(|address| {
                [&loaded.before, &loaded.after].iter().any(|bytes| bytes.binary_search(address).is_ok())
            })
            .collect()
        };
        let ways = self.paths.as_ref().map(|path| behind(&path.execution.path));
        ways.before != ways.after
            || behind(&[check.before]) != behind(&[check.after])
            || !behind(&[check.when]).is_empty()
    }

    /// An opcode with no model that only one side runs, or that gets other operands.
    fn changed_unmodelled_effect(&self, state: &mut Evaluator) -> Option<Symbol> {
        let Sides { before, after } = self.paths.as_ref().map(|path| {
            let unmodelled = path.effects().map(|(_, effect, _)| effect).filter(|effect| !effect.kind.is_modelled());
            unmodelled
                .map(|effect| {
                    (effect.label, effect.values.iter().map(|&value| state.eval(value).bits).collect::<Vec<u128>>())
                })
                .collect::<Vec<_>>()
        });
        let position =
            (0..before.len().max(after.len())).find(|&position| before.get(position) != after.get(position))?;
        after.get(position).or(before.get(position)).map(|(label, _)| Symbol::new(*label, 0))
    }

    /// Only its own spills and reloads take *before* to private bytes, and no callee changes those.
    fn broken_privacy(&self, pair: &Pair, state: &mut Evaluator) -> Option<Term> {
        pair.relation.frame.placements()?;
        let is_spill = |access: &Access| {
            let mut named = objects_named_by(pair.before.ops[access.site].instruction);
            named.any(|id| pair.before.frame.object(id.fixed, id.id).is_some_and(is_spill_slot))
        };
        let accesses = self.accesses.before.iter().map(|executed| &executed.access).filter(|access| !is_spill(access));
        let mut promises = accesses.chain(&self.paths.before.clobbers).map(|access| {
            let ends = [0, access.bytes - 1].map(|byte| access.address + i64::from(byte));
            access.guard.implies(!Term::any(ends.map(|end| pair.is_private_to_a_side(access.space, end))))
        });
        promises.find(|&promise| !state.holds(promise))
    }

    fn broken_promise(
        &self,
        pair: &Pair,
        state: &mut Evaluator,
        are_apart: fn(&Pair, &ExecutedAccess, &ExecutedAccess) -> bool,
    ) -> Option<Term> {
        if let Some(&promise) = self.promises.iter().find(|&&promise| !state.holds(promise)) {
            return Some(promise);
        }
        let mut occupants: FxHashMap<(&str, u128), Vec<usize>> = FxHashMap::default();
        let mut asked = FxHashSet::default();
        let accesses = &self.accesses.before;
        for (index, executed) in accesses.iter().enumerate() {
            for byte in bytes_in(state, &executed.access) {
                let earlier = occupants.entry(byte).or_default();
                let mut others =
                    earlier.iter().rev().filter(|&&other| asked.insert((other, index))).map(|&other| &accesses[other]);
                if let Some(other) =
                    others.find(|other| (executed.is_store || other.is_store) && are_apart(pair, other, executed))
                {
                    let text = |executed: &ExecutedAccess| pair.before.ops[executed.access.site].instruction;
                    log::trace!("a state has `{}` overlap `{}`", text(other), text(executed));
                    return Some(apart(&other.access, &executed.access));
                }
                earlier.push(index);
            }
        }
        if let Some(promise) = self.broken_privacy(pair, state) {
            return Some(promise);
        }
        // No pointer of *before*'s leads to stack that only *after* allocates, and no callee writes there.
        for own in self
            .accesses
            .after
            .iter()
            .filter(|executed| executed.is_store && executed.access.stack_top != StackTop::Unknown)
        {
            if !state.holds(pair.lies_in_allocated_stack(&own.access)) || !is_in_own_frame(pair, &own.access) {
                continue;
            }
            let mut bytes = bytes_in(state, &own.access);
            let is_in_frame = |&index: &usize| is_in_own_frame(pair, &accesses[index].access);
            bytes.retain(|byte| !occupants.get(byte).is_some_and(|there| there.iter().any(is_in_frame)));
            if bytes.is_empty() {
                continue;
            }
            let mut others = accesses.iter().map(|executed| &executed.access).chain(&self.paths.before.clobbers);
            let overlaps_from_outside_frame = |other: &&Access| {
                !is_in_own_frame(pair, other) && bytes_in(state, other).iter().any(|byte| bytes.contains(byte))
            };
            if let Some(other) = others.find(overlaps_from_outside_frame) {
                return Some(apart(other, &own.access));
            }
        }
        self.paths.before.clobbers.iter().find_map(|clobber| {
            let there = bytes_in(state, clobber).first().and_then(|byte| occupants.get(byte))?;
            // No other thread writes what this one touches before it acquires.
            let acquired = self.paths.before.acquisition_of(clobber).unwrap_or(0);
            let is_steady =
                |executed: &&ExecutedAccess| executed.step < acquired || is_out_of_reach(pair, &executed.access);
            Some(apart(&there.iter().map(|&index| &accesses[index]).find(is_steady)?.access, clobber))
        })
    }
}

/// Whether *after* has other bits where *before* is defined, or has become poison.
fn fails(check: &Check, state: &mut Evaluator) -> bool {
    if !state.holds(check.when) {
        return false;
    }
    let (before, after, poison) = (state.eval(check.before), state.eval(check.after), state.eval(check.after.poison()));
    (before.bits ^ after.bits) & !before.undefined_bits != 0
        || (poison.bits == 1 && !poison.undefined && !before.undefined)
}

fn apart(first: &Access, second: &Access) -> Term {
    (first.guard & second.guard).implies(Span::of(first).is_apart_from(&Span::of(second)))
}

fn are_promised_apart(pair: &Pair, first: &ExecutedAccess, second: &ExecutedAccess) -> bool {
    pair.separation(&first.access, &second.access, first.visit == second.visit).is_some()
}

/// Whether a state in which the two overlap is no evidence. Accesses that overlap in every state promise nothing.
fn must_be_apart(pair: &Pair, first: &ExecutedAccess, second: &ExecutedAccess) -> bool {
    let (one, other) = (&first.access, &second.access);
    Span::of(one).overlaps(&Span::of(other)).is_none()
        && (are_promised_apart(pair, first, second)
            || pair.may_be_separate(one, other)
            || first.is_in_own_frame != second.is_in_own_frame)
}

/// Whether no callee and no other thread changes these bytes.
fn is_out_of_reach(pair: &Pair, access: &Access) -> bool {
    let is_in_ir =
        pair.all_operands(access, |operand| matches!(operand.pointer, Pointer::Value(_) | Pointer::Stack(_)));
    pair.is_invariant(access) || pair.is_private(access) || (is_in_own_frame(pair, access) && !is_in_ir)
}

/// The promised alignments that can hold together, and whether those are all that a pass may have believed.
fn alignments(pair: &Pair, accesses: &[ExecutedAccess]) -> (Vec<Alignment>, bool) {
    let mut strongest: FxHashMap<(Option<Term>, Term), usize> = FxHashMap::default();
    let mut kept: Vec<Alignment> = Vec::new();
    let is_misdescribed = |access: &Access| {
        !matches!(access.described, Described::Exactly { .. })
            && pair.before.ops[access.site]
                .instruction
                .memory
                .iter()
                .any(|operand| operand.alignment > access.alignment.into())
    };
    let mut are_reliable = !accesses.iter().any(|executed| is_misdescribed(&executed.access));
    let of_accesses = accesses.iter().map(|executed| pair.alignment_of(&executed.access));
    for promise in of_accesses.chain(pair.global_alignments()).filter(|promise| promise.bytes > 1) {
        let position = *strongest.entry((promise.at.base, promise.guard)).or_insert(kept.len());
        match kept.get_mut(position) {
            _ if promise.condition().is_false() => are_reliable = false,
            Some(other) if other.contradicts(&promise) => are_reliable = false,
            Some(other) if other.bytes < promise.bytes => *other = promise,
            Some(_) => {}
            None => kept.push(promise),
        }
        if position >= kept.len() {
            strongest.remove(&(promise.at.base, promise.guard));
        }
    }
    (kept, are_reliable)
}
