//! One function, run along the path that a state takes.

use passproof_mir::{MemoryOperand, Pointer};
use passproof_semantics::{
    Access, DecodeError, Described, Effect, EffectKind, Execution, Memories, Program, Site, Slot, Space, StackTop,
    Step, Trace, Transfer, World, interpret,
};
use passproof_smt::{Evaluator, Symbol, Term, Valuation};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::blocks::BlockIndex;
use crate::sides::SideId;
use crate::span::Span;

/// Occurrences from here up name effects that have no model, and the memory that they leave.
pub(super) const UNMODELLED: u64 = 1 << 40;
/// Occurrences from here up name effects that did not happen.
const SKIPPED: u64 = 1 << 41;

pub(super) struct Path {
    pub trace: Trace,
    pub execution: Execution,
    /// The bytes that calls and barriers may change, each as a store.
    pub clobbers: Vec<Access>,
}

/// Performs the effects whose guards hold. A call or a barrier may change one byte of each space, which is enough to
/// show an access that has moved across it.
struct Environment<'s> {
    program: &'s Program<'s>,
    side: SideId,
    trace: Trace,
    /// What each spill slot holds.
    spills: FxHashMap<Span, Term>,
    /// The private words of the frame that have been stored to.
    initialised: FxHashSet<Slot>,
    evaluator: Evaluator<'s>,
    spaces: &'s [Space],
    guards: Vec<Term>,
    clobbers: Vec<Access>,
    modelled: u64,
    unmodelled: u64,
}

impl Path {
    pub fn follow(
        program: &Program,
        side: SideId,
        state: &Valuation,
        spaces: &[Space],
        trace: Trace,
        limit: usize,
    ) -> Result<Self, DecodeError> {
        let (guards, clobbers) = Default::default();
        let mut environment = Environment {
            program,
            side,
            spills: FxHashMap::default(),
            initialised: FxHashSet::default(),
            trace,
            evaluator: Evaluator::new(state),
            spaces,
            guards,
            clobbers,
            modelled: 0,
            unmodelled: 0,
        };
        let mut execution = interpret(program, &mut environment, &mut Evaluator::new(state), limit)?;
        execution.path.extend(environment.guards);
        Ok(Self { trace: environment.trace, execution, clobbers: environment.clobbers })
    }

    /// The position among the steps of the effect that makes this clobber, if earlier accesses may pass it.
    pub fn acquisition_of(&self, clobber: &Access) -> Option<usize> {
        let mut acquisitions =
            self.effects().filter(|(_, effect, _)| effect.kind == EffectKind::Acquire && effect.site == clobber.site);
        acquisitions.next_back().map(|(step, ..)| step)
    }

    /// With their positions among the steps.
    pub fn effects(&self) -> impl DoubleEndedIterator<Item = (usize, &Effect, &Memories)> {
        self.trace.steps.iter().enumerate().filter_map(|(position, step)| match step {
            Step::Effect(effect, memories) => Some((position, &**effect, memories)),
            _ => None,
        })
    }

    /// The blocks that it enters, in order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockIndex> {
        self.trace.steps.iter().filter_map(|step| match *step {
            Step::Enter(block) => Some(BlockIndex::new(block)),
            _ => None,
        })
    }

    pub fn accesses(&self) -> Vec<ExecutedAccess> {
        let mut visit = 0;
        let executed = |(step, event): (usize, &Step)| {
            visit += usize::from(matches!(event, Step::Enter(_)));
            let (Step::Load(access, _) | Step::Store(access, _)) = *event else { return None };
            Some(ExecutedAccess {
                access,
                step,
                visit,
                is_store: matches!(event, Step::Store(..)),
                is_in_own_frame: false,
            })
        };
        self.trace.steps.iter().enumerate().filter_map(executed).collect()
    }
}

/// An access on a path.
#[derive(Clone, Copy)]
pub(super) struct ExecutedAccess {
    pub access: Access,
    pub step: usize,
    /// Counts the blocks entered so far.
    pub visit: usize,
    pub is_store: bool,
    /// A path pair marks those of *before*.
    pub is_in_own_frame: bool,
}

impl Environment<'_> {
    /// No pointer leads to a spill slot, so a reload is the very term that was spilled. A replay takes nothing on trust.
    fn is_spill(&self, access: &Access) -> bool {
        let is_slot = |operand: &MemoryOperand| match operand.pointer {
            Pointer::Stack(id) => self.program.frame.object(false, id).is_some_and(|object| object.is_spill_slot),
            _ => false,
        };
        let mut operands = access.operands(self.program).peekable();
        !self.trace.watches_registers() && operands.peek().is_some() && operands.all(is_slot)
    }

    /// The words of an access to private bytes.
    fn private_words(&self, access: &Access) -> Vec<Slot> {
        let frame = &self.program.frame;
        if !frame.placement.has_private_bytes() || access.space != self.program.target.architecture.stack_space() {
            return Vec::new();
        }
        let start = frame.resolve(access.address).filter(|&start| frame.placement.private_bytes(start, 1) == 1);
        let bytes = start.into_iter().flat_map(|start| (0..access.bytes).map(move |byte| start.plus(byte.into())));
        bytes.map(Slot::in_frame).collect()
    }

    fn clobber_memory(&mut self, site: Site, cause: &str) {
        for &space in self.spaces {
            let unknown = |what: &str, bits: u32| {
                let name = format!("{what} of {} that {cause} {} changes", space.name, self.modelled);
                Term::variable(Symbol::new(name.as_str(), 0), bits)
            };
            let address = unknown("address", space.address_bits);
            let access = Access {
                address_poison: Term::bit(false),
                site,
                space,
                address,
                bytes: 1,
                guard: address.is_nonzero(),
                alignment: 1,
                offset: 0,
                total_bytes: 1,
                described: Described::No,
                stack_top: StackTop::Unknown,
            };
            self.trace.memories.store(&access, unknown("new value of the byte", 8));
            self.clobbers.push(access);
        }
    }
}

impl AsMut<Trace> for Environment<'_> {
    fn as_mut(&mut self) -> &mut Trace {
        &mut self.trace
    }
}

impl World for Environment<'_> {
    fn load(&mut self, access: Access) -> Term {
        // An allocator does not spill an undefined value, and may still reload it.
        let words = self.private_words(&access);
        if !words.is_empty()
            && !words.iter().any(|word| self.initialised.contains(word))
            && !self.trace.watches_registers()
        {
            let value = Term::undefined(Symbol::new("never stored", self.trace.steps.len() as u64), 8 * access.bytes);
            self.trace.steps.push(Step::Load(access, value));
            return value;
        }
        let Some(&value) = self.is_spill(&access).then(|| self.spills.get(&Span::of(&access))).flatten() else {
            return self.trace.load(access);
        };
        self.trace.steps.push(Step::Load(access, value));
        value
    }

    fn store(&mut self, access: Access, value: Term) {
        self.initialised.extend(self.private_words(&access));
        self.spills.retain(|slot, _| slot.overlaps(&Span::of(&access)) != Some(true));
        if access.guard.is_true() && self.is_spill(&access) {
            self.spills.insert(Span::of(&access), value);
        }
        self.trace.store(access, value);
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        if effect.kind.is_marker() {
            return SKIPPED;
        }
        let (site, kind, happens) = (effect.site, effect.kind, self.evaluator.holds(effect.guard));
        self.guards.extend((!effect.guard.is_true()).then(|| if happens { effect.guard } else { !effect.guard }));
        if !happens {
            return SKIPPED + self.guards.len() as u64;
        }
        self.trace.effect(effect);
        if !kind.is_modelled() {
            self.unmodelled += 1;
            if kind.writes_memory() {
                self.trace.memories = Memories::fresh(UNMODELLED + self.unmodelled);
            }
            return UNMODELLED + self.unmodelled;
        }
        self.modelled += 1;
        if kind.writes_memory() && kind != EffectKind::Release {
            self.clobber_memory(site, if kind == EffectKind::Call { "call" } else { "barrier" });
        }
        self.modelled
    }

    fn promise(&mut self, condition: Term) {
        self.trace.promise(condition);
    }

    fn is_promised(&self, _: Term) -> bool {
        false
    }

    /// Selection keeps flags that its result need not keep, as on the operand of a `freeze`. That costs the proof.
    fn ignores_flags_of_selected_code(&self) -> bool {
        self.side == SideId::After && self.program.is_in_selection()
    }

    fn follows_jump_tables(&self) -> bool {
        true
    }

    fn watches_registers(&self) -> bool {
        self.trace.watches_registers()
    }

    fn transfer(&mut self, transfer: Transfer, is_write: bool) {
        self.trace.transfer(transfer, is_write);
    }
}
