//! The obligations at the end of a node: the sides have done the same, and go the same way.

use passproof_semantics::{Destination, Exit, Registers, Return};
use passproof_smt::Term;

use super::gap::Gap;
use super::node_check::{Boundary, NodeCheck, adds_no_poison};
use super::product::{Node, NodeId};
use super::state::State;
use crate::blocks::BlockIndex;
use crate::observer::Aim;
use crate::pair::block_name;
use crate::sides::{SideId, Sides};

/// Where an exit of each side leads, if they lead to the same place.
enum Continuation<'e> {
    Node(NodeId),
    Return(Sides<&'e Return>),
    /// Control runs out of the last block.
    End,
}

impl<'e> Continuation<'e> {
    fn of(node: &Node, before: &'e Exit, after: &'e Exit) -> Option<Self> {
        match (&before.destination, &after.destination) {
            (&Destination::Block(old), &Destination::Block(new)) => {
                node.successor_at(Sides::new(old, new).map(BlockIndex::new)).map(Self::Node)
            }
            (Destination::Return(old), Destination::Return(new)) if old.is_alike(new) => {
                Some(Self::Return(Sides::new(old, new)))
            }
            (Destination::End, Destination::End) => Some(Self::End),
            _ => None,
        }
    }
}

/// `exits` are those of *before*.
pub(super) fn require_same_effects_and_memory(check: &mut NodeCheck, exits: &[Exit]) {
    let program = &check.context.pair.before;
    for index in check.after.matched_effects..check.before.effects.len() {
        let effect = &check.before.effects[index].effect;
        let (guard, gap) = (effect.guard, Gap::at_effect(program, effect, "is gone from its block"));
        check.require(!guard, || gap.at_cut_point());
    }
    let boundary = match exits {
        [Exit { destination: Destination::Return(_), registers, .. }] => Boundary::Return(registers),
        _ => Boundary::Plain,
    };
    let block = block_name(program, check.node().last_block_of_before());
    let gap = || Gap::new(format!("memory may differ at the end of {block}"), "memory at a block's end").at_cut_point();
    check.require_same_memory(check.before.stores.len(), check.before.memories.clone(), boundary, gap);
}

/// Each pair of exits must lead to the same place, or be impossible. Returns the states that go on to other nodes.
pub(super) fn match_exits(check: &mut NodeCheck, exits: &Sides<Vec<Exit>>) -> Vec<(NodeId, State)> {
    let (pair, node) = (check.context.pair, check.node());
    let path = check.context.decider.path.clone();
    let changed_branch = || {
        let block = block_name(&pair.before, node.last_block_of_before());
        Gap::new(format!("the two may branch differently at the end of {block}"), "a changed branch")
    };
    let mut outgoing = Vec::new();
    for before in &exits.before {
        for after in possible_with(before, &exits.after) {
            // A branch on poison has no defined outcome, so only the other states count.
            let conditions = Sides::new(before.condition, after.condition);
            let conditions = Sides::from_fn(|side| conditions[side].poisoned_if(check.poison_branches[side]));
            let is_defined =
                if check.context.decider.uses_solver { !conditions.before.poison() } else { Term::bit(true) };
            check.context.decider.path = path.and(is_defined).and(before.condition);
            let Some(continuation) = Continuation::of(node, before, after) else {
                check.require(!after.condition, || {
                    let (old, new) = (!before.condition).first_difference(after.condition);
                    log::trace!("the branches part at {old}\n  and {new}");
                    changed_branch().at_cut_point()
                });
                continue;
            };
            check.require(adds_no_poison(conditions.before, conditions.after), changed_branch);
            check.context.decider.assume(after.condition);
            if before.registers.epoch != after.registers.epoch {
                check.require(Term::bit(false), || Gap::new("the two may make different calls", "a changed call"));
                continue;
            }
            let registers = Sides::new(&before.registers, &after.registers);
            match continuation {
                Continuation::Node(next) => outgoing.push((next, state_on_edge(check, registers, is_defined))),
                Continuation::Return(returns) => {
                    require_same_return(check, returns, registers.before);
                    require_observed_registers(check, Some(returns.before), registers);
                }
                Continuation::End => require_observed_registers(check, None, registers),
            }
        }
    }
    outgoing
}

/// The exits of *after* that a run may take along with `before`. The exits of one side exclude one another, so one
/// with the same condition rules out the rest.
fn possible_with<'e>(before: &Exit, exits: &'e [Exit]) -> &'e [Exit] {
    match exits.iter().find(|after| after.condition.without_poison() == before.condition.without_poison()) {
        Some(same) => std::slice::from_ref(same),
        None => exits,
    }
}

fn state_on_edge(check: &NodeCheck, registers: Sides<&Registers>, is_defined: Term) -> State {
    let mut registers = registers.map(Registers::clone);
    if !is_defined.is_true() {
        for side in SideId::BOTH {
            assume_no_poison(&mut registers[side], is_defined);
        }
    }
    State {
        registers,
        memories: check.before.memories.clone(),
        path: check.context.decider.path.clone(),
        idle: Sides::default(),
    }
}

/// Virtual registers are left alone: one side may perform a PHI here, and the other in a later block.
fn assume_no_poison(registers: &mut Registers, is_defined: Term) {
    let mut assumed = registers.clone();
    assumed.assume_clean(is_defined);
    for slot in assumed.slots().filter(|slot| slot.is_physical()) {
        registers.copy_from(&assumed, slot);
    }
}

/// `registers` are those of *before*.
fn require_same_return(check: &mut NodeCheck, returns: Sides<&Return>, registers: &Registers) {
    let (pair, always) = (check.context.pair, Term::bit(true));
    let Sides { before, after } = returns;
    for (&old, &new) in before.values.iter().zip(&after.values) {
        check.require_refinement(always, old, new, || Gap::at(&pair.after, after.site, "may get other operands"));
    }
    check.require_still_named(always, &before.results, &after.results, registers, after.site);
}

fn require_observed_registers(check: &mut NodeCheck, returned: Option<&Return>, registers: Sides<&Registers>) {
    let (pair, always) = (check.context.pair, Term::bit(true));
    let Sides { before, after } = registers;
    for place in pair.observed(Aim::Proof, check.node().last_block_of_before(), returned, registers) {
        check.require_refinement(always, before.get(place), after.get(place), || Gap::in_register(place));
    }
}
