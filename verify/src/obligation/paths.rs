//! Every way through a function without loops.

use passproof_semantics::{
    Access, DecodeError, Definitions, Destination, Effect, Machine, Memories, Program, Registers, Return, Step, Trace,
    Transfer, World,
};
use passproof_smt::Term;

use crate::blocks::BlockIndex;

const MOST_PATHS: usize = 24;

pub(super) struct Path {
    pub condition: Term,
    pub trace: Trace,
    pub blocks: Vec<BlockIndex>,
    /// `None` where control runs out of the last block.
    pub returned: Option<Return>,
    pub registers: Registers,
    pub definitions: Definitions,
}

/// A world in which a call or a fence may change all memory.
struct Open<'p> {
    trace: Trace,
    /// For *after*: the path of *before* whose promises stand.
    before: Option<&'p Path>,
}

impl Path {
    pub fn all(program: &Program, before: Option<&Path>) -> Result<Vec<Self>, DecodeError> {
        let (mut paths, mut routes) = (Vec::new(), vec![Vec::new()]);
        while let Some(route) = routes.pop() {
            paths.push(Self::follow(program, before, route, &mut routes)?);
            if paths.len() + routes.len() > MOST_PATHS {
                return Err(DecodeError::Unsupported(format!("more than {MOST_PATHS} paths")));
            }
        }
        Ok(paths)
    }

    /// Takes the exits that `route` numbers, and the first from there on. The others are added to `routes`.
    fn follow(
        program: &Program,
        before: Option<&Path>,
        mut route: Vec<usize>,
        routes: &mut Vec<Vec<usize>>,
    ) -> Result<Self, DecodeError> {
        let (mut world, mut definitions) = (Open { trace: Trace::default(), before }, Definitions::default());
        let (mut registers, mut condition, mut blocks) =
            (program.registers_at_entry(), Term::bit(true), vec![BlockIndex::ENTRY]);
        loop {
            let visit = blocks.len() - 1;
            world.trace.steps.push(Step::Enter(blocks[visit].index()));
            let mut exits =
                Machine::run_block(program, blocks[visit].index(), registers, &mut definitions, &mut world)?;
            exits.retain(|exit| !exit.condition.is_false());
            if route.len() == visit {
                routes.extend((1..exits.len()).map(|exit| [&route[..], &[exit]].concat()));
                route.push(0);
            }
            let exit = exits.swap_remove(route[visit]);
            (registers, condition) = (exit.registers, condition & exit.condition);
            let returned = match exit.destination {
                Destination::Block(next) if blocks.contains(&BlockIndex::new(next)) => {
                    return Err(DecodeError::Unsupported("a loop".into()));
                }
                Destination::Block(next) => {
                    blocks.push(BlockIndex::new(next));
                    continue;
                }
                Destination::Return(returned) => Some(returned),
                Destination::End => None,
            };
            return Ok(Self { condition, trace: world.trace, blocks, returned, registers, definitions });
        }
    }

    /// Each with whether it is a store.
    pub fn accesses(&self) -> impl Iterator<Item = (&Access, bool)> {
        self.trace.steps.iter().filter_map(|step| match step {
            Step::Load(access, _) => Some((access, false)),
            Step::Store(access, _) => Some((access, true)),
            _ => None,
        })
    }

    /// The first condition that a result is written under.
    pub fn guard(&self) -> Option<Term> {
        self.trace.steps.iter().find_map(|step| match step {
            Step::Write(write) if write.guard.as_constant().is_none() => Some(write.guard),
            _ => None,
        })
    }

    pub fn effects(&self) -> impl Iterator<Item = (&Effect, &Memories)> {
        self.trace.steps.iter().filter_map(|step| match step {
            Step::Effect(effect, memories) => Some((&**effect, memories)),
            _ => None,
        })
    }
}

impl World for Open<'_> {
    fn load(&mut self, access: Access) -> Term {
        self.trace.load(access)
    }

    fn store(&mut self, access: Access, value: Term) {
        self.trace.store(access, value);
    }

    fn effect(&mut self, effect: Effect) -> u64 {
        let writes_memory = effect.kind.writes_memory();
        let occurrence = self.trace.effect(effect);
        if writes_memory {
            self.trace.memories = Memories::fresh(occurrence);
        }
        occurrence
    }

    fn promise(&mut self, condition: Term) {
        self.trace.promise(condition);
    }

    fn watches_registers(&self) -> bool {
        true
    }

    fn transfer(&mut self, transfer: Transfer, is_write: bool) {
        self.trace.transfer(transfer, is_write);
    }

    fn is_promised(&self, condition: Term) -> bool {
        self.before.map_or(&self.trace, |path| &path.trace).promises.contains(&condition)
    }
}
